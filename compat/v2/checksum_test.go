package v2

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/compat/compattest"
)

// checksummed is wire 2 on a link that nothing else protects.
type checksummed struct{ Adapter }

// Hello puts the features first, since the contract wants every prefix to be invalid.
func (a checksummed) Hello(local compat.Limits) []byte {
	return append(hello{optionalFeatures: featureChecksum}.append(nil), a.Adapter.Hello(local)...)
}

func (a checksummed) Start(local compat.Limits, peerHello []byte) (compat.Codec, error) {
	local.Checksum = true
	started, err := a.Adapter.Start(local, peerHello)
	if err == nil {
		started.(*codec).Seed(testHandshake)
	}
	return started, err
}

// testHandshake is the standard input for testing a CRC. Its CRC32C is e3069283.
var testHandshake = [][]byte{[]byte("12"), []byte("345"), []byte("67"), []byte("89")}

func TestContractHoldsWithTheChecksum(t *testing.T) { compattest.Run(t, checksummed{}) }
func BenchmarkChecksummedCodec(b *testing.B)        { compattest.Benchmark(b, checksummed{}) }

func TestChecksummedBytesAreFrozen(t *testing.T) {
	a, b := compattest.Connect(t, checksummed{}, compattest.Smallest, compattest.Smallest)
	a.Write(&compat.Frame{Kind: compat.Data, Flags: compat.Fin, Path: 3, Offset: 0x0102, Limit: 0x010000, Payload: []byte("hello")})
	a.Flush()
	a.Write(&compat.Frame{Kind: compat.Data})
	a.Flush()
	got := slices.Concat([][]byte{Adapter{}.Hello(compat.Limits{Receives: 64, MaxMessageBytes: 64 << 10, Checksum: true}), new(codec).Seed(testHandshake)}, b.Inbox)
	b.Receive()
	b.Flush()
	got = append(got, a.Inbox...)
	for i, want := range []string{
		"01 01 40  02 03 808004  03 01 01",
		"839206e3",
		"0400  01 01 1116 03 0201 000001 05 68656c6c6f  cf4a3713",
		"0400  01 00 0000  22600a3d",
		"0600  661b1924",
	} {
		if !bytes.Equal(got[i], unhex(t, want)) {
			t.Errorf("got %x, want %s", got[i], want)
		}
	}
}

func TestTheChecksumIsUsedOnlyIfBothEndsAsk(t *testing.T) {
	plain, asking := compattest.Roomy, compattest.Roomy
	asking.Checksum = true
	for _, ends := range [][2]compat.Limits{{plain, plain}, {plain, asking}, {asking, plain}, {asking, asking}} {
		c, err := Adapter{}.Start(ends[0], Adapter{}.Hello(ends[1]))
		if err != nil || c.(*codec).Checksummed() != (ends[0].Checksum && ends[1].Checksum) {
			t.Errorf("%+v: %+v, %v", ends, c, err)
		}
	}
	required := hello{window: minWindow, messageBytes: minMessageBytes, requiredFeatures: featureChecksum}.append(nil)
	if c, err := (Adapter{}).Start(asking, required); err != nil || !c.(*codec).Checksummed() {
		t.Errorf("required and offered: %+v, %v", c, err)
	}
	if _, err := (Adapter{}).Start(plain, required); err == nil {
		t.Error("a peer that requires the checksum got a link without it")
	}
}

func TestAChangedCutOrMisplacedMessageYieldsNoFrame(t *testing.T) {
	a, b := compattest.Connect(t, checksummed{}, compattest.Smallest, compattest.Smallest)
	for range 2 {
		a.Write(&compat.Frame{Kind: compat.Data, Path: 3, Payload: []byte("hello")})
		a.Flush()
	}
	first := b.Inbox[0]
	wrong := [][]byte{b.Inbox[1]}
	for bit := range 8 * len(first) {
		flipped := bytes.Clone(first)
		flipped[bit/8] ^= 1 << (bit % 8)
		wrong = append(wrong, flipped, first[:bit/8])
	}
	for _, msg := range wrong {
		_, fresh := compattest.Connect(t, checksummed{}, compattest.Smallest, compattest.Smallest)
		if err := fresh.Codec.Decode(msg, fresh); !errors.Is(err, compat.ErrChecksum) || len(fresh.Frames) > 0 {
			t.Fatalf("%x in place of %x gave %v and %v", msg, first, fresh.Frames, err)
		}
	}
}

// borrower fills in its loans only at Commit, so the checksum cannot have read them there.
type borrower struct {
	*compattest.End
	open  []byte
	loans map[int][]byte
	count int
}

func (b *borrower) Reserve(sizeBytes int) []byte {
	b.open, b.loans = b.End.Reserve(sizeBytes), map[int][]byte{}
	return b.open
}

func (b *borrower) Borrow(offsetBytes int, p []byte) bool {
	if len(p) < 100 {
		return false
	}
	b.loans[offsetBytes] = p
	b.count++
	return true
}

func (b *borrower) Commit(sizeBytes int) {
	for offsetBytes, p := range b.loans {
		copy(b.open[offsetBytes:], p)
	}
	b.End.Commit(sizeBytes)
}

func TestPayloadsAreStillSentFromWhereTheyLie(t *testing.T) {
	a, b := compattest.Connect(t, checksummed{}, compattest.Roomy, compattest.Roomy)
	out := &borrower{End: a}
	for _, sizeBytes := range []int{5, 1000, 2000, 0, 100 << 10, 7} {
		a.Codec.Write(out, &compat.Frame{Kind: compat.Data, Payload: bytes.Repeat([]byte{byte(sizeBytes)}, sizeBytes)})
	}
	a.Codec.Flush(out)
	if b.Receive(); out.count != 4 || len(b.Frames) != 7 {
		t.Errorf("%d payloads were borrowed, and %d frames arrived", out.count, len(b.Frames))
	}
}
