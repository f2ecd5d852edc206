package e2e

import (
	"io"
	"net/http"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

func TestAStoppedClientHoldsUpNoScrapeAndDoctorNamesIt(t *testing.T) {
	g := harness.NewCluster(t).Start("a", "--http", "127.0.0.1:0")
	echo, address := g.Echo("echo"), g.Status().HTTP
	echo.Signal(syscall.SIGSTOP)
	defer echo.Signal(syscall.SIGCONT)
	harness.Eventually(t, "doctor sees the stopped client", func() error {
		return harness.Mentions(harness.Run(t, g.Command("doctor")).Stdout, "[echo], does not answer", "remedy: see whether it is stopped")
	})

	noError(t, harness.Mentions(scrape(t, address), `node="a"`, "\nseamgate_services 1\n", "\nseamgate_ready 1\n", "\nprocess_resident_memory_bytes "))
}

func scrape(t *testing.T, address string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(harness.Context(t), http.MethodGet, "http://"+address+"/metrics", nil)
	noError(t, err)
	resp, err := http.DefaultClient.Do(req)
	noError(t, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	noError(t, err)
	return string(page)
}

// The alert reads this count, since the wait itself may fall between two scrapes.
func TestAChannelThatCouldNotResumeIsStillCountedAfterItHasGivenUp(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, "--resume-window", "3s", "--http", "127.0.0.1:0")
	a, b := cluster.Start("a"), cluster.Start("b")
	cluster.WaitMembers()
	b.Echo("echo")
	c, address := a.Attach(), a.Status().HTTP
	_, err := c.Call(harness.Context(t), "echo@b", nil)
	noError(t, err)
	noError(t, harness.Mentions(scrape(t, address), "\nseamgate_channels_stuck_total 0\n"))

	b.Kill()
	if _, err := c.Call(harness.Context(t), "echo@b", nil); err == nil {
		t.Fatal("a call has reached a node that was killed")
	}
	harness.Eventually(t, "the wait to be over, and counted", func() error {
		return harness.Mentions(scrape(t, address), "\nseamgate_channels_resuming 0\n", "\nseamgate_channels_stuck_total 1\n")
	})
}
