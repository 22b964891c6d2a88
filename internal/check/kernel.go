package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Kernel is a kernel made ready for checking. It is a simt.Program, whose launches must go through Checker.Launch.
type Kernel struct {
	checker *Checker
	f       *ir.Func
	name    string
	program *interp.Program
	shared  []lower.SharedVariable
	source  Source

	ops     []operation // by number
	starts  []int32     // the number of each block's first
	stops   []int32
	watched []bool
	sites   []*site // by the index in a record; the first stands for those that do not fit

	polls       bool // some loop may wait for another thread
	signals     bool // it polls, fences, or has atomics that may be in shared memory
	barriersAll bool // nothing but whole-block barriers and warp barriers orders its threads
	meets       bool // it has barriers or warp operations
	reach       map[int32][]bool
}

// operation is what the checker knows of an ir.Instr.
type operation struct {
	*ir.Instr
	at   ir.Point
	site *site
	role role

	// Of a memory operation.
	bits   record // its site and class
	order  ir.Order
	scope  ir.Scope
	unused uint64  // a bit for each byte that it loads for nothing
	recent *region // of global memory

	usedAt []int32 // of a load whose value may go unused: the operations that use it
	uses   []use   // the reverse
}

// role is a part that an operation plays in its PTX instruction.
type role uint8

const (
	ordinary   role = iota
	halfPlace       // finds the word that holds the operand of a 16-bit atomic
	halfPeek        // reads that word
	halfUpdate      // updates that word
	wholeWarp       // an access of a matrix instruction, which the warp makes as one
)

// Source is what a program that was compiled as it ran was made from.
type Source struct {
	File, Text string
	// OpenCL says that every thread must reach a barrier, and none may return before it.
	OpenCL bool
}

// Prepare lowers a kernel of a program for checking.
func (c *Checker) Prepare(program *lower.Program, signature *lower.Signature, source Source) (*Kernel, error) {
	f, shared, err := program.LowerSpaced(signature)
	if err != nil {
		return nil, err
	}
	k := &Kernel{checker: c, f: f, name: simt.Demangle(f.Name), program: interp.New(f), shared: shared, source: source, barriersAll: true}
	k.sites, k.reach, k.polls = []*site{{kernel: k, action: "access", scope: ir.SystemScope}}, map[int32][]bool{}, f.Polls()
	for b, block := range f.Blocks {
		k.starts = append(k.starts, int32(len(k.ops)))
		for i := range block.Instrs {
			k.ops = append(k.ops, operation{Instr: &block.Instrs[i], at: ir.Point{Block: int32(b), Instr: int32(i)}})
			k.signals = k.signals || maySignal(&block.Instrs[i])
		}
	}
	known := map[site]record{}
	for n := range k.ops {
		k.classify(&k.ops[n], known)
	}
	k.findDoubtfulLoads()
	k.chooseWatched()
	return k, nil
}

// maySignal reports whether an instruction is a sign that threads use shared memory without barriers on purpose.
func maySignal(in *ir.Instr) bool {
	return in.Op == ir.Yield || in.Op == ir.Fence || in.Op == ir.Atomic && in.Mem.Space != ir.Global
}

func (k *Kernel) opcode(o *operation) string {
	if o.Origin == ir.NoOrigin {
		return ""
	}
	return k.f.Origins[o.Origin].Opcode
}

func hasModifier(opcode string, names ...string) bool {
	for word := range strings.SplitSeq(opcode, ".") {
		if slices.Contains(names, word) {
			return true
		}
	}
	return false
}

func (k *Kernel) number(at ir.Point) int32 { return k.starts[at.Block] + at.Instr }

func (k *Kernel) classify(o *operation, known map[site]record) {
	opcode := k.opcode(o)
	o.order, o.scope, o.role = o.Mem.Order, o.Mem.Scope, k.roleOf(o, opcode)
	k.meets = k.meets || o.Op.Is(ir.Collective)
	var class record
	var verb string
	switch {
	case o.Op == ir.Fence, o.Op == ir.BarrierArrive:
		k.barriersAll = false
		return
	case o.Op == ir.Service && o.Name == wideAtomic:
		class, verb = o.classifyWide(opcode), "16-byte atomic"
	case o.Op == ir.Service:
		verb = "access by " + o.Name
	case o.Op.Is(ir.TouchMemory):
		class, verb = k.classifyAccess(o, opcode)
	default:
		return
	}
	if o.order != ir.Weak {
		if class |= strong; o.scope < ir.DeviceScope || o.scope == ir.DeviceScope && k.checker.devices > 1 {
			class |= narrow
		}
	}
	k.barriersAll = k.barriersAll && o.order <= ir.Relaxed
	place := k.place(o)
	place.action, place.scope = verb, o.scope
	index, seen := known[place]
	if !seen {
		index, known[place], k.sites = record(len(k.sites)), record(len(k.sites)), append(k.sites, &place)
	}
	if o.site = k.sites[index]; index >= 1<<siteBits {
		index = 0
	}
	o.bits = index<<siteShift | class | allBytes
}

