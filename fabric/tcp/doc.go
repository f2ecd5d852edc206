// Package tcp carries links over TCP, plain or inside TLS 1.3. Each message is
// framed by a four-byte big-endian length, which can carry a check of its own.
//
// A link owns its connection and its buffers, which start small and follow
// the traffic, with memory from a Pool if it has one.
// The caller's goroutines do all the I/O; the package starts one only to close
// the socket. A closed link whose last bytes are still unacknowledged
// leaves its socket with a timer for a bounded time.
//
// It must not import another transport or any layer above fabric.
package tcp
