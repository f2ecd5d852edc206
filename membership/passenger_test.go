package membership

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/testwait"
)

type passenger struct {
	state            string
	received, merged sync.Map
}

func (p *passenger) Receive(message []byte) { p.received.Store(string(message), true) }
func (p *passenger) Merge(state []byte)     { p.merged.Store(string(state), true) }
func (p *passenger) State() []byte          { return []byte(p.state) }

func carrying(p *passenger) option { return func(c *Config, _ *tuning) { c.Passenger = p } }

func has(m *sync.Map, text string) bool {
	_, found := m.Load(text)
	return found
}

func TestAPassengersMessagesTravelByPacketStreamAndBroadcast(t *testing.T) {
	longestName := func(c *Config, _ *tuning) { c.Cluster = strings.Repeat("c", ident.MaxNameBytes) }
	p := new(passenger)
	a := boot(t, "a", longestName, gossiping, carrying(&passenger{state: "a's state"}))
	b := boot(t, "b", longestName, gossiping, carrying(p), seededBy(a.port.address))
	converge(t, a, b)

	packet, stream, broadcast := strings.Repeat("p", 1100), strings.Repeat("s", 1<<20), strings.Repeat("b", 1100)
	a.SendPacket(b.port.address, []byte(packet))
	a.SendStream(t.Context(), b.port.address, []byte(stream))
	a.Broadcast("a", []byte(broadcast))
	for _, message := range []string{packet, stream, broadcast} {
		testwait.Until(t, "b has the message of "+message[:1], func() bool { return has(&p.received, message) })
	}
	if has(&p.merged, "a's state") {
		t.Error("a join carried the passenger's state")
	}
}

func TestAFullExchangeCarriesThePassengersStateAndHarmsNoMemberWithoutOne(t *testing.T) {
	exchanging := func(_ *Config, t *tuning) { t.pushPull = 20 * time.Millisecond }
	pa, pb := &passenger{state: "a's state"}, &passenger{state: "b's state"}
	plain := boot(t, "plain", exchanging)
	a := boot(t, "a", exchanging, carrying(pa), seededBy(plain.port.address))
	b := boot(t, "b", carrying(pb), seededBy(plain.port.address))
	testwait.Until(t, "each has the other's state", func() bool { return has(&pa.merged, pb.state) && has(&pb.merged, pa.state) })
	for _, n := range []*node{a, b} {
		plain.await(t, n, Alive)
	}
	if has(&pa.merged, "") {
		t.Error("the member with no passenger gave a state")
	}
}

func TestAStreamToAMemberThatDoesNotReadEnds(t *testing.T) {
	frozen := must(net.Listen("tcp", "127.0.0.1:0"))
	defer frozen.Close()
	a := boot(t, "a", func(_ *Config, t *tuning) { t.step = 100 * time.Millisecond })
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		// More than the kernel's buffers take on loopback.
		a.SendStream(t.Context(), frozen.Addr().String(), bytes.Repeat([]byte{1}, 16<<20))
	}()
	select {
	case <-ended:
	case <-time.After(patience):
		t.Error("the stream is still being written")
	}
}

func TestMetadataSaysWhetherABootKeepsACatalogue(t *testing.T) {
	meta, _, err := encodeMeta(Member{Catalogue: true})
	if m, _, _ := parseMeta(meta); err != nil || !bytes.Equal(meta, []byte{10, 1, 1}) || !m.Catalogue {
		t.Errorf("got % x, read as %+v, %v", meta, m, err)
	}
}
