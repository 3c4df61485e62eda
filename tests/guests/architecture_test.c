/* Each check of the architecture fails on a PMU that breaks its rule, and says how. */
#include <string.h>

#include "harness/run/catalogue.h"
#include "tests/support/testing.h"

/* The x86 guests have an injected fault, and the POWER ones a real defect of QEMU. */
static const struct broken_rule {
    const char *check, *guest, *diagnosis, *detail;
} broken_rules[] = {
    {"instructions", "amd-zen3 --fault rep-counts-rounds", "instruction-miscounted", "rep-movs"},
    {"reset", "amd-zen4 --fault global-control-resets-to-zero", "reset-state-wrong", "held 0x0"},
    {"events", "amd-zen3 --fault top-code-bit-ignored", "event-select-truncated", "bit 35"},
    {"clocks", "intel-skylake --fault reference-counts-instructions", "clock-event-wrong",
     "over divisions"},
    {"topdown", "intel-sapphirerapids --fault metrics-write-ignored", "topdown-wrong",
     "bad speculation, in a plain loop"},
    {"thresholds", "amd-zen4 --fault threshold-six-bits", "event-modifier-wrong", "cmask=65"},
    {"start-stop", "amd-zen4 --fault stop-is-late", "start-stop-inexact", "PerfCntrGlobalCtl"},
    {"host-guest", "amd-zen3 --fault guest-only-ignored", "privilege-filter-ignored", "GuestOnly"},
    {"readback", "amd-zen3 --fault invert-reads-zero", "register-readback-wrong",
     "PMU: PERF_CTL0=0x800000; read PERF_CTL0 gives 0x0, not 0x800000"},
    {"reserved", "intel-skylake --fault reserved-bits-accepted", "register-fault-missing",
     "PMU: IA32_PERF_GLOBAL_CTRL=0x12"},
    {"in-use", "intel-skylake --fault in-use-omits-fixed", "in-use-wrong", "not 0x100000000"},
    {"controls", "amd-zen3 --fault kernel-only-no-interrupt", "overflow-lost",
     "PERF_CTL5=0x5200c0"},
    {"rewrite", "amd-zen3 --fault rewrite-keeps-count", "counter-write-ignored",
     "times in user mode; PERF_CTR0=0xffffffffff80"},
    {"aliases", "intel-skylake --fault sign-not-extended", "register-alias-wrong",
     "IA32_PMC0=0x80000000; read IA32_A_PMC0 gives 0x80000000, not 0xffff80000000"},
    {"rdpmc", "amd-zen4 --fault rdpmc-ignores-pce", "register-fault-missing",
     "PMU: CR4.PCE=0x0; rdpmc 0x0 in ring 1"},
    {"periods", "amd-zen3 --fault interrupt-at-bit-47", "overflow-boundary-wrong",
     "=0x7fffffffff80"},
    {"steps", "amd-zen3 --fault step-skips-overflow", "overflow-boundary-wrong", "=0x510803"},
    {"status", "amd-zen4 --fault select-clears-status", "overflow-status-wrong",
     "read PerfCntrGlobalStatus gives 0x0"},
    {"status-set", "amd-zen4 --fault status-set-missing", "register-access-faults",
     "PMU: PerfCntrGlobalStatusSet=0x1"},
    {"nmi", "amd-zen3 --fault nmi-ignores-mask", "interrupt-not-masked", "LVTPC=0x10400"},
    {"freeze-on-pmi", "intel-skylake --fault freeze-spares-fixed", "freeze-on-pmi-wrong",
     "read IA32_FIXED_CTR0"},
    {"reprogram", "amd-zen3 --fault event-latched", "reprogramming-wrong",
     "PERF_CTL0=0x4100c0; PERF_CTL0=0x4100c2"},
    {"halt", "amd-zen4 --fault halt-clears-status", "halt-disturbs-pmu", "hlt; read"},
    {"lbr", "amd-zen4 --fault branch-kind-confused", "branch-filter-wrong", "with the types"},
    {"lbr", "intel-sapphirerapids --fault lbr-return-keeps-call", "branch-call-stack-wrong",
     "five open calls"},
    {"pebs", "intel-sapphirerapids --fault pebs-no-reload", "precise-period-wrong", "5 periods"},
    {"pebs", "intel-sapphirerapids --fault data-address-stale", "data-address-wrong", "address"},
    {"ibs", "amd-zen4 --fault ibs-interrupt-lost", "overflow-never-delivered", "LVT open"},
    {"ibs", "amd-zen4 --fault data-source-is-l1", "data-source-wrong", "missed L1"},
    {"event-kinds", "amd-zen4 --fault split-loads-halved", "count-too-low", "iterations of"},
    {"sequences", "amd-zen4 --fault edge-write-lost", "register-readback-wrong", "gives 0x"},
    {"cpus", "amd-zen4 --fault second-cpu-ack-clears-all", "overflow-status-wrong", "StatusClr"},
    {"spr-readback", "power9-qemu7", "register-readback-wrong", "PMC1=0x100000000; read PMC1"},
    {"freeze-bits", "power9", "counts-while-disabled", "MMCR0=0x8000000"},
    {"alerts", "power9-qemu7", "overflow-lost", "PMC1=0x7ffffc18"},
    {"alert-sources", "power9", "overflow-never-delivered", "MMCR0=0x6400000"},
    {"user-access", "power9", "register-fault-missing", "read UMMCRA in user mode"},
    {"bhrb", "power9", "branch-records-empty", "it holds 0x0"},
    {"spr-sequences", "power9", NULL, "from a reset PMU: "},
};

