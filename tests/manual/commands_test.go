//go:build long

package manual

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/yuin/goldmark/ast"
)

var (
	needsFlag  = flag.String("needs", "", "also run the blocks that need these things, separated by commas")
	heddleFlag = flag.String("heddle", filepath.Join(root, "bin"), "the folder of the heddle command")
)

// block is a fenced block of a page, with the marks that the package's comment explains.
type block struct {
	line           int
	language, text string
	marks          map[string]string
}

func (b block) has(mark string) bool {
	_, ok := b.marks[mark]
	return ok
}

func (b block) runs() bool {
	available := !b.has("needs") || slices.Contains(strings.Split(*needsFlag, ","), b.marks["needs"])
	return b.language == "sh" && available && !b.has("untested") && !b.has("file")
}

func (p page) blocks() ([]block, error) {
	var blocks []block
	for _, fence := range nodes[*ast.FencedCodeBlock](p.tree) {
		if fence.Info == nil {
			continue
		}
		words := strings.Fields(string(fence.Info.Value(p.source)))
		line := 1 + bytes.Count(p.source[:fence.Info.Segment.Start], []byte("\n"))
		b := block{line, words[0], string(fence.Lines().Value(p.source)), map[string]string{}}
		if slices.Contains([]string{"bash", "shell", "console"}, b.language) {
			return nil, fmt.Errorf("%s:%d: call the language sh, so that the block is run", p.name, line)
		}
		for _, word := range words[1:] {
			mark, value, _ := strings.Cut(word, "=")
			if !slices.Contains([]string{"exit", "needs", "untested", "file", "output"}, mark) {
				return nil, fmt.Errorf("%s:%d: there is no mark %q", p.name, line, mark)
			}
			b.marks[mark] = value
		}
		if b.runs() && slices.Contains(strings.Fields(b.text), "sudo") {
			return nil, fmt.Errorf("%s:%d: mark the block untested, since a test must not change the machine", p.name, line)
		}
		blocks = append(blocks, b)
	}
	return blocks, nil
}

// script runs a page's blocks. Each writes its output to $LOGS/LINE, and makes $LOGS/LINE.ok if it ends as it should.
func script(blocks []block) string {
	var s strings.Builder
	s.WriteString("set -eo pipefail\n")
	for _, b := range blocks {
		switch {
		case b.has("file"):
			fmt.Fprintf(&s, "install -D /dev/stdin '%s' <<'END OF BLOCK'\n%sEND OF BLOCK\n", b.marks["file"], b.text)
		case b.runs() && b.has("exit"):
			fmt.Fprintf(&s, "set +e\n(set -e\n%s) >\"$LOGS/%d\" 2>&1\n[ $? = %s ] || exit\nset -e\n", b.text, b.line, b.marks["exit"])
		case b.runs():
			fmt.Fprintf(&s, "{\n%s} >\"$LOGS/%d\" 2>&1\n[ $? = 0 ]\n", b.text, b.line)
		}
		fmt.Fprintf(&s, ": >\"$LOGS/%d.ok\"\n", b.line)
	}
	return s.String()
}

// shows reports whether some line of the output is the one that a page shows.
func shows(output, line string) bool {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(squeeze(line)), "…", ".*") + "$")
	return slices.ContainsFunc(strings.Split(output, "\n"), func(got string) bool { return pattern.MatchString(squeeze(got)) })
}

// follow does what a page says, in a folder, and returns where the page is wrong.
func follow(t *testing.T, p page, folder string) error {
	blocks, err := p.blocks()
	if err != nil {
		return err
	}
	logs := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script(blocks))
	shell.Dir, shell.Env = folder, append(os.Environ(), "LOGS="+logs, "PWD="+folder)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Stderr = os.Stderr
	check(t, shell.Start())
	ended := shell.Wait()
	_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // the page's background jobs, if it had any

	var wrong []error
	var output []byte
	ran := false
	for _, b := range blocks {
		log := filepath.Join(logs, strconv.Itoa(b.line))
		if b.language == "sh" {
			ran = b.runs()
			output, _ = os.ReadFile(log) // a block that did not run has none
		}
		if _, err := os.Stat(log + ".ok"); err != nil {
			return errors.Join(append(wrong, fmt.Errorf("%s:%d: the block went wrong (%v):\n%s\n%s", p.name, b.line, ended, b.text, output))...)
		}
		if !b.has("output") || !ran {
			continue
		}
		missing := slices.DeleteFunc(strings.Split(b.text, "\n"), func(line string) bool { return line == "" || shows(string(output), line) })
		if len(missing) > 0 {
			wrong = append(wrong, fmt.Errorf("%s:%d: the page shows\n%s\nbut the output is\n%s", p.name, b.line, strings.Join(missing, "\n"), output))
		}
	}
	return errors.Join(wrong...)
}

