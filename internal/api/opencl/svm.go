package opencl

import (
	"math/bits"
	"runtime"
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
)

// Shared virtual memory is managed memory, so mapping and migrating it only order commands.

func svmRows() []row {
	return []row{
		entry.Of5("clSVMAlloc", (*Platform).svmAlloc),
		entry.Of2("clSVMFree", func(p *Platform, h Handle, address uint64) error {
			c, err := lookup[*context](p, h)
			if err == nil {
				p.freeSVM(c, address)
			}
			return err
		}),
		entry.Of8("clEnqueueSVMFree", (*Platform).enqueueSVMFree),
		entry.Of8("clEnqueueSVMMemcpy", (*Platform).svmCopy),
		entry.Of8("clEnqueueSVMMemFill", (*Platform).svmFill),
		entry.Of8("clEnqueueSVMMap", func(p *Platform, q Handle, blocking uint32, flags, address, size uint64, n uint32, waits, out *Handle) error {
			valid := address != 0 && size != 0 && checkMapFlags(flags) == nil
			return p.enqueueIf(q, require(valid, invalidValue), command{kind: commandSVMMap, blocking: blocking != 0}, order{n, waits, out})
		}),
		entry.Of5("clEnqueueSVMUnmap", func(p *Platform, q Handle, address uint64, n uint32, waits, out *Handle) error {
			return p.enqueueIf(q, require(address != 0, invalidValue), command{kind: commandSVMUnmap}, order{n, waits, out})
		}),
		entry.Of8("clEnqueueSVMMigrateMem", (*Platform).svmMigrate),
	}
}

// enqueueIf enqueues a command, unless the queue or else the arguments are invalid.
func (p *Platform) enqueueIf(h Handle, invalid error, c command, o order) error {
	q, err := lookup[*queue](p, h)
	if err = firstError(err, invalid); err != nil {
		return err
	}
	c.uses = []*object{&q.context.object} // whose end frees the memory
	return p.enqueue(q, c, o)
}

func (p *Platform) svmAlloc(h Handle, flags, size uint64, alignment uint32, out *uint64) error {
	c, err := lookup[*context](p, h)
	if err != nil {
		return err
	}
	if flags&^memKernelAccess != 0 || checkFlags(flags) != nil || size == 0 || p.device.tooLarge(size) ||
		bits.OnesCount32(alignment) > 1 || alignment > memory.Alignment {
		return invalidValue
	}
	a, err := p.device.Allocate(device.Allocate{Size: size, Kind: memory.Managed})
	if err == nil {
		c.svm[a.Addr], *out = true, a.Addr
	}
	return p.report(c, err)
}

func (p *Platform) freeSVM(c *context, address uint64) {
	if c.svm[address] {
		delete(c.svm, address)
		p.release(address)
	}
}

func (p *Platform) enqueueSVMFree(h Handle, count uint32, first *uint64, function uintptr, data uint64, n uint32, waits, out *Handle) error {
	q, err := lookup[*queue](p, h)
	addresses, listErr := list(count, first, invalidValue)
	if err = firstError(err, listErr); err != nil {
		return err
	}
	addresses = append(slices.Clone(addresses), 0)
	free := device.Callback{Func: func(error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if function == 0 {
			for _, address := range addresses {
				p.freeSVM(q.context, address)
			}
			return
		}
		var pinner runtime.Pinner
		defer pinner.Unpin()
		pinner.Pin(&addresses[0])
		p.notify(callback{function, data}, uint64(h), uint64(count), uint64(uintptr(unsafe.Pointer(&addresses[0]))))
	}}
	return p.enqueue(q, command{kind: commandSVMFree, work: []device.Command{free}, uses: []*object{&q.object}}, order{n, waits, out})
}

// placeAt returns the place of a pointer to any memory.
func (p *Platform) placeAt(pointer unsafe.Pointer) device.Place {
	if address := uint64(uintptr(pointer)); p.device != nil && p.device.System().Space().Contains(address) {
		return device.Place{Addr: address}
	}
	return device.Place{Host: pointer}
}

func (p *Platform) svmCopy(q Handle, blocking uint32, to, from unsafe.Pointer, size uint64, n uint32, waits, out *Handle) error {
	apart := uint64(max(uintptr(to), uintptr(from)) - min(uintptr(to), uintptr(from)))
	work := device.Copy{Dst: p.placeAt(to), Src: p.placeAt(from), Extent: device.Linear(size)}
	return p.enqueueIf(q, firstError(require(to != nil && from != nil, invalidValue), require(apart >= size, memCopyOverlap)),
		command{kind: commandSVMCopy, blocking: blocking != 0, work: []device.Command{work}}, order{n, waits, out})
}

func (p *Platform) svmFill(q Handle, to unsafe.Pointer, first *byte, length, size uint64, n uint32, waits, out *Handle) error {
	pattern, err := readPattern(first, length, uint64(uintptr(to)), size)
	work := device.Fill{Dst: p.placeAt(to), Extent: device.Linear(size), Pattern: pattern}
	return p.enqueueIf(q, firstError(err, require(to != nil, invalidValue)), command{kind: commandSVMFill, work: []device.Command{work}}, order{n, waits, out})
}

func (p *Platform) svmMigrate(h Handle, count uint32, first, sizes *uint64, flags uint64, n uint32, waits, out *Handle) error {
	q, err := lookup[*queue](p, h)
	if err = firstError(err, require(count > 0 && first != nil && flags&^migrationFlags == 0, invalidValue)); err != nil {
		return err
	}
	for i, address := range unsafe.Slice(first, count) {
		a, _ := p.device.System().Space().Lookup(address)
		if !q.context.svm[a.Addr] || sizes != nil && !fits(address-a.Addr, unsafe.Slice(sizes, count)[i], a.Size) {
			return invalidValue
		}
	}
	return p.enqueue(q, command{kind: commandSVMMigrate}, order{n, waits, out})
}
