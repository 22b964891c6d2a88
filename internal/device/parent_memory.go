package device

import (
	"encoding/binary"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// useHeap calls malloc or free, whose heap cudaMalloc and cudaFree share in a kernel.
func (c caller) useHeap(name string, argument uint64) (uint64, error) {
	call := simt.Call{
		Instr: &ir.Instr{Name: name}, Block: c.Block, Warp: c.Warp, Mask: 1 << c.Lane,
		Args: make([]simt.Lanes, 1), Results: make([]simt.Lanes, 1),
	}
	call.Args[0][c.Lane] = argument
	err := c.session.services.Serve(&call)
	return call.Results[0][c.Lane], err
}

func (c caller) malloc() error {
	addr, err := c.useHeap("malloc", c.Arg(1))
	if err == nil {
		err = c.answer(addr)
	}
	if err == nil && addr == 0 {
		return noMemory
	}
	return err
}

func (c caller) free() error {
	_, err := c.useHeap("free", c.Arg(0))
	return err
}

func (c caller) copyBox(dst, src Place, e Extent, kind uint32, stream uint64) error {
	const deviceToDevice, inferred = 3, 4
	if kind != deviceToDevice && kind != inferred {
		return badDirection
	}
	return c.submit(stream, Copy{Dst: dst, Src: src, Extent: e})
}

func (c caller) rows(i int) Place { return Place{Addr: c.Arg(i), Pitch: c.Arg(i + 1)} }

func (c caller) copy1D() error {
	return c.copyBox(Place{Addr: c.Arg(0)}, Place{Addr: c.Arg(1)}, Linear(c.Arg(2)), c.arg32(3), c.Arg(4))
}

func (c caller) copy2D() error {
	return c.copyBox(c.rows(0), c.rows(2), Extent{c.Arg(4), c.Arg(5), 1}, c.arg32(6), c.Arg(7))
}

func (c caller) copy3D() error {
	var p struct { // cudaMemcpy3DParms
		Sides  [2]struct{ Array, X, Y, Z, Addr, Pitch, _, Rows uint64 }
		Extent Extent
		Kind   uint32
	}
	data := make([]byte, binary.Size(p))
	if err := c.Block.Read(c.Number(), c.Arg(0), data); err != nil {
		return err
	}
	if _, err := binary.Decode(data, binary.LittleEndian, &p); err != nil {
		return err
	}
	var places [2]Place
	for i, s := range p.Sides {
		if s.Array != 0 {
			return invalidValue
		}
		places[i] = Place{Addr: s.Addr + (s.Z*s.Rows+s.Y)*s.Pitch + s.X, Pitch: s.Pitch, SlicePitch: s.Pitch * s.Rows}
	}
	return c.copyBox(places[1], places[0], p.Extent, p.Kind, c.Arg(1))
}

func (c caller) fillBox(dst Place, value uint64, e Extent) error {
	return c.submit(c.Arg(len(c.Args)-1), Fill{Dst: dst, Extent: e, Pattern: []byte{byte(value)}})
}

func (c caller) fill1D() error { return c.fillBox(Place{Addr: c.Arg(0)}, c.Arg(1), Linear(c.Arg(2))) }
func (c caller) fill2D() error { return c.fillBox(c.rows(0), c.Arg(2), Extent{c.Arg(3), c.Arg(4), 1}) }

func (c caller) fill3D() error {
	dst := c.rows(0)
	dst.SlicePitch = dst.Pitch * c.Arg(3)
	return c.fillBox(dst, c.Arg(4), Extent{c.Arg(5), c.Arg(6), c.Arg(7)})
}
