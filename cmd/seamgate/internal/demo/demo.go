package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"syscall"
	"time"

	"github.com/seamgate/seamgate/internal/load"
	"github.com/seamgate/seamgate/internal/sleep"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	// stepTime ends a step that is stuck; a healthy one takes a second.
	stepTime = time.Minute
	// holdTime is how long the load runs after each step, so that a person can follow.
	holdTime = 600 * time.Millisecond
)

type step struct {
	title string
	act   func(context.Context) error
}

// Run plays the demo on out with gateways started from executable. It returns
// an error if a count is wrong, and leaves nothing behind in any case.
func Run(ctx context.Context, executable string, out io.Writer) (err error) {
	// Linux sends a child its Pdeathsig when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	newest := negotiate.Supported()
	oldest := negotiate.Range{Min: newest.Min, Max: newest.Min}
	c, err := newCluster(executable, oldest)
	if err != nil {
		return err
	}
	defer func() {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		err = errors.Join(err, c.close())
	}()

	steps := c.script(oldest, newest)
	for i, s := range steps {
		fmt.Fprintf(out, "[%d/%d] %s\n", i+1, len(steps), s.title)
		if err := c.play(ctx, s); err != nil {
			return err
		}
		c.showState(out)
	}
	finishing, cancel := context.WithTimeout(ctx, stepTime)
	defer cancel()
	c.stopLoad(finishing)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := c.stream.finish(finishing); err != nil {
		return err
	}
	c.showStream(out)
	return conclude(out, c.reports())
}

func (c *cluster) script(oldest, newest negotiate.Range) []step {
	steps := []step{{fmt.Sprintf("Start three gateways on wire %s, with numbered calls and one-way messages between all pairs", oldest), c.startAll}}
	for _, n := range c.nodes {
		steps = append(steps, step{fmt.Sprintf("Upgrade %s to wire %s", n.name, newest), c.restart(n, syscall.SIGTERM, newest)})
	}
	victim, regretted, rebooted := c.nodes[1], c.nodes[0], c.nodes[2]
	near, far := c.streamEnds()
	return append(steps,
		step{fmt.Sprintf("Kill %s with SIGKILL, and start it again", victim.name), c.restart(victim, syscall.SIGKILL, newest)},
		step{fmt.Sprintf("Roll %s back to wire %s", regretted.name, oldest), c.restart(regretted, syscall.SIGTERM, oldest)},
		step{fmt.Sprintf("Upgrade the service on %s: a new instance replaces the one that runs", victim.name), victim.upgradeService},
		step{fmt.Sprintf("Reboot %s: stop its service and its gateway, wipe its run directory, and start both", rebooted.name), c.reboot(rebooted)},
		step{fmt.Sprintf("Open a plain TCP connection through %s and %s, and check every byte", near.name, far.name), c.openStream},
		step{fmt.Sprintf("Hot takeover of %s to wire %s, under that connection", near.name, newest), c.replace(near, newest)},
		step{fmt.Sprintf("Hot takeover of %s, its other end", far.name), c.replace(far, newest)},
		step{fmt.Sprintf("Start a keeper beside %s and beside %s", near.name, far.name), c.startKeepers},
		step{fmt.Sprintf("Kill %s with SIGKILL under that connection, and start it again", near.name), c.restart(near, syscall.SIGKILL, newest)},
		step{fmt.Sprintf("Kill %s, its other end, and start it again", far.name), c.restart(far, syscall.SIGKILL, newest)},
	)
}

func (c *cluster) openStream(ctx context.Context) error {
	near, _ := c.streamEnds()
	return c.stream.open(ctx, near.status.Forwards[0].Address)
}

func (c *cluster) replace(n *node, wire negotiate.Range) func(context.Context) error {
	return func(ctx context.Context) error {
		n.wire = wire
		return c.takeOver(ctx, n)
	}
}

func (c *cluster) restart(n *node, signal syscall.Signal, wire negotiate.Range) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := n.stop(ctx, signal); err != nil {
			return err
		}
		n.wire = wire
		return c.start(ctx, n)
	}
}

// play does a step, and waits until the cluster has carried load after it.
func (c *cluster) play(ctx context.Context, s step) error {
	ctx, cancel := context.WithTimeout(ctx, stepTime)
	defer cancel()
	hold := func(ctx context.Context) error {
		sleep.For(ctx, holdTime)
		return ctx.Err()
	}
	for _, phase := range []func(context.Context) error{s.act, c.awaitProgress, c.stream.awaitProgress, hold, c.awaitLinks} {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

func conclude(out io.Writer, reports []load.Report) error {
	showCounts(out, reports)
	if err := load.Check(reports...); err != nil {
		return fmt.Errorf("the counts are wrong: %w", err)
	}
	fmt.Fprintln(out, "\nEvery call was answered once, and every message arrived once and in order.")
	return nil
}
