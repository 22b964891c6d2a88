package cuda

import (
	"sync"

	"github.com/heddle-gpu/heddle/internal/device"
)

// Context owns streams, events and loaded modules on one device.
type Context struct {
	Device *Device
	Handle Handle // its CUcontext

	lifetime
	legacy *Stream

	mu      sync.Mutex
	options Options
	awaited []*device.Event // by all its streams, those yet to be made too
}

// Options are the settings of a context that programs read back, and that change nothing else.
type Options struct {
	Flags                      uint32
	CacheConfig                int32
	SyncDepth, PendingLaunches uint64
	L2Fetch, PersistingL2      uint64
}

var defaultOptions = Options{SyncDepth: 2, PendingLaunches: 2048, L2Fetch: 64}

// NewContext makes a context on d.
func (d *Device) NewContext() *Context {
	c := &Context{Device: d, options: defaultOptions}
	c.Handle = d.Process.NewHandle(c, nil)
	c.legacy = c.streamOver(d.LegacyQueue())
	return c
}

// Options returns the context's settings.
func (c *Context) Options() Options {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.options
}

// Configure changes the context's settings.
func (c *Context) Configure(change func(*Options)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.options)
}

// SetFlags sets the flags of cudaSetDeviceFlags, which may choose at most one way of waiting.
func (c *Context) SetFlags(flags uint32) error {
	const scheduleMask, allFlags = 0x7, 0xff
	if schedule := flags & scheduleMask; flags > allFlags || schedule&(schedule-1) != 0 {
		return InvalidValue
	}
	c.Configure(func(o *Options) { o.Flags = flags })
	return nil
}

// Synchronize waits for all the work of the context's device.
func (c *Context) Synchronize() error {
	if err := c.checkUncaptured(); err != nil {
		return err
	}
	return c.Device.Process.synchronized(c.Device.Synchronize())
}

// Reset lets the device's work finish, then ends everything that the context owns. Unless the device has another
// context, it clears the sticky error too.
func (c *Context) Reset() {
	_ = c.Device.Synchronize() // a reset is how a program gets past this error
	c.Device.Process.handles.destroyAll(c)
	c.unloadImages()
	c.forgetPeers()
	c.freeAll()
	if c.alone() {
		c.Device.Reset()
		c.Device.forgetOrderedMemory()
	}
	c.inRuntime.Store(false)
	c.Configure(func(o *Options) { *o = defaultOptions })
}

// Limit is a cudaLimit, or a CUlimit.
type Limit uint32

const (
	stackSize Limit = iota
	printfSize
	heapSize
	syncDepth
	pendingLaunches
	l2Fetch
	persistingL2
)

var deviceLimits = [...]device.Limit{stackSize: device.StackSize, printfSize: device.PrintfSize, heapSize: device.HeapSize}

// limit returns the place of a limit that the device does not keep, with its largest value, or nil if there is none.
func (c *Context) limit(l Limit) (value *uint64, most uint64) {
	const persistingAttribute = 108
	persisting, _ := c.Device.Attribute(persistingAttribute)
	switch {
	case l == syncDepth && c.Device.Arch() < 90:
		return &c.options.SyncDepth, 24
	case l == pendingLaunches:
		return &c.options.PendingLaunches, 1 << 31
	case l == l2Fetch:
		return &c.options.L2Fetch, 128
	case l == persistingL2:
		return &c.options.PersistingL2, uint64(persisting)
	}
	return nil, 0
}

// Limit returns a limit.
func (c *Context) Limit(l Limit) (uint64, error) {
	if l <= heapSize {
		return c.Device.Limit(deviceLimits[l]), nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, _ := c.limit(l); value != nil {
		return *value, nil
	}
	return 0, UnsupportedLimit
}

// SetLimit sets a limit, or the nearest that the device allows.
func (c *Context) SetLimit(l Limit, size uint64) error {
	if l <= heapSize {
		return c.Device.SetLimit(deviceLimits[l], size)
	}
	c.Device.Ask(limitKeys[l]...)
	c.mu.Lock()
	defer c.mu.Unlock()
	value, most := c.limit(l)
	if value == nil {
		return UnsupportedLimit
	}
	*value = min(size, most)
	return nil
}
