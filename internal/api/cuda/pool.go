package cuda

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
)

// poolState is what a process has for stream-ordered allocation. Its lock guards every Pool.
type poolState struct {
	mu       sync.Mutex
	pools    []*Pool
	defaults map[poolKey]*Pool
	current  map[poolKey]*Pool
	owners   map[uint64]*Pool // of the blocks in use, by allocation ID
	unsynced atomic.Bool      // some spare block may be let go at the next synchronisation
}

// PoolProperties is the start of a cudaMemPoolProps.
type PoolProperties struct {
	Type, HandleTypes uint32
	Location          Location
	_                 uintptr
	MaxSize           uint64
	Usage             uint16
	_                 [54]byte
}

// The values of cudaMemAllocationType.
const (
	PinnedAllocation  = 1
	ManagedAllocation = 2
)

type poolKey struct {
	location       Location
	allocationType uint32
}

// Pool is a cudaMemPool_t. It keeps freed blocks for later requests of the same size, so that every allocation has
// exact bounds. A block goes to another stream only once the host has synchronised with its free, so addresses repeat.
type Pool struct {
	Handle Handle

	process        *Process
	properties     PoolProperties
	kind           memory.Kind
	device         *Device
	destroyed      bool
	threshold      uint64
	forbidden      [poolReuseInternal + 1]bool // by reuse policy
	access         map[int32]uint32
	spare          spares
	used, reserved gauge
}

func (p *Process) lockPools() *sync.Mutex {
	p.pools.mu.Lock()
	return &p.pools.mu
}

func (p *Process) poolKey(l Location, allocationType uint32) (poolKey, error) {
	anywhere := l.Type == NoLocation && allocationType == ManagedAllocation
	if allocationType != PinnedAllocation && allocationType != ManagedAllocation || l.Type == CurrentNUMALocation {
		return poolKey{}, InvalidValue
	}
	if anywhere {
		return poolKey{allocationType: allocationType}, nil
	}
	l, err := p.checkLocation(l)
	return poolKey{l, allocationType}, err
}

// NewPool makes a pool.
func (p *Process) NewPool(properties PoolProperties) (*Pool, error) {
	key, err := p.poolKey(properties.Location, properties.Type)
	switch {
	case err != nil:
		return nil, err
	case properties.HandleTypes != 0 || properties.Usage != 0:
		return nil, p.Unsupported("a memory pool for other processes, or for decompression")
	}
	defer p.lockPools().Unlock()
	pool := p.newPool(key)
	pool.properties.MaxSize = properties.MaxSize
	return pool, nil
}

func (p *Process) newPool(key poolKey) *Pool {
	pool := &Pool{
		process: p, properties: PoolProperties{Type: key.allocationType, Location: key.location},
		kind: memory.Pinned, device: p.devices[0], access: map[int32]uint32{},
	}
	if key.location.Type == DeviceLocation {
		pool.kind, pool.device = memory.Device, p.devices[key.location.ID]
	}
	if key.allocationType == ManagedAllocation {
		pool.kind = memory.Managed
	}
	pool.Handle = p.NewHandle(pool, nil)
	p.pools.pools = append(p.pools.pools, pool)
	return pool
}

func (pool *Pool) key() poolKey { return poolKey{pool.properties.Location, pool.properties.Type} }

// PoolAt returns the default pool of a location or, if it is wanted and has been set, the current one.
func (p *Process) PoolAt(l Location, allocationType uint32, current bool) (*Pool, error) {
	key, err := p.poolKey(l, allocationType)
	if err != nil {
		return nil, err
	}
	defer p.lockPools().Unlock()
	if pool := p.pools.current[key]; pool != nil && current {
		return pool, nil
	}
	if p.pools.defaults[key] == nil {
		put(&p.pools.defaults, key, p.newPool(key))
	}
	return p.pools.defaults[key], nil
}

