package link

import (
	"sync/atomic"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/list"
)

const (
	// maxControlBytes is the space of Detach and link-level frames, which are
	// never shed. A link that fills it is closed.
	maxControlBytes = 8 << 20
	// A path with less than this queued is not what crowds a link.
	crowdingBytes = 8 << 10
	// turnBytes is how much one path sends before the next has its turn, unless the link is slow.
	turnBytes     = 32 << 10
	maxSpareLanes = 64
)

// Budget is the memory that the queues of a gateway's links share.
type Budget struct {
	LimitBytes int64
	// FloorBytes is what each link may queue however little of the limit is left.
	FloorBytes int

	usedBytes atomic.Int64
}

// UsedBytes returns how much is queued on all links.
func (b *Budget) UsedBytes() int64 { return b.usedBytes.Load() }

// lane holds the frames of one path.
type lane struct {
	fifo
	list.Node[*lane]
	path uint64
	// quietBytes must still be queued before the sender is warned again.
	quietBytes int
}

// queue holds the frames that a link could not send yet. Control frames go
// first; the paths take turns, so that a bulk transfer delays only itself.
type queue struct {
	budget  *Budget
	bytes   int
	control fifo
	lanes   map[uint64]*lane
	turns   list.List[*lane]
	spare   []*lane
}

func (q *queue) empty() bool { return q.bytes == 0 }

func (q *queue) charge(bytes int) {
	q.bytes += bytes
	if q.budget != nil {
		q.budget.usedBytes.Add(int64(bytes))
	}
}

// allowanceBytes is a third of what the other links leave of the budget. So
// however many links are stuck, some of it is free for one that is not.
func (q *queue) allowanceBytes() int {
	free := int(q.budget.LimitBytes-q.budget.usedBytes.Load()) + q.bytes
	return q.budget.FloorBytes + max(free, 0)/3
}

// controlOverflows also holds once the budget is spent, or else each of many
// stuck links could keep maxControlBytes beyond it.
func (q *queue) controlOverflows() bool {
	b := q.budget
	return q.control.bytes > maxControlBytes || b != nil && q.control.bytes > b.FloorBytes && b.UsedBytes() > b.LimitBytes
}

func (q *queue) push(f *compat.Frame) Pressure {
	if f.Kind == compat.Detach {
		q.drop(f.Path)
	}
	if f.Path == 0 || f.Kind == compat.Detach {
		q.charge(q.control.push(f))
		return Easy
	}
	l := q.laneOf(f.Path)
	cost := l.push(f)
	q.charge(cost)
	if q.budget == nil {
		return Easy
	}
	allowance := q.allowanceBytes()
	l.quietBytes -= cost
	switch {
	case q.bytes-q.control.bytes > allowance:
		return Overfull
	case q.bytes > allowance/4 && l.bytes >= crowdingBytes && l.quietBytes < 0:
		l.quietBytes = l.bytes / 2
		return Crowded
	}
	return Easy
}

func (q *queue) laneOf(path uint64) *lane {
	l := q.lanes[path]
	if l != nil {
		return l
	}
	if last := len(q.spare) - 1; last >= 0 {
		l, q.spare = q.spare[last], q.spare[:last]
	} else {
		l = new(lane)
	}
	if q.lanes == nil {
		q.lanes = make(map[uint64]*lane)
	}
	l.path, l.quietBytes = path, 0
	q.lanes[path] = l
	q.turns.PushBack(l)
	return l
}

func (q *queue) drop(path uint64) {
	l := q.lanes[path]
	if l == nil {
		return
	}
	q.charge(-l.clear())
	delete(q.lanes, path)
	q.turns.Remove(l)
	if len(q.spare) < maxSpareLanes {
		q.spare = append(q.spare, l)
	}
}

func (q *queue) clear() {
	q.charge(-q.control.clear())
	for q.turns.Len() > 0 {
		q.drop(q.turns.Front().path)
	}
}

// victim returns the path with the most queued, if the queue is overfull.
func (q *queue) victim() (uint64, bool) {
	if q.budget == nil || q.bytes-q.control.bytes <= q.allowanceBytes() {
		return 0, false
	}
	largest := q.turns.Front()
	for l := largest; l != nil; l = l.Next() {
		if l.bytes > largest.bytes {
			largest = l
		}
	}
	return largest.path, true
}

// mayPass reports whether a frame of path could go ahead of the queue and keep the order.
func (q *queue) mayPass(path uint64) bool { return q.control.head == nil && q.lanes[path] == nil }

// writeTo encodes frames until credit or room ends, and reports whether it wrote any.
func (q *queue) writeTo(codec compat.Codec, out compat.Output, p *pacing) bool {
	progress, open := q.writeTurn(&q.control, maxControlBytes, codec, out, p)
	for open && q.turns.Len() > 0 {
		l := q.turns.Front()
		var wrote bool
		wrote, open = q.writeTurn(&l.fifo, p.turnBytes(), codec, out, p)
		if l.head == nil {
			q.drop(l.path)
		} else if wrote {
			q.turns.Remove(l)
			q.turns.PushBack(l)
		}
		if wrote {
			progress, p.passBytes = true, p.limitBytes/2
		}
	}
	return progress
}

func (q *queue) writeTurn(frames *fifo, shareBytes int, codec compat.Codec, out compat.Output, p *pacing) (wrote, open bool) {
	for frames.head != nil && shareBytes > 0 {
		writtenBytes, whole, open := p.write(&frames.head.frame, shareBytes, codec, out)
		if whole {
			q.charge(-frames.pop())
		}
		if wrote = wrote || whole || writtenBytes > 0; !open {
			return wrote, false
		}
		shareBytes -= writtenBytes + heldOverheadBytes
	}
	return wrote, true
}
