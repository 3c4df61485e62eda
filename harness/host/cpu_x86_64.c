#include "harness/host/cpu.h"

#include <libcpuid/libcpuid.h>

const char cpu_name_key[] = "model name";

static struct cpuid_leaf execute_cpuid(void *context, uint32_t leaf, uint32_t subleaf)
{
    uint32_t registers[4] = {leaf, 0, subleaf, 0};

    (void)context;
    cpu_exec_cpuid_ext(registers);
    return (struct cpuid_leaf){registers[0], registers[1], registers[2], registers[3]};
}

void cpu_describe_pmu(struct pmu *pmu)
{
    pmu_from_cpuid(pmu, execute_cpuid, NULL);
}

const char *cpu_hypervisor(void)
{
    return hypervisor_from_cpuid(execute_cpuid, NULL);
}

struct cpuid_leaf cpu_leaf(uint32_t leaf)
{
    uint32_t last = execute_cpuid(NULL, leaf & 0x80000000, 0).eax;

    return leaf <= last ? execute_cpuid(NULL, leaf, 0) : (struct cpuid_leaf){0};
}
