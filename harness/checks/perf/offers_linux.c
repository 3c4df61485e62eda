/* What CPUID promises, the kernel must offer. Other checks would only skip without it. */
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/host/cpu.h"
#include "harness/measure/kernel_log.h"

#define HAS_DEBUG_STORE (1U << 21)   /* leaf 1, EDX */
#define HAS_IBS (1U << 10)           /* leaf 0x80000001, ECX */
#define HAS_LBR_CALL_STACK (1U << 2) /* leaf 0x1c, EBX */
#define HAS_HLE (1U << 4)            /* leaf 7, EBX */
#define HAS_RTM (1U << 11)
#define ANY_THREAD_IS_DEPRECATED (1U << 15) /* leaf 0xa, EDX */

/* A container may hide it. */
static void require_sysfs(struct trial *trial)
{
    read_setting(trial, core_pmu_path(trial, "type"));
}

static void expect_file(struct trial *trial, const char *name)
{
    require_sysfs(trial);
    expect(trial, core_pmu_has(trial, name), "sysfs has no %s for this PMU", name);
}

static void branch_records_are_offered(struct trial *trial)
{
    bool intel = on_intel(trial);
    int since = intel ? SINCE_LINUX(5, 9) : SINCE_LINUX(6, 1);
    struct cpuid_leaf leaf = cpu_leaf(intel ? 0x1c : 0x80000022);

    if (!(trial->context->pmu->features & PMU_BRANCH_RECORDS))
        return;
    require_feature(trial, branch_attr(trial, 0, PERF_SAMPLE_BRANCH_ANY),
                    "the branch records that CPUID lists", since);
    expect_file(trial, "caps/branches");
    expect_equal(trial, read_setting(trial, core_pmu_path(trial, "caps/branches")),
                 intel ? 8 * (32 - __builtin_clz((leaf.eax & 0xff) | 1))
                       : (int)(leaf.ebx >> 4 & 0x3f),
                 "caps/branches, beside CPUID's depth");
    if (intel && leaf.ebx & HAS_LBR_CALL_STACK)
        require_feature(trial, branch_attr(trial, 0, PERF_SAMPLE_BRANCH_CALL_STACK),
                        "LBR call stacks", since);
}

/* From Skylake on. A hypervisor offers version 2, and the kernel has no more for unknown CPUs. */
static bool is_known_intel_core(struct trial *trial)
{
    const char *name = file_text(trial, "%s", core_pmu_path(trial, "caps/pmu_name"));

    if (!on_intel(trial) || trial->context->pmu->version < 4)
        return false;
    require_sysfs(trial);
    expect(trial, name && *name, "sysfs has no caps/pmu_name for this PMU");
    return strncmp(name, "generic", strlen("generic")) != 0;
}

static void pebs_is_offered(struct trial *trial)
{
    if (!is_known_intel_core(trial) || !(cpu_leaf(1).edx & HAS_DEBUG_STORE))
        return;
    expect_between(trial, read_setting(trial, core_pmu_path(trial, "caps/max_precise")),
                   trial->context->pmu->version >= 5 ? 3 : 2, 3,
                   "caps/max_precise, on a CPU with a debug store");
    expect_file(trial, "format/ldlat");
    if (trial->context->pmu->core != CORE_EFFICIENCY && trial->context->pmu->fixed_counters > 3) {
        expect_file(trial, "events/mem-loads");
        expect_file(trial, "events/mem-stores");
    }
}

static void intel_events_are_offered(struct trial *trial)
{
    const struct pmu *pmu = trial->context->pmu;

    if (!is_known_intel_core(trial))
        return;
    expect_file(trial, "format/offcore_rsp");
    expect_file(trial, "events/ref-cycles");
    expect_file(trial, "freeze_on_smi");
    if (!(pmu->counter_set & COUNTER_BIT(SLOTS_COUNTER)))
        return;
    expect_file(trial, "format/frontend");
    expect_file(trial, "events/slots");
    expect_file(trial, "events/topdown-be-bound");
    if (pmu->features & PMU_BRANCH_RECORDS)
        expect_file(trial, "events/topdown-heavy-ops");
}

static void ibs_is_offered(struct trial *trial)
{
    if (on_intel(trial) || !(cpu_leaf(0x80000001).ecx & HAS_IBS))
        return;
    require_sysfs(trial);
    expect(trial,
           access(PMU_FOLDER "/ibs_op", F_OK) == 0 && access(PMU_FOLDER "/ibs_fetch", F_OK) == 0,
           "CPUID lists IBS, and sysfs has no ibs_op or ibs_fetch");
}

