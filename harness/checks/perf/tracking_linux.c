/* A profiler rebuilds each process from its records, so none may be lost, repeated or misnamed. */
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/sideband.h"

static struct perf_event_attr everything_attr(struct trial *trial)
{
    struct perf_event_attr attr = tracking_attr();

    attr.mmap = attr.mmap2 = attr.mmap_data = attr.comm = attr.task = attr.context_switch = true;
    attr.namespaces = true;
    attr.namespaces = kernel_accepts(trial, attr);
    return attr;
}

static int64_t count_all_records(struct perf_event *event)
{
    struct record record;
    int64_t count = 0;

    while (next_unless_lost(event, &record))
        count++;
    return count;
}

/* Three events in a group get the same records: one has a ring, one a paused ring, and one none. */
static void dropped_records_are_counted(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event_attr attr = everything_attr(trial);
    struct mapping mapping = {PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0, NULL};
    struct perf_event *events[3];

    attr.disabled = true;
    for (int i = 0; i < 3; i++) {
        events[i] = must_open(trial, attr, on_task(task->id), i ? events[0] : NULL);
        if (i < 2)
            map_ring(events[i], 2);
    }
    control(events[1], PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
    control(events[0], PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
    make_mapping(task, &mapping);
    run_job(task, set_name, "named");
    start_task(trial, task);
    control(events[0], PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP);
    expect_equal(trial, events[1]->ring.page->data_head, 0, "data_head of a paused ring");

    int64_t dropped = count_all_records(events[0]);
    struct record record;
    control(events[1], PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
    control(events[0], PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
    run_job(task, set_name, "again");
    expect(trial, next_record(events[1], &record) && record.type == PERF_RECORD_LOST,
           "no record of a loss came once the pause had ended");
    expect_usually(trial, ((const struct lost_body *)record.body)->lost, dropped, dropped,
                   "the number in PERF_RECORD_LOST, beside the records of an event like it");
    expect_sample_id(events[1], &record, task->id, 0);
    expect_name(trial, (struct record[]){expect_record(events[1], PERF_RECORD_COMM, 16, "a pause")},
                sizeof(struct task_ids), "again");
}

/* The kernel tells a task's own events of its exit first, and those of its CPU later. */
static void expect_one_life(struct trial *trial, struct target target)
{
    struct perf_event_attr attr = tracking_attr();
    int64_t forks = 0, exits = 0;
    struct record record;

    attr.task = true;
    attr.inherit = target.task != -1;
    struct perf_event *event = open_on(trial, attr, target);
    map_ring(event, 4);

    struct task *task = start_task(trial, NULL);
    uint32_t id = task->id;
    end_task(task);
    disable(event);
    while (next_unless_lost(event, &record)) {
        const struct task_body *body = record.body;

        forks += record.type == PERF_RECORD_FORK && body->thread == id;
        exits += record.type == PERF_RECORD_EXIT && body->thread == id;
    }
    expect_equal(trial, forks, 1, "records of a child's fork");
    expect_equal(trial, exits, 1, "records of its exit");
}

static void child_lives_once(struct trial *trial)
{
    expect_one_life(trial, on_task_and_cpu(0, trial->cpu));
}

static void task_of_a_cpu_lives_once(struct trial *trial)
{
    expect_one_life(trial, on_cpu(trial->cpu));
}

/* A CPU's event must hear nothing of other CPUs, and a task's nothing of other tasks. */
static void records_stay_in_scope(struct trial *trial)
{
    struct task *task = start_task(trial, NULL), *other = start_task(trial, NULL);
    struct perf_event_attr attr = tracking_attr();
    struct record record;

    attr.comm = true;
    struct perf_event *events[] = {open_mapped(trial, attr, on_cpu(other_cpu(trial))),
                                   open_mapped(trial, attr, on_task(other->id)),
                                   open_mapped(trial, attr, on_task(task->id))};
    run_job(task, set_name, "named");
    for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
        int64_t names = 0;

        while (next_of_type(events[i], PERF_RECORD_COMM, &record))
            names += record.thread == (uint32_t)task->id;
        expect_equal(trial, names, i == 2, "records of a name for %s",
                     (const char *[]){"another CPU", "another task", "its own task"}[i]);
    }
}

static struct perf_event *track_mappings(struct trial *trial, const struct task *task)
{
    struct perf_event_attr attr = tracking_attr();

    attr.mmap = attr.mmap2 = attr.mmap_data = true;
    return open_mapped(trial, attr, on_task(task->id));
}

static bool is_named(struct perf_event *event, const char *name)
{
    struct record record;
    bool found = false;

    while (next_of_type(event, PERF_RECORD_MMAP2, &record)) {
        if (strncmp((const char *)record.body + sizeof(struct mapping_body), name, strlen(name)) ==
            0) {
            expect_name(event->trial, &record, sizeof(struct mapping_body), name);
            found = true;
        }
    }
    return found;
}

/*
 * A new mapping lies past the break when it is recorded, so it takes a second step to be named. The
 * C library knows nothing of this, so the break is put back.
 */
static void move_break(struct task *task)
{
    long old = syscall(SYS_brk, 0);

    for (long pages = 2; pages <= 4; pages += 2)
        task->result = syscall(SYS_brk, old + pages * getpagesize()) == old + pages * getpagesize();
    syscall(SYS_brk, old);
}

static void special_mappings_are_named(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event *event = track_mappings(trial, task);

    /* Older kernels name only a mapping that is the whole heap. */
    if (kernel_release() >= SINCE_LINUX(6, 6) && run_job(task, move_break, NULL))
        expect(trial, is_named(event, "[heap]"), "no record names the heap that brk enlarged");
    task_exec(task, make_program(trial, 1, 1, 1));
    if (getauxval(AT_SYSINFO_EHDR))
        expect(trial, is_named(event, "[vdso]"), "no record names the vDSO that exec mapped");
}

static struct mapping_body describe_mapping(struct perf_event *event, struct task *task, int file)
{
    int flags = MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0);

    make_mapping(task, &(struct mapping){PROT_READ, flags, file, 0, NULL});
    return *(const struct mapping_body *)expect_record(event, PERF_RECORD_MMAP2,
                                                       sizeof(struct mapping_body), "mmap")
                .body;
}

/* The generation tells a file from an older one with its number. Those of tmpfs are never 0. */
static void files_have_generations(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event *event = track_mappings(trial, task);
    int file = make_program(trial, 1, 1, 1);
    struct statfs system;

    if (fstatfs(file, &system) < 0 || system.f_type != TMPFS_MAGIC)
        trial_skip(trial, "files in memory are not those of tmpfs");

    uint64_t generation = describe_mapping(event, task, file).generation;
    expect_between(trial, generation, 1, UINT32_MAX, "the generation of a file's inode");
    expect_equal(trial, describe_mapping(event, task, file).generation, generation,
                 "the generation in a second mapping of it");
    expect_equal(trial, describe_mapping(event, task, -1).generation, 0,
                 "the generation of anonymous memory");
}

static void leave_namespace(struct task *task)
{
    task->result = unshare(CLONE_NEWUTS);
}

static void new_namespace_is_reported(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event_attr attr = tracking_attr();
    struct stat status;

    attr.namespaces = true;
    struct perf_event *event = open_mapped(trial, attr, on_task(task->id));
    if (run_job(task, leave_namespace, NULL) < 0 ||
        stat(trial_text(trial, "/proc/%d/ns/uts", task->id), &status) < 0)
        trial_skip(trial, "cannot make a UTS namespace");

    const struct {
        struct task_ids ids;
        uint64_t count;
        struct perf_ns_link_info links[UTS_NS_INDEX + 1];
    } *body = expect_record(event, PERF_RECORD_NAMESPACES, sizeof(*body), "unshare").body;
    expect_equal(trial, body->ids.thread, task->id, "the tid of a task that left its namespace");
    expect_equal(trial, body->links[UTS_NS_INDEX].ino, status.st_ino, "its new namespace");
}

RULES(run_tracking, record_wrong, RULE("losses", dropped_records_are_counted, NO_KIND),
      RULE("once", child_lives_once, NO_KIND),
      RULE("once-on-cpu", task_of_a_cpu_lives_once, NO_KIND, NEEDS_SYSTEM_WIDE),
      RULE("scopes", records_stay_in_scope, NO_KIND, NEEDS_SYSTEM_WIDE),
      RULE("special-mappings", special_mappings_are_named, NO_KIND),
      RULE("generations", files_have_generations, NO_KIND),
      RULE("unshare", new_namespace_is_reported, NO_KIND, NEEDS_STRESS))

const struct check perf_tracking = {
    .name = "perf.tracking",
    .claim = "each thing that a task does is recorded once, in its own scope, or counted as lost",
    .needs = NEEDS_PERF | NEEDS_X86_OR_THOROUGH,
    .depends = {"perf.records"},
    .run = run_tracking,
};
