package gpu

import (
	"encoding/json"
	"fmt"
)

// Arch returns the compute capability, as 90 for 9.0.
func (m *Model) Arch() int { return 10*m.Compute.Major + m.Compute.Minor }

// Values returns each of m's keys with its value in JSON, for a peer or a recording.
func (m *Model) Values() map[string]string {
	values := map[string]string{}
	for key, f := range m.fields() {
		text, _ := json.Marshal(f.Interface()) // they are numbers, strings and lists of them
		values[key] = string(text)
	}
	return values
}

// FromValues is the reverse of Values, in any release: keys that have been added since are as in the built-in model of
// that name, or the default one. It reads no file.
func FromValues(name string, values map[string]string) (*Model, error) {
	m, err := builtIn(name)
	if err != nil {
		if m, err = builtIn(Default); err != nil {
			return nil, err
		}
	}
	m.Name = name
	for key, f := range m.fields() {
		if text, ok := values[key]; ok {
			if err := json.Unmarshal([]byte(text), f.Addr().Interface()); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	return m, m.validate()
}
