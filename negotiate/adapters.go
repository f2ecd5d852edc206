package negotiate

import (
	"slices"

	"github.com/seamgate/seamgate/compat"
)

// Adapters returns every wire version of this build, the lowest first.
func Adapters() []compat.Adapter { return slices.Clone(adapters) }
