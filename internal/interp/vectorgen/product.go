package main

import (
	"strconv"
	"strings"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// accumulators writes the functions of the interpreter's type accumulator. Each row of sums has a register.
func (g *generator) accumulators() {
	g.accumulator("Singles", narrow, "VFMADD231PS R8, R9, SUM", ir.NaN32)
	g.accumulator("Doubles", wide, "VFMADD231PD R8, R9, SUM", ir.NaN64)
	g.accumulator("SparseSingles", narrow, "VPCMPEQD "+g.splat(narrow, ir.AbsentFactor)+
		", R9, R10; VFMADD213PS SUM, R8, R9; VBLENDVPS R10, SUM, R9, SUM", ir.NaN32)
	g.accumulator("Pairs", narrow, "VPMADDWD R8, R9, R9; VPADDD R9, SUM, SUM", 0)
}

// accumulator's add finds A's factor in R9 and B's in R8, where R stands for vectors as wide as a row.
func (g *generator) accumulator(name string, s shape, add string, nan uint64) {
	rowBytes, size := ir.TileWords*s.bytes, map[shape]string{narrow: "X", wide: "Y"}[s]
	eachRow := func(code string) {
		for row := range ir.TileRows {
			g.emit("%s", strings.NewReplacer("R8", size+"8", "R9", size+"9", "R10", size+"10",
				"SUM", size+strconv.Itoa(row), "ROW", strconv.Itoa(row*rowBytes)).Replace(code))
		}
	}
	g.text.WriteString("\nTEXT ·accumulate" + name + "(SB), NOSPLIT, $0-32\n")
	g.emit("MOVQ sums+0(FP), DI; MOVQ rows+8(FP), SI; MOVQ columns+16(FP), BX; MOVQ n+24(FP), CX")
	eachRow("VMOVDQU ROW(DI), SUM")
	g.emit("term:; MOVQ (SI), AX; VMOVDQU (BX), %s8", size)
	eachRow("VPBROADCAST" + s.integer + " ROW(AX), R9;" + add)
	g.emit("ADDQ $8, SI; ADDQ $%d, BX; DECQ CX; JNZ term", 2*rowBytes)
	if nan != 0 {
		eachRow("VCMP" + s.float + " $3, SUM, SUM, R9; VBLENDV" + s.float + " R9, " + g.splat(s, nan) + ", SUM, SUM")
	}
	eachRow("VMOVDQU SUM, ROW(DI)")
	g.emit("VZEROUPPER; RET")
}
