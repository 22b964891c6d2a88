package gpgpusim

import (
	"strings"
	"testing"
)

func FuzzImport(f *testing.F) {
	f.Add(sample)
	for line := range strings.Lines(sample) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := imported(t, text)
		if err == nil {
			_, err = got.Model.With()
		} else if strings.Contains(err.Error(), "gpgpusim.config") {
			return
		}
		if err != nil {
			t.Errorf("neither a possible model nor an error that names the file: %v", err)
		}
	})
}
