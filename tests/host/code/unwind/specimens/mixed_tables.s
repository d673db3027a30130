@ One section in which only the first function has an exidx entry, as LTO makes of C++ and C.
	.globl _start, __aeabi_unwind_cpp_pr0
_start:	bl listed
	bl larger
	bl smaller
to_start: b .

leaf:
__aeabi_unwind_cpp_pr0:
	bx lr

listed:	.fnstart
	.save {r4, r5, r6, lr}
	push {r4, r5, r6, lr}
	bl leaf
to_listed: pop {r4, r5, r6, pc}
	.fnend

larger:	push {r4, lr}
	sub sp, #16
	bl leaf
to_larger: add sp, #16
	pop {r4, pc}

smaller: push {r4, lr}
	bl leaf
to_smaller: pop {r4, pc}
