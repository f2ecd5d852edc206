package journal

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

// Kind says what happened.
type Kind string

// What a service notes of each call, message and stream.
const (
	Began Kind = "began"
	Ended Kind = "ended"
)

// What a sender was told of its operations.
const (
	// Taken means that Send has returned nil, which is no verdict yet.
	Taken        Kind = "taken"
	Succeeded    Kind = "succeeded"
	NotDelivered Kind = "not-delivered"
	// Failed is any other error: the operation may have run.
	Failed Kind = "failed"
)

// What a process notes of itself. The Detail is an error, if there was one.
const (
	Attached Kind = "attached"
	// Obeyed follows a command that has no event of its own.
	Obeyed Kind = "obeyed"
	// Offered is the result of asking for the name, and GaveUp the end of holding it.
	Offered Kind = "offered"
	GaveUp  Kind = "gave-up"
	// Finished means that all of a sender's lanes have ended.
	Finished Kind = "finished"
	// Left is the result of Close or Shutdown.
	Left Kind = "left"
)

// Event is one line of the journal.
type Event struct {
	Who  string
	Kind Kind
	// Lane is a sequence of operations, numbered from 1, that must run one after
	// another. The event is about those from First to Last.
	Lane        string
	First, Last int
	Detail      string
}

// Writer appends the events of one process. It is safe for concurrent use.
type Writer struct {
	who  string
	file *os.File
}

// NewWriter opens a journal that exists.
func NewWriter(path, who string) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	return &Writer{who: who, file: file}, err
}

// Write appends e with one system call, so that lines never mix.
func (w *Writer) Write(e Event) error {
	_, err := fmt.Fprintf(w.file, "%s\t%s\t%s\t%d\t%d\t%s\n", w.who, e.Kind, e.Lane, e.First, e.Last, strings.ReplaceAll(e.Detail, "\n", "; "))
	return err
}

// Reader follows a journal as it grows.
type Reader struct {
	from    io.Reader
	partial string
}

// NewReader returns a Reader that starts where from stands.
func NewReader(from io.Reader) *Reader { return &Reader{from: from} }

// More returns the events that have been added since the last call.
func (r *Reader) More() ([]Event, error) {
	added, err := io.ReadAll(r.from)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(r.partial+string(added), "\n")
	r.partial = lines[len(lines)-1]
	events := make([]Event, len(lines)-1)
	for i := range events {
		if events[i], err = parse(lines[i]); err != nil {
			return nil, fmt.Errorf("the journal has the line %q: %w", lines[i], err)
		}
	}
	return events, nil
}

func parse(line string) (e Event, err error) {
	const fieldCount = 6
	f := strings.SplitN(line, "\t", fieldCount)
	if len(f) != fieldCount {
		return e, fmt.Errorf("it has %d fields, not %d", len(f), fieldCount)
	}
	e = Event{Who: f[0], Kind: Kind(f[1]), Lane: f[2], Detail: f[5]}
	if e.First, err = strconv.Atoi(f[3]); err == nil {
		e.Last, err = strconv.Atoi(f[4])
	}
	return e, err
}
