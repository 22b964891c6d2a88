package results

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// Summary is a run's results, added up.
type Summary struct {
	*Run
	*analysis.Totals
	Path   string // of its folder
	Source Source
	Picked []string // the terms that chose its launches, if it does not have them all
}

// Summarize adds up a stats.json: all of it, or the launches that terms pick as for ParseSelection.
func Summarize(path string, terms ...string) (*Summary, error) {
	selection, err := ParseSelection(terms)
	if err != nil {
		return nil, err
	}
	s := &Summary{Path: filepath.Dir(path), Picked: terms}
	// The model is needed first, and a tool that sorts keys leaves it anywhere.
	if s.Run, err = read(path, nil, nil, func(r *Run) bool { return r.Config != nil && r.Format != 0 }); err != nil {
		return nil, err
	}
	m, err := s.Run.Model()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s.Totals = analysis.NewTotals(m)
	process := 0
	s.Run, err = Read(path, func(k *stats.Kernel) {
		if k.Process != process {
			process = k.Process
			clear(selection.seen) // each process counts its own launches
		}
		if selection.Picks(k.Launch, k.Name) {
			s.AddLaunch(k)
		}
	}, s.AddTransfer)
	if err != nil {
		return nil, err
	}
	s.Finish()
	return s, s.readSource()
}

// Read goes through a stats.json, holding one launch or transfer at a time. Either function may be nil.
func Read(path string, launch func(*stats.Kernel), transfer func(*stats.Transfer)) (*Run, error) {
	return read(path, launch, transfer, func(*Run) bool { return false })
}

func read(path string, launch func(*stats.Kernel), transfer func(*stats.Transfer), enough func(*Run) bool) (*Run, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	buffered := bufio.NewReaderSize(file, 64<<10)
	if first, _, err := buffered.ReadRune(); err == nil && first != '\ufeff' {
		_ = buffered.UnreadRune() // which was just read
	}
	in, run := json.NewDecoder(buffered), new(Run)
	err = expect(in, '{')
	for err == nil && in.More() && !enough(run) && run.Format <= stats.Format {
		var key json.Token
		switch key, err = in.Token(); {
		case err != nil:
		case key == "kernels":
			err = readList(in, launch, possibleLaunch)
		case key == "transfers":
			err = readList(in, transfer, func(t *stats.Transfer) bool { return possible(t.Start, t.Cycles) })
		default:
			err = readField(in, key, run)
		}
	}
	if err == nil && !enough(run) {
		err = expect(in, '}')
	}
	switch {
	case run.Format > stats.Format:
		return nil, fmt.Errorf("%s has format %d, and this Heddle reads up to %d: use a newer one", path, run.Format, stats.Format)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged, or is not from heddle sim: after byte %d: %w", path, in.InputOffset(), err)
	case run.Format < 1 || run.Config == nil:
		return nil, fmt.Errorf("%s is not from heddle sim: it lacks format or config", path)
	}
	return run, nil
}

func expect(in *json.Decoder, want json.Delim) error {
	token, err := in.Token()
	switch {
	case err == io.EOF:
		return io.ErrUnexpectedEOF
	case err == nil && token != want:
		return fmt.Errorf("expected %v", want)
	}
	return err
}

func readField(in *json.Decoder, key json.Token, run *Run) error {
	var value json.RawMessage
	if err := in.Decode(&value); err != nil {
		return err
	}
	field, err := json.Marshal(map[string]json.RawMessage{fmt.Sprint(key): value})
	if err != nil {
		return err
	}
	return json.Unmarshal(field, run)
}

func readList[T any](in *json.Decoder, visit func(*T), valid func(*T) bool) error {
	if err := expect(in, '['); err != nil {
		return err
	}
	for in.More() {
		value := new(T)
		if err := in.Decode(value); err != nil {
			return err
		}
		if !valid(value) {
			return errors.New("a time or a count is impossible")
		}
		if visit != nil {
			visit(value)
		}
	}
	return expect(in, ']')
}

// possible reports whether counts are such as a simulation gives, and so can be added up and drawn.
func possible(counts ...int64) bool { return slices.Min(counts) >= 0 && slices.Max(counts) < 1<<52 }

func possibleLaunch(k *stats.Kernel) bool {
	// The idle slots are what the others leave, which may be less than none.
	counted := func(c *stats.Counters) bool {
		return possible(c[:stats.StallIdle]...) && possible(c[stats.StallIdle+1:]...)
	}
	ok := possible(k.Start, k.Cycles) && counted(&k.Counters)
	for i := range k.Lines {
		ok = ok && counted(&k.Lines[i].Counters) && possible(int64(k.Lines[i].Line), int64(k.Lines[i].PTXLine))
	}
	return ok
}

// Model returns the GPU of a run. A key that is newer than the run has the default GPU's value.
func (r *Run) Model() (*gpu.Model, error) {
	// Whole numbers must stay so on their way from JSON to TOML.
	var tree map[string]any
	asJSON, err := json.Marshal(r.Config)
	in := json.NewDecoder(bytes.NewReader(asJSON))
	in.UseNumber()
	var asTOML bytes.Buffer
	m, loadErr := gpu.Load(gpu.Default)
	if err := errors.Join(err, loadErr, in.Decode(&tree), toml.NewEncoder(&asTOML).SetMarshalJSONNumbers(true).Encode(tree)); err != nil {
		return nil, err
	}
	if err := toml.Unmarshal(asTOML.Bytes(), m); err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	m.Name = r.GPU
	return m.With()
}
