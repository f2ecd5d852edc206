package link

import "github.com/seamgate/seamgate/fabric"

// output is the transport as a codec sees it.
type output struct {
	conn     fabric.Link
	borrower fabric.Borrower // conn, if it is one
	// lent is set while the frame being written is one from Lend.
	lent bool
	// refused notes a lack of room, which unlike a lack of credit is not ended by
	// a message from the peer.
	refused bool
}

func (o *output) Reserve(sizeBytes int) []byte {
	room := o.conn.Reserve(sizeBytes)
	o.refused = room == nil
	return room
}

func (o *output) Commit(sizeBytes int) { o.conn.Commit(sizeBytes) }

// Borrow implements compat.Borrower.
func (o *output) Borrow(offsetBytes int, p []byte) bool {
	if !o.lent || o.borrower == nil || len(p) < MinLoanBytes {
		return false
	}
	o.borrower.Borrow(offsetBytes, p)
	return true
}
