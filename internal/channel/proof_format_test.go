package channel

import (
	"encoding/hex"
	"testing"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// zeros is the rest of an id whose first byte is set.
const zeros = "000000000000000000000000000000"

func TestTheBytesOfProofsAndOfTheCallerNeverChange(t *testing.T) {
	terms := Terms{
		Target: ident.Target{Service: "kv"}, Channel: ident.ID{2}, Opener: ident.ID{4},
		InstanceProof: Proof{File: ident.ID{5}, Boot: ident.ID{6}}, OpenerProof: Proof{Forwarder: true},
		Caller: "a", Depth: 3, FromHandler: true, Inquiry: true, OneWay: true,
	}
	want := "02026b76" + "041002" + zeros + "0c1004" + zeros + "0d24" + "011005" + zeros + "021006" + zeros + "0e03" + "030101" +
		"0f0161" + "100103" + "110101" + "120101" + "130101"
	list := terms.Append(nil)
	if got := hex.EncodeToString(list); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
	terms.Caller = "b"
	if got, err := ParseTerms(AppendCaller(list, "b")); err != nil || got != terms {
		t.Fatalf("with a gateway's caller, read back as %+v, %v", got, err)
	}
}

func TestAProofThatIsCutShortProvesNothing(t *testing.T) {
	file := tagged.ID(nil, tagProofFile, ident.ID{5})
	proof := tagged.ID(file, tagProofBoot, ident.ID{6})
	for n := len(file) + 1; n < len(proof); n++ {
		if got, err := ParseTerms(tagged.Bytes(sampleTerms.Append(nil), tagInstanceProof, proof[:n])); err != nil || got != sampleTerms {
			t.Errorf("%d bytes gave %+v, %v", n, got.InstanceProof, err)
		}
	}
}

func TestTheBytesOfAGatewaysNoticesNeverChange(t *testing.T) {
	gone := GoneFrame(3, "hi")
	for want, payload := range map[string][]byte{
		"010104" + "02026869" + "030101": gone.Payload,
		"010102" + "040101":              NoWayFrame(3, NoRoute, NoService, "").Payload,
		"040102":                         NoWayFrame(3, Broken, NoNode, "").Payload,
	} {
		if got := hex.EncodeToString(payload); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if gone.Kind != 6 || !IsGone(gone) || IsGone(EndFrame(3, Unknown, "hi")) {
		t.Errorf("only End Unknown with its flag is gone: %+v", gone)
	}
}
