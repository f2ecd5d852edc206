package peers

import (
	"fmt"
	"strings"

	"github.com/seamgate/seamgate/internal/ident"
)

func bootName(id ident.ID) string { return id.Short()[:2] }

func (s *script) printf(format string, args ...any) { // any: as for fmt
	if s.command.Cmd == "pass" {
		fmt.Fprintf(&s.out, "at %v: ", s.now)
	}
	// Messages name a boot by eight digits, of which a script uses two.
	s.out.WriteString(strings.ReplaceAll(fmt.Sprintf(format, args...), "000000", "") + "\n")
}

func (s *script) printActions() {
	for _, action := range s.table.Actions() {
		if w, ok := action.(Wake); ok {
			s.wakes = append(s.wakes, w)
		}
		s.printf("%s", describeAction(action))
	}
}

func describeAction(action Action) string {
	switch a := action.(type) {
	case Dial:
		return fmt.Sprintf("dial %d: %s at %s over %s", a.ID, bootName(a.Member.Boot), a.Member.Address, a.Transport)
	case CancelDial:
		return fmt.Sprintf("cancel dial %d", a.ID)
	case Probe:
		return fmt.Sprintf("probe %d: %s, within %v", a.ID, a.Address, a.Timeout)
	case Verdict:
		if a.Err == nil {
			return fmt.Sprintf("grant claim %d", a.Claim)
		}
		return fmt.Sprintf("deny claim %d: %v", a.Claim, a.Err)
	case CloseLink:
		return fmt.Sprintf("close link %d: %v", a.Link, a.Cause)
	case SendPing:
		return fmt.Sprintf("ping link %d, number %d", a.Link, a.Number)
	case Wake:
		return fmt.Sprintf("wake at %v", a.At)
	case Introduce:
		return "introduce " + a.Address
	case Adopted:
		if a.Previous.IsZero() {
			return "adopted " + bootName(a.Member.Boot)
		}
		return fmt.Sprintf("adopted %s in place of %s", bootName(a.Member.Boot), bootName(a.Previous))
	case Gone:
		return fmt.Sprintf("gone: %s is %s", bootName(a.Boot), a.State)
	case Refusal:
		return "count a refusal: " + a.Cause.String()
	case Linked:
		return fmt.Sprintf("linked to %s over %s", bootName(a.Link.Boot), a.Link.Transport)
	}
	return strings.TrimPrefix(fmt.Sprintf("%T %+[1]v", action), "peers.")
}

func (s *script) printRoute(r Route) {
	switch {
	case r.Link != 0:
		s.printf("use link %d", r.Link)
	case r.Wait:
		s.printf("wait: %s", r.Reason)
	default:
		s.printf("refuse: %s", r.Reason)
	}
}

func (s *script) printStatus() {
	for _, n := range s.table.Nodes() {
		line := fmt.Sprintf("%s is %s at %s", bootName(n.Boot), n.State, n.Address)
		if n.Active != 0 {
			line += fmt.Sprintf(", on link %d", n.Active)
		}
		if n.Problem != "" {
			line += ": " + n.Problem
		}
		s.printf("%s", line)
	}
	for _, stranger := range s.table.Strangers() {
		s.printf("stranger %s at %s", stranger.Node, stranger.Address)
	}
	s.printf("%+v", s.table.Load())
}
