package tests

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the trees of packages from the bottom up, as docs/architecture.md draws them. A package may import those
// of its own tree, and those of lower layers. Commands, tools and tests are above them all.
var layers = []string{
	"internal/textfile internal/fuzztest",
	"internal/ir internal/ptx internal/fatbin internal/gpu internal/tensormap internal/clang internal/native/cache internal/api/entry",
	"internal/simt internal/half internal/sweep/index",
	"internal/memory internal/interp internal/enginetest",
	"internal/texture",
	"internal/lower internal/service internal/native internal/irgen",
	"internal/clc internal/check internal/timing",
	"internal/device internal/report",
	"internal/wire .",
	"internal/recording internal/lower/lowertest",
	"internal/api/settings internal/balar",
	"internal/api/cuda internal/api/opencl internal/sweep",
	"internal/api/cudart",
	"internal/api/cudadrv internal/balar/packets",
	"internal/cosim",
}

// layerOf returns the smallest listed tree that holds a package, and its layer.
func layerOf(path string) (tree string, layer int) {
	for i, line := range layers {
		for candidate := range strings.FieldsSeq(line) {
			if (path == candidate || strings.HasPrefix(path, candidate+"/")) && len(candidate) > len(tree) {
				tree, layer = candidate, i
			}
		}
	}
	return tree, layer
}

func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	const module = "github.com/heddle-gpu/heddle"
	listing, err := exec.Command("go", "list", "-e", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module, module+"/internal/...").Output()
	check(t, err)
	for line := range strings.Lines(string(listing)) {
		paths := slices.DeleteFunc(strings.Fields(line), func(path string) bool { return !strings.HasPrefix(path, module) })
		for i, path := range paths {
			paths[i] = strings.TrimPrefix(strings.Replace(path, module, ".", 1), "./")
		}
		tree, layer := layerOf(paths[0])
		if tree == "" {
			t.Errorf("%s is in no layer", paths[0])
			continue
		}
		for _, imported := range paths[1:] {
			if other, below := layerOf(imported); other == "" || other != tree && below >= layer {
				t.Errorf("%s imports %s, which is not below it", paths[0], imported)
			}
		}
	}
}
