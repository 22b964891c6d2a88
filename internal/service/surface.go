package service

import (
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/texture"
)

// onSurfaces does serve for some lanes. It opens the surface once for a run of them.
func onSurfaces(call *simt.Call, lanes uint32, serve func(Thread, texture.Image) error) (err error) {
	var d texture.Descriptor
	var handle uint64
	for ; lanes != 0 && err == nil; lanes &= lanes - 1 {
		t := Thread{call, simt.FirstLane(lanes)}
		if d.Kind == 0 || t.Arg(0) != handle {
			handle = t.Arg(0)
			err = t.open(handle, texture.SurfaceKind, &d)
		}
		if err == nil {
			err = serve(t, d.Image)
		}
	}
	return err
}

// surfaceAddresses does at once the lanes that are inside the first lane's surface.
func surfaceAddresses(call *simt.Call) error {
	var d texture.Descriptor
	t, left := Thread{call, simt.FirstLane(call.Mask)}, call.Mask
	if left != 0 && t.descriptor(t.Arg(0), &d) == texture.SurfaceKind {
		left &^= t.sharing(0, left) &^ d.Image.LocateAll(&t.Args[1], &t.Args[2], &t.Args[3], max(t.Arg(4), 1), &t.Results[0])
		for lanes := call.Mask &^ left; lanes != 0 && d.Image.Format.Type.IsSigned(); lanes &= lanes - 1 {
			Thread{call, simt.FirstLane(lanes)}.Return(1, 1)
		}
	}
	return onSurfaces(call, left, surfaceAddress)
}

func surfaceStores(call *simt.Call) error { return onSurfaces(call, call.Mask, surfaceStore) }

// locate returns the address of size bytes, x bytes into the row and slice of t's arguments, or 0 to skip them.
func (t Thread) locate(m *texture.Image, x int64, size uint64) (uint64, error) {
	y, slice, boundary := int64(int32(t.Arg(2))), int64(t.Arg(3)), texture.Boundary(t.Instr.Aux)
	if m.Depth > 1 { // a plane's number is signed, and a layer's is not
		slice = int64(int32(slice))
	}
	address, inside := m.Locate(x, y, slice, size, boundary == texture.Clamps)
	if !inside && boundary == texture.Traps {
		return 0, t.Fault(simt.IllegalAddress, "%d bytes at (%d,%d,%d) in a surface of %d bytes by %d by %d",
			size, x, y, slice, m.RowBytes(), m.Rows(), m.Depth*m.Layers)
	}
	return address, nil
}

func surfaceAddress(t Thread, m texture.Image) error {
	address, err := t.locate(&m, int64(t.Arg(1)), max(t.Arg(4), 1))
	t.Return(0, address)
	if m.Format.Type.IsSigned() {
		t.Return(1, 1)
	}
	return err
}

func surfaceStore(t Thread, m texture.Image) error {
	if m.Format.Type.IsCompressed() {
		return t.Fault(simt.Unsupported, "a formatted store to a block-compressed surface")
	}
	size := m.Format.Size()
	address, err := t.locate(&m, int64(int32(t.Arg(1)))*int64(size), size)
	if address == 0 {
		return err
	}
	var texel texture.Texel
	for i := range texel {
		texel[i] = uint32(t.Arg(4 + i))
	}
	var stored [16]byte
	return t.Block.Write(t.Number(), address, m.Format.Append(stored[:0], texel))
}
