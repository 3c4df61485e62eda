/* How Linux shares a CPU's one set of branch records among tasks and events. */
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/tasks.h"
#include "harness/checks/perf/turns.h"
#include "harness/host/cpu.h"
#include "harness/workload/stack/branch_sequence.h"

/* Other code has few of these, and so overwrites little of what branch_sequence has left. */
#define RARE_BRANCHES PERF_SAMPLE_BRANCH_IND_JUMP
#define CALL_DEPTH 6
#define AMD_FREEZES_RECORDS (1U << 2)

static bool has_records(struct trial *trial, uint64_t types)
{
    return trial->context->pmu->features & PMU_BRANCH_RECORDS &&
           kernel_accepts(trial, branch_attr(trial, 0, types));
}

static struct perf_event *open_recorder(struct trial *trial, struct target target, uint64_t types)
{
    /* Every kernel with these records has the index, which comes before them in a sample. */
    struct perf_event_attr attr =
        branch_attr(trial, PERF_SAMPLE_TID, types | PERF_SAMPLE_BRANCH_HW_INDEX);

    /* With no level of their own, the records take the event's. */
    attr.branch_sample_type &= ~PERF_SAMPLE_BRANCH_USER;
    struct perf_event *event = open_on(trial, attr, target);

    map_ring(event, 8);
    enable(event);
    return event;
}

/* An iteration has 21 instructions, so this gives two samples. */
static void run_sequence(struct task *task)
{
    branch_sequence(task->trial->kind.unit / 10, NULL);
}

/* AMD also records wrong paths, which a predictor that all tasks share may lead anywhere. */
static bool is_on_wrong_path(const struct perf_branch_entry *entry)
{
    const unsigned speculation_shift = 24, wrong_path = 1;

    return (((const uint64_t *)entry)[2] >> speculation_shift & 3) == wrong_path;
}

static bool is_of_sequence(const struct perf_branch_entry *entry)
{
    for (size_t i = 0; i < branch_sequence_length; i++) {
        if (entry->from == branch_sequence_steps[i].from &&
            entry->to == branch_sequence_steps[i].to)
            return true;
    }
    return false;
}

/* Empties the ring. The maker's samples must hold the sequence's branches, and the other's none. */
static void expect_no_leak(struct perf_event *event, pid_t maker, pid_t other, const char *when)
{
    int64_t made = 0, leaked = 0, samples = 0;
    struct record sample;

    while (next_of_type(event, PERF_RECORD_SAMPLE, &sample)) {
        int64_t found = 0;

        for (uint64_t i = 0; i < sample.branch_count; i++)
            found += is_of_sequence(&sample.branches[i]) && !is_on_wrong_path(&sample.branches[i]);
        made += sample.thread == (uint32_t)maker ? found : 0;
        leaked += sample.thread == (uint32_t)other ? found : 0;
        samples += sample.thread == (uint32_t)other;
    }
    if (maker)
        expect_usually(event->trial, made, 1, INT64_MAX, "a task's records of its own jumps");
    expect_usually(event->trial, samples, 1, INT64_MAX, "samples %s", when);
    expect_usually(event->trial, leaked, 0, 0, "records of earlier jumps, in samples %s", when);
}

static void take_turns(struct perf_event *event, struct task *maker, struct task *other)
{
    run_job(maker, run_sequence, NULL);
    task_work(event->trial, other, 2);
    disable(event);
    expect_no_leak(event, maker->id, other->id, "of the next task");
}

void cpu_records_end_with_their_task(struct trial *trial)
{
    /* A trial event on this task would turn the scheduler's hooks on. */
    if (!(trial->context->pmu->features & PMU_BRANCH_RECORDS) ||
        !core_pmu_has(trial, "caps/branches"))
        return;
    struct task *maker = start_task(trial, NULL), *other = start_task(trial, NULL);

    take_turns(open_recorder(trial, on_cpu(trial->cpu), RARE_BRANCHES), maker, other);
}

/* Between these tasks the kernel swaps the events, instead of stopping and starting them. */
static void inherited_records_end_with_their_task(struct trial *trial)
{
    if (!has_records(trial, RARE_BRANCHES))
        return;
    trial->kind.attr.inherit = true;
    struct perf_event *event = open_recorder(trial, on_task_and_cpu(0, trial->cpu), RARE_BRANCHES);
    struct task *maker = start_task(trial, NULL);

    take_turns(event, maker, start_task(trial, NULL));
}

static void new_event_starts_empty(struct trial *trial)
{
    if (!has_records(trial, RARE_BRANCHES))
        return;
    struct perf_event_attr attr = branch_attr(trial, PERF_SAMPLE_TID, RARE_BRANCHES);
    struct perf_event *second = open_mapped(trial, attr, on_task(0));
    struct perf_event *first = open_recorder(trial, on_task(0), RARE_BRANCHES);

    run_sequence(&(struct task){.trial = trial});
    disable(first);
    take_samples(second, 1);
    expect_no_leak(second, 0, gettid(), "of an event that followed another");
}

