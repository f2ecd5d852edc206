package record

// consumer takes the records that a parser finds.
type consumer interface {
	// admit returns where the body goes; nil discards it. If it returns false,
	// the parser stops at this record and asks again at the next feed.
	admit(h header) (body []byte, ok bool, err error)
	complete(h header, body []byte)
	// abort says that an admitted long record will not be completed.
	abort(h header)
}

// partial is a record whose body is arriving.
type partial struct {
	header
	body   []byte
	filled int
	active bool
}

// parser cuts a stream into records.
type parser struct {
	head        [headerBytes]byte
	headFilled  int
	short, long partial
	into        *partial // takes the next leftBytes
	leftBytes   int
	offset      uint64 // of the next byte in the stream
}

// feed returns how much of data it has used. A record that was not admitted
// may have nothing behind it, so an empty feed can make progress too.
func (p *parser) feed(data []byte, c consumer) (int, error) {
	used := 0
	for {
		if p.into == nil {
			n := copy(p.head[p.headFilled:], data[used:])
			used += n
			p.offset += uint64(n)
			if p.headFilled += n; p.headFilled < headerBytes {
				return used, nil
			}
			if ok, err := p.begin(c); !ok || err != nil {
				return used, err
			}
			p.headFilled = 0
			continue
		}
		r, n := p.into, min(p.leftBytes, len(data)-used)
		if r.body != nil {
			copy(r.body[r.filled:], data[used:used+n])
		}
		r.filled += n
		used += n
		p.offset += uint64(n)
		if p.leftBytes -= n; p.leftBytes > 0 {
			return used, nil
		}
		p.into = nil
		if r.filled == r.length {
			done := *r
			*r = partial{}
			c.complete(done.header, done.body)
		}
	}
}

func (p *parser) begin(c consumer) (bool, error) {
	h, err := parseHeader(&p.head)
	switch {
	case err != nil:
		return false, err
	case h.typ == typePiece && p.long.active && h.length <= p.long.length-p.long.filled:
		p.into, p.leftBytes = &p.long, h.length
		return true, nil
	case h.typ == typeAbort && p.long.active && h.length == 0:
		c.abort(p.long.header)
		p.long = partial{}
		return true, nil
	case h.typ == typePiece || h.typ == typeAbort || h.long() && p.long.active:
		return false, errUnexpected(h)
	}
	body, ok, err := c.admit(h)
	switch {
	case !ok || err != nil:
		return false, err
	case h.long():
		p.long = partial{header: h, body: body, active: true}
	default:
		p.short = partial{header: h, body: body, active: true}
		p.into, p.leftBytes = &p.short, h.length
	}
	return true, nil
}

// discard stops filling the body of the reply with that id.
func (p *parser) discard(id uint64) {
	for _, r := range [...]*partial{&p.short, &p.long} {
		if r.active && r.id == id {
			r.body = nil
		}
	}
}
