/*
 * The units that record single branches and instructions are held to rules that read top to bottom.
 * A rule always runs to its end, and the first expectation that broke is reported. Freestanding.
 */
#pragma once

#include "harness/checks/arch/loops.h"
#include "harness/checks/arch/x86/script.h"

#define DEBUG_CONTROL 0x1d9

struct inspection {
    struct check_context *context;
    const struct platform *platform;
    struct registers *registers;
    const struct pmu *pmu;
    enum machine_kind machine;

    char setting[64]; /* a rule may set it, to start the detail of a failure */
    volatile unsigned interrupts;

    int64_t expectations;
    bool broken;
    struct finding finding;
    char detail[256];
};

struct unit_rule {
    const char *name;                     /* the subject of its result */
    void (*run)(struct inspection *self); /* one that expects nothing is left out */
    const struct diagnosis *diagnosis;
};

/* `reset` turns the unit off. It follows each rule. The list ends with a zeroed one. */
void inspect_unit(struct check_context *context, const struct unit_rule *rules,
                  void (*reset)(struct inspection *self));

/* Each format says what was looked at. */
void require_between(struct inspection *self, int64_t measured, int64_t min, int64_t max,
                     const char *format, ...) PRINTF_LIKE(5);
/* For addresses and bits, which the detail gives in hexadecimal. */
void require_value(struct inspection *self, uint64_t measured, uint64_t expected,
                   const char *format, ...) PRINTF_LIKE(4);

#define require_equal(self, measured, expected, ...)                                               \
    require_between(self, measured, expected, expected, __VA_ARGS__)

/* These two must not fault. */
uint64_t load_msr(struct inspection *self, uint32_t number);
void store_msr(struct inspection *self, uint32_t number, uint64_t value);

/* Each of the bits alone must read back. Leaves the register at 0. */
void require_bits_hold(struct inspection *self, uint32_t number, uint64_t bits);
/* The write must raise #GP, and change nothing. */
void require_refusal(struct inspection *self, uint32_t number, uint64_t value);

/* Waits out any skid, and says how many interrupts have come since the last call. */
unsigned take_interrupts(struct inspection *self);

/* The loop of loops.h with that name, which every x86 CPU can run. */
const struct known_loop *loop_named(const struct inspection *self, const char *name);

static inline bool loop_contains(const struct known_loop *loop, uint64_t address)
{
    return address >= (uintptr_t)loop->run && address < (uintptr_t)loop->end;
}

static inline struct cpuid_leaf cpuid_of(const struct check_context *context, uint32_t leaf)
{
    cpuid_reader *read = register_backend_of(context->backend)->platform->x86->cpuid;

    return leaf <= read(NULL, leaf & BIT(31), 0).eax ? read(NULL, leaf, 0) : (struct cpuid_leaf){0};
}
