package texture

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/heddle-gpu/heddle/internal/simt"
)

// Reader does the lookups that have not been inlined, a warp at a time. It makes a routine of each kind, for the
// interpreter to run, and keeps those. It is for one goroutine at a time.
type Reader struct {
	// Texture is valid, and has any separate sampler in the place of its own.
	Texture Descriptor
	// Memory is what may be read from the image's address on. It need not end where the image does.
	Memory []byte
	// Touched, if set, is told of each read of Memory, lane by lane.
	Touched func(address, size uint64, write bool)

	routines  map[purpose]*routine
	args, out []simt.Lanes
	mask      uint32
	fetched   [simt.WarpSize][]uint64 // the addresses of each lane's texels
}

// StrayError says that a lane needs a texel that lies past a Reader's Memory.
type StrayError struct {
	Lane    int
	Address uint64
}

func (e *StrayError) Error() string {
	return fmt.Sprintf("a texel at %#x, which is in no allocation", e.Address)
}

// maxRoutines bounds a Reader's memory.
const maxRoutines = 256

// The services that a Reader gives its routines.
const (
	argumentsService = "arguments"
	resultsService   = "results"
	fetchService     = "fetch"     // (needed, level, layer, coordinates...) gives the words of a texel
	logarithmService = "logarithm" // of the longer of two vectors, given their squares
)

// Read does the lookups of the lanes in mask, for as many components as out has. args has the form's arguments after
// the handles.
func (r *Reader) Read(form Form, args []simt.Lanes, mask uint32, out []simt.Lanes) error {
	style := r.Texture.style()
	style.fetches = r.Touched != nil || !r.Texture.isOrdinary(r.Memory)
	r.args, r.mask, r.out = args, mask, out
	k := r.routineFor(purpose{style, form, int32(len(out))}).runOn(r)
	k.Stop.Store(0)
	if _, err := k.slot.Resume(); err != nil || !style.fetches {
		return err
	}
	return r.report()
}

func (r *Reader) routineFor(p purpose) *routine {
	k := r.routines[p]
	if k == nil {
		if r.routines == nil || len(r.routines) == maxRoutines {
			r.routines = map[purpose]*routine{}
		}
		k = newRoutine(p, len(r.args))
		r.routines[p] = k
	}
	return k
}

// Serve implements simt.Services, for r's routines.
func (r *Reader) Serve(call *simt.Call) error {
	switch call.Instr.Name {
	case argumentsService:
		copy(call.Results, r.args)
	case resultsService:
		for i := range r.out {
			simt.Merge(&r.out[i], &call.Args[i], r.mask)
		}
		call.Block.Launch.Stop.Store(1)
	case fetchService:
		r.fetch(call)
	case logarithmService:
		for lane := range simt.EachLane(r.mask) {
			longer := max(math.Float64frombits(call.Args[0][lane]), math.Float64frombits(call.Args[1][lane]))
			call.Results[0][lane] = math.Float64bits(math.Log2(longer) / 2)
		}
	}
	return nil
}

// fetch reads the texels that no load can, or that must be reported.
func (r *Reader) fetch(call *simt.Call) {
	whole := &r.Texture.Image
	m, level, size := *whole, uint64(0), whole.Format.Size()
	for lane := range simt.EachLane(call.Mask & r.mask) {
		if call.Args[0][lane] == 0 {
			continue
		}
		if n := call.Args[1][lane]; n != level {
			m, level = whole.Level(uint32(n)), n
		}
		var at [3]uint64
		for axis := range call.Args[3:] {
			at[axis] = call.Args[3+axis][lane]
		}
		x, y, within := at[0], at[1], 0
		if m.Format.Type.IsCompressed() {
			x, y, within = x/blockSide, y/blockSide, int(y%blockSide*blockSide+x%blockSide)
		}
		address := m.Row(y, at[2]+call.Args[2][lane]) + x*size
		if r.fetched[lane] = append(r.fetched[lane], address); !r.holds(address, size) {
			continue
		}
		var stored [16]byte
		if copy(stored[:size], r.Memory[address-whole.Address:]); m.Format.Type.IsCompressed() {
			texel := m.Format.decompress(stored[:], within)
			copy(stored[:], bytesOf(&texel))
		}
		for i := range call.Results {
			call.Results[i][lane] = uint64(binary.LittleEndian.Uint32(stored[4*i:]))
		}
	}
}

func (r *Reader) holds(address, size uint64) bool {
	return address-r.Texture.Image.Address+size <= uint64(len(r.Memory))
}

// report tells of what has been fetched, as far as the first lane with a stray texel.
func (r *Reader) report() (err error) {
	size := r.Texture.Image.Format.Size()
	for lane := range simt.EachLane(r.mask) {
		addresses := r.fetched[lane]
		if r.fetched[lane] = addresses[:0]; err != nil {
			continue
		}
		for _, address := range addresses {
			if !r.holds(address, size) {
				err = &StrayError{lane, address}
			} else if r.Touched != nil {
				r.Touched(address, size, false)
			}
		}
	}
	return err
}
