package buffer

import (
	"bytes"
	"testing"
)

func TestBorrowedBytesAreTheLendersUntilTheQueueOwnsThem(t *testing.T) {
	lent := []byte("borrowed and more")
	var q Queue
	q.Append(nil, []byte("<"))
	q.Borrow(lent[:8])
	q.Append(nil, []byte(">"))
	if string(lent) != "borrowed and more" || &q.Peek(1)[0] != &lent[0] {
		t.Fatalf("the queue copied the loan, or wrote behind it: %q", lent)
	}
	q.Drop(3)
	q.Own()
	clear(lent)
	var got []byte
	for len(got) < q.Len() {
		got = append(got, q.Peek(len(got))...)
	}
	if !bytes.Equal(got, []byte("rrowed>")) {
		t.Errorf("the queue holds %q", got)
	}
}
