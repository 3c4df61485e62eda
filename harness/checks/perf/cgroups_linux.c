/* Events that follow a cgroup. */
#include <unistd.h>

#include "harness/checks/perf/cgroup.h"
#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/stopwatch.h"

static void join_and_work(struct task *task)
{
    join_cgroup(task);
    work(task->trial, 1);
}

static void cgroups_count_their_tasks(struct trial *trial)
{
    int root = open_hierarchy(trial);
    struct cgroup *outer = make_cgroup(trial, root, 'a');
    struct cgroup *groups[] = {outer, make_cgroup(trial, outer->fd, 'b'),
                               make_cgroup(trial, root, 'c')};
    struct task *inside = start_task_in(trial, groups[1]), *apart = start_task_in(trial, groups[2]);
    struct perf_event *events[3];

    for (int i = 0; i < 3; i++) {
        trial->kind.attr.disabled = i == 0;
        trial->kind.attr.pinned = i == 2;
        events[i] = open_on_cgroup(trial, trial->kind.attr, groups[i]);
    }
    task_work(trial, inside, 1);
    enable(events[0]);
    task_work(trial, inside, 2);
    task_work(trial, apart, 1);
    work(trial, 4);
    expect_work(trial, read_count(events[0]), 2, "a cgroup, over its child's task");
    expect_work(trial, read_count(events[1]), 3, "a cgroup, over its own task");
    expect_work(trial, read_count(events[2]), 1, "another cgroup");
    disable(events[1]);
    run_job(apart, join_and_work, groups[1]);
    expect_work(trial, read_count(events[0]), 3, "a cgroup that a running task has joined");
    expect_work(trial, read_count(events[1]), 3, "a cgroup's event that was disabled");
    expect_work(trial, read_count(events[2]), 1, "a cgroup that a running task has left");
    trial->kind.attr.pinned = false;
    expect_open(trial, trial->kind.attr, events[2]->target, events[0], EINVAL,
                "a member for another cgroup");
}

/* The kernel merges the events of the CPU and of each level, in a heap that it must enlarge. */
static void every_level_counts(struct trial *trial)
{
    struct perf_event *events[48];
    struct cgroup *levels[ARRAY_SIZE(events)];

    for (size_t i = 0; i < ARRAY_SIZE(levels); i++)
        levels[i] = make_cgroup(trial, i ? levels[i - 1]->fd : open_hierarchy(trial), 'a');
    struct task *task = start_task_in(trial, levels[ARRAY_SIZE(levels) - 1]);
    trial->kind.attr.disabled = false;
    struct perf_event *whole_cpu = open_on(trial, trial->kind.attr, on_cpu(trial->cpu));
    for (size_t i = 0; i < ARRAY_SIZE(events); i++)
        events[i] = open_on_cgroup(trial, trial->kind.attr, levels[i]);

    task_work(trial, task, 2);
    for (size_t i = 0; i < ARRAY_SIZE(events); i++)
        expect_work(trial, read_count(events[i]), 2, "the cgroup at depth %zu", i + 1);
    expect_between(trial, read_count(whole_cpu), 2 * trial->kind.unit, INT64_MAX,
                   "the least count of the whole CPU, beside them");
}

static void open_and_work(struct task *task)
{
    struct trial *trial = task->trial;
    const struct cgroup *cgroup = task->argument;
    int fd = perf_calls.open(&trial->kind.attr, cgroup->fd, trial->cpu, -1, PERF_FLAG_PID_CGROUP);
    uint64_t words[3] = {0};

    work(trial, 1);
    task->result = perf_calls.read(fd, words, sizeof(words)) > 0 ? (long)words[0] : -1;
    close(fd);
}

/* No switch comes between the opening and the work. */
static void event_starts_in_its_cgroup(struct trial *trial)
{
    struct cgroup *outer = make_cgroup(trial, open_hierarchy(trial), 'a');
    struct cgroup *apart = make_cgroup(trial, open_hierarchy(trial), 'c');
    struct task *task = start_task_in(trial, make_cgroup(trial, outer->fd, 'b'));

    close_event(open_on_cgroup(trial, trial->kind.attr, outer));
    trial->kind.attr.disabled = false;
    expect_work(trial, run_job(task, open_and_work, outer), 1, "an event opened from inside");
    expect_equal(trial, run_job(task, open_and_work, apart), 0, "an event opened from outside");
}

static void burn_and_work(struct task *task)
{
    burn(4 * SLICE_NS);
    work(task->trial, 2);
}

static void burn_and_read(struct task *task)
{
    uint64_t words[3] = {0};

    burn(SLICE_NS);
    perf_calls.read(((struct perf_event *)task->argument)->fd, words, sizeof(words));
    task->result = (long)words[1];
}

