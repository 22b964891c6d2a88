// Package report turns the results of simulations into pages, each one file that needs no network, and into the formats
// of other tools. Only the command imports it.
package report

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/heddle-gpu/heddle/internal/timing/analysis"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// PageFile names the page in a folder of results.
const PageFile = results.PageFile

// signature starts every page.
const signature = `<!doctype html><html lang="en" data-generator="heddle">`

var (
	//go:embed page/*.html
	templates embed.FS
	//go:embed page/style.css
	style string
	//go:embed page/script.js
	script string
)

// Page is a report that is ready to be written.
type Page struct {
	// Headline is the answer that it opens on.
	Headline string

	template string
	body     any
}

// Save writes the page to a file.
func (p *Page) Save(path string) error {
	t, err := template.New("").Funcs(template.FuncMap{
		"percent": analysis.Percent, "width": width, "brief": brief, "plural": func(n int, noun string) string { return analysis.Plural(int64(n), noun) },
	}).ParseFS(templates, "page/*.html")
	if err != nil {
		return err
	}
	// The page may run its own script and nothing else, even if some text were to escape.
	hash := sha256.Sum256([]byte(script))
	out := bytes.NewBufferString(signature)
	if err := t.ExecuteTemplate(out, p.template, map[string]any{
		"Headline": p.Headline, "Body": p.body,
		"Style": template.CSS(style), "Script": template.JS(script), "ScriptHash": base64.StdEncoding.EncodeToString(hash[:]),
	}); err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() { // a link or a device is the user's to keep
		return os.WriteFile(path, out.Bytes(), 0o666)
	}
	return renameio.WriteFile(path, out.Bytes(), 0o666, renameio.WithTempDir(filepath.Dir(path))) // whole, or not at all
}

// IsPage reports whether a file is one that Save wrote.
func IsPage(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(signature))
	_, _ = io.ReadFull(file, start) // a shorter file differs
	return string(start) == signature
}

// WriteMerged writes the page of a run that has just been merged.
func WriteMerged(f *results.Folder) error {
	return OfRun(f.Merged).Save(filepath.Join(f.Path, PageFile))
}

// WriteSweep writes the page of the sweep in a folder, and returns its headline.
func WriteSweep(folder string) (string, error) {
	page, err := OfSweep(folder, folder)
	if err != nil {
		return "", err
	}
	return page.Headline, page.Save(filepath.Join(folder, PageFile))
}

// width is a share as a length in CSS.
func width(share float64) string { return fmt.Sprintf("%.2f%%", 100*min(max(share, 0), 1)) }

// bar is a share of something, drawn alone or as a part of a stack.
type bar struct {
	Label, Class string
	Share        float64
	Value, Help  string
}

// fact is a labelled value.
type fact struct{ Label, Value string }

// colours is how many the style sheet has for kernels, runs and series.
const colours = 8

func colour(n int) string {
	if n >= colours {
		return "rest"
	}
	return fmt.Sprint("c", n)
}

// brief shortens a name for a headline or a legend.
func brief(name string) string { return analysis.Brief(name, 44) }

// ending shortens a path or a value to so many letters. Those of one study differ at their ends.
func ending(text string, letters int) string {
	if runes := []rune(text); len(runes) > letters {
		return "…" + string(runes[len(runes)-letters+1:])
	}
	return text
}

// inSentence lowers the first letter of a label, unless it starts an abbreviation.
func inSentence(label fmt.Stringer) string {
	text := label.String()
	if text[1] < 'a' {
		return text
	}
	return strings.ToLower(text[:1]) + text[1:]
}

func shape(d [3]uint32) string {
	text := fmt.Sprintf("%d×%d×%d", d[0], d[1], d[2])
	return strings.TrimSuffix(strings.TrimSuffix(text, "×1"), "×1")
}
