/* Reading, enabling, disabling and resetting: each operation on each scope, read in each way. */
#include <sys/prctl.h>

#include "harness/checks/perf/tasks.h"

static void expect_member(const struct perf_event *reader, const struct reading *reading, int index,
                          const struct perf_event *member, int64_t units)
{
    struct trial *trial = reader->trial;
    long format = (long)reader->attr.read_format;

    expect_work(trial, reading->counts[index], units, "count %d of read_format %#lx", index,
                format);
    expect_equal(trial, reading->ids[index], format & PERF_FORMAT_ID ? member->id : 0,
                 "id %d of read_format %#lx", index, format);
    expect_equal(trial, reading->lost[index], 0, "lost samples in read_format %#lx", format);
}

/* The leader has done two units of work, and the member one. */
static void expect_format(const struct perf_event *reader, const struct perf_event *leader,
                          const struct perf_event *member)
{
    struct trial *trial = reader->trial;
    struct reading reading = read_event(reader);
    long format = (long)reader->attr.read_format;
    bool grouped = format & PERF_FORMAT_GROUP;
    uint64_t words[16];

    expect_equal(trial, reading.members, 1 + grouped, "members in read_format %#lx", format);
    if (grouped || reader == leader)
        expect_member(reader, &reading, 0, leader, 2);
    if (grouped || reader == member)
        expect_member(reader, &reading, grouped, member, 1);
    expect_equal(trial, reading.enabled > 0, !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED),
                 "whether read_format %#lx gives an enabled time", format);
    expect_equal(trial, reading.running > 0, !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING),
                 "whether read_format %#lx gives a running time", format);

    ssize_t size = perf_calls.read(reader->fd, words, sizeof(words));
    expect_equal(trial, perf_calls.read(reader->fd, words, size), size,
                 "bytes read into just enough room, with read_format %#lx", format);
    expect_errno(trial, perf_calls.read(reader->fd, words, size - 1), ENOSPC,
                 "reading into too little room");
    expect_errno(trial, perf_calls.read(reader->fd, NULL, size), EFAULT, "reading into no memory");
}

/* Each pair has a format and its complement, so that every format is read once. */
static void every_format_is_laid_out(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.read_format = FORMAT_LOST;

    bool has_lost = kernel_offers(trial, attr, "PERF_FORMAT_LOST", SINCE_LINUX(6, 0));
    uint64_t all = has_lost ? 2 * FORMAT_LOST - 1 : FORMAT_LOST - 1;
    uint64_t last_id = 0;
    for (uint64_t format = 0; format <= all / 2; format++) {
        attr.read_format = format;
        struct perf_event *leader = open_event(trial, attr);
        attr.read_format = all - format;
        struct perf_event *member = open_member(leader, attr);

        expect(trial, leader->id != member->id && leader->id != last_id, "two events have one id");
        last_id = member->id;
        count_work(leader, 1);
        disable(member);
        count_work(leader, 1);
        expect_format(leader, leader, member);
        expect_format(member, leader, member);
        close_event(member);
        close_event(leader);
    }
}

/* A group can grow until a reading of it would pass 16 KiB. */
static void huge_groups_stay_readable(struct trial *trial)
{
    enum {
        READ_LIMIT = 16 << 10
    };
    struct perf_event_attr attr = trial->kind.attr;
    uint64_t *words = trial_own(trial, 2 * READ_LIMIT, NULL);
    int64_t members = 1;

    attr.read_format = FORMAT_TIMES | PERF_FORMAT_GROUP | PERF_FORMAT_ID | FORMAT_LOST;
    require_feature(trial, attr, "PERF_FORMAT_LOST", SINCE_LINUX(6, 0));

    struct perf_event *leader = open_event(trial, attr);
    while (members < READ_LIMIT / 16 && try_open(trial, attr, on_task(0), leader))
        members++;
    if (errno == EMFILE)
        trial_skip(trial, "needs about 700 descriptors");
    expect_errno(trial, members < READ_LIMIT / 16 ? -1 : 0, E2BIG, "one member too many");
    expect_equal(trial, perf_calls.read(leader->fd, words, 2 * READ_LIMIT), 24 + 24 * members,
                 "bytes read from the largest group");
    expect_between(trial, 24 + 24 * members, READ_LIMIT - 24, READ_LIMIT + 24, "that size");
}

