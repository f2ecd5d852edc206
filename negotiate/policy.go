package negotiate

import (
	"fmt"
	"strings"

	version "github.com/hashicorp/go-version"
)

// Policy fences off releases of peer gateways. The zero Policy admits all.
//
// A release is judged by its three numbers alone: 1.2.0-rc1, v1.2.0-4-gabc and
// 1.2.0+dirty all count as 1.2.0. One without such numbers, like "(devel)" or a
// commit hash, cannot be shown to comply, so only the zero Policy admits it.
type Policy struct {
	text        string
	constraints version.Constraints
}

// ParsePolicy reads comparisons that must all hold, such as ">= 0.2, != 0.3.1".
// A missing number is zero. Blank text gives the zero Policy.
func ParsePolicy(constraint string) (Policy, error) {
	text := strings.Join(strings.Fields(constraint), " ")
	if text == "" {
		return Policy{}, nil
	}
	constraints, err := version.NewConstraint(text)
	if err != nil {
		return Policy{}, fmt.Errorf(`%q is not a release constraint: join comparisons (=, !=, <, <=, >, >=, ~>) with commas, like ">= 0.2, != 0.3.1"`, text)
	}
	for _, c := range constraints {
		// Against bare numbers, "!= 0.3.1-rc1" would silently fence off nothing.
		if c.Prerelease() {
			return Policy{}, fmt.Errorf("the release constraint %q has a suffix, but releases are compared by their numbers alone: leave it out", strings.TrimSpace(c.String()))
		}
	}
	return Policy{text: text, constraints: constraints}, nil
}

// String returns the constraint as ParsePolicy reads it.
func (p Policy) String() string { return p.text }

// Admits reports whether a peer may run that release.
func (p Policy) Admits(release string) bool {
	if len(p.constraints) == 0 {
		return true
	}
	v, err := version.NewSemver(release)
	// A commit hash of digits alone would pass for a very high major version.
	numbers, _, _ := strings.Cut(release, "-")
	return err == nil && strings.Contains(numbers, ".") && p.constraints.Check(v.Core())
}
