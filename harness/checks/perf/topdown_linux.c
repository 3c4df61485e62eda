/* Intel's top-down metrics, as a group that the event of slots leads. */
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/tasks.h"
#include "harness/checks/perf/user_page.h"
#include "harness/measure/topdown.h"

#define SLOTS_CONFIG 0x0400
#define METRIC_CONFIG(byte) (0x8000 + 0x100 * (byte))
#define SWITCHES 3
#define RDPMC_SLOTS (1 << 30 | 3)
#define RDPMC_METRICS (1 << 29)

static const struct workload *const phases[] = {&mispredict_workload, &loop_workload,
                                                &mispredict_workload, &loop_workload};

static struct perf_event *open_metrics_on(struct trial *trial, pid_t task)
{
    struct perf_event_attr attr = trial->kind.attr;
    size_t metrics = core_pmu_has(trial, "events/topdown-heavy-ops") ? 2 * TOP_PARTS : TOP_PARTS;

    if (!core_pmu_has(trial, "events/slots") || !core_pmu_has(trial, "events/topdown-retiring"))
        trial_skip(trial, "the kernel offers no top-down metrics here");
    attr.config = SLOTS_CONFIG;
    attr.read_format |= PERF_FORMAT_GROUP;

    struct perf_event *leader = open_on(trial, attr, on_task(task));
    for (size_t byte = 0; byte < metrics; byte++) {
        attr.config = METRIC_CONFIG(byte);
        open_member(leader, attr);
    }
    return leader;
}

static struct perf_event *open_metrics(struct trial *trial)
{
    return open_metrics_on(trial, 0);
}

/* Judges what the group has counted since `*last`, which it then brings up to date. */
static void expect_stretch(const struct perf_event *leader, struct reading *last,
                           struct topdown stretch)
{
    struct reading now = read_event(leader);

    if (now.running != now.enabled)
        trial_void(leader->trial, "another event took the counter of slots");
    stretch.slots = now.counts[0] - last->counts[0];
    for (int64_t member = 1; member < now.members; member++)
        stretch.parts[member - 1] = now.counts[member] - last->counts[member];
    *last = now;

    /* A task switch that nobody asked for rounds the parts once more. */
    struct topdown_bound bound = topdown_broken_bound(&stretch);
    if (bound.what)
        expect_usually(leader->trial, bound.measured, bound.min, bound.max, "%s, of %ld slots",
                       bound.what, stretch.slots);
    leader->trial->expectations++;
}

static struct topdown run_stretch(const struct workload *workload)
{
    workload_run(workload, TOPDOWN_ITERATIONS);
    return (struct topdown){.workload = workload, .iterations = TOPDOWN_ITERATIONS};
}

static void fresh_groups(struct trial *trial)
{
    for (size_t i = 0; i < 2; i++) {
        struct perf_event *leader = open_metrics(trial);

        enable(leader);
        struct topdown stretch = run_stretch(phases[i]);
        disable(leader);
        expect_stretch(leader, &(struct reading){0}, stretch);
    }
}

/* Each reading zeroes the registers, so that one phase leaves nothing in the next. */
static void running_reads(struct trial *trial)
{
    struct perf_event *leader = open_metrics(trial);
    struct reading last = {0};

    enable(leader);
    for (size_t i = 0; i < ARRAY_SIZE(phases); i++)
        expect_stretch(leader, &last, run_stretch(phases[i]));
}

static void mispredict(struct task *task)
{
    (void)task;
    run_stretch(&mispredict_workload);
}

/* The kernel saves and restores both registers, which another task uses meanwhile. */
static void task_switches(struct trial *trial)
{
    struct task *neighbour = start_task(trial, NULL);
    struct perf_event *leader = open_metrics(trial);
    struct topdown all = {.workload = &loop_workload, .roundings = SWITCHES};

    enable(open_metrics_on(trial, neighbour->id));
    enable(leader);
    for (int i = 0; i < SWITCHES; i++) {
        all.iterations += run_stretch(all.workload).iterations;
        run_job(neighbour, mispredict, NULL);
    }
    all.iterations += run_stretch(all.workload).iterations;
    expect_stretch(leader, &(struct reading){0}, all);
}

