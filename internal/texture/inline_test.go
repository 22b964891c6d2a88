package texture

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/interp"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// rig runs one service of a warp, inlined. It is the launch's memory, and the services that are left.
type rig struct {
	memory        map[uint64][]byte // by multiples of somewhere
	args, results []simt.Lanes
}

const handle = 2 * somewhere

var errLeft = errors.New("it was left to the service")

func (r *rig) peek(address uint64) []byte {
	memory := r.memory[address&^(somewhere-1)]
	return memory[min(address%somewhere, uint64(len(memory))):]
}

func (r *rig) Resolve(address uint64) (simt.Region, bool) {
	start := address &^ (somewhere - 1)
	memory := r.memory[start]
	return simt.Region{Start: start, Size: uint64(len(memory)), Host: unsafe.Pointer(unsafe.SliceData(memory))}, memory != nil
}

func (r *rig) Serve(call *simt.Call) error {
	switch call.Instr.Name {
	case "arguments":
		copy(call.Results, r.args)
	case "results":
		r.results = slices.Clone(call.Args)
	default:
		return errLeft
	}
	return nil
}

// runInlined gives body a register with each of args, and returns the values of those that it returns.
func runInlined(t *testing.T, d Descriptor, texels []byte, args []simt.Lanes, body func(*ir.Builder, []ir.Value) []ir.Value) ([]simt.Lanes, error) {
	t.Helper()
	b := ir.NewBuilder(&ir.Func{Name: "test"})
	given := registers(b, len(args))
	b.Emit(ir.Instr{Op: ir.Service, Name: "arguments", Dst: given})
	b.Emit(ir.Instr{Op: ir.Service, Name: "results", Args: body(b, slices.Clone(given))})
	b.Emit(ir.Instr{Op: ir.Exit})
	ir.Normalize(b.Func)

	r, one := &rig{memory: map[uint64][]byte{somewhere: texels, handle: d.Bytes()}, args: args}, simt.Dim3{X: 1, Y: 1, Z: 1}
	l := &simt.Launch{Grid: one, Block: simt.Dim3{X: 32, Y: 1, Z: 1}, Cluster: one, Memory: r, Services: r}
	n := NewInliner(b.Func)
	styles, params := n.Bind(l, r.peek)
	l.Kernel, l.Params = n.Inline(styles), params
	if err := errors.Join(ir.Verify(l.Kernel), ir.VerifyNormal(l.Kernel)); err != nil || len(params) != int(l.Kernel.ParamSize) {
		t.Fatalf("%v, with %d bytes of parameters for %v", err, len(params), l.Kernel)
	}
	slot := interp.New(l.Kernel).NewSlot()
	slot.Begin(l, 0, 1)
	_, err := slot.Resume()
	if err != nil && !errors.Is(err, errLeft) {
		t.Fatalf("%+v: %v", d, err)
	}
	return r.results, err
}

func registers(b *ir.Builder, n int) []ir.Value { return (&emitter{Builder: b}).registers(n) }

func serve(b *ir.Builder, name string, aux uint32, results []ir.Value, args ...ir.Value) []ir.Value {
	b.Emit(ir.Instr{Op: ir.Service, Name: name, Aux: aux, Dst: results, Args: append([]ir.Value{b.Const(ir.B64, handle)}, args...)})
	return results
}

func TestInlinedLookupsAgreeWithTheReference(t *testing.T) {
	rng, done := rand.New(rand.NewPCG(4, 4)), map[Form]int{}
	for range 6000 {
		r, form := randomLookups(rng)
		queries, components := randomQueries(rng, form), 1+rng.IntN(4)
		got, left := runInlined(t, r.Texture, r.Memory, arguments(queries...), func(b *ir.Builder, given []ir.Value) []ir.Value {
			return serve(b, SampleService, uint32(form), registers(b, components), given...)
		})
		for lane := 0; left == nil && lane < 32; lane++ {
			want, _ := expect(r, queries[lane])
			for i := range components {
				if done[form]++; got[i][lane] != uint64(want[i]) {
					t.Fatalf("%+v in %+v gives %#x for %d, want %#x", queries[lane], r.Texture, got[i][lane], i, want)
				}
			}
		}
	}
	for _, form := range []Form{
		1, 2, 3, 2 | WithLayer, 1 | WithWholeCoordinates, 2 | Gathers, 2 | WithLevel, 3 | WithLevel,
		2 | WithOffset, 2 | WithCompare, 3 | WithDirection | WithLayer,
	} {
		if done[form] < 300 {
			t.Errorf("only %d components were inlined for form %#x", done[form], form)
		}
	}
}

