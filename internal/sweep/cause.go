package sweep

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/simt"
)

// ending says how a run that did not succeed came to its end.
func (x *run) ending() string {
	switch {
	case x.Status.Signaled():
		return "ended by " + unix.SignalName(x.Status.Signal())
	case x.Status == 0:
		return "interrupted"
	}
	return fmt.Sprint("exit status ", x.Status.ExitStatus())
}

// lastWords returns the end of what a run said, to follow a cause. Many programs put their errors on stdout.
func (x *run) lastWords() string {
	if words := lastWords(filepath.Join(x.folder, stderrFile)); words != "" {
		return words
	}
	return lastWords(filepath.Join(x.folder, stdoutFile))
}

// routine has the starts of what heddle says of a run that is no cause of its failure.
var routine = []string{"heddle: the results ", "heddle: the report ", "heddle: no kernel ", "heddle: partial: ", "heddle: replayed "}

// lastWords returns the last lines of a file after a colon, leaving out the table of heddle sim and what is routine.
func lastWords(path string) string {
	const tail, mostLines, longest = 16 << 10, 3, 300
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-tail, io.SeekEnd) // a shorter file is read whole
	text, _ := io.ReadAll(file)
	var lines []string
	inTable := false
	for line := range strings.Lines(string(text)) {
		line = strings.Join(strings.Fields(line), " ")
		starts := func(prefix string) bool { return strings.HasPrefix(line, prefix) }
		inTable = starts("KERNEL LAUNCHES") || inTable && !starts("heddle: ")
		if !inTable && line != "" && !slices.ContainsFunc(routine, starts) {
			lines = append(lines, fmt.Sprintf("%.*s", longest, simt.Printable(strings.TrimPrefix(line, "heddle: "))))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return ": " + strings.Join(lines[max(0, len(lines)-mostLines):], " | ")
}
