package channel

import (
	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/tagged"
)

// DetachCode says why a path ended. An unknown code means Broken.
type DetachCode uint64

const (
	// Broken is a path that failed, or could not be made yet. Try again.
	Broken DetachCode = 0
	// Shed is a path that a relay dropped for overload. Back off, then resume.
	Shed DetachCode = 1
	// NoRoute is a gateway's last word on an Open. For a Resume it means Broken.
	NoRoute DetachCode = 2
)

// EndCode says why a channel ended. An unknown code means Aborted.
type EndCode uint64

const (
	// Aborted is an end in mid-stream.
	Aborted EndCode = 0
	// Finished says that both streams arrived whole.
	Finished EndCode = 1
	// Closed says that the endpoint has no more use for the channel, and will
	// never act on bytes past the frame's Ack.
	Closed EndCode = 2
	// Refused answers an Open that will not be accepted.
	Refused EndCode = 3
	// Unknown answers a Resume of a channel that the endpoint does not have.
	Unknown EndCode = 4
	// Expired says that the resume window ended.
	Expired EndCode = 5
)

// Cause sorts a gateway's reasons for having no way. Zero is any other.
type Cause uint64

// The causes that a program can tell apart.
const (
	NoService Cause = 1
	NoNode    Cause = 2
)

// Ending is how a channel ended.
type Ending struct {
	Code EndCode
	Text string
	// ReachBytes is how much of this end's stream the far endpoint can ever act
	// on. What lies beyond was certainly not delivered.
	ReachBytes uint64
	// Cause is why the last path could not be made, if the channel ended for that.
	Cause Cause
	// Gone says that the far end of the channel certainly exists no more.
	Gone bool
}

const (
	tagCode   tagged.Tag = 1
	tagText   tagged.Tag = 2
	tagGone   tagged.Tag = 3
	tagCause  tagged.Tag = 4
	tagMissed tagged.Tag = 5

	maxTextBytes = 1 << 10
)

// DetachFrame returns a frame that ends a path.
func DetachFrame(path uint64, code DetachCode, text string) *compat.Frame {
	return noticeFrame(compat.Detach, path, uint64(code), text)
}

// EndFrame returns a frame that ends a channel.
func EndFrame(path uint64, code EndCode, text string) *compat.Frame {
	return noticeFrame(compat.End, path, uint64(code), text)
}

// NoWayFrame is a gateway's DetachFrame for a request that it cannot route.
func NoWayFrame(path uint64, code DetachCode, cause Cause, text string) *compat.Frame {
	f := DetachFrame(path, code, text)
	f.Payload = tagged.Uint(f.Payload, tagCause, uint64(cause))
	return f
}

// GoneFrame ends a channel whose far end certainly exists no more. It is an End
// Unknown, which release 0.1.0 obeys too. A gateway may send it, with proof.
func GoneFrame(path uint64, text string) *compat.Frame {
	f := EndFrame(path, Unknown, text)
	f.Payload = tagged.Flag(f.Payload, tagGone, true)
	return f
}

// IsGone reports whether f is a GoneFrame.
func IsGone(f *compat.Frame) bool { return f.Kind == compat.End && parseNotice(f.Payload).gone }

// MissedFrame answers an inquiry: the opener has no accept, and the asker's can no longer reach it.
func MissedFrame(path uint64) *compat.Frame {
	f := DetachFrame(path, Broken, "the accept did not arrive")
	f.Payload = tagged.Flag(f.Payload, tagMissed, true)
	return f
}

// IsMissed reports whether f is a MissedFrame.
func IsMissed(f *compat.Frame) bool { return f.Kind == compat.Detach && parseNotice(f.Payload).missed }

// ParseDetach reads the payload of a Detach frame.
func ParseDetach(payload []byte) (DetachCode, string) {
	n := parseNotice(payload)
	return DetachCode(n.code), n.text
}

func noticeFrame(kind compat.Kind, path, code uint64, text string) *compat.Frame {
	payload := tagged.Uint(nil, tagCode, code)
	payload = tagged.String(payload, tagText, text[:min(len(text), maxTextBytes)])
	return &compat.Frame{Kind: kind, Path: path, Payload: payload}
}

// notice is the payload of a Detach or an End.
type notice struct {
	code   uint64
	text   string
	cause  Cause
	gone   bool
	missed bool
}

// parseNotice reads what it can: the zero code is the safe reading of both
// kinds of notice.
func parseNotice(payload []byte) (n notice) {
	for r := tagged.NewReader(payload); r.Next(); {
		switch r.Tag() {
		case tagCode:
			n.code = r.Uint()
		case tagText:
			n.text = r.Text()
		case tagGone:
			n.gone = r.Flag()
		case tagMissed:
			n.missed = r.Flag()
		case tagCause:
			n.cause = Cause(r.Uint())
		}
	}
	return n
}