/* A reading zeroes the registers, and must make the kernel forget what it saved at a switch. */
static void reads_between_switches(struct trial *trial)
{
    struct task *neighbour = start_task(trial, NULL);
    struct perf_event *leader = open_metrics(trial);
    struct reading last = {0};

    enable(leader);
    for (size_t i = 0; i < ARRAY_SIZE(phases); i++) {
        struct topdown stretch = run_stretch(phases[i]);

        /* Every other stretch has none, and must not start from the one before. */
        stretch.roundings = i % 2 == 0;
        if (stretch.roundings)
            task_burn(neighbour, 0);
        expect_stretch(leader, &last, stretch);
    }
}

static void bad_groups_are_refused(struct trial *trial)
{
    struct perf_event *leader = open_metrics(trial);
    struct perf_event_attr slots = leader->attr, metric = slots;

    metric.config = METRIC_CONFIG(0);
    expect_open(trial, metric, on_task(0), NULL, EINVAL, "a metric with no leader");
    expect_open(trial, metric, on_task(0), open_event(trial, trial->kind.attr), EINVAL,
                "a metric under another event than slots");
    expect_open(trial, metric, on_task(0), leader, EINVAL, "the same metric twice in a group");

    leader = open_event(trial, slots);
    slots.sample_period = 1000000;
    expect_open(trial, metric, on_task(0), open_event(trial, slots), EINVAL,
                "a metric under slots that are sampled");
    metric.sample_period = 1000000;
    expect_open(trial, metric, on_task(0), leader, EINVAL, "a metric that samples");
    slots = leader->attr;
    slots.config1 = 1;
    expect_open(trial, slots, on_task(0), NULL, EINVAL, "slots with config1");
    slots = leader->attr;
    slots.config |= 1 << 24;
    expect_open(trial, slots, on_task(0), NULL, EINVAL, "slots with a count mask");
}

/* Without metrics, the counter of slots is like any other, whatever a group has left in it. */
static void slots_count_alone(struct trial *trial)
{
    struct perf_event *leader = open_metrics(trial);
    struct perf_event_attr attr = leader->attr;
    struct perf_event *instructions = open_member(leader, trial->kind.attr);

    count_work(leader, 4);
    int64_t slots = read_count(leader);
    expect_work(trial, read_count(instructions), 4, "instructions, in a group of metrics");
    attr.read_format = 0;
    attr.sample_period = slots / 2;
    struct perf_event *sampler = open_mapped(trial, attr, on_task(0));
    count_work(sampler, 9);
    int64_t count = read_count(sampler);
    expect_usually(trial, count, slots, 5 * slots, "slots of 9 units, where 4 took %ld", slots);
    expect_samples(sampler, count / (int64_t)attr.sample_period, "of slots");

    control(leader, PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP);
    close_event(instructions);
    enable(leader);
    expect_stretch(leader, &(struct reading){0}, run_stretch(&loop_workload));
}

/* Only a PMI of the metrics themselves may make the kernel read and zero them. */
static void other_pmis_leave_slots_alone(struct trial *trial)
{
    struct perf_event_attr attr = open_metrics(trial)->attr;
    struct perf_event *sampler = open_event(trial, sampling_attr(trial, 0));
    int64_t slots[2];

    attr.read_format = 0;
    for (int i = 0; i < 2; i++) {
        struct perf_event *event = open_event(trial, attr);

        if (i)
            enable(sampler);
        count_work(event, 8);
        slots[i] = read_count(event);
        close_event(event);
    }
    expect_usually(trial, slots[1], slots[0] - slots[0] / 4, slots[0] + slots[0] / 2,
                   "slots, beside an event that samples");
}

/* Only one group can have the metrics, and one that did not get them must leave nothing behind. */
static void groups_share_the_metrics(struct trial *trial)
{
    struct perf_event *leaders[] = {open_metrics(trial), open_metrics(trial)};

    enable(leaders[0]);
    count_work(leaders[1], 1);
    disable(leaders[0]);

    struct perf_event *third = open_metrics(trial);
    count_work(third, 1);
    struct reading reading = read_event(third);
    expect_usually(trial, reading.running, reading.enabled, reading.enabled,
                   "time_running of a group, after two had competed");
}

