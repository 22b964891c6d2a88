package opencl

import (
	"encoding/binary"
	"slices"
	"strings"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/clc"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/simt"
)

type kernel struct {
	object
	*clc.Kernel
	program   *program
	code      *device.Kernel
	params    []byte // as code lays them out, after the clc.Range
	arguments []argument

	// Of the last NDRange.
	shape shape
	work  []device.Command
	needs []*object
}

func (*kernel) invalid() Status { return invalidKernel }

// argument is what a launch needs to know of one, beyond its bytes.
type argument struct {
	set    bool
	inHost bool // a pointer to the host's own memory, which no kernel may be given
	memory *memObject
	local  uint64 // bytes
}

func kernelRows() []row {
	return append(countRows[*kernel]("Kernel"),
		entry.Of3("clCreateKernel", (*Platform).createNamedKernel),
		entry.Of4("clCreateKernelsInProgram", (*Platform).createKernels),
		entry.Of2("clCloneKernel", (*Platform).cloneKernel),
		entry.Of4("clSetKernelArg", (*Platform).setArgument),
		entry.Of3("clSetKernelArgSVMPointer", (*Platform).setPointer),
		entry.Of4("clSetKernelExecInfo", (*Platform).setExecInfo),
		entry.Of6("clGetKernelArgInfo", (*Platform).argumentInfo),
		entry.Of6("clGetKernelWorkGroupInfo", (*Platform).workGroupInfo),
		entry.Of8("clGetKernelSubGroupInfo", (*Platform).subGroupInfo).Also("clGetKernelSubGroupInfoKHR"),
		infoRow("clGetKernelInfo", func(_ *Platform, k *kernel) (facts, error) {
			return facts{
				0x1190: k.Name,              // FUNCTION_NAME
				0x1191: uint32(len(k.Args)), // NUM_ARGS
				0x1192: k.retained,          // REFERENCE_COUNT
				0x1193: k.context.handle,    // CONTEXT
				0x1194: k.program.handle,    // PROGRAM
				0x1195: k.Attributes,        // ATTRIBUTES
			}, nil
		}),
	)
}

func (p *Platform) executable(h Handle) (*program, error) {
	prog, err := lookup[*program](p, h)
	if err == nil && prog.module == nil {
		err = invalidProgramExecutable
	}
	return prog, err
}

func (p *Platform) createKernel(prog *program, declared *clc.Kernel, out *Handle) (*kernel, error) {
	code, err := prog.module.Kernel(declared.Name)
	if err != nil || len(code.Params) != 1+len(declared.Args) {
		return nil, invalidKernelDefinition
	}
	k := &kernel{Kernel: declared, program: prog, code: code, params: make([]byte, code.ParamSize), arguments: make([]argument, len(declared.Args))}
	prog.kernels++
	k.free = func() { prog.kernels-- }
	return k, p.create(k, prog.context, out, prog)
}

func (p *Platform) createNamedKernel(h Handle, name *byte, out *Handle) error {
	prog, err := p.executable(h)
	if err = firstError(err, require(name != nil, invalidValue)); err != nil {
		return err
	}
	all, wanted := prog.binary.Executable.Kernels, cString(name)
	i := slices.IndexFunc(all, func(k clc.Kernel) bool { return k.Name == wanted })
	if i < 0 {
		return invalidKernelName
	}
	_, err = p.createKernel(prog, &all[i], out)
	return err
}

func (p *Platform) createKernels(h Handle, room uint32, first *Handle, count *uint32) error {
	prog, err := p.executable(h)
	if err != nil {
		return err
	}
	all := prog.binary.Executable.Kernels
	if first != nil && int(room) < len(all) {
		return invalidValue
	}
	for i := 0; first != nil && i < len(all) && err == nil; i++ {
		_, err = p.createKernel(prog, &all[i], &unsafe.Slice(first, room)[i])
	}
	store(count, uint32(len(all)))
	return err
}

