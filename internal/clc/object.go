package clc

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// Kernel is what the source says about a kernel.
type Kernel struct {
	Name         string
	Args         []Arg
	Attributes   string    // as they were written, without spaces in each
	RequiredSize [3]uint64 // zero without reqd_work_group_size
	Uniform      bool      // its work-groups must all be of one size
}

// Arg is a parameter of a kernel.
type Arg struct {
	Name, Type string
	BaseType   string // with typedefs resolved
	Space      Space
	Access     string // read_only, write_only, read_write or none
	Qualifiers string // any of const, restrict and volatile
}

// Space is what a parameter points into. It is Private for one that is no pointer or image.
type Space int

// The spaces, as clang's metadata numbers them.
const (
	Private Space = iota
	Global
	Constant
	Local
)

// IsImage reports whether a is an image.
func (a *Arg) IsImage() bool { return a.Space == Global && a.Access != "none" }

// IsSampler reports whether a is a sampler.
func (a *Arg) IsSampler() bool { return a.BaseType == "sampler_t" }

// readObject reads the text of a module that has its own bitcode embedded in it.
func readObject(module string) (*Object, error) {
	_, rest, found := strings.Cut(module, "\n@llvm.embedded.module = ")
	if !found {
		return nil, errors.New("error: clang wrote no bitcode")
	}
	_, rest, _ = strings.Cut(rest, `c"`)
	quoted, _, _ := strings.Cut(rest, `"`)
	return &Object{[]byte(unescape(quoted)), readKernels(module)}, nil
}

func readKernels(module string) (kernels []Kernel) {
	nodes := map[string]string{}
	var definitions []string
	for line := range strings.Lines(module) {
		line = strings.TrimPrefix(strings.TrimSuffix(line, "\n"), "attributes ")
		switch {
		case strings.HasPrefix(line, "define ") && strings.Contains(line, " !kernel_arg_addr_space ") && isKernel(line):
			definitions = append(definitions, line)
		case strings.HasPrefix(line, "!"), strings.HasPrefix(line, "#"):
			name, value, _ := strings.Cut(line, " = ")
			nodes[name] = value
		}
	}
	for _, line := range definitions {
		kernels = append(kernels, readKernel(line, nodes))
	}
	return kernels
}

func isKernel(definition string) bool {
	return strings.Contains(definition, " spir_kernel ") || strings.Contains(definition, " ptx_kernel ")
}

func readKernel(definition string, nodes map[string]string) Kernel {
	// list returns the elements of the metadata that is attached under a name.
	list := func(name string) []string {
		_, rest, _ := strings.Cut(definition, " !"+name+" ")
		id, _, _ := strings.Cut(rest, " ")
		elements := splitList(strings.TrimSuffix(strings.TrimPrefix(nodes[id], "!{"), "}"))
		for i, e := range elements {
			elements[i] = unescape(strings.Trim(strings.TrimPrefix(e, "i32 "), `!"`))
		}
		return elements
	}
	k := Kernel{Name: symbolIn(definition), Uniform: strings.Contains(nodes[groupOf(definition)], `"uniform-work-group-size"="true"`)}
	names, types, bases := list("kernel_arg_name"), list("kernel_arg_type"), list("kernel_arg_base_type")
	access, qualifiers := list("kernel_arg_access_qual"), list("kernel_arg_type_qual")
	for i, space := range list("kernel_arg_addr_space") {
		k.Args = append(k.Args, Arg{names[i], types[i], bases[i], Space(space[0] - '0'), access[i], qualifiers[i]})
	}
	var attributes []string
	for _, name := range []string{"reqd_work_group_size", "work_group_size_hint"} {
		if sizes := list(name); sizes != nil {
			attributes = append(attributes, name+"("+strings.Join(sizes, ",")+")")
		}
	}
	for i, size := range list("reqd_work_group_size") {
		_, _ = fmt.Sscan(size, &k.RequiredSize[i])
	}
	if hint := list("vec_type_hint"); hint != nil {
		attributes = append(attributes, "vec_type_hint("+typeName(hint[0], hint[1] == "1")+")")
	}
	k.Attributes = strings.Join(attributes, " ")
	return k
}

// typeName names, in OpenCL C, the type of a value of LLVM's.
func typeName(value string, signed bool) string {
	count, element := splitType(value)
	if element == "undef" || element == "poison" {
		element = "i32" // it was taken for the prefix of a number
	}
	if name := map[string]string{"i8": "char", "i16": "short", "i32": "int", "i64": "long"}[element]; name != "" {
		if element = name; !signed {
			element = "u" + name
		}
	}
	if count > 0 {
		return fmt.Sprint(element, count)
	}
	return element
}

// splitType reads the type that a value starts with. The count is 0 unless it is a vector.
func splitType(value string) (count int, element string) {
	if _, err := fmt.Sscanf(value, "<%d x %s", &count, &element); err == nil {
		return count, strings.TrimSuffix(element, ">")
	}
	element, _, _ = strings.Cut(value, " ")
	return 0, element
}

// splitList splits at the commas that are outside brackets and quotes, up to a bracket that closes the list.
func splitList(text string) (items []string) {
	depth, start, quoted := 0, 0, false
	for i := 0; i <= len(text) && depth >= 0; i++ {
		c := byte(')')
		if i < len(text) {
			c = text[i]
		}
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
		case strings.IndexByte("([{<", c) >= 0:
			depth++
		case strings.IndexByte(")]}>", c) >= 0:
			depth--
		}
		if (depth < 0 || depth == 0 && c == ',' && !quoted) && i > start {
			items, start = append(items, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return items
}

// symbolIn returns the first global name in a line.
func symbolIn(line string) string {
	_, rest, _ := strings.Cut(line, "@")
	if quoted, ok := strings.CutPrefix(rest, `"`); ok {
		quoted, _, _ = strings.Cut(quoted, `"`)
		return unescape(quoted)
	}
	return rest[:strings.IndexAny(rest+" ", "( ,)\n")]
}

// groupOf returns the group of attributes, such as #3, of a definition or a call.
func groupOf(line string) string {
	_, rest, _ := strings.Cut(line[max(strings.LastIndex(line, " #"), 0):], "#")
	return "#" + rest[:strings.IndexAny(rest+" ", " ,\n")]
}

// unescape undoes the \\ and \XX of LLVM's strings.
func unescape(text string) string {
	var out []byte
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' {
			decoded, _ := hex.DecodeString(text[i+1 : min(i+3, len(text))])
			c = append(decoded, c)[0]
			i += 1 + len(decoded)
		}
		out = append(out, c)
	}
	return string(out)
}
