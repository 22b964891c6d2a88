package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heddle-gpu/heddle/internal/check/finding"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// region is an allocation, a variable, or the local memory of a block's threads.
type region struct {
	start, size uint64
	*shadow
	space, name string
	kind        memory.Kind
	onChip      bool // shared or local
	inHeap      bool // a kernel allocated it
	allocated   act
	freed       *act
	transfers   []transfer // those that a later task may not be ordered after
}

// act is something that a kernel's thread or the host did.
type act struct {
	site          *site
	block, thread simt.Dim3
	call          *Stack
}

func (a act) event(action string) finding.Event {
	if a.site == nil {
		return hostEvent(action, a.call)
	}
	e := a.site.event(action)
	e.Block, e.Thread = triple(a.block), triple(a.thread)
	return e
}

func triple(d simt.Dim3) *[3]uint32 { return &[3]uint32{d.X, d.Y, d.Z} }

func (r *region) holds(addr, size uint64) bool {
	return addr-r.start < r.size && size <= r.size-(addr-r.start) && r.freed == nil
}

// hostWrites reports whether the host can write r unseen.
func (r *region) hostWrites() bool {
	return r.kind == memory.Managed || r.kind == memory.Pinned || r.kind == memory.Registered
}

// isInternal reports whether the device itself orders the use of r, as it does the buffers of launches from kernels.
func (r *region) isInternal() bool { return r.kind == memory.Module && r.name == "" }

func (r *region) describe(addr uint64) *finding.Memory {
	return &finding.Memory{Space: r.space, Name: r.name, Address: r.start, Size: r.size, Offset: int64(addr - r.start)}
}

// locate adds to f where addr is in r, which may be nil, and r's history.
func (r *region) locate(f *finding.Finding, addr uint64) {
	if r == nil {
		return
	}
	if f.Memory = r.describe(addr); r.freed != nil {
		f.Related = append(f.Related, r.freed.event("freed"))
	}
	if r.name == "" && !r.onChip {
		f.Related = append(f.Related, r.allocated.event("allocated"))
	}
}

// after returns the index of the first region that starts after addr.
func after(regions []*region, addr uint64) int {
	i, found := slices.BinarySearchFunc(regions, addr, func(r *region, addr uint64) int { return cmp.Compare(r.start, addr) })
	if found {
		i++
	}
	return i
}

// nearest returns the region that holds addr, even a freed one, or else the closest if any is at all close.
func nearest(regions []*region, addr uint64) *region {
	var best *region
	i, distance := after(regions, addr), uint64(1<<32)
	if i > 0 {
		if gap := addr - min(addr, regions[i-1].start+regions[i-1].size); gap < distance {
			best, distance = regions[i-1], gap
		}
	}
	if i < len(regions) && regions[i].start-addr < distance {
		best = regions[i]
	}
	return best
}

// insert adds a region of global memory, in place of any that it overlaps.
func (c *Checker) insert(r *region) {
	first, end := after(c.regions, r.start), after(c.regions, r.start+max(r.size, 1)-1)
	if first > 0 && r.start-c.regions[first-1].start < max(c.regions[first-1].size, 1) {
		first--
	}
	for _, old := range c.regions[first:end] {
		old.size = 0 // sites may remember it
	}
	c.regions = slices.Replace(c.regions, first, end, r)
}

func (c *Checker) startingAt(addr uint64) *region {
	if r := nearest(c.regions, addr); r != nil && r.start == addr {
		return r
	}
	return nil
}

// Allocated implements memory.Watcher.
func (c *Checker) Allocated(a memory.Allocation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := &region{start: a.Addr, size: a.Size, shadow: newShadow(a.Addr, a.Size), kind: a.Kind, allocated: act{call: c.caller()}}
	if r.space = "global"; r.hostWrites() {
		r.space = a.Kind.String()
	}
	if a.Kind == memory.Device {
		r.undefine(a.Size)
	}
	c.insert(r)
	if host := a.Alias; a.Kind == memory.Registered {
		alias := *r
		alias.start, alias.shadow = host, newShadow(host, a.Size)
		c.insert(&alias)
	}
}

// Freed implements memory.Watcher.
func (c *Checker) Freed(a memory.Allocation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	freed := &act{call: c.caller()}
	for _, r := range c.regions[after(c.regions, a.Addr-1):after(c.regions, a.Addr+a.Size-1)] { // a heap holds many
		r.free(freed)
	}
	if a.Kind == memory.Module {
		c.heapFrees = slices.DeleteFunc(c.heapFrees, func(r *region) bool { return r.start-a.Addr < a.Size })
	}
	if i := after(c.regions, a.Alias) - 1; a.Kind == memory.Registered && i >= 0 {
		c.regions[i].free(freed)
		c.regions = slices.Delete(c.regions, i, i+1) // the address is the host's again
	}
}

func (r *region) free(how *act) {
	r.freed, r.transfers = cmp.Or(r.freed, how), nil
	r.clear()
}

// Recycle says that a pool has taken back the allocation at addr or, if live is set, has given it out again.
func (c *Checker) Recycle(addr uint64, live bool, call *Stack) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r := c.startingAt(addr); {
	case r == nil:
	case !live:
		r.free(&act{call: call})
	case r.freed != nil:
		if r.freed, r.allocated = nil, (act{call: call}); r.kind == memory.Device {
			r.undefine(r.size)
		}
	}
}

// Name says that the allocation at addr is a module's variable.
func (c *Checker) Name(addr uint64, name string, constant bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.startingAt(addr); r != nil {
		if r.name = variableName(name); constant {
			r.space = "constant"
		}
	}
}

// Written says that the host may have written some bytes of one allocation directly.
func (c *Checker) Written(addr, size uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := nearest(c.regions, addr); r != nil && r.holds(addr, size) {
		r.defineFrom(addr, size, nil, 0)
	}
}

// BadFree reports that the host tried to free something that it may not.
func (c *Checker) BadFree(addr uint64) {
	c.mu.Lock()
	defer c.unlock()
	c.badFree(addr, act{call: c.caller()})
}

func (c *Checker) badFree(addr uint64, who act) {
	r := nearest(c.regions, addr)
	kind, message := finding.BadFree, "free of an address that is not the start of an allocation"
	switch {
	case r == nil || r.start != addr:
	case r.freed != nil:
		kind, message = finding.DoubleFree, "free of memory that is already free"
	default:
		message = fmt.Sprintf("free of %s memory that this function did not allocate", r.space)
	}
	c.report(cause{kind: kind, at: who.site, call: who.call}, 1, func(f *finding.Finding) {
		f.Message, f.At = message, who.event(fmt.Sprintf("free of %#x", addr))
		r.locate(f, addr)
	})
}

// stray reports an access to addr, of which r is the nearest region if there is one.
func (c *Checker) stray(r *region, addr uint64, who act, action string) {
	kind, message := finding.OutOfBounds, fmt.Sprintf("%s at an address that is in no allocation", action)
	switch {
	case r == nil:
		action += fmt.Sprintf(" at %#x", addr)
	case r.freed != nil && addr-r.start < r.size:
		kind, message = finding.UseAfterFree, fmt.Sprintf("%s of %s memory that has been freed", action, r.space)
	default:
		message = fmt.Sprintf("%s outside the bounds of %s memory", action, r.space)
	}
	c.report(cause{kind: kind, at: who.site, call: who.call}, 1, func(f *finding.Finding) {
		f.Message, f.At = message, who.event(action)
		r.locate(f, addr)
	})
}
