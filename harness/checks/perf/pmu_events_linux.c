/* How the x86 drivers encode events: generic ones, those of sysfs, the filters, and AMD's pairs. */
#include <ctype.h>
#include <stdlib.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/tasks.h"
#include "harness/checks/perf/terms.h"

#define ITERATIONS 4000
#define CACHE(cache, operation, result)                                                            \
    (PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 |                       \
     PERF_COUNT_HW_CACHE_RESULT_##result << 16)

static int64_t count_workload(const struct perf_event *event, const struct workload *workload)
{
    void *memory = workload_prepare(workload, ITERATIONS);

    control(event, PERF_EVENT_IOC_RESET, 0);
    enable(event);
    workload->run(ITERATIONS, memory);
    disable(event);
    return read_count(event);
}

/* Bounds are in hundredths of an event for each iteration, and wide enough for any vendor. */
static const struct generic_case {
    const char *name;
    uint32_t type;
    uint64_t config;
    const struct workload *workload;
    int64_t min, max;
} generic_cases[] = {
    {"L1-dcache-loads", PERF_TYPE_HW_CACHE, CACHE(L1D, READ, ACCESS), &memory_workload, 290, 1200},
    {"L1-dcache-loads", PERF_TYPE_HW_CACHE, CACHE(L1D, READ, ACCESS), &loop_workload, 0, 50},
    {"L1-dcache-stores", PERF_TYPE_HW_CACHE, CACHE(L1D, WRITE, ACCESS), &memory_workload, 190, 280},
    {"L1-dcache-load-misses", PERF_TYPE_HW_CACHE, CACHE(L1D, READ, MISS), &chase_workload, 50, 600},
    {"L1-dcache-load-misses", PERF_TYPE_HW_CACHE, CACHE(L1D, READ, MISS), &memory_workload, 0, 20},
    {"dTLB-load-misses", PERF_TYPE_HW_CACHE, CACHE(DTLB, READ, MISS), &memory_workload, 0, 20},
    {"iTLB-load-misses", PERF_TYPE_HW_CACHE, CACHE(ITLB, READ, MISS), &loop_workload, 0, 20},
    {"branch-loads", PERF_TYPE_HW_CACHE, CACHE(BPU, READ, ACCESS), &loop_workload, 100, 120},
    {"branch-load-misses", PERF_TYPE_HW_CACHE, CACHE(BPU, READ, MISS), &mispredict_workload, 30,
     90},
    {"branch-load-misses", PERF_TYPE_HW_CACHE, CACHE(BPU, READ, MISS), &loop_workload, 0, 10},
#ifdef __x86_64__
    /* On Intel this needs an off-core register, which a hypervisor may only seem to have. */
    {"LLC-loads", PERF_TYPE_HW_CACHE, CACHE(LL, READ, ACCESS), &flushed_workload, 20, 600},
#endif
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, &loop_workload, 0, 50},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, &memory_workload, 0, 20},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, &dependent_workload, 200,
     200000},
};

/* The kernel may lack any of them. */
static void generic_events_respond(struct trial *trial)
{
    for (const struct generic_case *each = generic_cases;
         each < generic_cases + ARRAY_SIZE(generic_cases); each++) {
        struct perf_event *event =
            try_open(trial, generic_attr(trial, each->type, each->config), on_task(0), NULL);

        if (!event)
            continue;
        expect_usually(trial, count_workload(event, each->workload), ITERATIONS * each->min / 100,
                       ITERATIONS * each->max / 100, "%s over %d iterations of '%s'", each->name,
                       ITERATIONS, each->workload->name);
        close_event(event);
    }
    if (!trial->expectations)
        trial_skip(trial, "the kernel has no generic cache events for this CPU");
}

/* The upper half of config may name the PMU on any machine. */
static void generic_event_can_name_its_pmu(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.config = (uint64_t)attr.type << 32 | PERF_COUNT_HW_INSTRUCTIONS;
    attr.type = PERF_TYPE_HARDWARE;
    require_feature(trial, attr, "a PMU's type in config", SINCE_LINUX(5, 13));

    struct perf_event *event = open_event(trial, attr);
    count_work(event, 1);
    expect_work(trial, read_count(event), 1, "generic instructions of the PMU named in config");
}

