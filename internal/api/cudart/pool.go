package cudart

import (
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var poolRows = []row{
	entry.Of3("cudaMallocAsync", (*Call).mallocAsync),
	entry.Of4("cudaMallocFromPoolAsync", (*Call).mallocFromPool),
	entry.Of2("cudaFreeAsync", (*Call).freeAsync),
	entry.Of2("cudaMemPoolCreate", (*Call).poolCreate),
	entry.Of1("cudaMemPoolDestroy", (*Call).poolDestroy),
	entry.Of2("cudaMemPoolTrimTo", (*Call).poolTrim),
	entry.Of3("cudaMemPoolGetAttribute", (*Call).poolGetAttribute),
	entry.Of3("cudaMemPoolSetAttribute", (*Call).poolSetAttribute),
	entry.Of3("cudaMemPoolGetAccess", (*Call).poolGetAccess),
	entry.Of3("cudaMemPoolSetAccess", (*Call).poolSetAccess),
	entry.Of2("cudaDeviceGetDefaultMemPool", defaultPool.ofDevice),
	entry.Of2("cudaDeviceGetMemPool", currentPool.ofDevice),
	entry.Of2("cudaDeviceSetMemPool", (*Call).deviceSetPool),
	entry.Of3("cudaMemGetDefaultMemPool", defaultPool.at),
	entry.Of3("cudaMemGetMemPool", currentPool.at),
	entry.Of3("cudaMemSetMemPool", (*Call).setPool),
}

func (c *Call) allocateIn(out *cuda.Pointer, size uint64, pool *cuda.Pool, stream cuda.Handle) error {
	if out == nil {
		return cuda.InvalidValue
	}
	return c.InStream(stream, func(s *cuda.Stream) (err error) {
		*out, err = s.Allocate(pool, size)
		return err
	})
}

func (c *Call) mallocAsync(out *cuda.Pointer, size uint64, stream cuda.Handle) error {
	return c.allocateIn(out, size, nil, stream)
}

func (c *Call) mallocFromPool(out *cuda.Pointer, size uint64, pool, stream cuda.Handle) error {
	return use(c, pool, func(p *cuda.Pool) error { return c.allocateIn(out, size, p, stream) })
}

func (c *Call) freeAsync(p cuda.Pointer, stream cuda.Handle) error {
	return c.InStream(stream, func(s *cuda.Stream) error { return s.Free(p) })
}

func answerPool(out *cuda.Handle, pool *cuda.Pool, err error) error {
	if err != nil {
		return err
	}
	return cuda.Answer(out, pool.Handle, nil)
}

func (c *Call) poolCreate(out *cuda.Handle, properties *cuda.PoolProperties) error {
	if out == nil || properties == nil {
		return cuda.InvalidValue
	}
	pool, err := c.Process.NewPool(*properties)
	return answerPool(out, pool, err)
}

func (c *Call) poolDestroy(pool cuda.Handle) error { return use(c, pool, (*cuda.Pool).Destroy) }

func (c *Call) poolTrim(pool cuda.Handle, keep uint64) error {
	return use(c, pool, func(p *cuda.Pool) error {
		p.Trim(keep)
		return nil
	})
}

func (c *Call) poolGetAttribute(pool cuda.Handle, id uint32, out unsafe.Pointer) error {
	return use(c, pool, func(p *cuda.Pool) error { return p.Attribute(id, out) })
}

func (c *Call) poolSetAttribute(pool cuda.Handle, id uint32, value unsafe.Pointer) error {
	return use(c, pool, func(p *cuda.Pool) error { return p.SetAttribute(id, value) })
}

func (c *Call) poolGetAccess(out *uint32, pool cuda.Handle, l *cuda.Location) error {
	if l == nil {
		return cuda.InvalidValue
	}
	return use(c, pool, func(p *cuda.Pool) error {
		flags, err := p.Access(*l)
		return cuda.Answer(out, flags, err)
	})
}

func (c *Call) poolSetAccess(pool cuda.Handle, first *cuda.AccessRule, count uint64) error {
	rules, err := array(first, count)
	if err != nil {
		return err
	}
	return use(c, pool, func(p *cuda.Pool) error { return p.SetAccess(rules) })
}

// poolRole picks one of the two pools that a location has.
type poolRole bool

const defaultPool, currentPool poolRole = false, true

func (role poolRole) ofDevice(c *Call, out *cuda.Handle, ordinal int32) error {
	return role.at(c, out, &cuda.Location{Type: cuda.DeviceLocation, ID: ordinal}, cuda.PinnedAllocation)
}

func (role poolRole) at(c *Call, out *cuda.Handle, l *cuda.Location, allocationType uint32) error {
	if l == nil {
		return cuda.InvalidValue
	}
	pool, err := c.Process.PoolAt(*l, allocationType, role == currentPool)
	return answerPool(out, pool, err)
}

func (c *Call) deviceSetPool(ordinal int32, pool cuda.Handle) error {
	return c.setPool(&cuda.Location{Type: cuda.DeviceLocation, ID: ordinal}, cuda.PinnedAllocation, pool)
}

func (c *Call) setPool(l *cuda.Location, allocationType uint32, pool cuda.Handle) error {
	if l == nil {
		return cuda.InvalidValue
	}
	return use(c, pool, func(p *cuda.Pool) error { return p.MakeCurrent(*l, allocationType) })
}
