package record

import (
	"time"

	"github.com/seamgate/seamgate/internal/buffer"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/list"
)

// Job is a call, or a run of one-way messages, for a handler.
type Job struct {
	list.Node[*Job]
	// Body is valid until Finish, and Metadata for good.
	Body, Metadata []byte
	// OneWay says that More leads to further messages, to be handled in turn.
	OneWay bool
	More   *Job
	// Deadline is in the endpoint's time, or zero.
	Deadline time.Duration
	// Watcher may be set by whoever runs the job.
	Watcher Watcher

	callee    *callee
	id        uint64 // of a call
	endOffset uint64 // of a message, in its stream
	buffer    *buffer.Buffer
	costBytes int
	begun     bool
	cancelled bool
	reply     item
}

// Watcher hears what becomes of a Job that has begun.
type Watcher interface {
	// Cancelled says that the caller no longer waits.
	Cancelled()
	// Released says that neither the Body nor the reply will be read again.
	Released()
}

// Origin is what a channel's terms say of its opener. It never changes.
type Origin struct {
	Node     string
	Instance ident.ID
	Depth    int
}

// Origin returns where the job came from.
func (job *Job) Origin() *Origin { return &job.callee.origin }

// Kept returns a place that lasts from one run of a channel's messages to the next.
func (job *Job) Kept() *Watcher { return &job.callee.mailbox.kept }

// Resendable reports whether the sender can give a successor the messages of this
// run that are not handled. If not, a service that leaves should still handle them.
func (job *Job) Resendable() bool { return job.callee.features.handover }

func (job *Job) cancel() {
	job.cancelled = true
	if job.Watcher != nil {
		job.Watcher.Cancelled()
	}
}
