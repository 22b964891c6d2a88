package wire

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/check/finding"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/fuzztest"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
	"github.com/heddle-gpu/heddle/internal/wire/wiretest"
)

// scripts follow the prelude, and between them have every kind of request.
var scripts = [][]string{
	slices.Sorted(maps.Keys(badRequests)),
	{launchMark(`grid {x: 4}`), `wait {device: true}`, `unload {module: 1}`, `reset_device {}`, `exit {}`},
	{`create_queue {queue: 1 blocking: true}`, `submit {queue: 1 command {callback: 1}}`, `resume {callback: 1}`, `forget {queues: 1}`},
	{`submit {command {graph {steps {command {record_event: 1}} steps {after: 0 command {id: 3 wait_event: 2}}}}}`, `signal {event: 2 failure: "no"}`},
	{`submit {command {branch {address: ` + first + ` bodies {} bodies {steps {command {write_value {address: ` + first + ` size: 4}}}}}}}`},
	{`submit {command {fill {to {staging: 8 pitch: 8} extent {width: 4 height: 2} pattern: "ab"}}}`, `hint {kind: KIND_POOLED address: ` + first + `}`},
	{`register {address: 0x480000200010 size: 8 alias: 4112}`, `unregister {alias: 4112}`, `free {address: ` + first + `}`, `halt {}`},
	{
		`virtual {size: 0x200000}`, `virtual {step: STEP_CREATE physical: 1 size: 0x200000}`,
		`virtual {step: STEP_MAP physical: 1 size: 0x200000 address: 0x480000200000}`,
		`virtual {step: STEP_SET_ACCESS size: 0x200000 address: 0x480000200000 access: 3}`, `write {address: 0x480000200000 data: "abc" mask: "\5"}`,
		`virtual {step: STEP_RETAIN address: 0x480000200000}`, `virtual {step: STEP_UNMAP size: 0x200000 address: 0x480000200000}`,
		`virtual {step: STEP_RELEASE physical: 1}`, `virtual {step: STEP_UNRESERVE size: 0x200000 address: 0x480000200000}`,
	},
	{
		`create_queue {queue: 1 out_of_order: true}`, `submit {queue: 1 command {wait_value {address: ` + first + ` value: 1 size: 4}}}`,
		`submit {queue: 1 command {id: 5 copy {to {inline: "" pitch: 8} source {address: ` + first + ` pitch: 8} extent {width: 4 height: 2}}}}`,
		`submit {queue: 1 command {copy {to {address: ` + first + `} source {inline: "abcd"} extent {width: 4} eager: true}}}`,
		`signal {event: 1 after_device: true}`, `wait {event: 1 mode: MODE_POLL}`, `wait {queue: 1}`, `read {address: ` + first + ` size: 16}`,
		`submit {command {free {address: ` + first + `}}}`, `forget {closed_queues: 1 events: 1}`,
	},
	{
		`load {module: 2 beside: 1}`, `annotate {module: 2 builds {arch: 90 registers {key: "mark" value: 40}} source {name: "a.cu" text: "x"}}`,
		`get_kernel {kernel: 3 module: 2 index: 1}`, `configure {kernel: 3 max_dynamic_shared: 1024 carveout: 50 cluster {x: 2 y: 1 z: 1}}`,
		`query {topic: TOPIC_OCCUPANCY kernel: 3 threads: 64}`, `query {topic: TOPIC_KERNEL kernel: 3}`, `set_limit {limit: LIMIT_HEAP size: 4096}`,
		`submit {command {launch {kernel: 3 grid {x: 2} block {x: 33} cluster {x: 2} dynamic_shared: 64 nd_range {offset: 1} arguments: ` +
			firstArgument + ` shared_arguments {parameter_offset: 8 size: 8}}}}`,
		`facts {attributes {key: 1 value {value: 2}}}`, `publish {graph {name: 1 steps {device: 0 command {invalidate_caches: true}}}}`,
	},
}

func requests(t testing.TB, texts []string) (all []*pb.Request) {
	for _, text := range texts {
		all = append(all, request(t, text))
	}
	return all
}

// FuzzFrames reads any bytes as requests.
func FuzzFrames(f *testing.F) {
	for _, texts := range scripts {
		var frames []byte
		for _, r := range requests(f, texts) {
			frames, _ = AppendFrame(frames, r)
		}
		f.Add(frames)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if parts := countParts(input[min(headerSize, len(input)):], new(pb.Request).ProtoReflect().Descriptor(), maxNesting); parts > len(input) {
			t.Errorf("%d bytes have %d parts", len(input), parts)
		}
		var err error
		for frames := (Frames{From: bytes.NewReader(input)}); err == nil; {
			err = frames.Read(new(pb.Request))
		}
		if err != io.EOF && err != io.ErrUnexpectedEOF && !errors.Is(err, ErrMalformed) {
			t.Error(err)
		}
	})
}

// FuzzRequests performs edited scripts on a session, plain, checked and timed. None may panic, or keep it from closing.
func FuzzRequests(f *testing.F) {
	const plain, checked, timed, modes = 0, 1, 2, 3
	var parsed [][]*pb.Request
	for i, texts := range scripts {
		parsed = append(parsed, requests(f, texts))
		for mode := range byte(modes) {
			f.Add([]byte{mode, byte(i)})
		}
	}
	start, spare, text := requests(f, prelude), slices.Concat(parsed...), strings.ReplaceAll(kernels, "\n", " ")
	small, err := gpu.FromValues("h100", map[string]string{"sm.count": "2", "l2.size": `"1MiB"`, "launch.latency_ns": "1", "launch.setup_ns": "1"})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, choices []byte) {
		c, opts := fuzztest.New(choices), device.Options{Engine: device.Interp, GPU: small}
		mode := c.Below(modes)
		switch mode {
		case plain:
			opts.Devices = 2
		case checked:
			opts.Check = &check.Options{Publish: func([]*finding.Finding) error { return nil }}
		case timed:
			opts.Timing = &timing.Options{Manual: true, Recorder: timing.NoResults()}
		}
		s, err := NewSession(opts, func(r *pb.Reply) {
			if _, err := AppendFrame(nil, r); err != nil || r.GetCompletion().GetError().GetCode() == pb.Code_CODE_INTERNAL ||
				r.GetFault().GetError().GetCode() == pb.Code_CODE_INTERNAL {
				t.Errorf("%v: %v", r, err)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range slices.Concat(start, wiretest.Edit(c, fuzztest.Pick(c, parsed), spare)) {
			if wiretest.Large(r, text) {
				continue
			}
			t.Log(r)
			if s.Do(r); mode == timed {
				s.Tick(2000)
			} else if r.GetSubmit() != nil && !s.System().Idle() {
				time.Sleep(20 * time.Microsecond) // or closing would drop most commands before they ran
			}
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
}
