package device

import (
	"fmt"
	"sync"
	"sync/atomic"

	checks "github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/texture"
	"github.com/heddle-gpu/heddle/internal/timing"
)

// A thread is given registers in multiples of registerUnit.
const registerUnit = 8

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

// code is a lowered kernel, and what the device derives from it.
type code struct {
	*ir.Func
	operations  int
	yields      bool // it may wait for another block, or the host
	mallocs     bool
	parent      bool // it uses the device runtime, and so may launch more work
	interpreter func() *interp.Program
	liveWords   func() int
	images      *inliner        // of the kernel as it was lowered
	checked     *checks.Kernel  // if there is a checker
	timed       *timing.Program // made, and used, by the driver of a timeline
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

func newCode(f *ir.Func) *code {
	c := &code{
		Func:        f,
		yields:      f.Polls(),
		interpreter: sync.OnceValue(func() *interp.Program { return interp.New(f) }),
		liveWords:   sync.OnceValue(func() int { return liveWords(f) }),
	}
	for in := range f.Instrs() {
		c.operations++
		c.mallocs = c.mallocs || in.Op == ir.Service && (in.Name == "malloc" || callName(in.Name) == "Malloc")
		c.parent = c.parent || in.Op == ir.Service && usesRuntime(in.Name)
	}
	return c
}

// liveWords returns the most 32-bit registers that are live from one block into another.
func liveWords(f *ir.Func) (most int) {
	liveness := ir.NewLiveness(f)
	for _, b := range f.Blocks {
		words := 0
		for _, v := range liveness.In(b.Index) {
			words += int(f.TypeOf(v).Bits() / 32)
		}
		most = max(most, words)
	}
	return most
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

func (k *Kernel) maxThreads() int {
	most := uint64(k.module.device.gpu.Block.MaxThreads)
	for _, bound := range [...][3]uint32{k.MaxThreads, k.RequiredThreads} {
		if n := dim3(bound).Count(); n != 0 {
			most = min(most, n)
		}
	}
	return int(most)
}

// assembledRegisters returns what an assembler allocated to each thread, or 0 if that is not known.
func (k *Kernel) assembledRegisters() int {
	if k.module.assembled == nil {
		return 0
	}
	return k.module.assembled()[k.Name]
}

// threadsWithRegisters returns the largest block whose assembled registers fit.
func (k *Kernel) threadsWithRegisters() int {
	model := k.module.device.gpu
	round := simt.WarpSize * model.SM.Partitions
	each := (max(k.assembledRegisters(), 1) + registerUnit - 1) &^ (registerUnit - 1)
	return model.Block.MaxRegisters / each / round * round
}

// registersFit does not read the machine code for a block so small that any count fits.
func (k *Kernel) registersFit(threads int) bool {
	model := k.module.device.gpu
	return threads*(model.Thread.MaxRegisters+1) <= model.Block.MaxRegisters || threads <= k.threadsWithRegisters()
}

// registers returns what an assembler allocated, or else an estimate. That is never so many that a block within the
// launch bounds would not fit, since a guess must not refuse a launch.
func (k *Kernel) registers(c *code) int {
	const temporaries = 8
	if known := k.assembledRegisters(); known != 0 {
		return known
	}
	return min(c.liveWords()+temporaries, k.mostRegisters())
}

// mostRegisters returns the registers with which the largest block that k allows still fits.
func (k *Kernel) mostRegisters() int {
	model := k.module.device.gpu
	round := simt.WarpSize * model.SM.Partitions
	threads := (k.maxThreads() + round - 1) / round * round * int(max(k.MinBlocksPerSM, 1))
	most := min(model.Thread.MaxRegisters, max(model.Block.MaxRegisters/threads&^(registerUnit-1), registerUnit))
	if k.MaxRegisters != 0 {
		most = min(most, int(k.MaxRegisters))
	}
	return most
}

// Occupancy works out how many of k's blocks fit on an SM.
func (k *Kernel) Occupancy(threads int, dynamicShared uint64) (gpu.Occupancy, error) {
	c, err := k.lowered()
	if err != nil {
		return gpu.Occupancy{}, err
	}
	if r := k.module.device.system.remote; r != nil {
		r.SawOccupancy(k, threads, dynamicShared)
	}
	s := k.currentSettings(c)
	if threads > k.maxThreads() || dynamicShared > uint64(s.MaxDynamicShared) {
		return gpu.Occupancy{}, nil
	}
	return k.module.device.gpu.Occupancy(gpu.Demand{
		Threads: threads, Registers: k.registers(c), Shared: int(c.SharedSize) + int(dynamicShared),
		PreferCarveout: s.Carveout >= 0, Carveout: s.Carveout,
	}), nil
}

// dim3 converts a directive, in which dimensions after the first may be left out.
func dim3(d [3]uint32) simt.Dim3 {
	if d == [3]uint32{} {
		return simt.Dim3{}
	}
	return simt.Dim3{X: d[0], Y: max(d[1], 1), Z: max(d[2], 1)}
}
