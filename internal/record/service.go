package record

import (
	"fmt"
	"time"

	"github.com/seamgate/seamgate/internal/buffer"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/list"
)

// What a service holds of records that are not finished. At a limit the channel
// is no longer read, so its window closes and its sender waits.
const (
	maxServiceBytes = 512 << 20
	maxCallBytes    = 128 << 20 // for each channel
	maxMailboxBytes = 1 << 20   // for each channel; they run one at a time anyway
	maxChannelJobs  = 1024

	jobOverheadBytes = 256
	// maxBatchJobs bounds the messages that are handled without a look at the channel.
	maxBatchJobs = 64
)

// Job is a call, or a run of one-way messages, for a handler.
type Job struct {
	list.Node[*Job]
	// Body is valid until Finish.
	Body []byte
	// OneWay says that More leads to further messages, to be handled in turn.
	OneWay bool
	More   *Job
	// Deadline is in the endpoint's time, or zero.
	Deadline time.Duration
	// Cancel, if set, is called when the caller no longer waits.
	Cancel func()

	callee    *callee
	id        uint64
	buffer    *buffer.Buffer
	costBytes int
	cancelled bool
	reply     item
}

// Service takes the records for one handler.
type Service struct {
	endpoint *endpoint.Endpoint
	wake     func()

	ready     list.List[*Job]
	stalled   list.List[*callee] // wait for heldBytes to fall, first come first served
	spare     list.List[*Job]    // at most maxChannelJobs, for use again
	heldBytes int
	refusal   string // set once the service is closing
}

// NewService returns a Service that calls wake whenever Next has a new job.
func NewService(e *endpoint.Endpoint, wake func()) *Service {
	return &Service{endpoint: e, wake: wake}
}

// Incoming returns the owner for a new channel to the service.
func (s *Service) Incoming(terms channel.Terms) (endpoint.Acceptor, error) {
	version := min(terms.RecordMax, maxVersion)
	if version < max(terms.RecordMin, minVersion) {
		return nil, fmt.Errorf("the caller speaks record versions %d-%d, the service %d-%d: upgrade the older library",
			terms.RecordMin, terms.RecordMax, minVersion, maxVersion)
	}
	return &callee{service: s, version: version, calls: make(map[uint64]*Job), writer: writer{endpoint: s.endpoint}}, nil
}

// Ready reports whether Next may have a job.
func (s *Service) Ready() bool { return s.ready.Len() > 0 }

// Next returns a job to run without the lock and then to Finish, or nil.
func (s *Service) Next() *Job {
	for s.ready.Len() > 0 {
		job := s.ready.PopFront()
		switch {
		case job.OneWay:
			job.callee.fillBatch(job)
			return job
		case job.cancelled:
			job.callee.answer(job, statusRefused, []byte("the call was cancelled before it ran"))
		case s.refusal != "":
			job.callee.answer(job, statusRefused, []byte(s.refusal))
		default:
			return job
		}
	}
	return nil
}

// Finish takes the handler's result. reply may be part of the job's Body, and
// is read until it has been written to the channel.
func (s *Service) Finish(job *Job, reply []byte, err error) {
	if err == nil && len(reply) > MaxMessageBytes {
		err = fmt.Errorf("the handler's reply has %d bytes; the limit is %d", len(reply), MaxMessageBytes)
	}
	switch {
	case job.OneWay:
		job.callee.handled(job)
	case err != nil:
		text := err.Error()
		job.callee.answer(job, statusFailed, []byte(text[:min(len(text), WholeBytes)]))
	default:
		job.callee.answer(job, statusOK, reply)
	}
}

// Abandon is Finish for a handler that did not return. Nobody can say what it
// did, so the channel ends, and what was on it has an unknown outcome.
func (s *Service) Abandon(job *Job) {
	job.callee.conn.End(channel.Aborted, "a handler ended its goroutine")
	s.Finish(job, nil, nil)
}

// Refuse makes the service turn away the calls that have not begun, and drop
// the messages that have not arrived. Their senders hear of both.
func (s *Service) Refuse(reason string) { s.refusal = reason }

// Quiet reports whether conn, if it is a channel to a Service, has no job
// left, and every answer has arrived.
func Quiet(conn *endpoint.Conn) bool {
	c, ok := conn.Owner().(*callee)
	if !ok {
		return true
	}
	c.reportHandled()
	conn.Hurry()
	conn.Transmit()
	return c.jobs == 0 && conn.Delivered()
}

func (s *Service) push(job *Job) {
	s.ready.PushBack(job)
	s.wake()
}

func (s *Service) release(bytes int) {
	s.heldBytes -= bytes
	s.callNextStalled()
}

func (s *Service) callNextStalled() {
	if c := s.stalled.Front(); c != nil {
		c.conn.Recheck()
	}
}
