package v2

import (
	"fmt"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/tagged"
)

const (
	tagWindow           tagged.Tag = 1
	tagMessageBytes     tagged.Tag = 2
	tagOptionalFeatures tagged.Tag = 3
	tagRequiredFeatures tagged.Tag = 4
)

const (
	minWindow = 4
	// maxWindow is a quarter of a count's range, so that a limit that fell can
	// be told from one that rose.
	maxWindow       = 1 << 14
	minMessageBytes = 8 << 10

	featureChecksum uint64 = 1 << 0
	// knownFeatures has a bit for each feature of this build.
	knownFeatures = featureChecksum
)

type hello struct {
	// window is how many messages the peer may have in flight.
	window       uint64
	messageBytes uint64
	// A feature is in use if both ends name it in either set. A peer that does
	// not know a required one must refuse the link.
	optionalFeatures, requiredFeatures uint64
}

func newHello(local compat.Limits) hello {
	h := hello{window: uint64(min(local.Receives, maxWindow)), messageBytes: uint64(local.MaxMessageBytes)}
	if local.Checksum {
		h.optionalFeatures |= featureChecksum
	}
	return h
}

func (h hello) features() uint64 { return h.optionalFeatures | h.requiredFeatures }

func (h hello) append(b []byte) []byte {
	b = tagged.Uint(b, tagWindow, h.window)
	b = tagged.Uint(b, tagMessageBytes, h.messageBytes)
	b = tagged.Uint(b, tagOptionalFeatures, h.optionalFeatures)
	return tagged.Uint(b, tagRequiredFeatures, h.requiredFeatures)
}

func parseHello(b []byte) (hello, error) {
	var h hello
	r := tagged.NewReader(b)
	for r.Next() {
		switch r.Tag() {
		case tagWindow:
			h.window = r.Uint()
		case tagMessageBytes:
			h.messageBytes = r.Uint()
		case tagOptionalFeatures:
			h.optionalFeatures = r.Uint()
		case tagRequiredFeatures:
			h.requiredFeatures = r.Uint()
		}
	}
	switch {
	case r.Err() != nil:
		return hello{}, fmt.Errorf("wire 2: in the hello %w", r.Err())
	case h.window < minWindow || h.window > maxWindow:
		return hello{}, fmt.Errorf("wire 2: the hello's window is %d, not %d to %d", h.window, minWindow, maxWindow)
	case h.messageBytes < minMessageBytes:
		return hello{}, fmt.Errorf("wire 2: the hello's message size is %d bytes, below %d", h.messageBytes, minMessageBytes)
	case h.requiredFeatures&^knownFeatures != 0:
		return hello{}, fmt.Errorf("wire 2: the hello requires features %#x, which are unknown", h.requiredFeatures&^knownFeatures)
	}
	return h, nil
}
