package lower

import "github.com/heddle-gpu/heddle/internal/ptx"

// MaxParamSize is the most bytes that a kernel's parameters, or one parameter of a device function, may take.
const MaxParamSize = 1 << 16

// RangeParam names the hidden first parameter of an OpenCL kernel. It starts with the first ID and the first group.
const (
	RangeParam      = "__heddle_range"
	rangeOffsetSize = 2 * 3 * 8
)

// Signature returns the kernel called name, or nil. An exported kernel hides those that are local to a module.
func (p *Program) Signature(name string) *Signature { return p.kernels[name] }

// KernelAt returns the kernel whose address device code took, or nil.
func (p *Program) KernelAt(address uint64) *Signature {
	n := (address - firstFunction) / functionSpacing
	if n >= uint64(len(p.functions)) || p.functions[n].address != address {
		return nil
	}
	return p.functions[n].signature
}

func newSignature(f *function) (*Signature, error) {
	shape := func(directive string) (dims [3]uint32) {
		if given := f.Directives[directive]; given != nil {
			dims = [3]uint32{1, 1, 1}
			copy(dims[:], given)
		}
		return dims
	}
	s := &Signature{
		Name: f.Name, Module: f.unit.index, Address: f.address,
		MaxThreads: shape("maxntid"), RequiredThreads: shape("reqntid"),
		MinBlocksPerSM: shape("minnctapersm")[0], MaxRegisters: shape("maxnreg")[0],
		RequiredCluster: shape("reqnctapercluster"), MaxClusterRank: shape("maxclusterrank")[0],
		ExplicitCluster: f.Directives["explicitcluster"] != nil,
		Version:         f.unit.Version, Target: f.unit.Target,
		Params: make([]Param, len(f.Params)), function: f,
	}
	if len(f.Params) > 0 && f.Params[0].Name == RangeParam && f.Params[0].Size() >= rangeOffsetSize {
		s.OffsetSize = rangeOffsetSize
	}
	for i, v := range f.Params {
		offset := alignUp(uint64(s.ParamSize), v.Align)
		if offset+v.Size() > MaxParamSize {
			return nil, linkError(v.Position, "the parameters of %s pass the limit of %d bytes", f.Name, MaxParamSize)
		}
		s.Params[i], s.ParamSize = Param{uint32(offset), uint32(v.Size())}, uint32(offset+v.Size())
	}
	return s, nil
}

// ParamType returns the declared type of parameter i, or ptx.NoType for an array or a vector.
func (s *Signature) ParamType(i int) ptx.Type {
	if v := s.function.Params[i]; !v.Array && v.Vector == 1 {
		return v.Type
	}
	return ptx.NoType
}

func alignUp(n, align uint64) uint64 { return (n + align - 1) &^ (align - 1) }

// Sources returns the PTX texts that p was linked from, in order.
func (p *Program) Sources() (texts []string) {
	for _, u := range p.units {
		texts = append(texts, u.Source)
	}
	return texts
}

// Source returns the PTX text that the kernel is in.
func (s *Signature) Source() string { return s.function.unit.Source }
