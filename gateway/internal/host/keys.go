package host

import (
	"context"
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/bounded"
	"github.com/seamgate/seamgate/internal/keyring"
)

// FileTime bounds the reading of a key file or a configuration, whose file system may hang.
const FileTime = 5 * time.Second

// LoadKeys is keyring.Load, and gives up after FileTime.
func LoadKeys(ctx context.Context, path string) (*keyring.Ring, error) {
	// The message has no path, which by mistake may be a key.
	return bounded.Call(ctx, FileTime, "the key file", func() (*keyring.Ring, error) { return keyring.Load(path) }, nil)
}

// CheckKeys finds that the next gateway would not hold the keys that this one does.
func CheckKeys(ctx context.Context, path string, held *keyring.Ring) (p Problems) {
	if path == "" || held == nil {
		return nil
	}
	// It has a subject of its own, so that its calls that are stuck refuse no reload.
	inFile, err := bounded.Call(ctx, FileTime, path, func() (*keyring.Ring, error) { return keyring.Load(path) }, nil)
	if err != nil {
		p.Warn("the next start, takeover or reload would fail (%v): restore the key file", err)
	} else if !slices.Equal(inFile.Fingerprints(), held.Fingerprints()) {
		p.Warn("the key file %s holds %v, and the gateway %v: run `seamgate reload`, or restore the file", path, inFile.Fingerprints(), held.Fingerprints())
	}
	return p
}
