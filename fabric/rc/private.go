package rc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/seamgate/seamgate/fabric"
)

// The private data of a connect, an accept or a reject is the magic, one byte
// of verdict and a big-endian uint32: the sender's receive size, or for
// verdictSpent its number of links. Transports pad it, so a reader ignores
// whatever follows.
const (
	privateMagic = "SGRC"
	privateBytes = len(privateMagic) + 1 + 4
)

type verdict byte

const (
	verdictHello verdict = iota
	verdictSpent
	verdictBusy
	verdictFailed
)

var errStranger = errors.New("the peer is not a Seamgate gateway: check its RC address")

func privateData(v verdict, number int) []byte {
	return binary.BigEndian.AppendUint32(append([]byte(privateMagic), byte(v)), uint32(number))
}

// parsePrivate returns the peer's receive size, or its reason to refuse.
func parsePrivate(data []byte) (slotBytes int, err error) {
	if len(data) < privateBytes || !bytes.HasPrefix(data, []byte(privateMagic)) {
		return 0, errStranger
	}
	number := binary.BigEndian.Uint32(data[len(privateMagic)+1:])
	switch verdict(data[len(privateMagic)]) {
	case verdictHello:
		if number < fabric.MinMessageBytes {
			return 0, fmt.Errorf("the peer takes messages of %d bytes and a link needs %d", number, fabric.MinMessageBytes)
		}
		return int(min(number, maxMessageBytes)), nil
	case verdictSpent:
		return 0, fmt.Errorf("the peer's %w on %d links: raise its --rc-budget or memlock limit", ErrBudgetSpent, number)
	case verdictBusy:
		return 0, errors.New("the peer has too many links waiting to be accepted")
	default:
		return 0, errors.New("the peer could not set up a queue pair: see its status")
	}
}
