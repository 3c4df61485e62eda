/* AMD's instruction-based sampling. It has no filter for modes, and polling needs no interrupt. */
#pragma once

#include "harness/checks/arch/x86/recording/inspection.h"

#define IBS_FETCH_CONTROL 0xc0011030U
#define IBS_FETCH_ADDRESS 0xc0011031U
#define IBS_OP_CONTROL 0xc0011033U
#define IBS_OP_ADDRESS 0xc0011034U
#define IBS_OP_DATA 0xc0011035U
#define IBS_OP_SOURCE 0xc0011036U
#define IBS_OP_ACCESS 0xc0011037U
#define IBS_DATA_ADDRESS 0xc0011038U
#define IBS_CONTROL 0xc001103aU
#define IBS_BRANCH_TARGET 0xc001103bU

/* In the two controls, the low 16 bits give the limit in sixteens. */
#define FETCH_COUNT_SHIFT 16 /* in sixteens too */
#define FETCH_ENABLE BIT(48)
#define FETCH_VALID BIT(49)
#define FETCH_COMPLETE BIT(50)
#define FETCH_RANDOM BIT(57)
#define FETCH_L3_MISSES BIT(59)

#define OP_L3_MISSES BIT(16)
#define OP_ENABLE BIT(17)
#define OP_VALID BIT(18)
#define OP_COUNTS_OPS BIT(19)
#define OP_COUNT_SHIFT 32

#define HAS_IBS BIT(10) /* leaf 0x80000001, ECX */
#define LEAF_IBS 0x8000001bU
/* Both samplers, a count that can be set, and branch targets. */
#define HAS_IBS_BASICS LOW_BITS(6)
#define HAS_LONG_OP_COUNT BIT(6)
#define HAS_ZEN4_EXTENSIONS BIT(11)

static inline uint32_t ibs_features(const struct check_context *context)
{
    bool has_ibs = cpuid_of(context, 0x80000001U).ecx & HAS_IBS;

    return has_ibs ? cpuid_of(context, LEAF_IBS).eax : 0;
}

/* Writes the control, runs in ring 0, stops the sampler, and returns the control as it then was. */
static inline uint64_t ibs_run(struct inspection *self, uint32_t number, uint64_t control,
                               workload_function *run, int64_t iterations, void *memory)
{
    write_register(self->registers, number, control);
    self->platform->run_privileged(run, iterations, memory);
    control = read_register(self->registers, number);
    write_register(self->registers, number,
                   control & ~(number == IBS_OP_CONTROL ? OP_ENABLE : FETCH_ENABLE));
    return control;
}

/* ibs_ops.c: what the samples of ops say. */
void ops_describe_branches(struct inspection *self);
void ops_describe_accesses(struct inspection *self);
void ops_name_sources(struct inspection *self);
