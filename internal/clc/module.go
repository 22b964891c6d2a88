package clc

import (
	"fmt"
	"slices"
	"strings"
)

// function is a definition in the text of a module.
type function struct {
	line    int
	callers []string
}

// prepareModule edits a linked module for the optimiser. Only kernels stay visible, printf gets its arguments in
// memory, and whatever needs to be part of a kernel is marked for inlining: other kernels, and readers of the Range.
func prepareModule(module string) string {
	lines := strings.Split(module, "\n")
	functions, groups := map[string]*function{}, map[string]string{}
	named := func(name string) *function {
		if functions[name] == nil {
			functions[name] = &function{line: -1}
		}
		return functions[name]
	}
	printer := printfCalls{typed: strings.Contains(module, "@printf(i8 ")}
	var current string
	var inlined []string
	for i, line := range lines {
		switch {
		case strings.HasPrefix(line, "define "):
			current = symbolIn(line)
			named(current).line = i
			if isKernel(line) {
				inlined = append(inlined, current)
			} else {
				lines[i] = makeInternal(line)
			}
		case strings.HasPrefix(line, "attributes "):
			id, list, _ := strings.Cut(strings.TrimPrefix(line, "attributes "), " = ")
			groups[id] = strings.Trim(list, "{}")
		case !strings.HasPrefix(line, " "):
		case strings.Contains(line, rangeName):
			// clang takes all assembly for convergent, which would keep it from being shared or hoisted.
			lines[i] = strings.Replace(line, " "+groupOf(line), " nounwind readnone willreturn", 1)
			inlined = append(inlined, current)
		case strings.Contains(line, "...) @printf("):
			lines[i] = printer.rewrite(line)
		case strings.Contains(line, " = addrspacecast "):
			lines[i] = hideNarrowing(line)
		case strings.Contains(line, "call "):
			for _, rest := range strings.Split(line, "@")[1:] {
				callee := named(symbolIn("@" + rest))
				callee.callers = append(callee.callers, current)
			}
		}
	}
	for ; len(inlined) > 0; inlined = inlined[1:] {
		if f := functions[inlined[0]]; f.line >= 0 {
			group := groupOf(lines[f.line])
			attributes := strings.NewReplacer(" noinline", "", " optnone", "", " alwaysinline", "").Replace(groups[group])
			lines[f.line] = strings.Replace(lines[f.line], " "+group, " alwaysinline"+attributes, 1)
			f.line, inlined = -1, append(inlined, f.callers...)
		}
	}
	return strings.Join(lines, "\n") + printer.definitions()
}

// hideNarrowing turns a cast of a generic pointer to a global or local one into assembly. LLVM would otherwise join it
// with a cast from the other space, and then refuse the result, even on a path that is never taken.
func hideNarrowing(cast string) string {
	result, rest, _ := strings.Cut(cast, " = addrspacecast ")
	cut := strings.LastIndex(rest, " to ")
	if cut < 0 {
		return cast
	}
	operand := rest[:cut]
	target, location, _ := strings.Cut(rest[cut+len(" to "):], ", !")
	space, narrows := map[string]string{"1": "global", "3": "shared"}[spaceOf(target)]
	if !narrows || spaceOf(leadingType(operand)) != "" {
		return cast
	}
	if location != "" {
		location = ", !" + location
	}
	return fmt.Sprintf(`%s = call %s asm "cvta.to.%s.u64 $0, $1;", "=l,l"(%s) nounwind readnone willreturn%s`, result, target, space, operand, location)
}

// spaceOf returns the number of the address space of a type of pointer, or nothing for the generic one.
func spaceOf(pointer string) string {
	rest, ok := strings.CutSuffix(strings.TrimSuffix(pointer, "*"), ")")
	if !ok {
		return ""
	}
	return rest[strings.LastIndex(rest, "(")+1:]
}

func makeInternal(definition string) string {
	words := strings.Split(definition, " ")[1:]
	for slices.Contains([]string{"available_externally", "internal", "private", "weak", "weak_odr", "linkonce_odr", "dso_local", "hidden", "protected"}, words[0]) {
		words = words[1:]
	}
	return "define internal " + strings.Join(words, " ")
}

// undefinedIn lists the functions and variables that a module only declares, apart from those that LLVM or Heddle gives.
func undefinedIn(module string) (names []string) {
	for line := range strings.Lines(module) {
		if strings.HasPrefix(line, "declare ") || strings.HasPrefix(line, "@") && strings.Contains(line, " = external ") {
			if name := symbolIn(line); !strings.HasPrefix(name, "llvm.") && name != "printf" {
				names = append(names, name)
			}
		}
	}
	return names
}
