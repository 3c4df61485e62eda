/* How the kernel tells of records and overflows: poll, SIGIO and SIGTRAP. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/tasks.h"

/* Only a wake-up that never comes waits this long. */
#define WAIT_MS 200

static int poll_now(const struct perf_event *event)
{
    struct pollfd request = {event->fd, POLLIN, 0};

    poll(&request, 1, 0);
    return request.revents;
}

/* Unlike poll, epoll looks at a descriptor again only when its waiters have been woken. */
static int watch(const struct perf_event *event)
{
    int epoll = trial_own_fd(event->trial, epoll_create1(EPOLL_CLOEXEC), "an epoll instance");

    epoll_ctl(epoll, EPOLL_CTL_ADD, event->fd, &(struct epoll_event){.events = EPOLLIN});
    return epoll;
}

static int woken_for(int epoll, int milliseconds)
{
    struct epoll_event ready = {0};

    epoll_wait(epoll, &ready, 1, milliseconds);
    return (int)ready.events;
}

/* Takes samples one by one. A wake-up is due at each `every`, or when each `bytes` are passed. */
static void expect_wakeups(struct perf_event *event, int64_t every, int64_t bytes)
{
    struct trial *trial = event->trial;
    int64_t samples = 0, wakeups = 0;

    take_samples(event, 0);
    while (samples < 7) {
        count_work(event, 1);
        expect_samples(event, 1, "for a unit of work");
        samples++;

        int64_t due = every ? samples / every : ((int64_t)event->ring.page->data_head - 1) / bytes;
        expect_equal(trial, poll_now(event), due > wakeups ? POLLIN : 0, "poll after sample %ld",
                     samples);
        expect_equal(trial, poll_now(event), 0, "a second poll after sample %ld", samples);
        wakeups = due;
    }
}

static void every_nth_sample_wakes(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_IP);

    attr.wakeup_events = 3;
    expect_wakeups(open_mapped(trial, attr, on_task(0)), 3, 0);
}

static void watermark_wakes(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_IP);

    attr.watermark = true;
    attr.wakeup_watermark = 40;
    expect_wakeups(open_mapped(trial, attr, on_task(0)), 0, 40);
}

static void half_a_ring_wakes(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_STACK_USER);

    attr.sample_stack_user = getpagesize() / 5 / 8 * 8;
    expect_wakeups(open_mapped(trial, attr, on_task(0)), 0, getpagesize() / 2);
}

static void waiters_are_woken(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_IP);

    attr.wakeup_events = 1;
    attr.inherit = true;
    prevent_swaps(trial);

    struct perf_event *owner = open_mapped(trial, attr, on_task_and_cpu(0, trial->cpu));
    struct perf_event *guest = open_on(trial, attr, owner->target);
    control(guest, PERF_EVENT_IOC_SET_OUTPUT, owner->fd);

    int epoll = watch(owner);
    expect_equal(trial, woken_for(epoll, 0), 0, "epoll before any sample");
    take_samples(owner, 1);
    expect_samples(owner, 1, "before a wake-up");
    expect_equal(trial, woken_for(epoll, WAIT_MS), EPOLLIN, "epoll after a sample");
    expect_equal(trial, woken_for(epoll, 0), 0, "epoll a second time");
    take_samples(guest, 1);
    expect_samples(owner, 1, "of a redirected event");
    expect_equal(trial, woken_for(epoll, WAIT_MS), EPOLLIN, "epoll after a redirected sample");
    woken_for(epoll, 0);

    struct task *child = start_task(trial, NULL);
    enable(owner);
    task_work(trial, child, 2);
    disable(owner);
    expect_sample(owner);
    expect_equal(trial, woken_for(epoll, WAIT_MS), EPOLLIN, "epoll after a child's sample");
}

static void exit_hangs_up(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;
    struct task *parent = start_task(trial, NULL);
    struct perf_event *own = open_mapped(trial, attr, on_task(parent->id));

    attr.inherit = true;

    struct perf_event *inherited =
        open_mapped(trial, attr, on_task_and_cpu(parent->id, trial->cpu));
    struct task *child = start_task(trial, parent);
    int epolls[] = {watch(own), watch(inherited)};
    expect_equal(trial, poll_now(own), 0, "poll of a live task's event");
    end_task(parent);
    expect_equal(trial, woken_for(epolls[0], WAIT_MS), EPOLLHUP, "epoll once the task has exited");
    expect_equal(trial, woken_for(epolls[1], 0), 0, "epoll while a child lives on");
    end_task(child);
    expect_equal(trial, woken_for(epolls[1], WAIT_MS), EPOLLHUP, "epoll once all have exited");
}

