package gateway

import (
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/admin"
)

const (
	// pathBytes is about what the relay holds for one path.
	pathBytes = 512
	// queueFloorBytes is what any link may queue, however full the others are.
	queueFloorBytes = 32 << 10
	// programBytes is about what the program's code occupies.
	programBytes = 16 << 20
	// minHeapBytes keeps the collector from running without pause.
	minHeapBytes = 16 << 20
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

// LimitHeap calls set, now and at each change, with what is left of --memory for
// Go's runtime, which sees neither the program's code nor shm and RC buffers.
// A process that runs one gateway passes that on to debug.SetMemoryLimit.
func (g *Gateway) LimitHeap(set func(limitBytes int64)) {
	totalBytes := g.cfg.MemoryBytes
	if totalBytes < programBytes+minHeapBytes {
		g.log.Warn("--memory bounds the buffers, but is too small to hold the program as well: use at least 32MiB", zap.Int64("memory", totalBytes))
	}
	g.linkMemory.watchMapped(func(mappedBytes int64) {
		set(max(totalBytes-programBytes-mappedBytes, minHeapBytes))
	})
}

func (g *Gateway) overload() admin.Overload {
	stats := g.relay.Stats()
	return admin.Overload{
		QueuedBytes: g.queues.UsedBytes(), QueueLimitBytes: g.queues.LimitBytes,
		Slowdowns: stats.Slowdowns, Sheds: stats.Sheds, OfferedBytes: stats.OfferedBytes,
	}
}
