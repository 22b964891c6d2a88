package main

import "testing"

// The forms are those of "Pseudo-versions" in the Go modules reference.
func TestRevisionOf(t *testing.T) {
	for version, want := range map[string]string{
		"1.2.0": "v1.2.0", "1.2.0-rc.1": "v1.2.0-rc.1", "1.2.0+dirty": "v1.2.0", "(devel)": "",
		"0.0.0-20270102103400-afd8855abcde":         "afd8855abcde",
		"1.2.1-0.20270102103400-afd8855abcde+dirty": "afd8855abcde",
		"1.2.0-rc.1.0.20270102103400-afd8855abcde":  "afd8855abcde",
	} {
		if got := revisionOf(version); got != want {
			t.Errorf("%s: got %q, want %q", version, got, want)
		}
	}
}
