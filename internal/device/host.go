package device

import (
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"
)

// This file has the commands that need no core: callbacks, frees, and values in memory.

// callback is a Callback or a Hold.
type callback struct {
	run   func(failure error)
	begin func(failure error, resume func())
}

func (c callback) start(o *op, failure error) bool {
	if s := o.queue.device.system; c.begin != nil {
		o.queue.device.Flush()
		c.begin(failure, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.end(o, nil)
			s.advertise()
		})
		return false
	}
	o.endAfter("running a callback", func() error {
		o.queue.device.Flush()
		c.run(failure)
		return nil
	})
	return false
}

type deferredFree uint64

func (d *Device) newFree(c Free) (*op, error) {
	return &op{action: deferredFree(c.Addr)}, d.checkFree(c.Addr)
}

// A queue's own failure does not skip a free, or the memory would leak.
func (f deferredFree) start(o *op, _ error) bool {
	if d := o.queue.device; d.Err() == nil {
		if err := d.Free(uint64(f)); o.queue.failure == nil {
			o.queue.failure = err
		}
	}
	return true
}

// word is 4 or 8 aligned bytes of memory, and a value to go with them.
type word struct {
	addr  uint64
	host  unsafe.Pointer
	size  int
	value uint64
}

func (d *Device) word(addr uint64, size int, value uint64) (word, error) {
	if size != 4 && size != 8 || addr%uint64(size) != 0 {
		return word{}, fmt.Errorf("%w: %d bytes at %#x are not an aligned value of 4 or 8", ErrInvalidValue, size, addr)
	}
	b, err := d.system.space.Bytes(addr, uint64(size))
	return word{addr, unsafe.Pointer(unsafe.SliceData(b)), size, value}, err
}

func (w word) load() uint64 {
	if w.size == 4 {
		return uint64(atomic.LoadUint32((*uint32)(w.host)))
	}
	return atomic.LoadUint64((*uint64)(w.host))
}

type valueWrite struct{ word }

func (d *Device) newWriteValue(c WriteValue) (*op, error) {
	w, err := d.word(c.Addr, c.Size, c.Value)
	if err == nil {
		err = d.system.space.CheckWritable(c.Addr, uint64(c.Size))
	}
	return &op{action: valueWrite{w}}, err
}

func (w valueWrite) start(o *op, failure error) bool {
	o.queue.device.system.HostWrote(w.addr, uint64(w.size))
	switch {
	case failure != nil:
	case w.size == 4:
		atomic.StoreUint32((*uint32)(w.host), uint32(w.value))
	default:
		atomic.StoreUint64((*uint64)(w.host), w.value)
	}
	return true
}

type valueWait struct {
	word
	until Condition
}

func (d *Device) newWaitValue(c WaitValue) (*op, error) {
	if c.Until > Nor {
		return nil, fmt.Errorf("%w: condition %d", ErrInvalidValue, c.Until)
	}
	w, err := d.word(c.Addr, c.Size, c.Value)
	return &op{action: valueWait{w, c.Until}}, err
}

func (w valueWait) met() bool {
	// With a short value at the top of 64 bits, both sizes compare alike.
	spare := 64 - 8*w.size
	have := w.load()
	switch w.until {
	case AtLeast:
		return int64((have-w.value)<<spare) >= 0
	case Equal:
		return (have^w.value)<<spare == 0
	case And:
		return have&w.value != 0
	}
	return ^(have|w.value)<<spare != 0
}

// Any thread or kernel may write the value, and tells nobody, so the wait polls.
func (w valueWait) start(o *op, failure error) bool {
	if failure != nil || w.met() {
		return true
	}
	o.endAfter("waiting for a value", func() error {
		for nap := time.Microsecond; !w.met() && o.queue.device.Err() == nil; nap = min(2*nap, time.Millisecond) {
			time.Sleep(nap)
		}
		return nil
	})
	return false
}
