package journal

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

// modelled is a connection, and what a recovery must find of it. How far its socket has
// been read and written is asked of the kernel, and never of the journal.
type modelled struct {
	entry    Entry
	id       uint64
	own, app int
	// The offsets that the application has reached.
	appWrote, appRead uint64
	// While a step is under way, recovery may find what came before it.
	was, is expectation
}

type expectation struct {
	exists                    bool
	record                    string
	flags                     uint32
	acked, promised, appended uint64
}

func waiting(t *testing.T, fd int) uint64 {
	n, err := unix.IoctlGetUint32(fd, unix.SIOCINQ)
	must(t, err)
	return uint64(n)
}

func (m *modelled) read(t *testing.T) uint64    { return m.appWrote - waiting(t, m.own) }
func (m *modelled) written(t *testing.T) uint64 { return m.appRead + waiting(t, m.app) }

func (m *modelled) check(t *testing.T, contents *Contents) {
	i := slices.IndexFunc(contents.Connections, func(c Connection) bool { return c.ID == m.id })
	if found := i >= 0; found != m.was.exists && found != m.is.exists {
		t.Fatalf("connection %d: found is %v", m.id, found)
	} else if !found {
		return
	}
	switch c := contents.Connections[i]; {
	case string(c.Record) != m.was.record && string(c.Record) != m.is.record, c.Flags != m.was.flags && c.Flags != m.is.flags:
		t.Fatalf("connection %d has a record or flags that it was never given", m.id)
	case c.Fate != Open && c.Fate != InDoubt:
		t.Fatalf("connection %d has fate %d", m.id, c.Fate)
	case c.Out.Start != m.was.acked && c.Out.Start != m.is.acked, c.Out.End() != m.read(t):
		t.Fatalf("Out is %d to %d, want %d to %d", c.Out.Start, c.Out.End(), m.is.acked, m.read(t))
	case c.In.Start != m.written(t), c.In.End() < m.was.promised, c.In.End() > m.is.appended:
		t.Fatalf("In is %d to %d, want %d to between %d and %d", c.In.Start, c.In.End(), m.written(t), m.was.promised, m.is.appended)
	case !bytes.Equal(c.Out.Bytes, pattern(2*m.id, c.Out.Start, len(c.Out.Bytes))), !bytes.Equal(c.In.Bytes, pattern(2*m.id+1, c.In.Start, len(c.In.Bytes))):
		t.Fatalf("connection %d has wrong bytes", m.id)
	}
}

func (m *modelled) step(t *testing.T, random *rand.Rand) {
	const backlogBytes = 200 << 10
	e, size := &m.entry, 1+random.IntN(1<<random.IntN(18))
	kept, unwritten := int(m.read(t)-m.is.acked), int(m.is.appended-m.written(t))
	switch choice := random.IntN(16); {
	case choice < 4 && kept < backlogBytes:
		n, _ := unix.Write(m.app, pattern(2*m.id, m.appWrote, size))
		m.appWrote += uint64(max(n, 0))
		_, _ = e.Read(m.own, 1+random.IntN(2*size)) // check has what it did
	case choice < 7:
		n := min(size, kept)
		m.is.acked += uint64(n)
		e.Out.Drop(n)
	case choice < 10 && unwritten < backlogBytes:
		p := pattern(2*m.id+1, m.is.appended, size)
		if m.is.appended += uint64(size); unwritten == 0 && choice == 7 {
			n, _ := e.Write(m.own, [][]byte{p})
			e.In.Drop(max(n, 0))
			p = p[max(n, 0):]
		}
		e.In.Append(p)
	case choice < 12:
		m.is.promised = m.is.appended
		e.In.Seal()
	case choice < 15:
		m.write(t, min(size, unwritten))
	case size%2 == 0:
		m.is.flags = random.Uint32()
		e.SetFlags(m.is.flags)
	default:
		m.save(min(size, MaxRecordBytes), random)
	}
}

func (m *modelled) save(sizeBytes int, random *rand.Rand) {
	m.is.exists, m.is.record = true, string(pattern(0, random.Uint64(), sizeBytes))
	m.entry.Save([]byte(m.is.record))
}

