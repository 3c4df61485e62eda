/* Records of what tasks do: mappings, names, forks, exits, switches and namespaces. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "harness/checks/perf/program.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/sideband.h"

#define PROGRAM_PATH "/memfd:program (deleted)"

static void map_briefly(struct task *task)
{
    struct mapping *mapping = task->argument;

    mapping->start = mmap(NULL, 2 * getpagesize(), mapping->protection, mapping->flags, mapping->fd,
                          mapping->offset);
    task->result = mapping->start == MAP_FAILED ? errno : munmap(mapping->start, 2 * getpagesize());
}

void make_mapping(struct task *task, struct mapping *mapping)
{
    int error = (int)run_job(task, map_briefly, mapping);

    if (error)
        trial_skip(task->trial, "cannot make a mapping: %s", strerror(error));
}

/* Returns the body, which is whole only in PERF_RECORD_MMAP2. */
static struct record expect_mapping(struct perf_event *event, struct task *thread,
                                    struct mapping *mapping)
{
    struct trial *trial = event->trial;
    bool second = event->attr.mmap2;
    size_t fixed = second ? sizeof(struct mapping_body) : offsetof(struct mapping_body, major);
    int64_t start = clock_ns(CLOCK_MONOTONIC);

    make_mapping(thread, mapping);

    struct record record =
        expect_record(event, second ? PERF_RECORD_MMAP2 : PERF_RECORD_MMAP, fixed + 8, "mmap");
    const struct mapping_body *body = record.body;
    expect_sample_id(event, &record, thread->id, start);
    expect_equal(trial, record.process, getpid(), "the pid in sample_id");
    expect_equal(trial, body->process, getpid(), "a mapping's pid");
    expect_equal(trial, body->thread, thread->id, "a mapping's tid");
    expect_equal(trial, record.misc & ~PERF_RECORD_MISC_MMAP_BUILD_ID,
                 PERF_RECORD_MISC_USER |
                     (mapping->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA),
                 "a mapping's misc");
    expect_name(trial, &record, fixed, mapping->fd < 0 ? "//anon" : PROGRAM_PATH);
    /* An anonymous mapping may have merged with its neighbours. */
    if (mapping->fd >= 0) {
        expect_equal(trial, body->start, (intptr_t)mapping->start, "a mapping's address");
        expect_equal(trial, body->length, 2 * getpagesize(), "a mapping's length");
        expect_equal(trial, body->offset, mapping->offset, "a mapping's offset");
    }
    /* Older kernels add two flags that mmap ignores. */
    if (second) {
        expect_equal(trial, body->protection, mapping->protection, "a mapping's protection");
        expect_equal(trial, body->flags & ~(MAP_DENYWRITE | MAP_EXECUTABLE),
                     mapping->flags & ~MAP_ANONYMOUS, "a mapping's flags");
    }
    return record;
}

static void mappings_are_described(struct trial *trial)
{
    struct task *thread = start_thread(trial);
    int file = make_program(trial, 1, 1, 1);
    struct mapping mappings[] = {
        {PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 3L * getpagesize(), NULL},
        {PROT_READ | PROT_WRITE, MAP_SHARED, file, 0, NULL},
        {PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0, NULL},
        {PROT_READ, MAP_PRIVATE | MAP_LOCKED, file, 0, NULL},
    };
    struct perf_event_attr attr = tracking_attr();
    struct stat status;

    fstat(file, &status);
    attr.mmap = attr.mmap_data = true;

    /* One mapping gives a record to both, and neither's may show in the other's. */
    struct perf_event *first = open_mapped(trial, attr, on_task(thread->id));
    attr.mmap2 = true;
    struct perf_event *second = open_mapped(trial, attr, on_task(thread->id));
    for (size_t i = 0; i < ARRAY_SIZE(mappings); i++) {
        count_records(first, 0);
        expect_mapping(first, thread, &mappings[i]);
        count_records(second, 0);

        struct record record = expect_mapping(second, thread, &mappings[i]);
        const struct mapping_body *body = record.body;
        bool has_file = mappings[i].fd >= 0;
        expect_equal(trial, record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID, 0, "the build-id flag");
        expect_equal(trial, makedev(body->major, body->minor), has_file ? status.st_dev : 0,
                     "a mapping's device");
        expect_equal(trial, body->inode, has_file ? status.st_ino : 0, "a mapping's inode");
    }
}

