package httpapi

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/accept"
	"github.com/seamgate/seamgate/gateway/internal/metrics"
	"github.com/seamgate/seamgate/internal/admin"
)

const (
	// maxMonitorConnections bounds the port of --http.
	maxMonitorConnections = 64
	// monitorStepTime bounds the reading of a request, and the writing of its answer.
	monitorStepTime = 10 * time.Second
	// monitorCloseTime is what accepted connections have once the port is given up.
	monitorCloseTime = time.Second
)

// Monitor answers probes and scrapes on the port of --http. Nothing on that port
// changes anything. Its functions are called concurrently.
type Monitor struct {
	// Sample gives /metrics.
	Sample func() metrics.Sample
	// Health returns unless the gateway is stuck, in which case /healthz times out.
	Health func()
	// Ready says why /readyz fails, or returns nil.
	Ready func() error
	// Backends tries the exposed servers, for /readyz/backends.
	Backends func() []admin.Probe
}

// Serve returns when socket has been closed and its connections have ended.
func (m Monitor) Serve(socket *net.TCPListener, acceptor *accept.Acceptor, log *zap.Logger) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics.Handler(m.Sample))
	mux.HandleFunc("GET /healthz", m.answerHealth)
	mux.Handle("GET /readyz", readiness(m.Ready))
	// A path, since an older gateway would ignore a parameter and say that it is ready.
	backends := &backendsCheck{probe: m.Backends}
	mux.Handle("GET /readyz/backends", readiness(m.Ready, backends.result))
	server := &http.Server{
		Handler: mux, ErrorLog: errorLog(log), MaxHeaderBytes: maxHeaderBytes, ReadTimeout: monitorStepTime, WriteTimeout: monitorStepTime,
	}
	// An idle connection would count toward the limit, and could not follow a takeover.
	server.SetKeepAlivesEnabled(false)
	listener := acceptor.Limit(socket, "http", maxMonitorConnections)
	_ = server.Serve(listener)

	// Shutdown would drop the requests that are not yet read, and so fail a probe
	// in the middle of a takeover.
	defer time.AfterFunc(monitorCloseTime, func() { _ = server.Close() }).Stop()
	listener.Wait()
}

func (m Monitor) answerHealth(w http.ResponseWriter, _ *http.Request) {
	m.Health()
	fmt.Fprintln(w, "ok")
}

func readiness(checks ...func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, check := range checks {
			if err := check(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		fmt.Fprintln(w, "ready")
	}
}
