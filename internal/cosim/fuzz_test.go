package cosim

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/fuzztest"
	"github.com/heddle-gpu/heddle/internal/gpu"
)

// step is a call of a script. A field of the type resultOf takes the latest result of the call with that number.
type step struct {
	number uint32
	fields fields
}

type resultOf uint32

var everyCall = []step{
	{regFatBinary, nil}, {regFunction, fields{8: 1, 16: 1, 24: "bump"}}, {regFunction, fields{8: 1, 16: 2, 24: "fetch"}},
	{regVar, fields{8: 1, 16: 1, 32: "table"}}, {regTexture, fields{8: 1, 16: 1, 160: "values"}},
	{malloc, fields{16: 256}}, {mallocHost, fields{8: buffer, 16: 256}}, {streamCreate, nil}, {eventCreate, nil}, {eventCreateWithFlags, fields{8: 1}},
	{memset, fields{8: resultOf(malloc), 16: 1, 24: 256}}, {memcpyToSymbol, fields{8: 1, 16: buffer, 24: 4, 32: 4, 56: 1}},
	{eventRecord, fields{8: resultOf(eventCreate), 16: resultOf(streamCreate)}},
	{memcpyAsync, fields{8: resultOf(malloc), 16: buffer, 24: 64, 56: 1, 64: resultOf(streamCreate)}},
	{configCall, fields{8: 0, 16: resultOf(streamCreate), 24: 1<<32 | 1, 32: 32<<32 | 1, 40: 1<<32 | 1}}, {paramConfig, fields{8: 1, 16: 1}},
	{setArg, fields{8: 0, 16: 1, 32: 5}}, {setArg, fields{8: resultOf(malloc), 16: 8}}, {launch, fields{8: 1}},
	{eventRecord, fields{8: resultOf(eventCreateWithFlags), 16: 0}}, {eventSynchronize, fields{8: resultOf(eventCreateWithFlags)}},
	{eventElapsedTime, fields{8: resultOf(eventCreate), 16: resultOf(eventCreateWithFlags)}},
	{bindTexture, fields{8: buffer, 16: 1, 152: resultOf(malloc), 160: 32, 168: 0, 176: 1, 184: 64}},
	{configCall, fields{24: 1<<32 | 1, 32: 1<<32 | 1, 40: 1<<32 | 1}}, {setArg, fields{8: resultOf(malloc), 16: 8}}, {launch, fields{8: 2}},
	{memcpy, fields{8: buffer, 16: resultOf(malloc), 24: 64, 56: 2}}, {memcpyFromSymbol, fields{8: 1, 16: buffer, 24: 4, 32: 0, 56: 2}},
	{maxBlock, fields{8: 0, 16: buffer, 24: 1, 32: 32}}, {setDevice, fields{8: 0}}, {setDeviceFlags, fields{8: 4}}, {getDeviceCount, nil},
	{getDeviceProperties, fields{8: 0}}, {deviceGetAttribute, fields{8: 16}}, {streamSync, fields{8: resultOf(streamCreate)}},
	{streamDestroy, fields{8: resultOf(streamCreate)}}, {eventDestroy, fields{8: resultOf(eventCreate)}},
	{free, fields{8: resultOf(malloc)}}, {threadSync, nil}, {getLastError, nil},
}

// edited returns a copy of s with another value in one field.
func (s step) edited(c *fuzztest.Choices) step {
	at := fuzztest.Pick(c, append(slices.Sorted(maps.Keys(s.fields)), 4, 8, 16, 24))
	old, _ := s.fields[at].(int)
	changed := fields{}
	maps.Copy(changed, s.fields)
	if changed[at] = int(c.Number(uint64(old), buffer, 0x480000000000)); c.Below(4) == 0 {
		changed[at] = fuzztest.Pick(c, []resultOf{malloc, streamCreate, eventCreate})
	}
	return step{s.number, changed}
}

