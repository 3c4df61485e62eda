/* What fork, exit and exec do to events. */
#include "harness/checks/perf/records.h"
#include "harness/checks/perf/tasks.h"

static struct perf_event *open_inherited(struct trial *trial, const struct task *task)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.inherit = true;
    attr.disabled = false;
    return open_on(trial, attr, on_task(task ? task->id : 0));
}

static void descendants_are_summed(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);
    struct task *older = start_task(trial, parent);
    struct perf_event *event = open_inherited(trial, parent);
    struct task *child = start_task(trial, parent);
    struct task *grandchild = start_task(trial, child);

    task_work(trial, older, 1);
    expect_work(trial, read_count(event), 0, "a child from before the event");
    task_work(trial, child, 1);
    task_work(trial, grandchild, 1);
    expect_work(trial, read_count(event), 2, "a child and a grandchild that live");
    task_work(trial, child, 1);
    end_task(child);
    expect_work(trial, read_count(event), 3, "once the child has exited");
    task_work(trial, parent, 1);
    end_task(parent);
    task_work(trial, grandchild, 1);
    expect_work(trial, read_count(event), 5, "a grandchild that outlives both");
    end_task(grandchild);
    enable(event);
    expect_work(trial, read_count(event), 5, "once all have exited");
}

static void only_inherited_events_follow(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);
    struct perf_event *inherited = open_inherited(trial, parent);
    struct perf_event *own = open_on(trial, trial->kind.attr, on_task(parent->id));

    enable(own);

    struct task *child = start_task(trial, parent);
    task_work(trial, child, 2);
    task_work(trial, parent, 1);
    expect_work(trial, read_count(own), 1, "an event without inherit");
    expect_work(trial, read_count(inherited), 3, "an event with inherit, beside it");
    close_event(inherited);
    task_work(trial, child, 1);
    end_task(child);
    end_task(parent);
    expect_work(trial, read_count(own), 1, "an event whose task has exited");
}

static void state_is_inherited(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);

    trial->kind.attr.pinned = true;

    struct perf_event *event = open_inherited(trial, parent);
    disable(event);

    struct task *child = start_task(trial, parent);
    task_work(trial, child, 1);
    expect_work(trial, read_count(event), 0, "a child that inherited a disabled event");
    enable(event);
    task_work(trial, start_task(trial, child), 1);
    expect_work(trial, read_count(event), 1, "a child that inherited a pinned event");
}

static void groups_are_inherited(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);

    trial->kind.attr.read_format |= PERF_FORMAT_GROUP | PERF_FORMAT_ID;

    struct perf_event *leader = open_inherited(trial, parent);
    trial->kind.attr.inherit = true;
    struct perf_event *member = open_member(leader, trial->kind.attr);
    struct task *first = start_task(trial, parent);
    struct task *second = start_task(trial, parent);

    task_work(trial, first, 1);
    end_task(first);
    task_work(trial, second, 1);
    disable(member);
    task_work(trial, second, 1);

    struct reading reading = read_event(leader);
    expect_work(trial, reading.counts[0], 3, "the leader, over an exited child and a live one");
    expect_work(trial, reading.counts[1], 2, "its member");
    expect_equal(trial, reading.ids[0], leader->id, "the leader's id");
    expect_equal(trial, reading.ids[1], member->id, "the member's id");
    control(member, PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
    task_work(trial, second, 1);
    expect_work(trial, read_event(leader).counts[1], 3, "a child's member, enabled with its group");
    close_event(member);
    task_work(trial, second, 1);
    expect_work(trial, read_count(leader), 5, "the leader, once its member is closed");
}

/* Between tasks whose events are all alike, the kernel swaps the two sets instead of switching. */
static void swapped_events_stay_with_their_task(struct trial *trial)
{
    for (int on_child = 0; on_child < 2; on_child++) {
        struct perf_event *inherited = open_inherited(trial, NULL);
        struct task *children[] = {start_task(trial, NULL), start_task(trial, NULL)};

        for (int i = 0; i < 3; i++)
            task_work(trial, children[i % 2], 1);
        expect_work(trial, read_count(inherited), 3, "tasks that take turns");

        struct perf_event *own =
            open_on(trial, trial->kind.attr, on_task(on_child ? children[0]->id : 0));
        enable(own);
        task_work(trial, children[0], 1);
        task_work(trial, children[1], 3);
        work(trial, 2);
        expect_work(trial, read_count(own), 2 - on_child, "an event added to the %s alone",
                    on_child ? "child" : "parent");
        close_event(own);
        close_event(inherited);
        end_task(children[0]);
        end_task(children[1]);
    }
}

/* With inherit_stat the kernel also swaps the counts and times back. */
static void swaps_keep_totals(struct trial *trial)
{
    trial->kind.attr.inherit_stat = true;
    swapped_events_stay_with_their_task(trial);
}

