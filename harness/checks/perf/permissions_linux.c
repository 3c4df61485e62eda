/* What a user without privileges may do, and the limits that sysctls set. */
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/tasks.h"

#define PARANOID SYSCTL("event_paranoid")
#define NOBODY 65534
#define CANNOT_DROP 255 /* as bits, no level grants that */
#define NEVER (-100)
#define ANY_THREAD (UINT64_C(1) << 21)

/* By the system call, which changes only this thread and clears its capabilities. */
static bool drop_privileges(void)
{
    return syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY) == 0;
}

enum request_kind {
    OWN_USER_MODE,
    KERNEL_MODE,
    PHYSICAL_ADDRESSES,
    WHOLE_CPU,
    NAMESPACES,
    ROOTS_TASK,
    SIBLING_THREAD,
    KERNEL_BRANCHES,
};

static const struct request {
    const char *name;
    int max_level; /* of kernel.perf_event_paranoid, at which it is allowed */
} requests[] = {
    [OWN_USER_MODE] = {"count its own user mode", 2},
    [KERNEL_MODE] = {"count the kernel", 1},
    [PHYSICAL_ADDRESSES] = {"sample physical addresses", 1},
    [WHOLE_CPU] = {"follow a whole CPU", 0},
    [NAMESPACES] = {"record namespaces", NEVER},
    [ROOTS_TASK] = {"follow root's task", NEVER},
    [SIBLING_THREAD] = {"count the core's other thread", 0},
    [KERNEL_BRANCHES] = {"record the kernel's branches", 1},
};

/* Returns a bit for each request that was granted. An exit status has room for eight. */
static int make_requests(void *argument)
{
    const struct trial *trial = argument;
    struct perf_event_attr attrs[ARRAY_SIZE(requests)];
    int granted = 0;

    if (!drop_privileges())
        return CANNOT_DROP;
    for (size_t i = 0; i < ARRAY_SIZE(attrs); i++)
        attrs[i] = trial->kind.attr;
    attrs[KERNEL_MODE].exclude_kernel = false;
    attrs[PHYSICAL_ADDRESSES].sample_type = PERF_SAMPLE_PHYS_ADDR;
    attrs[NAMESPACES].namespaces = true;
    attrs[SIBLING_THREAD].config |= ANY_THREAD;
    attrs[KERNEL_BRANCHES].sample_type = PERF_SAMPLE_BRANCH_STACK;
    attrs[KERNEL_BRANCHES].branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_KERNEL;
    for (size_t i = 0; i < ARRAY_SIZE(attrs); i++) {
        pid_t task = i == WHOLE_CPU ? -1 : i == ROOTS_TASK ? getppid() : 0;
        bool opens = perf_calls.open(&attrs[i], task, trial->cpu, -1, 0) >= 0;

        /* The kernel asks for the permission before it asks whether this event can have records. */
        granted |= (opens || (i == KERNEL_BRANCHES && errno != EACCES && errno != EPERM)) << i;
    }
    return granted;
}

static bool has_any_thread(struct trial *trial)
{
    return trial->kind.bit == PMU_KIND && core_pmu_has(trial, "format/any");
}

/* Where the bit is deprecated, the kernel still guards it. */
static bool had_any_thread(struct trial *trial)
{
    return trial->kind.bit == PMU_KIND && on_intel(trial);
}

static void require_root(struct trial *trial)
{
    if (geteuid() != 0)
        trial_skip(trial, "needs root, to become another user");
}

/* Above 2, some distributions' kernels refuse everything, as a security policy may at any level. */
static void expect_level(struct trial *trial, int level)
{
    int granted = run_forked(trial, make_requests, trial);

    if (granted == CANNOT_DROP)
        trial_skip(trial, "cannot become user %d", NOBODY);

    bool is_shut_out = !(granted >> OWN_USER_MODE & 1) && (level > 2 || could_be_withheld(EACCES));
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
        bool allowed = MIN(level, 2) <= requests[i].max_level;

        if (i == SIBLING_THREAD && !(allowed ? has_any_thread(trial) : had_any_thread(trial)))
            continue;
        if (!allowed || !is_shut_out)
            expect_equal(trial, granted >> i & 1, allowed,
                         "whether a user may %s, with kernel.perf_event_paranoid at %d",
                         requests[i].name, level);
    }
}

static void present_level_holds(struct trial *trial)
{
    require_root(trial);
    expect_level(trial, read_setting(trial, PARANOID));
}

/* The level is only ever raised, so that nobody gains anything meanwhile. */
static void higher_levels_hold(struct trial *trial)
{
    require_root(trial);
    for (int level = MAX(read_setting(trial, PARANOID) + 1, 0); level <= 2; level++) {
        change_setting(trial, PARANOID, level);
        expect_level(trial, level);
    }
    expect_level(trial, read_setting(trial, PARANOID));
}

struct capable_request {
    struct perf_event_attr attr;
    unsigned capabilities[2];
};

/* As nobody, but with those capabilities, on root's task. Returns errno. */
static int open_with_capabilities(void *argument)
{
    struct capable_request *request = argument;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {0};

    for (int i = 0; i < 2; i++)
        sets[i].effective = sets[i].permitted = request->capabilities[i];
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || !drop_privileges() ||
        syscall(SYS_capset, &header, sets) < 0)
        return CANNOT_DROP;
    return perf_calls.open(&request->attr, getppid(), -1, -1, 0) < 0 ? errno : 0;
}

