// Package ptx reads the syntax of PTX. It knows declarations, scopes and operands, but no instruction's meaning.
//
// Parse reads a module's declarations and only finds where each function's body ends. A body is parsed when it is
// first asked for, so a large module loads quickly and a bad instruction fails only the function that holds it.
package ptx

import (
	"fmt"
	"sync"
)

// The limits on a module. Past one of them, parsing fails and names it.
const (
	MaxSource       = 1<<31 - 1 // bytes of text
	MaxNesting      = 256       // of scopes, of initialisers' braces, and of expressions
	MaxVariableSize = 1 << 40   // bytes
	MaxAlignment    = 1 << 24   // bytes
	MaxModifiers    = 32        // of one instruction
	MaxOperands     = 32        // of one instruction, counting a vector or list as one
	MaxRangeTargets = 1 << 16   // of one function, written as "label<N>"
	MaxInlining     = 1024      // callers in a source position; rather than fail, a longer chain is cut
)

// Position is a place in the text. Both numbers start at 1, and Column counts bytes.
type Position struct{ Line, Column int32 }

// Error is a fault in the text.
type Error struct {
	Position
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("PTX line %d, column %d: %s", e.Line, e.Column, e.Message)
}

// Version is a version of the instruction set.
type Version struct{ Major, Minor int }

// Module is one PTX text. It does not change after Parse, and is safe for concurrent use.
type Module struct {
	Source      string // the text
	Version     Version
	Target      string // such as "sm_90a"
	AddressSize int    // in bits; 0 if the text does not say
	Variables   []*Variable
	Functions   []*Function // declarations and definitions, in order
	Aliases     []Alias
	Files       map[int32]string // by the number that Location.File gives
}

// Linkage says which modules see a name.
type Linkage uint8

// The linkages.
const (
	Internal Linkage = iota
	Visible
	Extern
	Weak
	Common
)

// Alias makes Name another name of the function Target.
type Alias struct {
	Position
	Name, Target string
}

// Variable is a declaration in any state space, registers and parameters included.
type Variable struct {
	Position
	Name    string
	Linkage Linkage
	Space   Space
	Type    Type
	Vector  int    // elements in a vector; 1 for a scalar
	Count   uint64 // of scalars or vectors, over all dimensions; 0 for an array of unstated size
	Array   bool
	Align   uint64 // as stated, or else natural
	Range   uint32 // N in "%r<N>", which declares N variables; else 0
	Managed bool

	Data       []Chunk           // the initial bytes, in order; the rest are zero
	References []Reference       // the addresses among them
	Properties map[string]string // the initialiser of a texture, sampler or surface
}

// Size returns the bytes that v takes in memory.
func (v *Variable) Size() uint64 { return v.Type.Size() * uint64(v.Vector) * v.Count }

// Chunk is a run of a variable's initial bytes.
type Chunk struct {
	Offset uint64
	Bytes  []byte
}

// Reference is a place in an initialiser that holds the low Size bytes of (the address of Name + Addend) >> Shift.
type Reference struct {
	Position
	Offset      uint64
	Name        string
	Addend      int64
	Size, Shift uint8
}

// Prototype is what a function takes and gives.
type Prototype struct {
	Results, Params []*Variable
}

// Function is a kernel or a device function.
type Function struct {
	Position
	Prototype
	Name    string
	Linkage Linkage
	Kernel  bool
	Defined bool // it has a body
	// MayDeclareGlobals is false if the body surely declares no .global or .const variable.
	MayDeclareGlobals bool
	// Directives holds the arguments of each performance directive, by its name without the dot: "maxntid".
	Directives map[string][]uint32

	unparsed scanner // at the body's opening brace
	length   int     // of the body
	once     sync.Once
	body     *Body
	err      error
}
