package lower

import (
	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/ptx"
	"github.com/heddle-gpu/heddle/internal/texture"
)

var textureInstructions = table{
	"tex": (*context).tex, "tld4": (*context).tld4, "txq": (*context).txq, "istypep": (*context).istypep,
	"suld": (*context).suld, "sust": (*context).sust, "sured": (*context).sured, "suq": (*context).suq,
}

// geometry is what a vector of coordinates holds: any layer, any sample's number, and then the axes.
type geometry struct {
	axes                       int
	layered, cube, multisample bool
}

var geometries = map[string]geometry{
	"1d": {axes: 1}, "2d": {axes: 2}, "3d": {axes: 3},
	"a1d": {axes: 1, layered: true}, "a2d": {axes: 2, layered: true},
	"cube": {axes: 3, cube: true}, "acube": {axes: 3, cube: true, layered: true},
	"2dms": {axes: 2, multisample: true}, "a2dms": {axes: 2, multisample: true, layered: true},
}

// leading reads the first n elements of o. A vector may be padded.
func (c *context) leading(o ptx.Operand, n int, t ptx.Type) []ir.Value {
	return c.valuesOf(c.elements(o, max(vectorLength(o), n))[:n], t)
}

// coordinates reads a vector of a geometry. The layer is 0 without one. Every image has one sample.
func (c *context) coordinates(o ptx.Operand, g geometry, t ptx.Type) (layer ir.Value, axes []ir.Value) {
	first := 0
	if layer = c.b32(0); g.layered {
		layer, first = c.leading(o, 1, ptx.U32)[0], 1
	}
	if g.multisample {
		first++
	}
	return layer, c.valuesOf(c.elements(o, max(vectorLength(o), first+g.axes))[first:first+g.axes], t)
}

// bracketed returns what operand i has in brackets, and the number of the next operand.
// Old PTX leaves the brackets out, around the fewest elements.
func (c *context) bracketed(i, fewest, most int) (elements []ptx.Operand, next int) {
	if o := c.operand(i); o.Kind == ptx.Address {
		if len(o.Elements) < fewest || len(o.Elements) > most {
			c.fail("operand %d has %d parts in its brackets", i+1, len(o.Elements))
		}
		return o.Elements, i + 1
	}
	for j := range fewest {
		elements = append(elements, c.operand(i+j))
	}
	return elements, i + fewest
}

// lookup is the operation that a tex or a tld4 becomes.
type lookup struct {
	geometry
	form texture.Form
	args []ir.Value
	next int // the operand
}

func (l *lookup) add(part texture.Form, args ...ir.Value) {
	l.form, l.args = l.form|part, append(l.args, args...)
}

// beginLookup reads the handles, and the coordinates of type t.
func (c *context) beginLookup(t ptx.Type, allowed ...string) *lookup {
	l := &lookup{geometry: geometries[c.need(allowed...)]}
	var inside []ptx.Operand
	inside, l.next = c.bracketed(1, 2, 3)
	l.add(texture.Form(l.axes), c.value(inside[0], ptx.U64))
	if len(inside) == 3 {
		l.add(texture.WithSampler, c.value(inside[1], ptx.U64))
	}
	layer, axes := c.coordinates(inside[len(inside)-1], l.geometry, t)
	if l.layered {
		l.add(texture.WithLayer, layer)
	}
	switch {
	case l.cube && t != ptx.F32, l.multisample && t != ptx.S32:
		c.fail("this geometry cannot have .%s coordinates", t)
	case l.cube:
		l.add(texture.WithDirection)
	case t == ptx.S32:
		l.add(texture.WithWholeCoordinates)
	}
	l.add(0, axes...)
	return l
}

func (c *context) nextOperand(l *lookup) ptx.Operand {
	l.next++
	return c.operand(l.next - 1)
}

// finishLookup reads any offset and any value to compare with. It returns the destination and the four results.
func (c *context) finishLookup(l *lookup) (ptx.Operand, []ir.Value) {
	if l.next < c.operandCount() && !l.cube {
		if o := c.in.Operands[l.next]; o.Kind == ptx.Vector || vectorLength(o) > 1 {
			l.add(texture.WithOffset, c.leading(c.nextOperand(l), l.axes, ptx.S32)...)
		}
	}
	if l.next < c.operandCount() {
		l.add(texture.WithCompare, c.value(c.nextOperand(l), ptx.F32))
	}
	destination, resident := c.pair(0)
	c.assignBits(resident, ptx.Pred, c.truth(true)) // no image is sparse
	return destination, c.imageService(texture.SampleService, uint32(l.form), l.args, ir.B32, ir.B32, ir.B32, ir.B32)
}

func (c *context) imageService(name string, aux uint32, args []ir.Value, types ...ir.Type) (results []ir.Value) {
	for _, t := range types {
		results = append(results, c.Register(t))
	}
	c.Emit(ir.Instr{Op: ir.Service, Name: name, Aux: aux, Dst: append([]ir.Value(nil), results...), Args: args})
	return results
}

