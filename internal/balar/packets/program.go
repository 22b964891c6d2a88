package packets

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/balar"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/ptx"
)

// program is what the CPU has registered, and the launches that it is setting up.
type program struct {
	executables []*balar.Executable // by handle, from 1
	paths       []string
	modules     map[*balar.Module]*cuda.Module

	functions, variables, textures symbols
	configured                     []configuration // an argument's expression may itself launch
}

// symbols are what addresses of the CPU's stand for.
type symbols map[uint64]symbol

type symbol struct {
	executable *balar.Executable
	name       string
	normalized bool // a texture whose integers are read as fractions
}

type configuration struct {
	device.Launch
	stream    cuda.Handle
	arguments [][]byte
}

func newProgram() program {
	return program{modules: map[*balar.Module]*cuda.Module{}, functions: symbols{}, variables: symbols{}, textures: symbols{}}
}

// registerExecutable is called for each of a program's modules, and gives them all one handle.
func (c *call) registerExecutable() error {
	path := c.text(8, 256)
	switch {
	case c.Executable != nil:
		return c.answer(nil, 1)
	case path == "":
		return fmt.Errorf("%w: the program names no file, so give the GPU its executable", cuda.FileNotFound)
	case !slices.Contains(c.paths, path):
		e, err := balar.ReadExecutable(path, c.context.Device.Arch())
		if err != nil {
			return fmt.Errorf("%w: %w", cuda.InvalidKernelImage, err)
		}
		c.paths, c.executables = append(c.paths, path), append(c.executables, e)
	}
	return c.answer(nil, uint64(slices.Index(c.paths, path)+1))
}

func (c *call) registerFunction() error {
	return c.register(c.functions, symbol{name: c.text(24, 512)})
}
func (c *call) registerVariable() error {
	return c.register(c.variables, symbol{name: c.text(32, 256)})
}

func (c *call) registerTexture() error {
	return c.register(c.textures, symbol{name: c.text(160, 256), normalized: c.u32(420) != 0})
}

func (c *call) register(table symbols, s symbol) error {
	index := c.u64(8) - 1
	if index >= uint64(len(c.executables)) {
		return fmt.Errorf("%w: no executable is registered as %d", cuda.InvalidResourceHandle, c.u64(8))
	}
	s.executable = c.executables[index]
	table[c.u64(16)] = s
	return nil
}

// module returns the name that an address stands for, and the module that has it, loaded.
func (c *call) module(table symbols, addr uint64, unknown cuda.Status) (*cuda.Module, string, error) {
	s, ok := table[addr]
	if !ok {
		return nil, "", fmt.Errorf("%w: nothing is registered at %#x", unknown, addr)
	}
	found, err := s.executable.Find(s.name)
	if err != nil {
		return nil, "", err
	}
	if c.modules[found] == nil {
		image := c.thread.Process.NewImage(func(int) ([]string, error) { return found.PTX, nil })
		loaded, err := image.Module(c.context)
		if err != nil {
			return nil, "", err
		}
		arch := c.context.Device.Arch()
		loaded.SetRegisters(func() map[string]int { return found.Registers(arch) })
		c.modules[found] = image.In(c.context)
	}
	return c.modules[found], s.name, nil
}

func (c *call) kernel(addr uint64) (*device.Kernel, error) {
	m, name, err := c.module(c.functions, addr, cuda.InvalidDeviceFunction)
	if err != nil {
		return nil, err
	}
	loaded, err := m.Image.Module(c.context)
	if err != nil {
		return nil, err
	}
	return loaded.Kernel(name)
}

// describeParameter gives an alignment that puts the parameter where it is.
func (c *call) describeParameter() error {
	k, err := c.kernel(c.u64(8))
	if err != nil {
		return err
	}
	index := c.u32(16)
	if index >= uint32(len(k.Params)) {
		return quietly{cuda.InvalidValue}
	}
	p := k.Params[index]
	both := p.Offset | p.Size
	return c.answer(nil, uint64(p.Size), uint64(both&-both))
}

