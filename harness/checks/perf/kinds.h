/* Kinds of event that take different paths through the kernel, and can each be caused exactly. */
#pragma once

#include <linux/perf_event.h>

#include "harness/measure/check.h"

enum kind_bit {
    PMU_KIND = 1 << 0,        /* user-mode instructions, on x86 */
    FAULT_KIND = 1 << 1,      /* page faults: a software event */
    BREAKPOINT_KIND = 1 << 2, /* writes to a watched word, on x86 */
    NO_KIND = 1 << 3,
    SAMPLED = 1 << 4, /* added to a rule's kinds if it takes samples */

    EVERY_KIND = PMU_KIND | FAULT_KIND | BREAKPOINT_KIND,
    /* A CPU-wide breakpoint would take a debug register from every other process. */
    CPU_WIDE_KINDS = PMU_KIND | FAULT_KIND,
    EVERY_KIND_SAMPLED = EVERY_KIND | SAMPLED,
    PMU_SAMPLED = PMU_KIND | SAMPLED,
    FAULTS_SAMPLED = FAULT_KIND | SAMPLED,
};

struct event_kind {
    const char *name;
    enum kind_bit bit;
    struct perf_event_attr attr; /* disabled, for user mode, and read with both times */
    const struct workload *workload;
    void (*cause)(int64_t events); /* a multiple of half a unit */
    int64_t unit;                  /* enough events that strays and skid are under half of it */
    int keeper;                    /* a dead event that spares the kernel setting up anew */
};

struct kind_list {
    struct event_kind items[4];
    size_t count;
};

/* Those that the run is to test, and that open. */
struct kind_list kinds_find(const struct check_context *context);
/* Closes their keepers. */
void kinds_release(struct kind_list *kinds);

/* How many events the rule's own code may add to what it causes. */
static inline int64_t kind_strays(const struct event_kind *kind)
{
    return kind->bit == BREAKPOINT_KIND ? 0 : kind->unit / 2 - 1;
}

/* The failed check that shows that this kind cannot count, or cannot sample; or NULL. */
const struct check *kind_failed_dependency(const struct check_context *context,
                                           const struct event_kind *kind, bool sampled);

/* A disabled software event for user mode, read with both times. */
struct perf_event_attr software_attr(uint64_t config);

/* The same for an event of the PMU of this CPU. */
struct perf_event_attr pmu_attr(const struct event_spec *what);

/* Reads that many absent pages, which lie in the range of fault_pages(). */
void cause_faults(int64_t count);
const char *fault_pages(size_t *length);

/* Each breakpoint watches a word of its own, since QEMU reports only one for each word. */
#define WATCHED_WORDS 4
volatile uint64_t *watched_word(unsigned index);

/* Writes to every watched word that many times. */
void cause_writes(int64_t count);
