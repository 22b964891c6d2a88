// Package llvm writes a vectorised kernel as LLVM IR text.
//
// The text is meant for LLVM's code generator alone. Its optimiser would cost more time than it saves, and would
// narrow the masks that AVX2 needs to keep wide.
package llvm

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// generator writes the function that runs a kernel's blocks.
type generator struct {
	*function
	suspender
	shelved
	f *ssa.Func

	defined map[*ssa.Value]operand
	results map[*ssa.Value][]operand
	// atHand holds the lazy and spilled values that can be used here without computing or loading them again.
	atHand      map[*ssa.Value]operand
	atHandOrder []*ssa.Value
	incoming    map[*ssa.Value][]string // the text of each phi's operands

	hulls         map[hullKey]*hull
	prologues     []strings.Builder // by block: what it starts with
	earlyLimits   map[[2]int]bounds // by loop header and anchor
	anchors       []abi.Anchor
	anchorNumbers map[abi.Anchor]int
	spilled       map[*ssa.Value]bool
	frame         frame
	asScalar      map[*ssa.Value]bool // some scalar is made from it
	floatLoads    map[*ssa.Value]bool // float arithmetic uses its results
	exchange      int                 // the most values that pass to or from the host at once
}

// Generate returns a module that defines the symbols of package abi for a linear function.
func Generate(f *ssa.Func, target Target) string {
	m := &module{Target: target, plan: f.Plan, declared: map[string]bool{}, helpers: map[string]string{}, byKey: map[string]string{}}
	g := &generator{
		function: newFunction(m), suspender: newSuspender(f), f: f, asScalar: findScalarUses(f), floatLoads: findFloatLoads(f),
		prologues: make([]strings.Builder, len(f.Blocks)), earlyLimits: map[[2]int]bounds{},
		defined: map[*ssa.Value]operand{}, results: map[*ssa.Value][]operand{}, atHand: map[*ssa.Value]operand{},
		incoming: map[*ssa.Value][]string{}, spilled: findSpills(f), frame: newFrame(), anchorNumbers: map[abi.Anchor]int{},
	}
	g.afterArm = func() func() {
		kept := len(g.atHandOrder)
		return func() { g.forget(kept) }
	}
	bodies := make([]strings.Builder, len(f.Blocks))
	for i, b := range f.Blocks {
		g.out = &bodies[i]
		g.block(b)
	}

	g.out = &strings.Builder{}
	g.do(`define i32 @%s(ptr noalias %%ctx) #0 "stackrealign" {`, abi.EntrySymbol)
	g.driver()
	for i, b := range f.Blocks {
		g.begin(labelOf(b))
		if i > 0 && len(g.suspensions) > 0 {
			g.receive(labelOf(b))
		}
		for _, phi := range phisOf(b) {
			g.do("%s = phi %s %s", phiName(phi), g.phiKind(phi), strings.Join(g.incoming[phi], ", "))
		}
		g.out.WriteString(g.prologues[i].String())
		g.out.WriteString(bodies[i].String())
	}
	g.do("}")
	g.tables()
	g.do("attributes #0 = { nounwind %s }", target.attributes)
	// A vector that is spilled across two cache lines costs double, and across two pages far more.
	g.do(`!llvm.module.flags = !{!3}`)
	g.do(`!3 = !{i32 1, !"override-stack-alignment", i32 %d}`, target.RegisterBits/8)
	g.do(`!0 = !{!"branch_weights", i32 2000, i32 1}`)
	g.do(`!1 = !{!"branch_weights", i32 1, i32 2000}`)
	g.do(`!2 = !{!"branch_weights", i32 7, i32 1}`)
	return fmt.Sprintf("%%Frame = type [%d x i8]\n%s%s", g.frame.size(), &m.text, g.out)
}

