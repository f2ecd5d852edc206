package journal

import (
	"errors"
	"fmt"
	"os"

	"github.com/seamgate/seamgate/internal/ident"
)

const (
	// maxRecoveries is how many processes may die over one journal. Those that are
	// merely killed count too, so it is not one.
	maxRecoveries = 16
	// maxStreamBytes is twice the widest window.
	maxStreamBytes = 32 << 20
	// maxFileBytes bounds the search for entries.
	maxFileBytes = 1 << 40
)

// ErrVoid says that the sockets have been used since the journal was written.
var ErrVoid = errors.New("the journal is void")

var errDamagedHeader = errors.New("the journal's header is damaged")

// Contents is what a journal held.
type Contents struct {
	Instance    ident.ID
	Node        string
	Endings     []Ending
	Connections []Connection
	// Damaged counts the entries that failed a check.
	Damaged int
	// Recoveries counts those that have not come to an end, with this one.
	Recoveries uint64
}

// Connection is an Entry that has been recovered.
type Connection struct {
	ID      uint64
	Record  []byte
	Fate    Fate
	Flags   uint32
	Out, In Span
}

// Span is the bytes of a stream from Start on.
type Span struct {
	Start uint64
	Bytes []byte
}

// End returns the offset after the last byte.
func (s Span) End() uint64 { return s.Start + uint64(len(s.Bytes)) }

// Recover reads the journal of a process that has ended. It counts the attempt
// there, so that one which kills its readers is given up in the end.
func Recover(file *os.File) (*Contents, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	r, err := open(file, info.Size())
	if err != nil {
		return nil, err
	}
	attempts := order.Uint64(r.header[atRecoveries:])
	if attempts >= maxRecoveries {
		return nil, fmt.Errorf("%d gateways have ended while they recovered from the journal", attempts)
	}
	if err := SetRecoveries(file, attempts+1); err != nil {
		return nil, err
	}
	contents, err := r.contents()
	if err == nil {
		contents.Recoveries = attempts + 1
	}
	return contents, err
}

// SetRecoveries replaces the count of attempts in another process's journal.
func SetRecoveries(file *os.File, count uint64) error {
	_, err := file.WriteAt(order.AppendUint64(nil, count), atRecoveries)
	return err
}
