/* The checks of what Sapphire Rapids and Alder Lake add each fail when that feature is broken. */
#include "base/macros.h"
#include "tests/support/testing.h"

TEST(each_check_names_its_fault)
{
    static const struct {
        const char *check, *guest, *diagnosis;
    } cases[] = {
        {"program.constraints", "intel-sapphirerapids --bare --fault constraint-too-narrow",
         "counter-constraint-wrong"},
        {"perf.topdown", "intel-sapphirerapids --fault metrics-in-128ths", "topdown-wrong"},
        {"perf.pebs", "intel-sapphirerapids --fault pebs-no-reload", "precise-period-wrong"},
        {"precise.periods", "intel-sapphirerapids --fault pebs-record-dropped",
         "precise-period-wrong"},
        {"precise.distribution", "intel-sapphirerapids --fault pebs-shadow",
         "precise-distribution-biased"},
        {"perf.core-types", "intel-alderlake --fault efficiency-reload-low",
         "core-type-move-wrong"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct outcome outcome = run_pmucheck("vm %s -- run %s", cases[i].guest, cases[i].check);

        assert_exit(outcome, 1);
        assert_contains(outcome.out, cases[i].diagnosis);
    }
}

TEST(bare_metal_judges_each_core_type_on_a_cpu_of_its_own)
{
    struct outcome outcome = run_pmucheck("vm intel-alderlake --bare --fault second-cpu-dead "
                                          "--format json -- run count.instructions");
    json_t *results = json_at(parse_json(outcome.out), "runs.0.results");

    assert_string_equal(json_text_at(results, "0.subject"), "instructions@cpu_core");
    assert_string_equal(json_text_at(results, "0.verdict"), "pass");
    assert_string_equal(json_text_at(results, "1.subject"), "instructions@cpu_atom");
    assert_string_equal(json_text_at(results, "1.diagnosis"), "event-reads-zero");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_check_names_its_fault),
        cmocka_unit_test(bare_metal_judges_each_core_type_on_a_cpu_of_its_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
