package cuda

import (
	_ "embed" // for the PTX
	"slices"
	"strings"
)

//go:embed gridsync.ptx
var gridSync string

// withGridSync adds Heddle's grid barrier to texts that call libcudadevrt's, since that library is never loaded.
func withGridSync(texts []string) []string {
	const name = "CGGetIntrinsicHandle" // without its "cuda", since a search from a rare letter is many times quicker
	if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, name) }) {
		return append(slices.Clip(texts), gridSync)
	}
	return texts
}
