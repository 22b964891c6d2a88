package vector

import "github.com/heddle-gpu/heddle/internal/native/ssa"

// recomputer moves pure values to the rare paths that need them.
type recomputer struct {
	*ssa.Builder
	copies map[*ssa.Value]*ssa.Value
}

func newRecomputer(f *ssa.Func) recomputer {
	b := ssa.NewBuilder(f)
	b.Local = true
	return recomputer{b, map[*ssa.Value]*ssa.Value{}}
}

const maxRecomputed = 16

// again computes here a pure value of another block. What nothing else needs there then moves here.
func (r recomputer) again(v *ssa.Value, from *ssa.Block, depth int) *ssa.Value {
	if v = v.Current(); v.Block != from || !v.Pure() || depth == 0 || r.Block == from {
		return v
	}
	if r.copies[v] == nil || r.copies[v].Block != r.Block {
		args := make([]*ssa.Value, len(v.Args))
		for i, arg := range v.Args {
			args[i] = r.again(arg, from, depth-1)
		}
		r.copies[v] = r.Like(v, args...)
	}
	return r.copies[v]
}

// sinkIntoRetries takes out of the quick copy of each loop what only the way to its original needs.
func sinkIntoRetries(f *ssa.Func) {
	r := newRecomputer(f)
	for _, b := range f.Blocks {
		if b.Cond == nil || b.Cond.Op != ssa.Attempt {
			continue
		}
		r.Block = b.Succs[1]
		old := r.Block.Values
		r.Block.Values = nil
		for _, v := range old {
			if v.Op == ssa.Copy {
				v.Args[0] = r.again(v.Args[0], b, maxRecomputed)
			}
			r.Block.Append(v)
		}
	}
	f.RemoveDead()
}
