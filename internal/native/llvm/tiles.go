package llvm

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/native/ssa"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Tiles pass from helper to helper in the exchange. The kernel loads each one too, but LLVM drops the loads that
// nothing uses, so a kernel of matrix instructions is mostly calls, and quick to compile.

// The exchange has the sums that have no home, then tiles, and then panels.
const (
	maxSums   = 2 * ir.MaxTiles * ir.MaxTiles
	maxTiles  = 2 * ir.MaxTiles * ir.MaxSteps * ir.MaxSteps
	panelSize = maxTiles/2 + 5 // with some to spare, or every panel would want the same sets of the cache
	maxPanels = 16             // a warp that computes 64 by 64 sums uses 12 for each step
)

// tileHelper is helper for a body that depends only on its key and on how many arguments it has, and so need not be
// written again. It saves no vector registers: such helpers come many in a row, and their caller keeps little there.
func (w *function) tileHelper(key []any, args []operand, body func(h *function, params []operand)) {
	id := fmt.Sprintln(len(args), key)
	if w.byKey[id] == "" {
		w.byKey[id] = w.defineHelper("ccc", args, body)
	}
	w.do("call %s(ptr %%ctx, %s)", w.byKey[id], list(args))
}

// shelved is what the exchange holds. It is lost when another warp runs or the host is called, and at a block's end.
type shelved struct {
	tiles  shelf[*ssa.Value]
	panels shelf[panel]
}

// shelf lists what is in some numbered places, with the latest to be used last.
type shelf[T any] []placed[T]

type placed[T any] struct {
	item  T
	place int
}

// find returns the place of an item. If that is fresh, the item has yet to be put there.
func (s *shelf[T]) find(item T, same func(T) bool, room int) (place int, fresh bool) {
	i := slices.IndexFunc(*s, func(p placed[T]) bool { return same(p.item) })
	if place, fresh = len(*s), i < 0; !fresh || len(*s) == room {
		i = max(i, 0)
		place = (*s)[i].place
		*s = slices.Delete(*s, i, i+1)
	}
	*s = append(*s, placed[T]{item, place})
	return place, fresh
}

// area returns the offset of n values in the exchange. LLVM would keep addresses in spill slots, but not constants.
func (g *generator) area(first, n int) operand {
	g.exchange = max(g.exchange, first+n)
	return long(int64(first) * vectorSize)
}

// inExchange returns the address that an offset stands for.
func (w *function) inExchange(offset operand) operand {
	return w.offset(w.getPointer(w.ctx("Exchange")), offset)
}

// placeFor returns where a tile goes in the exchange. The Result of a Load goes by the name of that Load.
func (g *generator) placeFor(v *ssa.Value) (offset operand, fresh bool) {
	if v.Op == ssa.Result && v.Args[0].Op == ir.Load && v.Args[0].Address.Rows != nil {
		v = v.Args[0]
	}
	place, fresh := g.tiles.find(v, func(other *ssa.Value) bool { return other == v }, maxTiles)
	return g.area(maxSums+place, 1), fresh
}

// inMemory returns where a copy of v is.
func (g *generator) inMemory(v *ssa.Value) operand {
	offset, fresh := g.placeFor(v)
	if fresh {
		g.store(g.vector(v), g.inExchange(offset))
	}
	return offset
}

// withMask adds the mask of v to the arguments of a helper, unless it is every lane.
func (g *generator) withMask(mask *ssa.Value, args ...operand) []operand {
	if mask.IsConst(math.MaxUint32) {
		return args
	}
	return append(args, g.use(mask))
}

// maskAt returns the mask that withMask put after n parameters.
func maskAt(params []operand, n int) operand {
	if len(params) > n {
		return params[n]
	}
	return word(math.MaxUint32)
}

func (g *generator) transposeTile(v *ssa.Value) operand {
	from := g.inMemory(v.Args[0])
	to, _ := g.placeFor(v)
	g.tileHelper([]any{v.Op, v.Aux}, g.withMask(v.Mask, from, to), func(h *function, params []operand) {
		depth := ir.TileWords * 32 / int(v.Aux)
		all := kind{integer(uint(v.Aux)), ir.TileRows * depth}
		tile := h.define(all, "bitcast %s to %s", h.onlyIn(maskAt(params, 2), h.load(g.perLane(i32), h.inExchange(params[0])), 0), all)
		rows := h.pieces(tile, depth)
		// Each perfect shuffle turns the number of an element by one bit, with an instruction for each row.
		for range bits.TrailingZeros(uint(depth)) {
			old := slices.Clone(rows)
			for row := range rows {
				rows[row] = h.shuffle(old[row/2], old[row/2+ir.TileRows/2], depth, func(i int) int { return i%2*depth + row%2*depth/2 + i/2 })
			}
		}
		h.storeRows(rows, h.inExchange(params[1]))
	})
	return g.load(g.perLane(i32), g.inExchange(to))
}

