package negotiate

import "github.com/seamgate/seamgate/compat"

// Build.WithoutChecksum adds this file to package negotiate.
func init() {
	for i, adapter := range adapters {
		adapters[i] = withoutChecksum{adapter}
	}
}

type withoutChecksum struct{ compat.Adapter }

func (a withoutChecksum) Hello(local compat.Limits) []byte {
	local.Checksum = false
	return a.Adapter.Hello(local)
}

func (a withoutChecksum) Start(local compat.Limits, peerHello []byte) (compat.Codec, error) {
	local.Checksum = false
	return a.Adapter.Start(local, peerHello)
}
