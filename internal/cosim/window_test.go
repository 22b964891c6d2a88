package cosim

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
)

// bump launches as Balar's runtime does: it asks after each parameter, and sends its alignment as its offset.
func (c *cpu) bump(stub, words, stream int, blocks uint32) {
	c.Helper()
	c.configure(blocks, 32, stream)
	for i, argument := range []struct{ size, value int }{{1, 5}, {8, words}} {
		if result := c.expect(cuda.Success, paramConfig, fields{8: stub, 16: i}); int(result[0]) != argument.size || int(result[8]) != argument.size {
			c.Errorf("parameter %d has size %d and alignment %d", i, result[0], result[8])
		}
		c.call(setArg, fields{16: argument.size, 24: argument.size, 32: argument.value})
	}
	c.expect(cuda.InvalidValue, paramConfig, fields{8: stub, 16: 2})
	c.call(launch, fields{8: stub})
}

func TestPacketsCopyFillAndLaunch(t *testing.T) {
	c := newCPU(t, "attach=sm")
	stub, shadow := c.register("bump"), 0x500000
	c.call(regVar, fields{8: 1, 16: shadow, 32: "table"})
	result := c.expect(cuda.Success, malloc, fields{8: 0x7788, 16: 256})
	words := int(binary.LittleEndian.Uint64(result))
	if echo := binary.LittleEndian.Uint64(result[8:]); echo != 0x7788 {
		t.Errorf("malloc echoed %#x", echo)
	}
	c.call(memset, fields{8: words, 16: 0x101, 24: 256})
	c.store(buffer, 1, 2, 1000)
	c.call(memcpy, fields{8: words, 16: buffer, 24: 8, 56: toDevice})
	c.call(memcpyToSymbol, fields{8: shadow, 16: buffer + 8, 24: 4, 32: 4, 56: toDevice})
	c.bump(stub, words, 0, 1)
	c.call(memcpy, fields{8: words + 128, 16: words, 24: 12, 56: withinDevice})
	c.call(memcpy, fields{8: buffer + 62, 16: words + 128, 24: 16, 56: inferred})
	c.words(buffer+62, 1006, 1007, 0x01010101+1005, 0x01010101, 0)
	c.call(memcpyFromSymbol, fields{8: shadow, 16: buffer, 24: 12, 32: 4, 56: toHost})
	c.words(buffer, 1000, 30, 40)
	c.call(free, fields{8: words})
	c.call(getLastError, nil)
	if c.log.Len() > 0 {
		t.Error(&c.log)
	}
}

func TestPacketsDescribeTheDevice(t *testing.T) {
	c := newCPU(t)
	c.ram[scratch+scratchSize] = 0x55
	properties := c.expect(cuda.Success, getDeviceProperties, nil)
	const multiProcessorCount, smCountAttribute = 388, 16
	if !bytes.HasPrefix(properties, []byte("Heddle V100\x00")) || properties[multiProcessorCount] != 2 || c.ram[scratch+scratchSize] != 0x55 {
		t.Errorf("the properties are wrong, or overrun the runtime's buffer: %q", properties)
	}
	if sms, devices := c.call(deviceGetAttribute, fields{8: smCountAttribute}), c.call(getDeviceCount, nil); sms != 2 || devices != 1 {
		t.Errorf("%d SMs and %d devices", sms, devices)
	}
	c.call(setDevice, nil)
	c.call(setDeviceFlags, fields{8: 4})
	c.call(maxBlock, fields{8: 40 << 10, 16: buffer, 24: c.register("bump"), 32: 32})
	c.words(buffer, 96/40)
}

func TestPacketsBindATexture(t *testing.T) {
	c := newCPU(t)
	words, reference := c.call(malloc, fields{16: 64}), 0x600000
	c.call(regTexture, fields{8: c.call(regFatBinary, fields{8: kernels}), 16: reference, 160: "values"})
	c.store(buffer, 7, 8, 9, 1, 1)
	c.call(memcpy, fields{8: words, 16: buffer, 24: 12, 56: toDevice})
	c.call(bindTexture, fields{8: buffer + 12, 16: reference, 152: words, 160: []int32{32, 0, 0, 0, 1}, 184: math.MaxUint32})
	c.launchOn("fetch", 1, words)
	c.call(memcpy, fields{8: buffer, 16: words, 24: 4, 56: toHost})
	c.words(buffer, 9, 8, 9, 0, 0)
}

