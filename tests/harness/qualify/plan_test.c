#include <string.h>

#include "harness/qualify/plan.h"
#include "harness/qualify/spelling.h"
#include "harness/qualify/truth.h"
#include "harness/workload/definition.h"
#include "tests/support/testing.h"

TEST(the_plans_reach_their_coverage)
{
    static const struct {
        const char *table;
        double count, any;
    } targets[] = {{"amdzen4", 0.2, 0.8},
                   {"amdzen5", 0.2, 0.8},
                   {"sapphirerapids", 0.2, 0.7},
                   {"power10", 0.08, 0.4}};

    for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
        struct outcome outcome =
            run_pmucheck("qualify --plan --cpu %s --format json", targets[i].table);
        json_t *plan = parse_json(outcome.out);
        double events = json_number_at(plan, "summary.events");

        assert_exit(outcome, 0);
        assert_lacks(outcome.out, "\"verdict\"");
        assert_true(json_number_at(plan, "summary.evidence.count") >= targets[i].count * events);
        assert_true(json_number_at(plan, "summary.evidence.none") <= (1 - targets[i].any) * events);
    }
}

#define MAX_CORES 128

/* A plan for each core type of each of the driver's tables. They last until the next call. */
static size_t build_every_plan(const char *driver, const struct rule_list *rules,
                               struct plan plans[MAX_CORES])
{
    static struct pmu pmus[MAX_CORES];
    size_t count = 0;

    for (size_t i = 0; builtin_table(i); i++) {
        assert_true(count + CORE_TYPE_COUNT <= MAX_CORES);

        size_t end = count + pmus_from_table(&pmus[count], builtin_table(i)->name);
        for (; count < end && strcmp(pmus[count].driver_name, driver) == 0; count++) {
            plans[count] = (struct plan){0};
            assert_ok(plan_build(&plans[count], &pmus[count], rules));
        }
    }
    return count;
}

/* A misspelt name would be passed over without a word. */
TEST(every_built_in_line_has_a_ground_and_applies_to_some_table)
{
    static const char *const drivers[] = {"amd", "intel", "powerpc"};

    for (size_t driver = 0; driver < ARRAY_SIZE(drivers); driver++) {
        AUTO_RULES list = {0};

        assert_ok(rules_add_builtin(&list, drivers[driver]));

        static struct plan plans[MAX_CORES];
        size_t count = build_every_plan(drivers[driver], &list, plans);
        for (size_t i = 0; i < list.rules.count; i++) {
            const struct rule *rule = &list.rules.items[i];

            assert_ok(check_spelling(plans, count, rule));
            if (!*rule->ground && rule->kind != RULE_TOPIC)
                fail_because("%s has no ground", rule->source);
        }
        while (count)
            plan_release(&plans[--count]);
    }
}

static const char *plan_of(const char *table, const char *event)
{
    return run_pmucheck("qualify --plan --cpu %s --format json '%s'", table, event).out;
}

TEST(relations_follow_from_masks_only_where_they_are_sets)
{
    const char *multiply = plan_of("amdzen4", "fp_ops_retired_by_type.scalar_mul");

    /* Its code, 3, is not the additions' 1 and the subtractions' 2. */
    assert_lacks(multiply, "scalar_add");
    assert_contains(multiply, "scalar_mul <= fp_ops_retired_by_type.scalar_all");
    assert_contains(plan_of("amdzen4", "ls_inef_sw_pref.all"),
                    "ls_inef_sw_pref.all = ls_inef_sw_pref.");
    assert_lacks(plan_of("elkhartlake", "br_inst_retired.*"), "\"encoding\"");

    const char *stalls = plan_of("sapphirerapids", "uops_executed.cycles_ge_1");
    assert_contains(stalls, "CYCLES_GE_2 <= UOPS_EXECUTED.CYCLES_GE_1");
    assert_contains(stalls, "STALLS + UOPS_EXECUTED.CYCLES_GE_1 = cycles");
    assert_lacks(stalls, "STALLS <= UOPS");
}

