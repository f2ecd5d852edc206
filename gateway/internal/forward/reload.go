package forward

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// Change is a reload that can no longer fail. The caller sees to it that no takeover,
// Close or other Change begins before its Commit or Abort.
type Change struct {
	forwarder *Forwarder
	cfg       Config
	// listeners has one for each of cfg.Forwards, and added those that are new.
	listeners, added []*listener
}

// Plan binds the listeners that cfg adds. Of cfg it reads the exposes, the forwards
// and the rules. No connection sees a change before Commit.
func (f *Forwarder) Plan(cfg Config) (*Change, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	c := &Change{forwarder: f, cfg: cfg, listeners: make([]*listener, len(cfg.Forwards))}
	spare := slices.Clone(f.listeners)
	// Several may have port 0 of one address, so those with the same target choose first.
	for _, sameTarget := range []bool{true, false} {
		for i, x := range cfg.Forwards {
			j := slices.IndexFunc(spare, func(l *listener) bool {
				return l.network == x.Network && l.address == x.Address && (!sameTarget || l.route.target == x.Target)
			})
			if j >= 0 && c.listeners[i] == nil {
				c.listeners[i] = spare[j]
				spare = slices.Delete(spare, j, j+1)
			}
		}
	}
	for i, x := range cfg.Forwards {
		if c.listeners[i] != nil {
			continue
		}
		l, err := f.bind(x)
		if err != nil {
			c.Abort()
			return nil, explainBusy(err, x, spare)
		}
		c.listeners[i], c.added = l, append(c.added, l)
	}
	return c, nil
}

// explainBusy adds the remedy for a port that is in use, perhaps by a listener that is about to go.
func explainBusy(err error, x Forward, leaving []*listener) error {
	if !errors.Is(err, unix.EADDRINUSE) {
		return err
	}
	for _, l := range leaving {
		if l.network == TCP && port(l.bound) == port(x.Address) {
			return fmt.Errorf("%w: the forward on %s still has the port, so remove that in one reload and add this in the next", err, l.bound)
		}
	}
	return fmt.Errorf("%w: stop what listens there, or choose another address", err)
}

// Abort closes the new listeners.
func (c *Change) Abort() {
	for _, l := range c.added {
		l.close()
	}
}

// Commit has new connections take the new routes. Open ones keep theirs. When it
// returns, the listeners that are no longer configured are closed.
func (c *Change) Commit() {
	f := c.forwarder
	f.endpoint.Lock()
	var withdrawn []string
	for _, x := range f.cfg.Exposes {
		if !slices.ContainsFunc(c.cfg.Exposes, func(kept Expose) bool { return kept.Service == x.Service }) {
			withdrawn = append(withdrawn, x.Service)
		}
	}
	f.cfg.Exposes, f.cfg.Forwards, f.cfg.Rules = c.cfg.Exposes, c.cfg.Forwards, c.cfg.Rules
	f.exposeLocked()
	f.countDescriptors()
	dropped := c.switchListenersLocked()
	f.forgetIdleRoutes()
	for _, q := range f.quotas {
		q.LimitBytes = f.routeLimitBytes()
	}
	f.endpoint.Unlock()

	for _, l := range dropped {
		l.close()
	}
	f.tell(withdrawn...)
	f.startChecks()
}

func (c *Change) switchListenersLocked() (dropped []*listener) {
	f := c.forwarder
	dropped = slices.DeleteFunc(f.listeners, func(l *listener) bool { return slices.Contains(c.listeners, l) })
	for _, l := range dropped {
		f.remove(l.route)
		f.poller.want(l.fd, wantNothing)
		l.route = nil
	}
	f.listeners = nil
	for i, l := range c.listeners {
		r, x := l.route, c.cfg.Forwards[i]
		if r != nil && r.target != x.Target {
			f.remove(r)
		}
		if r == nil || r.removed {
			r = f.forwardRoute(x, l.bound)
		}
		f.startListenerLocked(l, r)
	}
	f.keepListenersLocked()
	return dropped
}
