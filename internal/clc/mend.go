package clc

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// mend corrects a line of PTX that LLVM gets wrong.
func mend(line string) string {
	switch {
	case (strings.HasPrefix(line, "Ltmp") || strings.HasPrefix(line, "$L__tmp")) && strings.HasSuffix(line, ":\n"):
		return "" // a label for debuggers, which LLVM may put in the middle of a call
	case strings.Contains(line, ".ftz.f16") && !strings.Contains(line, ".f32"):
		return strings.Replace(line, ".ftz", "", 1) // LLVM flushes halves with floats, which OpenCL does not allow
	case strings.Contains(line, "%lhs, ") || strings.Contains(line, "%amt2, 64, "):
		return wrapRotation(line)
	case strings.HasPrefix(line, ".") && strings.Contains(line, " .b8 "):
		return padVariable(line)
	case strings.HasPrefix(line, ".") && strings.Contains(line, " .b16 ") && strings.Contains(line, " = 0d"):
		return narrowInitialiser(line)
	case strings.HasPrefix(line, "\tcvta.shared.u64") || strings.HasPrefix(line, "\tcvta.to.shared.u64"):
		return keepNull(line)
	}
	return line
}

// wrapRotation mends a line of the 64-bit rotation by a register that older versions of LLVM write. They drop the
// program's own "& 63", though PTX's shifts do not wrap.
func wrapRotation(line string) string {
	cut := strings.LastIndex(line, ", ") + len(", ")
	head, amount := line[:cut], strings.TrimSuffix(line[cut:], ";\n")
	switch opcode := strings.Fields(line)[0]; {
	case !strings.HasPrefix(amount, "%r"):
		return line
	case opcode == "shl.b64" || opcode == "shr.b64":
		return "\tand.b32 %amt2, " + amount + ", 63;\n" + head + "%amt2;\n"
	case opcode == "sub.u32":
		return head + "%amt2;\n"
	}
	return line
}

// padVariable gives a vector of three the room of four, which LLVM leaves out of its declaration but may store to.
func padVariable(line string) string {
	var alignment, size int
	head, rest, _ := strings.Cut(line, "[")
	_, aligned, _ := strings.Cut(head, ".align ")
	if _, err := fmt.Sscanf(aligned, "%d .b8", &alignment); err != nil {
		return line
	}
	if _, err := fmt.Sscanf(rest, "%d]", &size); err != nil || 4*size != 3*alignment {
		return line
	}
	return fmt.Sprint(head, "[", alignment, rest[strings.Index(rest, "]"):])
}

// narrowInitialiser gives a half its own bits, where LLVM writes those of the equal double.
func narrowInitialiser(line string) string {
	head, digits, _ := strings.Cut(strings.TrimSuffix(line, ";\n"), " = 0d")
	bits, err := strconv.ParseUint(digits, 16, 64)
	if err != nil {
		return line
	}
	magnitude := min(bits>>52&0x7ff-(1023-15), 31)<<10 | bits>>42&0x3ff
	if x := math.Abs(math.Float64frombits(bits)); x < 0x1p-14 {
		magnitude = uint64(x * 0x1p24)
	}
	return fmt.Sprintf("%s = %d;\n", head, bits>>63<<15|magnitude)
}

// keepNull has NULL stay NULL between the local and the generic space. To PTX, the local address 0 is like any other.
func keepNull(line string) string {
	words := strings.Fields(strings.NewReplacer(",", " ", ";", " ").Replace(line))
	if len(words) != 3 || !strings.HasPrefix(words[2], "%") {
		return line
	}
	return fmt.Sprintf("\t{ .reg .pred %%isNull; setp.eq.u64 %%isNull, %[3]s, 0; %[1]s %[2]s, %[3]s; selp.u64 %[2]s, 0, %[2]s, %%isNull; }\n",
		words[0], words[1], words[2])
}
