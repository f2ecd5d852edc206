package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/listing"
)

const window = time.Minute

var (
	firstBoot  = Member{Node: "a", Boot: ident.ID{1}, Address: "a", Support: Supported}
	secondBoot = Member{Node: "a", Boot: ident.ID{2}, Address: "a", Support: Supported}
)

func checkInvariants(t *testing.T, table *Table) {
	t.Helper()
	used := 0
	for _, n := range table.nodes {
		used += n.page.costBytes() + n.former.costBytes()
	}
	if used != table.usedBytes || used > table.cfg.LimitBytes {
		t.Fatalf("%d bytes are held, %d are counted, and %d are allowed", used, table.usedBytes, table.cfg.LimitBytes)
	}
	for _, n := range table.View() {
		for i := 1; i < len(n.Services); i++ {
			if n.Services[i-1].Name >= n.Services[i].Name {
				t.Fatalf("node %s has %v", n.Node, n.Services)
			}
		}
	}
}

// reader returns node b, which has heard that the first boot of a offers pg.
func reader(limitBytes int) *Table {
	b := New(Config{Node: "b", Boot: ident.ID{9}, ResumeWindow: window, LimitBytes: limitBytes})
	b.SetMembers(0, []Member{firstBoot})
	b.Merge(0, wholePage(firstBoot, 5, false, Service{Name: "pg", Instance: ident.ID{7}}))
	return b
}

func wholePage(m Member, version uint64, starting bool, services ...Service) []Update {
	return []Update{{Page: Page{Node: m.Node, Boot: m.Boot, Version: version, Starting: starting, Services: services}}}
}

func expect(t *testing.T, table *Table, now time.Duration, want string) {
	t.Helper()
	table.Step(now)
	var words []string
	for _, e := range table.View().Listing("pg") {
		words = append(words, fmt.Sprintf("%s=%s", e.Node, e.State))
	}
	if got := strings.Join(words, " "); got != want {
		t.Fatalf("at %v the listing is %q, want %q", now, got, want)
	}
	checkInvariants(t, table)
}

func down(m Member) []Member {
	m.Down = true
	return []Member{m}
}

func TestANodeThatIsDownIsListedForTheResumeWindowEvenAcrossATakeover(t *testing.T) {
	b := reader(1 << 20)
	b.SetMembers(time.Second, down(firstBoot))
	expect(t, b, window/2, "a=down")

	successor := New(b.cfg)
	successor.Restore(0, b.Snapshot(window/2))
	successor.SetMembers(0, down(firstBoot))
	expect(t, successor, window/2, "a=down")
	expect(t, successor, window/2+time.Second, "")
	expect(t, b, window, "a=down")
	expect(t, b, window+time.Second, "")
}

func TestOnlyTheBootThatHasTheNameIsBelieved(t *testing.T) {
	b := reader(1 << 20)
	b.Merge(0, wholePage(secondBoot, 9, false))
	expect(t, b, 0, "a=fit")

	b.SetMembers(0, []Member{secondBoot})
	expect(t, b, 0, "a=fit")
	b.Merge(0, wholePage(secondBoot, 1, true))
	expect(t, b, 0, "a=absent")
	b.Merge(0, wholePage(secondBoot, 2, false))
	expect(t, b, 0, "")
	b.Merge(0, wholePage(firstBoot, 6, false, Service{Name: "pg"}))
	expect(t, b, 0, "")
}

func TestLateNewsDoesNotTakeAListingBack(t *testing.T) {
	b := reader(1 << 20)
	b.Merge(0, wholePage(firstBoot, 4, false, Service{Name: "pg", State: listing.Unfit}))
	expect(t, b, 0, "a=fit")
}

func TestARollBackToAReleaseWithNoCatalogueUnlistsTheNode(t *testing.T) {
	b := reader(1 << 20)
	old := secondBoot
	old.Support = Unsupported
	b.SetMembers(0, []Member{old})
	if out := b.Step(0); len(out.Sends) > 0 || b.View()[0].Coverage != TooOld || !b.UpToDate() {
		t.Errorf("it sends %+v, and shows %+v", out.Sends, b.View()[0])
	}
	expect(t, b, 0, "")
}

