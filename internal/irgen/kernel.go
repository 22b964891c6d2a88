// Package irgen makes kernels for differential tests of the engines.
// Every kernel ends, and leaves the same memory in whatever order its warps and blocks run.
package irgen

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

var blockShapes = [][3]uint32{
	{1, 1, 1}, {7, 1, 1}, {32, 1, 1}, {33, 1, 1}, {64, 1, 1}, {96, 1, 1}, {256, 1, 1},
	{16, 16, 1}, {8, 8, 2}, {10, 10, 1}, {32, 4, 1}, {64, 2, 1}, {4, 8, 1},
}

var oddShapes = [][3]uint32{{10, 10, 1}, {18, 6, 1}, {40, 3, 1}, {6, 7, 1}, {12, 3, 3}}

var gridShapes = [][3]uint32{{1, 1, 1}, {2, 1, 1}, {3, 1, 1}, {2, 2, 1}, {1, 2, 2}}

// features are what a kernel may hold. Each kernel has only some, so that engines' simpler paths are tried too.
type features struct {
	barriers, warps, atomics, polling, exits, irreducible, services bool
	// lockstep kernels depend on which lanes run together, which the rule of reconvergence settles until lanes wait
	// for each other at different places.
	lockstep bool
	// solitary kernels use blocks only to number their threads: a row of the grid is as one block to them.
	solitary bool
	// blind kernels cannot tell which threads share a warp.
	blind bool
	// local kernels have local memory, and genericLocal ones make generic addresses of it.
	local, genericLocal bool
}

// generator builds one kernel. What a statement computes is mixed into a checksum, which each thread stores as it ends.
type generator struct {
	*ir.Builder
	*rand.Rand
	features
	c       *enginetest.Case
	forms   map[ir.Type][]form // by result
	budget  int                // statements left
	control control
	scope   []variable

	width                  int      // threads in a row of a block
	threads, blocks, total int      // threads in a block, blocks, and threads in all
	thread, block, global  ir.Value // the numbers of each
	checksum, result       ir.Value // result is where the checksum goes
	shared                 sharedLayout
}

// Kernel returns the random kernel of a seed, normalised, with its launch. The origin of each operation names the
// kind of statement that made it.
func Kernel(seed uint64) *enginetest.Case {
	g := generate(seed, true)
	if g.lockstep && g.Func.Polls() { // Normalize took a loop for a polling one
		g = generate(seed, false)
	}
	return g.c
}

var evenShapes = [][3]uint32{{64, 1, 1}, {128, 1, 1}, {16, 16, 1}, {32, 4, 1}, {100, 1, 1}, {64, 3, 1}, {16, 4, 2}, {50, 1, 1}, {20, 3, 1}}

// BlindKernel is like Kernel, but is short, has an even number of warps, and cannot tell which threads share one.
func BlindKernel(seed uint64) *enginetest.Case {
	g := newGenerator(seed)
	g.features = features{blind: true, local: true, solitary: g.oneIn(3), atomics: g.oneIn(4), exits: g.oneIn(3), irreducible: g.oneIn(4)}
	g.barriers, g.genericLocal = !g.solitary && g.oneIn(2), !g.solitary && g.oneIn(2)
	g.c = &enginetest.Case{Func: g.Func, Grid: dim(pick(g.Rand, gridShapes...)), Block: dim(pick(g.Rand, evenShapes...)), Slots: 1}
	across := 1
	if g.solitary {
		across = int(g.c.Grid.X)
	}
	return g.fill(across, 4+g.IntN(12)).c
}

func dim(d [3]uint32) simt.Dim3 { return simt.Dim3{X: d[0], Y: d[1], Z: d[2]} }

func newGenerator(seed uint64) *generator {
	g := &generator{
		Builder: ir.NewBuilder(&ir.Func{Name: fmt.Sprint("seed", seed)}),
		Rand:    rand.New(rand.NewPCG(seed, 0)),
		forms:   map[ir.Type][]form{},
	}
	for _, f := range allForms() {
		g.forms[f.result] = append(g.forms[f.result], f)
	}
	return g
}

