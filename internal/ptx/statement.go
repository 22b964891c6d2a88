package ptx

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Body parses the body of f, the first time that it is called. The error is an *Error.
func (f *Function) Body() (*Body, error) {
	f.once.Do(func() {
		defer catch(&f.err)
		if !f.Defined {
			failAt(f.Position, "%s has no body", f.Name)
		}
		p := &bodyParser{parser: parser{scanner: f.unparsed}, scope: &scope{}, locations: map[[3]int32]*Location{}}
		p.rangeRoom = rangeExpansion * f.length
		f.body = p.parse(f.Prototype)
	})
	return f.body, f.err
}

type bodyParser struct {
	parser
	body      Body
	scope     *scope
	labelUses []labelUse
	location  *Location
	locations map[[3]int32]*Location // the latest .loc at each file, line and column
	pending   []Operand              // of the lists that are being read

	rangeTargets uint64 // so far
	rangeRoom    int    // the bytes that their names may still take
}

// rangeExpansion is how many times as long as a body the names of its ranges of targets may be. Each must be a label
// in that body, so only a faulty text comes near it.
const rangeExpansion = 16

// labelUse is a list of operands that may name labels.
type labelUse struct {
	scope    *scope
	operands []Operand
}

func (p *bodyParser) parse(prototype Prototype) *Body {
	for _, v := range slices.Concat(prototype.Results, prototype.Params) {
		if v.Name != "_" {
			p.scope.declare(v)
		}
	}
	p.block()
	for _, use := range p.labelUses {
		use.scope.resolveLabels(use.operands)
	}
	body := p.body
	return &body
}

// block reads up to the brace that closes the current one.
func (p *bodyParser) block() {
	p.enter()
	p.scope = &scope{parent: p.scope}
	for p.next(); p.text != "}"; {
		p.statement()
	}
	p.scope = p.scope.parent
	p.leave()
}

func (p *bodyParser) statement() {
	switch {
	case p.kind == word:
		at := p.Position
		if name := p.name(); p.accept(":") {
			p.label(at, name)
		} else {
			p.instruction(Instruction{Position: at, Opcode: name})
		}
	case p.accept("@"):
		guard := Operand{Not: p.accept("!")}
		p.named(&guard)
		in := Instruction{Position: p.Position, Guard: &guard}
		in.Opcode = p.name()
		p.instruction(in)
	case p.text == "{":
		p.block()
		p.next()
	case p.accept(".loc"):
		p.sourceLocation()
	case p.accept(";"), p.skipNote():
	case p.kind == directive:
		linkage := Internal
		if p.accept(".extern") {
			linkage = Extern
		}
		p.variables(linkage, func(v *Variable) {
			p.scope.declare(v)
			p.body.Variables = append(p.body.Variables, v)
		})
	default:
		p.unexpected("a statement")
	}
}

func (p *bodyParser) label(at Position, name string) {
	label := &Label{Name: name, Index: len(p.body.Instructions)}
	insert(&p.scope.labels, at, name, label)
	switch {
	case p.accept(".callprototype"):
		_, prototype := p.prototype()
		label.Prototype = &prototype
		p.functionDirectives()
		p.expect(";")
	case p.accept(".calltargets"), p.accept(".branchtargets"):
		p.list(";", func() { label.Targets = append(label.Targets, p.targets()...) })
		p.labelUses = append(p.labelUses, labelUse{p.scope, label.Targets})
	}
}

// targets reads a name, or "name<N>", which stands for N of them.
func (p *bodyParser) targets() []Operand {
	name := p.name()
	if !p.accept("<") {
		return []Operand{{Name: name}}
	}
	count := p.count("the number of targets", MaxRangeTargets-p.rangeTargets)
	if p.rangeRoom -= int(count) * (len(name) + 1); p.rangeRoom < 0 {
		p.fail("the function is too short to have %d labels named %.40s", count, name)
	}
	all := make([]Operand, count)
	p.rangeTargets += count
	for i := range all {
		all[i].Name = name + strconv.Itoa(i)
	}
	p.expect(">")
	return all
}

