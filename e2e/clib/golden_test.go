package clib

import (
	"encoding/hex"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/compat/compattest"
	v2 "github.com/seamgate/seamgate/compat/v2"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/listing"
)

// internal/record checks the line "call", since it does not export its header.
func TestLong_BothLibrariesHaveTheGoldenBytes(t *testing.T) {
	t.Parallel()
	path := harness.Root(t) + "/libseamgate/test/golden.txt"
	harness.Output(t, exec.Command(program(t, "test/golden"), path))
	golden, err := os.ReadFile(path)
	noError(t, err)

	a, b := compattest.Connect(t, v2.Adapter{}, compattest.Smallest, compattest.Smallest)
	a.Write(&compat.Frame{Kind: compat.Data, Flags: compat.Fin, Path: 3, Offset: 0x0102, Limit: 0x010000, Payload: []byte("hello")})
	a.Write(&compat.Frame{Kind: compat.Ping, Offset: 1 << 48})
	a.Flush()
	for name, got := range map[string][]byte{
		"message": b.Inbox[0],
		"terms": (&channel.Terms{
			Target: ident.Target{Service: "kv", Node: "b"}, Instance: ident.ID{1}, Channel: ident.ID{2}, Token: ident.ID{3},
			Generation: 300, Kind: channel.Records, RecordMin: 1, RecordMax: 2, Origin: "a", ResumeWindow: time.Minute,
		}).Append(nil),
		"terms-with-proofs": (&channel.Terms{
			Target: ident.Target{Service: "kv"}, Channel: ident.ID{2}, Opener: ident.ID{4},
			InstanceProof: channel.Proof{File: ident.ID{5}, Boot: ident.ID{6}}, OpenerProof: channel.Proof{Forwarder: true},
			Caller: "a", Depth: 3, FromHandler: true, Inquiry: true, OneWay: true, Choosing: true,
		}).Append(nil),
		"gone":       channel.GoneFrame(0, "hi").Payload,
		"no-service": channel.NoWayFrame(0, channel.NoRoute, channel.NoService, "").Payload,
		"offer":      control.Service{Name: "kv", Epoch: 2, File: ident.ID{7}, Exclusive: true}.Frame(compat.Offer).Payload,
		"offered":    control.Service{Name: "kv", Refusal: "no", Code: control.Stale}.Frame(compat.Offered).Payload,
		"introduce":  control.Introduction{Peer: ident.ID{1}}.Frame().Payload,
		"introduced": control.Introduction{Peer: ident.ID{1}, Ticket: ident.ID{2}, Asked: true}.Frame().Payload,
		"follow":     control.Follow{Service: "kv", Number: 3, Renewal: true}.Frame().Payload,
		"listing":    control.Listing{Service: "kv", Number: 3, Nodes: listing.Listing{{Node: "a"}, {Node: "b", State: listing.Draining}}}.Frames()[0].Payload,
	} {
		if line := name + " " + hex.EncodeToString(got); !strings.Contains(string(golden), "\n"+line+"\n") {
			t.Errorf("Go writes a line that the file does not have: %s", line)
		}
	}
}
