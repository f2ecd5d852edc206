package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/rundir"
)

// exam is one run of the checks.
type exam struct {
	Report
	cfg     gateway.Config
	timeout time.Duration
	// running is nil unless a gateway answers in the run directory.
	running *admin.Status
	// advertised is the ip:port that a new gateway would give its peers, if any.
	advertised string
}

// Examine checks this host against cfg, which must be valid. timeout bounds each
// wait for an answer.
func Examine(ctx context.Context, cfg gateway.Config, timeout time.Duration) Report {
	e := &exam{cfg: cfg, timeout: timeout}
	if !e.findGateway(ctx) {
		return e.Report // any other check would judge the host as if no gateway were there
	}
	e.checkDir()
	e.checkKey()
	e.checkPorts(ctx)
	e.checkKeeper()
	e.checkDescriptors()
	e.checkShm(ctx)
	e.checkRDMA()
	e.checkSeeds(ctx)
	e.checkBackends(ctx)
	if e.running != nil {
		e.checkHost()
		e.checkSettings()
		e.checkMembers()
		e.checkEndpoints()
		e.checkFailures()
	} else {
		e.checkRules()
	}
	return e.Report
}

// findGateway reports whether it could tell if one runs.
func (e *exam) findGateway(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	s, err := admin.Remote{Dir: e.cfg.Dir}.Status(ctx)
	switch {
	case err == nil:
		e.running = &s
		e.ok("gateway", "node %s, release %s, runs in %s as process %d", s.Node, s.Release, e.cfg.Dir, s.PID)
		if s.Draining {
			e.add("gateway", Warning, "it is draining, and refuses new channels", "stop it, or run `seamgate drain --cancel`")
		}
	case errors.Is(err, admin.ErrNoGateway) && rundir.Locked(e.cfg.Dir):
		e.add("gateway", Failure, "one holds the lock of "+e.cfg.Dir+", and its admin socket is gone",
			"unless it is just starting or stopping, see its log for why it has not made the socket again, and restart it")
	case errors.Is(err, admin.ErrNoGateway):
		e.add("gateway", Note, "none runs in "+e.cfg.Dir+", so these checks are for a new one", "if one does run, name its directory with --dir")
	case errors.Is(err, fs.ErrPermission):
		e.addMessage("gateway", Failure, err.Error())
	default:
		e.add("gateway", Failure, err.Error(), "if its process is stopped, continue it; otherwise end it with SIGQUIT, which logs where it hangs, and start it again")
	}
	return e.Count(Failure) == 0
}

// checkHost reports what the running gateway has found.
func (e *exam) checkHost() {
	const check = "host"
	for _, p := range e.running.HostProblems {
		if p.Unready {
			e.addMessage(check, Failure, p.Problem)
		} else {
			e.addMessage(check, Warning, p.Problem)
		}
	}
	if count := e.running.LogDroppedLines; count > 0 {
		e.add("log", Note, fmt.Sprintf("%d lines were dropped, because the log did not take them", count), "if the count rises, mend whatever reads the gateway's standard error")
	}
}

func (e *exam) checkMembers() {
	usable := 0
	for _, m := range e.running.Members {
		switch {
		case m.State == admin.Dead && isLoopback(m.Address) && !isLoopback(e.ownRow().Address):
			e.add("members", Warning, fmt.Sprintf("node %s is dead, and has advertised the loopback address %s", m.Node, m.Address),
				"if it runs on another host, give it --advertise with an IP address that this host reaches; otherwise start it")
		case m.State == admin.Dead:
			e.add("members", Warning, "node "+m.Node+" is dead",
				fmt.Sprintf("start it, or let TCP and UDP through to %s; if it is gone for good, run `seamgate forget %s`", m.Address, m.Node))
		case m.State != admin.Alive:
		case m.Problem != "":
			e.addMessage("members", Failure, m.Problem)
		default:
			usable++
		}
	}
	for _, r := range e.running.Refused {
		e.addMessage("members", Warning, r.Problem)
	}
	e.ok("members", "%d of %d are alive with no problem", usable, len(e.running.Members))
}

func (e *exam) checkEndpoints() {
	s := e.running
	for _, c := range s.Clients {
		if c.Silent {
			e.add("clients", Warning, fmt.Sprintf("process %d, with services %v, does not answer", c.PID, c.Services), "see whether it is stopped or starved of CPU")
		}
	}
	if s.Resuming > 0 {
		e.add("channels", Warning, fmt.Sprintf("%d wait to resume", s.Resuming), "if that lasts, see what they wait on with `seamgate status --channels`")
	}
}
