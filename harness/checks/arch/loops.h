/*
 * Loops in assembly that only these checks run, each around one kind of instruction. Assembly
 * includes this too. Freestanding.
 */
#pragma once

#define LOOP_PRIVILEGED 0x01
#define LOOP_MAY_EXIT 0x02 /* a hypervisor may intercept one instruction of it */
#define LOOP_FAR 0x04      /* it has a far transfer, which some CPUs count more than once */
#define LOOP_TRAPS 0x08    /* its counts are what it adds to the next loop, which only traps */
#define LOOP_NEEDS_FMA 0x10
#define LOOP_NEEDS_RTM 0x20
#define LOOP_NEEDS_ISA_3 0x40
#define LOOP_AUXILIARY 0x80 /* arch.instructions leaves it out */

/* Where in loop_memory the loops that access a register find its number. */
#define LOOP_REGISTER_OFFSET 2048

/* Where in it the loop "sampled" loads and stores. */
#define LOOP_LOAD_OFFSET 64
#define LOOP_STORE_OFFSET 120
/* x86: an interrupt whose handler is one iretq. */
#define LOOP_EMPTY_VECTOR 0x81

#ifdef __ASSEMBLER__
/* clang-format off */
/* Begins a loop and its row of the table. The counts leave out the two instructions that repeat. */
.macro begin name, instructions, branches=0, flags=0
    .pushsection .rodata.str1.1, "aMS", @progbits, 1
91: .asciz "\name"
    .popsection
    .pushsection .data.rel.ro.known_loops, "aw"
    .quad 91b, 90f, 92f, \instructions + 2, \branches + 1, \flags
    .popsection
    .p2align 8
90:
.endm

.macro nops count
    .rept \count
    nop
    .endr
.endm

/* Whatever the handler adds, 20 instructions around the trap must add 20. */
.macro trapping name, flags, instruction:vararg
begin \name, 18, -1, LOOP_TRAPS | \flags
    nops 10
    \instruction
    nops 10
end
begin \name-alone, 1, 0, LOOP_AUXILIARY | \flags
    \instruction
end
.endm

.macro begin_table
    .section .data.rel.ro.known_loops, "aw"
    .balign 8
    .globl known_loops
    .hidden known_loops
known_loops:
    .text
.endm

.macro end_table
    .section .data.rel.ro.known_loops, "aw"
    .quad 0, 0, 0, 0, 0, 0
    .section .note.GNU-stack, "", @progbits
.endm
/* clang-format on */
#else
#include "harness/measure/probe.h"

struct known_loop {
    const char *name;
    workload_function *run; /* takes loop_memory */
    const char *end;
    int64_t instructions, branches; /* in an iteration */
    uint64_t flags;
};

/* Those of the machine that this is built for. Ends with no name. */
extern const struct known_loop known_loops[];

extern uint64_t loop_memory[];

#define LOOP_ARGUMENTS (loop_memory + LOOP_REGISTER_OFFSET / sizeof(uint64_t))

bool loop_can_run(const struct known_loop *loop, const struct platform *platform,
                  const struct pmu *pmu);

/* NULL if there is none, or this CPU cannot run it. */
const struct known_loop *find_loop(const char *name, const struct platform *platform,
                                   const struct pmu *pmu);

/* A probe of one event on one counter, which takes no interrupts. */
struct probe probe_of(struct check_context *context, unsigned counter, struct event event);

/*
 * What the probe's event gains from so many more iterations, in the mode that the loop runs in.
 * Each of the two lengths is run a few times, and the least counts.
 */
int64_t probe_slope(const struct probe *probe, unsigned ring, workload_function *run, void *memory,
                    int64_t iterations);
#endif
