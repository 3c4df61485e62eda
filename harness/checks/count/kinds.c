/*
 * Events that pick out one kind of branch, arithmetic or memory access, held to what the vendors'
 * event lists say of them. The bounds are wide enough for speculation and prefetching: this finds
 * an event that counts the wrong thing, and leaves small errors to the exact checks.
 */
#include "harness/measure/exact.h"
#include "harness/measure/statistics.h"

#define ITERATIONS 2000
#define RUNS 5

/* Events per 100 iterations. The workload is found by name, since POWER lacks most of them. */
struct response {
    const char *workload;
    int64_t min, max;
};

#define ABOUT(workload, events)                                                                    \
    {                                                                                              \
        (workload), 97 * (events), 103 * (events)                                                  \
    }
#define HARDLY(workload)                                                                           \
    {                                                                                              \
        (workload), 0, 5                                                                           \
    }
/* No predictor beats a coin, and one that is turned off misses every time. */
#define COIN_TOSS(workload)                                                                        \
    {                                                                                              \
        (workload), 35, 120                                                                        \
    }

struct event_kind {
    const char *event; /* left out on a PMU whose list lacks it */
    struct response responses[4];
};

static const struct event_kind branch_kinds[] = {
    {"ex_ret_brn_far", {ABOUT("far-return", 1), HARDLY("branches")}},
    /* AMD does not say whether returns are indirect. */
    {"ex_ret_ind_brch_instr", {ABOUT("random-jump", 1), {"branches", 194, 412}, HARDLY("loop")}},
    {"ex_ret_brn_misp",
     {COIN_TOSS("random-jump"), COIN_TOSS("random-call"), COIN_TOSS("wrong-return")}},
    {"ex_ret_brn_tkn_misp", {{"mispredict", 10, 50}, COIN_TOSS("random-jump"), HARDLY("loop")}},
    {"ex_ret_brn_ind_misp", {COIN_TOSS("random-jump"), HARDLY("mispredict")}},
    {"ex_ret_near_ret_mispred",
     {COIN_TOSS("wrong-return"), {"random-call", 0, 25}, {"branches", 0, 25}}},

    {"br_inst_retired.far_branch", {ABOUT("far-return", 1), HARDLY("branches")}},
    {"br_inst_retired.cond_ntaken", {ABOUT("branches", 3), HARDLY("loop")}},
    {"br_inst_retired.indirect", {ABOUT("random-jump", 1), HARDLY("loop")}},
    {"br_misp_retired.all_branches",
     {COIN_TOSS("random-jump"), COIN_TOSS("random-call"), COIN_TOSS("wrong-return")}},
    {"br_misp_retired.near_taken",
     {{"mispredict", 10, 50}, COIN_TOSS("random-jump"), HARDLY("loop")}},
    {"br_misp_retired.conditional", {COIN_TOSS("mispredict"), {"random-jump", 0, 25}}},
    {"br_misp_retired.cond", {COIN_TOSS("mispredict"), {"random-jump", 0, 25}}},
    {"br_misp_retired.near_call", {COIN_TOSS("random-call"), HARDLY("random-jump")}},
    {"br_misp_retired.ret",
     {COIN_TOSS("wrong-return"), {"random-call", 0, 25}, {"branches", 0, 25}}},
    {0},
};

/* Intel counts instructions by their width, and AMD the operations in them. */
static const struct event_kind arithmetic_kinds[] = {
    {"fp_ret_sse_avx_ops.add_sub_flops", {ABOUT("arithmetic", 1 + 4 * 4)}},
    {"fp_ret_sse_avx_ops.mult_flops", {ABOUT("arithmetic", 2), HARDLY("float")}},
    {"fp_ret_sse_avx_ops.div_flops", {ABOUT("arithmetic", 3 * 2), HARDLY("float")}},

    {"fp_arith_inst_retired.scalar_single", {ABOUT("arithmetic", 1), HARDLY("float")}},
    {"fp_arith_inst_retired.scalar_double", {ABOUT("arithmetic", 2)}},
    {"fp_arith_inst_retired.128b_packed_double", {ABOUT("arithmetic", 3), HARDLY("float")}},
    {"fp_arith_inst_retired.128b_packed_single", {ABOUT("arithmetic", 4), HARDLY("float")}},
    {"fp_arith_inst_retired.256b_packed_single", {HARDLY("arithmetic")}},
    {0},
};

