/* Reading counts and times from the user page, with no system call. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/stopwatch.h"
#include "harness/checks/perf/user_page.h"
#include "harness/host/host.h"

#ifdef __x86_64__
#include <x86intrin.h>

static uint64_t read_counter(uint32_t index)
{
    _mm_lfence();
    return __rdpmc((int)index);
}

static uint64_t read_cycles(void)
{
    _mm_lfence();
    return __rdtsc();
}
#else
/* Other architectures set none of the capabilities that lead here. */
static uint64_t read_counter(uint32_t index)
{
    return index;
}

static uint64_t read_cycles(void)
{
    return 0;
}
#endif

struct page_reading read_user_page(const struct perf_event *event)
{
    const volatile struct perf_event_mmap_page *page = event->ring.page;
    struct page_reading reading;

    do {
        reading = (struct page_reading){.lock = page->lock};
        reading.index = page->index;
        reading.count = page->offset;
        reading.enabled = (int64_t)page->time_enabled;
        reading.running = (int64_t)page->time_running;
        if (page->cap_user_rdpmc && reading.index) {
            unsigned unused = 64 - page->pmc_width;

            reading.count += (int64_t)(read_counter(reading.index - 1) << unused) >> unused;
        }
        if (page->cap_user_time) {
            uint64_t ns = (unsigned __int128)read_cycles() * page->time_mult >> page->time_shift;

            reading.age = (int64_t)(page->time_offset + ns);
            reading.now = page->cap_user_time_zero ? page->time_zero + ns : 0;
        }
    } while (page->lock != reading.lock);
    return reading;
}

struct perf_event *open_for_rdpmc(struct trial *trial, struct perf_event_attr attr)
{
    struct perf_event *event = open_mapped(trial, attr, on_task(0));

    if (!event->ring.page->cap_user_rdpmc && !read_setting(trial, core_pmu_path(trial, "rdpmc")))
        trial_skip(trial, "rdpmc is turned off in sysfs");
    expect(trial, event->ring.page->cap_user_rdpmc,
           "cap_user_rdpmc is clear, though sysfs allows it");
    return event;
}

static void expect_page_count(const struct perf_event *event, int64_t units, bool counting,
                              const char *when)
{
    struct page_reading reading = read_user_page(event);

    expect_equal(event->trial, reading.index != 0, counting, "whether there is an index %s", when);
    expect_equal(event->trial, reading.lock % 2, 0, "the lock, modulo 2, %s", when);
    expect_work(event->trial, reading.count, units, "the user page's count %s", when);
}

static void follow_operations(struct trial *trial, struct perf_event_attr attr)
{
    struct task *neighbour = start_task(trial, NULL);
    struct perf_event *event = open_for_rdpmc(trial, attr);
    uint32_t lock = event->ring.page->lock;

    enable(open_on(trial, trial->kind.attr, on_task(neighbour->id)));
    expect_page_count(event, 0, false, "at first");
    enable(event);
    work(trial, 2);
    expect_page_count(event, 2, true, "after ENABLE");
    expect(trial, event->ring.page->lock != lock, "the lock did not change with the index");
    task_work(trial, neighbour, 3);
    work(trial, 1);
    expect_page_count(event, 3, true, "after another task had the counter");
    control(event, PERF_EVENT_IOC_RESET, 0);
    work(trial, 1);
    /* perf.rdpmc-reset judges the bits above the counter's width. */
    expect_work(trial, read_user_page(event).count & INT32_MAX, 1,
                "the low bits of the user page's count after RESET");
    disable(event);
    work(trial, 1);
    expect_page_count(event, 1, false, "after DISABLE");
    expect_equal(trial, read_user_page(event).count, read_count(event), "the count, beside read's");
    control(event, PERF_EVENT_IOC_RESET, 0);
    expect_equal(trial, read_user_page(event).count, 0, "the count after DISABLE and RESET");
}

static void rdpmc_follows_operations(struct trial *trial)
{
    follow_operations(trial, trial->kind.attr);
}

static void rdpmc_follows_overflows(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.sample_period = trial->kind.unit * 3 / 4;
    follow_operations(trial, attr);
}

