@ The assembler encodes the tables. Only the calls in these functions are real.
	.syntax unified
	.fpu vfpv3
	.thumb
	.globl _start, __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1, __aeabi_unwind_cpp_pr2
	.thumb_func
_start:	.fnstart
	.cantunwind
	bl short_form
to_start: udf 0
	.fnend

	.macro function name
\name:	.fnstart
	bl leaf
to_\name: udf 0
	.endm

	function short_form
	.save {r4, r7, lr}
	.pad #4
	.fnend

	function long_form
	.save {r4, lr}
	.vsave {d8-d9}
	.pad #0x400
	.save {r0, r1}
	.fnend

	function third_model
	.personalityindex 2
	.save {r5, lr}
	.fnend

	function own_routine
	.personality routine
	.save {r4, r11, lr}
	.pad #8
	.vsave {d16}
	.pad #4
	.handlerdata
	.fnend

	function frame_pointer
	.save {r7, lr}
	.pad #8
	.setfp r7, sp, #4
	.fnend

@ The old stack pointer is saved in the frame, as after realigning it.
	function realigned
	.movsp r4
	.save {r4, lr}
	.fnend

	function refuses
	.unwind_raw 0, 0x80, 0x00
	.fnend

	function no_table
	.cantunwind
	.fnend

	.cfi_sections .debug_frame
leaf:	.cfi_startproc
	bx lr
	.cfi_endproc

routine:
__aeabi_unwind_cpp_pr0:
__aeabi_unwind_cpp_pr1:
__aeabi_unwind_cpp_pr2:
	bx lr
