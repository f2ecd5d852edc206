package handover

import "fmt"

// The formats that this build speaks. The old process picks the highest shared.
const (
	FormatMin = 1
	FormatMax = 1
)

// Kind says what a message is.
type Kind uint16

// The kinds, in the order of a takeover. Refusal can replace any before Go, and Advance may come before Freeze.
const (
	KindHello Kind = iota + 1
	KindOffer
	KindListener
	KindFreeze
	KindEndpoint
	KindSockets
	KindReady
	KindGo
	KindReleased
	KindServing
	KindRefusal
	KindAdvance
)

var kinds = map[Kind]struct {
	name string
	make func() Message
}{
	KindHello:    {"HELLO", func() Message { return new(Hello) }},
	KindOffer:    {"OFFER", func() Message { return new(Offer) }},
	KindListener: {"LISTENER", func() Message { return new(Listener) }},
	KindFreeze:   {"FREEZE", func() Message { return new(Freeze) }},
	KindEndpoint: {"ENDPOINT", func() Message { return new(Endpoint) }},
	KindSockets:  {"SOCKETS", func() Message { return new(Sockets) }},
	KindReady:    {"READY", func() Message { return new(Ready) }},
	KindGo:       {"GO", func() Message { return new(Go) }},
	KindReleased: {"RELEASED", func() Message { return new(Released) }},
	KindServing:  {"SERVING", func() Message { return new(Serving) }},
	KindRefusal:  {"REFUSAL", func() Message { return new(Refusal) }},
	KindAdvance:  {"ADVANCE", func() Message { return new(Advance) }},
}

// String returns the name that the specification uses.
func (k Kind) String() string {
	if known, ok := kinds[k]; ok {
		return known.name
	}
	return fmt.Sprintf("message %d", uint16(k))
}

func (k Kind) message() Message {
	if known, ok := kinds[k]; ok {
		return known.make()
	}
	return nil
}

// Message is a pointer to one of this package's message types.
type Message interface {
	record
	Kind() Kind
}

// Hello is the new process's first word.
type Hello struct {
	FormatMin, FormatMax int
	Release              string
	// Check asks for an Offer without descriptors, and is over at Ready.
	Check bool
}

func (*Hello) Kind() Kind { return KindHello }

func (h *Hello) fields(c *codec) {
	c.int(1, &h.FormatMin)
	c.int(2, &h.FormatMax)
	c.string(3, &h.Release)
	c.bool(4, &h.Check)
}

// Format returns the format to use with the sender of h.
func (h *Hello) Format() (int, error) {
	format := min(h.FormatMax, FormatMax)
	if format < max(h.FormatMin, FormatMin) {
		return 0, fmt.Errorf("the new binary speaks handover formats %d-%d, the running one %d-%d: "+
			"go through a release that speaks both, or stop and start the gateway", h.FormatMin, h.FormatMax, FormatMin, FormatMax)
	}
	return format, nil
}

// Advance asks for the quiet sockets before the pause, and from the old process ends them.
type Advance struct{}

func (*Advance) Kind() Kind    { return KindAdvance }
func (*Advance) fields(*codec) {}

// Freeze says that the new process has done all that it can do beforehand.
type Freeze struct{}

func (*Freeze) Kind() Kind    { return KindFreeze }
func (*Freeze) fields(*codec) {}

// Ready says that the new process can take over.
type Ready struct {
	// Journals says that it has a journal, and will put that in the place of the old one.
	Journals bool
}

func (*Ready) Kind() Kind        { return KindReady }
func (r *Ready) fields(c *codec) { c.bool(1, &r.Journals) }

// Go is the decision: the connections belong to the new process.
type Go struct {
	// Parent is the pipe to a former gateway that stays behind as PID 1.
	Parent Descriptor
}

func (*Go) Kind() Kind        { return KindGo }
func (g *Go) fields(c *codec) { c.descriptor(1, &g.Parent) }

// Released says that the old process has left gossip and the listeners alone.
type Released struct{}

func (*Released) Kind() Kind    { return KindReleased }
func (*Released) fields(*codec) {}

// Serving says that the new process is a running gateway.
type Serving struct{ Boot string }

func (*Serving) Kind() Kind        { return KindServing }
func (s *Serving) fields(c *codec) { c.string(1, &s.Boot) }

// Refusal ends a takeover from either side, and is an error.
type Refusal struct{ Reason string }

func (*Refusal) Kind() Kind        { return KindRefusal }
func (r *Refusal) fields(c *codec) { c.string(1, &r.Reason) }
