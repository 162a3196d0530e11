//go:build !purego

#include "textflag.h"

// func readCPUID(leaf, subleaf uint32) (a, b, c uint32)
TEXT ·readCPUID(SB), NOSPLIT, $0-20
	MOVL leaf+0(FP), AX
	MOVL subleaf+4(FP), CX
	CPUID
	MOVL AX, a+8(FP)
	MOVL BX, b+12(FP)
	MOVL CX, c+16(FP)
	RET

// func savedState() uint32
TEXT ·savedState(SB), NOSPLIT, $0-4
	XORL CX, CX
	XGETBV
	MOVL AX, ret+0(FP)
	RET
