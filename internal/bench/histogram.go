package bench

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// precisionBits of a duration are kept, so a quantile errs by under 1%.
const precisionBits = 8

// histogram counts durations in fixed memory, however long the run.
type histogram struct {
	buckets [(64 - precisionBits) << precisionBits]atomic.Int64
	longest atomic.Int64
}

func (h *histogram) record(d time.Duration) {
	shift := max(0, bits.Len64(uint64(d))-precisionBits)
	h.buckets[shift<<precisionBits|int(d>>shift)].Add(1)
	for {
		longest := h.longest.Load()
		if int64(d) <= longest || h.longest.CompareAndSwap(longest, int64(d)) {
			return
		}
	}
}

func (h *histogram) count() (n int64) {
	for i := range h.buckets {
		n += h.buckets[i].Load()
	}
	return n
}

// quantile rounds up to the end of a bucket, but never past the longest.
func (h *histogram) quantile(q float64) time.Duration {
	remaining := int64(math.Ceil(q * float64(h.count())))
	for i := range h.buckets {
		if remaining -= h.buckets[i].Load(); remaining <= 0 {
			shift, leading := i>>precisionBits, int64(i%(1<<precisionBits))
			return time.Duration(min((leading+1)<<shift-1, h.longest.Load()))
		}
	}
	return 0
}
