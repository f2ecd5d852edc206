package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

const (
	backendsPath = "/v1/backends"

	// maxPings bounds the links that the healthy gate has the gateway make at once.
	maxPings = 16
	// pingTime is what a member has to link and answer, in one round of the gate.
	pingTime = 5 * time.Second
	// minPingTime keeps the last round before a timeout from blaming a sound link.
	minPingTime = 250 * time.Millisecond
	// healthyInterval separates the rounds, each of which connects to every backend.
	healthyInterval = 250 * time.Millisecond
)

// Prober is the part of a Backend that tries the exposed servers.
type Prober interface {
	ProbeBackends(ctx context.Context) []Probe
}

// Probe says whether an exposed service's backend accepts a connection now.
type Probe struct {
	Service string `json:"service"`
	Backend string `json:"backend"`
	// Problem is empty if it does, also if its health check finds it unfit.
	Problem string `json:"problem"`
}

func handleProbes(mux *http.ServeMux, backend Prober) {
	mux.Handle("GET "+backendsPath, operation(func(r *http.Request) (List[Probe], error) { return backend.ProbeBackends(r.Context()), nil }))
}

// ProbeBackends has the gateway connect to each exposed backend.
func (r Remote) ProbeBackends(ctx context.Context) ([]Probe, error) {
	return request[[]Probe](ctx, r, http.MethodGet, backendsPath)
}

// WaitHealthy is Wait for a gateway that also is neither draining nor unready, links with
// every live member and reaches every exposed backend. If the gateway is too old to
// tell, the error matches ErrTooOld and comes at once.
func (r Remote) WaitHealthy(ctx context.Context, check func(Status) error) (Status, error) {
	return r.poll(ctx, healthyInterval, func(s Status) error {
		backends := r.checkBackends(ctx)
		if errors.Is(backends, ErrTooOld) {
			return fmt.Errorf("the gateway of node %s (process %d, release %s) is too old for --healthy: %w", s.Node, s.PID, s.Release, backends)
		}
		var draining error
		if s.Draining {
			draining = fmt.Errorf("node %s is draining: end that with `seamgate drain --cancel`", s.Node)
		}
		var unready error
		for _, p := range s.HostProblems {
			if p.Unready {
				unready = errors.Join(unready, errors.New(p.Problem))
			}
		}
		return errors.Join(check(s), draining, unready, backends, r.checkLinks(ctx, s))
	})
}

func (r Remote) checkBackends(ctx context.Context) error {
	probes, err := r.ProbeBackends(ctx)
	for _, p := range probes {
		if p.Problem != "" {
			err = errors.Join(err, fmt.Errorf("%s, the backend of %s, does not answer (%s): start it, or correct --expose", p.Backend, p.Service, p.Problem))
		}
	}
	return err
}

// checkLinks pings, since links are made on demand: the lack of one says nothing,
// and one that is listed may be dead.
func (r Remote) checkLinks(ctx context.Context, s Status) error {
	problems, slots := make([]error, len(s.Members)), make(chan struct{}, maxPings)
	var pings sync.WaitGroup
	for i, m := range s.Members {
		if m.State != Alive || m.Node == s.Node {
			continue
		}
		slots <- struct{}{}
		pings.Go(func() {
			defer func() { <-slots }()
			limit := pingTime
			if deadline, ok := ctx.Deadline(); ok {
				// The gateway gives up first, and so can say what was in the way.
				limit = max(min(limit, time.Until(deadline)*3/4), minPingTime)
			}
			if _, err := r.Ping(ctx, m.Node, limit); err != nil {
				problems[i] = fmt.Errorf("cannot link with node %s: %w", m.Node, err)
			}
		})
	}
	pings.Wait()
	return errors.Join(problems...)
}
