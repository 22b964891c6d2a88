package service

import (
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/texture"
)

// onSurfaces serves together the lanes that have one surface. t is the first of them.
func onSurfaces(call *simt.Call, serve func(t Thread, lanes uint32, m texture.Image) error) error {
	var d texture.Descriptor
	for left := call.Mask; left != 0; {
		t := Thread{call, simt.FirstLane(left)}
		lanes := t.sharing(0, left)
		if err := t.open(t.Arg(0), texture.SurfaceKind, &d); err != nil {
			return err
		}
		if err := serve(t, lanes, d.Image); err != nil {
			return err
		}
		left &^= lanes
	}
	return nil
}

// locate gives some lanes the address of size bytes, xs bytes into the row and slice of their arguments, or 0 to skip them.
func locate(call *simt.Call, lanes uint32, m *texture.Image, xs *simt.Lanes, size uint64, addresses *simt.Lanes) error {
	places, boundary, ys, slices := m.Places(size), texture.Boundary(call.Instr.Aux), &call.Args[2], &call.Args[3]
	for ; lanes != 0; lanes &= lanes - 1 {
		lane := simt.FirstLane(lanes)
		x, y, slice := int64(xs[lane]), int64(int32(ys[lane])), int64(slices[lane])
		if m.Depth > 1 { // a plane's number is signed, and a layer's is not
			slice = int64(int32(slice))
		}
		if boundary == texture.Clamps {
			x, y, slice = places.Clamp(x, y, slice)
		}
		var inside bool
		if addresses[lane], inside = places.Locate(x, y, slice); !inside && boundary == texture.Traps {
			return Thread{call, lane}.Fault(simt.IllegalAddress, "%d bytes at (%d,%d,%d) in a surface of %d bytes by %d by %d",
				size, x, y, slice, m.RowBytes(), m.Rows(), m.Depth*m.Layers)
		}
	}
	return nil
}

func surfaceAddresses(call *simt.Call) error {
	return onSurfaces(call, func(t Thread, lanes uint32, m texture.Image) error {
		for signed := lanes; signed != 0 && m.Format.Type.IsSigned(); signed &= signed - 1 {
			Thread{call, simt.FirstLane(signed)}.Return(1, 1)
		}
		return locate(call, lanes, &m, &call.Args[1], max(t.Arg(4), 1), &call.Results[0])
	})
}

func surfaceStores(call *simt.Call) error { return onSurfaces(call, storeTexels) }

func storeTexels(t Thread, lanes uint32, m texture.Image) error {
	if m.Format.Type.IsCompressed() {
		return t.Fault(simt.Unsupported, "a formatted store to a block-compressed surface")
	}
	var xs, addresses simt.Lanes
	size := m.Format.Size()
	for lane, column := range &t.Args[1] {
		xs[lane] = uint64(int32(column)) * size
	}
	err := locate(t.Call, lanes, &m, &xs, size, &addresses)
	for ; lanes != 0 && err == nil; lanes &= lanes - 1 {
		if lane := simt.FirstLane(lanes); addresses[lane] != 0 {
			err = Thread{t.Call, lane}.storeTexel(m.Format, addresses[lane])
		}
	}
	return err
}

func (t Thread) storeTexel(format texture.Format, address uint64) error {
	var texel texture.Texel
	for i := range texel {
		texel[i] = uint32(t.Arg(4 + i))
	}
	var stored [16]byte
	return t.Block.Write(t.Number(), address, format.Append(stored[:0], texel))
}
