package control

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/ident"
)

// TicketByte begins a connection to the link socket that redeems a ticket. The
// ticket follows, and the answer is one byte with a socket attached.
const TicketByte = 0xd1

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
