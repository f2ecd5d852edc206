package table

import (
	"fmt"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
)

// among returns node a, and thirty others that it knows.
func among(services []Service) (*Table, []Member) {
	a := New(Config{Node: "a", Boot: ident.ID{99}, ResumeWindow: window, LimitBytes: 1 << 20})
	members := make([]Member, 30)
	for i := range members {
		name := fmt.Sprintf("n%02d", i)
		members[i] = Member{Node: name, Boot: ident.ID{1, byte(i)}, Address: name, Support: Supported}
	}
	a.SetMembers(0, members)
	a.SetOwn(0, services, false)
	return a, members
}

func TestStreamsToMembersThatNeverConfirmAreBounded(t *testing.T) {
	const repeats = maxRepeats * int(time.Minute/repeatTime)
	for name, test := range map[string]struct {
		services []Service
		asking   bool
		first    int
	}{
		"silent members":                   {nil, false, 0},
		"members that ask for a long page": {numbered(300), true, 30},
	} {
		a, members := among(test.services)
		streams, reached := 0, map[string]bool{}
		for now := time.Duration(0); now < time.Minute; now += 100 * time.Millisecond {
			for _, m := range members {
				if test.asking && now%maxRetryPause == 0 {
					a.Receive(now, &Message{Node: m.Node, From: m.Boot, To: a.cfg.Boot, Ask: true})
				}
			}
			for _, s := range a.Step(now).Sends {
				if s.Message.Packet() == nil {
					streams++
					reached[s.Address] = true
				}
			}
		}
		if streams != test.first+repeats || len(reached) != len(members) {
			t.Errorf("%s: %d streams went to %d members in a minute, want %d to all", name, streams, len(reached), test.first+repeats)
		}
	}
}

func TestAnAnsweredStreamMakesRoomForTheNextAtOnce(t *testing.T) {
	a, members := among(nil)
	answered := 0
	for now := time.Duration(0); now < time.Second; now += time.Millisecond {
		for _, s := range a.Step(now).Sends {
			if m := s.Message; m.Stream {
				answered++
				from := Member{Node: s.Address, Boot: m.To}
				a.Receive(now, &Message{Node: from.Node, From: from.Boot, To: m.From, Version: 1, Holds: m.Version, Updates: wholePage(from, 1, false)})
			}
		}
	}
	if answered != len(members) || !a.UpToDate() {
		t.Errorf("%d of %d members that get no packets were reached", answered, len(members))
	}
}