static const struct event_kind memory_kinds[] = {
    {"ls_dispatch.ld_st_dispatch", {{"update", 97, 400}, HARDLY("memory")}},
    {"ls_ret_cl_flush", {ABOUT("flushed", 1), HARDLY("memory")}},
    {"ls_dmnd_fills_from_sys.local_l2",
     {{"second-level", 30, 250}, {"flushed", 0, 50}, HARDLY("resident")}},

    {"mem_inst_retired.all_loads", {ABOUT("update", 3)}},
    {"mem_inst_retired.all_stores", {ABOUT("update", 3)}},
    {"mem_inst_retired.lock_loads", {ABOUT("update", 2), HARDLY("memory")}},
    {"mem_load_retired.l1_hit", {{"resident", 90, 103}, {"flushed", 0, 50}}},
    {"mem_load_retired.l2_hit",
     {{"second-level", 30, 103}, {"flushed", 0, 50}, HARDLY("resident")}},
    {"mem_load_retired.l2_miss", {{"flushed", 50, 103}, {"second-level", 0, 50}}},
    {"mem_load_retired.l3_miss", {{"flushed", 50, 103}, {"second-level", 0, 25}}},
    {0},
};

/* The median, after a run that warms the caches. COUNT_UNKNOWN if the event had no counter. */
static int64_t measure_response(struct counter_group *group, const struct workload *workload)
{
    int64_t runs[RUNS];
    int64_t base = min_count(group, workload, 1, RUNS);

    min_count(group, workload, ITERATIONS, 1);
    for (size_t run = 0; run < RUNS; run++) {
        runs[run] = min_count(group, workload, 1 + ITERATIONS, 1);
        if (runs[run] < 0 || base < 0)
            return COUNT_UNKNOWN;
    }
    return MAX(median_of(runs, RUNS) - base, 0);
}

static void judge_kind(struct check_context *context, const struct event_kind *kind,
                       const struct event_spec *what)
{
    struct counter_setup setup = setup_of(what, 0);
    AUTO_GROUP group = open_or_skip(context, kind->event, &setup);
    struct finding first = {0};

    if (!group)
        return;
    for (const struct response *response = kind->responses; response->workload; response++) {
        struct finding finding = {
            .subject = kind->event,
            .unit = "events",
            .expected = response->min * ITERATIONS / 100,
            .expected_max = response->max * ITERATIONS / 100,
            .measured = measure_response(group, workload_find(response->workload)),
        };

        if (finding.measured == COUNT_UNKNOWN) {
            report_contention(context, kind->event);
            return;
        }
        if (finding.measured < finding.expected || finding.measured > finding.expected_max) {
            report_fail(context, &finding, diagnose_miscount(finding.expected, finding.measured),
                        "%d iterations of '%s'", ITERATIONS, response->workload);
            return;
        }
        if (!first.subject)
            first = finding;
    }
    report_pass(context, &first, "%d iterations of '%s'", ITERATIONS, kind->responses[0].workload);
}

static void judge_kinds(struct check_context *context, const struct event_kind *kinds)
{
    for (; kinds->event; kinds++) {
        struct event_spec what = {.kind = EVENT_SPEC_RAW};

        if (pmu_find_event(context->pmu, kinds->event, &what.event))
            judge_kind(context, kinds, &what);
    }
    if (!context->reported)
        report_skip(context, NULL, "this PMU's event list has none of these events");
}

static void run_branch_kinds(struct check_context *context)
{
    judge_kinds(context, branch_kinds);
}

const struct check count_branch_kinds = {
    .name = "count.branch-kinds",
    .claim = "far, indirect and untaken branches, and misses of each kind, reach their own events",
    .needs = NEEDS_PMU | NEEDS_X86,
    .depends = {"count.branches", "count.branch-misses"},
    .run = run_branch_kinds,
};

static void run_arithmetic_kinds(struct check_context *context)
{
    judge_kinds(context, arithmetic_kinds);
}

const struct check count_arithmetic_kinds = {
    .name = "count.arithmetic-kinds",
    .claim = "SSE arithmetic reaches the events of its width or operation, within 3%",
    .needs = NEEDS_PMU | NEEDS_X86,
    .depends = {"count.floating-point"},
    .run = run_arithmetic_kinds,
};

static void run_memory_kinds(struct check_context *context)
{
    judge_kinds(context, memory_kinds);
}

const struct check count_memory_kinds = {
    .name = "count.memory-kinds",
    .claim = "updates, locks, flushes and loads from each cache level reach their own events",
    .needs = NEEDS_PMU | NEEDS_X86,
    .depends = {"count.memory", "count.cache-misses"},
    .run = run_memory_kinds,
};
