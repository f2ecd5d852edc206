package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/display"
	"github.com/seamgate/seamgate/internal/admin"
)

// Level says how much a finding matters.
type Level string

// The levels. Every one but OK comes with a remedy.
const (
	OK Level = "ok"
	// Note is something that the gateway does without, such as RDMA.
	Note    Level = "note"
	Warning Level = "warning"
	// Failure keeps the gateway from starting, or from reaching a node or a backend.
	Failure Level = "failure"
)

// Finding is the outcome of a check. Its text may come from a peer.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
}

// Report is what `seamgate doctor --json` prints.
type Report struct {
	Findings admin.List[Finding] `json:"findings"`
}

// Count returns how many findings have that level.
func (r *Report) Count(level Level) (n int) {
	for _, f := range r.Findings {
		if f.Level == level {
			n++
		}
	}
	return n
}

// Write shows the report to a person.
func (r *Report) Write(w io.Writer) {
	for _, f := range r.Findings {
		fmt.Fprintf(w, "%-8s %-12s %s\n", f.Level, f.Check, display.Text(f.Detail))
		if f.Remedy != "" {
			fmt.Fprintf(w, "%21s remedy: %s\n", "", display.Text(f.Remedy))
		}
	}
}

func (r *Report) ok(check, format string, args ...any) { // any: as for fmt
	r.add(check, OK, fmt.Sprintf(format, args...), "")
}

func (r *Report) add(check string, level Level, detail, remedy string) {
	r.Findings = append(r.Findings, Finding{check, level, detail, remedy})
}

// addMessage adds a message of the gateway's, which ends in a colon and a remedy.
func (r *Report) addMessage(check string, level Level, text string) {
	detail, remedy := text, "see the gateway's log"
	if cut := strings.LastIndex(text, ": "); cut >= 0 {
		detail, remedy = text[:cut], text[cut+len(": "):]
	}
	r.add(check, level, detail, remedy)
}

// BadSettings is the report on settings that a gateway would refuse.
func BadSettings(err error) Report {
	var r Report
	for line := range strings.Lines(err.Error()) {
		r.add("settings", Failure, strings.TrimSpace(line), "mend that setting, and run the doctor again for the other checks")
	}
	return r
}
