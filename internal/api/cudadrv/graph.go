package cudadrv

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/cudart"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

// alike declares functions whose names, too, are those of a version of the runtime, after "cu" in place of "cuda".
func alike(version int, names string) (rows []row) {
	for name := range strings.FieldsSeq(names) {
		rows = append(rows, likeIn(version, "cu"+name, "cuda"+name))
	}
	return rows
}

// adapted declares functions whose methods are written in the runtime's terms.
func adapted(entries ...entry.Entry[*cudart.Call]) (rows []row) {
	for _, e := range entries {
		rows = append(rows, entry.Adapt(e.Names[0], e, func(c *Call) (*cudart.Call, error) { return (*cudart.Call)(c), nil }).Also(e.Names[1:]...))
	}
	return rows
}

func graphRows() []row {
	return slices.Concat(
		alike(13, `GraphCreate GraphDestroy GraphClone GraphNodeFindInClone GraphDestroyNode GraphGetId GraphNodeGetType
			GraphNodeGetLocalId GraphNodeGetToolsId GraphNodeGetContainingGraph GraphGetNodes GraphGetRootNodes GraphDebugDotPrint
			GraphKernelNodeGetAttribute GraphKernelNodeSetAttribute GraphKernelNodeCopyAttributes
			GraphAddEmptyNode GraphAddMemAllocNode GraphMemAllocNodeGetParams GraphAddMemFreeNode GraphMemFreeNodeGetParams
			GraphAddHostNode GraphHostNodeGetParams GraphHostNodeSetParams GraphExecHostNodeSetParams
			GraphAddChildGraphNode GraphChildGraphNodeGetGraph GraphExecChildGraphNodeSetParams
			GraphAddEventRecordNode GraphEventRecordNodeGetEvent GraphEventRecordNodeSetEvent GraphExecEventRecordNodeSetEvent
			GraphAddEventWaitNode GraphEventWaitNodeGetEvent GraphEventWaitNodeSetEvent GraphExecEventWaitNodeSetEvent
			GraphMemsetNodeGetParams GraphMemsetNodeSetParams
			GraphInstantiateWithFlags GraphInstantiateWithParams GraphExecDestroy GraphExecGetFlags GraphExecGetId GraphLaunch
			GraphUpload GraphNodeGetEnabled GraphNodeSetEnabled
			UserObjectCreate UserObjectRetain UserObjectRelease GraphRetainUserObject GraphReleaseUserObject
			DeviceGetGraphMemAttribute DeviceSetGraphMemAttribute DeviceGraphMemTrim
			StreamBeginCaptureToGraph StreamEndCapture StreamIsCapturing ThreadExchangeStreamCaptureMode`),
		alike(12, `GraphGetEdges GraphGetEdges_v2 GraphNodeGetDependencies GraphNodeGetDependencies_v2
			GraphNodeGetDependentNodes GraphNodeGetDependentNodes_v2 GraphAddDependencies GraphAddDependencies_v2
			GraphRemoveDependencies GraphRemoveDependencies_v2 StreamGetCaptureInfo StreamGetCaptureInfo_v2 StreamGetCaptureInfo_v3
			StreamUpdateCaptureDependencies StreamUpdateCaptureDependencies_v2`),
		[]row{
			like("cuGraphConditionalHandleCreate", "cudaGraphConditionalHandleCreate_v2"),
			like("cuGraphExecUpdate_v2", "cudaGraphExecUpdate"),
			like("cuStreamBeginCapture_v2", "cudaStreamBeginCapture"),
		},
		adapted(
			entry.Of1("cuStreamBeginCapture", func(c *cudart.Call, stream cuda.Handle) error { return c.BeginCapture(stream, cuda.CaptureGlobal) }),
			entry.Of5("cuGraphInstantiate", instantiateWithLog).Also("cuGraphInstantiate_v2"),
			entry.Of4("cuGraphExecUpdate", updateWithoutInfo),
		),
		nodeRows(),
	)
}

