/* The perf.* checks that need a PMU or change the machine, and the defects of Linux that they find.
 */
#include "tests/support/testing.h"

TEST(checks_that_need_a_guest_find_their_defects)
{
    struct outcome outcome =
        run_pmucheck("vm amd-zen4 --exec -- \"$(dirname "
                     "\"$PMUCHECK\")/tests/harness/checks/perf/perf_test\" guest");

    assert_exit(outcome, 0);
    assert_contains(outcome.out, "OK ] every_check_finds_its_defect");
    assert_contains(outcome.out, "OK ] in_a_guest_the_census_counts_the_smallest_objects");
}

/* Each failure's check and subject, one on a line. */
static const char *failures_in(const char *guest)
{
    return run_pmucheck("vm %s --format json -- run --thorough perf.regroup perf.inherit-stat "
                        "perf.breakpoint-refresh perf.rdpmc-reset perf.cgroup-crowding "
                        "perf.late-traps branch.kernel-addresses "
                        "| jq -r '.runs[0].results[] | "
                        "select(.verdict == \"fail\") | \"\\(.check) \\(.subject)\"'",
                        guest)
        .out;
}

TEST(thorough_runs_find_the_known_defects_of_linux)
{
    require_program("jq");

    const char *failures = failures_in("amd-zen4");
    assert_contains(failures, "perf.regroup late-member");
    assert_contains(failures, "perf.inherit-stat exit");
    assert_contains(failures, "perf.rdpmc-reset running");
    assert_contains(failures, "branch.kernel-addresses user");
    assert_contains(failures, "perf.cgroup-crowding times");
    assert_contains(failures, "perf.cgroup-crowding last-event");
    assert_contains(failures, "perf.late-traps exec");
    assert_contains(failures, "perf.late-traps kernel-log");
    assert_lacks(failures, "perf.breakpoint-refresh");
}

TEST(a_kernel_that_drops_late_traps_passes)
{
    struct outcome outcome = run_pmucheck("vm amd-zen4-linux7 -- run --thorough perf.late-traps");

    assert_exit(outcome, 0);
    assert_contains(outcome.out, "2 pass");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checks_that_need_a_guest_find_their_defects),
        cmocka_unit_test(thorough_runs_find_the_known_defects_of_linux),
        cmocka_unit_test(a_kernel_that_drops_late_traps_passes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
