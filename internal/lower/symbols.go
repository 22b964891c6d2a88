package lower

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// maxLayout is the most bytes of a kernel's static shared memory, or of one function's frame. It is far above what
// any GPU launches.
const maxLayout = 1<<ir.ClusterShift - 1

// layout places variables in shared or local memory, in the order that code first names them.
type layout struct {
	offsets     map[*ptx.Variable]uint32
	size, align uint32
	gap         uint64 // the bytes left unused before each variable, and after the last
}

// place returns the offset of v in l, where it takes at least a multiple of unit bytes.
func (c *context) place(l *layout, v *ptx.Variable, unit uint64) uint32 {
	offset, placed := l.offsets[v]
	if !placed {
		align := max(v.Align, unit)
		start := alignUp(uint64(l.size)+l.gap, align)
		end := start + alignUp(v.Size(), unit)
		if end > maxLayout {
			c.fail("with %s, .%s memory passes the limit of %d bytes", v.Name, v.Space, maxLayout)
		}
		offset, l.size, l.align = uint32(start), uint32(end), max(l.align, uint32(align))
		l.offsets[v] = offset
	}
	return offset
}

func spaceOf(v *ptx.Variable) ir.Space {
	return [...]ir.Space{
		ptx.Global: ir.Global, ptx.Const: ir.Const, ptx.Shared: ir.Shared, ptx.Local: ir.Local, ptx.Param: ir.Param,
	}[v.Space]
}

// lookUp returns the variable or the function that the name o means, if it means either.
func (c *context) lookUp(o ptx.Operand) (*ptx.Variable, *function) {
	if o.Variable != nil || o.Kind != ptx.Name || o.Label != nil {
		return o.Variable, nil
	}
	s := c.function.unit.symbols[o.Name]
	if s == nil {
		return nil, nil
	}
	if v := s.variable; v != nil && (v.Space == ptx.Reg || v.Space == ptx.Local || v.Space == ptx.Param) {
		c.unsupported("a .%s variable outside any function", v.Space)
	}
	return s.variable, s.function
}

// symbolValue reads an operand that is neither a register nor a constant: an address, or a special register.
func (c *context) symbolValue(o ptx.Operand, t ptx.Type) ir.Value {
	v, f := c.lookUp(o)
	var x ir.Value
	switch {
	case f != nil:
		x = c.b64(f.address + o.Bits)
	case v != nil && v.Space == ptx.Param && v.Type.Class() == ptx.Opaque:
		x = c.load(c.locate(v), v.Type.Size(), 1)[0] // the parameter is a handle
	case v != nil || o.Kind == ptx.Element:
		x = c.flat(c.symbolLocation(o))
	default:
		if x = c.special(o); o.Bits != 0 {
			x = c.with(ir.Add, x, o.Bits)
		}
	}
	if (t == ptx.Pred) != (c.Func.TypeOf(x) == ir.Pred) {
		c.fail("%s is not a .%s", o.Name, t)
	}
	return x
}

// symbolLocation returns where "variable+offset" or "array[index]" is.
func (c *context) symbolLocation(o ptx.Operand) location {
	name := o
	if o.Kind == ptx.Element {
		name = o.Elements[0]
	}
	v, _ := c.lookUp(name)
	if v == nil || v.Space == ptx.Reg {
		c.fail("%s is not a variable in memory", name.Name)
	}
	at := c.locate(v).plus(int64(name.Bits))
	if name.Selector != "" {
		element := component(name.Selector)
		if element < 0 || element >= v.Vector {
			c.fail("%s has no element %q", v.Name, name.Selector)
		}
		at = at.plus(int64(element) * int64(v.Type.Size()))
	}
	if o.Kind == ptx.Element {
		index := c.with(ir.Mul, c.value(o.Elements[1], ptx.U32), v.Type.Size()*uint64(v.Vector))
		at.base = c.Op(ir.Add, at.base, c.resize(index, at.Space.AddressType()))
	}
	return at
}

// locate returns where v is.
func (c *context) locate(v *ptx.Variable) location {
	if v.Range != 0 {
		c.unsupported("a numbered range of .%s variables", v.Space)
	}
	at := location{Access: ir.Access{Space: spaceOf(v)}}
	offset, isKernelParam := c.kernelParams[v]
	number, inMemory := c.kernel.program.numbers[v]
	switch {
	case inMemory:
		at.base = c.symbol(number)
	case isKernelParam:
		at.base = c.b32(offset)
	case v.Space == ptx.Shared && v.Linkage == ptx.Extern:
		c.kernel.sharedPadding = max(c.kernel.sharedPadding, v.Align, dynamicSharedAlign)
		at.base = c.Special(staticShared)
	case v.Space == ptx.Shared:
		at.base = c.b32(c.place(&c.kernel.shared, v, 1))
	case v.Space == ptx.Local:
		at = c.inFrameAt(c.place(&c.frame, v, 1))
	case v.Space == ptx.Param:
		at = c.inFrameAt(c.place(&c.frame, v, wordSize(v)))
	default:
		c.fail("%s is not defined in any module", v.Name)
	}
	return at
}

func (c *context) symbol(number int) ir.Value {
	return c.Define(ir.B64, ir.Instr{Op: ir.Symbol, Aux: uint32(number)})
}

func (c *context) inFrameAt(offset uint32) location {
	return location{c.Op(ir.FrameStart), ir.Access{Space: ir.Local, Offset: int64(offset)}}
}

// dynamicSharedAlign lets a program keep any type in dynamic shared memory, whatever it declared there.
const dynamicSharedAlign = 16

// staticShared stands for the size of static shared memory, until every function of the kernel has been lowered.
const staticShared = ir.SpecialCount

// placeDynamicShared replaces staticShared, now that f.SharedSize is known.
func placeDynamicShared(f *ir.Func) {
	b := ir.NewBuilder(f)
	for in := range f.Instrs() {
		if in.Op == ir.Special && ir.SpecialKind(in.Aux) == staticShared {
			in.Op, in.Aux, in.Args = ir.Move, 0, []ir.Value{b.Const(ir.B32, uint64(f.SharedSize))}
		}
	}
}