func (m *modelled) write(t *testing.T, sizeBytes int) {
	var chunks [][]byte
	for offered := 0; offered < sizeBytes && len(chunks) < MaxChunks; {
		chunk := m.entry.In.Peek(offered)
		chunks = append(chunks, chunk[:min(len(chunk), sizeBytes-offered)])
		offered += len(chunk)
	}
	if len(chunks) > 0 {
		n, _ := m.entry.Write(m.own, chunks)
		m.entry.In.Drop(max(n, 0))
	}
	got := make([]byte, sizeBytes)
	n, _ := unix.Read(m.app, got)
	if n = max(n, 0); !bytes.Equal(got[:n], pattern(2*m.id+1, m.appRead, n)) {
		t.Fatalf("the application of connection %d read wrong bytes", m.id)
	}
	m.appRead += uint64(n)
}

// SEED repeats a run.
func TestLong_StreamsAreRecoveredExactlyAfterADeathAtAnyStore(t *testing.T) {
	seed, err := strconv.ParseUint(os.Getenv("SEED"), 10, 64)
	if err != nil {
		seed = rand.Uint64()
	}
	t.Logf("seed %d", seed)
	for _, boundary := range []uint64{1 << 28, 1 << 32, 1 << 50} {
		t.Run(fmt.Sprint(boundary), func(t *testing.T) { runModel(t, rand.New(rand.NewPCG(seed, boundary)), boundary) })
	}
}

// runModel goes on until a connection has crossed boundary in both directions.
func runModel(t *testing.T, random *rand.Rand, boundary uint64) {
	j, file := newJournal(t, 256<<10) // so small that blocks go back to the kernel
	var all [2]*modelled
	deaths, lastID := 0, uint64(0)
	die := func() {
		deaths++
		contents := recovered(t, file)
		if contents.Damaged > 0 || len(contents.Connections) > len(all) {
			t.Fatalf("death %d left %d connections, and %d damaged", deaths, len(contents.Connections), contents.Damaged)
		}
		for _, m := range all {
			if m != nil {
				m.check(t, contents)
			}
		}
	}
	beforeStore = die
	defer func() { beforeStore = nil }()
	for crossed := 0; crossed < 1; {
		i := random.IntN(len(all))
		switch m := all[i]; {
		case m == nil:
			lastID++
			out, in := boundary-1-random.Uint64N(1<<17), boundary-1-random.Uint64N(1<<17)
			m = &modelled{id: lastID, appWrote: out, appRead: in, is: expectation{acked: out, promised: in, appended: in}}
			m.own, m.app = socketPair(t)
			must(t, unix.SetsockoptInt(m.own, unix.SOL_SOCKET, unix.SO_SNDBUF, 16<<10)) // for short writes
			m.was, all[i] = m.is, m
			j.Begin(&m.entry, m.id, out, in)
			m.save(100, random)
		case min(m.is.acked, m.appRead) > boundary+64<<10:
			crossed++
			m.is.exists = false
			m.entry.Free()
		default:
			m.step(t, random)
		}
		all[i].was = all[i].is
		if die(); !all[i].is.exists {
			all[i] = nil
		}
	}
	t.Logf("%d deaths", deaths)
}

// Bytes that a socket takes at once never move the stored end, which has only 32 bits.
func TestStreamThatKeepsNothingIsRecoveredAtAnyDistance(t *testing.T) {
	j, file := newJournal(t, 1<<20)
	var e Entry
	j.Begin(&e, 7, 0, 0)
	e.Save([]byte("record"))
	const stride = 1<<26 + 1
	for offset := uint64(0); offset < 1<<33; offset += stride {
		beforeStore = func() {
			if c := recovered(t, file).Connections; len(c) != 1 || len(c[0].In.Bytes) > 0 || c[0].In.Start != offset && c[0].In.Start != offset+stride {
				t.Fatalf("at offset %d, recovery finds %+v", offset, c)
			}
		}
		t.Cleanup(func() { beforeStore = nil })
		e.In.Drop(stride)
	}
}
