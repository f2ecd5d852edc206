package negotiate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// MaxMessageBytes bounds each of the four messages of a handshake. A longer one
// ends the link.
const MaxMessageBytes = 8 << 10

const (
	magic       = "SEAMGATE"
	lengthBytes = 2
	nonceBytes  = 32
)

const (
	tagNonce        tagged.Tag = 1
	tagFingerprint  tagged.Tag = 2 // once for each key, in order
	tagAddress      tagged.Tag = 3
	tagUptime       tagged.Tag = 4
	tagResumeWindow tagged.Tag = 5
	tagCapabilities tagged.Tag = 6
)

var (
	errNotSeamgate   = errors.New("it does not speak Seamgate: check the address")
	errShortPreamble = errors.New("its preamble is cut short")
)

// preamble is the first message of each end.
type preamble struct {
	Identity
	versions     []compat.Version
	nonce        [nonceBytes]byte
	fingerprints []string
	capabilities Capabilities
}

// encode puts the fields in last after all others.
func (p *preamble) encode(last []byte) ([]byte, error) {
	if len(p.Release) > math.MaxUint8 {
		return nil, fmt.Errorf("the release name has %d bytes: use at most %d", len(p.Release), math.MaxUint8)
	}
	b := append([]byte(magic), 0, 0, byte(p.Role))
	b = append(append(b, byte(len(p.Cluster))), p.Cluster...)
	b = append(append(b, byte(len(p.Node))), p.Node...)
	b = append(b, p.Boot[:]...)
	b = append(append(b, byte(len(p.Release))), p.Release...)
	b = append(b, byte(len(p.versions)))
	for _, v := range p.versions {
		b = binary.BigEndian.AppendUint16(b, uint16(v))
	}
	b = tagged.Bytes(b, tagNonce, p.nonce[:])
	for _, fingerprint := range p.fingerprints {
		b = tagged.String(b, tagFingerprint, fingerprint)
	}
	b = tagged.String(b, tagAddress, p.Address)
	b = tagged.Uint(b, tagUptime, uint64(max(p.Uptime, 0)))
	b = tagged.Uint(b, tagResumeWindow, uint64(max(p.ResumeWindow, 0)))
	if field := p.capabilities.encode(); len(field) > 0 {
		b = tagged.Bytes(b, tagCapabilities, field)
	}
	b = append(b, last...)
	if len(b) > MaxMessageBytes {
		return nil, fmt.Errorf("the preamble has %d bytes, above the limit of %d: advertise a shorter address", len(b), MaxMessageBytes)
	}
	binary.BigEndian.PutUint16(b[len(magic):], uint16(len(b)))
	return b, nil
}

func parsePreamble(msg []byte) (*preamble, error) {
	if !bytes.HasPrefix(msg, []byte(magic)) {
		return nil, errNotSeamgate
	}
	c := cursor{rest: msg[len(magic):]}
	if size := int(binary.BigEndian.Uint16(c.take(lengthBytes))); size != len(msg) {
		return nil, fmt.Errorf("its preamble has %d bytes and claims %d", len(msg), size)
	}
	p := &preamble{}
	p.Role = Role(c.take(1)[0])
	p.Cluster = c.text()
	p.Node = c.text()
	p.Boot = ident.ID(c.take(len(p.Boot)))
	p.Release = tagged.Printable(c.text())
	for range c.take(1)[0] {
		p.versions = append(p.versions, compat.Version(binary.BigEndian.Uint16(c.take(2))))
	}
	if c.short {
		return nil, errShortPreamble
	}
	if len(p.versions) > 0 {
		p.Wire = Range{Min: slices.Min(p.versions), Max: slices.Max(p.versions)}
	}
	if err := p.checkNames(); err != nil {
		return nil, fmt.Errorf("in its preamble %w", err)
	}
	if err := p.parseFields(c.rest); err != nil {
		return nil, fmt.Errorf("in its preamble %w", err)
	}
	return p, nil
}

func (p *preamble) parseFields(list []byte) error {
	var nonce []byte
	r := tagged.NewReader(list)
	for r.Next() {
		switch r.Tag() {
		case tagNonce:
			nonce = r.Bytes()
		case tagFingerprint:
			p.fingerprints = append(p.fingerprints, r.Text())
		case tagAddress:
			p.Address = r.Text()
		case tagUptime:
			p.Uptime = time.Duration(min(r.Uint(), math.MaxInt64))
		case tagCapabilities:
			p.capabilities = parseCapabilities(r.Bytes())
		case tagResumeWindow:
			p.ResumeWindow = time.Duration(min(r.Uint(), math.MaxInt64))
		}
	}
	if err := r.Err(); err != nil {
		return err
	}
	if len(nonce) != nonceBytes {
		return fmt.Errorf("the nonce has %d bytes, not %d", len(nonce), nonceBytes)
	}
	p.nonce = [nonceBytes]byte(nonce)
	return nil
}

// cursor reads the fixed part of a preamble. Past the end it yields zeros.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(sizeBytes int) []byte {
	if sizeBytes > len(c.rest) {
		c.rest, c.short = nil, true
		return make([]byte, sizeBytes)
	}
	taken := c.rest[:sizeBytes]
	c.rest = c.rest[sizeBytes:]
	return taken
}

func (c *cursor) text() string { return string(c.take(int(c.take(1)[0]))) }
