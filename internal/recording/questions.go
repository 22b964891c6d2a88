package recording

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// questions is all that a process learned of its GPU, by asking or by not being refused.
type questions struct {
	keys        map[string]bool
	builds      []*pb.Annotate
	script      []question // what depends on kernels, in order
	cooperative bool
	mostMemory  uint64 // on any one device
	largest     uint64 // of the program's own allocations
}

// question is a request, with the values that it got, or a launch that was allowed.
type question struct {
	request *pb.Request
	launch  *pb.Launch
	answer  []uint64
}

// survey collects the questions of a process.
type survey struct {
	*questions
	asked    map[uint64]int // by id: the index in the script
	launches map[string]bool
	used     map[uint32]uint64      // by device
	sizes    map[uint64]*pb.Request // the Allocate of each address
}

func newSurvey(q *questions) *survey {
	q.keys = map[string]bool{}
	return &survey{q, map[uint64]int{}, map[string]bool{}, map[uint32]uint64{}, map[uint64]*pb.Request{}}
}

func (s *survey) add(e *pb.Entry) {
	for _, key := range e.GetReply().GetAsked().GetKeys() {
		s.keys[key] = true
	}
	if done := e.GetReply().GetCompletion(); done != nil {
		if i, ok := s.asked[done.Id]; ok && done.Error != nil {
			s.script[i] = question{}
		} else if ok {
			s.script[i].answer = done.Values
		}
		delete(s.asked, done.Id)
	}
	request := e.GetRequest()
	switch r := request.GetCall().(type) {
	case *pb.Request_Load:
		r.Load.Addresses = nil // nothing is freed, so they would clash
		s.keep(request)
	case *pb.Request_Annotate:
		if r.Annotate.Source = nil; len(r.Annotate.Builds) > 0 {
			s.builds = append(s.builds, r.Annotate)
			s.keep(request)
		}
	case *pb.Request_GetKernel:
		s.keep(request)
	case *pb.Request_Configure:
		clear(s.launches)
		s.keep(request)
	case *pb.Request_SetLimit:
		if r.SetLimit.GetLimit() == pb.Limit_LIMIT_STACK {
			clear(s.launches)
			s.keep(request)
		}
	case *pb.Request_Query:
		if r.Query.GetKernel() != 0 {
			s.keep(request)
		}
	case *pb.Request_Submit:
		eachCommand(r.Submit.GetCommand(), s.addCommand)
	case *pb.Request_Publish:
		eachCommand(&pb.Command{Kind: &pb.Command_Graph{Graph: r.Publish.GetGraph()}}, s.addCommand)
	default:
		s.account(request)
	}
}

func (s *survey) keep(r *pb.Request) {
	if r.Id != 0 {
		s.asked[r.Id] = len(s.script)
	}
	s.script = append(s.script, question{request: r})
}

// eachCommand visits a command and all that are within it.
func eachCommand(c *pb.Command, visit func(*pb.Command)) {
	visit(c)
	for _, g := range append([]*pb.Graph{c.GetGraph()}, c.GetBranch().GetBodies()...) {
		for _, step := range g.GetSteps() {
			eachCommand(step.GetCommand(), visit)
		}
	}
}

func (s *survey) addCommand(c *pb.Command) {
	if c.GetFree() != nil {
		s.free(c.GetFree().GetAddress())
	}
	l := c.GetLaunch()
	if l == nil {
		return
	}
	clear(l.Parameters)
	for _, argument := range l.Arguments {
		clear(argument)
	}
	shape, _ := proto.Marshal(l) // it has just been read
	if !s.launches[string(shape)] {
		s.launches[string(shape)], s.cooperative = true, s.cooperative || l.Cooperative
		s.script = append(s.script, question{launch: l})
	}
}

func (s *survey) account(r *pb.Request) {
	a := r.GetAllocate()
	if a.GetKind() != pb.MemoryKind_MEMORY_KIND_INTERNAL {
		s.largest = max(s.largest, a.GetSize())
	}
	switch {
	case a != nil && a.Kind == pb.MemoryKind_MEMORY_KIND_DEVICE && a.Address != 0:
		s.sizes[a.Address] = r
		s.used[r.Device] += a.Size
		s.mostMemory = max(s.mostMemory, s.used[r.Device])
	case r.GetFree() != nil:
		s.free(r.GetFree().GetAddress())
	case r.GetResetDevice() != nil:
		s.used[r.Device] = 0
		maps.DeleteFunc(s.sizes, func(_ uint64, allocated *pb.Request) bool { return allocated.Device == r.Device })
	}
}

