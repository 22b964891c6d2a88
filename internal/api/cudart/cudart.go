// Package cudart translates the CUDA runtime API into the objects of package cuda. Each file has a table of entry
// points and a method for each; docs/entry-points.md says how to add one.
package cudart

import (
	_ "embed" // for the lists
	"slices"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

//go:embed symbols.txt
var symbols string

// Errors has a line for each cudaError_t: its number, name and description.
//
//go:embed errors.txt
var Errors string

// Symbols lists every function of the API, implemented or not.
func Symbols() []entry.Symbol { return entry.ParseSymbols(symbols) }

type row = entry.Entry[*Call]

// Table returns the implemented entry points.
func Table() []entry.Entry[*Call] {
	return slices.Concat(
		shimRows,
		deviceRows,
		propertyRows,
		memoryRows,
		copyRows,
		arrayRows,
		arrayCopyRows,
		textureRows,
		streamRows,
		eventRows,
		moduleRows,
		libraryRows,
		functionRows,
		launchRows,
		graphRows,
		edgeRows,
		resourceRows,
		nodeRows(),
		execRows,
		captureRows,
		poolRows,
		hintRows,
		batchRows,
		peerRows,
		contextRows,
	)
}

var shimRows = []row{entry.InC[*Call](
	"cudaGetLastError", "cudaPeekAtLastError", "cudaGetErrorName", "cudaGetErrorString", "cudaCreateChannelDesc",
	"cudaDriverGetVersion", "cudaRuntimeGetVersion",
	"__cudaPushCallConfiguration", "__cudaPopCallConfiguration", "__cudaGetKernel",
	"__cudaRegisterFatBinary", "__cudaRegisterFatBinaryEnd", "__cudaUnregisterFatBinary", "__cudaInitModule",
)}

// Call is one call of an entry point. Its Selector says which version of the runtime the caller was built with.
type Call struct {
	*cuda.Thread
	entry.Selector
}

// stream returns the stream of a handle, with null meaning what the caller was compiled to mean.
func (c *Call) stream(handle cuda.Handle) (*cuda.Stream, error) {
	return c.Stream(handle, c.PerThread())
}

// create stores something new from the current context. It makes nothing if there is nowhere to store it.
func create[T any](c *Call, out *T, build func(*cuda.Context) (T, error)) error {
	ctx, err := c.Context()
	if err != nil {
		return err
	}
	if out == nil {
		return cuda.InvalidValue
	}
	value, err := build(ctx)
	return cuda.Answer(out, value, err)
}

// InStream runs f with the stream of a handle.
func (c *Call) InStream(handle cuda.Handle, f func(*cuda.Stream) error) error {
	s, err := c.stream(handle)
	if err != nil {
		return err
	}
	return f(s)
}
