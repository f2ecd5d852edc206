//go:build lab && rc && cgo && linux

package rc

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/fabrictest"
	"github.com/seamgate/seamgate/internal/testwait"
)

// The tests behind the tag lab need an RDMA device, and connect through its own
// address. The tests in e2e/rc run them on a host of the lab.
const addressVariable = "SEAMGATE_RC_ADDRESS"

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func patient(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), 2*time.Minute)
	tb.Cleanup(cancel)
	return ctx
}

// open allows no RNR retry unless asked, so that any message without a receive fails.
func open(tb testing.TB, config Config) *Fabric {
	tb.Helper()
	if config.Address = os.Getenv(addressVariable); config.Address == "" {
		tb.Skipf("set %s to the address of an RDMA interface, or run make test-rc", addressVariable)
	}
	config.RetryCount, config.AckTimeout = 7, 17
	f, err := Open(config)
	must(tb, err)
	tb.Cleanup(func() {
		must(tb, f.Close())
		awaitLinks(tb, f, 0)
	})
	return f
}

func awaitLinks(tb testing.TB, f *Fabric, count int) {
	tb.Helper()
	testwait.Until(tb, "links are taken apart", func() bool { return f.Counters().Links == count })
}

func connect(tb testing.TB, from, to *Fabric) (dialled, accepted fabric.Link) {
	tb.Helper()
	dialled, err := from.Dial(patient(tb), to.Address())
	must(tb, err)
	accepted, err = to.Accept(patient(tb))
	must(tb, err)
	return dialled, accepted
}

func drop(links ...fabric.Link) {
	for _, l := range links {
		_ = l.Close()
		l.Free()
	}
}

// push sends messages of that size, and heeds no credit.
func push(l fabric.Link, count, sizeBytes int) error {
	for count > 0 {
		if l.Reserve(sizeBytes) != nil {
			l.Commit(sizeBytes)
			count--
			continue
		}
		l.Flush()
		if err := l.WaitWritable(); err != nil {
			return err
		}
	}
	l.Flush()
	return nil
}

// drain returns how many messages came before the link's end.
func drain(l fabric.Link) (count int, err error) {
	for batch := make([][]byte, 8); ; l.Release() {
		n, err := l.Recv(batch)
		if err != nil {
			return count, err
		}
		count += n
	}
}

func wantNoFaults(t *testing.T, fabrics ...*Fabric) {
	t.Helper()
	for _, f := range fabrics {
		if c := f.Counters(); c.RNRErrors+c.RetryExceeded+c.CQErrors != 0 {
			t.Errorf("faults were counted: %+v", c)
		}
	}
}

func TestLinksKeepTheContract(t *testing.T) {
	smallest := Config{Window: fabric.MinReceives, MessageBytes: fabric.MinMessageBytes}
	for name, configs := range map[string][2]Config{"Default": {}, "Smallest": {smallest, smallest}, "Unequal": {{}, smallest}} {
		t.Run(name, func(t *testing.T) {
			from, to := open(t, configs[0]), open(t, configs[1])
			fabrictest.Run(t, func(t *testing.T) (a, b fabric.Link) {
				// A link lingers after Free, and must not be counted with the next.
				t.Cleanup(func() {
					awaitLinks(t, from, 0)
					awaitLinks(t, to, 0)
				})
				return connect(t, from, to)
			})
			wantNoFaults(t, from, to)
		})
	}
}

func BenchmarkLinks(b *testing.B) {
	from, to := open(b, Config{}), open(b, Config{})
	fabrictest.Bench(b, func(b *testing.B) (near, far fabric.Link) { return connect(b, from, to) })
}