static void mappings_hold_build_ids(struct trial *trial)
{
    struct task *thread = start_thread(trial);
    struct mapping mapping = {PROT_READ | PROT_EXEC, MAP_PRIVATE, make_program(trial, 1, 1, 1), 0,
                              NULL};
    struct perf_event_attr attr = tracking_attr();

    attr.mmap = attr.mmap2 = attr.mmap_data = attr.build_id = true;
    require_feature(trial, attr, "build_id", SINCE_LINUX(5, 12));

    struct perf_event *event = open_mapped(trial, attr, on_task(thread->id));
    struct record record = expect_mapping(event, thread, &mapping);
    const struct mapping_body *body = record.body;
    expect(trial, record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID,
           "a program's mapping has no build id");
    expect_equal(trial, body->build_id_size, 20, "the size of the build id");
    expect(trial, memcmp(body->build_id, PROGRAM_BUILD_ID, 20) == 0, "the build id is another");
    mapping = (struct mapping){PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0, NULL};
    expect(trial, !(expect_mapping(event, thread, &mapping).misc & PERF_RECORD_MISC_MMAP_BUILD_ID),
           "an anonymous mapping has a build id");
}

void set_name(struct task *task)
{
    prctl(PR_SET_NAME, task->argument);
}

static void names_are_reported(struct trial *trial)
{
    static const char *const names[] = {"seven77", "eight888", "fifteen-letters"};
    struct task *thread = start_thread(trial);
    struct perf_event_attr attr = tracking_attr();

    attr.comm = attr.comm_exec = true;

    struct perf_event *event = open_mapped(trial, attr, on_task(thread->id));
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        int64_t start = clock_ns(CLOCK_MONOTONIC);

        run_job(thread, set_name, (void *)names[i]);

        struct record record = expect_record(event, PERF_RECORD_COMM, 16, "PR_SET_NAME");
        const struct task_ids *ids = record.body;
        expect_sample_id(event, &record, thread->id, start);
        expect_equal(trial, ids->process, getpid(), "the pid of a new name");
        expect_equal(trial, ids->thread, thread->id, "the tid of a new name");
        expect_equal(trial, record.misc, 0, "misc of a name that exec did not give");
        expect_name(trial, &record, sizeof(*ids), names[i]);
    }
}

static void exec_is_reported(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event_attr attr = tracking_attr();
    bool saw_program = false, saw_stack = false;
    struct record record;

    attr.comm = attr.comm_exec = attr.mmap = attr.mmap_data = true;
    attr.disabled = attr.enable_on_exec = true;

    struct perf_event *event = open_mapped(trial, attr, on_task(task->id));
    task_exec(task, make_program(trial, 1, 1, 1));
    expect_equal(trial, expect_record(event, PERF_RECORD_COMM, 16, "exec").misc,
                 PERF_RECORD_MISC_COMM_EXEC, "misc of the name that exec gave");
    while (next_of_type(event, PERF_RECORD_MMAP, &record)) {
        const struct mapping_body *body = record.body;
        const char *name = (const char *)&body->major;

        saw_program |= body->start == PROGRAM_CODE && strcmp(name, PROGRAM_PATH) == 0;
        saw_stack |= strcmp(name, "[stack]") == 0;
    }
    expect(trial, saw_program, "no record tells of the program that exec mapped");
    expect(trial, saw_stack, "no record tells of the stack that exec mapped");
}

/* Passes over those of other tasks, which a whole CPU's event gets too. */
static struct record expect_task_record(struct perf_event *event, uint32_t type, pid_t thread)
{
    for (;;) {
        struct record record = expect_record(event, type, sizeof(struct task_body),
                                             type == PERF_RECORD_FORK ? "clone" : "exit");

        if (((const struct task_body *)record.body)->thread == (uint32_t)thread)
            return record;
    }
}

