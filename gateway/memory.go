package gateway

import (
	"fmt"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/fabric/tcp"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	// pathBytes is about what the relay holds for one path.
	pathBytes = 512
	// queueFloorBytes is what any link may queue, however full the others are.
	queueFloorBytes = 128 << 10
	// smallBufferBytes sizes the links that are made when memory is short.
	smallBufferBytes = 64 << 10
)

// memoryPlan divides --memory. An eighth is left for the program itself.
type memoryPlan struct {
	linkBytes      int64 // the transports' buffers
	queueBytes     int64 // frames that wait for a slow link
	forwarderBytes int64 // the windows of forwarded sockets
	maxPaths       int
}

func planMemory(totalBytes int64) memoryPlan {
	part := totalBytes / 16
	return memoryPlan{linkBytes: 5 * part, queueBytes: 3 * part, forwarderBytes: 5 * part, maxPaths: int(part / pathBytes)}
}

// rawLink is a transport's link before the handshake.
type rawLink struct {
	fabric.Link
	// bufferBytes is what the transport holds for it, out of --memory.
	bufferBytes int
}

func (r rawLink) costBytes() int64 { return int64(r.bufferBytes + queueFloorBytes) }

func (r rawLink) discard() {
	_ = r.Close() // nothing is left to do about a failure
	r.Free()
}

// shortOfMemory reports whether new links should be small ones, so that the
// second half of their memory serves several times as many as the first.
func (g *Gateway) shortOfMemory() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.linkBytes > g.memory.linkBytes/2
}

func (g *Gateway) shmOptions() shm.Options {
	if g.shortOfMemory() {
		return shm.Options{RingBytes: smallBufferBytes}
	}
	return shm.Options{}
}

func (g *Gateway) tcpOptions() tcp.Options {
	if g.shortOfMemory() {
		return tcp.Options{BufferBytes: smallBufferBytes}
	}
	return tcp.Options{}
}

func (g *Gateway) checkRoomFor(raw rawLink) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.linkBytes+raw.costBytes() <= g.memory.linkBytes {
		return nil
	}
	return &negotiate.Refusal{Cause: negotiate.CauseLimit, Text: fmt.Sprintf(
		"node %s is at its limit of links, which hold %d of the %d bytes set aside for them: detach some clients, or raise its --memory",
		g.cfg.Name, g.linkBytes, g.memory.linkBytes)}
}

func (g *Gateway) overload() admin.Overload {
	stats := g.relay.Stats()
	return admin.Overload{
		QueuedBytes: g.queues.UsedBytes(), QueueLimitBytes: g.queues.LimitBytes,
		Slowdowns: stats.Slowdowns, Sheds: stats.Sheds, OfferedBytes: stats.OfferedBytes,
	}
}
