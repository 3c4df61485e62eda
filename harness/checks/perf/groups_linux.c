/* Groups: what their leaders and members do to each other. */
#include "harness/checks/perf/sideband.h"

#define MEMBERS 3

static void open_group(struct trial *trial, struct perf_event *group[MEMBERS])
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.read_format |= PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    group[0] = open_event(trial, attr);
    for (int i = 1; i < MEMBERS; i++)
        group[i] = open_member(group[0], trial->kind.attr);
}

/* Works one unit, and reads the counts both ways. */
static void expect_counts(struct perf_event *group[MEMBERS], const int64_t units[MEMBERS],
                          const char *after)
{
    struct trial *trial = group[0]->trial;

    work(trial, 1);

    struct reading together = read_event(group[0]);
    expect_equal(trial, together.members, MEMBERS, "members after %s", after);
    for (int i = 0; i < MEMBERS; i++) {
        expect_work(trial, together.counts[i], units[i], "member %d after %s", i, after);
        expect_work(trial, read_count(group[i]), units[i], "member %d, read alone after %s", i,
                    after);
    }
}

static void leader_gates_members(struct trial *trial)
{
    struct perf_event *group[MEMBERS];

    open_group(trial, group);
    expect_counts(group, (int64_t[]){0, 0, 0}, "opening");
    enable(group[0]);
    expect_counts(group, (int64_t[]){1, 1, 1}, "enabling the leader");
    disable(group[1]);
    expect_counts(group, (int64_t[]){2, 1, 2}, "disabling a member");
    disable(group[0]);
    enable(group[0]);
    expect_counts(group, (int64_t[]){3, 1, 3}, "restarting the leader");
    control(group[0], PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP);
    enable(group[1]);
    expect_counts(group, (int64_t[]){1, 1, 1}, "a reset, and enabling the member again");
    disable(group[0]);
    disable(group[2]);
    enable(group[2]);
    expect_counts(group, (int64_t[]){1, 1, 1}, "enabling a member of a disabled leader");
}

