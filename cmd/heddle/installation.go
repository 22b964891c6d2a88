package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
)

const auditLibrary = "libheddle-audit.so"

// release is the version, where make has told the linker.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return release
}

// libraryFolder returns lib/heddle, beside the folder of this executable.
func libraryFolder() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	prefix := filepath.Dir(filepath.Dir(self))
	folder := filepath.Join(prefix, "lib", "heddle")
	audit := filepath.Join(folder, auditLibrary)
	const longestAuditPath = 254 // the dynamic linker silently skips a longer one
	if _, err := os.Stat(audit); err != nil {
		return "", fmt.Errorf("the libraries are not in %s\n%s", folder, howToGetLibraries(prefix))
	}
	if strings.Contains(audit, ":") || len(audit) > longestAuditPath {
		return "", fmt.Errorf("the dynamic linker cannot load %s: move Heddle to a path with no colon, of at most %d bytes", audit, longestAuditPath)
	}
	return folder, nil
}

func howToGetLibraries(prefix string) string {
	if release != "" {
		return "Keep bin/heddle and lib/heddle together: put a link to the command on PATH, and not a copy."
	}
	steps := []string{"go install does not build them. These commands do, with Go, make and a C compiler:", "git clone https://github.com/heddle-gpu/heddle heddle"}
	if revision := revisionOf(version()); revision != "" {
		steps = append(steps, "git -C heddle checkout -q "+revision)
	}
	return strings.Join(append(steps, "make -C heddle install PREFIX="+shellQuote(prefix)), "\n  ")
}

// revisionOf returns git's name for a version of the module, which is a tag or ends with a time and a hash.
func revisionOf(version string) string {
	version, _, _ = strings.Cut(version, "+")
	const hashLength = 12
	switch last := version[strings.LastIndex(version, "-")+1:]; {
	case version == "(devel)" || version == "":
		return ""
	case strings.Count(version, "-") >= 2 && len(last) == hashLength:
		return last
	}
	return "v" + version
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, `'`, `'\''`) + "'" }
