/* PERF_METRICS: eight fractions of what the fixed counter of slots has counted. */
#include "harness/measure/topdown.h"
#include "harness/checks/arch/loops.h"
#include "harness/checks/arch/x86/script.h"

#define PERF_METRICS 0x329
#define PERF_CAPABILITIES 0x345
#define HAS_METRICS BIT(15)
#define GLOBAL_CTRL 0x38f
#define ENABLE_METRICS BIT(48)
#define RDPMC_METRICS BIT(29)
#define WHOLE 255

/* A hybrid's capabilities are those that all its cores have. */
static bool has_metrics(const struct probe *probe)
{
    const struct pmu *pmu = &probe->registers->pmu;

    if (pmu->core == CORE_PERFORMANCE && probe->machine != MACHINE_HYPERVISOR)
        return true;
    return pmu->features & PMU_CAPABILITY_REGISTER &&
           read_register(probe->registers, PERF_CAPABILITIES) & HAS_METRICS;
}

static void load(const struct probe *probe, uint64_t slots, uint64_t metrics)
{
    probe_prepare(probe, COUNT_USER, slots);
    write_register(probe->registers, PERF_METRICS, metrics);
}

static void run_counted(const struct probe *probe, struct topdown *stretch)
{
    const struct workload *workload = stretch->workload;

    write_register(probe->registers, GLOBAL_CTRL, probe->registers->configured | ENABLE_METRICS);
    probe->platform->run_in_user_mode(workload->run, TOPDOWN_ITERATIONS,
                                      workload_prepare(workload, TOPDOWN_ITERATIONS));
    write_register(probe->registers, GLOBAL_CTRL, 0);
    stretch->iterations += TOPDOWN_ITERATIONS;
}

static void read_stretch(const struct probe *probe, struct topdown *stretch)
{
    uint64_t metrics = 0;

    probe->platform->try_access(ACCESS_RDPMC, RING_KERNEL, RDPMC_METRICS, &metrics);
    stretch->slots = (int64_t)probe_read(probe);
    for (size_t byte = 0; byte < ARRAY_SIZE(stretch->parts); byte++)
        stretch->parts[byte] = stretch->slots * (uint8_t)(metrics >> 8 * byte) / WHOLE;
}

static struct topdown_bound judge_stretch(const struct probe *probe, struct topdown *stretch)
{
    read_stretch(probe, stretch);
    return topdown_broken_bound(stretch);
}

static struct topdown_bound count_from_zero(const struct probe *probe,
                                            const struct workload *workload)
{
    struct topdown stretch = {.workload = workload};

    load(probe, 0, 0);
    run_counted(probe, &stretch);
    return judge_stretch(probe, &stretch);
}

/* The second run shows whether zeroing the registers has forgotten the first. */
static struct topdown_bound try_parts(const struct probe *probe)
{
    struct topdown_bound bound = count_from_zero(probe, &mispredict_workload);

    return bound.what ? bound : count_from_zero(probe, &loop_workload);
}

/* As a task switch does, with another task's work in between. */
static struct topdown_bound try_restoring(const struct probe *probe)
{
    struct topdown stretch = {.workload = &loop_workload, .roundings = 1};

    load(probe, 0, 0);
    run_counted(probe, &stretch);

    uint64_t slots = probe_read(probe), metrics = read_register(probe->registers, PERF_METRICS);
    count_from_zero(probe, &mispredict_workload);
    load(probe, slots, metrics);
    run_counted(probe, &stretch);
    return judge_stretch(probe, &stretch);
}

static const struct {
    const char *event, *what;
    int part; /* or -1, for all slots */
} twins[] = {
    {"TOPDOWN.SLOTS_P", "TOPDOWN.SLOTS_P, beside the fixed counter", -1},
    {"TOPDOWN.BAD_SPEC_SLOTS", "TOPDOWN.BAD_SPEC_SLOTS, beside its fraction", 1},
    {"TOPDOWN.BACKEND_BOUND_SLOTS", "TOPDOWN.BACKEND_BOUND_SLOTS, beside its fraction", 3},
    {"TOPDOWN.BR_MISPREDICT_SLOTS", "TOPDOWN.BR_MISPREDICT_SLOTS, beside its fraction", 5},
    {"TOPDOWN.MEMORY_BOUND_SLOTS", "TOPDOWN.MEMORY_BOUND_SLOTS, beside its fraction", 7},
};

static bool lists_a_twin(const struct pmu *pmu)
{
    for (size_t i = 0; i < ARRAY_SIZE(twins); i++) {
        if (pmu_find_event(pmu, twins[i].event, &(struct event){0}))
            return true;
    }
    return false;
}

/* The general counters' events of slots must agree with the fractions, over the same run. */
static struct topdown_bound try_events(const struct probe *probe)
{
    struct event event;

    for (size_t i = 0; i < ARRAY_SIZE(twins); i++) {
        struct topdown stretch = {.workload = &mispredict_workload};

        if (!pmu_find_event(&probe->registers->pmu, twins[i].event, &event))
            continue;

        unsigned counter = next_counter(event.counters, 0);
        load(probe, 0, 0);
        registers_configure(probe->registers, counter, &event, COUNT_USER);
        run_counted(probe, &stretch);
        read_stretch(probe, &stretch);

        int64_t due = twins[i].part < 0 ? stretch.slots : stretch.parts[twins[i].part];
        int64_t error = stretch.slots / (probe->machine == MACHINE_EMULATOR ? 100 : 8);
        int64_t count = (int64_t)registers_read(probe->registers, counter);
        if (count < due - error || count > due + error)
            return (struct topdown_bound){twins[i].what, count, due - error, due + error};
    }
    return (struct topdown_bound){0};
}

