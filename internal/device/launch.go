package device

import (
	"cmp"
	"fmt"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/simt"
)

var single = simt.Dim3{X: 1, Y: 1, Z: 1}

// newGrid checks a launch against the GPU and the kernel, and makes its op.
func (q *Queue) newGrid(c *Launch) (*op, error) {
	d, k := q.device, c.Kernel
	switch {
	case k == nil || k.module.device != d:
		return nil, fmt.Errorf("%w: the kernel is not loaded on device %d", ErrInvalidValue, d.ordinal)
	case !k.module.Loaded():
		return nil, ErrUnloaded
	}
	code, err := k.lowered()
	if err != nil {
		return nil, err
	}
	g, ok := d.spareGrids.Get().(*grid)
	if !ok {
		g = new(grid)
	}
	*g = grid{op: op{action: g}, session: d.session.Load(), cooperative: c.Cooperative, contained: c.Contained}
	if checker := d.system.Checker(); checker != nil {
		g.sharedArguments, g.caller = c.SharedArguments, checker.Caller()
	}
	l := &g.launch
	l.Kernel, l.Grid, l.Block, l.SMCount = code.Func, c.Grid, c.Block, uint32(d.gpu.SM.Count)
	l.Symbols, l.Memory, l.StackSize = k.module.addresses, d.system.space, uint32(g.session.limit(StackSize))
	if err := g.configure(c, k.currentSettings(code)); err != nil {
		return nil, fmt.Errorf("kernel %s: %w", simt.Demangle(k.Name), err)
	}
	l.Params = append(g.fewParams[:0], c.Params[:k.ParamSize]...)
	l.Services = g.session.services
	if code.mallocs { // now, so that its address does not depend on when the kernel runs
		if _, _, err := g.session.reserveHeap(); err != nil {
			return nil, err
		}
	}
	if c.Cooperative {
		if g.workspace, err = q.gridWorkspace(g.session); err != nil {
			return nil, err
		}
		l.Workspace = g.workspace.Addr
	}
	if code, err = d.system.inlineImages(code, l); err != nil {
		return nil, err
	}
	if g.variant, err = k.variant(code, l); err != nil {
		return nil, err
	}
	d.Flush()
	if code.parent {
		return g.asParent(q)
	}
	return &g.op, nil
}

func (g *grid) configure(c *Launch, settings Settings) error {
	k, l := c.Kernel, &g.launch
	model := k.module.device.gpu
	if err := checkShape(c, model); err != nil {
		return err
	}
	switch {
	case len(c.Params) < int(k.ParamSize):
		return fmt.Errorf("%w: %d bytes of parameters, where it takes %d", ErrInvalidValue, len(c.Params), k.ParamSize)
	case k.ParamSize > uint32(model.Grid.MaxParams):
		return fmt.Errorf("%w: %d bytes of parameters, over the limit of %d", ErrResources, k.ParamSize, model.Grid.MaxParams)
	case !k.registersFit(int(c.Block.Count())):
		return fmt.Errorf("%w: with %d registers a thread, a block may have %d threads",
			ErrResources, k.assembledRegisters(), k.threadsWithRegisters())
	case l.LocalSize() > uint32(model.Thread.MaxLocal) || l.Kernel.LocalSize > uint32(model.Thread.MaxLocal):
		return fmt.Errorf("%w: more local memory than the limit of %v for each thread", ErrResources, model.Thread.MaxLocal)
	case l.Kernel.SharedSize > uint32(model.Block.SharedOptIn):
		return fmt.Errorf("%w: %d static bytes, over the limit of %d", ErrSharedMemory, l.Kernel.SharedSize, model.Block.SharedOptIn)
	case c.DynamicShared > uint64(settings.MaxDynamicShared):
		return fmt.Errorf("%w: %d dynamic bytes, over its limit of %d", ErrSharedMemory, c.DynamicShared, settings.MaxDynamicShared)
	}
	l.DynamicShared = uint32(c.DynamicShared)
	if err := g.setCluster(c, settings); err != nil {
		return err
	}
	if err := g.setRange(c); err != nil {
		return err
	}
	if c.Cooperative && c.Grid.Count() > uint64(residentBlocks(model, l)) {
		return fmt.Errorf("%w: %d, where the GPU holds %d", ErrCooperativeTooLarge, c.Grid.Count(), residentBlocks(model, l))
	}
	return nil
}

// residentBlocks returns the most blocks of l that the GPU could hold at once, however few registers they took.
func residentBlocks(model *gpu.Model, l *simt.Launch) int {
	return model.SM.Count * model.Occupancy(gpu.Demand{Threads: int(l.Block.Count()), Shared: int(l.SharedSize())}).Blocks()
}

