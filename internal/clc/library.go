package clc

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/heddle-gpu/heddle/internal/texture"
)

// section is a part of the library that defines every overload of some names. library/prelude.h describes the format.
type section struct {
	patterns []string
	text     string
}

var sections = sync.OnceValue(func() (all []section) {
	entries, _ := files.ReadDir("library") // it is embedded
	for _, entry := range entries {
		text, _ := files.ReadFile("library/" + entry.Name())
		for _, part := range strings.Split(string(text), "\n//: ")[1:] {
			heading, body, _ := strings.Cut(part, "\n")
			all = append(all, section{strings.Fields(typeLists.Replace(heading)), body})
		}
	}
	return all
})

var typeLists = strings.NewReplacer(
	"INTEGERS", "char,uchar,short,ushort,int,uint,long,ulong", "FLOATS", "half,float,double",
	"WIDTHS", "2,3,4,8,16", "ROUNDINGS", "_rte,_rtz,_rtp,_rtn",
)

// match returns what each {a,b} of a pattern stands for in name.
func match(pattern, name string) (choices []string, ok bool) {
	prefix, rest, found := strings.Cut(pattern, "{")
	name, ok = strings.CutPrefix(name, prefix)
	if !ok || !found {
		return nil, ok && name == ""
	}
	list, rest, _ := strings.Cut(rest, "}")
	for choice := range strings.SplitSeq(list, ",") {
		if after, ok := strings.CutPrefix(name, choice); ok {
			if more, ok := match(rest, after); ok {
				return append([]string{choice}, more...), true
			}
		}
	}
	return nil, false
}

// definitionOf returns the text that defines a name, if the library has it.
func definitionOf(name string) (string, bool) {
	for _, s := range sections() {
		for _, pattern := range s.patterns {
			if choices, ok := match(pattern, name); ok {
				pairs := []string{"$0", name}
				for i, choice := range choices {
					pairs = append(pairs, fmt.Sprint("$", i+1), choice)
				}
				return strings.NewReplacer(pairs...).Replace(s.text), true
			}
		}
	}
	return "", false
}

// libraryFor returns OpenCL C that defines those of the symbols that are built in, or nothing if none is. It has every
// overload of each, so that it serves any program that calls the same names.
func libraryFor(symbols []string) string {
	var out strings.Builder
	known, written := map[string]bool{}, map[string]bool{}
	var define func(name string)
	define = func(name string) {
		if _, seen := known[name]; seen {
			return
		}
		text, found := definitionOf(name)
		if known[name] = found; !found || written[text] {
			return
		}
		written[text] = true
		for _, used := range identifiers(text) {
			define(used)
		}
		out.WriteString(text + "\n#undef DEFINE\n#undef DEFINE_IN\n")
	}
	var names []string
	for _, symbol := range symbols {
		// An unmangled name is the program's own, unless it is one that clang made up.
		if name := unmangled(symbol); name != symbol || strings.HasPrefix(name, "__") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		define(name)
	}
	if out.Len() == 0 {
		return ""
	}
	prelude, _ := files.ReadFile("library/prelude.h")
	return fmt.Sprintf("#define DESCRIPTOR_SIZE %d\n%s%s", texture.DescriptorSize, prelude, &out)
}

// unmangled returns the name in a symbol such as _Z3maxii.
func unmangled(symbol string) string {
	rest, mangled := strings.CutPrefix(symbol, "_Z")
	name := strings.TrimLeft(rest, "0123456789")
	if length, err := strconv.Atoi(rest[:len(rest)-len(name)]); mangled && err == nil && length <= len(name) {
		return name[:length]
	}
	return symbol
}

// identifiers returns the words of some code, outside its comments and strings.
func identifiers(code string) (words []string) {
	for line := range strings.Lines(code) {
		line, _, _ = strings.Cut(line, "//")
		for i, part := range strings.Split(line, `"`) {
			if i%2 == 0 {
				words = append(words, strings.FieldsFunc(part, func(r rune) bool { return !isWordRune(r) })...)
			}
		}
	}
	return words
}

func isWordRune(r rune) bool {
	return r == '_' || r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z'
}
