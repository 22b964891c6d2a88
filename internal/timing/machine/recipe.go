package machine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/ir"
)

// recipe is the machine instructions of a statement: a letter for each arithmetic one, and then perhaps one other.
//
// The letters are i for the integer pipeline, m for an integer multiplication, which uses that of FP32, h, f and d for
// floats of 16, 32 and 64 bits, s for the special function unit, and r for reading a special register.
// Each waits for the one before it, except that capitals are beside the chain: they test for special cases.
type recipe struct {
	letters string
	last    *Instr
}

// The sequences that do not depend on modifiers. Anything that is not listed is one integer instruction for each word.
const (
	divide32     = "ssismmmimiiiiii"
	signedDivide = "IIIII"
	doubleNewton = "IIIsdddddddd"
	scaledLookUp = "ifsf" // a subnormal operand is scaled first
)

var integerRecipes = map[string][2]string{ // for 32 and 64 bits
	"mul": {"m", "MMmi"}, "mad": {"m", "MMmi"}, "madc": {"m", "MMmi"}, "mul24": {"Iim", ""}, "mad24": {"Iim", ""},
	"dp4a": {"m", ""}, "dp2a": {"m", ""}, "min": {"i", "iiIi"}, "max": {"i", "iiIi"}, "abs": {"i", "iiIi"},
	"popc": {"s", "Ssi"}, "clz": {"si", "iisi"}, "bfind": {"s", "iisi"}, "brev": {"s", "Ss"}, "fns": {divide32, ""},
	"bfe": {"ii", "IiIi"}, "bfi": {"ii", "IiIi"}, "match": {"s", "s"}, "redux": {"s", ""},
	"add": {"i", "ii"}, "sub": {"i", "ii"}, "setp": {"i", "ii"}, "set": {"ii", "iii"},
}

func (o opcode) isFloat() bool { return o.has("f32", "f64") || o.isHalf() }
func (o opcode) isHalf() bool  { return o.has("f16", "f16x2", "bf16", "bf16x2") }
func (o opcode) isWide() bool  { return o.has("u64", "s64", "b64", "f64") }

func (v *view) recipeOf(s *statement) recipe {
	if last := v.special(s); last != nil {
		if last.Unit == Shared && s.has("add") && s.isFloat() && s.does(ir.Atomic) {
			return recipe{"FII", last} // a loop of compare-and-swap
		}
		return recipe{last: last}
	}
	switch first := s.absorbs; {
	case s.find(readsSpecial) != nil && s.name() == "mov":
		return recipe{letters: "r"}
	case first != nil && first.name() == "mul":
		return recipe{letters: "m"}
	case first != nil && first.name() == "setp":
		s = first
	}
	switch {
	case s.name() == "cvt":
		return recipe{letters: conversion(s.opcode, v.model)}
	case s.isFloat() && s.name() != "selp" && s.name() != "mov":
		return recipe{letters: floatLetters(s.opcode)}
	}
	return recipe{letters: v.integerLetters(s)}
}

func (v *view) integerLetters(s *statement) string {
	width := 0
	if s.isWide() || s.name() == "mov" && len(s.outputs) > 0 && v.words(s.outputs[0]) == 2 {
		width = 1
	}
	switch name := s.name(); {
	case (name == "div" || name == "rem") && len(s.inputs) < 2:
		return [...]string{"mii", "MMmmiIiii"}[width] // by a constant
	case name == "div" || name == "rem":
		letters := strings.Repeat(divide32, 1+3*width)
		if s.has("s16", "s32", "s64") {
			return signedDivide + letters
		}
		return letters
	case width == 1 && s.has("hi"):
		return "MMmmiii"
	case integerRecipes[name][width] != "":
		return integerRecipes[name][width]
	case name[0] == 'v' && name != "vote":
		return "Iiii" // video instructions are emulated
	}
	return [...]string{"i", "Ii"}[width]
}

func floatLetters(o opcode) string {
	approximate := o.has("approx", "full")
	switch o.name() {
	case "add", "sub", "mul", "mad", "fma", "neg", "abs", "min", "max", "setp", "set":
	case "div", "rcp", "sqrt", "rsqrt", "ex2", "lg2":
		switch extra := map[string]string{"div": "f"}[o.name()]; {
		case approximate && (o.has("ftz") || o.isHalf()):
			return "s" + extra
		case o.has("f64"):
			return doubleNewton
		case approximate:
			return scaledLookUp
		default:
			return "IIIsffff" + extra
		}
	case "sin", "cos":
		return "fs"
	case "tanh":
		return "s"
	default:
		return "i"
	}
	compares := slices.Contains([]string{"min", "max", "setp", "set"}, o.name())
	switch {
	case o.isHalf():
		return "h"
	case o.has("f64") && compares && o.name() != "setp":
		return "dIi"
	case o.has("f64"):
		return "d"
	case compares:
		return "i"
	}
	return "f"
}

func conversion(o opcode, m *gpu.Model) string {
	to, from := o[max(len(o)-2, 0)], o[len(o)-1]
	switch {
	case !o.isFloat():
		return "i"
	case to == "f32" && o.isHalf(), from == "f32" && o.isHalf() && m.Compute.Major >= 8:
		return "h"
	case to == "f32" && from == to && !o.has("rni", "rzi", "rmi", "rpi"):
		return "f"
	}
	return "s"
}

// arithmetic returns the instruction for a letter of a recipe.
func (v *view) arithmetic(letter byte) Instr {
	p := &v.model.Pipeline
	unit, pipe := Int, p.Int
	switch letter | ' ' {
	case 'm':
		unit = FP32
	case 'h':
		unit, pipe = FP16, p.FP16
	case 'f':
		unit, pipe = FP32, p.FP32
	case 'd':
		unit, pipe = FP64, p.FP64
	case 's':
		unit, pipe = SFU, p.SFU
	case 'r':
		unit, pipe.Latency = Control, p.SFU.Latency
	}
	return Instr{Unit: unit, Latency: int32(pipe.Latency), Interval: int32(pipe.Interval)}
}

