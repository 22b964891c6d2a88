package opencl

import (
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/texture"
)

func imageTransferRows() []row {
	return []row{
		imageExchangeRow("clEnqueueReadImage", commandReadImage),
		imageExchangeRow("clEnqueueWriteImage", commandWriteImage),
		entry.Of9("clEnqueueCopyImage", (*Platform).copyImage),
		entry.Of9("clEnqueueCopyImageToBuffer", func(p *Platform, q, from, to Handle, origin, region *triple, offset uint64, n uint32, waits, out *Handle) error {
			return p.copyWithBuffer(q, commandCopyImageToBuffer, from, to, origin, region, offset, order{n, waits, out})
		}),
		entry.Of9("clEnqueueCopyBufferToImage", func(p *Platform, q, from, to Handle, offset uint64, origin, region *triple, n uint32, waits, out *Handle) error {
			return p.copyWithBuffer(q, commandCopyBufferToImage, to, from, origin, region, offset, order{n, waits, out})
		}),
		entry.Of8("clEnqueueFillImage", (*Platform).fillImage),
	}
}

// texels returns the box of a region of an image. The layers of a 1D array are its rows.
func (m *memObject) texels(origin, region *triple) (box, error) {
	i := m.image
	size, pitch, slicePitch := triple{uint64(i.Width), i.Rows(), i.Slices()}, i.RowPitch, i.SlicePitch
	if m.kind == kindImage1DArray {
		size[1], size[2], pitch, slicePitch = size[2], 1, i.SlicePitch, 0
	}
	for axis := range size {
		if origin == nil || region == nil || !fits(origin[axis], region[axis], size[axis]) {
			return box{}, invalidValue
		}
	}
	texel := i.Format.Size()
	return box{memory: m}.rectangle(&triple{origin[0] * texel, origin[1], origin[2]}, &triple{region[0] * texel, region[1], region[2]}, pitch, slicePitch)
}

func (b box) region() *triple { return &triple{b.extent.Width, b.extent.Height, b.extent.Depth} }

func imageExchangeRow(name string, kind uint32) row {
	return entry.Of11(name, func(p *Platform, qh, h Handle, blocking uint32, origin, region *triple, pitch, slicePitch uint64,
		host unsafe.Pointer, n uint32, waits, out *Handle,
	) error {
		q, m, err := p.operand(qh, h, true)
		if err != nil {
			return err
		}
		inDevice, err := m.texels(origin, region)
		if err != nil || slicePitch != 0 && m.reportedSlicePitch() == 0 {
			return invalidValue
		}
		if m.kind == kindImage1DArray && slicePitch != 0 {
			pitch, slicePitch = slicePitch, 0
		}
		inHost, err := box{host: host}.rectangle(&triple{}, inDevice.region(), pitch, slicePitch)
		if err != nil {
			return err
		}
		return p.exchange(q, kind, blocking, inDevice, inHost, order{n, waits, out})
	})
}

func (p *Platform) copyImage(qh, source, destination Handle, fromOrigin, toOrigin, region *triple, n uint32, waits, out *Handle) error {
	q, from, to, err := p.operands(qh, source, destination, true, true)
	if err != nil {
		return err
	}
	alike := require(from.memory.image.format == to.memory.image.format, imageFormatMismatch)
	from, fromErr := from.memory.texels(fromOrigin, region)
	to, toErr := to.memory.texels(toOrigin, region)
	if err := firstError(alike, fromErr, toErr); err != nil {
		return err
	}
	return p.transfer(q, commandCopyImage, false, to, from, order{n, waits, out})
}

func (p *Platform) copyWithBuffer(qh Handle, kind uint32, image, buffer Handle, origin, region *triple, offset uint64, o order) error {
	q, inImage, inBuffer, err := p.operands(qh, image, buffer, true, false)
	if err != nil || inImage.memory.parent == inBuffer.memory {
		return firstError(err, invalidMemObject)
	}
	if inImage, err = inImage.memory.texels(origin, region); err != nil {
		return err
	}
	if inBuffer, err = inBuffer.rectangle(&triple{offset}, inImage.region(), 0, 0); err != nil {
		return err
	}
	if kind == commandCopyImageToBuffer {
		return p.transfer(q, kind, false, inBuffer, inImage, o)
	}
	return p.transfer(q, kind, false, inImage, inBuffer, o)
}

func (p *Platform) fillImage(qh, h Handle, colour *texture.Texel, origin, region *triple, n uint32, waits, out *Handle) error {
	q, m, err := p.operand(qh, h, true)
	if err != nil {
		return err
	}
	b, err := m.texels(origin, region)
	if err != nil || colour == nil {
		return invalidValue
	}
	return p.fill(q, commandFillImage, b, m.image.Format.Append(nil, *colour), order{n, waits, out})
}
