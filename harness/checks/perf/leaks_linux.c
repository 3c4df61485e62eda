/* Each way in which an event can begin and end must give back all the kernel's memory. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness/checks/perf/census.h"
#include "harness/checks/perf/cgroup.h"
#include "harness/checks/perf/records.h"
#include "harness/checks/perf/tasks.h"

#define ROUNDS 6
/* A leak loses an object in each round. One may be hidden by something older that is freed. */
#define LEAKED (ROUNDS - 1)

static void open_groups(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.read_format |= PERF_FORMAT_GROUP;

    struct target targets[] = {on_task(0), on_task(start_task(trial, NULL)->id),
                               on_cpu(trial->cpu)};
    for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
        /* A software leader moves to the PMU of its member. */
        struct perf_event *leader =
            open_on(trial, software_attr(PERF_COUNT_SW_TASK_CLOCK), targets[i]);
        struct perf_event *member = open_member(leader, attr);

        enable(leader);
        read_event(member);
        if (i == 0)
            close_event(leader);
    }
}

static void follow_descendants(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;
    struct task *parent = start_task(trial, NULL);

    attr.inherit = attr.enable_on_exec = true;

    struct perf_event *leader = open_on(trial, attr, on_task(parent->id));
    open_member(leader, attr);
    struct task *executing = start_task(trial, parent), *owner = start_task(trial, parent);
    start_task(trial, parent);
    run_job(parent, fail_to_fork, NULL);

    /* Each of these ends the likeness of a child's events to its parent's. */
    task_exec(executing, make_program(trial, 1, 1, 1));
    task_open(owner, attr);
    end_task(owner);
    read_event(leader);
    close_event(leader);

    attr.enable_on_exec = false;
    attr.remove_on_exec = true;
    if (try_open(trial, attr, on_task(parent->id), NULL))
        task_exec(start_task(trial, parent), make_program(trial, 1, 1, 1));
}

static void fill_rings(struct trial *trial)
{
    struct perf_event_attr tracking = tracking_attr();
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_CALLCHAIN);

    tracking.mmap = tracking.mmap2 = tracking.mmap_data = tracking.comm = tracking.task = true;
    tracking.namespaces = true;
    open_mapped(trial, tracking, on_task(0));
    start_task(trial, NULL);

    struct perf_event *owner = open_mapped(trial, attr, on_task(0));
    struct perf_event *guest = open_event(trial, attr), *left = open_event(trial, attr);
    control(guest, PERF_EVENT_IOC_SET_OUTPUT, owner->fd);
    control(left, PERF_EVENT_IOC_SET_OUTPUT, owner->fd);
    control(left, PERF_EVENT_IOC_SET_OUTPUT, -1UL);
    try_ioctl(guest, PERF_EVENT_IOC_SET_OUTPUT, left->fd);
    try_ioctl(owner, PERF_EVENT_IOC_SET_OUTPUT, guest->fd);
    fcntl(guest->fd, F_SETFL, O_ASYNC);
    take_samples(guest, 1);
    munmap(
        perf_calls.map(owner->fd, owner->ring.mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, 0),
        owner->ring.mapped_bytes);
    close_event(owner);
}

/* Each is refused at a later stage than the one before, with more to undo. */
static void make_bad_requests(struct trial *trial)
{
    struct target task = on_task(start_task(trial, NULL)->id);
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_CALLCHAIN), bad = attr;
    struct perf_event *own = open_event(trial, attr), *leader = open_on(trial, attr, task);

    try_open(trial, attr, on_task(INT32_MAX), leader);
    bad.type = INT32_MAX;
    try_open(trial, bad, task, leader);
    bad = attr;
    bad.sample_max_stack = UINT16_MAX;
    try_open(trial, bad, task, leader);
    try_open(trial, attr, task, own);
    bad = attr;
    bad.pinned = true;
    try_open(trial, bad, task, leader);
    bad = attr;
    bad.aux_output = true;
    try_open(trial, bad, task, leader);
    try_open(trial, attr, (struct target){task.task, -1, PERF_FLAG_FD_OUTPUT}, own);
    try_ioctl(own, PERF_EVENT_IOC_SET_FILTER, (uintptr_t) "a == 1");
    for (int i = 0; i < GROUP_LIMIT && try_member(leader, trial->kind.attr); i++)
        continue;
}

static int open_as_stranger(void *argument)
{
    const uid_t user = 60000;
    struct perf_event_attr *attr = argument;

    /* A user with no other process, whom the ring's account must not keep. */
    if (syscall(SYS_setresuid, user + getpid() % 1000, -1, -1) < 0)
        return 1;
    perf_calls.map(perf_calls.open(attr, 0, -1, -1, 0), getpagesize(), PROT_READ, MAP_SHARED, 0);
    syscall(SYS_setresuid, -1, user, user);
    perf_calls.open(attr, getppid(), -1, -1, 0);
    perf_calls.open(attr, -1, 0, -1, 0);
    return 0;
}

/* The task has gone, or is another user's, or the ring is of a wrong size. */
static void reach_too_far(struct trial *trial)
{
    struct task *zombie = start_task(trial, NULL);
    struct perf_event *orphan = open_on(trial, trial->kind.attr, on_task(zombie->id));
    struct perf_event *event = open_mapped(trial, trial->kind.attr, on_task(0));

    make_zombie(zombie, NULL);
    try_open(trial, trial->kind.attr, on_task(zombie->id), NULL);
    try_open(trial, trial->kind.attr, on_task(0), orphan);
    perf_calls.map(event->fd, 3 * getpagesize(), PROT_READ, MAP_SHARED, 0);
    try_ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, STDERR_FILENO);
    run_forked(trial, open_as_stranger, &trial->kind.attr);
}

