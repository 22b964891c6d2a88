package cudart

import (
	"cmp"
	"math"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

var batchRows = []row{
	entry.Of9("cudaMemcpyBatchAsync", (*Call).copyBatchWithIndex).In(12),
	entry.Of8("cudaMemcpyBatchAsync", (*Call).copyBatch).In(13),
	entry.Of5("cudaMemcpyWithAttributesAsync", (*Call).copyWithAttributes),
	entry.Of5("cudaMemcpy3DBatchAsync", (*Call).boxBatchWithIndex).In(12),
	entry.Of4("cudaMemcpy3DBatchAsync", (*Call).boxBatch).In(13),
	entry.Of3("cudaMemcpy3DWithAttributesAsync", (*Call).boxWithAttributes),
}

// copyAttributes is cudaMemcpyAttributes.
type copyAttributes struct {
	order uint32
	_     [2]cuda.Location
	_     uint32
}

// copyInOrder copies as a cudaMemcpySrcAccessOrder asks.
func copyInOrder(s *cuda.Stream, dst, src cuda.Side, extent device.Extent, order uint32) error {
	const InStream, duringCall, anyTime = 1, 2, 3
	if order < InStream || order > anyTime {
		return cuda.InvalidValue
	}
	w, err := s.Context.CopyWork(dst, src, extent)
	if err != nil {
		return err
	}
	command := w.Command.(device.Copy)
	command.Snapshot = order == duringCall
	return s.Submit(command)
}

func (c *Call) copyBatch(dsts, srcs *cuda.Pointer, sizes *uint64, count uint64, attributes *copyAttributes, firsts *uint64,
	attributeCount uint64, stream cuda.Handle,
) error {
	return c.copyBatchWithIndex(dsts, srcs, sizes, count, attributes, firsts, attributeCount, nil, stream)
}

func (c *Call) copyBatchWithIndex(dsts, srcs *cuda.Pointer, sizes *uint64, count uint64, attributes *copyAttributes, firsts *uint64,
	attributeCount uint64, failed *uint64, stream cuda.Handle,
) error {
	cuda.Optional(failed, math.MaxUint64)
	each, badAttributes := spread(attributes, firsts, attributeCount, count)
	sources, badSources := array(srcs, count)
	if err := cmp.Or(badAttributes, badSources); err != nil {
		return err
	}
	return c.inBatch(stream, dsts, sizes, count, func(s *cuda.Stream, i int, dst cuda.Pointer, size uint64) error {
		err := copyInOrder(s, cuda.Side{Pointer: dst}, cuda.Side{Pointer: sources[i]}, device.Linear(size), each[i].order)
		if err != nil {
			cuda.Optional(failed, uint64(i))
		}
		return err
	})
}

func (c *Call) copyWithAttributes(dst, src cuda.Pointer, size uint64, attributes *copyAttributes, stream cuda.Handle) error {
	return c.copyBatch(&dst, &src, &size, 1, attributes, new(uint64), 1, stream)
}

// boxOperation is cudaMemcpy3DBatchOp.
type boxOperation struct {
	src, dst boxOperand
	extent   device.Extent
	order, _ uint32
}

// boxOperand is cudaMemcpy3DOperand.
type boxOperand struct {
	kind   uint32
	target uint64      // a pointer or an array
	fields cuda.Corner // an array's offset, or a pointer's row length and layer height; all count elements
}

const pointerOperand, arrayOperand = 1, 2

func (o boxOperand) array() cuda.Handle {
	if o.kind != arrayOperand {
		return 0
	}
	return cuda.Handle(o.target)
}

func (o boxOperand) spot(element cuda.Element, e device.Extent) (cuda.Spot, error) {
	length, height := cmp.Or(o.fields.X, e.Width), cmp.Or(o.fields.Y, e.Height)
	switch {
	case min(e.Width, e.Height, e.Depth) == 0:
	case o.array() != 0:
		return cuda.Spot{Array: o.array(), Corner: element.Corner(o.fields)}, nil
	case o.kind == pointerOperand && length >= e.Width && height >= e.Height:
		layer := element.Extent(device.Extent{Width: length, Height: height})
		return cuda.Spot{Memory: cuda.Side{Pointer: cuda.Pointer(o.target), Pitch: layer.Width, SlicePitch: layer.Width * layer.Height}}, nil
	}
	return cuda.Spot{}, cuda.InvalidValue
}

func (c *Call) copyOperands(s *cuda.Stream, o *boxOperation) error {
	element, badArrays := c.Process.Element(o.dst.array(), o.src.array())
	dst, badDst := o.dst.spot(element, o.extent)
	src, badSrc := o.src.spot(element, o.extent)
	b, err := c.Process.Box(dst, src, element.Extent(o.extent))
	if err := cmp.Or(badArrays, badDst, badSrc, err); err != nil {
		return err
	}
	return copyInOrder(s, b.Dst, b.Src, b.Extent, o.order)
}

func (c *Call) boxBatch(count uint64, first *boxOperation, flags uint64, stream cuda.Handle) error {
	return c.boxBatchWithIndex(count, first, nil, flags, stream)
}

func (c *Call) boxBatchWithIndex(count uint64, first *boxOperation, failed *uint64, flags uint64, stream cuda.Handle) error {
	cuda.Optional(failed, math.MaxUint64)
	operations, err := array(first, count)
	if err != nil || flags != 0 {
		return cuda.InvalidValue
	}
	return c.InStream(stream, func(s *cuda.Stream) error {
		err := checkBatch(s, count)
		for i := 0; err == nil && i < len(operations); i++ {
			if err = c.copyOperands(s, &operations[i]); err != nil {
				cuda.Optional(failed, uint64(i))
			}
		}
		return err
	})
}

func (c *Call) boxWithAttributes(operation *boxOperation, flags uint64, stream cuda.Handle) error {
	return c.boxBatch(1, operation, flags, stream)
}
