// Command classes watches the RoCE packets that arrive at a guest of the lab.
//
// It answers each line of its input with "ok" and the traffic classes that it has
// seen since the line before, in order, such as "ok [0 106]". Packets of the
// connection manager are left out.
package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	rocePort       = 4791
	managementQP   = 1
	udpHeaderBytes = 8
	// bufferBytes holds the packets that arrive between two lines.
	bufferBytes = 64 << 20
)

func main() {
	protocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP))
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK, int(protocol))
	if err == nil {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, bufferBytes)
	}
	if err != nil {
		log.Fatal(err)
	}
	packet := make([]byte, 128)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		seen := map[int]bool{}
		for {
			n, err := unix.Read(fd, packet)
			if errors.Is(err, unix.EAGAIN) {
				break
			}
			if err != nil {
				log.Fatal(err)
			}
			if isRC(packet[:n]) {
				seen[int(packet[1])] = true
			}
		}
		fmt.Println("ok", slices.Sorted(maps.Keys(seen)))
	}
}

// isRC takes the start of an IPv4 packet.
func isRC(packet []byte) bool {
	if len(packet) < 20 || packet[9] != unix.IPPROTO_UDP {
		return false
	}
	udp := packet[min(int(packet[0]&0xf)*4, len(packet)):]
	if len(udp) < udpHeaderBytes+8 || binary.BigEndian.Uint16(udp[2:]) != rocePort {
		return false
	}
	destinationQP := binary.BigEndian.Uint32(udp[udpHeaderBytes+4:]) & 0xffffff
	return destinationQP != managementQP
}
