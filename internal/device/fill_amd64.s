#include "textflag.h"

// func streamLines(dst []byte, pattern *[16]byte)
TEXT ·streamLines(SB), NOSPLIT, $0-32
	MOVQ  dst_base+0(FP), DI
	MOVQ  dst_len+8(FP), CX
	MOVQ  pattern+24(FP), SI
	MOVOU (SI), X0

loop:
	MOVNTO X0, (DI)
	MOVNTO X0, 16(DI)
	MOVNTO X0, 32(DI)
	MOVNTO X0, 48(DI)
	ADDQ   $64, DI
	SUBQ   $64, CX
	JA     loop
	SFENCE
	RET
