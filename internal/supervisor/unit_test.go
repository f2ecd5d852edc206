package supervisor

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

func TestOnlyATakeoverThatLeavesSystemdsCareIsRefused(t *testing.T) {
	t.Parallel()
	const (
		unit = iota + 10
		inUnit
		otherUnit
		unitOnCgroup1
		shell
		child
		cronJob
		container
		hidden
	)
	proc := fstest.MapFS{}
	add := func(pid, parent int, cgroup, environ string) {
		for name, text := range map[string]string{"status": fmt.Sprintf("Name:\tx\nPPid:\t%d\nUid:\t0\n", parent), "cgroup": cgroup + "\n", "environ": environ} {
			proc[fmt.Sprint(pid, "/", name)] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	const notify = "A=b\x00NOTIFY_SOCKET=/run/systemd/notify\x00"
	add(unit, 1, "0::/system.slice/seamgate.service", notify)
	add(inUnit, 1, "0::/system.slice/seamgate.service", "")
	add(otherUnit, 1, "0::/system.slice/green.service", notify)
	add(unitOnCgroup1, 1, "4:memory:/\n1:name=systemd:/system.slice/seamgate.service\n0::/", notify)
	add(shell, 5, "0::/user.slice/user-1000.slice/user@1000.service/app.slice/terminal.scope", "")
	add(child, unit, "0::/elsewhere", "")
	add(cronJob, 5, "0::/system.slice/cron.service", "")
	add(container, 0, "0::/", notify)

	for _, c := range []struct {
		gateway, successor int
		refused            bool
	}{
		{unit, shell, true}, {unit, cronJob, true}, {unit, hidden, true}, {unit, 0, true}, {unitOnCgroup1, shell, true},
		{unit, inUnit, false}, {unit, child, false}, {unit, otherUnit, false},
		{shell, unit, false}, {shell, cronJob, false}, {cronJob, shell, false}, {container, 0, false}, {hidden, shell, false}, {0, shell, false},
	} {
		err := checkSuccessor(proc, c.gateway, c.successor)
		explained := strings.Contains(fmt.Sprint(err), "as seamgate.service,") && strings.Contains(fmt.Sprint(err), "seamgate upgrade")
		if (err != nil) != c.refused || explained != c.refused {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}
