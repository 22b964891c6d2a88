package cudadrv

import (
	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var moduleRows = []row{
	entry.Of2("cuModuleLoad", (*Call).moduleLoad),
	entry.Of2("cuModuleLoadData", (*Call).moduleLoadData).Also("cuModuleLoadFatBinary"),
	entry.Of5("cuModuleLoadDataEx", (*Call).moduleLoadDataEx),
	entry.Of1("cuModuleGetLoadingMode", (*Call).moduleGetLoadingMode),
	like("cuLibraryLoadData", "cudaLibraryLoadData"),
	like("cuLibraryLoadFromFile", "cudaLibraryLoadFromFile"),
	like("cuLibraryUnload", "cudaLibraryUnload").Also("cuModuleUnload"),
	like("cuLibraryGetKernel", "cudaLibraryGetKernel").Also("cuModuleGetFunction"),
	like("cuLibraryGetKernelCount", "cudaLibraryGetKernelCount").Also("cuModuleGetFunctionCount"),
	like("cuLibraryEnumerateKernels", "cudaLibraryEnumerateKernels").Also("cuModuleEnumerateFunctions"),
	like("cuLibraryGetGlobal", "cudaLibraryGetGlobal").Also("cuModuleGetGlobal_v2"),
	like("cuLibraryGetManaged", "cudaLibraryGetManaged"),
	entry.Of2("cuLibraryGetModule", (*Call).libraryGetModule),
	like("cuKernelGetFunction", "cudaGetFuncBySymbol"),
	entry.Of2("cuKernelGetLibrary", (*Call).kernelGetLibrary),
	entry.Of2("cuFuncGetModule", (*Call).funcGetModule),
}

func (c *Call) load(out *cuda.Handle, code cuda.Code, jit cuda.JIT) error {
	return c.InContext(func(ctx *cuda.Context) error {
		if out == nil {
			return cuda.InvalidValue
		}
		m, err := jit.Load(c.Process, ctx, code)
		if err == nil {
			*out = m.Handle
		}
		return err
	})
}

func (c *Call) moduleLoad(out *cuda.Handle, path *byte) error {
	if path == nil {
		return cuda.InvalidValue
	}
	return c.load(out, cuda.CodeInFile(unix.BytePtrToString(path)), cuda.JIT{})
}

func (c *Call) moduleLoadData(out *cuda.Handle, image cuda.Pointer) error {
	return c.load(out, cuda.CodeAt(image), cuda.JIT{})
}

func (c *Call) moduleLoadDataEx(out *cuda.Handle, image cuda.Pointer, count uint32, options *uint32, values *uint64) error {
	jit, err := c.Process.ReadJIT(count, options, values)
	if err != nil {
		return err
	}
	return c.load(out, cuda.CodeAt(image), jit)
}

func (c *Call) moduleGetLoadingMode(out *int32) error {
	const lazy = 2
	return cuda.Answer(out, lazy, nil)
}

func (c *Call) libraryGetModule(out *cuda.Handle, library cuda.Handle) error {
	return c.InContext(func(ctx *cuda.Context) error {
		return cuda.With(c.Process, library, func(m *cuda.Module) error { return cuda.Answer(out, m.Image.In(ctx).Handle, nil) })
	})
}

func (c *Call) kernelGetLibrary(out *cuda.Handle, kernel cuda.Handle) error {
	return cuda.With(c.Process, kernel, func(f *cuda.Function) error { return cuda.Answer(out, f.Image.In(nil).Handle, nil) })
}

func (c *Call) funcGetModule(out *cuda.Handle, function cuda.Handle) error {
	return cuda.With(c.Process, function, func(f *cuda.Function) error {
		ctx, err := c.contextOf(f)
		if err != nil {
			return err
		}
		return cuda.Answer(out, f.Image.In(ctx).Handle, nil)
	})
}
