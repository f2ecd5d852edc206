package gateway

import (
	"go.uber.org/zap"
)

const (
	// programBytes is about what the program's code occupies.
	programBytes = 16 << 20
	// minHeapBytes keeps the collector from running without pause.
	minHeapBytes = 16 << 20
)

// LimitHeap calls set, now and at each change, with what is left of --memory for
// Go's runtime, which sees neither the program's code nor shm and RC buffers.
// A process that runs one gateway passes that on to debug.SetMemoryLimit.
func (g *Gateway) LimitHeap(set func(limitBytes int64)) {
	totalBytes := g.cfg.MemoryBytes
	if totalBytes < programBytes+minHeapBytes {
		g.log.Warn("--memory bounds the buffers, but is too small to hold the program as well: use at least 32MiB", zap.Int64("memory", totalBytes))
	}
	g.carriers.Memory.WatchMapped(func(mappedBytes int64) {
		set(max(totalBytes-programBytes-mappedBytes, minHeapBytes))
	})
}
