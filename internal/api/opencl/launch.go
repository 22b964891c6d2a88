package opencl

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/clc"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/simt"
)

const (
	// usualGroup is the size of work-group to aim for when the program gives none.
	usualGroup = 256
	// maxLaunches bounds the grids that one NDRange is split into.
	maxLaunches = 1 << 16
)

func launchRows() []row {
	return []row{
		entry.Of9("clEnqueueNDRangeKernel", func(p *Platform, q, k Handle, dimensions uint32, offset, global, local *uint64, n uint32, waits, out *Handle) error {
			return p.launch(q, k, commandNDRange, ndRange{dimensions, offset, global, local}, order{n, waits, out})
		}),
		entry.Of5("clEnqueueTask", func(p *Platform, q, k Handle, n uint32, waits, out *Handle) error {
			one := uint64(1)
			return p.launch(q, k, commandTask, ndRange{1, nil, &one, &one}, order{n, waits, out})
		}),
	}
}

// ndRange is an NDRange as the program gives it.
type ndRange struct {
	dimensions            uint32
	offset, global, local *uint64
}

// shape is a copy of an ndRange.
type shape struct {
	dimensions          uint32
	hasLocal            bool
	offset, size, local triple
}

func (n ndRange) read() shape {
	s := shape{dimensions: n.dimensions, hasLocal: n.local != nil, size: triple{0, 1, 1}, local: triple{1, 1, 1}}
	take := func(values *triple, first *uint64) {
		if first != nil {
			copy(values[:], unsafe.Slice(first, n.dimensions))
		}
	}
	take(&s.offset, n.offset)
	take(&s.size, n.global)
	take(&s.local, n.local)
	return s
}

// resolve checks an NDRange for a kernel, and completes it.
func (s *shape) resolve(k *kernel, model *gpu.Model) (r clc.Range, err error) {
	r.Dimensions, r.Offset, r.Size, r.Local = uint64(s.dimensions), s.offset, s.size, s.local
	switch required := k.RequiredSize != (triple{}); {
	case !s.hasLocal && required:
		r.Local = k.RequiredSize
	case !s.hasLocal:
		r.Local = chooseGroup(r.Size, k.Uniform, model)
	case required && r.Local != k.RequiredSize:
		return r, invalidWorkGroupSize
	}
	if items := scaled(0, scaled(0, r.Local[0], r.Local[1]), r.Local[2]); items == 0 || items > uint64(model.Block.MaxThreads) {
		return r, invalidWorkGroupSize
	}
	for axis, local := range r.Local {
		if r.Groups[axis] = r.Size[axis] / local; r.Size[axis]%local != 0 {
			r.Groups[axis]++
		}
		err = firstError(err, require(local <= uint64(model.Block.MaxDim[axis]), invalidWorkItemSize),
			require(!k.Uniform || r.Size[axis]%local == 0, invalidWorkGroupSize), require(fits(r.Offset[axis], r.Size[axis], math.MaxUint64), invalidGlobalOffset))
	}
	return r, err
}

// chooseGroup picks, axis by axis, the largest side that divides the range, with whole warps in a row if it can.
// A kernel that allows a smaller last group gets whole warps anyway.
func chooseGroup(size triple, uniform bool, model *gpu.Model) (local triple) {
	room := uint64(min(usualGroup, model.Block.MaxThreads))
	for axis := range size {
		most := max(min(room, size[axis], uint64(model.Block.MaxDim[axis])), 1)
		side := largestDivisor(size[axis], most, 1)
		if warps := largestDivisor(size[axis], most, simt.WarpSize); axis == 0 && warps > 0 {
			side = warps
		} else if axis == 0 && !uniform {
			side = most
		}
		local[axis], room = side, room/side
	}
	return local
}

// largestDivisor returns the largest multiple of step, up to most, that divides n, or else 0.
func largestDivisor(n, most, step uint64) uint64 {
	d := most / step * step
	for d > 0 && n%d != 0 {
		d -= step
	}
	return d
}

// stretch is a run of work-groups of one size, along one axis.
type stretch struct{ first, groups, size uint64 }

// stretches splits an axis into grids that the GPU allows, and any smaller group at its end.
func stretches(all []stretch, size, local, mostGroups uint64) []stretch {
	whole := size / local
	for first := uint64(0); first < whole && len(all) <= maxLaunches; first += mostGroups {
		all = append(all, stretch{first, min(whole-first, mostGroups), local})
	}
	if size%local != 0 {
		all = append(all, stretch{whole, 1, size % local})
	}
	return all
}

