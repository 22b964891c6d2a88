package analysis

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Number gives three significant digits, or all that come before the point.
func Number(x float64) string {
	if math.Abs(x) >= 999.5 {
		return Count(int64(math.Round(x)))
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64) // it is a number
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// scaled uses the first unit in which x is under a thousand. Each unit is a thousand of the one before.
func scaled(x float64, units ...string) string {
	for len(units) > 1 && x >= 999.5 {
		x, units = x/1000, units[1:]
	}
	return Number(x) + " " + units[0]
}

// Duration formats seconds.
func Duration(seconds float64) string { return scaled(seconds*1e9, "ns", "µs", "ms", "s") }

// Bytes formats traffic, in powers of ten.
func Bytes(n float64) string { return scaled(n, "B", "kB", "MB", "GB", "TB") }

// Capacity formats the size of a memory, in powers of two.
func Capacity(bytes int) string {
	switch {
	case bytes >= 1<<20:
		return Number(float64(bytes)/(1<<20)) + " MiB"
	case bytes >= 1<<10:
		return Number(float64(bytes)/(1<<10)) + " KiB"
	}
	return fmt.Sprint(bytes, " B")
}

// Bandwidth formats bytes a second.
func Bandwidth(rate float64) string { return Bytes(rate) + "/s" }

// Flops formats floating-point operations a second.
func Flops(rate float64) string { return scaled(rate, "", "k", "M", "G", "T", "P") + "FLOP/s" }

// Percent formats a share. Only none is 0%.
func Percent(share float64) string {
	if share > 0 && share <= 0.005 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", 100*max(share, 0))
}

// Count formats a whole number, with commas.
func Count(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Plural formats a count of something.
func Plural(n int64, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"):
		noun += "es"
	default:
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Brief shortens a name to so many letters. A library's namespaces go first, since they would fill it.
func Brief(name string, letters int) string {
	if utf8.RuneCountInString(name) <= letters {
		return name
	}
	parts := strings.Split(strings.ReplaceAll(name, "(anonymous namespace)::", ""), "::")
	for i, part := range parts[:len(parts)-1] {
		if parts[i] = strings.TrimRightFunc(part, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }); parts[i] == part {
			parts[i] += "::" // of a template's member
		}
	}
	runes := []rune(strings.Join(parts, ""))
	if len(runes) > letters {
		runes = append(runes[:letters-3], '.', '.', '.')
	}
	return string(runes)
}
