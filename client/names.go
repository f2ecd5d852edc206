package client

import (
	"maps"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/presence"
)

const (
	// maxNotes bounds each table of names that the client does not hold. When one
	// is full, an arbitrary entry makes room.
	maxNotes = 256
	// rivalTime is how long a holder with no lock is given to offer its name to a new
	// gateway. It tries every 50 ms, and the gateway holds its callers for 3 s.
	rivalTime = 2 * time.Second
)

// names is what a client knows of names, besides the services that have one now.
type names struct {
	instance *presence.Instance
	warned   atomic.Bool // that locks cannot be had

	// The endpoint's lock guards the rest.

	// active also has the services that are still finishing.
	active       map[*service]struct{}
	shuttingDown bool
	// cutStreams counts those that were open at the end, or waited for Accept when
	// their listener was closed during Shutdown.
	cutStreams int
	// lossy is the last service that finished with a loss.
	lossy *service
	// rivals holds the names that a gateway refused although their locks were free.
	rivals map[string]rival
	// unlistened holds when a listener's Close gave up each name, in the endpoint's time.
	unlistened map[string]time.Duration
}

// rival is a holder with no lock. Only a gateway knows of it, and the next
// gateway does not until it has attached again.
type rival struct {
	refusal error
	on      *session
}

func (n *names) init(instance *presence.Instance) {
	n.instance, n.active = instance, make(map[*service]struct{})
	n.rivals, n.unlistened = make(map[string]rival), make(map[string]time.Duration)
}

func note[V any](table map[string]V, name string, value V) {
	if _, known := table[name]; !known && len(table) >= maxNotes {
		for other := range maps.Keys(table) {
			delete(table, other)
			break
		}
	}
	table[name] = value
}

// absentRival returns the last refusal of name while its holder may be on its way
// to a new gateway. Asking that gateway first would take the name from under it.
func (c *Client) absentRival(name string) error {
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	r, on := c.names.rivals[name], c.session
	if on != nil && (on == r.on || c.endpoint.Now() >= on.since+rivalTime) {
		return nil
	}
	return r.refusal
}

// warnNoLocks warns once, since a standby would otherwise do so at each try.
func (c *Client) warnNoLocks(err error) {
	if !c.names.warned.Swap(true) {
		c.options.log.Warn("going on without locks: only a running gateway keeps this client's names, and its death is noticed late", zap.Error(err))
	}
}
