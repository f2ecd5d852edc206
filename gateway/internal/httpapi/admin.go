package httpapi

import (
	"context"
	"errors"
	"log"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/accept"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/internal/admin"
)

const (
	// adminIdleTime ends a connection to the admin socket that asks nothing.
	adminIdleTime = 5 * time.Second
	// lastAnswerTime bounds the wait for the admin socket's last answers.
	lastAnswerTime = 2 * time.Second
	// maxHeaderBytes bounds a request to either server. None has a body.
	maxHeaderBytes = 16 << 10
)

// Admin serves the commands and Go's profiles on the admin socket.
type Admin struct {
	server   *http.Server
	listener *adminListener
}

// NewAdmin returns a server that answers from backend once Serve is called.
func NewAdmin(socket *sockets.Listener, acceptor *accept.Acceptor, backend admin.Backend, logger *zap.Logger) *Admin {
	listener := &adminListener{Listener: socket, acceptor: acceptor}
	return &Admin{listener: listener, server: &http.Server{
		Handler: withProfiles(admin.Handler(backend)), ConnState: listener.track, ErrorLog: errorLog(logger),
		ReadTimeout: adminIdleTime, MaxHeaderBytes: maxHeaderBytes,
	}}
}

// Serve returns when the server or its socket is closed.
func (a *Admin) Serve() { _ = a.server.Serve(a.listener) }

// Close ends every connection at once.
func (a *Admin) Close() error { return a.server.Close() }

// Shutdown lets requests under way finish first, such as the upgrade that has
// replaced this gateway.
func (a *Admin) Shutdown() {
	ctx, cancel := context.WithTimeout(context.Background(), lastAnswerTime)
	defer cancel()
	if err := a.server.Shutdown(ctx); errors.Is(err, context.DeadlineExceeded) {
		_ = a.server.Close() // its listener is closed already
	}
}

// errorLog keeps what net/http says of bad requests at debug level, since anyone can cause it.
func errorLog(to *zap.Logger) *log.Logger {
	logger, _ := zap.NewStdLogAt(to, zap.DebugLevel) // fails only for an unknown level
	return logger
}
