package lab

import (
	"context"
	"fmt"
	"net/netip"
	"os/exec"
	"strings"
)

// HostsVariable names two real hosts to use in place of guests, each as its ssh
// destination and the address of its RDMA interface:
// "me@one=10.0.0.1,me@two=10.0.0.2".
const HostsVariable = "SEAMGATE_RC_HOSTS"

func parseHosts(list string) ([]*Host, error) {
	var hosts []*Host
	for entry := range strings.SplitSeq(list, ",") {
		destination, ip, _ := strings.Cut(entry, "=")
		if _, err := netip.ParseAddr(ip); err != nil || destination == "" {
			return nil, fmt.Errorf("%s: %q is not DESTINATION=IP", HostsVariable, entry)
		}
		hosts = append(hosts, &Host{Name: destination, IP: ip})
	}
	if len(hosts) != 2 {
		return nil, fmt.Errorf("%s names %d hosts: give two, as me@one=10.0.0.1,me@two=10.0.0.2", HostsVariable, len(hosts))
	}
	return hosts, nil
}

func (l *Lab) reachHosts(ctx context.Context, list string) error {
	hosts, err := parseHosts(list)
	if err != nil {
		return err
	}
	programs, err := run(ctx, l.dir, nil, "tar", "-cf", "-", "-C", "bin", ".")
	if err != nil {
		return err
	}
	for _, h := range hosts {
		ssh := func(script string) []string { return []string{"ssh", "-o", "BatchMode=yes", "--", h.Name, script} }
		dir, err := run(ctx, "", programs, ssh(`d=$(mktemp -d /tmp/seamgate-lab.XXXXXX) && tar -xf - -C "$d" && echo "$d"`)...)
		if err != nil {
			return err
		}
		h.TempDir = strings.TrimSpace(string(dir))
		argv := ssh(fmt.Sprintf(`d='%s'; PATH="$d:$PATH:/usr/sbin" "$d/agent"; rm -rf "$d"`, h.TempDir))
		h.command = func() *exec.Cmd { return exec.Command(argv[0], argv[1:]...) }
	}
	l.A, l.B = hosts[0], hosts[1]
	return nil
}
