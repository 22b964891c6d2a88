package lower

import (
	"strings"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// functionState is the part of a context that handlers seldom need.
type functionState struct {
	kernel   *kernelState
	function *function
	labels   map[int]*ir.Block // by the instruction that they start at
	frame    layout            // of local memory
	// kernelParams holds the offset of each parameter, if the function is a kernel.
	kernelParams map[*ptx.Variable]uint32
	// inFrame marks the .param variables of calls that cannot live in registers.
	inFrame map[*ptx.Variable]bool
	// wholePointers is nil until findWholePointers has run.
	wholePointers map[registerKey]bool
	sources       map[*ptx.Location]*ir.SourceLine
}

// lower translates one function, leaving its calls as calls.
func (k *kernelState) lower(f *function) (_ *ir.Func, err error) {
	if !f.Defined && isService(f.Name) {
		return serviceFunction(f), nil
	}
	body, err := f.Body()
	if err != nil {
		return nil, err
	}
	outside := &ptx.Instruction{Position: f.Position}
	c := &context{
		Builder: ir.NewBuilder(&ir.Func{Name: f.Name}), body: body, in: outside,
		registers: map[registerKey]ir.Value{},
		functionState: functionState{
			kernel: k, function: f, labels: map[int]*ir.Block{},
			frame:        layout{offsets: map[*ptx.Variable]uint32{}},
			kernelParams: map[*ptx.Variable]uint32{}, inFrame: map[*ptx.Variable]bool{},
			sources: map[*ptx.Location]*ir.SourceLine{},
		},
	}
	c.Budget = &k.budget
	defer c.catch(&err)
	c.findLabels()
	c.findParamsInFrame()
	c.enter()
	for c.index = range body.Instructions {
		c.in = &body.Instructions[c.index]
		c.reach(c.index)
		c.statement()
	}
	c.in = outside
	c.reach(len(body.Instructions))
	c.leave()
	c.Func.LocalSize, c.Func.LocalAlign = c.frame.size, c.frame.align
	if c.frame.size > 0 {
		c.Func.LocalSize += k.frameGap
	}
	c.finishArithmetic()
	return c.Func, nil
}

func opcodeName(in *ptx.Instruction) string {
	name, _, _ := strings.Cut(in.Opcode, ".")
	return name
}

// findLabels makes a block for each place that is branched to. It joins the function when that place is reached, so
// that blocks keep the order of the text.
func (c *context) findLabels() {
	var mark func(operands []ptx.Operand, inList bool)
	seen := map[*ptx.Label]bool{}
	mark = func(operands []ptx.Operand, inList bool) {
		for i := range operands {
			switch label := operands[i].Label; {
			case label == nil || label.Prototype != nil || seen[label]:
			case label.Targets == nil:
				c.labels[label.Index] = &ir.Block{}
			case !inList:
				seen[label] = true
				mark(label.Targets, true)
			}
		}
	}
	for i := range c.body.Instructions {
		mark(c.body.Instructions[i].Operands, false)
	}
}

func (c *context) terminated() bool {
	return len(c.Block.Instrs) > 0 && c.Block.Terminator().Op.Is(ir.Terminates)
}

// reach moves to the block that the instruction numbered index goes in.
func (c *context) reach(index int) {
	c.Origin = ir.NoOrigin
	if block := c.labels[index]; block != nil {
		if !c.terminated() {
			c.Jump(block)
		}
		block.Index, c.Block = len(c.Func.Blocks), block
		c.Func.Blocks = append(c.Func.Blocks, block)
	} else if c.terminated() {
		c.Block = c.NewBlock()
	}
}

// statement lowers the current instruction with its guard.
func (c *context) statement() {
	c.Origin = int32(len(c.Func.Origins))
	c.Func.Origins = append(c.Func.Origins, ir.Origin{
		Opcode: c.in.Opcode, PTXLine: int(c.in.Line), Source: c.sourceLine(c.in.Location),
	})
	if c.in.Guard == nil || opcodeName(c.in) == "bra" {
		c.instruction()
		return
	}
	guarded, after := c.NewBlock(), c.NewBlock()
	c.branchOnGuard(guarded, after)
	c.Block = guarded
	c.instruction()
	if !c.terminated() {
		c.Jump(after)
	}
	c.Block = after
}

func (c *context) branchOnGuard(taken, otherwise *ir.Block) {
	guard := *c.in.Guard
	if guard.Not {
		guard.Not, taken, otherwise = false, otherwise, taken
	}
	c.Branch(c.value(guard, ptx.Pred), taken, otherwise)
}

func (c *context) sourceLine(at *ptx.Location) *ir.SourceLine {
	if at == nil {
		return nil
	}
	// An earlier instruction has usually made the rest of the chain.
	var first *ir.SourceLine
	for link := &first; at != nil; at = at.InlinedAt {
		if *link = c.sources[at]; *link != nil {
			break
		}
		*link = &ir.SourceLine{File: c.function.unit.Files[at.File], Line: int(at.Line)}
		c.sources[at], link = *link, &(*link).InlinedAt
	}
	return first
}
