package journal

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// audit takes events of one lane, each written as "WHO KIND NUMBER".
func audit(t *testing.T, script string) *Audit {
	t.Helper()
	var a Audit
	for step := range strings.SplitSeq(script, ",") {
		e := Event{Lane: "lane"}
		if _, err := fmt.Sscan(step, &e.Who, &e.Kind, &e.Last); err != nil {
			t.Fatal(err)
		}
		e.First = e.Last
		a.Add(e)
	}
	return &a
}

func TestTheAuditFindsEachKindOfFault(t *testing.T) {
	for script, want := range map[string]string{
		"old began 1, old ended 1, new began 1":                   "repeated",
		"old began 1, c failed 1, new began 1":                    "repeated",
		"old began 2, old ended 2, new began 1":                   "reordered",
		"old began 1, new began 2":                                "still ran at old",
		"c succeeded 1":                                           "lost",
		"old began 1, c succeeded 1":                              "lost",
		"old began 1, c not-delivered 1":                          "ran at old",
		"c not-delivered 1, new began 1":                          "never would",
		"old began 1, old ended 1, c succeeded 1, new began 2":    "",
		"old began 1, c failed 1, c not-delivered 2, new began 3": "",
	} {
		if err := audit(t, script).Faults(); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}

func TestTheAuditSeesTwoInstancesRunAtOnce(t *testing.T) {
	if got := audit(t, "old began 1, old began 2, old ended 1, new began 3").Overlap; got == nil || got.Who != "new" {
		t.Errorf("the overlap is %v, want the new instance's handler", got)
	}
	if got := audit(t, "old began 1, old ended 1, new began 2").Overlap; got != nil {
		t.Errorf("the overlap is %v, want none", got)
	}
}

func TestAnEventIsReadOnceItsLineIsWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	w, err := NewWriter(path, "c")
	if err == nil {
		err = w.Write(Event{Kind: Failed, Lane: "lane", First: 3, Last: 9, Detail: "two\nlines\tand a tab"})
	}
	line, _ := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var grown bytes.Buffer
	var got []Event
	r := NewReader(&grown)
	for _, b := range line {
		grown.WriteByte(b)
		events, err := r.More()
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, events...)
	}
	if want := []Event{{"c", Failed, "lane", 3, 9, "two; lines\tand a tab"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
