package cudart

import (
	"errors"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

// CUDA 13 gives the plain names to the functions that take edge data, which in CUDA 12 end in _v2.
var edgeRows = []row{
	entry.Of3("cudaGraphGetNodes", nodeLister(false).list),
	entry.Of3("cudaGraphGetRootNodes", nodeLister(true).list),
	entry.Of4("cudaGraphGetEdges", (*Call).getPlainEdges).In(12),
	entry.Of5("cudaGraphGetEdges_v2", (*Call).getEdges).In(12),
	entry.Of5("cudaGraphGetEdges", (*Call).getEdges).In(13),
	entry.Of3("cudaGraphNodeGetDependencies", dependencies.listPlain).In(12),
	entry.Of4("cudaGraphNodeGetDependencies_v2", dependencies.list).In(12),
	entry.Of4("cudaGraphNodeGetDependencies", dependencies.list).In(13),
	entry.Of3("cudaGraphNodeGetDependentNodes", dependents.listPlain).In(12),
	entry.Of4("cudaGraphNodeGetDependentNodes_v2", dependents.list).In(12),
	entry.Of4("cudaGraphNodeGetDependentNodes", dependents.list).In(13),
	entry.Of4("cudaGraphAddDependencies", edgeChange((*cuda.Graph).Connect).applyPlain).In(12),
	entry.Of5("cudaGraphAddDependencies_v2", edgeChange((*cuda.Graph).Connect).apply).In(12),
	entry.Of5("cudaGraphAddDependencies", edgeChange((*cuda.Graph).Connect).apply).In(13),
	entry.Of4("cudaGraphRemoveDependencies", edgeChange((*cuda.Graph).Disconnect).applyPlain).In(12),
	entry.Of5("cudaGraphRemoveDependencies_v2", edgeChange((*cuda.Graph).Disconnect).apply).In(12),
	entry.Of5("cudaGraphRemoveDependencies", edgeChange((*cuda.Graph).Disconnect).apply).In(13),
}

// listing is how a query returns items: their number alone, or as many as the caller has room for, and then nulls.
type listing[T any] struct {
	items []T
	room  uint64
}

func list[T any](items []T, count *uint64, wanted bool) (listing[T], error) {
	if count == nil {
		return listing[T]{}, cuda.InvalidValue
	}
	l := listing[T]{items, *count}
	if wanted {
		l.items = items[:min(l.room, uint64(len(items)))]
	}
	*count = uint64(len(l.items))
	return l, nil
}

func column[T, V any](l listing[T], out *V, field func(T) V) {
	if out == nil {
		return
	}
	values := unsafe.Slice(out, l.room)
	clear(values)
	for i, item := range l.items {
		values[i] = field(item)
	}
}

// nodeLister lists a graph's nodes, or if it is true only the roots.
type nodeLister bool

func (onlyRoots nodeLister) list(c *Call, graph cuda.Handle, out *cuda.Handle, count *uint64) error {
	return use(c, graph, func(g *cuda.Graph) error {
		l, err := list(g.Nodes(bool(onlyRoots)), count, out != nil)
		column(l, out, handleOf)
		return err
	})
}

func listEdges(edges []*cuda.Edge, from, to *cuda.Handle, data *cuda.EdgeData, count *uint64) error {
	wanted := from != nil || to != nil
	if data != nil && !wanted {
		return cuda.InvalidValue
	}
	l, err := list(edges, count, wanted)
	for _, e := range l.items {
		if wanted && data == nil && e.Data != (cuda.EdgeData{}) {
			return cuda.LossyQuery
		}
	}
	column(l, from, func(e *cuda.Edge) cuda.Handle { return e.From.Handle })
	column(l, to, func(e *cuda.Edge) cuda.Handle { return e.To.Handle })
	column(l, data, func(e *cuda.Edge) cuda.EdgeData { return e.Data })
	return err
}

func (c *Call) getPlainEdges(graph cuda.Handle, from, to *cuda.Handle, count *uint64) error {
	return c.getEdges(graph, from, to, nil, count)
}

func (c *Call) getEdges(graph cuda.Handle, from, to *cuda.Handle, data *cuda.EdgeData, count *uint64) error {
	if (from == nil) != (to == nil) {
		return cuda.InvalidValue
	}
	return use(c, graph, func(g *cuda.Graph) error { return listEdges(g.Edges(), from, to, data, count) })
}

// neighbours lists the nodes on one side of a node.
type neighbours bool

const dependencies, dependents neighbours = false, true

func (side neighbours) listPlain(c *Call, node cuda.Handle, out *cuda.Handle, count *uint64) error {
	return side.list(c, node, out, nil, count)
}

func (side neighbours) list(c *Call, node cuda.Handle, out *cuda.Handle, data *cuda.EdgeData, count *uint64) error {
	return use(c, node, func(n *cuda.Node) error {
		before, after := n.Edges()
		if side == dependents {
			return listEdges(after, nil, out, data, count)
		}
		return listEdges(before, out, nil, data, count)
	})
}

// edgesFrom reads a list of dependencies, and their data if there is any.
func (c *Call) edgesFrom(nodes *cuda.Handle, data *cuda.EdgeData, count uint64) ([]cuda.Edge, error) {
	handles, err := array(nodes, count)
	edges := make([]cuda.Edge, len(handles))
	for i, handle := range handles {
		if edges[i].From, err = cuda.Lookup[*cuda.Node](c.Process, handle); err != nil {
			return nil, cuda.InvalidValue
		}
		if data != nil {
			edges[i].Data = unsafe.Slice(data, count)[i]
		}
	}
	return edges, err
}

type edgeChange func(*cuda.Graph, []cuda.Edge) error

func (change edgeChange) applyPlain(c *Call, graph cuda.Handle, from, to *cuda.Handle, count uint64) error {
	return change.apply(c, graph, from, to, nil, count)
}

func (change edgeChange) apply(c *Call, graph cuda.Handle, from, to *cuda.Handle, data *cuda.EdgeData, count uint64) error {
	edges, badFrom := c.edgesFrom(from, data, count)
	ends, badTo := c.edgesFrom(to, nil, count)
	if err := errors.Join(badFrom, badTo); err != nil {
		return err
	}
	for i := range edges {
		edges[i].To = ends[i].From
	}
	return use(c, graph, func(g *cuda.Graph) error { return change(g, edges) })
}
