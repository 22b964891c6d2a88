package cuda

import (
	"maps"
	"slices"
)

// Graph is a cudaGraph_t.
type Graph struct {
	Handle Handle
	ID     uint32

	process    *Process
	parent     *Node // of a child graph or a conditional body
	nodes      []*Node
	lastNode   uint32
	holds      map[*resource]int
	conditions []*condition
	hasMemory  bool // it has allocation or free nodes
	execs      int
	capture    *capture
}

// Node is a cudaGraphNode_t.
type Node struct {
	Handle Handle
	Graph  *Graph
	ID     uint32 // within its graph
	Type   NodeType

	work     Work
	in, out  []*Edge
	original *Node // that it was cloned from
	removed  bool
}

// EdgeData is a cudaGraphEdgeData. Every edge waits for the whole of its first node, which each kind of edge allows.
type EdgeData struct {
	FromPort, ToPort, Type uint8
	Reserved               [5]uint8
}

// Edge makes one node depend on another. As a dependency of a node that is yet to be made, it has no To.
type Edge struct {
	From, To *Node
	Data     EdgeData
}

// valid reports whether an edge's data suits the types of its ends.
func (d EdgeData) valid(from, to NodeType) bool {
	const programmatic, launchCompletionPort = 1, 2
	switch {
	case d.ToPort != 0 || d.Reserved != [5]uint8{} || d.Type > programmatic || d.FromPort > launchCompletionPort:
		return false
	case d.Type == programmatic:
		return from == KernelNode && to == KernelNode
	}
	return d.FromPort == 0 || d.FromPort == launchCompletionPort && from == KernelNode
}

// NewGraph makes an empty graph.
func (p *Process) NewGraph() *Graph {
	defer p.lockGraphs().unlock()
	return p.newGraph()
}

func (p *Process) newGraph() *Graph {
	g := &Graph{process: p, ID: p.graphs.newID(), holds: map[*resource]int{}}
	g.Handle = p.NewHandle(g, nil)
	return g
}

// Destroy ends a graph that belongs to neither a node nor a capture.
func (g *Graph) Destroy() error {
	defer g.process.lockGraphs().unlock()
	switch {
	case g.parent != nil:
		return InvalidValue
	case g.capture != nil:
		return IllegalState
	}
	g.destroy()
	return nil
}

func (g *Graph) destroy() {
	for _, n := range g.nodes {
		if !n.removed {
			n.destroy()
		}
	}
	for r, count := range g.holds {
		g.process.graphs.release(r, count)
	}
	g.nodes = nil
	clear(g.holds)
	_ = Destroy[*Graph](g.process, g.Handle) // another thread may have been first
}

func (n *Node) destroy() {
	for _, body := range n.work.Bodies {
		body.destroy()
	}
	if c := n.work.condition; c != nil {
		c.used = false
	}
	n.removed = true
	_ = Destroy[*Node](n.Graph.process, n.Handle) // likewise
}

