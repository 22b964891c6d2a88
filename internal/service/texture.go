package service

import (
	"math"
	"unsafe"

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
	return Table{
		texture.SampleService: sampleTexture, texture.AddressService: surfaceAddresses, texture.StoreService: surfaceStores,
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

func sampleTexture(call *simt.Call) error {
	form := texture.Form(call.Instr.Aux)
	for left := call.Mask; left != 0; {
		t := Thread{call, simt.FirstLane(left)}
		lanes := t.sharing(0, left)
		if form.Has(texture.WithSampler) {
			lanes = t.sharing(1, lanes)
		}
		if err := t.sampleFor(lanes, form); err != nil {
			return err
		}
		left &^= lanes
	}
	return nil
}

// sampleFor does the lookups of the lanes that have t's texture and sampler.
func (t Thread) sampleFor(lanes uint32, form texture.Form) error {
	var r texture.Reader
	if err := t.openReader(form, &r); err != nil {
		return err
	}
	first := 1
	if form.Has(texture.WithSampler) {
		first++
	}
	// Quick fills every lane, which would spoil the results of those with another texture.
	if lanes == t.Mask {
		lanes = r.Quick(form, t.Args[first:], lanes, t.Results)
	}
	for ; lanes != 0; lanes &= lanes - 1 {
		t.Lane = simt.FirstLane(lanes)
		for i, component := range t.lookUp(&r, form, first) {
			t.Return(i, uint64(component))
		}
		if r.Stray != 0 {
			return t.addressFault(r.Stray, "a texel at %#x, which is in no allocation", r.Stray)
		}
	}
	return nil
}

func (t Thread) openReader(form texture.Form, r *texture.Reader) error {
	var d texture.Descriptor
	if err := t.open(t.Arg(0), texture.TextureKind, &d); err != nil {
		return err
	}
	r.Image, r.Sampler, r.Touched = d.Image, d.Sampler, t.Block.Touched
	if form.Has(texture.WithSampler) {
		if err := t.open(t.Arg(1), texture.SamplerKind, &d); err != nil {
			return err
		}
		r.Sampler.ReplaceWith(d.Sampler)
	}
	start := r.Image.Address
	region, err := t.Block.Resolve(ir.Global, t.Number(), start, 1, false)
	if err == nil {
		r.Memory = unsafe.Slice((*byte)(region.Pointer(start)), region.Size-(start-region.Start))
	}
	return err
}

// lookUp does t's lookup, whose arguments after the handles start at the one numbered next.
func (t Thread) lookUp(r *texture.Reader, form texture.Form, next int) texture.Texel {
	take := func(wanted bool, n int) (words [3]int32) {
		for i := 0; wanted && i < n; i, next = i+1, next+1 {
			words[i] = int32(t.Arg(next))
		}
		return words
	}
	q := texture.Query{Axes: form.Axes(), Cube: form.Has(texture.WithDirection), Compare: form.Has(texture.WithCompare)}
	q.Layer = uint32(take(form.Has(texture.WithLayer), 1)[0])
	at := take(true, q.Axes)
	q.At = floats(at)
	switch {
	case form.Has(texture.WithLevel):
		q.Detail, q.Level = texture.GivenLevel, floats(take(true, 1))[0]
	case form.Has(texture.WithGradients):
		q.Detail, q.DX, q.DY = texture.Gradients, floats(take(true, q.Axes)), floats(take(true, q.Axes))
	}
	q.Offset = take(form.Has(texture.WithOffset), q.Axes)
	q.Reference = floats(take(q.Compare, 1))[0]
	switch {
	case form.Has(texture.Gathers):
		return r.Gather(&q, form.Gathered())
	case form.Has(texture.WithWholeCoordinates):
		return r.Fetch(&q, at)
	}
	return r.Sample(&q)
}

func floats(words [3]int32) (values [3]float32) {
	for i, word := range words {
		values[i] = math.Float32frombits(uint32(word))
	}
	return values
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
