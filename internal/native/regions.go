package native

import (
	"encoding/binary"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// renewRegions readies the cached regions for a launch. They last for one, but the next mostly wants the same ones.
func (s *slot) renewRegions(l *simt.Launch) {
	for i, old := range s.regions {
		s.regions[i] = abi.Region{}
		if old.Size == 0 || simt.SpaceOf(old.Start) != ir.Global {
			continue
		}
		if region, ok := l.Memory.Resolve(old.Start); ok && !region.ReadOnly {
			s.regions[i] = toABI(region)
		}
	}
	s.setRanges(func(int) bool { return true })
}

func (s *slot) cacheRegion(i int, region simt.Region) {
	s.regions[i] = toABI(region)
	s.setRanges(func(other int) bool { return other == i })
}

func toABI(r simt.Region) abi.Region {
	return abi.Region{Start: r.Start, Size: r.Size, Host: uint64(uintptr(r.Host))}
}

// setRanges works out which indexes each anchor allows, where its region has changed.
func (s *slot) setRanges(changed func(region int) bool) {
	for i := range s.program.anchors {
		a := &s.program.anchors[i]
		if !changed(int(a.Region)) {
			continue
		}
		var array uint64
		switch a.Kind {
		case abi.Addresses:
			array = uint64(-a.Phase)
		case abi.InParam:
			array = binary.LittleEndian.Uint64(s.params[a.Source:])
		case abi.InSymbol:
			array = s.block.Launch.Symbols[a.Source]
		}
		r := &s.ranges[i]
		if a.Region == abi.Prefetched {
			*r = prefetchRange(s.block.Launch.Memory, array)
		} else if *r = rangeOf(a, array, s.regions[a.Region]); a.Kind == abi.Addresses {
			r.Least = array + r.Least*uint64(a.Scale)
		}
	}
}

// staysCached is the size of the largest array that a CPU's cache keeps while other arrays stream past.
const staysCached = 4 << 20

func prefetchRange(memory simt.Memory, array uint64) abi.Range {
	region, ok := memory.Resolve(array)
	if sizes, known := memory.(simt.Sizes); !ok || known && sizes.SizeFrom(array) <= staysCached {
		return abi.Range{}
	}
	return abi.Range{Count: 1, Host: toABI(region).Host + array - region.Start}
}

func rangeOf(a *abi.Anchor, array uint64, region abi.Region) abi.Range {
	at := int64(array - region.Start)
	if min(at, a.First, a.End) < -abi.Reach || max(at, a.First, a.End) > abi.Reach || (array+uint64(a.Phase))&uint64(a.Align-1) != 0 {
		return abi.Range{}
	}
	least := max(-floorDivide(at+a.First, a.Scale), a.Least)
	greatest := min(floorDivide(int64(region.Size)-at-a.End, a.Scale), a.Most)
	if a.FromZero != 0 && least != 0 {
		return abi.Range{}
	}
	return abi.Range{Least: uint64(least), Count: uint64(max(greatest-least+1, 0)), Host: region.Host + uint64(at+least*a.Scale)}
}

func floorDivide(n, by int64) int64 {
	sign := n >> 63
	return (n^sign)/by ^ sign
}
