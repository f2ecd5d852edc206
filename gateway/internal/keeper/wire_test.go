package keeper

import (
	"bytes"
	"encoding/hex"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/loglimit"
	"github.com/seamgate/seamgate/internal/tagged"
)

// Keepers and gateways of different releases exchange these bytes: rows may be added, never changed.
var golden = []struct {
	hex string
	message
}{
	{"53474b5000010000", message{kind: kindTake}},
	{"53474b50000200050303e0d403", message{kind: kindBegin, window: time.Minute}},
	{"53474b50000300140209736f636b657420316601076a6f75726e616c", message{kind: kindChange, releases: []string{"socket 1f"}, holds: []string{"journal"}}},
	{"53474b5000040003040107", message{kind: kindPrune, round: 7}},
	{"53474b50000500070401070502ac02", message{kind: kindHolding, round: 7, count: 300}},
	{"53474b500006000406026e6f", message{kind: kindProblem, text: "no"}},
}

func wirePair(t *testing.T) (ends [2]*wire) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	for i, fd := range fds {
		ends[i] = &wire{fd: fd, peer: new(unix.Ucred), control: make([]byte, unix.CmsgSpace(4*maxDescriptors))}
		t.Cleanup(ends[i].close)
	}
	return ends
}

// arriving returns a connection on which data comes with count descriptors, and then the end.
func arriving(t *testing.T, data []byte, count int) *wire {
	ends := wirePair(t)
	var rights []byte
	if count > 0 {
		rights = unix.UnixRights(slices.Repeat([]int{ends[0].fd}, count)...)
	}
	if len(data) > 0 {
		must(t, unix.Sendmsg(ends[0].fd, data, rights, nil, 0))
	}
	ends[0].interrupt()
	return ends[1]
}

func TestMessagesAreFrozen(t *testing.T) {
	newDir(t)
	for _, g := range golden {
		if got := hex.EncodeToString(g.append(nil)); got != g.hex {
			t.Errorf("kind %d is written as %s, want %s", g.kind, got, g.hex)
		}
		frozen, err := hex.DecodeString(g.hex)
		must(t, err)
		later := tagged.String(bytes.Clone(frozen), 900, "later")
		later[headerBytes-1] = byte(len(later) - headerBytes)
		for _, data := range [][]byte{frozen, later} {
			if got, err := arriving(t, data, 0).receive(); err != nil || !reflect.DeepEqual(*got, g.message) {
				t.Errorf("%x reads as %+v, %v", data, got, err)
			}
		}
		for n := range frozen {
			if _, err := arriving(t, frozen[:n], 1).receive(); err != io.EOF { //nolint:errorlint // It is not wrapped.
				t.Errorf("%x reads with %v, want EOF", frozen[:n], err)
			}
		}
	}
}

// Whatever a keeper is sent, it leaks nothing and can pass on exactly what it holds.
// Whatever a gateway is answered, it leaks nothing either.
func FuzzMessages(f *testing.F) {
	var all []byte
	for _, g := range golden {
		f.Add(g.append(nil), uint8(2))
		all = g.append(all)
	}
	f.Add(all, uint8(1))
	f.Add([]byte("SGKP\x00\x03\x00\x05\x01\x00\x01\x01a"), uint8(2)) // an empty name
	f.Add((&message{kind: kindChange, holds: []string{"a", "a", strings.Repeat("n", 60000)}}).append(nil), uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, count uint8) {
		newDir(t)
		data, count = data[:min(len(data), 64<<10)], min(count, maxDescriptors)
		k := &keeper{log: zap.NewNop(), warner: loglimit.NewWarner(zap.NewNop()), held: make(map[string]held)}
		defer k.releaseAll()
		if k.converse(arriving(t, data, int(count))) == nil {
			t.Error("the conversation ended with no cause")
		}

		ends, taken := wirePair(t), make(map[string]int)
		var giver sync.WaitGroup
		giver.Go(func() { k.giveAll(ends[0]); ends[0].interrupt() })
		err := take(ends[1], taken)
		giver.Wait()
		if err != nil || !slices.Equal(slices.Sorted(maps.Keys(taken)), slices.Sorted(maps.Keys(k.held))) {
			t.Errorf("of %d descriptors, %d are passed on: %v", len(k.held), len(taken), err)
		}
		_ = take(arriving(t, data, int(count)), taken)
		closeAll(slices.Collect(maps.Values(taken)))
	})
}
