package peers

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/bench"
)

// BenchmarkCallingProcesses shares 64 calls in flight among 16 processes, and gives them to one.
func BenchmarkCallingProcesses(b *testing.B) {
	var all []contender
	for _, r := range []release{today(b), lastRelease(b)} {
		e := r.echo("", harness.NewCluster(b, "--transports", "tcp"))
		all = append(all, e.callers(b, ", 16 processes", 16), e.callers(b, ", one process", 1))
	}
	race(b, "service, gateway, TCP, gateway, service: 4KiB calls, 64 in flight in all", "calls/s", all...)
}

func (e echo) callers(b *testing.B, suffix string, processes int) contender {
	return contender{name: e.name + suffix, servers: e.servers, run: func() (s sample) {
		var finish []func()
		for range processes {
			cmd, out := e.caller("--size", "4KiB", "--duration", (2**runTime).String(), "--inflight", strconv.Itoa(64/processes)), new(bytes.Buffer)
			cmd.Stdout = out
			if err := cmd.Start(); err != nil {
				b.Fatal(err)
			}
			finish = append(finish, func() {
				if err := cmd.Wait(); err != nil {
					b.Fatal(err)
				}
				var r bench.Result
				decode(b, out.String(), &r)
				s.figure += r.CallsPerSecond
				s.operations += float64(r.Calls)
				s.clientCPU += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			})
		}
		for _, f := range finish {
			f()
		}
		return s
	}}
}
