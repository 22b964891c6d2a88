package ir

import (
	"slices"
	"strings"
	"testing"
)

func TestPassesKeepMeaningAndInstructionCounts(t *testing.T) {
	for seed := range uint64(600) {
		f := randomKernel(seed)
		want := evaluate(f, nil, referenceSteps)
		if seed%2 == 0 {
			Simplify(f)
		}
		text := mustNormalize(t, f).String()
		if got := checkSame(t, want, f); !hasPrefix(got.origins, want.origins) {
			t.Fatalf("ran PTX lines %v, want %v:\n%s", got.origins[:min(len(got.origins), len(want.origins))], want.origins, f)
		}
		if again := mustNormalize(t, f).String(); again != text {
			t.Fatalf("normalising again changed\n%s\nto\n%s", text, again)
		}
	}
}

func TestNormalizeOrdersBlocks(t *testing.T) {
	// Each block is known by the number of the symbol that it reads.
	f := mustNormalize(t, mustParse(t, `
		  %s = symbol.0
		  branch %p, head, done
		done:
		  %s = symbol.6
		  exit
		broke:
		  %s = symbol.5
		  jump done
		head:
		  %s = symbol.1
		  branch %p, right, left
		left:
		  %s = symbol.2
		  branch %p, head, broke
		tail:
		  %s = symbol.4
		  jump head
		right:
		  %s = symbol.3
		  branch %p, head, tail`))
	var order []uint32
	for _, b := range f.Blocks {
		if b.Instrs[0].Op == Symbol {
			order = append(order, b.Instrs[0].Aux)
		}
	}
	if !slices.IsSorted(order) || len(order) != 7 {
		t.Errorf("order %v in:\n%s", order, f)
	}
	if loop := Loops(f)[3]; loop == nil || *loop != (Loop{Header: 2, Latch: 6}) {
		t.Errorf("loop %+v in:\n%s", loop, f)
	}
	if got, want := Dominators(f), []int{-1, 0, 1, 2, 2, 4, 2, 3, 0, 8}; !slices.Equal(got, want) {
		t.Errorf("dominators %v, want %v", got, want)
	}
}

func TestYield(t *testing.T) {
	const atomic, volatile = "%x = atomic.exchange.global.4 %a, 1;", "%x = load.global.4.relaxed.system %a;"
	for name, c := range map[string]struct {
		body   string // sets %again
		yields int
	}{
		"volatile":           {volatile + "%again = eq %x, 0", 1},
		"atomic":             {atomic + "%again = eq %x, 0", 1},
		"service":            {`%x = service "clock"; %again = eq %x, 0`, 1},
		"weak":               {"%x = load.global.4 %a; %again = eq %x, 0", 0},
		"weak with a fence":  {"%x = load.global.4 %a; fence; %again = eq %x, 0", 1},
		"local with a fence": {"%x = load.local.4 0; fence; %again = eq %x, 0", 0},
		"counted":            {atomic + "%p = eq %x, 0; branch %p, a, b; a:; fence; jump b; b:; %i = add %i, 1; %again = ltu %i, 9", 0},
		"flag":               {atomic + "%p = eq %x, 0; branch %p, a, b; a:; %again = move false; jump b; b:", 1},
		"guarded exit":       {atomic + "%p = eq %x, 0; branch %p, a, loop; a:", 1},
		"through local":      {volatile + "store.generic.4 %b, %x; %y = load.local.4 0; %again = eq %y, 0", 1},
		"through shared":     {volatile + "store.shared.4 0, %x; barrier; %y = load.shared.4 0; %again = eq %y, 0", 1},
		"through a vote":     {volatile + "%p = eq %x, 0; %y = ballot %p, -1; %again = ne %y, 0", 1},
		"inner only":         {"jump a; a:;" + atomic + "%p = eq %x, 0; branch %p, a, b; b:; %i = add %i, 1; %again = ltu %i, 9", 1},
		"inner trip count":   {"jump a; a:; %i = add %i, 1;" + atomic + "%p = eq %x, 0; branch %p, a, b; b:; %again = ltu %i, 9", 2},
		"limit loaded again": {atomic + "%n = load.global.4 %b; %i = add %i, 1; %again = lts %i, %n", 0},
		"down to a limit":    {atomic + "%n = load.global.4 %b; %j = add %i, -1; %again = lts %n, %j; %i = move %j", 0},
		"away from a limit":  {atomic + "%n = load.global.4 %b; %i = add %i, 1; %again = lts %n, %i", 1},
		"limit of two loads": {atomic + "%m = load.global.4 %a; %n = load.global.4 %b; %n2 = add %m, %n; %i = add %i, 1; %again = lts %i, %n2", 0},
		"limit put off":      {"fence; %x = load.global.4 %a; %n = add %n, %x; %i = add %i, 1; %again = lts %i, %n", 1},
		"limit kept ahead":   {"fence; %x = load.global.4 %a; %i = add %i, 1; %n = add %i, %x; %again = lts %i, %n", 1},
		"volatile limit":     {volatile + "%i = add %i, 1; %again = lts %i, %x", 1},
		"counted at times":   {"%n = load.global.4 %b; fence; %p = eq %n, 0; branch %p, a, b; a:; %i = add %i, 1; jump b; b:; %again = lts %i, %n", 1},
		"limit and flag":     {"%n = load.global.4 %b; fence; %p = eq %n, 0; branch %p, done, b; b:; %i = add %i, 1; %again = lts %i, %n", 1},
		"endless":            {volatile + "jump loop; never:", 1},
	} {
		f := mustParse(t, strings.ReplaceAll("loop:;"+c.body+"; branch %again, loop, done; done:; exit", ";", "\n"))
		if got := countOps(mustNormalize(t, mustNormalize(t, f)), Yield); got != c.yields {
			t.Errorf("%s: %d yields, want %d:\n%s", name, got, c.yields, f)
		}
	}
}