/* The detail of the first failure that has the diagnosis, or any if that is NULL. */
static const char *detail_of(struct outcome outcome, const char *diagnosis)
{
    json_t *result;
    size_t i;

    assert_exit(outcome, 1);
    json_array_foreach (json_at(parse_json(outcome.out), "runs.0.results"), i, result) {
        const char *id = json_string_value(json_object_get(result, "diagnosis"));

        if (id && (!diagnosis || strcmp(id, diagnosis) == 0))
            return json_text_at(result, "detail");
    }
    fail_because("nothing failed with %s:\n%s", diagnosis, outcome.out);
}

TEST(each_check_names_a_broken_rule)
{
    for (size_t i = 0; i < ARRAY_SIZE(broken_rules); i++) {
        const struct broken_rule *rule = &broken_rules[i];
        struct outcome outcome =
            run_pmucheck("vm %s --bare --format json -- run arch.%s", rule->guest, rule->check);

        assert_contains(detail_of(outcome, rule->diagnosis), rule->detail);
    }
}

TEST(no_check_is_left_out)
{
    FOR_EACH_CHECK (check) {
        bool listed = !glob_matches_check("arch", check);

        for (size_t i = 0; i < ARRAY_SIZE(broken_rules) && !listed; i++)
            listed = strcmp(check->name + strlen("arch."), broken_rules[i].check) == 0;
        if (!listed)
            fail_because("no test makes %s fail", check->name);
    }
}

/* The fault needs a status bit, a select, a write and a read. */
TEST(a_random_sequence_is_shrunk_to_a_few_steps)
{
    struct outcome outcome = run_pmucheck(
        "vm amd-zen4 --fault edge-write-lost --bare --format json -- run arch.sequences");

    assert_in_range(occurrences(detail_of(outcome, NULL), ";") + 1, 4, 8);
}

/* Without the hypervisor bit, the model passes for silicon. Only its cycles give it away. */
TEST(silicon_may_have_smis_and_its_reference_cycles_must_follow_the_tsc)
{
    scratch_file("guests.ini", "[board]\nlike = intel-skylake\n"
                               "cpu = Skylake-Client,check=off,hypervisor=off\n");

    struct outcome outcome =
        run_pmucheck("vm --guests \"$SCRATCH/guests.ini\" board --bare --seed 3 "
                     "--fault smi-counted --format json -- run arch");
    assert_contains(outcome.out, "ran again after an excess");
    assert_contains(detail_of(outcome, "clock-event-wrong"), "against the TSC");
    assert_int_equal(occurrences(outcome.out, "\"verdict\": \"fail\""), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_check_names_a_broken_rule),
        cmocka_unit_test(no_check_is_left_out),
        cmocka_unit_test(a_random_sequence_is_shrunk_to_a_few_steps),
        cmocka_unit_test(silicon_may_have_smis_and_its_reference_cycles_must_follow_the_tsc),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