static void mapping_shows_a_running_event(struct trial *trial)
{
    struct perf_event *event = open_event(trial, trial->kind.attr);
    struct stopwatch watch = start_stopwatch(trial);

    enable(event);
    spend_inside(&watch, NULL);
    disable(event);
    map_ring(event, 0);
    expect_equal(trial, read_user_page(event).count, read_count(event), "the count, once mapped");
    expect_equal(trial, read_user_page(event).enabled, read_event(event).enabled,
                 "time_enabled, once mapped");
    expect_equal(trial, read_user_page(event).running, read_event(event).running,
                 "time_running, once mapped");
}

static void expect_times_in_page(struct trial *trial, struct perf_event_attr attr)
{
    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    struct stopwatch watch = start_stopwatch(trial);

    enable(event);
    spend_inside(&watch, NULL);
    sleep_ns(SLICE_NS);
    watch.outside += SLICE_NS / 2;

    struct page_reading page = read_user_page(event);
    expect_times(&watch, &(struct reading){.enabled = page.enabled, .running = page.running},
                 "in the user page, after a switch");
    if (attr.type == PERF_TYPE_SOFTWARE)
        expect_equal(trial, page.index, 0, "the index of a software event");
    spend_inside(&watch, NULL);
    page = read_user_page(event);
    if (event->ring.page->cap_user_time)
        expect_time(&watch, page.enabled + page.age, "time_enabled", "advanced by the TSC");
    close_event(event);
}

static void page_holds_times(struct trial *trial)
{
    expect_times_in_page(trial, trial->kind.attr);
    if (trial->kind.bit == FAULT_KIND) {
        expect_times_in_page(trial, software_attr(PERF_COUNT_SW_CPU_CLOCK));
        expect_times_in_page(trial, software_attr(PERF_COUNT_SW_TASK_CLOCK));
    }
}

static void time_zero_gives_sample_times(struct trial *trial)
{
    struct perf_event *event =
        open_mapped(trial, sampling_attr(trial, PERF_SAMPLE_TIME), on_task(0));

    expect(trial, !open_mapped(trial, tracking_attr(), on_task(0))->ring.page->cap_user_time_zero,
           "cap_user_time_zero is set for an event on another clock");
    if (!event->ring.page->cap_user_time_zero)
        return;

    int64_t start = (int64_t)read_user_page(event).now;
    take_samples(event, 1);

    int64_t end = (int64_t)read_user_page(event).now;
    expect_usually(trial, expect_sample(event).time, start, end,
                   "a sample's time, beside the TSC's");
}

enum mapping_history {
    NEVER_MAPPED,
    UNMAPPED,
    MOVED,
    MAPPED,
};

struct rdpmc_attempt {
    struct perf_event_attr attr;
    enum mapping_history history;
};

static void exit_faulted(int signal)
{
    _exit(signal);
}

/* In a process of its own, which has mapped no other event. */
static int attempt_rdpmc(void *argument)
{
    struct rdpmc_attempt *attempt = argument;
    int fd = perf_calls.open(&attempt->attr, 0, -1, -1, 0);
    size_t length = getpagesize();
    void *page = attempt->history == NEVER_MAPPED
                     ? NULL
                     : perf_calls.map(fd, length, PROT_READ, MAP_SHARED, 0);

    if (attempt->history == UNMAPPED) {
        /* A second mapping of another size is refused, and must leave no permission behind. */
        perf_calls.map(fd, 2 * length, PROT_READ, MAP_SHARED, 0);
        munmap(page, length);
    }
    if (attempt->history == MOVED) {
        void *room = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        mremap(page, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, room);
    }
    signal(SIGSEGV, exit_faulted);
    read_counter(0);
    return 0;
}

static void expect_rdpmc(struct trial *trial, enum mapping_history history, bool works,
                         const char *when)
{
    struct rdpmc_attempt attempt = {trial->kind.attr, history};

    expect_equal(trial, run_forked(trial, attempt_rdpmc, &attempt), works ? 0 : SIGSEGV,
                 "the signal that rdpmc raises %s", when);
}

static void rdpmc_needs_a_mapping(struct trial *trial)
{
    if (read_setting(trial, core_pmu_path(trial, "rdpmc")) != 1)
        trial_skip(trial, "rdpmc is not at its default in sysfs");
    expect_rdpmc(trial, NEVER_MAPPED, false, "with no event mapped");
    expect_rdpmc(trial, UNMAPPED, false, "once the event is unmapped");
    expect_rdpmc(trial, MOVED, true, "once the mapping has been moved");
}

