package httpapi

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/seamgate/seamgate/internal/admin"
)

// backendsKeepTime is how long one probe of the backends answers all who ask. The
// port has no authentication, so a request must not cost a connection to each.
const backendsKeepTime = time.Second

// backendsCheck is the last probe of the exposed backends.
type backendsCheck struct {
	probe func() []admin.Probe

	mu      sync.Mutex // held during a probe; only other requests for one wait on it
	expires time.Time
	problem error
}

func (c *backendsCheck) result() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.expires) {
		return c.problem
	}
	var silent []string
	for _, p := range c.probe() {
		if p.Problem != "" {
			silent = append(silent, p.Service)
		}
	}
	c.expires, c.problem = time.Now().Add(backendsKeepTime), nil
	if len(silent) > 0 {
		c.problem = fmt.Errorf("no backend answers for %s: see `seamgate doctor`", strings.Join(silent, ", "))
	}
	return c.problem
}
