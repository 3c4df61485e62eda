/* How Linux drives adaptive PEBS: batches, reloads, shared registers and what it refuses. */
#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/tasks.h"
#include "harness/checks/perf/turns.h"
#include "harness/counter/perf_record.h"

#define LOADS 0x81d0
#define LOAD_LATENCY 0x01cd
#define LOADS_AUXILIARY 0x8203
#define VIRTUAL_LBR 0x1b00
#define CODE_SEGMENT_REGISTER 10
#define CODE_SEGMENT (UINT64_C(1) << CODE_SEGMENT_REGISTER)
/* Linux's own, for the most precise level from Golden Cove on. */
#define MIN_PRECISE_PERIOD 128

static bool has_pebs(struct trial *trial)
{
    return on_intel(trial) && trial->context->pmu->version >= 5 &&
           read_setting(trial, core_pmu_path(trial, "caps/max_precise")) == 3;
}

static bool is_golden_cove_or_later(struct trial *trial)
{
    return has_pebs(trial) && core_pmu_has(trial, "events/topdown-heavy-ops");
}

static struct perf_event_attr precise_attr(const struct trial *trial, uint64_t sample_type)
{
    struct perf_event_attr attr = sampling_attr(trial, sample_type | PERF_SAMPLE_IP);

    attr.precise_ip = 2;
    return attr;
}

/* A reload discards the few events since the overflow. */
static void expect_about(struct trial *trial, int64_t count, int64_t half_units, const char *what)
{
    int64_t unit = trial->kind.unit;

    expect_usually(trial, count, half_units * unit / 2 - unit / 8, half_units * unit / 2 + unit / 4,
                   "%s", what);
}

static void expect_precise_samples(struct perf_event *event, int64_t due, const char *when)
{
    struct trial *trial = event->trial;
    struct record sample;
    int64_t samples = 0;

    for (; next_of_type(event, PERF_RECORD_SAMPLE, &sample); samples++) {
        expect(trial, sample.misc & PERF_RECORD_MISC_EXACT_IP, "a sample is not marked as exact");
        expect_usually(trial, workload_contains(trial->kind.workload, sample.ip), 1, 1,
                       "whether ip, %#lx, lies in the workload", sample.ip);
        if (event->attr.sample_regs_intr & PERF_POSITION_REGISTERS)
            expect_between(trial,
                           register_value(&sample.interrupted, event->attr.sample_regs_intr,
                                          PERF_ITERATION_REGISTER),
                           0, 8 * trial->kind.unit, "the iterations left, in the registers");
    }
    expect_usually(trial, samples, due, due, "precise samples %s", when);
}

/* The kernel lets records pile up, takes a PMI for each, or also reloads the counter itself. */
static void each_mode_samples_and_counts(struct trial *trial)
{
    static const char *const modes[] = {"in batches", "with call chains", "with wakeup_events"};

    for (size_t mode = 0; mode < ARRAY_SIZE(modes) && has_pebs(trial); mode++) {
        struct perf_event_attr attr = precise_attr(trial, mode == 1 ? PERF_SAMPLE_CALLCHAIN : 0);

        attr.wakeup_events = mode == 2;
        attr.sample_max_stack = 2;
        trial->setting = modes[mode];
        struct perf_event *event = open_mapped(trial, attr, on_task(0));
        enable(event);
        half_work(trial);
        work(trial, 2);
        if (mode > 0)
            expect_precise_samples(event, 2, "before any read");
        expect_about(trial, read_count(event), 5, "the count of a running event");
        work(trial, 2);
        disable(event);
        expect_about(trial, read_count(event), 9, "the count, once it is disabled");
        expect_precise_samples(event, mode > 0 ? 2 : 4, "once it is disabled");
        close_event(event);
    }
}

