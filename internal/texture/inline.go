package texture

import (
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// The services that use an image. The first argument of each is its handle: see service.Textures.
const (
	SampleService       = "textureSample"
	TextureQueryService = "textureQuery"
	SurfaceQueryService = "surfaceQuery"
	AddressService      = "surfaceAddress"
	StoreService        = "surfaceStore"
)

// inlineable has the kind of handle that each takes, and what stands in for it. That is nil where nothing can.
var inlineable = map[string]struct {
	kind Kind
	plan func(e *emitter, in *ir.Instr) (emit func() []ir.Value)
}{
	SampleService:       {TextureKind, (*emitter).planLookup},
	TextureQueryService: {TextureKind, (*emitter).planQuery},
	SurfaceQueryService: {SurfaceKind, (*emitter).planQuery},
	AddressService:      {SurfaceKind, (*emitter).planAddress},
	StoreService:        {SurfaceKind, (*emitter).planStore},
}

// These limits bound the time to launch and to compile.
const (
	maxBindings    = 64
	maxAddedValues = 1 << 14
)

// Inliner replaces a kernel's services on images with ordinary operations, for the styles of image that a launch has.
// They give the same bits. It is safe for concurrent use.
type Inliner struct {
	kernel   *ir.Func
	bindings []binding
	sites    map[*ir.Instr]site
}

type site struct {
	binding int
	exact   bool // otherwise a thread must see whether it has the handles that were bound
	narrow  bool // its second argument fits 32 bits
}

// NewInliner returns the inliner of a normalised kernel, or nil if that uses no image.
func NewInliner(kernel *ir.Func) (n *Inliner) {
	var t *tracer
	for in := range kernel.Instrs() {
		if in.Op != ir.Service || inlineable[in.Name].plan == nil {
			continue
		}
		if n == nil {
			n, t = &Inliner{kernel: kernel, sites: map[*ir.Instr]site{}}, newTracer(kernel)
		}
		n.addSite(t, in)
	}
	return n
}

func (n *Inliner) addSite(t *tracer, in *ir.Instr) {
	b := binding{kind: inlineable[in.Name].kind, handle: t.trace(in.Args[0]), sampler: source{exact: true}}
	if in.Name == SampleService && Form(in.Aux).Has(WithSampler) {
		b.sampler = t.trace(in.Args[1])
	}
	i := slices.IndexFunc(n.bindings, func(other binding) bool {
		return other.kind == b.kind && other.handle.name == b.handle.name && other.sampler.name == b.sampler.name
	})
	if i < 0 && len(n.bindings) < maxBindings {
		i, n.bindings = len(n.bindings), append(n.bindings, b)
	}
	if i >= 0 {
		n.sites[in] = site{i, b.handle.exact && b.sampler.exact, t.isNarrow(in.Args[1])}
	}
}

// Inline returns a normalised kernel for the launches to which Bind gives these styles, or nil if that would be too large.
func (n *Inliner) Inline(styles []Style) *ir.Func {
	old, f := n.kernel, *n.kernel
	f.Values, f.Blocks, f.ParamSize = slices.Clip(f.Values), nil, n.factsAt(len(styles))
	e := &emitter{Builder: ir.NewBuilder(&f), curveAt: f.ParamSize, reached: map[ir.Value]ir.Value{}}
	f.ParamSize += uint32(len(withCurve(nil, styles...)))
	heads, tails := make([]*ir.Block, len(old.Blocks)), make([]*ir.Block, len(old.Blocks))
	for i, b := range old.Blocks {
		if i > 0 {
			e.Block = e.NewBlock()
		}
		heads[i] = e.Block
		for j := range b.Instrs {
			in := &b.Instrs[j]
			s, found := n.sites[in]
			if e.Origin = in.Origin; !found || styles[s.binding] == (Style{}) {
				e.keep(in)
				continue
			}
			e.site, e.Style, e.factsAt = s, styles[s.binding], n.factsAt(s.binding)
			if e.replace(in); len(f.Values) > len(old.Values)+maxAddedValues {
				return nil
			}
		}
		tails[i] = e.Block
	}
	for i, b := range old.Blocks {
		for _, to := range b.Succs {
			tails[i].Succs = append(tails[i].Succs, heads[to.Index])
		}
	}
	ir.Simplify(&f)
	ir.Normalize(&f)
	return &f
}

func (e *emitter) keep(in *ir.Instr) {
	if in.Op == ir.Ne {
		if reached, ok := e.reached[in.Args[0]]; ok {
			e.Move(in.Dst[0], reached)
			return
		}
	}
	if in.Op != ir.Yield { // a service looked like polling, so Normalize decides again
		e.Emit(*in)
	}
}

func (e *emitter) replace(in *ir.Instr) {
	emit := inlineable[in.Name].plan(e, in)
	if emit == nil {
		e.Emit(*in)
		return
	}
	inline := func() {
		for i, result := range emit() {
			e.Move(in.Dst[i], result)
		}
	}
	if e.exact {
		inline()
		return
	}
	bound := e.Op(ir.Eq, in.Args[0], e.fact(ir.B64, unsafe.Offsetof(facts{}.handle)))
	if in.Name == SampleService && Form(in.Aux).Has(WithSampler) {
		bound = e.Op(ir.And, bound, e.Op(ir.Eq, in.Args[1], e.fact(ir.B64, unsafe.Offsetof(facts{}.sampler))))
	}
	usual, other, after := e.NewBlock(), e.NewBlock(), e.NewBlock()
	e.Branch(bound, usual, other)
	e.Block = usual
	inline()
	e.Jump(after)
	e.Block = other
	e.Emit(*in)
	e.Jump(after)
	e.Block = after
}

func (e *emitter) planLookup(in *ir.Instr) func() []ir.Value {
	form, args := Form(in.Aux), in.Args[1:]
	// Only a Reader has a logarithm, and seams would take ten times as long to compile.
	if form.Has(WithGradients) && e.hasLevels || e.hasSeams(form) {
		return nil
	}
	if form.Has(WithSampler) {
		args = args[1:]
	}
	return func() []ir.Value { return e.lookUp(form, args, len(in.Dst)) }
}

func (e *emitter) planQuery(in *ir.Instr) func() []ir.Value {
	if level, known := e.Func.ConstOf(in.Args[1]); !known || level != 0 {
		return nil
	}
	return func() []ir.Value { return []ir.Value{e.word(unsafe.Offsetof(facts{}.properties), int(in.Aux))} }
}
