package results

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle-gpu/heddle/internal/simt"
)

// Selection picks launches.
type Selection struct {
	terms []term
	seen  map[string]*kernelName
}

// term picks the launches from first to last: of the program or, with a pattern, of each kernel that matches it.
type term struct {
	pattern     string
	first, last int
}

type kernelName struct {
	forms    []string
	launches int
}

// ParseSelection reads terms such as 3, 5-8, 10-, saxpy, gemm* and gemm:2-4. A text may have several, with commas
// between them. With none, every launch is picked.
func ParseSelection(texts []string) (*Selection, error) {
	s := &Selection{seen: map[string]*kernelName{}}
	var terms []string
	for _, text := range texts {
		terms = append(terms, simt.SplitNames(text)...)
	}
	for _, text := range terms {
		text = strings.TrimSpace(text)
		t, numbers := term{pattern: text}, "1-"
		if i := strings.LastIndexByte(text, ':'); startsWithDigit(text[i+1:]) {
			t.pattern, numbers = text[:max(i, 0)], text[i+1:]
		}
		t.pattern = simt.Unspaced(t.pattern)
		first, last, isRange := strings.Cut(numbers, "-")
		t.first, _ = strconv.Atoi(first) // what is no number is 0, and refused below
		t.last, _ = strconv.Atoi(last)
		if !isRange {
			t.last = t.first
		} else if last == "" {
			t.last = math.MaxInt
		}
		if _, err := path.Match(t.pattern, ""); err != nil || text == "" || t.first < 1 || t.last < t.first {
			return nil, fmt.Errorf("--kernels: %q is not a name, a launch's number from 1, or a range, as in saxpy, 'gemm*', 3, 5-8 or saxpy:2", text)
		}
		s.terms = append(s.terms, t)
	}
	return s, nil
}

func startsWithDigit(text string) bool { return text != "" && text[0] >= '0' && text[0] <= '9' }

// Picks reports whether a launch is picked. It must be asked once about each.
func (s *Selection) Picks(launch int, name string) bool {
	if len(s.terms) == 0 {
		return true
	}
	k := s.seen[name]
	if k == nil {
		demangled := simt.Unspaced(simt.Demangle(name))
		plain, _, _ := strings.Cut(demangled, "<")
		k = &kernelName{forms: []string{name, demangled, plain, plain[strings.LastIndexByte(plain, ':')+1:]}}
		s.seen[name] = k
	}
	k.launches++
	return slices.ContainsFunc(s.terms, func(t term) bool {
		if t.pattern == "" {
			return t.first <= launch && launch <= t.last
		}
		return t.first <= k.launches && k.launches <= t.last && slices.ContainsFunc(k.forms, func(form string) bool {
			matches, _ := path.Match(t.pattern, form) // the pattern has been checked
			return matches
		})
	})
}