/* The kernel may batch only what a record holds. It must take the rest at each sample's own PMI. */
static void fields_are_of_their_moment(struct trial *trial)
{
    for (int variant = 0; variant < 4 && has_pebs(trial); variant++) {
        bool own_clock = variant & 1, registers = variant & 2;
        struct perf_event_attr attr =
            precise_attr(trial, PERF_SAMPLE_TIME | (registers ? PERF_SAMPLE_REGS_USER : 0));

        attr.use_clockid = own_clock;
        attr.clockid = own_clock ? CLOCK_MONOTONIC : 0;
        /* A record has no segment registers. */
        attr.sample_regs_user =
            registers ? PERF_POSITION_REGISTERS | (own_clock ? 0 : CODE_SEGMENT) : 0;
        trial->setting = trial_text(trial, "with use_clockid %d and user registers %#lx", own_clock,
                                    (long)attr.sample_regs_user);
        struct perf_event *event = open_mapped(trial, attr, on_task(0));
        int64_t start = clock_ns(CLOCK_MONOTONIC);
        take_samples(event, 4);
        int64_t elapsed = clock_ns(CLOCK_MONOTONIC) - start;
        uint64_t last = 0;

        for (int i = 0; i < 4; i++) {
            struct record sample = expect_sample(event);

            if (i > 0)
                expect_usually(trial, sample.time - last, elapsed / 16, elapsed / 2,
                               "ns between two of four samples");
            last = sample.time;
            if (registers)
                expect_usually(
                    trial,
                    sample.user.abi &&
                        workload_contains(trial->kind.workload,
                                          register_value(&sample.user, attr.sample_regs_user,
                                                         PERF_ADDRESS_REGISTER)),
                    1, 1, "whether the user registers are the workload's");
            if (attr.sample_regs_user & CODE_SEGMENT && sample.user.abi)
                expect_usually(
                    trial,
                    register_value(&sample.user, attr.sample_regs_user, CODE_SEGMENT_REGISTER) & 3,
                    3, 3, "the privilege level in the user's code segment");
        }
        close_event(event);
    }
}

static void interrupted_segment_is_of_its_moment(struct trial *trial)
{
    struct perf_event_attr attr = precise_attr(trial, PERF_SAMPLE_REGS_INTR);

    if (!has_pebs(trial) || kernel_release() < SINCE_LINUX(6, 1))
        return;
    attr.sample_regs_intr = CODE_SEGMENT;
    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    take_samples(event, 2);
    struct record sample = expect_sample(event);
    expect_usually(trial, sample.interrupted.abi ? sample.interrupted.values[0] & 3 : 0, 3, 3,
                   "the privilege level in the interrupted code segment");
}

/* A batch must be emptied at each switch, since its records do not name their task. */
void batches_keep_their_task(struct trial *trial)
{
    int64_t samples[2] = {0};
    struct record sample;

    if (!has_pebs(trial))
        return;
    struct task *tasks[] = {start_task(trial, NULL), start_task(trial, NULL)};
    struct perf_event *event =
        open_mapped(trial, precise_attr(trial, PERF_SAMPLE_TID), on_cpu(trial->cpu));

    enable(event);
    task_work(trial, tasks[0], 2);
    task_work(trial, tasks[1], 5);
    disable(event);
    while (next_of_type(event, PERF_RECORD_SAMPLE, &sample)) {
        for (int i = 0; i < 2; i++)
            samples[i] += sample.thread == (uint32_t)tasks[i]->id;
    }
    expect_usually(trial, samples[0], 2, 3, "samples of the first task");
    expect_usually(trial, samples[1], 4, 6, "samples of the second task");
}

/* The records of all events have the groups that any of them wants. */
static void events_come_and_go(struct trial *trial)
{
    struct perf_event_attr attr = precise_attr(trial, PERF_SAMPLE_REGS_INTR);

    if (!has_pebs(trial))
        return;
    attr.sample_regs_intr = PERF_POSITION_REGISTERS | SAMPLED_XMM0;
    struct perf_event *plain = open_mapped(trial, precise_attr(trial, 0), on_task(0));
    struct perf_event *rich = open_mapped(trial, attr, on_task(0));
    struct perf_event *imprecise = open_mapped(trial, sampling_attr(trial, 0), on_task(0));

    enable(plain);
    half_work(trial);
    enable(imprecise);
    take_samples(rich, 2);
    expect_precise_samples(rich, 2, "of an event that joined another");
    close_event(rich);
    trial->kind.cause(trial->kind.unit * 5 / 4);
    disable(imprecise);
    disable(plain);
    expect_precise_samples(plain, 4, "of an event that another joined and left");
    expect_samples(imprecise, 3, "of a plain event beside them");

    /* With no precise event left, that counter must interrupt again. */
    close_event(plain);
    close_event(imprecise);
    imprecise = open_mapped(trial, sampling_attr(trial, 0), on_task(0));
    take_samples(imprecise, 2);
    expect_samples(imprecise, 2, "of a plain event after them");
}

