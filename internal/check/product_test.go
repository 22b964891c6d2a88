package check_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/check/finding"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// holedProduct fills A, B and C, all 16 by 16 halves by row, but for one element. It then branches on one of the result.
const holedProduct = `.version 7.0 .target sm_70 .address_size 64
.entry k() {
	.reg .pred %%p; .reg .b32 %%i, %%at, %%a<8>, %%b<8>, %%c<4>, %%d<8>; .shared .align 32 .b8 m[2560];
	mov.u32 %%i, %%tid.x;
	fill: setp.ne.u32 %%p, %%i, %d; mov.u32 %%at, m; mad.lo.u32 %%at, %%i, 2, %%at; @%%p st.shared.u16 [%%at], 0x3c00;
	add.u32 %%i, %%i, 32; setp.lt.u32 %%p, %%i, 768; @%%p bra fill;
	wmma.load.a.sync.aligned.row.m16n16k16.shared.f16 {%%a0, %%a1, %%a2, %%a3, %%a4, %%a5, %%a6, %%a7}, [m];
	wmma.load.b.sync.aligned.row.m16n16k16.shared.f16 {%%b0, %%b1, %%b2, %%b3, %%b4, %%b5, %%b6, %%b7}, [m+512];
	wmma.load.c.sync.aligned.row.m16n16k16.shared.f16 {%%c0, %%c1, %%c2, %%c3}, [m+1024];
	wmma.mma.sync.aligned.row.row.m16n16k16.f32.f16 {%%d0, %%d1, %%d2, %%d3, %%d4, %%d5, %%d6, %%d7},
		{%%a0, %%a1, %%a2, %%a3, %%a4, %%a5, %%a6, %%a7},
		{%%b0, %%b1, %%b2, %%b3, %%b4, %%b5, %%b6, %%b7}, {%%c0, %%c1, %%c2, %%c3};
	wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 [m+1536], {%%d0, %%d1, %%d2, %%d3, %%d4, %%d5, %%d6, %%d7};
	ld.shared.u32 %%i, [m+%d]; setp.eq.u32 %%p, %%i, 0; @%%p trap;
}`

func TestOnlyTheSumsOfAnUninitialisedElementAreUndefined(t *testing.T) {
	const a, b, c, row, column = 0, 256, 512, 11, 5
	for hole, spoils := range map[int]bool{
		a + row*16 + 9: true, a + (row-1)*16 + 9: false, a + (row-8)*16 + column: false,
		b + 3*16 + column: true, b + 3*16 + column - 1: false, b + 3*16 + column + 8: false, b + column*16 + 3: false,
		c + row*16 + column: true, c + row*16 + column - 1: false,
	} {
		var found []finding.Kind
		system := must(device.Open(device.Options{Log: io.Discard, Check: &check.Options{Publish: func(all []*finding.Finding) error {
			found = nil
			for _, f := range all {
				found = append(found, f.Kind)
			}
			return nil
		}}}))
		d, text := system.Devices()[0], fmt.Sprintf(holedProduct, hole, 1536+4*(row*16+column))
		must(0, d.LegacyQueue().Run(device.Launch{
			Kernel: must(must(d.Load(device.Load{PTX: []string{text}})).Kernel("k")),
			Grid:   simt.Dim3{X: 1, Y: 1, Z: 1}, Block: simt.Dim3{X: simt.WarpSize, Y: 1, Z: 1},
		}))
		system.Checker().Finish()
		if spoils != (len(found) > 0) || spoils && found[0] != finding.Uninitialised {
			t.Errorf("a hole at %d gives %v; whether it spoils the sum is %v", hole, found, spoils)
		}
		must(0, system.Close())
	}
}
