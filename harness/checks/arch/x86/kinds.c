/*
 * Events of single units and kinds of instruction, each on a loop that causes it and one that does
 * not. The bounds leave room for speculation; `qualify` judges whole lists more finely.
 */
#include "harness/checks/arch/loops.h"
#include "harness/checks/arch/x86/script.h"
#include "harness/measure/exact.h"

#define ITERATIONS 100

/* Events in those iterations, of a known loop. */
struct response {
    const char *loop;
    int64_t min, max;
    bool only_emulated; /* an exit upsets it, or no vendor says what silicon counts */
};

/* clang-format off */
#define ABOUT(loop, events) {(loop), 97 * (events), 103 * (events), false}
#define BETWEEN(loop, min, max) {(loop), 100 * (min), 100 * (max) + 3, false}
#define HARDLY(loop) {(loop), 0, 5, false}
#define IF_EMULATED(loop, events) {(loop), 100 * (events), 100 * (events), true}
/* clang-format on */

static const struct event_kind {
    const char *event; /* left out on a PMU whose list lacks it */
    struct response responses[4];
} kinds[] = {
    {"ex_div_count", {ABOUT("divide", 4), HARDLY("nop")}},
    {"ex_div_busy", {BETWEEN("divide", 20, 400), HARDLY("nop")}},
    {"ex_ret_brn_tkn", {IF_EMULATED("taken-to-next", 14), IF_EMULATED("branch-to-next", 5)}},
    {"ex_ret_brn_tkn_misp", {{"seldom-taken", 15, 70, false}}},
    {"ex_ret_fused_instr", {BETWEEN("fused", 2, 3), BETWEEN("nop", 0, 1)}},
    {"ex_ret_ops", {BETWEEN("nop", 4, 6), BETWEEN("rep-stos", 50, 2500)}},
    {"ex_ret_ucode_instr", {ABOUT("fxsave", 1), IF_EMULATED("rdpmc", 1), HARDLY("paced")}},
    {"ex_ret_mmx_fp_instr.x87_instr", {ABOUT("x87", 3), HARDLY("arithmetic")}},
    {"ex_ret_mmx_fp_instr.mmx_instr", {BETWEEN("mmx", 2, 3), HARDLY("arithmetic")}},
    {"ex_ret_mmx_fp_instr.sse_instr", {BETWEEN("arithmetic", 24, 27), HARDLY("x87")}},
    {"ex_ret_mmx_fp_instr.x87", {ABOUT("x87", 3), HARDLY("arithmetic")}},
    {"ex_ret_mmx_fp_instr.mmx", {BETWEEN("mmx", 2, 3), HARDLY("arithmetic")}},
    {"ex_ret_mmx_fp_instr.sse", {BETWEEN("arithmetic", 24, 27), HARDLY("x87")}},
    {"fp_ops_retired_by_width.x87_uops_retired", {BETWEEN("x87", 1, 12), HARDLY("arithmetic")}},
    {"fp_ops_retired_by_width.mmx_uops_retired", {BETWEEN("mmx", 1, 12), HARDLY("arithmetic")}},
    {"fp_ops_retired_by_type.vector_mul", {ABOUT("arithmetic", 8), HARDLY("paced")}},
    {"fp_ops_retired_by_type.vector_sqrt", {ABOUT("arithmetic", 7)}},
    {"fp_ops_retired_by_type.vector_all", {BETWEEN("arithmetic", 21, 27), HARDLY("nop")}},
    {"ls_pref_instr_disp.prefetch_nta", {BETWEEN("prefetches", 1, 2), HARDLY("paced")}},
    {"ls_pref_instr_disp.prefetch", {BETWEEN("prefetches", 5, 7)}},
    {"ls_misal_loads.ma64", {BETWEEN("split", 1, 4), HARDLY("sampled")}},
    {"ls_ret_cpuid", {IF_EMULATED("cpuid", 1), IF_EMULATED("rdpmc", 0), HARDLY("nop")}},
    {"ls_sw_pf_dc_fills.all", {{"prefetched", 50, 110, false}, HARDLY("nop")}},
    {"ls_dmnd_fills_from_sys.all", {IF_EMULATED("prefetched", 0), {"flush", 50, 250, false}}},
    {"de_op_queue_empty", {BETWEEN("mispredict", 1, 100), IF_EMULATED("nop", 0)}},
    {"de_src_op_disp.all", {BETWEEN("nop", 4, 8), IF_EMULATED("rdpmc", 4)}},
    {"op_cache_hit_miss.op_cache_hit", {IF_EMULATED("nop", 1)}},

    {"arith.divider_active", {BETWEEN("divide", 16, 400), BETWEEN("x87", 4, 100), HARDLY("nop")}},
    {"arith.idiv_active", {BETWEEN("divide", 16, 400), HARDLY("x87")}},
    {"br_inst_retired.near_taken",
     {IF_EMULATED("taken-to-next", 14), IF_EMULATED("branch-to-next", 5)}},
    {"br_misp_retired.near_taken", {{"seldom-taken", 15, 70, false}}},
    {"cpu_clk_unhalted.pause_inst", {IF_EMULATED("pause", 1), HARDLY("nop")}},
    {"idq.dsb_uops", {IF_EMULATED("nop", 6)}},
    {"inst_retired.macro_fused", {BETWEEN("fused", 2, 3), BETWEEN("nop", 0, 1)}},
    {"inst_retired.nop", {BETWEEN("nop", 3, 4), HARDLY("divide")}},
    {"inst_retired.rep_iteration", {BETWEEN("rep-stos", 1, 600), HARDLY("nop")}},
    {"int_misc.clears_count", {{"mispredict", 30, 120, false}, HARDLY("nop")}},
    {"int_misc.recovery_cycles", {BETWEEN("mispredict", 1, 100), BETWEEN("nop", 0, 1)}},
    {"int_vec_retired.add_128", {ABOUT("arithmetic", 1), HARDLY("paced")}},
    {"mem_inst_retired.split_loads", {ABOUT("split", 1), HARDLY("sampled")}},
    {"mem_inst_retired.split_stores", {ABOUT("split", 2), HARDLY("sampled")}},
    {"mem_load_retired.l3_miss", {IF_EMULATED("prefetched", 0)}},
    {"misc2_retired.lfence", {ABOUT("paced", 2), HARDLY("nop")}},
    {"sw_prefetch_access.nta", {BETWEEN("prefetches", 1, 2), HARDLY("paced")}},
    {"sw_prefetch_access.t0", {BETWEEN("prefetches", 2, 3)}},
    {"sw_prefetch_access.t1_t2", {BETWEEN("prefetches", 3, 4)}},
    {"uops_retired.slots", {BETWEEN("nop", 4, 6), BETWEEN("rep-stos", 50, 2500)}},
};

