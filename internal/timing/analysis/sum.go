package analysis

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

const warpSize = 32

// Sum is one or more launches of a kernel, added up.
type Sum struct {
	Model    *gpu.Model
	Launches int
	Partial  int // of those
	Cycles   int64
	Counters stats.Counters
	Lines    []stats.Line
	// Longest stands for the launches in what cannot be added: their shape, resources and samples.
	Longest *stats.Kernel

	blocks    float64
	occupancy float64 // achieved, times cycles
	tail      int64   // the last cycles, in which few warps were left
	drain     int64   // and those of them in which none was
	overlap   int64   // the cycles in which another launch ran too
	lineIndex map[lineKey]int
}

type lineKey struct {
	ptxLine int
	stats.Position
}

func sumOf(k *stats.Kernel, m *gpu.Model) Sum {
	s := Sum{
		Model: m, Launches: 1, Cycles: k.Cycles, Counters: k.Counters, Lines: k.Lines, Longest: k,
		blocks: volume(k.Grid), occupancy: k.Occupancy.Achieved * float64(k.Cycles),
	}
	if k.Partial != "" {
		s.Partial = 1
	}
	most := 0
	for _, sample := range k.Samples {
		most = max(most, sample.Warps)
	}
	// A sample has the warps at its end, so an interval is in the tail only if the one before it ended so.
	for _, sample := range slices.Backward(k.Samples) {
		if most == 0 || sample.Warps > most/4 {
			break
		}
		if s.tail = k.Cycles - sample.Cycle; sample.Warps == 0 {
			s.drain = s.tail
		}
	}
	return s
}

func volume(d [3]uint32) float64 { return float64(d[0]) * float64(d[1]) * float64(d[2]) }

func (s *Sum) add(other *Sum) {
	if s.Longest == nil {
		s.Model, s.Longest, s.lineIndex = other.Model, other.Longest, map[lineKey]int{}
	} else if other.Longest.Cycles > s.Longest.Cycles {
		s.Longest = other.Longest
	}
	s.Launches, s.Partial, s.Cycles = s.Launches+other.Launches, s.Partial+other.Partial, s.Cycles+other.Cycles
	s.blocks, s.occupancy = s.blocks+other.blocks, s.occupancy+other.occupancy
	s.tail, s.drain, s.overlap = s.tail+other.tail, s.drain+other.drain, s.overlap+other.overlap
	s.Counters.Add(&other.Counters)
	for i := range other.Lines {
		line := &other.Lines[i]
		key := lineKey{line.PTXLine, line.Position}
		if n, ok := s.lineIndex[key]; ok {
			s.Lines[n].Counters.Add(&line.Counters)
		} else {
			s.lineIndex[key], s.Lines = len(s.Lines), append(s.Lines, *line)
		}
	}
}

// Partitions returns the issue slots that a GPU has in each cycle.
func Partitions(m *gpu.Model) int64 { return int64(m.SM.Count * m.SM.Partitions) }

// Seconds converts SM cycles.
func Seconds(m *gpu.Model, cycles int64) float64 {
	return float64(cycles) / (float64(m.SM.ClockMHz) * 1e6)
}

// Seconds returns the time of all the launches.
func (s *Sum) Seconds() float64 { return Seconds(s.Model, s.Cycles) }

// Setup returns the cycles before the first block of each launch.
func (s *Sum) Setup() int64 { return s.Counters[stats.StallLaunch] / Partitions(s.Model) }

// Running returns the cycles after setup, and at least one. Rates and shares of a peak are over these.
func (s *Sum) Running() int64 { return max(s.Cycles-s.Setup(), 1) }

// PerSecond returns the rate of so many events after setup.
func (s *Sum) PerSecond(n int64) float64 { return float64(n) / Seconds(s.Model, s.Running()) }

// Occupancy returns the achieved occupancy.
func (s *Sum) Occupancy() float64 { return s.occupancy / float64(max(s.Cycles, 1)) }

// Derived returns the rates, stalls and utilization that stats.json would give one launch with these counts.
func (s *Sum) Derived() *stats.Kernel { return derive(s.Model, s.Cycles, &s.Counters) }

func derive(m *gpu.Model, cycles int64, c *stats.Counters) *stats.Kernel {
	k := &stats.Kernel{Cycles: cycles, Counters: *c}
	k.Derive(m)
	return k
}

// Blocks returns the size of the longest launch's grid.
func (s *Sum) Blocks() int64 { return int64(min(volume(s.Longest.Grid), 1<<62)) }

// BlockWarps returns the warps in a block of the longest launch.
func (s *Sum) BlockWarps() int64 { return (int64(volume(s.Longest.Block)) + warpSize - 1) / warpSize }

// Waves returns how many times the longest launch's grid fills the GPU.
func (s *Sum) Waves() float64 {
	return stats.Ratio(s.Blocks(), int64(s.Longest.Occupancy.BlocksPerSM*s.Model.SM.Count))
}

func (s *Sum) overlaps() bool { return 3*s.overlap >= s.Cycles && s.overlap > 0 }

// Cost returns the issue slots that instructions used, and those that went unused while they waited.
func Cost(c *stats.Counters) (slots int64) {
	for _, n := range c[:stats.StallLaunch] {
		slots += n
	}
	return slots
}

// measure is a quantity that follows from the counters of one instruction.
type measure func(*stats.Line) int64

func counted(counters ...stats.Counter) measure {
	return func(line *stats.Line) (n int64) {
		for _, c := range counters {
			n += line.Counters[c]
		}
		return n
	}
}

func (s *Sum) total(of measure) (n int64) {
	for i := range s.Lines {
		n += of(&s.Lines[i])
	}
	return n
}

// where names the line that has the most of something, and its share, as in " (93% of them at app.cu:12)".
func (s *Sum) where(what string, of measure) string {
	byPlace := map[stats.Position]int64{}
	var best stats.Position
	for i := range s.Lines {
		line := &s.Lines[i]
		place := line.Position
		if place.Line == 0 {
			place = stats.Position{Line: line.PTXLine}
		}
		if byPlace[place] += of(line); byPlace[place] > byPlace[best] {
			best = place
		}
	}
	if best.Line == 0 {
		return ""
	}
	name := fmt.Sprintf("%s:%d", filepath.Base(best.File), best.Line)
	if best.File == "" {
		name = fmt.Sprint("PTX line ", best.Line)
	}
	if share := Percent(stats.Ratio(byPlace[best], s.total(of))); share != "100%" {
		return fmt.Sprintf(" (%s of %s at %s)", share, what, name)
	}
	return " (at " + name + ")"
}
