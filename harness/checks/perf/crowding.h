/* For rules that ask for more counters than the PMU has. */
#pragma once

#include "harness/checks/perf/event.h"

/* How many are free for the trial's kind. Skips the trial if they are too few. */
int counters_or_skip(struct trial *trial);

/* A disabled group of the trial's kind, read as a group. */
struct perf_event *open_group_of(struct trial *trial, int size, struct target target);

/* Such a group, of which no two fit at once. */
struct perf_event *open_rival(struct trial *trial, struct target target);

/* Whether it is pinned, and has found no counter. */
bool is_in_error(const struct perf_event *event);

/* The length of a group's turn. */
int64_t rotation_ns(struct trial *trial);
