package opencl

import (
	"cmp"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/texture"
)

// image is what an image has beyond a buffer.
type image struct {
	texture.Image
	format      imageFormat
	descriptors uint64 // the address of a texture's and then a surface's, which is what a kernel is given
}

// imageDescription is a cl_image_desc.
type imageDescription struct {
	kind                         uint32
	width, height, depth, layers uint64
	pitch, slicePitch            uint64
	levels, samples              uint32
	buffer                       Handle
}

func imageRows() []row {
	return []row{
		entry.Of7("clCreateImageWithProperties", (*Platform).createImage),
		entry.Of6("clCreateImage", func(p *Platform, c Handle, flags uint64, f *imageFormat, d *imageDescription, host unsafe.Pointer, out *Handle) error {
			return p.createImage(c, nil, flags, f, d, host, out)
		}),
		entry.Of8("clCreateImage2D", func(p *Platform, c Handle, flags uint64, f *imageFormat, width, height, pitch uint64, host unsafe.Pointer, out *Handle) error {
			return p.createOldImage(c, flags, f, &imageDescription{kind: kindImage2D, width: width, height: height, pitch: pitch}, host, out)
		}),
		entry.Of10("clCreateImage3D", func(p *Platform, c Handle, flags uint64, f *imageFormat, width, height, depth, pitch, slicePitch uint64,
			host unsafe.Pointer, out *Handle,
		) error {
			d := &imageDescription{kind: kindImage3D, width: width, height: height, depth: depth, pitch: pitch, slicePitch: slicePitch}
			return p.createOldImage(c, flags, f, d, host, out)
		}),
		entry.Of6("clGetSupportedImageFormats", (*Platform).imageFormats),
		infoRow("clGetImageInfo", (*Platform).imageFacts),
	}
}

// createOldImage is for the functions of OpenCL 1.0, which have no description to call invalid.
func (p *Platform) createOldImage(c Handle, flags uint64, f *imageFormat, d *imageDescription, host unsafe.Pointer, out *Handle) error {
	if d.kind == kindImage3D && d.depth == 1 {
		d.depth = 0
	}
	if err := p.createImage(c, nil, flags, f, d, host, out); err != invalidImageDescriptor {
		return err
	}
	return invalidImageSize
}

// layOut checks a description. The pitches of the program's memory are kept, so that offsets are the same in both.
func (d *imageDescription) layOut(format texture.Format, hasHost bool) (texture.Image, error) {
	m := texture.Image{Format: format, Levels: 1}
	if d == nil || d.levels != 0 || d.samples != 0 || !hasHost && d.buffer == 0 && d.pitch|d.slicePitch != 0 {
		return m, invalidImageDescriptor
	}
	size, most := [4]uint64{d.width, 1, 1, 1}, [4]uint64{maxImageSide, maxImageSide, maxImageSide3D, maxImageLayers}
	switch d.kind {
	case kindImage1D:
	case kindImage1DBuffer:
		most[0] = maxImageBuffer
	case kindImage1DArray:
		size[3], m.Shape = d.layers, texture.Layered
	case kindImage2D:
		size[1] = d.height
	case kindImage2DArray:
		size[1], size[3], m.Shape = d.height, d.layers, texture.Layered
	case kindImage3D:
		size[1], size[2], most[0], most[1] = d.height, d.depth, maxImageSide3D, maxImageSide3D
	default:
		return m, invalidImageDescriptor
	}
	for i := range size {
		if size[i] == 0 || size[i] > most[i] {
			return m, invalidImageSize
		}
	}
	m.Width, m.Height, m.Depth, m.Layers = uint32(size[0]), uint32(size[1]), uint32(size[2]), uint32(size[3])
	m.RowPitch = cmp.Or(d.pitch, m.RowBytes())
	plane := scaled(0, m.RowPitch, m.Rows())
	if m.SlicePitch = plane; d.kind == kindImage3D || m.Shape == texture.Layered {
		m.SlicePitch = cmp.Or(d.slicePitch, plane)
	}
	return m, require(m.RowPitch >= m.RowBytes() && m.RowPitch%format.Size() == 0 && m.SlicePitch >= plane && m.SlicePitch%m.RowPitch == 0 &&
		m.SlicePitch <= texture.MaxPitch, invalidImageDescriptor)
}

