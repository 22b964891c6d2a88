package opencl

import (
	"fmt"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/clc"
	"github.com/heddle-gpu/heddle/internal/device"
)

func buildRows() []row {
	return []row{
		entry.Of6("clBuildProgram", (*Platform).buildProgram),
		entry.Of9("clCompileProgram", (*Platform).compileProgram),
		entry.Of9("clLinkProgram", (*Platform).linkProgram),
	}
}

// buildable looks up a program that may be built again.
func (p *Platform) buildable(h Handle, count uint32, devices *Handle, done callback) (*program, error) {
	prog, err := lookup[*program](p, h)
	if err = firstError(err, p.checkDevices(count, devices), done.check()); err != nil {
		return nil, err
	}
	return prog, require(prog.kernels == 0 && prog.state != buildInProgress, invalidOperation)
}

// refuseOptions puts the reason in the log.
func (prog *program) refuseOptions(options string, reason error, status Status) error {
	prog.state, prog.options, prog.log = buildError, options, reason.Error()+"\n"
	return status
}

// build replaces a program's binary with what produce returns, without the lock, and loads any executable.
func (p *Platform) build(prog *program, options string, done callback, failure Status, produce func() (programBinary, string, error)) (err error) {
	p.unload(prog)
	prog.state, prog.options = buildInProgress, options
	prog.holds++
	defer p.letGo(&prog.object)
	var binary programBinary
	var module *device.Module
	var log string
	p.unlocked(func() {
		if binary, log, err = produce(); err == nil && binary.Kind == binaryExecutable {
			if module, err = p.device.Load(device.Load{PTX: []string{binary.Executable.PTX}}); err != nil {
				err = fmt.Errorf("error: the device cannot load the program: %w", err)
			} else {
				module.SetSource(check.Source{File: clc.SourceName, Text: prog.source, OpenCL: true})
			}
		}
	})
	if err == nil {
		prog.state, prog.log, prog.binary, prog.module = buildSuccess, log, binary, module
	} else if prog.state, prog.log, err = buildError, log+err.Error(), failure; prog.hasSource {
		prog.binary = programBinary{}
	}
	p.notify(done, uint64(prog.handle))
	return err
}

func (p *Platform) link(objects []*clc.Object) (programBinary, string, error) {
	exe, err := p.compiler.Link(objects)
	return programBinary{Kind: binaryExecutable, Executable: exe}, "", err
}

func (p *Platform) buildProgram(h Handle, count uint32, devices *Handle, optionText *byte, function uintptr, data uint64) error {
	done, text := callback{function, data}, cString(optionText)
	prog, err := p.buildable(h, count, devices, done)
	if err != nil {
		return err
	}
	options, err := clc.ParseOptions(text)
	if err != nil {
		return prog.refuseOptions(text, err, invalidBuildOptions)
	}
	given := prog.binary
	if prog.linked {
		return invalidOperation
	}
	return p.build(prog, text, done, buildProgramFailure, func() (programBinary, string, error) {
		switch {
		case prog.hasSource:
			exe, log, err := p.compiler.Build(prog.source, options)
			return programBinary{Kind: binaryExecutable, Executable: exe}, log, err
		case given.Kind == binaryExecutable:
			return given, "", nil
		}
		return p.link(given.Objects)
	})
}

func (p *Platform) compileProgram(h Handle, count uint32, devices *Handle, optionText *byte, headerCount uint32, firstHeader *Handle,
	firstName **byte, function uintptr, data uint64,
) error {
	done, text := callback{function, data}, cString(optionText)
	prog, err := p.buildable(h, count, devices, done)
	handles, handlesErr := list(headerCount, firstHeader, invalidValue)
	names, namesErr := list(headerCount, firstName, invalidValue)
	if err = firstError(err, handlesErr, namesErr); err != nil || !prog.hasSource {
		return firstError(err, invalidOperation)
	}
	headers := map[string]string{}
	for i := len(handles) - 1; i >= 0; i-- { // of two with one name, the first counts
		header, err := lookup[*program](p, handles[i])
		if err != nil {
			return err
		}
		headers[cString(names[i])] = header.source
	}
	options, err := clc.ParseOptions(text)
	if err != nil {
		return prog.refuseOptions(text, err, invalidCompilerOptions)
	}
	return p.build(prog, text, done, compileProgramFailure, func() (programBinary, string, error) {
		object, log, err := p.compiler.Compile(prog.source, options, headers)
		return programBinary{Kind: binaryObject, Objects: []*clc.Object{object}}, log, err
	})
}

// linkProgram returns a program even if linking fails, for its log.
func (p *Platform) linkProgram(h Handle, count uint32, devices *Handle, optionText *byte, inputCount uint32, firstInput *Handle,
	function uintptr, data uint64, out *Handle,
) error {
	done, text := callback{function, data}, cString(optionText)
	c, err := lookup[*context](p, h)
	if err = firstError(err, p.checkDevices(count, devices), done.check(), require(inputCount > 0 && firstInput != nil, invalidValue)); err != nil {
		return err
	}
	options, err := clc.ParseLinkOptions(text)
	if err != nil {
		return invalidLinkerOptions
	}
	var objects []*clc.Object
	for _, handle := range unsafe.Slice(firstInput, inputCount) {
		input, err := lookup[*program](p, handle)
		if err != nil {
			return err
		}
		if input.state == buildInProgress || input.binary.Kind != binaryObject && input.binary.Kind != binaryLibrary {
			return invalidOperation
		}
		objects = append(objects, input.binary.Objects...)
	}
	prog := &program{linked: true}
	if err := p.createProgram(c, prog, out); err != nil {
		return err
	}
	return p.build(prog, text, done, linkProgramFailure, func() (programBinary, string, error) {
		if options.Library {
			return programBinary{Kind: binaryLibrary, Objects: objects}, "", nil
		}
		return p.link(objects)
	})
}
