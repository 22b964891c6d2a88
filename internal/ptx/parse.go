package ptx

import (
	"math"
	"strconv"
	"strings"
)

type parser struct {
	scanner
	depth int
}

func (p *parser) enter() {
	if p.depth++; p.depth > MaxNesting {
		p.fail("nesting deeper than the limit of %d", MaxNesting)
	}
}

func (p *parser) leave() { p.depth-- }

// Parse reads a module's declarations. The text ends at its first NUL, if it has one. The error is an *Error.
func Parse(text string) (_ *Module, err error) {
	defer catch(&err)
	text, _, _ = strings.Cut(strings.TrimPrefix(text, "\ufeff"), "\x00")
	if len(text) > MaxSource {
		failAt(Position{1, 1}, "the text is longer than the limit of %d bytes", MaxSource)
	}
	if !strings.Contains(text, "\n") { // or a comment would run to the end of a text whose lines end in CR alone
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	p := &parser{scanner: scanner{source: text, line: 1}}
	p.next()
	m := &Module{Source: text, Version: p.version(), Files: map[int32]string{}}
	for p.kind != end {
		p.moduleStatement(m)
	}
	if m.Target == "" {
		p.fail("the module has no .target")
	}
	return m, nil
}

func (p *parser) version() Version {
	p.expect(".version")
	majorText, minorText, _ := strings.Cut(p.text, ".")
	major, majorErr := strconv.Atoi(majorText)
	minor, minorErr := strconv.Atoi(minorText)
	if majorErr != nil || minorErr != nil {
		p.unexpected("a version such as 8.0")
	}
	p.next()
	return Version{major, minor}
}

func (p *parser) moduleStatement(m *Module) {
	at := p.Position
	switch {
	case p.accept(";"):
	case p.accept(".target"):
		for more := true; more; more = p.accept(",") {
			if name := p.name(); strings.HasPrefix(name, "sm_") || strings.HasPrefix(name, "compute_") {
				m.Target = name
			}
		}
	case p.accept(".address_size"):
		if m.AddressSize = int(p.count("the address size", 64)); m.AddressSize != 32 && m.AddressSize != 64 {
			failAt(at, "the address size must be 32 or 64")
		}
	case p.accept(".file"):
		p.file(m)
	case p.accept(".alias"):
		name := p.name()
		p.expect(",")
		m.Aliases = append(m.Aliases, Alias{at, name, p.name()})
		p.expect(";")
	case p.skipNote():
	default:
		p.declaration(m)
	}
}

// skipNote passes a directive that does not change what the code means, and reports whether there was one.
func (p *parser) skipNote() bool {
	switch {
	case p.accept(".pragma"):
		p.list(";", func() { p.stringValue() })
	case p.accept(".section"):
		p.next()
		p.skipBlock()
	default:
		return false
	}
	return true
}

func (p *parser) file(m *Module) {
	index := int32(p.count("a file's number", math.MaxInt32))
	name := p.stringValue()
	if p.kind == quoted { // the first string was a directory
		directory := name
		if name = p.stringValue(); !strings.HasPrefix(name, "/") {
			name = directory + "/" + name
		}
	}
	m.Files[index] = name
	for p.accept(",") { // a time stamp and a size
		p.literal()
	}
}

var linkages = map[string]Linkage{".visible": Visible, ".extern": Extern, ".weak": Weak, ".common": Common}

func (p *parser) declaration(m *Module) {
	linkage, stated := linkages[p.text]
	if stated {
		p.next()
	}
	if p.text == ".entry" || p.text == ".func" {
		m.Functions = append(m.Functions, p.function(linkage))
		return
	}
	p.variables(linkage, func(v *Variable) { m.Variables = append(m.Variables, v) })
}

func (p *parser) function(linkage Linkage) *Function {
	f := &Function{Position: p.Position, Linkage: linkage}
	f.Kernel = p.next() == ".entry"
	if p.accept(".attribute") {
		p.attributes()
	}
	f.Name, f.Prototype = p.prototype()
	f.Directives = p.functionDirectives()
	if !p.accept(";") {
		f.Defined, f.unparsed = true, p.scanner
		f.MayDeclareGlobals = p.skipBlock()
		f.length = p.offset - f.unparsed.offset
	}
	return f
}

// prototype reads "(results) name (params)", where either list may be missing.
func (p *parser) prototype() (string, Prototype) {
	results := p.parameters()
	name := p.name()
	return name, Prototype{Results: results, Params: p.parameters()}
}

func (p *parser) parameters() (all []*Variable) {
	if !p.accept("(") {
		return nil
	}
	p.list(")", func() {
		v := p.declarator(p.specifiers(Internal))
		if v.Space != Param && v.Space != Reg || v.Range != 0 {
			failAt(v.Position, "a parameter must be one .param or .reg variable")
		}
		all = append(all, v)
	})
	return all
}

// directiveArguments gives the most arguments that each directive of a function takes.
var directiveArguments = map[string]int{
	".maxnreg": 1, ".maxntid": 3, ".reqntid": 3, ".minnctapersm": 1, ".maxnctapersm": 1, ".local_maxnreg": 1,
	".reqnctapercluster": 3, ".maxclusterrank": 1, ".explicitcluster": 0, ".blocksareclusters": 0,
	".noreturn": 0, ".abi_preserve": 1, ".abi_preserve_control": 1,
}

func (p *parser) functionDirectives() (all map[string][]uint32) {
	for p.kind == directive {
		if p.skipNote() {
			continue
		}
		most, known := directiveArguments[p.text]
		if !known {
			p.unexpected("a function's body or a performance directive")
		}
		name := p.next()
		arguments := []uint32{}
		for len(arguments) < most && (len(arguments) == 0 || p.accept(",")) {
			arguments = append(arguments, uint32(p.count("the argument of "+name, math.MaxInt32)))
		}
		if all == nil {
			all = map[string][]uint32{}
		}
		all[name[1:]] = arguments
	}
	return all
}