// MakeCurrent makes the pool the current one of its own location and type, which the caller names.
func (pool *Pool) MakeCurrent(l Location, allocationType uint32) error {
	p := pool.process
	key, err := p.poolKey(l, allocationType)
	if err != nil {
		return err
	}
	if key != pool.key() {
		return InvalidValue
	}
	defer p.lockPools().Unlock()
	put(&p.pools.current, key, pool)
	return nil
}

// Destroy ends a pool that is not a default one. Its allocations last until they are freed.
func (pool *Pool) Destroy() error {
	p := pool.process
	defer p.lockPools().Unlock()
	if p.pools.defaults[pool.key()] == pool {
		return InvalidValue
	}
	if p.pools.current[pool.key()] == pool {
		delete(p.pools.current, pool.key())
	}
	pool.destroyed, p.pools.pools = true, without(p.pools.pools, pool)
	pool.shed(0, true)
	return Destroy[*Pool](p, pool.Handle)
}

// Allocate returns memory that work after this point of the stream may use, from a pool or the device's current one.
func (s *Stream) Allocate(pool *Pool, size uint64) (_ Pointer, err error) {
	d := s.Context.Device
	if pool == nil {
		if pool, err = d.Process.PoolAt(d.Location(), PinnedAllocation, true); err != nil {
			return 0, err
		}
	}
	if size == 0 {
		return 0, nil
	}
	if s.capturing() {
		return s.captureAllocation(pool, size)
	}
	if err := s.checkUncaptured(); err != nil {
		return 0, err
	}
	a, err := pool.take(s, size)
	if errors.Is(err, memory.ErrOutOfMemory) {
		_ = pool.device.Synchronize() // for the frees that are on their way; a fault shows in the second try
		d.Process.trimPools()
		a, err = pool.take(s, size)
	}
	return Pointer(a.Addr), err
}

func (s *Stream) captureAllocation(pool *Pool, size uint64) (Pointer, error) {
	if pool.kind != memory.Device {
		return 0, s.checkUncaptured()
	}
	n, err := s.captureWork(Work{Type: AllocationNode, Request: GraphRequest{pool.device, size}})
	if err != nil {
		return 0, err
	}
	return Pointer(n.work.Memory.Addr), nil
}

func (pool *Pool) take(s *Stream, size uint64) (a memory.Allocation, err error) {
	const ampleSpare = 64 << 20
	p := pool.process
	defer p.lockPools().Unlock()
	if most := pool.properties.MaxSize; most != 0 && size > most-min(pool.used.now, most) {
		return a, OutOfMemory
	}
	if b, found := pool.spare.take(size, s); found {
		a = b.Allocation
		s.queue.Recycle(a.Addr, true)
	} else {
		if pool.reserved.now-pool.used.now > max(pool.used.high, ampleSpare) { // sizes that never come again must not pile up
			pool.shed(0, true)
		}
		if a, err = pool.device.Allocate(device.Allocate{Size: size, Kind: pool.kind}); err != nil {
			return a, err
		}
		pool.reserved.set(pool.reserved.now + size)
	}
	pool.used.set(pool.used.now + size)
	put(&p.pools.owners, a.ID, pool)
	return a, nil
}

// Free frees memory once the work before this point of the stream is done.
func (s *Stream) Free(addr Pointer) error {
	if addr == 0 {
		return nil
	}
	if s.capturing() {
		return s.Enqueue(Work{Type: FreeNode, Freed: addr})
	}
	a, ok := s.Context.Lookup(addr)
	if !ok || a.Addr != uint64(addr) {
		s.Context.Device.System().BadFree(uint64(addr))
		return InvalidValue
	}
	if err := s.checkUncaptured(); err != nil {
		return err
	}
	here, err := s.queue.Record()
	if err != nil {
		return err
	}
	p := s.Context.Device.Process
	if ordered, err := p.freeOrdered(spareBlock{a, s, here}); ordered {
		return err
	}
	if _, allocated := p.owners.LoadAndDelete(a.ID); !allocated || OnHost(a) {
		return InvalidValue
	}
	return s.Submit(device.Free{Addr: a.Addr})
}

