/*
 * What a kernel may refuse, and whether its reason holds. A defect that makes a valid request fail
 * would otherwise hide as a skip.
 */
#pragma once

#include "harness/checks/perf/trial.h"

/* The release that brought a feature. */
#define SINCE_LINUX(major, minor) ((major)*1000 + (minor))
/* For a feature that a configuration or a policy can leave out of any release. */
#define IF_CONFIGURED INT32_MAX

/* As SINCE_LINUX gives it; 0 if it is not known. */
int kernel_release(void);

/* Whether the kernel accepts the attributes for this task. */
bool kernel_accepts(struct trial *trial, struct perf_event_attr attr);

/* The same, but breaks the trial if a kernel that has the feature refuses it. */
bool kernel_offers(struct trial *trial, struct perf_event_attr attr, const char *feature,
                   int since);

/* Skips the trial unless the kernel offers it. */
void require_feature(struct trial *trial, struct perf_event_attr attr, const char *feature,
                     int since);

/* Whether a policy, a limit or another user can explain that error of a valid call. */
bool could_be_withheld(int error);

/* Whether this is root, and no other session has a process, as in pmucheck's own guests. */
bool machine_is_ours(void);

bool is_emulated(void);

/* Whether it is ours, emulated and has no watchdog, so that nothing disturbs a trial. */
bool machine_is_exact(void);

/* Whether no hypervisor stands between the kernel and the PMU, be that silicon or a model. */
bool kernel_owns_pmu(void);