func (p *Platform) createImage(h Handle, properties *uint64, flags uint64, f *imageFormat, d *imageDescription, host unsafe.Pointer, out *Handle) error {
	m, err := p.newMemObject(h, properties, flags, host)
	format, formatErr := f.resolve()
	if err = firstError(err, formatErr); err != nil {
		return err
	}
	layout, err := d.layOut(format, host != nil)
	if err != nil {
		return err
	}
	m.kind, m.size, m.image = d.kind, layout.SlicePitch*layout.Slices(), &image{Image: layout, format: *f}
	var held []counted
	switch {
	case d.kind == kindImage1DBuffer:
		buffer, err := lookupIn[*memObject](p, m.context, d.buffer)
		if err != nil || buffer.kind != kindBuffer || buffer.size < m.size {
			return invalidImageDescriptor
		}
		if err := m.inherit(buffer, flags, 0); err != nil {
			return err
		}
		held = append(held, buffer)
	case d.buffer != 0 && d.kind == kindImage2D:
		return invalidOperation
	case d.buffer != 0:
		return invalidImageDescriptor
	case p.device.tooLarge(m.size):
		return memObjectAllocationFailure
	default:
		if err := p.allocate(m); err != nil {
			return err
		}
	}
	if err := p.describe(m); err != nil {
		return err
	}
	if host != nil {
		used := m.size - layout.SlicePitch + (layout.Rows()-1)*layout.RowPitch + layout.RowBytes()
		copy(unsafe.Slice((*byte)(m.bytes), used), unsafe.Slice((*byte)(host), used))
		p.device.System().Initialised(m.addr, used)
	}
	return p.create(m, m.context, out, held...)
}

// describe gives an image its descriptors, or frees it.
func (p *Platform) describe(m *memObject) (err error) {
	m.image.Address = m.addr
	asTexture := texture.Descriptor{
		Kind: texture.TextureKind, Image: m.image.Image, DataType: uint16(m.image.format.Type), ChannelOrder: uint16(m.image.format.Order),
	}
	asSurface, freeTexels := asTexture, m.free
	asSurface.Kind = texture.SurfaceKind
	m.image.descriptors, err = p.publish(asTexture, asSurface)
	m.free = func() {
		if p.release(m.image.descriptors); freeTexels != nil {
			freeTexels()
		}
	}
	if err != nil {
		m.free()
	}
	return err
}

// publish puts descriptors side by side in the device's memory.
func (p *Platform) publish(descriptors ...texture.Descriptor) (uint64, error) {
	a, err := p.device.Allocate(device.Allocate{Size: uint64(len(descriptors)) * texture.DescriptorSize, Kind: memory.Device})
	if err == nil {
		copy(unsafe.Slice((*texture.Descriptor)(a.Host), len(descriptors)), descriptors)
		p.device.System().Initialised(a.Addr, a.Size)
	}
	return a.Addr, err
}

func (p *Platform) imageFormats(h Handle, flags uint64, kind, room uint32, formats *imageFormat, count *uint32) error {
	_, err := lookup[*context](p, h)
	valid := kind >= kindImage2D && kind <= kindImage1DBuffer && (room > 0 || formats == nil)
	if err = firstError(err, checkFlags(flags&^memKernelReadAndWrite), require(valid, invalidValue)); err != nil {
		return err
	}
	all := supportedFormats()
	if formats != nil {
		copy(unsafe.Slice(formats, room), all)
	}
	store(count, uint32(len(all)))
	return nil
}

// ifKind returns value for an image of one of some kinds, and otherwise zero.
func (m *memObject) ifKind(value uint64, kinds ...uint32) uint64 {
	for _, kind := range kinds {
		if m.kind == kind {
			return value
		}
	}
	return 0
}

func (m *memObject) reportedSlicePitch() uint64 {
	return m.ifKind(m.image.SlicePitch, kindImage1DArray, kindImage2DArray, kindImage3D)
}

func (*Platform) imageFacts(m *memObject) (facts, error) {
	i := m.image
	if i == nil {
		return nil, invalidMemObject
	}
	var buffer Handle
	if m.parent != nil {
		buffer = m.parent.handle
	}
	return facts{
		0x1110: i.format,                                                               // FORMAT
		0x1111: i.Format.Size(),                                                        // ELEMENT_SIZE
		0x1112: i.RowPitch,                                                             // ROW_PITCH
		0x1113: m.reportedSlicePitch(),                                                 // SLICE_PITCH
		0x1114: uint64(i.Width),                                                        // WIDTH
		0x1115: m.ifKind(uint64(i.Height), kindImage2D, kindImage2DArray, kindImage3D), // HEIGHT
		0x1116: m.ifKind(uint64(i.Depth), kindImage3D),                                 // DEPTH
		0x1117: m.ifKind(uint64(i.Layers), kindImage1DArray, kindImage2DArray),         // ARRAY_SIZE
		0x1118: buffer,                                                                 // BUFFER
		0x1119: uint32(0),                                                              // NUM_MIP_LEVELS
		0x111a: uint32(0),                                                              // NUM_SAMPLES
	}, nil
}
