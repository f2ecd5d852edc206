package gateway

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/seamgate/seamgate/gateway/internal/host"
	"github.com/seamgate/seamgate/gateway/internal/lockfile"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/sleep"
	"github.com/seamgate/seamgate/membership"
)

const (
	// These trade idle work for how soon a change of the host is noticed.
	hostInterval    = time.Second
	keyFileInterval = 5 * time.Second
	namesInterval   = 30 * time.Second

	// removalTime is left to whoever is removing a directory, which fails if it is refilled.
	removalTime = 200 * time.Millisecond
	// logStallTime is how long a line may wait before status says so.
	logStallTime = time.Second

	lostFormat = "the gateway has lost %s, and cannot make that again: %v"
)

// hostWatch keeps a gateway's sockets where they belong, and finds what else of
// the host is no longer as the gateway took it.
type hostWatch struct {
	*host.Watch
	g        *Gateway
	hostName string
	// These are set by prepare.
	advertised host.Advertised
	kernelBoot ident.ID
	keepRC     func()

	addresses, runDir, forwards, keyFile, names *host.Look
}

func newHostWatch(g *Gateway) *hostWatch {
	h := &hostWatch{Watch: host.NewWatch(g.log), g: g}
	h.hostName, _ = os.Hostname() // without one, no node is named after it
	h.addresses, h.runDir, h.forwards = h.Add(h.checkAddresses), h.Add(h.mendRunDir), h.Add(h.mendForwards)
	h.keyFile = h.Add(func(ctx context.Context) host.Problems {
		return host.CheckKeys(ctx, g.applied.Load().KeyFile, g.carriers.Keys.Load())
	})
	h.names = h.Add(func(ctx context.Context) host.Problems {
		return host.System().CheckNames(ctx, h.advertised, h.listeners())
	})
	return h
}

// prepare takes from the host what the gateway needs beside its sockets, and gives
// self its addresses. offer is nil unless this is a takeover, which has yet to pause anything.
func (h *hostWatch) prepare(ctx context.Context, self *peers.Self, set *sockets.Set, offer *handover.Offer) (undo func(), err error) {
	g := h.g
	if h.advertised, err = host.System().Advertise(ctx, g.cfg.Listen, set.TCP.Addr().String(), g.cfg.Advertise); err != nil {
		return nil, err
	}
	self.Address = h.advertised.Address.String()
	openLocks := lockfile.Open
	if offer != nil {
		openLocks = lockfile.Inherit
		// An address that has gone would otherwise pass for that of a NAT.
		h.advertised.Own = h.advertised.Own || offer.OwnAddress == self.Address
	}
	g.locks = openLocks(g.cfg.Dir, g.cfg.SocketMode, g.log)
	h.kernelBoot = g.locks.KernelBoot()
	h.keepRC = g.openRC(self)
	warnOfOpenFiles(&g.cfg, set, g.log)
	return func() {
		g.carriers.RC.Close()
		g.locks.Close()
	}, nil
}

func (h *hostWatch) start() {
	g := h.g
	g.work.Go(func() {
		for again := true; again; again = sleep.For(g.stopping, hostInterval) {
			h.addresses.Once(g.stopping)
			h.runDir.Once(g.stopping)
		}
	})
	g.work.Go(func() { h.forwards.Repeat(g.stopping, hostInterval) })
	g.work.Go(func() { h.keyFile.Repeat(g.stopping, keyFileInterval) })
	g.work.Go(func() { h.names.Repeat(g.stopping, namesInterval) })
}

// readiness looks at the run directory afresh, so it is never wrong about that.
func (h *hostWatch) readiness() error {
	if err := h.Readiness(); err != nil {
		return err
	}
	if lost := h.g.sockets.Lost(); len(lost) > 0 {
		return fmt.Errorf("the gateway has lost %s, and is about to make that again", strings.Join(lost, ", "))
	}
	return nil
}

func (h *hostWatch) listeners() []host.Binding {
	g := h.g
	all := []host.Binding{host.Bind("--listen", g.cfg.Listen, g.sockets.TCP.Addr().String()), host.Bind("--http", g.cfg.HTTP, g.sockets.HTTPAddress())}
	for _, l := range g.forwarder.Listening() {
		all = append(all, host.Bind("--forward", l.Address, l.Bound))
	}
	return all
}

func (h *hostWatch) checkAddresses(context.Context) host.Problems {
	g := h.g
	p := host.CheckAddresses(h.advertised, h.listeners(), func() []string {
		others := slices.Clone(g.applied.Load().Join)
		for _, n := range g.mesh.Nodes() {
			if n.State != membership.Left {
				others = append(others, n.Address)
			}
		}
		return others
	})
	hostName, _ := os.Hostname()
	p = append(p, host.CheckHostName(g.cfg.Name, h.hostName, hostName)...)
	if g.logs.Stalled() > logStallTime {
		p.Warn("the log takes no lines, so they wait and then are dropped: mend whatever reads the gateway's standard error")
	}
	return p
}

func (h *hostWatch) mendRunDir(ctx context.Context) (p host.Problems) {
	g := h.g
	lost := func() []string { return append(g.sockets.Lost(), g.locks.Lost()...) }
	if len(lost()) == 0 {
		g.sockets.NoteDirectory()
	} else if sleep.For(ctx, removalTime) {
		err := h.mend(lost(), func() (locksErr error) {
			err := g.sockets.Repair(func() { locksErr = g.locks.Restore() })
			return cmp.Or(err, locksErr)
		})
		if paths := g.sockets.Lost(); err != nil && len(paths) > 0 {
			p.Fail(lostFormat, strings.Join(paths, ", "), err)
		} else if paths = g.locks.Lost(); err != nil && len(paths) > 0 {
			p.Warn(lostFormat, paths[0], err)
		}
	}
	if problem := g.sockets.Closed(); problem != "" {
		p.Warn("%s", problem)
	}
	return p
}

func (h *hostWatch) mendForwards(ctx context.Context) (p host.Problems) {
	lost, doubts := h.g.forwarder.LostFiles(ctx)
	for _, err := range doubts {
		p.Warn("cannot tell whether the socket of a forward is in place: %v", err)
	}
	if len(lost) == 0 || !sleep.For(ctx, removalTime) {
		return p
	}
	for _, path := range lost {
		if err := h.mend([]string{path}, func() error { return h.g.forwarder.Rebind(path) }); err != nil {
			p.Fail(lostFormat, path, err)
		}
	}
	return p
}

// mend runs repair while no takeover, reload or stop can begin.
func (h *hostWatch) mend(paths []string, repair func() error) error {
	if len(paths) == 0 {
		return nil
	}
	release, err := h.g.succession.Hold()
	if err != nil {
		return err
	}
	defer release()
	if err = repair(); err == nil {
		h.g.warner.Warn("files of the gateway were removed or replaced, and it has made them again", paths[0], strings.Join(paths, ", "))
	}
	return err
}

// Advertised returns the ip:port that a gateway which listens on bound would give its
// peers. doubt, unless empty, says why they may not reach it there, and the remedy.
func (c Config) Advertised(ctx context.Context, bound string) (address, doubt string, err error) {
	a, err := host.System().Advertise(ctx, c.Listen, bound, c.Advertise)
	if err != nil {
		return "", "", err
	}
	return a.Address.String(), a.Doubt, nil
}
