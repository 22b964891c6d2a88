package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	"github.com/heddle-gpu/heddle/internal/timing/analysis"
)

// traceEvent is an event of the Trace Event Format. Its times are in microseconds.
type traceEvent struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Category string         `json:"cat,omitempty"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Start    float64        `json:"ts"`
	Duration float64        `json:"dur,omitempty"`
	Args     map[string]any `json:"args"`
}

// WriteTrace writes a run's timeline for Perfetto, as JSON. Each device is a process there, and each stream a thread.
func WriteTrace(w io.Writer, t *analysis.Totals) error {
	out := bufio.NewWriter(w) // which keeps its first error for Flush
	encoder, separator := json.NewEncoder(out), ""
	emit := func(e traceEvent) {
		_, _ = out.WriteString(separator)
		_, separator = encoder.Encode(e), "," // every number is finite
	}
	_, _ = out.WriteString(`{"displayTimeUnit":"ns","traceEvents":[` + "\n")
	each, all := tracksOf(t.Spans)
	places := map[track]traceEvent{}
	process := 0
	for i, at := range all {
		if i == 0 || at.process != all[i-1].process || at.device != all[i-1].device {
			process++
			emit(traceEvent{Name: "process_name", Phase: "M", Process: process, Args: map[string]any{"name": fmt.Sprintf("GPU %d of process %d", at.device, at.process)}})
		}
		// Threads and processes are numbered apart, so that no stream looks like a main thread.
		places[at] = traceEvent{Phase: "X", Process: process, Thread: t.Time.Devices + 1 + i}
		emit(traceEvent{Name: "thread_name", Phase: "M", Process: process, Thread: places[at].Thread, Args: map[string]any{"name": fmt.Sprint("Stream ", at.stream)}})
	}
	for i := range t.Spans {
		s, e := &t.Spans[i], places[each[i]]
		// Both ends are whole nanoseconds, or rounding could make a span overlap the next.
		start, end := t.Model.Nanoseconds(s.Start), t.Model.Nanoseconds(s.Start+s.Cycles)
		e.Start, e.Duration = float64(start)/1e3, float64(end-start)/1e3
		e.Name, e.Category, e.Args = transferName(s.Kind), "transfer", map[string]any{"bytes": s.Bytes, "cycles": s.Cycles}
		if s.Kernel != nil {
			e.Name, e.Category = s.Kernel.Demangled, "kernel"
			e.Args = map[string]any{"launch": s.Launch, "grid": shape(s.Grid), "block": shape(s.Block), "cycles": s.Cycles, "limit": s.Case.Limit.String()}
		}
		emit(e)
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}