func nodeRows() []row {
	kernel := cudart.NewCodec(cuda.KernelNode, readKernel, writeKernel).InContext(0, unsafe.Sizeof(kernelParams{}))
	copying := cudart.NewCodec(cuda.CopyNode, readCopy, writeCopy)
	values := cudart.NewCodec(cuda.ValuesNode, readValues, writeValues).InContext(0, 0)
	codecs := cudart.Codecs()
	codecs[cuda.KernelNode], codecs[cuda.CopyNode], codecs[cuda.ValuesNode] = kernel, copying.InContext(16, 8), values
	general := cudart.GeneralCodec(codecs)
	return adapted(slices.Concat(
		cudart.KernelCodec.Rows("cuGraph", "Kernel", ""),
		kernel.Rows("cuGraph", "Kernel", "_v2"),
		values.Rows("cuGraph", "BatchMemOp", ""),
		[]entry.Entry[*cudart.Call]{
			entry.Of6("cuGraphAddMemcpyNode", withContext{copying}.add),
			entry.Of2("cuGraphMemcpyNodeGetParams", copying.Get),
			entry.Of2("cuGraphMemcpyNodeSetParams", copying.Set),
			entry.Of4("cuGraphExecMemcpyNodeSetParams", withContext{copying}.setInExec),
			entry.Of6("cuGraphAddMemsetNode", withContext{cudart.FillCodec}.add),
			entry.Of4("cuGraphExecMemsetNodeSetParams", withContext{cudart.FillCodec}.setInExec),
			entry.Of5("cuGraphAddNode", general.Add),
			entry.Of6("cuGraphAddNode_v2", general.AddWithData),
			entry.Of2("cuGraphNodeGetParams", general.Get),
			entry.Of2("cuGraphNodeSetParams", general.Set),
			entry.Of3("cuGraphExecNodeSetParams", general.SetInExec),
		},
	)...)
}

func instantiateWithLog(c *cudart.Call, out *cuda.Handle, graph cuda.Handle, node *cuda.Handle, log *byte, logSize uint64) error {
	outcome, err := c.Instantiate(out, graph, 0)
	cuda.Optional(node, outcome.Node)
	if logSize > 0 {
		cuda.Optional(log, 0)
	}
	return err
}

func updateWithoutInfo(c *cudart.Call, exec, graph cuda.Handle, node *cuda.Handle, result *uint32) error {
	var outcome cudart.Outcome
	err := c.ExecUpdate(exec, graph, &outcome)
	cuda.Optional(node, outcome.Node)
	cuda.Optional(result, outcome.Result)
	return err
}

// withContext has the functions that take a context after a node's parameters.
type withContext struct{ cudart.Codec }

func (k withContext) add(c *cudart.Call, out *cuda.Handle, graph cuda.Handle, after *cuda.Handle, count uint64, p unsafe.Pointer,
	context cuda.Handle,
) error {
	return c.WithCurrent(context, func() error { return k.Add(c, out, graph, after, count, p) })
}

func (k withContext) setInExec(c *cudart.Call, exec, node cuda.Handle, p unsafe.Pointer, context cuda.Handle) error {
	return c.WithCurrent(context, func() error { return k.SetInExec(c, exec, node, p) })
}

// kernelParams is CUDA_KERNEL_NODE_PARAMS, up to its context.
type kernelParams struct {
	cudart.KernelParams
	kernel cuda.Pointer // for when the function is null
}

func readKernel(c *cudart.Call, p *kernelParams) (cuda.Work, error) {
	params := p.KernelParams
	params.Function = cmp.Or(p.Function, p.kernel)
	return c.ReadKernel(&params)
}

func writeKernel(c *cudart.Call, w *cuda.Work, p *kernelParams) {
	c.WriteKernel(w, &p.KernelParams)
	p.kernel = 0
}

func readCopy(c *cudart.Call, p *boxCopy) (w cuda.Work, err error) {
	ctx, err := c.Context()
	if err != nil {
		return w, err
	}
	b, err := p.translate(c.Process)
	if err != nil {
		return w, err
	}
	w, err = ctx.CopyWork(b.Dst, b.Src, b.Extent)
	w.Stated = *p
	return w, err
}

func writeCopy(c *cudart.Call, w *cuda.Work, p *boxCopy) {
	if stated, ok := w.Stated.(boxCopy); ok {
		*p = stated
		return
	}
	command := w.Command.(device.Copy)
	side := func(at device.Place) boxSide {
		pitch, rows := cuda.Layout(at, command.Extent)
		if c.Process.IsHosts(at) {
			return boxSide{kind: hostMemory, onHost: cuda.Pointer(at.Addr), pitch: pitch, height: rows}
		}
		return boxSide{kind: deviceMemory, onDevice: cuda.Pointer(at.Addr), pitch: pitch, height: rows}
	}
	*p = boxCopy{side(command.Src), side(command.Dst), command.Extent}
}