// split returns the launches that make up an NDRange. Each is like base.
func split(r clc.Range, base device.Launch, model *gpu.Model) (work []device.Command, err error) {
	var axes [3][]stretch
	var room [3][2]stretch // enough for most, and on the stack
	for axis := range axes {
		axes[axis] = stretches(room[axis][:0], r.Size[axis], r.Local[axis], uint64(model.Grid.MaxDim[axis]))
	}
	if len(axes[0])*len(axes[1])*len(axes[2]) > maxLaunches {
		return nil, invalidGlobalWorkSize
	}
	for _, z := range axes[2] {
		for _, y := range axes[1] {
			for _, x := range axes[0] {
				r.FirstGroup = triple{x.first, y.first, z.first}
				for axis, first := range r.FirstGroup {
					r.FirstID[axis] = r.Offset[axis] + first*r.Local[axis]
				}
				l := base
				l.Grid = simt.Dim3{X: uint32(x.groups), Y: uint32(y.groups), Z: uint32(z.groups)}
				l.Block = simt.Dim3{X: uint32(x.size), Y: uint32(y.size), Z: uint32(z.size)}
				if len(work) > 0 {
					l.Params = bytes.Clone(base.Params)
				}
				copy(l.Params, r.Bytes())
				work = append(work, l)
			}
		}
	}
	return work, nil
}

// placeLocals puts the __local arguments after a kernel's own variables, and returns where they end. Each is aligned as
// the largest type that it could hold.
func (k *kernel) placeLocals(end uint64) uint64 {
	for i, a := range k.arguments {
		if a.local > 0 {
			alignment := uint64(1) << (bits.Len64(min(a.local, baseAlignment)) - 1)
			start := (end + alignment - 1) &^ (alignment - 1)
			binary.LittleEndian.PutUint64(k.bytesOf(i), start)
			end = start + min(a.local, math.MaxUint32)
		}
	}
	return end
}

func (p *Platform) launch(qh, h Handle, kind uint32, n ndRange, o order) error {
	q, err := lookup[*queue](p, qh)
	if err != nil {
		return err
	}
	k, err := lookupIn[*kernel](p, q.context, h)
	if err != nil {
		return err
	}
	k.needs = append(k.needs[:0], &k.program.object)
	for _, a := range k.arguments {
		switch m := a.memory; {
		case !a.set:
			return invalidKernelArgs
		case a.inHost:
			return invalidOperation
		case m != nil && m.retained == 0 && m.holds == 0:
			return invalidMemObject
		case m != nil:
			k.needs = append(k.needs, &m.object)
		}
	}
	if n.dimensions < 1 || n.dimensions > 3 {
		return invalidWorkDimension
	}
	// A single launch reads the kernel's own parameters, so it serves again for the same NDRange.
	if s := n.read(); len(k.work) != 1 || s != k.shape {
		if k.work, err = p.plan(k, &s); err != nil {
			return p.report(q.context, err)
		}
		k.shape = s
	}
	return p.enqueue(q, command{kind: kind, work: k.work, uses: k.needs}, o)
}

// plan returns the launches of a kernel over an NDRange.
func (p *Platform) plan(k *kernel, s *shape) ([]device.Command, error) {
	model := p.device.GPU()
	p.device.System().Ask(planKeys...)
	r, err := s.resolve(k, model)
	if err == nil && slices.ContainsFunc(k.Args, func(a clc.Arg) bool { return a.IsImage() }) {
		r.Samplers, err = p.samplerTable()
	}
	if err != nil {
		return nil, err
	}
	code, err := k.code.IR()
	if err != nil {
		return nil, err
	}
	local := k.placeLocals(uint64(code.SharedSize))
	if local > uint64(model.Block.Shared) {
		p.device.System().Ask("block.shared")
		return nil, fmt.Errorf("kernel %s needs %d bytes of local memory, and the device has %d", k.Name, local, model.Block.Shared)
	}
	if unit := uint64(model.SM.SharedUnit); local > uint64(code.SharedSize) { // a GPU gives whole units, and programs lean on that
		p.device.System().Ask("sm.shared_unit", "block.shared")
		local = min((local+unit-1)/unit*unit, uint64(model.Block.Shared))
	}
	base := device.Launch{Kernel: k.code, Params: k.params, DynamicShared: local - uint64(code.SharedSize), Contained: true}
	for i, a := range k.arguments {
		if a.local > 0 {
			base.SharedArguments = append(base.SharedArguments, check.SharedArgument{Name: k.Args[i].Name, ParamOffset: k.code.Params[1+i].Offset, Size: a.local})
		}
	}
	return split(r, base, model)
}