static void removal_hangs_up(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;
    struct task *task = start_task(trial, NULL);

    attr.remove_on_exec = true;
    require_feature(trial, attr, "remove_on_exec", SINCE_LINUX(5, 13));

    struct perf_event *event = open_mapped(trial, attr, on_task(task->id));
    int epoll = watch(event);
    task_exec(task, make_program(trial, 1, 1, 1));
    expect_equal(trial, woken_for(epoll, WAIT_MS), EPOLLHUP,
                 "epoll once exec has removed the event");
    enable(event);
    expect_equal(trial, poll_now(event), POLLHUP, "poll of that event, after ENABLE");
}

static void loss_of_a_ring_hangs_up(struct trial *trial)
{
    struct perf_event *owner = open_mapped(trial, trial->kind.attr, on_task(0));
    struct perf_event *guest = open_event(trial, trial->kind.attr);

    control(guest, PERF_EVENT_IOC_SET_OUTPUT, owner->fd);
    int epoll = watch(guest);
    expect_equal(trial, woken_for(epoll, 0), 0, "epoll of an event that shares a ring");
    perf_ring_unmap(&owner->ring);
    expect_equal(trial, woken_for(epoll, WAIT_MS), EPOLLHUP, "epoll once that ring is unmapped");
}

RULES(run_poll, wakeup_wrong, RULE("wakeup-events", every_nth_sample_wakes, EVERY_KIND_SAMPLED),
      RULE("watermark", watermark_wakes, FAULTS_SAMPLED),
      RULE("half-ring", half_a_ring_wakes, FAULTS_SAMPLED),
      RULE("waiters", waiters_are_woken, CPU_WIDE_KINDS | SAMPLED),
      RULE("hang-up", exit_hangs_up, NO_KIND), RULE("removal", removal_hangs_up, NO_KIND),
      RULE("unmapping", loss_of_a_ring_hangs_up, NO_KIND))

const struct check perf_poll = {
    .name = "perf.poll",
    .claim = "poll wakes at each nth sample, at the watermark and at exit, and at no other time",
    .needs = NEEDS_PERF,
    .depends = {"perf.ring"},
    .run = run_poll,
};

#define SIGNAL_LIMIT 16

/* A handler has no other way to hand these over. */
static volatile sig_atomic_t signal_count;
static siginfo_t signals[SIGNAL_LIMIT];

static void note_signal(int number, siginfo_t *details, void *context)
{
    (void)number, (void)context;
    signals[signal_count++ % SIGNAL_LIMIT] = *details;
}

/* The first signal's page faults are taken here. The handler stays, for a signal that is late. */
static void catch_signal(int number)
{
    memset(signals, 0, sizeof(signals));
    sigaction(number,
              &(struct sigaction){.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    raise(number);
    signal_count = 0;
}

static struct perf_event *open_signalling(struct trial *trial, struct perf_event_attr attr)
{
    struct perf_event *event = open_mapped(trial, attr, on_task_and_cpu(0, trial->cpu));

    catch_signal(SIGRTMIN);
    fcntl(event->fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()});
    fcntl(event->fd, F_SETSIG, SIGRTMIN);
    expect_errno(trial, fcntl(event->fd, F_SETFL, O_ASYNC), 0, "O_ASYNC");
    return event;
}

static void expect_signals(const struct perf_event *event, int count, int last_code,
                           const char *when)
{
    expect_usually(event->trial, signal_count, count, count, "signals %s", when);
    for (int i = 0; i < count; i++) {
        expect_equal(event->trial, signals[i].si_code, i == count - 1 ? last_code : POLL_IN,
                     "si_code of signal %d %s", i + 1, when);
        expect_equal(event->trial, signals[i].si_fd, event->fd, "si_fd");
    }
    signal_count = 0;
}

static void refresh_limits_overflows(struct trial *trial)
{
    struct perf_event *event = open_signalling(trial, sampling_attr(trial, PERF_SAMPLE_IP));

    control(event, PERF_EVENT_IOC_REFRESH, 2);
    control(event, PERF_EVENT_IOC_REFRESH, 1);
    work(trial, 5);
    expect_samples(event, 3, "after REFRESH of 2 and of 1");
    expect_signals(event, 3, POLL_HUP, "after REFRESH of 2 and of 1");
    expect_work(trial, read_count(event), 3, "the count of an event that REFRESH has stopped");

    int64_t enabled = read_event(event).enabled;
    work(trial, 1);
    expect_equal(trial, read_event(event).enabled, enabled, "its time_enabled");
}

static void refresh_restarts(struct trial *trial)
{
    struct perf_event *event = open_signalling(trial, sampling_attr(trial, PERF_SAMPLE_IP));

    for (int i = 0; i < 2; i++) {
        const char *when = i ? "after a second REFRESH of 1" : "after a REFRESH of 1";

        control(event, PERF_EVENT_IOC_REFRESH, 1);
        work(trial, 3);
        expect_samples(event, 1, when);
        expect_signals(event, 1, POLL_HUP, when);
    }
}

static void signals_stop_with_o_async(struct trial *trial)
{
    struct perf_event *event = open_signalling(trial, sampling_attr(trial, PERF_SAMPLE_IP));

    take_samples(event, 2);
    expect_samples(event, 2, "with O_ASYNC");
    expect_signals(event, 2, POLL_IN, "with O_ASYNC");
    fcntl(event->fd, F_SETFL, 0);
    count_work(event, 1);
    expect_signals(event, 0, 0, "once O_ASYNC is cleared");
}

static void children_signal_too(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_IP);

    attr.inherit = true;
    prevent_swaps(trial);

    struct perf_event *event = open_signalling(trial, attr);
    struct task *child = start_task(trial, NULL);
    enable(event);
    task_work(trial, child, 1);
    task_work(trial, child, 1);
    disable(event);

    int64_t samples = count_records(event, PERF_RECORD_SAMPLE);
    expect_usually(trial, samples, 1, 2, "samples of a child");
    expect_signals(event, (int)samples, POLL_IN, "for a child's samples");
}

