package cudadrv

import (
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/fatbin"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// The options of one input only tune SASS, and are left out.
var linkRows = []row{
	entry.Of4("cuLinkCreate", (*Call).linkCreate).Also("cuLinkCreate_v2"),
	entry.Of5("cuLinkAddData", (*Call).linkAddData).Also("cuLinkAddData_v2"),
	entry.Of3("cuLinkAddFile", (*Call).linkAddFile).Also("cuLinkAddFile_v2"),
	entry.Of3("cuLinkComplete", (*Call).linkComplete),
	entry.Of1("cuLinkDestroy", (*Call).linkDestroy),
}

// linker is a CUlinkState. The "cubin" that it makes is the PTX of its inputs.
type linker struct {
	jit  cuda.JIT
	arch int

	mu      sync.Mutex
	texts   []string
	outputs [][]byte // which the program may use until it destroys the state
}

func (c *Call) linkCreate(count uint32, options *uint32, values *uint64, out *cuda.Handle) error {
	return c.InContext(func(ctx *cuda.Context) error {
		jit, err := c.Process.ReadJIT(count, options, values)
		if err != nil || out == nil {
			return cuda.Answer(out, 0, err)
		}
		*out = c.Process.NewHandle(&linker{jit: jit, arch: ctx.Device.TellArch()}, nil)
		return nil
	})
}

func (c *Call) linkDestroy(state cuda.Handle) error { return cuda.Destroy[*linker](c.Process, state) }

// link runs a step of a link, and logs its error.
func (c *Call) link(state cuda.Handle, step func(*linker) error) error {
	return cuda.With(c.Process, state, func(l *linker) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.jit.Report(func() error { return step(l) })
	})
}

// add takes an input for what its contents say that it is.
func (c *Call) add(state cuda.Handle, kind uint32, name string, code cuda.Code) error {
	const nvvm = 5 // the last CUjitInputType
	switch {
	case kind == nvvm:
		return c.Process.Unsupported("linking NVVM IR")
	case kind > nvvm:
		return cuda.InvalidValue
	}
	return c.link(state, func(l *linker) error {
		texts, err := code(l.arch)
		for i := 0; err == nil && i < len(texts); i++ {
			_, err = ptx.Parse(texts[i])
		}
		if err != nil {
			return c.Process.Explain(cuda.StatusOf(err), fmt.Errorf("cannot link %s: %w", name, err))
		}
		l.texts = append(l.texts, texts...)
		return nil
	})
}

func (c *Call) linkAddData(state cuda.Handle, kind uint32, data *byte, size uint64, name *byte) error {
	if data == nil || size == 0 || size > fatbin.MaxSize {
		return cuda.InvalidValue
	}
	label := unix.BytePtrToString(name)
	if label == "" {
		label = "an input"
	}
	return c.add(state, kind, label, func(arch int) ([]string, error) { return fatbin.Read(unsafe.Slice(data, size), arch) })
}

func (c *Call) linkAddFile(state cuda.Handle, kind uint32, path *byte) error {
	if path == nil {
		return cuda.InvalidValue
	}
	return c.add(state, kind, "a file", cuda.CodeInFile(unix.BytePtrToString(path)))
}

func (c *Call) linkComplete(state cuda.Handle, out *cuda.Pointer, size *uint64) error {
	return c.link(state, func(l *linker) error {
		if out == nil || len(l.texts) == 0 {
			return cuda.InvalidValue
		}
		trial, err := c.Process.Load(nil, func(int) ([]string, error) { return l.texts, nil })
		if err != nil {
			return err
		}
		image := fatbin.Join(l.texts)
		l.outputs = append(l.outputs, image)
		*out = cuda.Pointer(uintptr(unsafe.Pointer(&image[0])))
		cuda.Optional(size, uint64(len(image)))
		return trial.Unload()
	})
}
