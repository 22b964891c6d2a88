package simt

import "strings"

// SplitNames splits a user's list of kernels at the commas that are not among a template's arguments.
func SplitNames(list string) (names []string) {
	depth, start := 0, 0
	for i, c := range list {
		switch {
		case c == '<':
			depth++
		case c == '>':
			depth--
		case c == ',' && depth <= 0:
			names, start = append(names, list[start:i]), i+1
		}
	}
	return append(names, list[start:])
}

// Unspaced returns a kernel's name without its spaces, which users and demanglers place differently.
func Unspaced(name string) string { return strings.Join(strings.Fields(name), "") }