func (g *generator) tables() {
	g.table(abi.NeedsSymbol, abi.Needs{
		FrameSize: uint64(g.frame.size()), WarpOffset: uint64(g.frame.middle()), Regions: uint64(g.f.Regions), Exchange: uint64(g.exchange),
		Sites: uint64(len(g.suspensions)), Anchors: uint64(len(g.anchors)),
		WarpSize: uint64(g.f.WarpSize), Warps: uint64(g.f.Warps()), Pitch: uint64(g.f.Pitch), Strips: uint64(g.f.Strip),
	})
	var sites []uint64
	for _, v := range g.suspensions {
		sites = append(sites, abi.Site(v.At))
	}
	g.table(abi.SitesSymbol, sites)
	g.table(abi.AnchorsSymbol, g.anchors)
}

// table defines a symbol that holds data made of 64-bit numbers, with a zero after it so that it is never empty.
func (g *generator) table(symbol string, data any) {
	bytes, _ := binary.Append(nil, binary.LittleEndian, data) // it fails only on other types
	var words []operand
	for word := range slices.Chunk(append(bytes, make([]byte, 8)...), 8) {
		words = append(words, long(int64(binary.LittleEndian.Uint64(word))))
	}
	g.do("@%s = constant [%d x i64] [%s]", symbol, len(words), list(words))
}

func findScalarUses(f *ssa.Func) map[*ssa.Value]bool {
	used := map[*ssa.Value]bool{}
	for _, b := range f.Blocks {
		for _, v := range slices.Concat(b.Phis, b.Values) {
			for place := range v.Operands() {
				if operand := *place; !v.Varying && v.Op != ssa.Result || !v.Pure() && v.Op != ssa.Result || v.Op == ssa.Spread {
					if used[operand] = true; operand.Op == ssa.Result {
						used[operand.Args[0]] = true
					}
				}
			}
		}
	}
	return used
}

func findFloatLoads(f *ssa.Func) map[*ssa.Value]bool {
	loads := map[*ssa.Value]bool{}
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			for _, arg := range v.Args {
				if v.Op.Is(ir.ReadsFloat) && arg.Op == ssa.Result {
					loads[arg.Args[0]] = true
				}
			}
		}
	}
	return loads
}

func labelOf(b *ssa.Block) string { return "b" + strconv.Itoa(b.Index) }

func phiName(phi *ssa.Value) string { return "%phi" + strconv.Itoa(phi.ID) }

func (g *generator) block(b *ssa.Block) {
	g.label, g.warp, g.origins = labelOf(b), warpAt(resumeLabel(abi.Start)), g.originsAt[b.Index]
	if b.Index > 0 && len(g.suspensions) > 0 {
		g.warp = warpAt(g.label)
	}
	g.forget(0)
	for _, phi := range phisOf(b) {
		g.record(phi, g.asBits(operand{g.phiKind(phi), phiName(phi)}))
	}
	for i := 0; i < len(b.Values); i++ {
		if i == 0 || b.Values[i-1].Suspends() {
			g.hulls, g.shelved = findHulls(b.Values[i:]), shelved{}
		}
		run := b.Values[i].Slices
		if run == nil {
			g.write(b.Values[i])
			continue
		}
		if g.inSlices(run); run.Loop != nil {
			g.leaveSlices(b)
			return
		}
		i += len(run.Values) - 1
	}
	for _, s := range b.Succs {
		g.feedPhis(b, s)
	}
	for _, s := range b.Succs {
		g.carryTo(labelOf(s))
	}
	switch {
	case len(b.Succs) == 0:
		g.finishWarp()
	case len(b.Succs) == 1:
		g.jump(labelOf(b.Succs[0]))
	case b.Succs[1].Cold:
		g.branch(g.use(b.Cond), likely, labelOf(b.Succs[0]), labelOf(b.Succs[1]))
	case b.Succs[0].Cold:
		g.branch(g.use(b.Cond), unlikely, labelOf(b.Succs[0]), labelOf(b.Succs[1]))
	default:
		g.branch(g.use(b.Cond), unknown, labelOf(b.Succs[0]), labelOf(b.Succs[1]))
	}
}

func (g *generator) write(v *ssa.Value) {
	switch {
	case isLazy(v):
	case v.Pure():
		g.record(v, g.compute(v))
	default:
		g.perform(v)
	}
}