/* The child's copy lacks the member, so the kernel may refuse to sum the group. */
static void late_member_is_not_inherited(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);
    struct perf_event_attr attr = trial->kind.attr;
    uint64_t words[8] = {0};

    trial->kind.attr.read_format = PERF_FORMAT_GROUP;
    open_on(trial, attr, on_task(parent->id));
    attr.inherit = true;

    struct perf_event *leader = open_inherited(trial, parent);
    struct task *child = start_task(trial, parent);
    struct perf_event *member = open_member(leader, attr);
    task_work(trial, child, 2);
    task_work(trial, parent, 1);
    expect_work(trial, read_count(member), 1, "a member that joined after a fork");
    if (perf_calls.read(leader->fd, words, sizeof(words)) < 0)
        expect_errno(trial, -1, ECHILD, "reading a group that its child's copy differs from");
    else
        expect_work(trial, (int64_t)words[1], 3, "its leader");
    end_task(child);
    expect_work(trial, read_count(leader), 3, "its leader, once the child has exited");
    end_task(parent);
    expect_open(trial, attr, on_task(0), leader, ANY_ERROR, "a member of an exited task's group");
}

static void inherit_thread_leaves_out_processes(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.inherit = attr.inherit_thread = true;
    require_feature(trial, attr, "inherit_thread", SINCE_LINUX(5, 13));

    struct perf_event *event = open_event(trial, attr);
    struct task *thread = start_thread(trial);
    struct task *process = start_task(trial, NULL);
    enable(event);
    task_work(trial, thread, 1);
    task_work(trial, process, 2);
    expect_work(trial, read_count(event), 1, "a thread's one unit and a process's two");
}

static void exited_task_is_refused(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);

    make_zombie(task, NULL);
    expect_open(trial, trial->kind.attr, on_task(task->id), NULL, ESRCH, "an event on a zombie");
}

RULES(run_inherit, inheritance_wrong, RULE("sums", descendants_are_summed, EVERY_KIND),
      RULE("only-inherited", only_inherited_events_follow, EVERY_KIND),
      RULE("state", state_is_inherited, CPU_WIDE_KINDS),
      RULE("groups", groups_are_inherited, CPU_WIDE_KINDS),
      RULE("swaps", swapped_events_stay_with_their_task, EVERY_KIND),
      RULE("swaps-with-stat", swaps_keep_totals, CPU_WIDE_KINDS),
      RULE("late-member", late_member_is_not_inherited, FAULT_KIND),
      RULE("threads", inherit_thread_leaves_out_processes, FAULT_KIND),
      RULE("zombie", exited_task_is_refused, NO_KIND))

const struct check perf_inherit = {
    .name = "perf.inherit",
    .claim = "an inherited event or group sums exactly its later descendants, live or exited",
    .needs = NEEDS_PERF,
    .depends = {"perf.groups"},
    .run = run_inherit,
};

struct read_body {
    uint32_t process, thread;
    uint64_t count;
};

static void exit_reports_the_childs_count(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.inherit = attr.inherit_stat = true;
    attr.read_format = 0;
    prevent_swaps(trial);

    struct perf_event *event = open_mapped(trial, attr, on_task_and_cpu(0, trial->cpu));
    struct task *child = start_task(trial, NULL);
    pid_t id = child->id;
    enable(event);
    task_work(trial, child, 2);
    work(trial, 1);
    end_task(child);

    const struct read_body *body =
        expect_record(event, PERF_RECORD_READ, sizeof(*body), "a child's exit").body;
    expect_equal(trial, body->thread, id, "the tid in PERF_RECORD_READ");
    expect_work(trial, (int64_t)body->count, 2, "the count in PERF_RECORD_READ");
}

RULES(run_inherit_stat, read_record_missing,
      RULE("exit", exit_reports_the_childs_count, EVERY_KIND))

const struct check perf_inherit_stat = {
    .name = "perf.inherit-stat",
    .claim = "with inherit_stat, a child's exit gives a record of its own count",
    .needs = NEEDS_PERF | NEEDS_THOROUGH,
    .depends = {"perf.inherit"},
    .run = run_inherit_stat,
};

static void exec_enables_and_keeps(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event_attr attr = trial->kind.attr;
    struct perf_event *disabled = open_on(trial, attr, on_task(task->id));
    struct perf_event *enabled = open_on(trial, attr, on_task(task->id));

    attr.enable_on_exec = true;

    struct perf_event *waiting = open_on(trial, attr, on_task(task->id));
    struct perf_event *member = open_member(waiting, trial->kind.attr);
    enable(enabled);
    task_work(trial, task, 1);
    expect_equal(trial, read_count(waiting), 0, "the count with enable_on_exec, before exec");
    task_exec(task, program_for_work(trial, 2));
    expect_work(trial, read_count(waiting), 2, "with enable_on_exec");
    expect_work(trial, read_count(member), 2, "a member whose leader has enable_on_exec");
    expect_work(trial, read_count(enabled), 3, "an event that was enabled before exec");
    expect_equal(trial, read_count(disabled), 0, "the count of a disabled event, after exec");
    expect_between(trial, read_event(waiting).enabled, 1, read_event(enabled).enabled - 1,
                   "time_enabled with enable_on_exec");
}

