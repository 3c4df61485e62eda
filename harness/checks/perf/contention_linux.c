/* Two CPUs operate on the same events at once, so that they fight over those events' locks. */
#include <sys/mman.h>
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/tasks.h"

/* What a contender executes in user mode to choose an operation and call it, at the most. */
#define OPERATION_INSTRUCTIONS 400
#define MIN_TURNS 8

/* The events that follow one of the two tasks. */
struct followers {
    struct perf_event *witness; /* always counts, whatever happens to the others */
    struct perf_event *leader;  /* samples */
};

struct contender {
    struct trial *trial;
    const struct followers *followers; /* of both tasks */
    int64_t steps, stride;
    struct contender **latest; /* shared: which of the two began the last step */

    int64_t last_counts[2], least_step;
    int64_t turns;      /* steps that followed one of the other task's */
    const char *failed; /* the first operation that did */
};

/* Each returns whether its calls worked. Both tasks run them, so they use no expectations. */
static bool read_witness(struct contender *contender, int task)
{
    uint64_t words[3];

    if (perf_calls.read(contender->followers[task].witness->fd, words, sizeof(words)) <= 0)
        return false;
    contender->least_step =
        MIN(contender->least_step, (int64_t)words[0] - contender->last_counts[task]);
    contender->last_counts[task] = (int64_t)words[0];
    return true;
}

/* The other task may have a member in the group just now. */
static bool read_group(struct contender *contender, int task)
{
    uint64_t words[8];
    ssize_t length = perf_calls.read(contender->followers[task].leader->fd, words, sizeof(words));

    return length > 0 && (words[0] == 1 || words[0] == 2) &&
           length == (ssize_t)((3 + words[0]) * sizeof(words[0]));
}

static bool restart_group(struct contender *contender, int task)
{
    const struct perf_event *leader = contender->followers[task].leader;

    return try_ioctl(leader, PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP) == 0 &&
           try_ioctl(leader, PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP) == 0 &&
           try_ioctl(leader, PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP) == 0;
}

static bool renew_period(struct contender *contender, int task)
{
    const struct perf_event *leader = contender->followers[task].leader;

    return try_ioctl(leader, PERF_EVENT_IOC_PERIOD, (uintptr_t)&leader->attr.sample_period) == 0;
}

static bool join_and_leave(struct contender *contender, int task)
{
    const struct perf_event *leader = contender->followers[task].leader;
    struct perf_event_attr attr = contender->trial->kind.attr;

    attr.disabled = false;

    int fd = perf_calls.open(&attr, leader->target.task, -1, leader->fd, 0);
    return fd >= 0 && close(fd) == 0;
}

static bool map_and_unmap(struct contender *contender, int task)
{
    size_t length = 2 * (size_t)getpagesize();
    void *ring =
        perf_calls.map(contender->followers[task].leader->fd, length, PROT_READ, MAP_SHARED, 0);

    return ring != MAP_FAILED && munmap(ring, length) == 0;
}

/* A prime number of them, so that any stride reaches each. */
static const struct operation {
    const char *name;
    bool (*run)(struct contender *contender, int task);
} operations[] = {
    {"reading a count", read_witness},   {"restarting a group", restart_group},
    {"reading a group", read_group},     {"joining a group", join_and_leave},
    {"reading a count", read_witness},   {"setting a period", renew_period},
    {"mapping the ring", map_and_unmap},
};

static void contend(struct contender *contender)
{
    for (int64_t step = 0; step < contender->steps && !contender->failed; step++) {
        const struct operation *operation =
            &operations[(size_t)(step * contender->stride) % ARRAY_SIZE(operations)];

        contender->turns +=
            __atomic_exchange_n(contender->latest, contender, __ATOMIC_RELAXED) != contender;
        if (!operation->run(contender, (int)(step / (int64_t)ARRAY_SIZE(operations) % 2)))
            contender->failed = operation->name;
        if (step % (int64_t)ARRAY_SIZE(operations) == 0)
            work(contender->trial, 1);
    }
}

static void contend_as_job(struct task *task)
{
    contend(task->argument);
}

static struct followers follow(struct trial *trial, pid_t task)
{
    struct perf_event_attr witness = trial->kind.attr, leader = sampling_attr(trial, 0);

    witness.pinned = true;
    leader.read_format = FORMAT_TIMES | PERF_FORMAT_GROUP;
    leader.disabled = false;
    return (struct followers){open_on(trial, witness, on_task(task)),
                              open_on(trial, leader, on_task(task))};
}

static void judge_contender(const struct contender *contender, const struct perf_event *witness)
{
    struct trial *trial = contender->trial;
    int64_t caused = contender->steps / (int64_t)ARRAY_SIZE(operations) * trial->kind.unit;
    int64_t own_code = contender->steps * OPERATION_INSTRUCTIONS;

    expect(trial, !contender->failed, "%s failed while another CPU used the same events",
           contender->failed);
    trial->conclusive = true;
    expect_between(trial, contender->least_step, 0, INT64_MAX,
                   "the least step between two readings");
    trial->conclusive = false;

    int64_t count = read_count(witness);
    expect_between(trial, count, caused, INT64_MAX, "the least count beside contended events");
    expect_usually(trial, count, caused, caused + own_code + kind_strays(&trial->kind),
                   "the count beside contended events");
}

static void two_cpus_share_events(struct trial *trial)
{
    int64_t steps = (trial->context->offers & NEEDS_THOROUGH ? 200 : 8) * ARRAY_SIZE(operations);
    struct task *rival = start_task(trial, NULL);
    struct contender *latest = NULL;

    move_task(rival, other_cpu(trial));

    struct followers followers[] = {follow(trial, gettid()), follow(trial, rival->id)};
    struct contender contenders[2];
    for (int i = 0; i < 2; i++) {
        contenders[i] =
            (struct contender){trial, followers, steps, .stride = 1 + 2 * i, .latest = &latest};
        enable(followers[i].witness);
    }
    begin_job(rival, contend_as_job, &contenders[1]);
    contend(&contenders[0]);
    await_job(rival);
    for (int i = 0; i < 2; i++)
        disable(followers[i].witness);
    for (int i = 0; i < 2; i++)
        judge_contender(&contenders[i], followers[i].witness);
    if (contenders[0].turns < MIN_TURNS)
        trial_void(trial, "the two CPUs hardly ran at the same time");
}

RULES(run_contention, count_races, RULE("two-cpus", two_cpus_share_events, PMU_SAMPLED))

/* A kernel with such a race may crash, so this counts as changing the machine. */
const struct check perf_contention = {
    .name = "perf.contention",
    .claim = "two CPUs may read, restart, join and map the same events at once",
    .needs = NEEDS_PERF | NEEDS_PMU | NEEDS_X86 | NEEDS_STRESS,
    .depends = {"perf.control", "perf.groups", "perf.mmap", "perf.periods"},
    .run = run_contention,
};