func TestAKernelWithVeryManyLookupsIsNotInlined(t *testing.T) {
	for lookups, inlined := range map[int]bool{100: true, 1000: false} {
		b := ir.NewBuilder(&ir.Func{})
		for range lookups {
			serve(b, SampleService, 2, registers(b, 1), registers(b, 2)...)
		}
		b.Emit(ir.Instr{Op: ir.Exit})
		ir.Normalize(b.Func)
		if f := NewInliner(b.Func).Inline([]Style{{format: Format{Type: F32, Channels: 1}, options: FilterTexels}}); (f != nil) != inlined {
			t.Errorf("with %d lookups, inlined is %v", lookups, f != nil)
		}
	}
}

// randomPlaces returns a column, a row, a slice and four components. Only a few lanes are outside, or none.
func randomPlaces(rng *rand.Rand, m *Image, columns, step uint64) []simt.Lanes {
	args := make([]simt.Lanes, 7)
	for i := range 4 * 32 {
		args[3+i/32][i%32] = uint64([]uint32{word(randomFloat(rng)), rng.Uint32N(600) - 300}[rng.IntN(5)/4])
	}
	for axis, n := range [3]uint64{columns, uint64(m.Height), uint64(m.Depth * m.Layers)} {
		for lane := range 32 {
			args[axis][lane] = rng.Uint64N(n) * step
		}
		if rng.IntN(3) == 0 {
			args[axis][rng.IntN(32)] = uint64(uint32([]uint64{n, n + 1, math.MaxUint32, 1 << 31}[rng.IntN(4)] * step))
		}
		step = 1
	}
	return args
}

func locate(m *Image, x, y, slice int64, size uint64, clamp bool) (address uint64, inside bool) {
	places := m.Places(size)
	if clamp {
		x, y, slice = places.Clamp(x, y, slice)
	}
	return places.Locate(x, y, slice)
}

func sliceOf(m *Image, word uint64) int64 {
	if m.Depth > 1 {
		return int64(int32(word))
	}
	return int64(word)
}

func TestInlinedSurfaceAddressesAgreeWithLocate(t *testing.T) {
	rng, done := rand.New(rand.NewPCG(5, 5)), 0
	for range 2000 {
		r, _ := randomLookups(rng)
		m, size, boundary := &r.Texture.Image, uint64(1)<<rng.IntN(5), Boundary(rng.IntN(3))
		args := randomPlaces(rng, m, max(m.RowBytes()/size, 1), size)
		got, left := runInlined(t, Descriptor{Kind: SurfaceKind, Image: *m}, r.Memory, args, func(b *ir.Builder, at []ir.Value) []ir.Value {
			found := []ir.Value{b.Register(ir.B64), b.Register(ir.B32)}
			serve(b, AddressService, uint32(boundary), found, b.Op(ir.SExt, at[0]), at[1], at[2], b.Const(ir.B32, size))
			zero := b.Const(ir.B64, 0)
			return []ir.Value{b.Op(ir.Select, b.Op(ir.Ne, found[0], zero), found[0], zero), found[1]}
		})
		for lane := 0; left == nil && lane < 32; lane++ {
			want, inside := locate(m, int64(int32(args[0][lane])), int64(int32(args[1][lane])), sliceOf(m, args[2][lane]), size, boundary == Clamps)
			if done++; got[0][lane] != want || !inside && boundary == Traps || (got[1][lane] != 0) != m.Format.Type.IsSigned() {
				t.Fatalf("lane %d of %+v with boundary %d is at %#x, want %#x", lane, m, boundary, got[0][lane], want)
			}
		}
	}
	if done < 5000 {
		t.Errorf("only %d addresses were inlined", done)
	}
}

func TestInlinedStoresAgreeWithAppend(t *testing.T) {
	rng, done := rand.New(rand.NewPCG(6, 6)), 0
	for range 3000 {
		r, _ := randomLookups(rng)
		m, size, boundary := &r.Texture.Image, r.Texture.Image.Format.Size(), Boundary(rng.IntN(3))
		args, want := randomPlaces(rng, m, uint64(m.Width), 1), slices.Clone(r.Memory)
		_, left := runInlined(t, Descriptor{Kind: SurfaceKind, Image: *m}, r.Memory, args, func(b *ir.Builder, given []ir.Value) []ir.Value {
			return serve(b, StoreService, uint32(boundary), nil, given...)
		})
		if left != nil {
			continue
		}
		for lane := range 32 {
			arg := func(i int) uint32 { return uint32(args[i][lane]) }
			address, inside := locate(m, int64(int32(arg(0)))*int64(size), int64(int32(arg(1))), sliceOf(m, args[2][lane]), size, boundary == Clamps)
			if inside {
				copy(want[address-somewhere:], m.Format.Append(nil, Texel{arg(3), arg(4), arg(5), arg(6)}))
			} else if boundary == Traps {
				t.Fatalf("lane %d is outside %+v, and did not trap", lane, m)
			}
		}
		if done++; !bytes.Equal(r.Memory, want) {
			t.Fatalf("%+v with boundary %d holds %x, want %x", m, boundary, r.Memory, want)
		}
	}
	if done < 300 {
		t.Errorf("only %d stores were inlined", done)
	}
}
