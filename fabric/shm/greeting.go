package shm

import (
	"encoding/binary"
	"fmt"

	"github.com/seamgate/seamgate/fabric"
)

const (
	magic         = "SEAMSHM\n"
	layoutVersion = 1
	greetingBytes = len(magic) + 12
)

// greeting is the set-up message, whose form is frozen. The client's holds the
// most that it accepts, and the server's what was chosen.
type greeting struct {
	version, ringBytes, messageBytes uint32
}

func offer(opts Options) greeting {
	ringBytes := opts.ringBytes()
	return greeting{layoutVersion, uint32(ringBytes), uint32(min(largestMessageBytes, messageLimitBytes(ringBytes)))}
}

// meet returns the most that both sides accept.
func (g greeting) meet(other greeting) greeting {
	return greeting{min(g.version, other.version), min(g.ringBytes, other.ringBytes), min(g.messageBytes, other.messageBytes)}
}

func (g greeting) bytes() []byte {
	b := binary.BigEndian.AppendUint32([]byte(magic), g.version)
	b = binary.BigEndian.AppendUint32(b, g.ringBytes)
	return binary.BigEndian.AppendUint32(b, g.messageBytes)
}

// checkMagic judges as much of a greeting as has arrived.
func checkMagic(prefix []byte) error {
	n := min(len(prefix), len(magic))
	if string(prefix[:n]) != magic[:n] {
		return fmt.Errorf("%w: it began with %q; check that the path is a gateway's shm socket", ErrProtocol, prefix[:n])
	}
	return nil
}

func parseGreeting(b [greetingBytes]byte) greeting {
	fields := b[len(magic):]
	return greeting{binary.BigEndian.Uint32(fields), binary.BigEndian.Uint32(fields[4:]), binary.BigEndian.Uint32(fields[8:])}
}

// checkChoice accepts a choice that is usable and asks no more than was offered.
func (g greeting) checkChoice(offered greeting) error {
	switch {
	case g.version != layoutVersion:
		return fmt.Errorf("%w: layout version %d, where this side has %d", ErrProtocol, g.version, layoutVersion)
	case g.ringBytes > offered.ringBytes || !validRing(int(g.ringBytes)):
		return fmt.Errorf("%w: a ring of %d bytes is not a power of two from %d to %d", ErrProtocol, g.ringBytes, minRingBytes, offered.ringBytes)
	}
	limitBytes := min(offered.messageBytes, uint32(messageLimitBytes(int(g.ringBytes))))
	if g.messageBytes < fabric.MinMessageBytes || g.messageBytes > limitBytes {
		return fmt.Errorf("%w: a message limit of %d bytes is outside %d to %d", ErrProtocol, g.messageBytes, fabric.MinMessageBytes, limitBytes)
	}
	return nil
}
