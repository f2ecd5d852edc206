package membership

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// What this package knows of memberlist's protocol.
const (
	deadMessage   = 5
	sealedMessage = 10
	labelMarker   = 244

	// sealVersion is the only one accepted. The byte is not authenticated, and
	// memberlist can panic on a genuine message in which it is changed to 0.
	sealVersion = 1
	// sealOverheadBytes is the version, the nonce and the tag.
	sealOverheadBytes = 1 + 12 + 16
	// streamHeaderBytes is sealedMessage and a big-endian length.
	streamHeaderBytes = 1 + 4
)

// maxStreamBytes bounds one side of an exchange. It has room for maxBoots of
// the largest size; memberlist alone would take 20 MiB from anyone.
const maxStreamBytes = 2 << 20

var errNotGossip = errors.New("the bytes are not gossip")

// IsStream reports whether a connection that begins with this byte is gossip.
func IsStream(firstByte byte) bool { return firstByte == labelMarker }

// isSealed also refuses an empty message, on which memberlist panics.
func isSealed(sealed []byte) bool {
	return len(sealed) > sealOverheadBytes && sealed[0] == sealVersion
}

// labelFor returns the bytes that start each packet and stream of a cluster.
func labelFor(cluster string) []byte {
	return append([]byte{labelMarker, byte(len(cluster))}, cluster...) //nolint:gosec // a name is at most 128 bytes
}

// readLabel returns the cluster name that starts a packet or a stream.
func readLabel(r io.Reader) (string, error) {
	var start [2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return "", err
	}
	if start[0] != labelMarker {
		return "", errNotGossip
	}
	name := make([]byte, start[1])
	_, err := io.ReadFull(r, name)
	return string(name), err
}

// readSealed returns the one message that a side of a stream carries, with its
// header. It tells admit the size before it allocates.
func readSealed(r io.Reader, admit func(sizeBytes int)) ([]byte, error) {
	var header [streamHeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	if header[0] != sealedMessage {
		return nil, errNotGossip
	}
	sizeBytes := binary.BigEndian.Uint32(header[1:])
	if sizeBytes > maxStreamBytes {
		return nil, fmt.Errorf("a gossip message of %d bytes is over the limit of %d", sizeBytes, maxStreamBytes)
	}
	admit(int(sizeBytes))
	// The buffer grows with what arrives, not with what was promised.
	sealed, err := io.ReadAll(io.LimitReader(r, int64(sizeBytes)))
	switch {
	case err != nil:
		return nil, err
	case len(sealed) < int(sizeBytes):
		return nil, io.ErrUnexpectedEOF
	case !isSealed(sealed):
		return nil, errNotGossip
	}
	return append(header[:], sealed...), nil
}
