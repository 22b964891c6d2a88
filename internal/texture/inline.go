package texture

import (
	"iter"
	"math"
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

func instructions(f *ir.Func) iter.Seq[*ir.Instr] {
	return func(yield func(*ir.Instr) bool) {
		for _, b := range f.Blocks {
			for i := range b.Instrs {
				if !yield(&b.Instrs[i]) {
					return
				}
			}
		}
	}
}

// NewInliner returns the inliner of a normalised kernel, or nil if that uses no image.
func NewInliner(kernel *ir.Func) (n *Inliner) {
	var t *tracer
	for in := range instructions(kernel) {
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
	if needsCurve(styles) {
		f.ParamSize += uint32(unsafe.Sizeof(byteTables()[1]))
	}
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

// emitter writes the operations that stand in for a service.
type emitter struct {
	*ir.Builder
	site
	Style
	factsAt, curveAt uint32
	reached          map[ir.Value]ir.Value // by an address in a surface: whether it is to be accessed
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

func (e *emitter) planQuery(in *ir.Instr) func() []ir.Value {
	if level, known := e.Func.ConstOf(in.Args[1]); !known || level != 0 {
		return nil
	}
	return func() []ir.Value { return []ir.Value{e.word(unsafe.Offsetof(facts{}.properties), int(in.Aux))} }
}

// fact loads the field at an offset in facts.
func (e *emitter) fact(t ir.Type, field uintptr) ir.Value {
	return e.param(t, e.b32(0), e.factsAt+uint32(field))
}

// word loads an element of a field.
func (e *emitter) word(field uintptr, i int) ir.Value { return e.fact(ir.B32, field+4*uintptr(i)) }

// entry loads a word of a table among the parameters.
func (e *emitter) entry(table uint32, i ir.Value) ir.Value {
	return e.param(ir.B32, e.with(ir.Mul, i, 4), table)
}

func (e *emitter) param(t ir.Type, address ir.Value, offset uint32) ir.Value {
	access := ir.Access{Space: ir.Param, Size: uint8(t.Bits() / 8), Offset: int64(offset)}
	return e.Define(t, ir.Instr{Op: ir.Load, Mem: access, Args: []ir.Value{address}})
}

func (e *emitter) b32(n int64) ir.Value   { return e.Const(ir.B32, uint64(n)) }
func (e *emitter) f32(x float32) ir.Value { return e.b32(int64(math.Float32bits(x))) }
func (e *emitter) f64(x float64) ir.Value { return e.Const(ir.B64, math.Float64bits(x)) }

// with computes an operation on a B32 and a constant.
func (e *emitter) with(op ir.Op, x ir.Value, n int64) ir.Value { return e.Op(op, x, e.b32(n)) }

func (e *emitter) floor(x ir.Value) ir.Value { return e.Rounded(ir.FRound, ir.Down, x) }

func (e *emitter) clamp(i, least, most ir.Value) ir.Value {
	return e.Op(ir.MinS, e.Op(ir.MaxS, i, least), most)
}

// address returns that of the unit numbered index in the image.
func (e *emitter) address(index ir.Value, unit uint64) ir.Value {
	return e.Op(ir.Add, e.fact(ir.B64, unsafe.Offsetof(facts{}.start)), e.Op(ir.Mul, e.Op(ir.ZExt, index), e.Const(ir.B64, unit)))
}
