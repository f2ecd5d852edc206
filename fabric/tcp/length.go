package tcp

import (
	"fmt"
	"time"

	"github.com/seamgate/seamgate/fabric"
)

const (
	// lengthBits hold any length up to MaxMessageBytes, and leave the rest for its check.
	lengthBits = 17
	checkBits  = 8*lengthBytes - lengthBits
)

// withCheck returns a length with its check above it. Any one changed bit shows, as
// does any change within checkBits adjacent bits.
func withCheck(length uint32) uint32 { return ^(length^length>>checkBits)<<lengthBits | length }

// parseLength returns the length that a prefix announces.
func parseLength(prefix uint32, checked bool) (int, error) {
	length := prefix
	if checked {
		if length &= 1<<lengthBits - 1; withCheck(length) != prefix {
			return 0, fmt.Errorf("%w (%08x)", fabric.ErrLengthCheck, prefix)
		}
	}
	if length == 0 || length > MaxMessageBytes {
		return 0, fmt.Errorf("message length %d is outside 1 to %d: %w", length, MaxMessageBytes, ErrFraming)
	}
	return int(length), nil
}

// CheckLengths implements fabric.Framer.
func (l *link) CheckLengths() { l.in.checked, l.out.checked = true, true }

// LimitRest implements fabric.Framer.
func (l *link) LimitRest(limit time.Duration) { l.in.restLimit = limit }

// readRest reads more of a message that has begun, within the inbox's restLimit.
func (l *link) readRest(p []byte) (int, error) {
	// A read deadline would race with the one by which Close wakes the reader.
	limit := l.in.restLimit
	timer := time.AfterFunc(limit, func() {
		_ = l.end(fmt.Errorf("the rest of a message did not come within %v: its length may have changed on the way", limit))
	})
	defer timer.Stop()
	return l.source.Read(p)
}
