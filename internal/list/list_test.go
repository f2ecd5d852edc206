package list

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type element struct{ Node[*element] }

func TestAListBehavesLikeASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			l        List[*element]
			model    []*element
			elements [5]element
		)
		t.Repeat(map[string]func(*rapid.T){
			"add or remove": func(t *rapid.T) {
				e := &elements[rapid.IntRange(0, len(elements)-1).Draw(t, "element")]
				switch at := slices.Index(model, e); {
				case e.Listed() != (at >= 0):
					t.Fatalf("Listed is %v at index %d", e.Listed(), at)
				case at >= 0:
					l.Remove(e)
					model = slices.Delete(model, at, at+1)
				default:
					l.PushBack(e)
					model = append(model, e)
				}
			},
			"pop": func(t *rapid.T) {
				var want *element
				if len(model) > 0 {
					want, model = model[0], model[1:]
				}
				if got := l.PopFront(); got != want {
					t.Fatalf("popped %p, want %p", got, want)
				}
			},
			"": func(t *rapid.T) {
				var got []*element
				for e := l.Front(); e != nil && len(got) <= len(elements); e = e.Next() {
					got = append(got, e)
				}
				if !slices.Equal(got, model) || l.Len() != len(model) {
					t.Fatalf("the list has length %d and holds %v, want %v", l.Len(), got, model)
				}
			},
		})
	})
}
