package memory

// tree is a set of disjoint address ranges, each with a value, in a treap ordered by address.
// Every operation takes O(log n).
type tree[V any] struct {
	root     *node[V]
	inserted uint64
}

type node[V any] struct {
	start, size uint64
	value       V
	largest     uint64 // the greatest size in this subtree
	priority    uint64
	left, right *node[V]
}

func (n *node[V]) end() uint64 { return n.start + n.size }

// priorityOf mixes a count, so that the shape is balanced and the same on every run.
func priorityOf(count uint64) uint64 {
	x := count * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

func (n *node[V]) refresh() *node[V] {
	n.largest = n.size
	if n.left != nil {
		n.largest = max(n.largest, n.left.largest)
	}
	if n.right != nil {
		n.largest = max(n.largest, n.right.largest)
	}
	return n
}

// split returns the nodes that start below addr, and the rest.
func split[V any](n *node[V], addr uint64) (below, rest *node[V]) {
	switch {
	case n == nil:
		return nil, nil
	case n.start < addr:
		n.right, rest = split(n.right, addr)
		return n.refresh(), rest
	}
	below, n.left = split(n.left, addr)
	return below, n.refresh()
}

func join[V any](low, high *node[V]) *node[V] {
	switch {
	case low == nil:
		return high
	case high == nil:
		return low
	case low.priority > high.priority:
		low.right = join(low.right, high)
		return low.refresh()
	}
	high.left = join(low, high.left)
	return high.refresh()
}

func (t *tree[V]) insert(start, size uint64, value V) {
	t.inserted++
	added, link := &node[V]{start: start, size: size, value: value, priority: priorityOf(t.inserted)}, &t.root
	for n := *link; n != nil && n.priority > added.priority; n = *link {
		n.largest, link = max(n.largest, size), n.towards(start)
	}
	added.left, added.right = split(*link, start)
	*link = added.refresh()
}

func (n *node[V]) towards(addr uint64) **node[V] {
	if addr < n.start {
		return &n.left
	}
	return &n.right
}

func (t *tree[V]) remove(start uint64) { replace(&t.root, start, 0, 0) }

// replace changes the range that starts at old, if there is one, to another that has the same neighbours.
// It removes it for a size of 0.
func replace[V any](link **node[V], old, start, size uint64) {
	switch n := *link; {
	case n == nil:
	case n.start != old:
		replace(n.towards(old), old, start, size)
		n.refresh()
	case size == 0:
		*link = join(n.left, n.right)
	default:
		n.start, n.size = start, size
		n.refresh()
	}
}

// floor returns the last range that starts at or below addr, or nil.
func (t *tree[V]) floor(addr uint64) (found *node[V]) {
	for n := t.root; n != nil; {
		if n.start <= addr {
			found, n = n, n.right
		} else {
			n = n.left
		}
	}
	return found
}

// at returns the range that holds addr, or nil.
func (t *tree[V]) at(addr uint64) *node[V] { return t.overlapping(addr, 1) }

// overlapping returns the last range that shares a byte with the given one, or nil.
func (t *tree[V]) overlapping(start, size uint64) *node[V] {
	if n := t.floor(start + size - 1); n != nil && n.end() > start {
		return n
	}
	return nil
}

// firstFit returns the lowest range of at least size bytes, or nil.
func (t *tree[V]) firstFit(size uint64) *node[V] {
	for n := t.root; n != nil && n.largest >= size; {
		switch {
		case n.left != nil && n.left.largest >= size:
			n = n.left
		case n.size >= size:
			return n
		default:
			n = n.right
		}
	}
	return nil
}

// lastFit returns the highest range of at least size bytes, or nil.
func (t *tree[V]) lastFit(size uint64) *node[V] {
	for n := t.root; n != nil && n.largest >= size; {
		switch {
		case n.right != nil && n.right.largest >= size:
			n = n.right
		case n.size >= size:
			return n
		default:
			n = n.left
		}
	}
	return nil
}

// values lists the values in order of address.
func (t *tree[V]) values() (all []V) {
	var walk func(*node[V])
	walk = func(n *node[V]) {
		if n != nil {
			walk(n.left)
			all = append(all, n.value)
			walk(n.right)
		}
	}
	walk(t.root)
	return all
}

// freeList hands out address ranges, lowest first.
type freeList struct{ tree[struct{}] }

func (f *freeList) take(size uint64) (uint64, bool) {
	n := f.firstFit(size)
	if n == nil {
		return 0, false
	}
	start := n.start
	return start, f.takeAt(start, size)
}

// takeAt removes exactly the given range, if all of it is free.
func (f *freeList) takeAt(start, size uint64) bool {
	n := f.at(start)
	if n == nil || size > n.end()-start {
		return false
	}
	first, end := n.start, start+size
	if replace(&f.root, first, end, n.end()-end); first < start {
		f.insert(first, start-first, struct{}{})
	}
	return true
}

// give adds a range, and merges it with its neighbours.
func (f *freeList) give(start, size uint64) {
	if n := f.at(start + size); n != nil {
		f.remove(n.start)
		size += n.size
	}
	if n := f.at(start - 1); n != nil {
		replace(&f.root, n.start, n.start, n.size+size)
	} else {
		f.insert(start, size, struct{}{})
	}
}
