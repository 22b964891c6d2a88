package client

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// Attach implements device.Remote.
func (c *Client) Attach(s *device.System) (device.AddressSpace, error) {
	defer c.lock().unlock()
	c.system, c.mirrors.patience = s, leastPatience
	if c.log != nil {
		c.mirrors.patience = hostPatience
	}
	var err error
	if start, _ := s.Space().Range(); start != c.description.MemoryStart {
		err = c.do(&pb.Request{Call: &pb.Request_Relocate{Relocate: &pb.Relocate{MemoryStart: start}}})
	}
	done, timeErr := c.call(&pb.Request{Call: &pb.Request_Query{Query: &pb.Query{Topic: pb.Topic_TOPIC_TIME}}})
	c.opened = time.Now().Add(-time.Duration(done.Time)) // a little late, so that nothing is queued after it has begun
	return &addresses{Space: s.Space(), client: c, physicals: map[*memory.Physical]uint64{}}, errors.Join(err, timeErr)
}

// Load implements device.Remote.
func (c *Client) Load(m, beside *device.Module) error {
	defer c.lock().unlock()
	m.Remote = c.number()
	load := &pb.Load{Module: m.Remote, Addresses: m.Addresses()}
	size := 0
	if beside != nil {
		load.Beside = beside.Remote
	} else {
		for _, text := range m.Program().Sources() {
			load.Ptx, size = append(load.Ptx, []byte(text)), size+len(text)
		}
	}
	if size > wire.MaxMessage-wire.Chunk {
		return fmt.Errorf("%w: %d bytes of PTX are over the limit of %d for one module", device.ErrInvalidValue, size, wire.MaxMessage-wire.Chunk)
	}
	if err := c.do(&pb.Request{Device: uint32(m.Device().Ordinal()), Call: &pb.Request_Load{Load: load}}); err != nil {
		return err
	}
	for _, addr := range m.Addresses() {
		if a, _ := c.system.Space().Lookup(addr); a.Kind == memory.Managed && beside == nil && c.log != nil {
			variable, err := c.adopt(a)
			if err != nil {
				return err
			}
			variable.owner = m
		}
	}
	return nil
}

// Archs implements device.Remote. A recording may be replayed on any of the built-in models.
func (c *Client) Archs() []int {
	if c.log == nil {
		return nil
	}
	return c.builtInArchs()
}

func builtInArchs() (archs []int) {
	for _, name := range gpu.Names() {
		if m, err := gpu.Load(name); err == nil {
			archs = append(archs, m.Arch())
		}
	}
	return archs
}

// Annotate implements device.Remote.
func (c *Client) Annotate(m *device.Module, builds func(arch int) device.Build, source *check.Source) {
	a := &pb.Annotate{}
	if source != nil {
		a.Source = &pb.Source{Name: wire.Text(source.File), Text: []byte(source.Text), Opencl: source.OpenCL}
	}
	if builds != nil {
		for _, arch := range slices.Compact(slices.Sorted(slices.Values(append([]int{m.Device().GPU().Arch()}, c.Archs()...)))) {
			b := builds(arch)
			build := &pb.Build{Arch: uint32(arch), OtherPtx: b.OtherPTX, Registers: map[string]uint32{}}
			for name, count := range b.Registers {
				build.Registers[wire.Text(name)] = uint32(count)
			}
			a.Builds = append(a.Builds, build)
		}
	}
	defer c.lock().unlock()
	a.Module = m.Remote
	c.post(&pb.Request{Call: &pb.Request_Annotate{Annotate: a}})
}

// Unload implements device.Remote.
func (c *Client) Unload(m *device.Module) {
	defer c.lock().unlock()
	c.push()
	c.untrack(func(variable *mirror) bool { return variable.owner == m })
	_, _ = c.wait(&pb.Request{Call: &pb.Request_Unload{Unload: &pb.Unload{Module: m.Remote}}}) // another thread may have been first
}

// Reset implements device.Remote.
func (c *Client) Reset(d *device.Device) error {
	defer c.lock().unlock()
	c.untrack(func(m *mirror) bool { return m.Owner == d.Ordinal() && m.Kind != memory.Mapped })
	_, _ = c.wait(&pb.Request{Device: uint32(d.Ordinal()), Call: &pb.Request_ResetDevice{ResetDevice: &pb.Reset{}}})
	return c.lost
}

