package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/sleep"
)

// Problems is the outcome of a look.
type Problems []admin.HostProblem

// Warn adds a problem that leaves the gateway ready.
func (p *Problems) Warn(format string, args ...any) { // any: as for fmt
	*p = append(*p, admin.HostProblem{Problem: fmt.Sprintf(format, args...)})
}

// Fail adds a problem that keeps someone from reaching the gateway.
func (p *Problems) Fail(format string, args ...any) { // any: as for fmt
	*p = append(*p, admin.HostProblem{Problem: fmt.Sprintf(format, args...), Unready: true})
}

// Watch holds the latest outcome of each look. It is safe for concurrent use.
type Watch struct {
	log *zap.Logger

	mu    sync.Mutex
	looks []*Look
}

// NewWatch returns a Watch that logs each problem when it begins and when it ends.
func NewWatch(log *zap.Logger) *Watch { return &Watch{log: log} }

// Look is one thing that is watched.
type Look struct {
	watch *Watch
	find  func(context.Context) Problems
	// found and stale are under the watch's lock. stale voids the look that is under way.
	found Problems
	stale bool
}

// Add returns a look that has found nothing so far.
func (w *Watch) Add(find func(context.Context) Problems) *Look {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := &Look{watch: w, find: find}
	w.looks = append(w.looks, l)
	return l
}

// Problems returns what the latest looks have found.
func (w *Watch) Problems() (all []admin.HostProblem) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range w.looks {
		all = append(all, l.found...)
	}
	return all
}

// Readiness returns the problems that make the gateway unready, or nil.
func (w *Watch) Readiness() (err error) {
	for _, p := range w.Problems() {
		if p.Unready {
			err = errors.Join(err, errors.New(p.Problem))
		}
	}
	return err
}

// Repeat looks after each interval, until ctx ends.
func (l *Look) Repeat(ctx context.Context, interval time.Duration) {
	for sleep.For(ctx, interval) {
		l.Once(ctx)
	}
}

// Once looks now. It must not run beside Repeat.
func (l *Look) Once(ctx context.Context) {
	w := l.watch
	w.mu.Lock()
	l.stale = false
	w.mu.Unlock()
	found := l.find(ctx)
	w.mu.Lock()
	before := l.found
	if l.stale || ctx.Err() != nil {
		found = before
	}
	l.found = found
	w.mu.Unlock()

	for _, p := range found {
		if !slices.Contains(before, p) {
			w.log.Warn("the host needs attention", zap.String("problem", p.Problem), zap.Bool("unready", p.Unready))
		}
	}
	for _, p := range before {
		if !slices.Contains(found, p) {
			w.log.Info("a problem of the host has ended", zap.String("problem", p.Problem))
		}
	}
}

// Forget drops what the look has found or is about to, when a reload has outdated that.
func (l *Look) Forget() {
	l.watch.mu.Lock()
	defer l.watch.mu.Unlock()
	l.found, l.stale = nil, true
}
