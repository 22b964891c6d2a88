package check

import (
	"path"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/heddle-gpu/heddle/internal/check/finding"
	"github.com/heddle-gpu/heddle/internal/ir"
)

// site is a line of a kernel, and what is done there. An unrolled loop's copies of an access share one.
type site struct {
	kernel  *Kernel
	file    string
	line    int
	ptxLine int // without a file
	action  string
	scope   ir.Scope
}

func (s *site) event(action string) finding.Event {
	e := finding.Event{Action: action, Kernel: s.kernel.name, File: s.file, Line: s.line, PTXLine: s.ptxLine}
	if source := s.kernel.source; source.File != "" && path.Clean(s.file) == source.File {
		if e.File = source.File; s.line <= strings.Count(source.Text, "\n")+1 {
			e.Source = strings.TrimSpace(strings.Split(source.Text, "\n")[s.line-1])
		}
	}
	return e
}

// variableName returns a variable's name as its source spells it.
func variableName(name string) string {
	name = demangle.Filter(name)
	if _, own, ok := strings.Cut(name, "_$_"); ok { // how clang spells "kernel.tile"
		return own
	}
	if i := strings.LastIndex(name, "::"); i >= 0 && !strings.ContainsAny(name[i:], ">)") {
		return name[i+2:]
	}
	return name
}

// siteOf returns the place of any operation.
func (k *Kernel) siteOf(o *operation) *site {
	if o.site == nil {
		place := k.place(o)
		o.site = &place
	}
	return o.site
}

func (k *Kernel) place(o *operation) site {
	s := site{kernel: k}
	if origin := k.f.OriginNear(o.at); origin != nil {
		s.ptxLine = origin.PTXLine
		if line := k.userLine(o); line != nil {
			s.file, s.line, s.ptxLine = line.File, line.Line, 0
		}
	}
	return s
}

// userLine returns the source line of o. Code that the compiler merged from several has none, and takes its neighbour's.
func (k *Kernel) userLine(o *operation) *ir.SourceLine {
	own := k.f.OriginNear(o.at).Source
	switch line := own.UserLine(); {
	case line != nil && ir.IsSystemHeader(line.File) && own.Line != 0: // all in a library, where the innermost says most
		return own
	case line != nil || own == nil:
		return line
	}
	const reach = 16
	for distance, n := 1, int(k.number(o.at)); distance <= reach; distance++ {
		for _, i := range []int{n + distance, n - distance} {
			if i >= 0 && i < len(k.ops) && k.ops[i].Origin != ir.NoOrigin {
				if line := k.f.Origins[k.ops[i].Origin].Source.UserLine(); line != nil {
					return line
				}
			}
		}
	}
	return nil
}
