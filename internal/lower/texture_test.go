package lower_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle"
	"github.com/heddle-gpu/heddle/internal/lower/lowertest"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/texture"
)

// imageVariables declares a handle, and texels for it that count up from 0 through a packed image of 32-bit ones.
func imageVariables(name string, kind texture.Kind, t texture.Type, m texture.Image, s texture.Sampler) string {
	m.Format, m.Depth, m.Layers, m.Levels = texture.Format{Type: t, Channels: 1}, max(m.Depth, 1), max(m.Layers, 1), max(m.Levels, 1)
	pitch := m.RowPitch
	m.Pack()
	var texels, words []string
	for i := range uint32(m.Size() / 4) {
		texels = append(texels, fmt.Sprint(map[bool]uint32{true: math.Float32bits(float32(i)), false: i}[t == texture.F32]))
	}
	m.RowPitch = max(m.RowPitch, pitch)
	d := texture.Descriptor{Kind: kind, DataType: 0x10de, Image: m, Sampler: s}
	for b := d.Bytes(); len(b) > 0; b = b[8:] {
		words = append(words, fmt.Sprintf("%#x", binary.LittleEndian.Uint64(b)))
	}
	words[1] = name + "_texels" // the image's address
	return fmt.Sprintf(".global .align 16 .b32 %s_texels[] = {%s};\n.global .u64 %[1]s[] = {%[3]s};\n",
		name, strings.Join(texels, ","), strings.Join(words, ","))
}

func imageBatch() lowertest.Batch {
	floatTexture := func(name string, m texture.Image, options texture.Options) string {
		clamp := [3]texture.AddressMode{texture.Clamp, texture.Clamp, texture.Border}
		return imageVariables(name, texture.TextureKind, texture.F32, m, texture.Sampler{Modes: clamp, Options: options, MaxLevel: 9})
	}
	surface := func(name string, t texture.Type, m texture.Image) string {
		return imageVariables(name, texture.SurfaceKind, t, m, texture.Sampler{})
	}
	return lowertest.Batch{Declarations: ".global .texref unbound;\n" +
		".global .samplerref bordered = {addr_mode_0 = clamp_to_border, filter_mode = linear};\n" +
		floatTexture("plane", texture.Image{Width: 4, Height: 4}, 0) +
		floatTexture("stray", texture.Image{Width: 4, Height: 4, RowPitch: 1 << 36}, 0) +
		floatTexture("smooth", texture.Image{Width: 4, Height: 4}, texture.FilterTexels) +
		floatTexture("volume", texture.Image{Width: 4, Height: 2, Depth: 3}, 0) +
		floatTexture("layers", texture.Image{Width: 4, Height: 4, Layers: 12, Shape: texture.Layered | texture.Cubemap}, 0) +
		floatTexture("chain", texture.Image{Width: 8, Height: 2, Levels: 2, Shape: texture.Mipmapped}, texture.NormalizedCoordinates) +
		surface("sheet", texture.U32, texture.Image{Width: 4, Height: 2, Layers: 2, Shape: texture.Layered}) +
		surface("canvas", texture.S32, texture.Image{Width: 8, Height: 32, Depth: 2}) +
		".global .u64 handles[] = {plane, volume};\n"}
}

// texel expects an instruction, with D for its destination, to give floats from its first result on.
func texel(code string, want ...float32) lowertest.Case {
	results := []string{"%x32", "%y32", "%z32", "%w32"}[:len(want)]
	results = append(results, "r1", "r2", "r3")[:4]
	var words []uint64
	for _, x := range want {
		words = append(words, uint64(math.Float32bits(x)))
	}
	return gives(".reg .b32 r<4>;"+strings.Replace(code, "D", "{"+strings.Join(results, ", ")+"}", 1), words...)
}

