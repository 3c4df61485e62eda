/*
 * What is to be tested on one core type: its events, the workloads, and the claims that tie them.
 * Measuring fills in the events' readings; judging reads them and nothing else.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "drivers/driver.h"
#include "harness/counter/counter.h"
#include "harness/microbench/microbench.h"
#include "harness/qualify/rules.h"

#define WORKLOAD_LIMIT 256
#define NO_EVENT SIZE_MAX

/* In order of strength. */
enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_RESPONSE,
    EVIDENCE_RELATION,
    EVIDENCE_COUNT,
    EVIDENCE_KINDS
};

const char *evidence_name(enum evidence evidence);

/* What the unit masks of an event's code mean, and so which relations follow from them. */
enum mask_kind {
    MASK_CODES,     /* each is a code of its own: none */
    MASK_NAMED,     /* as MASK_BITS, but only a mask named `all` or `any` is taken for a whole */
    MASK_BITS,      /* each bit adds a condition, and several may hold at once */
    MASK_SUM,       /* each bit adds a condition, and they exclude each other */
    MASK_NIBBLES,   /* each half is a code for exclusive conditions; 0 is none, and 15 is all */
    MASK_EXTRA,     /* as MASK_BITS, in the extra register */
    MASK_UNRELATED, /* nothing follows from any part of its encoding */
};

/* Events per iteration of one workload. Repeated runs give a range. */
struct reading {
    double low, high;
    unsigned runs; /* 0 if it was not measured */
};

struct tested_event {
    struct event event;
    enum counted_modes modes;
    const char *topic;
    enum mask_kind mask;
    bool is_reported;
    bool is_needed;           /* it is reported, or another that is depends on it */
    struct reading *readings; /* by workload; NULL until it is measured */
    char *obstacle;           /* why it could not be */
    json_t *sweeps;           /* as in the document, or NULL */
    VECTOR(size_t) claims;    /* those that it is part of */
};

struct term {
    size_t event;
    double factor;
};

/* The most that fit a unit mask's bits, or that a line may add up. */
#define TERM_LIMIT 16

struct sum {
    struct term terms[TERM_LIMIT];
    size_t count;
};

enum claim_kind {
    CLAIM_COUNT,    /* left is `expected` */
    CLAIM_EQUAL,    /* left = right */
    CLAIM_AT_MOST,  /* left <= right */
    CLAIM_BELOW,    /* the same, and on some workload it is clearly less */
    CLAIM_RESPONSE, /* left rises tenfold from `base` to `stress` */
};

struct claim {
    enum claim_kind kind;
    struct sum left, right;
    double *expected;    /* by workload; NAN where it claims nothing */
    const char *formula; /* of `expected`; NULL if that is a plain number */
    struct tolerance tolerance;
    size_t base, stress;
    const char *text, *ground;
    const struct rule *rule; /* NULL if it follows from encodings */
};

/* A quantity's count on each workload; NAN where it is unknown. */
struct quantity_row {
    char name[COUNT_NAME_SIZE];
    double counts[WORKLOAD_LIMIT];
};

struct plan {
    const struct pmu *pmu;
    enum architecture architecture;
    struct microbenchmark_list workloads;
    VECTOR(struct quantity_row) quantities;
    VECTOR(struct tested_event) events; /* the table's, in its order, and then any others */
    size_t listed;                      /* how many are the table's */
    size_t cycles;                      /* the event that others are compared to, or NO_EVENT */
    VECTOR(struct claim) claims;
    struct words texts;
    struct words derived_texts; /* of the claims that follow from encodings */
};

#define AUTO_PLAN CLEANUP(plan_release) struct plan

/* The plan must be zeroed, and freed even after an error. The PMU and the rules must outlive it. */
MUST_CHECK struct error *plan_build(struct plan *plan, const struct pmu *pmu,
                                    const struct rule_list *rules);
void plan_release(struct plan *plan);

/*
 * Finds an event by name; or else, unless `why` is NULL, adds one in perf's syntax. NO_EVENT if it
 * can do neither.
 */
size_t plan_event(struct plan *plan, const char *text, struct error_text *why);

/* Has the events reported that match the pattern, or all for NULL. Returns how many match. */
size_t plan_select(struct plan *plan, const char *pattern);

/* Makes the claims that follow from encodings afresh, and each event's list of claims. */
void plan_relate(struct plan *plan);

static inline bool claim_is_relation(const struct claim *claim)
{
    return claim->right.count > 0 || claim->left.count > 1;
}

static inline enum evidence claim_evidence(const struct claim *claim)
{
    if (claim_is_relation(claim))
        return EVIDENCE_RELATION;
    return claim->kind == CLAIM_COUNT ? EVIDENCE_COUNT : EVIDENCE_RESPONSE;
}

/* Its events in turn, left and then right; NO_EVENT past the last. */
static inline size_t claim_member(const struct claim *claim, size_t position)
{
    if (position < claim->left.count)
        return claim->left.terms[position].event;
    position -= claim->left.count;
    return position < claim->right.count ? claim->right.terms[position].event : NO_EVENT;
}

#define FOR_EACH_MEMBER(member, claim)                                                             \
    for (size_t member##_position = 0, (member);                                                   \
         ((member) = claim_member(claim, member##_position)) != NO_EVENT; member##_position++)

#define FOR_EACH_WORKLOAD(workload, plan)                                                          \
    for (size_t(workload) = 0; (workload) < (plan)->workloads.count; (workload)++)

static inline const char *plan_workload_name(const struct plan *plan, size_t workload)
{
    return plan->workloads.items[workload].workload.name;
}

static inline const char *plan_event_name(const struct plan *plan, size_t event)
{
    return plan->events.items[event].event.name;
}
