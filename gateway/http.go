package gateway

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/metrics"
)

const (
	// maxHTTPConnections bounds the port of --http. One more ends the oldest of
	// the host that has the most.
	maxHTTPConnections = 64
	maxHTTPHeaderBytes = 16 << 10
	// httpStepTime bounds the reading of a request, and the writing of its answer.
	httpStepTime = 10 * time.Second
	// httpFarewellTime is what accepted connections have once the port is given up.
	httpFarewellTime = time.Second
)

// serveHTTP answers probes and scrapes until the listener is closed. Nothing on
// this port changes anything.
func (g *Gateway) serveHTTP() {
	if g.sockets.http == nil {
		return
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics.Handler(g.sample))
	mux.HandleFunc("GET /healthz", g.answerHealth)
	mux.HandleFunc("GET /readyz", g.answerReadiness)
	errorLog, _ := zap.NewStdLogAt(g.log.Named("http"), zap.DebugLevel) // fails only for an unknown level
	server := &http.Server{
		Handler: mux, ErrorLog: errorLog, MaxHeaderBytes: maxHTTPHeaderBytes, ReadTimeout: httpStepTime, WriteTimeout: httpStepTime,
	}
	// An idle connection would hold a seat, and could not follow a takeover.
	server.SetKeepAlivesEnabled(false)
	door := &httpDoor{TCPListener: g.sockets.http, g: g}
	_ = server.Serve(door)

	// Shutdown would drop the requests that are not yet read, and so fail a probe
	// in the middle of a takeover.
	defer time.AfterFunc(httpFarewellTime, func() { _ = server.Close() }).Stop()
	door.open.Wait()
}

// answerHealth needs the locks that all routing needs, so a gateway that is
// stuck fails its probe.
func (g *Gateway) answerHealth(w http.ResponseWriter, _ *http.Request) {
	g.relay.Stats()
	g.peerLinks()
	fmt.Fprintln(w, "ok")
}

func (g *Gateway) answerReadiness(w http.ResponseWriter, _ *http.Request) {
	if err := g.readiness(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

// readiness asks nothing of peers: nodes that waited for each other would never
// start. A gateway that has been taken over speaks for its successor.
func (g *Gateway) readiness() error {
	switch {
	case g.draining.Load():
		return errors.New("the gateway is draining")
	case g.life.Err() != nil && g.Successor() == nil:
		return errStopping
	}
	return nil
}

// httpDoor is a listener that keeps to maxHTTPConnections.
type httpDoor struct {
	*net.TCPListener
	g     *Gateway
	lobby lobby
	open  sync.WaitGroup
}

func (d *httpDoor) Accept() (net.Conn, error) {
	conn, err := acceptPatiently(d.g, d.AcceptTCP)
	if err != nil {
		return nil, err
	}
	v := &visitor{source: hostOf(conn.RemoteAddr().String()), conn: conn, cancel: func() {}}
	seats := affordable(maxHTTPConnections)
	for _, evicted := range d.lobby.enter(v, seats) {
		evicted.end()
		d.g.complain("too many connections say nothing", "http"+evicted.source, fmt.Sprintf(
			"node %s is at its limit of %d connections to --http, and closes the oldest of %s, which has the most", d.g.cfg.Name, seats, evicted.source))
	}
	d.open.Add(1)
	return &httpConn{conn, sync.OnceFunc(func() {
		d.lobby.leave(v)
		d.open.Done()
	})}, nil
}

type httpConn struct {
	*net.TCPConn
	leave func()
}

func (c *httpConn) Close() error {
	defer c.leave()
	return c.TCPConn.Close()
}
