/*
 * Each perf.* check fails when the system calls under it are spoilt. With the argument "guest",
 * this tries those that need a PMU or change the machine; tests/guests/perf_test.c does that.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "harness/checks/perf/census.h"
#include "harness/checks/perf/event.h"
#include "harness/host/cpus.h"
#include "harness/host/host.h"
#include "tests/harness/checks/fixture.h"

static struct perf_calls real;
static bool in_guest;

/* Defines an open that does `change` first. */
#define SPOILT_OPEN(name, change)                                                                  \
    static int name(struct perf_event_attr *attr, pid_t task, int cpu, int leader,                 \
                    unsigned long flags)                                                           \
    {                                                                                              \
        if (attr)                                                                                  \
            (change);                                                                              \
        return real.open(attr, task, cpu, leader, flags);                                          \
    }

SPOILT_OPEN(minor_is_major, attr->config += attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN)
SPOILT_OPEN(unknown_fields_pass, attr->sample_type &= UINT32_MAX)
SPOILT_OPEN(id_is_left_out, attr->read_format &= ~PERF_FORMAT_ID)
SPOILT_OPEN(members_are_off, attr->disabled |= leader >= 0)
SPOILT_OPEN(inherit_is_ignored, attr->inherit = attr->inherit_thread = false)
SPOILT_OPEN(inherit_stat_is_ignored, attr->inherit_stat = false)
SPOILT_OPEN(exec_does_not_enable, attr->enable_on_exec = false)
SPOILT_OPEN(cpu_is_tid, attr->sample_type = attr->sample_type == PERF_SAMPLE_CPU
                                                ? PERF_SAMPLE_TID
                                                : attr->sample_type)
SPOILT_OPEN(period_is_doubled, attr->sample_period *= 2)
SPOILT_OPEN(period_is_huge, attr->sample_period *= 100)
SPOILT_OPEN(every_sample_wakes, attr->wakeup_events = 1)
SPOILT_OPEN(comm_is_ignored, attr->comm = false)
SPOILT_OPEN(pinned_is_ignored, attr->pinned = false)
SPOILT_OPEN(misses_are_accesses, attr->config &= attr->type == PERF_TYPE_HW_CACHE ? 0xffff : ~0ULL)
SPOILT_OPEN(pairs_are_single, attr->config ^= (attr->config & 0xff) == 0x03 ? 0xc3 : 0)
SPOILT_OPEN(cpu_is_ignored, cpu = task >= 0 ? -1 : cpu)
SPOILT_OPEN(cgroup_is_ignored, (task = flags & PERF_FLAG_PID_CGROUP ? -1 : task, flags = 0))
SPOILT_OPEN(every_cpu_is_the_first, cpu = MIN(cpu, 0))
SPOILT_OPEN(user_chain_is_kept, attr->exclude_callchain_user = false)
SPOILT_OPEN(namespaces_are_free, attr->namespaces = false)
SPOILT_OPEN(clocks_stay_open,
            attr->config == PERF_COUNT_SW_TASK_CLOCK ? real.open(attr, task, cpu, -1, flags) : 0)
SPOILT_OPEN(inherit_thread_is_refused, attr->inherit &= !attr->inherit_thread)
SPOILT_OPEN(branches_are_refused, attr->branch_sample_type <<= 32)
SPOILT_OPEN(only_kernel_branches_come,
            attr->branch_sample_type &= attr->branch_sample_type & PERF_SAMPLE_BRANCH_KERNEL
                                            ? ~(uint64_t)PERF_SAMPLE_BRANCH_USER
                                            : ~0ULL)
SPOILT_OPEN(every_generic_event_is_cycles,
            attr->config = attr->type == PERF_TYPE_HARDWARE ? 0 : attr->config)
SPOILT_OPEN(clock_is_ignored, attr->use_clockid = false)
SPOILT_OPEN(exclusive_is_ignored, attr->exclusive = false)
SPOILT_OPEN(tasks_are_untold, attr->task = false)
SPOILT_OPEN(switches_are_ignored, attr->context_switch = false)

static int chains_lack_memory(struct perf_event_attr *attr, pid_t task, int cpu, int leader,
                              unsigned long flags)
{
    errno = ENOMEM;
    return attr->sample_type & PERF_SAMPLE_CALLCHAIN ? -1
                                                     : real.open(attr, task, cpu, leader, flags);
}

static unsigned long dropped_request;

static int drop_request(int fd, unsigned long request, unsigned long argument)
{
    return request == dropped_request ? 0 : real.ioctl(fd, request, argument);
}

