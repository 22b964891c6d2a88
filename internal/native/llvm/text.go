package llvm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
)

// kind is an LLVM type: a scalar, or a vector of lanes.
type kind struct {
	element string
	lanes   int
}

const (
	i1      = "i1"
	i8      = "i8"
	i32     = "i32"
	i64     = "i64"
	pointer = "ptr"
)

func scalar(element string) kind { return kind{element: element} }

func (m *module) perLane(element string) kind { return kind{element, m.plan.WarpSize} }

func integer(bits uint) string { return "i" + strconv.Itoa(int(bits)) }

func integerOf(t ir.Type) string { return integer(t.Bits()) }

func (k kind) String() string {
	if k.lanes == 0 {
		return k.element
	}
	return "<" + strconv.Itoa(k.lanes) + " x " + k.element + ">"
}

func (k kind) of(element string) kind { return kind{element, k.lanes} }

func (k kind) bits() uint {
	switch k.element {
	case "float":
		return 32
	case "double":
		return 64
	}
	n, _ := strconv.Atoi(k.element[1:])
	return uint(n)
}

// suffix is how the type appears in the name of an intrinsic.
func (k kind) suffix() string {
	name := k.element
	switch name {
	case "float", "double":
		name = "f" + strconv.Itoa(int(k.bits()))
	case pointer:
		name = "p0"
	}
	if k.lanes == 0 {
		return "." + name
	}
	return ".v" + strconv.Itoa(k.lanes) + name
}

// operand is an LLVM value. It prints with its type.
type operand struct {
	kind kind
	name string
}

func (o operand) String() string { return o.kind.String() + " " + o.name }

func (o operand) isNumber() bool {
	_, err := strconv.ParseInt(o.name, 10, 64)
	return err == nil
}

func undefined(k kind) operand { return operand{k, "undef"} }

// constant returns an integer, in every lane if k is a vector.
func constant(k kind, bits uint64) operand {
	spare := 64 - min(k.bits(), 64)
	switch number := strconv.FormatInt(int64(bits<<spare)>>spare, 10); {
	case k.lanes == 0:
		return operand{k, number}
	case number == "0":
		return operand{k, "zeroinitializer"}
	default:
		element := k.element + " " + number
		return operand{k, "<" + strings.Repeat(element+", ", k.lanes-1) + element + ">"}
	}
}

func word(n uint64) operand { return constant(scalar(i32), n) }

func (m *module) fullMask() operand {
	return constant(scalar(integerOf(m.plan.MaskType())), ^uint64(0))
}

func long(n int64) operand { return constant(scalar(i64), uint64(n)) }

func constants(k kind, value func(lane int) uint64) operand {
	parts := make([]operand, k.lanes)
	for lane := range parts {
		parts[lane] = constant(scalar(k.element), value(lane))
	}
	if !slices.ContainsFunc(parts, func(o operand) bool { return o.name != "0" }) {
		return operand{k, "zeroinitializer"}
	}
	return operand{k, "<" + list(parts) + ">"}
}

func list(operands []operand) string {
	parts := make([]string, len(operands))
	for i, o := range operands {
		parts[i] = o.String()
	}
	return strings.Join(parts, ", ")
}

// module collects what the kernel's function refers to.
type module struct {
	Target
	plan     ssa.Plan
	declared map[string]bool
	helpers  map[string]string // the name of each helper, by its text
	byKey    map[string]string // see tileHelper
	text     strings.Builder
}

// function writes the text of one function.
type function struct {
	*module
	out   *strings.Builder
	names int
	label string // of the block being written
	// broadcasts holds the scalars that are also at hand in every lane of a register.
	broadcasts map[operand]operand
	truncated  map[operand]operand // what each was cut from
	floats     map[operand]operand // what each is the bits of
	// afterArm, if set, runs as an arm of a choice begins and returns what to run as it ends.
	afterArm func() func()
}

func newFunction(m *module) *function {
	return &function{
		module: m, out: &strings.Builder{},
		broadcasts: map[operand]operand{}, truncated: map[operand]operand{}, floats: map[operand]operand{},
	}
}

func (w *function) do(format string, args ...any) {
	fmt.Fprintf(w.out, format, args...)
	w.out.WriteByte('\n')
}

func (w *function) newName(prefix string) string {
	w.names++
	return prefix + strconv.Itoa(w.names)
}

func (w *function) newLabel() string { return w.newName("l") }

func (w *function) begin(label string) {
	w.label = label
	w.do("%s:", label)
}

func (w *function) jump(label string) { w.do("br label %%%s", label) }

// odds is how likely a branch is to be taken, as LLVM metadata.
type odds string

