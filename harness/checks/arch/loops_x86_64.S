/* void loop(int64_t iterations: rdi, void *memory: rsi). See loops.h. */
#include "harness/checks/arch/loops.h"

.macro end
    dec %rdi
    jnz 90b
    ret
92:
.endm

/* One string instruction over `count` elements, from the memory's start to its middle. */
.macro string name, count, instruction:vararg
begin \name, 8
    mov %rdi, %r8
    mov %rsi, %r9
    lea 8192(%rsi), %rdi
    mov $\count, %ecx
    mov $1, %eax
    \instruction
    mov %r9, %rsi
    mov %r8, %rdi
end
.endm

begin_table

/* lfence keeps the branch of each iteration, and its arithmetic, in cycles of their own. */
begin paced, 8
    lfence
    xorps %xmm0, %xmm0
    addps %xmm0, %xmm0
    lfence
    .rept 4
    add %rdx, %rax
    .endr
end

begin paced-fma, 5, 0, LOOP_NEEDS_FMA
    lfence
    vxorps %ymm0, %ymm0, %ymm0
    vfmadd231ps %ymm0, %ymm0, %ymm0
    vzeroupper
    lfence
end

/* A different number of each shape and operation. */
begin arithmetic, 27, 0, LOOP_NEEDS_FMA
    vxorps %ymm0, %ymm0, %ymm0
    vaddsd %xmm0, %xmm0, %xmm1
    .rept 2
    vsubss %xmm0, %xmm0, %xmm1
    .endr
    .rept 3
    vmulpd %xmm0, %xmm0, %xmm1
    .endr
    .rept 5
    vmulps %xmm0, %xmm0, %xmm1
    .endr
    .rept 7
    vsqrtpd %ymm0, %ymm1
    .endr
    .rept 6
    vfmadd231ps %ymm0, %ymm0, %ymm0
    .endr
    vpaddd %xmm0, %xmm0, %xmm1
    vzeroupper
end

begin nop, 4
    nop
    xchg %ax, %ax
    nopl (%rsi)
    prefetcht0 (%rsi)
end

string rep-movs, 100, rep movsb
string rep-stos, 600, rep stosq
string rep-lods, 7, rep lodsl
string rep-cmps, 50, repne cmpsb
string rep-scas, 50, repne scasw
string rep-once, 1, rep movsq
string rep-never, 0, rep movsb
string movs, 9, movsq

/* Each division waits for the last. */
begin divide, 10
    mov $3, %ecx
    or $-1, %rax
    .rept 4
    xor %edx, %edx
    div %rcx
    .endr
end

begin atomic, 4
    xchg %rax, (%rsi)
    lock cmpxchg %rax, 8(%rsi)
    lock xadd %rax, 16(%rsi)
    lock btsl $3, 24(%rsi)
end

begin fence, 3
    mfence
    sfence
    lfence
end

begin stack, 6
    pushf
    popf
    enter $16, $0
    leave
    push (%rsi)
    pop 8(%rsi)
end

begin conditional-move, 4
    test %rdi, %rdi
    cmovz %rdi, %rax
    cmovnz (%rsi), %rax
    setz %al
end

begin x87, 3
    fld1
    fsqrt
    fstp %st(0)
end

begin mmx, 3
    pxor %mm0, %mm0
    paddb %mm0, %mm0
    emms
end

begin fxsave, 1
    fxsave 4096(%rsi)
end

begin loop, 7, 5
    mov $3, %ecx
1:  loop 1b
    jrcxz 2f
    ud2
2:  inc %ecx
    jrcxz 3f
3:
end

/* Two that are taken and two that are not, and then a jump and a call. No address tells which. */
begin branch-to-next, 9, 6
    test %rdi, %rdi
    jnz 1f
1:  jz 2f
2:  mov $2, %ecx
    loop 3f
3:  loop 4f
4:  jmp 5f
5:  call 6f
6:  pop %rax
end

begin iret, 10, 1, LOOP_FAR
    mov %rsp, %rax
    mov %ss, %ecx
    push %rcx
    push %rax
    pushf
    mov %cs, %ecx
    push %rcx
    lea 1f(%rip), %rax
    push %rax
    iretq
1:
end

begin far-return, 5, 1, LOOP_FAR
    mov %cs, %ecx
    push %rcx
    lea 1f(%rip), %rax
    push %rax
    lretq
1:
end

begin int, 2, 2, LOOP_FAR | LOOP_PRIVILEGED
    int $LOOP_EMPTY_VECTOR
end

trapping protection-fault, 0, rdmsr

/* The load misses every cache. */
begin flush, 4
    clflush (%rsi)
    mfence
    lfence
    mov (%rsi), %rax
end

begin pause, 1, 0, LOOP_MAY_EXIT
    pause
end

