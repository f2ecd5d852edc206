package channel

import (
	"encoding/hex"
	"net/netip"
	"testing"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

func TestTheBytesOfAClientsAddress(t *testing.T) {
	terms := Terms{Client: netip.MustParseAddrPort("10.0.0.7:258"), Dialled: netip.MustParseAddrPort("[::1]:5432")}
	const want = "1506" + "0a000007" + "0102" + "1612" + "00000000000000000000000000000001" + "1538"
	if got := hex.EncodeToString(terms.Append(nil)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	terms.Target.Service, terms.Channel = "pg", ident.New()
	if got, err := ParseTerms(terms.Append(nil)); err != nil || got != terms {
		t.Errorf("read %+v and %v, want %+v", got, err, terms)
	}
	for _, length := range []int{0, 1, 2, 5, 7, 17, 19} {
		if got, err := ParseTerms(tagged.Bytes(terms.Append(nil), tagClient, make([]byte, length))); err != nil || got.Client.IsValid() {
			t.Errorf("a field of %d bytes gave %v and %v", length, got.Client, err)
		}
	}
}
