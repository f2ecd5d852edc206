package mesh

import (
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/negotiate"
)

// integrityOf names what keeps a link's bytes from changing unnoticed.
func integrityOf(info fabric.Info, result negotiate.Result) string {
	switch {
	case info.Transport == fabric.Shm:
		return admin.IntegrityLocal
	case info.Encrypted:
		return admin.IntegrityTLS
	case result.Capabilities.Has(negotiate.Checksum):
		return admin.IntegrityCRC32C
	}
	return admin.IntegrityNone
}

// corruption counts and logs err, if it says that bytes changed on the way from a
// node or an address, and reports whether it does.
func (r *reporter) corruption(from string, err error) bool {
	if !negotiate.Corrupted(err) {
		return false
	}
	r.checksumErrors.Add(1)
	r.warner.Warn("bytes changed on the way, so a link was dropped", from,
		"from "+from+": "+err.Error()+": nothing wrong was delivered; if it goes on, check the NICs, cables, switches and memory between the two")
	return true
}
