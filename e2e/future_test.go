package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// The bytes here follow docs/wire.md, and none comes from Seamgate's own encoders.
func TestAPeerThatOffersVersions1To9AndUnknownFieldsGetsWire2(t *testing.T) {
	t.Parallel()
	g := clusterOver(t, "tcp").Start("a")
	conn, err := net.Dial("tcp", g.Address())
	noError(t, err)
	defer conn.Close()
	noError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	peer := rawPeer{t, conn}

	preamble := slices.Concat(
		[]byte("SEAMGATE\x00\x00"), // the length follows
		[]byte{1},                  // a gateway
		[]byte{byte(len(g.Cluster))}, []byte(g.Cluster),
		[]byte("\x06future"),
		[]byte("0123456789abcdef"), // boot
		[]byte("\x059.0.0"),
		[]byte{9, 0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0, 7, 0, 8, 0, 9},
		[]byte("\x63\x03new"),                           // unknown field 99
		[]byte("\x01\x20"), bytes.Repeat([]byte{7}, 32), // nonce
		[]byte("\x80\x80\x01\x00"), // unknown field 16384, empty
	)
	binary.BigEndian.PutUint16(preamble[8:], uint16(len(preamble)))
	peer.send(preamble)
	if answer := peer.receive(); !bytes.HasPrefix(answer, []byte("SEAMGATE")) {
		t.Fatalf("the gateway answered %q, which is no preamble", answer)
	}

	hello := []byte{
		1, 1, 16, // window
		2, 3, 0x80, 0x80, 0x04, // messages of 64 KiB
		3, 2, 0x80, 0x01, // an unknown optional feature
		77, 2, 'h', 'i', // unknown field
	}
	peer.send(slices.Concat([]byte{1, 1, 2}, []byte{88, 1, 0}, []byte{2, byte(len(hello))}, hello))
	if verdict := peer.receive(); !bytes.HasPrefix(verdict, []byte{1, 1, 2}) {
		t.Fatalf("the gateway's verdict is %q, want version 2", verdict)
	}

	const ping, pong, offsetInTwoBytes = 16, 17, 2 << 3
	peer.send([]byte{
		16, 0, // credit limit
		200, 0, 0, 0, // a frame of an unknown kind
		ping, 0, offsetInTwoBytes, 0, 0xfe, 0xca,
	})
	for answered := false; !answered; { // its own pings may come first
		answered = bytes.Contains(peer.receive(), []byte{pong, 0, offsetInTwoBytes, 0, 0xfe, 0xca})
	}
	g.WaitStatus("the link", func(s admin.Status) error {
		if links := harness.Links(s, "future"); len(links) != 1 || links[0].Wire != 2 {
			return fmt.Errorf("the links are %+v", links)
		}
		return nil
	})
}

// rawPeer frames messages as the TCP transport does.
type rawPeer struct {
	t    *testing.T
	conn net.Conn
}

func (p rawPeer) send(msg []byte) {
	p.t.Helper()
	_, err := p.conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(msg))), msg...))
	noError(p.t, err)
}

func (p rawPeer) receive() []byte {
	p.t.Helper()
	var sizeBytes uint32
	noError(p.t, binary.Read(p.conn, binary.BigEndian, &sizeBytes))
	if sizeBytes > 64<<10 {
		p.t.Fatalf("the gateway sends a message of %d bytes, more than was agreed", sizeBytes)
	}
	msg := make([]byte, sizeBytes)
	_, err := io.ReadFull(p.conn, msg)
	noError(p.t, err)
	return msg
}
