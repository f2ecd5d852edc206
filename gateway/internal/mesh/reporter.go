package mesh

import (
	"errors"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/loglimit"
	"github.com/seamgate/seamgate/negotiate"
)

// reporter logs what happens to peers, and counts refusals. Its methods wait
// for as long as the log's output does.
type reporter struct {
	log      *zap.Logger
	warner   *loglimit.Warner
	refusals [negotiate.CauseLimit + 1]atomic.Uint64
	// checksumErrors counts the links and handshakes that ended for changed bytes.
	checksumErrors atomic.Uint64
}

func newReporter(log *zap.Logger) *reporter {
	return &reporter{log: log, warner: loglimit.NewWarner(log)}
}

func (r *reporter) report(action peers.Action) {
	switch a := action.(type) {
	case peers.Adopted:
		message, m := "node has restarted", &a.Member
		if a.Previous.IsZero() {
			message = "node has joined"
		}
		r.log.Info(message, zap.String("node", m.Node), zap.String("boot", m.Boot.Short()), zap.String("release", m.Release), zap.Stringer("wire", peers.WireOf(m)))
	case peers.Gone:
		r.log.Info("node is gone", zap.String("node", a.Node), zap.String("boot", a.Boot.Short()), zap.String("state", string(a.State)))
	case peers.Back:
		r.log.Info("node is back", zap.String("node", a.Node))
	case peers.Linked:
		r.log.Info("link is up", zap.String("node", a.Link.Node), zap.String("transport", string(a.Link.Transport)), zap.Uint16("wire", uint16(a.Link.Version)))
	case peers.Unlinkable:
		r.log.Error("no link to a node is possible", zap.String("node", a.Node), zap.String("problem", a.Problem))
	case peers.StrangerRefused:
		r.log.Error("a handshake was refused", zap.String("problem", a.Problem))
	case peers.Refusal:
		r.refusal(a.Refusal)
	case peers.DialFailed:
		if errors.Is(a.Err, keyring.ErrNoSharedKey) {
			r.wrongKey(a.Node, "node "+a.Node+": "+a.Err.Error())
		} else {
			r.log.Debug("a dial failed", zap.String("node", a.Node), zap.Error(a.Err))
		}
	}
}

func (r *reporter) linkDown(l peers.Link, cause error) {
	r.log.Info("link is down", zap.String("node", l.Node), zap.String("transport", string(l.Transport)), zap.Error(cause))
}

// refusal counts every no, and logs those that the table keeps no record of.
func (r *reporter) refusal(refusal *negotiate.Refusal) {
	r.count(refusal.Cause)
	switch {
	case !refusal.Authentic:
		r.warner.Warn("a handshake without the cluster key was refused", refusal.Text, refusal.Text)
	case refusal.Peer.Role == negotiate.RoleClient:
		r.warner.Warn("a service was refused", refusal.Cause.String()+refusal.Peer.Release, refusal.Text)
	}
}

// wrongKey is for a refusal by TLS, which comes before any handshake.
func (r *reporter) wrongKey(subject, problem string) {
	r.count(negotiate.CauseKey)
	r.warner.Warn("a connection was refused for its cluster key", subject, problem)
}

func (r *reporter) count(cause negotiate.Cause) {
	if cause == 0 || int(cause) >= len(r.refusals) {
		cause = negotiate.CauseOther
	}
	r.refusals[cause].Add(1)
}

func (r *reporter) refusalsByCause() map[string]uint64 {
	counts := make(map[string]uint64)
	for i := range r.refusals {
		counts[negotiate.Cause(i).String()] += r.refusals[i].Load()
	}
	return counts
}