static void exec_enables_only_that_task(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);
    struct perf_event_attr attr = trial->kind.attr;

    attr.inherit = attr.enable_on_exec = true;

    struct perf_event *event = open_on(trial, attr, on_task(parent->id));
    task_exec(start_task(trial, parent), program_for_work(trial, 1));
    task_work(trial, parent, 2);
    expect_work(trial, read_count(event), 1, "a child's program, and not its parent's work");
}

static void exec_removes(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);
    struct perf_event_attr attr = trial->kind.attr;
    int program = program_for_work(trial, 2);

    attr.remove_on_exec = attr.inherit = true;
    attr.disabled = false;
    require_feature(trial, attr, "remove_on_exec", SINCE_LINUX(5, 13));

    struct perf_event *removed = open_on(trial, attr, on_task(parent->id));
    struct perf_event *kept = open_inherited(trial, parent);
    struct task *child = start_task(trial, parent);
    task_work(trial, child, 1);
    task_exec(child, program);
    task_work(trial, parent, 1);
    expect_work(trial, read_count(removed), 2, "with remove_on_exec, once a child has executed");
    task_exec(parent, program);
    expect_work(trial, read_count(removed), 2, "with remove_on_exec, once its task has executed");
    expect_work(trial, read_count(kept), 6, "an event beside it");
}

/* Once exec has changed the child's events, the kernel must not swap them with its parent's. */
static void expect_exec_ends_the_likeness(struct trial *trial, int exec_cpu)
{
    for (int removes = 0; removes < 2; removes++) {
        struct perf_event_attr attr = trial->kind.attr;
        int program = program_for_work(trial, 1);

        attr.inherit = true;
        attr.disabled = attr.enable_on_exec = !removes;
        attr.remove_on_exec = removes;
        require_feature(trial, attr, "remove_on_exec", SINCE_LINUX(5, 13));
        struct perf_event *event = open_event(trial, attr);
        /* Without another event the child would have no set left to swap. */
        struct perf_event *kept = open_inherited(trial, NULL);
        struct task *child = start_task(trial, NULL);

        move_task(child, exec_cpu);
        task_exec_and_stop(child, program);
        move_task(child, trial->cpu);
        int64_t before = read_count(event);
        work(trial, 2);
        task_resume(child);
        expect_work(trial, read_count(event) - before, removes ? 2 : 1,
                    "a parent's two units and its program's one, with %s_on_exec",
                    removes ? "remove" : "enable");
        close_event(event);
        close_event(kept);
    }
}

/* The two swap at each switch, so the child executes with the original set. */
static void exec_beside_the_parent(struct trial *trial)
{
    expect_exec_ends_the_likeness(trial, trial->cpu);
}

/* Here the child executes with the copy. */
static void exec_away_from_the_parent(struct trial *trial)
{
    expect_exec_ends_the_likeness(trial, other_cpu(trial));
}

static void exec_removes_a_member(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event_attr attr = trial->kind.attr;

    attr.remove_on_exec = true;
    require_feature(trial, attr, "remove_on_exec", SINCE_LINUX(5, 13));
    struct perf_event *leader = open_on(trial, trial->kind.attr, on_task(task->id));
    struct perf_event *removed = open_member(leader, attr);
    struct perf_event *kept = open_member(leader, trial->kind.attr);

    enable(leader);
    task_work(trial, task, 1);
    task_exec(task, program_for_work(trial, 2));
    expect_work(trial, read_count(removed), 1, "a member with remove_on_exec");
    expect_work(trial, read_count(leader), 3, "its leader");
    expect_work(trial, read_count(kept), 3, "another member");
}

RULES(run_exec, exec_flags_wrong, RULE("enable", exec_enables_and_keeps, EVERY_KIND),
      RULE("enable-child", exec_enables_only_that_task, CPU_WIDE_KINDS),
      RULE("remove", exec_removes, CPU_WIDE_KINDS),
      RULE("remove-member", exec_removes_a_member, PMU_KIND),
      RULE("switches", exec_beside_the_parent, FAULT_KIND),
      RULE("switches-after-move", exec_away_from_the_parent, FAULT_KIND))

const struct check perf_exec = {
    .name = "perf.exec",
    .claim = "exec enables or removes the events that ask for it, and leaves the others counting",
    .needs = NEEDS_PERF,
    .depends = {"perf.inherit"},
    .run = run_exec,
};
