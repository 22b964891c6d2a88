package cudart

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var libraryRows = []row{
	entry.Of8("cudaLibraryLoadData", (*Call).libraryLoadData),
	entry.Of8("cudaLibraryLoadFromFile", (*Call).libraryLoadFromFile),
	entry.Of1("cudaLibraryUnload", (*Call).libraryUnload),
	entry.Of3("cudaLibraryGetKernel", (*Call).libraryGetKernel),
	entry.Of2("cudaLibraryGetKernelCount", (*Call).libraryGetKernelCount),
	entry.Of3("cudaLibraryEnumerateKernels", (*Call).libraryEnumerateKernels),
	entry.Of4("cudaLibraryGetGlobal", (*Call).libraryGetGlobal),
	entry.Of4("cudaLibraryGetManaged", (*Call).libraryGetManaged),
	entry.Of4("cudaKernelSetAttributeForDevice", (*Call).kernelSetAttributeForDevice),
	entry.Of2("cudaGetFuncBySymbol", (*Call).getFuncBySymbol),
	entry.InC[*Call]("cudaGetDriverEntryPoint", "cudaGetDriverEntryPointByVersion"),
}

func (c *Call) libraryLoadData(out *cuda.Handle, image cuda.Pointer, jitOptions *uint32, jitValues *uint64, jitCount uint32,
	options *uint32, _ cuda.Pointer, count uint32,
) error {
	jit, err := c.Process.ReadJIT(jitCount, jitOptions, jitValues)
	return c.libraryLoad(out, cuda.CodeAt(image), jit, options, count, err)
}

func (c *Call) libraryLoadFromFile(out *cuda.Handle, path *byte, jitOptions *uint32, jitValues *uint64, jitCount uint32,
	options *uint32, _ cuda.Pointer, count uint32,
) error {
	jit, err := c.Process.ReadJIT(jitCount, jitOptions, jitValues)
	return c.libraryLoad(out, cuda.CodeInFile(unix.BytePtrToString(path)), jit, options, count, err)
}

func (c *Call) libraryLoad(out *cuda.Handle, code cuda.Code, jit cuda.JIT, options *uint32, count uint32, jitErr error) error {
	const lastOption = 1 // neither changes anything here
	if jitErr != nil {
		return jitErr
	}
	if out == nil || count > 0 && (options == nil || slices.Max(unsafe.Slice(options, count)) > lastOption) {
		return cuda.InvalidValue
	}
	m, err := jit.Load(c.Process, nil, code)
	if err == nil {
		*out = m.Handle
	}
	return err
}

// The functions from here to libraryGetGlobal serve the driver API's modules too.

func (c *Call) libraryUnload(library cuda.Handle) error {
	return cuda.With(c.Process, library, (*cuda.Module).Unload)
}

func (c *Call) libraryGetKernel(out *cuda.Handle, library cuda.Handle, name *byte) error {
	if name == nil {
		return cuda.InvalidValue
	}
	return cuda.With(c.Process, library, func(m *cuda.Module) error {
		f, err := m.ValidFunction(unix.BytePtrToString(name))
		return cuda.Answer(out, f, err)
	})
}

func (c *Call) libraryGetKernelCount(out *uint32, library cuda.Handle) error {
	return cuda.With(c.Process, library, func(m *cuda.Module) error {
		all, err := m.Functions()
		return cuda.Answer(out, uint32(len(all)), err)
	})
}

func (c *Call) libraryEnumerateKernels(out *cuda.Handle, most uint32, library cuda.Handle) error {
	if out == nil {
		return cuda.InvalidValue
	}
	return cuda.With(c.Process, library, func(m *cuda.Module) error {
		all, err := m.Functions()
		copy(unsafe.Slice(out, most), all)
		return err
	})
}

func (c *Call) libraryGetGlobal(address, size *uint64, library cuda.Handle, name *byte) error {
	return c.libraryVariable(address, size, library, name, false)
}

func (c *Call) libraryGetManaged(address, size *uint64, library cuda.Handle, name *byte) error {
	return c.libraryVariable(address, size, library, name, true)
}

func (c *Call) libraryVariable(address, size *uint64, library cuda.Handle, name *byte, onlyManaged bool) error {
	if name == nil || address == nil && size == nil {
		return cuda.InvalidValue
	}
	return cuda.With(c.Process, library, func(m *cuda.Module) (err error) {
		ctx := m.Context
		if ctx == nil {
			if ctx, err = c.Context(); err != nil {
				return err
			}
		}
		v, err := m.Image.Variable(ctx, unix.BytePtrToString(name))
		if err != nil {
			return err
		}
		if onlyManaged && !v.Managed {
			return cuda.SymbolNotFound
		}
		cuda.Optional(address, v.Addr)
		cuda.Optional(size, v.Size)
		return nil
	})
}

func (c *Call) kernelSetAttributeForDevice(kernel cuda.Handle, attribute, value, ordinal int32) error {
	return cuda.With(c.Process, kernel, func(f *cuda.Function) error {
		k, err := c.KernelOn(f, int(ordinal))
		if err != nil {
			return err
		}
		return cuda.SetKernelAttribute(k, int(attribute), int(value))
	})
}

func (c *Call) getFuncBySymbol(out *cuda.Handle, stub cuda.Pointer) error {
	return create(c, out, func(ctx *cuda.Context) (cuda.Handle, error) {
		f, err := c.Process.Registry.Function(stub)
		if err != nil {
			return 0, err
		}
		return f.Image.In(ctx).Function(f.Name)
	})
}
