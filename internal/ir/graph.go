package ir

import "slices"

// graph lists the successors of each node.
type graph [][]int

func (f *Func) graph() graph {
	g := make(graph, len(f.Blocks))
	edges := make([]int, 0, 2*len(f.Blocks))
	for i, b := range f.Blocks {
		start := len(edges)
		for _, s := range b.Succs {
			edges = append(edges, s.Index)
		}
		g[i] = slices.Clip(edges[start:])
	}
	return g
}

func (g graph) reversed() graph {
	r := make(graph, len(g))
	for from, succs := range g {
		for _, to := range succs {
			r[to] = append(r[to], from)
		}
	}
	return r
}

// postorder returns the nodes that root reaches, each after those first reached through it.
func (g graph) postorder(root int) []int {
	order, seen := make([]int, 0, len(g)), make([]bool, len(g))
	var visit func(n int)
	visit = func(n int) {
		seen[n] = true
		for _, s := range g[n] {
			if !seen[s] {
				visit(s)
			}
		}
		order = append(order, n)
	}
	visit(root)
	return order
}

// dominators returns the immediate dominator of each node, or -1 for root and the nodes that it does not reach.
// The method is Cooper, Harvey and Kennedy's.
func (g graph) dominators(root int) []int {
	order := g.postorder(root)
	number, preds := make([]int, len(g)), make(graph, len(g))
	for i, n := range order {
		number[n] = i
		for _, s := range g[n] {
			preds[s] = append(preds[s], n)
		}
	}
	idom := slices.Repeat([]int{-1}, len(g))
	idom[root] = root
	tree := climber{idom: idom, number: number, passed: make([]int, len(g))}
	for changed := true; changed; {
		changed = false
		for _, n := range slices.Backward(order[:len(order)-1]) {
			if d := tree.commonDominator(preds[n]); d != idom[n] {
				idom[n], changed = d, true
			}
		}
	}
	idom[root] = -1
	return idom
}

// climber searches a dominator tree that is still being built.
type climber struct {
	idom, number []int
	passed       []int // the last search that climbed past each node
	search       int
}

// commonDominator climbs past no node twice, since thousands of predecessors may hang from one chain.
func (c *climber) commonDominator(nodes []int) int {
	c.search++
	common := -1
	for _, n := range nodes {
		if c.idom[n] < 0 {
			continue
		}
		if common < 0 {
			common = n
		}
		for n != common && c.passed[n] != c.search {
			if c.number[n] < c.number[common] {
				c.passed[n], n = c.search, c.idom[n]
			} else {
				c.passed[common], common = c.search, c.idom[common]
			}
		}
	}
	return common
}

// components returns the strongly connected components, each before those that reach it, by Tarjan's method.
// It also gives the index of each node's component.
func (g graph) components() (all [][]int, of []int) {
	of = slices.Repeat([]int{-1}, len(g))
	low, finished := make([]int, len(g)), make([]int, 0, len(g))
	var stack []int
	var visit func(n int)
	visit = func(n int) {
		stack = append(stack, n)
		depth := len(stack)
		low[n] = depth
		for _, s := range g[n] {
			if low[s] == 0 {
				visit(s)
			}
			if of[s] < 0 {
				low[n] = min(low[n], low[s])
			}
		}
		if low[n] < depth {
			return
		}
		members := stack[depth-1:]
		for _, member := range members {
			of[member] = len(all)
		}
		finished = append(finished, members...)
		all, stack = append(all, slices.Clip(finished[len(finished)-len(members):])), stack[:depth-1]
	}
	for n := range g {
		if low[n] == 0 {
			visit(n)
		}
	}
	return all, of
}

// cyclic reports whether a component holds a cycle.
func (g graph) cyclic(component []int) bool {
	return len(component) > 1 || slices.Contains(g[component[0]], component[0])
}