// freeOrdered frees memory if it is a pool's or a graph's.
func (p *Process) freeOrdered(b spareBlock) (ordered bool, err error) {
	p.advice.forget(b.ID)
	if found, err := p.freeGraphMemory(Pointer(b.Addr), b.freed); found {
		return true, err
	}
	defer p.lockPools().Unlock()
	pool := p.pools.owners[b.ID]
	if pool == nil && p.isSpare(b.Allocation) {
		p.system.BadFree(b.Addr)
		return true, InvalidValue
	} else if pool == nil {
		return false, nil
	}
	if b.stream != nil {
		b.stream.queue.Recycle(b.Addr, false)
	} else {
		p.system.RecycleNow(b.Addr)
	}
	delete(p.pools.owners, b.ID)
	pool.used.now -= b.Size
	pool.spare.add(b)
	if p.pools.unsynced.Store(true); pool.destroyed {
		pool.shed(0, true)
	} else if b.stream == nil {
		pool.shed(pool.threshold, false)
	}
	return true, nil
}

func (p *Process) isSpare(a memory.Allocation) bool {
	return slices.ContainsFunc(p.pools.pools, func(pool *Pool) bool { return pool.spare.ids[a.ID] })
}

// shed lets spare blocks go for as long as the pool has more than keep bytes: idle ones only, unless it is to let
// the others go as soon as their streams are done with them.
func (pool *Pool) shed(keep uint64, evenBusy bool) {
	if pool.reserved.now <= keep {
		return
	}
	letGo := func(b spareBlock) bool {
		switch {
		case pool.reserved.now <= keep:
			return false
		case happened(b.freed):
			pool.process.freeIfLive(b.Allocation)
		default:
			_ = b.stream.Context.Device.submitAfter(b.freed, device.Free{Addr: b.Addr}) // or a reset will free it
		}
		pool.reserved.now -= b.Size
		delete(pool.spare.ids, b.ID)
		return true
	}
	if pool.spare.idle.removeIf(letGo); evenBusy {
		pool.spare.busy.removeIf(letGo)
	}
}

// synchronized follows a wait of the host's, and passes on its result. Blocks whose frees are done become idle.
func (p *Process) synchronized(result error) error {
	if !p.pools.unsynced.Load() {
		return result
	}
	defer p.lockPools().Unlock()
	p.pools.unsynced.Store(false)
	for _, pool := range p.pools.pools {
		if pool.spare.settle(); len(pool.spare.busy) > 0 {
			p.pools.unsynced.Store(true)
		}
		pool.shed(pool.threshold, false)
	}
	return result
}

// Trim lets idle blocks go for as long as the pool has more than keep bytes.
func (pool *Pool) Trim(keep uint64) {
	defer pool.process.lockPools().Unlock()
	pool.shed(keep, false)
}

func (p *Process) trimPools() {
	defer p.lockPools().Unlock()
	for _, pool := range p.pools.pools {
		pool.shed(0, true)
	}
}

// forgetOrderedMemory empties the books of a device whose memory a reset has freed.
func (d *Device) forgetOrderedMemory() {
	p := d.Process
	graphs := p.lockGraphs()
	d.graphUsage = graphUsage{}
	graphs.unlock()
	defer p.lockPools().Unlock()
	maps.DeleteFunc(p.pools.owners, func(_ uint64, pool *Pool) bool { return pool.device == d })
	for _, pool := range p.pools.pools {
		if pool.device == d {
			pool.spare, pool.used, pool.reserved = spares{}, gauge{}, gauge{}
		}
	}
}

// PoolOf returns the pool that an allocation is from, or nil.
func (p *Process) PoolOf(a memory.Allocation) *Pool {
	defer p.lockPools().Unlock()
	return p.pools.owners[a.ID]
}
