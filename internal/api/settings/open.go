package settings

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/check/finding"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/results"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/client"
)

// Options returns those of a system that does what s asks. Each system needs its own. If s names no GPU, it is model,
// or for nil the default. The caller, if not nil, is for a checker.
func (s Settings) Options(model *gpu.Model, caller func() check.Stack) (opts device.Options, err error) {
	opts = device.Options{GPU: model, Devices: s.Devices, Engine: s.Engine, Verbose: s.Verbose}
	if s.GPU != "" || model == nil {
		opts.GPU, err = gpu.Load(s.GPU)
	}
	if s.Sim != "" && err == nil {
		opts.Timing, err = results.Attach(s.Sim, opts.GPU)
	}
	if s.Check != "" {
		opts.Check = &check.Options{Publish: finding.Spool(s.Check), Caller: caller}
	}
	return opts, err
}

// Program is what Open needs to know of the program in this process.
type Program struct {
	Stdout, Stderr io.Writer
	Caller         func() check.Stack
	// Visible says how many of the devices that there are the program sees, or why none.
	Visible func(devices int) (int, error)
}

// Open opens the program's system: here, here and recorded, or on a server.
func (s Settings) Open(p Program) (*device.System, error) {
	if s.Connect != "" {
		return s.connect(p)
	}
	var err error
	if s.Devices, err = p.Visible(s.Devices); err != nil {
		return nil, err
	}
	opts, err := s.Options(nil, p.Caller)
	if err != nil {
		return nil, err
	}
	if opts.SharedAddresses, opts.Stdout, opts.Log = true, p.Stdout, p.Stderr; s.Record == "" {
		return device.Open(opts)
	}
	socket, err := wire.Dial(s.Record)
	if err != nil {
		return nil, fmt.Errorf("no recording is being made: %w", err)
	}
	return client.Record(socket, filepath.Base(os.Args[0]), opts)
}

func (s Settings) connect(p Program) (*device.System, error) {
	if s.Record != "" || s.Sim != "" || s.Check != "" {
		return nil, fmt.Errorf("a program that has %s cannot also be recorded, simulated or checked", ConnectVariable)
	}
	c, err := client.Dial(s.Connect)
	if err != nil {
		return nil, err
	}
	devices, err := p.Visible(c.Devices())
	if err != nil {
		_ = c.Close() // the caller compares the error
		return nil, err
	}
	return c.Open(device.Options{Devices: devices, SharedAddresses: true, Stdout: p.Stdout, Log: p.Stderr})
}
