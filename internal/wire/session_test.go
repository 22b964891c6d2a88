package wire

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// mark stores each block's number, from 1, in its own word. The first word of an NDRange is the global id of its first
// work-item, which offset stores.
const kernels = `.version 7.0 .target sm_70 .address_size 64
.visible .entry mark(.param .u64 out) { .reg .u32 %b, %n; .reg .u64 %at;
  ld.param.u64 %at, [out]; mov.u32 %b, %ctaid.x; mad.wide.u32 %at, %b, 4, %at; add.u32 %n, %b, 1; st.global.u32 [%at], %n; ret; }
.visible .entry offset(.param .align 8 .b8 range[160], .param .u64 out) { .reg .u32 %first; .reg .u64 %at;
  ld.param.u64 %at, [out]; ld.param.u32 %first, [range]; st.global.u32 [%at], %first; ret; }`

// The first allocation's address, and the same as an argument.
const (
	first         = "0x480000000000"
	firstArgument = `"\0\0\0\0\0\x48\0\0"`
)

var prelude = []string{
	`load {module: 1 ptx: "` + strings.ReplaceAll(kernels, "\n", " ") + `"}`,
	`get_kernel {kernel: 1 module: 1 name: "mark"}`,
	`get_kernel {kernel: 2 module: 1 name: "offset"}`,
	`allocate {size: 16 zero: true}`,
}

func request(t testing.TB, text string) *pb.Request {
	t.Helper()
	r := &pb.Request{}
	if err := prototext.Unmarshal([]byte(text), r); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return r
}

// peer is a client that writes its requests as text.
type peer struct {
	t       *testing.T
	do      func(*pb.Request)
	receive func() *pb.Reply
	order   []uint64 // of the completions
	done    map[uint64]*pb.Completion
	lastID  uint64
}

func newPeer(t *testing.T, do func(*pb.Request), receive func() *pb.Reply) *peer {
	return &peer{t: t, do: do, receive: receive, done: map[uint64]*pb.Completion{}, lastID: 1000}
}

func openSession(t *testing.T, opts device.Options) (*peer, *Session) {
	inbox := NewInbox()
	opts.Engine = device.Interp
	s, err := NewSession(opts, inbox.Put)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	p := newPeer(t, s.Do, func() *pb.Reply {
		for ; inbox.Empty(); time.Sleep(50 * time.Microsecond) {
			if opts.Timing != nil {
				s.Tick(1000)
			}
		}
		return inbox.Take()
	})
	p.must(prelude...)
	return p, s
}

func (p *peer) post(text string) { p.do(request(p.t, text)) }

func (p *peer) await(id uint64) *pb.Completion {
	for p.done[id] == nil {
		if done := p.receive().GetCompletion(); done != nil {
			p.done[done.Id], p.order = done, append(p.order, done.Id)
		}
	}
	return p.done[id]
}

func (p *peer) call(text string) *pb.Completion {
	p.t.Helper()
	r := request(p.t, text)
	p.lastID++
	r.Id = p.lastID
	p.do(r)
	return p.await(r.Id)
}

func (p *peer) must(texts ...string) (done *pb.Completion) {
	p.t.Helper()
	for _, text := range texts {
		if done = p.call(text); done.Error != nil {
			p.t.Fatalf("%s: %v", text, done.Error)
		}
	}
	return done
}

func (p *peer) refused(text string, want pb.Code) {
	p.t.Helper()
	if e := p.call(text).Error; e == nil || e.Code != want {
		p.t.Errorf("%s gives %v, want %v", text, e, want)
	}
}

func (p *peer) holds(want ...uint32) {
	p.t.Helper()
	got := make([]uint32, 4)
	data := p.must(`submit {wait: true command {copy {to {inline: ""} source {address: ` + first + `} extent {width: 16}}}}`).Data
	if _, err := binary.Decode(data, binary.LittleEndian, got); err != nil || !slices.Equal(got, want) {
		p.t.Errorf("memory holds %v, want %v (%v)", got, want, err)
	}
}

