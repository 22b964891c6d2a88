package ir

import "math/bits"

// IsInteger reports whether Eval computes op.
func (op Op) IsInteger() bool { return op >= Add && op <= Trunc }

// Signed returns the value x of type t as a signed number.
func (t Type) Signed(x uint64) int64 {
	spare := 64 - t.Bits()
	return int64(x<<spare) >> spare
}

// Eval computes an integer operation on zero-extended operands, the first of type t. It ignores b if op is unary.
func Eval(op Op, t Type, a, b uint64) uint64 {
	sa, sb := t.Signed(a), t.Signed(b)
	switch op {
	case Eq:
		return truth(a == b)
	case Ne:
		return truth(a != b)
	case LtU:
		return truth(a < b)
	case LtS:
		return truth(sa < sb)
	case LeU:
		return truth(a <= b)
	case LeS:
		return truth(sa <= sb)
	case ZExt:
		return a
	case SExt:
		return uint64(sa)
	case Trunc:
		return a & B32.Mask()
	case Popcount:
		return uint64(bits.OnesCount64(a))
	case LeadingZeros:
		return uint64(int(t.Bits()) - bits.Len64(a))
	}
	return arithmetic(op, t, a, b, sa, sb) & t.Mask()
}

// Eval returns what an integer operation other than Exchange and CompareSwap leaves in place of old.
func (c Combine) Eval(t Type, old, operand uint64) uint64 {
	switch {
	case c == Increment && old >= operand:
		return 0
	case c == Increment:
		return old + 1
	case c == Decrement:
		return min(old-1, operand)
	}
	return Eval(c.Op(), t, old, operand)
}

func arithmetic(op Op, t Type, a, b uint64, sa, sb int64) uint64 {
	switch op {
	case Add:
		return a + b
	case Sub:
		return a - b
	case Mul:
		return a * b
	case MulHiU:
		high, _ := bits.Mul64(a<<(64-t.Bits()), b)
		return high
	case MulHiS:
		return Eval(MulHiU, t, a, b) - uint64(sa>>63)&b - uint64(sb>>63)&a
	case DivU, DivS, RemU, RemS:
		return divide(op, a, b, sa, sb)
	case MinU:
		return min(a, b)
	case MinS:
		return uint64(min(sa, sb))
	case MaxU:
		return max(a, b)
	case MaxS:
		return uint64(max(sa, sb))
	case And:
		return a & b
	case Or:
		return a | b
	case Xor:
		return a ^ b
	case Shl:
		return a << b
	case ShrU:
		return a >> b
	case ShrS:
		return uint64(sa >> b)
	case Reverse:
		return bits.Reverse64(a) >> (64 - t.Bits())
	}
	panic("ir: " + op.String() + " is not an integer operation")
}

func divide(op Op, a, b uint64, sa, sb int64) uint64 {
	switch {
	case b == 0 && (op == DivU || op == DivS):
		return ^uint64(0)
	case b == 0:
		return a
	case op == DivU:
		return a / b
	case op == DivS:
		return uint64(sa / sb)
	case op == RemU:
		return a % b
	}
	return uint64(sa % sb)
}

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
