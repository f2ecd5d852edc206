package buffer

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

func TestASizeClassHoldsItsSizeWithLittleSlack(t *testing.T) {
	capacities := make(map[int]int)
	for shift := range maxShift + 1 {
		for quarters := 4; quarters < 8; quarters++ {
			edge := quarters << shift / 4
			for size := edge - 1; size <= min(edge+1, 1<<maxShift); size++ {
				class, capacity := classOf(size)
				if class >= len(pools) || capacity < size || size > 1<<minShift && capacity-size > capacity/5 {
					t.Fatalf("%d bytes get class %d of %d bytes", size, class, capacity)
				}
				if other, seen := capacities[class]; seen && other != capacity {
					t.Fatalf("class %d holds both %d and %d bytes", class, other, capacity)
				}
				capacities[class] = capacity
			}
		}
	}
}

func TestAQueueBehavesLikeASlice(t *testing.T) {
	sizes := rapid.OneOf(rapid.IntRange(0, 8), rapid.IntRange(minChunkBytes-2, minChunkBytes+2), rapid.IntRange(0, 2*maxChunkBytes))
	noise := make([]byte, 4*maxChunkBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	piece := rapid.Custom(func(t *rapid.T) []byte {
		return noise[rapid.IntRange(0, maxChunkBytes).Draw(t, "from"):][:sizes.Draw(t, "size")]
	})
	rapid.Check(t, func(t *rapid.T) {
		var q Queue
		var model []byte
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				head, body := piece.Draw(t, "head"), piece.Draw(t, "body")
				q.Append(head, body)
				model = append(append(model, head...), body...)
			},
			"drop": func(t *rapid.T) {
				n := min(sizes.Draw(t, "n"), len(model))
				q.Drop(n)
				model = model[n:]
			},
			"peek": func(t *rapid.T) {
				offset := rapid.IntRange(0, len(model)).Draw(t, "offset")
				if got := q.Peek(offset); !bytes.HasPrefix(model[offset:], got) || len(got) == 0 && offset < len(model) {
					t.Fatalf("the %d bytes at offset %d of %d are wrong", len(got), offset, len(model))
				}
			},
			"": func(t *rapid.T) {
				if q.Len() != len(model) || len(model) == 0 && (q.head != nil || q.tail != nil || q.cursor != nil) {
					t.Fatalf("a queue of %d bytes is %+v", len(model), q)
				}
			},
		})
	})
}