/* The fractions stand still whenever the counter of slots does. */
static struct topdown_bound try_stopping(const struct probe *probe)
{
    void *memory = workload_prepare(&mispredict_workload, TOPDOWN_ITERATIONS);
    struct topdown stretch = {.workload = &loop_workload};

    load(probe, 0, 0);
    run_counted(probe, &stretch);
    write_register(probe->registers, GLOBAL_CTRL, COUNTER_BIT(probe->counter) | ENABLE_METRICS);
    probe->platform->run_privileged(mispredict_workload.run, TOPDOWN_ITERATIONS, memory);
    write_register(probe->registers, GLOBAL_CTRL, ENABLE_METRICS);
    probe->platform->run_in_user_mode(mispredict_workload.run, TOPDOWN_ITERATIONS, memory);
    write_register(probe->registers, GLOBAL_CTRL, 0);
    return judge_stretch(probe, &stretch);
}

static bool find_cycles(const struct probe *probe, struct quantity_event *cycles)
{
    return pmu_quantity_event_on(&probe->registers->pmu, QUANTITY_CYCLES, 0, cycles);
}

/* Each cycle has the same whole number of slots. */
static struct topdown_bound try_width(const struct probe *probe)
{
    const struct workload *const runs[] = {&loop_workload, &mispredict_workload, &memory_workload};
    struct quantity_event cycles;
    int64_t width = 0;

    find_cycles(probe, &cycles);
    for (size_t i = 0; i < ARRAY_SIZE(runs); i++) {
        load(probe, 0, 0);
        registers_configure(probe->registers, 0, &cycles.event, COUNT_USER);
        registers_write(probe->registers, 0, 0);
        run_counted(probe, &(struct topdown){.workload = runs[i]});

        int64_t slots = (int64_t)probe_read(probe),
                count = MAX((int64_t)registers_read(probe->registers, 0), 1);
        width = width ?: (slots + count / 2) / count;

        int64_t due = width * count;
        if (slots < due - due / 100 || slots > due + due / 100)
            return (struct topdown_bound){"slots, beside a whole number for each cycle", slots,
                                          due - due / 100, due + due / 100};
    }
    return (struct topdown_bound){0};
}

/* A string instruction is a heavy operation, and a miss is bound by memory. */
static struct topdown_bound try_causes(const struct probe *probe)
{
    static const struct {
        const char *loop, *what;
        unsigned byte;
    } causes[] = {{"rep-stos", "heavy operations, in a string instruction", 4},
                  {"flush", "memory bound, in loads that miss every cache", 7}};

    for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
        const struct known_loop *loop =
            find_loop(causes[i].loop, probe->platform, &probe->registers->pmu);

        load(probe, 0, 0);
        write_register(probe->registers, GLOBAL_CTRL,
                       probe->registers->configured | ENABLE_METRICS);
        probe->platform->run_in_user_mode(loop->run, 200, loop_memory);
        write_register(probe->registers, GLOBAL_CTRL, 0);

        struct topdown stretch = {0};
        read_stretch(probe, &stretch);

        int64_t slots = stretch.slots, part = stretch.parts[causes[i].byte];
        if (part < slots / 50)
            return (struct topdown_bound){causes[i].what, part, slots / 50, slots};
    }
    return (struct topdown_bound){0};
}

static bool judge(const struct probe *probe, const char *subject,
                  struct topdown_bound (*attempt)(const struct probe *probe))
{
    struct topdown_bound bound = attempt(probe);

    for (int i = 1; bound.what && i < PROBE_ATTEMPTS; i++)
        bound = attempt(probe);
    if (!bound.what) {
        report_pass(probe->context, &(struct finding){.subject = subject},
                    "the parts summed to the slots, and followed the workload");
        return true;
    }
    report_fail(
        probe->context,
        &(struct finding){subject, "slots", bound.min, bound.max, .measured = bound.measured},
        &topdown_wrong, "%s", bound.what);
    return false;
}

static void judge_metrics(const struct probe *probe)
{
    if (probe->counter != SLOTS_COUNTER)
        return;
    if (!has_metrics(probe)) {
        report_skip(probe->context, NULL, "this PMU counts slots, and has no PERF_METRICS");
        return;
    }
    if (!judge(probe, "parts", try_parts) || !judge(probe, "restored", try_restoring) ||
        !judge(probe, "stopped", try_stopping))
        return;

    if (probe->machine != MACHINE_EMULATOR)
        report_skip(probe->context, "width", "a sibling thread may take some of the slots");
    else if (!find_cycles(probe, &(struct quantity_event){0}))
        report_skip(probe->context, "width", "no general counter counts cycles");
    else if (!judge(probe, "width", try_width))
        return;

    /* The second level came with Golden Cove, as did the architectural branch records. */
    if (!(probe->registers->pmu.features & PMU_BRANCH_RECORDS))
        report_skip(probe->context, "causes", "this PMU shows no sign of a second level");
    else if (!judge(probe, "causes", try_causes))
        return;

    if (lists_a_twin(&probe->registers->pmu))
        judge(probe, "events", try_events);
    else
        report_skip(probe->context, "events", "this PMU's event list has no event of slots");
}

static void run_topdown(struct check_context *context)
{
    judge_each_counter(context, judge_metrics);
}

const struct check arch_topdown = {
    .name = "arch.topdown",
    .claim = "the parts of PERF_METRICS sum to the slots, follow the workload, and can be restored",
    .needs = NEEDS_X86_REGISTERS | NEEDS_SLOTS,
    .depends = {"program.counters", "program.write", "count.cycles", "count.branch-misses"},
    .run = run_topdown,
};
