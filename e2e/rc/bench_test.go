//go:build lab

package rc

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Each of these measures once: run them with -benchtime 1x.

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

// BenchmarkPowerCut times the first calls to four gateways that have been
// rebooted, beside the first send on each of four bare queue pairs in the same
// outage, at retry count 6 and ACK timeout 17.
func BenchmarkPowerCut(b *testing.B) {
	s := newScene(b)
	o := newOutage(s)
	near, far := s.startRaw(s.a, 6), s.startRaw(s.b, 6)
	for range 4 {
		near.do("call", near.do("dial", far.address), 1)
	}

	o.rebootUnseen()
	o.awaitFourQueuePairs()
	first := time.Duration(o.client.number(o.callAll...))
	later := time.Duration(o.client.number(o.callAll...))

	var stale time.Duration
	for link := range 4 {
		start := time.Now()
		_, err := near.try("call", link, 1)
		s.Logf("bare queue pair %d: %v after %v", link, err, time.Since(start))
		stale += time.Since(start) / 4
		if err == nil {
			b.Fatal("a stale queue pair carried a message")
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(first), "first-four-calls-ms")
	b.ReportMetric(milliseconds(later), "next-four-calls-ms")
	b.ReportMetric(milliseconds(stale), "each-bare-stale-send-ms")
}

// BenchmarkFirstCallAfterAReboot times a long-lived client's first calls to four
// rebooted gateways, and a new client's. They take turns, since whoever calls
// first pays for the links. It fails if the medians differ more than threefold.
func BenchmarkFirstCallAfterAReboot(b *testing.B) {
	const rounds = 5
	s := newScene(b)
	o := newOutage(s)
	var longLived, fresh []time.Duration
	for range rounds {
		o.rebootWatched()
		longLived = append(longLived, time.Duration(o.client.number(o.callAll...)))
		o.awaitFourQueuePairs()

		newcomer := s.startClient(o.near)
		o.rebootWatched()
		fresh = append(fresh, time.Duration(newcomer.number(o.callAll...)))
		newcomer.process.Signal(syscall.SIGKILL)
		o.client.do(o.callAll...)
		o.awaitFourQueuePairs()
	}
	s.Logf("long-lived: %v; new: %v", longLived, fresh)
	slices.Sort(longLived)
	slices.Sort(fresh)
	ratio := float64(longLived[rounds/2]) / float64(fresh[rounds/2])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(longLived[rounds/2]), "long-lived-p50-ms")
	b.ReportMetric(milliseconds(fresh[rounds/2]), "new-p50-ms")
	b.ReportMetric(ratio, "ratio")
	if ratio > 3 {
		b.Errorf("a long-lived client's first calls take %.1f times as long as a new client's; the target is 3", ratio)
	}
}

// BenchmarkRoundTrip gives the mean round trip of 64 bytes between the hosts.
func BenchmarkRoundTrip(b *testing.B) {
	const trips = "2000"
	measure := func(name string, mean func(*scene) time.Duration) {
		b.Run(name, func(b *testing.B) {
			b.ReportMetric(float64(mean(newScene(b)).Nanoseconds()), "ns/op")
		})
	}
	// Both tools report half a round trip, in microseconds, in a row of figures.
	tool := func(column int, server ...string) func(*scene) time.Duration {
		return func(s *scene) time.Duration {
			if _, err := s.a.Run(s.ctx, "which", server[0]); err != nil {
				lacks(s.TB, fmt.Errorf("%s is missing: install perftest and libfabric-bin", server[0]))
			}
			p := s.start(s.b, server...)
			var out string
			s.eventually(func() (err error) { // the server gives no sign that it listens
				if out, err = s.a.Run(s.ctx, append(server, s.b.IP)...); err != nil && p.Exited() {
					s.Fatalf("%v\n%v", err, p)
				}
				return err
			})
			row := strings.Fields(regexp.MustCompile(`(?m)^ *64 .*`).FindString(out))
			if len(row) <= column {
				s.Fatalf("no figures in:\n%s", out)
			}
			half, err := strconv.ParseFloat(row[column], 64)
			s.must(err)
			return time.Duration(2 * half * float64(time.Microsecond))
		}
	}
	// Not with -e: ib_send_lat then sometimes hangs.
	measure("ib_send_lat", tool(5, "ib_send_lat", "-R", "-F", "-s", "64", "-n", trips))
	measure("fi_pingpong", tool(6, "fi_pingpong", "-p", "verbs", "-e", "msg", "-S", "64", "-I", trips))
	measure("BareLink", func(s *scene) time.Duration {
		near, far := s.startRaw(s.a, 7), s.startRaw(s.b, 7)
		return time.Duration(near.number("call", near.do("dial", far.address), trips))
	})
	for _, transport := range []string{"rc", "tcp"} {
		measure("CallOver_"+transport, func(s *scene) time.Duration {
			c := s.newCluster("--transports", transport)
			near, far := c.add(s.a, "a"), c.add(s.b, "b")
			c.start()
			far.echo()
			far.awaitService("echo")
			near.awaitMembers()
			var result struct {
				Rate float64 `json:"calls_per_second"`
			}
			out := s.run(s.a, near.command("bench", "echo@b", "--size", "64", "--inflight", "1", "--duration", "4s", "--json")...)
			s.must(json.Unmarshal([]byte(out), &result))
			return time.Duration(float64(time.Second) / result.Rate)
		})
	}
}