static void loads_have_addresses(struct trial *trial)
{
    const int64_t iterations = 2000;
    struct perf_event_attr attr = precise_attr(trial, PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC);
    struct record sample;
    int64_t samples = 0;

    if (!has_pebs(trial))
        return;
    attr.config = LOADS;
    attr.sample_period = 1001;
    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    char *memory = workload_prepare(&memory_workload, iterations);
    enable(event);
    memory_workload.run(iterations, memory);
    disable(event);
    for (; next_of_type(event, PERF_RECORD_SAMPLE, &sample); samples++) {
        expect_usually(trial, sample.address, (intptr_t)memory, (intptr_t)memory + 4095,
                       "the address of a load");
        /* On an Atom, Linux says so only for the events of latency. */
        if (trial->context->pmu->core != CORE_EFFICIENCY && trial->context->pmu->fixed_counters > 3)
            expect_equal(trial, sample.data_source & 0x1f, PERF_MEM_OP_LOAD, "its mem_op");
    }
    expect_usually(trial, samples, 5, 6, "samples of %ld loads", 3 * iterations);
}

static void records_hold_branches(struct trial *trial)
{
    struct perf_event_attr attr = branch_attr(trial, PERF_SAMPLE_IP, PERF_SAMPLE_BRANCH_ANY);

    if (!has_pebs(trial) || !(trial->context->pmu->features & PMU_BRANCH_RECORDS))
        return;
    attr.precise_ip = 2;
    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    take_samples(event, 1);
    struct record sample = expect_sample(event);
    expect_usually(trial, sample.branch_count, 8, 64, "branches in a precise sample");
    expect_usually(trial, sample.branches[0].to, (intptr_t)trial->kind.workload->run,
                   (intptr_t)trial->kind.workload->run, "the target of the newest");
}

static void bad_requests_are_refused(struct trial *trial)
{
    struct perf_event_attr attr = precise_attr(trial, 0);

    if (!has_pebs(trial))
        return;
    attr.sample_period = 0;
    expect_open(trial, attr, on_task(0), NULL, EINVAL, "a precise event that only counts");
    attr = precise_attr(trial, PERF_SAMPLE_REGS_USER);
    attr.sample_regs_user = SAMPLED_XMM0;
    expect_open(trial, attr, on_task(0), NULL, EINVAL, "vectors among the user registers");
    attr = precise_attr(trial, 0);
    attr.config = VIRTUAL_LBR;
    expect_open(trial, attr, on_task(0), NULL, EINVAL, "the pseudo-event of KVM's LBR, precisely");
    if (!is_golden_cove_or_later(trial))
        return;

    attr = precise_attr(trial, 0);
    attr.precise_ip = 3;
    attr.sample_period = MIN_PRECISE_PERIOD - 1;
    expect_open(trial, attr, on_task(0), NULL, EINVAL, "too short a period for precise_ip 3");
    attr.sample_period = MIN_PRECISE_PERIOD;
    struct perf_event *leader = open_event(trial, attr);
    expect_errno(trial, try_ioctl(leader, PERF_EVENT_IOC_PERIOD, (uintptr_t) & (uint64_t){127}),
                 EINVAL, "PERIOD with too short a one");

    /* Counter 0 cannot count this event, and no other has that precision. */
    attr.config = LOAD_LATENCY;
    attr.config1 = 3;
    expect_open(trial, attr, on_task(0), NULL, EINVAL, "load latency at precise_ip 3");
    attr.config1 = 0;

    /* Only fixed counter 0 and general counter 0 have that precision. */
    attr.config = LOADS;
    attr.sample_period = trial->kind.unit;
    open_member(leader, attr);
    expect_open(trial, attr, on_task(0), leader, EINVAL, "a second general event at precise_ip 3");
    attr.precise_ip = 2;
    expect_open(trial, attr, on_task(0), leader, 0, "the same at precise_ip 2");
}