static int drop_group_flag(int fd, unsigned long request, unsigned long argument)
{
    return real.ioctl(fd, request, argument == PERF_IOC_FLAG_GROUP ? 0 : argument);
}

static ssize_t halve_times(int fd, void *buffer, size_t size)
{
    ssize_t length = real.read(fd, buffer, size);

    for (int i = 1; length == 24 && i < 3; i++)
        ((uint64_t *)buffer)[i] /= 2;
    return length;
}

static ssize_t sometimes_read_zero(int fd, void *buffer, size_t size)
{
    static unsigned reads;
    ssize_t length = real.read(fd, buffer, size);

    if (length > 0 && ++reads % 7 == 0)
        *(uint64_t *)buffer = 0;
    return length;
}

static void *share_everything(int fd, size_t length, int protection, int flags, off_t offset)
{
    (void)flags;
    return real.map(fd, length, protection, MAP_SHARED, offset);
}

#define GUEST_ONLY (NEEDS_PMU | NEEDS_STRESS | NEEDS_STRESS_RUN)
#define DROP(request) .calls.ioctl = drop_request, .dropped = PERF_EVENT_IOC_##request

static const struct defect {
    const struct check *check;
    const struct diagnosis *diagnosis;
    struct perf_calls calls;
    unsigned long dropped;
    need_set needs; /* for the defect to show */
} defects[] = {
    {&perf_software, &software_event_wrong, .calls.open = minor_is_major},
    {&perf_breakpoints, &breakpoint_wrong, DROP(MODIFY_ATTRIBUTES), .needs = NEEDS_BREAKPOINTS},
    {&perf_open, &request_misjudged, .calls.open = unknown_fields_pass},
    {&perf_read, &read_format_wrong, .calls.open = id_is_left_out},
    {&perf_control, &control_wrong, DROP(RESET)},
    {&perf_groups, &group_wrong, .calls.ioctl = drop_group_flag},
    {&perf_regroup, &member_starts_late, .calls.open = members_are_off, .needs = NEEDS_BREAKPOINTS},
    {&perf_inherit, &inheritance_wrong, .calls.open = inherit_is_ignored},
    {&perf_inherit_stat, &read_record_missing, .calls.open = inherit_stat_is_ignored},
    {&perf_exec, &exec_flags_wrong, .calls.open = exec_does_not_enable},
    {&perf_times, &time_wrong, .calls.read = halve_times},
    {&perf_sample_fields, &sample_field_wrong, .calls.open = cpu_is_tid},
    {&perf_sample_read, &sample_count_wrong, .calls.open = period_is_doubled},
    {&perf_ring_mapping, &ring_mapping_wrong, .calls.map = share_everything},
    {&perf_ring, &ring_wrong, DROP(PAUSE_OUTPUT)},
    {&perf_poll, &wakeup_wrong, .calls.open = every_sample_wakes},
    {&perf_signals, &overflow_signal_wrong, DROP(REFRESH)},
    {&perf_breakpoint_refresh, &breakpoint_stays_stopped, DROP(REFRESH),
     .needs = NEEDS_BREAKPOINTS},
    {&perf_records, &record_wrong, .calls.open = comm_is_ignored},
    {&perf_periods, &period_wrong, DROP(PERIOD)},
    {&perf_frequency, &frequency_wrong, DROP(PERIOD), .needs = NEEDS_PMU},
    {&perf_throttle, &throttling_wrong, .calls.open = period_is_huge},
    {&perf_user_page, &user_page_wrong, .calls.read = halve_times},
    {&perf_rdpmc_reset, &user_page_wrong, DROP(ENABLE)},
    {&perf_schedule, &scheduling_wrong, .calls.open = pinned_is_ignored},
    {&perf_events, &generic_event_mismatch, .calls.open = misses_are_accesses},
    {&perf_merge, &counter_pair_wrong, .calls.open = pairs_are_single},
    {&perf_races, &count_races, .calls.read = sometimes_read_zero, .needs = NEEDS_PMU},
    {&perf_contention, &count_races, .calls.read = sometimes_read_zero},
    {&perf_cpus, &scope_wrong, .calls.open = cpu_is_ignored, .needs = NEEDS_PMU},
    {&perf_cgroups, &scope_wrong, .calls.open = cgroup_is_ignored},
    {&perf_hotplug, &hotplug_breaks_events, .calls.open = every_cpu_is_the_first},
    {&perf_stacks, &sample_field_wrong, .calls.open = user_chain_is_kept, .needs = NEEDS_KERNEL},
    {&perf_permissions, &permission_wrong, .calls.open = namespaces_are_free,
     .needs = NEEDS_STRESS},
    {&perf_tracing, &tracing_event_wrong, DROP(SET_FILTER)},
    {&perf_sequences, &event_sequence_wrong, DROP(DISABLE)},
    {&perf_leaks, &kernel_memory_leaked, .calls.open = clocks_stay_open},
    {&perf_lbr, &branch_records_wrong, .calls.open = only_kernel_branches_come},
    {&perf_sysfs, &sysfs_wrong, .calls.open = every_generic_event_is_cycles, .needs = NEEDS_PMU},
    {&perf_first_records, &record_wrong, .calls.open = comm_is_ignored},
    {&perf_tracking, &record_wrong, .calls.open = tasks_are_untold},
    {&perf_descendants, &record_wrong, .calls.open = clock_is_ignored},
    {&perf_rivals, &scheduling_wrong, .calls.open = exclusive_is_ignored},
    {&perf_cgroup_rivals, &scheduling_wrong, .calls.open = cgroup_is_ignored},
    {&perf_first_event, &first_event_wrong, .calls.open = switches_are_ignored},
    /* A refusal must not hide as a skip. */
    {&perf_offers, &feature_not_offered, .calls.open = branches_are_refused},
    {&perf_inherit, &inheritance_wrong, .calls.open = inherit_thread_is_refused,
     .needs = NEEDS_STRESS},
    {&perf_sample_fields, &sample_field_wrong, .calls.open = chains_lack_memory,
     .needs = NEEDS_STRESS},
};

