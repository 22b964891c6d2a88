// Package cudadrv translates the CUDA driver API into the objects of package cuda. Each file has a table of entry
// points and a method for each, as in package cudart. A function that differs from one of the runtime's only in its
// name has no method: see like.
package cudadrv

import (
	_ "embed" // for the lists
	"slices"
	"sync"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/cudart"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

//go:embed symbols.txt
var symbols string

// Errors has a line for each CUresult: its number, its name, and a description unless the runtime's serves.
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
		contextRows,
		streamRows,
		graphRows(),
		valueRows,
		poolRows(),
		peerRows,
		tensorMapRows,
		memoryRows,
		copyRows,
		boxRows,
		arrayRows(),
		referenceRows(),
		virtualRows,
		moduleRows,
		linkRows,
		functionRows,
		launchRows,
		stagedRows,
	)
}

var shimRows = []row{entry.InC[*Call](
	"cuDriverGetVersion", "cuGetErrorName", "cuGetErrorString", "cuGetProcAddress", "cuGetProcAddress_v2", "cuGetExportTable",
)}

// Call is one call of an entry point. Its thread has InDriver set, so Context makes nothing current.
type Call cudart.Call

// Admit refuses a call that comes before cuInit.
func (c *Call) Admit(e *entry.Entry[*Call]) error {
	if c.Process.Initialized() || e.Names[0] == "cuInit" {
		return nil
	}
	return cuda.InitializationError
}

// Result returns the CUresult for a status. Only those that the driver API lacks change.
func Result(status cuda.Status) cuda.Status {
	switch status {
	case cuda.InvalidSymbol:
		return cuda.SymbolNotFound
	case cuda.InvalidDeviceFunction:
		return cuda.InvalidResourceHandle
	}
	if status >= cuda.InvalidConfiguration && status < cuda.NoDevice {
		return cuda.InvalidValue
	}
	return status
}

var runtimeTable = sync.OnceValue(cudart.Table)

// like declares a function with the arguments and the meaning of one of CUDA 13's runtime.
func like(name, runtimeName string) row { return likeIn(13, name, runtimeName) }

// likeIn is like for a major version of the runtime.
func likeIn(version int, name, runtimeName string) row {
	index := entry.Find(runtimeTable(), runtimeName, version)
	if index < 0 {
		panic("cudadrv: the runtime has no " + runtimeName) // when the shims are generated, not in a program
	}
	return entry.Adapt(name, runtimeTable()[index], func(c *Call) (*cudart.Call, error) {
		c.Selector = entry.Select(entry.Runtime, index, version, c.PerThread())
		return (*cudart.Call)(c), nil
	})
}

// InStream runs f with the stream of a handle.
func (c *Call) InStream(handle cuda.Handle, f func(*cuda.Stream) error) error {
	return (*cudart.Call)(c).InStream(handle, f)
}

// onDevice runs f with a CUdevice, which is an ordinal.
func (c *Call) onDevice(ordinal int32, f func(*cuda.Device) error) error {
	d, err := c.Process.Device(int(ordinal))
	if err == nil {
		err = f(d)
	}
	return err
}
