// Package list is a doubly linked list whose links live in its elements. The
// hot paths use it in place of container/list, which allocates for each
// element and loses its type. It imports nothing.
package list

// Element is a pointer to a struct that embeds Node.
type Element[E comparable] interface {
	comparable
	node() *Node[E]
}

// Node lets the struct that embeds it be in one list at a time. Nodes point to
// nodes, because getting from an element to its node is a call that is not inlined.
type Node[E comparable] struct {
	prev, next *Node[E]
	element    E // nil unless it is in a list
}

func (n *Node[E]) node() *Node[E] { return n }

// get returns the element, or nil for a nil node.
func (n *Node[E]) get() (e E) {
	if n != nil {
		e = n.element
	}
	return e
}

// Next returns the following element, or nil.
func (n *Node[E]) Next() E { return n.next.get() }

// Listed reports whether the element is in a list.
func (n *Node[E]) Listed() bool {
	var none E
	return n.element != none
}

// List is empty as a zero value.
type List[E Element[E]] struct {
	front, back *Node[E]
	length      int
}

// Len returns the number of elements.
func (l *List[E]) Len() int { return l.length }

// Front returns the first element, or nil.
func (l *List[E]) Front() E { return l.front.get() }

// PushBack adds an element that is in no list.
func (l *List[E]) PushBack(e E) {
	n := e.node()
	*n = Node[E]{prev: l.back, element: e}
	if l.length == 0 {
		l.front = n
	} else {
		l.back.next = n
	}
	l.back = n
	l.length++
}

// Remove takes out an element that is in this list.
func (l *List[E]) Remove(e E) { l.unlink(e.node()) }

func (l *List[E]) unlink(n *Node[E]) {
	if n == l.front {
		l.front = n.next
	} else {
		n.prev.next = n.next
	}
	if n == l.back {
		l.back = n.prev
	} else {
		n.next.prev = n.prev
	}
	*n = Node[E]{}
	l.length--
}

// PopFront removes and returns the first element, or nil.
func (l *List[E]) PopFront() E {
	e := l.front.get()
	if l.length > 0 {
		l.unlink(l.front)
	}
	return e
}
