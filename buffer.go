package heddle

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/device"
)

var errFreed = errors.New("the buffer was freed")

// Buffer is an array in device memory. As an argument of a launch it is a pointer to its first element.
// T is a number, or an array or struct of numbers that is laid out as the kernel expects.
type Buffer[T any] struct {
	device *Device
	addr   uint64
	len    int
	freed  atomic.Bool
}

// Alloc allocates n elements, all zero.
func Alloc[T any](d *Device, n int) (*Buffer[T], error) { return allocate[T](d, n, true) }

func allocate[T any](d *Device, n int, zero bool) (*Buffer[T], error) {
	size, err := elementSize[T]()
	if err != nil {
		return nil, err
	}
	if n < 0 || uint64(n) > math.MaxUint64/size {
		return nil, fmt.Errorf("cannot allocate %d elements", n)
	}
	d.open.RLock()
	defer d.open.RUnlock()
	a, err := d.device.Allocate(device.Allocate{Size: max(uint64(n)*size, 1), Zero: zero})
	if err != nil {
		return nil, err
	}
	return &Buffer[T]{device: d, addr: a.Addr, len: n}, nil
}

// Upload allocates a buffer that holds a copy of data.
func Upload[T any](d *Device, data []T) (*Buffer[T], error) {
	b, err := allocate[T](d, len(data), false)
	if err != nil {
		return nil, err
	}
	return b, b.CopyFrom(data)
}

// Variable returns a module's __device__ or __constant__ variable as a buffer, which cannot be freed.
func Variable[T any](m *Module, name string) (*Buffer[T], error) {
	size, err := elementSize[T]()
	if err != nil {
		return nil, err
	}
	v, err := m.module.Variable(name)
	if err != nil {
		return nil, err
	}
	if v.Size%size != 0 {
		return nil, fmt.Errorf("variable %s has %d bytes, which is no whole number of %v", name, v.Size, reflect.TypeFor[T]())
	}
	return &Buffer[T]{device: m.device, addr: v.Addr, len: int(v.Size / size)}, nil
}

// Len returns the number of elements.
func (b *Buffer[T]) Len() int { return b.len }

// Addr returns the device address of the first element, for a pointer inside a struct or another buffer.
func (b *Buffer[T]) Addr() uint64 { return b.addr }

// CopyFrom copies src to the start of b, after the launches before it.
func (b *Buffer[T]) CopyFrom(src []T) error {
	return b.transfer(device.Place{Addr: b.addr}, hostPlace(src), len(src))
}

// CopyTo fills dst from the start of b, after the launches before it.
func (b *Buffer[T]) CopyTo(dst []T) error {
	return b.transfer(hostPlace(dst), device.Place{Addr: b.addr}, len(dst))
}

// Download returns a copy of b, after the launches before it.
func (b *Buffer[T]) Download() ([]T, error) {
	data := make([]T, b.len)
	if err := b.CopyTo(data); err != nil {
		return nil, err
	}
	return data, nil
}

func (b *Buffer[T]) transfer(dst, src device.Place, n int) error {
	if b.freed.Load() {
		return errFreed
	}
	if n > b.len {
		return fmt.Errorf("cannot copy %d elements with a buffer of %d", n, b.len)
	}
	size := uint64(n) * uint64(reflect.TypeFor[T]().Size())
	return b.device.queue.Run(device.Copy{Dst: dst, Src: src, Extent: device.Linear(size)})
}

// Free frees b, after the launches before it.
func (b *Buffer[T]) Free() error {
	if b.freed.Swap(true) {
		return errFreed
	}
	err := b.device.queue.Run(device.Free{Addr: b.addr})
	b.freed.Store(err == nil)
	return err
}

// pointer is what every kind of Buffer is to a launch.
type pointer interface {
	addressOn(d *Device) (uint64, error)
}

func (b *Buffer[T]) addressOn(d *Device) (uint64, error) {
	switch {
	case b == nil:
		return 0, nil
	case b.freed.Load():
		return 0, errFreed
	case b.device != d:
		return 0, errors.New("the buffer is on another device")
	}
	return b.addr, nil
}

func hostPlace[T any](data []T) device.Place {
	return device.Place{Host: unsafe.Pointer(unsafe.SliceData(data))}
}

func elementSize[T any]() (uint64, error) {
	t := reflect.TypeFor[T]()
	if !isPlain(t) || t.Size() == 0 {
		return 0, fmt.Errorf("a buffer cannot hold %v: it holds numbers, and arrays and structs of them", t)
	}
	return uint64(t.Size()), nil
}

// isPlain reports whether a value of type t is nothing but its bytes.
func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if !isPlain(t.Field(i).Type) {
				return false
			}
		}
		return true
	}
	return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128
}
