package ir

import "slices"

// WithZeroParams returns a kernel that does what f does when the first size bytes of its parameters are zeros.
// Each of its operations is at the same Point as in f.
func WithZeroParams(f *Func, size uint32) *Func {
	g := *f
	g.Values, g.Blocks = slices.Clip(f.Values), make([]*Block, len(f.Blocks))
	for i, b := range f.Blocks {
		g.Blocks[i] = &Block{Index: b.Index, Instrs: slices.Clone(b.Instrs)}
	}
	for i, b := range g.Blocks {
		for _, s := range f.Blocks[i].Succs {
			b.Succs = append(b.Succs, g.Blocks[s.Index])
		}
		for j, in := range b.Instrs {
			if in.Op != Load || in.Mem.Space != Param || len(in.Dst) != 1 {
				continue
			}
			address, fixed := f.ConstOf(in.Args[0])
			if start, width := address+uint64(in.Mem.Offset), uint64(in.Mem.Size); fixed && start < uint64(size) && start+width <= uint64(size) && start%width == 0 {
				g.Values = append(g.Values, ValueInfo{Type: f.TypeOf(in.Dst[0]), Const: true})
				b.Instrs[j] = Instr{Op: Move, Dst: in.Dst, Args: []Value{Value(len(g.Values) - 1)}, Origin: in.Origin}
			}
		}
	}
	return &g
}
