package results

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

const (
	tableRows = 15
	verdicts  = 3
	nameWidth = 32
)

func (m *merger) printTable(w io.Writer) {
	table, kernels := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), m.totals.Kernels
	line := func(format string, args ...any) { _, _ = fmt.Fprintf(table, format+"\n", args...) } // the files are what matters
	if m.run.Interrupted != "" && showsProgress() {
		line("") // the bar may still be there
	}
	if len(kernels) > 0 {
		line("KERNEL\tLAUNCHES\tCYCLES\tTIME\tIPC\tOCCUPANCY\tL1 HIT\tL2 HIT\tBUSIEST\tMAIN STALL")
	}
	for _, k := range kernels[:min(len(kernels), tableRows)] {
		d := k.Derived()
		unit, stall := greatest(d.Utilization, ""), greatest(d.Stalls, "issued")
		line("%s\t%d\t%d\t%v\t%.1f\t%.0f%%\t%s\t%s\t%s %.0f%%\t%s %.0f%%", shorten(k.Demangled), k.Launches, k.Cycles,
			time.Duration(d.Nanoseconds), d.IPC, 100*k.Occupancy(), rate(d, "l1_hit"), rate(d, "l2_hit"),
			unit, 100*d.Utilization[unit], stall, 100*stats.Ratio(d.Stalls[stall], d.IssueSlots))
	}
	switch {
	case len(kernels) > tableRows:
		line("and %d more kernels", len(kernels)-tableRows)
	case len(kernels) > 0:
	case len(m.skipped) > 0:
		var names []string
		for _, name := range m.skipped[:min(len(m.skipped), tableRows)] {
			names = append(names, shorten(simt.Demangle(name)))
		}
		line("heddle: --kernels %s picked no launch; the program launched %s", strings.Join(m.job.Kernels, ","), strings.Join(names, ", "))
	default:
		line("heddle: no kernel was simulated")
	}
	for _, k := range kernels[:min(len(kernels), verdicts)] {
		line("%s: %v. %s", shorten(k.Demangled), k.Limit(), k.Verdict())
	}
	for _, note := range m.run.Notes {
		line("heddle: %s", note)
	}
	line("heddle: the results on %s are in %s", m.run.GPU, m.file(StatsFile))
	_ = table.Flush()
}

func rate(k *stats.Kernel, name string) string {
	if rate, ok := k.Rates[name]; ok {
		return fmt.Sprintf("%.0f%%", 100*rate)
	}
	return "-"
}

func greatest[T cmp.Ordered](values map[string]T, except string) (best string) {
	for name, value := range values {
		if name != except && (best == "" || value > values[best] || value == values[best] && name < best) {
			best = name
		}
	}
	return best
}

func shorten(name string) string { return analysis.Brief(name, nameWidth) }
