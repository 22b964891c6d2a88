package sm

import (
	"testing"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/machine"
)

// One warp spins, taking the memory pipeline whenever that is free, which is the only one that the other warp can use.
func TestASpinningWarpDoesNotShutOutAnotherWhateverItsPeriod(t *testing.T) {
	for name, scheduler := range Schedulers {
		for period := int64(2); period <= 16; period++ {
			var m gpu.Model
			m.Issue.ActiveWarps = 1
			var p Partition
			p.init(&m, 0, 2, scheduler(&m))
			spinner, holder := p.add(1, true), p.add(2, false)
			p.offer(holder, machine.Global, 1)
			for now := int64(0); ; now++ {
				unit := machine.Control
				if now%period == 0 {
					unit = machine.Global
				}
				p.offer(spinner, unit, now)
				if p.choose(now) == holder {
					break
				}
				if p.wants[unit] &^= spinner.bit; unit == machine.Global {
					p.hold(unit, now+period)
				}
				if now > starved+2*fairnessPeriod {
					t.Fatalf("%s: a loop of %d instructions has starved the other warp", name, period)
				}
			}
		}
	}
}
