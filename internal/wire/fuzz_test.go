package wire

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/check/finding"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
	"github.com/heddle-gpu/heddle/internal/wire/wiretest"
)

// FuzzRequests performs any frames on a session, plain and checked. None may panic, or keep it from closing.
func FuzzRequests(f *testing.F) {
	seeds := [][]string{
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
		},
	}
	for i, texts := range seeds {
		var frames []byte
		for _, text := range texts {
			frames, _ = AppendFrame(frames, request(f, text))
		}
		f.Add(frames, i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, input []byte, checked bool) {
		opts := device.Options{Engine: device.Interp}
		if checked {
			opts.Check = &check.Options{Publish: func([]*finding.Finding) error { return nil }}
		}
		s, err := NewSession(opts, func(r *pb.Reply) {
			if _, err := AppendFrame(nil, r); err != nil || r.GetCompletion().GetError().GetCode() == pb.Code_CODE_INTERNAL {
				t.Errorf("%v: %v", r, err)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range prelude {
			s.Do(request(t, text))
		}
		frames := Frames{From: bytes.NewReader(input)}
		for r := new(pb.Request); frames.Read(r) == nil && !wiretest.Large(r, strings.ReplaceAll(kernels, "\n", " ")); r = new(pb.Request) {
			s.Do(r)
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
}