/* No known loop is mispredicted. One that this CPU cannot run has no code. */
static struct known_loop loop_of(const struct probe *probe, const char *name)
{
    const struct known_loop *loop = find_loop(name, probe->platform, &probe->registers->pmu);

    if (strcmp(name, mispredict_workload.name) == 0)
        return (struct known_loop){name, .run = mispredict_workload.run};
    return loop ? *loop : (struct known_loop){0};
}

static bool responds(const struct probe *probe, const struct response *response,
                     struct finding *finding)
{
    struct known_loop loop = loop_of(probe, response->loop);
    unsigned ring = loop.flags & LOOP_PRIVILEGED ? RING_KERNEL : RING_USER;
    void *memory = loop.end ? loop_memory : workload_prepare(&mispredict_workload, ITERATIONS);

    finding->expected = response->min;
    finding->expected_max = response->max;
    for (int attempt = 0; attempt < PROBE_ATTEMPTS; attempt++) {
        /* Noise in the shorter run can make a slope of nothing negative. */
        finding->measured = MAX(probe_slope(probe, ring, loop.run, memory, ITERATIONS), 0);
        if (is_as_expected(finding))
            return true;
    }
    return false;
}

/* Each unit applies the mode filter for itself. Ring 0 runs the loop, and user mode hardly
 * anything. */
static bool ignores_the_kernel(const struct probe *probe, const struct response *response,
                               struct finding *finding)
{
    const int64_t iterations = 20 * ITERATIONS;
    struct known_loop loop = loop_of(probe, response->loop);

