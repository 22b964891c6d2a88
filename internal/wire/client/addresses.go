package client

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// addresses implements device.AddressSpace. The space here picks the addresses, and the session is told them. An
// address is taken here first and freed there first, so that threads need no lock to keep the two alike.
type addresses struct {
	*memory.Space
	client *Client

	mu        sync.Mutex // keeps the steps of virtual memory management in one order on both sides
	physicals map[*memory.Physical]uint64
}

func (s *addresses) Allocate(r memory.Request) (memory.Allocation, error) {
	c := s.client
	r.Zero = r.Zero || c.log != nil // so that what a program reads does not depend on what a replay has left there
	a, err := s.Space.Allocate(r)
	if errors.Is(err, memory.ErrOutOfMemory) {
		c.system.Ask("memory.size")
	}
	if err != nil {
		return a, err
	}
	defer c.lock().unlock()
	err = c.do(&pb.Request{Device: uint32(r.Owner), Call: &pb.Request_Allocate{Allocate: &pb.Allocate{
		Size: r.Size, Kind: pb.MemoryKind(r.Kind), Zero: r.Zero, Address: a.Addr,
	}}})
	if err == nil && c.log != nil && (r.Kind == memory.Managed || r.Kind == memory.Pinned) {
		if _, err = c.track(a); err != nil {
			_ = c.free(a.Addr) // why it failed matters more
		}
	}
	if err != nil {
		_, _ = s.Space.Free(a.Addr) // it has just been allocated
		return memory.Allocation{}, err
	}
	return a, nil
}

func (c *Client) free(addr uint64) error {
	return c.do(&pb.Request{Call: &pb.Request_Free{Free: &pb.Free{Address: addr}}})
}

func (s *addresses) Free(addr uint64) (memory.Allocation, error) {
	if a, ok := s.Lookup(addr); ok && a.Addr == addr && a.Kind <= memory.Module {
		c := s.client
		defer c.lock().unlock()
		c.untrackAt(a.Addr, a.Size)
		if err := c.free(addr); err != nil {
			return a, err
		}
	}
	return s.Space.Free(addr)
}

func (s *addresses) Register(host unsafe.Pointer, size uint64, owner int, flags uint32) (memory.Allocation, error) {
	a, err := s.Space.Register(host, size, owner, flags)
	return s.register(a, false, err)
}

func (s *addresses) RegisterReadOnly(host unsafe.Pointer, size uint64, owner int, flags uint32) (memory.Allocation, error) {
	a, err := s.Space.RegisterReadOnly(host, size, owner, flags)
	return s.register(a, true, err)
}

func (s *addresses) register(a memory.Allocation, readOnly bool, err error) (memory.Allocation, error) {
	if err != nil {
		return a, err
	}
	c := s.client
	defer c.lock().unlock()
	if err = c.do(&pb.Request{Device: uint32(a.Owner), Call: &pb.Request_Register{Register: &pb.Register{
		Address: a.Addr, Size: a.Size, Alias: a.Alias, ReadOnly: readOnly,
	}}}); err == nil {
		var m *mirror
		if m, err = c.track(a); err == nil {
			m.readOnly = readOnly
			return a, nil
		}
		_ = c.unregister(a) // why it failed matters more
	}
	return memory.Allocation{}, errors.Join(err, s.Space.Unregister(a.Host))
}

func (c *Client) unregister(a memory.Allocation) error {
	return c.do(&pb.Request{Call: &pb.Request_Unregister{Unregister: &pb.Unregister{Alias: a.Alias}}})
}

func (s *addresses) Unregister(host unsafe.Pointer) error {
	c := s.client
	defer c.lock().unlock()
	for _, m := range c.mirrors.ranges {
		if m.Kind == memory.Registered && m.Host == host {
			c.untrackAt(m.Addr, m.Size)
			break
		}
	}
	if err := c.unregister(memory.Allocation{Alias: uint64(uintptr(host))}); err != nil {
		return err
	}
	return s.Space.Unregister(host)
}

// step does a step of virtual memory management here and then, if that works, there.
func (s *addresses) step(owner int, v *pb.Virtual, here func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.client
	defer c.lock().unlock()
	if err := here(); err != nil {
		return err
	}
	return c.do(&pb.Request{Device: uint32(owner), Call: &pb.Request_Virtual{Virtual: v}})
}

func (s *addresses) Reserve(size, align, hint uint64) (uint64, error) {
	v := &pb.Virtual{Step: pb.Virtual_STEP_RESERVE, Size: size}
	err := s.step(0, v, func() (err error) {
		v.Address, err = s.Space.Reserve(size, align, hint)
		return err
	})
	return v.Address, err
}

