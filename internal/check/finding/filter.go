package finding

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/heddle-gpu/heddle/internal/simt"
)

// Filter chooses the findings to report.
type Filter struct {
	kernels []string
	rules   []rule
}

// rule suppresses the findings of a kind, or of any if that is "*", that match a pattern.
type rule struct {
	kind    Kind
	pattern string
}

// OnlyKernels leaves out the findings of kernels that match none of the patterns.
func (x *Filter) OnlyKernels(patterns []string) error {
	for _, p := range simt.SplitNames(simt.Unspaced(strings.Join(patterns, ","))) {
		if p == "" {
			continue
		}
		if _, err := path.Match(p, ""); err != nil {
			return fmt.Errorf("%q: %w", p, err)
		}
		x.kernels = append(x.kernels, p)
	}
	return nil
}

// Suppress adds the rules in the text of a file: on each line a kind, then a kernel, a file or a file:line.
func (x *Filter) Suppress(name, text string) error {
	text = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(text)
	for n, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		r := rule{Kind(words[0]), strings.Join(words[1:], " ")}
		if r.kind != "*" && meanings[r.kind] == "" {
			return fmt.Errorf("%s:%d: %q is not a kind of finding: they are %v", name, n+1, r.kind, slices.Sorted(maps.Keys(meanings)))
		}
		if _, err := path.Match(r.pattern, ""); err != nil || r.pattern == "" {
			return fmt.Errorf("%s:%d: after the kind, give a kernel, a file or a file:line, with * for any text", name, n+1)
		}
		x.rules = append(x.rules, r)
	}
	return nil
}

func matches(pattern, text string) bool {
	ok, _ := path.Match(pattern, text) // patterns have been checked
	return text != "" && (ok || pattern == text)
}

// inKernel matches a kernel with or without its template arguments and namespaces.
func (e *Event) inKernel(pattern string) bool {
	full := simt.Unspaced(e.Kernel)
	plain, _, _ := strings.Cut(full, "<")
	own, pattern := strings.LastIndex(plain, ":")+1, simt.Unspaced(pattern)
	return matches(pattern, full) || matches(pattern, plain) || matches(pattern, full[own:]) || matches(pattern, plain[own:])
}

// inFile matches any tail of a path, with or without the line.
func (e *Event) inFile(pattern string) bool {
	for tail, more := e.File, e.File != ""; more; _, tail, more = strings.Cut(tail, "/") {
		if matches(pattern, tail) || matches(pattern, fmt.Sprintf("%s:%d", tail, e.Line)) {
			return true
		}
	}
	return false
}

func (x *Filter) wants(f *Finding) bool {
	ofKernel := false
	for _, e := range f.events() {
		if ofKernel = ofKernel || e.Kernel != ""; slices.ContainsFunc(x.kernels, e.inKernel) {
			return true
		}
	}
	return len(x.kernels) == 0 || !ofKernel
}

func (x *Filter) suppresses(f *Finding) bool {
	sides := f.events()[:1]
	if f.Kind == Race {
		sides = f.events()[:2]
	}
	return slices.ContainsFunc(x.rules, func(r rule) bool {
		return (r.kind == "*" || r.kind == f.Kind) && slices.ContainsFunc(sides, func(e *Event) bool {
			return r.pattern == "*" || e.inKernel(r.pattern) || e.inFile(r.pattern) || matches(r.pattern, e.Function)
		})
	})
}

// Report sorts findings into a report. Leaks are among its findings only if they are to fail the run.
func (x *Filter) Report(all []*Finding, leaksFail bool) *Report {
	r := &Report{Format: 1, Findings: []*Finding{}, Leaks: []*Finding{}}
	for _, f := range all {
		switch {
		case !x.wants(f):
			r.otherKernels++
		case x.suppresses(f):
			r.Suppressed++
		case f.Kind == Leak && !leaksFail:
			r.Leaks = append(r.Leaks, f)
		default:
			r.Findings = append(r.Findings, f)
		}
	}
	return r
}