func absolute(t *testing.T, parts ...string) string {
	path, err := filepath.Abs(filepath.Join(parts...))
	check(t, err)
	return path
}

// likeCheckout returns a folder with the checkout's files, and with those of app.
func likeCheckout(t *testing.T, app string) string {
	folder := t.TempDir()
	check(t, os.CopyFS(folder, os.DirFS(app)))
	entries, err := os.ReadDir(root)
	check(t, err)
	for _, entry := range entries {
		from, to := absolute(t, root, entry.Name()), filepath.Join(folder, entry.Name())
		switch entry.Name() {
		case "examples", "sst": // pages build in these
			check(t, os.CopyFS(to, os.DirFS(from)))
		case "bin", "lib":
			check(t, os.Symlink(absolute(t, *heddleFlag, "..", entry.Name()), to))
		default:
			if tracked(from) || entry.Name() == ".tools" {
				check(t, os.Symlink(from, to))
			}
		}
	}
	return folder
}

// tracked tells the project's files from what a reader made by following a page, which the tests must not overwrite.
func tracked(path string) bool {
	return exec.Command("git", "-C", root, "ls-files", "--error-unmatch", path).Run() == nil
}

func TestCommands(t *testing.T) {
	tools := func(name string) string { return absolute(t, root, ".tools", name, "bin") }
	path := []string{absolute(t, *heddleFlag), tools("cuda-12"), tools("actionlint"), os.Getenv("PATH"), tools("pytest")}
	t.Setenv("PATH", strings.Join(path, ":"))
	t.Setenv("NVCC_APPEND_FLAGS", "-Wno-deprecated-gpu-targets")
	t.Setenv("XDG_CACHE_HOME", cacheBesideGo(t))

	app := t.TempDir()
	build := exec.Command("sh", "-c", `cp "$0" app.cu && nvcc -lineinfo app.cu -o app`, absolute(t, root, "examples", "saxpy.cu"))
	build.Dir = app
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, p := range pages(t) {
		if blocks, err := p.blocks(); err == nil && !slices.ContainsFunc(blocks, block.runs) {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			check(t, follow(t, p, likeCheckout(t, app)))
		})
	}
}

// cacheBesideGo returns an empty cache folder, and keeps the go commands of the pages on the cache that they have.
func cacheBesideGo(t *testing.T) string {
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	check(t, err)
	t.Setenv("GOCACHE", strings.TrimSpace(string(cache)))
	return t.TempDir()
}

func TestWrongPagesAreCaught(t *testing.T) {
	for source, want := range map[string]string{
		"~~~sh\nx=2\n~~~\n~~~toml file=a/b\n$x\n~~~\n~~~sh\necho $x  $(cat a/b) z\n~~~\n~~~text output\n2   $x …\n~~~": "<nil>",
		"~~~sh exit=3\nexit 3\n~~~\n~~~sh untested\nfalse\n~~~\n~~~sh needs=luck\nfalse\n~~~":                          "<nil>",
		"~~~sh\nfalse\ntrue\n~~~":                     "page:1: the block went wrong",
		"~~~sh\nfalse && true\n~~~":                   "page:1: the block went wrong",
		"~~~sh\nfalse | true\n~~~":                    "page:1: the block went wrong",
		"~~~sh exit=1\ntrue\n~~~":                     "page:1: the block went wrong",
		"~~~sh\necho 12\n~~~\n~~~text output\n1\n~~~": "page:4: the page shows",
		"~~~sh untried\ntrue\n~~~":                    "page:1: there is no mark",
		"~~~sh\necho sudo\n~~~":                       "page:1: mark the block untested",
		"~~~bash\nfalse\n~~~":                         "page:1: call the language sh",
	} {
		if got := fmt.Sprint(follow(t, parse("page", []byte(source+"\n")), t.TempDir())); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", source, got, want)
		}
	}
}
