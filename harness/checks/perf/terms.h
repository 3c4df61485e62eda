/* Events as sysfs describes them, such as "event=0xcd,umask=0x1,ldlat=3". */
#pragma once

#include "harness/checks/perf/trial.h"

/* By their config in PERF_TYPE_HARDWARE. */
extern const char *const generic_event_names[PERF_COUNT_HW_REF_CPU_CYCLES + 1];

/* The trial's kind with those terms for its event, placed as the formats of this CPU's PMU say. */
struct perf_event_attr attr_from_terms(struct trial *trial, const char *terms);
