package negotiate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/seamgate/seamgate/internal/tagged"
)

// Cause sorts refusals. The numbers are on the wire.
type Cause uint8

// The causes. One that this build does not know arrives as CauseOther.
const (
	CauseOther     Cause = 1
	CauseCluster   Cause = 2
	CauseWire      Cause = 3
	CauseRelease   Cause = 4
	CauseKey       Cause = 5
	CauseNameTaken Cause = 6
	CauseRole      Cause = 7
	CauseLimit     Cause = 8
)

var causeNames = map[Cause]string{
	CauseOther: "other", CauseCluster: "cluster", CauseWire: "wire", CauseRelease: "release",
	CauseKey: "key", CauseNameTaken: "name taken", CauseRole: "role", CauseLimit: "limit",
}

func (c Cause) String() string { return causeNames[knownCause(uint64(c))] }

func knownCause(number uint64) Cause {
	if c := Cause(number); uint64(c) == number && causeNames[c] != "" {
		return c
	}
	return CauseOther
}

// maxTextBytes bounds a refusal's text; the rest is cut off.
const maxTextBytes = 2 << 10

// Refusal is a deliberate no, as opposed to a link that failed. Both ends of
// the handshake get one.
type Refusal struct {
	Cause Cause
	// Peer is what the other end said about itself.
	Peer Identity
	// Authentic says that the peer proved the key, or that this end asks for
	// none. Otherwise Peer is a stranger's claim: log it, but do not act on it.
	Authentic bool
	// Unproven says that a byte that changed on the way may have caused the refusal,
	// as when neither TLS nor a key protects the handshake. Act on it only if it repeats.
	Unproven bool
	// ByPeer says that only the other end objected.
	ByPeer bool
	// Text names both sides and the remedy, and is safe to print.
	Text string
}

func (r *Refusal) Error() string { return r.Text }

// NameTaken is the refusal for Config.Admit to return when newcomer claims the
// node name under which incumbent still answers.
func NameTaken(incumbent, newcomer Identity) *Refusal {
	return refuse(CauseNameTaken, "the node name %s is taken by %s, which still answers: give %s another --name, or stop the first",
		incumbent.Node, incumbent.boot(), newcomer.boot())
}

// refuse takes its arguments as fmt.Sprintf does.
func refuse(cause Cause, format string, args ...any) *Refusal {
	return &Refusal{Cause: cause, Text: cleanText(fmt.Sprintf(format, args...))}
}

// notAdmitted turns an error from Config.Admit into a refusal.
func notAdmitted(self, peer Identity, err error) *Refusal {
	cause := CauseOther
	if r, ok := errors.AsType[*Refusal](err); ok {
		cause = knownCause(uint64(r.Cause))
	}
	return refuse(cause, "%s refuses %s: %v", self.name(), peer.name(), err)
}

func cleanText(text string) string {
	text = tagged.Printable(text)
	if len(text) > maxTextBytes {
		text = strings.ToValidUTF8(text[:maxTextBytes], "")
	}
	return text
}
