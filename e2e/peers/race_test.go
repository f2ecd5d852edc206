package peers

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

var (
	rounds  = flag.Int("rounds", 5, "how often each contender runs")
	runTime = flag.Duration("run-time", time.Second, "length of one run")
)

// A sample is one run. Its figure is in the unit of the row.
type sample struct {
	figure     float64
	operations float64
	clientCPU  time.Duration
}

type contender struct {
	name string
	// servers run for the whole row, and their processor time counts too.
	servers []*harness.Process
	run     func() sample
}

// race runs the contenders in turn, and prints the first one's ratio to each.
func race(b *testing.B, title, unit string, contenders ...contender) {
	b.Helper()
	figures, cpu := make([][]float64, len(contenders)), make([][]float64, len(contenders))
	for range *rounds {
		for i, c := range contenders {
			before := c.serverCPU()
			s := c.run()
			figures[i] = append(figures[i], s.figure)
			cpu[i] = append(cpu[i], float64((c.serverCPU()-before+s.clientCPU).Microseconds())/s.operations)
		}
	}
	fmt.Printf("\n%s\n", title)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\tmedian %s\tleast\tmost\tCPU µs each\t%s ÷ this\n", unit, contenders[0].name)
	for i, c := range contenders {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%.2f\n", c.name, digits(median(figures[i])), digits(slices.Min(figures[i])),
			digits(slices.Max(figures[i])), digits(median(cpu[i])), median(figures[0])/median(figures[i]))
	}
	if err := table.Flush(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
}

func (c contender) serverCPU() (total time.Duration) {
	for _, p := range c.servers {
		total += p.CPUTime()
	}
	return total
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func digits(value float64) string {
	if value < 100 {
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.0f", value)
}

// measure runs a client to its end, and returns its output and processor time.
func measure(b *testing.B, cmd *exec.Cmd) (string, time.Duration) {
	b.Helper()
	out := harness.Output(b, cmd)
	return out, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// lastLineField reads a number from the last line of comma-separated output.
func lastLineField(b *testing.B, out string, field int) float64 {
	b.Helper()
	lines := strings.Split(strings.TrimSpace(out), "\n")
	fields := strings.Split(lines[len(lines)-1], ",")
	if field >= len(fields) {
		b.Fatalf("no field %d in %q", field, out)
	}
	return number(b, fields[field])
}

func number(b *testing.B, text string) float64 {
	b.Helper()
	value, err := strconv.ParseFloat(strings.Trim(text, ` "`), 64)
	if err != nil {
		b.Fatal(err)
	}
	return value
}

func writeFile(b *testing.B, text string) string {
	b.Helper()
	path := harness.Dir(b) + "/config"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}
