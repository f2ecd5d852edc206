package display

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/seamgate/seamgate/internal/admin"
)

const shortIDDigits = 8

// Status writes all of s: a summary, then a table for each list that has rows.
func Status(w io.Writer, s admin.Status) {
	line := func(label, text string) { fmt.Fprintf(w, "%-11s %s\n", label, Text(text)) }
	line("node", fmt.Sprintf("%s in cluster %s, at %s (boot %s, pid %d)", s.Node, s.Cluster, s.Listen, short(s.Boot), s.PID))
	if s.Draining {
		line("draining", "it takes no new channels, until `seamgate drain --cancel`")
	}
	line("release", fmt.Sprintf("%s, wire %s to peers and %s to services", s.Release, wire(s.Wire), wire(s.LocalWire)))
	line("roll", progress(s))
	if text := retirement(s); text != "" {
		line("", text)
	}
	label := "transports"
	for _, t := range s.Transports {
		if t.Available {
			line(label, t.Name)
		} else {
			line(label, t.Name+" is off: "+t.Reason)
		}
		label = ""
	}
	if c := s.RC; c != nil {
		line("rdma", fmt.Sprintf("%s: %d queue pairs pin %d of %d KiB; errors: %d RNR, %d retry exceeded, %d completion queue",
			c.Device, c.QueuePairs, c.UsedBytes>>10, c.BudgetBytes>>10, c.RNRErrors, c.RetryExceeded, c.CQErrors))
	}
	if len(s.Services) == 0 {
		line("services", "none")
	} else {
		line("services", strings.Join(s.Services, ", "))
	}
	if text := keeper(s); text != "" {
		line("keeper", text)
	}
	if len(s.NeedsTakeover) > 0 {
		line("pending", "a change waits for a takeover (`seamgate upgrade`): "+strings.Join(s.NeedsTakeover, ", "))
	}
	if len(s.NeedsRestart) > 0 {
		line("pending", "a change waits for a restart: "+strings.Join(s.NeedsRestart, ", "))
	}
	for _, warning := range s.Warnings {
		line("warning", warning)
	}
	for _, p := range s.HostProblems {
		if p.Unready {
			line("not ready", p.Problem)
		} else {
			line("warning", p.Problem)
		}
	}
	if s.LogDroppedLines > 0 {
		line("log", fmt.Sprintf("%d lines were dropped, because the log did not take them", s.LogDroppedLines))
	}
	for _, table := range []func(admin.Status) *Table{members, links, keys, refused, failingSeeds, clients, forwards, exposes, allow, channels} {
		table(s).Write(w, "")
	}
}

func members(s admin.Status) *Table {
	t := NewTable("MEMBER", "STATE", "RELEASE", "WIRE", "ADDRESS", "BOOT", "PROBLEM")
	for _, m := range s.Members {
		t.Add(m.Node, m.State, m.Release, wire(m.Wire), m.Address, short(m.Boot), m.Problem)
	}
	return t
}

func links(s admin.Status) *Table {
	t := NewTable("LINK TO", "TRANSPORT", "WIRE", "ENCRYPTED", "INTEGRITY", "ROUND TRIP", "QUEUED", "STALLS", "RECONNECTS", "WHY NO BETTER TRANSPORT")
	for _, l := range s.Links {
		encrypted := "no"
		if l.Encrypted {
			encrypted = "yes"
		}
		integrity := l.Integrity
		if l.ChecksumErrors > 0 {
			integrity += fmt.Sprintf(" (%d failed)", l.ChecksumErrors)
		}
		t.Add(l.Node, l.Transport, strconv.Itoa(l.Wire), encrypted, integrity,
			roundTrip(l.RoundTripMicros), size(l.QueuedBytes), fmt.Sprint(l.CreditStalls), fmt.Sprint(l.Reconnects), l.Reason)
	}
	return t
}

func refused(s admin.Status) *Table {
	t := NewTable("REFUSED", "ADDRESS", "PROBLEM")
	for _, r := range s.Refused {
		t.Add(r.Node, r.Address, r.Problem)
	}
	return t
}

func failingSeeds(s admin.Status) *Table {
	t := NewTable("SEED", "PROBLEM")
	for _, seed := range s.Seeds {
		if seed.Problem != "" {
			t.Add(seed.Address, seed.Problem)
		}
	}
	return t
}

func roundTrip(micros float64) string {
	if micros == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f ms", micros/1000)
}

func size(bytes int) string {
	switch {
	case bytes >= 10<<20:
		return fmt.Sprintf("%d MiB", bytes>>20)
	case bytes >= 10<<10:
		return fmt.Sprintf("%d KiB", bytes>>10)
	}
	return strconv.Itoa(bytes)
}

func short(id string) string { return id[:min(len(id), shortIDDigits)] }

func wire(r admin.WireRange) string {
	if r.Min == r.Max {
		return strconv.Itoa(r.Min)
	}
	return fmt.Sprintf("%d-%d", r.Min, r.Max)
}
