@ Instructions that can trap and move the stack pointer, in both instruction sets.
	.syntax unified
	.fpu vfpv3
	.globl _start
	.thumb
	.thumb_func
_start:	bl outer
to_start: b .

	.thumb_func
outer:	push {r4, lr}
	bl thumb
to_outer: bl arm
to_outer_again: pop {r4, pc}

	.thumb_func
thumb:	push {r4, lr}
pushing: vpush {d8}
pushed:	bl arm
popping: vpop {d8}
popped:	pop {r4, pc}

	.arm
	.balign 4
	.type arm, %function
arm:	push {r4, lr}
first:	vpush {d8}
second:	vldr d8, [r0]
	vpop {d8}
	pop {r4, pc}
