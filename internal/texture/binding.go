package texture

import (
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/simt"
)

// binding is an image as some operations of a kernel name it.
type binding struct {
	kind            Kind
	handle, sampler source // the second has no value if there is none
}

// Bind reads the descriptors that a launch is going to use, and returns their styles. It also returns the launch's
// parameters as a kernel that is inlined for those styles takes them.
//
// A descriptor is written before its handle is given out, and changed only once no launch can be using it.
func (n *Inliner) Bind(l *simt.Launch, peek Peek) (styles []Style, params []byte) {
	params = append(l.Params, make([]byte, n.factsAt(0)-n.kernel.ParamSize)...)
	for _, b := range n.bindings {
		var f facts
		styles = append(styles, b.read(l, peek, &f))
		params = append(params, bytesOf(&f)...)
	}
	return styles, withCurve(params, styles...)
}

func bytesOf[T any](p *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)) }

// factsAt returns the place, among the parameters, of a binding's facts. The sRGB curve follows the last.
func (n *Inliner) factsAt(binding int) uint32 {
	return (n.kernel.ParamSize+7)&^7 + uint32(binding)*factsSize
}

// withCurve appends the sRGB curve to parameters, if a style needs it.
func withCurve(params []byte, styles ...Style) []byte {
	if slices.ContainsFunc(styles, func(s Style) bool { return s.format.isCurved(0) }) {
		return append(params, bytesOf(curve())...)
	}
	return params
}

func (d *Descriptor) load(peek Peek, handle uint64, kind Kind) bool {
	return handle%DescriptorAlignment == 0 && copy(d.Bytes(), peek(handle)) == int(DescriptorSize) && d.Kind == kind && d.Valid()
}

func (b *binding) read(l *simt.Launch, peek Peek, f *facts) Style {
	var d, separate Descriptor
	if f.handle = b.handle.value(l, peek); !d.load(peek, f.handle, b.kind) {
		return Style{}
	}
	if b.sampler.value != nil {
		if f.sampler = b.sampler.value(l, peek); !separate.load(peek, f.sampler, SamplerKind) {
			return Style{}
		}
		d.Sampler.ReplaceWith(separate.Sampler)
	}
	if !d.isOrdinary(peek(d.Image.Address)) {
		return Style{}
	}
	f.describe(&d)
	return d.style()
}
