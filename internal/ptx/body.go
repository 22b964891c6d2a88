package ptx

import "math"

// Body is the code of a function. Its scopes are resolved: an operand points at the declaration that it names.
type Body struct {
	Variables    []*Variable // of every scope
	Instructions []Instruction
}

// Label names a place in a body, or one of the directives that calls and indexed branches refer to.
type Label struct {
	Name      string
	Index     int        // of the instruction that follows; len(Body.Instructions) at the end
	Prototype *Prototype // of .callprototype
	Targets   []Operand  // of .branchtargets and .calltargets
}

// Location is a line of the program's source.
type Location struct {
	File, Line, Column int32
	callers            int32
	InlinedAt          *Location
}

// Instruction is one statement of code.
type Instruction struct {
	Position
	Opcode   string   // with its modifiers, such as "ld.shared::cta.f32"
	Guard    *Operand // nil if it always runs
	Operands []Operand
	Location *Location // nil without line information
}

// OperandKind is the form of an operand.
type OperandKind uint8

// The forms. Constant expressions are already evaluated.
const (
	Name    OperandKind = iota // a register, variable, function or label, plus the offset in Bits
	Integer                    // Bits, in two's complement
	Single                     // Bits is a binary32, written 0fXXXXXXXX
	Double                     // Bits is a binary64
	Sink                       // _
	Vector                     // {Elements...}
	List                       // (Elements...), as in a call
	Address                    // [Elements...]: a Name or an Integer, then any coordinates or sampler
	Pair                       // Elements[0]|Elements[1]
	Element                    // Elements[0][Elements[1]]: an array and an index
)

// Operand is an operand of an instruction.
type Operand struct {
	Kind     OperandKind
	Not      bool   // !name
	Negated  bool   // -name
	Index    uint32 // which of the variables of Variable.Range
	Bits     uint64
	Name     string // without Selector
	Selector string // what follows a name's dot: "x" of "%tid.x", "b0" of "r.b0"
	// Variable or Label is what Name means inside the function. If both are nil, it is the module's or is predefined.
	Variable *Variable
	Label    *Label
	Elements []Operand
}

// As returns the bits that the constant o has where a t is expected, before they are cut to t's width.
// It fails for a floating-point constant where the type is not of 32 or 64 bits.
func (o Operand) As(t Type) (bits uint64, ok bool) {
	var value float64
	switch {
	case o.Kind == Integer && t != F32 && t != F64, o.Kind == Single && t.Bits() == 32, o.Kind == Double && t.Bits() == 64:
		return o.Bits, true
	case o.Kind == Integer && t == F32:
		return uint64(math.Float32bits(float32(int64(o.Bits)))), true
	case o.Kind == Integer:
		value = float64(int64(o.Bits))
	case o.Kind == Single:
		value = float64(math.Float32frombits(uint32(o.Bits)))
	default:
		value = math.Float64frombits(o.Bits)
	}
	if t.Bits() == 32 {
		return uint64(math.Float32bits(float32(value))), true
	}
	return math.Float64bits(value), t.Bits() == 64
}
