package cudart

import (
	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

// The registrations leave out the trailing arguments that the PTX makes redundant.
var moduleRows = []row{
	entry.Of1("heddleRegisterFatBinary", (*Call).registerFatBinary).Defer(),
	entry.Of1("heddleUnregisterFatBinary", (*Call).unregisterFatBinary),
	entry.Of4("__cudaRegisterFunction", (*Call).registerFunction).Defer(),
	entry.Of4("__cudaRegisterVar", (*Call).registerVar).Defer(),
	entry.Of4("__cudaRegisterManagedVar", (*Call).registerManagedVar).Defer(),
	entry.Of1("heddleInitModule", (*Call).initModule),
	entry.Of2("cudaGetSymbolAddress", (*Call).getSymbolAddress),
	entry.Of2("cudaGetSymbolSize", (*Call).getSymbolSize),
}

func (c *Call) registerFatBinary(wrapper cuda.Pointer) error {
	c.Process.Registry.AddImage(wrapper)
	return nil
}

func (c *Call) unregisterFatBinary(wrapper cuda.Pointer) error {
	c.Process.Registry.RemoveImage(wrapper)
	return nil
}

func (c *Call) registerFunction(wrapper, stub, _ cuda.Pointer, name *byte) error {
	image, err := c.Process.Registry.Image(wrapper)
	if err == nil {
		c.Process.Registry.AddFunction(image, stub, unix.BytePtrToString(name))
	}
	return err
}

func (c *Call) registerVar(wrapper, shadow, _ cuda.Pointer, name *byte) error {
	return c.addVariable(wrapper, shadow, name, false)
}

func (c *Call) registerManagedVar(wrapper, shadow, _ cuda.Pointer, name *byte) error {
	return c.addVariable(wrapper, shadow, name, true)
}

func (c *Call) addVariable(wrapper, shadow cuda.Pointer, name *byte, managed bool) error {
	image, err := c.Process.Registry.Image(wrapper)
	if err == nil {
		c.Process.Registry.AddVariable(image, shadow, unix.BytePtrToString(name), managed)
	}
	return err
}

func (c *Call) initModule(wrapper cuda.Pointer) error {
	return c.InContext(func(ctx *cuda.Context) error {
		image, err := c.Process.Registry.Image(wrapper)
		if err == nil {
			_, err = image.Module(ctx)
		}
		return err
	})
}

func (c *Call) variable(symbol cuda.Pointer) (device.Variable, error) {
	ctx, err := c.Context()
	if err != nil {
		return device.Variable{}, err
	}
	return c.Process.Registry.Variable(ctx, symbol)
}

func (c *Call) getSymbolAddress(out *uint64, symbol cuda.Pointer) error {
	v, err := c.variable(symbol)
	return cuda.Answer(out, v.Addr, err)
}

func (c *Call) getSymbolSize(out *uint64, symbol cuda.Pointer) error {
	v, err := c.variable(symbol)
	return cuda.Answer(out, v.Size, err)
}
