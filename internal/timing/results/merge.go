package results

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/gpgpusim"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// Run is what stats.json says before its lists.
type Run struct {
	Format     int      `json:"format"`
	Version    string   `json:"heddle_version"`
	Command    []string `json:"command"`
	GPU        string   `json:"gpu"`
	Partial    bool     `json:"partial"`
	Repeatable bool     `json:"repeatable"`
	Notes      []string `json:"notes"` // why it is partial, or not repeatable
	// Ignored lists the options of an imported configuration that were not honoured.
	Ignored []string       `json:"ignored_options,omitempty"`
	Config  map[string]any `json:"config"`

	// Interrupted says why the program did not come to its end, if it did not.
	Interrupted string `json:"-"`
}

// File is the whole of stats.json, for those who read it.
type File struct {
	Run
	Kernels   []stats.Kernel   `json:"kernels"`
	Transfers []stats.Transfer `json:"transfers"`
}

type merger struct {
	*Folder
	run                *Run
	kernels, transfers []record
	totals             *analysis.Totals
	skipped            []string                    // the kernels that were not picked
	builtFrom          map[string]stats.SourceText // by the file of a module's PTX
	reader             reader
}

// Merge writes the results of a program that has ended, and a short table of them to table.
func (f *Folder) Merge(run Run, table io.Writer) (err error) {
	m := &merger{Folder: f, run: &run, totals: analysis.NewTotals(f.model), builtFrom: map[string]stats.SourceText{}, reader: reader{Folder: f, types: map[int]record{}}}
	defer m.reader.close()
	run.Format, run.GPU, run.Repeatable, run.Notes = stats.Format, f.model.Name, true, []string{}
	if run.Config, err = f.model.Tree(); err != nil {
		return err
	}
	if run.Interrupted != "" {
		m.note(partialRecord, run.Interrupted)
	}
	if _, err := os.Lstat(f.file(spool, lostMark)); err == nil {
		m.note(partialRecord, "some results could not be written")
	}
	for process := 0; err == nil; process++ {
		err = m.index(process)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	slices.SortStableFunc(m.kernels, func(a, b record) int { return cmp.Or(a.process-b.process, a.launch-b.launch) })
	if err := m.write(); err != nil {
		return err
	}
	m.printTable(table)
	return os.RemoveAll(f.file(spool))
}

func (m *merger) note(kind, text string) {
	if kind == skippedRecord {
		m.skipped = append(m.skipped, text)
		return
	}
	if kind == partialRecord {
		m.run.Partial, text = true, "partial: "+text
	} else {
		m.run.Repeatable, text = false, "not repeatable: "+text
	}
	if !slices.Contains(m.run.Notes, text) {
		m.run.Notes = append(m.run.Notes, text)
	}
}

// index finds the kernels and transfers of a process, and takes its notes.
func (m *merger) index(process int) error {
	return m.reader.scan(process, func(kind string, r record) error {
		switch kind {
		case kernelRecord:
			m.kernels = append(m.kernels, r)
		case transferRecord:
			m.transfers = append(m.transfers, r)
		default:
			var text string
			if err := m.reader.read(r, &text); err != nil {
				return err
			}
			m.note(kind, text)
		}
		return nil
	})
}

// write makes the files under other names first, so that none is ever there in part.
func (m *merger) write() error {
	names := []string{gpgpusim.OutputFile, gpgpusim.LinesFile, sourceFile, StatsFile}
	var files []*os.File
	for _, name := range names {
		file, err := os.Create(m.file(spool, name))
		if err != nil {
			return err
		}
		defer file.Close()
		files = append(files, file)
	}
	exporter := gpgpusim.NewExporter(files[0], m.model, m.run.Version)
	err := m.writeStats(files[3], exporter)
	if err == nil {
		m.totals.Finish()
		m.Merged = &Summary{Run: m.run, Totals: m.totals, Path: m.Path, Source: Source{}}
		m.Merged.quoteBuilt(m.builtFrom)
		if !m.job.NoSource {
			m.Merged.quoteSource(os.DirFS("/"), fromRoot)
		}
		err = errors.Join(exporter.Finish(m.run.Interrupted == "", files[1]), m.Merged.Source.write(files[2]))
	}
	for i := 0; i < len(names) && err == nil; i++ {
		err = errors.Join(files[i].Close(), os.Rename(files[i].Name(), m.file(names[i])))
	}
	return err
}

// writeStats streams stats.json, with a line for each kernel and transfer.
func (m *merger) writeStats(w io.Writer, exporter *gpgpusim.Exporter) error {
	head, err := json.MarshalIndent(m.run, "", "  ")
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // which keeps its first error for Flush
	_, _ = out.Write(bytes.TrimSuffix(head, []byte("\n}")))
	if err := writeList(out, "kernels", m.kernels, &m.reader, func(k *stats.Kernel, r record) {
		exporter.Kernel(k, r.elapsed)
		m.totals.AddLaunch(k)
		if k.BuiltFrom.Text != "" {
			m.builtFrom[k.PTXFile] = k.BuiltFrom
		}
	}); err != nil {
		return err
	}
	if err := writeList(out, "transfers", m.transfers, &m.reader, func(t *stats.Transfer, _ record) { m.totals.AddTransfer(t) }); err != nil {
		return err
	}
	_, _ = out.WriteString("\n}\n")
	return out.Flush()
}

func writeList[T any](out *bufio.Writer, name string, records []record, in *reader, also func(*T, record)) error {
	_, _ = fmt.Fprintf(out, ",\n  %q: [", name)
	for i, r := range records {
		var value T
		if err := in.read(r, &value); err != nil {
			return err
		}
		text, err := json.Marshal(&value)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "%s\n    %s", ","[:min(i, 1)], text)
		also(&value, r)
	}
	_, _ = out.WriteString("\n  ]")
	return nil
}