func (g *generator) feedPhis(from, to *ssa.Block) {
	for edge, p := range to.Preds {
		for i := 0; p == from && i < len(phisOf(to)); i++ {
			phi := to.Phis[i]
			value := g.useAs(phi, phi.Args[edge])
			if value.kind != g.phiKind(phi) {
				value = g.asFloat(value)
			}
			g.incoming[phi] = append(g.incoming[phi], fmt.Sprintf("[%s, %%%s]", value.name, g.label))
		}
	}
}

// phiKind keeps a scalar float out of the integer registers as it goes round a loop.
func (g *generator) phiKind(phi *ssa.Value) kind {
	if !phi.Varying && isFloat(phi, 3) {
		return scalar(floatOfBits(phi.Type.Bits()))
	}
	return g.kindOf(phi)
}

func isFloat(v *ssa.Value, depth int) bool {
	if v.Op == ssa.Phi || v.Op == ssa.Copy {
		return depth > 0 && slices.ContainsFunc(v.Args, func(arg *ssa.Value) bool { return isFloat(arg, depth-1) })
	}
	return v.Op.Is(ir.MakesFloat)
}

func (g *generator) kindOf(v *ssa.Value) kind {
	switch {
	case !v.Varying:
		return scalar(integerOf(v.Type))
	case v.Type == ir.Pred && !g.MaskRegisters:
		return g.perLane(i32)
	}
	return g.perLane(integerOf(v.Type))
}

// record makes o the value of v.
func (g *generator) record(v *ssa.Value, o operand) {
	if v.Varying {
		o = g.toVector(o)
	}
	g.defined[v] = o
	if g.isInFrame(v) {
		g.store(o, g.slot(v))
		g.keep(v, o)
	}
}

func (g *generator) isInFrame(v *ssa.Value) bool { return g.spilled[v] || v.Home != nil }

func (g *generator) slot(v *ssa.Value) operand {
	return g.offset(g.warp, long(g.frame.offsetOf(cmp.Or(v.Home, v).ID, g.kindOf(v))))
}

func (g *generator) keep(v *ssa.Value, o operand) operand {
	g.atHand[v], g.atHandOrder = o, append(g.atHandOrder, v)
	return o
}

// forget drops all but the first values at hand.
func (g *generator) forget(kept int) {
	kept = min(kept, len(g.atHandOrder))
	for _, v := range g.atHandOrder[kept:] {
		delete(g.atHand, v)
	}
	g.atHandOrder = g.atHandOrder[:kept]
}

// use returns v, which is a scalar unless v is varying.
func (g *generator) use(v *ssa.Value) operand {
	if o, ok := g.atHand[v]; ok {
		return o
	}
	switch {
	case v.Op == ssa.Const:
		return constant(g.kindOf(v), v.Aux)
	case v.Op == ssa.Undef:
		return undefined(g.kindOf(v))
	case isLazy(v):
		return g.keep(v, g.compute(v))
	case g.isInFrame(v):
		return g.keep(v, g.load(g.kindOf(v), g.slot(v)))
	}
	return g.defined[v]
}

func (g *generator) useAll(values []*ssa.Value) []operand {
	operands := make([]operand, len(values))
	for i, v := range values {
		operands[i] = g.use(v)
	}
	return operands
}

// useAs returns v as a vector if user is one.
func (g *generator) useAs(user, v *ssa.Value) operand {
	switch {
	case v.Op == ssa.Undef:
		return undefined(g.kindOf(user))
	case user.Varying:
		return g.vector(v)
	}
	return g.use(v)
}

func (g *generator) vector(v *ssa.Value) operand { return g.toVector(g.use(v)) }

// toVector returns o in every lane, with a predicate in the form that the target keeps.
func (g *generator) toVector(o operand) operand {
	if o.kind.element == i1 && !g.MaskRegisters {
		o = g.cast("sext", o, i32)
	}
	return g.splat(o)
}

// condition returns a predicate as an i1 or a vector of them.
func (g *generator) condition(pred *ssa.Value) operand {
	o := g.use(pred)
	if o.kind.element != i1 {
		return g.test("slt", o, 0)
	}
	return o
}
