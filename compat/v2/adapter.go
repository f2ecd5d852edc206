package v2

import "github.com/seamgate/seamgate/compat"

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
	c := &codec{messageBytes: int(min(own.messageBytes, peer.messageBytes))}
	c.credit.start(count(own.window), count(peer.window), 0)
	return c, nil
}
