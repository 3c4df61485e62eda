/* The processor that this thread is running on. Each architecture has a file of its own. */
#pragma once

#include "drivers/driver.h"

void cpu_describe_pmu(struct pmu *pmu);

/* The hypervisor's name, which is "QEMU" only for its emulation. NULL if none shows itself. */
const char *cpu_hypervisor(void);

/* All zero for a leaf that it lacks, and on POWER. */
struct cpuid_leaf cpu_leaf(uint32_t leaf);

/* The line of /proc/cpuinfo that names the processor. */
extern const char cpu_name_key[];