RULES(run_read, read_format_wrong, RULE("formats", every_format_is_laid_out, FAULT_KIND),
      RULE("formats-of-pmu", every_format_is_laid_out, PMU_KIND, NEEDS_THOROUGH),
      RULE("huge-group", huge_groups_stay_readable, NO_KIND, NEEDS_THOROUGH))

const struct check perf_read = {
    .name = "perf.read",
    .claim = "every read_format gives the right fields, in order, from a leader and from a member",
    .needs = NEEDS_PERF,
    .run = run_read,
};

/* Two events that are treated alike: one is read alone, and one as a group. */
struct pair {
    struct trial *trial;
    struct perf_event *events[2];
    struct task *worker;
    bool counts_more; /* than the work: other tasks, or a spinning one */
};

static void control_both(const struct pair *pair, unsigned long request)
{
    control(pair->events[0], request, 0);
    control(pair->events[1], request, 0);
}

static void work_and_expect(const struct pair *pair, int64_t units, const char *after)
{
    struct trial *trial = pair->trial;

    task_work(trial, pair->worker, 1);
    for (int i = 0; i < 2; i++) {
        const char *way = i ? "as a group" : "alone";

        if (pair->counts_more)
            expect_between(trial, read_count(pair->events[i]), units * trial->kind.unit, INT64_MAX,
                           "the least count after %s, read %s", after, way);
        else
            expect_work(trial, read_count(pair->events[i]), units, "after %s, read %s", after, way);
    }
}

/* Returns the sum of the counts. */
static int64_t expect_stopped(const struct pair *pair, const char *after)
{
    struct reading before[] = {read_event(pair->events[0]), read_event(pair->events[1])};

    task_work(pair->trial, pair->worker, 1);
    for (int i = 0; i < 2; i++) {
        struct reading now = read_event(pair->events[i]);

        expect_equal(pair->trial, now.counts[0], before[i].counts[0], "the count after %s", after);
        expect_equal(pair->trial, now.enabled, before[i].enabled, "time_enabled after %s", after);
        expect_equal(pair->trial, now.running, before[i].running, "time_running after %s", after);
    }
    return before[0].counts[0] + before[1].counts[0];
}

static struct pair open_pair(struct trial *trial, struct target target)
{
    struct perf_event_attr grouped = trial->kind.attr;

    grouped.read_format |= PERF_FORMAT_GROUP;
    return (struct pair){trial, .events = {open_on(trial, trial->kind.attr, target),
                                           open_on(trial, grouped, target)}};
}

static void operate(const struct pair *pair)
{
    struct trial *trial = pair->trial;

    expect_equal(trial, expect_stopped(pair, "opening it disabled"), 0, "the count of a new event");
    control_both(pair, PERF_EVENT_IOC_ENABLE);
    work_and_expect(pair, 1, "ENABLE");
    control_both(pair, PERF_EVENT_IOC_ENABLE);
    task_work(trial, pair->worker, 1);
    control_both(pair, PERF_EVENT_IOC_DISABLE);
    expect_stopped(pair, "two ENABLEs and a DISABLE");
    control_both(pair, PERF_EVENT_IOC_DISABLE);
    control_both(pair, PERF_EVENT_IOC_ENABLE);
    work_and_expect(pair, 3, "two DISABLEs and an ENABLE");
    /* What has been counted and not yet read must go too. */
    task_work(trial, pair->worker, 1);
    control_both(pair, PERF_EVENT_IOC_RESET);
    work_and_expect(pair, 1, "RESET while it counts");
    control_both(pair, PERF_EVENT_IOC_DISABLE);
    control_both(pair, PERF_EVENT_IOC_RESET);
    expect_equal(trial, expect_stopped(pair, "RESET"), 0, "the count after DISABLE and RESET");

    /* One that opens enabled counts at once, and goes on when its neighbour is closed. */
    struct perf_event_attr attr = trial->kind.attr;
    attr.disabled = attr.inherit = false;
    struct pair late = *pair;
    if (!trial->kind.attr.inherit) {
        enable(pair->events[0]);
        late.events[0] = late.events[1] = open_on(trial, attr, pair->events[0]->target);
        close_event(pair->events[0]);
        work_and_expect(&late, 1, "opening it enabled");
    }
}

static void operate_on_self(struct trial *trial)
{
    struct pair pair = open_pair(trial, on_task(0));

    operate(&pair);
}

static void operate_on_one_cpu(struct trial *trial)
{
    struct pair pair = open_pair(trial, on_task_and_cpu(0, trial->cpu));

    operate(&pair);
}