func TestTextureLookups(t *testing.T) {
	imageBatch().Check(t,
		texel("tex.1d.v4.f32.s32 D, [plane, {2}];", 2, 0, 0, 1),
		texel("tex.1d.v4.f32.f32 D, plane, {3.5, 0.0, 0.0, 0.0};", 3),
		texel("tex.base.2d.v4.f32.f32 D, [smooth, {1.75, 2.0}];", 7.25),
		texel("tex.2d.v4.f32.f32 D, [plane, {1.0, 1.0}], {-1, 7};", 12),
		texel("tex.2d.v4.f32.f32 D, [smooth, {1.75, 0.5}], 1.5;", 0.25),
		texel("tex.2d.v4.f32.f32 D, [plane, bordered, {4.0, 0.5}];", 1.5),
		texel("tex.3d.v4.f32.f32 D, [volume, {1.0, 1.0, 2.0, 9.0}];", 21),
		texel("tex.3d.v4.f32.s32 D, [volume, {1, 1, 3, 0}];", 0),
		texel("tex.a1d.v4.f32.f32 D, [layers, {2, 3.0}];", 35),
		texel("tex.a2d.v4.f32.f32 D, [layers, {99, 1.0, 2.0, 0.0}];", 185),
		texel("tex.cube.v4.f32.f32 D, [layers, {0.1, 1.0, -0.6, 0.0}];", 34),
		texel("tex.acube.v4.f32.f32 D, [layers, {1, 0.1, 1.0, -0.6}];", 130),
		texel("tex.a2dms.v4.f32.s32 D, [layers, {1, 0, 2, 3}];", 30),
		texel("tex.level.2d.v4.f32.f32 D, [chain, {0.5, 0.5}], 1.0;", 18),
		texel("tex.level.2d.v4.f32.s32 D, [chain, {1, 0}], 1, {2, 0};", 19),
		texel("tex.grad.2d.v4.f32.f32 D, [chain, {0.5, 0.5}], {0.125, 0.0}, {0.0, 0.5};", 12),
		texel("tex.grad.2d.v4.f32.f32 D, [chain, {0.5, 0.5}], {0.125, 0.0}, {0.0, 1.0};", 18),
		texel("tld4.r.2d.v4.f32.f32 D, [plane, {2.0, 1.0}], {1, 1};", 10, 11, 7, 6),
		texel("tld4.a.a2d.v4.f32.f32 D, [layers, {1, 2.0, 1.0, 0.0}];", 1, 1, 1, 1),
		texel("tld4.r.2d.v4.f32.f32 D, [plane, {2.0, 1.0}], 5.0;", 1, 1, 0, 0),
		gives("tex.2d.v2.f16x2.f32 {%x32, %y32}|%zp, [plane, {2.0, 0.0}];", 0x4000, 0x3c000000, 1),
		gives("tex.2d.v4.f16.f32 {%x16, %y16, %z16, %w16}, [plane, {3.0, 0.0}];", 0x4200, 0, 0, 0x3c00),
		gives("txq.width.b32 %x32, [chain]; txq.level.width.b32 %y32, [chain], 1; txq.num_mipmap_levels.b32 %z32, [chain];"+
			"txq.depth.b32 %w32, [volume];", 8, 4, 2, 3),
		gives("txq.addr_mode_0.b32 %x32, [bordered]; txq.addr_mode_0.b32 %y32, [plane]; txq.filter_mode.b32 %z32, [smooth];"+
			"txq.channel_data_type.b32 %w32, [plane];", 4, 3, 1, 0x10de),
		gives(".reg .b64 h; mov.u64 h, unbound; istypep.texref %xp, h; istypep.surfref %yp, h; istypep.texref %zp, 12345;", 1, 0, 0),
		lowertest.Case{
			Name: "lanes with different textures, some outside them",
			Code: `.reg .b64 h, other; .reg .b32 r<4>; mov.u64 h, plane; mov.u64 other, volume; selp.b64 h, h, other, %ap;
				tex.2d.v4.f32.s32 {r0, r1, r2, r3}, [h, {%b32, 3}]; cvt.rni.u32.f32 %x32, r0;
				tex.2d.v4.f32.s32 {r0, r1, r2, r3}, [other, {%b32, 1}]; cvt.rni.u32.f32 %y32, r0;`,
			Inputs: []lowertest.Row{{0, 1}, {1, 2}, {1, 9}, {0, 9}, {0, 0}},
			Want: func(_ int, in lowertest.Row) lowertest.Row {
				return lowertest.Row{4 + 8*in[0] + min(in[1], 3), 4 + min(in[1], 3)}
			},
		},
		lowertest.Case{
			Name: "handles in memory, in a loop that a texel ends",
			Code: `.reg .b64 h; .reg .b32 i, r<4>; .reg .pred more; mov.u64 h, handles; mad.lo.u64 h, %a, 8, h; ld.global.u64 h, [h];
				mov.b32 i, 0; again: tex.2d.v4.f32.s32 {r0, r1, r2, r3}, [h, {%b32, i}]; add.s32 i, i, 1;
				setp.lt.f32 more, r0, 4.0; @more bra again; cvt.rni.u32.f32 %x32, r0; tex.2d.v4.f32.s32 {r0, r1, r2, r3}, [h, {0, 3}];
				cvt.rni.u32.f32 %y32, r0;`,
			Inputs: []lowertest.Row{{0, 1}, {1, 2}, {1, 3}, {0, 0}},
			Want:   func(_ int, in lowertest.Row) lowertest.Row { return lowertest.Row{4 + in[1], 12 - 8*in[0]} },
		},
	)
}

