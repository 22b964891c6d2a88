package interp

import (
	"encoding/binary"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

type (
	pointer = unsafe.Pointer
	narrow  = [simt.WarpSize]uint32
	wide    = simt.Lanes
)

// lanes views the cell at p as an array.
func lanes[T any](p pointer) *[simt.WarpSize]T { return (*[simt.WarpSize]T)(p) }

// at returns the address of a cell.
func (s *Slot) at(w *warp, c cell) pointer {
	return unsafe.Add(s.registers, int(c)+w.offset&^int(c>>31))
}

// value returns the address of the cell of v.
func (s *Slot) value(w *warp, v ir.Value) pointer { return s.at(w, s.program.layout.cells[v]) }

// merge copies the lanes in mask from one cell of type t to another.
func merge(t ir.Type, dst, src pointer, mask uint32) {
	switch t {
	case ir.Pred:
		*(*uint32)(dst) = *(*uint32)(dst)&^mask | *(*uint32)(src)&mask
	case ir.B32:
		simt.Merge(lanes[uint32](dst), lanes[uint32](src), mask)
	default:
		simt.Merge(lanes[uint64](dst), lanes[uint64](src), mask)
	}
}

// fill gives every lane of a cell one value.
func fill(t ir.Type, dst pointer, bits uint64) {
	switch t {
	case ir.Pred:
		*(*uint32)(dst) = -uint32(bits)
	case ir.B32:
		bits = uint64(uint32(bits)) * (1<<32 + 1)
		for i := range simt.WarpSize / 2 {
			(*[simt.WarpSize / 2]uint64)(dst)[i] = bits
		}
	default:
		for i := range simt.WarpSize {
			lanes[uint64](dst)[i] = bits
		}
	}
}

// broadcast gives the lanes in mask of o's result one value.
func (s *Slot) broadcast(w *warp, o *op, mask uint32, bits uint32) {
	for lane := range simt.EachLane(mask) {
		lanes[uint32](s.at(w, o.d))[lane] = bits
	}
}

// read gives the zero-extended value of v in every lane.
func (s *Slot) read(w *warp, v ir.Value, dst *wide) {
	switch src := s.value(w, v); s.program.f.TypeOf(v) {
	case ir.Pred:
		for lane := range dst {
			dst[lane] = uint64(*(*uint32)(src) >> lane & 1)
		}
	case ir.B32:
		for lane, x := range lanes[uint32](src) {
			dst[lane] = uint64(x)
		}
	default:
		*dst = *lanes[uint64](src)
	}
}

// write sets v in the lanes of mask.
func (s *Slot) write(w *warp, v ir.Value, src *wide, mask uint32) {
	switch dst := s.value(w, v); s.program.f.TypeOf(v) {
	case ir.Pred:
		for lane := range simt.EachLane(mask) {
			*(*uint32)(dst) = *(*uint32)(dst)&^(1<<lane) | uint32(src[lane]&1)<<lane
		}
	case ir.B32:
		var low narrow
		for lane := range src {
			low[lane] = uint32(src[lane])
		}
		simt.Merge(lanes[uint32](dst), &low, mask)
	default:
		simt.Merge(lanes[uint64](dst), src, mask)
	}
}

// allocate makes room for the registers of n warps, and sets the constants.
func (s *Slot) allocate(n int) {
	l := s.program.layout
	memory := simt.Aligned(int(l.commonBytes) + n*int(l.warpBytes))
	s.registers = unsafe.Add(pointer(unsafe.SliceData(memory)), l.commonBytes)
	s.warps, s.shape = make([]warp, n), simt.Dim3{}
	for i := range s.warps {
		s.warps[i] = warp{index: i, offset: i * int(l.warpBytes)}
	}
	for _, v := range l.constants {
		info := s.program.f.Values[v]
		fill(info.Type, s.value(&s.warps[0], v), info.Bits)
	}
}

// setThreadSpecials numbers the threads of a block of the given shape.
func (s *Slot) setThreadSpecials(shape simt.Dim3) {
	s.shape = shape
	var t simt.Dim3
	for i := range s.warps {
		specials := (*[threadSpecials]narrow)(s.at(&s.warps[i], 0))
		for lane := range simt.WarpSize {
			specials[ir.ThreadX][lane], specials[ir.ThreadY][lane], specials[ir.ThreadZ][lane] = t.X, t.Y, t.Z
			specials[ir.Lane][lane], specials[ir.Warp][lane] = uint32(lane), uint32(i)
			if t.X++; t.X == shape.X {
				if t.X, t.Y = 0, t.Y+1; t.Y == shape.Y {
					t.Y, t.Z = 0, t.Z+1
				}
			}
		}
	}
}

// setLaunchInputs fills the cells of the launch's constants, symbols and parameters.
func (s *Slot) setLaunchInputs(l *simt.Launch) {
	for _, in := range s.program.layout.perLaunch {
		var bits uint64
		switch in.op {
		case ir.Special:
			bits = uint64(l.Constant(ir.SpecialKind(in.index)))
		case ir.Symbol:
			bits = l.Symbols[in.index]
		default:
			var bytes [8]byte
			copy(bytes[:in.size], l.Params[in.index:])
			bits = binary.LittleEndian.Uint64(bytes[:])
		}
		fill(in.result, s.at(&s.warps[0], in.cell), bits)
	}
}

func (s *Slot) setBlockInputs() {
	index := [...]uint32{s.block.Index.X, s.block.Index.Y, s.block.Index.Z}
	for _, in := range s.program.layout.perBlock {
		fill(ir.B32, s.at(&s.warps[0], in.cell), uint64(index[in.index-uint32(ir.BlockX)]))
	}
}
