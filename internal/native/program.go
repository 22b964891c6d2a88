package native

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/native/object"
)

// Program is a compiled kernel. It is a simt.Program, for launches with the block shape that it was compiled for.
type Program struct {
	kernel  *ir.Func
	image   *object.Image
	entry   unsafe.Pointer
	needs   abi.Needs
	sites   []uint64     // in the image
	anchors []abi.Anchor // likewise
	// splitBarriers says that the simt.Block keeps barriers, so that it must be reset for each block.
	splitBarriers bool

	// These serve the rare block that is handed to the interpreter.
	interpreter func() *interp.Program
	liveness    func() *ir.Liveness
	evictions   atomic.Uint32
}

func load(kernel *ir.Func, code []byte) (*Program, error) {
	image, err := object.Load(code)
	if err != nil {
		return nil, err
	}
	entry, needs, sites := image.Symbol(abi.EntrySymbol), (*abi.Needs)(image.Symbol(abi.NeedsSymbol)), image.Symbol(abi.SitesSymbol)
	anchors := (*abi.Anchor)(image.Symbol(abi.AnchorsSymbol))
	if entry == nil || needs == nil || sites == nil || anchors == nil {
		image.Close()
		return nil, errors.New("compiled code has no entry point")
	}
	return &Program{
		kernel: kernel, image: image, entry: entry, needs: *needs,
		sites: unsafe.Slice((*uint64)(sites), needs.Sites), anchors: unsafe.Slice(anchors, needs.Anchors),
		splitBarriers: slices.ContainsFunc(kernel.Blocks, func(b *ir.Block) bool {
			return slices.ContainsFunc(b.Instrs, func(in ir.Instr) bool { return in.Op == ir.BarrierArrive })
		}),
		interpreter: sync.OnceValue(func() *interp.Program { return interp.New(kernel) }),
		liveness:    sync.OnceValue(func() *ir.Liveness { return ir.NewLiveness(kernel) }),
	}, nil
}

// Close frees the code. No slot of p may run afterwards.
func (p *Program) Close() { p.image.Close() }
