package finding

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	spoolSuffix = ".json"
	// lostSuffix marks a process whose latest findings could not be written, so that its check cannot pass.
	lostSuffix = ".lost"
)

// Spool returns a function that replaces this process's findings in a folder. Each version is written whole, so a
// process that is killed leaves its last.
func Spool(folder string) func([]*Finding) error {
	name := filepath.Join(folder, fmt.Sprintf("%020d-%d", time.Now().UnixNano(), os.Getpid()))
	program := filepath.Base(os.Args[0])
	return func(findings []*Finding) error {
		for _, f := range findings {
			f.Program = program
		}
		text, err := json.Marshal(findings)
		if err == nil {
			err = os.WriteFile(name, text, 0o666)
		}
		if err == nil {
			_ = os.Remove(name + lostSuffix) // there seldom is one
			return os.Rename(name, name+spoolSuffix)
		}
		// A link takes neither a block nor a descriptor, and a new name takes no inode.
		if os.Symlink(".", name+lostSuffix) != nil {
			_ = os.Rename(name+spoolSuffix, name+lostSuffix)
		}
		return err
	}
}

// Collect reads what every process has left in a folder, finds its lines, and folds repeats.
// It also returns the number of processes that used the device. Without quote, it opens no source file.
func Collect(folder string, quote bool) (findings []*Finding, processes int, err error) {
	files, err := os.ReadDir(folder)
	if err != nil {
		return nil, 0, err
	}
	if slices.ContainsFunc(files, func(f os.DirEntry) bool { return filepath.Ext(f.Name()) == lostSuffix }) {
		return nil, 0, fmt.Errorf("the check is incomplete, since a process could not save its findings under %s", filepath.Dir(folder))
	}
	files = slices.DeleteFunc(files, func(f os.DirEntry) bool { return filepath.Ext(f.Name()) != spoolSuffix })
	seen, lines := map[string]*Finding{}, newLocator(quote)
	for _, file := range files {
		var some []*Finding
		text, err := os.ReadFile(filepath.Join(folder, file.Name()))
		if err == nil {
			err = json.Unmarshal(text, &some)
		}
		if err != nil {
			return nil, 0, fmt.Errorf("reading the findings of a process: %w", err)
		}
		for _, f := range some {
			for _, e := range f.events() {
				lines.locate(e, f.At.Kernel)
			}
			if first := seen[f.identity()]; first != nil {
				first.Count += f.Count
			} else {
				seen[f.identity()], findings = f, append(findings, f)
			}
		}
	}
	return findings, len(files), nil
}
