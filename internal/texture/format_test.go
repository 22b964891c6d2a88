package texture

import (
	"bytes"
	"math"
	"testing"
)

func floats(r, g, b, a float32) Texel { return Texel{word(r), word(g), word(b), word(a)} }

// decode looks up the texel numbered within an image of one texel, or of one block.
func decode(t *testing.T, f Format, stored []byte, within uint32) Texel {
	t.Helper()
	m := Image{Width: 1 + within%4, Height: 1 + within/4, Depth: 1, Layers: 1, Levels: 1, Format: f}
	return lookUp(t, newReader(m, Sampler{}, stored), query{form: 2, at: [3]float32{float32(within % 4), float32(within / 4)}})
}

func TestFormatsReadAndWrite(t *testing.T) {
	for _, c := range []struct {
		format Format
		stored string
		texel  Texel
	}{
		{Format{U8, 2, RGBA, Integer}, "\xff\x07", Texel{255, 7, 0, 1}},
		{Format{S16, 1, Intensity, Integer}, "\xfe\xff", Texel{0xfffffffe, 0xfffffffe, 0xfffffffe, 0xfffffffe}},
		{Format{U32, 1, Alpha, Normalized}, "\x05\x00\x00\x80", Texel{0, 0, 0, 0x80000005}},
		{Format{U8, 4, BGRA, Normalized}, "\x00\x33\xff\x66", floats(1, 0.2, 0, 0.4)},
		{Format{U16, 1, Luminance, Normalized}, "\x33\x33", floats(0.2, 0.2, 0.2, 1)},
		{Format{S8, 2, RedAlpha, Normalized}, "\x81\x7f", floats(-1, 0, 0, 1)},
		{Format{F16, 2, RGBA, Integer}, "\x00\xc0\x01\x00", floats(-2, 0x1p-24, 0, 1)},
		{Format{Packed565, 3, RGBA, Integer}, "\xa0\xfa", floats(1, 1.0/3, 0, 1)},
		{Format{Packed1010102, 4, RGBA, Integer}, "\xff\x03\x00\x40", floats(1, 0, 0, 1.0/3)},
	} {
		if got := decode(t, c.format, []byte(c.stored), 0); got != c.texel {
			t.Errorf("%+v reads %q as %#x, want %#x", c.format, c.stored, got, c.texel)
		}
		if got := c.format.Append(nil, c.texel); string(got) != c.stored {
			t.Errorf("%+v stores %#x as %q, want %q", c.format, c.texel, got, c.stored)
		}
	}
}

func TestConversionsSaturate(t *testing.T) {
	got := Format{U8, 4, RGBA, Normalized}.Append(nil, floats(-1, 9, float32(math.NaN()), 0.5))
	got = Format{S8, 2, RGBA, Integer}.Append(got, Texel{300, 0xffff0000})
	if want := []byte{0, 255, 0, 128, 127, 128}; !bytes.Equal(got, want) {
		t.Errorf("stored %v, want %v", got, want)
	}
	if lowest := value(decode(t, Format{S8, 1, RGBA, Normalized}, []byte{128}, 0)); lowest != -1 {
		t.Errorf("-128 is %v", lowest)
	}
}

func TestSRGB(t *testing.T) {
	f := Format{U8, 4, RGBA, SRGB}
	if grey := decode(t, f, []byte{128, 0, 0, 51}, 0); math.Abs(float64(value(grey))-0.2158605) > 1e-6 || grey[3] != word(0.2) {
		t.Errorf("mid grey is %#x", grey)
	}
	for x := range 256 {
		if stored := bytes.Repeat([]byte{byte(x)}, 4); !bytes.Equal(f.Append(nil, decode(t, f, stored, 0)), stored) {
			t.Errorf("%d does not come back", x)
		}
	}
}

func TestCompressedBlocks(t *testing.T) {
	// Texel n makes choice n.
	const redToBlue, blueToRed, choices = "\x00\xf8\x1f\x00\xe4\x00\x00\x00", "\x1f\x00\x00\xf8\xe4\x00\x00\x00", "\x88\xc6\xfa\x00\x00\x00"
	for _, c := range []struct {
		format Format
		block  string
		within uint32
		want   Texel
	}{
		{Format{Type: BC1, Channels: 4}, redToBlue, 1, floats(0, 0, 1, 1)},
		{Format{Type: BC1, Channels: 4}, redToBlue, 2, floats(2.0/3, 0, 1.0/3, 1)},
		{Format{Type: BC1, Channels: 4}, blueToRed, 2, floats(0.5, 0, 0.5, 1)},
		{Format{Type: BC1, Channels: 4}, blueToRed, 3, floats(0, 0, 0, 0)},
		{Format{Type: BC2, Channels: 4}, "\x00\x30\x00\x00\x00\x00\x00\x00" + blueToRed, 3, floats(2.0/3, 0, 1.0/3, 0.2)},
		{Format{Type: BC3, Channels: 4}, "\xff\x00" + choices + redToBlue, 3, floats(1.0/3, 0, 2.0/3, 5.0/7)},
		{Format{Type: BC4, Channels: 1}, "\x00\xff" + choices, 5, floats(0.8, 0, 0, 1)},
		{Format{Type: BC4Signed, Channels: 1}, "\x00\x10" + choices, 6, floats(-1, 0, 0, 1)},
		{Format{Type: BC5Signed, Channels: 2}, "\x00\x10" + choices + "\x7f\x80" + choices, 7, floats(1, -5.0/7, 0, 1)},
	} {
		if got := decode(t, c.format, []byte(c.block), c.within); got != c.want {
			t.Errorf("texel %d of %+v is %#x, want %#x", c.within, c.format, got, c.want)
		}
	}
}
