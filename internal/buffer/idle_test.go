package buffer

import (
	"bytes"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/testwait"
)

func residentBytes(t *testing.T) int {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		t.Fatal(err)
	}
	pages, err := strconv.Atoi(strings.Fields(string(statm))[1])
	if err != nil {
		t.Fatal(err)
	}
	return pages * os.Getpagesize()
}

// use has totalBytes in buffers of sizeBytes at once, writes to them, and releases them.
func use(sizeBytes, totalBytes int) {
	var all []*Buffer
	for range totalBytes / sizeBytes {
		b := Get(sizeBytes)
		for i := 0; i < sizeBytes; i += os.Getpagesize() {
			b.Bytes[i] = 1
		}
		all = append(all, b)
	}
	for _, b := range all {
		b.Release()
	}
}

func TestIdleBuffersGoBackToTheKernelWithNoCollection(t *testing.T) {
	const totalBytes = 64 << 20
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	trimEvery(t, time.Hour)
	use(maxChunkBytes, totalBytes)
	use(16<<20, totalBytes)
	peak := residentBytes(t)
	trimEvery(t, 200*time.Millisecond)
	testwait.Until(t, "the memory is given back", func() bool { return peak-residentBytes(t) > 2*totalBytes*9/10 })
	t.Logf("resident: %d MiB, then %d MiB", peak>>20, residentBytes(t)>>20)
	testwait.Until(t, "the timer has stopped", func() bool { return !trimming.armed.Load() })
}

func trimEvery(t *testing.T, interval time.Duration) {
	set := func(interval time.Duration) {
		trimming.mu.Lock()
		defer trimming.mu.Unlock()
		trimming.interval = interval
		trimming.timer.Reset(interval)
	}
	set(interval)
	t.Cleanup(func() { set(trimInterval) })
}

func TestTrimmingNeverTouchesABufferThatIsLent(t *testing.T) {
	trimEvery(t, time.Hour)
	want := bytes.Repeat([]byte{7}, maxChunkBytes)
	var q Queue
	q.Borrow(want)
	q.Own()
	stop := make(chan struct{})
	var trimmer sync.WaitGroup
	trimmer.Go(func() {
		for {
			select {
			case <-stop:
				return
			default:
				trimming.pass()
			}
		}
	})
	for range 5000 {
		b := Copy(want)
		if runtime.Gosched(); !bytes.Equal(b.Bytes, want) {
			t.Error("a lent buffer has changed")
			break
		}
		b.Release()
		runtime.Gosched()
	}
	close(stop)
	trimmer.Wait()
	if !bytes.Equal(q.Peek(0), want) {
		t.Error("a queue's own copy has changed")
	}
	owned := q.head.block
	if q.Drop(q.Len()); owned == nil || owned.state.Load() == lent {
		t.Error("a queue's own copy is never trimmed")
	}
}

func TestABufferThatIsUsedBetweenPassesKeepsItsMemory(t *testing.T) {
	trimEvery(t, time.Hour)
	k := newBlock(bytes.Repeat([]byte{7}, 4*maxChunkBytes))
	for range 3 {
		k.free()
		trimming.pass()
		if !k.take() || bytes.Contains(k.bytes, []byte{0}) {
			t.Fatal("it was trimmed")
		}
	}
}

func BenchmarkGetAndRelease(b *testing.B) {
	for _, sizeBytes := range []int{1 << 10, maxChunkBytes} {
		b.Run(strconv.Itoa(sizeBytes), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				Get(sizeBytes).Release()
			}
		})
	}
}
