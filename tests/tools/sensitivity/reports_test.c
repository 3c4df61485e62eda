/* The arithmetic of `make coverage` and `make mutants`. */
#include <string.h>

#include "tests/support/testing.h"

static const char *awk(const char *script, const char *options, const char *first,
                       const char *second)
{
    struct outcome outcome =
        run_shell("awk -f tools/sensitivity/%s.awk %s %s %s | tr -s ' '", script, options,
                  scratch_file("first", first), scratch_file("second", second));

    return outcome.out;
}

TEST(only_a_gap_that_a_rule_matches_is_unreachable)
{
    scratch_file("a.c", "if (pebs)\nabsent();\nif (rare)\nuntested();\nif (pebs)\nran();\n");
    assert_contains(awk("coverage", "-v kernel=$SCRATCH -v out=$SCRATCH", "a.c\tf\tpebs\tno PEBS\n",
                        "kernel\ta.c\t1\tf\t1\nkernel\ta.c\t2\tf\t0\nkernel\ta.c\t3\tf\t1\n"
                        "kernel\ta.c\t4\tf\t0\nkernel\ta.c\t5\tf\t1\n"
                        "kernel\ta.c\t6\tf\t9\nkernel\ta.c\t6\tf\t0\n"),
                    "all of the kernel 6 4 66.7% 1 80.0%\n 1 unreachable: no PEBS\n");
    assert_string_equal(file_contents(scratch_path("missed.txt")),
                        "a.c:4 f, 1 lines\n  if (rare)\n- untested();\n\n");
}

static const char names[] = "1\tkernel/events/a\t1:1\n2\tarch/b\t2:1\n3\tarch/c\t3:1\n"
                            "4\tarch/unreached\t4:1\n";
static const char reached[] = "amd-4 * 3\namd-4 x 1 2 3\nintel-s x 1 2\nintel-s y 1\n"
                              "amd-3 x 2 3\namd-3 y 2\n";

TEST(a_mutant_meets_the_checks_that_reach_it_and_then_a_whole_run)
{
    const char *drawn = awk("draw", "-v seed=1 -v count=9", names, reached);

    assert_int_equal(occurrences(drawn, "\n"), 3);
    assert_contains(drawn, "1\tkernel/events/a\t1:1\tamd-4 x\tintel-s x y\tamd-4 *\tintel-s *\n");
    assert_contains(drawn, "2\tarch/b\t2:1\tamd-4 x\tintel-s x\tamd-3 y\tamd-4 *\tintel-s *\n");
    assert_contains(drawn, "3\tarch/c\t3:1\tamd-4 *\n");
}

TEST(the_seed_decides_the_draw)
{
    char firsts[21] = "";

    for (int seed = 1; seed < (int)sizeof(firsts); seed++) {
        AUTO_FREE char *options = xasprintf("-v seed=%d -v count=1", seed);
        const char *drawn = awk("draw", options, names, reached);

        assert_string_equal(drawn, awk("draw", options, names, reached));
        firsts[seed - 1] = drawn[0];
    }
    assert_true(strchr(firsts, '1') && strchr(firsts, '2') && strchr(firsts, '3'));
}

TEST(a_survivor_is_observable_unless_labelled_otherwise)
{
    const char *score = awk("score", "", "a\tequivalent\twhy\nb\tequivalent\twhy\nc\trace\twhy\n",
                            "kernel\ta\t1:1\tfailed\nkernel\tb\t1:1\tsurvived\n"
                            "kernel\tc\t1:1\tsurvived\nkernel\td\t1:1\tskipped\n"
                            "kernel\te\t1:1\thung\n");

    assert_contains(score, "kernel: 2 of 5 caught (40%); of the 4 observable, 50%\n");
    assert_contains(score, "skipped unlabelled d at 1:1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_gap_that_a_rule_matches_is_unreachable),
        cmocka_unit_test(a_mutant_meets_the_checks_that_reach_it_and_then_a_whole_run),
        cmocka_unit_test(the_seed_decides_the_draw),
        cmocka_unit_test(a_survivor_is_observable_unless_labelled_otherwise),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
