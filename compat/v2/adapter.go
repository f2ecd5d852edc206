package v2

import (
	"fmt"

	"github.com/seamgate/seamgate/compat"
)

// Adapter is wire 2.
type Adapter struct{}

// Version implements compat.Adapter.
func (Adapter) Version() compat.Version { return 2 }

// Hello implements compat.Adapter.
func (Adapter) Hello(local compat.Limits) []byte { return newHello(local).append(nil) }

// Start implements compat.Adapter.
func (Adapter) Start(local compat.Limits, peerHello []byte) (compat.Codec, error) {
	peer, err := parseHello(peerHello)
	if err != nil {
		return nil, err
	}
	own := newHello(local)
	if declined := peer.requiredFeatures &^ own.features(); declined != 0 {
		return nil, fmt.Errorf("wire 2: the hello requires features %#x, which this end does not use on this link", declined)
	}
	c := &codec{messageBytes: int(min(own.messageBytes, peer.messageBytes))}
	if own.features()&peer.features()&featureChecksum != 0 {
		c.trailerBytes = checksumBytes
	}
	c.credit.start(count(own.window), count(peer.window), 0)
	return c, nil
}
