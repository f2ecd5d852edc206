package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
)

const pollInterval = 20 * time.Millisecond

// Gate is what `seamgate wait` waits for, beside a gateway that answers.
type Gate struct {
	// Members is how many nodes, this one included, must be alive with no problem.
	Members  int
	Services []string
	// Settled requires that no channel on the node waits to resume.
	Settled bool
	// Keeper requires one that holds everything.
	Keeper bool
}

// Check says what s still lacks.
func (g Gate) Check(s Status) error {
	var lacks []error
	var usable, obstacles []string
	for _, m := range s.Members {
		switch {
		case m.State != Alive:
			obstacles = append(obstacles, m.Node+": "+m.State)
		case m.Problem != "":
			obstacles = append(obstacles, m.Node+": "+m.Problem)
		default:
			usable = append(usable, m.Node)
		}
	}
	if len(usable) < g.Members {
		for _, r := range s.Refused {
			obstacles = append(obstacles, r.Address+": "+r.Problem)
		}
		for _, seed := range s.Seeds {
			if seed.Problem != "" {
				obstacles = append(obstacles, "seed "+seed.Address+": "+seed.Problem)
			}
		}
		lacks = append(lacks, fmt.Errorf("%d of %d members are alive with no problem (%s)", len(usable), g.Members, strings.Join(usable, ", ")))
		for _, obstacle := range obstacles {
			lacks = append(lacks, errors.New("  "+obstacle))
		}
	}
	for _, service := range g.Services {
		if !slices.Contains(s.Services, service) {
			lacks = append(lacks, fmt.Errorf("service %s is not attached", service))
		}
	}
	if g.Settled && s.Resuming > 0 {
		lacks = append(lacks, fmt.Errorf("%d channels wait to resume: see `seamgate status --channels`", s.Resuming))
	}
	if g.Keeper && !s.Keeper.Attached {
		lacks = append(lacks, errors.New("no keeper is attached: "+cmp.Or(s.Keeper.Problem,
			"run `seamgate keep` in the gateway's directory, and upgrade a gateway of release 0.1.0")))
	}
	return errors.Join(lacks...)
}

// Wait returns the first status that passes check, and keeps asking while no
// gateway runs. When ctx ends, the error says what was still missing.
func (r Remote) Wait(ctx context.Context, check func(Status) error) (Status, error) {
	return r.poll(ctx, pollInterval, check)
}

func (r Remote) poll(ctx context.Context, interval time.Duration, check func(Status) error) (Status, error) {
	var missing error
	for {
		status, err := r.Status(ctx)
		pause := pollInterval
		if err == nil {
			pause, err = interval, check(status)
		}
		switch {
		case err == nil:
			return status, nil
		case errors.Is(err, fs.ErrPermission), errors.Is(err, ErrTooOld):
			return Status{}, err
		case ctx.Err() == nil || missing == nil:
			// A request that ctx cut short says less than the one before it.
			missing = err
		}
		select {
		case <-ctx.Done():
			return Status{}, missing
		case <-time.After(pause):
		}
	}
}
