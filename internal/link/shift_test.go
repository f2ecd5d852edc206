package link

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/seamgate/seamgate/compat"
)

// workConn receives one message for each piece of work, and decodes nothing.
type workConn struct {
	idleConn
	arriving chan func()
	due      func()

	mu     sync.Mutex
	events []string
}

func (c *workConn) Recv([][]byte) (int, error) {
	var open bool
	if c.due, open = <-c.arriving; !open {
		return 0, io.EOF
	}
	return 0, nil
}

func (*workConn) Release() {}
func (*workConn) Free()    {}

type settledCodec struct{ *meter }

func (settledCodec) Reposted() {}

func (c *workConn) note(event string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = append(c.events, event)
}

type testShift struct {
	conn *workConn
	work func()
}

func (*testShift) Frame(*compat.Frame) {}
func (*testShift) Repay()              {}
func (s *testShift) EndBatch()         { s.work = s.conn.due }
func (s *testShift) Due() bool         { return s.work != nil }
func (s *testShift) Work()             { s.work() }
func (s *testShift) End()              { s.conn.note("end") }

func TestAReaderIsReplacedOnlyIfItsWorkKeepsItAway(t *testing.T) {
	for name, test := range map[string]struct {
		first func(release <-chan struct{})
		want  []string
	}{
		"quick":   {func(<-chan struct{}) {}, []string{"begin", "next", "end"}},
		"blocked": {func(release <-chan struct{}) { <-release }, []string{"begin", "end", "begin", "next", "end"}},
		"gone":    {func(<-chan struct{}) { runtime.Goexit() }, []string{"begin", "end", "begin", "next", "end"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, release := &workConn{arriving: make(chan func())}, make(chan struct{})
				defer close(release)
				go func() {
					c.arriving <- func() { test.first(release) }
					c.arriving <- nil
					c.arriving <- func() { c.note("next") }
					close(c.arriving)
				}()
				err := New(c, settledCodec{new(meter)}, true, nil).RunShifts(func() Shift {
					c.note("begin")
					return &testShift{conn: c}
				})
				if !errors.Is(err, io.EOF) || !slices.Equal(c.events, test.want) {
					t.Errorf("got %v after %v, want EOF after %v", err, c.events, test.want)
				}
			})
		})
	}
}