// kernel returns a kernel's number. The session hears of it when it is first used.
func (c *Client) kernel(k *device.Kernel) uint64 {
	if m := k.Module(); k.Remote == 0 {
		k.Remote = c.number()
		get := &pb.GetKernel{Kernel: k.Remote, Module: m.Remote, Name: wire.Text(k.Name)}
		if named, _ := m.Kernel(get.Name); named != k {
			get.Name, get.Index = "", uint32(slices.Index(m.Kernels(), k))
		}
		c.post(&pb.Request{Call: &pb.Request_GetKernel{GetKernel: get}})
	}
	return k.Remote
}

// Configure implements device.Remote.
func (c *Client) Configure(k *device.Kernel, before, s device.Settings) error {
	if !k.Module().Loaded() {
		return nil
	}
	defer c.lock().unlock()
	m := &pb.Configure{Kernel: c.kernel(k)}
	if s.MaxDynamicShared != before.MaxDynamicShared { // its first value is the GPU's
		m.MaxDynamicShared = new(int64(s.MaxDynamicShared))
	}
	m.Carveout, m.NonPortableCluster = new(int32(s.Carveout)), new(s.NonPortableCluster)
	m.Cluster = &pb.Dim3{X: s.Cluster.X, Y: s.Cluster.Y, Z: s.Cluster.Z}
	if c.log != nil {
		c.log.settings++
	}
	return c.do(&pb.Request{Call: &pb.Request_Configure{Configure: m}})
}

// SetLimit implements device.Remote.
func (c *Client) SetLimit(d *device.Device, l device.Limit, size uint64) error {
	defer c.lock().unlock()
	return c.do(&pb.Request{Device: uint32(d.Ordinal()), Call: &pb.Request_SetLimit{SetLimit: &pb.SetLimit{Limit: pb.Limit(l), Size: size}}})
}

// SawAttributes implements device.Remote.
func (c *Client) SawAttributes(k *device.Kernel) { c.ask(k, pb.Topic_TOPIC_KERNEL, 0, 0) }

// SawOccupancy implements device.Remote.
func (c *Client) SawOccupancy(k *device.Kernel, threads int, dynamicShared uint64) {
	c.ask(k, pb.Topic_TOPIC_OCCUPANCY, uint32(min(max(threads, 1), math.MaxInt32)), dynamicShared)
}

// ask puts a question to the session, so that the recording has it with its answer.
func (c *Client) ask(k *device.Kernel, topic pb.Topic, threads uint32, dynamicShared uint64) {
	if c.log == nil || !k.Module().Loaded() {
		return
	}
	defer c.lock().unlock()
	q := &pb.Query{Topic: topic, Kernel: c.kernel(k), Threads: threads, DynamicShared: dynamicShared}
	if c.log.first([...]uint64{uint64(topic), q.Kernel, uint64(threads), dynamicShared, c.log.settings}) {
		_ = c.do(&pb.Request{Call: &pb.Request_Query{Query: q}}) // the program has had the answer
	}
}

// SetFacts implements device.Remote.
func (c *Client) SetFacts(d *device.Device, f device.Facts) {
	const lastLimit = 15
	facts := &pb.Facts{Limits: map[uint32]uint64{}, CacheConfig: f.CacheConfig(), RuntimeVersion: int32(f.RuntimeVersion())}
	for id := range uint32(lastLimit + 1) {
		if value, ok := f.Limit(id); ok {
			facts.Limits[id] = value
		}
	}
	defer c.lock().unlock()
	switch sent := c.facts[d]; {
	case sent == nil:
		addFixedFacts(facts, f, d.Ordinal())
	case sent.CacheConfig == facts.CacheConfig && maps.Equal(sent.Limits, facts.Limits):
		return
	default:
		facts.Attributes, facts.Errors = sent.Attributes, sent.Errors
	}
	c.facts[d] = facts
	c.post(&pb.Request{Device: uint32(d.Ordinal()), Call: &pb.Request_Facts{Facts: facts}})
}

func addFixedFacts(facts *pb.Facts, f device.Facts, ordinal int) {
	const lastNumber = 1023 // of an attribute or an error
	facts.Attributes, facts.Errors = map[uint32]*pb.Facts_Attribute{}, map[uint32]*pb.Facts_ErrorText{}
	unknown, description := f.ErrorText(-1)
	facts.Errors[math.MaxUint32] = &pb.Facts_ErrorText{Name: unknown, Description: description}
	for n := range lastNumber + 1 {
		if value, ok := f.DeviceAttribute(ordinal, n); ok {
			facts.Attributes[uint32(n)] = &pb.Facts_Attribute{Value: int64(value), Keys: f.AttributeKeys(n)}
		}
		if name, description := f.ErrorText(n); name != unknown {
			facts.Errors[uint32(n)] = &pb.Facts_ErrorText{Name: name, Description: description}
		}
	}
}
