// Package analysis sums a simulation's launches by kernel, and says what limited each.
package analysis

import (
	"cmp"
	"slices"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// Totals sums a run. It keeps a few words for each launch, and the rest once for each kernel.
type Totals struct {
	Model   *gpu.Model
	Kernels []*Kernel // after Finish, the longest first
	Spans   []Span    // after Finish, by process, device and start
	Time    Time      // after Finish

	byName map[[2]string]*Kernel
}

// Kernel is all the launches of one kernel.
type Kernel struct {
	Sum
	Name, Demangled, PTXFile string
	// Cases has its launches by what limited them, those that took the most time first.
	Cases []*Case
}

// Case is the launches of a kernel that had the same limit.
type Case struct {
	Sum
	Limit Limit
}

// NewTotals returns the totals of a run that has had no launch yet.
func NewTotals(m *gpu.Model) *Totals { return &Totals{Model: m, byName: map[[2]string]*Kernel{}} }

// AddLaunch counts a launch, which it may keep.
func (t *Totals) AddLaunch(launch *stats.Kernel) {
	key := [2]string{launch.Name, launch.PTXFile}
	k := t.byName[key]
	if k == nil {
		k = &Kernel{Name: launch.Name, Demangled: cmp.Or(launch.Demangled, launch.Name), PTXFile: launch.PTXFile}
		t.byName[key], t.Kernels = k, append(t.Kernels, k)
	}
	one := sumOf(launch, t.Model)
	limit := one.limit()
	i := slices.IndexFunc(k.Cases, func(c *Case) bool { return c.Limit == limit })
	if i < 0 {
		i, k.Cases = len(k.Cases), append(k.Cases, &Case{Limit: limit})
	}
	k.Cases[i].add(&one)
	t.Spans = append(t.Spans, Span{
		Place: launch.Place, Cycles: launch.Cycles,
		Kernel: k, Case: k.Cases[i], Launch: launch.Launch, Grid: launch.Grid, Block: launch.Block,
	})
}

// AddTransfer counts a copy or a fill.
func (t *Totals) AddTransfer(c *stats.Transfer) {
	t.Spans = append(t.Spans, Span{Place: c.Place, Cycles: c.Cycles, Kind: c.Kind, Bytes: c.Bytes})
}

// Finish works out what needs the whole run. It must be called once, after the last launch.
func (t *Totals) Finish() {
	t.splitTime()
	for _, k := range t.Kernels {
		slices.SortStableFunc(k.Cases, func(a, b *Case) int { return cmp.Compare(b.Cycles, a.Cycles) })
		for _, c := range k.Cases {
			// Empty SMs were another launch's.
			if (c.Limit == Imbalance || c.Limit == ShortBlocks) && c.overlaps() {
				c.Limit = OtherKernels
			}
			k.add(&c.Sum)
		}
	}
	slices.SortStableFunc(t.Kernels, func(a, b *Kernel) int { return cmp.Compare(b.Cycles, a.Cycles) })
}

// KernelCycles adds up the cycles of every launch. Launches that overlap each count in full.
func (t *Totals) KernelCycles() (cycles int64) {
	for _, k := range t.Kernels {
		cycles += k.Cycles
	}
	return cycles
}

// KernelSeconds returns the time in which any kernel ran, by which runs are compared.
func (t *Totals) KernelSeconds() float64 { return Seconds(t.Model, t.Time.Kernels) }

// Limit returns what limited the launches that took most of k's time.
func (k *Kernel) Limit() Limit { return k.Cases[0].Limit }

// LimitOf returns what limited one launch, taken alone.
func LimitOf(launch *stats.Kernel, m *gpu.Model) Limit {
	one := sumOf(launch, m)
	return one.limit()
}