func (p *Platform) cloneKernel(h Handle, out *Handle) error {
	k, err := lookup[*kernel](p, h)
	if err != nil {
		return err
	}
	clone, err := p.createKernel(k.program, k.Kernel, out)
	if err == nil {
		copy(clone.params, k.params)
		copy(clone.arguments, k.arguments)
	}
	return err
}

func (p *Platform) parameter(h Handle, index uint32) (*kernel, *clc.Arg, error) {
	k, err := lookup[*kernel](p, h)
	if err != nil || index >= uint32(len(k.Args)) {
		return nil, nil, firstError(err, invalidArgIndex)
	}
	return k, &k.Args[index], nil
}

func (k *kernel) bytesOf(index int) []byte {
	param := k.code.Params[1+index]
	return k.params[param.Offset:][:param.Size]
}

func (k *kernel) setWord(index int, word uint64, a argument) {
	binary.LittleEndian.PutUint64(k.bytesOf(index), word)
	a.set = true
	k.arguments[index] = a
}

func (p *Platform) setArgument(h Handle, index uint32, size uint64, value unsafe.Pointer) error {
	k, declared, err := p.parameter(h, index)
	switch i := int(index); {
	case err != nil:
		return err
	case declared.Space == clc.Local:
		if err = firstError(require(value == nil, invalidArgValue), require(size > 0, invalidArgSize)); err == nil && size != k.arguments[i].local {
			k.setWord(i, 0, argument{local: size})
			k.work = nil
		}
		return err
	case size != uint64(len(k.bytesOf(i))):
		return invalidArgSize
	case value == nil && (declared.Space == clc.Private || declared.IsImage()):
		return invalidArgValue
	case declared.IsSampler():
		s, err := lookup[*sampler](p, *(*Handle)(value))
		if err == nil {
			k.setWord(i, s.bits(), argument{})
		}
		return err
	case declared.Space == clc.Private:
		copy(k.bytesOf(i), unsafe.Slice((*byte)(value), size))
		k.arguments[i].set = true
	case !declared.IsImage() && (value == nil || *(*Handle)(value) == 0):
		k.setWord(i, 0, argument{})
	default:
		return p.setMemory(k, i, *(*Handle)(value))
	}
	return nil
}

var imageKinds = map[string]uint32{
	"image1d_t": kindImage1D, "image1d_array_t": kindImage1DArray, "image1d_buffer_t": kindImage1DBuffer,
	"image2d_t": kindImage2D, "image2d_array_t": kindImage2DArray, "image3d_t": kindImage3D,
}

func (p *Platform) setMemory(k *kernel, index int, h Handle) error {
	m, err := lookupIn[*memObject](p, k.context, h)
	switch declared := &k.Args[index]; {
	case err != nil || declared.IsImage() != (m.image != nil):
		return invalidMemObject
	case m.image == nil:
		k.setWord(index, m.addr, argument{memory: m})
	case imageKinds[declared.BaseType] != m.kind,
		declared.Access == "read_only" && m.flags&memWriteOnly != 0, declared.Access == "write_only" && m.flags&memReadOnly != 0:
		return invalidArgValue
	default:
		k.setWord(index, m.image.descriptors, argument{memory: m})
	}
	return nil
}

func (p *Platform) setPointer(h Handle, index uint32, address uint64) error {
	k, declared, err := p.parameter(h, index)
	if err != nil {
		return err
	}
	if declared.IsImage() || declared.Space != clc.Global && declared.Space != clc.Constant {
		return invalidArgValue
	}
	k.setWord(int(index), address, argument{inHost: address != 0 && !p.device.System().Space().Contains(address)})
	return nil
}

