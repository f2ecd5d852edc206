package tcp

import (
	"cmp"
	"fmt"

	"github.com/seamgate/seamgate/fabric"
)

// MaxMessageBytes is the largest message: 64 KiB of payload and its headers.
// It is part of the framing, so both ends know it without asking.
const MaxMessageBytes = 65 << 10

// MinBufferBytes is the least Options.BufferBytes: one framed message.
const MinBufferBytes = maxFrameBytes

const (
	lengthBytes        = 4
	maxFrameBytes      = lengthBytes + MaxMessageBytes
	firstBufferBytes   = 2 << 10
	defaultBufferBytes = 4 * maxFrameBytes
	defaultReceives    = 4096
)

// Options tunes one end of a link. The zero value is a good default, and the
// two ends need not agree.
type Options struct {
	// BufferBytes bounds each of the link's buffers; larger ones mean fewer
	// system calls under load. With the send buffer full, Reserve returns nil.
	// The default is 260 KiB, and the least is one framed message.
	BufferBytes int
	// Pool, if set, widens the buffers beyond BufferBytes, up to 1,040 KiB, while traffic fills them.
	Pool Pool
	// Receives is reported in Info. It costs no memory, as TCP has flow control
	// of its own, but too few would starve a long path. The default is 4096.
	Receives int
}

func (o Options) withDefaults() Options {
	o.BufferBytes = cmp.Or(o.BufferBytes, defaultBufferBytes)
	o.Receives = cmp.Or(o.Receives, defaultReceives)
	return o
}

func (o Options) check() error {
	if o.BufferBytes < maxFrameBytes {
		return fmt.Errorf("tcp: a buffer of %d bytes cannot hold the largest message: use at least %d", o.BufferBytes, maxFrameBytes)
	}
	if o.Receives < fabric.MinReceives {
		return fmt.Errorf("tcp: %d receives are too few: use at least %d", o.Receives, fabric.MinReceives)
	}
	return nil
}

// MemoryBytes returns the most that a link holds, TLS included, but not the
// kernel's socket buffers or what a Pool lends.
func MemoryBytes(opts Options) int {
	bufferBytes := opts.withDefaults().BufferBytes
	return 2*bufferBytes + sealedBytes(bufferBytes) + tlsStateBytes
}

// Wide returns the options for a link that may carry bulk traffic, and has no Pool.
func Wide() Options { return Options{BufferBytes: 2 * defaultBufferBytes} }