static void follow_life(struct trial *trial, struct target target)
{
    struct perf_event_attr attr = tracking_attr();

    attr.task = true;
    attr.inherit = target.task != -1;

    struct perf_event *event = open_on(trial, attr, target);
    map_ring(event, 4);
    for (int is_thread = 0; is_thread < 2; is_thread++) {
        int64_t start = clock_ns(CLOCK_MONOTONIC);
        struct task *task = is_thread ? start_thread(trial) : start_task(trial, NULL);
        pid_t id = task->id;

        end_task(task);
        for (int ended = 0; ended < 2; ended++) {
            struct record record =
                expect_task_record(event, ended ? PERF_RECORD_EXIT : PERF_RECORD_FORK, id);
            const struct task_body *body = record.body;
            pid_t parent = ended && is_thread ? getppid() : getpid();

            trial->setting = ended ? "at an exit" : "at a fork";
            expect_equal(trial, record.body_size, sizeof(*body), "the size of the record's body");
            expect_sample_id(event, &record, ended ? id : gettid(), start);
            expect_equal(trial, body->process, is_thread ? getpid() : id, "the pid");
            expect_equal(trial, body->parent_process, parent, "the ppid");
            if (!ended || !is_thread)
                expect_equal(trial, body->parent_thread, gettid(), "the ptid");
            record.time = body->time;
            expect_sample_id(event, &record, ended ? id : gettid(), start);
        }
    }
}

static void lives_of_children_are_reported(struct trial *trial)
{
    follow_life(trial, on_task_and_cpu(0, trial->cpu));
}

static void lives_on_a_cpu_are_reported(struct trial *trial)
{
    follow_life(trial, on_cpu(trial->cpu));
}

static void yield_to_waker(struct task *task)
{
    (void)task;
    sched_yield();
}

static void switches_are_reported(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event_attr attr = tracking_attr();
    int64_t start = clock_ns(CLOCK_MONOTONIC), sleeps = 0, last_misc = -1;
    struct record record;

    attr.context_switch = true;

    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    for (int i = 0; i < 3; i++) {
        sleep_ns(100000);
        run_job(task, yield_to_waker, NULL);
    }
    disable(event);
    while (next_of_type(event, PERF_RECORD_SWITCH, &record)) {
        bool was_out = last_misc > 0;

        expect_sample_id(event, &record, gettid(), start);
        expect_equal(trial, record.body_size, 0, "the size of the body of a switch");
        if (was_out)
            expect_equal(trial, record.misc, 0, "misc of the switch after one out");
        else
            expect(trial, record.misc & PERF_RECORD_MISC_SWITCH_OUT, "two switches in, in a row");
        sleeps += record.misc == PERF_RECORD_MISC_SWITCH_OUT;
        last_misc = record.misc;
    }
    expect_usually(trial, sleeps, 3, 6, "switches out that are not preemptions");
    expect_equal(trial, last_misc, 0, "misc of the last switch");
}

