package llvm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// splat copies a scalar to every lane. It leaves a vector as it is.
func (w *function) splat(o operand) operand {
	if o.kind.lanes > 0 {
		return o
	}
	k := w.perLane(o.kind.element)
	if n, err := strconv.ParseInt(o.name, 10, 64); err == nil {
		return constant(k, uint64(n))
	}
	if register, ok := w.broadcasts[o]; ok {
		return w.permute(register, w.plan.WarpSize, func(lane int) int { return lane % register.kind.lanes })
	}
	return w.broadcast(k, o)
}

// alike makes all operands vectors if any is.
func (w *function) alike(operands ...*operand) {
	for _, o := range operands {
		if o.kind.lanes > 0 {
			for _, other := range operands {
				*other = w.splat(*other)
			}
			return
		}
	}
}

func (w *function) binary(op string, a, b operand) operand {
	w.alike(&a, &b)
	// The code generator folds constants only within a block, and then too late to drop a branch.
	switch isZero := b.name == "0" || b.name == "zeroinitializer"; {
	case op == "and" && a.name == "-1", op == "and" && isZero:
		return b
	case op == "and" && (a.name == "0" || b == constant(b.kind, ^uint64(0))), isZero && (op == "add" || op == "sub" || op == "lshr"):
		return a
	}
	return w.define(a.kind, "%s %s, %s", op, a, b.name)
}

// with computes op on a and a constant.
func (w *function) with(op string, a operand, bits uint64) operand {
	return w.binary(op, a, constant(a.kind, bits))
}

func (w *function) compare(test string, a, b operand) operand {
	if w.alike(&a, &b); test == "icmp eq" && a == b {
		return constant(a.kind.of(i1), 1)
	} else if test == "icmp eq" && a.isNumber() && b.isNumber() {
		return constant(scalar(i1), 0)
	}
	return w.define(a.kind.of(i1), "%s %s, %s", test, a, b.name)
}

func (w *function) test(test string, a operand, bits uint64) operand {
	return w.compare("icmp "+test, a, constant(a.kind, bits))
}

func (w *function) isSet(a operand) operand { return w.test("ne", a, 0) }

func (w *function) choose(cond, a, b operand) operand {
	if w.alike(&a, &b); cond.kind.lanes > 0 {
		w.alike(&cond, &a, &b)
	}
	return w.define(a.kind, "select %s, %s, %s", cond, a, b)
}

func (w *function) cast(op string, a operand, element string) operand {
	if a.kind.element == element {
		return a
	}
	if a.isNumber() && op == "sext" {
		return operand{scalar(element), a.name}
	}
	return w.define(a.kind.of(element), "%s %s to %s", op, a, a.kind.of(element))
}

// reinterpret views a vector as one of other elements.
func (w *function) reinterpret(o operand, element string) operand {
	k := kind{element, o.kind.lanes * int(o.kind.bits()) / int(scalar(element).bits())}
	return w.define(k, "bitcast %s to %s", o, k)
}

// resize widens with zeros, or truncates.
func (w *function) resize(a operand, element string) operand {
	if scalar(element).bits() < a.kind.bits() {
		narrow := w.cast("trunc", a, element)
		w.truncated[narrow] = a
		return narrow
	}
	// Across blocks, or when a vector is split, LLVM would really narrow and widen again.
	if wide, ok := w.truncated[a]; ok && wide.kind.element == element {
		return w.with("and", wide, 1<<a.kind.bits()-1)
	}
	return w.cast("zext", a, element)
}

// intrinsic calls llvm.name, which must include its type suffixes.
func (w *function) intrinsic(name string, result kind, args ...operand) operand {
	if !w.declared[name] {
		w.declared[name] = true
		types := make([]string, len(args))
		for i, arg := range args {
			types[i] = arg.kind.String()
		}
		fmt.Fprintf(&w.text, "declare %s @llvm.%s(%s)\n", result, name, strings.Join(types, ", "))
	}
	if result.element == "void" {
		w.do("call void @llvm.%s(%s)", name, list(args))
		return operand{}
	}
	return w.define(result, "call %s @llvm.%s(%s)", result, name, list(args))
}

// lanewise calls an intrinsic whose result has the type of its first operand.
func (w *function) lanewise(name string, args ...operand) operand {
	return w.intrinsic(name+args[0].kind.suffix(), args[0].kind, args...)
}

func (w *function) firstLane(mask operand) operand {
	return w.lanewise("cttz", mask, constant(scalar(i1), 1))
}

func (w *function) lastLane(mask operand) operand {
	return w.with("xor", w.lanewise("ctlz", mask, constant(scalar(i1), 1)), uint64(w.plan.WarpSize-1))
}

func (w *function) insert(vector, element operand, lane int) operand {
	return w.define(vector.kind, "insertelement %s, %s, i32 %d", vector, element, lane)
}

// shuffle picks n elements from a and then b. A negative index leaves its element undefined.
func (w *function) shuffle(a, b operand, n int, index func(i int) int) operand {
	indexes := make([]operand, n)
	for i := range indexes {
		if indexes[i] = undefined(scalar(i32)); index(i) >= 0 {
			indexes[i] = word(uint64(index(i)))
		}
	}
	return w.define(kind{a.kind.element, n}, "shufflevector %s, %s, %s <%s>", a, b, kind{i32, n}, list(indexes))
}

