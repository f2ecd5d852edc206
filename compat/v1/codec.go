package v1

import "github.com/seamgate/seamgate/compat"

type codec struct {
	credit credit
	// decoded is lent to the sink; a local variable would escape to the heap.
	decoded compat.Frame
}

func (c *codec) Write(out compat.Output, f *compat.Frame) bool {
	if f.Kind == 0 || f.Kind != compat.Data && len(f.Payload) > compat.MaxControlBytes {
		panic("wire 1: a frame has no kind, or more payload than its kind allows")
	}
	// Replies take what room there is first: the peer's progress hangs on them.
	c.Flush(out)
	for c.credit.mayRequest() {
		payloadBytes := min(len(f.Payload), maxPayloadBytes)
		size := messageBytes(payloadBytes)
		msg := out.Reserve(size)
		if msg == nil {
			break
		}
		piece, last := *f, payloadBytes == len(f.Payload)
		if !last {
			piece = f.Cut(payloadBytes)
		}
		putMessage(msg[:size], request, c.credit.nextRequest(), &piece)
		out.Commit(size)
		if last {
			return true
		}
	}
	return false
}

func (c *codec) Flush(out compat.Output) {
	for c.credit.owesReply() {
		msg := out.Reserve(headerBytes)
		if msg == nil {
			return
		}
		putMessage(msg[:headerBytes], reply, c.credit.nextReply(), &compat.Frame{})
		out.Commit(headerBytes)
	}
}

func (c *codec) Decode(msg []byte, sink compat.Sink) error {
	// The link's memory may be unmapped while the codec is still reachable.
	defer func() { c.decoded.Payload = nil }()
	typ, sequence, err := parseMessage(msg, &c.decoded)
	if err != nil {
		return err
	}
	if typ == reply {
		return c.credit.receiveReply(sequence)
	}
	if err := c.credit.receiveRequest(sequence); err != nil {
		return err
	}
	sink.Frame(&c.decoded)
	return nil
}

func (c *codec) Reposted() { c.credit.reposted() }