static struct check_context perf_context(void)
{
    const struct host *host = host_get();
    struct check_context context = host_context();

    context.offers |= NEEDS_PERF_EVENT | NEEDS_X86_OR_THOROUGH |
                      (host->may_count_cpus ? NEEDS_SYSTEM_WIDE : 0) |
                      (strcmp(host->arch, "x86_64") == 0 ? NEEDS_X86 : 0);
    if (in_guest) {
        /* The defect for perf.hotplug opens every event on CPU 0. */
        assert_true(pin_to_cpu(0));
        context_use_pmu(&context, &host->cores[0].pmu);
        context.offers |= NEEDS_STRESS | NEEDS_STRESS_RUN;
    }
    return context;
}

static const struct run *run_spoilt(const struct defect *defect, struct check_context context)
{
    perf_calls =
        (struct perf_calls){defect->calls.open ?: real.open, defect->calls.ioctl ?: real.ioctl,
                            defect->calls.read ?: real.read, defect->calls.map ?: real.map};
    dropped_request = defect->dropped;

    const struct run *run = run_check(context, defect->check);
    perf_calls = real;
    return run;
}

static const struct result *find_failure(const struct run *run, const struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < run->results.count; i++) {
        const struct result *result = &run->results.items[i];

        if (result->verdict == VERDICT_FAIL && strcmp(result->diagnosis, diagnosis->id) == 0)
            return result;
    }
    fail_because("%s did not fail with %s: %s", run->results.items[0].check, diagnosis->id,
                 run->results.items[0].detail);
}

TEST(every_check_has_a_defect_here)
{
    FOR_EACH_CHECK (check) {
        size_t i = 0;

        /* Tests under tests/guests/ make these fail, and kernel_log_test.c the last. */
        if (check == &perf_topdown || check == &perf_core_types || check == &perf_pebs ||
            check == &perf_cgroup_crowding || check == &perf_late_traps || check == &perf_boot_log)
            continue;
        while (i < ARRAY_SIZE(defects) && defects[i].check != check)
            i++;
        if (glob_matches_check("perf", check) && i == ARRAY_SIZE(defects))
            fail_because("no test makes %s fail", check->name);
    }
}

TEST(every_check_finds_its_defect)
{
    for (const struct defect *defect = defects; defect < defects + ARRAY_SIZE(defects); defect++) {
        struct check_context context = perf_context();
        need_set needs = defect->check->needs | defect->needs;

        context.offers |= needs & NEEDS_THOROUGH;
        if (in_guest == !!(needs & GUEST_ONLY) && (in_guest || !(needs & ~context.offers)))
            find_failure(run_spoilt(defect, context), defect->diagnosis);
    }
}

