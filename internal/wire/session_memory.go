package wire

import (
	"bytes"

	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// Bytes returns the memory that a Read or a Write names. It is valid until the session closes.
func (s *Session) Bytes(addr, size uint64, staging bool) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes(addr, size, staging)
}

func (s *Session) bytes(addr, size uint64, staging bool) ([]byte, error) {
	if staging {
		return s.staging.Bytes(addr, size)
	}
	return s.system.Space().View(addr, size)
}

func (c call) read(r *pb.Read) error {
	if err := checkInline(r.GetSize()); err != nil {
		return err
	}
	data, err := c.bytes(r.GetAddress(), r.GetSize(), r.GetStaging())
	if err == nil {
		c.complete(&pb.Completion{Data: bytes.Clone(data)}, nil)
	}
	return err
}

func checkInline(size uint64) error {
	if size > MaxMessage/2 {
		return invalid("%d bytes are over the limit of %d for one completion", size, MaxMessage/2)
	}
	return nil
}

func (c call) write(w *pb.Write) error {
	data, mask := w.GetData(), w.GetMask()
	if len(mask) != 0 && len(mask) != (len(data)+7)/8 {
		return invalid("a mask of %d bytes does not cover %d", len(mask), len(data))
	}
	to, err := c.bytes(w.GetAddress(), uint64(len(data)), w.GetStaging())
	if err != nil {
		return err
	}
	if Store(to, data, mask); len(mask) == 0 && !w.GetStaging() {
		c.system.HostWrote(w.GetAddress(), uint64(len(data)))
	}
	return nil
}

// Store copies the bytes whose bits are set in a mask, or all if it is empty, and touches no others.
func Store(to, data, mask []byte) {
	if len(mask) == 0 {
		copy(to, data)
		return
	}
	set := func(i int) bool { return i < len(data) && mask[i/8]>>(i%8)&1 != 0 }
	for first := 0; first < len(data); first++ {
		end := first
		for set(end) { // a run at a time, so that a word that has changed is not torn
			end++
		}
		copy(to[first:end], data[first:end])
		first = end
	}
}

func (c call) allocate(r *pb.Allocate) error {
	if err := c.device.Err(); err != nil {
		return err
	}
	a, err := c.system.Space().Allocate(memory.Request{
		Size: r.GetSize(), Kind: memory.Kind(small(r.GetKind())), Zero: r.GetZero(), At: r.GetAddress(), Owner: c.device.Ordinal(),
	})
	if err == nil {
		c.complete(&pb.Completion{Address: a.Addr}, nil)
	}
	return err
}

func (c call) virtual(v *pb.Virtual) (err error) {
	space, addr, size := c.system.Space(), v.GetAddress(), v.GetSize()
	switch v.GetStep() {
	case pb.Virtual_STEP_RESERVE:
		addr, err = space.Reserve(size, 0, addr)
		if err == nil && v.GetAddress() != 0 && addr != v.GetAddress() {
			_ = space.Unreserve(addr, size) // it has just been reserved
			err = invalid("the %d bytes at %#x are not free", size, v.GetAddress())
		}
	case pb.Virtual_STEP_UNRESERVE:
		err = space.Unreserve(addr, size)
	case pb.Virtual_STEP_CREATE:
		err = c.createPhysical(v)
	case pb.Virtual_STEP_RETAIN:
		_, err = space.Retain(addr)
	case pb.Virtual_STEP_RELEASE, pb.Virtual_STEP_MAP:
		var p *memory.Physical
		if p, err = c.physicals.get(v.GetPhysical()); err == nil && v.GetStep() == pb.Virtual_STEP_MAP {
			err = space.Map(addr, size, p, v.GetOffset())
		} else if err == nil {
			err = space.Release(p)
		}
	case pb.Virtual_STEP_UNMAP:
		err = space.Unmap(addr, size)
	case pb.Virtual_STEP_SET_ACCESS:
		err = space.SetAccess(addr, size, c.device.Ordinal(), min(memory.Access(small(v.GetAccess())), memory.ReadWrite))
	default:
		err = invalid("step %d of virtual memory", v.GetStep())
	}
	if err == nil {
		c.complete(&pb.Completion{Address: addr}, nil)
	}
	return err
}

func (c call) createPhysical(v *pb.Virtual) error {
	kind := memory.Kind(small(v.GetKind()))
	if kind != memory.Device && kind != memory.Pinned {
		return invalid("physical memory is of the device's kind, or pinned")
	}
	if err := c.physicals.checkUnused(v.GetPhysical()); err != nil {
		return err
	}
	p, err := c.system.Space().Create(v.GetSize(), c.device.Ordinal(), kind)
	if err == nil {
		c.physicals.items[v.GetPhysical()] = p
	}
	return err
}

func (c call) hint(h *pb.Hint) error {
	addr, size := h.GetAddress(), h.GetSize()
	switch kind := h.GetKind(); kind {
	case pb.Hint_KIND_WRITTEN:
		if _, err := c.system.Space().Bytes(addr, size); err != nil {
			return err
		}
		c.system.HostWrote(addr, size)
	case pb.Hint_KIND_BAD_FREE:
		c.system.BadFree(addr)
	case pb.Hint_KIND_BAD_TRANSFER:
		c.system.BadTransfer(addr, size)
	case pb.Hint_KIND_POOLED_NOW:
		c.system.RecycleNow(addr)
	case pb.Hint_KIND_POOLED, pb.Hint_KIND_REUSED:
		q, err := c.queue(h.GetQueue())
		if err != nil {
			return err
		}
		q.Recycle(addr, kind == pb.Hint_KIND_REUSED)
	}
	return nil
}
