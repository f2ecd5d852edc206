package record

import (
	"fmt"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/list"
)

// MaxDepth is how many handlers may wait for each other's calls, one behind the other.
const MaxDepth = 32

// Service takes the records for one handler. Calls of different depths must go
// to different Services, or a handler's own calls could wait behind its callers.
type Service struct {
	endpoint *endpoint.Endpoint
	wake     func()

	ready      list.List[*Job]
	running    int                // jobs between Next and Finish
	stalled    list.List[*callee] // wait for heldBytes to fall, first come first served
	spare      list.List[*Job]    // at most maxChannelJobs, for use again
	heldBytes  int
	limitBytes int

	leaving Leaving
	doubt   error
}

// NewService returns a Service that calls wake whenever Next has a new job.
func NewService(e *endpoint.Endpoint, wake func()) *Service {
	return &Service{endpoint: e, wake: wake, limitBytes: maxServiceBytes}
}

// NewNestedService is NewService for the calls that handlers make. It holds
// less, since there can be one for each depth.
func NewNestedService(e *endpoint.Endpoint, wake func()) *Service {
	return &Service{endpoint: e, wake: wake, limitBytes: maxNestedBytes}
}

// Incoming returns the owner for a new channel to the service.
func (s *Service) Incoming(terms channel.Terms) (endpoint.Acceptor, error) {
	if s.leaving != staying {
		return nil, endpoint.ErrLeaving
	}
	version := min(terms.RecordMax, maxVersion)
	if version < max(terms.RecordMin, minVersion) {
		return nil, fmt.Errorf("the caller speaks record versions %d-%d, the service %d-%d: upgrade the older library",
			terms.RecordMin, terms.RecordMax, minVersion, maxVersion)
	}
	return &callee{
		service: s, version: version, features: featuresOf(version),
		origin: Origin{Node: terms.Caller, Instance: terms.Opener, Depth: int(min(terms.Depth, MaxDepth))},
		calls:  make(map[uint64]*Job), writer: writer{endpoint: s.endpoint},
	}, nil
}

// Ready reports whether Next may have a job.
func (s *Service) Ready() bool { return s.ready.Len() > 0 }

// Next returns a job to run without the lock and then to Finish, or nil.
func (s *Service) Next() *Job {
	for s.ready.Len() > 0 {
		job := s.ready.PopFront()
		switch c := job.callee; {
		case job.OneWay && c.stopsMessages():
			c.handled(job, 0)
			continue
		case job.OneWay:
			c.fillBatch(job)
		case job.cancelled:
			c.refuse(job, "the call was cancelled before it ran")
			continue
		case c.backlog.full():
			c.backlog.parked.PushBack(job)
			continue
		}
		job.begun = true
		s.running++
		return job
	}
	return nil
}

// Finish takes the handler's result, or says that a whole run of messages has been
// handled. reply may be part of the job's Body, and is read until the Watcher hears Released.
func (s *Service) Finish(job *Job, reply []byte, err *HandlerError) {
	if job.OneWay {
		s.FinishRun(job, maxBatchJobs)
		return
	}
	s.running--
	if err == nil && len(reply) > MaxMessageBytes {
		err = &HandlerError{Text: fmt.Sprintf("the handler's reply has %d bytes; the limit is %d", len(reply), MaxMessageBytes)}
	}
	c, h := job.callee, header{status: statusOK}
	if err != nil {
		h.status, reply = statusFailed, []byte(err.Text[:min(len(err.Text), WholeBytes)])
		if c.features.codes {
			h.value = uint64(err.Code)
		}
	}
	c.answer(job, h, reply)
}

// FinishRun says that the first count messages of a run have been handled. It may
// stop short only after Leave with Closed or HandingOver, if the run is
// Resendable, or after Abandon.
func (s *Service) FinishRun(job *Job, count int) {
	s.running--
	job.callee.handled(job, count)
}

// Abort is Finish for a handler that did not return. Nobody can say what it
// did, so the channel ends, and what was on it has an unknown outcome.
func (s *Service) Abort(job *Job) {
	job.callee.conn.End(channel.Aborted, "a handler ended its goroutine")
	s.Finish(job, nil, nil)
}

func (s *Service) push(job *Job) {
	s.ready.PushBack(job)
	s.wake()
}
