package forward

import (
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/testwait"
)

// stall holds up whoever calls wait, until release.
type stall struct {
	t                 *testing.T
	reached, released chan struct{}
	reach, release    func()
}

// newStall's release must be deferred: the cleanups wait for what it holds up.
func newStall(t *testing.T) *stall {
	s := &stall{t: t, reached: make(chan struct{}), released: make(chan struct{})}
	s.reach, s.release = sync.OnceFunc(func() { close(s.reached) }), sync.OnceFunc(func() { close(s.released) })
	return s
}

func (s *stall) wait() {
	s.reach()
	<-s.released
}

// wantLockFree waits for the stalled call, and then takes f's lock as the relay would.
func (s *stall) wantLockFree(f *Forwarder) {
	s.t.Helper()
	await(s.t, s.reached, "the call was never made")
	await(s.t, inBackground(func() { f.Status() }), "the stalled call holds the lock")
}

func inBackground(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	return done
}

func await(t *testing.T, done <-chan struct{}, otherwise string) {
	t.Helper()
	select {
	case <-done:
	case <-time.After(patience):
		t.Fatal(otherwise)
	}
}

func locked(f *Forwarder, work func()) {
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	work()
}

func awaitLocked(t *testing.T, f *Forwarder, what string, test func() bool) {
	t.Helper()
	testwait.Until(t, what, func() (ok bool) {
		locked(f, func() { ok = test() })
		return ok
	})
}

// afterConnect and afterAccept run hook when the kernel has made a connection
// that the forwarder does not list yet.
func (p *pair) afterConnect(hook func()) {
	locked(p.far, func() {
		p.far.calls.connect = func(b backend) (int, error) {
			defer hook()
			return startConnect(b)
		}
	})
}

func (p *pair) afterAccept(hook func()) {
	// An earlier batch of accepts may still be reading the field.
	awaitLocked(p.t, p.near, "no accept is under way", func() bool {
		if p.near.setups > 0 {
			return false
		}
		p.near.calls.accept = func(listener int) (int, netip.AddrPort, error) {
			defer hook()
			return acceptOne(listener)
		}
		return true
	})
}

func TestABlockedLogHoldsUpNoConnection(t *testing.T) {
	sink := newStall(t)
	defer sink.release()
	core, logs := observer.New(zap.WarnLevel)
	p := newPair(t, TCP, func(near, far *Config) {
		far.Log = zap.New(core, zap.Hooks(func(zapcore.Entry) error { sink.wait(); return nil }))
		for _, service := range []string{"down", "also-down"} {
			far.Exposes = append(far.Exposes, Expose{service, Unix, freshAddress(t, Unix)})
			near.Forwards = append(near.Forwards, Forward{Unix, freshAddress(t, Unix), ident.Target{Service: service}})
		}
	})
	client, server := p.connect()
	refused := p.keep(p.tryDial(1))
	sink.wantLockFree(p.far)
	wantRest(t, refused, nil)
	wantRest(t, p.keep(p.tryDial(2)), nil)
	say(t, client, server, "an old connection")
	p.connect()

	sink.release()
	must(t, p.far.Close())
	if logs.Len() != 2 {
		t.Errorf("%d warnings were written by the end of Close, want 2", logs.Len())
	}
}

func TestAStalledConnectHoldsUpNoOpenConnection(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, p *pair) {
		client, server := p.connect()
		call := newStall(t)
		defer call.release()
		p.afterConnect(call.wait)
		late := p.dial()
		call.wantLockFree(p.far)
		say(t, client, server, "there")
		say(t, server, client, "and back")
		call.release()
		say(t, late, p.accept(), "late")
	})
}

func TestAStalledAcceptHoldsUpNoFrame(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	call := newStall(t)
	defer call.release()
	p.afterAccept(call.wait)
	late := p.dial()
	call.wantLockFree(p.near)
	say(t, server, client, "delivered")
	call.release()
	say(t, late, p.accept(), "late")
}

func TestAConnectionThatIsBeingSetUpSurvivesTakeover(t *testing.T) {
	for _, name := range []string{"accept", "connect"} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, TCP)
			end, after := &p.near, p.afterAccept
			if name == "connect" {
				end, after = &p.far, p.afterConnect
			}
			old, call := *end, newStall(t)
			defer call.release()
			after(call.wait)
			client := p.dial()
			call.wantLockFree(old)

			listed := false
			frozen := inBackground(func() {
				old.Freeze()
				listed = some(old, func(s *socket) bool { return s.fd != noFD })()
			})
			awaitLocked(t, old, "the freeze has begun", func() bool { return old.frozen })
			call.release()
			await(t, frozen, "Freeze did not return")
			p.replace(end)
			if !listed {
				t.Fatal("Freeze returned before the descriptor was listed")
			}
			say(t, client, p.accept(), "on the backend's first connection")
		})
	}
}

func TestAConnectThatOutlivesItsChannelIsReset(t *testing.T) {
	p := newPair(t, TCP)
	call := newStall(t)
	defer call.release()
	p.afterConnect(call.wait)
	p.dial()
	call.wantLockFree(p.far)
	server := p.accept()
	p.dial()
	awaitLocked(t, p.far, "a second attempt is queued", func() bool { return p.far.exposes["db"].route.attempts.Len() == 1 })
	must(t, p.near.Close())
	awaitLocked(t, p.far, "both channels have ended, and the queue is empty", func() bool {
		return p.far.sockets.Len()+p.far.exposes["db"].route.attempts.Len() == 0
	})
	call.release()
	wantReset(t, server)
}

func TestSocketFilesAreChangedWithoutTheLock(t *testing.T) {
	successorWith := func(p *pair, forwards ...Forward) *Forwarder {
		cfg := p.near.cfg
		cfg.Forwards = forwards
		next := successor(p.t, p.near, cfg)
		p.near.Abandon()
		p.t.Cleanup(func() { _ = next.Close() })
		return next
	}
	for name, prepare := range map[string]func(*pair) (*Forwarder, func()){
		"Close": func(p *pair) (*Forwarder, func()) { return p.near, func() { _ = p.near.Close() } },
		"Commit removes": func(p *pair) (*Forwarder, func()) {
			next := successorWith(p)
			return next, next.Commit()
		},
		"Commit sets the mode": func(p *pair) (*Forwarder, func()) {
			next := successorWith(p, p.near.cfg.Forwards...)
			return next, next.Commit()
		},
		"Abandon": func(p *pair) (*Forwarder, func()) {
			next := successorWith(p, Forward{Unix, freshAddress(p.t, Unix), ident.Target{Service: "db"}})
			return next, next.Abandon
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, work := prepare(newPair(t, Unix))
			call := newStall(t)
			defer call.release()
			f.calls.remove = func(path string) error { call.wait(); return os.Remove(path) }
			f.calls.chmod = func(path string, mode os.FileMode) error { call.wait(); return os.Chmod(path, mode) }
			done := inBackground(work)
			call.wantLockFree(f)
			call.release()
			await(t, done, "it did not return")
		})
	}
}