static void sysfs_describes_the_events(struct trial *trial)
{
    expect_equal(trial, read_setting(trial, core_pmu_path(trial, "type")), trial->kind.attr.type,
                 "the PMU's type in sysfs");
    expect_equal(trial, attr_from_terms(trial, "event=0xc0,umask=0x21,edge,inv,cmask=0x83").config,
                 0x838421c0, "an event with every modifier, encoded by the formats in sysfs");
    for (uint64_t config = 0; config <= PERF_COUNT_HW_BRANCH_MISSES; config++) {
        const char *terms =
            file_text(trial, "%s/%s", core_pmu_path(trial, "events"), generic_event_names[config]);
        struct perf_event_attr attr = generic_attr(trial, PERF_TYPE_HARDWARE, config);

        expect_equal(trial, terms != NULL, kernel_accepts(trial, attr),
                     "whether sysfs lists %s, beside whether it opens",
                     generic_event_names[config]);
        if (!terms)
            continue;

        struct perf_event *generic = open_event(trial, attr);
        attr = attr_from_terms(trial, terms);
        expect_equal(trial, attr.config & 0xffff0000, 0, "the modifiers in '%s'", terms);

        struct perf_event *listed = open_member(generic, attr);
        int64_t count =
            count_workload(generic, config / 2 == 1 ? &chase_workload : &mispredict_workload);
        expect_usually(trial, read_count(listed), count - count / 8 - 50, count + count / 8 + 50,
                       "'%s', beside the generic event %s", terms, generic_event_names[config]);
        close_event(listed);
        close_event(generic);
    }
}

/* The enable, interrupt and mode bits of the selector are the kernel's to set. */
static void config_cannot_lift_the_filters(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;
    struct perf_event *plain = open_event(trial, attr);

    attr.config |= 1 << 16 | 1 << 17 | 1 << 20 | 1 << 22;

    struct perf_event *forged = try_member(plain, attr);
    enable(plain);
    workload_run(&syscalls_workload, 200);
    disable(plain);
    expect(trial, !forged || read_count(forged) < 2 * read_count(plain),
           "a raw event with the selector's OS bit counts the kernel, despite exclude_kernel");
}

static int64_t count_excluding(struct trial *trial, bool host, bool guest)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.exclude_host = host;
    attr.exclude_guest = guest;

    struct perf_event *event = open_event(trial, attr);
    count_work(event, 1);

    int64_t count = read_count(event);
    close_event(event);
    return count;
}

/* AMD's GuestOnly bit does nothing while SVM is off, so exclude_host alone is tried on Intel. */
static void host_and_guest_are_excluded(struct trial *trial)
{
    const struct pmu *pmu = trial->context->pmu;

    expect_work(trial, count_excluding(trial, false, true), 1, "with exclude_guest");
    if (on_intel(trial) && !(pmu->features & PMU_GLOBAL_CONTROL))
        return;
    expect_equal(trial, count_excluding(trial, true, true), 0,
                 "with exclude_host and exclude_guest");
    if (on_intel(trial))
        expect_equal(trial, count_excluding(trial, true, false), 0, "with exclude_host");
    expect_work(trial, count_excluding(trial, false, false), 1, "the next event on that counter");
}

/* On Intel, the first event takes the fixed counter, which has control bits of its own. */
static void exclusions_hold_on_each_counter(struct trial *trial)
{
    host_and_guest_are_excluded(trial);
    enable(open_event(trial, trial->kind.attr));
    host_and_guest_are_excluded(trial);
}

/* The line starts with "PMI:", and has a column for each online CPU. */
static int64_t count_pmis(void)
{
    FILE *file = fopen("/proc/interrupts", "re");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    int64_t sum = -1;

    while (file && sum < 0 && getline(&line, &capacity, file) > 0) {
        char *next = strstr(line, "PMI:");

        if (!next)
            continue;
        sum = 0;
        for (next += 4; isdigit(next[strspn(next, " ")]);)
            sum += strtoll(next, &next, 10);
    }
    if (file)
        fclose(file);
    return sum;
}

static void interrupts_are_tallied(struct trial *trial)
{
    struct perf_event *event = open_mapped(trial, sampling_attr(trial, 0), on_task(0));
    int64_t before = count_pmis();

    if (before < 0)
        trial_skip(trial, "/proc/interrupts has no line for PMIs");
    take_samples(event, 3);
    expect_samples(event, 3, "for three periods");
    expect_between(trial, count_pmis() - before, 3, INT64_MAX,
                   "PMIs in /proc/interrupts, at least");
}

RULES(run_events, generic_event_mismatch, RULE("generic", generic_events_respond, PMU_KIND),
      RULE("named-pmu", generic_event_can_name_its_pmu, PMU_KIND),
      RULE("sysfs", sysfs_describes_the_events, PMU_KIND),
      RULE("raw-bits", config_cannot_lift_the_filters, PMU_KIND, 0, &privilege_filter_ignored),
      RULE("host-and-guest", exclusions_hold_on_each_counter, PMU_KIND, 0,
           &privilege_filter_ignored),
      RULE("tally", interrupts_are_tallied, PMU_SAMPLED, 0, &request_misjudged))

