//go:build !(rc && cgo && linux)

package rc

import "testing"

func TestABuildWithoutRCSaysHowToGetOne(t *testing.T) {
	_, err := Open(DefaultConfig())
	wantError(t, err, "not in this build", "libibverbs-dev", "make build")
}