// lengthy reports whether a packet may ask for so much that the simulation would outlast the fuzzer's patience.
func lengthy(packet []byte) bool {
	word := func(at int) float64 { return float64(binary.LittleEndian.Uint32(packet[at:])) }
	size := binary.LittleEndian.Uint64(packet[16:])
	return packet[0] == malloc && size > 1<<14 && size < 1<<40 || packet[0] == configCall && word(24)*word(28)*word(32) > 16
}

// FuzzPackets makes the calls of an edited program.
func FuzzPackets(f *testing.F) {
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, choices []byte) {
		script := slices.Clone(everyCall)
		for c := fuzztest.New(choices); c.More() && len(script) > 0; {
			if at := c.Below(len(script)); c.Below(3) == 0 {
				script = fuzztest.EditList(c, script, func() step { return fuzztest.Pick(c, everyCall) })
			} else {
				script[at] = script[at].edited(c)
			}
		}
		c, results := newCPU(t, append(quickGPU, "executable="+kernels, "host_request_size=128")...), map[resultOf]int{}
		c.latency = 0
		for _, s := range script {
			packet := encode(s.number, nil)
			for _, at := range slices.Sorted(maps.Keys(s.fields)) {
				value := s.fields[at]
				if call, ok := value.(resultOf); ok {
					value = results[call]
				}
				put(packet[at:], value)
			}
			if lengthy(packet) {
				continue
			}
			status, result := c.exchange(packet)
			if results[resultOf(s.number)] = int(binary.LittleEndian.Uint64(result)); status == cuda.Unknown || status != cuda.Success && len(choices) == 0 {
				t.Fatalf("%v gives status %d: %s", s, status, &c.log)
			}
		}
	})
}

var quickGPU = []string{"set=l2.size=1MiB", "set=launch.latency_ns=1", "set=launch.setup_ns=1", "set=copy.latency_ns=1"}

// FuzzModel checks that a GPU whose description is accepted runs a kernel, or refuses to, and never gives a wrong result.
func FuzzModel(f *testing.F) {
	v100, err := gpu.Load("v100")
	if err != nil {
		f.Fatal(err)
	}
	keys, values := gpu.Keys(), v100.Values()
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, choices []byte) {
		options := slices.Clone(quickGPU)
		for c := fuzztest.New(choices); c.More() && len(options) < 12; {
			key := fuzztest.Pick(c, keys)
			old, err := strconv.ParseUint(values[key], 10, 64)
			value := fmt.Sprint(c.Number(old) % (1 << 11)) // a large GPU or a long latency is no fault, but is slow
			if strings.HasSuffix(values[key], `B"`) {
				value += fuzztest.Pick(c, []string{"B", "KiB"})
			} else if err != nil {
				value = fuzztest.Pick(c, strings.Fields("true false lru fifo random gto lrr two_level fcfs frfcfs [0] [1,1,1]"))
			}
			options = append(options, "set="+key+"="+value)
		}
		c, err := openCPU(t, options...)
		if err != nil {
			return
		}
		t.Log(options)
		c.latency = 0
		stub := c.register("bump")
		status, result := c.exchange(encode(malloc, fields{16: 512}))
		words := int(binary.LittleEndian.Uint64(result))
		c.configure(3, 32, 0)
		for _, s := range []step{
			{memset, fields{8: words, 24: 512}}, {setArg, fields{16: 1, 32: 5}}, {setArg, fields{8: words, 16: 8}}, {launch, fields{8: stub}},
			{memcpy, fields{8: buffer, 16: words + 376, 24: 12, 56: toHost}},
		} {
			if status == cuda.Success {
				status, _ = c.exchange(encode(s.number, s.fields))
			}
		}
		if status == cuda.Success {
			c.words(buffer, 25, 25, 0)
		} else if status == cuda.Unknown || len(choices) == 0 {
			t.Errorf("status %d: %s", status, &c.log)
		}
	})
}
