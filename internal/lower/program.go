// Package lower gives PTX its meaning, as IR.
//
// Link resolves the names of one or more modules into a Program, whose kernels are lowered one at a time when first
// used. The IR never depends on where variables are loaded.
package lower

import (
	"encoding/binary"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// Program is a set of linked modules. It does not change after Link, and is safe for concurrent use.
type Program struct {
	// Variables lists what must be given device memory. The Aux of an ir.Symbol is an index into it.
	Variables []Variable
	Kernels   []*Signature

	linkState
}

// Variable is a variable in global or constant memory.
type Variable struct {
	Name        string
	Module      int      // the index, among Link's arguments, of the module that defines it
	Space       ir.Space // Global or Const
	Managed     bool
	Size, Align uint64
	Data        []ptx.Chunk // the initial bytes; the rest are zero
	Relocations []Relocation
	Declaration *ptx.Variable
}

// Relocation is a place in a variable that holds the low Size bytes of (an address + Addend) >> Shift.
type Relocation struct {
	Offset      uint64
	Variable    int // whose address it is; -1 for a function, whose address is then part of Addend
	Addend      uint64
	Size, Shift uint8
}

// Initialize writes v's initial value to its memory, which must be zero, given the address of each of the program's
// variables.
func (v *Variable) Initialize(memory []byte, addresses []uint64) {
	for _, chunk := range v.Data {
		copy(memory[chunk.Offset:], chunk.Bytes)
	}
	for _, r := range v.Relocations {
		address := r.Addend
		if r.Variable >= 0 {
			address += addresses[r.Variable]
		}
		copy(memory[r.Offset:], binary.LittleEndian.AppendUint64(nil, address>>r.Shift)[:r.Size])
	}
}

// Signature is what a launch needs to know of a kernel. A directive that the kernel lacks is zero.
type Signature struct {
	Name      string
	Module    int    // the index, among Link's arguments, of the module that defines it
	Address   uint64 // as device code sees it, to launch it
	Params    []Param
	ParamSize uint32
	// OffsetSize is how many bytes at the start of the parameters are offsets into an NDRange, which are seldom used.
	OffsetSize uint32

	MaxThreads      [3]uint32 // .maxntid
	RequiredThreads [3]uint32 // .reqntid
	MinBlocksPerSM  uint32    // .minnctapersm
	MaxRegisters    uint32    // .maxnreg
	RequiredCluster [3]uint32 // .reqnctapercluster
	MaxClusterRank  uint32    // .maxclusterrank
	ExplicitCluster bool      // .explicitcluster

	Version ptx.Version
	Target  string // such as "sm_90a"

	function *function
}

// Param is the place of one parameter among a kernel's parameter bytes.
type Param struct{ Offset, Size uint32 }
