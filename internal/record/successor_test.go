package record

import (
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
)

func TestAnAcceptThatTheLeaverGaveBeforeItLeftIsNoSuccessor(t *testing.T) {
	leaver, next := ident.ID{1}, ident.ID{2}
	for name, c := range map[string]struct {
		acceptor     ident.ID
		openedBefore bool
		want         time.Duration
	}{
		"the leaver's late accept":       {leaver, true, time.Minute},
		"the leaver serves again":        {leaver, false, 0},
		"the successor, of an old open":  {next, true, 0},
		"the successor, of a later open": {next, false, 0},
	} {
		var s Successor
		departures := s.Departures()
		if s.expect(leaver, time.Minute); !c.openedBefore {
			departures = s.Departures()
		}
		if s.Arrived(c.acceptor, departures); s.Until() != c.want {
			t.Errorf("%s: a successor is expected until %v, want %v", name, s.Until(), c.want)
		}
	}
}
