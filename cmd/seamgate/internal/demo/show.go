package demo

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/display"
	"github.com/seamgate/seamgate/internal/load"
)

const indent = "      "

// showState prints each gateway's links as its own status gave them.
func (c *cluster) showState(out io.Writer) {
	heading := []string{"NODE", "PID", "OFFERS"}
	for _, n := range c.nodes {
		heading = append(heading, "LINK TO "+n.name)
	}
	table := display.NewTable(heading...)
	for _, n := range c.nodes {
		row := []string{n.name, strconv.Itoa(n.status.PID), "wire " + n.wire.String()}
		for _, peer := range c.nodes {
			var links []string
			for _, l := range n.status.Links {
				if l.Node == peer.name {
					links = append(links, fmt.Sprintf("wire %d, %s", l.Wire, l.Transport))
				}
			}
			row = append(row, strings.Join(links, "; "))
		}
		table.Add(row...)
	}
	table.Write(out, indent)
	sent, _ := load.Total(c.reports()...)
	fmt.Fprintf(out, "%sso far: %d calls, %d one-way messages, %d errors\n", indent, sent.Calls, sent.Messages, sent.Errors)
	if c.stream.conn != nil {
		fmt.Fprintf(out, "%sTCP stream from %s: %d KiB echoed and checked\n", indent, c.stream.conn.LocalAddr(), c.stream.checkedBytes.Load()>>10)
	}
	fmt.Fprintln(out)
}

// showStream is for a stream that has finished without an error.
func (c *cluster) showStream(out io.Writer) {
	fmt.Fprintf(out, "TCP stream     %d KiB on one connection, intact; longest pause %v\n",
		c.stream.checkedBytes.Load()>>10, c.stream.longestPause.Round(time.Millisecond))
}

func showCounts(out io.Writer, reports []load.Report) {
	sent, received := load.Total(reports...)
	fmt.Fprintf(out, "sent           %d (%d calls, %d one-way messages)\n", sent.Calls+sent.Messages, sent.Calls, sent.Messages)
	fmt.Fprintf(out, "received       %d\n", received.Calls+received.Messages)
	fmt.Fprintf(out, "errors         %d\n", sent.Errors)
	fmt.Fprintf(out, "lost           %d\n", received.Lost)
	fmt.Fprintf(out, "repeated       %d\n", received.Repeated)
	fmt.Fprintf(out, "reordered      %d\n", received.Reordered)
	fmt.Fprintf(out, "corrupt        %d\n", received.Corrupt)
	fmt.Fprintf(out, "longest pause  %v\n", sent.LongestPause.Round(time.Millisecond))
}
