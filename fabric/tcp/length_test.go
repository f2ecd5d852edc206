package tcp

import (
	"errors"
	"testing"

	"github.com/seamgate/seamgate/fabric"
)

func TestCheckedLengthsAreFrozen(t *testing.T) {
	for length, want := range map[uint32]uint32{5: 0xfff40005, MaxMessageBytes: 0xf7fb0400} {
		if got := withCheck(length); got != want {
			t.Errorf("length %d is sent as %08x, want %08x", length, got, want)
		}
	}
}

func TestEveryFlippedBitOfEveryCheckedLengthShows(t *testing.T) {
	for length := 1; length <= MaxMessageBytes; length++ {
		prefix := withCheck(uint32(length))
		if got, err := parseLength(prefix, true); got != length {
			t.Fatalf("length %d arrives as %d, %v", length, got, err)
		}
		for bit := range 32 {
			if flipped := prefix ^ 1<<bit; withCheck(flipped&(1<<lengthBits-1)) == flipped {
				t.Fatalf("bit %d of length %d passes", bit, length)
			}
		}
	}
	if _, err := parseLength(withCheck(5)^0x100, true); !errors.Is(err, fabric.ErrLengthCheck) {
		t.Errorf("a length that grew gave %v", err)
	}
	if _, err := parseLength(withCheck(MaxMessageBytes+1), true); !errors.Is(err, ErrFraming) {
		t.Errorf("a length above the limit gave %v", err)
	}
}
