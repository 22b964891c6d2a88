package growth

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/heddle-gpu/heddle/internal/fatbin"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/ptx"
	"github.com/heddle-gpu/heddle/internal/sweep/index"
	"github.com/heddle-gpu/heddle/internal/timing/gpgpusim"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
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

// sparse writes a file, and lengthens it to size with zeros that take no room.
func sparse(t *testing.T, name, text string, size int64) string {
	path := filepath.Join(t.TempDir(), name)
	if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Truncate(path, max(size, int64(len(text))))); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFilesOfCodeAreRefusedUnread(t *testing.T) {
	for name, c := range map[string]struct {
		text    string
		size    int64
		message string
	}{
		"huge.o":   {elf.ELFMAG, fatbin.MaxSize + 1, "over the limit of 16 GiB"},
		"huge.ptx": {header, ptx.MaxSource + 2, "over the limit of 2 GiB"},
	} {
		capped(t, name, quickBytes, quickSeconds, func(t *testing.T) {
			_, err := fatbin.ReadFile(sparse(t, name, c.text, c.size))
			wantRefusal(t, err, c.message)
		})
	}
}

func TestTheIndexOfASweepHasALimit(t *testing.T) {
	capped(t, index.File, quickBytes, quickSeconds, func(t *testing.T) {
		_, err := index.Read(filepath.Dir(sparse(t, index.File, "", 1<<36)))
		wantRefusal(t, err, "over the limit")
	})
}

func TestMessageRefusals(t *testing.T) {
	const submit, command, graph, steps, commandOfStep = 3, 2, 11, 1, 1 // the numbers of fields
	var nested []byte
	for _, field := range append(slices.Repeat([]protowire.Number{commandOfStep, steps, graph}, 1000), command, submit) {
		nested = protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), nested)
	}
	for message, frame := range map[string][]byte{
		"over the limit of 268435456": binary.LittleEndian.AppendUint32(nil, math.MaxUint32),
		"recursion depth":             append(binary.LittleEndian.AppendUint32(nil, uint32(len(nested))), nested...),
	} {
		capped(t, message, quickBytes, quickSeconds, func(t *testing.T) {
			wantRefusal(t, (&wire.Frames{From: bytes.NewReader(frame)}).Read(new(pb.Request)), message)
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
			path := sparse(t, name, c.text, c.size)
			var err error
			if gpgpusim.IsConfig(path) {
				_, err = gpgpusim.Import(path)
			} else {
				_, err = gpu.Load(path)
			}
			wantRefusal(t, err, c.message)
		})
	}
}
