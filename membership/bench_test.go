package membership

import (
	"fmt"
	"syscall"
	"testing"
	"time"
)

func asShipped(_ *Config, tune *tuning) { *tune = defaultTuning() }

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCluster runs every node in this process, with the shipped timings.
func BenchmarkCluster(b *testing.B) {
	for _, size := range []int{5, 50} {
		b.Run(fmt.Sprint(size, "nodes"), func(b *testing.B) {
			nodes := []*node{boot(b, "first", asShipped)}
			seeded := seededBy(nodes[0].port.address)
			for i := 1; i < size; i++ {
				nodes = append(nodes, boot(b, fmt.Sprint("n", i), asShipped, seeded))
			}
			converge(b, nodes...)
			last, others := nodes[size-1], nodes[:size-1]
			sums := map[string]float64{}
			measure := func(unit string, do func()) {
				began := time.Now()
				do()
				sums[unit] += time.Since(began).Seconds() * 1000
			}
			restart := func(options ...option) func() {
				return func() {
					last = last.port.boot(b, last.member.Node, options...)
					for _, n := range others {
						n.await(b, last, Alive)
					}
				}
			}
			for b.Loop() {
				const idle = 3 * time.Second
				time.Sleep(idle) // for gossip to run dry
				before := cpuTime()
				time.Sleep(idle)
				sums["idle-%core/node"] += 100 * float64(cpuTime()-before) / float64(idle) / float64(size)
				measure("stop-ms", last.Stop)
				measure("unseeded-restart-ms", restart(asShipped))
				last.awaitIntroductions(b)
				last.Stop()
				measure("restart-ms", restart(asShipped, seeded))
				measure("leave-ms", last.Leave)
				restart(asShipped, seeded)()
			}
			for unit, sum := range sums {
				b.ReportMetric(sum/float64(b.N), unit)
			}
		})
	}
}
