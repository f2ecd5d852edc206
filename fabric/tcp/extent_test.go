package tcp

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/seamgate/seamgate/internal/testwait"
)

type ledger struct {
	lentBytes atomic.Int64
	spent     atomic.Bool
}

func (p *ledger) Borrow(_, sizeBytes int) bool {
	if !p.spent.Load() {
		p.lentBytes.Add(int64(sizeBytes))
	}
	return !p.spent.Load()
}

func (p *ledger) Return(sizeBytes int) { p.lentBytes.Add(-int64(sizeBytes)) }
func (p *ledger) Excessive(int) bool   { return p.spent.Load() }

func TestBuffersWidenUnderLoadAndGoBackWhenItEndsOrThePoolIsSpent(t *testing.T) {
	t.Parallel()
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	var pools [2]ledger
	open := func(pool *ledger) func(*net.TCPConn, error) *link {
		return func(conn *net.TCPConn, err error) *link {
			var l *link
			if err == nil {
				l, err = newLink(conn, Options{BufferBytes: MinBufferBytes, Pool: pool})
			}
			if err != nil {
				t.Fatal(err)
			}
			return l
		}
	}
	sender := open(&pools[0])(net.DialTCP("tcp", nil, ln.Addr().(*net.TCPAddr)))
	receiver := open(&pools[1])(ln.AcceptTCP())
	// move sends at most so many messages in one flush, and returns how many fitted.
	move := func(most, sizeBytes int) (count int) {
		for ; count < most && sender.Reserve(sizeBytes) != nil; count++ {
			sender.Commit(sizeBytes)
		}
		for batch, got := make([][]byte, most), 0; got < count; {
			sender.Flush()
			n, err := receiver.Recv(batch)
			if got += n; err != nil {
				t.Fatal(err)
			}
		}
		return count
	}
	widen := func() {
		testwait.Until(t, "both ends widen", func() bool { return move(100, 16<<10) >= 32 && pools[1].lentBytes.Load() > 0 })
	}
	returned := func() bool {
		return pools[0].lentBytes.Load()+pools[1].lentBytes.Load() == 0 && max(cap(sender.out.buf), cap(receiver.in.buf)) <= MinBufferBytes
	}
	widen()
	testwait.Until(t, "heartbeats alone give the memory back", func() bool { return move(1, 10) == 1 && returned() })
	widen()
	pools[0].spent.Store(true)
	pools[1].spent.Store(true)
	testwait.Until(t, "a spent pool takes it back under load", func() bool { return move(100, 16<<10) > 0 && returned() })
	pools[0].spent.Store(false)
	pools[1].spent.Store(false)
	widen()
	for _, l := range []*link{sender, receiver} {
		_ = l.Close()
		l.Free()
	}
	if !returned() {
		t.Error("links that have ended keep memory")
	}
}
