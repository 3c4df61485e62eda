/*
 * A check runs code whose truth is known, compares, and reports one finding for each subject.
 * Freestanding.
 */
#pragma once

#include "harness/counter/counter.h"
#include "harness/result/finding.h"

/* An event, and a workload that causes an exactly known number of them. */
struct subject {
    const char *name;
    struct event_spec what;
    const struct workload *workload;
    int64_t per_iteration;
};

#define SUBJECT_LIMIT 3

#define CHECK_LIMIT 256

struct check;
struct expectation;
struct vmm;

/* Empty when zeroed. */
struct check_set {
    const struct check *items[CHECK_LIMIT];
    size_t count;
};

/* Adding NULL does nothing. */
void check_set_add(struct check_set *set, const struct check *check);
bool check_set_holds(const struct check_set *set, const struct check *check);

/* Subjects for which a check is to run a second time. Their names are kept as hashes. */
struct retries {
    uint64_t subjects[16];
    size_t count;
    bool under_way; /* nothing is reported of any other subject */
};

struct check_context {
    const struct counter_backend *backend;
    const struct pmu *pmu; /* of the CPU that the check runs on; NULL without NEEDS_PMU */
    need_set offers;       /* the needs that are met */
    bool strict;           /* quirks fail */
    bool virtual_machine;
    unsigned cpu_count; /* of the whole machine; may be 0 */
    /* Instructions if the PMU is under test; else breakpoints, page faults or both. */
    struct subject subjects[SUBJECT_LIMIT];
    size_t subject_count;

    const char *profiler;  /* under NEEDS_PROFILER: "perf" or "pmcstat" */
    const struct vmm *vmm; /* under NEEDS_KVM and NEEDS_X86 */
    const struct expectation *expectations;
    size_t expectation_count;
    /* Under NEEDS_MIGRATION: whether the migration that was asked for has ended. Does not wait. */
    bool (*migration_ended)(void);

    struct stream_sink sink;
    const char *place; /* a CPU or core type, added to each subject; or NULL */

    const struct check_set *failures; /* so far in this pass; may be NULL */
    const struct check *(*find_check)(const char *name);
    const struct check *check; /* the one running */
    struct retries retries;
    bool reported, failed; /* by it; a quirk is no failure here, even if strict */
};

#define DEFAULT_CHECK_SECONDS 20
#define SECONDS_FOR_MANY_CPUS 120

/* For `depends`: whichever of these fits the subjects under test. */
#define EXACT_COUNTS "count.instructions", "count.breakpoints", "count.page-faults"

/* Once this has failed, it stands for every later event that reads zero. */
#define EVENT_FILTER_CHECK "count.event-filter"

struct check {
    const char *name;
    const char *claim; /* what a pass shows */
    need_set needs;
    unsigned seconds; /* its time limit, if not the default */
    /* It skips if one of these earlier checks failed, or one that they depend on. */
    const char *depends[6];
    /* No event is kept open beside it to spare the kernel setting up anew. */
    bool alone;
    void (*run)(struct check_context *context);
};

#define FOR_EACH_SUBJECT(subject, context)                                                         \
    for (const struct subject *(subject) = (context)->subjects;                                    \
         (subject) < (context)->subjects + (context)->subject_count; (subject)++)

/* The format gives the detail: what was done and seen, in a line. */
void report_pass(struct check_context *context, const struct finding *finding, const char *format,
                 ...) PRINTF_LIKE(3);
void report_fail(struct check_context *context, const struct finding *finding,
                 const struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(4);
void report_quirk(struct check_context *context, const struct finding *finding,
                  const struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(4);

/* A pass if the diagnosis is NULL, else a failure. */
void report_verdict(struct check_context *context, const struct finding *finding,
                    const struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(4);

/* The format gives the reason. */
void report_skip(struct check_context *context, const char *subject, const char *format, ...)
    PRINTF_LIKE(3);

/* A skip because the measurements were too disturbed to decide. */
void report_noise(struct check_context *context, const struct finding *finding, const char *format,
                  ...) PRINTF_LIKE(3);

/* Asks for the check to run again, in place of a report. False if this is that second run. */
bool retry_subject(struct check_context *context, const char *subject);

/* Opens a group. If that is refused, reports a skip with the reason, and returns NULL. */
struct counter_group *open_or_skip(struct check_context *context, const char *subject,
                                   const struct counter_setup *setup);

/* Opens a group whose failure to open needs no report. */
struct counter_group *open_quietly(const struct check_context *context,
                                   const struct counter_setup *setup);

/* The setup of a group of one. A period of 0 only counts. */
struct counter_setup setup_of(const struct event_spec *what, uint64_t period);

/* The PMU's event for a quantity; `fidelity` may be NULL. False if it has none that is reliable. */
bool find_quantity(const struct check_context *context, enum quantity quantity,
                   struct event_spec *what, enum fidelity *fidelity);

/* Like find_quantity, but reports a skip with the reason when it returns false. */
bool find_quantity_or_skip(struct check_context *context, enum quantity quantity,
                           struct event_spec *what, enum fidelity *fidelity);

/* The deepest failure among the checks that this one depends on, or NULL. */
const struct check *failed_dependency(const struct check_context *context,
                                      const struct check *check);

/* The same for the named check, or that check if it has failed itself. */
const struct check *failed_root(const struct check_context *context, const char *name);

/* Makes the PMU what is under test: sets pmu, the subject, and what follows for `offers`. */
void context_use_pmu(struct check_context *context, const struct pmu *pmu);

/* Whether the subject is counted by the PMU, and so may skid and gain counts. */
static inline bool subject_is_pmu(const struct subject *subject)
{
    return subject->what.kind == EVENT_SPEC_RAW;
}
