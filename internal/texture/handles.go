package texture

import (
	"encoding/binary"
	"fmt"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Peek returns the device's memory from an address to the end of its region, or nil.
type Peek func(address uint64) []byte

// source says how a register's value can be had before its kernel runs.
type source struct {
	name  string // the same for values that are had in the same way
	exact bool   // every thread has that value; otherwise it is a guess at what the first has
	value func(l *simt.Launch, peek Peek) uint64
}

func fixed(bits uint64, exact bool) source {
	return source{fmt.Sprint(bits), exact, func(*simt.Launch, Peek) uint64 { return bits }}
}

// tracer follows registers back to parameters and variables.
type tracer struct {
	*ir.Func
	writer  []*ir.Instr // the first, by register
	writers []int
	steps   int // left for one register
}

func newTracer(f *ir.Func) *tracer {
	t := &tracer{Func: f, writer: make([]*ir.Instr, len(f.Values)), writers: make([]int, len(f.Values))}
	for in := range f.Instrs() {
		for _, v := range in.Dst {
			if t.writers[v]++; t.writer[v] == nil {
				t.writer[v] = in
			}
		}
	}
	return t
}

func (t *tracer) trace(v ir.Value) source {
	t.steps = 64
	return t.follow(v)
}

func (t *tracer) follow(v ir.Value) (s source) {
	if bits, known := t.ConstOf(v); known {
		return fixed(bits, true)
	}
	in := t.writer[v]
	switch t.steps--; {
	case in == nil || t.steps < 0:
		return fixed(0, false)
	case in.Op == ir.Move:
		s = t.follow(in.Args[0])
	case in.Op == ir.Symbol:
		s = source{fmt.Sprint("symbol", in.Aux), true, func(l *simt.Launch, _ Peek) uint64 { return l.Symbols[in.Aux] }}
	case in.Op == ir.Load && in.Mem.Space != ir.Shared && in.Mem.Space != ir.Local:
		s = t.followLoad(in, v)
	case in.Op.IsInteger():
		s = t.followArithmetic(in)
	default:
		return fixed(0, false)
	}
	s.exact = s.exact && t.writers[v] == 1
	return s
}

func (t *tracer) followArithmetic(in *ir.Instr) source {
	x, y, typ := t.follow(in.Args[0]), fixed(0, true), t.TypeOf(in.Args[0])
	if len(in.Args) > 1 {
		y = t.follow(in.Args[1])
	}
	return source{fmt.Sprintf("%v.%v(%s,%s)", in.Op, typ, x.name, y.name), x.exact && y.exact, func(l *simt.Launch, peek Peek) uint64 {
		return ir.Eval(in.Op, typ, x.value(l, peek), y.value(l, peek))
	}}
}

// followLoad can only guess at memory, which the commands ahead of the launch may yet change.
func (t *tracer) followLoad(in *ir.Instr, v ir.Value) source {
	base, offset, size, inParams := t.follow(in.Args[0]), uint64(in.Mem.Offset), int(in.Mem.Size), in.Mem.Space == ir.Param
	for i := 0; in.Dst[i] != v; i++ {
		offset += uint64(size)
	}
	name := fmt.Sprintf("%v[%s+%d:%d]", inParams, base.name, offset, size)
	return source{name, base.exact && inParams, func(l *simt.Launch, peek Peek) uint64 {
		var memory []byte
		if address := base.value(l, peek) + offset; inParams {
			memory = l.Params[min(uint32(address), uint32(len(l.Params))):]
		} else {
			memory = peek(address)
		}
		var word [8]byte
		copy(word[:size], memory)
		return binary.LittleEndian.Uint64(word[:])
	}}
}

// isNarrow reports whether a B64 is a signed B32.
func (t *tracer) isNarrow(v ir.Value) bool {
	if bits, known := t.ConstOf(v); known {
		return int64(bits) == ir.B32.Signed(bits)
	}
	return t.writers[v] == 1 && t.writer[v].Op == ir.SExt
}
