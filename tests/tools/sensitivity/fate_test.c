#include "tools/sensitivity/fate.h"

#include "tests/support/testing.h"

struct verdict_row {
    const char *check, *verdict, *diagnosis;
};

#define RUN(...) make_run((const struct verdict_row[]){__VA_ARGS__, {0}})

static struct run *make_run(const struct verdict_row *rows)
{
    struct run *run = run_new();

    for (; rows->check; rows++) {
        json_auto_t *result = json_pack("{s:s, s:s, s:s, s:s?}", "check", rows->check, "subject",
                                        "", "verdict", rows->verdict, "diagnosis", rows->diagnosis);

        assert_ok(run_add_result(run, result));
    }
    return run;
}

/* Frees the mutated run. */
static const char *fate_beside_healthy(struct run *mutated)
{
    struct run *healthy = RUN({"a.known", "fail", "count-too-low"}, {"a.sound", "pass", NULL});
    enum fate_kind kind = fate_of(healthy, mutated).kind;

    run_free(healthy);
    run_free(mutated);
    return fate_name(kind);
}

TEST(a_failure_that_the_healthy_run_had_catches_nothing)
{
    assert_string_equal(
        fate_beside_healthy(RUN({"a.known", "fail", "count-too-low"}, {"a.sound", "pass", NULL})),
        "survived");
    assert_string_equal(fate_beside_healthy(RUN({"a.known", "fail", "count-too-high"})), "failed");
}

TEST(a_skip_is_not_a_catch)
{
    assert_string_equal(
        fate_beside_healthy(RUN({"a.known", "fail", "count-too-low"}, {"a.sound", "skip", NULL})),
        "skipped");
}

TEST(crashes_and_hangs_are_told_apart)
{
    assert_string_equal(fate_beside_healthy(RUN({"a.sound", "fail", "count-too-low"})), "failed");
    assert_string_equal(fate_beside_healthy(RUN({"a.sound", "fail", "guest-crashed"})), "crashed");
    assert_string_equal(fate_beside_healthy(RUN({"a.sound", "fail", "hang"})), "hung");
    assert_string_equal(fate_beside_healthy(RUN({"run.start", "fail", "hang"})), "no-boot");
}

static const char *fate_after_error(const char *message)
{
    struct run *mutated = run_new();

    json_object_set_new(mutated->facts, "started", json_false());
    run_set_error(mutated, message);
    return fate_beside_healthy(mutated);
}

TEST(only_the_guests_own_errors_catch_a_mutant)
{
    assert_string_equal(fate_after_error("the guest did not boot: it panicked"), "no-boot");
    assert_string_equal(fate_after_error("unexpected exception 6 at 0x1000a82"), "no-boot");
    assert_string_not_equal(fate_after_error("cannot read the kernel vmlinux"), "no-boot");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_that_the_healthy_run_had_catches_nothing),
        cmocka_unit_test(a_skip_is_not_a_catch),
        cmocka_unit_test(crashes_and_hangs_are_told_apart),
        cmocka_unit_test(only_the_guests_own_errors_catch_a_mutant),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
