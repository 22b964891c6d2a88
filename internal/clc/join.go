package clc

import (
	"strconv"
	"strings"
)

// libraryNumbers is added to the numbers of the library's attributes and metadata, to set them apart from a program's.
const libraryNumbers = 1 << 30

// entities returns the text of each function, variable, type, group of attributes and node of metadata in a module,
// by its name with its sigil.
func entities(module string) map[string]string {
	all := map[string]string{}
	for module != "" {
		end := "\n"
		if strings.HasPrefix(module, "define ") {
			end = "\n}\n"
		}
		_, rest, _ := strings.Cut(module, end)
		text := module[:len(module)-len(rest)]
		module = rest
		if strings.HasPrefix(text, "define ") || strings.HasPrefix(text, "declare ") {
			all["@"+symbolIn(text)] = text
		} else if name, _, ok := strings.Cut(strings.TrimPrefix(text, "attributes "), " = "); ok {
			all[name] = text
		}
	}
	return all
}

// addLibrary returns a module with the library's definitions of what it declares, and with all that those use in turn.
// Only the declared symbols keep their names. Linking here, as text, saves starting clang once more.
func addLibrary(module, library string) string {
	own, offered := entities(module), entities(library)
	names := map[string]string{} // in the result, of each entity that has been reached
	var reached []string
	for _, symbol := range undefinedIn(module) {
		if name := "@" + symbol; strings.HasPrefix(offered[name], "define ") {
			names[name], reached = name, append(reached, name)
		}
	}
	var out strings.Builder
	for line := range strings.Lines(module) {
		if !strings.HasPrefix(line, "declare ") || names["@"+symbolIn(line)] == "" {
			out.WriteString(line)
		}
	}
	rename := func(name string) string {
		text, known := offered[name]
		if _, seen := names[name]; known && !seen {
			shared := strings.HasPrefix(text, "declare ") || strings.HasSuffix(text, " = type opaque\n")
			if names[name] = name; !shared {
				names[name] = privateName(name)
			}
			if !shared || own[name] == "" {
				reached = append(reached, name)
			}
		}
		if known {
			return names[name]
		}
		return name
	}
	for i := 0; i < len(reached); i++ {
		writeRenamed(&out, offered[reached[i]], rename)
	}
	return out.String()
}

// privateName returns a name for an entity of the library that no program has.
func privateName(name string) string {
	if number, err := strconv.Atoi(name[1:]); err == nil {
		return name[:1] + strconv.Itoa(libraryNumbers+number)
	}
	return name + ".library"
}

// writeRenamed writes LLVM's text, with each word that starts with a sigil renamed.
func writeRenamed(out *strings.Builder, text string, rename func(string) string) {
	for start := strings.IndexAny(text, "@%#!"); start >= 0; start = strings.IndexAny(text, "@%#!") {
		rest := strings.TrimLeftFunc(text[start+1:], func(r rune) bool { return r == '.' || isWordRune(r) })
		out.WriteString(text[:start] + rename(text[start:len(text)-len(rest)]))
		text = rest
	}
	out.WriteString(text)
}
