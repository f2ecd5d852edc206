package shm

import (
	"bytes"
	"encoding/hex"
	"io"
	"strings"
	"testing"
)

// Released libraries depend on every byte in this file.

func unhex(tb testing.TB, text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	must(tb, err)
	return b
}

const goldenGreeting = "5345414d53484d0a 00000001 00080000 00010400"

func TestTheClientsGreetingIsFrozen(t *testing.T) {
	a, b := connPair(t)
	must(t, b.CloseWrite())
	if _, err := Client(t.Context(), a, Options{}); err == nil {
		t.Fatal("got a link from a server that said nothing")
	}
	got, err := io.ReadAll(b)
	must(t, err)
	if !bytes.Equal(got, unhex(t, goldenGreeting)) {
		t.Fatalf("greeting is %x", got)
	}
}

func TestTheServerAnswersWithTheMostThatBothAccept(t *testing.T) {
	for name, c := range map[string]struct{ hello, answer string }{
		"the same":        {goldenGreeting, goldenGreeting},
		"from the future": {"5345414d53484d0a 00000009 40000000 00100000", goldenGreeting},
		"smaller":         {"5345414d53484d0a 00000001 00010000 00002000", "5345414d53484d0a 00000001 00010000 00002000"},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := connPair(t)
			_, err := a.Write(unhex(t, c.hello))
			must(t, err)
			l, err := Server(t.Context(), b, Options{})
			must(t, err)
			l.Free()
			got, err := io.ReadAll(a)
			must(t, err)
			if !bytes.Equal(got, unhex(t, c.answer)) {
				t.Fatalf("answer is %x", got)
			}
		})
	}
}

func TestTheLayoutIsFrozen(t *testing.T) {
	client, server := testPair(t, Options{RingBytes: 65536})
	pass := func(from, to *link, message []byte) {
		send(t, from, message)
		expect(t, to, message)
	}
	pass(client, server, []byte("hello"))
	pass(client, server, []byte("eight by"))
	pass(server, client, make([]byte, 32760))
	pass(server, client, make([]byte, 32000))
	send(t, server, bytes.Repeat([]byte("w"), 1000))
	client.in.readerAsleep.Store(1)
	client.out.writerAsleep.Store(1)

	want := make([]byte, 4096+2*65536)
	for offset, text := range map[int]string{
		0:                    "2000000000000000",
		128:                  "2000000000000000",
		384:                  "01000000",
		512:                  "f003010000000000",
		640:                  "08fd000000000000",
		768:                  "01000000",
		4096:                 "05000000 00000000 68656c6c6f000000 08000000 00000000 6569676874206279",
		4096 + 65536:         "e8030000 00000000" + strings.Repeat("77", 1000),
		4096 + 65536 + 32768: "007d0000",
		4096 + 65536 + 64776: "ffffffff",
	} {
		copy(want[offset:], unhex(t, text))
	}
	if len(client.segment) != len(want) || MemoryBytes(Options{RingBytes: 65536}) != len(want) {
		t.Fatalf("the segment has %d bytes, want %d", len(client.segment), len(want))
	}
	for i, b := range client.segment {
		if b != want[i] {
			t.Fatalf("byte %d is %#x, want %#x", i, b, want[i])
		}
	}
}
