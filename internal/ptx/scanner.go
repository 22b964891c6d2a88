package ptx

import (
	"fmt"
	"strconv"
	"strings"
)

type tokenKind uint8

const (
	end         tokenKind = iota
	word                  // a name, with any dotted suffixes: "%tid.x", "ld.shared::cta.f32"
	directive             // ".reg"
	number                // of any notation
	quoted                // a string, with its quotes
	punctuation           // one or two characters
)

type token struct {
	Position
	kind tokenKind
	text string
}

// scanner splits text into tokens. A copy of it is a bookmark. It reports faults by panicking with an *Error.
type scanner struct {
	token     // the current one
	source    string
	offset    int // just past the current token
	line      int32
	lineStart int
}

// The classes of a byte.
const (
	digit = 1 << iota
	letter
)

var classes = func() (table [256]uint8) {
	for c := range table {
		switch {
		case c >= '0' && c <= '9':
			table[c] = digit
		case c|0x20 >= 'a' && c|0x20 <= 'z', c == '_', c == '$':
			table[c] = letter
		}
	}
	return table
}()

func failAt(at Position, format string, args ...any) {
	panic(&Error{at, fmt.Sprintf(format, args...)})
}

// catch, when deferred, turns failAt into an error.
func catch(err *error) {
	if cause := recover(); cause != nil {
		fault, ok := cause.(*Error)
		if !ok {
			panic(cause)
		}
		*err = fault
	}
}

func (s *scanner) fail(format string, args ...any) { failAt(s.Position, format, args...) }

func (s *scanner) unexpected(wanted string) {
	found := "the end of the text"
	if s.kind != end {
		found = fmt.Sprintf("%.60q", s.text)
	}
	s.fail("expected %s, found %s", wanted, found)
}

// at returns the byte at offset i, or 0 past the end.
func (s *scanner) at(i int) byte {
	if i < len(s.source) {
		return s.source[i]
	}
	return 0
}

func (s *scanner) here() Position { return Position{s.line, int32(s.offset-s.lineStart) + 1} }

// next moves to the next token, and returns the text of the one that it leaves.
func (s *scanner) next() string {
	left := s.text
	s.skipSpace()
	start := s.offset
	s.Position = s.here()
	c, following := s.at(start), s.at(start+1)
	switch {
	case start == len(s.source):
		s.kind = end
	case classes[c]&letter != 0, c == '%' && classes[following]&(letter|digit) != 0:
		s.kind, s.offset = word, s.wordEnd(start+1, true)
	case classes[c]&digit != 0, c == '.' && classes[following]&digit != 0:
		s.kind, s.offset = number, s.numberEnd(start)
	case c == '.' && classes[following]&letter != 0:
		s.kind, s.offset = directive, s.wordEnd(start+1, false)
	case c == '"':
		s.kind = quoted
		if !s.skipString() {
			s.fail("the string does not end")
		}
	case c <= ' ' || c > '~':
		s.fail("unexpected byte %#02x", c)
	default:
		s.kind = punctuation
		s.offset++
		if isOperatorPair(c, following) {
			s.offset++
		}
	}
	s.text = s.source[start:s.offset]
	return left
}

func isOperatorPair(first, second byte) bool {
	switch first {
	case '<', '>':
		return second == first || second == '='
	case '&', '|', '=':
		return second == first
	}
	return first == '!' && second == '='
}

func (s *scanner) wordEnd(i int, dotted bool) int {
	for {
		switch c := s.at(i); {
		case classes[c]&(letter|digit) != 0, dotted && c == '.' && classes[s.at(i+1)]&(letter|digit) != 0:
			i++
		case c == ':' && s.at(i+1) == ':':
			i += 2
		default:
			return i
		}
	}
}

func (s *scanner) numberEnd(start int) int {
	decimal := true
	for i := start; ; i++ {
		switch c := s.at(i); {
		case classes[c]&digit != 0, c == '.' && decimal:
		case decimal && c|0x20 == 'e' && (s.at(i+1) == '-' || s.at(i+1) == '+'):
			i++
			decimal = false
		case classes[c]&letter != 0:
			decimal = false
		default:
			return i
		}
	}
}

func (s *scanner) skipSpace() {
	for {
		switch s.at(s.offset) {
		case ' ', '\t', '\r', '\f', '\v':
			s.offset++
		case '\n':
			s.newLine()
		case '/':
			if !s.skipComment() {
				return
			}
		case '#', '@':
			if !isIgnoredLine(s.source[s.offset:]) {
				return
			}
			s.skipLine()
		default:
			return
		}
	}
}

// isIgnoredLine recognises debugging data, and the line markers that a C preprocessor leaves.
func isIgnoredLine(text string) bool {
	if marker, ok := strings.CutPrefix(text, "#"); ok {
		marker = strings.TrimLeft(marker, " \t")
		return strings.HasPrefix(marker, "line") || marker != "" && classes[marker[0]]&digit != 0
	}
	return strings.HasPrefix(text, "@@DWARF")
}

func (s *scanner) newLine() {
	s.offset++
	s.line++
	s.lineStart = s.offset
}

func (s *scanner) skipLine() {
	if n := strings.IndexByte(s.source[s.offset:], '\n'); n >= 0 {
		s.offset += n
	} else {
		s.offset = len(s.source)
	}
}

// skipComment reports whether a comment starts at the slash that the scanner is on.
func (s *scanner) skipComment() bool {
	switch s.at(s.offset + 1) {
	case '/':
		s.skipLine()
	case '*':
		comment, _, closed := strings.Cut(s.source[s.offset+2:], "*/")
		if !closed {
			failAt(s.here(), "the comment does not end")
		}
		s.moveTo(s.offset + len(comment) + 4)
	default:
		return false
	}
	return true
}

// skipString passes the string that the scanner is on, and reports whether it ends on its line.
func (s *scanner) skipString() bool {
	for s.offset++; s.offset < len(s.source) && s.source[s.offset] != '\n'; s.offset++ {
		switch s.source[s.offset] {
		case '"':
			s.offset++
			return true
		case '\\':
			if c := s.at(s.offset + 1); c == '"' || c == '\\' {
				s.offset++
			}
		}
	}
	return false
}

// peek returns the token after the current one.
func (s *scanner) peek() token {
	ahead := *s
	ahead.next()
	return ahead.token
}

func (s *scanner) accept(text string) bool {
	if s.text != text {
		return false
	}
	s.next()
	return true
}

func (s *scanner) expect(text string) {
	if !s.accept(text) {
		s.unexpected(strconv.Quote(text))
	}
}

func (s *scanner) name() string {
	if s.kind != word {
		s.unexpected("a name")
	}
	return s.next()
}

// stringValue reads a string. Backslashes that are not C escapes, as in a Windows path, stay.
func (s *scanner) stringValue() string {
	if s.kind != quoted {
		s.unexpected("a string")
	}
	text := s.next()
	if value, err := strconv.Unquote(text); err == nil {
		return value
	}
	return text[1 : len(text)-1]
}

// list calls item for each element of a comma-separated list, and passes its closing token.
func (s *scanner) list(closing string, item func()) {
	if s.accept(closing) {
		return
	}
	for item(); s.accept(","); {
		item()
	}
	s.expect(closing)
}
