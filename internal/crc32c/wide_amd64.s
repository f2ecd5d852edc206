#include "textflag.h"

// FOLD moves the bytes in acc ahead by factors, and adds next to them. 0x96 is the
// truth table of a three-way exclusive or.
#define FOLD(factors, next, acc, scratch) \
	VPCLMULQDQ $0x00, factors, acc, scratch; \
	VPCLMULQDQ $0x11, factors, acc, acc;     \
	VPTERNLOGQ $0x96, next, scratch, acc

// func fold(remainder uint32, p []byte, round, register *factors) uint32
TEXT ·fold(SB), NOSPLIT, $64-52
	MOVL remainder+0(FP), AX
	MOVQ p_base+8(FP), SI
	MOVQ p_len+16(FP), CX
	MOVQ round+32(FP), DX
	VBROADCASTI32X4 (DX), Z8
	MOVQ register+40(FP), DX
	VBROADCASTI32X4 (DX), Z9

	// The remainder so far is added to the first four bytes.
	VMOVD     AX, X0
	VPXORQ    (SI), Z0, Z0
	VMOVDQU64 64(SI), Z1
	VMOVDQU64 128(SI), Z2
	VMOVDQU64 192(SI), Z3

rounds:
	ADDQ $256, SI
	SUBQ $256, CX
	CMPQ CX, $256
	JB   join
	FOLD(Z8, (SI), Z0, Z4)
	FOLD(Z8, 64(SI), Z1, Z5)
	FOLD(Z8, 128(SI), Z2, Z6)
	FOLD(Z8, 192(SI), Z3, Z7)
	JMP  rounds

join:
	FOLD(Z9, Z1, Z0, Z4)
	FOLD(Z9, Z2, Z0, Z4)
	FOLD(Z9, Z3, Z0, Z4)

registers:
	TESTQ CX, CX
	JZ    finish
	FOLD(Z9, (SI), Z0, Z4)
	ADDQ  $64, SI
	SUBQ  $64, CX
	JMP   registers

	// These 64 bytes have the remainder of all of p.
finish:
	VMOVDQU64 Z0, (SP)
	VZEROUPPER
	XORL   AX, AX
	CRC32Q (SP), AX
	CRC32Q 8(SP), AX
	CRC32Q 16(SP), AX
	CRC32Q 24(SP), AX
	CRC32Q 32(SP), AX
	CRC32Q 40(SP), AX
	CRC32Q 48(SP), AX
	CRC32Q 56(SP), AX
	MOVL   AX, ret+48(FP)
	RET
