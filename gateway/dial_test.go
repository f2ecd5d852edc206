package gateway

import (
	"testing"
	"testing/synctest"

	"github.com/seamgate/seamgate/fabric"
)

func TestALinkWaitsOnlyForADialThatWouldReplaceIt(t *testing.T) {
	for name, test := range map[string]struct {
		node      string
		transport fabric.Transport
		waits     bool
	}{
		"this end's dial wins":   {"c", fabric.TCP, true},
		"the far end's wins":     {"a", fabric.TCP, false},
		"another transport":      {"c", fabric.Shm, false},
		"a node that is unknown": {"d", fabric.TCP, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			over, admitted := make(chan struct{}), make(chan struct{}, 1)
			g := &Gateway{cfg: Config{Name: "b"}, peers: make(map[string]*peer)}
			for _, node := range []string{"a", "c"} {
				g.peerOf(node).attemptOver(fabric.TCP).over = over
			}
			go func() {
				g.awaitOwnDial(test.node, test.transport)
				admitted <- struct{}{}
			}()
			if synctest.Wait(); (len(admitted) == 0) != test.waits {
				t.Errorf("%s: the link waits: %v", name, !test.waits)
			}
			close(over)
			if synctest.Wait(); len(admitted) == 0 {
				t.Errorf("%s: the link waits for a dial that has ended", name)
			}
		})
	}
}