func (w *function) permute(a operand, n int, index func(i int) int) operand {
	return w.shuffle(a, undefined(a.kind), n, index)
}

// concatenate returns vectors of one type end to end, with padding after them up to a power of two.
func (w *function) concatenate(parts []operand) operand {
	for len(parts) > 1 {
		var joined []operand
		for pair := range slices.Chunk(parts, 2) {
			joined = append(joined, w.shuffle(pair[0], pair[len(pair)-1], 2*pair[0].kind.lanes, func(i int) int { return i }))
		}
		parts = joined
	}
	return parts[0]
}

func (m *module) laneNumbers(element string) operand {
	return constants(m.perLane(element), func(lane int) uint64 { return uint64(lane) })
}

// toBits packs a vector of i1 into an integer.
func (w *function) toBits(pred operand) operand {
	if w.MaskRegisters || w.signsIntrinsic == "" || pred.kind.lanes != w.plan.WarpSize {
		bits := integer(uint(pred.kind.lanes))
		return w.define(scalar(bits), "bitcast %s to %s", pred, bits)
	}
	// LLVM would narrow all 32 lanes to bytes first, which takes twice as long.
	mask, signs := constant(w.fullMask().kind, 0), w.asFloat(w.cast("sext", pred, i32))
	for first := 0; first < w.plan.WarpSize; first += 8 {
		part := w.intrinsic(w.signsIntrinsic, scalar(i32), w.permute(signs, 8, func(lane int) int { return first + lane }))
		mask = w.binary("or", w.with("shl", w.resize(part, mask.kind.element), uint64(first)), mask)
	}
	return mask
}

// eachRegister computes a vector from others of one type, a register of each at a time.
func (w *function) eachRegister(vectors []operand, compute func(registers []operand) operand) operand {
	k := vectors[0].kind
	registers := make([][]operand, k.lanes*int(k.bits())/int(w.RegisterBits))
	for _, vector := range vectors {
		for i, register := range w.pieces(vector, k.lanes/len(registers)) {
			registers[i] = append(registers[i], register)
		}
	}
	results := make([]operand, len(registers))
	for i, args := range registers {
		results[i] = compute(args)
	}
	return w.concatenate(results)
}

// foldRegisters combines the registers of a vector of integers into one.
func (w *function) foldRegisters(op ir.Op, o operand) operand {
	for o.kind.lanes*int(o.kind.bits()) > int(w.RegisterBits) {
		low, high := w.halves(o)
		o = w.integerOp(op, low, high, nil)
	}
	return o
}

func (w *function) halves(o operand) (low, high operand) {
	n := o.kind.lanes / 2
	return w.permute(o, n, func(i int) int { return i }), w.permute(o, n, func(i int) int { return n + i })
}

// fromBits unpacks a mask into a vector of i1.
func (w *function) fromBits(mask operand) operand { return w.someLanes(mask, w.plan.WarpSize, 1) }

// someLanes does that for its first n bits, each some times over.
func (w *function) someLanes(mask operand, n, times int) operand {
	if w.MaskRegisters || mask.name == "-1" {
		all := w.define(w.perLane(i1), "bitcast %s to %s", mask, w.perLane(i1))
		return w.permute(all, n*times, func(i int) int { return i / times })
	}
	if n > simt.WarpSize {
		return w.concatenate([]operand{w.someLanes(mask, n/2, times), w.someLanes(w.with("lshr", mask, uint64(n/2)), n/2, times)})
	}
	k := kind{i32, n * times}
	return w.test("slt", w.binary("shl", w.broadcast(k, w.resize(mask, i32)), constants(k, func(i int) uint64 { return uint64(31 - i/times) })), 0)
}

func (w *function) broadcast(k kind, o operand) operand {
	return w.define(k, "shufflevector %s, %s, %s", w.insert(undefined(k), o, 0), undefined(k), constant(k.of(i32), 0))
}

func (w *function) toInteger(p operand) operand { return w.cast("ptrtoint", p, i64) }

// offset adds bytes to a pointer.
func (w *function) offset(p, bytes operand) operand { return w.indexed(p, 1, bytes) }

// indexed returns the address of an element of size bytes. With a vector of indexes, it returns a vector.
func (w *function) indexed(p operand, size int, index operand) operand {
	if index.name == "0" {
		return p
	}
	return w.define(index.kind.of(pointer), "getelementptr %s, %s, %s", integer(8*uint(size)), p, index)
}

// atLane returns the address of a lane's element in a vector at p.
func (w *function) atLane(p operand, element string, lane operand) operand {
	return w.indexed(p, int(scalar(element).bits()/8), w.resize(lane, i64))
}

// What a prefetch is for.
const (
	toRead = iota
	toWrite
)

func (w *function) prefetchLine(p operand, purpose uint64) {
	const keep, data = 3, 1
	w.intrinsic("prefetch"+p.kind.suffix(), scalar("void"), p, word(purpose), word(keep), word(data))
}

func (w *function) load(k kind, p operand) operand { return w.loadAs("", k, p) }

func (w *function) store(value, p operand) { w.storeAs("", value, p) }

// loadAs loads with a qualifier, such as volatile.
func (w *function) loadAs(qualifier string, k kind, p operand) operand {
	return w.define(k, "load %s %s, %s, align 1", qualifier, k, p)
}

func (w *function) storeAs(qualifier string, value, p operand) {
	w.do("store %s %s, %s, align 1", qualifier, value, p)
}
