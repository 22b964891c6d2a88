package sweep

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing"
)

// Host is what a plan takes from the command that makes it.
type Host struct {
	Heddle, Version string // the path and the version of this command
	Environment     []string
	// Load reads a GPU as heddle sim --gpu does. A file may limit the cycles too.
	Load func(name string) (m *gpu.Model, maxCycles int64, err error)
}

// Plan is a sweep whose every point is valid.
type Plan struct {
	Heddle, Version string
	Keys            []string
	Workloads       []workload
	GPUs            []base
	Points          []point
}

// base is a GPU as it was when the sweep began.
type base struct {
	Name      string // of the model
	TOML      []byte
	MaxCycles int64
	model     *gpu.Model
}

type point struct {
	Workload, GPU int
	Sets          []string
	Values        []string // for each of the plan's keys
	Model         string   // a digest
	Folder        string
}

// Plan checks a sweep, and lists its points.
func (s *Spec) Plan(host Host) (*Plan, error) {
	p := &Plan{Heddle: host.Heddle, Version: host.Version}
	if len(s.Workloads) == 0 {
		return nil, errors.New("name a program, as in: heddle sweep --vary sm.count=40,80 --out results -- ./app")
	}
	var err error
	if p.Keys, err = s.keys(); err != nil {
		return nil, err
	}
	combinations, err := s.combinations()
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for _, given := range s.Workloads {
		w, err := prepare(given, host)
		if err != nil {
			return nil, err
		}
		if names[w.Name] {
			return nil, fmt.Errorf("two workloads are called %s: give each a name of its own", w.Name)
		}
		p.Workloads, names[w.Name] = append(p.Workloads, w), true
	}
	points, err := p.resolveAll(s, combinations, host)
	if err != nil {
		return nil, err
	}
	for i := range p.Workloads {
		for _, at := range points {
			at.Workload = i
			at.Folder = p.folderOf(at)
			p.Points = append(p.Points, at)
		}
	}
	return p, nil
}

// resolveAll returns a workload's points, or what is wrong with them.
func (p *Plan) resolveAll(s *Spec, combinations [][]Setting, host Host) ([]point, error) {
	const mostProblems = 10
	var points []point
	var problems []error
	loaded, said, seen := map[string]int{}, map[string]bool{}, map[string]bool{}
	for _, settings := range combinations {
		name, sets := s.GPU, []string{}
		for _, setting := range slices.Concat(s.Set, settings) {
			if setting.Key == gpuKey {
				name = setting.Value
			} else {
				sets = append(sets, setting.String())
			}
		}
		if _, ok := loaded[name]; !ok {
			loaded[name] = len(p.GPUs)
			if err := p.load(name, host); err != nil {
				return nil, err
			}
		}
		at := point{GPU: loaded[name], Sets: sets}
		err := p.resolve(&at, slices.Concat([]Setting{{gpuKey, cmp.Or(name, gpu.Default)}}, s.Set, settings))
		if id := digest(at.Values); err == nil && seen[id] {
			err = errors.New("this point is there twice")
		} else {
			points, seen[id] = append(points, at), true
		}
		if err != nil && !said[err.Error()] {
			said[err.Error()] = true
			if len(settings) > 0 {
				err = fmt.Errorf("at %s: %w", strings.Trim(fmt.Sprint(settings), "[]"), err)
			}
			if problems = append(problems, err); len(problems) == mostProblems {
				break
			}
		}
	}
	return points, errors.Join(problems...)
}

func (p *Plan) load(name string, host Host) error {
	m, maxCycles, err := host.Load(name)
	if err != nil {
		return err
	}
	text, err := m.TOML()
	p.GPUs = append(p.GPUs, base{filepath.Base(m.Name), text, maxCycles, m})
	return err
}

// resolve checks a point's model, and fills in what follows from it. Of two settings of one key, the later wins.
func (p *Plan) resolve(at *point, settings []Setting) error {
	from := p.GPUs[at.GPU]
	m, err := from.model.With(at.Sets...)
	if err == nil {
		err = timing.Check(m)
	}
	if err != nil {
		return err
	}
	at.Model = digest(m, from.MaxCycles)
	values := map[string]any{}
	for _, s := range settings {
		values[s.Key] = s.Value
	}
	for _, key := range p.Keys {
		value := values[key]
		if value == nil { // only other points set it
			tree, err := m.Tree()
			if err != nil {
				return err
			}
			value = flat(tree)[key]
		}
		at.Values = append(at.Values, fmt.Sprint(value))
	}
	return nil
}

// settings returns what tells a point from the others of its workload.
func (p *Plan) settings(at point) (all []string) {
	for i, key := range p.Keys {
		all = append(all, Setting{key, at.Values[i]}.String())
	}
	return all
}

// describe names a point in a message.
func (p *Plan) describe(at point) string {
	return strings.Join(append([]string{p.Workloads[at.Workload].Name}, p.settings(at)...), " ")
}

// folderOf gives a point a folder that it keeps when the sweep gains or loses others.
func (p *Plan) folderOf(at point) string {
	const longest = 120
	parts := append([]string{p.Workloads[at.Workload].Name}, slices.Sorted(slices.Values(p.settings(at)))...)
	name := strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || strings.ContainsRune("._=,", c) {
			return c
		}
		return '_'
	}, strings.Join(parts, ","))
	return filepath.Join(pointsFolder, strings.TrimLeft(name[:min(len(name), longest)]+"-"+digest(parts)[:10], ".=-"))
}

// digest returns a hash of plain data: texts as their bytes, and all else as JSON.
func digest(values ...any) string {
	hash := sha256.New()
	for _, value := range values {
		switch value.(type) {
		case string, []string:
			_, _ = fmt.Fprintf(hash, "%q", value)
		default:
			_ = json.NewEncoder(hash).Encode(value)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}
