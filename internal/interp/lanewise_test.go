package interp

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/enginetest"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/irgen"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// forms returns a function of one operation for each way to type and round op.
func forms(op ir.Op) []*ir.Func {
	var all []*ir.Func
	seen := map[string]bool{}
	for _, n := range []ir.Type{ir.Pred, ir.B32, ir.B64} {
		for _, m := range []ir.Type{ir.B32, ir.B64} {
			for round := range ir.Up + 1 {
				types := map[rune]ir.Type{'p': ir.Pred, 'w': ir.B32, 'd': ir.B64, 'x': n, 'n': max(n, ir.B32), 'm': m}
				b := ir.NewBuilder(&ir.Func{})
				var values []ir.Value
				for _, letter := range strings.Replace(op.Info().Signature, ":", "", 1) {
					values = append(values, b.Register(types[letter]))
				}
				b.Emit(ir.Instr{Op: op, Round: round, Dst: values[:1], Args: values[1:]})
				b.Emit(ir.Instr{Op: ir.Exit})
				if text := b.Func.String(); !seen[text] && (round == ir.Nearest || op.Is(ir.Rounds)) {
					seen[text], all = true, append(all, b.Func)
				}
			}
		}
	}
	return all
}

// operand returns a value that is likely to lie on an edge, whether it is taken as an integer or a float.
func operand(r *rand.Rand, t ir.Type) uint64 {
	if t == ir.Pred {
		return r.Uint64N(2)
	}
	f := formats[t]
	pick := func(choices ...uint64) uint64 { return choices[r.IntN(len(choices))] }
	one, top := f.nearest(1)>>f.fraction, f.infinity()>>f.fraction
	exponent := pick(0, 0, 1, top, top-1, one, one, one/2, one+one/2, one-30+r.Uint64N(96), one-30+r.Uint64N(96), r.Uint64N(top))
	place := uint64(1) << r.IntN(f.fraction)
	fraction := pick(0, 0, 1, math.MaxUint64, place, -place, place+1, r.Uint64N(70), r.Uint64(), r.Uint64()&-place)
	return pick(0, f.sign()) | exponent<<f.fraction | fraction&(1<<f.fraction-1)
}

// operands sometimes makes the last operand cancel the others, or sit at their last place.
func operands(r *rand.Rand, f *ir.Func, in *ir.Instr) []uint64 {
	var args []uint64
	for _, v := range in.Args {
		args = append(args, operand(r, f.TypeOf(v)))
	}
	last := len(args) - 1
	t := f.TypeOf(in.Args[last])
	if last == 0 || t != f.TypeOf(in.Args[0]) || t == ir.Pred || r.IntN(3) > 0 {
		return args
	}
	x := formats[t].decode(args[0])
	if last == 2 {
		x *= formats[t].decode(args[1])
	}
	scale := []float64{1, -1, -1, 0x1p24, 0x1p-24, 0x1p-60, -0x1p53}[r.IntN(7)]
	args[last] = (formats[t].nearest(x*scale) + r.Uint64N(3) - 1) & t.Mask()
	return args
}

// apply runs a function from forms in the lanes of mask, while the others wait with marker in the result.
func apply(t *testing.T, s *Slot, mask uint32, args []simt.Lanes) (result simt.Lanes) {
	t.Helper()
	in := s.program.f.At(ir.Point{})
	s.warps[0].reset(0)
	s.Place(0, ^mask, ir.Point{Instr: 1}, in.Dst, []simt.Lanes{perLane(func(int) uint64 { return marker })})
	s.Place(0, mask, ir.Point{}, in.Args, args)
	if _, err := s.Step(0); err != nil {
		t.Fatal(err)
	}
	s.Read(0, in.Dst[0], &result)
	return result
}

const marker = 1

func perLane(value func(lane int) uint64) (values simt.Lanes) {
	for lane := range values {
		values[lane] = value(lane)
	}
	return values
}

func adopt(p *Program) *Slot {
	var block simt.Block
	block.Reset(newLaunch(p.f, simt.WarpSize), simt.Dim3{})
	return p.Adopt(&block)
}