static void operate_on_pinned(struct trial *trial)
{
    trial->kind.attr.pinned = true;
    operate_on_self(trial);
}

static void operate_on_sampler(struct trial *trial)
{
    trial->kind.attr.sample_period = trial->kind.unit * 3 / 2;
    operate_on_self(trial);
}

static void operate_on_task(struct trial *trial, struct task *task)
{
    struct pair pair = open_pair(trial, on_task(task->id));

    pair.worker = task;
    pair.counts_more = task->spins && trial->kind.bit == PMU_KIND;
    operate(&pair);
}

static void operate_on_sleeping_task(struct trial *trial)
{
    operate_on_task(trial, start_task(trial, NULL));
}

static void operate_on_running_task(struct trial *trial)
{
    operate_on_task(trial, start_running_task(trial));
}

static void operate_on_child(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);

    trial->kind.attr.inherit = true;

    struct pair pair = open_pair(trial, on_task(parent->id));
    pair.worker = start_task(trial, parent);
    operate(&pair);
}

static void operate_on_cpu(struct trial *trial, int cpu)
{
    struct task *worker = start_task(trial, NULL);
    struct pair pair = open_pair(trial, on_cpu(cpu));

    move_task(worker, cpu);
    pair.worker = worker;
    pair.counts_more = true;
    operate(&pair);
}

static void operate_on_this_cpu(struct trial *trial)
{
    operate_on_cpu(trial, trial->cpu);
}

static void operate_on_other_cpu(struct trial *trial)
{
    operate_on_cpu(trial, other_cpu(trial));
}

static void call_prctl(struct task *task)
{
    prctl(*(int *)task->argument);
}

/* A task of its own calls prctl, which would reach events that this process holds for others. */
static void prctl_reaches_owned_events(struct trial *trial)
{
    struct task *owner = start_task(trial, NULL);
    struct perf_event *foreign = open_on(trial, trial->kind.attr, on_task(owner->id));

    trial->kind.attr.inherit = true;
    struct perf_event *own = task_open(owner, trial->kind.attr);

    struct task *child = start_task(trial, owner);
    run_job(owner, call_prctl, &(int){PR_TASK_PERF_EVENTS_ENABLE});
    task_work(trial, owner, 1);
    task_work(trial, child, 1);
    expect_work(trial, read_count(own), 2, "after PR_TASK_PERF_EVENTS_ENABLE");
    expect_equal(trial, read_count(foreign), 0, "the count of an event that another task opened");
    enable(foreign);
    run_job(owner, call_prctl, &(int){PR_TASK_PERF_EVENTS_DISABLE});
    task_work(trial, owner, 1);
    task_work(trial, child, 1);
    expect_work(trial, read_count(own), 2, "after PR_TASK_PERF_EVENTS_DISABLE");
    expect_work(trial, read_count(foreign), 1, "an event that another task opened");
    end_task(owner);
    /* Its task_struct is freed a grace period later, and the event must not look at it again. */
    if (trial->context->offers & NEEDS_STRESS)
        sleep_ns(8 * tick_ns());
    enable(own);
    task_work(trial, child, 1);
    expect_work(trial, read_count(own), 3, "once the task that opened it has exited");
}

RULES(run_control, control_wrong, RULE("self", operate_on_self, EVERY_KIND),
      RULE("one-cpu", operate_on_one_cpu, CPU_WIDE_KINDS),
      RULE("pinned", operate_on_pinned, CPU_WIDE_KINDS),
      RULE("sampler", operate_on_sampler, EVERY_KIND_SAMPLED),
      RULE("sleeping-task", operate_on_sleeping_task, EVERY_KIND),
      RULE("running-task", operate_on_running_task, EVERY_KIND),
      RULE("child", operate_on_child, CPU_WIDE_KINDS),
      RULE("this-cpu", operate_on_this_cpu, CPU_WIDE_KINDS, NEEDS_SYSTEM_WIDE),
      RULE("other-cpu", operate_on_other_cpu, CPU_WIDE_KINDS, NEEDS_SYSTEM_WIDE),
      RULE("prctl", prctl_reaches_owned_events, CPU_WIDE_KINDS))

const struct check perf_control = {
    .name = "perf.control",
    .claim = "enable, disable, reset and read work on this task, others, children and whole CPUs",
    .needs = NEEDS_PERF,
    .depends = {"perf.read", "program.reset", "program.enable"},
    .run = run_control,
};
