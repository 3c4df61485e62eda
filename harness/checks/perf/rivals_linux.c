/* Who gets the counters when events of different scopes, ages and needs compete for them. */
#include "harness/checks/perf/crowding.h"
#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/tasks.h"

#define OFFCORE_RESPONSE 0x01b7
#define GOLDEN_COVE_OFFCORE_RESPONSE 0x012a

/* Works until each has had a turn, and returns how many units that took. */
static int64_t await_turns(struct perf_event **rivals, size_t count)
{
    struct trial *trial = rivals[0]->trial;
    int64_t interval = rotation_ns(trial), units = 0;

    for (size_t i = 0; i < count;) {
        work(trial, 16);
        units += 16;

        struct reading reading = read_event(rivals[i]);
        expect_usually(trial, reading.enabled / interval, 0, 3 * count + 2,
                       "rotation intervals that passed before group %zu had a turn", i);
        i += reading.running > interval / 8;
    }
    return units;
}

/* The kernel keeps a task's groups for any CPU apart from those for one, and merges them by age. */
static void oldest_group_runs_first(struct trial *trial)
{
    int counters = counters_or_skip(trial);

    for (int order = 0; order < 4; order++) {
        struct task *task = start_task(trial, NULL);
        struct perf_event *groups[3];

        /* Either of the later two fits beside the first, and not both. */
        for (int i = 0; i < 3; i++) {
            bool bound = i == 0 ? order & 1 : (i == 1) == (order >> 1);

            groups[i] = open_group_of(trial, i ? counters - 1 : 1,
                                      on_task_and_cpu(task->id, bound ? trial->cpu : -1));
            enable(groups[i]);
        }
        task_work(trial, task, 1);
        for (int i = 0; i < 3; i++)
            expect_usually(trial, read_count(groups[i]) >= trial->kind.unit, i < 2, i < 2,
                           "whether group %d of 3 ran at first, in arrangement %d", i, order);
        end_task(task);
    }
}

/* The kernel holds rotation still while it copies a task's events. */
static void rotation_resumes_after_fork(struct trial *trial)
{
    struct perf_event *rivals[] = {open_rival(trial, on_task(0)), open_rival(trial, on_task(0))};

    enable(rivals[0]);
    enable(rivals[1]);
    start_task(trial, NULL);
    await_turns(rivals, 2);
}

/* A task's event that has room must lose nothing while the CPU's events rotate under it. */
static void task_event_outlasts_cpus_rotation(struct trial *trial)
{
    struct perf_event *rivals[] = {open_rival(trial, on_cpu(trial->cpu)),
                                   open_rival(trial, on_cpu(trial->cpu))};
    struct perf_event *own = open_event(trial, trial->kind.attr);
    struct perf_event *clock = open_member(own, software_attr(PERF_COUNT_SW_TASK_CLOCK));

    enable(own);
    enable(rivals[0]);
    enable(rivals[1]);
    int64_t units = await_turns(rivals, 2);
    disable(rivals[1]);
    disable(rivals[0]);

    struct reading reading = read_event(own);
    expect_usually(trial, reading.counts[0], units * trial->kind.unit, INT64_MAX,
                   "the least count of a task's event, while its CPU's rotated");
    expect_usually(trial, reading.running, reading.enabled - reading.enabled / 50, reading.enabled,
                   "its time_running");
    expect_usually(trial, read_count(clock), reading.running - reading.running / 50,
                   reading.running + reading.running / 20, "task-clock, in its group");
}

static void pinned_exclusive_event_keeps_the_pmu(struct trial *trial)
{
    struct task *neighbour = start_task(trial, NULL);
    struct perf_event_attr attr = trial->kind.attr;

    attr.pinned = attr.exclusive = true;
    struct perf_event *owner = open_event(trial, attr);
    struct perf_event *member = open_member(owner, trial->kind.attr);
    struct perf_event *rival = open_event(trial, trial->kind.attr);
    struct perf_event *faults = open_event(trial, software_attr(PERF_COUNT_SW_PAGE_FAULTS));

    enable(owner);
    if (is_in_error(owner))
        trial_skip(trial, "another pinned event is on the PMU");
    enable(rival);
    enable(faults);
    for (int units = 1; units <= 3; units++) {
        work(trial, 1);
        expect_equal(trial, read_event(rival).running, 0, "time_running beside an exclusive group");
        if (units == 1)
            close_event(member);
        task_burn(neighbour, 0);
    }
    cause_faults(16);
    expect_work(trial, read_count(owner), 3, "a pinned, exclusive group");
    expect_usually(trial, read_count(faults), 16, 24, "page faults, beside it");
    disable(owner);
    task_burn(neighbour, 0);
    work(trial, 1);
    expect_work(trial, read_count(rival), 1, "its rival, once it is disabled");
}

/* Each of the two registers for off-core responses holds one value, which events may share. */
static void offcore_registers_are_shared(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;

    if (!on_intel(trial) || trial->context->pmu->version < 4 || !kernel_owns_pmu() ||
        !core_pmu_has(trial, "format/offcore_rsp"))
        return;
    attr.config = core_pmu_has(trial, "events/topdown-heavy-ops") ? GOLDEN_COVE_OFFCORE_RESPONSE
                                                                  : OFFCORE_RESPONSE;
    attr.config1 = 0x10001;
    struct perf_event *leader = try_open(trial, attr, on_task(0), NULL);
    if (!leader && errno == ENXIO)
        trial_skip(trial, "the kernel found no off-core registers");
    leader = leader ?: open_event(trial, attr);
    for (uint64_t request = 1; request <= 2; request++) {
        attr.config1 = 0x10000 | request;
        open_member(leader, attr);
    }
    attr.config1 = 0x10004;
    expect_open(trial, attr, on_task(0), leader, EINVAL, "a member with a third off-core value");

    struct perf_event *third = open_event(trial, attr);
    enable(leader);
    count_work(third, 1);
    expect_usually(trial, read_event(leader).running > 0 && read_event(third).running == 0, 1, 1,
                   "whether a third value waited for the group with two");
    disable(leader);
    count_work(third, 1);
    expect_usually(trial, read_event(third).running > 0, 1, 1, "whether it ran after the group");
}

RULES(run_rivals, scheduling_wrong, RULE("age", oldest_group_runs_first, PMU_KIND),
      RULE("fork", rotation_resumes_after_fork, PMU_KIND),
      RULE("task-and-cpu", task_event_outlasts_cpus_rotation, PMU_KIND, NEEDS_SYSTEM_WIDE),
      RULE("exclusive", pinned_exclusive_event_keeps_the_pmu, PMU_KIND),
      RULE("off-core", offcore_registers_are_shared, PMU_KIND))

const struct check perf_rivals = {
    .name = "perf.rivals",
    .claim = "events of tasks and of CPUs get counters by age, by turns and by their needs",
    .needs = NEEDS_PERF | NEEDS_PMU | NEEDS_X86,
    .depends = {"perf.schedule"},
    .run = run_rivals,
};
