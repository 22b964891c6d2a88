package opencl

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/clc"
	"github.com/heddle-gpu/heddle/internal/device"
)

// The kinds of binary.
const (
	binaryNone       = 0
	binaryObject     = 1
	binaryLibrary    = 2
	binaryExecutable = 4
)

// The states of a build.
const (
	buildSuccess int32 = -iota
	buildNone
	buildError
	buildInProgress
)

type program struct {
	object
	source       string
	hasSource    bool
	linked       bool // it was made by clLinkProgram
	binary       programBinary
	state        int32
	options, log string
	module       *device.Module // once it is an executable that has been built
	kernels      int            // how many are alive
}

func (*program) invalid() Status { return invalidProgram }

// programBinary is what a program has been compiled to.
type programBinary struct {
	Kind       uint32
	Objects    []*clc.Object
	Executable *clc.Executable
}

// seal starts a binary with a checksum, which no other version of the compiler shares.
func seal(body []byte) []byte {
	sum := sha256.Sum256(slices.Concat(clc.Version(), body))
	return slices.Concat(sum[:], body)
}

func (b *programBinary) encode() []byte {
	if b.Kind == binaryNone {
		return nil
	}
	body, _ := json.Marshal(b) // it has nothing that JSON lacks
	return seal(body)
}

func (b *programBinary) decode(data []byte) error {
	body := data[min(sha256.Size, len(data)):]
	return require(bytes.Equal(data, seal(body)) && json.Unmarshal(body, b) == nil, invalidBinary)
}

func programRows() []row {
	return append(countRows[*program]("Program"),
		entry.Of5("clCreateProgramWithSource", (*Platform).createProgramWithSource),
		entry.Of7("clCreateProgramWithBinary", (*Platform).createProgramWithBinary),
		entry.Of5("clCreateProgramWithBuiltInKernels", func(p *Platform, h Handle, count uint32, devices *Handle, _ *byte, _ *Handle) error {
			_, err := lookup[*context](p, h)
			return firstError(err, p.checkDevices(count, devices), invalidValue) // there are none
		}),
		entry.Of5("clGetProgramInfo", (*Platform).programInfo),
		entry.Of6("clGetProgramBuildInfo", (*Platform).programBuildInfo),
	)
}

func (p *Platform) createProgram(c *context, made *program, out *Handle) error {
	made.state, made.free = buildNone, func() { p.unload(made) }
	return p.create(made, c, out)
}

// unload frees a program's module, after the launches that use it.
func (p *Platform) unload(prog *program) {
	if module := prog.module; module != nil {
		prog.module = nil
		p.afterUses(&prog.object, module.Unload)
	}
}

func (p *Platform) createProgramWithSource(h Handle, count uint32, first **byte, lengths *uint64, out *Handle) error {
	c, err := lookup[*context](p, h)
	if err = firstError(err, require(count > 0 && first != nil, invalidValue)); err != nil {
		return err
	}
	var source strings.Builder
	for i, text := range unsafe.Slice(first, count) {
		switch {
		case text == nil:
			return invalidValue
		case lengths == nil || unsafe.Slice(lengths, count)[i] == 0:
			source.WriteString(cString(text))
		default: // many programs count the NUL
			source.Write(bytes.TrimRight(unsafe.Slice(text, unsafe.Slice(lengths, count)[i]), "\x00"))
		}
	}
	return p.createProgram(c, &program{source: source.String(), hasSource: true}, out)
}

func (p *Platform) createProgramWithBinary(h Handle, count uint32, devices *Handle, lengths *uint64, binaries **byte, statuses *Status, out *Handle) error {
	c, err := lookup[*context](p, h)
	if err = firstError(err, p.checkDevices(count, devices), require(count > 0 && lengths != nil && binaries != nil, invalidValue)); err != nil {
		return err
	}
	made := &program{}
	for i, first := range unsafe.Slice(binaries, count) {
		var failure error = invalidValue
		if length := unsafe.Slice(lengths, count)[i]; first != nil && length > 0 {
			failure = made.binary.decode(unsafe.Slice(first, length))
		}
		if err = firstError(err, failure); statuses != nil {
			unsafe.Slice(statuses, count)[i] = p.statusOf(failure)
		}
	}
	if err != nil {
		return err
	}
	return p.createProgram(c, made, out)
}

func (p *Platform) programInfo(h Handle, name uint32, size uint64, value *byte, written *uint64) error {
	const binarySizes, binaries, numKernels, kernelNames, hasConstructors, hasDestructors = 0x1165, 0x1166, 0x1167, 0x1168, 0x116a, 0x116b
	prog, err := lookup[*program](p, h)
	if err != nil {
		return err
	}
	all := facts{
		0x1160: prog.retained,       // REFERENCE_COUNT
		0x1161: prog.context.handle, // CONTEXT
		0x1162: uint32(1),           // NUM_DEVICES
		0x1163: p.device.handle,     // DEVICES
		0x1164: prog.source,         // SOURCE
		0x1169: []byte{},            // IL
	}
	switch {
	case name == binarySizes:
		all[name] = uint64(len(prog.binary.encode()))
	case name == binaries: // the answer is the pointer that the program gave
		var to *byte
		if value != nil && size >= 8 {
			to = *(**byte)(unsafe.Pointer(value))
		}
		if data := prog.binary.encode(); to != nil {
			copy(unsafe.Slice(to, len(data)), data)
		}
		all[name] = uint64(uintptr(unsafe.Pointer(to)))
	case prog.module == nil:
		for _, name := range []uint32{numKernels, kernelNames, hasConstructors, hasDestructors} {
			all[name] = invalidProgramExecutable
		}
	default:
		var names []string
		for _, k := range prog.binary.Executable.Kernels {
			names = append(names, k.Name)
		}
		all[numKernels], all[kernelNames] = uint64(len(names)), strings.Join(names, ";")
		all[hasConstructors], all[hasDestructors] = false, false
	}
	return query{name, size, value, written}.answer(all)
}

func (p *Platform) programBuildInfo(h, d Handle, name uint32, size uint64, value *byte, written *uint64) error {
	prog, err := lookup[*program](p, h)
	if err = firstError(err, p.checkDevices(1, &d)); err != nil {
		return err
	}
	var globals uint64
	if prog.module != nil {
		for _, v := range prog.module.Variables() {
			if !v.Constant {
				globals += v.Size
			}
		}
	}
	return query{name, size, value, written}.answer(facts{
		0x1181: prog.state,       // STATUS
		0x1182: prog.options,     // OPTIONS
		0x1183: prog.log,         // LOG
		0x1184: prog.binary.Kind, // BINARY_TYPE
		0x1185: globals,          // GLOBAL_VARIABLE_TOTAL_SIZE
	})
}