func TestBarrierZeroHasOneForm(t *testing.T) {
	for id, waits := range map[string]int{"0": 2, "%id": 2, "3": 0} {
		f := mustNormalize(t, mustParse(t, "barrier\n%n = barrier %p\n%t = barrierarrive "+id+", 64, false\nexit"))
		if countOps(f, BarrierWait) != waits || countOps(f, Barrier) != 2-waits {
			t.Errorf("with barrier %s:\n%s", id, f)
		}
	}
}

func TestVerifyNormalRefuses(t *testing.T) {
	for want, text := range map[string]string{
		"exit is not alone": "fence; exit",
		"unreachable":       "trap; a:; trap",
		"not merged":        "jump a; a:; trap",
		"preheader":         "branch %p, a, b; a:; jump a; b:; exit",
		"past its header":   "branch %p, a, b; a:; branch %p, b, c; b:; jump a; c:; exit",
		"apart":             "branch %p, a, b; a:; branch %p, c, d; b:; trap; c:; trap; d:; trap",
		"does not yield":    `jump a; a:; %p:pred = service "poll"; branch %p, a, b; b:; exit`,
	} {
		err := VerifyNormal(mustParse(t, strings.ReplaceAll(text, ";", "\n")))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestLivenessAgreesWithSearch(t *testing.T) {
	for seed := range uint64(40) {
		f := mustNormalize(t, randomKernel(seed))
		live := NewLiveness(f)
		for n, b := range f.Blocks {
			for _, i := range []int{0, len(b.Instrs) / 2} {
				var want []Value
				for v, info := range f.Values {
					if !info.Const && mayRead(b, i, Value(v), map[*Block]bool{}) {
						want = append(want, Value(v))
					}
				}
				if got := live.At(Point{int32(n), int32(i)}); !slices.Equal(got, want) || i == 0 && !slices.Equal(live.In(n), want) {
					t.Fatalf("block %d, operation %d: live %v (in %v), want %v:\n%s", n, i, got, live.In(n), want, f)
				}
			}
		}
	}
}

func mayRead(b *Block, from int, v Value, seen map[*Block]bool) bool {
	for _, in := range b.Instrs[from:] {
		if read := slices.Contains(in.Args, v); read || slices.Contains(in.Dst, v) {
			return read
		}
	}
	return slices.ContainsFunc(b.Succs, func(s *Block) bool {
		fresh := !seen[s]
		seen[s] = true
		return fresh && mayRead(s, 0, v, seen)
	})
}

func TestSimplify(t *testing.T) {
	f := mustParse(t, `
		origin "a" 1
		origin "b" 2
		origin "c" 3
		%0, %1 = load.shared.4 0 @0
		%2 = move %0 @0
		%3 = move %1 @0
		%4 = move 3 @1
		%5 = mul %4, 2 @1
		%6 = add %2, %5 @1
		%7 = mul %3, %3 @2
		store.shared.4 0, %6, %3
		exit`)
	Simplify(f)
	_, got, _ := strings.Cut(f.String(), "b0:\n")
	const want = `  %2:b32, %3:b32 = load.shared.4 0 @0
  %6:b32 = add %2, 6 @1
  %7:b32 = move 0 @2
  store.shared.4 0, %6, %3
  exit
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

// BenchmarkPasses runs a kernel of 10,000 blocks and 200,000 operations through every pass.
func BenchmarkPasses(bench *testing.B) {
	b := NewBuilder(&Func{})
	x := b.Register(B32)
	work := func() Value {
		for range 20 {
			b.Move(x, b.Op(Add, x, x))
		}
		return b.Op(Eq, x, b.Define(B32, Instr{Op: Service, Name: "clock"}))
	}
	for range 1667 {
		b.If(work(), func() { b.Emit(Instr{Op: Return}) })
		b.If(work(), func() { b.Repeat(work) })
	}
	b.Emit(Instr{Op: Return})
	for bench.Loop() {
		f, err := Flatten(b.Func, nil)
		if err != nil {
			bench.Fatal(err)
		}
		Simplify(f)
		Normalize(f)
		NewLiveness(f)
	}
}
