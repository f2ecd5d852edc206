// Package httpapi has a gateway's two HTTP servers: Admin, on the admin socket,
// for the gateway's own user and root; and Monitor, on the port of --http, which
// is open to anyone and only reads.
//
// Each Serve runs on its caller's goroutine, and net/http starts one for each
// connection. The package must not import gateway.
package httpapi