func generate(seed uint64, allowLockstep bool) *generator {
	g := newGenerator(seed)
	g.features = features{
		barriers: g.oneIn(2), warps: g.oneIn(2), atomics: g.oneIn(2), polling: g.oneIn(4),
		exits: g.oneIn(2), irreducible: g.oneIn(3), services: g.oneIn(6), local: true,
	}
	g.lockstep = g.oneIn(2) && allowLockstep && !g.polling
	g.c = &enginetest.Case{
		Func: g.Func, Grid: dim(pick(g.Rand, gridShapes...)), Block: dim(blockShapes[seed%uint64(len(blockShapes))]),
		Slots: 1 + g.IntN(2),
	}
	across := 1
	switch g.genericLocal = g.oneIn(2); seed % 5 {
	case 1:
		g.features = features{solitary: true, blind: true, local: true, atomics: g.atomics, exits: g.exits, irreducible: g.irreducible}
		across = pick(g.Rand, 1, 2, 5, 9)
		if g.c.Grid.X = uint32(across); g.c.Block.X%8 == 0 && !g.oneIn(4) {
			g.c.Block = dim(pick(g.Rand, oddShapes...))
		}
	case 3:
		g.features = features{blind: true, barriers: true, atomics: g.atomics, irreducible: g.irreducible}
		g.c.Block = dim(pick(g.Rand, oddShapes...))
	}
	return g.fill(across, 8+g.IntN(32))
}

func (g *generator) fill(across, statements int) *generator {
	g.size(across)
	g.prologue()
	for g.budget = statements; g.budget > 0; {
		g.statement()
	}
	return g.finish()
}

// size counts the threads of the launch, given how many blocks side by side are as one.
func (g *generator) size(across int) {
	g.width, g.threads, g.blocks = int(g.c.Block.X)*across, int(g.c.Block.Count())*across, int(g.c.Grid.Count())/across
	g.total = g.threads * g.blocks
}

func (g *generator) finish() *generator {
	g.epilogue()
	ir.Simplify(g.Func)
	ir.Normalize(g.Func)
	return g
}

// Special reads a special value, or a stand-in if the kernel must not know it.
func (g *generator) Special(kind ir.SpecialKind) ir.Value {
	read := g.Builder.Special
	switch {
	case g.blind && kind == ir.Lane:
		return g.Op(ir.And, g.Special(ir.ThreadX), g.word(simt.WarpSize-1))
	case g.blind && kind == ir.Warp:
		return g.word(0)
	case !g.solitary:
	case kind == ir.ThreadX:
		return g.mulAdd(read(ir.BlockX), read(ir.BlockDimX), read(ir.ThreadX))
	case kind == ir.BlockX:
		return g.word(0)
	case kind == ir.BlockDimX:
		return g.word(g.width)
	case kind == ir.GridDimX:
		return g.word(1)
	}
	return read(kind)
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) word(n int) ir.Value { return g.Const(ir.B32, uint64(n)) }

// number returns n as a constant or as a parameter.
func (g *generator) number(n int) ir.Value {
	if g.oneIn(2) {
		return g.word(n)
	}
	return param(g.Builder, g.c, 4, uint64(n))
}

// label starts a new origin.
func (g *generator) label(name string) {
	g.Origin = int32(len(g.Func.Origins))
	g.Func.Origins = append(g.Func.Origins, ir.Origin{Opcode: name, PTXLine: len(g.Func.Origins)})
}

// mulAdd returns x*y + z.
func (g *generator) mulAdd(x, y, z ir.Value) ir.Value { return g.Op(ir.Add, g.Op(ir.Mul, x, y), z) }

// linear returns the number of the place (x, x+1, x+2) in a box of the size (dimX, dimX+1, ...).
func (g *generator) linear(x, dimX ir.SpecialKind, size simt.Dim3) ir.Value {
	if size.Y == 1 && size.Z == 1 {
		return g.Special(x)
	}
	row := g.mulAdd(g.Special(x+2), g.Special(dimX+1), g.Special(x+1))
	return g.mulAdd(row, g.Special(dimX), g.Special(x))
}

func (g *generator) prologue() {
	g.label("prologue")
	g.thread, g.block = g.linear(ir.ThreadX, ir.BlockDimX, g.c.Block), g.linear(ir.BlockX, ir.GridDimX, g.c.Grid)
	g.global = g.mulAdd(g.block, g.word(g.threads), g.thread)
	g.checksum = g.Op(ir.Move, g.word(1))
	g.result = element(g.Builder, g.buffer(make([]byte, 4*g.total), 4), g.global, 4)
	for _, d := range []domain{int32s, int64s, singles, doubles} {
		size := uint8(d.irType().Bits() / 8)
		g.declare(param(g.Builder, g.c, size, d.sample(g.Rand)), blockWide)
		array := g.buffer(sampleBytes(g.Rand, int(size)*g.total, size), int(size))
		g.declare(load(g.Builder, ir.Access{Space: ir.Global, Size: size}, element(g.Builder, array, g.global, int(size))), varying)
	}
	g.prepareMemory()
}

