/* Intel's adaptive PEBS, with a debug store of our own. Freestanding. */
#pragma once

#include "harness/checks/arch/x86/recording/inspection.h"

#define PEBS_ENABLE 0x3f1
#define PEBS_DATA_CONFIG 0x3f2
#define PEBS_LATENCY_THRESHOLD 0x3f6
#define DEBUG_STORE_AREA 0x600

/* The groups of a record, beyond the basic one. */
#define PEBS_MEMORY BIT(0)
#define PEBS_REGISTERS BIT(1)
#define PEBS_VECTORS BIT(2)
#define PEBS_BRANCHES BIT(3)
#define PEBS_BRANCH_ENTRIES(count) ((uint64_t)((count)-1) << 24)

#define PEBS_BUFFER_BYTES (16 << 10)
#define PEBS_UNTOUCHED 0xa5 /* fills the buffer at first */

struct pebs_basic {
    uint32_t groups;
    uint16_t latency, size;
    uint64_t address, counters, time;
};

struct pebs_memory {
    uint64_t address, source, latency, transaction;
};

struct pebs_registers {
    uint64_t flags, next_address;
    uint64_t general[16]; /* in the order of their encodings */
};

#define PEBS_RDI 7

/* The part of the debug store that PEBS uses. */
struct pebs_buffer {
    uint64_t base, index, maximum, threshold;
};

bool has_adaptive_pebs(const struct check_context *context);

/* Empties the buffer, whose threshold is then never reached, and chooses the groups. */
volatile struct pebs_buffer *pebs_prepare(struct inspection *self, uint64_t groups);

/* Sets a counter to sample user mode, and leaves it stopped. */
void pebs_add_counter(struct inspection *self, unsigned counter, uint64_t config, int64_t period,
                      bool adaptive);

/* Runs with every configured counter started. */
void pebs_run(struct inspection *self, unsigned ring, workload_function *run, int64_t iterations);

/* What has been written since pebs_prepare. Every record must be of that size. */
int64_t pebs_count_records(struct inspection *self, size_t size);
const void *pebs_bytes(size_t offset);

void pebs_reset(struct inspection *self);
