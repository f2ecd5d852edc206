package peers

import (
	"net"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

const (
	delayChunkBytes = 256 << 10
	// delayChunks bounds what one direction of a connection has under way.
	delayChunks = 1024
)

// delay has peers reach g through a relay that holds TCP bytes for oneWay in each
// direction, so that no queueing discipline is needed. Call it before the start.
func delay(b *testing.B, g *harness.Gateway, oneWay time.Duration) {
	g.Advertise = harness.Address(b)
	streams, err := net.Listen("tcp", g.Advertise)
	noFault(b, err)
	packets, err := net.ListenPacket("udp", g.Advertise)
	noFault(b, err)
	b.Cleanup(func() { _, _ = streams.Close(), packets.Close() })
	to, err := net.ResolveUDPAddr("udp", g.Listen)
	noFault(b, err)
	go func() {
		for buf := make([]byte, 64<<10); ; {
			n, from, err := packets.ReadFrom(buf)
			if err != nil {
				return
			}
			if from.String() != to.String() {
				_, _ = packets.WriteTo(buf[:n], to)
			}
		}
	}()
	go func() {
		for {
			front, err := streams.Accept()
			if err != nil {
				return
			}
			back, err := net.Dial("tcp", g.Listen)
			if err != nil {
				_ = front.Close()
				continue
			}
			go copyLate(front, back, oneWay)
			go copyLate(back, front, oneWay)
		}
	}()
}

func copyLate(to, from net.Conn, oneWay time.Duration) {
	type chunk struct {
		bytes []byte
		due   time.Time
	}
	underWay, spare := make(chan chunk, delayChunks), make(chan []byte, delayChunks+2)
	defer close(underWay)
	go func() {
		defer to.Close()
		for c := range underWay {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.bytes) // a failure ends the other direction's read
			spare <- c.bytes[:delayChunkBytes]
		}
	}()
	for {
		var buf []byte
		select {
		case buf = <-spare:
		default:
			buf = make([]byte, delayChunkBytes)
		}
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		underWay <- chunk{buf[:n], time.Now().Add(oneWay)}
	}
}

func noFault(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