func (p *bodyParser) place() (place [3]int32) {
	for i := range place {
		place[i] = int32(p.count("a source position", math.MaxInt32))
	}
	return place
}

func (p *bodyParser) sourceLocation() {
	place := p.place()
	location := &Location{File: place[0], Line: place[1], Column: place[2]}
	for p.accept(",") {
		if p.accept("function_name") {
			p.next()
			p.displacement()
			continue
		}
		p.expect("inlined_at")
		caller := p.place()
		if location.InlinedAt = p.locations[caller]; location.InlinedAt == nil || location.InlinedAt.callers == MaxInlining {
			location.InlinedAt = &Location{File: caller[0], Line: caller[1], Column: caller[2]}
		}
		location.callers = location.InlinedAt.callers + 1
	}
	p.location, p.locations[place] = location, location
}

// instruction reads what follows the first word of in's opcode.
func (p *bodyParser) instruction(in Instruction) {
	for spaced := 0; p.kind == directive && spaced <= MaxModifiers; spaced++ {
		in.Opcode += p.next()
	}
	if strings.Count(in.Opcode, ".") > MaxModifiers {
		failAt(in.Position, "more modifiers than the limit of %d", MaxModifiers)
	}
	in.Location = p.location
	in.Operands = p.operands(";", in.Opcode == "call" || strings.HasPrefix(in.Opcode, "call."))
	if slices.ContainsFunc(in.Operands, func(o Operand) bool { return o.Kind == Name && o.Variable == nil }) {
		p.labelUses = append(p.labelUses, labelUse{p.scope, in.Operands})
	}
	p.body.Instructions = append(p.body.Instructions, in)
}

// operands reads a list and its closing token. Where lists are allowed, a parenthesis starts one.
func (p *bodyParser) operands(closing string, lists bool) []Operand {
	p.enter()
	start := len(p.pending)
	p.list(closing, func() {
		if closing == ";" && len(p.pending)-start == MaxOperands {
			p.fail("more operands than the limit of %d", MaxOperands)
		}
		var o Operand
		if lists && p.accept("(") {
			o = Operand{Kind: List, Elements: p.operands(")", false)}
		} else if o = p.operand(); p.accept("|") {
			o = Operand{Kind: Pair, Elements: []Operand{o, p.operand()}}
		}
		p.pending = append(p.pending, o)
	})
	all := slices.Clone(p.pending[start:])
	p.pending = p.pending[:start]
	p.leave()
	return all
}

func (p *bodyParser) operand() (o Operand) {
	switch at := p.Position; {
	case p.accept("_"):
		return Operand{Kind: Sink}
	case p.startsName():
	case p.accept("{"):
		return Operand{Kind: Vector, Elements: p.operands("}", false)}
	case p.accept("["):
		if o = (Operand{Kind: Address, Elements: p.operands("]", false)}); len(o.Elements) == 0 {
			failAt(at, "the address is empty")
		}
		p.accept(".unified")
		return o
	case (p.text == "!" || p.text == "-") && p.peek().kind == word && p.peek().text != "WARP_SZ":
		o.Not, o.Negated = p.text == "!", p.text == "-"
		p.next()
	case p.kind == number || p.kind == word || strings.Contains("+-!~(", p.text):
		return p.expression().operand()
	default:
		p.unexpected("an operand")
	}
	p.named(&o)
	if p.text == "[" {
		return Operand{Kind: Element, Elements: []Operand{o, p.operand().Elements[0]}}
	}
	o.Bits = p.displacement()
	return o
}

func (p *bodyParser) named(o *Operand) {
	o.Name, o.Selector, _ = strings.Cut(p.name(), ".")
	if o.Selector == "" && p.kind == directive {
		o.Selector = p.next()[1:]
	}
	o.Variable, o.Index = p.scope.variable(o.Name)
}
