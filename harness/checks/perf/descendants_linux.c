/* What a child's copy of an event keeps of the original, and what it keeps to itself. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/sideband.h"
#include "harness/checks/perf/stopwatch.h"
#include "harness/checks/perf/user_page.h"

/* The task's own event keeps the kernel from swapping its children's events with its own. */
static struct perf_event *open_for_children(struct task *parent, struct perf_event_attr attr)
{
    struct trial *trial = parent->trial;

    attr.inherit = true;
    open_on(trial, trial->kind.attr, on_task(parent->id));
    return open_mapped(trial, attr, on_task_and_cpu(parent->id, trial->cpu));
}

static void records_keep_their_form(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);
    struct perf_event_attr attr = tracking_attr();

    attr.comm = true;
    attr.clockid = CLOCK_REALTIME;
    struct perf_event *event = open_for_children(parent, attr);
    struct task *grandchild = start_task(trial, start_task(trial, parent));
    int64_t start = clock_ns(CLOCK_REALTIME);

    run_job(grandchild, set_name, "named");
    struct record record = expect_record(event, PERF_RECORD_COMM, 16, "a grandchild's new name");
    expect_name(trial, &record, sizeof(struct task_ids), "named");
    expect_equal(trial, record.thread, grandchild->id, "the tid in a grandchild's record");
    expect_equal(trial, record.id, event->id, "its id");
    expect_usually(trial, record.time, start, clock_ns(CLOCK_REALTIME),
                   "its time, on the clock asked for");
}

static void samples_keep_their_direction(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_IP);

    attr.write_backward = true;
    attr.disabled = false;
    struct perf_event *event = open_for_children(parent, attr);
    task_work(trial, start_task(trial, parent), 2);
    disable(event);
    expect_usually(trial, event->ring.page->data_head, -32, -16,
                   "data_head, after a child's samples with write_backward");
}

struct read_body {
    uint32_t process, thread;
    int64_t count, enabled, running;
};

/* Spinning would add to a count of instructions. */
static int64_t turn_ns(const struct trial *trial)
{
    return trial->kind.bit == PMU_KIND ? 0 : SLICE_NS;
}

/* The tasks share the pages that fault, so one that is preempted among them keeps them. */
static void fault_alone(const struct trial *trial)
{
    static bool busy;

    while (__atomic_exchange_n(&busy, true, __ATOMIC_ACQUIRE))
        sched_yield();
    work(trial, 1);
    __atomic_store_n(&busy, false, __ATOMIC_RELEASE);
}

static void take_turns(struct task *task)
{
    struct trial *trial = task->trial;

    for (int64_t turn = 0; turn < *(const int64_t *)task->argument; turn++) {
        if (trial->kind.bit == PMU_KIND) {
            work(trial, 1);
        } else {
            fault_alone(trial);
            burn(turn_ns(trial));
        }
        sched_yield();
    }
}

static void expect_own_reading(struct trial *trial, const struct record *record, pid_t task,
                               int64_t turns)
{
    const struct read_body *body = record->body;

    expect_equal(trial, record->body_size, sizeof(*body), "the size of PERF_RECORD_READ's body");
    expect_equal(trial, body->process, task, "its pid");
    expect_equal(trial, body->thread, task, "its tid");
    expect_work(trial, body->count, turns, "the count of one of three siblings");
    expect_usually(trial, body->running, turns * turn_ns(trial) * 49 / 50, body->enabled,
                   "its time_running");
}

/*
 * At a switch between siblings the kernel swaps their events, and with inherit_stat must swap the
 * counts and times back. Removal at exec makes it report them, unless a swap has left that sibling
 * with its parent's own events.
 */
