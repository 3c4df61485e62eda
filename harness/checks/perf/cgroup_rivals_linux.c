/* Events of a cgroup that must wait for counters, or find none. */
#include "harness/checks/perf/cgroup.h"
#include "harness/checks/perf/crowding.h"
#include "harness/checks/perf/stopwatch.h"

#define TURNS 3

/* One long job, since the kernel rotates a cgroup's events only while they are on the CPU. */
static struct stopwatch take_turns(struct trial *trial, char letter, struct reading readings[2])
{
    struct cgroup *cgroup = make_cgroup(trial, open_hierarchy(trial), letter);
    struct task *task = start_task_in(trial, cgroup);
    struct target target = open_on_cgroup(trial, trial->kind.attr, cgroup)->target;
    struct perf_event *rivals[] = {open_rival(trial, target), open_rival(trial, target)};
    struct stopwatch watch = start_stopwatch(trial);

    enable(rivals[0]);
    enable(rivals[1]);
    watch.inside = TURNS * rotation_ns(trial);
    task_burn(task, watch.inside);
    for (int i = 0; i < 2; i++)
        readings[i] = read_event(rivals[i]);
    return watch;
}

static void both_rivals_count(struct trial *trial)
{
    struct reading readings[2];
    struct stopwatch watch = take_turns(trial, 'a', readings);
    int64_t sum = readings[0].counts[0] + readings[1].counts[0];

    for (int i = 0; i < 2; i++) {
        expect_time(&watch, readings[i].enabled, "time_enabled", "of a cgroup's rival");
        expect_usually(trial, readings[i].counts[0], sum / 5 + 1, sum * 4 / 5,
                       "the count of a cgroup's rival, beside the sum of both");
    }
}

/* Tools scale a count by these times. A chance switch can mend them, so it takes three rounds. */
static void times_follow_the_turns(struct trial *trial)
{
    for (int round = 0; round < 3; round++) {
        struct reading readings[2];
        struct stopwatch watch = take_turns(trial, (char)('a' + round), readings);

        for (int i = 0; i < 2; i++)
            expect_usually(trial, readings[i].running, watch.inside / 5, watch.inside * 4 / 5,
                           "time_running of a cgroup's rival, over %d turns", TURNS);
        expect_time(&watch, readings[0].running + readings[1].running, "time_running", "of both");
    }
}

static void fail_and_recover(struct trial *trial, bool beside_another)
{
    struct cgroup *cgroup = make_cgroup(trial, open_hierarchy(trial), 'a');
    struct task *task = start_task_in(trial, cgroup);
    int counters = counters_or_skip(trial);
    struct perf_event_attr pinned = trial->kind.attr;

    if (beside_another)
        enable(open_on_cgroup(trial, trial->kind.attr, cgroup));
    pinned.pinned = true;
    struct perf_event *holder = open_on(trial, pinned, on_cpu(trial->cpu));
    struct perf_event *loser = open_on_cgroup(trial, pinned, cgroup);
    for (int i = 1; i < counters; i++)
        open_member(holder, trial->kind.attr);
    enable(holder);
    enable(loser);
    task_work(trial, task, 1);
    if (!is_in_error(loser))
        trial_void(trial, "a counter came free");
    disable(holder);

    struct perf_event *own = open_event(trial, trial->kind.attr);
    count_work(own, 1);
    expect_work(trial, read_count(own), 1, "a task's event, once a cgroup's has found no counter");
    enable(loser);
    task_work(trial, task, 2);
    work(trial, 1);
    expect_work(trial, read_count(loser), 2, "a cgroup's pinned event, enabled after its error");
}

/* The other event, which is closed last, keeps the defect of the next rule from showing. */
static void pinned_event_fails_beside_another(struct trial *trial)
{
    fail_and_recover(trial, true);
}

/* A kernel that gets this wrong leaves the CPU's PMU stopped until it boots again. */
static void last_event_of_a_cgroup_fails(struct trial *trial)
{
    if (!is_emulated())
        trial_skip(trial, "a defect here lasts until a reboot, so only emulated guests try it");
    trial->conclusive = true;
    fail_and_recover(trial, false);
}

#define NEEDS_CGROUP_RIVALS (NEEDS_PERF | NEEDS_PMU | NEEDS_X86 | NEEDS_STRESS | NEEDS_SYSTEM_WIDE)

RULES(run_cgroup_rivals, scheduling_wrong, RULE("turns", both_rivals_count, PMU_KIND),
      RULE("pinned-error", pinned_event_fails_beside_another, PMU_KIND))

const struct check perf_cgroup_rivals = {
    .name = "perf.cgroup-rivals",
    .claim = "a cgroup's events take turns, and a pinned one recovers from finding no counter",
    .needs = NEEDS_CGROUP_RIVALS,
    .depends = {"perf.cgroups", "perf.schedule"},
    .run = run_cgroup_rivals,
};

RULES(run_cgroup_crowding, cgroup_turn_untimed, RULE("times", times_follow_the_turns, PMU_KIND),
      RULE("last-event", last_event_of_a_cgroup_fails, PMU_KIND, 0, &pmu_left_disabled))

const struct check perf_cgroup_crowding = {
    .name = "perf.cgroup-crowding",
    .claim =
        "a cgroup's times follow its turns, and its last event can fail without stopping the PMU",
    .needs = NEEDS_CGROUP_RIVALS | NEEDS_THOROUGH,
    .depends = {"perf.cgroup-rivals"},
    .run = run_cgroup_crowding,
};
