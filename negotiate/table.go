package negotiate

import (
	"github.com/seamgate/seamgate/compat"
	v1 "github.com/seamgate/seamgate/compat/v1"
	v2 "github.com/seamgate/seamgate/compat/v2"
)

// adapters is every wire version of this build, in rising order with no gap.
var adapters = []compat.Adapter{
	v1.Adapter{},
	v2.Adapter{},
}
