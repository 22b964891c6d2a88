package ir

import (
	"fmt"
	"math"
	"slices"
)

// Callees gives Flatten the device functions of a module.
type Callees interface {
	Function(name string) (*Func, error)
	// AddressTaken lists the functions that an indirect call may reach.
	AddressTaken() []Target
}

// Target is a function whose address is taken.
type Target struct {
	Name            string
	Address         uint64
	Inputs, Outputs []Type
}

// routine is a function that a kernel reaches, with the plan for it.
type routine struct {
	*Func
	number     int
	callees    map[*Instr][]callee
	size       int  // in operations, without its callees
	sites      int  // calls that may reach it
	collective bool // it or a callee has a collective operation
	allocates  bool
	component  int // of the call graph
	recursive  bool
	shared     bool   // it is a subroutine, and not inlined
	frame      uint64 // where its frame starts, unless it is recursive
	overlay    overlay
	live       *Liveness         // made on demand
	kept       map[Point][]Value // likewise: what is live after each call
}

type callee struct {
	*routine
	address uint64 // for an indirect call
}

// callGraph holds the routines of a kernel, which is the first.
type callGraph struct {
	module     Callees
	routines   []*routine
	named      map[string]*routine
	calls      graph
	components [][]int // callees first
	budget     Budget  // each function that a call may reach will be an operation
}

func newCallGraph(kernel *Func, module Callees) (*callGraph, error) {
	g := &callGraph{module: module, named: map[string]*routine{}}
	g.add(kernel)
	for i := 0; i < len(g.routines); i++ {
		if err := g.scan(g.routines[i]); err != nil {
			return nil, err
		}
	}
	var of []int
	g.components, of = g.calls.components()
	for _, members := range g.components {
		for _, n := range members {
			r := g.routines[n]
			r.component, r.recursive = of[n], g.calls.cyclic(members)
			for _, to := range g.calls[n] {
				r.collective = r.collective || g.routines[to].collective
			}
		}
	}
	return g, nil
}

func (g *callGraph) add(f *Func) *routine {
	r := &routine{Func: f, number: len(g.routines), callees: map[*Instr][]callee{}}
	g.routines, g.calls = append(g.routines, r), append(g.calls, nil)
	return r
}

func (g *callGraph) scan(r *routine) error {
	for n, b := range r.Blocks {
		r.size += len(b.Instrs)
		for i := range b.Instrs {
			in := &b.Instrs[i]
			r.collective = r.collective || in.Op.Is(Collective) || in.Op == ActiveMask
			r.allocates = r.allocates || in.Op == Alloca
			if in.Op != Call {
				continue
			}
			if err := g.resolve(r, in); err != nil {
				return fmt.Errorf("call at %s: %w", r.Where(Point{int32(n), int32(i)}), err)
			}
		}
	}
	return nil
}

// resolve records the functions that a call may reach.
func (g *callGraph) resolve(r *routine, call *Instr) error {
	inputs, outputs := r.typesOf(call.Args), r.typesOf(call.Dst)
	targets := []Target{{Name: call.Name}}
	if call.Name == "" {
		inputs = inputs[1:]
		targets = slices.DeleteFunc(slices.Clone(g.module.AddressTaken()), func(t Target) bool {
			return !slices.Equal(t.Inputs, inputs) || !slices.Equal(t.Outputs, outputs)
		})
	}
	for _, target := range targets {
		to := g.named[target.Name]
		if to == nil {
			f, err := g.module.Function(target.Name)
			if err != nil {
				return err
			}
			to = g.add(f)
			g.named[target.Name] = to
		}
		if takes := to.typesOf(to.Inputs); !slices.Equal(takes, inputs) || !slices.Equal(to.Outputs, outputs) {
			return fmt.Errorf("%s takes %v and returns %v, not %v and %v", target.Name, takes, to.Outputs, inputs, outputs)
		}
		g.budget.spend(1, 0)
		to.sites++
		r.callees[call] = append(r.callees[call], callee{to, target.Address})
		g.calls[r.number] = append(g.calls[r.number], to.number)
	}
	return nil
}

// Inlining may grow a kernel to growthFactor times the size of its functions, plus growthAllowance operations.
const (
	growthFactor    = 4
	growthAllowance = 60_000
	alwaysInlined   = 16 // operations: about what a call to a subroutine takes
	collectiveBonus = 16 // lanes that meet in a subroutine slow each other down, so such functions may be this much bigger
)

// chooseSubroutines inlines everything that it can, and lowers the size limit until the kernel fits its budget.
func (g *callGraph) chooseSubroutines() {
	budget := growthAllowance
	for _, r := range g.routines {
		budget += growthFactor * r.size
	}
	for limit := budget; g.shareAbove(limit) > budget && limit > alwaysInlined; {
		limit /= 2
	}
}

// shareAbove makes a subroutine of each function that is called twice and passes limit, and returns the kernel's size.
func (g *callGraph) shareAbove(limit int) int {
	total, expanded := 0, make([]int, len(g.routines))
	for _, members := range g.components {
		for _, n := range members {
			r := g.routines[n]
			size, allowed := r.size, limit
			for _, to := range g.calls[n] {
				size += expanded[to]
			}
			if r.collective {
				allowed *= collectiveBonus
			}
			if r.shared = r.recursive || r.sites > 1 && size > allowed; r.shared || n == 0 {
				total += size
			} else {
				expanded[n] = size
			}
		}
	}
	return total
}

// stackUp has place put something of each routine above floor, the end of that of all its callers, and return its end.
// The members of a component have one floor. It returns the highest end.
func (g *callGraph) stackUp(place func(r *routine, floor uint64) uint64) (top uint64) {
	floors := make([]uint64, len(g.components))
	for c, members := range slices.Backward(g.components) {
		var end uint64
		for _, n := range members {
			end = max(end, place(g.routines[n], floors[c]))
		}
		for _, n := range members {
			for _, to := range g.calls[n] {
				above := &floors[g.routines[to].component]
				*above = max(*above, end)
			}
		}
		top = max(top, end)
	}
	return top
}

// placeFrames lays out the static frames, and returns where they end.
func (g *callGraph) placeFrames() (uint32, error) {
	top := g.stackUp(func(r *routine, floor uint64) uint64 {
		if r.recursive {
			return floor
		}
		r.frame = alignUp(floor, uint64(max(r.LocalAlign, 1)))
		return r.frame + uint64(r.LocalSize)
	})
	if top > math.MaxInt32 {
		return 0, fmt.Errorf("%s needs %d bytes of local memory for each thread", g.routines[0].Name, top)
	}
	return uint32(top), nil
}

func alignUp(n, align uint64) uint64 { return (n + align - 1) &^ (align - 1) }
