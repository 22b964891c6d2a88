package packets

import (
	"bytes"
	"encoding/binary"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Packets are little-endian C structs of a 64-bit host, and have no version.
const (
	callSize = 536
	// resultAt is where a return packet's result follows the call's number, its status and whether it is done.
	resultAt = 16
	// leastReturn covers every result but a device's properties.
	leastReturn = 48
)

// packet is a call. Its fields are read by their offsets.
type packet []byte

func (p packet) number() uint32 { return p.u32(0) }

// simulated reports whether its pointers are to simulated memory, and not into the simulator's process.
func (p packet) simulated() bool { return p[4] != 0 }

func (p packet) u32(at int) uint32         { return binary.LittleEndian.Uint32(p[at:]) }
func (p packet) i32(at int) int            { return int(int32(p.u32(at))) }
func (p packet) u64(at int) uint64         { return binary.LittleEndian.Uint64(p[at:]) }
func (p packet) handle(at int) cuda.Handle { return cuda.Handle(p.u64(at)) }

func (p packet) shape(at int) simt.Dim3 {
	return simt.Dim3{X: p.u32(at), Y: p.u32(at + 4), Z: p.u32(at + 8)}
}

func (p packet) text(at, room int) string {
	text, _, _ := bytes.Cut(p[at:at+room], []byte{0})
	return string(text)
}

// returnPacket is the answer to a call that is over.
func returnPacket(number uint32, status cuda.Status, result []byte) []byte {
	const doneAt = 8
	p := make([]byte, max(resultAt+len(result), leastReturn))
	binary.LittleEndian.PutUint32(p, number)
	binary.LittleEndian.PutUint32(p[4:], uint32(status))
	p[doneAt] = 1
	copy(p[resultAt:], result)
	return p
}
