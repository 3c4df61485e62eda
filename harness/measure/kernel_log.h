/* Watching Linux's log and taint flags for what a check provokes. */
#pragma once

#include "harness/measure/check.h"

struct kernel_log {
    int fd; /* /dev/kmsg, after what has been seen; negative without permission */
    const char *taint_path;
    int taint;
};

#define AUTO_KERNEL_LOG CLEANUP(kernel_log_close) struct kernel_log

/* What the log holds already is passed over. */
struct kernel_log kernel_log_open(void);
void kernel_log_close(struct kernel_log *log);

/*
 * Fails the context's check if, since the last call, the kernel has warned about perf_event or this
 * program. Where the log cannot be read, any new taint from a warning or a lock-up does.
 */
void kernel_log_judge(struct kernel_log *log, struct check_context *context);

/* Judges the messages from before init started, in the same way, and reports one result. */
void kernel_log_judge_boot(struct kernel_log *log, struct check_context *context);
