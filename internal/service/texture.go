package service

import (
	"errors"
	"sync"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/texture"
)

// Textures gives the operations on textures, samplers and surfaces. The first argument of each is a handle.
//
//   - "textureSample" has a texture.Form as its Aux, and gives up to four components.
//   - "textureQuery" and "surfaceQuery" have a texture.Property as their Aux, take a level, and give the value.
//   - "handleKind" gives the texture.Kind of a handle, or else some other number.
//   - "surfaceAddress" has a texture.Boundary as its Aux, and takes a B64 byte in a row, the row, the slice and a size.
//     It gives their global address, or 0 for an access to skip, and 1 if the surface holds signed integers.
//   - "surfaceStore" is likewise, but takes a texel's column, its row, its slice and four components to convert.
func Textures() Table {
	readers := sync.Pool{New: func() any { return new(texture.Reader) }}
	sample := func(call *simt.Call) error {
		r := readers.Get().(*texture.Reader)
		err := sampleTexture(call, r)
		readers.Put(r) // not after a fault in the host's memory, which leaves it halfway
		return err
	}
	return Table{
		texture.SampleService: sample, texture.AddressService: surfaceAddresses, texture.StoreService: surfaceStores,
		texture.TextureQueryService: PerThread(2, queryTexture), texture.SurfaceQueryService: PerThread(2, querySurface),
		"handleKind": PerThread(1, handleKind),
	}
}

var kindNames = map[texture.Kind]string{texture.TextureKind: "texture", texture.SurfaceKind: "surface", texture.SamplerKind: "sampler"}

// descriptor copies what a handle points at, so that no other thread can change it once it is checked. It returns
// its kind, or 0.
func (t Thread) descriptor(handle uint64, d *texture.Descriptor) texture.Kind {
	r, err := t.Block.Resolve(ir.Global, t.Number(), handle, texture.DescriptorAlignment, false)
	if err != nil || !r.Holds(handle, texture.DescriptorSize) {
		return 0
	}
	if *d = *(*texture.Descriptor)(r.Pointer(handle)); !d.Valid() {
		return 0
	}
	return d.Kind
}

func (t Thread) open(handle uint64, kind texture.Kind, d *texture.Descriptor) error {
	if t.descriptor(handle, d) != kind {
		return t.addressFault(handle, "%#x is not a live %s", handle, kindNames[kind])
	}
	return nil
}

func (t Thread) addressFault(address uint64, format string, args ...any) error {
	fault := t.Fault(simt.IllegalAddress, format, args...)
	fault.Address = address
	return fault
}

// sharing returns the lanes of mask whose argument i is that of t.
func (t Thread) sharing(i int, mask uint32) uint32 {
	mine := t.Arg(i)
	for lane, theirs := range &t.Args[i] {
		if theirs != mine {
			mask &^= 1 << lane
		}
	}
	return mask
}

// sampleTexture does together the lookups of the lanes that have one texture and sampler.
func sampleTexture(call *simt.Call, r *texture.Reader) error {
	form := texture.Form(call.Instr.Aux)
	for left := call.Mask; left != 0; {
		t := Thread{call, simt.FirstLane(left)}
		lanes, args := t.sharing(0, left), t.Args[1:]
		if form.Has(texture.WithSampler) {
			lanes, args = t.sharing(1, lanes), args[1:]
		}
		err := t.openReader(form, r)
		if err == nil {
			err = r.Read(form, args, lanes, t.Results)
		}
		if stray, ok := errors.AsType[*texture.StrayError](err); ok {
			return Thread{call, stray.Lane}.addressFault(stray.Address, "%v", stray)
		} else if err != nil {
			return err
		}
		left &^= lanes
	}
	return nil
}

func (t Thread) openReader(form texture.Form, r *texture.Reader) error {
	if err := t.open(t.Arg(0), texture.TextureKind, &r.Texture); err != nil {
		return err
	}
	if r.Touched = t.Block.Touched; form.Has(texture.WithSampler) {
		var d texture.Descriptor
		if err := t.open(t.Arg(1), texture.SamplerKind, &d); err != nil {
			return err
		}
		r.Texture.Sampler.ReplaceWith(d.Sampler)
	}
	start := r.Texture.Image.Address
	region, err := t.Block.Resolve(ir.Global, t.Number(), start, 1, false)
	if err == nil {
		r.Memory = region.From(start)
	}
	return err
}

func queryTexture(t Thread) error {
	var d texture.Descriptor
	if texture.Property(t.Instr.Aux) >= texture.IsUnnormalized && t.descriptor(t.Arg(0), &d) == texture.SamplerKind {
		return t.query(texture.SamplerKind)
	}
	return t.query(texture.TextureKind)
}

func querySurface(t Thread) error { return t.query(texture.SurfaceKind) }

func (t Thread) query(kind texture.Kind) error {
	var d texture.Descriptor
	err := t.open(t.Arg(0), kind, &d)
	if err == nil {
		t.Return(0, uint64(d.Get(texture.Property(t.Instr.Aux), uint32(t.Arg(1)))))
	}
	return err
}

func handleKind(t Thread) error {
	var d texture.Descriptor
	if r, err := t.Block.Resolve(ir.Global, t.Number(), t.Arg(0), texture.DescriptorAlignment, false); err == nil {
		d.Kind = *(*texture.Kind)(r.Pointer(t.Arg(0))) // a variable has its kind before it has an image
	}
	t.Return(0, uint64(d.Kind))
	return nil
}
