package device

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/texture"
)

// Kernel is an entry point of a module. The caller must not change its Signature.
type Kernel struct {
	*lower.Signature
	module   *Module
	lowered  func() (*code, error)
	settings atomic.Pointer[Settings] // nil until they are changed
	recent   atomic.Pointer[variant]

	mu       sync.Mutex
	variants map[specialisation]*variant
	reported []string // what the log has said of its engines

	// Remote is what the system's Remote calls it. Nothing else uses it.
	Remote uint64
}

// Settings are what a client may change about a kernel.
type Settings struct {
	MaxDynamicShared   int  // bytes; at first, what the GPU allows without opting in
	Carveout           int  // the preferred percentage of an SM's shared memory, or -1
	NonPortableCluster bool // allows the GPU's largest clusters
	Cluster            simt.Dim3
}

// Attributes describes a kernel as cudaFuncGetAttributes does.
type Attributes struct {
	Settings
	MaxThreads                       int
	Registers                        int // an estimate, unless Module.SetRegisters tells
	SharedSize, LocalSize, ConstSize int // static bytes
}

func newKernel(m *Module, signature *lower.Signature) *Kernel {
	k := &Kernel{Signature: signature, module: m}
	k.lowered = sync.OnceValues(k.lower)
	return k
}

func (k *Kernel) lower() (_ *code, err error) {
	defer recoverInto(&err, "lowering kernel "+k.Name)
	f, err := k.module.program.Lower(k.Signature)
	if err != nil {
		return nil, err
	}
	c := newCode(f)
	c.images = &inliner{Inliner: texture.NewInliner(f)}
	if checker := k.module.device.system.Checker(); checker != nil {
		c.checked, err = checker.Prepare(k.module.program, k.Signature, k.module.source)
	}
	return c, err
}

// Module returns the module that k is part of.
func (k *Kernel) Module() *Module { return k.module }

// IR lowers k if that has not been done. The caller must not change the result.
func (k *Kernel) IR() (*ir.Func, error) {
	c, err := k.lowered()
	if err != nil {
		return nil, err
	}
	return c.Func, nil
}

func (k *Kernel) currentSettings(c *code) Settings {
	if s := k.settings.Load(); s != nil {
		return *s
	}
	return Settings{
		MaxDynamicShared: max(int(k.module.device.gpu.Block.Shared)-int(c.SharedSize), 0),
		Carveout:         -1,
		Cluster:          dim3(k.RequiredCluster),
	}
}

// Configure changes k's settings for later launches, unless the GPU does not allow the result.
func (k *Kernel) Configure(change func(*Settings)) error {
	c, err := k.lowered()
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.currentSettings(c)
	before := s
	change(&s)
	room, declared := int(k.module.device.gpu.Block.SharedOptIn)-int(c.SharedSize), dim3(k.RequiredCluster)
	switch {
	case s.MaxDynamicShared < 0 || s.MaxDynamicShared > room:
		k.module.device.system.Ask("block.shared_opt_in")
		return fmt.Errorf("%w: %d bytes of dynamic shared memory, where there is room for %d", ErrInvalidValue, s.MaxDynamicShared, room)
	case s.Carveout < -1 || s.Carveout > 100:
		return fmt.Errorf("%w: a carve-out of %d%%", ErrInvalidValue, s.Carveout)
	case declared != simt.Dim3{} && s.Cluster != declared:
		return fmt.Errorf("%w: the kernel was compiled for clusters of %v", ErrInvalidValue, declared)
	}
	k.settings.Store(&s)
	if r := k.module.device.system.remote; r != nil {
		return r.Configure(k, before, s)
	}
	return nil
}

// Attributes describes k.
func (k *Kernel) Attributes() (Attributes, error) {
	c, err := k.lowered()
	if err != nil {
		return Attributes{}, err
	}
	if r := k.module.device.system.remote; r != nil {
		r.SawAttributes(k)
	}
	a := Attributes{
		Settings: k.currentSettings(c), MaxThreads: min(k.maxThreads(), k.threadsWithRegisters()), Registers: k.registers(c),
		SharedSize: int(c.SharedSize), LocalSize: int(c.LocalSize),
	}
	for i := range k.module.program.Variables {
		if v := &k.module.program.Variables[i]; v.Space == ir.Const {
			a.ConstSize += int(v.Size)
		}
	}
	return a, nil
}

// dim3 converts a directive, in which dimensions after the first may be left out.
func dim3(d [3]uint32) simt.Dim3 {
	if d == [3]uint32{} {
		return simt.Dim3{}
	}
	return simt.Dim3{X: d[0], Y: max(d[1], 1), Z: max(d[2], 1)}
}
