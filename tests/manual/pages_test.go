package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const root = "../.."

type page struct {
	name   string // from the root
	source []byte
	tree   ast.Node
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(name string, source []byte) page {
	markdown := goldmark.New(goldmark.WithExtensions(extension.Table))
	return page{name, source, markdown.Parser().Parse(text.NewReader(source))}
}

func pages(t *testing.T) []page {
	var all []page
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (name[0] == '.' || slices.Contains([]string{"bin", "build", "dist", "lib"}, name)):
			return fs.SkipDir
		case strings.HasSuffix(name, ".md"):
			source, err := os.ReadFile(filepath.Join(root, name))
			all = append(all, parse(name, source))
			return err
		}
		return nil
	}))
	return all
}

// nodes returns those of one type under a node, in order.
func nodes[T ast.Node](under ast.Node) []T {
	var found []T
	if node, ok := under.(T); ok {
		found = append(found, node)
	}
	for child := under.FirstChild(); child != nil; child = child.NextSibling() {
		found = append(found, nodes[T](child)...)
	}
	return found
}

// words returns a node's text without its markup.
func (p page) words(node ast.Node) string {
	var words strings.Builder
	for _, piece := range nodes[*ast.Text](node) {
		words.Write(piece.Value(p.source))
	}
	return words.String()
}
