// Package recording stores what programs did with their GPUs, and replays it. docs/recordings.md gives the format.
package recording

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// Format is the version of the files that this release writes. It reads that and all earlier ones.
const Format = 1

const (
	magic     = "\x89HEDDLE\n"
	maxWindow = 64 << 20
)

// The errors of a file that cannot be read wrap one of these, or wire.ErrVersion.
var (
	ErrNotRecording = errors.New("it is not a recording")
	ErrCut          = errors.New("the recording is cut short")
	ErrDamaged      = errors.New("the recording is damaged")
)

func header() []byte { return binary.LittleEndian.AppendUint32([]byte(magic), Format) }

func newCompressor(to io.Writer) *zstd.Encoder {
	z, _ := zstd.NewWriter(to, // the options are valid
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithAllLitEntropyCompression(true))
	return z
}

// Writer writes a recording from its entries.
type Writer struct {
	to        *zstd.Encoder
	frame     []byte
	processes uint32
	err       error
}

// NewWriter begins a recording. The first entry must be a process.
func NewWriter(to io.Writer) *Writer {
	_, err := to.Write(header())
	return &Writer{to: newCompressor(to), err: err}
}

// Write adds an entry. Its error is also that of all later calls.
func (w *Writer) Write(e *pb.Entry) error {
	if e.GetProcess() != nil {
		w.processes++
	}
	if w.err == nil {
		w.frame, w.err = wire.AppendFrame(w.frame[:0], e)
	}
	if w.err == nil {
		_, w.err = w.to.Write(w.frame)
	}
	return w.err
}

// Close ends the recording, and leaves its destination open.
func (w *Writer) Close() error {
	return errors.Join(w.Write(&pb.Entry{Kind: &pb.Entry_End{End: &pb.End{Processes: w.processes}}}), w.to.Close())
}

// reader reads a file's entries, and checks their order.
type reader struct {
	path      string
	file      *os.File
	inflater  *zstd.Decoder
	frames    wire.Frames
	count     int
	processes int
	next      *pb.Entry // the process or the end that has been read, and not yet taken
}

func openReader(path string) (*reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &reader{path: path, file: file}
	if err := r.start(); err != nil {
		r.close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func (r *reader) start() (err error) {
	if info, err := r.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("%w, which is a plain file", ErrNotRecording)
	}
	first := make([]byte, len(header()))
	n, _ := io.ReadFull(r.file, first)
	switch version := binary.LittleEndian.Uint32(first[len(magic):]); {
	case n == 0 || !bytes.HasPrefix([]byte(magic), first[:min(n, len(magic))]):
		return ErrNotRecording
	case n < len(first):
		return ErrCut
	case version == 0:
		return ErrDamaged
	case version > Format:
		return fmt.Errorf("%w: the recording is of format %d, and this Heddle reads those up to %d: use a newer one", wire.ErrVersion, version, Format)
	}
	r.inflater, err = zstd.NewReader(bufio.NewReaderSize(r.file, 256<<10), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	r.frames.From = r.inflater
	return err
}

func (r *reader) close() {
	if r.inflater != nil {
		r.inflater.Close()
	}
	_ = r.file.Close() // it was only read
}

// damaged describes a fault at the entry that was read last.
func (r *reader) damaged(format string, args ...any) error {
	return fmt.Errorf("%s: %w at entry %d: %s", r.path, ErrDamaged, r.count, fmt.Sprintf(format, args...))
}

func (r *reader) read() (*pb.Entry, error) {
	e := &pb.Entry{}
	r.count++
	if err := r.frames.Read(e); err != nil {
		return nil, r.explain(err)
	}
	if e.Kind == nil {
		return nil, r.damaged("it is of no kind that format %d has", Format)
	}
	return e, nil
}

func (r *reader) explain(err error) error {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%s: %w, after %d entries", r.path, ErrCut, r.count-1)
	case errors.As(err, new(*fs.PathError)):
		return err
	}
	return r.damaged("%v", err)
}

// entry returns the next entry of the current process, or nil after its last.
func (r *reader) entry() (*pb.Entry, error) {
	if r.next != nil {
		return nil, nil
	}
	e, err := r.read()
	if e.GetProcess() != nil || e.GetEnd() != nil {
		r.next, e = e, nil
	}
	return e, err
}

// process skips to the next process. After the last it checks the end of the file, and returns nil.
func (r *reader) process() (*pb.Process, error) {
	for r.next == nil {
		if e, err := r.entry(); err != nil {
			return nil, err
		} else if e != nil && r.processes == 0 {
			return nil, r.damaged("it belongs to no process")
		}
	}
	if p := r.next.GetProcess(); p != nil {
		r.next = nil
		r.processes++
		return p, nil
	}
	if n := r.next.GetEnd().GetProcesses(); int(n) != r.processes {
		return nil, r.damaged("it has %d of its %d processes", r.processes, n)
	}
	if _, err := r.frames.Next(); err == nil {
		return nil, r.damaged("more follows its end")
	} else if !errors.Is(err, io.EOF) { // this has checked the last checksum
		return nil, r.explain(err)
	}
	return nil, nil
}
