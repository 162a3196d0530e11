//go:build !purego

#include "textflag.h"

// func pause()
TEXT ·pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

// func prefetch(address uintptr, size int)
TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVQ address+0(FP), AX
	MOVQ size+8(FP), CX

line:
	PREFETCHT1 (AX)
	ADDQ       $64, AX
	SUBQ       $64, CX
	JGT        line
	RET
