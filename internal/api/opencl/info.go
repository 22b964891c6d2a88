package opencl

import (
	"encoding/binary"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/entry"
)

// facts has the answers to a query, by the number of each name. An answer has the size of its C type, or is a bool, a
// string, or a Status to fail with.
type facts map[uint32]any

// query is the parameters that end each clGet…Info.
type query struct {
	name    uint32
	size    uint64
	value   *byte
	written *uint64
}

func (q query) answer(all facts) error {
	var data []byte
	switch fact := all[q.name].(type) {
	case nil:
		return invalidValue
	case Status:
		return fact
	case string:
		data = append([]byte(fact), 0)
	case bool:
		data = binary.NativeEndian.AppendUint32(nil, map[bool]uint32{true: 1}[fact])
	default:
		var err error
		if data, err = binary.Append(nil, binary.NativeEndian, fact); err != nil {
			return err
		}
	}
	if q.value != nil {
		if q.size < uint64(len(data)) {
			return invalidValue
		}
		copy(unsafe.Slice(q.value, len(data)), data)
	}
	store(q.written, uint64(len(data)))
	return nil
}

// infoRow declares the function that answers questions about a kind of object.
func infoRow[T counted](name string, describe func(*Platform, T) (facts, error)) row {
	return entry.Of5(name, func(p *Platform, h Handle, name uint32, size uint64, value *byte, written *uint64) error {
		object, err := lookup[T](p, h)
		if err != nil {
			return err
		}
		all, err := describe(p, object)
		if err != nil {
			return err
		}
		if d, ok := any(object).(*gpuDevice); ok {
			d.System().Ask(deviceKeys[name]...)
		}
		return query{name, size, value, written}.answer(all)
	})
}

// store writes a result that the program may not want.
func store[T any](out *T, value T) {
	if out != nil {
		*out = value
	}
}

// list returns an array of the program's, which is invalid if it has a length and no address, or the reverse.
func list[T any](count uint32, first *T, status Status) ([]T, error) {
	if (count == 0) != (first == nil) {
		return nil, status
	}
	return unsafe.Slice(first, count), nil
}

// cString copies a string that ends in a NUL. A null pointer gives the empty one.
func cString(text *byte) string {
	if text == nil {
		return ""
	}
	length := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(text), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(text, length))
}

// readProperties reads pairs of a name and a value, up to a zero. It puts each value in its place among known, and
// returns the list as it was given. An unknown or repeated name is refused with a status.
func readProperties(first *uint64, known map[uint64]*uint64, status Status) ([]uint64, error) {
	given := []uint64{}
	for at := first; at != nil; at = (*uint64)(unsafe.Add(unsafe.Pointer(at), 16)) {
		if *at == 0 {
			return append(given, 0), nil
		}
		pair, place := unsafe.Slice(at, 2), known[*at]
		if place == nil {
			return nil, status
		}
		delete(known, pair[0])
		*place, given = pair[1], append(given, pair...)
	}
	return given, nil
}

// firstError returns the first of some checks to have failed.
func firstError(checks ...error) error {
	for _, err := range checks {
		if err != nil {
			return err
		}
	}
	return nil
}
