#include "harness/checks/perf/kinds.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "harness/checks/perf/program.h"
#include "harness/counter/perf_attr.h"
#include "harness/host/host.h"

#define FAULT_PAGES 256
#define FAULT_UNIT 16
#define WRITE_UNIT 4
#define MIN_PMU_UNIT 20000
#define MAX_PMU_UNIT 400000
/* As a period, this stays under the kernel's usual limit on the sample rate. */
#define PMU_UNIT_SECONDS 19e-6

static char *watched_page, *absent_pages;

static struct perf_event_attr plain_attr(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .exclude_callchain_kernel = true,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
}

struct perf_event_attr software_attr(uint64_t config)
{
    struct perf_event_attr attr = plain_attr();

    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = config;
    return attr;
}

struct perf_event_attr pmu_attr(const struct event_spec *what)
{
    const struct host_core *core = host_core_of(sched_getcpu());
    struct perf_event_attr attr = plain_attr();

    perf_attr_select(&attr, what, core ? core->perf_type : PERF_TYPE_RAW);
    return attr;
}

static void cause_instructions(int64_t count)
{
    loop_workload.run(count / workload_count(&loop_workload, QUANTITY_INSTRUCTIONS), NULL);
}

void cause_faults(int64_t count)
{
    for (; count > 0; count -= FAULT_PAGES) {
        int64_t pages = MIN(count, FAULT_PAGES);

        madvise(absent_pages, pages * PROGRAM_PAGE_STEP, MADV_DONTNEED);
        faults_workload.run(pages, absent_pages);
    }
}

const char *fault_pages(size_t *length)
{
    *length = FAULT_PAGES * PROGRAM_PAGE_STEP;
    return absent_pages;
}

volatile uint64_t *watched_word(unsigned index)
{
    return (uint64_t *)(watched_page + 8 * index);
}

/* After each hit the workload stores to an unwatched word, which makes QEMU forget the hit. */
void cause_writes(int64_t count)
{
    for (unsigned i = 0; i < WATCHED_WORDS; i++)
        memory_workload.run(count, (void *)watched_word(i));
}

/* The watched words lie where the program of program.h has them too. */
static void map_pages(void)
{
    void *wanted = (void *)PROGRAM_DATA; /* NOLINT(performance-no-int-to-ptr) */
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    void *pages = mmap(NULL, FAULT_PAGES * PROGRAM_PAGE_STEP, PROT_READ, flags, -1, 0);

    if (pages == MAP_FAILED)
        return;
    madvise(pages, FAULT_PAGES * PROGRAM_PAGE_STEP, MADV_NOHUGEPAGE);
    absent_pages = pages;
    if (mmap(wanted, 1, PROT_READ | PROT_WRITE, flags | MAP_POPULATE, -1, 0) == wanted)
        watched_page = wanted;
}

static int64_t choose_pmu_unit(void)
{
    double fastest = 1;

    for (int i = 0; i < 3; i++) {
        double start = monotonic_seconds();

        cause_instructions(MIN_PMU_UNIT);

        double seconds = monotonic_seconds() - start;
        fastest = MIN(fastest, MAX(seconds, 1e-9));
    }
    return MIN(((int64_t)(PMU_UNIT_SECONDS / fastest) + 1) * MIN_PMU_UNIT, MAX_PMU_UNIT);
}

/* Drops the kinds that do not open. */
static int open_keepers(void *argument)
{
    struct kind_list *kinds = argument;
    size_t kept = 0;

    for (size_t i = 0; i < kinds->count; i++) {
        struct event_kind kind = kinds->items[i];
        struct perf_event_attr attr = kind.attr;

        if (kind.bit == BREAKPOINT_KIND)
            attr.bp_addr = (uintptr_t)watched_word(0);
        kind.keeper = perf_attr_open(&attr, 0, -1, -1);
        if (kind.keeper >= 0)
            kinds->items[kept++] = kind;
    }
    kinds->count = kept;
    return 0;
}

