package cudadrv

import (
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/cudart"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

var valueRows = []row{
	entry.Of4("cuStreamWaitValue32", wait32.enqueue).Also("cuStreamWaitValue32_v2"),
	entry.Of4("cuStreamWaitValue64", wait64.enqueue).Also("cuStreamWaitValue64_v2"),
	entry.Of4("cuStreamWriteValue32", write32.enqueue).Also("cuStreamWriteValue32_v2"),
	entry.Of4("cuStreamWriteValue64", write64.enqueue).Also("cuStreamWriteValue64_v2"),
	entry.Of4("cuStreamBatchMemOp", (*Call).enqueueValues).Also("cuStreamBatchMemOp_v2"),
}

// valueKind is CUstreamBatchMemOpType.
type valueKind uint32

const (
	wait32 valueKind = 1 + iota
	write32
	flushRemoteWrites
	wait64
	write64
	memoryBarrier
	atomicReduction valueKind = 8
)

// valueOperation is CUstreamBatchMemOpParams, as for a wait or a write.
type valueOperation struct {
	kind           valueKind
	address, value uint64
	flags          uint32
	_              [2]uint64
}

func (o valueOperation) command(p *cuda.Process) (device.Command, error) {
	const flush, noBarrier = 1 << 30, 1
	size := 8
	if o.kind == wait32 || o.kind == write32 {
		size, o.value = 4, uint64(uint32(o.value))
	}
	switch waits := o.kind == wait32 || o.kind == wait64; {
	case o.kind == flushRemoteWrites, waits && o.flags&flush != 0:
		return nil, p.Unsupported("flushing remote writes")
	case o.kind == atomicReduction:
		return nil, p.Unsupported("an atomic reduction in a batch of memory operations")
	case o.kind == memoryBarrier: // every command already sees what those before it wrote
		return nil, nil
	case waits && o.flags <= uint32(device.Nor):
		return device.WaitValue{Addr: o.address, Value: o.value, Size: size, Until: device.Condition(o.flags)}, nil
	case (o.kind == write32 || o.kind == write64) && o.flags <= noBarrier:
		return device.WriteValue{Addr: o.address, Value: o.value, Size: size}, nil
	}
	return nil, cuda.InvalidValue
}

// valuesParams is CUDA_BATCH_MEM_OP_NODE_PARAMS.
type valuesParams struct {
	_          cuda.Handle // the context
	count      uint32
	operations cuda.Pointer
	flags      uint32
}

func valuesWork(ctx *cuda.Context, first *valueOperation, count, flags uint32) (w cuda.Work, err error) {
	const most = 255
	if flags != 0 || count > most || first == nil {
		return w, cuda.InvalidValue
	}
	operations := slices.Clone(unsafe.Slice(first, count))
	commands := make([]device.Command, count)
	for i, o := range operations {
		if commands[i], err = o.command(ctx.Device.Process); err != nil {
			return w, err
		}
	}
	return cuda.Work{Type: cuda.ValuesNode, Context: ctx, Command: cuda.InOrder(commands), Stated: operations}, nil
}

func readValues(c *cudart.Call, p *valuesParams) (cuda.Work, error) {
	ctx, err := c.Context()
	if err != nil {
		return cuda.Work{}, err
	}
	return valuesWork(ctx, (*valueOperation)(p.operations.Host()), p.count, p.flags)
}

func writeValues(_ *cudart.Call, w *cuda.Work, p *valuesParams) {
	operations := w.Stated.([]valueOperation) // which keeps them alive for C
	*p = valuesParams{count: uint32(len(operations)), operations: cuda.Pointer(uintptr(unsafe.Pointer(unsafe.SliceData(operations))))}
}

func (c *Call) enqueueValues(stream cuda.Handle, count uint32, first *valueOperation, flags uint32) error {
	return c.InStream(stream, func(s *cuda.Stream) error {
		w, err := valuesWork(s.Context, first, count, flags)
		if err != nil {
			return err
		}
		return s.Enqueue(w)
	})
}

func (kind valueKind) enqueue(c *Call, stream cuda.Handle, address, value uint64, flags uint32) error {
	return c.enqueueValues(stream, 1, &valueOperation{kind: kind, address: address, value: value, flags: flags}, 0)
}
