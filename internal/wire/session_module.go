package wire

import (
	"math"
	"slices"

	"github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/lower"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

type module struct {
	*device.Module
	kernels []uint64 // the numbers that they have been given
}

func (c call) load(r *pb.Load) error {
	if err := c.modules.checkUnused(r.GetModule()); err != nil {
		return err
	}
	program, beside, err := c.programOf(r)
	if err != nil {
		return err
	}
	m, err := c.device.LoadAt(program, beside, r.GetAddresses())
	if err != nil {
		return err
	}
	c.modules.items[r.GetModule()] = &module{Module: m}
	done := &pb.Completion{}
	for i := range program.Variables {
		v := &program.Variables[i]
		done.Variables = append(done.Variables, &pb.Variable{
			Name: Text(v.Name), Address: m.Addresses()[i], Size: v.Size, Managed: v.Managed, Constant: v.Space == ir.Const,
		})
	}
	c.complete(done, nil)
	return nil
}

func (c call) programOf(r *pb.Load) (*lower.Program, *device.Module, error) {
	if r.GetBeside() != 0 {
		first, err := c.modules.get(r.GetBeside())
		if err != nil {
			return nil, nil, err
		}
		return first.Program(), first.Module, nil
	}
	var texts []string
	for _, text := range r.GetPtx() {
		texts = append(texts, string(text))
	}
	program, err := device.Link(texts...)
	return program, nil, err
}

// BuildFor returns what an annotation has for a compute capability, or nil.
func BuildFor(a *pb.Annotate, arch int) *pb.Build {
	for _, b := range a.GetBuilds() {
		if int(b.GetArch()) == arch {
			return b
		}
	}
	return nil
}

func (c call) annotate(a *pb.Annotate) error {
	m, err := c.modules.get(a.GetModule())
	if err != nil {
		return err
	}
	if len(m.kernels) > 0 {
		return invalid("module %d is in use", a.GetModule())
	}
	if source := a.GetSource(); source != nil {
		m.SetSource(check.Source{File: source.GetName(), Text: string(source.GetText()), OpenCL: source.GetOpencl()})
	}
	if b := BuildFor(a, m.Device().GPU().Arch()); b != nil {
		counts := map[string]int{}
		for name, count := range b.GetRegisters() {
			counts[name] = int(min(count, math.MaxUint16))
		}
		m.SetRegisters(func() map[string]int { return counts })
	}
	return nil
}

func (c call) unload(r *pb.Unload) error {
	m, err := c.modules.get(r.GetModule())
	if err != nil {
		return err
	}
	c.dropModule(r.GetModule())
	m.Retire(func() {
		c.later(func() {
			m.Unload()
			c.finish(nil)
		})
	})
	return nil
}

func (s *Session) dropModule(number uint64) {
	for _, kernel := range s.modules.items[number].kernels {
		delete(s.kernels.items, kernel)
	}
	delete(s.modules.items, number)
}

func (c call) getKernel(r *pb.GetKernel) error {
	m, err := c.modules.get(r.GetModule())
	if err == nil {
		err = c.kernels.checkUnused(r.GetKernel())
	}
	var k *device.Kernel
	switch {
	case err != nil:
	case r.GetName() != "":
		k, err = m.Kernel(r.GetName())
	case int(r.GetIndex()) < len(m.Kernels()):
		k = m.Kernels()[r.GetIndex()]
	default:
		err = invalid("module %d has %d kernels", r.GetModule(), len(m.Kernels()))
	}
	if err != nil {
		return err
	}
	c.kernels.items[r.GetKernel()], m.kernels = k, append(m.kernels, r.GetKernel())
	signature := &pb.Signature{Size: k.ParamSize}
	for _, p := range k.Params {
		signature.Parameters = append(signature.Parameters, &pb.Parameter{Offset: p.Offset, Size: p.Size})
	}
	c.complete(&pb.Completion{Signature: signature}, nil)
	return nil
}

func (c call) configure(r *pb.Configure) error {
	k, err := c.kernels.get(r.GetKernel())
	if err != nil {
		return err
	}
	return k.Configure(func(s *device.Settings) {
		if r.MaxDynamicShared != nil {
			s.MaxDynamicShared = int(r.GetMaxDynamicShared())
		}
		if r.Carveout != nil {
			s.Carveout = int(r.GetCarveout())
		}
		if r.NonPortableCluster != nil {
			s.NonPortableCluster = r.GetNonPortableCluster()
		}
		if r.Cluster != nil {
			s.Cluster = dim3(r.Cluster)
		}
	})
}

func (c call) query(q *pb.Query) (err error) {
	done := &pb.Completion{}
	switch q.GetTopic() {
	case pb.Topic_TOPIC_FREQUENCY:
		done.Values = values(c.device.GPU().SM.ClockMHz)
	case pb.Topic_TOPIC_MEMORY:
		used, total := c.system.Space().Usage(c.device.Ordinal())
		done.Values = []uint64{total - used, total}
	case pb.Topic_TOPIC_TIME:
		done.Time = uint64(c.system.Now())
	case pb.Topic_TOPIC_LAST_ERROR:
		if done.Id, done.Error = c.id, c.lastErr.Swap(nil); c.device.Err() != nil {
			done.Error = c.encode(c.device.Err())
		}
		c.send(&pb.Reply{Kind: &pb.Reply_Completion{Completion: done}})
		return nil
	case pb.Topic_TOPIC_OCCUPANCY, pb.Topic_TOPIC_KERNEL:
		done.Values, err = c.askOfKernel(q)
	default:
		err = invalid("topic %d", q.GetTopic())
	}
	if err == nil {
		c.complete(done, nil)
	}
	return err
}

func (c call) askOfKernel(q *pb.Query) ([]uint64, error) {
	k, err := c.kernels.get(q.GetKernel())
	if err != nil {
		return nil, err
	}
	if q.GetTopic() == pb.Topic_TOPIC_KERNEL {
		a, err := k.Attributes()
		return values(a.MaxThreads, a.Registers, a.SharedSize, a.LocalSize, a.ConstSize, a.MaxDynamicShared), err
	}
	if q.GetThreads() == 0 {
		return nil, invalid("a block of no threads")
	}
	occupancy, err := k.Occupancy(int(q.GetThreads()), q.GetDynamicShared())
	return values(occupancy.Blocks()), err
}

func values(numbers ...int) []uint64 {
	all := make([]uint64, len(numbers))
	for i, n := range numbers {
		all[i] = uint64(n)
	}
	return all
}

// facts implements device.Facts.
type facts struct{ *pb.Facts }

func (f facts) DeviceAttribute(_, id int) (int, bool) {
	a, ok := f.GetAttributes()[uint32(id)]
	return int(a.GetValue()), ok
}

func (f facts) AttributeKeys(id int) []string {
	return slices.Clone(f.GetAttributes()[uint32(id)].GetKeys())
}

func (f facts) Limit(id uint32) (uint64, bool) {
	value, ok := f.GetLimits()[id]
	return value, ok
}

func (f facts) CacheConfig() int32  { return f.GetCacheConfig() }
func (f facts) RuntimeVersion() int { return int(f.GetRuntimeVersion()) }

func (f facts) ErrorText(code int) (name, description string) {
	text, ok := f.GetErrors()[uint32(code)]
	if !ok {
		text = f.GetErrors()[math.MaxUint32]
	}
	return text.GetName(), text.GetDescription()
}
