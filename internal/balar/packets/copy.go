package packets

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/device"
)

// The values of cudaMemcpyKind.
const (
	hostToHost = iota
	hostToDevice
	deviceToHost
	deviceToDevice
	inferred
)

// span is some of the CPU's memory.
type span struct{ addr, size uint64 }

func (s span) holds(other span) bool {
	return other.size <= s.size && other.addr-s.addr <= s.size-other.size
}

// pin notes memory that asynchronous copies need not hold the CPU for.
func (c *call) pin() error {
	c.pinned = append(c.pinned, span{c.u64(8), c.u64(16)})
	return nil
}

func (c *call) memset() error {
	return c.inStream(cuda.LegacyStream, func(s *cuda.Stream) error {
		return s.Fill(cuda.DeviceSide(cuda.Pointer(c.u64(8))), device.Linear(c.u64(24)), c.packet[16:17], true)
	})
}

func (c *call) memcpy() error      { return c.copy(c.u64(8), c.u64(16), cuda.LegacyStream, false) }
func (c *call) memcpyAsync() error { return c.copy(c.u64(8), c.u64(16), c.handle(64), true) }

func (c *call) memcpyToSymbol() error {
	to, err := c.inSymbol(deviceToHost)
	if err != nil {
		return err
	}
	return c.copy(to, c.u64(16), cuda.LegacyStream, false)
}

func (c *call) memcpyFromSymbol() error {
	from, err := c.inSymbol(hostToDevice)
	if err != nil {
		return err
	}
	return c.copy(c.u64(16), from, cuda.LegacyStream, false)
}

// inSymbol returns the address at which a copy to or from a variable starts.
func (c *call) inSymbol(wrongWay uint32) (uint64, error) {
	if kind := c.u32(56); kind == wrongWay || kind == hostToHost {
		return 0, cuda.InvalidMemcpyDirection
	}
	m, name, err := c.module(c.variables, c.u64(8), cuda.InvalidSymbol)
	if err != nil {
		return 0, err
	}
	v, err := m.Image.Variable(c.context, name)
	size, offset := c.u64(24), c.u64(32)
	if err == nil && !(span{0, v.Size}).holds(span{offset, size}) {
		err = fmt.Errorf("%w: %d bytes at offset %d are not within the %d of %s", cuda.InvalidValue, size, offset, v.Size, name)
	}
	return v.Addr + offset, err
}

func (c *call) direction(to, from uint64) uint32 {
	if kind := c.u32(56); kind != inferred {
		return kind
	}
	kind := uint32(hostToHost)
	if c.thread.Process.Space().Contains(to) {
		kind |= hostToDevice
	}
	if c.thread.Process.Space().Contains(from) {
		kind |= deviceToHost
	}
	return kind
}

func (c *call) copy(to, from uint64, stream cuda.Handle, async bool) error {
	kind, size := c.direction(to, from), c.u64(24)
	return c.inStream(stream, func(s *cuda.Stream) error {
		switch {
		case kind > deviceToDevice:
			return cuda.InvalidMemcpyDirection
		case size == 0:
			return c.context.Err()
		case kind == deviceToDevice:
			return s.Submit(device.Copy{Dst: device.Place{Addr: to}, Src: device.Place{Addr: from}, Extent: device.Linear(size)})
		case kind == hostToHost:
			return fmt.Errorf("%w: copies from host to host are not supported", cuda.NotSupported)
		case !c.simulated():
			return fmt.Errorf("%w: pointers into the simulator's process are not supported; replay a trace instead", cuda.NotSupported)
		}
		host, addr := span{from, size}, to
		if kind == deviceToHost {
			host.addr, addr = to, from
		}
		if err := c.exchange(s, host, addr, kind == hostToDevice); err != nil {
			return err
		}
		if async && slices.ContainsFunc(c.pinned, func(p span) bool { return p.holds(host) }) {
			return nil
		}
		return c.after(s.Query, s.Synchronize)
	})
}

// exchange queues a copy between the CPU's memory and the device's. In its turn it holds the stream for its traffic in
// the CPU's memory, before or after the device's own copy.
func (c *call) exchange(s *cuda.Stream, host span, addr uint64, inwards bool) error {
	system := c.context.Device.System()
	if _, err := system.Space().Bytes(addr, host.size); err != nil {
		return err
	}
	buffer, turn, moved := make([]byte, host.size), system.NewEvent(), system.NewEvent()
	ours, theirs, extent := device.Place{Host: unsafe.Pointer(&buffer[0])}, device.Place{Addr: addr}, device.Linear(host.size)
	traffic, commands := c.Memory.Read, []device.Command{device.Record{Event: turn}, device.Wait{Event: moved}}
	if inwards {
		commands = append(commands, device.Copy{Dst: theirs, Src: ours, Extent: extent})
	} else {
		traffic, commands = c.Memory.Write, slices.Insert(commands, 0, device.Command(device.Copy{Dst: ours, Src: theirs, Extent: extent}))
	}
	var err error
	for _, command := range commands {
		err = cmp.Or(err, s.Submit(command))
	}
	release := func() { _ = moved.Complete(nil) } // nothing else completes it
	if err != nil {
		release()
		return err
	}
	c.when(func() bool {
		_, happened := turn.Time()
		return happened
	}, func() {
		if _, failure := turn.Done(); failure != nil {
			release()
		} else {
			traffic(host.addr, buffer, release)
		}
	})
	return nil
}
