package tagged

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/seamgate/seamgate/internal/ident"
)

func sample() []byte { return ID(Uint(String(nil, 1, "hi"), 200, 300), 3, ident.ID{15: 9}) }

func TestTheBytesOfAListNeverChange(t *testing.T) {
	const want = "01026869" + "c80102ac02" + "031000000000000000000000000000000009"
	if got := hex.EncodeToString(sample()); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if zeros := ID(Uint(String(nil, 1, ""), 2, 0), 3, ident.ID{}); len(zeros) != 0 {
		t.Fatalf("zero values were written: %x", zeros)
	}
}

func TestAListCutInsideAFieldIsAnError(t *testing.T) {
	list := sample()
	for n := range len(list) + 1 {
		r := NewReader(list[:n])
		fields := 0
		for r.Next() {
			fields++
		}
		if want := slices.Index([]int{0, 4, 9, 27}, n); (r.Err() == nil) != (want >= 0) || want >= 0 && fields != want {
			t.Errorf("%d bytes gave %d fields and %v", n, fields, r.Err())
		}
	}
}

func TestAFieldOfTheWrongShapeEndsTheList(t *testing.T) {
	for _, value := range [][]byte{{}, {0x80}, {1, 1}, bytes.Repeat([]byte{0xff}, 11)} {
		list := String(Bytes(nil, 1, value), 2, "next")
		if r := NewReader(list); !r.Next() || r.Uint() != 0 || r.Next() || r.Err() == nil {
			t.Errorf("%x passed for a number", value)
		}
		if r := NewReader(list); !r.Next() || !r.ID().IsZero() || r.Next() || r.Err() == nil {
			t.Errorf("%x passed for an id", value)
		}
	}
}

func FuzzFields(f *testing.F) {
	f.Add(sample())
	f.Add(String(nil, 1, "\x1b[2J\xff\u202e"))
	f.Add([]byte("\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, list []byte) {
		for r := NewReader(list); r.Next(); {
			again := NewReader(Bytes(nil, r.Tag(), r.Bytes()))
			if !again.Next() || again.Tag() != r.Tag() || !bytes.Equal(again.Bytes(), r.Bytes()) || again.Next() {
				t.Fatalf("field %d does not survive rewriting", r.Tag())
			}
			if strings.ContainsFunc(r.Text(), func(c rune) bool { return !unicode.IsPrint(c) }) {
				t.Fatalf("%q is not safe to print", r.Text())
			}
			_, _ = again.Uint(), again.ID()
		}
	})
}
