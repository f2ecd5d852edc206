package metrics

import (
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/seamgate/seamgate/gateway/internal/forward"
	"github.com/seamgate/seamgate/internal/admin"
)

const prefix = "seamgate_"

// metric is a row of the table. Names are promised to users: add, never rename.
type metric struct {
	name string
	// labels are separated by spaces. Their values come from the configuration,
	// the members or a fixed set, and never from a client or a channel.
	labels string
	help   string
	read   reader
}

// reader calls emit once for each series.
type (
	reader  func(s *Sample, emit emitter)
	emitter func(value float64, labels ...string)
)

func (m metric) kind() prometheus.ValueType {
	if strings.HasSuffix(m.name, "_total") {
		return prometheus.CounterValue
	}
	return prometheus.GaugeValue
}

func table() []metric {
	return []metric{
		{"build_info", "node cluster release", "Always 1.", func(s *Sample, emit emitter) { emit(1, s.Node, s.Cluster, s.Release) }},
		{"wire_offered", "to wire", "1 for each wire version on offer.", readOffers},
		{"ready", "", "1 if /readyz says ready.", one(func(s *Sample) int { return bit(s.Ready) })},
		{"host_problems", "", "Files, addresses and names of the host that need attention.", one(func(s *Sample) int { return len(s.HostProblems) })},
		{"log_dropped_lines_total", "", "Lines that the log did not take.", one(func(s *Sample) uint64 { return s.LogDroppedLines })},
		{"transport_available", "transport", "1 if the gateway can use the transport now.", readTransports},

		{"members", "state problem", "Nodes, this one included.", readMembers},
		{"seeds_failing", "", "Seeds whose last attempt to join failed.", one(failingSeeds)},
		{"handshake_refusals_total", "cause", "Handshakes that either end refused.", readHandshakeRefusals},

		{"links", "transport wire", "Links to other gateways that are up.", readLinks},
		{"links_unprotected", "", "Links between hosts with neither TLS nor a checksum.", one(unprotectedLinks)},
		{"checksum_errors_total", "", "Links and handshakes dropped because bytes changed on the way.", one(func(s *Sample) uint64 { return s.ChecksumErrors })},
		{"peer_checksum_errors_total", "peer", "Links dropped because bytes from the peer changed on the way.", perPeer(func(p Peer) uint64 { return p.ChecksumErrors })},
		{"peer_linked", "peer", "1 if a link to the peer is up.", perPeer(func(p Peer) int { return bit(p.Linked) })},
		{"peer_round_trip_seconds", "peer", "Round trip of the last heartbeat or ping.", readRoundTrips},
		{"peer_queued_bytes", "peer", "Bytes that wait for the link to the peer.", perPeer(func(p Peer) int { return p.QueuedBytes })},
		{"peer_credit_stalls_total", "peer", "Times that frames had to wait for credit.", perPeer(func(p Peer) uint64 { return p.CreditStalls })},
		{"peer_reconnects_total", "peer", "Links to the peer after the first.", perPeer(func(p Peer) uint64 { return p.Reconnects })},
		{"peer_sent_bytes_total", "peer", "Payload sent to the peer.", perPeer(func(p Peer) uint64 { return p.SentBytes })},
		{"peer_received_bytes_total", "peer", "Payload received from the peer.", perPeer(func(p Peer) uint64 { return p.ReceivedBytes })},

		{"services", "", "Attached and exposed services.", one(func(s *Sample) int { return len(s.Services) })},
		{"clients", "wire", "Attached clients.", readClients},
		{"client_queued_bytes", "", "Bytes that wait for clients to read them.", one(func(s *Sample) int { return s.ClientQueuedBytes })},
		{"channels", "", "Channels that cross the gateway or wait in it.", one(func(s *Sample) int { return s.Relay.Paths })},
		{"channels_waiting", "", "Channels that wait for a link or a service.", one(func(s *Sample) int { return s.Relay.Parked })},
		{"channels_resuming", "", "Waiting channels that were open before.", one(func(s *Sample) int { return s.Relay.Resuming })},
		{"channels_stuck_total", "", "Channels that could not resume for half of their resume window.", one(func(s *Sample) uint64 { return s.Relay.Stuck })},
		{"channel_resumes_total", "", "Requests to resume a channel.", one(func(s *Sample) uint64 { return s.Relay.Resumes })},
		{"channel_refusals_total", "reason", "Channels that this gateway refused.", readChannelRefusals},
		{"offered_bytes_total", "", "Data handed to the relay, replays included.", one(func(s *Sample) uint64 { return s.Relay.OfferedBytes })},
		{"slowdowns_total", "", "Times that a sender was asked to keep less in flight.", one(func(s *Sample) uint64 { return s.Relay.Slowdowns })},
		{"sheds_total", "", "Paths dropped from a full queue, to be replayed.", one(func(s *Sample) uint64 { return s.Relay.Sheds })},

		{"forward_connections", "address target", "Open connections of a forward.", perForward(open)},
		{"forward_connections_total", "address target", "Connections of a forward.", perForward(total)},
		{"forward_failures_total", "address target", "Connections of a forward that failed.", perForward(failures)},
		{"forward_sent_bytes_total", "address target", "Bytes from a forward's clients.", perForward(sent)},
		{"forward_received_bytes_total", "address target", "Bytes to a forward's clients.", perForward(received)},
		{"expose_connections", "service", "Open connections to an exposed server.", perExpose(open)},
		{"expose_connections_total", "service", "Connections to an exposed server.", perExpose(total)},
		{"expose_failures_total", "service", "Connections to an exposed server that failed.", perExpose(failures)},
		{"expose_sent_bytes_total", "service", "Bytes from an exposed server.", perExpose(sent)},
		{"expose_received_bytes_total", "service", "Bytes to an exposed server.", perExpose(received)},
		{"expose_fit", "service", "1 if an exposed server that has a health check is fit.", readFitness},
		{"keeper_attached", "", "1 if a keeper holds every forwarded and exposed connection.", one(func(s *Sample) int { return bit(s.Forwarder.Keeper.Attached) })},
		{"keeper_sockets", "", "Connections that the keeper has been given.", one(func(s *Sample) int { return s.Forwarder.Keeper.Connections })},
		{"keeper_problem", "", "1 if a keeper is there and does not protect every connection.", one(func(s *Sample) int { return bit(s.Forwarder.Keeper.Problem != nil) })},

		{"memory_limit_bytes", "", "The value of --memory.", one(func(s *Sample) int64 { return s.MemoryLimitBytes })},
		{"memory_pool_used_bytes", "pool", "What is taken of a part of --memory.", perPool(func(p Pool) int64 { return p.UsedBytes })},
		{"memory_pool_limit_bytes", "pool", "The size of a part of --memory.", perPool(func(p Pool) int64 { return p.LimitBytes })},

		{"rc_queue_pairs", "", "RC queue pairs.", ofRC(func(rc *admin.RC) int { return rc.QueuePairs })},
		{"rc_pinned_bytes", "", "Memory that RC links pin.", ofRC(func(rc *admin.RC) int64 { return rc.UsedBytes })},
		{"rc_budget_bytes", "", "Memory that RC links may pin.", ofRC(func(rc *admin.RC) int64 { return rc.BudgetBytes })},
		{"rc_sent_messages_total", "", "RC messages sent.", ofRC(func(rc *admin.RC) uint64 { return rc.MessagesSent })},
		{"rc_received_messages_total", "", "RC messages received.", ofRC(func(rc *admin.RC) uint64 { return rc.MessagesReceived })},
		{"rc_budget_refusals_total", "", "RC links that did not fit the budget.", ofRC(func(rc *admin.RC) uint64 { return rc.BudgetRefusals })},
		{"rc_errors_total", "kind", "Failures that the RDMA device reported.", readRCErrors},
	}
}

