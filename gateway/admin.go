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
	door := &adminDoor{UnixListener: g.sockets.admin, g: g}
	g.admin = &http.Server{
		Handler: withProfiles(admin.Handler(g)), ConnState: door.track, ErrorLog: errorLog,
		ReadTimeout: adminIdleTime, MaxHeaderBytes: maxAdminHeaderBytes,
	}
	g.work.Go(func() { _ = g.admin.Serve(door) }) // returns when it is closed
}