    if (!loop.end || response->min < ITERATIONS / 2 ||
        loop.flags & (LOOP_MAY_EXIT | LOOP_PRIVILEGED))
        return true;
    finding->expected = 0;
    finding->expected_max = response->min * (iterations / ITERATIONS) / 2;
    for (int attempt = 0; attempt < PROBE_ATTEMPTS; attempt++) {
        probe_prepare(probe, COUNT_USER, 0);
        registers_start(probe->registers);
        probe->platform->run_catching(RING_KERNEL, loop.run, iterations, loop_memory);
        probe->platform->run_in_user_mode(loop_workload.run, 1, NULL);
        finding->measured = (int64_t)probe_read(probe);
        registers_reset(probe->registers);
        if (is_as_expected(finding))
            return true;
    }
    return false;
}

static void judge_kind(const struct probe *probe, const struct event_kind *kind)
{
    bool is_exact = probe->machine == MACHINE_EMULATOR && !probe->context->backend->has_smis;
    struct finding finding = {.subject = kind->event, .unit = "events"};
    const char *last = NULL;

    for (const struct response *response = kind->responses; response->loop; response++) {
        if ((response->only_emulated && !is_exact) || !loop_of(probe, response->loop).run)
            continue;
        last = response->loop;
        if (!responds(probe, response, &finding)) {
            report_fail(probe->context, &finding,
                        diagnose_miscount(finding.expected, finding.measured),
                        "%d iterations of '%s'", ITERATIONS, last);
            return;
        }
    }

    struct finding filtered = finding;
    if (last && !kind->responses->only_emulated &&
        !ignores_the_kernel(probe, kind->responses, &filtered))
        report_fail(probe->context, &filtered, &privilege_filter_ignored,
                    "'%s' in ring 0, on a counter for user mode", kind->responses->loop);
    else if (last)
        report_pass(probe->context, &finding, "%d iterations of '%s'", ITERATIONS, last);
}

/* Each wait ends with one interrupt of the timer. */
static void judge_interrupts(struct check_context *context, struct event event)
{
    const int waits = 5;
    struct probe probe = probe_of(context, next_counter(event.counters, 0), event);
    struct finding finding = {event.name, "interrupts", .expected = waits};

    for (int attempt = 0; attempt < PROBE_ATTEMPTS && finding.measured != waits; attempt++) {
        probe_prepare(&probe, COUNT_USER | COUNT_KERNEL, 0);
        registers_start(probe.registers);
        for (int i = 0; i < waits; i++)
            probe.platform->x86->wait_for_timer(10000, i % 2);
        finding.measured = (int64_t)probe_read(&probe);
        registers_reset(probe.registers);
    }
    report_verdict(context, &finding,
                   finding.measured == waits ? NULL : diagnose_miscount(waits, finding.measured),
                   "of the APIC's timer, while halted and while running");
}

static void run_event_kinds(struct check_context *context)
{
    const struct pmu *pmu = &register_backend_of(context->backend)->registers.pmu;
    struct event event;

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (!pmu_find_event(pmu, kinds[i].event, &event))
            continue;

        struct probe probe =
            probe_of(context, next_counter(event.counters & pmu->counter_set, 0), event);
        judge_kind(&probe, &kinds[i]);
    }
    /* A hypervisor's interrupts are not the CPU's. */
    if (register_backend_of(context->backend)->machine != MACHINE_HYPERVISOR &&
        (pmu_find_event(pmu, "ls_int_taken", &event) ||
         pmu_find_event(pmu, "hw_interrupts.received", &event)))
        judge_interrupts(context, event);
    if (!context->reported)
        report_skip(context, NULL, "this PMU's event list has none of these events");
}

const struct check arch_event_kinds = {
    .name = "arch.event-kinds",
    .claim = "events of dividers, prefetches, fusion, microcode and recovery follow their causes",
    .needs = NEEDS_X86_REGISTERS,
    .depends = {"arch.events", "arch.thresholds", "arch.instructions", "count.privilege"},
    .run = run_event_kinds,
};