func (g *generator) epilogue() {
	g.label("epilogue")
	for _, v := range g.scope {
		g.observe(v.value)
	}
	g.observeCounters()
	g.exit()
}

func (g *generator) exit() {
	store(g.Builder, ir.Access{Space: ir.Global, Size: 4}, g.result, g.checksum)
	g.Emit(ir.Instr{Op: ir.Exit})
}

// observe mixes v into the checksum.
func (g *generator) observe(v ir.Value) {
	if g.Func.TypeOf(v) != ir.B32 {
		wide := widen(g.Builder, v)
		v = g.mulAdd(g.Op(ir.Trunc, g.Op(ir.ShrU, wide, g.word(32))), g.word(3), g.Op(ir.Trunc, wide))
	}
	stirred := g.Op(ir.Xor, g.checksum, g.Op(ir.ShrU, g.checksum, g.word(15))) // or two wrong sign bits would cancel
	g.Move(g.checksum, g.mulAdd(stirred, g.word(0x2c1b3c6d), v))
}

type statement struct {
	name    string
	weight  int
	allowed bool
	emit    func()
}

func (g *generator) statement() {
	nests := g.control.depth < maxDepth && g.budget > 1
	wholeBlock, wholeWarp := g.control.level == blockWide, g.control.level <= warpWide
	var choices []statement
	for _, s := range []statement{
		{"compute", 5, true, g.compute},
		{"assign", 5, true, g.assign},
		{"if", 5, nests, g.ifElse},
		{"loop", 4, nests, g.loop},
		{"irreducible", 2, nests && g.irreducible, g.tangle},
		{"break or continue", 6, len(g.targets()) > 0, g.leap},
		{"early exit", 2, g.exits, g.earlyExit},
		{"untaken trap", 1, g.exits, g.untakenTrap},
		{"service", 2, g.services, g.service},
		{"global load", 4, true, g.globalLoad},
		{"global store", 3, true, g.globalStore},
		{"private memory", 3, true, g.privateAccess},
		{"parameter array", 1, true, g.parameterArray},
		{"bounds check", 1, true, g.boundsCheck},
		{"pointer walk", 2, true, g.pointerWalk},
		{"ragged walk", 1, g.control.depth < 2 && !g.blind, g.raggedWalk},
		{"edge index", 2, true, g.edgeIndex},
		{"unrolled strides", 1, g.control.depth < 2, g.unrolledStrides},
		{"wide copy", 2, true, g.wideCopy},
		{"fields", 2, true, g.fields},
		{"wrapping index", 1, true, g.wrappingIndex},
		{"colliding lanes", 1, g.lockstep, g.collide},
		{"private atomic", 2, g.atomics && !g.blind, g.privateAtomic},
		{"contended atomic", 2, g.atomics, g.contendedAtomic},
		{"shared counter", 2, g.atomics && g.barriers, g.sharedCounter},
		{"compare-and-swap loop", 2, g.polling, g.swapLoop},
		{"lock", 3, g.polling, g.lock},
		{"handoff", 2, g.polling && !g.exits && g.control.depth == 0, g.handoff},
		{"barrier", 4, g.barriers && wholeBlock, g.barrier},
		{"block exchange", 4, g.barriers && wholeBlock, g.blockExchange},
		{"neighbours", 2, g.barriers && wholeBlock, g.neighbours},
		{"group barrier", 2, g.barriers && wholeBlock && !g.blind && !g.exits && g.threads > simt.WarpSize, g.groupBarrier},
		{"warp operation", 4, g.warps && wholeWarp, g.wholeWarp},
		{"matrix product", 1, g.warps && wholeWarp, g.matrixProduct},
		{"warp exchange", 1, g.warps && wholeWarp, g.warpExchange},
		{"warp halves", 2, g.warps && wholeWarp, g.warpHalves},
		{"opposite arms", 2, g.warps && wholeWarp && !g.lockstep, g.oppositeArms},
		{"active mask", 3, g.warps && g.lockstep, g.activeMask},
	} {
		if s.allowed {
			choices = append(choices, slices.Repeat([]statement{s}, s.weight)...)
		}
	}
	s := pick(g.Rand, choices...)
	g.budget--
	g.label(s.name)
	s.emit()
}
