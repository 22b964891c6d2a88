package sweep

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/heddle-gpu/heddle/internal/gpu"
)

// fileFormat is the version of the file that describes a sweep.
const fileFormat = 1

type file struct {
	Format    int              `toml:"format"`
	GPU       string           `toml:"gpu"`
	Set       map[string]any   `toml:"set"`
	Vary      map[string]any   `toml:"vary"`
	Points    []map[string]any `toml:"point"`
	Workloads []Workload       `toml:"workload"`
}

// ReadSpec reads a TOML file of workloads and points. The paths in it start from its own folder.
func ReadSpec(path string) (*Spec, error) {
	text, err := gpu.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseSpec(path, text)
}

func parseSpec(path string, text []byte) (*Spec, error) {
	var f file
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&f)
	if f.Format > fileFormat {
		return nil, fmt.Errorf("%s has format %d, and this Heddle reads up to %d: use a newer one", path, f.Format, fileFormat)
	}
	if err != nil {
		return nil, explain(path, err)
	}
	s, err := f.spec(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// explain puts an error of the decoder in the file's own terms.
func explain(path string, err error) error {
	bad, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	const top, workload = "gpu, [set], [vary], [[point]] and [[workload]]", "name, command, dir, stdin, env, kernels, max_cycles, max_instructions and devices"
	_, unknown := errors.AsType[*toml.StrictMissingError](err)
	switch key := bad.Key(); {
	case unknown && len(key) > 1 && key[0] == "workload":
		err = fmt.Errorf("unknown key %s: a workload has %s", strings.Join(key[1:], "."), workload)
	case unknown:
		err = fmt.Errorf("unknown key %s: a sweep has %s", strings.Join(key, "."), top)
	case strings.Contains(err.Error(), "cannot decode TOML"): // which ends with the Go type that it wanted
		wanted := map[string]string{
			"[]string": `a list of texts, as in ["./app", "1024"]`, "string": "text in quotes", "int": "a whole number", "int64": "a whole number",
		}
		words := strings.Fields(err.Error())
		if kind, known := wanted[words[len(words)-1]]; known {
			err = errors.New("this must be " + kind)
		}
	}
	line, column := bad.Position()
	return fmt.Errorf("%s:%d:%d: %w", path, line, column, err)
}

func (f *file) spec(folder string) (*Spec, error) {
	s := &Spec{GPU: locateGPU(folder, f.GPU), Workloads: f.Workloads}
	text := func(key string, value any) string {
		word, isWord := value.(string)
		switch {
		case !isWord:
			encoded, _ := json.Marshal(value) // which is TOML too, for all that a key can take
			return string(encoded)
		case key == gpuKey:
			return locateGPU(folder, word)
		}
		return word
	}
	settings := func(table map[string]any) (all []Setting) {
		values := flat(table)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			all = append(all, Setting{key, text(key, values[key])})
		}
		return all
	}
	s.Set = settings(f.Set)
	for _, point := range f.Points {
		s.Points = append(s.Points, settings(point))
	}
	varied := flat(f.Vary)
	for _, key := range slices.Sorted(maps.Keys(varied)) {
		values, isList := varied[key].([]any)
		if !isList {
			return nil, fmt.Errorf("%s under [vary] needs a list of values, as in sm.count = [40, 80]", key)
		}
		axis := Axis{Key: key}
		for _, value := range values {
			axis.Values = append(axis.Values, text(key, value))
		}
		s.Vary = append(s.Vary, axis)
	}
	for i := range s.Workloads {
		w := &s.Workloads[i]
		if w.Dir = within(folder, w.Dir); w.Stdin != "" {
			w.Stdin = within(w.Dir, w.Stdin)
		}
	}
	return s, nil
}

func flat(table map[string]any) map[string]any {
	values := map[string]any{}
	gpu.Flatten("", table, values)
	return values
}

func locateGPU(folder, name string) string {
	if slices.Contains(gpu.Names(), strings.ToLower(name)) || !gpu.IsFile(within(folder, name)) {
		return name
	}
	return within(folder, name)
}

func within(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}
