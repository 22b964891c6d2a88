package cudart

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

// CUDA 13 gives the plain names to the functions that take edge data, which in CUDA 12 end in _v2.
var graphRows = []row{
	entry.Of2("cudaGraphCreate", (*Call).graphCreate),
	entry.Of1("cudaGraphDestroy", (*Call).graphDestroy),
	entry.Of2("cudaGraphClone", (*Call).graphClone),
	entry.Of3("cudaGraphNodeFindInClone", (*Call).nodeFindInClone),
	entry.Of1("cudaGraphDestroyNode", (*Call).destroyNode),
	entry.Of2("cudaGraphGetId", (*Call).graphGetID),
	entry.Of2("cudaGraphNodeGetType", (*Call).nodeGetType),
	entry.Of2("cudaGraphNodeGetLocalId", (*Call).nodeGetLocalID),
	entry.Of2("cudaGraphNodeGetToolsId", (*Call).nodeGetToolsID),
	entry.Of2("cudaGraphNodeGetContainingGraph", (*Call).nodeGetGraph),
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
	entry.Of3("cudaGraphKernelNodeGetAttribute", (*Call).nodeGetAttribute),
	entry.Of3("cudaGraphKernelNodeSetAttribute", (*Call).nodeSetAttribute),
	// The destination is first. CUDA 12's header names the two the other way round, unlike its own description.
	entry.Of2("cudaGraphKernelNodeCopyAttributes", (*Call).nodeCopyAttributes),
	entry.Of4("cudaGraphConditionalHandleCreate", (*Call).conditionCreate),
	entry.Of5("cudaGraphConditionalHandleCreate_v2", (*Call).conditionCreateIn),
	entry.Of3("cudaGraphDebugDotPrint", (*Call).graphDotPrint),
	entry.Of5("cudaUserObjectCreate", (*Call).userObjectCreate),
	entry.Of2("cudaUserObjectRetain", (*Call).userObjectRetain),
	entry.Of2("cudaUserObjectRelease", (*Call).userObjectRelease),
	entry.Of4("cudaGraphRetainUserObject", (*Call).graphRetainUserObject),
	entry.Of3("cudaGraphReleaseUserObject", (*Call).graphReleaseUserObject),
	entry.Of3("cudaDeviceGetGraphMemAttribute", (*Call).getGraphMemAttribute),
	entry.Of3("cudaDeviceSetGraphMemAttribute", (*Call).setGraphMemAttribute),
	entry.Of1("cudaDeviceGraphMemTrim", (*Call).graphMemTrim),
}

// use is like with, for the objects whose bad handles are invalid values: those of graphs and pools.
func use[T any](c *Call, handle cuda.Handle, f func(T) error) error {
	object, err := cuda.Lookup[T](c.Process, handle)
	if err != nil {
		return cuda.InvalidValue
	}
	return f(object)
}

func useBoth[T, U any](c *Call, first, second cuda.Handle, f func(T, U) error) error {
	return use(c, first, func(t T) error { return use(c, second, func(u U) error { return f(t, u) }) })
}

// maxArray is more items than any call can mean, such as a negative count.
const maxArray = 1 << 28

// array returns a C array, which may be null only if it is empty.
func array[T any](first *T, count uint64) ([]T, error) {

	if first == nil && count > 0 || count > maxArray {
		return nil, cuda.InvalidValue
	}
	return unsafe.Slice(first, count), nil
}

// WithCurrent runs f as if a CUcontext, unless it is null, were current.
func (c *Call) WithCurrent(context cuda.Handle, f func() error) error {
	if context == 0 {
		return f()
	}
	ctx, err := cuda.Lookup[*cuda.Context](c.Process, context)
	if err != nil {
		return cuda.InvalidContext
	}
	defer func(before *cuda.Context) { c.Current = before }(c.Current)
	c.Current = ctx
	return f()
}

func (c *Call) withDevice(ordinal int32, f func(*cuda.Device) error) error {
	d, err := c.Process.Device(int(ordinal))
	if err != nil {
		return err
	}
	return f(d)
}

func (c *Call) graphCreate(out *cuda.Handle, flags uint32) error {
	if out == nil || flags != 0 {
		return cuda.InvalidValue
	}
	*out = c.Process.NewGraph().Handle
	return nil
}

func (c *Call) graphDestroy(graph cuda.Handle) error { return use(c, graph, (*cuda.Graph).Destroy) }
func (c *Call) destroyNode(node cuda.Handle) error   { return use(c, node, (*cuda.Node).Destroy) }

func (c *Call) graphClone(out *cuda.Handle, graph cuda.Handle) error {
	return use(c, graph, func(g *cuda.Graph) error {
		if out == nil {
			return cuda.InvalidValue
		}
		clone, err := g.Clone()
		if err == nil {
			*out = clone.Handle
		}
		return err
	})
}

func handleOf(n *cuda.Node) cuda.Handle {
	if n == nil {
		return 0
	}
	return n.Handle
}

