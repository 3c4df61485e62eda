/* A run of the suite on this machine. */
#pragma once

#include <sched.h>

#include "base/error.h"
#include "harness/measure/kernel_log.h"
#include "harness/run/suite.h"

struct session {
    struct suite suite;
    /* The caller sets the sink, the options, and the needs that options meet. */
    struct check_context context;
    const char *source;    /* "auto", "pmu", "breakpoint" or "software" */
    const cpu_set_t *cpus; /* run everything on each; NULL for one CPU of each core type */
    /* Optional: the log, if it was opened before the machine was probed. */
    struct kernel_log *log;
    /* Optional: gives a back end to use in place of the system's. */
    const struct counter_backend *(*wrap_backend)(void *context,
                                                  const struct counter_backend *inner);
    void *wrap_context;
};

/* Writes the whole result stream to the sink. */
MUST_CHECK struct error *session_run(const struct session *session);

/* Add the subjects of that source which open here, and the needs that they meet. */
void context_use_breakpoints(struct check_context *context);
void context_use_software(struct check_context *context);
