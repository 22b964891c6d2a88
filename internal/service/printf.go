package service

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/heddle-gpu/heddle/internal/simt"
)

const (
	// maxArguments is CUDA's limit. Conversions past it are printed as they stand.
	maxArguments = 32
	// maxField bounds a width or a precision.
	maxField = 1 << 20
)

// printf appends what one thread prints. As in CUDA, it returns to the thread how many arguments it took, or -1 for
// a NULL format.
func printf(text []byte, t Thread) ([]byte, error) {
	if t.Arg(0) == 0 {
		t.Return(0, math.MaxUint32)
		return text, nil
	}
	format, err := t.String(t.Arg(0), math.MaxInt)
	args := arguments{thread: t, err: err}
	for args.err == nil {
		start := strings.IndexByte(format, '%')
		if start < 0 {
			t.Return(0, uint64(args.taken))
			return append(text, format...), nil
		}
		text = append(text, format[:start]...)
		s, rest := parseSpec(format[start+1:])
		switch {
		case s.verb == '%':
			text = append(text, '%')
		case strings.IndexByte("diouxXcspeEfFgGaA", s.verb) < 0 || args.taken >= maxArguments:
			text = append(text, format[start:len(format)-len(rest)]...)
		default:
			text = args.convert(text, s)
		}
		format = rest
	}
	return nil, args.err
}

// spec is one conversion specification.
type spec struct {
	flags            string
	width, precision int // absent or fromArgument, or else the number
	bits             int // of an integer argument
	verb             byte
}

const (
	absent       = -1
	fromArgument = -2
)

func (s spec) has(flag byte) bool { return strings.IndexByte(s.flags, flag) >= 0 }

// parseSpec reads what follows a '%'. The verb is 0 if the format ends first.
func parseSpec(format string) (s spec, rest string) {
	s.flags, rest = span(format, "-+ #0'")
	s.width, rest = parseField(rest)
	s.precision = absent
	if after, ok := strings.CutPrefix(rest, "."); ok {
		s.precision, rest = parseField(after)
		if s.precision == absent {
			s.precision = 0
		}
	}
	length, rest := span(rest, "hlLqjzt")
	switch length {
	case "hh":
		s.bits = 8
	case "h":
		s.bits = 16
	case "":
		s.bits = 32
	default:
		s.bits = 64
	}
	if rest != "" {
		s.verb, rest = rest[0], rest[1:]
	}
	return s, rest
}

// span splits s after its leading characters from set.
func span(s, set string) (head, rest string) {
	n := 0
	for n < len(s) && strings.IndexByte(set, s[n]) >= 0 { // strings.TrimLeft would build a table each time
		n++
	}
	return s[:n], s[n:]
}

func parseField(s string) (n int, rest string) {
	if rest, ok := strings.CutPrefix(s, "*"); ok {
		return fromArgument, rest
	}
	digits, rest := span(s, "0123456789")
	if digits == "" {
		return absent, rest
	}
	for _, digit := range digits {
		n = min(10*n+int(digit-'0'), maxField+1)
	}
	return n, rest
}

// arguments reads a thread's argument buffer, in which each argument is aligned to its size. It keeps the first error.
type arguments struct {
	thread Thread
	offset uint64
	stride uint64 // the least room that an argument takes
	taken  int
	err    error
}

func (a *arguments) next(size uint64) uint64 {
	var bytes [8]byte
	size = max(size, a.stride)
	a.offset = (a.offset + size - 1) &^ (size - 1)
	if a.err == nil {
		a.err = a.thread.Block.Read(a.thread.Number(), a.thread.Arg(1)+a.offset, bytes[:size])
	}
	a.offset += size
	a.taken++
	return binary.LittleEndian.Uint64(bytes[:])
}

// convert appends the next argument as s says.
func (a *arguments) convert(text []byte, s spec) []byte {
	if s.width == fromArgument {
		if s.width = int(int32(a.next(4))); s.width < 0 {
			s.width, s.flags = -s.width, s.flags+"-"
		}
	}
	if s.precision == fromArgument {
		s.precision = max(int(int32(a.next(4))), absent)
	}
	if s.width > maxField || s.precision > maxField && s.verb != 's' {
		a.err = a.thread.Fault(simt.Unsupported, "a printf width or precision over %d", maxField)
		return text
	}
	return s.pad(text, a.field(s))
}

func (a *arguments) field(s spec) field {
	switch s.verb {
	case 'c':
		return field{body: string([]byte{byte(a.next(4))})}
	case 's':
		var f field
		if s.precision == absent {
			s.precision = math.MaxInt
		}
		if addr := a.next(8); a.err == nil {
			f.body, a.err = a.thread.String(addr, s.precision)
		}
		return f
	case 'p':
		return s.pointer(a.next(8))
	case 'd', 'i', 'o', 'u', 'x', 'X':
		return s.integer(a.next(uint64(max(s.bits, 32) / 8)))
	}
	return s.float(math.Float64frombits(a.next(8)))
}
