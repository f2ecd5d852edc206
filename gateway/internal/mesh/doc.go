// Package mesh runs a peers.Table on real sockets. It gossips, dials and probes,
// reads the links to other gateways, and carries out what the table decides.
//
// Each dial, probe and link has a goroutine, and so have the tick and the
// heartbeat. One lock guards the table, and the relay takes it to route. Under it
// the mesh only starts goroutines, sets timers and hands over verdicts. Logging,
// gossip and sending wait until it is released.
//
// It must not import the registry or gateway.
package mesh