func (c *call) occupancy() error {
	k, err := c.kernel(c.u64(24))
	if err != nil {
		return err
	}
	blocks, err := cuda.BlocksPerSM(k, c.i32(32), c.u64(8))
	return c.store(c.answer(err, uint64(blocks)), c.u64(16), binary.LittleEndian.AppendUint32(nil, uint32(blocks)))
}

// store ends a call that has a pointer for its result, which may be null.
func (c *call) store(err error, addr uint64, result []byte) error {
	if err != nil || addr == 0 || !c.simulated() {
		return err
	}
	c.Memory.Write(addr, result, func() { c.finish(nil) })
	return errLater
}

// Limits on what a program that never launches can leave behind.
const mostConfigurations, mostArguments = 1 << 10, 1 << 15

const missingConfiguration cuda.Status = 52

func unconfigured() error { return fmt.Errorf("%w: no launch is configured", missingConfiguration) }

func (c *call) configure() error {
	if len(c.configured) == mostConfigurations {
		return fmt.Errorf("%w: %d launches are configured and not made", cuda.InvalidConfiguration, mostConfigurations)
	}
	l := device.Launch{DynamicShared: c.u64(8), Grid: c.shape(24), Block: c.shape(36)}
	c.configured = append(c.configured, configuration{Launch: l, stream: c.handle(16)})
	return nil
}

// setArgument takes arguments in order. Their offset is no guide, since Balar's runtime puts an alignment there.
func (c *call) setArgument() error {
	const valueAt, room = 32, 256
	if len(c.configured) == 0 {
		return unconfigured()
	}
	top, size := &c.configured[len(c.configured)-1], c.u64(16)
	if size > room || len(top.arguments) == mostArguments {
		return fmt.Errorf("%w: argument %d has %d bytes; the limits are %d and %d", cuda.InvalidValue, len(top.arguments)+1, size, mostArguments, room)
	}
	value := slices.Clone(c.packet[valueAt:][:size])
	if pointer := c.u64(8); pointer != 0 {
		value = binary.LittleEndian.AppendUint64(nil, pointer)
	}
	top.arguments = append(top.arguments, value)
	return nil
}

func (c *call) launch() (err error) {
	last := len(c.configured) - 1
	if last < 0 {
		return unconfigured()
	}
	l := c.configured[last]
	c.configured = slices.Delete(c.configured, last, last+1)
	if l.Kernel, err = c.kernel(c.u64(8)); err != nil {
		return err
	}
	if l.Params, err = balar.LayOut(l.Kernel.Signature, l.arguments); err != nil {
		return fmt.Errorf("%w: %w", cuda.InvalidValue, err)
	}
	return c.inStream(l.stream, func(s *cuda.Stream) error { return s.Launch(l.Launch) })
}

// bindTexture binds a texture reference to linear memory, which is fetched by index, and so never filtered.
func (c *call) bindTexture() error {
	m, name, err := c.module(c.textures, c.u64(16), cuda.InvalidSymbol)
	if err != nil {
		return err
	}
	handle, err := m.Reference(name, ptx.TexRef)
	if err != nil {
		return err
	}
	var channels cuda.ChannelDesc
	_, _ = binary.Decode(c.packet[160:], binary.LittleEndian, &channels) // a packet is long enough
	format, err := c.thread.Process.FormatOf(&channels)
	if err != nil {
		return err
	}
	addr, size := c.u64(152), c.u64(184)
	if a, ok := c.thread.Process.Space().Lookup(addr); ok { // the size defaults to the largest number
		size = min(size, a.Addr+a.Size-addr)
	}
	return c.afterAll(func() error {
		err := cuda.With(c.thread.Process, handle, func(r *cuda.Reference) error {
			t := r.State()
			t.Resource = cuda.Resource{Type: cuda.LinearResource, Target: addr, Format: format, Width: size}
			if t.Sampling.Flags = cuda.ReadAsInteger; c.textures[c.u64(16)].normalized {
				t.Sampling.Flags = 0
			}
			return r.Overwrite(t)
		})
		return c.store(err, c.u64(8), make([]byte, 8)) // the address was aligned, so the offset is zero
	})
}
