package results

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/fatbin"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// A record of a process's file is a line, of its kind, a launch's number, the nanoseconds of real time so far and a size,
// and then a value of that size. Values are gobs, since JSON takes longer to write and read than a small kernel takes to
// simulate.
const (
	typesRecord        = "types" // the first, after which the rest can be decoded in any order
	kernelRecord       = "kernel"
	transferRecord     = "transfer"
	partialRecord      = "partial"
	unrepeatableRecord = "unrepeatable"
	skippedRecord      = "skipped" // the name of a kernel that was not picked
)

const (
	ptxPattern       = "module-????????????????.ptx"
	lostMark         = "lost" // beside the processes' files, once one of them could not be written
	progressInterval = 100 * time.Millisecond
	clearLine        = "\r\x1b[K"
)

// recordTypes has the type of every value that is not a string.
type recordTypes struct {
	Kernel   stats.Kernel
	Transfer stats.Transfer
}

// recorder is one process's end of a folder.
type recorder struct {
	Folder
	process int
	out     *os.File
	value   bytes.Buffer
	encoder *gob.Encoder // into value
	began   time.Time
	said    map[string]bool
	modules map[string]string // the file of each PTX text

	terminal, drawn bool
	nextDraw        time.Time
}

// Attach returns the options with which a process simulates the job in a folder, and records its results there.
func Attach(path string, m *gpu.Model) (*timing.Options, error) {
	r := &recorder{Folder: Folder{Path: path, model: m}, began: time.Now(), said: map[string]bool{}, modules: map[string]string{}}
	text, err := os.ReadFile(r.file(spool, jobFile))
	if err == nil {
		err = json.Unmarshal(text, &r.job)
	}
	if err != nil {
		return nil, fmt.Errorf("no simulation is running in %s: %w", path, err)
	}
	selection, err := ParseSelection(r.job.Kernels)
	if err != nil {
		return nil, err
	}
	for ; ; r.process++ {
		if r.out, err = os.OpenFile(r.processFile(r.process), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	r.encoder = gob.NewEncoder(&r.value)
	r.write(typesRecord, 0, recordTypes{})
	r.terminal, r.nextDraw = showsProgress(), r.began.Add(progressInterval)
	options := &timing.Options{Recorder: r, MaxCycles: r.job.MaxCycles, MaxInstructions: r.job.MaxInstructions}
	options.Select = func(launch int, name string) bool {
		picked := selection.Picks(launch, name)
		if !picked {
			r.once(skippedRecord, name)
		}
		return picked
	}
	if r.job.Ptxas != "" {
		options.Assemble = r.assemble
	}
	return options, nil
}

// showsProgress reports whether stderr is a terminal that can have a progress bar.
func showsProgress() bool {
	_, err := unix.IoctlGetWinsize(unix.Stderr, unix.TIOCGWINSZ)
	return err == nil && os.Getenv("TERM") != "dumb"
}

func (f *Folder) processFile(process int) string { return f.file(spool, fmt.Sprint(process)) }

func (r *recorder) write(kind string, launch int, value any) {
	r.value.Reset()
	err := r.encoder.Encode(value)
	if err == nil {
		_, err = fmt.Fprintf(r.out, "%s %d %d %d\n%s", kind, launch, time.Since(r.began), r.value.Len(), r.value.Bytes())
	}
	if err != nil {
		_ = os.Symlink(".", r.file(spool, lostMark)) // a link takes neither a block nor a descriptor
	}
	r.complain("results are being lost", err)
}

func (r *recorder) complain(what string, err error) {
	if err != nil && !r.said[what] {
		r.said[what] = true
		fmt.Fprintf(os.Stderr, "heddle: %s: %v\n", what, err)
	}
}

func (r *recorder) once(kind, text string) {
	if !r.said[kind+text] {
		r.said[kind+text] = true
		r.write(kind, 0, text)
	}
}

func (r *recorder) Kernel(k *stats.Kernel) {
	if r.drawn {
		r.drawn = false
		fmt.Fprint(os.Stderr, clearLine)
	}
	saved := *k
	saved.Process, saved.PTXFile, saved.PTX = r.process, r.savePTX(k.PTX), ""
	if r.said[saved.PTXFile] { // the source is written once for each module
		saved.BuiltFrom = stats.SourceText{}
	}
	r.said[saved.PTXFile] = true
	r.write(kernelRecord, k.Launch, &saved)
	if k.Partial == timing.Faulted { // a program that checks no errors still exits with 0
		r.Partial(shorten(k.Demangled) + " ended in a fault")
	}
}

func (r *recorder) Transfer(t *stats.Transfer) {
	t.Process = r.process
	r.write(transferRecord, 0, t)
}

func (r *recorder) Partial(why string)      { r.once(partialRecord, why) }
func (r *recorder) Unrepeatable(why string) { r.once(unrepeatableRecord, why) }

// savePTX writes the text that line numbers refer to, and returns its path within the folder.
func (r *recorder) savePTX(text string) string {
	name, saved := r.modules[text]
	if !saved {
		sum := sha256.Sum256([]byte(text))
		name = filepath.Join(ptxFolder, fmt.Sprintf("module-%x.ptx", sum[:8]))
		r.modules[text] = name
		r.complain("the PTX is not saved", errors.Join(os.MkdirAll(r.file(ptxFolder), 0o777), os.WriteFile(r.file(name), []byte(text), 0o666)))
	}
	return name
}

func (r *recorder) Progress(p timing.Progress) {
	if !r.terminal || p.Blocks == 0 || time.Now().Before(r.nextDraw) {
		return
	}
	const width = 20
	done := int(p.BlocksDone * width / p.Blocks)
	line := fmt.Sprintf("[%s%s] %3d%%  %d cycles  launch %d  %s", strings.Repeat("#", done), strings.Repeat(".", width-done),
		p.BlocksDone*100/p.Blocks, p.Cycles, p.Launch, simt.Demangle(p.Kernel))
	if size, err := unix.IoctlGetWinsize(unix.Stderr, unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		line = line[:min(len(line), int(size.Col)-1)]
	}
	fmt.Fprint(os.Stderr, clearLine, line)
	r.drawn, r.nextDraw = true, time.Now().Add(progressInterval)
}

// assemble asks ptxas how many registers it gives a kernel.
func (r *recorder) assemble(ptx, kernel string) int {
	cubin := r.processFile(r.process) + ".cubin"
	arch := fmt.Sprintf("sm_%d%d", r.model.Compute.Major, r.model.Compute.Minor)
	if strings.Contains(ptx, ".target "+arch+"a") {
		arch += "a"
	}
	cmd := exec.Command(r.job.Ptxas, "--gpu-name", arch, "--entry", kernel, "--output-file", cubin, r.file(r.savePTX(ptx)))
	_ = os.Remove(cubin)            // of the kernel before
	said, _ := cmd.CombinedOutput() // the status is lost if the host ignores SIGCHLD, so the file decides
	code, err := os.ReadFile(cubin)
	if err != nil {
		r.complain("registers are estimated, because ptxas gave no code", errors.New(strings.Join(strings.Fields(string(said)), " ")))
	}
	return fatbin.CubinRegisters(code)[kernel]
}
