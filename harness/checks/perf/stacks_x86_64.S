/* call_32(segment: rdi, offset: rsi, stack: rdx, frame: rcx, page: r8), with all memory below 4 GiB. */
#include "harness/workload/assembly.h"

    .text
/* r8 to r15 survive a switch of modes. */
BEGIN(call_32)
    push %rbp
    push %rbx
    mov %rsp, %r9
    mov %rdx, %rsp
    mov %rcx, %rbp
    mov %r8, %rbx
    lea 1f(%rip), %r10
    /* 32-bit code can return only to an address of 32 bits, where a jump back here waits. */
    mov %cs, %eax
    sub $8, %rsp
    mov %eax, 4(%rsp)
    lea .Lback - code_32(%rsi), %eax
    mov %eax, (%rsp)
    push %rdi
    push %rsi
    lretq
1:  mov %r9, %rsp
    pop %rbx
    pop %rbp
    ret
END(call_32)

/* load_under_frame(frame: rdi, page: rsi) */
BEGIN(load_under_frame)
    push %rbp
    mov %rdi, %rbp
    mov (%rsi), %eax
    pop %rbp
    ret
END(load_under_frame)

    .section .rodata
    .globl code_32, code_32_end
    .hidden code_32, code_32_end
code_32:
    .code32
    mov %ss:(%ebx), %eax
    lret
    .code64
.Lback:
    jmp *%r10
code_32_end:

    .section .note.GNU-stack, "", @progbits
