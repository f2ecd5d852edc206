package tcp

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/nowait"
)

// pace keeps short what waits in this host for a slow network: in the socket, and in the
// device's queue. Both serve first come first, so it would delay every path of the link.
// What is under way in the network is left to congestion control.
type pace struct {
	gauge gauge
	// lowWaterBytes is the socket's TCP_NOTSENT_LOWAT. Zero is the host's default.
	lowWaterBytes int
	// These tell WaitWritable what there is no room for. The kernel has an event for a
	// socket's queue, and none for a device's.
	socketFull, deviceFull atomic.Bool

	// This is bound once, so that a call does not allocate it.
	look func(fd uintptr)
}

// deviceWait is how often a full device's queue is looked at.
const deviceWait = heldTime / 4

// Pace implements fabric.Pacer.
func (l *link) Pace() (roomBytes, limitBytes int) {
	p := &l.pace
	if p.gauge.due(time.Now()) {
		_ = l.socket.raw.Control(p.look) // fails only on a link that has ended
	}
	last, limitBytes := &p.gauge.last, p.gauge.limitBytes
	if !l.backlog.Load() {
		roomBytes = max(limitBytes-last.heldBytes(), 0)
	}
	full, inSocket := roomBytes < limitBytes/2, last.unsentBytes >= limitBytes/2
	p.socketFull.Store(full && inSocket)
	p.deviceFull.Store(full && !inSocket)
	return roomBytes, limitBytes
}

func (p *pace) lookAt(fd uintptr) {
	info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || info.Bytes_sent == 0 { // Linux counts those from 4.19 on
		p.gauge = gauge{last: reading{at: time.Now()}}
		return
	}
	p.gauge.take(reading{
		at: time.Now(), sentBytes: int64(info.Bytes_sent - info.Bytes_retrans), unsentBytes: int(info.Notsent_bytes),
		deviceBytes: nowait.DeviceBytes(int(fd)), peerFullMicros: info.Rwnd_limited,
	})
	// The socket polls as writable below half of this.
	if limit := p.gauge.limitBytes; limit != p.lowWaterBytes {
		if unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, limit) == nil {
			p.lowWaterBytes = limit
		} else {
			p.gauge.limitBytes = p.lowWaterBytes
		}
	}
}
