package recording

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/fuzztest"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/client"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
	"github.com/heddle-gpu/heddle/internal/wire/wiretest"
)

// firstFormat is what recordSample, as it was then, wrote in the first release that recorded. It must never be written again.
const firstFormat = "testdata/format1.rec"

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// recordSample records a program that triples managed memory in a graph, adds to it in a callback, triples it again,
// and copies it.
func recordSample(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "sample.rec")
	c := must(Collect(path))
	s := must(client.Record(must(wire.Dial(c.Socket())), "sample", device.Options{GPU: must(gpu.Load("v100")), Engine: device.Interp, Stdout: io.Discard}))
	d := s.Devices()[0]
	s.Ask("sm.count")
	k := must(must(d.Load(device.Load{PTX: []string{string(must(os.ReadFile("testdata/triple.ptx")))}})).Kernel("triple"))
	must(k.Occupancy(64, 0))
	a := must(d.Allocate(device.Allocate{Size: 16, Kind: memory.Managed}))
	must(d.Allocate(device.Allocate{Size: 24, Kind: memory.Managed})) // which nothing writes
	words := unsafe.Slice((*uint32)(a.Host), 4)
	copy(words, []uint32{1, 2, 3, 4})
	launch := device.Launch{Kernel: k, Grid: simt.Dim3{X: 1, Y: 1, Z: 1}, Block: simt.Dim3{X: 4, Y: 1, Z: 1}, Params: binary.LittleEndian.AppendUint64(nil, a.Addr)}
	q := d.NewQueue(device.QueueOptions{Blocking: true})
	check(q.Submit(device.Graph{Steps: []device.Step{
		{Command: launch}, {Command: device.Callback{Func: func(error) { words[0] += 10 }}, After: []int{0}}, {Command: launch, After: []int{1}},
	}}))
	check(must(q.Record()).Wait())
	out := make([]uint32, 4)
	check(d.LegacyQueue().Run(device.Copy{Dst: device.Place{Host: unsafe.Pointer(&out[0])}, Src: device.Place{Addr: a.Addr}, Extent: device.Linear(16)}))
	if want := []uint32{39, 18, 27, 36}; !slices.Equal(out, want) || !slices.Equal(words, want) {
		t.Errorf("the program has %v and %v, want %v", out, words, want)
	}
	s.Drain()
	check(s.Close())
	must(c.Finish())
	return path
}

func replay(ctx context.Context, r *Recording, index int) (printed string, o Outcome, err error) {
	var stdout strings.Builder
	p, err := r.Play(index, device.Options{Engine: device.Interp}, &stdout, io.Discard)
	if err != nil {
		return "", o, err
	}
	err = errors.Join(p.Run(ctx), p.Close())
	return stdout.String(), p.Outcome(), err
}

func entriesOf(path string) (entries []*pb.Entry) {
	from := must(openReader(path))
	defer from.close()
	for e := must(from.read()); e.GetEnd() == nil; e = must(from.read()) {
		entries = append(entries, e)
	}
	return entries
}

func save(t testing.TB, data []byte) string {
	path := filepath.Join(t.TempDir(), "saved.rec")
	check(os.WriteFile(path, data, 0o666))
	return path
}

func encode(entries []*pb.Entry) []byte {
	var file bytes.Buffer
	w := NewWriter(&file)
	for _, e := range entries {
		check(w.Write(e))
	}
	check(w.Close())
	return file.Bytes()
}

func TestRecordingsOfEveryFormatReplay(t *testing.T) {
	for _, path := range []string{firstFormat, recordSample(t)} {
		r := must(Open(path))
		if p := r.Processes; len(p) != 1 || p[0].Name != "sample" || p[0].GPU.SM.Count != 80 || r.Timing != (Timing{}) {
			t.Errorf("%s has %+v", path, r)
		}
		if printed, o, err := replay(t.Context(), r, 0); err != nil || printed != "done\ndone\n" || o.Differing != 0 || o.Inexact != nil {
			t.Errorf("%s printed %q, with %+v, %v", path, printed, o, err)
		}
		for setting, want := range map[string]string{
			"l2.size=3MiB":    "",
			"sm.count=40":     "sm.count is 40, and the program was told 80",
			"sm.max_blocks=4": "kernel triple: blocks of 64 threads on an SM is 4, and the program was told 32",
		} {
			if got := must(r.Differences(must(r.Processes[0].GPU.With(setting)))); strings.Join(got, "\n") != want {
				t.Errorf("%s gives %q, want %q", setting, got, want)
			}
		}
	}
}

func TestOtherInputsGiveOtherOutputs(t *testing.T) {
	entries := entriesOf(firstFormat)
	entries[slices.IndexFunc(entries, func(e *pb.Entry) bool { return e.GetRequest().GetWrite() != nil })].GetRequest().GetWrite().Data[4]++
	if _, o, err := replay(t.Context(), must(Open(save(t, encode(entries)))), 0); err != nil || o.Differing != 2 {
		t.Errorf("want the managed memory and its copy to differ: %+v, %v", o, err)
	}
}

func TestAWriteThatWasNotRecordedDiffers(t *testing.T) {
	entries := entriesOf(recordSample(t))
	at := slices.IndexFunc(entries, func(e *pb.Entry) bool { return e.GetRequest().GetAllocate().GetSize() == 24 })
	stray := &pb.Write{Address: entries[at].GetRequest().GetAllocate().Address, Data: []byte{1}}
	entries = slices.Insert(entries, at+1, &pb.Entry{Kind: &pb.Entry_Request{Request: &pb.Request{Call: &pb.Request_Write{Write: stray}}}})
	if _, o, err := replay(t.Context(), must(Open(save(t, encode(entries)))), 0); err != nil || o.Differing != 1 {
		t.Errorf("want the untouched memory to differ, once: %+v, %v", o, err)
	}
}

