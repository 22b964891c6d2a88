package cosim

import (
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/timing/fabric"
	"github.com/heddle-gpu/heddle/internal/timing/port"
)

const frameSize = memory.PageSize

// deviceMemory is the way from the model to the other simulator's memory.
//
// The model's addresses are sparse, and those of code and local memory lie above any real one. So each page gets the
// next free frame of a range when it is first touched.
type deviceMemory struct {
	*requests
	attach      string
	requestSize uint64
	base, limit uint64            // the first frame's address, and how many there are
	frames      map[uint64]uint64 // by page
	full        func()
	ports       []*port.External
}

// below implements timing.Options.Memory.
func (d *deviceMemory) below(m *gpu.Model) (port.Port, error) {
	if d.attach == attachNone {
		return timing.NewMemory(m)
	}
	outside := new(port.External)
	if d.ports = append(d.ports, outside); d.attach == attachL2 {
		return fabric.New(m, outside)
	}
	return outside, nil
}

func (d *deviceMemory) translate(line uint64) uint64 {
	const linesPerFrame = frameSize / gpu.LineSize
	frame, ok := d.frames[line/linesPerFrame]
	if !ok {
		if frame = uint64(len(d.frames)); frame == d.limit {
			d.full()
		}
		frame %= d.limit
		d.frames[line/linesPerFrame] = frame
	}
	return d.base + frame*frameSize + line%linesPerFrame*gpu.LineSize
}

// drain takes what has left the model.
func (d *deviceMemory) drain() {
	for _, outside := range d.ports {
		for r := outside.Pop(); r != nil; r = outside.Pop() {
			d.split(r, outside)
		}
	}
}

// split sends each run of a line's sectors, cut at multiples of the request size. The last to end answers the model.
func (d *deviceMemory) split(r *port.Request, outside *port.External) {
	line, pieces := d.translate(r.Line), 0
	done := func() {
		if pieces--; pieces == 0 {
			outside.Complete(r)
		}
	}
	wanted := func(offset uint64) bool { return r.Sectors>>(offset/gpu.SectorSize)&1 != 0 }
	kind := [...]Kind{port.Read: Read, port.Write: Write, port.Atomic: Atomic, port.Reduce: Atomic}[r.Kind]
	for start, end := uint64(0), uint64(0); start < gpu.LineSize; start = end {
		if end = start + gpu.SectorSize; !wanted(start) {
			continue
		}
		for end%d.requestSize != 0 && wanted(end) {
			end += gpu.SectorSize
		}
		pieces++
		d.send(Request{Addr: line + start, Size: end - start, Kind: kind, Source: int(r.Source)}, nil, done)
	}
}
