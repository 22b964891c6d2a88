package balar

import (
	"fmt"

	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/ptx"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// kernel is one that a trace has launched.
type kernel struct {
	*lower.Signature
	number uint64
}

func (c *converter) launch(l *call) error {
	k, err := c.kernel(l.kernel)
	if err != nil {
		return err
	}
	address := func(name string) (uint64, error) {
		a, err := c.allocation(name)
		return a.GetAddress(), err
	}
	arguments := make([][]byte, len(l.arguments))
	for i, a := range l.arguments {
		declared := ptx.NoType
		if i < len(k.Params) {
			declared = k.ParamType(i)
		}
		if arguments[i], err = a.encode(declared, address); err != nil {
			return fmt.Errorf("argument %d: %w", i+1, err)
		}
	}
	command := &pb.Launch{Kernel: k.number, Grid: l.grid, Block: l.block, DynamicShared: l.size}
	if command.Parameters, err = LayOut(k.Signature, arguments); err != nil {
		return err
	}
	if err := c.allowShared(k, l.size); err != nil {
		return err
	}
	c.request(&pb.Request{Call: &pb.Request_Submit{Submit: &pb.Submit{Command: &pb.Command{Kind: &pb.Command_Launch{Launch: command}}}}})
	return c.rehearsal.Check(command)
}

// allowShared stands in for cudaFuncSetAttribute, which a trace leaves out.
func (c *converter) allowShared(k kernel, size uint64) error {
	if size == 0 {
		return nil
	}
	return c.perform(&pb.Request{Call: &pb.Request_Configure{Configure: &pb.Configure{Kernel: k.number, MaxDynamicShared: new(int64(size))}}})
}

// perform adds a request, and rehearses it.
func (c *converter) perform(r *pb.Request) error {
	c.request(r)
	_, err := c.rehearse(r)
	return err
}

func (c *converter) kernel(name string) (kernel, error) {
	if k, ok := c.kernels[name]; ok {
		return k, nil
	}
	m, err := c.executable.Find(name)
	if err == nil && c.modules[m] == 0 {
		err = c.load(m)
	}
	if err != nil {
		return kernel{}, err
	}
	k := kernel{m.Program.Signature(name), uint64(len(c.kernels) + 1)}
	c.kernels[name] = k
	return k, c.perform(&pb.Request{Call: &pb.Request_GetKernel{GetKernel: &pb.GetKernel{Kernel: k.number, Module: c.modules[m], Name: name}}})
}

func (c *converter) load(m *Module) error {
	load := &pb.Load{Module: uint64(len(c.modules) + 1)}
	for _, text := range m.PTX {
		load.Ptx = append(load.Ptx, []byte(text))
	}
	r := &pb.Request{Call: &pb.Request_Load{Load: load}}
	done, err := c.rehearse(r)
	if err != nil {
		return err
	}
	for _, v := range done.Variables {
		load.Addresses = append(load.Addresses, v.Address)
	}
	c.request(r)
	c.modules[m] = load.Module
	build := &pb.Build{Arch: uint32(c.arch), Registers: map[string]uint32{}}
	for name, count := range m.Registers(c.arch) {
		build.Registers[wire.Text(name)] = uint32(count)
	}
	return c.perform(&pb.Request{Call: &pb.Request_Annotate{Annotate: &pb.Annotate{Module: load.Module, Builds: []*pb.Build{build}}}})
}
