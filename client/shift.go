package client

import (
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/link"
)

// busyTime since the last job, a client is idle. Its readers then run no
// handler, since watching over them would cost more wake-ups than it saves.
const busyTime = 3 * time.Millisecond

// shift lets a link's reader run the handlers that take less time than waking
// a worker would. It implements link.Shift.
type shift struct {
	link.Handler
	client *Client
	// arrived is set from a batch's first frame on, and present if the reader then
	// joined workers.readers.
	arrived, present bool

	// The endpoint's lock guards the rest.
	serving *level // whose handler is running
	over    bool
}

func (s *shift) Frame(f *compat.Frame) {
	if !s.arrived {
		w := &s.client.workers
		last := time.Duration(w.lastJobAt.Load())
		if s.arrived, s.present = true, last != 0 && s.client.endpoint.Now()-last < busyTime; s.present {
			w.readers.Add(1)
		}
	}
	s.Handler.Frame(f)
}

func (s *shift) Due() bool {
	if s.arrived = false; !s.present {
		return false
	}
	e := s.client.endpoint
	e.Lock()
	defer e.UnlockUnsettled()
	if s.client.workers.quick.Len() == 0 {
		s.leave()
	}
	return s.present
}

func (s *shift) Work() {
	c, w := s.client, &s.client.workers
	c.endpoint.Lock()
	for !s.over && w.quick.Len() > 0 {
		if h := w.quick.PopFront(); !h.pace.quick() {
			w.assign(h)
		} else if job := h.records.Next(); job != nil {
			h.run(job, s)
		}
	}
	s.leave()
	c.unlockSending()
}

func (s *shift) End() {
	s.client.endpoint.Lock()
	if s.over = true; s.serving != nil {
		s.serving.pace.stuck++
	}
	s.leave()
	s.client.unlockSending() // the answers that the reader held back
}

// leave hands the jobs that were left for a reader to the workers.
func (s *shift) leave() {
	if !s.present {
		return
	}
	w := &s.client.workers
	s.present = false
	w.readers.Add(-1)
	for w.quick.Len() > 0 {
		w.assign(w.quick.PopFront())
	}
}

// begin and finish enclose a handler's run. A worker's shift is nil.
func (s *shift) begin(h *level) {
	if s != nil {
		s.serving = h
	}
}

func (s *shift) finish() {
	if s == nil {
		return
	}
	if s.over {
		s.serving.pace.stuck--
	}
	s.serving = nil
}
