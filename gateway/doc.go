// Package gateway is the Seamgate daemon: it attaches services, finds and links
// to the other nodes, and relays channels between them.
//
// Each link has a goroutine that reads it and relays its frames without the
// gateway's lock. That lock guards what is known of peers and services. The
// relay takes it to route, so nothing here calls the relay while holding it.
// Dials, probes and handshakes run on goroutines of their own, which Close ends.
// So do requests to the admin socket and to --http, and each takeover.
//
// It must not import the client library or a wire version.
package gateway
