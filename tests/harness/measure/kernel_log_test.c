#include <sys/socket.h>
#include <unistd.h>

#include "harness/measure/kernel_log.h"
#include "tests/harness/checks/fixture.h"

typedef void log_judge(struct kernel_log *log, struct check_context *context);

static const struct run *judge_by(log_judge *judge_log, struct kernel_log *log)
{
    static const struct check check = {.name = "test.log"};
    struct check_context context = {0};

    start_collecting(&context);
    announce_check(&context, &check);
    judge_log(log, &context);
    report_pass(&context, &(struct finding){.subject = "own"}, "the check's own result");
    return finish_collecting();
}

/* Like /dev/kmsg, the socket gives one message for each read. The list ends with NULL. */
static const struct run *judge_messages(log_judge *judge_log, int first,
                                        const char *const *messages)
{
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
    for (; *messages; messages++)
        dprintf(ends[1], "4,%d,5000,-;%s\n SUBSYSTEM=perf_event\n", first++, *messages);
    close(ends[1]);

    AUTO_KERNEL_LOG log = {.fd = ends[0]};
    return judge_by(judge_log, &log);
}

#define JUDGE(...) judge_messages(kernel_log_judge, 100, (const char *[]){__VA_ARGS__, NULL})
#define JUDGE_BOOT(first, ...)                                                                     \
    judge_messages(kernel_log_judge_boot, first,                                                   \
                   (const char *[]){"Linux version 6", __VA_ARGS__, NULL})

TEST(a_warning_about_perf_event_fails_the_check)
{
    const struct run *run =
        JUDGE("------------[ cut here ]------------",
              "WARNING: CPU: 0 PID: 9 at arch/x86/events/core.c:1520 f+0x9/0xb");

    assert_diagnosed(run, &kernel_warning);
    assert_contains(run->results.items[0].detail, "core.c:1520");
    assert_diagnosed(
        JUDGE("WARNING: CPU: 0 PID: 9 at lib/list_debug.c:29", " perf_release+0x1/0x2"),
        &kernel_warning);
    assert_diagnosed(
        JUDGE("unchecked MSR access error: WRMSR to 0x38d", " intel_pmu_enable_all+0x1"),
        &kernel_warning);
    assert_diagnosed(JUDGE("BUG perf_event (Not tainted): Poison overwritten"), &kernel_warning);
    assert_diagnosed(JUDGE("Uhhuh. NMI received for unknown reason 2d on CPU 0."), &kernel_warning);
}

TEST(other_messages_and_other_warnings_do_not)
{
    assert_healthy(JUDGE("perf: interrupt took too long (2503 > 2500), lowering "
                         "kernel.perf_event_max_sample_rate to 79750"));
    assert_healthy(JUDGE("WARNING: CPU: 1 PID: 7 at drivers/gpu/drm/drm_vblank.c:728",
                         "Modules linked in: perf_example", " ? perf_event_task_tick+0x1/0x2"));
    assert_healthy(JUDGE("Speculative Return Stack Overflow: WARNING: See srso.html",
                         "Initializing cgroup subsys perf_event"));
    assert_healthy(JUDGE("WARNING: CPU: 1 PID: 7 at mm/slub.c:1", "---[ end trace 0 ]---",
                         "calling  init_hw_perf_events+0x0/0x6f0"));
}

TEST(without_the_log_a_new_taint_fails_one_check)
{
    struct kernel_log log = {-1, scratch_file("tainted", "4097\n"), 1};

    assert_healthy(judge_by(kernel_log_judge, &log));
    scratch_file("tainted", "4609\n");
    assert_diagnosed(judge_by(kernel_log_judge, &log), &kernel_warning);
    assert_healthy(judge_by(kernel_log_judge, &log));
}

TEST(the_boot_is_judged_up_to_init_and_only_if_it_is_all_there)
{
    const char *warning = "WARNING: CPU: 0 PID: 1 at arch/x86/events/intel/core.c:6000";
    const char *init = "Run /init as init process";

    assert_diagnosed(JUDGE_BOOT(0, warning, init), &kernel_warning);
    assert_int_equal(JUDGE_BOOT(0, init, warning)->results.items[0].verdict, VERDICT_PASS);
    assert_int_equal(JUDGE_BOOT(7, init)->results.items[0].verdict, VERDICT_SKIP);
    assert_int_equal(JUDGE_BOOT(0, "no end")->results.items[0].verdict, VERDICT_SKIP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_warning_about_perf_event_fails_the_check),
        cmocka_unit_test(other_messages_and_other_warnings_do_not),
        cmocka_unit_test(the_boot_is_judged_up_to_init_and_only_if_it_is_all_there),
        cmocka_unit_test(without_the_log_a_new_taint_fails_one_check),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
