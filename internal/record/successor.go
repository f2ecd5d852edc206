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
}

// Until returns how long, in the endpoint's time, a new channel should go on
// asking for the service although no gateway knows it.
func (s *Successor) Until() time.Duration { return s.until }

// expect hears of one departure once for each channel. A late one must not
// have callers wait for a successor that has come already.
func (s *Successor) expect(leaver ident.ID, until time.Duration) {
	if leaver != s.leaver || s.until != 0 {
		s.leaver, s.until = leaver, until
	}
}

// Arrived says that instance has accepted a new channel.
func (s *Successor) Arrived(instance ident.ID) {
	if s.until = 0; instance == s.leaver {
		s.leaver = ident.ID{} // it serves the name again, and can leave again
	}
}