const (
	unknown  odds = ""
	likely   odds = ", !prof !0"
	unlikely odds = ", !prof !1"
	usually  odds = ", !prof !2"
)

func (w *function) branch(cond operand, chance odds, ifTrue, ifFalse string) {
	w.do("br %s, label %%%s, label %%%s%s", cond, ifTrue, ifFalse, chance)
}

// jumpIf leaves for label in the rare case that cond holds.
func (w *function) jumpIf(cond operand, label string) {
	rest := w.newLabel()
	w.branch(cond, unlikely, label, rest)
	w.begin(rest)
}

func (w *function) define(k kind, format string, args ...any) operand {
	o := operand{k, w.newName("%t")}
	w.out.WriteString(o.name + " = ")
	w.do(format, args...)
	return o
}

// either runs one of two arms, and merges what they return.
func (w *function) either(cond operand, chance odds, ifTrue, ifFalse func() []operand) []operand {
	switch cond.name {
	case "-1":
		return ifTrue()
	case "0":
		return ifFalse()
	}
	labels, after := [2]string{w.newLabel(), w.newLabel()}, w.newLabel()
	w.branch(cond, chance, labels[0], labels[1])
	var results [2][]operand
	for i, arm := range []func() []operand{ifTrue, ifFalse} {
		w.begin(labels[i])
		results[i] = w.arm(arm)
		labels[i] = w.label
		w.jump(after)
	}
	w.begin(after)
	for i, first := range results[0] {
		results[0][i] = w.define(first.kind, "phi %s [%s, %%%s], [%s, %%%s]", first.kind, first.name, labels[0], results[1][i].name, labels[1])
	}
	return results[0]
}

func (w *function) arm(body func() []operand) []operand {
	if w.afterArm != nil {
		defer w.afterArm()()
	}
	return body()
}

// when runs body if cond holds.
func (w *function) when(cond operand, chance odds, body func()) {
	w.ifElse(cond, chance, body, func() {})
}

func (w *function) ifElse(cond operand, chance odds, ifTrue, ifFalse func()) {
	w.either(cond, chance, func() []operand { ifTrue(); return nil }, func() []operand { ifFalse(); return nil })
}

// repeat runs body at least once, and again while it says so. It carries values round, and returns the last ones.
func (w *function) repeat(first []operand, body func(carried []operand) (next []operand, again operand)) []operand {
	before, head, tail, after := w.label, w.newLabel(), w.newLabel(), w.newLabel()
	w.jump(head)
	w.begin(head)
	carried, names := make([]operand, len(first)), make([]string, len(first))
	for i, o := range first {
		names[i] = w.newName("%t")
		carried[i] = w.define(o.kind, "phi %s [%s, %%%s], [%s, %%%s]", o.kind, o.name, before, names[i], tail)
	}
	next, again := body(carried)
	w.jump(tail)
	w.begin(tail)
	for i, o := range next {
		w.do("%s = bitcast %s to %s", names[i], o, o.kind)
	}
	w.branch(again, unknown, head, after)
	w.begin(after)
	return next
}

// eachLane runs body for the lanes of a mask that is not empty, from lane 0 up.
func (w *function) eachLane(mask operand, carried []operand, body func(lane operand, carried []operand) []operand) []operand {
	return w.repeat(append([]operand{mask}, carried...), func(state []operand) ([]operand, operand) {
		next := body(w.firstLane(state[0]), state[1:])
		rest := w.binary("and", state[0], w.with("add", state[0], ^uint64(0)))
		return append([]operand{rest}, next...), w.isSet(rest)
	})[1:]
}

// helper calls a function of its own that body writes, once for each distinct text. It returns nothing.
func (w *function) helper(args []operand, body func(h *function, params []operand)) {
	w.do("call %s(ptr %%ctx, %s)", w.defineHelper(w.helperCall, args, body), list(args))
}

// defineHelper returns what follows the word call, for a helper with a calling convention.
func (w *function) defineHelper(convention string, args []operand, body func(h *function, params []operand)) string {
	h := newFunction(w.module)
	params := make([]operand, len(args))
	for i, arg := range args {
		params[i] = operand{arg.kind, h.newName("%p")}
	}
	h.do("(ptr %%ctx, %s) noinline #0 {", list(params))
	h.begin("entry")
	body(h, params)
	h.do("ret void\n}")
	text := h.out.String()
	name := w.helpers[convention+text]
	if name == "" {
		name = "@helper" + strconv.Itoa(len(w.helpers))
		w.helpers[convention+text] = name
		fmt.Fprintf(&w.text, "define internal %s void %s%s", convention, name, text)
	}
	return convention + " void " + name
}

func (w *function) leaveHelper() {
	w.do("ret void")
	w.begin(w.newLabel())
}
