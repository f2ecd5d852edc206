package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/rundir"
)

const portsCheck = "ports"

func (e *exam) checkPorts(ctx context.Context) {
	if e.running != nil {
		e.checkReachable(ctx)
	}
	// Beside a running gateway, the default only means that no address was given.
	if e.running == nil || e.cfg.Listen != gateway.DefaultConfig().Listen {
		if bound := e.tryPort("--listen", e.cfg.Listen, true); bound != "" {
			e.checkAdvertise(ctx, bound)
		} else {
			e.advertised, _, _ = e.cfg.Advertised(ctx, e.cfg.Listen) // for the later checks; the error is reported already
		}
	}
	if e.cfg.HTTP != "" {
		e.tryPort("--http", e.cfg.HTTP, false)
	}
	for _, f := range e.cfg.Forward {
		if f.Address.Network == "tcp" {
			e.tryPort("--forward", f.Address.Address, false)
		} else if path := f.Address.Address; e.running == nil && !strings.HasPrefix(path, "@") {
			if err := unix.Access(filepath.Dir(path), unix.W_OK|unix.X_OK); err != nil {
				e.add(portsCheck, Failure, fmt.Sprintf("--forward cannot make %s: %v", path, err), "make its directory, for the gateway's user")
			}
		}
	}
}

// tryPort binds address for a moment, unless the running gateway has its port.
// It returns the address that was bound, if any.
func (e *exam) tryPort(flag, address string, withUDP bool) (bound string) {
	if slices.ContainsFunc(e.addressesHeld(), func(held string) bool { return portOf(held) == portOf(address) }) {
		e.ok(portsCheck, "the gateway holds the port of %s %s", flag, address)
		return ""
	}
	listener, err := net.Listen("tcp", address)
	if err == nil {
		defer listener.Close()
		bound = listener.Addr().String()
	}
	if err == nil && withUDP && portOf(address) != "0" {
		var packets net.PacketConn
		if packets, err = net.ListenPacket("udp", address); err == nil {
			defer packets.Close()
		}
	}
	remedy := "give " + flag + " an address of this host; `ip address` lists them"
	switch {
	case err == nil:
		e.ok(portsCheck, "%s %s is free", flag, address)
		return bound
	case errors.Is(err, unix.EADDRINUSE) && flag == "--forward" && e.running == nil && e.keeperRuns():
		e.addKeptPort(address)
		return ""
	case errors.Is(err, unix.EADDRINUSE):
		remedy = fmt.Sprintf("stop what `ss -lntup sport = :%s` shows, or give %s another port", portOf(address), flag)
		if e.running == nil && rundir.SystemIsElsewhere(e.cfg.Dir) {
			remedy = fmt.Sprintf("the gateway of %s may hold it: to examine that one, run the doctor as root with --dir %[1]s. Otherwise see `ss -lntup sport = :%s`, or give %s another port",
				rundir.System, portOf(address), flag)
		}
	case errors.Is(err, unix.EACCES):
		remedy = "give " + flag + " a port above 1023, or the gateway CAP_NET_BIND_SERVICE"
	}
	e.add(portsCheck, Failure, err.Error(), remedy)
	return ""
}

func (e *exam) addressesHeld() []string {
	if e.running == nil {
		return nil
	}
	held := []string{e.running.Listen, e.running.HTTP}
	for _, f := range e.running.Forwards {
		if !f.Removed {
			held = append(held, f.Address)
		}
	}
	return held
}

func (e *exam) checkAdvertise(ctx context.Context, bound string) {
	address, doubt, err := e.cfg.Advertised(ctx, bound)
	if e.advertised = address; err != nil {
		e.add(portsCheck, Failure, err.Error(), "set --advertise to an address at which the other nodes reach this host")
	} else if doubt != "" {
		e.addMessage(portsCheck, Warning, doubt)
	} else if portOf(e.cfg.Listen) != "0" {
		e.ok(portsCheck, "peers will be told %s, and need TCP and UDP to it", e.advertised)
	}
}

// checkReachable is only a warning: some NATs let everyone through but the host itself.
func (e *exam) checkReachable(ctx context.Context) {
	address := e.ownRow().Address
	conn, err := (&net.Dialer{Timeout: e.timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		e.add(portsCheck, Warning, fmt.Sprintf("the gateway listens on %s and advertises %s: %v", e.running.Listen, address, err), "correct --advertise, or open the firewall")
		return
	}
	defer conn.Close()
	e.ok(portsCheck, "%s, which the gateway advertises, takes connections", address)
}

// ownRow returns the running gateway among its members.
func (e *exam) ownRow() admin.Member {
	for _, m := range e.running.Members {
		if m.Node == e.running.Node {
			return m
		}
	}
	return admin.Member{Address: e.running.Listen}
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func isLoopback(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && parsed.Addr().IsLoopback()
}
