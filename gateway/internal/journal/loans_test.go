package journal

import (
	"bytes"
	"testing"

	"github.com/seamgate/seamgate/internal/ident"
)

type countedLoans struct{ made, ended uint64 }

func (l *countedLoans) Made() uint64  { return l.made }
func (l *countedLoans) Ended() uint64 { return l.ended }

func TestLentBytesAreNotOverwrittenBeforeTheirLoanEnds(t *testing.T) {
	j, err := New(ident.New(), "a", 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	loans := new(countedLoans)
	j.LendThrough(loans)
	var first, second Entry
	j.Begin(&first, 1, 0, 0)
	j.Begin(&second, 2, 0, 0)
	put := func(e *Entry, text string) []byte {
		e.Out.Append([]byte(text))
		e.Out.Seal()
		return e.Out.Peek(0)
	}

	lent := put(&first, "first's")
	loans.made++
	first.Out.Drop(len(lent))
	second.Out.Drop(len(put(&second, "secret!")))
	if string(lent) != "first's" {
		t.Fatalf("a link would send %q in place of the bytes that it was lent", lent)
	}
	loans.ended++
	put(&second, "another")
	put(&first, "another")
	if !bytes.Equal(lent, []byte("another")) {
		t.Error("the block is not used again after its loan")
	}
}