/* Linux maps these on every x86 core that it knows by name. */
static void generic_events_are_offered(struct trial *trial)
{
    static const struct {
        const char *name;
        uint64_t config;
    } events[] = {
        {"L1-dcache-loads", PERF_COUNT_HW_CACHE_L1D},
        {"branch-loads", PERF_COUNT_HW_CACHE_BPU},
        {"branch-load-misses", PERF_COUNT_HW_CACHE_BPU | PERF_COUNT_HW_CACHE_RESULT_MISS << 16},
        {"dTLB-load-misses", PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_RESULT_MISS << 16},
    };

    if (on_intel(trial) ? !is_known_intel_core(trial) : trial->context->pmu->family < 0x17)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(events); i++)
        expect_open(trial, generic_attr(trial, PERF_TYPE_HW_CACHE, events[i].config), on_task(0),
                    NULL, 0, events[i].name);
    if (!kernel_owns_pmu())
        return;
    if (on_intel(trial) || (kernel_release() >= SINCE_LINUX(6, 12) &&
                            pmu_find_event(trial->context->pmu, "ls_not_halted_p0_cyc.p0_freq_cyc",
                                           &(struct event){0})))
        expect_open(trial, generic_attr(trial, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES),
                    on_task(0), NULL, 0, "ref-cycles");
}

/* No kind of event is tried unless it opens, so nothing else would tell of a refusal. */
static void events_open_together(struct trial *trial)
{
    for (int i = 0; i < 2; i++)
        open_event(trial, pmu_attr(&trial->context->subjects[0].what));
    for (uint64_t config = 0; config <= PERF_COUNT_SW_PAGE_FAULTS; config++)
        expect_open(trial, software_attr(config), on_task(0), NULL, 0, "a software event");
}

static void nothing_more_is_offered(struct trial *trial)
{
    bool has_tsx = cpu_leaf(7).ebx & (HAS_HLE | HAS_RTM), has_leaf_23 = cpu_leaf(0x23).eax;
    const char *umask = file_text(trial, "%s", core_pmu_path(trial, "format/umask"));

    require_sysfs(trial);
    expect_file_only_if(trial, "format/in_tx", has_tsx);
    expect_file_only_if(trial, "events/tx-start", has_tsx);
    /* Tools take a PMU that has one for an uncore. */
    expect_file_only_if(trial, "cpumask", false);
    expect_file_only_if(trial, "format/eq", has_leaf_23);
    expect(trial, has_leaf_23 || (umask && strcmp(umask, "config:8-15") == 0),
           "sysfs does not give the unit mask 8 bits");
    expect_file_only_if(trial, "events/slots", trial->context->pmu->fixed_counters > 2);
    if (kernel_release() >= SINCE_LINUX(5, 10))
        expect_file_only_if(trial, "format/any",
                            !(cpu_leaf(0xa).edx & ANY_THREAD_IS_DEPRECATED) ||
                                trial->context->pmu->version < 5);
}

/* Under a hypervisor, the scheduler's clock may be the hypervisor's own. */
static void time_stamps_are_offered(struct trial *trial)
{
    const char *source =
        file_text(trial, "/sys/devices/system/clocksource/clocksource0/current_clocksource");

    /* For its first second, it is named "tsc-early". */
    if (source && strncmp(source, "tsc", 3) == 0 && kernel_owns_pmu()) {
        const struct perf_event_mmap_page *page =
            open_mapped(trial, trial->kind.attr, on_task(0))->ring.page;

        expect(trial, page->cap_user_time && page->cap_user_time_zero,
               "the kernel keeps time by the TSC, and the user page does not say how to");
    }
}

RULES(run_offers, feature_not_offered, RULE("events", events_open_together, NO_KIND),
      RULE("branch-records", branch_records_are_offered, PMU_KIND),
      RULE("pebs", pebs_is_offered, PMU_KIND), RULE("ibs", ibs_is_offered, PMU_KIND),
      RULE("intel-events", intel_events_are_offered, PMU_KIND),
      RULE("cache-events", generic_events_are_offered, PMU_KIND),
      RULE("time-stamps", time_stamps_are_offered, PMU_KIND),
      RULE("nothing-more", nothing_more_is_offered, PMU_KIND, 0, &request_misjudged))

const struct check perf_offers = {
    .name = "perf.offers",
    .claim = "the kernel offers the branch records, precise sampling and events that the CPU has",
    .needs = NEEDS_PERF | NEEDS_PMU | NEEDS_X86,
    .run = run_offers,
};

static void run_boot_log(struct check_context *context)
{
    AUTO_KERNEL_LOG log = kernel_log_open();

    kernel_log_judge_boot(&log, context);
}

const struct check perf_boot_log = {
    .name = "perf.boot-log",
    .claim = "the kernel set up perf_event and the PMU without a warning",
    .needs = NEEDS_PERF_EVENT | NEEDS_PMU,
    .run = run_boot_log,
};