static void siblings_keep_their_own_counts(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);
    struct perf_event_attr attr = trial->kind.attr;
    int program = make_program(trial, 1, 1, 1);
    int64_t turns[] = {2, 4, 5}, reports = 0;
    struct task *siblings[ARRAY_SIZE(turns)];
    struct perf_event *events[2];
    struct record record;

    attr.inherit = attr.inherit_stat = attr.remove_on_exec = true;
    attr.disabled = false;
    require_feature(trial, attr, "remove_on_exec", SINCE_LINUX(5, 13));
    for (int i = 0; i < 2; i++)
        events[i] = open_mapped(trial, attr, on_task_and_cpu(parent->id, trial->cpu));
    for (size_t i = 0; i < ARRAY_SIZE(turns); i++)
        siblings[i] = start_task(trial, parent);
    for (size_t i = 0; i < ARRAY_SIZE(turns); i++)
        begin_job(siblings[i], take_turns, &turns[i]);
    for (size_t i = 0; i < ARRAY_SIZE(turns); i++)
        await_job(siblings[i]);
    for (size_t i = 0; i < ARRAY_SIZE(turns); i++) {
        pid_t id = siblings[i]->id;

        task_exec(siblings[i], program);
        for (int j = 0; j < 2 && next_of_type(events[j], PERF_RECORD_READ, &record); j++) {
            expect_own_reading(trial, &record, id, turns[i]);
            reports++;
        }
    }
    expect_between(trial, reports, 4, 6, "records of two events that exec took from three tasks");
}

/* The user page adds what exited children have counted, as read does. */
static void exited_children_add_their_times(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);
    struct perf_event *event = open_for_children(parent, trial->kind.attr);
    struct task *child = start_task(trial, parent);
    struct stopwatch watch = start_stopwatch(trial);

    enable(event);
    task_work(trial, child, 2);
    spend_inside(&watch, child);
    end_task(child);
    spend_outside(&watch, NULL);
    task_work(trial, parent, 1);
    disable(event);
    control(event, PERF_EVENT_IOC_RESET, 0);

    struct page_reading page = read_user_page(event);
    struct reading reading = read_event(event);
    expect_times(&watch, &reading, "with an exited child");
    expect_equal(trial, page.count, reading.counts[0], "the user page's count, beside read's");
    expect_equal(trial, page.enabled, reading.enabled, "its time_enabled, beside read's");
    expect_equal(trial, page.running, reading.running, "its time_running, beside read's");
}

static void burn_and_exit(struct task *task)
{
    burn(2 * SLICE_NS);
    (void)task;
    syscall(SYS_exit, 0);
}

/* No switch comes between the work and the exit, so only the exit can account for it. */
static void last_stretch_is_timed(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event *event = open_on(trial, trial->kind.attr, on_task(task->id));
    struct perf_event *clock = open_member(event, software_attr(PERF_COUNT_SW_TASK_CLOCK));
    struct stopwatch watch = start_stopwatch(trial);

    enable(event);
    watch.inside = 2 * SLICE_NS;
    make_zombie(task, burn_and_exit);
    spend_outside(&watch, NULL);
    read_and_expect_times(&watch, event, "of a task that has exited");
    expect_time(&watch, read_count(clock), "task-clock", "of a task that has exited");
}

/* The time before exec is no part of an event that exec enables. */
static void exec_starts_the_time(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event_attr attr = trial->kind.attr;
    int program = make_program(trial, 1, 1, 1);

    attr.enable_on_exec = true;
    struct perf_event *waiting = open_on(trial, attr, on_task(task->id));
    struct perf_event *member = open_member(waiting, trial->kind.attr);
    attr.disabled = false;
    struct perf_event *enabled = open_on(trial, attr, on_task(task->id));

    task_burn_and_exec(task, SLICE_NS, program);
    int64_t all = read_event(enabled).enabled;
    for (int i = 0; i < 2; i++)
        expect_usually(trial, read_event(i ? member : waiting).enabled, 1, all - SLICE_NS * 49 / 50,
                       "time_enabled since exec, of a %s", i ? "member" : "leader");
}

static void failed_fork_leaves_no_child(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event_attr attr = trial->kind.attr;

    attr.inherit = attr.task = true;
    attr.read_format |= PERF_FORMAT_GROUP;
    struct perf_event *leader = open_mapped(trial, attr, on_task_and_cpu(task->id, trial->cpu));
    enable(leader);
    if (run_job(task, fail_to_fork, NULL) != EFAULT)
        trial_skip(trial, "the kernel lacks CLONE_PIDFD");

    /* A copy that was left would lack this member, and make the group unreadable. */
    struct perf_event *member = open_member(leader, attr);
    control(leader, PERF_EVENT_IOC_RESET, 0);
    task_work(trial, task, 1);
    expect_work(trial, read_event(member).counts[1], 1, "a member that joined after a failed fork");
    expect_equal(trial, leader->ring.page->data_head, 0, "data_head, after a failed fork");
}