func launchMark(fields string) string {
	return `submit {wait: true command {launch {kernel: 1 arguments: ` + firstArgument + ` ` + fields + `}}}`
}

func TestTasksAndRanges(t *testing.T) {
	p, _ := openSession(t, device.Options{})
	p.must(launchMark(``))
	p.holds(1, 0, 0, 0)
	p.must(launchMark(`grid {x: 4} first_block: 2 block_count: 1`), `submit {command {invalidate_caches: true}}`)
	p.holds(1, 0, 3, 0)
	p.must(`submit {command {launch {kernel: 2 nd_range {offset: 77} arguments: ` + firstArgument + `}}}`)
	p.holds(77, 0, 3, 0)
}

func TestCompletionsComeOutOfOrder(t *testing.T) {
	p, _ := openSession(t, device.Options{})
	p.must(`create_queue {queue: 1 out_of_order: true}`)
	p.post(`submit {queue: 1 command {id: 1 wait_event: 5}}`)
	p.post(`submit {queue: 1 command {id: 2 launch {kernel: 1 arguments: ` + firstArgument + `}}}`)
	p.post(`id: 3 wait {queue: 1}`)
	if p.await(2); !p.must(`wait {queue: 1 mode: MODE_POLL}`).Pending || p.done[1] != nil || p.done[3] != nil {
		t.Errorf("the queue has not waited for its first command: %v", p.order)
	}
	p.must(`signal {event: 5}`)
	p.await(3)
	if own := slices.DeleteFunc(p.order, func(id uint64) bool { return id > 3 }); !slices.Equal(own, []uint64{2, 1, 3}) {
		t.Errorf("the order is %v", own)
	}
}

func TestQueriesAndErrors(t *testing.T) {
	v100, err := gpu.Load("v100")
	if err != nil {
		t.Fatal(err)
	}
	p, _ := openSession(t, device.Options{GPU: v100})
	if got := p.must(`query {topic: TOPIC_FREQUENCY}`).Values; got[0] != uint64(v100.SM.ClockMHz) {
		t.Errorf("the frequency is %v", got)
	}
	if got := p.must(`query {topic: TOPIC_OCCUPANCY kernel: 1 threads: 256}`).Values; got[0] != 2048/256 {
		t.Errorf("the occupancy is %v", got)
	}
	p.refused(launchMark(`block {x: 2048}`), pb.Code_CODE_INVALID_SHAPE)
	p.refused(`query {topic: TOPIC_LAST_ERROR}`, pb.Code_CODE_INVALID_SHAPE)
	p.must(`query {topic: TOPIC_LAST_ERROR}`)

	p.refused(`submit {wait: true command {launch {kernel: 1 arguments: "\0\0\0\0\0\0\0\0"}}}`, pb.Code_CODE_FAULT)
	p.refused(`query {topic: TOPIC_LAST_ERROR}`, pb.Code_CODE_FAULT)
	p.refused(`submit {command {record_event: 9}}`, pb.Code_CODE_FAULT)
	p.refused(`wait {event: 9}`, pb.Code_CODE_FAULT)
	p.must(`reset_device {}`)
	p.refused(launchMark(``), pb.Code_CODE_NOT_FOUND)
	p.must(prelude...)
	p.must(launchMark(``), `exit {}`)
}

