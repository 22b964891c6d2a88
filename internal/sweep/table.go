package sweep

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/sweep/index"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/results"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

type cell struct {
	column string
	value  any
}

// cells returns what results.csv says of a launch.
func cells(k *stats.Kernel, limit analysis.Limit) []cell {
	shape := func(d [3]uint32) string { return fmt.Sprintf("%dx%dx%d", d[0], d[1], d[2]) }
	rate := func(name string) any {
		if value, ok := k.Rates[name]; ok {
			return value
		}
		return ""
	}
	row := []cell{
		{"name", k.Name}, {"demangled_name", k.Demangled}, {"launch", k.Launch}, {"process", k.Process}, {"device", k.Device},
		{"cycles", k.Cycles}, {"time_ns", k.Nanoseconds}, {"limit", limit},
		{"warp_instructions", k.WarpInstructions}, {"thread_instructions", k.ThreadInstructions},
		{"ipc", k.IPC}, {"grid", shape(k.Grid)}, {"block", shape(k.Block)}, {"registers", k.Resources.Registers},
		{"occupancy", k.Occupancy.Achieved}, {"l1_hit", rate("l1_hit")}, {"l2_hit", rate("l2_hit")},
		{"dram_read_bytes", k.Counters[stats.DRAMReadBytes]}, {"dram_write_bytes", k.Counters[stats.DRAMWriteBytes]},
		{"dram_utilization", k.Utilization["dram"]}, {"issue_slots", k.IssueSlots},
	}
	for stall := stats.StallDependency; stall <= stats.StallIdle; stall++ {
		row = append(row, cell{stall.String(), k.Stalls[strings.TrimPrefix(stall.String(), "stall_")]})
	}
	return append(row, cell{"partial", k.Partial != ""})
}

// spell returns a value as a spreadsheet is to show it. Text that it would take for a formula gets an apostrophe.
func spell(value any) string {
	switch v := value.(type) {
	case float64:
		return strconv.FormatFloat(v, 'g', 6, 64)
	case string:
		if start := strings.TrimLeft(v, " "); start != "" && strings.ContainsRune("=+-@\t\r\n", rune(start[0])) {
			return "'" + v
		}
	}
	return fmt.Sprint(value)
}

// writeRows takes a point's part of results.csv from its stats.json, or says why the point has none.
func writeRows(from, to string, m *gpu.Model) error {
	var rows [][]string
	var fault error
	run, err := results.Read(from, func(k *stats.Kernel) {
		if k.Partial == timing.Faulted && fault == nil {
			fault = fmt.Errorf("launch %d ended in a fault", k.Launch)
		}
		var row []string
		for _, c := range cells(k, analysis.LimitOf(k, m)) {
			row = append(row, spell(c.value))
		}
		rows = append(rows, row)
	}, nil)
	if err := cmp.Or(err, fault); err != nil {
		return err
	}
	if len(rows) == 0 {
		return errors.New("no kernel was simulated")
	}
	for i := range rows {
		rows[i] = append(rows[i], spell(run.Repeatable))
	}
	var text bytes.Buffer
	return errors.Join(csv.NewWriter(&text).WriteAll(rows), os.WriteFile(to, text.Bytes(), 0o666))
}

// writeTable joins the rows of the points that are done.
func (f *folder) writeTable(x *index.Index) error {
	file, err := renameio.NewPendingFile(f.file(TableFile), renameio.WithTempDir(f.file(privateFolder)), renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // which does nothing once it is in place
	out := csv.NewWriter(file)            // which keeps its first error
	header := slices.Concat([]string{"point", "workload"}, x.Keys)
	for _, c := range cells(new(stats.Kernel), 0) {
		header = append(header, c.column)
	}
	_ = out.Write(append(header, "repeatable", "folder"))
	for _, p := range x.Points {
		if p.State == index.Done {
			if err := f.copyRows(out, p); err != nil {
				return err
			}
		}
	}
	if out.Flush(); out.Error() != nil {
		return out.Error()
	}
	return file.CloseAtomicallyReplace()
}

func (f *folder) copyRows(out *csv.Writer, p index.Point) error {
	file, err := os.Open(f.file(p.Folder, rowsFile))
	if err != nil {
		return err
	}
	defer file.Close()
	start := []string{spell(p.Number), spell(p.Workload)}
	for _, value := range p.Values {
		start = append(start, spell(value))
	}
	for in := csv.NewReader(file); ; {
		row, err := in.Read()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", file.Name(), err)
		}
		_ = out.Write(slices.Concat(start, row, []string{p.Folder}))
	}
}
