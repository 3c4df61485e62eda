/* Rules about tasks that take turns on a CPU, which perf.first-event tries again. */
#pragma once

#include "harness/checks/perf/trial.h"

/* Each does nothing where the CPU lacks the feature. */
void cpu_records_end_with_their_task(struct trial *trial);
void batches_keep_their_task(struct trial *trial);