var badRequests = map[string]pb.Code{
	``:                                pb.Code_CODE_INVALID_VALUE,
	`device: 1 exit {}`:               pb.Code_CODE_NOT_FOUND,
	`ready {version: 2}`:              pb.Code_CODE_VERSION,
	`load {module: 2 ptx: "garbage"}`: pb.Code_CODE_INVALID_PTX,
	`load {module: 1}`:                pb.Code_CODE_INVALID_VALUE,
	`allocate {size: 16 address: ` + first + `}`:                                                    pb.Code_CODE_INVALID_ADDRESS,
	`allocate {size: 16 address: 4096}`:                                                             pb.Code_CODE_INVALID_ADDRESS,
	`allocate {size: 0x10000000000000}`:                                                             pb.Code_CODE_OUT_OF_MEMORY,
	`read {address: ` + first + ` size: 17}`:                                                        pb.Code_CODE_INVALID_ADDRESS,
	`write {address: 0xffffffffffffffff data: "ab" staging: true}`:                                  pb.Code_CODE_INVALID_ADDRESS,
	`write {address: ` + first + ` data: "ab" mask: "ab"}`:                                          pb.Code_CODE_INVALID_VALUE,
	`register {address: 0x480000200000 size: 8 alias: ` + first + `}`:                               pb.Code_CODE_INVALID_ADDRESS,
	`relocate {memory_start: 0x200000}`:                                                             pb.Code_CODE_INVALID_ADDRESS,
	`resume {callback: 1}`:                                                                          pb.Code_CODE_INVALID_VALUE,
	`submit {queue: 7}`:                                                                             pb.Code_CODE_NOT_FOUND,
	`submit {command {launch {kernel: 1 arguments: "a"}}}`:                                          pb.Code_CODE_INVALID_VALUE,
	`submit {command {graph {steps {after: 0}}}}`:                                                   pb.Code_CODE_INVALID_VALUE,
	`submit {command {copy {to {address: ` + first + `} source {inline: "ab"} extent {width: 3}}}}`: pb.Code_CODE_INVALID_VALUE,
	`virtual {step: STEP_MAP physical: 3}`:                                                          pb.Code_CODE_NOT_FOUND,
}

func TestBadRequestsAreRefused(t *testing.T) {
	p, _ := openSession(t, device.Options{})
	for text, code := range badRequests {
		p.refused(text, code)
	}
	p.holds(0, 0, 0, 0)
}

type kernelCounter struct {
	timing.Recorder
	kernels int
}

func (k *kernelCounter) Kernel(*stats.Kernel)     { k.kernels++ }
func (k *kernelCounter) Transfer(*stats.Transfer) {}
func (k *kernelCounter) Progress(timing.Progress) {}

func TestNothingBlocksUnderAManualClock(t *testing.T) {
	counter := &kernelCounter{}
	p, s := openSession(t, device.Options{Timing: &timing.Options{Manual: true, Recorder: counter}})
	p.post(`submit {command {callback: 4}}`)
	p.post(`id: 1 ` + launchMark(`grid {x: 4}`))
	p.post(`id: 2 unload {module: 1}`)
	for p.receive().GetCalled() == nil {
		continue
	}
	if s.Tick(1_000_000); counter.kernels != 0 {
		t.Error("the launch did not wait for the callback")
	}
	p.post(`resume {callback: 4}`)
	if p.await(2); counter.kernels != 1 || p.done[1].GetNow() == 0 || s.Waiting() {
		t.Errorf("%d kernels, and the launch ended with %v", counter.kernels, p.done[1])
	}
	p.holds(1, 2, 3, 4)
}

func TestCopiesToInlinePlacesAreBounded(t *testing.T) {
	const size = 1 << 20
	p, _ := openSession(t, device.Options{})
	step := fmt.Sprintf(`copy {to {inline: ""} source {address: %d} extent {width: %d}}`, p.must(fmt.Sprintf(`allocate {size: %d}`, size)).Address, size)
	p.refused(`submit {command {`+step+`}}`, pb.Code_CODE_INVALID_VALUE) // and so holds nothing
	p.must(`submit {command {wait_event: 5}}`)
	for id := 1; id <= maxAwaited/size; id++ {
		p.must(fmt.Sprintf(`submit {command {id: %d %s}}`, 1<<20+id, step))
	}
	p.refused(`submit {command {id: 1 `+step+`}}`, pb.Code_CODE_OUT_OF_MEMORY)
	p.must(`reset_device {}`)
	if skipped := p.await(1<<20 + 1); skipped.Error == nil || len(skipped.Data) != 0 {
		t.Errorf("a copy that did not run gives %d bytes, and %v", len(skipped.Data), skipped.Error)
	}
	p.must(prelude...)
	p.must(`submit {wait: true command {copy {to {inline: ""} source {staging: 0} extent {width: 16}}}}`)
}
