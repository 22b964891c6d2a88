package results

import (
	"strings"
	"testing"
)

func FuzzSelection(f *testing.F) {
	f.Add("2-3,6,5-", "plain")
	f.Add("blas::gemm:2-, *a*:1", "_ZN4blas4gemmIfEEvPT_")
	f.Add("tile<2, 3>:1,[a-z]?", "_Z4tileILi2ELi3EEvv")
	f.Fuzz(func(t *testing.T, text, kernel string) {
		s, err := ParseSelection([]string{text})
		if err != nil {
			if !strings.HasPrefix(err.Error(), "--kernels: ") {
				t.Errorf("the error does not name the flag: %v", err)
			}
			return
		}
		wider, err := ParseSelection([]string{text, "2"})
		if err != nil {
			t.Fatal(err)
		}
		for launch := 1; launch <= 3; launch++ {
			if picked := s.Picks(launch, kernel); wider.Picks(launch, kernel) != (picked || launch == 2) {
				t.Errorf("adding launch 2 changes launch %d wrongly", launch)
			}
		}
	})
}