func (k *Kernel) classifyAccess(o *operation, opcode string) (class record, verb string) {
	switch {
	case hasModifier(opcode, "cg", "cv") && !k.polls: // only a hint, unless code that predates atomics polls with it
		o.order = ir.Weak
	case hasModifier(opcode, "volatile") && o.Op == ir.Load && o.Mem.Space == ir.Shared && !k.signals:
		o.order = ir.Weak // PTX calls it relaxed, but here it stands in for a barrier, as in old warp-synchronous code
	case hasModifier(opcode, "mbarrier"): // programs leave the scope out for a barrier in another block
		o.scope = max(o.scope, ir.ClusterScope)
	}
	if verb = "read"; o.Op != ir.Load {
		class, verb = writes, "write"
	}
	switch {
	case o.Op == ir.Atomic:
		verb = "atomic"
	case hasModifier(opcode, "volatile"):
		verb = "volatile " + verb
	case o.order != ir.Weak:
		verb = "atomic " + verb
	}
	if o.order != ir.Weak && o.scope < ir.DeviceScope {
		verb += [...]string{" at block scope", " at cluster scope"}[o.scope]
	}
	return class, fmt.Sprintf("%d-byte %s", o.size(), verb)
}

// size returns the bytes that one lane of a memory operation touches.
func (o *operation) size() uint64 {
	switch {
	case o.role == halfUpdate:
		return 2
	case o.Op == ir.Load:
		return uint64(o.Mem.Size) * uint64(len(o.Dst))
	case o.Op == ir.Store:
		return uint64(o.Mem.Size) * uint64(len(o.Args)-1)
	}
	return uint64(o.Mem.Size)
}

func (k *Kernel) roleOf(o *operation, opcode string) role {
	name, _, _ := strings.Cut(opcode, ".")
	if (name == "wmma" || name == "ldmatrix" || name == "stmatrix") && o.Op.Is(ir.TouchMemory) {
		return wholeWarp
	}
	if name != "atom" && name != "red" || !hasModifier(opcode, "b16", "f16", "bf16") {
		return ordinary
	}
	switch o.Op {
	case ir.Load:
		return halfPeek
	case ir.Atomic:
		return halfUpdate
	case ir.And:
		if mask, known := k.f.ConstOf(o.Args[1]); known && uint32(mask) == ^uint32(2) {
			return halfPlace
		}
	}
	return ordinary
}

// chooseWatched marks the operations that matter even while every register is defined.
func (k *Kernel) chooseWatched() {
	k.watched, k.stops = make([]bool, len(k.ops)), make([]int32, len(k.ops))
	for n := len(k.ops) - 1; n >= 0; n-- {
		switch o := &k.ops[n]; o.Op {
		case ir.Load:
			k.watched[n] = !k.readsParameter(o)
		case ir.Store, ir.Atomic, ir.Fence, ir.BarrierWait, ir.Service:
			k.watched[n] = true
		default:
			k.watched[n] = o.Op.Is(ir.Collective) || o.role != ordinary || o.uses != nil
		}
		if k.stops[n] = int32(n); !k.watched[n] && !k.ops[n].Op.Is(ir.Terminates) {
			k.stops[n] = k.stops[n+1]
		}
	}
}

// readsParameter reports whether o is a load that is known to be within the parameters.
func (k *Kernel) readsParameter(o *operation) bool {
	base, known := k.f.ConstOf(o.Args[0])
	addr := base + uint64(o.Mem.Offset)
	return o.Mem.Space == ir.Param && known && addr < uint64(k.f.ParamSize) && addr+o.size() <= uint64(k.f.ParamSize)
}

// isPast reports whether the operation numbered later comes after that numbered n, and can be reached from it.
func (k *Kernel) isPast(n, later int32) bool {
	from := k.ops[n].at.Block
	if later > n && k.reach[from] == nil {
		reached := make([]bool, len(k.f.Blocks))
		reached[from] = true
		for queue := []*ir.Block{k.f.Blocks[from]}; len(queue) > 0; queue = queue[1:] {
			for _, next := range queue[0].Succs {
				if !reached[next.Index] {
					reached[next.Index], queue = true, append(queue, next)
				}
			}
		}
		k.reach[from] = reached
	}
	return later > n && k.reach[from][k.ops[later].at.Block]
}
