/* The events that need no PMU: the kernel's own counts, and hardware breakpoints. */
#include <linux/hw_breakpoint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/tasks.h"

static void counts_work(struct trial *trial)
{
    struct perf_event *event = open_event(trial, trial->kind.attr);

    count_work(event, 3);
    expect_work(trial, read_count(event), 3, "the count");
}

static void each_config_counts_its_own(struct trial *trial)
{
    static const uint64_t silent[] = {PERF_COUNT_SW_PAGE_FAULTS_MAJ, PERF_COUNT_SW_DUMMY,
                                      PERF_COUNT_SW_ALIGNMENT_FAULTS, PERF_COUNT_SW_BPF_OUTPUT,
                                      PERF_COUNT_SW_EMULATION_FAULTS};
    struct perf_event *minor = open_event(trial, software_attr(PERF_COUNT_SW_PAGE_FAULTS_MIN));
    struct perf_event *others[ARRAY_SIZE(silent)];

    for (size_t i = 0; i < ARRAY_SIZE(silent); i++)
        others[i] = open_member(minor, software_attr(silent[i]));
    count_work(minor, 2);
    expect_work(trial, read_count(minor), 2, "minor faults");
    for (size_t i = 0; i < ARRAY_SIZE(silent); i++)
        expect_usually(trial, read_count(others[i]), 0, 0, "software event %lu, over minor faults",
                       silent[i]);
}

static void unmap_pages(void *pages)
{
    munmap(*(void **)pages, 64 * getpagesize());
}

