package harness

import (
	"sync"
	"testing"
)

// Together runs subtests that mostly wait. T.Parallel would run only as many at
// once as there are cores.
type Together struct {
	t       *testing.T
	places  chan struct{}
	running sync.WaitGroup
}

// NewTogether returns a group of which at most limit run at once. The test must call Wait.
func NewTogether(t *testing.T, limit int) *Together {
	return &Together{t: t, places: make(chan struct{}, limit)}
}

// Run starts a subtest as soon as there is a place for it. test must not call T.Parallel.
func (g *Together) Run(name string, test func(*testing.T)) {
	g.places <- struct{}{}
	g.running.Go(func() {
		defer func() { <-g.places }()
		g.t.Run(name, test)
	})
}

// Wait returns when all the subtests have.
func (g *Together) Wait() { g.running.Wait() }