/* No signal has this number. */
#define NO_CHILD 255

/* Returns the signal that ended a child whose handlers were cleared, or NO_CHILD. */
static int fork_without_handlers(void *argument)
{
    struct trial *trial = argument;
    struct perf_event_attr attr = sampling_attr(trial, 0);
    struct clone_args arguments = {.flags = CLONE_CLEAR_SIGHAND, .exit_signal = SIGCHLD};
    int status = 0;

    attr.sigtrap = attr.remove_on_exec = attr.inherit = true;
    attr.disabled = false;
    survive_traps();
    if (perf_calls.open(&attr, 0, -1, -1, 0) < 0)
        return NO_CHILD;

    long child = syscall(SYS_clone3, &arguments, sizeof(arguments));
    if (child == 0) {
        work(trial, 2);
        syscall(SYS_exit, 0);
    }
    if (child < 0)
        return NO_CHILD;
    TEMP_FAILURE_RETRY(waitpid((pid_t)child, &status, 0));
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static void trap_is_not_inherited_without_handler(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, 0);

    attr.sigtrap = attr.remove_on_exec = true;
    require_feature(trial, attr, "sigtrap", SINCE_LINUX(5, 13));

    int ended_by = run_forked(trial, fork_without_handlers, trial);
    if (ended_by == NO_CHILD)
        trial_skip(trial, "clone3, or an inherited event with sigtrap, is refused here");
    expect_equal(trial, ended_by, 0, "the signal that ended a child of CLONE_CLEAR_SIGHAND");
}

static int fork_and_wait(void *argument)
{
    long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

    (void)argument;
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid((pid_t)child, NULL, 0));
    return 0;
}

/* In their namespace the two are processes 1 and 2, but the opener knows them by other numbers. */
static void ids_stay_the_openers(struct trial *trial)
{
    struct perf_event_attr attr = tracking_attr();
    struct record record;
    int64_t records = 0;

    if (in_pid_namespace())
        trial_skip(trial, "this process is in a pid namespace itself");
    attr.task = attr.inherit = true;
    prevent_swaps(trial);
    struct perf_event *event = open_mapped(trial, attr, on_task_and_cpu(0, trial->cpu));
    run_in_pid_namespace(trial, fork_and_wait, NULL);
    for (; next_record(event, &record); records++) {
        const struct task_body *body = record.body;

        expect_between(trial, MIN(body->process, body->thread), 3, UINT32_MAX,
                       "the least id in a record from a pid namespace");
    }
    expect_equal(trial, records, 4, "records of two forks and two exits");
}

RULES(run_descendants, inheritance_wrong,
      RULE("records", records_keep_their_form, NO_KIND, 0, &record_wrong),
      RULE("backward", samples_keep_their_direction, FAULTS_SAMPLED, 0, &ring_wrong),
      RULE("siblings", siblings_keep_their_own_counts, CPU_WIDE_KINDS),
      RULE("user-page", exited_children_add_their_times, FAULT_KIND, 0, &user_page_wrong),
      RULE("exit-time", last_stretch_is_timed, CPU_WIDE_KINDS, 0, &time_wrong),
      RULE("exec-time", exec_starts_the_time, FAULT_KIND, 0, &time_wrong),
      RULE("failed-fork", failed_fork_leaves_no_child, CPU_WIDE_KINDS),
      RULE("cleared-handlers", trap_is_not_inherited_without_handler, FAULTS_SAMPLED),
      RULE("pid-namespace", ids_stay_the_openers, NO_KIND, NEEDS_STRESS, &record_wrong))

const struct check perf_descendants = {
    .name = "perf.descendants",
    .claim =
        "a child's copy of an event keeps its clock, ring and ids, and its own count and times",
    .needs = NEEDS_PERF | NEEDS_X86_OR_THOROUGH,
    .depends = {"perf.exec", "perf.records", "perf.times", "perf.ring"},
    .run = run_descendants,
};
