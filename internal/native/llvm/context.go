package llvm

import (
	"reflect"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/abi"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// field is the place of a field of one of package abi's structures.
type field struct {
	address operand
	kind    kind
}

// The bytes for a value in the exchange, and in scratch memory.
const (
	vectorSize  = int64(unsafe.Sizeof(simt.Lanes{}))
	scratchSize = int64(unsafe.Sizeof(abi.Lanes{}))
)

func fieldOf[Struct any](w *function, base operand, name string) field {
	f, ok := reflect.TypeFor[Struct]().FieldByName(name)
	if !ok {
		panic("llvm: no field " + name)
	}
	return field{w.offset(base, long(int64(f.Offset))), scalar(integer(8 * uint(f.Type.Size())))}
}

func context() operand { return operand{scalar(pointer), "%ctx"} }

// ctx returns a field of the abi.Context.
func (w *function) ctx(name string) field { return fieldOf[abi.Context](w, context(), name) }

func (w *function) get(f field) operand { return w.load(f.kind, f.address) }

func (w *function) getPointer(f field) operand { return w.load(scalar(pointer), f.address) }

func (w *function) set(f field, value operand) { w.store(value, f.address) }

// update combines a field with an operand, and returns its new value.
func (w *function) update(f field, op string, with operand) operand {
	value := w.binary(op, w.get(f), with)
	w.set(f, value)
	return value
}

func (w *function) special(kind ir.SpecialKind) field {
	return field{w.offset(w.ctx("Special").address, long(4*int64(kind))), scalar(i32)}
}

// data returns the address of one of the scratch vectors.
func (w *function) data(i int) operand {
	return w.offset(w.ctx("Data").address, long(int64(i)*scratchSize))
}

// request asks the host for something, and returns its answer.
func (w *function) request(r abi.Request, site, lanes, a, b operand) operand {
	w.readyForHost()
	host := w.getPointer(w.ctx("Host"))
	return w.define(scalar(i64), "call i64 %s(%s)", host.name, list([]operand{context(), word(uint64(r)), site, w.resize(lanes, i64), a, b}))
}

// exit returns to the host.
func (w *function) exit(status abi.Status) {
	w.readyForHost()
	w.do("ret i32 %d", status)
}

func (w *function) readyForHost() {
	if w.beforeHost != "" {
		w.intrinsic(w.beforeHost, scalar("void"))
	}
}

func siteOf(at ir.Point) operand { return long(int64(abi.Site(at))) }
