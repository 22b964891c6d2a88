package ir

import "strings"

// Builder appends operations to a Func. It folds integer operations on constants.
type Builder struct {
	Func   *Func
	Block  *Block // where operations go
	Origin int32  // given to each new operation
	Budget *Budget
	consts map[ValueInfo]Value
}

// NewBuilder returns a builder at the end of f's entry block, which it adds if f is empty.
func NewBuilder(f *Func) *Builder {
	b := &Builder{Func: f, Origin: NoOrigin, consts: map[ValueInfo]Value{}}
	for v, info := range f.Values {
		if info.Const {
			b.consts[info] = Value(v)
		}
	}
	if len(f.Blocks) == 0 {
		b.NewBlock()
	}
	b.Block = f.Blocks[0]
	return b
}

// NewBlock adds an empty block.
func (b *Builder) NewBlock() *Block {
	b.Budget.spend(0, 1)
	block := &Block{Index: len(b.Func.Blocks)}
	b.Func.Blocks = append(b.Func.Blocks, block)
	return block
}

// Register adds a register.
func (b *Builder) Register(t Type) Value {
	b.Func.Values = append(b.Func.Values, ValueInfo{Type: t})
	return Value(len(b.Func.Values) - 1)
}

// Const returns the constant of type t with the low bits of bits.
func (b *Builder) Const(t Type, bits uint64) Value {
	info := ValueInfo{Type: t, Const: true, Bits: bits & t.Mask()}
	v, ok := b.consts[info]
	if !ok {
		v = b.Register(t)
		b.Func.Values[v], b.consts[info] = info, v
	}
	return v
}

// Emit appends in.
func (b *Builder) Emit(in Instr) {
	b.Budget.spend(1+(len(in.Args)+len(in.Dst))/operandsPerOperation, 0)
	in.Origin = b.Origin
	b.Block.Instrs = append(b.Block.Instrs, in)
}

// Define appends in with a new register of type t as its result.
func (b *Builder) Define(t Type, in Instr) Value {
	in.Dst = []Value{b.Register(t)}
	b.Emit(in)
	return in.Dst[0]
}

// Op computes an operation whose signature gives its result's type.
func (b *Builder) Op(op Op, args ...Value) Value { return b.Rounded(op, Nearest, args...) }

// Rounded is Op with a rounding direction.
func (b *Builder) Rounded(op Op, round Rounding, args ...Value) Value {
	t := b.resultType(op, args)
	if op.IsInteger() {
		x, firstConst := b.Func.ConstOf(args[0])
		y, lastConst := b.Func.ConstOf(args[len(args)-1])
		if firstConst && lastConst {
			return b.Const(t, Eval(op, b.Func.TypeOf(args[0]), x, y))
		}
	}
	return b.Define(t, Instr{Op: op, Round: round, Args: args})
}

func (b *Builder) resultType(op Op, args []Value) Type {
	result, operands, _ := strings.Cut(op.Info().Signature, ":")
	switch result {
	case "p":
		return Pred
	case "w":
		return B32
	case "d":
		return B64
	}
	return b.Func.TypeOf(args[strings.Index(operands, result)])
}

// Convert computes SToF, UToF, FToS or FToU.
func (b *Builder) Convert(op Op, to Type, x Value) Value {
	return b.Define(to, Instr{Op: op, Args: []Value{x}})
}

// Not complements x.
func (b *Builder) Not(x Value) Value { return b.Op(Xor, x, b.Const(b.Func.TypeOf(x), ^uint64(0))) }

// Special reads a special value.
func (b *Builder) Special(kind SpecialKind) Value {
	return b.Define(B32, Instr{Op: Special, Aux: uint32(kind)})
}

// Move assigns src to the register dst.
func (b *Builder) Move(dst, src Value) {
	b.Emit(Instr{Op: Move, Dst: []Value{dst}, Args: []Value{src}})
}

// Jump ends the block.
func (b *Builder) Jump(to *Block) {
	b.Emit(Instr{Op: Jump})
	b.Block.Succs = []*Block{to}
}

// Branch ends the block with a choice.
func (b *Builder) Branch(cond Value, ifTrue, ifFalse *Block) {
	b.Emit(Instr{Op: Branch, Args: []Value{cond}})
	b.Block.Succs = []*Block{ifTrue, ifFalse}
}

// If builds what body appends under cond, and carries on after it.
func (b *Builder) If(cond Value, body func()) {
	then, after := b.NewBlock(), b.NewBlock()
	b.Branch(cond, then, after)
	b.Block = then
	body()
	if n := len(b.Block.Instrs); n == 0 || !b.Block.Instrs[n-1].Op.Is(Terminates) {
		b.Jump(after)
	}
	b.Block = after
}

// Repeat builds a loop that runs body again while the predicate that it returns holds.
func (b *Builder) Repeat(body func() Value) {
	head, after := b.NewBlock(), b.NewBlock()
	b.Jump(head)
	b.Block = head
	b.Branch(body(), head, after)
	b.Block = after
}
