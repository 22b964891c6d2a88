// Package textfile reads the small files that people write.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text as UTF-8 without any byte-order mark, and refuses one of more than so many KiB.
func Read(path string, mostKiB int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), int64(mostKiB)<<10+1))
	if len(text) > mostKiB<<10 {
		return nil, fmt.Errorf("%s is over the limit of %dKiB", path, mostKiB)
	}
	return text, err
}
