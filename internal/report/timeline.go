package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/timing/analysis"
)

// track is a row of a timeline, on which nothing overlaps. A stream has several if its graphs or child launches do.
type track struct{ process, device, stream, row int }

// tracksOf returns the track of each span, and all of the tracks in order.
func tracksOf(spans []analysis.Span) (each, all []track) {
	ends := map[track][]int64{} // of each row, by the first
	used := map[track]bool{}
	for i := range spans {
		s := &spans[i]
		first := track{s.Process, s.Device, s.Stream, 0}
		t := first
		if t.row = slices.IndexFunc(ends[first], func(end int64) bool { return end <= s.Start }); t.row < 0 {
			t.row, ends[first] = len(ends[first]), append(ends[first], 0)
		}
		ends[first][t.row], used[t], each = s.Start+s.Cycles, true, append(each, t)
	}
	return each, slices.SortedFunc(maps.Keys(used), func(a, b track) int {
		return slices.Compare([]int{a.process, a.device, a.stream, a.row}, []int{b.process, b.device, b.stream, b.row})
	})
}

func transferName(kind string) string {
	if kind == "fill" {
		return kind
	}
	return "copy " + strings.ReplaceAll(kind, "_", " ")
}

// timeline is what the page's script draws.
type timeline struct {
	MHz    int            `json:"mhz"`
	Tracks []string       `json:"tracks"`
	Kinds  []timelineKind `json:"kinds"`
	// Spans has the track, kind, first cycle and cycles of each, and its launch's number or else 0.
	Spans [][5]int64 `json:"spans"`
}

// timelineKind is what many spans have in common.
type timelineKind struct {
	Name   string `json:"name"`
	Detail string `json:"detail"`
	Class  string `json:"colour"`
	ID     string `json:"id"`
}

func newTimeline(t *analysis.Totals, rows []kernelRow) *timeline {
	if len(t.Spans) == 0 {
		return nil
	}
	line := &timeline{MHz: t.Model.SM.ClockMHz}
	each, all := tracksOf(t.Spans)
	tracks := map[track]int64{}
	for i, at := range all {
		label := fmt.Sprint("Stream ", at.stream)
		if at.row > 0 {
			label = ""
		} else if t.Time.Devices > 1 {
			label = fmt.Sprintf("P%d GPU%d S%d", at.process, at.device, at.stream)
		}
		tracks[at], line.Tracks = int64(i), append(line.Tracks, label)
	}
	rowOf := map[*analysis.Kernel]kernelRow{}
	for _, row := range rows {
		rowOf[row.Kernel] = row
	}
	kinds := map[timelineKind]int64{}
	for i := range t.Spans {
		s := &t.Spans[i]
		kind := timelineKind{Name: transferName(s.Kind), Detail: analysis.Bytes(float64(s.Bytes)), Class: "copy"}
		if s.Kernel != nil {
			row := rowOf[s.Kernel]
			kind = timelineKind{
				Name: brief(s.Kernel.Demangled), Class: cmp.Or(row.Class, "rest"), ID: row.ID,
				Detail: fmt.Sprintf("grid %s, block %s\nLimit: %s", shape(s.Grid), shape(s.Block), inSentence(s.Case.Limit)),
			}
		}
		n, ok := kinds[kind]
		if !ok {
			n = int64(len(line.Kinds))
			kinds[kind], line.Kinds = n, append(line.Kinds, kind)
		}
		line.Spans = append(line.Spans, [5]int64{tracks[each[i]], n, s.Start, s.Cycles, int64(s.Launch)})
	}
	return line
}
