package forward

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/testwait"
)

func addresses(texts ...string) lookupFunc {
	return func(context.Context, string) (found []net.IPAddr, _ error) {
		for _, text := range texts {
			found = append(found, net.IPAddr{IP: net.ParseIP(text)})
		}
		return found, nil
	}
}

// namedPair has a backend on 127.0.0.1 under a name with the given addresses.
func namedPair(t *testing.T, found ...string) *pair {
	p := newPair(t, TCP, func(_, far *Config) {
		far.Exposes[0].Address = strings.Replace(far.Exposes[0].Address, "127.0.0.1", "db.test", 1)
	})
	p.replaceCalls(func(calls *systemCalls) { calls.lookup = addresses(found...) })
	return p
}

func (p *pair) replaceCalls(change func(*systemCalls)) {
	p.far.endpoint.Lock()
	defer p.far.endpoint.Unlock()
	change(&p.far.calls)
}

// silence fills a listener's backlog, so that it drops further connections unanswered.
func (p *pair) silence(ln net.Listener) {
	shrinkBacklog(p.t, ln)
	p.keep(new(net.Dialer).DialContext(p.t.Context(), TCP, ln.Addr().String()))
}

func TestAddressesAreTriedInTheOrderOfAlternatingFamilies(t *testing.T) {
	loopback, err := net.InterfaceByName("lo")
	must(t, err)
	for _, c := range []struct {
		host   string
		lookup lookupFunc
		want   string
	}{
		{"db.test", addresses("2001:db8::1", "2001:db8::2", "2001:db8::3", "192.0.2.1"), "2001:db8::1 192.0.2.1 2001:db8::2 2001:db8::3"},
		{"::", net.DefaultResolver.LookupIPAddr, ":: 0.0.0.0"},
		{"fe80::1%lo", realSystemCalls().lookup, fmt.Sprint("fe80::1%", loopback.Index)},
		{"fe80::1%77", realSystemCalls().lookup, "fe80::1%77"},
		{"fe80::1%absent", realSystemCalls().lookup, ""},
	} {
		backends, err := resolve(t.Context(), c.lookup, c.host, 80)
		var got []string
		for _, b := range backends {
			address, _ := ipAddress(b.address)
			ip := address.Addr()
			if a, ok := b.address.(*unix.SockaddrInet6); ok && a.ZoneId != 0 {
				ip = ip.WithZone(fmt.Sprint(a.ZoneId))
			}
			got = append(got, ip.String())
		}
		if !slices.Equal(got, strings.Fields(c.want)) || (err != nil) != (c.want == "") {
			t.Errorf("%s gave %v, %v; want %s", c.host, got, err, c.want)
		}
	}
}

func TestASilentAddressDoesNotHoldUpTheNext(t *testing.T) {
	t.Parallel()
	p := namedPair(t, "127.0.0.2", "127.0.0.1")
	silent, err := new(net.ListenConfig).Listen(t.Context(), TCP, strings.Replace(p.backend.Addr().String(), "127.0.0.1", "127.0.0.2", 1))
	must(t, err)
	defer silent.Close()
	p.silence(silent)
	client := p.dial()
	testwait.Until(t, "an address is tried", some(p.far, func(s *socket) bool {
		if s.state == dialling && len(s.backends) == 2 && s.backends[0].brief && s.deadline > p.far.endpoint.Now()+fallbackDelay {
			t.Error("the first address has the whole time")
		}
		return s.state != resolving
	}))
	say(t, client, p.accept(), "by the second address")
}

func TestASlowAddressGetsItsWholeTimeOnceTheOthersHaveRefused(t *testing.T) {
	t.Parallel()
	p := namedPair(t, "127.0.0.1", "127.0.0.2")
	p.silence(p.backend)
	client := p.dial()
	testwait.Until(t, "the first address is tried again", some(p.far, func(s *socket) bool { return len(s.backends) == 1 && !s.backends[0].brief }))
	p.accept()
	say(t, client, p.accept(), "after all")
}

func TestTheErrorOfTheFirstAddressIsReported(t *testing.T) {
	t.Parallel()
	p := namedPair(t, "127.0.0.1", "::1")
	p.replaceCalls(func(calls *systemCalls) {
		calls.connect = func(b backend) (int, error) {
			if b.family == unix.AF_INET6 {
				return noFD, unix.EAFNOSUPPORT
			}
			return noFD, unix.ECONNREFUSED
		}
	})
	p.wantRefusal()
	wantText(t, p.near.Status().Forwards[0].LastError, "connection refused")
}

func TestAConnectionToItselfIsNoBackend(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP)
	p.replaceCalls(func(calls *systemCalls) {
		calls.connect = func(backend) (int, error) {
			fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
			_ = unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
			own, err := unix.Getsockname(fd)
			_ = unix.Connect(fd, own) // under way, or done
			return fd, err
		}
	})
	p.wantRefusal()
	wantText(t, p.near.Status().Forwards[0].LastError, "connection refused")
}

func TestASourcePortThatIsNotAvailableIsTriedAgainTwice(t *testing.T) {
	for failures, want := range []error{nil, nil, nil, unix.EADDRNOTAVAIL} {
		tries := 0
		_, err := connectAgain(backend{}, func(backend) (int, error) {
			if tries++; tries <= failures {
				return noFD, unix.EADDRNOTAVAIL
			}
			return 0, nil
		})
		if !errors.Is(err, want) {
			t.Errorf("after %d failures got %v, want %v", failures, err, want)
		}
	}
}

func TestAServerThatAnswersAndResetsBeforeTheDialIsNoticedIsHeard(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP)
	answered := make(chan struct{})
	p.replaceCalls(func(calls *systemCalls) {
		calls.connect = func(b backend) (int, error) {
			fd, err := startConnect(b)
			<-answered
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, int(patience.Milliseconds())) // until the reset has come
			return fd, err
		}
	})
	client, server := p.dial(), p.accept()
	_, err := server.Write([]byte("too many clients"))
	must(t, err)
	reset(t, server)
	close(answered)
	wantThenReset(t, client, []byte("too many clients"))
}

func TestAClientThatResetsInTheBacklogKeepsItsAddress(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP)
	address := p.near.Status().Forwards[0].Address
	p.cut()
	p.near.Freeze()
	client := p.keep(new(net.Dialer).DialContext(t.Context(), TCP, address))
	_, err := client.Write([]byte("x"))
	must(t, err)
	reset(t, client)
	p.near.Thaw()
	testwait.Until(t, "it is accepted", func() bool { return len(p.near.Connections()) == 1 })
	if got := p.near.Connections()[0].Client; got.String() != client.LocalAddr().String() {
		t.Errorf("its address is %v, want %v", got, client.LocalAddr())
	}
}

func TestAnErrorOfOneConnectionIsNoFailureOfItsListener(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP)
	pending := []error{unix.ECONNABORTED, unix.EPROTO, unix.EHOSTUNREACH, unix.EINTR}
	p.near.endpoint.Lock()
	p.near.calls.accept = func(listener int) (int, netip.AddrPort, error) {
		if len(pending) == 0 {
			return acceptOne(listener)
		}
		err := pending[0]
		pending = pending[1:]
		return noFD, netip.AddrPort{}, err
	}
	p.near.endpoint.Unlock()
	p.connect()
	if got := p.near.Status().Forwards[0]; got.Failures != 0 {
		t.Errorf("got the failure %q", got.LastError)
	}
}
