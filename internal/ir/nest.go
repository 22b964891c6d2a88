package ir

import "slices"

// nest finds the loops of a function, and gives each one header, a preheader and one latch.
// A loop is a strongly connected component; those inside it are the components that remain without its back edges.
type nest struct {
	*Builder
	places []place // by block
	work   int
}

type place struct {
	rank   int    // in the source; an added block takes that of the block that it serves
	header *Block // of the innermost loop, or nil
	outer  *Block // of a header: the header of the loop around its own
	local  int    // scratch: the index in the region being searched
}

// edge is one successor of a block.
type edge struct {
	from *Block
	slot int
}

func (e edge) target() **Block { return &e.from.Succs[e.slot] }

// cycle is a loop in the making.
type cycle struct {
	blocks   []*Block
	entering []edge
}

func findLoops(b *Builder) *nest {
	n := &nest{Builder: b, places: make([]place, len(b.Func.Blocks))}
	for i, block := range b.Func.Blocks {
		n.places[i].rank = i
		block.Succs = slices.Clone(block.Succs) // they are about to be edited, and may be shared
	}
	n.search(slices.Clone(b.Func.Blocks), nil)
	return n
}

// search shapes the loops among region, which is the whole function or the loop of header.
func (n *nest) search(region []*Block, header *Block) {
	for _, c := range n.cycles(region, header) {
		if slices.ContainsFunc(c.entering, func(e edge) bool { return *e.target() != *c.entering[0].target() }) {
			n.addDispatcher(c, header)
		}
		inner := *c.entering[0].target()
		if len(c.entering) > 1 || len(c.entering[0].from.Succs) > 1 {
			n.funnel(c.entering, inner, header)
		}
		n.places[inner.Index].outer = header
		back := edgesFrom(c.blocks, func(to *Block) bool { return to == inner })
		count(&n.work, len(c.blocks), MaxLoopWork, "basic blocks times the loops around them")
		n.search(c.blocks, inner)
		if len(back) > 1 || n.places[back[0].from.Index].header != inner {
			n.funnel(back, inner, inner)
		}
	}
}

// cycles makes header the innermost of region's blocks, and returns the outermost loops inside it.
func (n *nest) cycles(region []*Block, header *Block) []*cycle {
	for i, b := range region {
		n.places[b.Index].header, n.places[b.Index].local = header, i
	}
	edges := edgesFrom(region, func(to *Block) bool { return to != header && n.places[to.Index].header == header })
	ends := func(e edge) (from, to int) { return n.places[e.from.Index].local, n.places[(*e.target()).Index].local }
	g := make(graph, len(region))
	for _, e := range edges {
		from, to := ends(e)
		g[from] = append(g[from], to)
	}
	components, of := g.components()
	cycles := make([]*cycle, len(components))
	for i, members := range components {
		if g.cyclic(members) {
			cycles[i] = &cycle{}
			for _, member := range members {
				cycles[i].blocks = append(cycles[i].blocks, region[member])
			}
		}
	}
	for _, e := range edges {
		if from, to := ends(e); of[from] != of[to] && cycles[of[to]] != nil {
			cycles[of[to]].entering = append(cycles[of[to]].entering, e)
		}
	}
	return slices.DeleteFunc(cycles, func(c *cycle) bool { return c == nil })
}

func edgesFrom(blocks []*Block, match func(to *Block) bool) []edge {
	var edges []edge
	for _, b := range blocks {
		for slot, to := range b.Succs {
			if match(to) {
				edges = append(edges, edge{b, slot})
			}
		}
	}
	return edges
}

// adopt places the blocks added since it was last called in the loop of header, with the rank of like.
func (n *nest) adopt(like, header *Block) {
	for len(n.places) < len(n.Func.Blocks) {
		n.places = append(n.places, place{rank: n.places[like.Index].rank, header: header})
	}
}

// funnel sends edges through a new block, in the loop of header, that jumps to to.
func (n *nest) funnel(edges []edge, to, header *Block) *Block {
	n.Block = n.NewBlock()
	n.adopt(*edges[0].target(), header)
	n.Jump(to)
	for _, e := range edges {
		*e.target() = n.Block
	}
	return n.Block
}

// addDispatcher gives a cycle with several entries a single one, which picks among them by a selector register.
func (n *nest) addDispatcher(c *cycle, outer *Block) {
	var entries []*Block
	outside, inside := map[*Block][]edge{}, map[*Block][]edge{}
	for _, e := range c.entering {
		to := *e.target()
		if outside[to] == nil {
			entries = append(entries, to)
		}
		outside[to] = append(outside[to], e)
	}
	slices.SortFunc(entries, func(a, b *Block) int { return a.Index - b.Index })
	for _, e := range edgesFrom(c.blocks, func(to *Block) bool { return outside[to] != nil }) {
		inside[*e.target()] = append(inside[*e.target()], e)
	}

	selector, header := n.Register(B32), n.NewBlock()
	n.Block = header
	n.dispatch(selector, 0, entries)
	n.adopt(entries[0], outer)
	c.blocks, c.entering = append(c.blocks, n.Func.Blocks[header.Index:]...), nil
	for i, entry := range entries {
		choose := func(edges []edge) *Block {
			stub := n.funnel(edges, header, outer)
			set := Instr{Op: Move, Dst: []Value{selector}, Args: []Value{n.Const(B32, uint64(i))}, Origin: NoOrigin}
			stub.Instrs = slices.Insert(stub.Instrs, 0, set)
			return stub
		}
		c.entering = append(c.entering, edge{choose(outside[entry]), 0})
		c.blocks = append(c.blocks, choose(inside[entry]))
	}
}
