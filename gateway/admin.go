package gateway

import (
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/admin"
)

// adminIdleTime ends a connection to the admin socket that asks nothing.
const adminIdleTime = 5 * time.Second

func (g *Gateway) serveAdmin() {
	errorLog, _ := zap.NewStdLogAt(g.log.Named("admin"), zap.DebugLevel) // fails only for an unknown level
	g.admin = &http.Server{Handler: admin.Handler(g), ReadHeaderTimeout: adminIdleTime, IdleTimeout: adminIdleTime, ErrorLog: errorLog}
	g.admin.ConnContext = withCaller
	g.work.Go(func() { _ = g.admin.Serve(g.sockets.admin) }) // returns when it is closed
}
