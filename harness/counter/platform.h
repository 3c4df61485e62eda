/*
 * What the register back end needs from a machine that has no operating system. The bare-metal
 * payloads supply it; tests supply a mock. Freestanding.
 *
 * The harness runs privileged, with interrupts off. They are on only inside the calls that say so.
 */
#pragma once

#include "drivers/registers.h"
#include "harness/workload/workload.h"

/* Where the overflow interrupt found the CPU. */
struct interruption {
    uint64_t address;
    int64_t first_argument; /* the register in which workloads count down */
    bool user;
};

typedef void overflow_handler(void *context, const struct interruption *interruption);

enum machine_kind {
    MACHINE_SILICON,    /* SMIs may add to counts */
    MACHINE_HYPERVISOR, /* so may exits, and registers are emulated over silicon's counters */
    MACHINE_EMULATOR,   /* no silicon beneath, and so nothing that the payload cannot see */
};

/* POWER has only these two. x86 also has rings 1 and 2. */
#define RING_KERNEL 0
#define RING_USER 3

enum access_kind {
    ACCESS_READ,  /* rdmsr or mfspr */
    ACCESS_WRITE, /* wrmsr or mtspr */
    ACCESS_RDPMC,
};

/* x86 controls that are no MSRs, and that try_access reads and writes as if they were. */
#define X86_LVTPC 0x834
#define X86_EXTENDED_LVT 0x850 /* the first of AMD's */
#define X86_EXTENDED_LVT_COUNT 4
#define X86_CR4_PCE 0xffff0004
/* POWER's run latch, which it only writes. */
#define POWER_CTRL 152

#define LVTPC_VECTOR 0xf0 /* the only one that has the handler, besides the NMI */
#define LVTPC_NMI 0x400
#define LVTPC_MASKED 0x10000

struct x86_platform {
    cpuid_reader *cpuid;
    uint64_t (*read_tsc)(void);
    /* Halts or spins, with interrupts on, until the APIC's timer has counted so many ticks. */
    void (*wait_for_timer)(uint32_t ticks, bool halt);
};

/* Every call acts on the CPU that makes it. */
struct platform {
    struct register_access access;
    void (*identify)(struct pmu *pmu);

    void (*run_in_user_mode)(workload_function *run, int64_t iterations, void *memory);
    void (*run_privileged)(workload_function *run, int64_t iterations, void *memory);
    /* Reads a counter from user mode; the index is registers_user_index's. */
    uint64_t (*read_in_user_mode)(uint32_t index);

    /* Runs in any ring, steps over each instruction that faults, and returns how many did. */
    unsigned (*run_catching)(unsigned ring, workload_function *run, int64_t iterations,
                             void *memory);
    /* False if the access faults. */
    bool (*try_access)(enum access_kind kind, unsigned ring, uint32_t number, uint64_t *value);

    /* The handler runs outside ring 0, and during the calls that let interrupts in. */
    void (*set_handler)(overflow_handler *handler, void *context);
    /* Lets in an interrupt that is waiting. */
    void (*accept_interrupts)(void);
    /* Waits for an interrupt that is due: until one comes, or for 100 us at the least. */
    void (*await_interrupt)(void);
    /* Sets or clears the mask bit of x86's LVTPC. Does nothing elsewhere. */
    void (*mask_interrupt)(bool masked);

    /* The ID of each other CPU in turn; false past the last. NULL if none can be started. */
    bool (*other_cpu)(size_t position, unsigned *id);
    /* Runs the job there and waits for its end. False if that CPU does not start. */
    bool (*run_on_cpu)(unsigned id, void (*job)(void *argument), void *argument);

    const struct x86_platform *x86; /* NULL elsewhere */
};
