package cudart

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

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
	entry.Of3("cudaGraphKernelNodeGetAttribute", (*Call).nodeGetAttribute),
	entry.Of3("cudaGraphKernelNodeSetAttribute", (*Call).nodeSetAttribute),
	// The destination is first. CUDA 12's header names the two the other way round, unlike its own description.
	entry.Of2("cudaGraphKernelNodeCopyAttributes", (*Call).nodeCopyAttributes),
	entry.Of4("cudaGraphConditionalHandleCreate", (*Call).conditionCreate),
	entry.Of5("cudaGraphConditionalHandleCreate_v2", (*Call).conditionCreateIn),
	entry.Of3("cudaGraphDebugDotPrint", (*Call).graphDotPrint),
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
