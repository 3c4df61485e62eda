/* What perf_event_open and the ioctls must refuse, and the values next to those that they accept.
 */
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/hw_breakpoint.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/tasks.h"

#define TOP_BIT (UINT64_C(1) << 63)

/* Opens the trial's kind, once `attr` has been changed by the expression. */
#define EXPECT_OPEN_IF(error, change)                                                              \
    do {                                                                                           \
        struct perf_event_attr attr = trial->kind.attr;                                            \
                                                                                                   \
        change;                                                                                    \
        expect_open(trial, attr, on_task(0), NULL, error, #change);                                \
    } while (0)

static long open_and_close(struct perf_event_attr *attr, int leader, unsigned long flags)
{
    int fd = perf_calls.open(attr, 0, -1, leader, flags);

    return fd < 0 ? fd : close(fd);
}

static void size_is_negotiated(struct trial *trial)
{
    size_t page_bytes = getpagesize();
    struct perf_event_attr *attr = trial_own(trial, page_bytes + 8, NULL);
    const struct {
        size_t size;
        char last_byte;
        int error;
    } cases[] = {
        {0, 0, 0},          {PERF_ATTR_SIZE_VER0, 0, 0}, {PERF_ATTR_SIZE_VER0 - 1, 0, E2BIG},
        {page_bytes, 0, 0}, {page_bytes + 1, 0, E2BIG},  {page_bytes, 1, E2BIG},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *what = trial_text(trial, "attr.size %zu, ending in a byte of %d", cases[i].size,
                                      cases[i].last_byte);

        *attr = trial->kind.attr;
        attr->size = cases[i].size;
        ((char *)attr)[page_bytes - 1] = cases[i].last_byte;
        expect_errno(trial, open_and_close(attr, -1, 0), cases[i].error, what);
        if (cases[i].error)
            expect_between(trial, attr->size, PERF_ATTR_SIZE_VER5, page_bytes - 1,
                           "the size that the kernel wrote back");
    }
    expect_errno(trial, open_and_close(NULL, -1, 0), EFAULT, "no attributes");
}

/* The flags follow read_format. */
static void set_last_flag(struct perf_event_attr *attr)
{
    ((unsigned char *)attr)[offsetof(struct perf_event_attr, read_format) + 15] |= 0x80;
}

static void bad_attributes_are_refused(struct trial *trial)
{
    int max_rate = read_setting(trial, SYSCTL("event_max_sample_rate"));

    EXPECT_OPEN_IF(ENOENT, attr.type = INT_MAX);
    EXPECT_OPEN_IF(ANY_ERROR, attr.config = 1000);
    /* Later releases may add software events. */
    if (kernel_release() <= SINCE_LINUX(6, 12))
        EXPECT_OPEN_IF(ANY_ERROR, attr.config = PERF_COUNT_SW_CGROUP_SWITCHES + 1);
    EXPECT_OPEN_IF(EINVAL, attr.sample_type = TOP_BIT);
    EXPECT_OPEN_IF(EINVAL, attr.read_format = TOP_BIT);
    EXPECT_OPEN_IF(EINVAL, set_last_flag(&attr));
    EXPECT_OPEN_IF(EINVAL, attr.__reserved_2 = 1);
    EXPECT_OPEN_IF(EINVAL, attr.sample_period = TOP_BIT);
    EXPECT_OPEN_IF(0, attr.sample_period = TOP_BIT - 1);
    EXPECT_OPEN_IF(EINVAL, (attr.freq = true, attr.sample_freq = max_rate + 1L));
    EXPECT_OPEN_IF(0, (attr.freq = true, attr.sample_freq = max_rate));
    EXPECT_OPEN_IF(EINVAL, (attr.use_clockid = true, attr.clockid = CLOCK_THREAD_CPUTIME_ID));
    EXPECT_OPEN_IF(EINVAL, attr.inherit_thread = true);
    EXPECT_OPEN_IF(EINVAL, attr.sigtrap = true);
    EXPECT_OPEN_IF(EINVAL, attr.remove_on_exec = attr.enable_on_exec = true);
    EXPECT_OPEN_IF(ANY_ERROR, attr.aux_output = true);
    EXPECT_OPEN_IF(ANY_ERROR, attr.aux_sample_size = 8);
}

/* A valid request for registers or a stack copy must not end the kernel's checks early. */
static void valid_requests_hide_nothing(struct trial *trial)
{
    struct perf_event_attr *attr = &trial->kind.attr;

    attr->sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CALLCHAIN;
    attr->sample_regs_user = attr->sample_regs_intr = 1;
    attr->sample_stack_user = 8;
    bad_attributes_are_refused(trial);
    attr->sample_type |= PERF_SAMPLE_REGS_INTR;
    if (kernel_accepts(trial, *attr))
        bad_attributes_are_refused(trial);
}

static void bad_sample_requests_are_refused(struct trial *trial)
{
    int max_stack = read_setting(trial, SYSCTL("event_max_stack"));

    EXPECT_OPEN_IF(EINVAL, attr.sample_type = PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT);
    EXPECT_OPEN_IF(EINVAL, (attr.sample_type = PERF_SAMPLE_READ, attr.inherit = true));
    EXPECT_OPEN_IF(EINVAL, attr.sample_type = PERF_SAMPLE_REGS_USER);
    EXPECT_OPEN_IF(ANY_ERROR, attr.sample_type = PERF_SAMPLE_REGS_INTR);
    EXPECT_OPEN_IF(ANY_ERROR,
                   (attr.sample_type = PERF_SAMPLE_REGS_USER, attr.sample_regs_user = TOP_BIT));
    EXPECT_OPEN_IF(ANY_ERROR,
                   (attr.sample_type = PERF_SAMPLE_REGS_INTR, attr.sample_regs_intr = TOP_BIT));

    trial->kind.attr.sample_type = PERF_SAMPLE_STACK_USER;
    EXPECT_OPEN_IF(EINVAL, attr.sample_stack_user = 12);
    EXPECT_OPEN_IF(EINVAL, attr.sample_stack_user = 65536);
    EXPECT_OPEN_IF(0, attr.sample_stack_user = 65528);

    trial->kind.attr.sample_type = PERF_SAMPLE_CALLCHAIN;
    if (max_stack < UINT16_MAX) {
        EXPECT_OPEN_IF(EOVERFLOW, attr.sample_max_stack = max_stack + 1);
        EXPECT_OPEN_IF(0, attr.sample_max_stack = max_stack);
    }

    trial->kind.attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
    EXPECT_OPEN_IF(EINVAL, attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER);
    EXPECT_OPEN_IF(EINVAL, attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | TOP_BIT);
    trial->kind.attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
    EXPECT_OPEN_IF(EOPNOTSUPP, attr.config = PERF_COUNT_SW_PAGE_FAULTS);
    EXPECT_OPEN_IF(EOPNOTSUPP, attr.config = PERF_COUNT_SW_CPU_CLOCK);
    EXPECT_OPEN_IF(EOPNOTSUPP, attr.config = PERF_COUNT_SW_TASK_CLOCK);
}

static void bad_breakpoints_are_refused(struct trial *trial)
{
    EXPECT_OPEN_IF(EINVAL, attr.bp_type = HW_BREAKPOINT_W | HW_BREAKPOINT_X);
    EXPECT_OPEN_IF(EINVAL, attr.bp_len = 11);
    EXPECT_OPEN_IF(EINVAL, attr.bp_addr = (uintptr_t)watched_word(0) + 1);
}

static void bad_pmu_events_are_refused(struct trial *trial)
{
    int max_precise = read_setting(trial, core_pmu_path(trial, "caps/max_precise"));
    /* A hybrid's core type is named in the upper half. */
    uint64_t core =
        trial->kind.attr.type == PERF_TYPE_RAW ? 0 : (uint64_t)trial->kind.attr.type << 32;

    trial->kind.attr.sample_period = 1000000;
    EXPECT_OPEN_IF(EINVAL, (attr.use_clockid = true, attr.clockid = CLOCK_REALTIME));
    EXPECT_OPEN_IF(EINVAL, (attr.use_clockid = true, attr.clockid = CLOCK_BOOTTIME));
    EXPECT_OPEN_IF(EINVAL, (attr.use_clockid = true, attr.clockid = CLOCK_TAI));
    if (max_precise < 3)
        EXPECT_OPEN_IF(ANY_ERROR, attr.precise_ip = max_precise + 1);
    /* Only precise samples hold vector registers. */
    EXPECT_OPEN_IF(ANY_ERROR, (attr.sample_type = PERF_SAMPLE_REGS_INTR,
                               attr.sample_regs_intr = UINT64_C(3) << 32));

    trial->kind.attr.type = PERF_TYPE_HARDWARE;
    EXPECT_OPEN_IF(0, attr.config = core | PERF_COUNT_HW_INSTRUCTIONS);
    EXPECT_OPEN_IF(ANY_ERROR, attr.config = core | PERF_COUNT_HW_MAX);
    trial->kind.attr.type = PERF_TYPE_HW_CACHE;
    EXPECT_OPEN_IF(EINVAL, attr.config = core | PERF_COUNT_HW_CACHE_MAX);
    EXPECT_OPEN_IF(EINVAL, attr.config = core | PERF_COUNT_HW_CACHE_OP_MAX << 8);
    EXPECT_OPEN_IF(EINVAL, attr.config = core | PERF_COUNT_HW_CACHE_RESULT_MAX << 16);
    /* Nothing writes to the instruction TLB. */
    EXPECT_OPEN_IF(ANY_ERROR, attr.config = core | PERF_COUNT_HW_CACHE_ITLB |
                                            PERF_COUNT_HW_CACHE_OP_WRITE << 8);
}

static int lowest_free_fd(void)
{
    int fd = open("/", O_PATH | O_CLOEXEC);

    close(fd);
    return fd;
}

/* 0 if sysfs does not tell. The list ends with the highest number. */
static int first_impossible_cpu(struct trial *trial)
{
    const char *list = file_text(trial, "/sys/devices/system/cpu/possible") ?: "";
    const char *last = list + strlen(list);

    while (last > list && isdigit(last[-1]))
        last--;
    return *last ? (int)strtol(last, NULL, 10) + 1 : 0;
}

static void bad_targets_are_refused(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;
    int folder = trial_own_fd(trial, open("/", O_PATH | O_CLOEXEC), "the root folder");
    int input = trial_own_fd(trial, open("/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null");
    int free_fd = lowest_free_fd();

    expect_open(trial, attr, on_cpu(-1), NULL, ANY_ERROR, "no task and no CPU");
    expect_open(trial, attr, on_task_and_cpu(0, -2), NULL, EINVAL, "CPU -2");
    expect_open(trial, attr, on_task_and_cpu(0, 1 << 20), NULL, EINVAL, "a CPU that is absent");
    int impossible = first_impossible_cpu(trial);
    if (impossible)
        expect_open(trial, attr, on_task_and_cpu(0, impossible), NULL, EINVAL,
                    "the CPU after the last possible");
    expect_open(trial, attr, on_task(INT_MAX), NULL, ESRCH, "a task that is absent");
    expect_open(trial, attr, (struct target){0, -1, 1UL << 30}, NULL, EINVAL, "an unknown flag");
    expect_open(trial, attr, (struct target){folder, -1, PERF_FLAG_PID_CGROUP}, NULL, EINVAL,
                "a cgroup on any CPU");
    expect_open(trial, attr, (struct target){INT_MAX, trial->cpu, PERF_FLAG_PID_CGROUP}, NULL,
                ANY_ERROR, "a cgroup that is not open");
    expect_open(trial, attr, (struct target){input, trial->cpu, PERF_FLAG_PID_CGROUP}, NULL,
                ANY_ERROR, "a cgroup that is /dev/null");
    expect_errno(trial, open_and_close(&attr, input, 0), EBADF, "a leader that is no event");
    expect_errno(trial, open_and_close(&attr, INT_MAX, 0), EBADF, "a leader that is not open");
    expect_equal(trial, lowest_free_fd(), free_fd, "the lowest free descriptor, after refusals");
}

static int open_without_descriptors(void *attr)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
    return open_and_close(attr, -1, 0) < 0 ? errno : 0;
}

static void descriptors_follow_the_flags(struct trial *trial)
{
    struct perf_event *plain = open_event(trial, trial->kind.attr);
    struct perf_event *closing =
        open_on(trial, trial->kind.attr, (struct target){0, -1, PERF_FLAG_FD_CLOEXEC});

    expect_equal(trial, fcntl(plain->fd, F_GETFD), 0, "the descriptor's flags");
    expect_equal(trial, fcntl(closing->fd, F_GETFD), FD_CLOEXEC,
                 "the descriptor's flags, with PERF_FLAG_FD_CLOEXEC");
    expect_equal(trial, run_forked(trial, open_without_descriptors, &trial->kind.attr), EMFILE,
                 "errno, when no descriptor is free");
}

static void bad_members_are_refused(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;
    struct task *task = start_task(trial, NULL);
    struct perf_event *leader = open_event(trial, attr);
    struct perf_event *member = open_member(leader, attr);

    expect_open(trial, attr, on_task(0), member, EINVAL, "a member of a member");
    expect_open(trial, attr, on_task(task->id), leader, EINVAL, "a member on another task");
    expect_open(trial, attr, on_task_and_cpu(0, trial->cpu), leader, EINVAL, "a member on one CPU");
    attr.pinned = true;
    expect_open(trial, attr, on_task(0), leader, EINVAL, "a pinned member");
    attr = trial->kind.attr;
    attr.exclusive = true;
    expect_open(trial, attr, on_task(0), leader, EINVAL, "an exclusive member");
    attr = trial->kind.attr;
    attr.inherit = true;
    expect_open(trial, attr, on_task(0), leader, EINVAL, "a member that alone is inherited");
    attr = trial->kind.attr;
    attr.use_clockid = true;
    attr.clockid = CLOCK_MONOTONIC;
    expect_open(trial, attr, on_task(0), leader, EINVAL, "a member on another clock");
    count_work(leader, 1);
    expect_work(trial, read_count(member), 1, "a member's count, after those refusals");
    /* A refusal that kept the task's lock would make this hang. */
    task_exec(task, make_program(trial, 1, 1, 1));
}

static int try_period(const struct perf_event *event, uint64_t period)
{
    return try_ioctl(event, PERF_EVENT_IOC_PERIOD, (uintptr_t)&period);
}

static void bad_ioctls_are_refused(struct trial *trial)
{
    int max_rate = read_setting(trial, SYSCTL("event_max_sample_rate"));
    struct perf_event_attr attr = trial->kind.attr;
    struct perf_event *counter = open_event(trial, attr);

    attr.sample_period = 1000000;
    attr.inherit = true;
    struct perf_event *sampler = open_event(trial, attr);
    attr.freq = true;
    attr.sample_freq = 1;
    struct perf_event *by_rate = open_event(trial, attr);

    expect_errno(trial, try_ioctl(counter, _IO('$', 200), 0), ENOTTY, "an unknown ioctl");
    expect_errno(trial, try_ioctl(counter, PERF_EVENT_IOC_ID, 0), EFAULT, "ID to no memory");
    expect_errno(trial, try_ioctl(counter, PERF_EVENT_IOC_REFRESH, 1), EINVAL,
                 "REFRESH of an event that only counts");
    expect_errno(trial, try_ioctl(sampler, PERF_EVENT_IOC_REFRESH, 1), EINVAL,
                 "REFRESH of an inherited event");
    expect_errno(trial, try_period(counter, 1000000), EINVAL,
                 "PERIOD of an event that only counts");
    expect_errno(trial, try_period(sampler, 0), EINVAL, "a period of 0");
    expect_errno(trial, try_period(sampler, TOP_BIT), EINVAL, "a period of 2^63");
    expect_errno(trial, try_period(sampler, TOP_BIT - 1), 0, "a period below 2^63");
    expect_errno(trial, try_period(by_rate, max_rate + 1L), EINVAL, "a rate above the limit");
    expect_errno(trial, try_period(by_rate, max_rate), 0, "a rate at the limit");
    expect_errno(trial, try_ioctl(sampler, PERF_EVENT_IOC_PERIOD, 0), EFAULT,
                 "PERIOD from no memory");
    expect_errno(trial, try_ioctl(counter, PERF_EVENT_IOC_PAUSE_OUTPUT, 1), EINVAL,
                 "PAUSE_OUTPUT with no ring");
    expect_errno(trial, try_ioctl(counter, PERF_EVENT_IOC_SET_FILTER, (uintptr_t) "a == 1"), EINVAL,
                 "SET_FILTER of an event that has no filters");
    expect_errno(trial, try_ioctl(counter, PERF_EVENT_IOC_SET_FILTER, 0), EFAULT,
                 "SET_FILTER from no memory");
    expect_errno(trial, try_ioctl(counter, PERF_EVENT_IOC_SET_BPF, counter->fd), ANY_ERROR,
                 "SET_BPF with no program");
    expect_errno(trial, try_ioctl(counter, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, 0), EFAULT,
                 "MODIFY_ATTRIBUTES from no memory");
    expect_errno(trial,
                 try_ioctl(counter, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, (uintptr_t)&counter->attr),
                 EOPNOTSUPP, "MODIFY_ATTRIBUTES of no breakpoint");
    work(trial, 1);
    expect_equal(trial, read_count(counter) + read_count(sampler), 0,
                 "the count of disabled events, after those refusals");
}

/* A 32-bit program's ioctls have the size of its pointers in their numbers. */
static int get_id_as_32_bit_program(void *argument)
{
    const struct perf_event *event = argument;
    long result = -ENOSYS;
#ifdef __x86_64__
    const long ioctl_32 = 54;
    uint64_t *id = mmap(NULL, sizeof(*id), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);

    signal(SIGSEGV, SIG_DFL);
    __asm__ volatile("int $0x80"
                     : "=a"(result)
                     : "a"(ioctl_32), "b"(event->fd), "c"(_IOR('$', 7, uint32_t)), "d"(id)
                     : "memory", "r8", "r9", "r10", "r11");
    if ((int)result == 0)
        return *id == event->id ? 0 : EINVAL;
#endif
    (void)event;
    return -(int)result;
}

static void ioctls_of_32_bit_programs_work(struct trial *trial)
{
    int error = run_forked(trial, get_id_as_32_bit_program, open_event(trial, trial->kind.attr));

    if (error != 0 && error != EINVAL && error != ENOTTY)
        trial_skip(trial, "32-bit system calls do not work here");
    expect_equal(trial, error, 0, "errno of a 32-bit program's ID, or EINVAL for a wrong id");
}

RULES(run_open, request_misjudged, RULE("size", size_is_negotiated, NO_KIND),
      RULE("attributes", bad_attributes_are_refused, NO_KIND),
      RULE("combinations", valid_requests_hide_nothing, NO_KIND),
      RULE("sample-requests", bad_sample_requests_are_refused, NO_KIND),
      RULE("breakpoints", bad_breakpoints_are_refused, BREAKPOINT_KIND),
      RULE("pmu-events", bad_pmu_events_are_refused, PMU_KIND),
      RULE("targets", bad_targets_are_refused, NO_KIND),
      RULE("descriptors", descriptors_follow_the_flags, NO_KIND),
      RULE("members", bad_members_are_refused, CPU_WIDE_KINDS),
      RULE("ioctls", bad_ioctls_are_refused, CPU_WIDE_KINDS),
      RULE("32-bit-ioctl", ioctls_of_32_bit_programs_work, NO_KIND, NEEDS_X86 | NEEDS_STRESS))

const struct check perf_open = {
    .name = "perf.open",
    .claim =
        "invalid attributes, targets and ioctls are refused, and the valid ones next to them not",
    .needs = NEEDS_PERF,
    .run = run_open,
};