TEST(a_failing_sequence_is_shrunk_to_the_steps_that_matter)
{
    struct defect defect = {&perf_sequences, &event_sequence_wrong, DROP(RESET)};
    const char *detail =
        find_failure(run_spoilt(&defect, perf_context()), defect.diagnosis)->detail;

    assert_contains(detail, "after: ");
    assert_contains(detail, "reset e");
    /* It may need a fork, and an enable or a second event. */
    assert_in_range(occurrences(detail, ";"), 1, 5);
}

static int trials;

static void breaks_once(struct trial *trial)
{
    expect_equal(trial, trials++ == 0, 0, "a figure");
}

static void breaks_every_other_time(struct trial *trial)
{
    expect_equal(trial, trials++ % 2 == 0, 0, "a figure");
}

static void is_noisy_four_times(struct trial *trial)
{
    expect_usually(trial, trials++ < 4, 0, 0, "a figure");
}

static void is_always_off(struct trial *trial)
{
    expect_usually(trial, 7, 1, 2, "a figure");
}

static void races_once(struct trial *trial)
{
    trial->conclusive = true;
    breaks_once(trial);
}

static void is_always_disturbed(struct trial *trial)
{
    trial_void(trial, "a reason");
}

static struct rule single_rule[2];

static void run_single_rule(struct check_context *context)
{
    run_rules(context, &control_wrong, single_rule);
}

static enum verdict verdict_of(void (*rule)(struct trial *trial))
{
    trials = 0;
    single_rule[0] = (struct rule)RULE("rule", rule, NO_KIND);
    return run_check(perf_context(), &(struct check){.name = "test.rule", .run = run_single_rule})
        ->results.items[0]
        .verdict;
}

TEST(a_rule_fails_only_on_evidence_and_never_passes_against_it)
{
    assert_int_equal(verdict_of(breaks_once), VERDICT_SKIP);
    assert_int_equal(verdict_of(breaks_every_other_time), VERDICT_FAIL);
    assert_int_equal(verdict_of(races_once), VERDICT_FAIL);
    assert_int_equal(verdict_of(is_noisy_four_times), VERDICT_PASS);
    assert_int_equal(verdict_of(is_always_off), VERDICT_FAIL);
    assert_int_equal(verdict_of(is_always_disturbed), VERDICT_SKIP);
}

static int64_t count_smallest_objects(struct trial *trial)
{
    const struct census *census = take_census(trial);

    for (size_t i = 0; i < census->count; i++) {
        if (strcmp(census->holdings[i].name, "kmalloc-8") == 0)
            return census->holdings[i].count;
    }
    trial_break(trial, "no kmalloc-8");
}

/* devtmpfs keeps a short link's target in kmalloc-8, from which sysfs also allocates to be read. */
static void short_links_are_counted(struct trial *trial)
{
    const int links = 20, late_frees = 2;
    int64_t before = count_smallest_objects(trial);

    trial->conclusive = true;
    for (int round = 1; round <= 6; round++) {
        for (int i = 0; i < links; i++) {
            AUTO_FREE char *path = xasprintf("/dev/link-%d-%d", round, i);

            expect_errno(trial, symlink("a", path), 0, "making a link");
        }
        expect_between(trial, count_smallest_objects(trial) - before, round * links - late_frees,
                       round * links, "the growth");
    }
}

TEST(in_a_guest_the_census_counts_the_smallest_objects)
{
    assert_int_equal(verdict_of(short_links_are_counted), VERDICT_PASS);
}

TEST(this_machine_keeps_the_promises)
{
    FOR_EACH_CHECK (check) {
        struct check_context context = perf_context();

        if (glob_matches_check("perf", check) && !(check->needs & ~context.offers))
            assert_int_equal(run_tally(run_check(context, check)).of[VERDICT_FAIL], 0);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_check_has_a_defect_here),
        cmocka_unit_test(every_check_finds_its_defect),
        cmocka_unit_test(a_failing_sequence_is_shrunk_to_the_steps_that_matter),
        cmocka_unit_test(a_rule_fails_only_on_evidence_and_never_passes_against_it),
        cmocka_unit_test(this_machine_keeps_the_promises),
    };
    const struct CMUnitTest guest_tests[] = {
        cmocka_unit_test(every_check_finds_its_defect),
        cmocka_unit_test(in_a_guest_the_census_counts_the_smallest_objects),
    };

    real = perf_calls;
    in_guest = argc > 1 && strcmp(argv[1], "guest") == 0;
    return in_guest ? cmocka_run_group_tests(guest_tests, NULL, NULL)
                    : cmocka_run_group_tests(tests, NULL, NULL);
}