func within(d simt.Dim3, limit [3]uint32) bool {
	return d.X-1 < limit[0] && d.Y-1 < limit[1] && d.Z-1 < limit[2] // zero wraps
}

func checkShape(c *Launch, model *gpu.Model) error {
	k := c.Kernel
	switch required := dim3(k.RequiredThreads); {
	case !within(c.Grid, model.Grid.MaxDim):
		return fmt.Errorf("%w: a grid of %v is not between %v and %v", ErrShape, c.Grid, single, dim3(model.Grid.MaxDim))
	case !within(c.Block, model.Block.MaxDim):
		return fmt.Errorf("%w: a block of %v is not between %v and %v", ErrShape, c.Block, single, dim3(model.Block.MaxDim))
	case c.Block.Count() > uint64(model.Block.MaxThreads):
		return fmt.Errorf("%w: a block of %v has more than %d threads", ErrShape, c.Block, model.Block.MaxThreads)
	case required != simt.Dim3{} && c.Block != required:
		return fmt.Errorf("%w: it is %v, and must be %v", ErrLaunchBounds, c.Block, required)
	case c.Block.Count() > uint64(k.maxThreads()):
		return fmt.Errorf("%w: it is %v, and may have at most %d threads", ErrLaunchBounds, c.Block, k.maxThreads())
	}
	return nil
}

// MaxClusterBlocks returns the most blocks that a cluster of k may have, which is 0 on a GPU without clusters.
func (k *Kernel) MaxClusterBlocks() int {
	limits := k.module.device.gpu.Cluster
	most := limits.PortableBlocks
	if s := k.settings.Load(); s != nil && s.NonPortableCluster {
		most = limits.MaxBlocks
	}
	if k.MaxClusterRank != 0 {
		most = min(most, int(k.MaxClusterRank))
	}
	return most
}

func (g *grid) setCluster(c *Launch, settings Settings) error {
	var none simt.Dim3
	k, shape := c.Kernel, cmp.Or(c.Cluster, settings.Cluster)
	g.launch.Cluster, g.launch.ExplicitCluster = cmp.Or(shape, single), shape != none
	switch most := uint32(max(k.MaxClusterBlocks(), 1)); {
	case shape == none && k.ExplicitCluster:
		return fmt.Errorf("%w: the kernel needs one", ErrCluster)
	case shape == none:
	case settings.Cluster != none && shape != settings.Cluster:
		return fmt.Errorf("%w: it is %v, and must be %v", ErrCluster, shape, settings.Cluster)
	case !within(shape, [3]uint32{most, most, most}) || shape.Count() > uint64(most):
		return fmt.Errorf("%w: it is %v, and may have from 1 to %d blocks", ErrCluster, shape, most)
	case c.Grid.X%shape.X != 0 || c.Grid.Y%shape.Y != 0 || c.Grid.Z%shape.Z != 0:
		return fmt.Errorf("%w: %v does not divide the grid %v", ErrCluster, shape, c.Grid)
	}
	return nil
}

func (g *grid) setRange(c *Launch) error {
	blocks, clusterSize := c.Grid.Count(), g.launch.Cluster.Count()
	count := cmp.Or(c.BlockCount, blocks-c.FirstBlock)
	switch {
	case c.FirstBlock >= blocks || count > blocks-c.FirstBlock:
		return fmt.Errorf("%w: %d blocks from %d on are not in a grid of %d", ErrShape, c.BlockCount, c.FirstBlock, blocks)
	case count < blocks && (clusterSize > 1 || c.Cooperative):
		return fmt.Errorf("%w: a cooperative launch, or one with clusters, must run the whole grid", ErrShape)
	}
	g.claimed.Store(c.FirstBlock)
	g.end = (c.FirstBlock + count) / clusterSize
	return nil
}

// workspace is where a queue's cooperative launches keep their grid barrier. They run in turn, and so can share it.
type workspace struct {
	memory.Allocation
	session *session
}

func (q *Queue) gridWorkspace(s *session) (*workspace, error) {
	d := q.device
	if d.system.remote != nil { // which has its own
		return &workspace{}, nil
	}
	d.system.mu.Lock()
	defer d.system.mu.Unlock()
	if q.workspace == nil || q.workspace.session != s {
		a, err := d.system.space.Allocate(memory.Request{Size: memory.Alignment, Owner: d.ordinal, Kind: memory.Module, Apart: true})
		if err != nil {
			return nil, err
		}
		q.workspace = &workspace{a, s}
	}
	return q.workspace, nil
}

func (q *Queue) dropWorkspace() {
	if w, d := q.workspace, q.device; w != nil && w.session == d.session.Load() && d.Err() == nil {
		_, _ = d.system.space.Free(w.Addr) // otherwise a reset frees it
	}
	q.workspace = nil
}
