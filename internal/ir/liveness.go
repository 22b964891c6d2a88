package ir

import (
	"maps"
	"slices"
)

// Liveness says which registers a thread may read before it next writes them. It is safe for concurrent use.
type Liveness struct {
	f  *Func
	in [][]Value
}

// NewLiveness analyses f, which need not be normalised. Its time and memory grow with the live ranges themselves.
func NewLiveness(f *Func) *Liveness {
	l := &Liveness{f: f, in: make([][]Value, len(f.Blocks))}
	readers := exposedReads(f)
	writers := make([][]int, len(f.Values))
	for n, b := range f.Blocks {
		for i := range b.Instrs {
			for _, v := range b.Instrs[i].Dst {
				if readers[v] != nil {
					writers[v] = append(writers[v], n)
				}
			}
		}
	}
	preds := f.graph().reversed()
	closed := slices.Repeat([]int{-1}, len(f.Blocks)) // the register that is written in a block or already live into it
	var pending []int
	for v, blocks := range readers {
		for _, n := range writers[v] {
			closed[n] = v
		}
		for _, n := range blocks {
			closed[n] = v
		}
		for pending = append(pending, blocks...); len(pending) > 0; {
			n := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			l.in[n] = append(l.in[n], Value(v))
			for _, from := range preds[n] {
				if closed[from] != v {
					closed[from], pending = v, append(pending, from)
				}
			}
		}
	}
	return l
}

// exposedReads returns, for each register, the blocks that read it before they write it.
func exposedReads(f *Func) [][]int {
	readers := make([][]int, len(f.Values))
	touched := slices.Repeat([]int{-1}, len(f.Values))
	for n, b := range f.Blocks {
		for i := range b.Instrs {
			for _, v := range b.Instrs[i].Args {
				if touched[v] != n && !f.Values[v].Const {
					touched[v], readers[v] = n, append(readers[v], n)
				}
			}
			for _, v := range b.Instrs[i].Dst {
				touched[v] = n
			}
		}
	}
	return readers
}

// In returns the registers live at the start of a block, ascending. The caller must not change them.
func (l *Liveness) In(block int) []Value { return slices.Clip(l.in[block]) }

// At returns the registers live just before p, ascending. It walks the whole of p's block.
func (l *Liveness) At(p Point) []Value {
	return l.AtEach(p.Block, func(other Point) bool { return other == p })[p]
}

// AtEach does the same for each wanted point of a block, in one walk.
func (l *Liveness) AtEach(block int32, wanted func(Point) bool) map[Point][]Value {
	b := l.f.Blocks[block]
	live, found := map[Value]bool{}, map[Point][]Value{}
	for _, s := range b.Succs {
		for _, v := range l.in[s.Index] {
			live[v] = true
		}
	}
	for i := len(b.Instrs) - 1; i >= 0; i-- {
		for _, v := range b.Instrs[i].Dst {
			delete(live, v)
		}
		for _, v := range b.Instrs[i].Args {
			if !l.f.Values[v].Const {
				live[v] = true
			}
		}
		if p := (Point{block, int32(i)}); wanted(p) {
			found[p] = slices.Sorted(maps.Keys(live))
		}
	}
	return found
}
