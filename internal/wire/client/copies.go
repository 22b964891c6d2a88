package client

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// mostKept is how many bytes of finished copies a recording keeps in the staging area. They stay until the program
// knows that they are over, so that a replay at another speed need not wait to use the room again.
const mostKept = 1 << 30

// copies is the state of the copies to and from the program's own memory, which pass through the staging area.
type copies struct {
	running   map[uint64]*stagedCopy // by the id of the command
	kept      []*stagedCopy
	keptBytes uint64
}

// stagedCopy is the host's side of a copy. Its rows lie end to end in the staging area.
type stagedCopy struct {
	id, offset, size uint64
	bytes            []byte
	host             device.Place
	span             uint64
	extent           device.Extent
	toHost           bool
	late             bool   // a source that the program may change until the copy runs
	from             uint64 // the device address of one to the host
	completion       *pb.Completion
	checksum         uint32
	released         bool
}

// touch runs a function that uses the program's memory, and turns a bad pointer into an error.
func touch(use func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if fault, ok := cause.(interface{ Addr() uintptr }); ok {
			err = fmt.Errorf("%w: the host cannot reach %#x, met while copying memory", device.ErrInvalidValue, fault.Addr())
		} else if cause != nil {
			panic(cause)
		}
	}()
	use()
	return nil
}

// rows calls a function with each row in the host's memory, and its place among x.bytes.
func (x *stagedCopy) rows(each func(host []byte, at uint64)) error {
	e, all := x.extent, unsafe.Slice((*byte)(x.host.Host), x.span)
	return touch(func() {
		if x.span == x.size {
			each(all, 0)
			return
		}
		for n := range e.Height * e.Depth {
			each(all[n/e.Height*x.host.SlicePitch+n%e.Height*x.host.Pitch:][:e.Width], n*e.Width)
		}
	})
}

func (x *stagedCopy) overlaps(other *stagedCopy) bool {
	gap := uint64(uintptr(x.host.Host) - uintptr(other.host.Host))
	return gap < other.span || -gap < x.span
}

func (x *stagedCopy) place() *pb.Place {
	return &pb.Place{Start: &pb.Place_Staging{Staging: x.offset}, Pitch: x.extent.Width, SlicePitch: x.extent.Width * x.extent.Height}
}

// stage finds room for the host's side of a copy that is not empty.
func (c *Client) stage(host device.Place, e device.Extent, toHost bool) (x *stagedCopy, err error) {
	x = &stagedCopy{id: c.number(), host: host, extent: e, size: e.Width * e.Height * e.Depth, toHost: toHost}
	if x.span, err = host.Span(e); err != nil {
		return nil, err
	}
	if x.offset, err = c.staging.Take(x.size); err != nil {
		return nil, err
	}
	c.copies.running[x.id] = x
	if x.bytes, err = c.staging.Bytes(x.offset, x.size); err != nil {
		c.release(x)
		return nil, err
	}
	return x, nil
}

// fill reads a copy's source.
func (c *Client) fill(x *stagedCopy) error {
	if err := x.rows(func(host []byte, at uint64) { copy(x.bytes[at:], host) }); err != nil {
		return err
	}
	c.logWrite(x.offset, x.bytes, true)
	return nil
}

// fillInTurn is fill for a callback that comes just before the copy.
func (c *Client) fillInTurn(x *stagedCopy) func(error) {
	return func(failure error) {
		defer c.lock().unlock()
		if failure == nil && !x.released && c.lost == nil {
			c.late = cmp.Or(c.late, c.fill(x))
		}
	}
}

// logWrite records bytes that have been stored directly in the session's memory.
func (c *Client) logWrite(addr uint64, data []byte, staging bool) {
	if c.log == nil {
		return
	}
	for part := range slices.Chunk(data, wire.Chunk) {
		c.log.request(&pb.Request{Call: &pb.Request_Write{Write: &pb.Write{Address: addr, Data: part, Staging: staging}}})
		addr += uint64(len(part))
	}
}

// restage reads again the sources that the program has changed, as it lets a queue go on.
func (c *Client) restage() {
	for _, x := range c.copies.running {
		if !x.late || c.lost != nil {
			continue
		}
		same := true
		if x.rows(func(host []byte, at uint64) { same = same && bytes.Equal(host, x.bytes[at:][:len(host)]) }) == nil && !same {
			_ = c.fill(x) // if the memory has gone, the copy is over
		}
	}
}

// mayChangeUnseen reports whether a source may change before its copy runs, with no call that leads to restage: an
// earlier copy writes it or, with a server, the program may hold up the work through memory that the two share.
func (c *Client) mayChangeUnseen(x *stagedCopy, awaited bool) bool {
	if c.log == nil && c.busy && !awaited {
		return true
	}
	for _, other := range c.copies.running {
		if other.toHost && other.overlaps(x) {
			return true
		}
	}
	return false
}

func (c *Client) endCopy(x *stagedCopy, done *pb.Completion) {
	delete(c.copies.running, x.id)
	if x.completion = done; x.toHost && done.Error == nil {
		c.late = cmp.Or(c.late, x.rows(func(host []byte, at uint64) { copy(host, x.bytes[at:]) }))
	}
	if c.log == nil {
		c.release(x)
		return
	}
	if x.toHost {
		x.checksum = wire.Checksum(x.bytes)
	}
	c.copies.kept = append(c.copies.kept, x)
	if c.copies.keptBytes += x.size; c.copies.keptBytes-x.size > mostKept {
		c.releaseKept()
	}
}

func (c *Client) releaseKept() {
	for len(c.copies.kept) > 0 {
		c.release(c.copies.kept[0])
	}
}

// release frees the room of a copy that is over, or was refused.
func (c *Client) release(x *stagedCopy) {
	if x.released || c.lost != nil {
		return
	}
	x.released = true
	delete(c.copies.running, x.id)
	if x.completion != nil && c.log != nil {
		c.log.completion(x.completion)
		if x.toHost && x.completion.Error == nil {
			c.log.digest(&pb.Digest{Address: x.offset, Size: x.size, Staging: true, Checksum: x.checksum, Source: x.from})
		}
		c.copies.keptBytes -= x.size
	}
	for len(c.copies.kept) > 0 && c.copies.kept[0].released {
		c.copies.kept[0], c.copies.kept = nil, c.copies.kept[1:]
	}
	c.staging.Give(x.offset, x.size)
}
