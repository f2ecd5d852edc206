package control

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// TicketByte begins a connection to the link socket that redeems a ticket. The
// ticket follows, and the answer is one byte with a socket attached.
const TicketByte = 0xd1

// Introduction is the payload of Introduce. From a client, it asks for a direct
// link to Peer. From the gateway, it brings the Ticket for one end of it.
type Introduction struct {
	Peer   ident.ID
	Ticket ident.ID
	// Asked marks the end that asked, which dials.
	Asked bool
}

const (
	tagPeer tagged.Tag = iota + 1
	tagTicket
	tagAsked
)

// Frame returns the Introduce frame.
func (i Introduction) Frame() *compat.Frame {
	list := tagged.ID(tagged.ID(nil, tagPeer, i.Peer), tagTicket, i.Ticket)
	return &compat.Frame{Kind: compat.Introduce, Payload: appendFlag(list, tagAsked, i.Asked)}
}

// ParseIntroduction is the inverse of Frame.
func ParseIntroduction(payload []byte) (Introduction, error) {
	var i Introduction
	r := tagged.NewReader(payload)
	for r.Next() {
		switch r.Tag() {
		case tagPeer:
			i.Peer = r.ID()
		case tagTicket:
			i.Ticket = r.ID()
		case tagAsked:
			i.Asked = r.Uint() != 0
		}
	}
	if r.Err() == nil && i.Peer.IsZero() {
		return i, errors.New("an introduction names no peer")
	}
	return i, r.Err()
}

// Redeem trades a ticket for its socket, over a new connection to the gateway.
func Redeem(conn *net.UnixConn, ticket ident.ID) (*net.UnixConn, error) {
	if _, err := conn.Write(append([]byte{TicketByte}, ticket[:]...)); err != nil {
		return nil, err
	}
	oob := make([]byte, unix.CmsgSpace(4))
	_, oobBytes, _, _, err := conn.ReadMsgUnix(make([]byte, 1), oob)
	if err != nil {
		return nil, fmt.Errorf("the gateway did not take the ticket: %w", err)
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(oob[:oobBytes]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	for _, extra := range fds[min(1, len(fds)):] {
		_ = unix.Close(extra)
	}
	if len(fds) == 0 {
		return nil, errors.New("no socket came for the ticket: this process may be out of descriptors")
	}
	file := os.NewFile(uintptr(fds[0]), "direct link")
	defer file.Close()
	socket, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if unixConn, ok := socket.(*net.UnixConn); ok {
		return unixConn, nil
	}
	return nil, errors.Join(errors.New("the ticket's socket is not a Unix socket"), socket.Close())
}

func appendFlag(list []byte, tag tagged.Tag, set bool) []byte {
	if !set {
		return list
	}
	return tagged.Uint(list, tag, 1)
}
