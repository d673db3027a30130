# A label that follows a call is its return address. Frames are named after the label before the call.
	.globl _start
_start:	.cfi_startproc
	.cfi_undefined rip
	call framed
to_start: hlt
	.cfi_endproc

framed:	.cfi_startproc
	push %rbx
	.cfi_def_cfa_offset 16
	.cfi_offset rbx, -16
	mov %rsp, %rbx
	.cfi_def_cfa_register rbx
	call *8(%rax,%rcx,8)
to_framed: nop
no_call: ud2
	.cfi_endproc

plain:	.cfi_startproc
	call plain
to_plain: push %rbx
	.cfi_def_cfa_offset 16
	.cfi_offset rbx, -16
	pop %rbx
	.cfi_def_cfa_offset 8
popped:	ret
	.cfi_endproc

	.cfi_startproc
	mov %rbx, -8(%rsp)
	.cfi_offset rbx, -16
in_red_zone: ret
	.cfi_endproc

# CFA = rsp + (rax >= 2 ? 16 : 8), with a branch.
computed: .cfi_startproc
	.cfi_escape 0x0f, 11, 0x77, 16, 0x70, 0, 0x32, 0x2a, 0x28, 2, 0, 0x38, 0x1c
	ret
	.cfi_endproc

endless: .cfi_startproc
	.cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff
	ret
	.cfi_endproc

bare:	ret

dies:	call bare
	.type __restore_rt, @function
__restore_rt: mov $15, %rax
	syscall
	.size __restore_rt, . - __restore_rt
after_restorer: hlt