static void flag_reaches_the_whole_group(struct trial *trial)
{
    struct perf_event *group[MEMBERS];

    open_group(trial, group);
    disable(group[1]);
    control(group[2], PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
    expect_counts(group, (int64_t[]){1, 1, 1}, "ENABLE of a member, with PERF_IOC_FLAG_GROUP");
    control(group[0], PERF_EVENT_IOC_RESET, 0);
    expect_counts(group, (int64_t[]){1, 2, 2}, "RESET of the leader alone");
    control(group[1], PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP);
    expect_counts(group, (int64_t[]){1, 1, 1}, "RESET of a member, with PERF_IOC_FLAG_GROUP");
    control(group[1], PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP);
    enable(group[0]);
    expect_counts(group, (int64_t[]){2, 1, 1}, "DISABLE of the group, and ENABLE of its leader");
}

static void members_come_and_go(struct trial *trial)
{
    struct perf_event *group[MEMBERS];
    uint64_t words[3 + 2 * 2];

    open_group(trial, group);
    enable(group[0]);
    work(trial, 1);
    close_event(group[1]);
    expect_equal(trial, perf_calls.read(group[0]->fd, words, sizeof(words)), sizeof(words),
                 "bytes read from a group that lost a member");
    expect_equal(trial, read_event(group[0]).ids[1], group[2]->id, "the id of the member left");
    group[1] = group[2];
    group[2] = open_member(group[0], trial->kind.attr);
    expect_counts(group, (int64_t[]){2, 2, 1}, "closing a member and adding one");
}

static void members_outlive_their_leader(struct trial *trial)
{
    struct task *other = start_task(trial, NULL);
    struct perf_event *group[MEMBERS];

    open_group(trial, group);
    enable(group[0]);
    work(trial, 1);
    close_event(group[0]);
    /* They must now be switched out and in by themselves. */
    task_work(trial, other, 1);
    work(trial, 1);
    disable(group[1]);
    work(trial, 1);
    expect_work(trial, read_count(group[1]), 2, "a member whose leader was closed, then disabled");
    expect_work(trial, read_count(group[2]), 3, "a member whose leader was closed");
}

static void no_group_flag_keeps_events_apart(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.read_format |= PERF_FORMAT_GROUP;

    struct perf_event *first = open_event(trial, attr);
    first->target.flags = PERF_FLAG_FD_NO_GROUP;
    struct perf_event *second = open_member(first, attr);
    work(trial, 1);
    expect_equal(trial, read_event(first).members, 1, "members, with PERF_FLAG_FD_NO_GROUP");
    expect_work(trial, read_count(second), 1, "an event opened with PERF_FLAG_FD_NO_GROUP");
}

/* The kernel moves a group of software events to the PMU when an event of the PMU joins it. */
static void mix(struct trial *trial, int position, bool running)
{
    struct perf_event_attr faults = software_attr(PERF_COUNT_SW_PAGE_FAULTS);
    struct perf_event *group[MEMBERS];

    for (int i = 0; i < MEMBERS; i++) {
        struct perf_event_attr attr = i == position ? trial->kind.attr : faults;

        attr.read_format |= PERF_FORMAT_GROUP;
        attr.disabled = !running;
        group[i] = i ? open_member(group[0], attr) : open_event(trial, attr);
    }
    if (!running) {
        cause_faults(32);
        work(trial, 1);
        enable(group[0]);
    }
    cause_faults(32);
    work(trial, 1);

    struct reading reading = read_event(group[0]);
    for (int i = 0; i < MEMBERS; i++) {
        if (i == position)
            expect_work(trial, reading.counts[i], 1, "member %d, among software events", i);
        else
            expect_usually(trial, reading.counts[i], 32, 47, "page faults in member %d", i);
    }
    for (int i = 0; i < MEMBERS; i++)
        close_event(group[i]);
}

static void kinds_mix(struct trial *trial)
{
    for (int position = 0; position < MEMBERS; position++)
        mix(trial, position, false);
}

static void kinds_mix_while_running(struct trial *trial)
{
    for (int position = 0; position < MEMBERS; position++)
        mix(trial, position, true);
}

/* Each member of a group that has moved must still be its task's, to hear of what that does. */
static void moved_members_keep_their_task(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event_attr attr = tracking_attr();
    struct perf_event *trackers[2];

    attr.comm = true;
    for (int i = 0; i < 2; i++) {
        trackers[i] = must_open(trial, attr, on_task(task->id), i ? trackers[0] : NULL);
        map_ring(trackers[i], 1);
    }
    trial->kind.attr.use_clockid = true;
    trial->kind.attr.clockid = attr.clockid;
    open_member(trackers[0], trial->kind.attr);
    run_job(task, set_name, "named");
    for (int i = 0; i < 2; i++)
        expect_equal(trial, count_records(trackers[i], PERF_RECORD_COMM), 1,
                     "records of a name for member %d, once an event of the PMU has joined", i);
}

/* The kernel stops the whole PMU to change it, so even its own work is the same for all members. */
static void members_start_and_stop_at_once(struct trial *trial)
{
    struct perf_event *group[MEMBERS];

    if (!(trial->context->pmu->features & PMU_GLOBAL_CONTROL) || !kernel_owns_pmu())
        return;
    trial->kind.attr.exclude_kernel = false;
    open_group(trial, group);
    enable(group[0]);
    sleep_ns(20000);
    disable(group[0]);

    struct reading reading = read_event(group[0]);
    for (int i = 1; i < MEMBERS; i++)
        expect_usually(trial, reading.counts[i], reading.counts[0] - 16, reading.counts[0] + 16,
                       "member %d, beside its leader, with the kernel's instructions", i);
}

RULES(run_groups, group_wrong, RULE("leader", leader_gates_members, EVERY_KIND),
      RULE("group-flag", flag_reaches_the_whole_group, EVERY_KIND),
      RULE("close-member", members_come_and_go, EVERY_KIND),
      RULE("close-leader", members_outlive_their_leader, EVERY_KIND),
      RULE("at-once", members_start_and_stop_at_once, PMU_KIND, NEEDS_KERNEL),
      RULE("no-group", no_group_flag_keeps_events_apart, FAULT_KIND),
      RULE("mixed", kinds_mix, PMU_KIND | BREAKPOINT_KIND),
      RULE("moved", moved_members_keep_their_task, PMU_KIND),
      RULE("mixed-running", kinds_mix_while_running, PMU_KIND))

const struct check perf_groups = {
    .name = "perf.groups",
    .claim = "members count with their leader, and can join, leave, outlive it and differ in kind",
    .needs = NEEDS_PERF,
    .depends = {"perf.control"},
    .run = run_groups,
};

static void former_member_reads_alone(struct trial *trial)
{
    struct perf_event *group[MEMBERS];
    uint64_t words[16];

    trial->kind.attr.read_format = PERF_FORMAT_GROUP;
    open_group(trial, group);
    close_event(group[0]);
    expect_equal(trial, perf_calls.read(group[1]->fd, words, sizeof(words)), 16,
                 "bytes read from a member whose leader was closed");
}

RULES(run_regroup, member_starts_late,
      RULE("late-member", kinds_mix_while_running, BREAKPOINT_KIND),
      RULE("former-member", former_member_reads_alone, NO_KIND, 0, &read_format_wrong))

const struct check perf_regroup = {
    .name = "perf.regroup",
    .claim = "a late member of another kind counts at once, and a former member is read alone",
    .needs = NEEDS_PERF | NEEDS_THOROUGH,
    .depends = {"perf.groups"},
    .run = run_regroup,
};
