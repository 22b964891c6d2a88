package cosim

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
)

// Balar's numbers for its calls.
const (
	regFatBinary = iota + 1
	regFunction
	memcpy
	configCall
	setArg
	launch
	free
	getLastError
	malloc
	regVar
	maxBlock
	paramConfig
	threadSync
	_
	memset
	memcpyToSymbol
	memcpyFromSymbol
	setDevice
	_
	bindTexture
	regTexture
	getDeviceCount
	_
	mallocHost
	memcpyAsync
	getDeviceProperties
	setDeviceFlags
	streamCreate
	streamDestroy
	streamSync
	eventCreate
	eventCreateWithFlags
	eventRecord
	eventSynchronize
	eventElapsedTime
	eventDestroy
	deviceGetAttribute
)

const (
	scratch, scratchSize = 0x104, 1024 // it starts within a line
	buffer               = 0x1000
	kernels              = "testdata/kernels.ptx"
)

// cpu is a simulator around a GPU, with a memory of its own and one for the GPU.
type cpu struct {
	testing.TB
	*GPU
	ram      []byte
	latency  int64
	now      int64
	due      map[int64][]Request
	seen     []Request
	log      strings.Builder
	inFlight int // requests to the host
	most     int
}

func newCPU(t testing.TB, options ...string) *cpu {
	t.Helper()
	c, err := openCPU(t, options...)
	c.must(err)
	return c
}

func openCPU(t testing.TB, options ...string) (_ *cpu, err error) {
	c := &cpu{TB: t, ram: make([]byte, 1<<16), latency: 20, due: map[int64][]Request{}}
	c.GPU, err = Open(slices.Concat([]string{"gpu=v100", "set=sm.count=2", "work=packets"}, options), Host{Stdout: &c.log, Log: &c.log})
	if err == nil {
		t.Cleanup(func() { c.must(c.Close()) })
	}
	return c, err
}

func (c *cpu) must(err error) {
	if err != nil {
		c.Helper()
		c.Fatal(err)
	}
}

// at wraps, since a fuzzed packet may name any address.
func (c *cpu) at(addr, size uint64) []byte { return c.ram[addr%uint64(len(c.ram)-scratchSize):][:size] }

func (c *cpu) cycle() {
	_, err := c.Tick(1)
	c.must(err)
	c.now++
	for r, ok := c.PopRequest(); ok; r, ok = c.PopRequest() {
		c.due[c.now+c.latency], c.seen = append(c.due[c.now+c.latency], r), append(c.seen, r)
		if r.Host {
			c.inFlight++
			c.most = max(c.most, c.inFlight)
		}
	}
	for _, r := range slices.Backward(c.due[c.now]) {
		var data []byte
		if r.Host {
			data, c.inFlight = c.at(r.Addr, r.Size), c.inFlight-1
			copy(data, r.Data)
		}
		c.must(c.Complete(r.Tag, data))
	}
	delete(c.due, c.now)
}

func (c *cpu) access(data []byte) []byte {
	c.Helper()
	c.must(c.Submit(data))
	for range 10_000_000 {
		c.cycle()
		if response, ok := c.PopResponse(); ok {
			return response
		}
	}
	c.Fatal("the window never answered")
	return nil
}

// fields are the values in a call packet, by offset.
type fields map[int]any

func encode(number uint32, f fields) []byte {
	p := make([]byte, 536)
	p[0], p[4] = byte(number), 1
	for at, value := range f {
		put(p[at:], value)
	}
	return p
}

func put(field []byte, value any) {
	switch v := value.(type) {
	case string:
		copy(field, v)
	case int:
		binary.LittleEndian.PutUint64(field, uint64(v))
	default:
		_, _ = binary.Encode(field, binary.LittleEndian, v) // the rest have fixed sizes
	}
}

// exchange makes the handshake, and returns the status and the result.
func (c *cpu) exchange(packet []byte) (cuda.Status, []byte) {
	c.Helper()
	copy(c.ram[scratch:], packet)
	address := binary.LittleEndian.AppendUint64(nil, scratch)
	if ack, loaded := c.access(address), c.access(nil); len(ack) != 0 || !bytes.Equal(loaded, address) {
		c.Fatalf("the window answered a store with %x, and a load with %x", ack, loaded)
	}
	returned := slices.Clone(c.ram[scratch:][:scratchSize])
	return cuda.Status(binary.LittleEndian.Uint32(returned[4:])), returned[16:]
}

func (c *cpu) expect(want cuda.Status, number uint32, f fields) []byte {
	c.Helper()
	status, result := c.exchange(encode(number, f))
	if returned := c.ram[scratch:]; binary.LittleEndian.Uint32(returned) != number || returned[8] != 1 {
		c.Fatalf("call %d returned %x", number, returned[:16])
	}
	if status != want {
		c.Fatalf("call %d gave status %d, want %d\n%s", number, status, want, &c.log)
	}
	return result
}

// call makes a call that must succeed, and returns the first word of its result.
func (c *cpu) call(number uint32, f fields) int {
	c.Helper()
	return int(binary.LittleEndian.Uint64(c.expect(cuda.Success, number, f)))
}

// register returns the address that stands for a kernel.
func (c *cpu) register(name string) int {
	c.Helper()
	stub := 0x400000 + len(name)
	c.call(regFunction, fields{8: c.call(regFatBinary, fields{8: kernels}), 16: stub, 24: name})
	return stub
}

func (c *cpu) configure(blocks, threads uint32, stream int) {
	c.Helper()
	c.call(configCall, fields{16: stream, 24: []uint32{blocks, 1, 1, threads, 1, 1}})
}

// launchOn launches a kernel whose one parameter is a pointer.
func (c *cpu) launchOn(name string, threads uint32, pointer int) {
	c.Helper()
	stub := c.register(name)
	c.configure(1, threads, 0)
	c.call(setArg, fields{8: pointer, 16: 8})
	c.call(launch, fields{8: stub})
}

func (c *cpu) words(addr int, want ...uint32) {
	c.Helper()
	got := make([]uint32, len(want))
	_, err := binary.Decode(c.ram[addr:], binary.LittleEndian, got)
	if c.must(err); !slices.Equal(got, want) {
		c.Errorf("memory at %#x has %v, want %v", addr, got, want)
	}
}

func (c *cpu) store(addr int, words ...uint32) {
	_, err := binary.Encode(c.ram[addr:], binary.LittleEndian, words)
	c.must(err)
}

// The values of cudaMemcpyKind.
const (
	toDevice uint32 = iota + 1
	toHost
	withinDevice
	inferred
)
