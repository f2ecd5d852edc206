package link

import "github.com/seamgate/seamgate/compat"

// MinLoanBytes is the least payload whose copy costs more than lending it.
const MinLoanBytes = 16 << 10

// Port is the sending side of a link, as a relay or an endpoint sees it. No
// method blocks, and frames to a port that has closed are dropped.
type Port interface {
	// NewPath returns a path number that the link has not used.
	NewPath() uint64
	// Send takes a frame, which it may change and does not keep. Frames of one
	// path stay in order, except that a Detach discards those still queued.
	Send(f *compat.Frame) Pressure
	// Lend is Send for a frame whose payload stays valid until a Flush has returned.
	Lend(f *compat.Frame) Pressure
	// Drop discards the queued frames of a path that the far end has ended.
	Drop(path uint64)
	// Shed detaches the path with the most queued, if the port is Overfull.
	Shed() (path uint64, ok bool)
	// Flush passes on what was sent. Call it with no lock held.
	Flush()
}

// Pressure says how a port's queue stands after a Send.
type Pressure uint8

const (
	// Easy needs no action.
	Easy Pressure = iota
	// Crowded asks that the frame's sender be told to slow down.
	Crowded
	// Overfull asks for Shed.
	Overfull
)

// Handler takes what a link receives.
type Handler interface {
	// Frame takes a frame, which it may change and must not keep. It must not
	// block, because the link's other paths wait behind it.
	Frame(f *compat.Frame)
	// Repay comes before EndBatch. The payloads of Data frames stay valid until
	// it returns, so they may be lent to other ports, which it must then flush.
	Repay()
	// EndBatch follows the frames that arrived together. It is the time to flush.
	EndBatch()
}
