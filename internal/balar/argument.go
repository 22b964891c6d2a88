package balar

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/heddle-gpu/heddle/internal/ptx"
)

// argument is one of a launch in a trace, which does not say its type.
type argument struct {
	text string // in lower case
	size uint64
}

// encode returns an argument's bytes, given its type in the PTX and a way to find allocations.
func (a argument) encode(declared ptx.Type, address func(name string) (uint64, error)) ([]byte, error) {
	bits, err := a.bits(declared, address)
	if err != nil {
		return nil, err
	}
	return binary.LittleEndian.AppendUint64(nil, bits)[:a.size], nil
}

func (a argument) bits(declared ptx.Type, address func(string) (uint64, error)) (uint64, error) {
	width := int(8 * a.size)
	switch {
	case a.size < 1 || a.size > 8:
		return 0, fmt.Errorf("a trace cannot give a value of %d bytes", a.size)
	case strings.Contains(a.text, "dptr") && a.size == 8:
		return address(a.text)
	case declared == ptx.F32 || declared == ptx.F64 || strings.Contains(a.text, ".") || strings.HasSuffix(a.text, "inf") || strings.HasSuffix(a.text, "nan"):
		return floatBits(a.text, width)
	}
	if n, err := strconv.ParseUint(a.text, 10, width); err == nil {
		return n, nil
	}
	n, err := strconv.ParseInt(a.text, 10, width)
	if err != nil {
		return 0, fmt.Errorf("%q is not an integer of %d bytes", a.text, a.size)
	}
	return uint64(n), nil
}

func floatBits(text string, width int) (uint64, error) {
	f, err := strconv.ParseFloat(strings.Replace(text, "-nan", "nan", 1), width)
	switch {
	case err != nil || width != 32 && width != 64:
		return 0, fmt.Errorf("%q is not a floating-point number of %d bytes", text, width/8)
	case width == 32:
		return uint64(math.Float32bits(float32(f))), nil
	}
	return math.Float64bits(f), nil
}
