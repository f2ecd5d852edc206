package ident

import (
	"strings"
	"testing"
)

func TestAnIDSurvivesPrinting(t *testing.T) {
	id := New()
	if parsed, err := Parse(id.String()); err != nil || parsed != id || id.IsZero() || id == New() {
		t.Fatalf("%v came back as %v, %v", id, parsed, err)
	}
	for _, text := range []string{"", id.Short(), id.String() + "00", strings.Repeat("g", 32)} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q passed for an id", text)
		}
	}
}

func TestABadTargetIsToldWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "the service name is empty",
		"kv@":                               "the node name is empty",
		"kv@a@b":                            `holds '@'`,
		"k\x1bv":                            `holds '\x1b'`,
		"kv@é":                              "use letters, digits",
		strings.Repeat("x", MaxNameBytes+1): "use at most 128",
	} {
		if _, err := ParseTarget(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAGoodTargetSurvivesPrinting(t *testing.T) {
	for _, want := range []Target{{Service: "kv"}, {Service: "A-z_0.9", Node: strings.Repeat("n", MaxNameBytes)}} {
		if got, err := ParseTarget(want.String()); err != nil || got != want {
			t.Errorf("%v came back as %v, %v", want, got, err)
		}
	}
}
