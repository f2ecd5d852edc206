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