func TestCopiesOfPinnedMemoryOverlapTheCPU(t *testing.T) {
	const size = 32 << 10
	c := newCPU(t, "host_requests=3", "host_request_size=32")
	stub, words, stream := c.register("bump"), c.call(malloc, fields{16: size}), c.call(streamCreate, nil)
	start, end := c.call(eventCreate, nil), c.call(eventCreateWithFlags, fields{8: 1})
	c.call(mallocHost, fields{8: buffer, 16: size})
	c.store(buffer+size-4, 100)
	began := c.now
	c.call(eventRecord, fields{8: start, 16: stream})
	c.call(memcpyAsync, fields{8: words, 16: buffer, 24: size, 56: toDevice, 64: stream})
	c.bump(stub, words, stream, size/128)
	c.call(memcpyAsync, fields{8: buffer, 16: words, 24: size, 56: toHost, 64: stream})
	c.call(eventRecord, fields{8: end, 16: stream})
	c.expect(cuda.NotReady, eventElapsedTime, fields{8: start, 16: end})
	c.words(buffer+size-4, 100)
	c.call(eventSynchronize, fields{8: end})
	c.words(buffer+size-4, 125)
	cycles := float64(math.Float32frombits(uint32(c.call(eventElapsedTime, fields{8: start, 16: end})))) * 1530e3
	if least := float64(2 * size / 32 / 3 * c.latency); cycles < least || cycles > float64(c.now-began) {
		t.Errorf("the events are %.0f cycles apart; the traffic takes %.0f, and all of it took %d", cycles, least, c.now-began)
	}
	for _, r := range c.seen {
		if r.Addr%32+r.Size > 32 {
			t.Fatalf("%d bytes at %#x cross a line", r.Size, r.Addr)
		}
	}
	if c.most != 3 {
		t.Errorf("%d requests were outstanding", c.most)
	}
	c.call(streamSync, fields{8: stream})
	c.call(streamDestroy, fields{8: stream})
	c.call(eventDestroy, fields{8: end})
	c.expect(cuda.InvalidResourceHandle, streamSync, fields{8: stream})
	c.expect(cuda.InvalidResourceHandle, eventSynchronize, fields{8: end})
}

func TestAFullStreamHoldsTheCPUAndNotTheSimulator(t *testing.T) {
	c := newCPU(t, "host_request_size=128", "set=copy.latency_ns=50")
	c.latency = 0
	words := c.call(malloc, fields{16: 64 << 20})
	c.call(memset, fields{8: words, 24: 64 << 20})
	for range 2100 {
		c.call(memset, fields{8: words, 24: 1})
	}
	c.call(threadSync, nil)
	if copies, _ := c.Counter("copies"); copies != 2101 {
		t.Errorf("%d fills", copies)
	}
}

func TestBadPacketsGetAStatusAndAMessage(t *testing.T) {
	c := newCPU(t)
	stub, words := c.register("bump"), c.call(malloc, fields{16: 64})
	c.call(regVar, fields{8: 1, 16: 1, 32: "table"})
	c.call(regFunction, fields{8: 1, 16: 2, 24: "absent"})
	for _, bad := range []struct {
		number  uint32
		fields  fields
		status  cuda.Status
		message string
	}{
		{14, nil, cuda.NotSupported, "there is no call 14"},
		{regFatBinary, nil, cuda.FileNotFound, "give the GPU its executable"},
		{regFatBinary, fields{8: "testdata"}, cuda.InvalidKernelImage, "not a regular file"},
		{regFunction, fields{8: 9}, cuda.InvalidResourceHandle, "registered as 9"},
		{paramConfig, fields{8: 2}, cuda.SymbolNotFound, `"absent" in`},
		{paramConfig, fields{8: 3}, cuda.InvalidDeviceFunction, "nothing is registered at 0x3"},
		{launch, fields{8: stub}, 52, "no launch is configured"},
		{malloc, fields{16: 1 << 60}, cuda.OutOfMemory, "CUDA_MALLOC"},
		{free, fields{8: words + 4}, cuda.InvalidValue, "CUDA_FREE"},
		{setDevice, fields{8: 1}, cuda.InvalidDevice, "CUDA_SET_DEVICE"},
		{memcpy, fields{8: words, 16: buffer, 24: 1 << 50, 56: toDevice}, cuda.InvalidValue, "CUDA_MEMCPY"},
		{memcpy, fields{4: false, 8: words, 16: buffer, 24: 4, 56: toDevice}, cuda.NotSupported, "replay a trace"},
		{memcpyToSymbol, fields{8: 1, 24: 8, 32: -4, 56: toDevice}, cuda.InvalidValue, "not within the 16 of table"},
	} {
		c.log.Reset()
		c.expect(bad.status, bad.number, bad.fields)
		if c.expect(bad.status, getLastError, nil); !strings.Contains(c.log.String(), bad.message) {
			t.Errorf("call %d said %q, want %q", bad.number, &c.log, bad.message)
		}
		c.call(getLastError, nil)
	}
	c.configure(1, 32, 0)
	c.expect(cuda.InvalidValue, launch, fields{8: stub})
	c.launchOn("sectors", 1, 64)
	c.expect(cuda.IllegalAddress, memcpy, fields{8: buffer, 16: words, 24: 4, 56: toHost})
	c.expect(cuda.IllegalAddress, threadSync, nil)
}
