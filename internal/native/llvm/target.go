package llvm

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// Target is a kind of CPU that code is generated for.
type Target struct {
	Name  string
	Flags []string // for clang
	ssa.CPU

	attributes string
	// permuteIntrinsic, if any, picks lanes from permuteSources registers of words by a vector of indexes. It is the
	// quickest way to read a table of up to maxTable words.
	permuteIntrinsic         string
	permuteSources, maxTable int
	// signsIntrinsic, if any, gathers the sign bits of eight words.
	signsIntrinsic string
	// toWordIntrinsics, if any, convert a register of floats to 32-bit integers, by type and rounding.
	toWordIntrinsics map[ir.Type]map[ir.Rounding]string
	// roundsEach says that an instruction on floats can name its own rounding, as those of AVX-512 do.
	roundsEach bool
	// beforeHost is an intrinsic that readies the vector registers for code that knows nothing of them.
	beforeHost string
	// helperCall is a calling convention under which a call costs its caller no spills.
	helperCall string
	// setRounding holds assembly that sets each ir.Rounding, given scratch memory in $0.
	setRounding [4]string
	clobbers    string
}

func (t Target) hasFewRegisters() bool { return t.Registers < 32 }

// keepSelects stops LLVM from making branches of one lane's selects, such as a running minimum, which no CPU predicts.
const keepSelects = "-x86-cmov-converter=false"

// AVX2 is x86-64 with AVX2, FMA and F16C.
func AVX2() Target {
	mxcsr := func(bits string) string { return "movl $$" + bits + `, ($0)\0Aldmxcsr ($0)` }
	return Target{
		Name: "avx2", Flags: []string{"--target=x86_64-linux-gnu", "-march=x86-64-v3", "-mllvm", keepSelects},
		// LLVM's own vzeroupper would undo what a helper has preserved.
		attributes:       `"target-features"="-vzeroupper,+prfchw,-fast-variable-crosslane-shuffle"`,
		CPU:              ssa.CPU{Registers: 16, RegisterBits: 256},
		permuteIntrinsic: "x86.avx2.permd", permuteSources: 1, maxTable: 32,
		signsIntrinsic: "x86.avx.movmsk.ps.256",
		toWordIntrinsics: map[ir.Type]map[ir.Rounding]string{
			ir.B32: {ir.Nearest: "x86.avx.cvt.ps2dq.256", ir.TowardZero: "x86.avx.cvtt.ps2dq.256"},
			ir.B64: {ir.Nearest: "x86.avx.cvt.pd2dq.256", ir.TowardZero: "x86.avx.cvtt.pd2dq.256"},
		},
		beforeHost:  "x86.avx.vzeroupper",
		helperCall:  "preserve_allcc",
		setRounding: [4]string{mxcsr("0x1f80"), mxcsr("0x7f80"), mxcsr("0x3f80"), mxcsr("0x5f80")},
	}
}

// AVX512 is x86-64 with AVX-512 F, BW, DQ and VL.
func AVX512() Target {
	t := AVX2()
	t.Name, t.Flags, t.MaskRegisters = "avx512", []string{"--target=x86_64-linux-gnu", "-march=x86-64-v4", "-mllvm", keepSelects}, true
	t.permuteIntrinsic, t.permuteSources, t.maxTable = "x86.avx512.vpermi2var.d.512", 2, 256
	t.Registers, t.RegisterBits, t.roundsEach = 32, 512, true
	t.toWordIntrinsics = map[ir.Type]map[ir.Rounding]string{
		ir.B32: {ir.Nearest: "x86.avx512.mask.cvtps2dq.512", ir.TowardZero: "x86.avx512.mask.cvttps2dq.512"},
		ir.B64: {ir.Nearest: "x86.avx512.mask.cvtpd2dq.512", ir.TowardZero: "x86.avx512.mask.cvttpd2dq.512"},
	}
	t.attributes += ` "min-legal-vector-width"="512" "prefer-vector-width"="512"`
	return t
}

// NEON is 64-bit Arm from version 8.1, which has atomic instructions.
func NEON() Target {
	fpcr := func(bits string) string { return "mov x9, #" + bits + `\0Amsr fpcr, x9` }
	return Target{
		Name: "neon", Flags: []string{"--target=aarch64-linux-gnu", "-march=armv8.1-a"},
		setRounding: [4]string{fpcr("0"), fpcr("0xc00000"), fpcr("0x800000"), fpcr("0x400000")},
		clobbers:    ",~{x9}", CPU: ssa.CPU{Registers: 32, RegisterBits: 128},
	}
}
