package negotiate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/seamgate/seamgate/compat"
)

// Range is the wire versions from Min to Max.
type Range struct {
	Min compat.Version `json:"min"`
	Max compat.Version `json:"max"`
}

// Supported returns the versions that this build speaks.
func Supported() Range {
	return Range{Min: adapters[0].Version(), Max: adapters[len(adapters)-1].Version()}
}

// ParseRange reads a version or a range, such as "1", "v2" or "1-2". It refuses
// a version that this build lacks.
func ParseRange(text string) (Range, error) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	low, lowOK := parseVersion(first)
	high, highOK := parseVersion(last)
	if !lowOK || !highOK {
		return Range{}, fmt.Errorf("%q is not a wire version or a range of them: write it like %s", text, Supported())
	}
	r := Range{Min: low, Max: high}
	if err := r.checkSupported(); err != nil {
		return Range{}, err
	}
	return r, nil
}

func parseVersion(text string) (compat.Version, bool) {
	n, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "v"), 10, 16)
	return compat.Version(n), err == nil
}

func (r Range) checkSupported() error {
	if r.Min > r.Max {
		return fmt.Errorf("the wire range %s runs backwards: write %s", r, Range{Min: r.Max, Max: r.Min})
	}
	if all := Supported(); r.Min < all.Min || r.Max > all.Max {
		return fmt.Errorf("this build speaks wire %s, not wire %s: choose within %s, or run another release", all, r, all)
	}
	return nil
}

// String returns the range as ParseRange reads it.
func (r Range) String() string {
	if r.Min == r.Max {
		return strconv.Itoa(int(r.Min))
	}
	return fmt.Sprintf("%d-%d", r.Min, r.Max)
}

// Overlaps reports whether the two ranges share a version.
func (r Range) Overlaps(other Range) bool {
	return max(r.Min, other.Min, 1) <= min(r.Max, other.Max)
}

// orSupported gives an unset range its default.
func (r Range) orSupported() Range {
	if r == (Range{}) {
		return Supported()
	}
	return r
}

// offer lists the versions of this build that lie in r.
func (r Range) offer() []compat.Version {
	var versions []compat.Version
	for _, adapter := range adapters {
		if v := adapter.Version(); r.Min <= v && v <= r.Max {
			versions = append(versions, v)
		}
	}
	return versions
}

// choose returns the adapter of the highest version in both offers, or nil.
func choose(own, peer []compat.Version) compat.Adapter {
	for _, adapter := range slices.Backward(adapters) {
		if v := adapter.Version(); slices.Contains(own, v) && slices.Contains(peer, v) {
			return adapter
		}
	}
	return nil
}
