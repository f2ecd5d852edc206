package doctor

import (
	"fmt"

	"github.com/seamgate/seamgate/internal/rundir"
)

const keeperCheck = "keeper"

// keeperRuns makes no connection: the keeper serves one at a time, so a gateway could be kept waiting.
func (e *exam) keeperRuns() bool { return rundir.Bound(rundir.KeeperSocket(e.cfg.Dir)) }

func (e *exam) checkKeeper() {
	s, routes := e.running, len(e.cfg.Forward)+len(e.cfg.Expose)
	if s != nil {
		routes = len(s.Forwards) + len(s.Exposes)
	}
	switch runs := e.keeperRuns(); {
	case s == nil && runs:
		e.add(keeperCheck, Note, "one runs in "+e.cfg.Dir+", and holds the ports and connections of the last gateway for its resume window",
			"start the gateway, which goes on with them")
	case s != nil && s.Keeper.Attached:
		e.ok(keeperCheck, "it protects the forwarded and exposed connections, and holds %d", s.Keeper.Sockets)
	case s != nil && s.Keeper.Problem != "":
		e.addMessage(keeperCheck, Warning, "connections are not protected: "+s.Keeper.Problem)
	case runs:
		e.add(keeperCheck, Warning, fmt.Sprintf("one runs, and the gateway, of release %s, has not attached to it, so connections are not protected", s.Release),
			"if either has just started, use `seamgate wait --keeper`; release 0.1.0 cannot attach, so upgrade that")
	case routes > 0:
		e.add(keeperCheck, Note, "none runs, so a restart or a crash of the gateway resets forwarded and exposed connections",
			"run `seamgate keep --dir "+e.cfg.Dir+"` as the gateway's user; with the package, `systemctl enable --now seamgate-keeper`")
	}
}

// addKeptPort is for a forward's port that is busy while a keeper waits for a gateway.
// Only the keeper could say whether it is the holder.
func (e *exam) addKeptPort(address string) {
	e.add(portsCheck, Note, "--forward "+address+" is in use, as it is while the keeper holds it for the next gateway",
		fmt.Sprintf("start the gateway; only if that cannot bind, see who has the port with `ss -lntp sport = :%s`", portOf(address)))
}