/* To have another user's task trapped takes the right to signal it too. */
static void capabilities_are_enough(struct trial *trial)
{
    require_root(trial);
    if (kernel_release() < SINCE_LINUX(5, 14) || !machine_is_ours())
        trial_skip(trial, "needs Linux 5.14, and no security policy");
    change_setting(trial, PARANOID, MAX(read_setting(trial, PARANOID), 2));
    if (read_setting(trial, PARANOID) > 2)
        trial_skip(trial, "above 2, kernel.perf_event_paranoid may want CAP_SYS_ADMIN");
    for (int variant = 0; variant < 4; variant++) {
        bool traps = variant & 1, may_kill = variant & 2;
        struct capable_request request = {
            trial->kind.attr, {may_kill ? CAP_TO_MASK(CAP_KILL) : 0, CAP_TO_MASK(CAP_PERFMON)}};

        request.attr.exclude_kernel = false;
        request.attr.sigtrap = request.attr.remove_on_exec = traps;
        int error = run_forked(trial, open_with_capabilities, &request);
        if (error == CANNOT_DROP)
            trial_skip(trial, "cannot become user %d with capabilities", NOBODY);
        expect_equal(trial, error, traps && !may_kill ? EACCES : 0,
                     "errno on root's task with CAP_PERFMON, CAP_KILL %d and sigtrap %d", may_kill,
                     traps);
    }
}

struct lock_trial {
    struct perf_event_attr attr;
    size_t ring_pages; /* a power of two, more than the allowance */
    size_t allowed_pages;
};

static void *map_new_ring(struct perf_event_attr *attr, size_t pages)
{
    int fd = perf_calls.open(attr, 0, -1, -1, 0);

    return perf_calls.map(fd, (pages + 1) * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, 0);
}

static void limit_locked_pages(size_t pages)
{
    struct rlimit limit;

    getrlimit(RLIMIT_MEMLOCK, &limit);
    limit.rlim_cur = pages * getpagesize();
    setrlimit(RLIMIT_MEMLOCK, &limit);
}

enum lock_step {
    LOCKS_HELD,
    ONE_PAGE_TOO_MANY_MAPS,
    ALL_THAT_IS_ALLOWED_FAILS,
    SECOND_RING_MAPS,
};

/* Twice, since unmapping must give the pages back. */
static int lock_pages(void *argument)
{
    struct lock_trial *lock = argument;
    size_t beyond_allowance = lock->ring_pages + 1 - lock->allowed_pages;

    if (!drop_privileges() || perf_calls.open(&lock->attr, 0, -1, -1, 0) < 0)
        return CANNOT_DROP;
    for (int i = 0; i < 2; i++) {
        limit_locked_pages(beyond_allowance - 1);
        if (map_new_ring(&lock->attr, lock->ring_pages) != MAP_FAILED)
            return ONE_PAGE_TOO_MANY_MAPS;
        limit_locked_pages(beyond_allowance);

        void *ring = map_new_ring(&lock->attr, lock->ring_pages);
        if (ring == MAP_FAILED)
            return ALL_THAT_IS_ALLOWED_FAILS;
        if (map_new_ring(&lock->attr, 0) != MAP_FAILED)
            return SECOND_RING_MAPS;
        munmap(ring, (lock->ring_pages + 1) * getpagesize());
    }
    return LOCKS_HELD;
}

static void locked_memory_is_limited(struct trial *trial)
{
    static const char *const complaints[] = {
        [ONE_PAGE_TOO_MANY_MAPS] = "a ring was mapped that passes the limits by a page",
        [ALL_THAT_IS_ALLOWED_FAILS] = "a ring was refused that just fits the limits",
        [SECOND_RING_MAPS] = "a second ring was mapped, when the first had used up the limits",
    };
    struct lock_trial lock = {trial->kind.attr, 4, 2 * sysconf(_SC_NPROCESSORS_ONLN)};

    require_root(trial);
    while (lock.ring_pages <= lock.allowed_pages)
        lock.ring_pages *= 2;
    change_setting(trial, SYSCTL("event_mlock_kb"), 2 * getpagesize() / 1024);
    change_setting(trial, PARANOID, MAX(read_setting(trial, PARANOID), 0));

    int step = run_forked(trial, lock_pages, &lock);
    if (step < 0 || step >= (int)ARRAY_SIZE(complaints))
        trial_skip(trial, "user %d cannot open events", NOBODY);
    expect(trial, step == LOCKS_HELD, "%s", complaints[step]);
}

RULES(run_permissions, permission_wrong, RULE("present-level", present_level_holds, NO_KIND),
      RULE("higher-levels", higher_levels_hold, NO_KIND | PMU_KIND, NEEDS_STRESS),
      RULE("capabilities", capabilities_are_enough, NO_KIND, NEEDS_STRESS | NEEDS_X86_OR_THOROUGH),
      RULE("locked-memory", locked_memory_is_limited, NO_KIND, NEEDS_STRESS))

const struct check perf_permissions = {
    .name = "perf.permissions",
    .claim = "a user without privileges gets what perf_event_paranoid and the mlock limits allow",
    .needs = NEEDS_PERF,
    .depends = {"perf.mmap"},
    .run = run_permissions,
};
