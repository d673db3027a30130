@ CFI as Clang writes it for ARM32: for the prologue alone.
	.cfi_sections .debug_frame
	.globl _start
_start:	bl outer
to_start: b .

outer:	push {r4, lr}
	bl plain
to_outer: bl framed
	pop {r4, pc}

plain:	.cfi_startproc
	push {r4, lr}
	sub sp, #8
	.cfi_def_cfa_offset 16
	.cfi_offset lr, -4
body:	add sp, #8
leaving: pop {r4, pc}
	.cfi_endproc

framed:	.cfi_startproc
	push {r11, lr}
	mov r11, sp
	.cfi_def_cfa r11, 8
	.cfi_offset lr, -4
	.cfi_offset r11, -8
	pop {r11, lr}
left:	b plain
	.cfi_endproc
