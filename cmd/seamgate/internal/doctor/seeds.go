package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	seedsCheck = "seeds"
	// maxProbes bounds the seeds that are asked at once; the rest wait.
	maxProbes = 32
)

func (e *exam) checkSeeds(ctx context.Context) {
	if len(e.cfg.Join) > 0 && e.cfg.KeyFile == "" && len(e.keysHeld()) > 0 {
		e.add(seedsCheck, Note, "those named were not asked, as that needs the gateway's key", "give its --config or --key-file")
		e.cfg.Join = nil
	}
	answers, errs := make([]negotiate.Identity, len(e.cfg.Join)), make([]error, len(e.cfg.Join))
	turns := make(chan struct{}, maxProbes)
	var probes sync.WaitGroup
	for i, seed := range e.cfg.Join {
		turns <- struct{}{}
		probes.Go(func() {
			defer func() { <-turns }()
			ctx, cancel := context.WithTimeout(ctx, e.timeout)
			defer cancel()
			answers[i], errs[i] = gateway.Probe(ctx, e.cfg, seed)
		})
	}
	probes.Wait()
	for i, seed := range e.cfg.Join {
		e.judgeSeed(seed, answers[i], errs[i])
	}
	if e.running != nil {
		e.reportRunningSeeds()
	} else if len(e.cfg.Join) == 0 {
		e.add(seedsCheck, Note, "there are none, so this node is alone until another joins it", "name other nodes with --join")
	}
}

// judgeSeed only warns of a seed that is missing, since some node must be first.
func (e *exam) judgeSeed(seed string, answer negotiate.Identity, err error) {
	_, refused := errors.AsType[*negotiate.Refusal](err)
	_, unresolved := errors.AsType[*net.DNSError](err)
	problem := fmt.Sprintf("%s: %v", seed, err)
	switch {
	case refused:
		e.addMessage(seedsCheck, Failure, problem)
	case errors.Is(err, keyring.ErrNoSharedKey):
		e.add(seedsCheck, Failure, problem, "give both nodes the same --key-file")
	case unresolved:
		e.add(seedsCheck, Warning, problem, "correct the name in --join, or add it to DNS")
	case err != nil:
		e.add(seedsCheck, Warning, problem, "start its gateway, let TCP and UDP through to that port, or correct --join")
	case answer.Node == e.cfg.Name && e.running == nil:
		e.add(seedsCheck, Failure, fmt.Sprintf("%s already runs as node %s", seed, answer.Node), "give this node another --name, or if it is that gateway, its --dir")
	case isLoopback(e.advertised) && !isLoopback(answer.Address):
		e.add(seedsCheck, Warning, fmt.Sprintf("%s is node %s at %s, and from another host cannot reach %s", seed, answer.Node, answer.Address, e.advertised),
			"give --listen an address that the other nodes reach")
	default:
		e.ok(seedsCheck, "%s is node %s, release %s, wire %s", seed, answer.Node, answer.Release, answer.Wire)
	}
}

// reportRunningSeeds adds what the running gateway says of its seeds, which covers gossip too.
func (e *exam) reportRunningSeeds() {
	for _, seed := range e.running.Seeds {
		if seed.Problem != "" {
			e.add(seedsCheck, Warning, "the gateway cannot join "+seed.Address+": "+seed.Problem, "start or mend that node, or take it out of --join and reload")
		} else if !slices.Contains(e.cfg.Join, seed.Address) {
			e.ok(seedsCheck, "the gateway reports no problem with %s", seed.Address)
		}
	}
}