func (s *survey) free(addr uint64) {
	if r := s.sizes[addr]; r != nil {
		s.used[r.Device] -= r.GetAllocate().Size
		delete(s.sizes, addr)
	}
}

// Differences lists what a GPU would have answered otherwise, or refused, of all that the program asked. Each line has
// that GPU's answer. It runs no kernel, and reads none unless a limit of launches differs.
func (r *Recording) Differences(model *gpu.Model) (all []string, err error) {
	seen := map[string]bool{}
	for _, p := range r.Processes {
		lines, err := p.differences(model)
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			if !seen[line] {
				seen[line], all = true, append(all, line)
			}
		}
	}
	return all, nil
}

func (p *Process) differences(model *gpu.Model) (lines []string, err error) {
	was, now := p.GPU.Values(), model.Values()
	differs := func(key string) bool { return was[key] != now[key] }
	for _, key := range slices.Sorted(maps.Keys(p.keys)) {
		if differs(key) {
			lines = append(lines, fmt.Sprintf("%s is %s, and the program was told %s", key, now[key], was[key]))
		}
	}
	if p.mostMemory > uint64(model.Memory.Size) && differs("memory.size") {
		lines = append(lines, fmt.Sprintf("memory.size is %s, and the program allocated %d bytes", now["memory.size"], p.mostMemory))
	}
	if most := uint64(model.Memory.Size) / 4; p.keys[device.QuarterKey] && p.largest > most && differs("memory.size") {
		lines = append(lines, fmt.Sprintf("OpenCL's largest allocation is %d bytes, and the program made one of %d", most, p.largest))
	}
	otherArch := model.Arch() != p.GPU.Arch()
	if otherArch && slices.ContainsFunc(p.builds, func(a *pb.Annotate) bool {
		b := wire.BuildFor(a, model.Arch())
		return b == nil || b.OtherPtx
	}) {
		lines = append(lines, fmt.Sprintf("the compute capability is %d.%d, for which the program has other code than was recorded, or may have",
			model.Compute.Major, model.Compute.Minor))
	}
	if otherArch || slices.ContainsFunc(device.LaunchKeys, differs) || p.cooperative && differs("sm.count") {
		more, err := p.askAgain(model)
		return append(lines, more...), err
	}
	return lines, nil
}

// askAgain puts the questions about kernels to a GPU.
func (p *Process) askAgain(model *gpu.Model) (lines []string, err error) {
	inbox := wire.NewInbox()
	session, err := wire.NewSession(device.Options{GPU: model, Devices: p.Devices, Engine: device.Interp, Log: io.Discard}, inbox.Put)
	if err != nil {
		return nil, err
	}
	names := map[uint64]string{}
	for _, q := range p.script {
		if q.launch != nil {
			if err := session.Check(q.launch); err != nil {
				lines = append(lines, fmt.Sprintf("a launch is refused: %v", err))
			}
		}
		if q.request == nil {
			continue
		}
		if get := q.request.GetGetKernel(); get != nil {
			names[get.Kernel] = simt.Demangle(get.Name)
		}
		session.Do(q.request)
		for reply := inbox.Take(); reply != nil; reply = inbox.Take() {
			if done := reply.GetCompletion(); done.GetError() != nil {
				lines = append(lines, "a request is refused: "+done.Error.Message)
			} else if query := q.request.GetQuery(); query != nil && done != nil {
				lines = append(lines, compareAnswers(query, names[query.Kernel], done.Values, q.answer)...)
			}
		}
	}
	return lines, session.Close()
}

func compareAnswers(q *pb.Query, kernel string, now, was []uint64) (lines []string) {
	subjects := []string{"most threads", "registers", "shared memory", "local memory", "constant memory", "most dynamic shared memory"}
	if q.Topic == pb.Topic_TOPIC_OCCUPANCY {
		subjects = []string{fmt.Sprintf("blocks of %d threads on an SM", q.Threads)}
	}
	for i := range min(len(now), len(was), len(subjects)) {
		if now[i] != was[i] {
			lines = append(lines, fmt.Sprintf("kernel %s: %s is %d, and the program was told %d", kernel, subjects[i], now[i], was[i]))
		}
	}
	return lines
}