/* A record has two latencies side by side, and the weight must be one of them alone. */
static int64_t count_latencies(struct perf_event *event)
{
    struct record sample;
    int64_t samples = 0;

    for (; next_of_type(event, PERF_RECORD_SAMPLE, &sample); samples++)
        expect_between(event->trial, sample.weight, 1, UINT16_MAX, "the weight of a slow load");
    return samples;
}

/* One register holds the threshold for all of a core's events of latency. */
static void latency_threshold_is_shared(struct trial *trial)
{
    struct perf_event_attr attr = precise_attr(trial, PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT);
    struct perf_event_attr auxiliary = trial->kind.attr;

    if (!is_golden_cove_or_later(trial))
        return;
    attr.config = LOAD_LATENCY;
    attr.config1 = 3;
    attr.sample_period = 101;
    auxiliary.config = LOADS_AUXILIARY;
    int without = core_pmu_has(trial, "events/mem-loads-aux") ? ENODATA : 0;
    expect_open(trial, attr, on_task(0), NULL, without, "mem-loads without mem-loads-aux");
    struct perf_event *leader = open_event(trial, trial->kind.attr);
    expect_open(trial, attr, on_task(0), leader, without, "mem-loads in a group without it");
    open_member(leader, auxiliary);
    attr.config1 = 1 << 16;
    expect_open(trial, attr, on_task(0), leader, EINVAL, "a threshold of 17 bits");
    attr.config1 = 3;
    struct perf_event *first = open_member(leader, attr);
    expect_open(trial, attr, on_task(0), leader, 0, "a second member with the same threshold");
    attr.config1 = 200;
    expect_open(trial, attr, on_task(0), leader, EINVAL, "a second member with another threshold");

    /* A group that finds too few counters must give the register back. */
    struct perf_event_attr pinned = auxiliary;
    pinned.pinned = true;
    pinned.disabled = false;
    struct perf_event *rival = open_event(trial, pinned);
    for (int i = 0; i < 3; i++)
        open_member(rival, auxiliary);
    count_work(leader, 1);
    control(rival, PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP);

    /* Each in turn must get the register, and give it back. */
    for (int round = 0; round < 3; round++) {
        close_event(first);
        attr.config1 = round == 1 ? 3 : 200;
        first = open_member(leader, attr);
        map_ring(first, 2);
        enable(leader);
        /* Silicon follows only some of the loads. */
        workload_run(&resident_workload, machine_is_exact() ? 5000 : 100000);
        disable(leader);
        expect_usually(trial, read_event(first).running > 0, 1, 1, "whether it had a counter");
        expect_usually(trial, count_latencies(first) > 2, round == 1, round == 1,
                       "whether loads that hit L1 were sampled at a threshold of %ld",
                       (long)attr.config1);
    }
}

RULES(run_pebs, precise_period_wrong, RULE("modes", each_mode_samples_and_counts, PMU_SAMPLED),
      RULE("batches", batches_keep_their_task, PMU_SAMPLED, NEEDS_SYSTEM_WIDE, &sample_task_wrong),
      RULE("moments", fields_are_of_their_moment, PMU_SAMPLED, 0, &sample_field_wrong),
      RULE("segment", interrupted_segment_is_of_its_moment, PMU_SAMPLED, 0, &sample_field_wrong),
      RULE("neighbours", events_come_and_go, PMU_SAMPLED),
      RULE("addresses", loads_have_addresses, PMU_SAMPLED, 0, &data_address_wrong),
      RULE("branches", records_hold_branches, PMU_SAMPLED, 0, &branch_records_wrong),
      RULE("refusals", bad_requests_are_refused, PMU_SAMPLED, 0, &request_misjudged),
      RULE("threshold", latency_threshold_is_shared, PMU_SAMPLED, 0, &scheduling_wrong))

const struct check perf_pebs = {
    .name = "perf.pebs",
    .claim = "precise events sample and count rightly in batches, singly and beside each other",
    .needs = NEEDS_PERF | NEEDS_PMU | NEEDS_X86,
    .depends = {"perf.offers", "perf.sample-fields", "precise.periods", "precise.sources",
                "precise.registers", "branch.records"},
    .run = run_pebs,
};
