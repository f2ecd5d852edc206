// Package client connects a Go service to the Seamgate gateway beside it.
//
// A [Client] makes calls ([Client.Call]), sends one-way messages
// ([Client.Send]) and opens byte streams ([Client.Dial]) to services on any
// node, and offers services of its own ([Client.Serve], [Client.Listen]). A
// target is "service@node", "service" for the local node, "service@a,b" for the
// first of those nodes that can take the work, or "service@*" for any.
//
// Gateways may be stopped, killed or upgraded under a Client. While the client
// and the service both live and a path returns within the resume window, every
// call runs once and is answered once, and messages arrive once and in order.
// Otherwise an operation fails with an error that matches [ErrNotDelivered] or
// [ErrOutcomeUnknown]. Messages are kept in memory only.
//
// A name has one holder on a node. A successor takes it with [Replace] or
// [Standby], and the holder leaves with [Client.Shutdown], with no failed call.
//
// Two clients on one node talk over a direct link of their own, which needs the
// gateway only to come about.
//
// One goroutine reads each link, and the gateway's is made again when it ends.
// Handlers run on others, except that a reader runs those that have proved very
// quick, and is replaced if one blocks. With [BusyPoll], a goroutine that waits
// reads the links in the readers' place. Each name has a goroutine that keeps its
// locks, until its last handler has returned. The package uses no cgo, and must
// not import the gateway or membership.
package client
