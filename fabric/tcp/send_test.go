package tcp

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/seamgate/seamgate/fabric"
)

// The receiver starts only once the socket has refused a flush, so that loans
// are sent whole, in part and not at all.
func TestBorrowedBytesArriveThoughTheyChangeAfterTheFlush(t *testing.T) {
	for name, pair := range map[string]func(testing.TB, Options) (a, b fabric.Link){"plain": plainPair, "TLS": tlsPair} {
		t.Run(name, func(t *testing.T) {
			seed := rand.Uint64()
			t.Log("seed", seed)
			a, b := pair(t, Wide())
			closeLater(t, a, b)
			random, content := rand.New(rand.NewPCG(seed, 0)), rand.NewChaCha8([32]byte{})
			var want []byte
			got := make(chan []byte, 1)
			for afterFull := -1; afterFull < 40; {
				lent := make([]byte, Wide().BufferBytes)
				for rest, n := lent, random.IntN(20); n >= 0; n-- {
					size := 1 + random.IntN(MaxMessageBytes)
					room := a.Reserve(size)
					if room == nil {
						break
					}
					msg := rest[:size]
					_, _ = content.Read(msg)
					borrowParts(a, room, msg, random)
					a.Commit(size)
					want, rest = append(want, msg...), rest[size:]
				}
				done := a.Flush()
				clear(lent)
				if afterFull >= 0 {
					afterFull++
				} else if !done {
					afterFull = 0
					go func() {
						messages, _ := receiveAll(b)
						got <- bytes.Join(messages, nil)
					}()
				}
				if !done {
					must(t, a.WaitWritable())
				}
			}
			for !a.Flush() {
				must(t, a.WaitWritable())
			}
			must(t, a.Close())
			if got := <-got; !bytes.Equal(got, want) {
				t.Fatalf("%d bytes arrived, and differ from the %d that were sent", len(got), len(want))
			}
		})
	}
}

// borrowParts fills room with msg, of which it lends some parts and copies the others.
func borrowParts(l fabric.Link, room, msg []byte, random *rand.Rand) {
	for at := 0; at < len(msg); {
		part := msg[at:min(len(msg), at+1+random.IntN(40<<10))]
		if random.IntN(4) > 0 {
			l.(fabric.Borrower).Borrow(at, part)
		} else {
			copy(room[at:], part)
		}
		at += len(part)
	}
}