// setExecInfo has nothing to keep: a kernel can reach all shared virtual memory.
func (p *Platform) setExecInfo(h Handle, name uint32, size uint64, value *uint32) error {
	const svmPointers, fineGrainSystem = 0x11b6, 0x11b7
	_, err := lookup[*kernel](p, h)
	if err == nil && name == fineGrainSystem && size == 4 && value != nil {
		return require(*value == 0, invalidOperation)
	}
	return firstError(err, require(name == svmPointers && size%8 == 0 && (value != nil || size == 0), invalidValue))
}

func (p *Platform) argumentInfo(h Handle, index, name uint32, size uint64, value *byte, written *uint64) error {
	k, a, err := p.parameter(h, index)
	if err != nil {
		return err
	}
	if k.program.hasSource && !strings.Contains(k.program.options, "-cl-kernel-arg-info") {
		return kernelArgInfoNotAvailable
	}
	var qualifiers uint64
	for bit, word := range []string{"const", "restrict", "volatile"} {
		if strings.Contains(a.Qualifiers, word) {
			qualifiers |= 1 << bit
		}
	}
	space := slices.Index([]clc.Space{clc.Global, clc.Local, clc.Constant, clc.Private}, a.Space)
	access := slices.Index([]string{"read_only", "write_only", "read_write", "none"}, a.Access)
	return query{name, size, value, written}.answer(facts{
		0x1196: uint32(0x119b + space),  // ADDRESS_QUALIFIER
		0x1197: uint32(0x11a0 + access), // ACCESS_QUALIFIER
		0x1198: a.Type,                  // TYPE_NAME
		0x1199: qualifiers,              // TYPE_QUALIFIER
		0x119a: a.Name,                  // NAME
	})
}

// kernelOn looks up a kernel, and describes its code for the device, which may be left out.
func (p *Platform) kernelOn(h, d Handle) (*kernel, device.Attributes, error) {
	k, err := lookup[*kernel](p, h)
	if err != nil || d != 0 && d != p.device.handle {
		return nil, device.Attributes{}, firstError(err, invalidDevice)
	}
	attributes, err := k.code.Attributes()
	return k, attributes, err
}

func (p *Platform) workGroupInfo(h, d Handle, name uint32, size uint64, value *byte, written *uint64) error {
	k, attributes, err := p.kernelOn(h, d)
	if err != nil {
		return err
	}
	return query{name, size, value, written}.answer(facts{
		0x11b0: uint64(attributes.MaxThreads),                // WORK_GROUP_SIZE
		0x11b1: k.RequiredSize,                               // COMPILE_WORK_GROUP_SIZE
		0x11b2: k.placeLocals(uint64(attributes.SharedSize)), // LOCAL_MEM_SIZE
		0x11b3: uint64(simt.WarpSize),                        // PREFERRED_WORK_GROUP_SIZE_MULTIPLE
		0x11b4: uint64(attributes.LocalSize),                 // PRIVATE_MEM_SIZE
	})
}

func (p *Platform) subGroupInfo(h, d Handle, name uint32, inputSize uint64, input *uint64, size uint64, value *byte, written *uint64) error {
	const maxSize, count, sizeForCount, maxCount, compiledCount = 0x2033, 0x2034, 0x11b8, 0x11b9, 0x11ba
	_, attributes, err := p.kernelOn(h, d)
	if err != nil {
		return err
	}
	most := uint64(attributes.MaxThreads / simt.WarpSize)
	all := facts{maxCount: most, compiledCount: uint64(0)}
	if input != nil && inputSize%8 == 0 && inputSize >= 8 && inputSize <= 24 {
		items := uint64(1)
		for _, side := range unsafe.Slice(input, inputSize/8) {
			items *= side
		}
		all[maxSize], all[count] = min(items, simt.WarpSize), (items+simt.WarpSize-1)/simt.WarpSize
		var local triple
		if *input >= 1 && *input <= most {
			local = triple{*input * simt.WarpSize, 1, 1}
		}
		if inputSize == 8 {
			all[sizeForCount] = local[:min(max(size/8, 1), 3)]
		}
	}
	return query{name, size, value, written}.answer(all)
}
