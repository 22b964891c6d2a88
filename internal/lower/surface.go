package lower

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/ptx"
	"github.com/heddle-gpu/heddle/internal/texture"
)

// A service finds where an unformatted access to a surface lands, and the access is then an ordinary one.

var boundaries = map[string]texture.Boundary{"trap": texture.Traps, "clamp": texture.Clamps, "zero": texture.Skips}

// surfacePoint is a surface and a place in it.
type surfacePoint struct {
	boundary            texture.Boundary
	handle, x, y, slice ir.Value
}

func (c *context) takeSurfacePoint(operand int) surfacePoint {
	g := geometries[c.need("1d", "2d", "3d", "a1d", "a2d")]
	inside, _ := c.bracketed(operand, 2, 2)
	layer, axes := c.coordinates(inside[1], g, ptx.S32)
	axes = append(axes, c.b32(0))
	p := surfacePoint{handle: c.value(inside[0], ptx.U64), x: axes[0], y: axes[1], slice: layer}
	if g.axes == 3 {
		p.slice = axes[2]
	}
	p.boundary, _ = takeFrom(c, boundaries)
	c.takeAny("ca", "cg", "cs", "cv", "wb", "wt")
	return p
}

// inSurface emits access for the size bytes at p, whose x counts units of some bytes, unless it is to be skipped.
// signed is nonzero if the surface holds signed integers. texture.Inliner relies on the form of the test.
func (c *context) inSurface(p surfacePoint, unit, size uint64, access func(at location, signed ir.Value)) {
	args := []ir.Value{p.handle, c.with(ir.Mul, c.Op(ir.SExt, p.x), unit), p.y, p.slice, c.b32(uint32(size))}
	found := c.imageService(texture.AddressService, uint32(p.boundary), args, ir.B64, ir.B32)
	c.If(c.with(ir.Ne, found[0], 0), func() { access(location{found[0], ir.Access{Space: ir.Global}}, found[1]) })
}

func (c *context) takeSurfaceData(operand int) ([]ptx.Operand, ptx.Type) {
	n, t := c.takeVector(), c.takeType(ptx.B8, ptx.B16, ptx.B32, ptx.B64)
	if uint64(n)*t.Size() > texture.RowAlignment || n > maxElements {
		c.fail("the vector is too long")
	}
	return c.elements(c.operand(operand), n), t
}

func (c *context) suld() {
	c.need("b")
	elements, t := c.takeSurfaceData(0)
	values := make([]ir.Value, len(elements))
	for i := range values {
		values[i] = c.Op(ir.Move, c.Const(irType(t), 0))
	}
	c.inSurface(c.takeSurfacePoint(1), 1, uint64(len(values))*t.Size(), func(at location, _ ir.Value) {
		for i, v := range c.load(at, t.Size(), len(values)) {
			c.Move(values[i], v)
		}
	})
	c.assignAll(elements, t, values)
}

func (c *context) sust() {
	elements, t := c.takeSurfaceData(1)
	p, values := c.takeSurfacePoint(0), c.valuesOf(elements, t)
	if c.need("b", "p") == "b" {
		c.inSurface(p, 1, uint64(len(values))*t.Size(), func(at location, _ ir.Value) { c.store(at, t.Size(), values...) })
		return
	}
	if t != ptx.B32 {
		c.fail("a formatted store takes .b32 components")
	}
	for len(values) < len(texture.Texel{}) {
		values = append(values, c.b32(0))
	}
	c.imageService(texture.StoreService, uint32(p.boundary), append([]ir.Value{p.handle, p.x, p.y, p.slice}, values...))
}

func (c *context) sured() {
	operation, t := c.need("add", "min", "max", "and", "or"), c.takeType(ptx.U32, ptx.S32, ptx.B32, ptx.U64, ptx.S64, ptx.B64)
	value, unit := c.readBits(1, t), uint64(1)
	if c.need("b", "p") == "p" {
		unit = t.Size()
	}
	c.inSurface(c.takeSurfacePoint(0), unit, t.Size(), func(at location, signed ir.Value) {
		at.Order, at.Scope = ir.Relaxed, ir.DeviceScope
		ifSigned, signMatters := signedCombines[operation]
		if !signMatters || t.Class() != ptx.Untyped {
			c.atomic(at, integerCombine(operation, t), nil, value)
			return
		}
		c.If(c.with(ir.Ne, signed, 0), func() { c.atomic(at, ifSigned, nil, value) })
		c.If(c.with(ir.Eq, signed, 0), func() { c.atomic(at, combines[operation], nil, value) })
	})
}
