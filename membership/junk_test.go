package membership

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/memberlist"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/testwait"
)

const pushPullMessage = 6

type exchangeHeader struct{ Nodes int }

func exchange(nodes int) []byte {
	message := bytes.NewBuffer([]byte{pushPullMessage})
	codec.NewEncoder(message, &codec.MsgpackHandle{}).MustEncode(exchangeHeader{nodes})
	return message.Bytes()
}

func streamHeader(sizeBytes uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte{sealedMessage}, sizeBytes)
}

// sealStream returns a whole request that n's key authenticates.
func sealStream(n *node, version byte, message []byte) []byte {
	header := streamHeader(uint32(len(message) + sealOverheadBytes))
	sealed := must(newGCM(n.keys.ring.GetPrimaryKey())).Seal([]byte{version}, nil, message, slices.Concat(header, []byte("test")))
	return slices.Concat(labelFor("test"), header, sealed)
}

// ask sends a request and returns all that comes before n hangs up.
func ask(t *testing.T, n *node, request []byte) []byte {
	t.Helper()
	conn := must(net.Dial("tcp", n.port.address)).(*net.TCPConn)
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = conn.Write(request) // n may hang up first
	_ = conn.CloseWrite()
	answer, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the stream was never closed")
	}
	return answer
}

// recordsSentBy counts the boots, dead ones too, that n's memberlist holds.
func recordsSentBy(t *testing.T, n *node) int {
	answer := ask(t, n, sealStream(n, sealVersion, exchange(0)))
	state, _ := n.keys.open(answer[streamHeaderBytes:], slices.Concat(answer[:streamHeaderBytes], []byte("test")))
	var header exchangeHeader
	codec.NewDecoderBytes(state[1:], &codec.MsgpackHandle{}).MustDecode(&header)
	return header.Nodes
}

func TestJunkCausesNoCrashNoMemberAndNoFloodOfLogs(t *testing.T) {
	const seed = 1
	t.Log("seed", seed)
	source := rand.NewChaCha8([32]byte{seed})
	random := rand.New(source)
	a := boot(t, "a", gossiping)
	packets := must(net.Dial("udp", a.port.address))
	defer packets.Close()
	label, began := labelFor("test"), time.Now()
	for range 50 {
		junk := make([]byte, random.IntN(200))
		must(source.Read(junk))
		for _, prefix := range [][]byte{
			nil, {labelMarker}, labelFor("other"), label, slices.Concat(label, []byte{sealVersion}),
			slices.Concat(label, streamHeader(uint32(len(junk)+1)), []byte{sealVersion}),
		} {
			must(packets.Write(slices.Concat(prefix, junk)))
			ask(t, a, slices.Concat(prefix, junk))
		}
	}
	if lines, most := a.logs.Len(), logBurst+int(time.Since(began)/logRefill); lines == 0 || lines > most {
		t.Errorf("%d lines were logged, want 1 to %d", lines, most)
	}
	if a.list.NumMembers() != 1 {
		t.Error("junk made a member")
	}
	b := boot(t, "b", gossiping, seededBy(a.port.address))
	converge(t, a, b)
	updateAndAwait(t, b, a, "2.0.0")
}

func TestAHeaderAloneCannotMakeAStreamAllocate(t *testing.T) {
	a := boot(t, "a")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, request := range [][]byte{exchange(1 << 20), streamHeader(20 << 20), streamHeader(maxStreamBytes)} {
		for range 10 {
			ask(t, a, slices.Concat(labelFor("test"), request))
		}
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 8<<20 {
		t.Errorf("30 headers allocated %d bytes", allocated)
	}
	_, err := readSealed(bytes.NewReader(streamHeader(maxStreamBytes+1)), func(int) { t.Error("admitted") })
	wantError(t, err, "over the limit")
}

func TestMessagesOnWhichMemberlistPanicsAreDropped(t *testing.T) {
	a := boot(t, "a", gossiping)
	badPadding := bytes.Repeat([]byte{0xff}, 32)
	for _, request := range [][]byte{sealStream(a, 0, badPadding), sealStream(a, sealVersion, nil)} {
		if answer := ask(t, a, request); len(answer) > 0 {
			t.Errorf("answered with %x", answer)
		}
	}
	sealed := must(a.keys.sealPacket(badPadding))
	sealed[0] = 0
	packets := must(net.Dial("udp", a.port.address))
	defer packets.Close()
	must(packets.Write(slices.Concat(labelFor("test"), sealed)))
	b := boot(t, "b", gossiping, seededBy(a.port.address))
	converge(t, a, b)
	updateAndAwait(t, b, a, "2.0.0")
}

func TestStalledStreamsAreBoundedAndKeepNobodyOut(t *testing.T) {
	const room, extra = streamBudgetBytes / minStreamChargeBytes, 20
	a := boot(t, "a")
	var ended atomic.Int64
	for range room + extra {
		ours, theirs := net.Pipe()
		defer ours.Close()
		go func() {
			a.ServeStream(theirs)
			ended.Add(1)
		}()
		must(ours.Write(slices.Concat(labelFor("test"), streamHeader(100), []byte{sealVersion})))
	}
	testwait.Until(t, "the oldest are closed", func() bool { return ended.Load() == extra })
	converge(t, a, boot(t, "b", seededBy(a.port.address)))
	a.Stop()
	testwait.Until(t, "Stop closes the rest", func() bool { return ended.Load() == room+extra })
}

func TestASilentStreamIsClosed(t *testing.T) {
	a := boot(t, "a", func(_ *Config, tune *tuning) { tune.step = 20 * time.Millisecond })
	ours, theirs := net.Pipe()
	_ = ours.SetDeadline(time.Now().Add(patience))
	go a.ServeStream(theirs)
	if _, err := ours.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want the end of the stream", err)
	}
}

func TestLinksAreNotTakenForGossip(t *testing.T) {
	gossip := must(memberlist.AddLabelHeaderToPacket(nil, "test"))
	if IsStream(0x00) || IsStream(0x16) || !IsStream(gossip[0]) {
		t.Error("IsStream is wrong")
	}
}

func TestAMalformedMemberIsRefused(t *testing.T) {
	d := delegate{boot(t, "a").Cluster}
	id := ident.New().String()
	for want, change := range map[string]func(*memberlist.Node){
		"node name":       func(n *memberlist.Node) { n.Name = "\x1b[2J@" + id },
		"boot id":         func(n *memberlist.Node) { n.Name = "b" },
		"peers can reach": func(n *memberlist.Node) { n.Addr = net.IP{1, 2, 3} },
		"bad metadata":    func(n *memberlist.Node) { n.Meta = []byte{1, 9} },
	} {
		node := &memberlist.Node{Name: "b@" + id, Addr: net.IPv4(127, 0, 0, 1), Port: 1}
		change(node)
		wantError(t, d.NotifyAlive(node), want)
	}
}