static void cgroups_keep_their_own_time(struct trial *trial)
{
    struct cgroup *outer = make_cgroup(trial, open_hierarchy(trial), 'a');
    struct task *inside = start_task_in(trial, make_cgroup(trial, outer->fd, 'b'));
    struct perf_event *event = open_on_cgroup(trial, sampling_attr(trial, PERF_SAMPLE_READ), outer);
    struct stopwatch watch = start_stopwatch(trial);

    map_ring(event, 1);
    spend_outside(&watch, inside);
    enable(event);
    spend_inside(&watch, inside);
    spend_outside(&watch, NULL);
    read_and_expect_times(&watch, event, "of a cgroup, read from outside");
    watch.inside += SLICE_NS;
    expect_time(&watch, run_job(inside, burn_and_read, event), "time_enabled",
                "of a cgroup, read from inside");
    spend_outside(&watch, NULL);
    count_records(event, 0);
    watch.inside += 4 * SLICE_NS;
    run_job(inside, burn_and_work, NULL);

    struct reading sampled = expect_sample(event).reading;
    expect_times(&watch, &sampled, "in a cgroup's sample");
}

static void cgroups_are_recorded(struct trial *trial)
{
    struct perf_event_attr attr = tracking_attr();
    int root = open_hierarchy(trial);
    struct record record;

    attr.cgroup = true;
    require_feature(trial, attr, "records of cgroups", IF_CONFIGURED);

    struct perf_event *tracker = open_mapped(trial, attr, on_task(0));
    struct perf_event *deaf = open_mapped(trial, tracking_attr(), on_task(0));
    int64_t start = clock_ns(CLOCK_MONOTONIC);
    struct cgroup *cgroup = make_cgroup(trial, root, 'a');
    struct task *task = start_task_in(trial, cgroup);
    struct perf_event *sampler =
        open_on_cgroup(trial, sampling_attr(trial, PERF_SAMPLE_CGROUP), cgroup);

    record = expect_record(tracker, PERF_RECORD_CGROUP, 16, "mkdir");
    expect_sample_id(tracker, &record, gettid(), start);
    expect_equal(trial, *(const uint64_t *)record.body, cgroup->id, "a new cgroup's id");

    /* The path starts at the true root, which a container does not see. */
    const char *path = (const char *)record.body + 8;
    const char *name = memrchr(path, '/', record.body_size - 8);
    expect(trial, name, "a new cgroup's path has no slash");
    expect_name(trial, &record, 8,
                trial_text(trial, "%.*s/%s", (int)(name - path), path, cgroup->name));
    expect(trial, !next_record(deaf, &record), "an event that did not ask got a cgroup's record");
    map_ring(sampler, 1);
    enable(sampler);
    task_work(trial, task, 2);
    expect_equal(trial, expect_sample(sampler).cgroup, cgroup->id, "the cgroup in a sample");
}

static void switches_between_cgroups_are_counted(struct trial *trial)
{
    struct perf_event_attr attr = software_attr(PERF_COUNT_SW_CGROUP_SWITCHES);

    attr.exclude_kernel = false;
    require_feature(trial, attr, "the event for cgroup switches", IF_CONFIGURED);

    struct task *task = start_task_in(trial, make_cgroup(trial, open_hierarchy(trial), 'a'));
    struct perf_event *event = open_on(trial, attr, on_task(task->id));
    attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    struct perf_event *switches = open_member(event, attr);

    enable(event);
    for (int i = 0; i < 3; i++)
        task_burn(task, 0);
    disable(event);
    expect_usually(trial, read_count(event), MAX(read_count(switches), 2), read_count(switches),
                   "cgroup switches of a task that is alone in its cgroup");
}

RULES(run_cgroups, scope_wrong, RULE("counts", cgroups_count_their_tasks, CPU_WIDE_KINDS),
      RULE("levels", every_level_counts, FAULT_KIND),
      RULE("from-inside", event_starts_in_its_cgroup, CPU_WIDE_KINDS),
      RULE("times", cgroups_keep_their_own_time, FAULTS_SAMPLED, 0, &time_wrong),
      RULE("records", cgroups_are_recorded, FAULTS_SAMPLED, 0, &record_wrong),
      RULE("switches", switches_between_cgroups_are_counted, FAULT_KIND, NEEDS_THOROUGH,
           &software_event_wrong))

const struct check perf_cgroups = {
    .name = "perf.cgroups",
    .claim = "a cgroup's event counts and times its tasks and its descendants', and no others",
    .needs = NEEDS_PERF | NEEDS_STRESS | NEEDS_KERNEL,
    .depends = {"perf.cpus", "perf.sample-read"},
    .run = run_cgroups,
};