// Destroy removes a node and its edges.
func (n *Node) Destroy() error {
	s := &n.Graph.process.graphs
	s.mu.Lock() // not lockGraphs, so that a run of these calls shares one sweep
	defer s.unlock()
	if n.Graph.hasMemory || n.removed {
		return InvalidValue
	}
	s.unswept = append(s.unswept, n)
	n.destroy()
	return nil
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

func (e *Edge) link()   { e.From.out, e.To.in = append(e.From.out, e), append(e.To.in, e) }
func (e *Edge) unlink() { e.From.out, e.To.in = without(e.From.out, e), without(e.To.in, e) }

func (g *Graph) has(n *Node) bool { return n.Graph == g && !n.removed }

// Add makes a node that depends on some others. What w refers to is copied, made or taken over, as its type has it.
func (g *Graph) Add(w Work, after []Edge) (*Node, error) {
	if err := w.check(); err != nil {
		return nil, err
	}
	defer g.process.lockGraphs().unlock()
	return g.add(w, after)
}

func (g *Graph) add(w Work, after []Edge) (*Node, error) {
	seen := map[*Node]bool{}
	for _, e := range after {
		if !g.has(e.From) || seen[e.From] || !e.Data.valid(e.From.Type, w.Type) {
			return nil, InvalidValue
		}
		seen[e.From] = true
	}
	if g.parent != nil && g.parent.Type == ConditionalNode && !w.Type.runsOnDevice() {
		return nil, InvalidValue
	}
	if err := g.adopt(&w, after); err != nil {
		return nil, err
	}
	n := g.newNode(w)
	if w.Type == FreeNode {
		w.Memory.freedBy = n
	}
	for _, e := range after {
		(&Edge{e.From, n, e.Data}).link()
	}
	return n, nil
}

func (g *Graph) newNode(w Work) *Node {
	n := &Node{Graph: g, ID: g.lastNode, Type: w.Type}
	n.Handle = g.process.NewHandle(n, nil)
	n.setWork(w)
	g.nodes, g.lastNode = append(g.nodes, n), g.lastNode+1
	return n
}

func (n *Node) setWork(w Work) {
	n.work = w
	for _, body := range w.Bodies {
		body.parent = n
	}
}

// Connect adds edges: all of them, or none.
func (g *Graph) Connect(edges []Edge) error {
	defer g.process.lockGraphs().unlock()
	var added []*Edge
	for _, e := range edges {
		if !g.has(e.From) || !g.has(e.To) || e.From == e.To || e.find() != nil || !e.Data.valid(e.From.Type, e.To.Type) {
			for _, undone := range added {
				undone.unlink()
			}
			return InvalidValue
		}
		e.link()
		added = append(added, &e)
	}
	return nil
}

// find returns the edge that joins the same two nodes, or nil.
func (e *Edge) find() *Edge {
	list := e.To.in
	if len(e.From.out) < len(list) {
		list = e.From.out
	}
	for _, other := range list {
		if other.From == e.From && other.To == e.To {
			return other
		}
	}
	return nil
}

// Disconnect removes edges: all of them, or none.
func (g *Graph) Disconnect(edges []Edge) error {
	defer g.process.lockGraphs().unlock()
	var found []*Edge
	for _, e := range edges {
		existing := e.find()
		if g.hasMemory || !g.has(e.From) || existing == nil || existing.Data != e.Data {
			return InvalidValue
		}
		found = append(found, existing)
	}
	for _, e := range found {
		e.unlink()
	}
	return nil
}

// Nodes lists the nodes in the order of their making, or only those with no dependencies.
func (g *Graph) Nodes(onlyRoots bool) []*Node {
	defer g.process.lockGraphs().unlock()
	return slices.DeleteFunc(slices.Clone(g.nodes), func(n *Node) bool { return onlyRoots && len(n.in) > 0 })
}

// Edges lists the edges.
func (g *Graph) Edges() (edges []*Edge) {
	defer g.process.lockGraphs().unlock()
	for _, n := range g.nodes {
		edges = append(edges, n.in...)
	}
	return edges
}

// Edges lists the edges that end at n, and those that start there.
func (n *Node) Edges() (in, out []*Edge) {
	defer n.Graph.process.lockGraphs().unlock()
	return slices.Clone(n.in), slices.Clone(n.out)
}

// some reports whether g, or a graph inside it, has a node that matches.
func (g *Graph) some(matches func(*Node) bool) bool {
	return slices.ContainsFunc(g.nodes, func(n *Node) bool {
		return matches(n) || slices.ContainsFunc(n.work.Bodies, func(body *Graph) bool { return body.some(matches) })
	})
}

// Clone copies a graph that has no allocation, free or conditional node.
func (g *Graph) Clone() (*Graph, error) {
	defer g.process.lockGraphs().unlock()
	return g.checkedClone()
}

func (g *Graph) checkedClone() (*Graph, error) {
	if g.some(func(n *Node) bool { return n.work.Memory != nil || n.Type == ConditionalNode }) {
		return nil, NotSupported
	}
	return g.clone(), nil
}

func (g *Graph) clone() *Graph {
	clone := g.process.newGraph()
	clone.holds = maps.Clone(g.holds)
	for r, count := range g.holds {
		r.references += count
	}
	twins := make(map[*Node]*Node, len(g.nodes))
	for _, n := range g.nodes {
		w := n.work
		if w.Type == ChildNode {
			w.Bodies = []*Graph{w.Bodies[0].clone()}
		}
		twins[n] = clone.newNode(w)
		twins[n].original = n
	}
	for _, n := range g.nodes {
		for _, e := range n.in {
			(&Edge{twins[e.From], twins[n], e.Data}).link()
		}
	}
	return clone
}

// FindClone returns the node of g that was cloned from original.
func (g *Graph) FindClone(original *Node) (*Node, error) {
	defer g.process.lockGraphs().unlock()
	// Unless nodes have been removed, it has the same number.
	if i := int(original.ID); i < len(g.nodes) && g.nodes[i].original == original {
		return g.nodes[i], nil
	}
	if i := slices.IndexFunc(g.nodes, func(n *Node) bool { return n.original == original }); i >= 0 {
		return g.nodes[i], nil
	}
	return nil, InvalidValue
}