/* All share the counter of slots, which must run while any of them needs it. */
static void metrics_leave_one_by_one(struct trial *trial)
{
    struct perf_event_attr attr = open_metrics(trial)->attr;
    struct perf_event *leader = open_event(trial, attr), *metrics[2];

    attr.read_format = 0;
    for (int i = 0; i < 2; i++) {
        attr.config = METRIC_CONFIG(i);
        metrics[i] = open_member(leader, attr);
    }
    enable(leader);
    work(trial, 2);

    int64_t last = read_count(leader), usual = last;
    for (int i = 1; i >= 0; i--) {
        disable(metrics[i]);
        work(trial, 2);

        int64_t slots = read_count(leader);
        expect_usually(trial, slots - last, usual / 2, 2 * usual, "slots, with %d metrics left", i);
        last = slots;
    }
    disable(leader);
    last = read_count(leader);

    /* The counter must have stopped, or the next group would start from what it counts now. */
    work(trial, 8);
    count_work(leader, 2);
    expect_usually(trial, read_count(leader) - last, usual / 2, 2 * usual, "slots, after a pause");
}

/* rdpmc reads every metric from one register, whose number the user page must give. */
static void user_page_names_the_registers(struct trial *trial)
{
    struct perf_event_attr attr = open_metrics(trial)->attr;
    struct perf_event *leader = open_for_rdpmc(trial, attr);

    attr.config = METRIC_CONFIG(1);
    struct perf_event *metric = open_member(leader, attr);
    map_ring(metric, 0);
    enable(leader);
    expect_usually(trial, leader->ring.page->index, RDPMC_SLOTS + 1, RDPMC_SLOTS + 1,
                   "the index of slots");
    expect_usually(trial, metric->ring.page->index, RDPMC_METRICS + 1, RDPMC_METRICS + 1,
                   "the index of a metric");
}

/* A metric means nothing without its slots. */
static void metrics_end_with_their_leader(struct trial *trial)
{
    struct perf_event_attr attr = open_metrics(trial)->attr;
    struct perf_event *leader = open_event(trial, attr);
    uint64_t words[8];

    attr.config = METRIC_CONFIG(0);
    attr.read_format = 0;
    struct perf_event *metric = open_member(leader, attr);
    enable(leader);
    work(trial, 1);
    expect(trial, read_count(metric) > 0, "a metric that is read alone has counted nothing");
    close_event(leader);
    enable(metric);
    work(trial, 1);
    expect_equal(trial, perf_calls.read(metric->fd, words, sizeof(words)), 0,
                 "bytes read from a metric whose leader was closed");
}

RULES(run_topdown, topdown_wrong, RULE("parts", fresh_groups, PMU_KIND),
      RULE("reads", running_reads, PMU_KIND), RULE("switches", task_switches, PMU_KIND),
      RULE("reads-and-switches", reads_between_switches, PMU_KIND),
      RULE("alone", slots_count_alone, PMU_SAMPLED),
      RULE("other-pmis", other_pmis_leave_slots_alone, PMU_SAMPLED),
      RULE("leaving", metrics_leave_one_by_one, PMU_KIND),
      RULE("rdpmc", user_page_names_the_registers, PMU_KIND, 0, &user_page_wrong),
      RULE("rivals", groups_share_the_metrics, PMU_KIND, 0, &counters_leaked),
      RULE("orphans", metrics_end_with_their_leader, PMU_KIND, 0, &group_wrong),
      RULE("refusals", bad_groups_are_refused, PMU_KIND, 0, &request_misjudged))

const struct check perf_topdown = {
    .name = "perf.topdown",
    .claim = "top-down parts are never negative, sum to the slots, and follow the workload",
    .needs = NEEDS_PERF | NEEDS_PMU | NEEDS_SLOTS,
    .depends = {"count.cycles", "count.branch-misses"},
    .run = run_topdown,
};
