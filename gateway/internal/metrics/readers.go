package metrics

import (
	"strconv"

	"github.com/seamgate/seamgate/internal/admin"
)

// These readers emit zeros too, so that an alerting rule sees a series before it rises.

func readOffers(s *Sample, emit emitter) {
	eachWire(s.Wire, func(_ int, label string) { emit(1, "peers", label) })
	eachWire(s.LocalWire, func(_ int, label string) { emit(1, "clients", label) })
}

func readTransports(s *Sample, emit emitter) {
	for _, t := range s.Transports {
		emit(float64(bit(t.Available)), t.Name)
	}
}

func readMembers(s *Sample, emit emitter) {
	for _, state := range []string{admin.Alive, admin.Left, admin.Dead} {
		for _, problem := range []bool{false, true} {
			n := count(s.Members, func(m admin.Member) bool { return m.State == state && (m.Problem != "") == problem })
			emit(float64(n), state, strconv.FormatBool(problem))
		}
	}
}

func failingSeeds(s *Sample) int {
	return count(s.Seeds, func(seed admin.Seed) bool { return seed.Problem != "" })
}

func readHandshakeRefusals(s *Sample, emit emitter) {
	for cause, n := range s.HandshakeRefusals {
		emit(float64(n), cause)
	}
}

func readLinks(s *Sample, emit emitter) {
	for _, t := range s.Transports {
		eachWire(s.Wire, func(wire int, label string) {
			n := count(s.Links, func(l admin.Link) bool { return l.Transport == t.Name && l.Wire == wire })
			emit(float64(n), t.Name, label)
		})
	}
}

// readRoundTrips leaves out what is unknown: a zero would pass for a fast link.
func readRoundTrips(s *Sample, emit emitter) {
	for _, p := range s.Peers {
		if p.RoundTrip > 0 {
			emit(p.RoundTrip.Seconds(), p.Node)
		}
	}
}

func readClients(s *Sample, emit emitter) {
	eachWire(s.LocalWire, func(wire int, label string) { emit(float64(s.ClientWires[wire]), label) })
}

func readChannelRefusals(s *Sample, emit emitter) {
	emit(float64(s.Relay.Refusals), "limit")
	emit(float64(s.RouteRefusals), "route")
}

func readFitness(s *Sample, emit emitter) {
	for _, x := range s.Forwarder.Exposes {
		if x.Checked {
			emit(float64(bit(x.Unfit == "")), x.Service)
		}
	}
}

func readRCErrors(s *Sample, emit emitter) {
	if s.RC != nil {
		emit(float64(s.RC.RNRErrors), "rnr")
		emit(float64(s.RC.RetryExceeded), "retry_exceeded")
		emit(float64(s.RC.CQErrors), "completion_queue")
	}
}

func count[T any](items []T, matches func(T) bool) (n int) {
	for _, item := range items {
		n += bit(matches(item))
	}
	return n
}

func unprotectedLinks(s *Sample) (count int) {
	for _, l := range s.Links {
		count += bit(l.Integrity == admin.IntegrityNone)
	}
	return count
}
