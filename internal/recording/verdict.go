package recording

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// mostDescribed is how many differences an Outcome describes.
const mostDescribed = 10

// Outcome is how a replay compares with the recording.
type Outcome struct {
	// Differing counts the outputs that are not those recorded, and Differences describes the first few.
	Differing   int
	Differences []string
	// Inexact says why the program itself might have gone otherwise on this device, and so have had other cycles.
	Inexact []string
	// Fault is the first of a kernel, whether or not the program met it too.
	Fault error
}

// verdict builds an Outcome.
type verdict struct {
	outcome             Outcome
	recordedFault       string
	printed, wasPrinted lines
	unheard             bool            // the process died, perhaps before it was given all that was printed
	wrong               map[uint64]bool // the addresses of memory that has been found to differ
}

func newVerdict() verdict {
	seed := maphash.MakeSeed()
	return verdict{printed: newLines(seed), wasPrinted: newLines(seed), wrong: map[uint64]bool{}}
}

// lines stands for the lines of a text, in whatever order threads printed them.
type lines struct {
	ended uint64 // the sum of their hashes
	open  *maphash.Hash
}

func newLines(seed maphash.Seed) lines {
	l := lines{open: new(maphash.Hash)}
	l.open.SetSeed(seed)
	return l
}

func (l *lines) add(text []byte) {
	for line := range bytes.Lines(text) {
		if _, _ = l.open.Write(line); line[len(line)-1] == '\n' { // it never fails
			l.ended += l.open.Sum64()
			l.open.Reset()
		}
	}
}

func (l *lines) sum() uint64 { return l.ended + l.open.Sum64() }

func (v *verdict) differ(what string) {
	if v.outcome.Differing++; v.outcome.Differing <= mostDescribed {
		v.outcome.Differences = append(v.outcome.Differences, what)
	}
}

func (v *verdict) inexact(why string) {
	if !slices.Contains(v.outcome.Inexact, why) {
		v.outcome.Inexact = append(v.outcome.Inexact, why)
	}
}

func (v *verdict) noted(n pb.Note) {
	switch n {
	case pb.Note_NOTE_THREADS:
		v.inexact("several threads submitted work")
	case pb.Note_NOTE_CONFLICT:
		v.inexact("the host and a kernel changed the same bytes at the same time")
	}
}

func (v *verdict) sawFault(e *pb.Error) {
	if v.outcome.Fault == nil && e.GetCode() == pb.Code_CODE_FAULT {
		v.outcome.Fault = wire.DecodeError(e)
	}
}

func (v *verdict) expectFault(e *pb.Error) {
	if v.recordedFault == "" && e.GetCode() == pb.Code_CODE_FAULT {
		v.recordedFault = "a kernel does not fault, as it did: " + e.Message
	}
}

// Outcome describes a replay that is done.
func (v *verdict) Outcome() Outcome {
	final := verdict{outcome: v.outcome}
	final.outcome.Differences = slices.Clone(v.outcome.Differences)
	switch faults := v.outcome.Fault != nil; {
	case faults && v.recordedFault == "":
		final.differ("a kernel faults, and did not")
	case !faults && v.recordedFault != "":
		final.differ(v.recordedFault)
	case !faults && v.printed.sum() != v.wasPrinted.sum() && !v.unheard:
		final.differ("what kernels print")
	}
	return final.outcome
}
