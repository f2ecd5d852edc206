package buffer

import (
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"golang.org/x/sys/unix"
)

// Only a collection empties a sync.Pool, and a process that has gone idle has
// almost none. Forcing one would cost the host program in proportion to its own
// heap. So an idle buffer stays in its pool, and only its pages are given back.
const (
	// minTrimBytes is where two atomic writes vanish beside the filling of a buffer.
	minTrimBytes = 16 << 10
	// trimInterval separates the passes. A buffer that is idle at two in a row is trimmed.
	trimInterval = 10 * time.Second
)

// The states of a block. Get and Release move it to the first two, and passes to the rest.
const (
	lent uint32 = iota
	idle
	stale // idle since the last pass
	beingTrimmed
	trimmed
)

// block is the memory of a buffer that can be trimmed.
type block struct {
	bytes []byte
	state atomic.Uint32
}

func newBlock(bytes []byte) *block {
	k := &block{bytes: bytes}
	pointer := weak.Make(k)
	trimming.mu.Lock()
	defer trimming.mu.Unlock()
	trimming.blocks = append(trimming.blocks, pointer)
	return k
}

// take reports false if a pass has the block. The caller must then let it go.
func (k *block) take() bool { return k.state.Swap(lent) != beingTrimmed }

func (k *block) free() {
	if k.state.Store(idle); !trimming.armed.Load() {
		trimming.arm()
	}
}

// age reports whether the next pass has to look at the block again.
func (k *block) age() bool {
	if k.state.CompareAndSwap(stale, beingTrimmed) {
		giveBack(k.bytes)
		k.state.CompareAndSwap(beingTrimmed, trimmed)
		return false
	}
	return k.state.CompareAndSwap(idle, stale)
}

// giveBack has the kernel take the whole pages of p, which read as zeros afterwards.
func giveBack(p []byte) {
	page := os.Getpagesize()
	skipBytes := int(-reflect.ValueOf(p).Pointer() % uintptr(page))
	if sizeBytes := (len(p) - skipBytes) / page * page; sizeBytes > 0 {
		_ = unix.Madvise(p[skipBytes:][:sizeBytes], unix.MADV_DONTNEED) // it fails for memory that the program has locked
	}
}

// trimmer ages the blocks of the whole process.
type trimmer struct {
	armed atomic.Bool

	mu       sync.Mutex
	timer    *time.Timer
	interval time.Duration
	// blocks is weak, so that the collector still frees what it drops from a pool.
	blocks []weak.Pointer[block]
}

var trimming = trimmer{interval: trimInterval}

// The timer is made here, so that it belongs to no testing/synctest bubble.
func init() {
	trimming.timer = time.AfterFunc(trimInterval, trimming.pass)
	trimming.timer.Stop()
}

func (t *trimmer) arm() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.armed.Swap(true) {
		t.timer.Reset(t.interval)
	}
}

func (t *trimmer) pass() {
	// A block that is freed behind the pass arms the timer itself.
	t.armed.Store(false)
	t.mu.Lock()
	blocks := t.blocks
	t.blocks = nil
	t.mu.Unlock()

	var living []weak.Pointer[block]
	again := false
	for _, pointer := range blocks {
		if k := pointer.Value(); k != nil {
			living = append(living, pointer)
			again = k.age() || again
		}
	}

	t.mu.Lock()
	t.blocks = append(living, t.blocks...)
	t.mu.Unlock()
	if again {
		t.arm()
	}
}
