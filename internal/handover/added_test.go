package handover

import (
	"encoding/hex"
	"reflect"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// Released binaries read and write these bytes: rows may be added, never changed.
func TestFieldsAddedAfterTheFirstReleaseAreFrozen(t *testing.T) {
	terms := channel.Terms{Target: ident.Target{Service: "db"}, Channel: ident.ID{6}, Kind: channel.Stream}
	for _, c := range []struct {
		golden string
		m      Message
	}{
		{"5347484f0007000000000003010101", &Ready{Journals: true}},
		{"5347484f0005000100000003040101", &Endpoint{Journal: Describe(7)}},
		{"5347484f000200000000001714056e616d65731e0e3132372e302e302e313a37343730", &Offer{Catalogue: []byte("names"), OwnAddress: "127.0.0.1:7470"}},
		{"5347484f000500000000001f021d09068080808080200a023a310b01020c01030d01010e01010f03696c6c", &Endpoint{Routes: []Route{{
			LastFailure: time.UnixMilli(1 << 40), Bound: ":1", SentBytes: 2, ReceivedBytes: 3, Removed: true, ProxyProtocol: true, Unfit: "ill",
		}}}},
		{"5347484f000600010000002a01280701050802e8070901010a0101101902026462041006000000000000000000000000000000070102", &Sockets{[]Socket{{ID: 5, Age: time.Second, Failed: Describe(8), Aborted: true, Channel: channel.State{Terms: terms}}}}},
		{"5347484f00020000000000031f0101", &Offer{Advances: true}},
		{"5347484f000500000000000a05030101050503010106", &Endpoint{Outdated: []Outdated{{5}, {6}}}},
	} {
		encoded, fds := Encode(c.m)
		if got := hex.EncodeToString(encoded); got != c.golden {
			t.Errorf("%s is written as %s", c.golden, got)
		} else if got, err := decode(c.m.Kind(), encoded[headerBytes:], fds); err != nil || !reflect.DeepEqual(got, c.m) {
			t.Errorf("%v reads as %+v, %v", c.m.Kind(), got, err)
		}
	}
}
