package keeper

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/internal/tagged"
)

const (
	// A header is the magic, the kind and the length of the body.
	magic       = "SGKP"
	headerBytes = len(magic) + 2 + 2

	// maxDescriptors is what the kernel passes in one message.
	maxDescriptors = 253
	// fullBodyBytes ends a batch of names. The kernel takes a message of that size whole, or not at all.
	fullBodyBytes = 8 << 10
	maxNameBytes  = 4 << 10
)

type kind uint16

const (
	kindTake kind = iota + 1
	kindBegin
	kindChange
	kindPrune
	kindHolding
	kindProblem
)

const (
	tagHold tagged.Tag = iota + 1
	tagRelease
	tagWindowMillis
	tagRound
	tagCount
	tagText
)

// message has the fields of every kind.
type message struct {
	kind kind
	// holds names each of fds. A receiver that is out of descriptors has fewer of those.
	holds, releases []string
	fds             []int
	window          time.Duration
	round           uint64
	count           int
	text            string

	nameBytes int
}

func (m *message) hold(name string, fd int) {
	m.holds, m.fds, m.nameBytes = append(m.holds, name), append(m.fds, fd), m.nameBytes+len(name)+2
}

func (m *message) release(name string) {
	m.releases, m.nameBytes = append(m.releases, name), m.nameBytes+len(name)+2
}

func (m *message) full() bool { return len(m.fds) == maxDescriptors || m.nameBytes >= fullBodyBytes }

func (m *message) append(bytes []byte) []byte {
	bytes = binary.BigEndian.AppendUint16(append(bytes, magic...), uint16(m.kind))
	bytes = append(bytes, 0, 0)
	bodyAt := len(bytes)
	for _, name := range m.releases {
		bytes = tagged.String(bytes, tagRelease, name)
	}
	for _, name := range m.holds {
		bytes = tagged.String(bytes, tagHold, name)
	}
	bytes = tagged.Uint(bytes, tagWindowMillis, uint64(m.window.Milliseconds()))
	bytes = tagged.Uint(bytes, tagRound, m.round)
	bytes = tagged.Uint(bytes, tagCount, uint64(m.count))
	bytes = tagged.String(bytes, tagText, m.text)
	binary.BigEndian.PutUint16(bytes[bodyAt-2:], uint16(len(bytes)-bodyAt))
	return bytes
}

func (m *message) parse(body []byte) error {
	const maxMillis, maxCount = 1 << 42, 1 << 30 // far from overflow
	r := tagged.NewReader(body)
	for r.Next() {
		switch r.Tag() {
		case tagHold:
			// Either would be passed on wrongly, and put a descriptor under another's name.
			if n := len(r.Bytes()); n == 0 || n > maxNameBytes {
				return fmt.Errorf("it sent a name of %d bytes, where 1 to %d are allowed", n, maxNameBytes)
			}
			m.holds = append(m.holds, string(r.Bytes()))
		case tagRelease:
			m.releases = append(m.releases, string(r.Bytes()))
		case tagWindowMillis:
			m.window = time.Duration(min(r.Uint(), maxMillis)) * time.Millisecond
		case tagRound:
			m.round = r.Uint()
		case tagCount:
			m.count = int(min(r.Uint(), maxCount))
		case tagText:
			m.text = r.Text()
		}
	}
	return r.Err()
}
