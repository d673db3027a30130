@ The linker drops the first function and leaves its CFI at address 0, where it covers the others.
	.cfi_sections .debug_frame
	.section .text.unused, "ax"
	.cfi_startproc
	.cfi_def_cfa_offset 8
	.cfi_offset lr, -4
	.rept 100	@ The linker compresses only what gets smaller.
	.cfi_remember_state
	.cfi_restore_state
	.endr
	.space 0x20000
	.cfi_endproc

	.text
	.globl _start
_start:	bl leaf
to_start: bl leaf
again:	b .

leaf:	.cfi_startproc
	bx lr
	.cfi_endproc
