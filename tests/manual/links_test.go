package manual

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark/ast"
)

// anchors returns the names that GitHub gives a page's headings.
func (p page) anchors() []string {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	var anchors []string
	for _, heading := range nodes[*ast.Heading](p.tree) {
		title := punctuation.ReplaceAllString(strings.ToLower(p.words(heading)), "")
		anchors = append(anchors, strings.ReplaceAll(title, " ", "-"))
	}
	return anchors
}

func (p page) links() []string {
	var links []string
	for _, link := range nodes[*ast.Link](p.tree) {
		links = append(links, string(link.Destination))
	}
	for _, image := range nodes[*ast.Image](p.tree) {
		links = append(links, string(image.Destination))
	}
	return links
}

func TestLinksLeadSomewhereAndEveryPageHasOne(t *testing.T) {
	all := pages(t)
	anchors := map[string][]string{}
	for _, p := range all {
		anchors[p.name] = p.anchors()
	}
	linked := map[string]bool{"README.md": true}
	for _, p := range all {
		for _, link := range p.links() {
			address, err := url.Parse(link)
			check(t, err)
			if address.IsAbs() {
				continue
			}
			target := p.name
			if address.Path != "" {
				target = filepath.Join(filepath.Dir(p.name), address.Path)
				linked[target], linked[filepath.Join(target, "README.md")] = true, true
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s links to %s, which is not there", p.name, link)
			} else if address.Fragment != "" && !slices.Contains(anchors[target], address.Fragment) {
				t.Errorf("%s links to %s, but the headings are %v", p.name, link, anchors[target])
			}
		}
	}
	for _, p := range all {
		if !linked[p.name] {
			t.Errorf("no page links to %s", p.name)
		}
	}
}

// This covers the commands that are too slow to run.
func TestMakeHasTheTargetsThatPagesName(t *testing.T) {
	makefile, err := os.ReadFile(filepath.Join(root, "Makefile"))
	check(t, err)
	command := regexp.MustCompile("(?m)(?:^|`)make ([a-z][a-z-]*)(?:$|`|  | [A-Z]+=| #)")
	for _, p := range pages(t) {
		for _, match := range command.FindAllSubmatch(p.source, -1) {
			if !regexp.MustCompile(`(?m)^([a-z-]+ )*` + string(match[1]) + `( [a-z-]+)*:`).Match(makefile) {
				t.Errorf("%s: there is no make %s", p.name, match[1])
			}
		}
	}
}