TEST(no_claim_goes_beyond_the_description_in_its_own_table)
{
    static const char *const cases[][4] = {
        /* A claim, and the tables that have and lack it. */
        {"packed_int_op_type.int128_pack", "int.pack.128", "amdzen4", "amdzen5"},
        {"l1d_pend_miss.fb_full", "< cycles", "icelake", "skylakex"},
        {"rob_misc_events.pause_inst", "rises", "cascadelakex", "skylake"},
        {"mem_load_retired.l1_miss", "load-l?", "sapphirerapids", "lunarlake"},
        {"pm_ld_miss_l1", "cache.load.l1-miss", "power10", "power9"},
        {"ocr.demand_data_rd.(outstanding|snc_dram)", "<= OCR.DEMAND_DATA_RD.ANY_RESPONSE",
         "sapphirerapids", "elkhartlake"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_contains(plan_of(cases[i][2], cases[i][0]), cases[i][1]);
        assert_contains(plan_of(cases[i][3], cases[i][0]), "\"claims\"");
        assert_lacks(plan_of(cases[i][3], cases[i][0]), cases[i][1]);
    }
}

TEST(the_masks_of_fixed_counters_are_no_sets)
{
    const char *retiring = plan_of("lunarlake", "topdown_retiring.all");

    assert_contains(retiring, "TOPDOWN_RETIRING.ALL");
    assert_lacks(retiring, "<= TOPDOWN_RETIRING.ALL");
}

TEST(a_hybrid_is_planned_for_each_core_type)
{
    const char *out = run_pmucheck("qualify --plan --cpu alderlake br_inst_retired.cond").out;

    assert_contains(out, "count     cpu_core/BR_INST_RETIRED.COND/");
    assert_contains(out, "count     cpu_atom/BR_INST_RETIRED.COND/");
}

static struct outcome plan_with(const char *expectations)
{
    return run_pmucheck("qualify --plan --cpu amdzen4 --expect %s 'ls_smi_rx|ls_int_taken'",
                        scratch_file("expect.txt", expectations));
}

TEST(lines_read_the_same_from_an_editor_or_a_spreadsheet)
{
    static const char *const forms[] = {
        "ls_smi_rx steady loads+2*stores 1%\nls_int_taken <= ls_smi_rx\n",
        "\357\273\277LS_SMI_RX,Steady,Loads + 2*stores,1%\r\n,,,\r\nls_int_taken,<=,ls_smi_rx,\r\n",
        "ls_smi_rx sled 1.0E+03 0\nls_smi_rx loop 0 0\nls_int_taken = ls_smi_rx\n",
        ("[amdzen?]\nls_(smi)_rx\tsteady\tloads+2*stores\t1% # why\nls_int_* <= ls_smi_rx 5%\n"
         "[skylake]\nno.such_event loop 1 0"),
    };

    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        struct outcome outcome = plan_with(forms[i]);

        assert_exit(outcome, 0);
        assert_contains(outcome.out, "count     ls_smi_rx");
        assert_contains(outcome.out, "relation  ls_int_taken");
    }
}

