// Package testport gives tests ports that stay theirs while a server restarts. It
// imports no other package of this module.
package testport

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
)

// These ports are below Linux's ephemeral range, so no outgoing connection takes
// one while its server restarts.
const (
	firstPort    = 20000
	portCount    = 12000
	portAttempts = 200
)

// Reserve returns a loopback HOST:PORT that is free for TCP and UDP. No other
// test, in any process, is given it until lock is closed.
func Reserve() (address string, lock io.Closer, err error) {
	for range portAttempts {
		address = fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))
		// An abstract socket is a lock that leaves no file and dies with its holder.
		if lock, err = net.Listen("unix", "@seamgate-e2e-"+address); err != nil {
			continue
		}
		if err = probe(address); err == nil {
			return address, lock, nil
		}
		_ = lock.Close()
	}
	return "", nil, fmt.Errorf("no free port in %d attempts: %w", portAttempts, err)
}

func probe(address string) error {
	// A child forked meanwhile would keep the port bound until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	stream, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer stream.Close()
	packets, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	return packets.Close()
}