func (c *Call) nodeFindInClone(out *cuda.Handle, original, clone cuda.Handle) error {
	return useBoth(c, clone, original, func(g *cuda.Graph, n *cuda.Node) error {
		twin, err := g.FindClone(n)
		return cuda.Answer(out, handleOf(twin), err)
	})
}

func (c *Call) graphGetID(graph cuda.Handle, out *uint32) error {
	return use(c, graph, func(g *cuda.Graph) error { return cuda.Answer(out, g.ID, nil) })
}

func (c *Call) nodeGetType(node cuda.Handle, out *cuda.NodeType) error {
	return use(c, node, func(n *cuda.Node) error { return cuda.Answer(out, n.Type, nil) })
}

func (c *Call) nodeGetLocalID(node cuda.Handle, out *uint32) error {
	return use(c, node, func(n *cuda.Node) error { return cuda.Answer(out, n.ID, nil) })
}

func (c *Call) nodeGetToolsID(node cuda.Handle, out *uint64) error {
	return use(c, node, func(n *cuda.Node) error { return cuda.Answer(out, uint64(n.Graph.ID)<<32|uint64(n.ID), nil) })
}

func (c *Call) nodeGetGraph(node cuda.Handle, out *cuda.Handle) error {
	return use(c, node, func(n *cuda.Node) error { return cuda.Answer(out, n.Graph.Handle, nil) })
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

func (c *Call) nodeGetAttribute(node cuda.Handle, id uint32, out *cuda.AttributeValue) error {
	return use(c, node, func(n *cuda.Node) error {
		value, err := n.Attribute(id)
		return cuda.Answer(out, value, err)
	})
}

func (c *Call) nodeSetAttribute(node cuda.Handle, id uint32, value *cuda.AttributeValue) error {
	if value == nil {
		return cuda.InvalidValue
	}
	return use(c, node, func(n *cuda.Node) error { return n.SetAttribute(id, *value) })
}

func (c *Call) nodeCopyAttributes(dst, src cuda.Handle) error {
	return useBoth(c, dst, src, (*cuda.Node).CopyAttributes)
}

func (c *Call) conditionCreate(out *uint64, graph cuda.Handle, initial, flags uint32) error {
	return use(c, graph, func(g *cuda.Graph) error {
		return create(c, out, func(ctx *cuda.Context) (uint64, error) { return g.NewCondition(ctx, initial, flags) })
	})
}

func (c *Call) conditionCreateIn(out *uint64, graph, context cuda.Handle, initial, flags uint32) error {
	return c.WithCurrent(context, func() error { return c.conditionCreate(out, graph, initial, flags) })
}

func (c *Call) graphDotPrint(graph cuda.Handle, path *byte, flags uint32) error {
	if path == nil {
		return cuda.InvalidValue
	}
	return use(c, graph, func(g *cuda.Graph) error {
		if err := os.WriteFile(unix.BytePtrToString(path), []byte(g.Dot(flags != 0)), 0o666); err != nil {
			return fmt.Errorf("%w: %w", cuda.OperatingSystem, err)
		}
		return nil
	})
}

func (c *Call) userObjectCreate(out *cuda.Handle, data uint64, destructor uintptr, references, flags uint32) error {
	if out == nil {
		return cuda.InvalidValue
	}
	handle, err := c.Process.NewUserObject(cuda.HostCall{Function: destructor, Data: data}, references, flags)
	return cuda.Answer(out, handle, err)
}

func (c *Call) userObjectRetain(object cuda.Handle, count uint32) error {
	return use(c, object, func(u *cuda.UserObject) error { return u.Retain(count) })
}

func (c *Call) userObjectRelease(object cuda.Handle, count uint32) error {
	return use(c, object, func(u *cuda.UserObject) error { return u.Relinquish(count) })
}

func (c *Call) graphRetainUserObject(graph, object cuda.Handle, count, flags uint32) error {
	return useBoth(c, graph, object, func(g *cuda.Graph, u *cuda.UserObject) error { return g.Retain(u, count, flags) })
}

func (c *Call) graphReleaseUserObject(graph, object cuda.Handle, count uint32) error {
	return useBoth(c, graph, object, func(g *cuda.Graph, u *cuda.UserObject) error { return g.Relinquish(u, count) })
}

func (c *Call) getGraphMemAttribute(ordinal int32, id uint32, out *uint64) error {
	return c.withDevice(ordinal, func(d *cuda.Device) error {
		value, err := d.GraphMemoryAttribute(id)
		return cuda.Answer(out, value, err)
	})
}

func (c *Call) setGraphMemAttribute(ordinal int32, id uint32, value *uint64) error {
	if value == nil {
		return cuda.InvalidValue
	}
	return c.withDevice(ordinal, func(d *cuda.Device) error { return d.SetGraphMemoryAttribute(id, *value) })
}

func (c *Call) graphMemTrim(ordinal int32) error {
	return c.withDevice(ordinal, func(d *cuda.Device) error {
		d.TrimGraphMemory()
		return nil
	})
}