TEST(a_bad_line_is_named_with_its_cause)
{
    static const char *const cases[][2] = {
        {"\nls_smi_rx loop 10\n", "expect.txt:2: expected EVENT WORKLOAD COUNT TOLERANCE"},
        {"ls_smi_rx sled 1,000\n", "may be one number"},
        {"ls_smi_rx loop -1 0\n", "the count '-1'"},
        {"ls_smi_rx loop lods 0\n", "expect.txt:1: the count 'lods'"},
        {"ls_smi_rx lop 1 0\n", "unknown workload 'lop'"},
        {"ls_smi_rx syscalls loads 0\n", "has a known count"},
        {"ls_smi_rx sub/absent.s 1 0\n", "sub/absent.s"},
        {"ls_smi_rxx loop 1 0\n", "ls_smi_rx"},
        {"zz* loop 1 0\n", "no event matches 'zz*'"},
        {"ls_(smi_rx|int_takn) loop 1 0\n", "ls_int_takn"},
        {"ls_smi_rx|ls_int_takn loop 1 0\n", "ls_int_takn"},
        {"ls_smi_rx|zz* loop 1 0\n", "no event matches 'zz*'"},
        {"(ls|ex)_(smi_rx|ret_opps) loop 1 0\n", "ex_smi_rx"},
        {"ls_(smi_rx loop 1 0\n", "brackets"},
        {"ls_smi_rx >= ls_int_taken\n", "the lesser side first"},
        {"ls_smi_rx <= nothing\n", "nothing"},
        {"ls_smi_rx rises loop\n", "expected EVENT rises WORKLOAD WORKLOAD"},
        {"ls_smi_rx mask odd\n", "unknown kind of mask"},
        {"ls_smi_rx loop|sledd 1 0\n", "expect.txt:1: unknown workload 'sledd'"},
        {"[amdzen44]\nls_smi_rx loop 1 0\n", "expect.txt:2: its section [amdzen44]"},
        {"[amdzen4 ]\n", "expect.txt:1: a section is"},
        {"ls_smi_rx<=ls_int_taken\n", "between spaces"},
        {"ls_smi_rx - ls_int_taken = cycles\n", "only be added"},
        {"ls_smi_rx + ls_int_taken <= ls_smi_rx\n", "ls_smi_rx is on both sides"},
        {"ls_smi_rx + ls_int_taken none\n", "not a sum"},
        {"0*ls_smi_rx loop 1 0\n", "must not be 0"},
        {"ls_smi_rx rises loop loop\n", "two different workloads"},
        {"# nothing\n", "holds no expectations"},
        {"", "holds no expectations"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct outcome outcome = plan_with(cases[i][0]);

        assert_exit(outcome, 2);
        assert_contains(outcome.err, cases[i][1]);
    }
}

TEST(alternatives_need_not_all_combine)
{
    assert_exit(plan_with("(ls|ex)_(ret_ops|smi_rx) loop 1 0\n"), 0);
    assert_exit(plan_with("ls_smi_rx|ls_int_* loop 0 1\n"), 0);
}

TEST(a_line_for_one_core_type_needs_its_events_there)
{
    const char *path = scratch_file("atom.txt", "[alderlake/cpu_atom]\nzz* loop 1 0\n");

    assert_contains(run_pmucheck("qualify --plan --cpu alderlake --expect %s", path).err,
                    "atom.txt:2: no event matches 'zz*'");
}

TEST(bad_arguments_are_refused)
{
    assert_contains(run_pmucheck("qualify --cpu amdzen4").err, "needs --plan");
    assert_contains(run_pmucheck("qualify --plan --cpu amdzen4 'zz*'").err, "no event matches");
    assert_contains(run_pmucheck("qualify --from %s", scratch_file("a.json", "{}")).err,
                    "no readings");
}

TEST(an_events_truth_is_its_tightest_closed_form_or_the_users)
{
    struct pmu pmus[CORE_TYPE_COUNT];
    struct event_truth truth;

    pmus_from_table(pmus, X86_OR_POWER("amdzen4", "power10"));
    assert_ok(event_truth_find(pmus, "taken-branches", NULL, &truth));
    assert_int_equal(truth.per_iteration, workload_count(truth.workload, QUANTITY_TAKEN_BRANCHES));
    assert_ok(event_truth_find(pmus, "taken-branches",
                               scratch_file("own.txt", "taken-branches memory 1 5%\n"), &truth));
    assert_ptr_equal(truth.workload, &memory_workload);
    assert_ok(event_truth_find(pmus, "cycles", NULL, &truth));
    assert_null(truth.workload);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_plans_reach_their_coverage),
        cmocka_unit_test(every_built_in_line_has_a_ground_and_applies_to_some_table),
        cmocka_unit_test(relations_follow_from_masks_only_where_they_are_sets),
        cmocka_unit_test(no_claim_goes_beyond_the_description_in_its_own_table),
        cmocka_unit_test(the_masks_of_fixed_counters_are_no_sets),
        cmocka_unit_test(a_hybrid_is_planned_for_each_core_type),
        cmocka_unit_test(lines_read_the_same_from_an_editor_or_a_spreadsheet),
        cmocka_unit_test(a_bad_line_is_named_with_its_cause),
        cmocka_unit_test(alternatives_need_not_all_combine),
        cmocka_unit_test(a_line_for_one_core_type_needs_its_events_there),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(an_events_truth_is_its_tightest_closed_form_or_the_users),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
