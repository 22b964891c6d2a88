package gpu

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/heddle-gpu/heddle/internal/textfile"
)

// Limits on a user's files.
const (
	MaxFileSize  = 128 << 10 // the TOML reader takes time by the square of the number of keys
	maxExtends   = 16
	maxKeyLength = 200
)

// IsFile reports whether name stands for a user's file, and not for a built-in model.
func IsFile(name string) bool {
	if name == "" || slices.Contains(Names(), strings.ToLower(name)) {
		return false
	}
	info, err := os.Stat(name)
	return err == nil && !info.IsDir() || HasExtension(name, ".toml") || HasExtension(name, ".config")
}

// HasExtension reports whether a file's name ends in an extension, in either case.
func HasExtension(name, extension string) bool {
	return strings.EqualFold(filepath.Ext(name), extension)
}

// ReadFile returns the text of a file that describes a GPU, as UTF-8 without any byte-order mark.
func ReadFile(path string) ([]byte, error) { return textfile.Read(path, MaxFileSize>>10) }

// loadFile reads a model that sets every key, or extends a built-in model or another file.
func loadFile(path string, depth int) (*Model, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	var tree map[string]any
	if err := toml.Unmarshal(text, &tree); err != nil {
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := bad.Position()
			path = fmt.Sprintf("%s:%d:%d", path, line, column)
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	values := map[string]any{}
	Flatten("", tree, values)
	m, err := base(path, values, depth)
	if err == nil {
		m.Name = strings.TrimSuffix(filepath.Base(path), ".toml")
		err = m.apply(values)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// base takes "extends" out of a file's values, and returns the model that it names.
func base(path string, values map[string]any, depth int) (*Model, error) {
	value, extends := values["extends"]
	parent, _ := value.(string)
	delete(values, "extends")
	switch {
	case !extends:
		fields := new(Model).fields()
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if strings.HasSuffix(key, ".extends") {
				return nil, errors.New("extends must come before the first [table]")
			}
			if _, known := fields[key]; !known {
				return nil, unknownKey(key, "extends")
			}
		}
		for _, key := range Keys() {
			if values[key] == nil {
				return nil, fmt.Errorf(`%s is not set: set every key, or start the file with extends = "%s"`, key, Default)
			}
		}
		return new(Model), nil
	case parent == "":
		return nil, fmt.Errorf(`extends must name one model or .toml file, as in extends = "%s"`, Default)
	case depth == maxExtends:
		return nil, fmt.Errorf("the files extend one another in a circle, or more than %d deep", maxExtends)
	case !HasExtension(parent, ".toml"):
		return builtIn(parent)
	case !filepath.IsAbs(parent):
		parent = filepath.Join(filepath.Dir(path), parent)
	}
	return loadFile(parent, depth+1)
}

// Flatten copies the values of nested tables into one, under dotted keys.
func Flatten(prefix string, tree, into map[string]any) {
	for name, value := range tree {
		if table, ok := value.(map[string]any); ok && len(prefix)+len(name) < maxKeyLength {
			Flatten(prefix+name+".", table, into)
		} else {
			into[prefix+name] = value
		}
	}
}

// With returns a copy of m with settings of the form KEY=VALUE. Of two for one key, the later wins.
func (m *Model) With(settings ...string) (*Model, error) {
	values := map[string]any{}
	for _, setting := range settings {
		key, text, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not KEY=VALUE, as in sm.count=40", setting)
		}
		var parsed struct{ V any }
		if text = strings.TrimSpace(text); toml.Unmarshal([]byte("V = "+text), &parsed) != nil {
			parsed.V = text // a word or a size needs no quotes
		}
		values[strings.TrimSpace(key)] = parsed.V
	}
	changed := *m
	return &changed, changed.apply(values)
}

func (m *Model) apply(values map[string]any) error {
	fields := m.fields()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		f, ok := fields[key]
		if !ok {
			return unknownKey(key)
		}
		if err := assign(f.Value, values[key]); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	inherited := func(key string) bool { return values[key] == nil }
	m.shrinkToFit(inherited)
	return m.sharpen(m.validate(), inherited)
}

func assign(to reflect.Value, value any) error {
	if size, ok := to.Addr().Interface().(*Size); ok {
		return size.UnmarshalText(fmt.Append(nil, value))
	}
	list, isList := value.([]any)
	number, isNumber := value.(int64)
	switch kind := to.Kind(); {
	case kind == reflect.Slice && isList:
		to.Set(reflect.MakeSlice(to.Type(), len(list), len(list)))
		fallthrough
	case kind == reflect.Array && isList && len(list) == to.Len():
		for i, element := range list {
			if err := assign(to.Index(i), element); err != nil {
				return err
			}
		}
	case to.CanInt() && isNumber:
		to.SetInt(number)
	case to.CanUint() && isNumber && number > 0 && !to.OverflowUint(uint64(number)):
		to.SetUint(uint64(number))
	case reflect.TypeOf(value) == to.Type():
		to.Set(reflect.ValueOf(value))
	default:
		wanted := map[reflect.Kind]string{
			reflect.Int: "a whole number", reflect.Uint32: "a whole number from 1 up", reflect.Bool: "true or false",
			reflect.String: "text", reflect.Slice: `a list such as ["0B", "8KiB"]`, reflect.Array: "a list of numbers, one for each axis",
		}
		return fmt.Errorf("%s is not %s", strconv.Quote(fmt.Sprint(value)), wanted[kind])
	}
	return nil
}

// shrinkToFit lowers the inherited limits that a smaller SM has no room for, so that one key can be varied by itself.
func (m *Model) shrinkToFit(inherited func(key string) bool) {
	if inherited("sm.shared_sizes") {
		for n := len(m.SM.SharedSizes); n > 1 && m.SharedPerSM()+Size(m.L1.Ways*LineSize) > m.L1.Size; n-- {
			m.SM.SharedSizes = m.SM.SharedSizes[:n-1]
		}
	}
	if n := len(m.SM.SharedSizes); n > 0 && inherited("block.shared_opt_in") {
		m.Block.SharedReserved = min(m.Block.SharedReserved, m.SharedPerSM())
		m.Block.SharedOptIn = min(m.Block.SharedOptIn, m.SharedPerSM()-m.Block.SharedReserved)
	}
	m.Block.Shared = min(m.Block.Shared, m.Block.SharedOptIn)
	if inherited("block.max_threads") && m.SM.MaxThreads >= warpSize {
		m.Block.MaxThreads = min(m.Block.MaxThreads, m.SM.MaxThreads&^(warpSize-1))
	}
	if inherited("block.max_registers") && m.SM.Registers > 0 {
		m.Block.MaxRegisters = min(m.Block.MaxRegisters, m.SM.Registers)
	}
}

// TOML returns a file that sets every key as m has it.
func (m *Model) TOML() ([]byte, error) { return toml.Marshal(m) }

// Tree returns m's values as nested tables, for JSON.
func (m *Model) Tree() (tree map[string]any, err error) {
	text, err := m.TOML()
	if err == nil {
		err = toml.Unmarshal(text, &tree)
	}
	return tree, err
}
