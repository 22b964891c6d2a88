package simt

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// Describe says in one line where the warps of a kernel are. Warps and blocks that are at the same place are folded.
func Describe(kernel *ir.Func, positions []Position) string {
	const maxPlaces = 8
	places := fold(kernel, positions)
	var parts []string
	for _, p := range places[:min(len(places), maxPlaces)] {
		parts = append(parts, p.String())
	}
	if len(places) > maxPlaces {
		parts = append(parts, fmt.Sprintf("and %d more places", len(places)-maxPlaces))
	}
	return strings.Join(parts, "; ")
}

// NewDeadlock returns the fault of a launch whose warps wait for one another at positions.
func NewDeadlock(kernel *ir.Func, positions []Position) *Fault {
	f := &Fault{Kind: Deadlock, Kernel: kernel.Name, Detail: Describe(kernel, positions)}
	if len(positions) > 0 {
		f.Block = positions[0].Block
	}
	return f
}

// place is the same lanes of the same warps of some blocks, at one line.
type place struct {
	spot
	warps  uint32
	blocks []Dim3
}

type spot struct {
	where string
	lanes uint32
}

func fold(kernel *ir.Func, positions []Position) []place {
	type blockSpot struct {
		block Dim3
		spot
	}
	var order []blockSpot
	warps := map[blockSpot]uint32{}
	for _, p := range positions {
		key := blockSpot{p.Block, spot{kernel.Where(p.At), p.Lanes}}
		if warps[key] == 0 {
			order = append(order, key)
		}
		warps[key] |= 1 << p.Warp
	}
	var places []place
	for _, key := range order {
		i := slices.IndexFunc(places, func(p place) bool { return p.spot == key.spot && p.warps == warps[key] })
		if i < 0 {
			i, places = len(places), append(places, place{spot: key.spot, warps: warps[key]})
		}
		places[i].blocks = append(places[i].blocks, key.block)
	}
	return places
}

func (p place) String() string {
	s := fmt.Sprintf("block %v", p.blocks[0])
	if len(p.blocks) > 1 {
		s += fmt.Sprintf(" and %d more", len(p.blocks)-1)
	}
	s += ", " + ranges("warp", p.warps)
	if p.lanes != AllLanes {
		s += ", " + ranges("lane", p.lanes)
	}
	return s + " at " + p.where
}

// ranges names the bits of a mask, as in "warps 0-3,7".
func ranges(noun string, mask uint32) string {
	var runs []string
	for first := range EachLane(mask &^ (mask << 1)) {
		last := first + FirstLane((mask&^(mask>>1))>>first)
		if last == first {
			runs = append(runs, fmt.Sprint(first))
		} else {
			runs = append(runs, fmt.Sprintf("%d-%d", first, last))
		}
	}
	if mask&(mask-1) != 0 {
		noun += "s"
	}
	return noun + " " + strings.Join(runs, ",")
}

// Printable keeps a user's text from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
