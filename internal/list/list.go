// Package list is a doubly linked list whose links live in its elements. The
// hot paths use it in place of container/list, which allocates for each
// element and loses its type. It imports nothing.
package list

// Element is a pointer to a struct that embeds Node.
type Element[E comparable] interface {
	comparable
	node() *Node[E]
}

// Node lets the struct that embeds it be in one list at a time.
type Node[E comparable] struct {
	prev, next E
	listed     bool
}

func (n *Node[E]) node() *Node[E] { return n }

// Next returns the following element, or nil.
func (n *Node[E]) Next() E { return n.next }

// Listed reports whether the element is in a list.
func (n *Node[E]) Listed() bool { return n.listed }

// List is empty as a zero value.
type List[E Element[E]] struct {
	front, back E
	length      int
}

// Len returns the number of elements.
func (l *List[E]) Len() int { return l.length }

// Front returns the first element, or nil.
func (l *List[E]) Front() E { return l.front }

// PushBack adds an element that is in no list.
func (l *List[E]) PushBack(e E) {
	*e.node() = Node[E]{prev: l.back, listed: true}
	if l.length == 0 {
		l.front = e
	} else {
		l.back.node().next = e
	}
	l.back = e
	l.length++
}

// Remove takes out an element that is in this list.
func (l *List[E]) Remove(e E) {
	n := e.node()
	if e == l.front {
		l.front = n.next
	} else {
		n.prev.node().next = n.next
	}
	if e == l.back {
		l.back = n.prev
	} else {
		n.next.node().prev = n.prev
	}
	*n = Node[E]{}
	l.length--
}

// PopFront removes and returns the first element, or nil.
func (l *List[E]) PopFront() E {
	e := l.front
	if l.length > 0 {
		l.Remove(e)
	}
	return e
}
