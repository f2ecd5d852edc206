package record

import (
	"time"

	"github.com/seamgate/seamgate/internal/ident"
)

// Successor remembers that a target's instance has left and said that another
// will come. A gateway notes that too, but forgets it if its run directory is
// wiped. The zero value expects nobody.
type Successor struct {
	leaver ident.ID
	until  time.Duration
	// departures counts the instances that have left.
	departures uint64
}

// Departures is to be noted when a channel is opened, for Arrived.
func (s *Successor) Departures() uint64 { return s.departures }

// Until returns how long, in the endpoint's time, a new channel should go on
// asking for the service although no gateway knows it.
func (s *Successor) Until() time.Duration { return s.until }

// expect hears of one departure once for each channel. A late one must not
// have callers wait for a successor that has come already.
func (s *Successor) expect(leaver ident.ID, until time.Duration) {
	if leaver != s.leaver {
		s.departures++
	}
	if leaver != s.leaver || s.until != 0 {
		s.leaver, s.until = leaver, until
	}
}

// Arrived says that instance has accepted a channel that was opened after so many departures.
func (s *Successor) Arrived(instance ident.ID, departures uint64) {
	if instance == s.leaver && departures != s.departures {
		return // it accepted before it left, and the news on another channel was faster
	}
	if s.until = 0; instance == s.leaver {
		s.leaver = ident.ID{} // it serves the name again, and can leave again
	}
}
