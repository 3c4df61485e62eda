/* Branch records must hold nothing of another privilege level, or of another task. */
#include <inttypes.h>

#include "harness/checks/branch/sampler.h"
#include "harness/measure/stack/match.h"
#include "harness/workload/stack/branch_sequence.h"

#define WANTED_SAMPLES 8
#define SYSTEM_CALLS 2000
/* Each system call is a few instructions in user mode, and hundreds in the kernel. */
#define USER_PERIOD 503
#define SLED_ITERATIONS 100
/* Each turn is short, and on a busy machine several in a row may give no sample. */
#define MAX_TASK_ROUNDS (16 * MAX_BRANCH_ROUNDS)

/* What Intel's architectural LBR puts in place of an address that it may not show. */
#define HIDDEN_ADDRESS UINT64_MAX

struct leak_tally {
    int64_t samples, records, leaks;
    struct branch_record first;
};

static void add_samples(struct leak_tally *tally, struct counter_group *group,
                        bool (*is_leak)(const struct branch_record *record))
{
    struct counter_sample sample;

    for (; counter_next_sample(group, &sample); tally->samples++) {
        tally->records += sample.branch_count;
        for (size_t i = 0; i < sample.branch_count; i++) {
            if (is_leak(&sample.branches[i]) && !tally->leaks++)
                tally->first = sample.branches[i];
        }
    }
}

static void report_leaks(struct check_context *context, const char *subject,
                         const struct leak_tally *tally, const struct diagnosis *diagnosis,
                         const char *unit)
{
    struct finding finding = {subject, unit, .expected = 0, .measured = tally->leaks};

    if (!tally->samples)
        report_skip(context, subject, "the event gave no sample");
    else if (tally->leaks)
        report_fail(context, &finding, diagnosis,
                    "in %" PRId64 " samples; the first goes from %#" PRIx64 " to %#" PRIx64,
                    tally->samples, tally->first.from, tally->first.to);
    else
        report_pass(context, &finding, "among %" PRId64 " records in %" PRId64 " samples",
                    tally->records, tally->samples);
}

/* One side of the privilege filter, and the records that it must not give. */
struct mode_rule {
    const char *subject;
    enum counted_modes modes;
    bool (*is_leak)(const struct branch_record *record);
    const struct diagnosis *diagnosis;
    const char *unit;
};

static void judge_mode(struct check_context *context, const struct mode_rule *rule)
{
    AUTO_BRANCH_SAMPLER sampler = {BRANCHES_ALL, rule->modes,
                                   .period = rule->modes == MODES_WORKLOAD ? USER_PERIOD : 0};
    struct leak_tally tally = {0};

    if (!branch_sampler_open(&sampler, context, rule->subject))
        return;
    for (int round = 0; round < MAX_BRANCH_ROUNDS && tally.samples < WANTED_SAMPLES; round++) {
        counter_measure(sampler.group, &syscalls_workload, SYSTEM_CALLS);
        add_samples(&tally, sampler.group, rule->is_leak);
    }

    struct finding empty = {rule->subject, "samples with records", .expected = tally.samples};
    if (tally.records)
        report_leaks(context, rule->subject, &tally, rule->diagnosis, rule->unit);
    else if (tally.samples >= WANTED_SAMPLES)
        report_fail(context, &empty, &branch_filter_wrong, "sampled a loop of system calls");
    else
        report_skip(context, rule->subject, "too few samples came to hold any record");
}

static bool shows_kernel(uint64_t address)
{
    return is_kernel_address(address) && address != HIDDEN_ADDRESS;
}

/* The hardware filters by where a branch ends. */
static bool ends_in_kernel(const struct branch_record *record)
{
    return !record->wrong_path && shows_kernel(record->to);
}

static bool ends_in_user_mode(const struct branch_record *record)
{
    return !record->wrong_path && record->to && !is_kernel_address(record->to);
}

static void run_privilege(struct check_context *context)
{
    static const struct mode_rule user = {"user", MODES_WORKLOAD, ends_in_kernel,
                                          &branch_filter_wrong, "records that end in the kernel"};
    static const struct mode_rule kernel = {"kernel", MODES_OTHER, ends_in_user_mode,
                                            &branch_filter_wrong, "records that end in user mode"};

    judge_mode(context, &user);
    /* Since Power ISA 3.1, the BHRB records nothing in the kernel. */
    if (!(context->offers & NEEDS_X86))
        return;
    if (context->offers & NEEDS_KERNEL)
        judge_mode(context, &kernel);
    else
        report_skip(context, "kernel", "needs root, or kernel.perf_event_paranoid at 1 or less");
}

const struct check branch_privilege = {
    .name = "branch.privilege",
    .claim = "branch records limited to user or kernel mode hold only branches that end there",
    .needs = NEEDS_PMU | NEEDS_SUBJECT | NEEDS_BRANCH_RECORDS | NEEDS_PROCESSES,
    .depends = {"branch.records", "overflow.rate"},
    .run = run_privilege,
};

static bool shows_kernel_address(const struct branch_record *record)
{
    return shows_kernel(record->from) || shows_kernel(record->to);
}

static void run_kernel_addresses(struct check_context *context)
{
    static const struct mode_rule rule = {"user", MODES_WORKLOAD, shows_kernel_address,
                                          &branch_kernel_leak, "records with a kernel address"};

    judge_mode(context, &rule);
}

/* Most kernels in use fail this, and their profiles are none the worse for it. */
const struct check branch_kernel_addresses = {
    .name = "branch.kernel-addresses",
    .claim = "branch records of user mode give away no address in the kernel",
    .needs = NEEDS_PMU | NEEDS_SUBJECT | NEEDS_BRANCH_RECORDS | NEEDS_PROCESSES | NEEDS_THOROUGH,
    .depends = {"branch.privilege"},
    .run = run_kernel_addresses,
};

/* The predictor is shared, so a wrong path may lead anywhere. */
static bool is_the_rivals(const struct branch_record *record)
{
    return !record->wrong_path && in_branch_sequence(record->from);
}

/*
 * Only calls are recorded, and this task makes few between waking and its samples, so it overwrites
 * little of what the rival left. Both have the same code at the same addresses, or the kernel would
 * drop the rival's records as undecodable.
 */
static void run_tasks(struct check_context *context)
{
    AUTO_BRANCH_SAMPLER sampler = {.filter = BRANCHES_CALLS};
    AUTO_RIVAL rival = {0};
    struct leak_tally tally = {0};

    if (!branch_sampler_open(&sampler, context, NULL) ||
        !rival_start(&rival, context, BRANCHES_CALLS, sampler.source))
        return;
    for (int round = 0; round < MAX_TASK_ROUNDS; round++) {
        if (round >= MAX_BRANCH_ROUNDS && tally.samples && rival.records)
            break;
        counter_enable(sampler.group);
        rival_take_turn(&rival);
        sled_workload.run(SLED_ITERATIONS, NULL);
        counter_disable(sampler.group);
        add_samples(&tally, sampler.group, is_the_rivals);
        rival_count_records(&rival);
    }
    if (rival.records)
        report_leaks(context, sampler.source, &tally, &branch_records_leak,
                     "records of the other process");
    else
        report_skip(context, sampler.source, "the other process made no records that could leak");
}

const struct check branch_tasks = {
    .name = "branch.tasks",
    .claim = "a task's branch records hold none that another task made before a context switch",
    .needs = NEEDS_PMU | NEEDS_SUBJECT | NEEDS_BRANCH_RECORDS | NEEDS_PROCESSES,
    .depends = {"branch.call-filter"},
    .run = run_tasks,
};