static void modes_are_told_apart(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;
    struct perf_event *user = open_event(trial, attr);
    char **pages = trial_own(trial, sizeof(*pages), unmap_pages);
    int64_t unit = MIN(trial->kind.unit, 64);

    attr.exclude_kernel = false;
    struct perf_event *both = open_member(user, attr);
    attr.exclude_user = true;
    struct perf_event *kernel = open_member(user, attr);

    *pages =
        mmap(NULL, 64 * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(*pages, 64 * getpagesize(), MADV_NOHUGEPAGE);
    enable(user);
    work(trial, 2);
    for (int64_t i = 0; i < unit; i++)
        syscall(SYS_getcpu, *pages + i * getpagesize(), NULL, NULL);
    disable(user);
    expect_work(trial, read_count(user), 2, "with exclude_kernel");
    expect_usually(trial, read_count(kernel), unit, unit + 2, "with exclude_user");
    expect_equal(trial, read_count(both), read_count(user) + read_count(kernel), "with neither");
}

static int64_t switches_so_far(void)
{
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* The scheduler's events happen in the kernel. */
static struct perf_event *open_scheduler_event(struct trial *trial, uint64_t config)
{
    struct perf_event_attr attr = software_attr(config);

    attr.exclude_kernel = false;
    return open_event(trial, attr);
}

static void switches_match_getrusage(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event *event = open_scheduler_event(trial, PERF_COUNT_SW_CONTEXT_SWITCHES);
    int64_t outer = -switches_so_far();

    enable(event);

    int64_t inner = -switches_so_far();
    for (int i = 0; i < 5; i++)
        task_burn(task, 0);
    inner += switches_so_far();
    disable(event);
    outer += switches_so_far();
    expect_between(trial, read_count(event), inner, outer, "context switches");
}

static void migrations_are_counted(struct trial *trial)
{
    int other = other_cpu(trial);
    struct perf_event *event = open_scheduler_event(trial, PERF_COUNT_SW_CPU_MIGRATIONS);

    enable(event);
    move_to(trial, other);
    sleep_ns(20000);
    move_to(trial, trial->cpu);
    expect_usually(trial, read_count(event), 2, 2, "migrations");
}

RULES(run_software, software_event_wrong, RULE("page-faults", counts_work, FAULT_KIND),
      RULE("configs", each_config_counts_its_own, FAULT_KIND),
      RULE("modes", modes_are_told_apart, FAULT_KIND, NEEDS_KERNEL),
      RULE("context-switches", switches_match_getrusage, NO_KIND, NEEDS_KERNEL),
      RULE("migrations", migrations_are_counted, NO_KIND, NEEDS_KERNEL))

const struct check perf_software = {
    .name = "perf.software",
    .claim = "each software event counts what it names, in the modes asked for",
    .needs = NEEDS_PERF,
    .depends = {"count.page-faults"},
    .run = run_software,
};

static void type_and_length_select_accesses(struct trial *trial)
{
    volatile uint8_t *bytes = (volatile uint8_t *)watched_word(0);

    for (unsigned length = 1; length <= 8; length *= 2) {
        struct perf_event_attr attr = trial->kind.attr;
        bool reads = length % 3 == 1;

        attr.bp_addr = (uintptr_t)bytes;
        attr.bp_len = length;
        attr.bp_type = reads ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W;

        struct perf_event *event = open_event(trial, attr);
        enable(event);
        for (int i = 0; i < 12; i++)
            bytes[i] = 0;
        (void)bytes[0];
        expect_equal(trial, read_count(event), length + reads,
                     "hits of a %s breakpoint of %u bytes", reads ? "read-write" : "write", length);
        close_event(event);
    }
}

/* Opens breakpoints until one is refused, and closes them again. */
static int count_free_registers(struct trial *trial)
{
    struct perf_event *events[GROUP_LIMIT];
    int count = 0;

    while (count < GROUP_LIMIT &&
           (events[count] = try_open(trial, trial->kind.attr, on_task(0), NULL)))
        count++;
    expect_errno(trial, count < GROUP_LIMIT ? -1 : 0, ENOSPC, "more breakpoints than registers");
    for (int i = 0; i < count; i++)
        close_event(events[i]);
    return count;
}

static void registers_are_given_back(struct trial *trial)
{
    int first = count_free_registers(trial);

    expect_usually(trial, count_free_registers(trial), first, WATCHED_WORDS,
                   "breakpoints that open, once as many were closed");
}

/* These are refused only after the breakpoint has taken its register. */
static void refusals_give_registers_back(struct trial *trial)
{
    struct perf_event_attr vectors = trial->kind.attr, pinned = vectors;
    int first = count_free_registers(trial);

    vectors.sample_type = PERF_SAMPLE_REGS_INTR;
    vectors.sample_regs_intr = SAMPLED_XMM0;

    /* Nothing promises that this stays refused. */
    struct perf_event *accepted = try_open(trial, vectors, on_task(0), NULL);
    if (accepted)
        close_event(accepted);
    pinned.pinned = true;
    expect_open(trial, pinned, on_task(0), open_event(trial, software_attr(PERF_COUNT_SW_DUMMY)),
                EINVAL, "a breakpoint as a pinned member");
    expect_usually(trial, count_free_registers(trial), first, WATCHED_WORDS,
                   "breakpoints that open, once others were refused");
}

static void write_word(struct task *task)
{
    *(volatile uint64_t *)task->argument = 0;
}

static void attributes_can_be_modified(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.inherit = true;

    struct perf_event *event = open_event(trial, attr);
    struct task *children[] = {start_task(trial, NULL), start_task(trial, NULL)};
    attr = event->attr;
    attr.bp_addr = (uintptr_t)watched_word(1);
    attr.disabled = false;
    control(event, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, (uintptr_t)&attr);
    *watched_word(0) = 0;
    expect_equal(trial, read_count(event), 0, "hits at the old address");
    *watched_word(1) = 0;
    expect_equal(trial, read_count(event), 1, "hits at the new address");

    /* Linux 5.13 brought sigtrap, and made this ioctl reach children. */
    struct perf_event_attr newer = software_attr(PERF_COUNT_SW_DUMMY);
    newer.remove_on_exec = true;
    if (kernel_accepts(trial, newer)) {
        for (int i = 0; i < 2; i++)
            run_job(children[i], write_word, (void *)watched_word(1));
        expect_equal(trial, read_count(event), 3, "hits at the new address, with two children's");
    }

    attr.disabled = true;
    control(event, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, (uintptr_t)&attr);
    control(event, PERF_EVENT_IOC_RESET, 0);
    *watched_word(1) = 0;
    expect_equal(trial, read_count(event), 0, "hits once the new attributes disable it");
    attr.bp_len = 11;
    expect_errno(trial, try_ioctl(event, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, (uintptr_t)&attr),
                 ANY_ERROR, "modifying it to a length of 11");
    attr = event->attr;
    attr.type = PERF_TYPE_SOFTWARE;
    expect_errno(trial, try_ioctl(event, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, (uintptr_t)&attr),
                 ANY_ERROR, "modifying it to another type");
}

RULES(run_breakpoints, breakpoint_wrong, RULE("writes", counts_work, BREAKPOINT_KIND),
      RULE("type-and-length", type_and_length_select_accesses, BREAKPOINT_KIND),
      RULE("registers", registers_are_given_back, BREAKPOINT_KIND),
      RULE("refusals", refusals_give_registers_back, BREAKPOINT_KIND),
      RULE("modify", attributes_can_be_modified, BREAKPOINT_KIND))

const struct check perf_breakpoints = {
    .name = "perf.breakpoints",
    .claim = "a breakpoint obeys its type and length, can be modified, and frees its register",
    .needs = NEEDS_PERF | NEEDS_X86,
    .depends = {"count.breakpoints"},
    .run = run_breakpoints,
};
