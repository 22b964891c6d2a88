package clc

import "unsafe"

// Range is the hidden first parameter of every kernel: its NDRange, and the part of it that this launch runs.
// library/work_item.cl has the same layout.
type Range struct {
	FirstID, FirstGroup         [3]uint64 // of this launch
	Offset, Size, Local, Groups [3]uint64
	Dimensions                  uint64
	// Samplers is the address of SamplerCount descriptors, one for each value of a sampler_t.
	Samplers uint64
}

// SamplerCount bounds the values of a sampler_t, which are made of the CLK_ bits.
const SamplerCount = 64

// Bytes returns the memory of r itself.
func (r *Range) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(r)), unsafe.Sizeof(*r)) }
