package growth

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/heddle-gpu/heddle/internal/fatbin"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/gpgpusim"
)

func wantRefusal(t *testing.T, err error, message string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), message) {
		t.Errorf("got %.200v, want %q", err, message)
	}
}

// container returns a fatbin whose one entry of PTX says that it has plainSize bytes, and has 4 GiB once decompressed.
func container(t *testing.T, plainSize uint64) []byte {
	const magic, ptx, compressed = 0xba55ed50, 1, 0x8000
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	payload := bytes.Repeat(encoder.EncodeAll(make([]byte, 1<<20), nil), 4<<10)
	size := uint64(len(payload))
	headers, err := binary.Append(nil, binary.LittleEndian, []uint64{
		magic | 1<<32 | 16<<48, 64 + size,
		ptx | 64<<32, size, size, 90 << 32, 0, compressed, 0, plainSize,
	})
	if err != nil {
		t.Fatal(err)
	}
	return append(headers, payload...)
}

func TestFatbinRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		plainSize, size uint64
		message         string
	}{
		"a container":  {1, 1 << 40, "over the limit of 16 GiB"},
		"its PTX":      {4 << 30, 0, "over the limit of 1 GiB"},
		"a false size": {1000, 0, "is damaged"},
	} {
		capped(t, name, quickBytes, quickSeconds, func(t *testing.T) {
			data := container(t, c.plainSize)
			if c.size != 0 {
				binary.LittleEndian.PutUint64(data[8:], c.size)
			}
			_, err := fatbin.Read(data, 90)
			wantRefusal(t, err, c.message)
		})
	}
}

func TestGPUFileRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		text    string
		size    int64
		message string
	}{
		"huge.toml":     {"", 1 << 36, "over the limit of 128KiB"},
		"huge.config":   {"", 1 << 36, "over the limit of 128KiB"},
		"circle.toml":   {`extends = "circle.toml"`, 0, "more than 16 deep"},
		"lists.toml":    {"a = " + strings.Repeat("[", 100_000), 0, "lists.toml:1:"},
		"tables.toml":   {strings.Repeat("a.", 60_000) + "a = 1", 0, "tables.toml"},
		"quoted.config": {`-a "` + strings.Repeat("b ", 60_000), 0, "over the limit of 4096 characters"},
	} {
		capped(t, name, quickBytes, quickSeconds, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), name)
			err := os.WriteFile(path, []byte(c.text), 0o600)
			if err == nil && c.size != 0 {
				err = os.Truncate(path, c.size)
			}
			if err != nil {
				t.Fatal(err)
			}
			if gpgpusim.IsConfig(path) {
				_, err = gpgpusim.Import(path)
			} else {
				_, err = gpu.Load(path)
			}
			wantRefusal(t, err, c.message)
		})
	}
}
