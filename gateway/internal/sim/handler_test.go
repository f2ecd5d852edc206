package sim

import (
	"slices"

	"github.com/seamgate/seamgate/internal/record"
)

// handler is a job that has begun. In a run of messages, it is at one of them.
type handler struct {
	job, at *record.Job
	count   int
}

// work starts a handler or ends one, and reports whether it could.
func (p *process) work() (worked bool) {
	if !p.awake() || len(p.running) == 0 && !p.records.Ready() {
		return false
	}
	p.locked(func() {
		if len(p.running) == 0 || p.world.oneIn(2) {
			if job := p.records.Next(); job != nil {
				p.begin(job)
				p.running, worked = append(p.running, &handler{job: job, at: job}), true
				return
			}
		}
		if worked = len(p.running) > 0; worked {
			p.advance(pick(p.world, p.running...))
		}
	})
	return worked
}

func (p *process) begin(job *record.Job) {
	job.Watcher = p
	p.heldJobs++
	p.world.began(p.world.operationOf(job.Body), p)
}

// advance has a handler return, and goes on with its run as the library does.
func (p *process) advance(h *handler) {
	op := p.world.operationOf(h.at.Body)
	op.finished = true
	h.count++
	stopped := p.name.leaving >= record.Closed && h.job.Resendable()
	if h.at = h.at.More; h.at != nil && !stopped {
		p.begin(h.at)
		return
	}
	p.running = slices.DeleteFunc(p.running, func(other *handler) bool { return other == h })
	if !h.job.OneWay {
		p.records.Finish(h.job, op.reply, nil)
		return
	}
	if h.at != nil {
		p.world.seen.happened[stoppedRun]++
	}
	p.records.FinishRun(h.job, h.count)
}

// Cancelled implements record.Watcher.
func (*process) Cancelled() {}

// Released implements record.Watcher.
func (p *process) Released() { p.heldJobs-- }