func TestSurfaceAccesses(t *testing.T) {
	imageBatch().Check(t,
		gives("suld.b.a2d.v2.b32.trap {%x32, %y32}, [sheet, {1, 8, 1, 0}]; suld.b.1d.cg.b8.trap %z16, [sheet, {12}];", 14, 15, 3),
		gives("suld.b.2d.b32.zero %x32, [sheet, {16, 1}]; suld.b.2d.b32.zero %y32, [sheet, {4, -1}];"+
			"suld.b.2d.b64.clamp %z, [sheet, {64, 5}]; suld.b.a1d.b32.clamp %w32, [sheet, {-1, -8}];", 0, 0, 7<<32|6, 8),
		gives("sust.b.3d.v4.b8.trap [canvas, {0, %t, 1, 0}], {1, 2, 3, 4}; sust.b.3d.b32.zero [canvas, {32, %t, 1, 0}], 9;"+
			"sust.b.3d.b32.clamp [canvas, {99, %t, 9, 0}], 7; bar.sync 0;"+
			"suld.b.3d.b32.trap %x32, [canvas, {0, %t, 1, 0}]; suld.b.3d.b32.trap %y32, [canvas, {28, %t, 1, 0}];", 0x04030201, 7),
		gives("sust.p.2d.v2.b32.trap [canvas, {1, %t}], {-5, 8}; suld.b.2d.b32.trap %x32, [canvas, {4, %t}];", 0xfffffffb),
		gives("sured.b.add.1d.u32.trap [canvas, {8}], %t; sured.p.min.1d.b32.trap [canvas, {3}], -2; sured.p.max.1d.b32.trap [sheet, {0}], -2;"+
			"bar.sync 0; suld.b.1d.v2.b32.trap {%x32, %y32}, [canvas, {8}]; suld.b.1d.b32.trap %z32, [sheet, {0}];", 498, 0xfffffffe, 0xfffffffe),
		gives("suq.width.b32 %x32, [canvas]; suq.height.b32 %y32, [canvas]; suq.array_size.b32 %z32, [sheet];"+
			"suq.memory_layout.b32 %w32, [sheet];", 8, 32, 2, 0),
		// Odd lanes have a surface whose rows are twice as long.
		gives(".reg .b64 h, g; .reg .b32 odd; .reg .pred is; and.b32 odd, %t, 1; setp.eq.u32 is, odd, 1;"+
			"mov.u64 h, sheet; mov.u64 g, canvas; selp.b64 h, g, h, is;"+
			"suld.b.2d.b32.trap %x32, [h, {0, 1}]; suld.b.2d.b32.clamp %y32, [h, {996, 1}]; shr.u32 %x32, %x32, odd; shr.u32 %y32, %y32, odd;"+
			"add.u32 %z32, odd, 70; sust.p.2d.b32.trap [h, {1, 1}], %z32; bar.sync 0;"+
			"suld.b.2d.b32.trap %z32, [sheet, {4, 1}]; suld.b.2d.b32.trap %w32, [canvas, {4, 1}];", 4, 7, 70, 71),
	)
}