/* A child lacks the member, so the kernel refuses to sum the group. */
static void read_uneven_group(struct trial *trial)
{
    struct task *parent = start_task(trial, NULL);
    struct perf_event_attr attr = trial->kind.attr;
    uint64_t words[8];

    open_on(trial, attr, on_task(parent->id));
    attr.inherit = true;
    attr.read_format |= PERF_FORMAT_GROUP;
    struct perf_event *leader = open_on(trial, attr, on_task(parent->id));
    start_task(trial, parent);
    perf_calls.read(open_member(leader, attr)->fd, words, sizeof(words));
}

/* A pending signal holds its event, and a physical address its page. */
static int trap_and_exit(void *argument)
{
    struct trial *trial = argument;
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_PHYS_ADDR);
    struct perf_event_attr faults = software_attr(PERF_COUNT_SW_PAGE_FAULTS_MIN);

    survive_traps();
    attr.sigtrap = attr.remove_on_exec = true;
    attr.disabled = faults.disabled = false;
    faults.sample_period = 1;
    faults.sample_type = PERF_SAMPLE_PHYS_ADDR;
    perf_calls.open(&attr, 0, -1, -1, 0);
    perf_calls.open(&faults, 0, -1, -1, 0);
    /* An overflow that skids into the exit is for perf.late-traps to judge. */
    work(trial, 2);
    half_work(trial);
    *(volatile char *)mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    return 0;
}

static void take_traps(struct trial *trial)
{
    run_forked(trial, trap_and_exit, trial);
}

/* These have buffers of their own, for each task or for each CPU. */
static void record_branches(struct trial *trial)
{
    struct perf_event_attr attr = branch_attr(trial, 0, PERF_SAMPLE_BRANCH_CALL_STACK);
    struct task *parent = start_task(trial, NULL);

    attr.inherit = true;
    for (int i = 0; i < 2; i++)
        try_open(trial, attr, on_task(parent->id), NULL);
    attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY;
    try_open(trial, attr, on_task(parent->id), NULL);
    start_task(trial, parent);
}

static int open_and_exit(void *attr)
{
    return perf_calls.open(attr, 0, -1, -1, 0) < 0;
}

/* An event holds its opener's namespace, and its cgroup. */
static void open_in_namespace(struct trial *trial)
{
    run_in_pid_namespace(trial, open_and_exit, &trial->kind.attr);
}

static void follow_cgroup(struct trial *trial)
{
    struct perf_event_attr tracking = tracking_attr();

    tracking.cgroup = true;
    try_open(trial, tracking, on_task(0), NULL);

    struct perf_event *event =
        open_on_cgroup(trial, trial->kind.attr, make_cgroup(trial, open_hierarchy(trial), 'a'));
    try_open(trial, trial->kind.attr, event->target,
             open_on(trial, trial->kind.attr, on_cpu(trial->cpu)));
}

static const struct scenario {
    const char *name;
    void (*run)(struct trial *trial);
} scenarios[] = {
    {"opening and closing groups", open_groups},
    {"inheriting, executing and exiting", follow_descendants},
    {"mapping, sharing and filling rings", fill_rings},
    {"recording branches", record_branches},
    {"opening in a pid namespace", open_in_namespace},
    {"following a cgroup", follow_cgroup},
    {"reading an uneven group", read_uneven_group},
    {"taking traps", take_traps},
    {"reaching for what is gone or forbidden", reach_too_far},
    {"refused requests", make_bad_requests},
};

/* Each is a trial of its own, which closes what it opened. */
static void run_scenarios(struct trial *trial, const struct scenario *first, size_t count)
{
    for (const struct scenario *scenario = first; scenario < first + count; scenario++) {
        struct trial result;

        if (fails_on_its_own(trial, scenario->run, NULL, &result))
            trial_break(trial, "%s: %s", scenario->name, result.detail);
    }
}

static struct holding growth_over_rounds(struct trial *trial, const struct scenario *first,
                                         size_t count)
{
    run_scenarios(trial, first, count);

    const struct census *before = take_census(trial);
    for (int round = 0; round < ROUNDS; round++)
        run_scenarios(trial, first, count);
    return first_growth(trial, before, LEAKED);
}

static void memory_is_given_back(struct trial *trial)
{
    if (!machine_is_ours())
        trial_skip(trial, "other programs use the kernel's memory too");

    struct holding growth = growth_over_rounds(trial, scenarios, ARRAY_SIZE(scenarios));
    const char *cause = "every scenario";
    for (size_t i = 0; growth.count >= LEAKED && i < ARRAY_SIZE(scenarios); i++) {
        struct holding alone = growth_over_rounds(trial, &scenarios[i], 1);

        if (alone.count >= LEAKED) {
            growth = alone;
            cause = scenarios[i].name;
            break;
        }
    }
    expect_usually(trial, growth.count, 0, LEAKED - 1, "the growth of %s over %d rounds of %s",
                   growth.name, ROUNDS, cause);
}

RULES(run_leaks, kernel_memory_leaked, RULE("pmu", memory_is_given_back, PMU_SAMPLED),
      RULE("software", memory_is_given_back, FAULTS_SAMPLED, NEEDS_THOROUGH))

const struct check perf_leaks = {
    .name = "perf.leaks",
    .claim = "events, their children, rings and refused requests leave no kernel memory behind",
    .needs = NEEDS_PERF | NEEDS_STRESS | NEEDS_SYSTEM_WIDE,
    .seconds = 60,
    .depends = {"perf.open", "perf.exec", "perf.ring", "perf.records"},
    .run = run_leaks,
};
