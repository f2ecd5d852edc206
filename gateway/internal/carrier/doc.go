// Package carrier makes a gateway's links over shm, RC and TCP, up to the point
// at which the handshake begins. It sizes each link's buffers, and wraps TCP in
// TLS if there is a cluster key.
//
// Everything runs on its caller's goroutine. The relay needs none of its locks.
// It must not import a link, the relay or gateway.
package carrier