func (c *context) tex() {
	n, result, t := c.takeVector(), c.takeType(ptx.U32, ptx.S32, ptx.F32, ptx.F16, ptx.F16x2), c.takeType(ptx.S32, ptx.F32)
	l := c.beginLookup(t, "1d", "2d", "3d", "a1d", "a2d", "cube", "acube", "2dms", "a2dms")
	switch c.takeAny("base", "level", "grad") {
	case "level":
		level := c.value(c.nextOperand(l), t)
		if t == ptx.S32 {
			level = c.Convert(ir.SToF, ir.B32, level)
		}
		l.add(texture.WithLevel, level)
	case "grad":
		for range 2 {
			l.add(texture.WithGradients, c.leading(c.nextOperand(l), l.axes, ptx.F32)...)
		}
	}
	destination, values := c.finishLookup(l)
	if result == ptx.F16 || result == ptx.F16x2 {
		for i, v := range values {
			values[i] = c.Op(ir.FToHalf, v)
		}
	}
	if result == ptx.F16x2 {
		values = []ir.Value{c.concatenate(16, values[:2]...), c.concatenate(16, values[2:]...)}
	}
	c.assignTexel(destination, n, result, values)
}

func (c *context) tld4() {
	n, result := c.takeVector(), c.takeType(ptx.U32, ptx.S32, ptx.F32)
	l := c.beginLookup(c.takeType(ptx.F32), "2d", "a2d", "cube", "acube")
	l.add(texture.Gathers | texture.Component*texture.Form(component(c.need("r", "g", "b", "a"))))
	destination, values := c.finishLookup(l)
	c.assignTexel(destination, n, result, values)
}

func (c *context) assignTexel(destination ptx.Operand, n int, t ptx.Type, values []ir.Value) {
	if n != len(values) {
		c.fail("the result has %d elements, not %d", len(values), n)
	}
	c.assignAll(c.elements(destination, n), t, values)
}

// dropUnreadComponents shortens each lookup to the last component that is read. PTX always asks for four.
func dropUnreadComponents(f *ir.Func) {
	read := make([]bool, len(f.Values))
	for in := range f.Instrs() {
		for _, v := range in.Args {
			read[v] = true
		}
	}
	for in := range f.Instrs() {
		for in.Op == ir.Service && in.Name == texture.SampleService && len(in.Dst) > 1 && !read[in.Dst[len(in.Dst)-1]] {
			in.Dst = in.Dst[:len(in.Dst)-1]
		}
	}
}

var properties = map[string]texture.Property{
	"width": texture.Width, "height": texture.Height, "depth": texture.Depth,
	"channel_data_type": texture.DataType, "channel_order": texture.ChannelOrder,
	"array_size": texture.ArraySize, "memory_layout": texture.MemoryLayout,
	"num_mipmap_levels": texture.LevelCount, "num_samples": texture.SampleCount,
	"normalized_coords": texture.IsNormalized, "force_unnormalized_coords": texture.IsUnnormalized,
	"filter_mode": texture.FilterMode,
	"addr_mode_0": texture.AddressMode0, "addr_mode_1": texture.AddressMode1, "addr_mode_2": texture.AddressMode2,
}

func (c *context) txq() {
	if c.take("level") {
		c.query(texture.TextureQueryService, texture.Depth, c.read(2, ptx.U32))
	} else {
		c.query(texture.TextureQueryService, texture.AddressMode2, c.b32(0))
	}
}

func (c *context) suq() { c.query(texture.SurfaceQueryService, texture.MemoryLayout, c.b32(0)) }

// query lowers a question about one of the properties up to last.
func (c *context) query(service string, last texture.Property, level ir.Value) {
	property, found := takeFrom(c, properties)
	if !found || property > last {
		c.unsupported("this query")
	}
	inside, _ := c.bracketed(1, 1, 1)
	args := []ir.Value{c.value(inside[0], ptx.U64), level}
	c.write(0, c.takeType(ptx.B32), c.imageService(service, uint32(property), args, ir.B32)[0])
}

func (c *context) istypep() {
	kind := handleKinds[c.takeType(ptx.TexRef, ptx.SamplerRef, ptx.SurfRef)]
	found := c.imageService("handleKind", 0, []ir.Value{c.read(1, ptx.U64)}, ir.B32)[0]
	c.write(0, ptx.Pred, c.with(ir.Eq, found, uint64(kind)))
}

var (
	handleKinds = map[ptx.Type]texture.Kind{
		ptx.TexRef: texture.TextureKind, ptx.SamplerRef: texture.SamplerKind, ptx.SurfRef: texture.SurfaceKind,
	}
	addressModes = map[string]texture.AddressMode{"wrap": texture.Wrap, "mirror": texture.Mirror, "clamp_to_border": texture.Border}
	// samplerOptions has the options by the field and the value of an initialiser.
	samplerOptions = map[[2]string]texture.Options{
		{"filter_mode", "linear"}: texture.FilterTexels, {"normalized_coords", "1"}: texture.NormalizedCoordinates,
		{"force_unnormalized_coords", "1"}: texture.Unnormalized,
	}
)

// holdDescriptor makes a .texref, a .samplerref or a .surfref a descriptor, whose address is its handle.
// One that needs an image cannot be used until the host has written that.
func (v *Variable) holdDescriptor() {
	d := &texture.Descriptor{Kind: handleKinds[v.Declaration.Type]}
	for axis, field := range [...]string{"addr_mode_0", "addr_mode_1", "addr_mode_2"} {
		d.Sampler.Modes[axis] = texture.Clamp
		if mode, ok := addressModes[v.Declaration.Properties[field]]; ok {
			d.Sampler.Modes[axis] = mode
		}
	}
	for field, value := range v.Declaration.Properties {
		d.Sampler.Options |= samplerOptions[[2]string{field, value}]
	}
	v.Size, v.Data = texture.DescriptorSize, []ptx.Chunk{{Bytes: d.Bytes()}}
}
