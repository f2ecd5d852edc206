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

	req, err := http.NewRequestWithContext(harness.Context(t), http.MethodGet, "http://"+address+"/metrics", nil)
	noError(t, err)
	resp, err := http.DefaultClient.Do(req)
	noError(t, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	noError(t, err)
	noError(t, harness.Mentions(string(page), `node="a"`, "\nseamgate_services 1\n", "\nseamgate_ready 1\n", "\nprocess_resident_memory_bytes "))
}
