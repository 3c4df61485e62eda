#include "harness/host/cpu.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "harness/host/kernel_file.h"

const char cpu_name_key[] = "cpu";

void cpu_describe_pmu(struct pmu *pmu)
{
    unsigned long pvr;

    /* The instruction is privileged, and Linux emulates it. */
    __asm__ volatile("mfpvr %0" : "=r"(pvr));
    pmu_from_pvr(pmu, (uint32_t)pvr);
}

static bool cpuinfo_holds(const char *key, const char *part)
{
    AUTO_FREE char *value = kernel_file_field("/proc/cpuinfo", key);

    return value && strstr(value, part);
}

const char *cpu_hypervisor(void)
{
    if (!cpuinfo_holds("platform", "pSeries"))
        return NULL;
    if (!cpuinfo_holds("model", "qemu"))
        return "PowerVM";
    return access("/sys/firmware/devicetree/base/hypervisor", F_OK) == 0 ? "KVM" : "QEMU";
}

struct cpuid_leaf cpu_leaf(uint32_t leaf)
{
    (void)leaf;
    return (struct cpuid_leaf){0};
}