static void sysfs_allows_rdpmc(struct trial *trial)
{
    const char *path = core_pmu_path(trial, "rdpmc");

    change_setting(trial, path, 2);
    expect_rdpmc(trial, NEVER_MAPPED, true, "with sysfs at 2");
    change_setting(trial, path, 0);
    expect_rdpmc(trial, MAPPED, false, "with sysfs at 0");

    struct perf_event *event = open_mapped(trial, trial->kind.attr, on_task(0));
    enable(event);
    expect_equal(trial, event->ring.page->cap_user_rdpmc, 0, "cap_user_rdpmc with sysfs at 0");
    expect_equal(trial, event->ring.page->index, 0, "the index with sysfs at 0");
    close_event(event);
    change_setting(trial, path, 1);
    expect_errno(trial, try_setting(path, 3), EINVAL, "rdpmc at 3 in sysfs");
    expect_rdpmc(trial, NEVER_MAPPED, false, "with sysfs at 1 again, and no mapping");
    expect_rdpmc(trial, MAPPED, true, "with sysfs at 1 again");
}

static int use_every_counter(void *argument)
{
    const struct trial *trial = argument;
    struct perf_event_attr attr = generic_attr(trial, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);

    attr.disabled = false;
    for (unsigned i = 0; i <= trial->context->pmu->counters; i++)
        perf_calls.open(&attr, 0, -1, -1, 0);
    return 0;
}

/* A task that may use rdpmc can read any counter, and must not find another task's counts. */
static void others_counts_are_wiped(struct trial *trial)
{
    const struct pmu *pmu = trial->context->pmu;
    int64_t holding = 0;

    if (kernel_release() < SINCE_LINUX(5, 14) || !machine_is_ours() || host_get()->watchdog)
        trial_skip(trial, "needs Linux 5.14, and no other user of the counters");
    /* The kernel wipes them when it switches to this address space from another. */
    enable(open_for_rdpmc(trial, trial->kind.attr));
    run_forked(trial, use_every_counter, trial);
    FOR_EACH_COUNTER (counter, pmu->counter_set) {
        bool is_fixed = counter >= FIRST_FIXED_COUNTER;

        holding +=
            read_counter(is_fixed ? 1 << 30 | (counter - FIRST_FIXED_COUNTER) : counter) != 0;
    }
    expect_usually(trial, holding, 1, 1, "counters that are not 0, in a task that has one event");
}

RULES(run_user_page, user_page_wrong, RULE("rdpmc", rdpmc_follows_operations, PMU_KIND),
      RULE("rdpmc-sampling", rdpmc_follows_overflows, PMU_SAMPLED),
      RULE("late-mapping", mapping_shows_a_running_event, CPU_WIDE_KINDS),
      RULE("times", page_holds_times, CPU_WIDE_KINDS),
      RULE("time-zero", time_zero_gives_sample_times, FAULTS_SAMPLED),
      RULE("permission", rdpmc_needs_a_mapping, PMU_KIND),
      RULE("wiping", others_counts_are_wiped, PMU_KIND, NEEDS_STRESS, &count_leaks_in),
      RULE("sysfs", sysfs_allows_rdpmc, PMU_KIND, NEEDS_STRESS))

const struct check perf_user_page = {
    .name = "perf.user-page",
    .claim = "the user page and rdpmc give the count and times after each operation, if allowed",
    .needs = NEEDS_PERF,
    .depends = {"perf.mmap", "perf.times", "program.rdpmc"},
    .run = run_user_page,
};

static void rdpmc_follows_reset(struct trial *trial)
{
    struct perf_event *event = open_for_rdpmc(trial, trial->kind.attr);

    enable(event);
    control(event, PERF_EVENT_IOC_RESET, 0);
    work(trial, 1);
    expect_page_count(event, 1, true, "after RESET");
}

RULES(run_rdpmc_reset, user_page_wrong, RULE("running", rdpmc_follows_reset, PMU_KIND))

const struct check perf_rdpmc_reset = {
    .name = "perf.rdpmc-reset",
    .claim = "rdpmc and the user page's offset give the whole count after a running event's RESET",
    .needs = NEEDS_PERF | NEEDS_PMU | NEEDS_X86 | NEEDS_THOROUGH,
    .depends = {"perf.user-page"},
    .run = run_rdpmc_reset,
};