/* What follows si_addr in a SIGTRAP of perf_event's. The C library has no names for it. */
struct trap_details {
    void *address;
    uint64_t data;
    uint32_t type;
};

#define TRAP_PERF_CODE 6

static void expect_traps(const struct perf_event *event, int count, uint64_t data)
{
    struct trial *trial = event->trial;

    expect_usually(trial, signal_count, count, count, "SIGTRAPs");
    for (int i = 0; i < count; i++) {
        struct trap_details details;

        memcpy(&details, (char *)&signals[i] + offsetof(siginfo_t, si_addr), sizeof(details));
        expect_equal(trial, signals[i].si_code, TRAP_PERF_CODE, "si_code");
        expect_equal(trial, details.data, data, "si_perf_data");
        expect_equal(trial, details.type, event->attr.type, "si_perf_type");
        if (trial->kind.bit == BREAKPOINT_KIND)
            expect_equal(trial, (intptr_t)details.address, event->attr.bp_addr, "si_addr");
    }
    signal_count = 0;
}

static void overflow_traps(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_ADDR);

    attr.sigtrap = attr.remove_on_exec = true;
    attr.sig_data = 0x1122334455667788;
    require_feature(trial, attr, "sigtrap", SINCE_LINUX(5, 13));
    catch_signal(SIGTRAP);
    if (trial->context->offers & NEEDS_SYSTEM_WIDE)
        expect_open(trial, attr, on_cpu(trial->cpu), NULL, EINVAL, "sigtrap on a whole CPU");

    struct perf_event *event = open_event(trial, attr);
    take_samples(event, 3);
    expect_traps(event, 3, attr.sig_data);
    if (trial->kind.bit != BREAKPOINT_KIND)
        return;
    attr = event->attr;
    attr.sig_data = 7;
    control(event, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, (uintptr_t)&attr);
    count_work(event, 1);
    expect_traps(event, 1, attr.sig_data);
}

/* The signal goes to the thread that caused the event. */
static void threads_trap_too(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_ADDR);

    attr.sigtrap = attr.remove_on_exec = attr.inherit = attr.inherit_thread = true;
    attr.sig_data = 5;
    require_feature(trial, attr, "sigtrap", SINCE_LINUX(5, 13));
    catch_signal(SIGTRAP);
    prevent_swaps(trial);
    struct perf_event *event = open_event(trial, attr);
    struct task *thread = start_thread(trial);

    for (attr = event->attr; attr.sig_data <= 6; attr.sig_data++) {
        control(event, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, (uintptr_t)&attr);
        enable(event);
        task_work(trial, thread, 1);
        disable(event);
        expect_traps(event, 1, attr.sig_data);
    }
}

RULES(run_signals, overflow_signal_wrong,
      RULE("refresh", refresh_limits_overflows, EVERY_KIND_SAMPLED),
      RULE("refresh-again", refresh_restarts, CPU_WIDE_KINDS | SAMPLED),
      RULE("o-async", signals_stop_with_o_async, FAULTS_SAMPLED),
      RULE("children", children_signal_too, FAULTS_SAMPLED),
      RULE("sigtrap", overflow_traps, EVERY_KIND_SAMPLED),
      RULE("sigtrap-of-thread", threads_trap_too, BREAKPOINT_KIND))

const struct check perf_signals = {
    .name = "perf.signals",
    .claim = "SIGIO and SIGTRAP come once for each overflow, with the right details and limit",
    .needs = NEEDS_PERF,
    .depends = {"perf.sample-fields", "overflow.signal"},
    .run = run_signals,
};

RULES(run_breakpoint_refresh, breakpoint_stays_stopped,
      RULE("refresh-again", refresh_restarts, BREAKPOINT_KIND))

const struct check perf_breakpoint_refresh = {
    .name = "perf.breakpoint-refresh",
    .claim = "a breakpoint that has used up its REFRESH limit works again after another",
    .needs = NEEDS_PERF | NEEDS_X86 | NEEDS_THOROUGH,
    .depends = {"perf.signals"},
    .run = run_breakpoint_refresh,
};