begin rdtsc, 1, 0, LOOP_MAY_EXIT
    rdtsc
end

begin rdpmc, 2, 0, LOOP_MAY_EXIT | LOOP_PRIVILEGED
    xor %ecx, %ecx
    rdpmc
end

/* These two take the number of an idle counter from the memory. */
begin rdmsr, 2, 0, LOOP_MAY_EXIT | LOOP_PRIVILEGED
    mov LOOP_REGISTER_OFFSET(%rsi), %ecx
    rdmsr
end

begin wrmsr, 4, 0, LOOP_MAY_EXIT | LOOP_PRIVILEGED
    mov LOOP_REGISTER_OFFSET(%rsi), %ecx
    xor %eax, %eax
    xor %edx, %edx
    wrmsr
end

begin invlpg, 1, 0, LOOP_MAY_EXIT | LOOP_PRIVILEGED
    invlpg (%rsi)
end

/* Each of these 13 branches to the next instruction is taken. */
begin taken-to-next, 17, 13, LOOP_AUXILIARY
    mov $4, %ecx
    test %ecx, %ecx
    loopne . + 2
    xor %eax, %eax
    .irp branch, jz, jp, jbe, jle, jno, jnc, jns, jge, loope, loop
    \branch . + 2
    .endr
    dec %ecx
    jrcxz . + 2
    jz . + 2
end

/* Leaf 0x80000001 is one that every hypervisor edits. */
begin cpuid, 4, 0, LOOP_MAY_EXIT | LOOP_AUXILIARY
    mov %rbx, %r8
    mov $0x80000001, %eax
    cpuid
    mov %r8, %rbx
end

/* One time in four, by a linear congruential generator whose state is in the memory. */
begin seldom-taken, 9, 1, LOOP_AUXILIARY
    movabs $6364136223846793005, %rax
    imul 512(%rsi), %rax
    inc %rax
    mov %rax, 512(%rsi)
    shr $62, %rax
    test %eax, %eax
    jz 1f
    nop
    jmp 2f
1:  nop
    nop
2:
end

/* Its only access is a load, from 8 times the low byte of the iterations left. */
begin striding, 2, 0, LOOP_AUXILIARY
    movzbl %dil, %eax
    mov (%rsi, %rax, 8), %rax
end

begin fused, 5, 2, LOOP_AUXILIARY
    test %rdi, %rdi
    jz 1f
    cmp $0, %rdi
    jz 1f
    nop
1:
end

/* A different number of each kind. */
begin prefetches, 6, 0, LOOP_AUXILIARY
    prefetchnta (%rsi)
    prefetcht0 64(%rsi)
    prefetcht0 128(%rsi)
    prefetcht1 192(%rsi)
    prefetcht1 256(%rsi)
    prefetcht2 320(%rsi)
end

/* The load finds its line only if the prefetch, which names it in another way, has brought it. */
begin prefetched, 8, 0, LOOP_AUXILIARY
    clflush 4096(%rsi)
    mfence
    mov $256, %ecx
    prefetcht0 2048(%rsi, %rcx, 8)
    mfence
    lfence
    mov 4096(%rsi), %rax
    lfence
end

begin split, 3, 0, LOOP_AUXILIARY
    mov 60(%rsi), %rax
    mov %rax, 188(%rsi)
    mov %rax, 316(%rsi)
end

/* For precise samples: a load, a store, and registers that follow from the iterations left. */
begin sampled, 7, 0, LOOP_AUXILIARY
    mov LOOP_LOAD_OFFSET(%rsi), %rax
    mov %rdi, LOOP_STORE_OFFSET(%rsi)
    lea 1(%rdi), %rcx
    lea 11(%rdi), %r11
    movq %rdi, %xmm1
    movq %r11, %xmm15
    nop
end

/* One call that never returns, one that does, and one to the next instruction. */
begin open-call, 6, 4, LOOP_AUXILIARY
    call 2f
1:  ret
2:  call 1b
    call 3f
3:  pop %rax
    pop %rax
end

/* Opens a gate and closes it again. The memory has its register, and the two values. */
begin gate, 8, 0, LOOP_PRIVILEGED | LOOP_AUXILIARY
    mov LOOP_REGISTER_OFFSET(%rsi), %ecx
    mov LOOP_REGISTER_OFFSET + 8(%rsi), %eax
    mov LOOP_REGISTER_OFFSET + 12(%rsi), %edx
    wrmsr
    mov LOOP_REGISTER_OFFSET + 16(%rsi), %eax
    mov LOOP_REGISTER_OFFSET + 20(%rsi), %edx
    nop
    wrmsr
end

begin transaction, 2, 0, LOOP_NEEDS_RTM | LOOP_AUXILIARY
    xbegin 1f
    xabort $0
1:
end

end_table