const struct check perf_events = {
    .name = "perf.events",
    .claim = "generic cache events and those of sysfs count what they name, and filters hold",
    .needs = NEEDS_PERF | NEEDS_PMU | NEEDS_X86,
    .depends = {"count.generic", "count.memory", "count.cache-misses", "count.branch-misses",
                "count.branches", "perf.control"},
    .run = run_events,
};

/* AMD's event 03 can count more than 15 a cycle, so it takes the next counter for the Merge event.
 */
#define FLOPS_EVENT 0x03

static struct perf_event_attr pair_attr(struct trial *trial)
{
    struct event_spec flops;

    if (strcmp(trial->context->pmu->driver_name, "amd") != 0 ||
        !find_quantity(trial->context, QUANTITY_FLOATING_POINT, &flops, NULL) ||
        (flops.event.config & 0xf000000ff) != FLOPS_EVENT)
        trial_skip(trial, "only AMD's Zen has events that take two counters");
    return pmu_attr(&flops);
}

static void pair_takes_two_counters(struct trial *trial)
{
    struct perf_event_attr pair = pair_attr(trial);
    unsigned counters = trial->context->pmu->counters;
    bool all_are_free = free_counters(&trial->kind) == (int)counters;

    for (unsigned pairs = 1; pairs <= counters / 2; pairs++) {
        struct perf_event *leader = open_event(trial, pair);
        unsigned singles = 0;

        for (unsigned i = 1; i < pairs; i++)
            open_member(leader, pair);
        while (singles < counters && try_member(leader, trial->kind.attr))
            singles++;
        expect_equal(trial, singles, counters - 2 * pairs, "other members beside %u pairs", pairs);
        if (all_are_free)
            expect_usually(trial, count_workload(leader, &float_workload), 4L * ITERATIONS,
                           4L * ITERATIONS, "additions, with %u pairs in a full group", pairs);
    }
}

/* Sixteen operations in one instruction. */
static void multiply_and_add(int64_t times)
{
#ifdef __x86_64__
    __asm__ volatile("vzeroall\n"
                     "1: vfmadd231ps %%ymm0, %%ymm1, %%ymm2\n"
                     "dec %0\n"
                     "jnz 1b\n"
                     "vzeroupper"
                     : "+r"(times)
                     :
                     : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
#else
    (void)times;
#endif
}

/* The pair is opened at each place among its neighbours, and they after it has gone. */
static void pair_counts_large_steps(struct trial *trial)
{
    struct perf_event_attr pair = pair_attr(trial);
    int before = free_counters(&trial->kind);

#ifdef __x86_64__
    if (!__builtin_cpu_supports("fma"))
        trial_skip(trial, "the CPU has no fused multiply-add");
#endif
    if (before < 5)
        trial_skip(trial, "%d counters are free", before);
    /* Zen 1 to 5 all have single-precision multiply-adds in this bit of the unit mask. */
    pair.config = FLOPS_EVENT | 0x08 << 8;
    for (int place = 0; place < 3; place++) {
        struct perf_event *events[3];

        for (int i = 0; i < 3; i++) {
            events[i] = open_event(trial, i == place ? pair : trial->kind.attr);
            enable(events[i]);
        }
        multiply_and_add(100);
        sleep_ns(20000);
        multiply_and_add(100);
        expect_usually(trial, read_count(events[place]), 3200, 3200,
                       "operations of 200 multiply-adds of 8 numbers, as event %d", place);
        close_event(events[place]);
        for (int i = 0; i < 3; i++) {
            if (i == place)
                continue;
            control(events[i], PERF_EVENT_IOC_RESET, 0);
            work(trial, 1);
            expect_work(trial, read_count(events[i]), 1, "an event that was beside a pair");
            close_event(events[i]);
        }
    }

    /* Groups of pairs that do not fit make the kernel undo its count of pairs. */
    struct perf_event *leaders[2];
    for (int i = 0; i < 2; i++) {
        leaders[i] = open_event(trial, pair);
        open_member(leaders[i], pair);
        enable(leaders[i]);
    }
    disable(leaders[0]);
    disable(leaders[1]);
    expect_usually(trial, free_counters(&trial->kind), before, GROUP_LIMIT,
                   "free counters, once the pairs have gone");
}

RULES(run_merge, counter_pair_wrong, RULE("placement", pair_takes_two_counters, PMU_KIND),
      RULE("large-steps", pair_counts_large_steps, PMU_KIND))

const struct check perf_merge = {
    .name = "perf.merge",
    .claim = "an AMD event that needs the Merge event takes two counters, and counts 16 at a time",
    .needs = NEEDS_PERF | NEEDS_PMU | NEEDS_X86,
    .depends = {"count.floating-point", "perf.schedule"},
    .run = run_merge,
};
