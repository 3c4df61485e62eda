/*
 * The kernel turns its hooks in the scheduler on for the first event that needs them, and off a
 * second after the last. Other checks always have some event open, and so never see this.
 */
#include "harness/checks/perf/census.h"
#include "harness/checks/perf/cgroup.h"
#include "harness/checks/perf/records.h"
#include "harness/checks/perf/turns.h"

static void outwait_hooks(void)
{
    sleep_ns(1100000000);
}

static void expect_switched(struct perf_event *event, struct task *neighbour, const char *when)
{
    struct trial *trial = event->trial;

    control(event, PERF_EVENT_IOC_RESET, 0);
    enable(event);
    task_work(trial, neighbour, 2);
    work(trial, 1);
    disable(event);
    expect_work(trial, read_count(event), 1, "a task's count beside another task, %s", when);
}

static void task_event_is_switched(struct trial *trial)
{
    struct task *neighbour = start_task(trial, NULL);

    outwait_hooks();
    struct perf_event *event = open_event(trial, trial->kind.attr);
    expect_switched(event, neighbour, "as the first event");

    /* The second must keep the hooks, both from the first's end and from that of one beside it. */
    close_event(event);
    event = open_mapped(trial, sampling_attr(trial, 0), on_task(0));
    close_event(open_event(trial, trial->kind.attr));
    close_event(open_on(trial, trial->kind.attr, on_cpu(trial->cpu)));
    outwait_hooks();
    expect_switched(event, neighbour, "a second after other events were closed");
    expect_samples(event, 1, "a second after other events were closed");
}

static void switches_are_recorded(struct trial *trial)
{
    struct perf_event_attr attr = tracking_attr();
    struct task *task = start_task(trial, NULL);

    outwait_hooks();
    attr.context_switch = true;
    struct perf_event *event = open_on(trial, attr, on_cpu(trial->cpu));
    map_ring(event, 8);
    task_burn(task, 0);
    disable(event);
    expect_between(trial, count_records(event, PERF_RECORD_SWITCH_CPU_WIDE), 2, INT64_MAX,
                   "the least number of records of a CPU's switches");
}

static void cgroup_is_followed(struct trial *trial)
{
    struct cgroup *cgroup = make_cgroup(trial, open_hierarchy(trial), 'a');
    struct task *task = start_task_in(trial, cgroup);

    outwait_hooks();
    struct perf_event *event = open_on_cgroup(trial, trial->kind.attr, cgroup);
    enable(event);
    task_work(trial, task, 1);
    work(trial, 2);
    expect_work(trial, read_count(event), 1, "a cgroup's count");
}

static void records_are_switched(struct trial *trial)
{
    if (trial->context->pmu->features & PMU_BRANCH_RECORDS) {
        outwait_hooks();
        cpu_records_end_with_their_task(trial);
    }
}

static void batches_are_switched(struct trial *trial)
{
    if (on_intel(trial) && trial->context->pmu->version >= 5) {
        outwait_hooks();
        batches_keep_their_task(trial);
    }
}

/* The first event of the PMU allocates each CPU's buffers, and the last must free them. */
static void buffers_are_given_back(struct trial *trial)
{
    const int rounds = 6;
    struct census *before = NULL;

    if (!machine_is_ours())
        trial_skip(trial, "other programs use the kernel's memory too");
    for (int round = 0; round <= rounds; round++) {
        close_event(open_on(trial, trial->kind.attr, on_cpu(trial->cpu)));
        before = before ?: take_census(trial);
    }

    struct holding growth = first_growth(trial, before, rounds - 1);
    expect_usually(trial, growth.count, 0, rounds - 2, "the growth of %s over %d only events",
                   growth.name, rounds);
}

RULES(run_first_event, first_event_wrong, RULE("task", task_event_is_switched, PMU_SAMPLED),
      RULE("switches", switches_are_recorded, NO_KIND),
      RULE("cgroup", cgroup_is_followed, FAULT_KIND),
      RULE("branch-records", records_are_switched, PMU_SAMPLED),
      RULE("batches", batches_are_switched, PMU_SAMPLED),
      RULE("buffers", buffers_are_given_back, PMU_KIND, 0, &kernel_memory_leaked))

const struct check perf_first_event = {
    .name = "perf.first-event",
    .claim = "an event that follows switches works as the machine's only one, and keeps working",
    .needs = NEEDS_PERF | NEEDS_STRESS | NEEDS_SYSTEM_WIDE,
    .seconds = 60,
    .alone = true,
    .depends = {"perf.cgroups", "perf.records", "perf.lbr", "perf.pebs"},
    .run = run_first_event,
};
