// Package fatbin finds the PTX in the containers that nvcc and clang embed in programs.
package fatbin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Limits on what is read.
const (
	MaxSize    = 16 << 30 // bytes in one container
	MaxPTXSize = 1 << 30  // bytes of PTX in one entry, and in one file, once decompressed
)

// ErrNoPTX reports device code that comes only as machine code.
var ErrNoPTX = errors.New("the program has no PTX")

// FormatError reports a container that is cut short or damaged.
type FormatError struct {
	Offset uint64 // from the start of the container
	Reason string
}

func (e *FormatError) Error() string {
	return fmt.Sprintf("fatbin, byte %d: %s", e.Offset, e.Reason)
}

func damaged(offset uint64, format string, args ...any) error {
	return &FormatError{offset, fmt.Sprintf(format, args...)}
}

type containerHeader struct {
	Magic      uint32
	Version    uint16
	HeaderSize uint16
	Size       uint64 // of the entries that follow
}

type entryHeader struct {
	Kind           uint16
	_              uint16
	HeaderSize     uint32
	Size           uint64 // of the payload, with padding
	CompressedSize uint32
	_              [2]uint32
	Arch           uint32 // 90 for compute_90
	_              [2]uint32
	Flags          uint64
	_              uint64
	PlainSize      uint64
}

const (
	containerMagic      = 0xba55ed50
	containerHeaderSize = 16
	entryHeaderSize     = 64

	kindPTX   = 1
	kindCubin = 2

	flagLZ4          = 0x2000
	flagZstd         = 0x8000
	flagArchSpecific = 0x100000 // as in compute_90a

	maxLZ4Ratio  = 255
	maxZstdRatio = 32 << 10
)

type entry struct {
	entryHeader
	offset  uint64 // of the payload
	payload []byte
}

// PTX returns the text in a container that best suits a compute capability, given as 90 for 9.0: the highest not above
// it, or else the lowest. Only that entry is decompressed. The text outlasts data. Without PTX entries, it
// is the text that the best cubin has kept, if that was compiled with line information.
func PTX(data []byte, arch int) (string, error) { return (&reader{arch: arch}).ptx(data) }

// reader reads the texts of one file. Each compressed one may be thousands of times its size there.
type reader struct {
	arch  int
	spent uint64
}

// spend counts bytes of PTX against the limit, before they are made.
func (r *reader) spend(size uint64) error {
	if r.spent += min(size, math.MaxInt64); r.spent > MaxPTXSize {
		return tooLarge(r.spent)
	}
	return nil
}

func (r *reader) ptx(data []byte) (string, error) {
	if best, err := choose(data, r.arch, func(e *entry) bool { return e.Kind == kindPTX }); err != nil {
		return "", err
	} else if best != nil {
		return r.text(best)
	}
	cubin, _ := choose(data, r.arch, func(e *entry) bool { return e.Kind == kindCubin }) // the entries have been read once
	return r.keptText(cubin)
}

// choose returns the entry of a container with the most merit among those that are wanted, or nil.
func choose(data []byte, arch int, wanted func(*entry) bool) (best *entry, _ error) {
	start, end, err := bounds(data)
	if err != nil {
		return nil, err
	}
	if end > uint64(len(data)) {
		return nil, damaged(uint64(len(data)), "cut short: its header promises %d bytes", end)
	}
	for offset := start; offset < end; {
		e, err := readEntry(data[:end], offset)
		if err != nil {
			return nil, err
		}
		if wanted(e) && (best == nil || e.merit(arch) > best.merit(arch)) {
			best = e
		}
		offset = e.offset + e.Size
	}
	return best, nil
}

// NoPTX returns ErrNoPTX, with the compiler flag that adds PTX for a compute capability.
func NoPTX(arch int) error {
	return fmt.Errorf("%w, and Heddle does not run SASS: build it with -gencode arch=compute_%d,code=compute_%d",
		ErrNoPTX, arch, arch)
}