/* A task that exits at once opens them, so that this one is left with no event of its own. */
static void keep_those_that_open(struct kind_list *kinds)
{
    static max_align_t stack[1024];
    pid_t child = clone(open_keepers, stack + ARRAY_SIZE(stack),
                        CLONE_VM | CLONE_FILES | CLONE_VFORK | SIGCHLD, kinds);

    if (child < 0)
        open_keepers(kinds);
    else
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

struct kind_list kinds_find(const struct check_context *context)
{
    struct kind_list kinds = {{{"", NO_KIND, software_attr(PERF_COUNT_SW_DUMMY), .keeper = -1}}, 1};
    struct perf_event_attr write = plain_attr();
    bool on_x86 = context->offers & NEEDS_X86;

    if (!absent_pages)
        map_pages();
    write.type = PERF_TYPE_BREAKPOINT;
    write.bp_type = HW_BREAKPOINT_W;
    write.bp_len = sizeof(uint64_t);
    if (absent_pages && context->offers & (NEEDS_SOFTWARE | NEEDS_EVERY_SOURCE))
        kinds.items[kinds.count++] = (struct event_kind){"page-faults",
                                                         FAULT_KIND,
                                                         software_attr(PERF_COUNT_SW_PAGE_FAULTS),
                                                         &faults_workload,
                                                         cause_faults,
                                                         FAULT_UNIT,
                                                         -1};
    if (on_x86 && watched_page && context->offers & (NEEDS_BREAKPOINTS | NEEDS_EVERY_SOURCE))
        kinds.items[kinds.count++] =
            (struct event_kind){"write-breakpoint", BREAKPOINT_KIND, write, &memory_workload,
                                cause_writes,       WRITE_UNIT,      -1};
    if (on_x86 && context->pmu)
        kinds.items[kinds.count++] = (struct event_kind){"instructions",
                                                         PMU_KIND,
                                                         pmu_attr(&context->subjects[0].what),
                                                         &loop_workload,
                                                         cause_instructions,
                                                         choose_pmu_unit(),
                                                         -1};
    keep_those_that_open(&kinds);
    return kinds;
}

void kinds_release(struct kind_list *kinds)
{
    for (size_t i = 0; i < kinds->count; i++) {
        if (kinds->items[i].keeper >= 0)
            close(kinds->items[i].keeper);
        kinds->items[i].keeper = -1;
    }
}

const struct check *kind_failed_dependency(const struct check_context *context,
                                           const struct event_kind *kind, bool sampled)
{
    static const struct {
        const char *check;
        unsigned kinds;
    } dependencies[] = {
        {"count.counters", PMU_KIND},       {"count.privilege", PMU_KIND},
        {"count.faults", PMU_KIND},         {"count.system-calls", PMU_KIND},
        {"count.interrupts", PMU_KIND},     {"count.other-process", PMU_KIND},
        {"count.other-cpu", PMU_KIND},      {"count.cpus", PMU_KIND},
        {"program.enable", PMU_KIND},       {"program.groups", PMU_KIND},
        {"overflow.periods", PMU_SAMPLED},  {"overflow.counters", PMU_SAMPLED},
        {"overflow.unbroken", PMU_SAMPLED}, {"overflow.overshoot", PMU_SAMPLED},
        {"overflow.address", PMU_SAMPLED},  {"overflow.restart", PMU_SAMPLED},
        {"overflow.pair", PMU_SAMPLED},     {"overflow.cpus", PMU_SAMPLED},
        {"perf.software", FAULT_KIND},      {"perf.breakpoints", BREAKPOINT_KIND},
    };
    const struct check *cause = NULL;

    for (size_t i = 0; !cause && i < ARRAY_SIZE(dependencies); i++) {
        if (dependencies[i].kinds & kind->bit && (sampled || !(dependencies[i].kinds & SAMPLED)))
            cause = failed_root(context, dependencies[i].check);
    }
    return cause;
}
