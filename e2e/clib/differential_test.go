package clib

import (
	"bytes"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// duel is the two cores at the ends of one channel, the opener first.
type duel struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	filler *rand.ChaCha8
	ends   [2]*end
	now    time.Duration
}

func (d *duel) tell(e *end, what, flags, number uint64, payload []byte) {
	e.obey(packet{packetHead{What: what, Flags: flags, Offset: number, Now: uint64(d.now)}, payload})
}

func (d *duel) require(holds bool, what string) {
	if d.t.Helper(); !holds {
		d.t.Fatalf("SEAMGATE_SEED=%d: not true: %s; the endings are %+v and %+v", d.seed, what, d.ends[0].ending, d.ends[1].ending)
	}
}

// deliver passes on a frame, or as a link may, the first piece of one.
func (d *duel) deliver(from int) {
	e := d.ends[from]
	if len(e.sent) == 0 {
		return
	}
	p := e.sent[0]
	if p.What == uint64(compat.Data) && len(p.payload) > 1 && d.random.IntN(4) == 0 {
		n := 1 + d.random.IntN(len(p.payload)-1)
		e.sent[0].Offset, e.sent[0].payload = p.Offset+uint64(n), p.payload[n:]
		p.Flags, p.payload = 0, p.payload[:n]
	} else {
		e.sent = e.sent[1:]
	}
	p.Now = uint64(d.now)
	d.ends[1-from].obey(p)
}

func (d *duel) cut() {
	code := d.random.Uint64N(2) // Broken or Shed
	for _, e := range d.ends {
		d.tell(e, doCut, 0, code, nil)
		e.sent = nil
	}
}

func (d *duel) tick(step time.Duration) {
	d.now += step
	for _, e := range d.ends {
		d.tell(e, doTick, 0, 0, nil)
	}
}

func (d *duel) write(e *end) {
	if e.room > 0 {
		data := make([]byte, 1+d.random.Uint64N(min(e.room+16<<10, 1<<d.random.IntN(17))))
		_, _ = d.filler.Read(data)
		e.written = append(e.written, data...)
		d.tell(e, doWrite, 0, 0, data)
	}
}

// struggle returns how many cuts lost frames.
func (d *duel) struggle() (losses int) {
	for range 600 {
		side := d.random.IntN(2)
		switch e, roll := d.ends[side], d.random.IntN(100); {
		case roll < 30:
			d.write(e)
		case roll < 80:
			d.deliver(side)
		case roll < 92:
			d.tell(e, doRead, 0, d.random.Uint64N(40<<10), nil)
		case roll < 96:
			d.tick(100 * time.Millisecond)
		case roll < 97:
			d.tell(e, uint64(compat.Slow), 0, 0, nil)
		default:
			losses += min(len(e.sent), 1)
			d.cut()
			d.tell(d.ends[0], doAsk, 0, 0, nil)
		}
		d.require(d.ends[0].phase != channel.Ended && d.ends[1].phase != channel.Ended, "the channel lasts")
	}
	return losses
}

func (d *duel) settle() {
	for len(d.ends[0].sent)+len(d.ends[1].sent) > 0 {
		d.deliver(0)
		d.deliver(1)
	}
}

// finish heals the path, and then ends the channel in one of four ways.
func (d *duel) finish() {
	for _, e := range d.ends {
		d.tell(e, doRead, 0, 1<<30, nil)
	}
	d.settle()
	d.tick(250 * time.Millisecond)
	d.settle()
	for i, e := range d.ends {
		d.require(e.delivered && bytes.Equal(d.ends[1-i].read, e.written), "each end has read exactly what the other wrote")
	}
	side := d.random.IntN(2)
	e, other := d.ends[side], d.ends[1-side]
	switch d.random.IntN(4) {
	case 0:
		d.write(other)
		other.sent = nil
		d.tell(e, doClose, 0, 0, nil)
		d.settle()
		d.require(other.ending.Code == channel.Closed && other.ending.ReachBytes == e.received, "what a Closed channel did not get is known not to be delivered")
	case 1:
		d.cut()
		d.tick(time.Second)
		d.tick(58 * time.Second)
		d.require(e.phase == channel.Resuming && other.phase == channel.Resuming, "both wait out the window")
		d.tick(2 * time.Second)
		d.require(e.ending.Code == channel.Expired && e.ending.Text == other.ending.Text, "both expire with the same words")
	case 2:
		e.obey(packet{packetHead{What: uint64(compat.Data), Offset: e.received + 1, Ack: uint64(len(e.written))}, []byte{0}})
		d.require(e.phase == channel.Ended && e.ending.Code == channel.Aborted, "a gap aborts the channel")
	default:
		e.obey(packet{packetHead: packetHead{What: uint64(compat.Data), Ack: uint64(len(e.written)) + 1}})
		d.require(e.phase == channel.Ended && e.ending.Code == channel.Aborted, "a false acknowledgement aborts the channel")
	}
}

// It compares outcomes, and not frames: each core may size its windows as it likes.
func TestLong_TheTwoChannelCoresAgreeOverCutPaths(t *testing.T) {
	t.Parallel()
	first, err := strconv.ParseUint(os.Getenv("SEAMGATE_SEED"), 10, 64)
	if err != nil {
		first = uint64(rand.Uint32())
	}
	t.Logf("SEAMGATE_SEED=%d", first)
	inC, losses := cCore(t), 0
	for seed := first; seed < first+40; seed++ {
		d := &duel{t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), filler: rand.NewChaCha8([32]byte{}), now: time.Hour}
		d.ends[seed%2], d.ends[1-seed%2] = inC(), goCore(t)
		terms := channel.Terms{Target: ident.Target{Service: "kv"}, Channel: ident.ID{2}, Kind: channel.Records, RecordMin: 2, RecordMax: 2, ResumeWindow: time.Minute}
		d.tell(d.ends[0], doNew, 1, 0, terms.Append(nil))
		terms.Instance, terms.Token = ident.ID{1}, ident.ID{3}
		d.tell(d.ends[1], doNew, 0, 0, terms.Append(nil))
		d.tell(d.ends[0], doAsk, 0, 0, nil)
		losses += d.struggle()
		d.finish()
	}
	if losses == 0 {
		t.Fatal("no cut lost a frame")
	}
}
