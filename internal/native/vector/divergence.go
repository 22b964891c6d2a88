package vector

import "github.com/heddle-gpu/heddle/internal/native/ssa"

// divergence records where the lanes of a warp may part and meet again. Its slices go by block.
type divergence struct {
	f        *ssa.Func
	diverges []bool // lanes may take both ways out of the block
	joins    []bool // lanes may arrive by different edges, or from different iterations
	loops    map[*ssa.Loop]bool
}

func newDivergence(f *ssa.Func) *divergence {
	n := len(f.Blocks)
	return &divergence{f: f, diverges: make([]bool, n), joins: make([]bool, n), loops: map[*ssa.Loop]bool{}}
}

// exits returns the targets of the edges that leave a loop.
func (d *divergence) exits(loop *ssa.Loop) []*ssa.Block {
	var targets []*ssa.Block
	for _, b := range blocksOf(d.f, loop) {
		for _, s := range b.Succs {
			if !loop.Contains(s) {
				targets = append(targets, s)
			}
		}
	}
	return targets
}

// diverge follows the two parties of lanes that leave branch until they are one again. A block that two parties
// reach is a join. A loop that one party repeats while another has left is divergent.
func (d *divergence) diverge(branch *ssa.Block) {
	d.diverges[branch.Index] = true
	partyAt, parties := map[*ssa.Block]int{}, 0
	newParty := func() int { parties++; return parties }
	loop, repeating := branch.Loop, 0
	follow := func(from, to *ssa.Block, party int) {
		switch other, reached := partyAt[to]; {
		case to.Index <= from.Index:
			if to.Loop == loop {
				repeating = party
			}
		case reached && other != party:
			d.joins[to.Index], partyAt[to] = true, newParty()
		default:
			partyAt[to] = party
		}
	}
	for _, s := range branch.Succs {
		follow(branch, s, newParty())
	}
	for _, b := range d.f.Blocks[branch.Index+1:] {
		for ; !loop.Contains(b); loop, repeating = loop.Parent, 0 {
			if repeating != 0 && hasOther(partyAt, repeating) {
				d.loops[loop] = true
				for _, exit := range d.exits(loop) {
					d.joins[exit.Index], partyAt[exit] = true, newParty()
				}
			}
		}
		party, reached := partyAt[b]
		if !reached {
			continue
		}
		if !hasOther(partyAt, party) {
			return
		}
		delete(partyAt, b)
		for _, s := range b.Succs {
			follow(b, s, party)
		}
	}
}

func hasOther(partyAt map[*ssa.Block]int, party int) bool {
	for _, other := range partyAt {
		if other != party {
			return true
		}
	}
	return false
}
