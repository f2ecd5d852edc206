package carrier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric/tcp"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/negotiate"
)

// flipRig runs handshakes and a few messages over real sockets with no key, and flips one bit.
type flipRig struct {
	t        *testing.T
	selves   [2]negotiate.Identity
	mu       sync.Mutex
	listener *net.TCPListener
}

var flipPayloads = []string{"first", "second"}

type payloads []string

func (p *payloads) Frame(f *compat.Frame) { *p = append(*p, string(f.Payload)) }

func (r *flipRig) pair() (dialled, accepted *net.TCPConn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	dialled, err := net.DialTCP("tcp", nil, r.listener.Addr().(*net.TCPAddr))
	if err == nil {
		accepted, err = r.listener.AcceptTCP()
	}
	if err != nil {
		panic(err)
	}
	return dialled, accepted
}

// carry copies a stream, and flips the bit of that number unless it is negative.
func carry(to, from *net.TCPConn, bit int) (passedBytes int) {
	defer to.CloseWrite() //nolint:errcheck // the far end may have gone
	for buf := make([]byte, 1024); ; {
		n, err := from.Read(buf)
		if at := bit/8 - passedBytes; bit >= 0 && at >= 0 && at < n {
			buf[at] ^= 1 << (bit % 8)
		}
		_, _ = to.Write(buf[:n])
		if passedBytes += n; err != nil {
			return passedBytes
		}
	}
}

// run flips a bit of what one end sends. It returns that stream's size, and each end's error.
func (r *flipRig) run(sender, bit int) (sentBytes int, errs [2]error) {
	var ends, middle [2]*net.TCPConn
	ends[0], middle[0] = r.pair()
	middle[1], ends[1] = r.pair()
	var carrying, running, reading sync.WaitGroup
	carrying.Go(func() { sentBytes = carry(middle[1-sender], middle[sender], bit) })
	carrying.Go(func() { carry(middle[sender], middle[1-sender], -1) })
	reading.Add(2)
	for i := range ends {
		running.Go(func() { errs[i] = r.runEnd(i, ends[i], &reading) })
	}
	running.Wait()
	carrying.Wait()
	_, _ = middle[0].Close(), middle[1].Close()
	return sentBytes, errs
}

// runEnd keeps a sound link open until the other end has read too, so that an end that
// waits for bytes that were never sent is not freed by a hang-up.
func (r *flipRig) runEnd(i int, conn *net.TCPConn, reading *sync.WaitGroup) (err error) {
	link, err := tcp.New(conn, tcp.Options{})
	if err != nil {
		panic(err)
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), 30*time.Second)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = link.Close() })()
	defer func() {
		if reading.Done(); err == nil {
			reading.Wait()
		}
		if _ = link.Close(); ctx.Err() != nil {
			r.t.Errorf("end %d stalled: %v", i, err)
		}
	}()
	config := negotiate.Config{Self: r.selves[i], Admit: func(_ context.Context, peer negotiate.Identity) error {
		if peer != r.selves[1-i] {
			r.t.Errorf("end %d was asked to admit %+v", i, peer)
		}
		return nil
	}}
	shake := negotiate.Dial
	if i == 1 {
		shake = negotiate.Accept
	}
	result, err := shake(ctx, link, config)
	if err != nil || result.Codec == nil {
		return err
	}
	if !result.Capabilities.Has(negotiate.Checksum) {
		r.t.Errorf("end %d got a link of wire %d without the checksum", i, result.Version)
	}
	for _, payload := range flipPayloads {
		result.Codec.Write(link, &compat.Frame{Kind: compat.Data, Payload: []byte(payload)})
		result.Codec.Flush(link)
	}
	link.Flush()
	var got payloads
	for batch := make([][]byte, 1); err == nil && len(got) < len(flipPayloads); link.Release() {
		if _, err = link.Recv(batch); err == nil {
			err = result.Codec.Decode(batch[0], &got)
		}
	}
	if !slices.Equal(got, flipPayloads[:len(got)]) {
		r.t.Errorf("end %d was given %q", i, got)
	}
	return err
}

func newFlipRig(t *testing.T, dialler negotiate.Role) *flipRig {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	r := &flipRig{t: t, listener: listener}
	for i, role := range []negotiate.Role{dialler, negotiate.RoleGateway} {
		r.selves[i] = negotiate.Identity{
			Role: role, Cluster: "c", Node: fmt.Sprint("n", i), Boot: ident.New(), Release: "1.0.0",
			Wire: negotiate.Supported(), Address: "h:1", Uptime: time.Hour, ResumeWindow: time.Minute,
		}
	}
	return r
}

func TestNoFlippedBitOfAKeylessStreamStallsALinkOrIsActedOn(t *testing.T) {
	for _, role := range []negotiate.Role{negotiate.RoleGateway, negotiate.RoleProbe} {
		for sender := range 2 {
			// A probe sends what a gateway does, so only the answers to it are tried.
			if role == negotiate.RoleProbe && sender == 0 {
				continue
			}
			t.Run(fmt.Sprint(role, sender), func(t *testing.T) {
				t.Parallel()
				flipEachBit(newFlipRig(t, role), sender)
			})
		}
	}
}

func flipEachBit(r *flipRig, sender int) {
	sentBytes, errs := r.run(sender, -1)
	if errs != [2]error{} || sentBytes < 100 {
		r.t.Fatalf("with no flip, %d bytes were sent: %v", sentBytes, errs)
	}
	var all sync.WaitGroup
	slots := make(chan struct{}, 32)
	for bit := range 8 * sentBytes {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			_, errs := r.run(sender, bit)
			err := errs[1-sender]
			_, refused := errors.AsType[*negotiate.Refusal](err)
			// On a probe's link, a flip that only hides the checksum changes nothing.
			unnoticed := err == nil && r.selves[0].Role != negotiate.RoleProbe
			if refused || unnoticed || errors.Is(err, io.EOF) {
				r.t.Errorf("bit %d of byte %d: the receiver got %v", bit%8, bit/8, err)
			}
		})
	}
	all.Wait()
}