static void cpu_switches_name_both_tasks(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event_attr attr = tracking_attr();
    struct record record, out = {0};
    struct task_ids next = {0};
    int64_t turns = 0, preemptions = 0;

    attr.context_switch = true;

    struct perf_event *event = open_on(trial, attr, on_cpu(trial->cpu));
    map_ring(event, 8);
    /* Both stay ready to run, so one of them is preempted. */
    begin_job(task, yield_to_waker, NULL);
    for (int i = 0; i < 100 && !task->done; i++)
        sched_yield();
    await_job(task);
    disable(event);
    while (next_of_type(event, PERF_RECORD_SWITCH_CPU_WIDE, &record)) {
        const struct task_ids *other = record.body;

        expect_equal(trial, record.body_size, sizeof(*other), "the size of the body of a switch");
        if (record.misc & PERF_RECORD_MISC_SWITCH_OUT) {
            preemptions += !!(record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
            out = record;
            next = *other;
        } else if (record.thread == (uint32_t)task->id && out.type) {
            expect_equal(trial, next.thread, task->id, "the next tid, in a switch out");
            expect_equal(trial, next.process, task->id, "the next pid, in a switch out");
            /* A task that has exited loses its id at any moment. */
            expect_usually(trial, other->thread, out.thread, out.thread, "the previous tid");
            turns++;
        }
    }
    expect_usually(trial, turns, 1, INT64_MAX, "switches to a task that ran");
    expect_usually(trial, preemptions, 1, INT64_MAX, "switches out of a task that was ready");
}

static void namespaces_are_reported(struct trial *trial)
{
    static const char *const names[] = {"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"};
    struct perf_event_attr attr = tracking_attr();
    int64_t start = clock_ns(CLOCK_MONOTONIC);

    attr.namespaces = true;

    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    struct task *thread = start_thread(trial);
    const struct {
        struct task_ids ids;
        uint64_t count;
        struct perf_ns_link_info links[ARRAY_SIZE(names)];
    } * body;
    struct record record = expect_record(event, PERF_RECORD_NAMESPACES, sizeof(*body), "clone");

    body = record.body;
    expect_sample_id(event, &record, gettid(), start);
    expect_equal(trial, body->ids.process, getpid(), "the pid of a new task's namespaces");
    expect_equal(trial, body->ids.thread, thread->id, "the tid of a new task's namespaces");
    expect_equal(trial, record.body_size, 16 + 16 * body->count, "the size, for that many");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct stat status;

        if (stat(trial_text(trial, "/proc/self/ns/%s", names[i]), &status) < 0)
            continue;
        expect_equal(trial, body->links[i].dev, status.st_dev, "the device of ns/%s", names[i]);
        expect_equal(trial, body->links[i].ino, status.st_ino, "the inode of ns/%s", names[i]);
    }
}

enum tracked {
    CODE = 1 << 0,
    DATA = 1 << 1,
    NAMES = 1 << 2,
    LIVES = 1 << 3,
    SWITCHES = 1 << 4,
    OTHER = 1 << 5,
};

static struct perf_event *open_tracker(struct trial *trial, struct target target, unsigned tracked)
{
    struct perf_event_attr attr = tracking_attr();

    attr.mmap = !!(tracked & CODE);
    attr.mmap_data = !!(tracked & DATA);
    attr.comm = !!(tracked & NAMES);
    attr.task = !!(tracked & LIVES);
    attr.context_switch = !!(tracked & SWITCHES);
    /* The records' own fields must then stand alone. */
    attr.sample_id_all = target.task == -1;

    struct perf_event *event = open_on(trial, attr, target);
    map_ring(event, target.task == -1 ? 8 : 1);
    return event;
}

static unsigned tracked_in(struct perf_event *event, pid_t task)
{
    struct record record;
    unsigned seen = 0;

    while (next_unless_lost(event, &record)) {
        if (event->attr.sample_id_all && record.thread != (uint32_t)task)
            continue;
        if (record.type == PERF_RECORD_MMAP)
            seen |= record.misc & PERF_RECORD_MISC_MMAP_DATA ? DATA : CODE;
        else if (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE)
            seen |= SWITCHES;
        else
            seen |= record.type == PERF_RECORD_COMM   ? NAMES
                    : record.type == PERF_RECORD_EXIT ? LIVES
                                                      : OTHER;
    }
    return seen;
}

/*
 * The kernel skips work for kinds that no event wants, so each is tried alone and beside an event
 * that wants them all. One that wants mappings or names gets forks and exits too.
 */
