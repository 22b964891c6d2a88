package balar

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// maxLine is the most bytes in a line of a trace.
const maxLine = 1 << 20

// The kinds of call, as the text before a line's first colon has them.
const (
	allocate = "memalloc"
	copyIn   = "memcpyh2d"
	copyOut  = "memcpyd2h"
	launch   = "kernel launch"
	free     = "free"
)

var kinds = []string{allocate, copyIn, copyOut, launch, free}

// call is a line of a trace.
type call struct {
	kind    string
	pointer string // the name of an allocation
	size    uint64 // of it, of a copy, or of a launch's dynamic shared memory
	file    string // of a copy: what goes in, or should come out

	kernel      string
	grid, block *pb.Dim3
	arguments   []argument
}

// readTrace hands each call to visit. An error of either is given its line.
func readTrace(r io.Reader, visit func(*call) error) error {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	number, calls := 1, 0
	for ; lines.Scan(); number++ {
		text := strings.TrimSpace(lines.Text())
		if text == "" || text[0] == '#' {
			continue
		}
		c, err := parseCall(text)
		if calls++; err == nil {
			err = visit(c)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d: it is over the limit of %d MiB", number, maxLine>>20)
	case err == nil && calls == 0:
		return errors.New("it has no calls")
	default:
		return err
	}
}

var errNoCall = errors.New("it is not a memalloc, memcpyH2D, memcpyD2H, kernel launch or free")

func parseCall(text string) (*call, error) {
	head, rest, found := strings.Cut(text, ":")
	head = strings.ToLower(strings.Join(strings.Fields(head), " "))
	i := slices.IndexFunc(kinds, func(kind string) bool { return strings.Contains(head, kind) })
	switch {
	case i < 0 || !found:
		return nil, errNoCall
	case strings.ContainsRune(text, '\r'):
		return nil, errors.New("it has a carriage return with no line feed: save the file with LF or CRLF line endings")
	}
	c, f := &call{kind: kinds[i]}, splitFields(rest)
	switch c.kind {
	case allocate:
		c.pointer, c.size = f.pointer("dptr"), f.number("size", math.MaxInt64)
	case free:
		c.pointer = f.pointer("dptr")
	case copyIn, copyOut:
		c.pointer, c.size, c.file = f.pointer("device_ptr"), f.number("size", math.MaxInt64), f.text("data_file")
		if f.err == nil && !filepath.IsLocal(c.file) {
			return nil, fmt.Errorf("data_file %q is not within the trace's folder", c.file)
		}
	case launch:
		c.kernel, c.grid, c.block = f.text("ptx_name"), f.shape("gd"), f.shape("bd")
		c.size, c.arguments = f.number("sharedBytes", math.MaxUint32), f.arguments()
	}
	return c, f.err
}

// fields are the keys and values of a line, and the first thing wrong with those that were asked for.
type fields struct {
	values map[string][]string
	err    error
}

// splitFields makes pieces of a template's name into keys too, which nobody asks for.
func splitFields(text string) *fields {
	f := &fields{values: map[string][]string{}}
	for piece := range strings.SplitSeq(text, ",") {
		if key, value, found := strings.Cut(piece, ":"); found && !strings.HasPrefix(value, ":") {
			key = strings.ToLower(strings.TrimSpace(key))
			f.values[key] = append(f.values[key], strings.TrimSpace(value))
		} else if _, err := strconv.Atoi(piece); err == nil { // a template's numbers follow a space
			f.fail("a number has a comma in it, before %s", piece)
		}
	}
	return f
}

func (f *fields) fail(format string, args ...any) {
	if f.err == nil {
		f.err = fmt.Errorf(format, args...)
	}
}

func (f *fields) text(key string) string {
	values := f.values[strings.ToLower(key)]
	if len(values) != 1 {
		f.fail("it has %d values for %s, and needs one", len(values), key)
		return ""
	}
	return values[0]
}

func (f *fields) pointer(key string) string { return strings.ToLower(f.text(key)) }

func (f *fields) number(key string, most uint64) uint64 {
	return f.whole(key, f.text(key), most)
}

func (f *fields) whole(what, text string, most uint64) uint64 {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n > most {
		f.fail("%s is %q, not a whole number from 0 to %d", what, text, most)
	}
	return n
}

func (f *fields) shape(prefix string) *pb.Dim3 {
	side := func(axis string) uint32 {
		n := f.number(prefix+axis, math.MaxUint32)
		if n == 0 {
			f.fail("%s is 0", prefix+axis)
		}
		return uint32(n)
	}
	return &pb.Dim3{X: side("x"), Y: side("y"), Z: side("z")}
}

func (f *fields) arguments() (all []argument) {
	text := strings.TrimSuffix(f.text("args"), "/")
	if text == "" {
		return nil
	}
	for pair := range slices.Chunk(strings.Split(text, "/"), 2) {
		if len(pair) < 2 {
			f.fail("argument %d has no size", len(all)+1)
			break
		}
		size := f.whole(fmt.Sprint("the size of argument ", len(all)+1), strings.TrimSpace(pair[1]), math.MaxUint32)
		all = append(all, argument{strings.ToLower(strings.TrimSpace(pair[0])), size})
	}
	return all
}
