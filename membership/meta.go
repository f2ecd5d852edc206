package membership

import (
	"fmt"
	"math"

	"github.com/hashicorp/memberlist"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// The tags of gossip metadata. A number is never reused.
const (
	tagRelease        tagged.Tag = 1
	tagWireMin        tagged.Tag = 2
	tagWireMax        tagged.Tag = 3
	tagTransport      tagged.Tag = 4
	tagShmPath        tagged.Tag = 5
	tagRCAddress      tagged.Tag = 6
	tagPeerReleases   tagged.Tag = 7
	tagKeyFingerprint tagged.Tag = 8
	tagLeaving        tagged.Tag = 9
	tagCatalogue      tagged.Tag = 10
)

const (
	leavingFieldBytes = 3
	// metaRoomBytes keeps space for markLeaving: memberlist panics past its limit.
	metaRoomBytes = memberlist.MetaMaxSize - leavingFieldBytes
)

// encodeMeta returns the member's metadata, and names the optional fields for
// which there was no room. Node, Boot and Address travel outside it.
func encodeMeta(m Member) (meta []byte, omitted []string, err error) {
	if err := checkMeta(m); err != nil {
		return nil, nil, err
	}
	meta = tagged.String(meta, tagRelease, m.Release)
	meta = tagged.Uint(meta, tagWireMin, uint64(m.WireMin))
	meta = tagged.Uint(meta, tagWireMax, uint64(m.WireMax))
	meta = appendEach(meta, tagTransport, m.Transports)
	meta = tagged.Flag(meta, tagCatalogue, m.Catalogue)
	if len(meta) > metaRoomBytes {
		return nil, nil, fmt.Errorf("the release and the transports take %d bytes and gossip carries %d: shorten the release",
			len(meta), metaRoomBytes)
	}
	for _, optional := range []struct {
		name   string
		fields []byte
	}{
		{"shm path", tagged.String(nil, tagShmPath, m.ShmPath)},
		{"rc address", tagged.String(nil, tagRCAddress, m.RCAddress)},
		{"peer releases", tagged.String(nil, tagPeerReleases, m.PeerReleases)},
		{"key fingerprints", appendEach(nil, tagKeyFingerprint, m.KeyFingerprints)},
	} {
		if len(meta)+len(optional.fields) > metaRoomBytes {
			omitted = append(omitted, optional.name)
			continue
		}
		meta = append(meta, optional.fields...)
	}
	return meta, omitted, nil
}

func appendEach(list []byte, tag tagged.Tag, values []string) []byte {
	for _, value := range values {
		list = tagged.String(list, tag, value)
	}
	return list
}

// markLeaving returns a copy of meta that says goodbye.
func markLeaving(meta []byte) []byte {
	return tagged.Uint(meta[:len(meta):len(meta)], tagLeaving, 1)
}

// parseMeta is the inverse of encodeMeta and markLeaving.
func parseMeta(meta []byte) (m Member, leaving bool, err error) {
	if len(meta) > memberlist.MetaMaxSize {
		return Member{}, false, fmt.Errorf("the metadata has %d bytes, over the limit of %d", len(meta), memberlist.MetaMaxSize)
	}
	var wireMin, wireMax uint64
	fields := tagged.NewReader(meta)
	for fields.Next() {
		switch fields.Tag() {
		case tagRelease:
			m.Release = fields.Text()
		case tagWireMin:
			wireMin = fields.Uint()
		case tagWireMax:
			wireMax = fields.Uint()
		case tagTransport:
			m.Transports = append(m.Transports, fields.Text())
		case tagShmPath:
			m.ShmPath = fields.Text()
		case tagRCAddress:
			m.RCAddress = fields.Text()
		case tagPeerReleases:
			m.PeerReleases = fields.Text()
		case tagKeyFingerprint:
			m.KeyFingerprints = append(m.KeyFingerprints, fields.Text())
		case tagCatalogue:
			m.Catalogue = fields.Flag()
		case tagLeaving:
			leaving = fields.Uint() != 0
		}
	}
	if err := fields.Err(); err != nil {
		return Member{}, false, fmt.Errorf("bad metadata: %w", err)
	}
	if max(wireMin, wireMax) > math.MaxUint16 {
		return Member{}, false, fmt.Errorf("bad metadata: wire versions end at %d", math.MaxUint16)
	}
	m.WireMin, m.WireMax = uint16(wireMin), uint16(wireMax)
	if err := checkMeta(m); err != nil {
		return Member{}, false, fmt.Errorf("bad metadata: %w", err)
	}
	return m, leaving, nil
}

func checkMeta(m Member) error {
	if m.WireMin > m.WireMax {
		return fmt.Errorf("the wire range %d-%d is backwards", m.WireMin, m.WireMax)
	}
	for _, name := range m.Transports {
		if err := ident.CheckName("transport", name); err != nil {
			return err
		}
	}
	for _, fingerprint := range m.KeyFingerprints {
		if err := ident.CheckName("key fingerprint", fingerprint); err != nil {
			return err
		}
	}
	return nil
}
