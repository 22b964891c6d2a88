package clc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/ianlancetaylor/demangle"

	"github.com/heddle-gpu/heddle/internal/lower"
)

// The names that the library's assembly uses, and that only the PTX declares.
const (
	rangeName   = lower.RangeParam
	scratchName = "__heddle_scratch" // a word for each sub-group, for the work-group functions
)

// takeNull begins a kernel, and occupies the local address 0 so that no pointer to anything equals NULL. The first
// array then starts on the next cache line, since a CPU is slow to move vectors across those.
const takeNull = "\t{ .shared .b8 __heddle_null; .shared .align 64 .b8 __heddle_line[0]; .reg .b32 %null;" +
	" mov.b32 %null, __heddle_null; mov.b32 %null, __heddle_line; }\n"

// finishPTX declares those names in LLVM's PTX, and mends each of its lines.
func finishPTX(ptx string) string {
	var out strings.Builder
	hasScratch := strings.Contains(ptx, scratchName)
	hasLocal, inKernelHead := hasScratch || strings.Contains(ptx, ".shared"), false
	for line := range strings.Lines(ptx) {
		switch {
		case strings.HasPrefix(line, ".address_size") && hasScratch:
			line += ".shared .align 8 .b8 " + scratchName + "[256];\n"
		case strings.HasPrefix(strings.TrimPrefix(line, ".visible "), ".entry "):
			line, inKernelHead = addRange(line), true
		case line == "{\n" && inKernelHead && hasLocal:
			line, inKernelHead = line+takeNull, false
		default:
			line = mend(line)
		}
		out.WriteString(line)
	}
	return out.String()
}

// addRange gives the first line of a kernel its hidden parameter.
func addRange(line string) string {
	head, rest, _ := strings.Cut(line, "(")
	if !strings.HasPrefix(rest, ")") {
		rest = "," + rest
	}
	return fmt.Sprintf("%s(.param .align 8 .b8 %s[%d]%s", head, rangeName, unsafe.Sizeof(Range{}), rest)
}

// checkDefined fails if PTX still needs one of the symbols that nothing defined.
func checkDefined(ptx string, undefined []string) error {
	if len(undefined) == 0 {
		return nil
	}
	words := identifiers(ptx)
	slices.Sort(words)
	var missing []error
	for _, name := range undefined {
		if _, used := slices.BinarySearch(words, name); used {
			missing = append(missing, fmt.Errorf("error: %s is used, but not defined", demangle.Filter(name)))
		}
	}
	return errors.Join(missing...)
}