func (s *addresses) Unreserve(addr, size uint64) error {
	v := &pb.Virtual{Step: pb.Virtual_STEP_UNRESERVE, Address: addr, Size: size}
	return s.step(0, v, func() error { return s.Space.Unreserve(addr, size) })
}

func (s *addresses) Create(size uint64, owner int, kind memory.Kind) (p *memory.Physical, err error) {
	v := &pb.Virtual{Step: pb.Virtual_STEP_CREATE, Size: size, Kind: pb.MemoryKind(kind)}
	err = s.step(owner, v, func() (err error) {
		if p, err = s.Space.Create(size, owner, kind); err == nil {
			v.Physical = s.client.number()
			s.physicals[p] = v.Physical
		}
		return err
	})
	return p, err
}

func (s *addresses) Retain(addr uint64) (p *memory.Physical, err error) {
	err = s.step(0, &pb.Virtual{Step: pb.Virtual_STEP_RETAIN, Address: addr}, func() (err error) {
		p, err = s.Space.Retain(addr)
		return err
	})
	return p, err
}

func (s *addresses) Release(p *memory.Physical) error {
	v := &pb.Virtual{Step: pb.Virtual_STEP_RELEASE}
	return s.step(0, v, func() error {
		v.Physical = s.physicals[p]
		return s.Space.Release(p)
	})
}

func (s *addresses) Map(addr, size uint64, p *memory.Physical, offset uint64) error {
	v := &pb.Virtual{Step: pb.Virtual_STEP_MAP, Address: addr, Size: size, Offset: offset}
	err := s.step(0, v, func() error {
		v.Physical = s.physicals[p]
		return s.Space.Map(addr, size, p, offset)
	})
	if c := s.client; err == nil && c.log != nil && p.Kind == memory.Pinned {
		defer c.lock().unlock()
		a, _ := s.Lookup(addr)
		_, err = c.adopt(a)
	}
	return err
}

func (s *addresses) Unmap(addr, size uint64) error {
	return s.step(0, &pb.Virtual{Step: pb.Virtual_STEP_UNMAP, Address: addr, Size: size}, func() error {
		s.client.push() // the memory may be mapped again
		err := s.Space.Unmap(addr, size)
		if err == nil {
			s.client.untrackAt(addr, size)
		}
		return err
	})
}

func (s *addresses) SetAccess(addr, size uint64, owner int, access memory.Access) error {
	v := &pb.Virtual{Step: pb.Virtual_STEP_SET_ACCESS, Address: addr, Size: size, Access: uint32(access)}
	return s.step(owner, v, func() error { return s.Space.SetAccess(addr, size, owner, access) })
}

// Hint implements device.Remote. A server has no checker, and shares its memory, and so needs none.
func (c *Client) Hint(h device.Hint, addr, size uint64, q *device.Queue) {
	if c.log == nil {
		return
	}
	defer c.lock().unlock()
	a, known := c.system.Space().Lookup(addr)
	direct := known && a.Kind == memory.Device && size <= a.Addr+a.Size-addr && c.lost == nil
	switch h {
	case device.HintExpose:
		if direct {
			c.expose(a, addr, size)
		}
	case device.HintConceal:
		if direct {
			c.conceal(addr)
		}
	case device.HintInitialised:
		if to, err := c.link.view(addr, size); direct && err == nil {
			copy(to, a.Bytes()[addr-a.Addr:])
			c.logWrite(addr, to, false)
		}
	default:
		r, hint := &pb.Request{}, &pb.Hint{Kind: pb.Hint_Kind(h), Address: addr, Size: size}
		if q != nil {
			r.Device, hint.Queue = c.queue(q)
		}
		r.Call = &pb.Request_Hint{Hint: hint}
		c.post(r)
	}
}

// expose mirrors part of a device allocation, as one range with the parts that it overlaps.
func (c *Client) expose(a memory.Allocation, addr, size uint64) {
	c.push()
	end, exposures := addr+size, 1
	overlaps := func(m *mirror) bool { return m.Addr < end && addr < m.Addr+m.Size }
	for _, m := range c.mirrors.ranges {
		if overlaps(m) {
			addr, end, exposures = min(addr, m.Addr), max(end, m.Addr+m.Size), exposures+m.exposures
		}
	}
	c.untrack(overlaps)
	a.Host, a.Addr, a.Size = unsafe.Add(a.Host, addr-a.Addr), addr, end-addr
	m, err := c.adopt(a)
	if err != nil {
		c.failAll(err)
		return
	}
	if m.exposures = exposures; !c.busy {
		c.logDigest(m)
	}
}

func (c *Client) conceal(addr uint64) {
	c.push()
	for _, m := range c.mirrors.ranges {
		if addr-m.Addr < m.Size {
			if m.exposures--; m.exposures == 0 {
				c.untrackAt(m.Addr, m.Size)
			}
			return
		}
	}
}
