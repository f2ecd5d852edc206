package link

import (
	"bytes"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/buffer"
)

// borrower keeps payloads for as long as a Handler may.
type borrower struct {
	lent   [][]byte
	repaid []byte
}

func (b *borrower) Frame(f *compat.Frame) { b.lent = append(b.lent, f.Payload) }
func (*borrower) EndBatch()               {}

func (b *borrower) Repay() {
	for range b.lent {
		clear(buffer.Get(MinLoanBytes).Bytes) // the next user of a buffer that was given back
	}
	b.repaid, b.lent = bytes.Join(b.lent, nil), nil
}

func TestALocalPayloadLastsUntilItIsRepaid(t *testing.T) {
	relay := new(borrower)
	port, want := (&Local{Relay: relay}).ToRelay(), bytes.Repeat([]byte("seam"), MinLoanBytes/2)
	port.Send(&compat.Frame{Kind: compat.Data, Path: 1, Payload: want[:MinLoanBytes]})
	port.Send(&compat.Frame{Kind: compat.Data, Path: 1, Payload: want[MinLoanBytes:]})
	port.Flush()
	if !bytes.Equal(relay.repaid, want) {
		t.Fatalf("%d bytes were repaid, and differ from the %d sent", len(relay.repaid), len(want))
	}
}

// watcher notes how the loans stand when a payload is repaid.
type watcher struct {
	borrower
	loans        *Loans
	endedAtRepay uint64
}

func (w *watcher) Repay() {
	w.endedAtRepay = w.loans.Ended()
	w.borrower.Repay()
}

func TestALoanIsNotCopiedAndEndsOnlyOnceItIsRepaid(t *testing.T) {
	relay := &watcher{loans: new(Loans)}
	port, payload := (&Local{Relay: relay}).ToRelay(), []byte("before")
	port.(Borrower).Borrow(&compat.Frame{Kind: compat.Data, Path: 1, Payload: payload}, relay.loans)
	copy(payload, "shared")
	if relay.loans.Made() != 1 || relay.loans.Ended() != 0 {
		t.Fatalf("%d loans were made and %d have ended, want one that is open", relay.loans.Made(), relay.loans.Ended())
	}
	port.Flush()
	if string(relay.repaid) != "shared" || relay.endedAtRepay != 0 || relay.loans.Ended() != 1 {
		t.Fatalf("%q was repaid with %d loans ended, and then %d", relay.repaid, relay.endedAtRepay, relay.loans.Ended())
	}
}