/* Neither is inlined, and each has work after its call, so that each level leaves a record. */
static __attribute__((noinline)) void descend_far(int depth)
{
    if (depth)
        descend_far(depth - 1);
    __asm__ volatile("" ::: "memory");
}

static void overwrite_records(struct task *task)
{
    (void)task;
    descend_far(70);
}

static __attribute__((noinline)) void descend_and_switch(struct task *task, int depth)
{
    if (depth) {
        descend_and_switch(task, depth - 1);
    } else {
        task->result = (long)__builtin_return_address(0);
        run_job(task->argument, overwrite_records, NULL);
        work(task->trial, 2);
    }
    __asm__ volatile("" ::: "memory");
}

static void sample_after_switch(struct task *task)
{
    descend_and_switch(task, CALL_DEPTH);
}

static void inherited_call_stacks_are_restored(struct trial *trial)
{
    struct record sample;
    int64_t deepest = 0;

    if (!has_records(trial, PERF_SAMPLE_BRANCH_CALL_STACK))
        return;
    trial->kind.attr.inherit = true;
    struct perf_event *event =
        open_recorder(trial, on_task_and_cpu(0, trial->cpu), PERF_SAMPLE_BRANCH_CALL_STACK);
    struct task *task = start_task(trial, NULL);
    uint64_t return_address = run_job(task, sample_after_switch, start_task(trial, NULL));

    disable(event);
    while (next_of_type(event, PERF_RECORD_SAMPLE, &sample)) {
        int64_t calls = 0;

        /* A direct call has 5 bytes. */
        for (uint64_t i = 0; i < sample.branch_count; i++)
            calls += sample.branches[i].from + 5 == return_address;
        deepest = MAX(deepest, calls);
    }
    expect_usually(trial, deepest, CALL_DEPTH, CALL_DEPTH,
                   "calls in a child's stack, after its sibling had the CPU");
}

/* One filter serves all of a CPU's events. */
static void filters_are_shared(struct trial *trial)
{
    struct perf_event_attr attr = branch_attr(trial, 0, PERF_SAMPLE_BRANCH_ANY_RETURN);

    if (!on_intel(trial) || !has_records(trial, PERF_SAMPLE_BRANCH_ANY_RETURN))
        return;
    struct perf_event *leader = open_event(trial, attr);
    expect_open(trial, attr, on_task(0), leader, 0, "a member with its leader's filter");
    expect_open(trial, branch_attr(trial, 0, PERF_SAMPLE_BRANCH_COND), on_task(0), leader, EINVAL,
                "a member with another filter");
}

/* The handler's own branches must not push out those that led to the sample. */
static void handler_stays_out(struct trial *trial)
{
    struct perf_event_attr attr =
        branch_attr(trial, PERF_SAMPLE_IP, PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_KERNEL);

    /* Some of AMD's CPUs do not freeze their records at a PMI. */
    if (!has_records(trial, PERF_SAMPLE_BRANCH_ANY) ||
        !(on_intel(trial) || cpu_leaf(0x80000022).eax & AMD_FREEZES_RECORDS))
        return;
    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    take_samples(event, 3);
    for (int i = 0; i < 3; i++) {
        struct record sample = expect_sample(event);
        int64_t own = 0;

        for (uint64_t j = 0; j < sample.branch_count; j++)
            own += workload_contains(trial->kind.workload, sample.branches[j].from);
        expect_usually(trial, own, MAX(sample.branch_count / 2, 1), sample.branch_count,
                       "the workload's branches, in a sample that may hold the kernel's");
    }
}

RULES(run_lbr, branch_records_leak,
      RULE("whole-cpu", cpu_records_end_with_their_task, PMU_SAMPLED, NEEDS_SYSTEM_WIDE),
      RULE("inherited", inherited_records_end_with_their_task, PMU_SAMPLED),
      RULE("new-event", new_event_starts_empty, PMU_SAMPLED),
      RULE("call-stacks", inherited_call_stacks_are_restored, PMU_SAMPLED, 0,
           &branch_call_stack_wrong),
      RULE("handler", handler_stays_out, PMU_SAMPLED, NEEDS_KERNEL, &branch_records_wrong),
      RULE("filters", filters_are_shared, PMU_SAMPLED, 0, &request_misjudged))

const struct check perf_lbr = {
    .name = "perf.lbr",
    .claim = "branch records pass to no other task or event, and a child's call stack is restored",
    .needs = NEEDS_PERF | NEEDS_PMU | NEEDS_X86,
    .depends = {"perf.offers", "perf.sample-fields", "perf.inherit", "branch.filters",
                "branch.tasks", "branch.call-stack"},
    .run = run_lbr,
};