func (o opcode) multipliesMatrices() bool { return o.name() == "mma" || o.has("mma", "mma_async") }

// special returns the instruction of a statement that is not plain arithmetic, or nil.
func (v *view) special(s *statement) *Instr {
	m := v.model
	control := func(kind Kind) *Instr {
		return &Instr{Unit: Control, Kind: kind, Latency: int32(m.Pipeline.Int.Latency)}
	}
	switch name := s.name(); {
	case s.multipliesMatrices():
		cycles := int32(max(matrixCost(s.opcode)/m.Pipeline.Tensor.FMAPerCycle, 1))
		return &Instr{Unit: Tensor, Interval: cycles, Latency: cycles + int32(m.Pipeline.Tensor.Latency)}
	case name == "cp" && s.has("commit_group"):
		return control(Commit)
	case name == "cp" && s.has("wait_group", "wait_all"):
		in := control(AwaitGroups)
		in.Groups, in.CommitsFirst = v.f.Origins[s.line].Groups, s.has("wait_all")
		return in
	case slices.Contains([]string{"tex", "tld4", "suld", "sust", "sured"}, name):
		t := m.Pipeline.Texture
		return &Instr{Unit: Texture, Kind: Memory, Interval: int32(t.Interval), Latency: int32(t.Latency + m.L1.Latency)}
	case s.does(ir.Load, ir.Store, ir.Atomic) && name != "mov" && name != "call", name == "cp" && s.does(ir.Service):
		return v.memory(s)
	case s.does(ir.Shuffle, ir.Transpose):
		return &Instr{Unit: Shared, Kind: Shuffle, Interval: int32(m.Pipeline.LoadStore.Interval), Latency: int32(m.Shared.Latency)}
	case s.does(ir.Barrier, ir.BarrierArrive, ir.BarrierWait):
		return control(Barrier)
	case s.does(ir.Fence):
		in := control(Fence)
		in.Acquire = s.find(func(op *ir.Instr) bool { return op.Mem.Scope >= ir.DeviceScope }) != nil
		return in
	case name == "bra" || name == "brx":
		return control(Branch)
	case s.does(ir.Service, ir.WarpSync, ir.Trap, ir.Yield), name == "ret", name == "exit", name == "call":
		return control(Compute)
	}
	return nil
}

func (v *view) memory(s *statement) *Instr {
	m := v.model
	in := &Instr{Unit: Shared, Kind: Memory, Interval: int32(m.Pipeline.LoadStore.Interval), Latency: int32(m.Shared.Latency)}
	for op := range s.operations {
		if !op.Op.Is(ir.TouchMemory) || op.Mem.Space == ir.Shared {
			continue
		}
		if op.Mem.Space != ir.Const && op.Mem.Space != ir.Param {
			in.Unit = Global
		}
		if order := op.Mem.Order; order != ir.Weak && op.Mem.Scope > ir.BlockScope {
			in.BypassL1 = true
			in.Acquire, in.Release = order == ir.Acquire || order >= ir.AcquireRelease, order >= ir.Release
		}
	}
	in.BypassL1 = in.BypassL1 || s.has("cg", "L1::no_allocate", "bulk")
	switch {
	case s.name() == "cp" && s.has("mbarrier"):
		in.Kind = BindCopies
	case s.name() == "cp":
		in.Kind, in.Unit = AsyncCopy, Global
	case s.has("test_wait", "try_wait"):
		in.Kind = AwaitBarrier
	}
	return in
}

// matrixFMAs returns the multiply-adds of one warp's share of a matrix instruction.
func matrixFMAs(o opcode) int {
	for _, modifier := range o[1:] {
		var m, n, k int
		if _, err := fmt.Sscanf(modifier, "m%dn%dk%d", &m, &n, &k); err != nil {
			continue
		}
		const warpgroup, quadPairs = 4, 4
		switch {
		case o.name() == "wgmma":
			return m * n * k / warpgroup
		case modifier == "m8n8k4" && !o.has("f64"):
			return m * n * k * quadPairs
		}
		return m * n * k
	}
	return 0
}

// matrixCost returns the 16-bit multiply-adds that take as long as a matrix instruction. The rate goes with the width of
// the factors, except that FP64 is a sixteenth as fast, and sparsity doubles it.
func matrixCost(o opcode) int {
	bits := 16
	for _, modifier := range o[1:] {
		switch modifier {
		case "f64":
			bits = 16 * 16
		case "tf32":
			bits = 32
		case "e4m3", "e5m2":
			bits = 8
		case "s8", "u8", "s4", "u4", "b1":
			bits, _ = strconv.Atoi(modifier[1:])
		}
	}
	if o.has("sp", "sp::ordered_metadata") {
		return matrixFMAs(o) * bits / 32
	}
	return matrixFMAs(o) * bits / 16
}

// arithmeticOperations returns how many floating-point operations each lane does, and where.
func arithmeticOperations(o opcode) (int32, Unit) {
	const lanes = 32
	if o.multipliesMatrices() {
		return int32(2 * matrixFMAs(o) / lanes), Tensor
	}
	n := map[string]int32{"add": 1, "sub": 1, "mul": 1, "fma": 2, "mad": 2}[o.name()]
	switch {
	case o.has("f16x2", "bf16x2"):
		return 2 * n, FP16
	case o.isHalf():
		return n, FP16
	case o.has("f64"):
		return n, FP64
	case o.has("f32"):
		return n, FP32
	}
	return 0, Int
}
