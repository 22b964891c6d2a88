package finding

import (
	"strings"
	"testing"
)

func FuzzSuppress(f *testing.F) {
	f.Add("\ufeff* saxpy<float, 2>  # known\r\n* app.cu:1[0-9]\n\n")
	for kind := range meanings {
		f.Add(string(kind) + " *.cu")
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := new(Filter).Suppress("rules", text); err != nil && !strings.HasPrefix(err.Error(), "rules:") {
			t.Errorf("the error has no position: %v", err)
		}
	})
}
