package negotiate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/tagged"
)

// tagChecksum marks the last field of a message that has no proof to protect it.
const tagChecksum tagged.Tag = 14

const (
	crcBytes = 4
	// restTime bounds the wait for the rest of a handshake message that has begun. Each
	// is written at once, so a longer wait means that its length has changed.
	restTime = time.Second
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// blankChecksum is found by its place and its first bytes, and not by parsing,
	// which a changed byte could lead past it.
	blankChecksum = tagged.Bytes(nil, tagChecksum, []byte("C32C\x00\x00\x00\x00"))
)

// Corrupted reports whether a link or a handshake has failed because bytes changed on the way.
func Corrupted(err error) bool {
	return errors.Is(err, compat.ErrChecksum) || errors.Is(err, fabric.ErrLengthCheck)
}

// exposed reports whether a link leaves the host with no TLS to protect it.
func exposed(info fabric.Info) bool { return info.Transport != fabric.Shm && !info.Encrypted }

func isChecksummed(codec compat.Codec) bool {
	c, ok := codec.(compat.Checksummer)
	return ok && c.Checksummed()
}

// unproven reports whether neither TLS nor a key protects the handshake. Its messages
// then have checksums of their own: Admit acts on a preamble before the link has been
// checked, and a probe's link never is.
func (h *handshake) unproven() bool { return exposed(h.info) && len(h.self.fingerprints) == 0 }

// blank returns the field that a message must end in before it is sealed.
func (h *handshake) blank() []byte {
	if h.unproven() {
		return blankChecksum
	}
	return h.prover.blank()
}

// send fills in the checksum of a message that needs one, and sends it.
func (h *handshake) send(msg []byte) error {
	if end := len(msg) - crcBytes; h.unproven() {
		binary.BigEndian.PutUint32(msg[end:], crc32.Checksum(msg[:end], castagnoli))
	}
	h.messages = append(h.messages, msg)
	return send(h.link, msg)
}

// receive returns the peer's next message. If its preamble has a checksum, its verdict must too.
func (h *handshake) receive() ([]byte, error) {
	msg, err := receive(h.link)
	if err != nil {
		return nil, err
	}
	h.messages = append(h.messages, msg)
	start, end := len(msg)-len(blankChecksum), len(msg)-crcBytes
	marked := start >= 0 && bytes.HasPrefix(blankChecksum, msg[start:end])
	if h.peer == nil {
		h.peerSums = marked && h.unproven()
	}
	if h.peerSums && (!marked || binary.BigEndian.Uint32(msg[end:]) != crc32.Checksum(msg[:end], castagnoli)) {
		return nil, fmt.Errorf("in message %d %w", len(h.messages), compat.ErrChecksum)
	}
	return msg, nil
}

// limitRest sets the bound of fabric.Framer.LimitRest, on a link that needs one.
func (h *handshake) limitRest(limit time.Duration) {
	if framer, ok := h.link.(fabric.Framer); ok && exposed(h.info) {
		framer.LimitRest(limit)
	}
}

// checkLink starts the checksum, if one was agreed, and shows that both ends saw the
// same four messages.
func (h *handshake) checkLink() error {
	codec, ok := h.result.Codec.(compat.Checksummer)
	if !ok || !codec.Checksummed() {
		return nil
	}
	if framer, ok := h.link.(fabric.Framer); ok {
		framer.CheckLengths()
	}
	own := codec.Seed(h.messages)
	if err := send(h.link, own); err != nil {
		return err
	}
	theirs, err := receive(h.link)
	if err == nil && !bytes.Equal(theirs, own) {
		err = fmt.Errorf("over its four messages %w", compat.ErrChecksum)
	}
	return err
}