func TestPrintedLinesAreComparedInAnyOrder(t *testing.T) {
	for now, want := range map[string]int{"b=34\na=12\n": 0, "a=21\nb=34\n": 1, "a=34\nb=12\n": 1, "a=12\nb=34": 1, "": 1} {
		v := newVerdict()
		v.wasPrinted.add([]byte("a=1"))
		v.wasPrinted.add([]byte("2\nb=34\n"))
		if v.printed.add([]byte(now)); v.Outcome().Differing != want {
			t.Errorf("%q gives %+v", now, v.Outcome())
		}
	}
}

func TestAnEarlierRecordingKeepsItsPermissions(t *testing.T) {
	path := save(t, nil)
	check(os.Chmod(path, 0o600))
	if must(must(Collect(path)).Finish()); must(os.Stat(path)).Mode() != 0o600 || len(must(Open(path)).Processes) != 0 {
		t.Errorf("the mode is %v", must(os.Stat(path)).Mode())
	}
	check(os.Chmod(path, 0o400))
	if _, err := Collect(path); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("a read-only file gives %v", err)
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	whole, path := must(os.ReadFile(firstFormat)), save(t, nil)
	open := func(data []byte) error {
		check(os.WriteFile(path, data, 0o666))
		_, err := Open(path)
		return err
	}
	for at := 1; at < len(whole); at += 1 + min(at, len(whole)-at)/16 {
		if err := open(whole[:at]); !errors.Is(err, ErrCut) {
			t.Errorf("cut at %d: %v", at, err)
		}
		damaged := bytes.Clone(whole)
		if damaged[at] ^= 0x10; open(damaged) == nil && !sameEntries(path) {
			t.Errorf("damage at %d passes", at)
		}
	}
	newer := bytes.Clone(whole)
	newer[len(magic)] = Format + 1
	for want, data := range map[error][]byte{wire.ErrVersion: newer, ErrNotRecording: []byte("#!/bin/sh\n"), ErrDamaged: append(whole, whole...)} {
		if err := open(data); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// sameEntries allows for bits of the compressed form that mean nothing.
func sameEntries(path string) bool {
	return slices.EqualFunc(entriesOf(path), entriesOf(firstFormat), func(a, b *pb.Entry) bool { return proto.Equal(a, b) })
}

// FuzzFile opens any bytes.
func FuzzFile(f *testing.F) {
	f.Add(must(os.ReadFile(firstFormat)))
	f.Add(encode(nil))
	path := save(f, nil)
	f.Fuzz(func(t *testing.T, data []byte) {
		check(os.WriteFile(path, data, 0o666))
		if _, err := Open(path); err != nil && !slices.ContainsFunc([]error{ErrCut, ErrDamaged, ErrNotRecording, wire.ErrVersion},
			func(known error) bool { return errors.Is(err, known) }) {
			t.Error(err)
		}
	})
}

// FuzzEntries replays edited entries, which the checksums would keep FuzzFile from reaching.
func FuzzEntries(f *testing.F) {
	sample := entriesOf(firstFormat)
	sample[0].GetProcess().Description.Gpu = map[string]string{"sm.count": "2", "l2.size": `"1MiB"`}
	spare := slices.Clone(sample)
	for _, text := range []string{
		`request {id: 90 wait {queue: 1 mode: MODE_POLL}}`, `reply {completion {id: 90 pending: true}}`, `reply {completion {id: 90}}`,
		`reply {fault {error {code: CODE_FAULT}}}`, `request {reset_device {}}`, `request {free {address: 0x480000000000}}`, `note: NOTE_THREADS`,
		`request {allocate {size: 64 address: 0x480000200000}}`, `digest {address: 0x480000000000 size: 4 watched: true}`,
		`request {configure {kernel: 1 carveout: 0}}`, `request {set_limit {size: 2048}}`, `request {annotate {module: 1 builds {arch: 70}}}`,
	} {
		spare = append(spare, new(pb.Entry))
		check(prototext.Unmarshal([]byte(text), spare[len(spare)-1]))
	}
	f.Add([]byte{}, false)
	f.Add([]byte{}, true)
	ptx, other, path := string(must(os.ReadFile("testdata/triple.ptx"))), must(gpu.Load("a100")), save(f, nil)
	f.Fuzz(func(t *testing.T, choices []byte, timed bool) {
		entries := slices.DeleteFunc(wiretest.Edit(fuzztest.New(choices), sample, spare), func(e *pb.Entry) bool { return wiretest.Large(e, ptx) })
		t.Log(entries)
		check(os.WriteFile(path, encode(entries), 0o666))
		r, err := Open(path)
		if err != nil || len(r.Processes) == 0 {
			return
		}
		must(r.Differences(other))
		opts := device.Options{Engine: device.Interp}
		if timed {
			opts.Timing = &timing.Options{Recorder: timing.NoResults()}
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond) // a program may wait for ever, and so may its replay
		defer cancel()
		p := must(r.Play(0, opts, io.Discard, io.Discard))
		if err := errors.Join(p.Run(ctx), p.Close()); errors.Is(err, device.ErrInternal) {
			t.Error(err)
		}
	})
}
