package report

import (
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/results"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// message is an encoded message of pprof's profile.proto. That project's own package would compile regular expressions
// at every start of the command.
type message []byte

// numbers returns a message whose fields, from the first, are these.
func numbers(values ...int64) (m message) {
	for i, value := range values {
		m = m.number(protowire.Number(i+1), value)
	}
	return m
}

func (m message) number(field protowire.Number, value int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// The fields of Profile, and those of its parts that numbers does not fill.
const (
	profileSampleType, profileSample, profileMapping, profileLocation, profileFunction, profileString = 1, 2, 3, 4, 5, 6
	profileDefaultType                                                                                = 14

	sampleLocation, sampleValue                = 1, 2
	locationLine                               = 4
	mappingFile, mappingHasFunctions           = 5, 7
	mappingHasFileNames, mappingHasLineNumbers = 8, 9
)

type profile struct {
	message
	strings   map[string]int64
	functions map[[2]string]int64
	locations int64
}

func (p *profile) text(s string) int64 {
	n, ok := p.strings[s]
	if !ok {
		n = int64(len(p.strings))
		p.strings[s], p.message = n, p.bytes(profileString, []byte(s))
	}
	return n
}

func (p *profile) add(field protowire.Number, part message) { p.message = p.bytes(field, part) }

func (p *profile) location(function string, at stats.Position) int64 {
	key := [2]string{function, at.File}
	if p.functions[key] == 0 {
		p.functions[key] = int64(len(p.functions) + 1)
		// With no system name, pprof leaves a name as it is.
		p.add(profileFunction, numbers(p.functions[key], p.text(function), 0, p.text(at.File)))
	}
	p.locations++
	p.add(profileLocation, numbers(p.locations, 1).bytes(locationLine, numbers(p.functions[key], int64(at.Line))))
	return p.locations
}

func (p *profile) sample(values []int64, stack ...int64) {
	var m message
	for _, location := range stack {
		m = m.number(sampleLocation, location)
	}
	for _, value := range values {
		m = m.number(sampleValue, value)
	}
	p.add(profileSample, m)
}

// WriteProfile writes a profile for pprof, of simulated cycles by line of source, or else of PTX. A line gets its share
// of the issue slots. With "(setup)" and "(no warp)", a kernel's lines add up to its cycles.
func WriteProfile(w io.Writer, s *results.Summary) error {
	folder, err := filepath.Abs(s.Path)
	if err != nil {
		return err
	}
	p := &profile{strings: map[string]int64{}, functions: map[[2]string]int64{}}
	p.text("")
	for _, kind := range [][2]string{{"cycles", "count"}, {"warp_instructions", "count"}, {"l2_bytes", "bytes"}, {"dram_bytes", "bytes"}, {"bank_conflicts", "count"}} {
		p.add(profileSampleType, numbers(p.text(kind[0]), p.text(kind[1])))
	}
	p.add(profileMapping, numbers(1).number(mappingFile, p.text(s.GPU)).number(mappingHasFunctions, 1).number(mappingHasFileNames, 1).number(mappingHasLineNumbers, 1))
	p.message = p.number(profileDefaultType, p.strings["cycles"])
	for _, k := range s.Kernels {
		// Rounding the running total keeps the sum exact.
		var slots, cycles int64
		share := func(more int64) int64 {
			before := cycles
			slots += more
			cycles = (slots + analysis.Partitions(k.Model)/2) / analysis.Partitions(k.Model)
			return cycles - before
		}
		byLine := costs{}
		for i := range k.Lines {
			at := k.Lines[i].Position
			if at.Line == 0 {
				at = stats.Position{File: filepath.Join(folder, k.PTXFile), Line: k.Lines[i].PTXLine}
			}
			byLine.add(at, &k.Lines[i].Counters)
		}
		for _, at := range slices.SortedFunc(maps.Keys(byLine), byPlace) {
			c := byLine[at]
			p.sample([]int64{share(analysis.Cost(c)), c[stats.WarpInstructions], analysis.L2Bytes(c), analysis.DRAMBytes(c), c[stats.SharedBankConflicts]}, p.location(k.Demangled, at))
		}
		kernel := p.location(k.Demangled, stats.Position{})
		p.sample([]int64{share(k.Counters[stats.StallLaunch]), 0, 0, 0, 0}, p.location("(setup)", stats.Position{}), kernel)
		p.sample([]int64{share(k.Counters[stats.StallIdle]), 0, 0, 0, 0}, p.location("(no warp)", stats.Position{}), kernel)
	}
	zipped := gzip.NewWriter(w)
	_, err = zipped.Write(p.message)
	return errors.Join(err, zipped.Close())
}
