package cudart

import (
	"errors"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var execRows = []row{
	entry.Of3("cudaGraphInstantiate", (*Call).instantiate).Also("cudaGraphInstantiateWithFlags"),
	entry.Of3("cudaGraphInstantiateWithParams", (*Call).instantiateWithParams),
	entry.Of1("cudaGraphExecDestroy", (*Call).execDestroy),
	entry.Of2("cudaGraphExecGetFlags", (*Call).execGetFlags),
	entry.Of2("cudaGraphExecGetId", (*Call).execGetID),
	entry.Of2("cudaGraphLaunch", (*Call).graphLaunch),
	entry.Of2("cudaGraphUpload", (*Call).graphUpload),
	entry.Of3("cudaGraphExecUpdate", (*Call).ExecUpdate),
	entry.Of3("cudaGraphNodeGetEnabled", (*Call).nodeGetEnabled),
	entry.Of3("cudaGraphNodeSetEnabled", (*Call).nodeSetEnabled),
}

// Outcome is a cudaGraphExecUpdateResultInfo. It serves for an instantiation too.
type Outcome struct {
	Result     uint32
	Node, From cuda.Handle
}

func outcomeOf(err error) Outcome {
	const otherError = 1
	if r, ok := errors.AsType[*cuda.Refusal](err); ok {
		return Outcome{r.Reason, handleOf(r.Node), handleOf(r.From)}
	} else if err != nil {
		return Outcome{Result: otherError}
	}
	return Outcome{}
}

// Instantiate makes an executable graph, and says where it failed if it did.
func (c *Call) Instantiate(out *cuda.Handle, graph cuda.Handle, flags uint64) (Outcome, error) {
	err := use(c, graph, func(g *cuda.Graph) error {
		return create(c, out, func(ctx *cuda.Context) (cuda.Handle, error) {
			x, err := g.Instantiate(ctx, flags)
			if err != nil {
				return 0, err
			}
			return x.Handle, nil
		})
	})
	return outcomeOf(err), err
}

func (c *Call) instantiate(out *cuda.Handle, graph cuda.Handle, flags uint64) error {
	if flags&cuda.UploadAtOnce != 0 { // there is no stream to do it in
		return cuda.InvalidValue
	}
	_, err := c.Instantiate(out, graph, flags)
	return err
}

// instantiateParams is cudaGraphInstantiateParams.
type instantiateParams struct {
	flags        uint64
	stream, node cuda.Handle
	result       uint32
}

func (c *Call) instantiateWithParams(out *cuda.Handle, graph cuda.Handle, p *instantiateParams) error {
	if p == nil {
		return cuda.InvalidValue
	}
	outcome, err := c.Instantiate(out, graph, p.flags)
	if p.result, p.node = outcome.Result, outcome.Node; err != nil || p.flags&cuda.UploadAtOnce == 0 {
		return err
	}
	return c.graphUpload(*out, p.stream)
}

func (c *Call) execDestroy(exec cuda.Handle) error {
	return use(c, exec, func(*cuda.Exec) error { return cuda.Destroy[*cuda.Exec](c.Process, exec) })
}

func (c *Call) execGetFlags(exec cuda.Handle, out *uint64) error {
	return use(c, exec, func(x *cuda.Exec) error { return cuda.Answer(out, x.Flags, nil) })
}

func (c *Call) execGetID(exec cuda.Handle, out *uint32) error {
	return use(c, exec, func(x *cuda.Exec) error { return cuda.Answer(out, x.ID, nil) })
}

func (c *Call) graphLaunch(exec, stream cuda.Handle) error {
	return c.InStream(stream, func(s *cuda.Stream) error { return use(c, exec, s.LaunchGraph) })
}

func (c *Call) graphUpload(exec, stream cuda.Handle) error {
	return c.InStream(stream, func(s *cuda.Stream) error { return use(c, exec, s.UploadGraph) })
}

// ExecUpdate is cudaGraphExecUpdate.
func (c *Call) ExecUpdate(exec, graph cuda.Handle, out *Outcome) error {
	err := useBoth(c, exec, graph, (*cuda.Exec).Update)
	cuda.Optional(out, outcomeOf(err))
	return err
}

func (c *Call) nodeGetEnabled(exec, node cuda.Handle, out *int32) error {
	return useBoth(c, exec, node, func(x *cuda.Exec, n *cuda.Node) error {
		enabled, err := x.Enabled(n)
		return cuda.Answer(out, cuda.Flag(enabled), err)
	})
}

func (c *Call) nodeSetEnabled(exec, node cuda.Handle, enabled uint32) error {
	return useBoth(c, exec, node, func(x *cuda.Exec, n *cuda.Node) error { return x.SetEnabled(n, enabled != 0) })
}