// storeRows is volatile, or LLVM would store each row by itself, and loads of whole vectors would wait for them.
func (w *function) storeRows(rows []operand, p operand) {
	w.storeAs("volatile", w.concatenate(rows), p)
}

// byRows loads a row at a time, for the lanes that are not active too.
func (a *access) byRows() []operand {
	args := []operand{a.region(), a.with("add", a.use(a.address.Base), uint64(a.address.Offset)), siteOf(a.v.At)}
	key := []any{a.op, a.space, a.size, *a.address.Rows}
	for _, term := range a.address.Terms {
		args, key = append(args, a.inMemory(term.Value)), append(key, term.Value.Type, term.Extend, term.Scale)
	}
	to, _ := a.placeFor(a.v)
	a.noteRunning()
	a.tileHelper(key, a.withMask(a.v.Mask, append(args, to)...), func(h *function, params []operand) {
		r := rowLoad{h, a.memoryOp, a.address}
		hosts, ok := r.locate(params)
		r.ifElse(ok, likely, func() {
			rows := hosts()
			for i, host := range rows {
				rows[i] = r.load(kind{r.element(), simt.WarpSize / len(rows)}, host)
			}
			r.storeRows(rows, r.inExchange(params[len(args)]))
		}, func() {
			r.helper(params, func(h *function, params []operand) { rowLoad{h, a.memoryOp, a.address}.laneByLane(params) })
		})
	})
	return []operand{a.load(a.perLane(a.element()), a.inExchange(to))}
}

// rowLoad writes the helpers of byRows. Their parameters are the region, the base, the site, each term, and the tile.
type rowLoad struct {
	*function
	memoryOp
	address *ssa.Address
}

// starts returns the address of each row.
func (r rowLoad) starts(params []operand) operand {
	rows := r.address.Rows
	k := kind{i64, len(rows.Offsets)}
	sum := r.binary("add", r.broadcast(k, params[1]), constants(k, func(row int) uint64 { return uint64(rows.Offsets[row]) }))
	for i, term := range r.address.Terms {
		value := r.load(r.perLane(integerOf(term.Value.Type)), r.inExchange(params[3+i]))
		value = r.permute(value, k.lanes, func(row int) int { return rows.From[i][row] })
		if term.Extend != ir.Invalid {
			value = r.integerOp(term.Extend, value, value, nil)
		}
		sum = r.binary("add", sum, r.with("mul", value, term.Scale))
	}
	return sum
}

// locate returns whether every row may be loaded, and a function that then gives their host addresses.
func (r rowLoad) locate(params []operand) (hosts func() []operand, ok operand) {
	region, offsets := r.boundsOf(r.space, params[0]), r.address.Rows.Offsets
	rowBytes := int64(simt.WarpSize/len(offsets)) * r.size
	var index func(row int) operand
	if len(r.address.Terms) == 0 && !slices.ContainsFunc(offsets, func(offset int64) bool { return offset%r.size != 0 }) {
		least := slices.Min(offsets)
		first := r.with("add", r.binary("sub", params[1], region.start), uint64(least))
		ok = r.holds(region, params[1], first, slices.Max(offsets)-least+rowBytes, r.size)
		index = func(row int) operand { return r.with("add", first, uint64(offsets[row]-least)) }
	} else {
		starts := r.starts(params)
		indexes, last := r.binary("sub", starts, r.broadcast(starts.kind, region.start)), r.with("sub", region.size, uint64(rowBytes))
		// As in byAddress, a sign shows a row that is outside. So does minus what is left over from aligning it.
		signs := r.binary("or", indexes, r.binary("sub", r.broadcast(starts.kind, last), indexes))
		signs = r.binary("or", signs, r.binary("sub", constant(starts.kind, 0), r.with("and", starts, uint64(r.size-1))))
		bad := r.define(scalar(integer(uint(len(offsets)))), "bitcast %s to i%d", r.test("slt", signs, 0), len(offsets))
		ok = r.binary("and", r.test("eq", bad, 0), r.test("sge", last, 0))
		index = func(row int) operand { return r.laneOf(indexes, word(uint64(row))) }
	}
	return func() (all []operand) {
		for row := range offsets {
			all = append(all, r.offset(region.host, index(row)))
		}
		return all
	}, ok
}

func (r rowLoad) laneByLane(params []operand) {
	starts, n := r.starts(params), 3+len(r.address.Terms)
	length := simt.WarpSize / starts.kind.lanes
	inRow := constants(r.perLane(i64), func(lane int) uint64 { return uint64(int64(lane%length) * r.size) })
	r.store(r.binary("add", r.permute(starts, simt.WarpSize, func(lane int) int { return lane / length }), inRow), r.ctx("Address").address)
	r.checkedLanes(r.memoryOp, params[0], params[2], maskAt(params, n+1), long(0))
	r.store(r.load(r.perLane(r.element()), r.data(0)), r.inExchange(params[n]))
}