func TestImageFaults(t *testing.T) {
	const lookUp = "tex.1d.v4.f32.s32 {%x32, %y32, %z32, %w32}, "
	for code, want := range map[string]simt.FaultKind{
		lookUp + "[%a, {0}];":                                 simt.IllegalAddress,
		lookUp + "[%mem, {0}];":                               simt.IllegalAddress,
		lookUp + "[unbound, {0}];":                            simt.IllegalAddress,
		lookUp + "[sheet, {0}];":                              simt.IllegalAddress,
		"tex.2d.v4.f32.s32 {%x32, _, _, _}, [stray, {0, 1}];": simt.IllegalAddress,
		"sust.p.2d.b32.trap [sheet, {4, 0}], 0;":              simt.IllegalAddress,
		"suld.b.2d.b32.trap %x32, [sheet, {0, 2}];":           simt.IllegalAddress,
		"sust.b.1d.b32.clamp [sheet, {2}], 0;":                simt.Misaligned,
	} {
		for _, engine := range lowertest.Engines {
			_, err := imageBatch().Launch(t, engine, io.Discard, lowertest.Case{Code: code, Inputs: []lowertest.Row{{}}})
			if fault, ok := errors.AsType[*heddle.Fault](err); !ok || fault.Kind != want {
				t.Errorf("%s: %s gives %v, want %v", engine, code, err, want)
			}
		}
	}
}

func TestHandlesInParameters(t *testing.T) {
	d, err := heddle.Open(heddle.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = d.Close() }()
	m, err := d.Load(lowertest.Header + imageBatch().Declarations + `.entry k(.param .texref t, .param .u64 .ptr .surfref s) {
		.reg .b32 r<4>; .reg .b64 h; ld.param.u64 h, [s];
		tex.1d.v4.f32.f32 {r0, r1, r2, r3}, [t, {2.0}]; sust.b.1d.b32.trap [h, {0}], r0; }`)
	if err != nil {
		t.Fatal(err)
	}
	k, noKernel := m.Kernel("k")
	plane, noPlane := heddle.Variable[uint64](m, "plane")
	smooth, noSmooth := heddle.Variable[uint64](m, "smooth")
	chain, noChain := heddle.Variable[uint64](m, "chain")
	sheet, noSheet := heddle.Variable[uint64](m, "sheet")
	texels, noTexels := heddle.Variable[float32](m, "sheet_texels")
	if err := errors.Join(noKernel, noPlane, noSmooth, noChain, noSheet, noTexels); err != nil {
		t.Fatal(err)
	}
	// Each launch must see its own texture, whether or not that has the style of the last.
	for i, image := range []*heddle.Buffer[uint64]{plane, smooth, chain, plane} {
		launched := k.Launch(heddle.Config{Grid: heddle.Dim{X: 1}, Block: heddle.Dim{X: 1}}, image, sheet)
		if got, err := texels.Download(); launched != nil || err != nil || got[0] != []float32{2, 1.5, 7, 2}[i] {
			t.Errorf("launch %d stored %v (%v, %v)", i, got, launched, err)
		}
	}
}