static void expect_only(struct trial *trial, bool cpu_wide, unsigned wanted, bool beside_all)
{
    struct task *task = start_task(trial, NULL);
    struct target target = cpu_wide ? on_cpu(trial->cpu) : on_task(task->id);
    struct perf_event *event = open_tracker(trial, target, wanted);
    struct perf_event *other = open_tracker(trial, target, OTHER - 1);
    int file = make_program(trial, 1, 1, 1);
    pid_t id = task->id;

    if (beside_all)
        disable(other);
    else
        close_event(other);
    make_mapping(task, &(struct mapping){PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0, NULL});
    make_mapping(task, &(struct mapping){PROT_READ, MAP_PRIVATE, file, 0, NULL});
    run_job(task, set_name, "named");
    end_task(task);
    expect_equal(trial, tracked_in(event, id),
                 wanted | (wanted & (CODE | DATA | NAMES) ? LIVES : 0),
                 "the kinds of record: 1 code, 2 data, 4 names, 8 exits, 16 switches");
    if (beside_all)
        expect_equal(trial, tracked_in(other, id) & ~SWITCHES, 0,
                     "the kinds that a disabled event got");
    close_event(other);
    close_event(event);
}

static void only_wanted_records_come(struct trial *trial)
{
    for (unsigned wanted = CODE; wanted < OTHER; wanted *= 2) {
        expect_only(trial, false, wanted, false);
        expect_only(trial, false, wanted, true);
    }
}

static void only_wanted_records_come_for_a_cpu(struct trial *trial)
{
    for (unsigned wanted = CODE; wanted < OTHER; wanted *= 2)
        expect_only(trial, true, wanted, wanted == NAMES);
}

static void other_cpus_give_no_records(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event *event =
        open_tracker(trial, on_task_and_cpu(task->id, other_cpu(trial)), NAMES);

    run_job(task, set_name, "named");
    expect_equal(trial, tracked_in(event, task->id), 0, "the kinds of record, away from the CPU");
}

static void sample_id_has_each_field_alone(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);

    for (uint64_t field = 1; field <= SAMPLE_ID_FIELDS; field *= 2) {
        struct perf_event_attr attr = tracking_attr();

        if (!(field & SAMPLE_ID_FIELDS))
            continue;
        attr.comm = true;
        attr.sample_type = field | PERF_SAMPLE_IP;

        struct perf_event *event = open_mapped(trial, attr, on_task(task->id));
        run_job(task, set_name, "named");

        struct record record = expect_record(event, PERF_RECORD_COMM, 16, "PR_SET_NAME");
        uint64_t value =
            record.id | record.stream_id | record.identifier | record.thread | record.cpu;
        expect_name(trial, &record, sizeof(struct task_ids), "named");
        if (field != PERF_SAMPLE_TIME)
            expect_equal(trial, value,
                         field == PERF_SAMPLE_TID   ? task->id
                         : field == PERF_SAMPLE_CPU ? trial->cpu
                                                    : (int64_t)event->id,
                         "sample_id with only %#lx", field);
        close_event(event);
    }
}

RULES(run_records, record_wrong, RULE("names", names_are_reported, NO_KIND),
      RULE("sample-id", sample_id_has_each_field_alone, NO_KIND),
      RULE("mappings", mappings_are_described, NO_KIND),
      RULE("build-ids", mappings_hold_build_ids, NO_KIND), RULE("exec", exec_is_reported, NO_KIND),
      RULE("lives", lives_of_children_are_reported, NO_KIND),
      RULE("lives-on-cpu", lives_on_a_cpu_are_reported, NO_KIND, NEEDS_SYSTEM_WIDE),
      RULE("switches", switches_are_reported, NO_KIND),
      RULE("switches-on-cpu", cpu_switches_name_both_tasks, NO_KIND, NEEDS_SYSTEM_WIDE),
      RULE("namespaces", namespaces_are_reported, NO_KIND),
      RULE("only-wanted", only_wanted_records_come, NO_KIND),
      RULE("only-wanted-on-cpu", only_wanted_records_come_for_a_cpu, NO_KIND, NEEDS_SYSTEM_WIDE),
      RULE("other-cpu", other_cpus_give_no_records, NO_KIND))

const struct check perf_records = {
    .name = "perf.records",
    .claim = "mappings, names, forks, exits, switches and namespaces are recorded, if asked for",
    .needs = NEEDS_PERF,
    .depends = {"perf.ring"},
    .run = run_records,
};
