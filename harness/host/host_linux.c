/* What perf_event offers. */
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness/host/cpu.h"
#include "harness/host/kernel_file.h"
#include "harness/host/obstacle.h"

#define NO_SUCH_PMU (-1)

/* Returns 0 or the errno. */
static int try_event(struct perf_event_attr attributes, pid_t pid, int cpu)
{
    attributes.size = sizeof(attributes);
    attributes.disabled = 1;

    int descriptor = (int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, 0);
    if (descriptor < 0)
        return errno;
    close(descriptor);
    return 0;
}

static int try_user_event(struct perf_event_attr attributes)
{
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    return try_event(attributes, 0, -1);
}

static int registered_type(enum core_type core)
{
    AUTO_FREE char *path = xasprintf("/sys/bus/event_source/devices/%s/type", core_type_name(core));
    int type = kernel_file_number(path, NO_SUCH_PMU);

    if (type != NO_SUCH_PMU || core == CORE_ANY)
        return type;
    /* Older kernels have one PMU for all Atom cores, or know no core types at all. */
    return registered_type(core == CORE_LOW_POWER ? CORE_EFFICIENCY : CORE_ANY);
}

/* Returns 0 if the event of any quantity opens, or else the last errno. */
static int try_core(const struct host_core *core)
{
    int error = ENOENT;

    for (enum quantity quantity = 0; quantity < QUANTITY_COUNT && error; quantity++) {
        struct quantity_event found;

        if (pmu_quantity_event(&core->pmu, quantity, &found))
            error = try_user_event(
                (struct perf_event_attr){.type = core->perf_type, .config = found.event.config});
    }
    return error;
}

static void probe_hardware(struct host *host, struct access_facts *facts)
{
    for (size_t i = 0; i < host->core_count; i++) {
        struct host_core *core = &host->cores[i];
        int type = registered_type(core->pmu.core);

        core->perf_type = type == NO_SUCH_PMU ? PERF_TYPE_RAW : type;
        facts->kernel_has_pmu |= type != NO_SUCH_PMU;
        facts->hardware_errno = try_core(core);
        core->usable = facts->hardware_errno == 0;
        host->has_pmu |= core->usable;
    }
}

static void probe_permissions(struct host *host, struct access_facts *facts)
{
    static uint64_t watched;
    const struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
    };

    facts->software_errno = try_user_event(clock);
    host->perf_event_works = facts->software_errno == 0;
    host->may_count_kernel = try_event(clock, 0, -1) == 0;
    host->may_count_cpus = try_event(clock, -1, MAX(sched_getcpu(), 0)) == 0;
    host->has_breakpoints = try_user_event((struct perf_event_attr){
                                .type = PERF_TYPE_BREAKPOINT,
                                .bp_type = HW_BREAKPOINT_W,
                                .bp_addr = (uintptr_t)&watched,
                                .bp_len = sizeof(watched),
                            }) == 0;
}

static const char *what_root_adds(const struct host *host)
{
    if (host->obstacle == OBSTACLE_PARANOID)
        return "any use of perf_event";
    if (!host->perf_event_works || host->may_count_cpus)
        return NULL;
    if (host->may_count_kernel)
        return "counting whole CPUs";
    return "counts and samples in the kernel, kernel frames in callchains, and counting whole CPUs";
}

void host_probe_system(struct host *host)
{
    host->interface = "perf_event";
    host->cpu_name = kernel_file_field("/proc/cpuinfo", cpu_name_key);
    host->microcode = kernel_file_field("/proc/cpuinfo", "microcode");
    host->paranoid = kernel_file_number("/proc/sys/kernel/perf_event_paranoid", PARANOID_UNKNOWN);
    host->watchdog = kernel_file_number("/proc/sys/kernel/nmi_watchdog", 0) != 0;

    struct access_facts facts = {
        .paranoid = host->paranoid,
        .seccomp = prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER,
        .pmu = &host->cores[0].pmu,
        .hypervisor = host->hypervisor,
    };
    probe_permissions(host, &facts);
    probe_hardware(host, &facts);
    /* To refuse only the clock is a defect, which the perf.* checks must get to see. */
    host->perf_event_works |= host->has_pmu;
    if (!host->has_pmu) {
        struct explanation explanation = explain_missing_pmu(&facts);

        host->obstacle = explanation.obstacle;
        host->reason = explanation.reason;
        host->advice = explanation.advice;
    }
    host->root_adds = what_root_adds(host);
}
