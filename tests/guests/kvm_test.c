/* What the KVM guests' baselines leave out: migration between two inner QEMUs. */
#include <string.h>

#include "tests/support/testing.h"

static struct outcome migrate_and_keep_counts(void)
{
    struct outcome outcome =
        run_pmucheck("vm --guests \"$SCRATCH/legacy.ini\" legacy --bare --migrate --format json");
    json_t *run = json_at(parse_json(outcome.out), "runs.0");

    assert_string_equal(json_text_at(run, "machine.pmu"), "modelled");
    assert_contains(json_text_at(run, "guest.host_kernel"), "6.12");
    assert_string_equal(json_text_at(run, "results.0.check"), "migrate.counts");
    assert_string_equal(json_text_at(run, "results.0.verdict"), "pass");
    assert_string_equal(json_text_at(run, "results.1.verdict"), "pass");
    return outcome;
}

/* QEMU 11.1 migrates AMD's four legacy counters rightly; see docs/defects.md for the others. */
TEST(a_kvm_guest_keeps_counting_and_sampling_across_a_migration)
{
    scratch_file("legacy.ini", "[legacy]\nlike = kvm-linux6.12\nqemu = debian:trixie-backports\n"
                               "cpu = host,perfctr-core=off,perfmon-v2=off\n");

    /* At some moments a migration loses samples, as docs/defects.md says. It never loses counts. */
    struct outcome outcome = migrate_and_keep_counts();
    for (int retries = 0; retries < 2 && strstr(outcome.out, "migration-stops-pmu"); retries++)
        outcome = migrate_and_keep_counts();
    assert_exit(outcome, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kvm_guest_keeps_counting_and_sampling_across_a_migration),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