func TestEveryLanewiseOperation(t *testing.T) {
	for _, op := range ir.Ops() {
		if op.Is(ir.Pure) && op != ir.Special && op != ir.Symbol {
			for _, f := range forms(op) {
				checkForm(t, f)
			}
		}
	}
}

func checkForm(t *testing.T, f *ir.Func) {
	in, r := f.At(ir.Point{}), rand.New(rand.NewPCG(1, 1))
	slots := []*Slot{adopt(decode(f, false)), adopt(New(f))}
	for trial := range 100 {
		mask := []uint32{simt.AllLanes, r.Uint32() | 1}[trial%2]
		args := make([]simt.Lanes, len(in.Args))
		want := perLane(func(lane int) uint64 {
			if mask>>lane&1 == 0 {
				return marker
			}
			values := operands(r, f, in)
			for i, x := range values {
				args[i][lane] = x
			}
			return reference(in, operandType(f, in), f.TypeOf(in.Dst[0]), values)
		})
		for i, s := range slots {
			for lane, got := range apply(t, s, mask, args) {
				if got != want[lane] {
					t.Errorf("%v: slot %d, lane %d gives %#x, want %#x, for", f, i, lane, got, want[lane])
					for _, arg := range args {
						t.Logf("%#x", arg[lane])
					}
					return
				}
			}
		}
	}
}

// The product is just off a tie of the binary32 sum, by less than a binary64 can hold.
func TestFMARoundsOnce(t *testing.T) {
	f := forms(ir.FMA)[0]
	bitsOf := func(x float32) simt.Lanes { return perLane(func(int) uint64 { return uint64(math.Float32bits(x)) }) }
	for _, p := range []*Program{decode(f, false), New(f)} {
		args := []simt.Lanes{bitsOf(1 + 0x1p-23), bitsOf(1 - 0x1p-23), bitsOf(0x1p24 + 2)}
		if got := apply(t, adopt(p), simt.AllLanes, args); got != args[2] {
			t.Errorf("got %#x, want %#x", got[0], args[2][0])
		}
	}
}

func TestEveryHalfConverts(t *testing.T) {
	widen, narrow := forms(ir.HalfToF)[0], forms(ir.FToHalf)[0]
	inBothModes(t, func(t *testing.T, decode decoder) {
		up, down := adopt(decode(widen)), adopt(decode(narrow))
		for first := 0; first < 1<<16; first += simt.WarpSize {
			halves := perLane(func(lane int) uint64 { return uint64(first + lane) })
			floats := apply(t, up, simt.AllLanes, []simt.Lanes{halves})
			for lane, back := range apply(t, down, simt.AllLanes, []simt.Lanes{floats}) {
				half, x := halves[lane], binary16.decode(halves[lane])
				want := uint64(math.Float32bits(float32(x)))
				if math.IsNaN(x) {
					half, want = ir.NaN16, ir.NaN32
				}
				if floats[lane] != want || back != half {
					t.Fatalf("%#x widens to %#x and narrows to %#x", halves[lane], floats[lane], back)
				}
			}
		}
	})
}

func TestVectorsAndStepsAgreeWithGo(t *testing.T) {
	cases := irgen.Operations()
	for seed := range uint64(150) {
		cases = append(cases, irgen.Kernel(seed), irgen.Products(seed))
	}
	for _, c := range cases {
		portable := decode(c.Func, false)
		for _, p := range []simt.Program{New(c.Func), observed{New(c.Func)}} {
			if err := enginetest.Compare(p, portable, c); err != nil {
				t.Errorf("%s as a %T: %v", c.Func.Name, p, err)
			}
		}
	}
}

// observed is a program whose slots go a step at a time.
type observed struct{ *Program }

func (p observed) NewSlot() simt.Slot {
	s := p.Slot()
	s.Observe(observerFunc(func(*Record) {}))
	return s
}

type observerFunc func(*Record)

func (f observerFunc) Observe(r *Record) { f(r) }
