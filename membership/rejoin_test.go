package membership

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/testwait"
)

func TestANodeThatLeftIsFoundWhenItRestartsWithNoSeeds(t *testing.T) {
	a := boot(t, "a")
	b := boot(t, "b", seededBy(a.port.address))
	converge(t, a, b)
	b.Leave()
	a.await(t, b, Left)
	before := b.port.accepted.Load()
	testwait.Until(t, "a has tried in vain", func() bool { return b.port.accepted.Load() >= before+3 })
	converge(t, a, b.port.boot(t, "b"))
	if a.isSeeking("b") {
		t.Error("a still seeks b")
	}
}

func TestABootThatKnowsNobodyJoinsWhoeverSendsItGossip(t *testing.T) {
	a, b := boot(t, "a"), boot(t, "b")
	// Like a probe in a quiet cluster, this packet names no member.
	const userMessage = 8
	packet := append(labelFor("test"), must(a.keys.sealPacket([]byte{userMessage}))...)
	must(a.transport.WriteTo(packet, b.port.address))
	converge(t, a, b)
}

func TestAProbeThatANewBootTurnsAwayJoinsItBeforeTheVerdict(t *testing.T) {
	a := boot(t, "a", detecting)
	b := boot(t, "b", seededBy(a.port.address))
	converge(t, a, b)
	b.Stop()
	// On another UDP socket the new boot hears no probe, and with its sending
	// cut it cannot call: a has to come to it.
	next := b.port.boot(t, "b", func(c *Config, tune *tuning) {
		c.Packets = newPort(t).packets
		tune.cut = func(netip.AddrPort) bool { return true }
	})
	testwait.Until(t, "a finds the new boot", func() bool { return len(a.history(next)) > 0 })
	testwait.Until(t, "the old boot is gone", func() bool { return a.latest(b).State != Alive })
	if got := a.latest(b).State; got != Left {
		t.Errorf("the old boot was %s before the new one was found", got)
	}
}

func TestAPartitionHeals(t *testing.T) {
	for name, remember := range map[string]time.Duration{"while gossip remembers the dead": never, "after gossip has forgotten": time.Nanosecond} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			memory := func(_ *Config, tune *tuning) { tune.remember = remember }
			a, b := boot(t, "a", detecting, memory), boot(t, "b", detecting, memory)
			a.Introduce(b.port.address)
			converge(t, a, b)
			a.cutOff.Store(b.port.address, true)
			b.cutOff.Store(a.port.address, true)
			a.await(t, b, Dead)
			b.await(t, a, Dead)
			if remember != never {
				// memberlist's list has no reader for the dead, but its size shows in an exchange.
				for _, n := range []*node{a, b} {
					testwait.Until(t, "memberlist forgets", func() bool { return recordsSentBy(t, n) == 1 })
				}
			}
			a.awaitIntroductions(t)
			b.awaitIntroductions(t)
			a.cutOff.Clear()
			b.cutOff.Clear()
			converge(t, a, b)
		})
	}
}

func TestAFalselyAccusedBootComesBackAlive(t *testing.T) {
	a := boot(t, "a", detecting)
	b := boot(t, "b")
	a.Introduce(b.port.address)
	converge(t, a, b)
	b.cutOff.Store(a.port.address, true)
	a.cutOff.Store(b.port.address, true)
	a.await(t, b, Dead)
	a.cutOff.Clear()
	b.cutOff.Clear()
	a.await(t, b, Alive)
}

func TestForgetEndsTheSearch(t *testing.T) {
	a := boot(t, "a")
	b := boot(t, "b", seededBy(a.port.address))
	converge(t, a, b)
	c := boot(t, "c", seededBy(a.port.address))
	converge(t, a, b, c)
	b.Leave()
	c.Leave()
	a.await(t, b, Left)
	a.await(t, c, Left)
	a.Forget("b")
	forgotten, sought := b.port.accepted.Load(), c.port.accepted.Load()
	testwait.Until(t, "c has been tried ten times", func() bool { return c.port.accepted.Load() >= sought+10 })
	if tries := b.port.accepted.Load() - forgotten; tries > 2 { // two may have been under way
		t.Errorf("b was tried %d times after Forget", tries)
	}
}

func TestTheLongestLostMemberMakesRoom(t *testing.T) {
	lost := lostSet{byNode: map[string]*lostMember{}}
	var ended []int
	for i := range maxLost + 2 {
		lost.add(fmt.Sprint(i), &lostMember{since: time.Unix(int64(i), 0), end: func() { ended = append(ended, i) }})
	}
	if len(lost.byNode) != maxLost || fmt.Sprint(ended) != "[0 1]" {
		t.Errorf("%d are kept, and %v were dropped", len(lost.byNode), ended)
	}
}

func TestIntroductionsAreMergedRetriedAndBounded(t *testing.T) {
	var pending introductions
	pending.init()
	address := func(port uint16) netip.AddrPort { return netip.AddrPortFrom(netip.IPv6Loopback(), port) }
	if !pending.request(address(0)) || pending.request(address(0)) {
		t.Fatal("one address must get one goroutine")
	}
	tries := 0
	for pending.next(address(0), true) {
		tries++
	}
	taken := 0
	for port := range uint16(maxIntroductions + 5) {
		if pending.request(address(port)) {
			taken++
		}
	}
	if tries != introductionTries || taken != maxIntroductions {
		t.Errorf("%d tries, %d addresses taken", tries, taken)
	}
}

func TestBackOffGrowsToItsCap(t *testing.T) {
	for missing, want := range map[time.Duration]time.Duration{
		0: 100 * time.Millisecond, 5 * time.Second: time.Second, 30 * time.Second: time.Second,
		time.Minute: 2 * time.Second, 1000 * time.Hour: 4 * time.Second,
	} {
		if got := defaultTuning().backOff(missing); got > want || got < want*3/4 {
			t.Errorf("after %v: %v, want just under %v", missing, got, want)
		}
	}
}
