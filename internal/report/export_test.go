package report

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/heddle-gpu/heddle/internal/timing/results"
)

func TestProfileAddsUpToTheCycles(t *testing.T) {
	var out bytes.Buffer
	check(t, WriteProfile(&out, summarize(t, released)))
	p, err := pprof.Parse(&out)
	check(t, err)
	cycles, instructions := map[string]int64{}, map[int64]int64{}
	for _, s := range p.Sample {
		root := s.Location[len(s.Location)-1].Line[0]
		if cycles[root.Function.Name] += s.Value[0]; root.Function.Filename == "/src/scale.cu" && root.Function.Name == "scale" {
			instructions[root.Line] += s.Value[1]
		}
	}
	// Each of 1,281 warps runs four instructions of line 3, and seven of line 4.
	if p.DefaultSampleType != "cycles" || cycles["scale"] != 8591 || cycles["nothing"] != 2859 || instructions[3] != 4*1281 || instructions[4] != 7*1281 {
		t.Errorf("got %v and %v in\n%v", cycles, instructions, p)
	}
}

// Perfetto does not support slices of one thread that overlap without nesting.
func TestTraceHasNoOverlapInAThread(t *testing.T) {
	s := summarize(t, variant(t, t.TempDir(), func(f *results.File) {
		f.Kernels[1].Stream, f.Kernels[1].Start, f.Kernels[1].Demangled = f.Kernels[0].Stream, f.Kernels[0].Start+f.Kernels[0].Cycles-10, hostile
	}))
	var out bytes.Buffer
	check(t, WriteTrace(&out, s.Totals))
	var trace struct {
		TraceEvents []struct {
			Name, Ph string
			Pid, Tid int
			Ts, Dur  float64
		}
	}
	check(t, json.Unmarshal(out.Bytes(), &trace))
	ends, lengths := map[int]float64{}, map[string]float64{}
	for _, e := range trace.TraceEvents {
		if e.Ph != "X" {
			continue
		}
		if e.Ts < ends[e.Tid]-1e-9 {
			t.Errorf("%+v starts before %v", e, ends[e.Tid])
		}
		ends[e.Tid], lengths[e.Name] = e.Ts+e.Dur, lengths[e.Name]+e.Dur
	}
	if len(lengths) != 4 || len(ends) != 2 || math.Abs(lengths["scale"]-8591.0/1530) > 0.003 || math.Abs(lengths[hostile]-2859.0/1530) > 0.002 {
		t.Errorf("got %v in %d threads", lengths, len(ends))
	}
}