func TestASuccessorListsAServiceAsItWasUntilItAttachesOrIsOverdue(t *testing.T) {
	old := New(Config{Node: "b", Boot: ident.ID{8}})
	fit, absent := []Service{{Name: "pg", Instance: ident.ID{7}}}, []Service{{Name: "pg", State: listing.Absent}}
	old.SetOwn(0, fit, false)
	start := func() *Table {
		b := New(Config{Node: "b", Boot: ident.ID{9}})
		b.Restore(0, old.Snapshot(0))
		b.SetOwn(0, absent, false)
		expect(t, b, time.Second, "b=fit")
		return b
	}
	expect(t, start(), startTime, "b=absent")

	b := start()
	b.SetOwn(time.Second, fit, false)
	b.SetOwn(time.Second, absent, false)
	expect(t, b, time.Second, "b=absent")
}

func TestAPageThatDoesNotFitIsLeftOutWholeAndAskedForLater(t *testing.T) {
	b := reader(1000)
	b.Merge(0, wholePage(firstBoot, 6, false, numbered(100)...))
	b.Receive(0, &Message{Node: "a", From: firstBoot.Boot, To: b.cfg.Boot, Version: 7, Holds: 1, Ask: true, Updates: []Update{
		{Page: wholePage(firstBoot, 7, false, Service{Name: "pg"})[0].Page, Base: 6},
	}})
	out := b.Step(0)
	if !slices.Equal(out.NoRoom, []string{"a"}) || b.View()[0].Coverage != NoRoom || out.Sends[0].Message.Holds != 7 {
		t.Fatalf("it should warn once and confirm version 7, but does %+v and shows %+v", out, b.View()[0])
	}
	expect(t, b, 0, "")
	if m := b.Step(noRoomPause).Sends[0].Message; m.Holds != 0 || !m.Ask {
		t.Fatalf("it should ask for the whole page, but sends %+v", m)
	}
	b.Merge(noRoomPause, wholePage(firstBoot, 7, false, Service{Name: "pg"}))
	expect(t, b, noRoomPause, "a=fit")
}

func TestAChangeToOneOfManyServicesIsOnePacketAndIsPassedOnOnce(t *testing.T) {
	a := New(Config{Node: "a", Boot: firstBoot.Boot})
	a.SetOwn(0, numbered(MaxServices), false)
	b := New(Config{Node: "b", Boot: ident.ID{9}, LimitBytes: 1 << 20})
	b.SetMembers(0, []Member{firstBoot})
	b.Merge(0, a.Exchange())
	before := b.View()

	services := numbered(MaxServices)
	services[7].State = listing.Unfit
	a.SetOwn(0, services, false)
	m, err := Parse(a.Step(0).Broadcasts[0].Message)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []int{1, 0} {
		b.Receive(0, &m)
		if got := len(b.Step(0).Broadcasts); got != want {
			t.Errorf("it passes on %d broadcasts, want %d", got, want)
		}
	}
	if changed := slices.Collect(maps.Keys(b.View().Changes(before))); !slices.Equal(changed, []string{"svc0007"}) {
		t.Errorf("the changes are %v", changed)
	}
}

func TestFullExchangesKeepToTheirBoundAndTakeTurns(t *testing.T) {
	const limitBytes = 2000
	b := New(Config{Node: "b", Boot: ident.ID{9}, LimitBytes: 1 << 20})
	var members []Member
	for i := range 10 {
		members = append(members, Member{Node: fmt.Sprint("n", i), Boot: ident.ID{1}})
	}
	b.SetMembers(0, members)
	for _, m := range members {
		b.Merge(0, wholePage(m, 1, false, numbered(20)...))
	}
	sent := make(map[string]bool)
	for range members {
		list := EncodeWithin(b.Exchange(), limitBytes)
		m, err := Parse(list)
		if err != nil || len(list) > limitBytes {
			t.Fatalf("%d bytes, %v", len(list), err)
		}
		for _, u := range m.Updates {
			sent[u.Node] = true
		}
	}
	if len(sent) != len(members)+1 {
		t.Errorf("only %v were ever sent", sent)
	}
}
