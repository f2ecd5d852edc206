package clib

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// The commands of libseamgate/test/core.c. A lower number is a frame's kind.
const (
	doNew = 256 + iota
	doAsk
	doWrite
	doRead
	doTick
	doCut
	doClose
	gotBytes
	gotState
)

type packetHead struct{ What, Flags, Offset, Ack, Limit, Now, Size uint64 }

type packet struct {
	packetHead
	payload []byte
}

// end is what a channel core has sent and read so far, and where it stands.
type end struct {
	obey           func(packet)
	sent           []packet
	read, written  []byte
	phase          channel.Phase
	ending         channel.Ending
	room, received uint64
	delivered      bool
}

// cCore returns a maker of ends, which take turns in one process.
func cCore(t *testing.T) func() *end {
	cmd := exec.CommandContext(t.Context(), program(t, "test/core"))
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	noError(t, err)
	stdout, err := cmd.StdoutPipe()
	noError(t, err)
	noError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	out := bufio.NewReader(stdout)
	return func() *end {
		e := new(end)
		e.obey = func(p packet) {
			p.Size = uint64(len(p.payload))
			head, _ := binary.Append(nil, binary.LittleEndian, p.packetHead)
			_, err := in.Write(append(head, p.payload...))
			for noError(t, err); p.What != gotState; {
				noError(t, binary.Read(out, binary.LittleEndian, &p.packetHead))
				p.payload = make([]byte, p.Size)
				_, err = io.ReadFull(out, p.payload)
				if noError(t, err); p.What == gotBytes {
					e.read = append(e.read, p.payload...)
				} else if p.What != gotState {
					e.sent = append(e.sent, p)
				}
			}
			e.phase, e.delivered, e.room, e.received = channel.Phase(p.Flags&3), p.Flags>>5 == 1, p.Offset, p.Ack
			e.ending = channel.Ending{Code: channel.EndCode(p.Flags >> 2 & 7), Text: string(p.payload), ReachBytes: p.Limit}
		}
		return e
	}
}

type goEnd struct {
	end
	t        *testing.T
	channel  *channel.Channel
	appetite int
}

func goCore(t *testing.T) *end {
	g := &goEnd{t: t}
	g.obey = func(p packet) {
		g.do(p)
		c := g.channel
		c.Transmit()
		g.phase, g.delivered, g.room, g.received, g.ending = c.Phase(), c.Delivered(), uint64(c.Room()), c.ReceivedBytes(), c.Ending()
	}
	return &g.end
}

func (g *goEnd) Send(f *compat.Frame) {
	g.sent = append(g.sent, packet{packetHead{What: uint64(f.Kind), Flags: uint64(f.Flags), Offset: f.Offset, Ack: f.Ack, Limit: f.Limit}, bytes.Clone(f.Payload)})
}

func (g *goEnd) Take(p []byte) int {
	n := min(len(p), g.appetite)
	g.read, g.appetite = append(g.read, p[:n]...), g.appetite-n
	return n
}

func (g *goEnd) do(p packet) {
	c, now := g.channel, time.Duration(p.Now)
	f := &compat.Frame{Kind: compat.Kind(p.What), Flags: compat.Flags(p.Flags), Offset: p.Offset, Ack: p.Ack, Limit: p.Limit, Payload: p.payload}
	switch p.What {
	case doNew:
		terms, err := channel.ParseTerms(p.payload)
		noError(g.t, err)
		g.channel, err = channel.New(terms, p.Flags == 1, &channel.Quota{LimitBytes: 64 << 20}, g)
		noError(g.t, err)
		if p.Flags == 0 {
			g.channel.Accept(ident.ID{1}, ident.ID{3}, 2)
		}
	case doAsk:
		c.Ask(now)
	case doWrite:
		if c.Write(nil, p.payload); p.Flags == 1 {
			c.Want()
		}
	case doRead:
		for g.appetite += int(p.Offset); g.appetite > 0 && c.UnreadBytes() > 0; {
			c.Consume(g.Take(c.Unread(0)))
		}
	case doTick:
		c.Tick(now, false)
	case doCut:
		c.Detached(now, channel.DetachCode(p.Offset), "")
	case doClose:
		c.End(channel.Closed, "")
	case uint64(compat.Open), uint64(compat.Resume):
		terms, err := channel.ParseTerms(p.payload)
		noError(g.t, err)
		noError(g.t, c.Admit(f.Kind, &terms))
		c.Attach(f, terms.Generation)
	default:
		c.Receive(f, func() time.Duration { return now }, g)
	}
}
