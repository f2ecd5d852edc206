package harness

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The rules are on the bridge, where a dropped packet gives its sender no error.
const emptyRules = `table bridge faults {
	counter packets_lost {}
	counter endings_lost {}
	chain lose {
		tcp flags & (fin | rst) != 0 counter name endings_lost
		counter name packets_lost drop
	}
	chain cables { type filter hook forward priority 0; }
}`

var counterPackets = regexp.MustCompile(`packets (\d+)`)

// Cut drops everything to and from the host, until Heal.
func (h *Host) Cut() {
	h.network.t.Helper()
	h.network.lose("iifname " + h.port)
	h.network.lose("oifname " + h.port)
}

// Block drops what one host sends to another, until Heal. The other direction
// still works, and so does ARP, which needs both.
func (n *Network) Block(from, to *Host) {
	n.t.Helper()
	n.lose("iifname " + from.port + " oifname " + to.port + " ether type ip")
}

// Partition drops everything between two groups of hosts, until Heal.
func (n *Network) Partition(these, those []*Host) {
	n.t.Helper()
	for _, a := range these {
		for _, b := range those {
			n.Block(a, b)
			n.Block(b, a)
		}
	}
}

// Lose drops a random share of all packets, until Heal.
func (n *Network) Lose(percent int) {
	n.t.Helper()
	n.lose(fmt.Sprintf("ether type ip numgen random mod 100 < %d", percent))
}

// Heal ends every fault but an unplugged cable. The counts stay.
func (n *Network) Heal() {
	n.t.Helper()
	must(n.t, n.bridge.feed("flush chain bridge faults cables", "nft", "-f", "-"))
}

// DroppedPackets counts what the faults have dropped: the proof that they bit.
func (n *Network) DroppedPackets() int {
	n.t.Helper()
	return n.counter("packets_lost")
}

// DroppedEndings counts the dropped packets that carried a TCP FIN or RST.
func (n *Network) DroppedEndings() int {
	n.t.Helper()
	return n.counter("endings_lost")
}

// WaitAcknowledged waits until no open TCP connection of the host has bytes that
// it could send again.
func (h *Host) WaitAcknowledged() {
	t := h.network.t
	t.Helper()
	Eventually(t, "the connections of "+h.IP+" to fall idle", func() error {
		out, err := h.Command("ss", "--no-header", "--numeric", "--tcp", "state", "established").Output()
		must(t, err)
		for line := range strings.Lines(string(out)) {
			if sendQueue := strings.Fields(line)[1]; sendQueue != "0" {
				return fmt.Errorf("one has bytes under way: %s", line)
			}
		}
		return nil
	})
}

func (n *Network) lose(match string) {
	n.t.Helper()
	must(n.t, n.bridge.feed("add rule bridge faults cables "+match+" jump lose", "nft", "-f", "-"))
}

func (n *Network) counter(name string) int {
	n.t.Helper()
	out, err := n.bridge.Command("nft", "list", "counter", "bridge", "faults", name).CombinedOutput()
	match := counterPackets.FindSubmatch(out)
	if err != nil || match == nil {
		n.t.Fatalf("read the counter %s: %v: %s", name, err, out)
	}
	count, err := strconv.Atoi(string(match[1]))
	must(n.t, err)
	return count
}
