package tcp

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"
)

type chopped struct {
	io.Reader
	pieceBytes int
}

func (c chopped) Read(p []byte) (int, error) { return c.Reader.Read(p[:min(len(p), c.pieceBytes)]) }

// FuzzFraming checks that however a stream is cut, Recv finds the same
// messages as a plain reading of the whole.
func FuzzFraming(f *testing.F) {
	largest := "\x00\x01\x04\x00" + strings.Repeat("0123456789", MaxMessageBytes/10)
	for _, pieceBytes := range []uint16{0, 4, 9999} {
		f.Add([]byte(goldenFrames+"\x00\x00\x00\x00"), pieceBytes)
		f.Add([]byte(goldenFrames+largest+goldenFrames+largest+"\x00\x00"), pieceBytes)
	}
	f.Fuzz(func(t *testing.T, stream []byte, pieceBytes uint16) {
		var want [][]byte
		for rest := stream; len(rest) >= 4; {
			length := int(binary.BigEndian.Uint32(rest))
			if length < 1 || length > min(MaxMessageBytes, len(rest)-4) {
				break
			}
			want, rest = append(want, rest[4:][:length]), rest[4+length:]
		}
		l := &link{inExtent: newExtent(Options{BufferBytes: maxFrameBytes}, 1), source: chopped{bytes.NewReader(stream), 1 + int(pieceBytes)}}
		// A link that has ended still reads on, and leaves its socket alone.
		l.cause.Store(&io.EOF)
		if got, _ := receiveAll(l); !slices.EqualFunc(got, want, bytes.Equal) || cap(l.in.buf) > maxFrameBytes {
			t.Fatalf("got %d messages in a buffer of %d bytes, want %d", len(got), cap(l.in.buf), len(want))
		}
	})
}
