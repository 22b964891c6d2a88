package opencl

import (
	"bytes"
	"math/bits"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
)

func transferRows() []row {
	return []row{
		bufferExchangeRow("clEnqueueReadBuffer", commandReadBuffer),
		bufferExchangeRow("clEnqueueWriteBuffer", commandWriteBuffer),
		rectangleExchangeRow("clEnqueueReadBufferRect", commandReadBufferRect),
		rectangleExchangeRow("clEnqueueWriteBufferRect", commandWriteBufferRect),
		entry.Of9("clEnqueueCopyBuffer", (*Platform).copyBuffer),
		entry.Of13("clEnqueueCopyBufferRect", (*Platform).copyBufferRect),
		entry.Of9("clEnqueueFillBuffer", (*Platform).fillBuffer),
		entry.Of7("clEnqueueMigrateMemObjects", (*Platform).migrate),
	}
}

func bufferExchangeRow(name string, kind uint32) row {
	return entry.Of9(name, func(p *Platform, qh, h Handle, blocking uint32, offset, size uint64, host unsafe.Pointer, n uint32, waits, out *Handle) error {
		q, m, err := p.operand(qh, h, false)
		if err != nil {
			return err
		}
		inDevice, err := box{memory: m}.run(offset, size)
		inHost, hostErr := box{host: host}.run(0, size)
		if err = firstError(err, hostErr); err != nil {
			return err
		}
		return p.exchange(q, kind, blocking, inDevice, inHost, order{n, waits, out})
	})
}

// bufferRectangle is box.rectangle with the rule that slices are a whole number of rows apart.
func bufferRectangle(b box, origin, region *triple, pitch, slicePitch uint64) (box, error) {
	b, err := b.rectangle(origin, region, pitch, slicePitch)
	if err == nil && b.slicePitch%b.pitch != 0 {
		err = invalidValue
	}
	return b, err
}

func rectangleExchangeRow(name string, kind uint32) row {
	return entry.Of14(name, func(p *Platform, qh, h Handle, blocking uint32, origin, hostOrigin, region *triple,
		pitch, slicePitch, hostPitch, hostSlicePitch uint64, host unsafe.Pointer, n uint32, waits, out *Handle,
	) error {
		q, m, err := p.operand(qh, h, false)
		if err != nil {
			return err
		}
		inDevice, err := bufferRectangle(box{memory: m}, origin, region, pitch, slicePitch)
		inHost, hostErr := bufferRectangle(box{host: host}, hostOrigin, region, hostPitch, hostSlicePitch)
		if err = firstError(err, hostErr); err != nil {
			return err
		}
		return p.exchange(q, kind, blocking, inDevice, inHost, order{n, waits, out})
	})
}

// operands looks up a queue, and the source and the destination of a copy.
func (p *Platform) operands(qh, source, destination Handle, fromImage, toImage bool) (q *queue, from, to box, err error) {
	if q, from.memory, err = p.operand(qh, source, fromImage); err == nil {
		_, to.memory, err = p.operand(qh, destination, toImage)
	}
	return q, from, to, err
}

func (p *Platform) copyBuffer(qh, source, destination Handle, fromOffset, toOffset, size uint64, n uint32, waits, out *Handle) error {
	q, from, to, err := p.operands(qh, source, destination, false, false)
	if err != nil {
		return err
	}
	from, fromErr := from.run(fromOffset, size)
	to, toErr := to.run(toOffset, size)
	if err := firstError(fromErr, toErr); err != nil {
		return err
	}
	return p.transfer(q, commandCopyBuffer, false, to, from, order{n, waits, out})
}

func (p *Platform) copyBufferRect(qh, source, destination Handle, fromOrigin, toOrigin, region *triple,
	fromPitch, fromSlicePitch, toPitch, toSlicePitch uint64, n uint32, waits, out *Handle,
) error {
	q, from, to, err := p.operands(qh, source, destination, false, false)
	if err != nil {
		return err
	}
	from, fromErr := bufferRectangle(from, fromOrigin, region, fromPitch, fromSlicePitch)
	to, toErr := bufferRectangle(to, toOrigin, region, toPitch, toSlicePitch)
	alike := source != destination || from.pitch == to.pitch || from.slicePitch == to.slicePitch
	if err := firstError(fromErr, toErr, require(alike, invalidValue)); err != nil {
		return err
	}
	return p.transfer(q, commandCopyBufferRect, false, to, from, order{n, waits, out})
}

// readPattern copies the pattern for a fill of size bytes at an offset.
func readPattern(pattern *byte, length, offset, size uint64) ([]byte, error) {
	if pattern == nil || bits.OnesCount64(length) != 1 || length > baseAlignment || offset%length != 0 || size%length != 0 {
		return nil, invalidValue
	}
	return bytes.Clone(unsafe.Slice(pattern, length)), nil
}

func (p *Platform) fillBuffer(qh, h Handle, first *byte, length, offset, size uint64, n uint32, waits, out *Handle) error {
	q, m, err := p.operand(qh, h, false)
	if err != nil {
		return err
	}
	b, err := box{memory: m}.run(offset, size)
	pattern, patternErr := readPattern(first, length, offset, size)
	if err = firstError(err, patternErr); err != nil {
		return err
	}
	return p.fill(q, commandFillBuffer, b, pattern, order{n, waits, out})
}

// migrationFlags are those of a move to the host, and of contents that do not matter.
const migrationFlags = 3

// migrate only orders: the host and the device share their memory.
func (p *Platform) migrate(qh Handle, count uint32, first *Handle, flags uint64, n uint32, waits, out *Handle) error {
	q, err := lookup[*queue](p, qh)
	if err = firstError(err, require(count > 0 && first != nil && flags&^migrationFlags == 0, invalidValue)); err != nil {
		return err
	}
	for _, h := range unsafe.Slice(first, count) {
		if _, err := lookupIn[*memObject](p, q.context, h); err != nil {
			return err
		}
	}
	return p.enqueue(q, command{kind: commandMigrate}, order{n, waits, out})
}
