package texture

import (
	"math"
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// purpose is what a routine is specialised on.
type purpose struct {
	style      Style
	form       Form
	components int32
}

// routine is a kernel that does nothing but one lookup, in a block of one warp.
type routine struct {
	kernel  *ir.Func
	program *interp.Program
	params  []byte // with room for the facts
	runs    []*run // on the latest few textures
	oldest  int
}

const maxRuns = 8

// run is an endless launch of a routine on one texture, which stops after each block. That is cheaper than a launch for each.
type run struct {
	simt.Launch
	slot    *interp.Slot
	texture Descriptor
	region  simt.Region
}

func newRoutine(p purpose, arguments int) *routine {
	f, params := &ir.Func{Name: SampleService}, withCurve(make([]byte, factsSize), p.style)
	f.ParamSize = uint32(len(params))
	e := &emitter{Builder: ir.NewBuilder(f), Style: p.style, curveAt: factsSize}
	args := e.registers(arguments)
	e.Emit(ir.Instr{Op: ir.Service, Name: argumentsService, Dst: args})
	e.Emit(ir.Instr{Op: ir.Service, Name: resultsService, Args: e.lookUp(p.form, args, int(p.components))})
	e.Emit(ir.Instr{Op: ir.Exit})
	ir.Simplify(f)
	ir.Normalize(f)
	return &routine{kernel: f, program: interp.New(f), params: params}
}

// runOn returns a run on r's texture and memory.
func (k *routine) runOn(r *Reader) *run {
	// The image is at address 0, so that no descriptor can lead into the routine's own windows.
	region := simt.Region{Size: uint64(len(r.Memory)), Host: unsafe.Pointer(unsafe.SliceData(r.Memory))}
	for _, u := range k.runs {
		if u.region == region && u.texture == r.Texture {
			return u
		}
	}
	if len(k.runs) < maxRuns {
		u, one := &run{slot: k.program.Slot()}, simt.Dim3{X: 1, Y: 1, Z: 1}
		u.Kernel, u.Grid, u.Block, u.Cluster = k.kernel, one, simt.Dim3{X: simt.WarpSize, Y: 1, Z: 1}, one
		u.Params, u.Memory, u.Services, k.runs = slices.Clone(k.params), u, r, append(k.runs, u)
	}
	u := k.runs[k.oldest]
	u.texture, u.region, k.oldest = r.Texture, region, (k.oldest+1)%maxRuns
	var f facts
	f.describe(&r.Texture)
	f.start -= r.Texture.Image.Address
	copy(u.Params, bytesOf(&f))
	u.slot.Begin(&u.Launch, 0, math.MaxUint64)
	return u
}

// Resolve implements simt.Memory.
func (u *run) Resolve(uint64) (simt.Region, bool) { return u.region, true }
