/* An overflow inside exit or exec queues a SIGTRAP that must then be dropped. */
#include <signal.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/tasks.h"

/* In instructions, from the task's last sleep. Its event is gone long before the last. */
#define FIRST_PERIOD 1000
#define LAST_PERIOD 100000000

/* Tasks share this memory until they execute. */
static volatile sig_atomic_t traps;

static void count_trap(int number)
{
    (void)number;
    traps++;
}

/* Moves a single overflow through the task's last system call. Without a program, it exits. */
static void sweep_overflow(struct trial *trial, const int *program)
{
    struct perf_event_attr attr = sampling_attr(trial, 0);
    int64_t dropped = 0;
    bool overflowed = true;

    attr.sigtrap = attr.remove_on_exec = true;
    attr.exclude_kernel = false;
    require_feature(trial, attr, "sigtrap", SINCE_LINUX(5, 13));
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = count_trap}, NULL);
    for (attr.sample_period = FIRST_PERIOD; overflowed && attr.sample_period < LAST_PERIOD;
         attr.sample_period += attr.sample_period / 8) {
        struct task *task = start_task(trial, NULL);
        struct perf_event *event = open_mapped(trial, attr, on_task(task->id));

        trial->setting =
            trial_text(trial, "a trap after %ld instructions", (long)attr.sample_period);
        traps = 0;
        control(event, PERF_EVENT_IOC_REFRESH, 1);
        if (program)
            task_exec(task, *program);
        else
            end_task(task);
        overflowed = count_records(event, PERF_RECORD_SAMPLE) > 0;
        expect_between(trial, traps, 0, overflowed, "traps");
        dropped += overflowed && !traps;
        close_event(event);
    }
    trial->setting = NULL;
    if (!dropped)
        trial_void(trial, "no overflow fell inside the system call");
}

/* Only the kernel's log can show that this went wrong. */
static void trap_is_pending_at_exit(struct trial *trial)
{
    sweep_overflow(trial, NULL);
}

/* The new program has no handler, so the trap would kill it. */
static void trap_is_pending_at_exec(struct trial *trial)
{
    int program = make_program(trial, 1, 1, 1);

    sweep_overflow(trial, &program);
}

RULES(run_late_traps, late_trap_delivered, RULE("exit", trap_is_pending_at_exit, PMU_SAMPLED),
      RULE("exec", trap_is_pending_at_exec, PMU_SAMPLED))

/* Many kernels in use fail this, and the warning taints them. */
const struct check perf_late_traps = {
    .name = "perf.late-traps",
    .claim = "a SIGTRAP that is pending at exit or exec is dropped, with no warning and no death",
    .needs = NEEDS_PERF | NEEDS_PMU | NEEDS_X86 | NEEDS_KERNEL | NEEDS_STRESS | NEEDS_THOROUGH,
    .depends = {"perf.signals", "perf.exec"},
    .run = run_late_traps,
};