// bounds reads a container's header, and returns where its entries start and end.
func bounds(data []byte) (start, end uint64, err error) {
	var h containerHeader
	if _, err := binary.Decode(data, binary.LittleEndian, &h); err != nil {
		return 0, 0, damaged(uint64(len(data)), "cut short in its header")
	}
	switch {
	case h.Magic != containerMagic:
		return 0, 0, damaged(0, "not a fatbin: it starts with %#08x", h.Magic)
	case h.HeaderSize < containerHeaderSize:
		return 0, 0, damaged(6, "a header of %d bytes is too small", h.HeaderSize)
	case h.Size > MaxSize:
		return 0, 0, damaged(8, "%d bytes is over the limit of %d GiB", h.Size, MaxSize>>30)
	}
	return uint64(h.HeaderSize), uint64(h.HeaderSize) + h.Size, nil
}

func readEntry(data []byte, offset uint64) (*entry, error) {
	e, rest := new(entry), data[offset:]
	if _, err := binary.Decode(rest, binary.LittleEndian, &e.entryHeader); err != nil {
		return nil, damaged(offset, "cut short in an entry's header")
	}
	if e.HeaderSize < entryHeaderSize || uint64(e.HeaderSize) > uint64(len(rest)) {
		return nil, damaged(offset+4, "an entry's header cannot be %d bytes long", e.HeaderSize)
	}
	rest = rest[e.HeaderSize:]
	if e.Size > uint64(len(rest)) {
		return nil, damaged(offset+8, "cut short: an entry of %d bytes has only %d left", e.Size, len(rest))
	}
	e.offset, e.payload = offset+uint64(e.HeaderSize), rest[:e.Size]
	return e, nil
}

// merit ranks entries for a device. Architecture-specific code wins a tie only on its own architecture.
func (e *entry) merit(arch int) int64 {
	merit := 2 * int64(e.Arch)
	if int64(e.Arch) > int64(arch) {
		merit = -merit
	}
	if specific := e.Flags&flagArchSpecific != 0; specific == (int64(e.Arch) == int64(arch)) {
		merit++
	}
	return merit
}

func (r *reader) text(e *entry) (string, error) {
	size := e.Size
	if e.isCompressed() {
		size = e.PlainSize // a text that ends early keeps all of its buffer
	}
	if err := r.spend(size); err != nil {
		return "", damaged(e.offset, "%v", err)
	}
	text, err := e.contents()
	if err != nil {
		return "", damaged(e.offset, "the compressed PTX for compute_%d is damaged: %v", e.Arch, err)
	}
	if text, _, _ = bytes.Cut(text, []byte{0}); !e.isCompressed() {
		return lasting(text), nil
	}
	return unsafe.String(unsafe.SliceData(text), len(text)), nil
}

func (e *entry) isCompressed() bool { return e.Flags&(flagLZ4|flagZstd) != 0 }

func tooLarge(size uint64) error {
	return fmt.Errorf("%d bytes of PTX is over the limit of %d GiB", size, MaxPTXSize>>30)
}

// contents returns the payload, decompressed if need be.
func (e *entry) contents() ([]byte, error) {
	if !e.isCompressed() {
		return e.payload, nil
	}
	if uint64(e.CompressedSize) > e.Size {
		return nil, fmt.Errorf("%d bytes do not fit its entry of %d", e.CompressedSize, e.Size)
	}
	if e.PlainSize > MaxPTXSize {
		return nil, tooLarge(e.PlainSize)
	}
	expand := expandLZ4
	if e.Flags&flagZstd != 0 {
		expand = expandZstd
	}
	text, err := expand(e.payload[:e.CompressedSize], e.PlainSize)
	if err == nil && uint64(len(text)) != e.PlainSize {
		err = fmt.Errorf("it holds %d bytes, not %d", len(text), e.PlainSize)
	}
	return text, err
}

func expandLZ4(packed []byte, size uint64) ([]byte, error) {
	text := newBuffer(min(size, maxLZ4Ratio*uint64(len(packed))))
	n, err := lz4.UncompressBlock(packed, text)
	return text[:max(n, 0)], err
}

func expandZstd(packed []byte, size uint64) ([]byte, error) {
	const usualWindow = 128 << 20 // the decoder counts a frame's window against its memory limit
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(max(size, usualWindow)),
		zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(packed, newBuffer(min(size, maxZstdRatio*uint64(len(packed))))[:0])
}
