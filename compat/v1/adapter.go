package v1

import "github.com/seamgate/seamgate/compat"

// Adapter is wire 1.
type Adapter struct{}

// Version implements compat.Adapter.
func (Adapter) Version() compat.Version { return 1 }

// Hello implements compat.Adapter.
func (Adapter) Hello(local compat.Limits) []byte { return newHello(local).append(nil) }

// Start implements compat.Adapter.
func (Adapter) Start(local compat.Limits, peerHello []byte) (compat.Codec, error) {
	peer, err := parseHello(peerHello)
	if err != nil {
		return nil, err
	}
	own := newHello(local)
	c := &codec{}
	c.credit.sendWindow = min(own.requested, peer.granted)
	c.credit.receiveWindow = min(own.granted, peer.requested)
	return c, nil
}
