package peers

import (
	"errors"
	"time"

	"github.com/seamgate/seamgate/negotiate"
)

const (
	// rivalProbeTime bounds a probe of a rival, and rivalPause separates two.
	rivalProbeTime = 2 * time.Second
	rivalPause     = time.Second
)

// checkRival finds out whether a boot that gossip calls alive is there. Whoever
// answers under the node's name claims it.
func (t *Table) checkRival(p *peer, rival *boot) {
	rival.checking = true
	address, term := rival.Address, p.term
	t.probe(address, rivalProbeTime, func(answer negotiate.Identity, err error) {
		switch {
		case err != nil:
			t.rivalChecked(p, rival, "")
		case answer.Node != p.node || answer.Boot == t.self.Boot:
			t.rivalAnswered(p, rival, answer, nil)
		case t.overtaken(answer, term):
			t.rivalAnswered(p, rival, answer, errOvertaken)
		default:
			t.judge(&claim{newcomer: answer, answeredAt: address, decide: func(err error) { t.rivalAnswered(p, rival, answer, err) }})
		}
	})
}

func (t *Table) rivalAnswered(p *peer, rival *boot, answer negotiate.Identity, verdict error) {
	if errors.Is(verdict, errOvertaken) {
		rival.checking = false // and it is due again at once
		t.advance(p)
		return
	}
	outranks := ""
	if refusal, ok := errors.AsType[*negotiate.Refusal](verdict); ok {
		t.noteRefusal(refusal)
		if p.node == t.self.Node && answer.Uptime > t.self.Seniority+t.now {
			outranks = refusal.Text
		}
	}
	if answer.Boot != rival.Boot {
		p.dropRival(rival) // stale gossip: another boot has its address
	}
	t.rivalChecked(p, rival, outranks)
}

func (t *Table) rivalChecked(p *peer, rival *boot, outranks string) {
	rival.checking, rival.checkAt, rival.outranks = false, t.now+rivalPause, outranks
	t.advance(p)
}