type number interface{ int | int64 | uint64 }

func one[N number](value func(*Sample) N) reader {
	return func(s *Sample, emit emitter) { emit(float64(value(s))) }
}

func perPeer[N number](value func(Peer) N) reader {
	return func(s *Sample, emit emitter) {
		for _, p := range s.Peers {
			emit(float64(value(p)), p.Node)
		}
	}
}

func perPool(value func(Pool) int64) reader {
	return func(s *Sample, emit emitter) {
		for _, p := range s.Memory {
			emit(float64(value(p)), p.Name)
		}
	}
}

// perForward and perExpose add up the routes that have the same labels, such as a
// removed one and its replacement.
func perForward(value func(forward.Counts) float64) reader {
	return func(s *Sample, emit emitter) {
		sums := make(map[[2]string]float64)
		for _, f := range s.Forwarder.Forwards {
			sums[[2]string{f.Address, f.Target}] += value(f.Counts)
		}
		for labels, sum := range sums {
			emit(sum, labels[0], labels[1])
		}
	}
}

func perExpose(value func(forward.Counts) float64) reader {
	return func(s *Sample, emit emitter) {
		sums := make(map[string]float64)
		for _, x := range s.Forwarder.Exposes {
			sums[x.Service] += value(x.Counts)
		}
		for service, sum := range sums {
			emit(sum, service)
		}
	}
}

func open(c forward.Counts) float64     { return float64(c.Open) }
func total(c forward.Counts) float64    { return float64(c.Total) }
func failures(c forward.Counts) float64 { return float64(c.Failures) }
func sent(c forward.Counts) float64     { return float64(c.SentBytes) }
func received(c forward.Counts) float64 { return float64(c.ReceivedBytes) }

func ofRC[N number](value func(*admin.RC) N) reader {
	return func(s *Sample, emit emitter) {
		if s.RC != nil {
			emit(float64(value(s.RC)))
		}
	}
}

func bit(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// eachWire passes each version of r, and its label.
func eachWire(r admin.WireRange, visit func(wire int, label string)) {
	for wire := r.Min; wire <= r.Max; wire++ {
		visit(wire, strconv.Itoa(wire))
	}
}
