package ptx

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unsafe"
)

// Nearly all of a large module is the bodies of kernels that never run, so passing them is most of the time to load it.
// Nothing here looks at one byte at a time.

// finder finds one byte in a text, at places that only move forward.
type finder struct {
	wanted byte
	next   int // nothing before this is wanted, from the last place on
}

// from returns the first place of the byte in text from start on, or else the text's length.
func (f *finder) from(text string, start int) int {
	if f.next = max(f.next, start); f.next < len(text) && text[f.next] != f.wanted {
		n := strings.IndexByte(text[f.next:], f.wanted)
		if f.next += n; n < 0 {
			f.next = len(text)
		}
	}
	return min(f.next, len(text))
}

// skipBlock passes the block that the current token opens, without making tokens of it.
// It reports whether the block seems to declare a .global or .const variable.
func (s *scanner) skipBlock() (globals bool) {
	if s.text != "{" {
		s.unexpected(`"{"`)
	}
	start := s.offset
	closing, opening, quote, slash := finder{wanted: '}'}, finder{wanted: '{'}, finder{wanted: '"'}, finder{wanted: '/'}
	for depth := 1; depth > 0; {
		upToBrace := s.source[:closing.from(s.source, s.offset)]
		s.moveTo(min(opening.from(upToBrace, s.offset), quote.from(upToBrace, s.offset), slash.from(upToBrace, s.offset)))
		switch s.at(s.offset) {
		case '"':
			s.skipString()
		case '/':
			if !s.skipComment() {
				s.offset++
			}
		case '{':
			depth++
			s.offset++
		case '}':
			depth--
			s.offset++
		default:
			s.fail("this brace is never closed")
		}
	}
	globals = mayDeclareGlobals(s.source[start:s.offset])
	s.next()
	return globals
}

// moveTo passes text, and counts its lines.
func (s *scanner) moveTo(offset int) {
	passed := s.source[s.offset:offset]
	if lines := strings.Count(passed, "\n"); lines > 0 {
		s.line, s.lineStart = s.line+int32(lines), s.offset+strings.LastIndexByte(passed, '\n')+1
	}
	s.offset = offset
}

// mayDeclareGlobals reports whether .global or .const stands in a body other than as part of a word.
// It looks for ".c" and ".g", whose letters differ in one bit, in eight places at once.
func mayDeclareGlobals(body string) bool {
	const each = 0x0101010101010101
	text := unsafe.Slice(unsafe.StringData(body), len(body))
	for i := 0; i+8 < len(text); i += 8 { // no declaration starts in the last eight bytes
		nine := text[i : i+9 : i+9]
		differences := binary.LittleEndian.Uint64(nine) ^ '.'*each | (binary.LittleEndian.Uint64(nine[1:]) | ('c'^'g')*each ^ 'g'*each)
		for zeros := (differences - each) &^ differences & (0x80 * each); zeros != 0; zeros &= zeros - 1 {
			at := i + bits.TrailingZeros64(zeros)/8
			if (at == 0 || classes[body[at-1]] == 0) && (strings.HasPrefix(body[at:], ".global") || strings.HasPrefix(body[at:], ".const")) {
				return true
			}
		}
	}
	return false
}
