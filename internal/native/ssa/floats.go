package ssa

import (
	"math"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// Interval holds every lane of a float, but for any that is a NaN.
type Interval struct {
	Least, Greatest float64
	MayBeNaN        bool
}

// Within reports whether every lane is a number from least to greatest.
func (i Interval) Within(least, greatest float64) bool {
	return !i.MayBeNaN && least <= i.Least && i.Greatest <= greatest
}

func (i Interval) isFinite() bool { return i.Within(-math.MaxFloat32, math.MaxFloat32) }

// maxIntervalDepth is how many operations are followed back.
const maxIntervalDepth = 5

// IntervalOf bounds a float by the clamps and conversions that lead to it.
func (f *Func) IntervalOf(v *Value) Interval { return f.interval(v, maxIntervalDepth) }

func (f *Func) interval(v *Value, depth int) Interval {
	anything := Interval{math.Inf(-1), math.Inf(1), true}
	if v.Op == Const && !math.IsNaN(v.Float()) {
		return Interval{v.Float(), v.Float(), false}
	} else if depth == 0 {
		return anything
	}
	of := func(i int) Interval { return f.interval(v.Args[i].Current(), depth-1) }
	switch v.Op {
	case ir.SToF, ir.UToF:
		if n := v.Args[0].Current(); n.Type == ir.B32 && f.UpperBound(n) <= 1<<24 {
			return Interval{0, float64(f.UpperBound(n)), false}
		}
		return Interval{-0x1p64, 0x1p64, false}
	case ir.FMin:
		return lesser(of(0), of(1))
	case ir.FMax:
		return lesser(of(0).negated(), of(1).negated()).negated()
	case ir.FNeg:
		return of(0).negated()
	case ir.FAbs:
		x := of(0)
		return Interval{0, max(-x.Least, x.Greatest), x.MayBeNaN}
	case ir.FRound:
		x := of(0)
		return Interval{math.Floor(x.Least), math.Ceil(x.Greatest), x.MayBeNaN}
	case ir.FAdd:
		return combined(of(0), Interval{1, 1, false}, of(1))
	case ir.FSub:
		return combined(of(0), Interval{1, 1, false}, of(1).negated())
	case ir.FMul:
		return combined(of(0), of(1), Interval{})
	case ir.FMA:
		return combined(of(0), of(1), of(2))
	}
	return anything
}

func (i Interval) negated() Interval { return Interval{-i.Greatest, -i.Least, i.MayBeNaN} }

// lesser bounds an FMin, which passes over a NaN.
func lesser(x, y Interval) Interval {
	greatest := min(x.Greatest, y.Greatest)
	if x.MayBeNaN {
		greatest = max(greatest, y.Greatest)
	}
	if y.MayBeNaN {
		greatest = max(greatest, x.Greatest)
	}
	return Interval{min(x.Least, y.Least), greatest, x.MayBeNaN && y.MayBeNaN}
}

// combined bounds x*y + z, with room for any rounding.
func combined(x, y, z Interval) Interval {
	if !x.isFinite() || !y.isFinite() || !z.isFinite() {
		return Interval{math.Inf(-1), math.Inf(1), x.MayBeNaN || !y.isFinite() || y.Least <= 0 && y.Greatest >= 0 || !z.isFinite()}
	}
	a, b, c, d := x.Least*y.Least, x.Least*y.Greatest, x.Greatest*y.Least, x.Greatest*y.Greatest
	least, greatest := min(a, b, c, d), max(a, b, c, d)
	room := 0x1p-22*(max(-least, greatest)+max(-z.Least, z.Greatest)) + 0x1p-126
	result := Interval{least + z.Least - room, greatest + z.Greatest + room, false}
	if !result.isFinite() {
		return Interval{math.Inf(-1), math.Inf(1), false}
	}
	return result
}
