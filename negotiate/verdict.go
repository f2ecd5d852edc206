package negotiate

import (
	"errors"
	"fmt"
	"math"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/tagged"
)

const (
	tagVersion tagged.Tag = 1
	tagHello   tagged.Tag = 2
	tagCause   tagged.Tag = 3
	tagText    tagged.Tag = 4
)

// verdict is the second message of each end: a refusal, or else the chosen
// version and its hello. On a probe's link the hello is there, but empty.
type verdict struct {
	version compat.Version
	hello   []byte
	refusal *Refusal
}

func (v verdict) encode() []byte {
	if v.refusal != nil {
		return tagged.String(tagged.Uint(nil, tagCause, uint64(v.refusal.Cause)), tagText, v.refusal.Text)
	}
	return tagged.Bytes(tagged.Uint(nil, tagVersion, uint64(v.version)), tagHello, v.hello)
}

func parseVerdict(msg []byte) (verdict, error) {
	var (
		version, cause uint64
		hello          []byte
		hasHello       bool
		text           string
	)
	r := tagged.NewReader(msg)
	for r.Next() {
		switch r.Tag() {
		case tagVersion:
			version = r.Uint()
		case tagHello:
			hello, hasHello = r.Bytes(), true
		case tagCause:
			cause = r.Uint()
		case tagText:
			text = cleanText(r.Text())
		}
	}
	switch {
	case r.Err() != nil:
		return verdict{}, fmt.Errorf("in its verdict %w", r.Err())
	case cause != 0 && text != "":
		return verdict{refusal: &Refusal{Cause: knownCause(cause), Text: text, ByPeer: true}}, nil
	case cause != 0 || !hasHello || version > math.MaxUint16:
		return verdict{}, errors.New("its verdict is neither a hello nor a refusal")
	}
	return verdict{version: compat.Version(version), hello: hello}, nil
}
