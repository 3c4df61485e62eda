/* Throttling, under a limit that is lowered so that a few samples reach it. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/tasks.h"

#define SAMPLES_PER_TICK 8
/* More than that would need periods that are shorter than a PMI. */
#define MAX_SAMPLES_PER_TICK 100
#define MAX_CYCLES 4
#define MAX_RATE SYSCTL("event_max_sample_rate")
#define MAX_PERCENT SYSCTL("cpu_time_max_percent")

struct throttle_body {
    uint64_t time, id, stream_id;
};

/* The kernel takes a new rate only while it is free to lower it. */
static void limit_rate(struct trial *trial, int rate, int percent)
{
    change_setting(trial, MAX_PERCENT, percent);
    change_setting(trial, MAX_RATE, rate);
    trial->expects_throttling = true;
}

/* The PMU's events, or else cpu-clock, at a period of that many ns or about as many. */
static struct perf_event_attr limited_attr(const struct trial *trial, int64_t ns)
{
    struct perf_event_attr attr = tracking_attr();
    bool on_pmu = trial->kind.bit == PMU_KIND;

    attr.type = on_pmu ? trial->kind.attr.type : PERF_TYPE_SOFTWARE;
    attr.config = on_pmu ? trial->kind.attr.config : PERF_COUNT_SW_CPU_CLOCK;
    /* A unit takes 20 us until a void trial makes it grow, and ticks do not grow with it. */
    attr.sample_period = on_pmu ? ns * (trial->kind.unit / trial->growth) / 20000 : ns;
    return attr;
}

static struct perf_event *open_limited(struct trial *trial, struct target target, int64_t ns)
{
    struct perf_event_attr attr = limited_attr(trial, ns);

    attr.pinned = target.task == -1;
    limit_rate(trial, (int)(SAMPLES_PER_TICK * (1000000000 / tick_ns())), 99);

    struct perf_event *event = open_on(trial, attr, target);
    map_ring(event, 8);
    return event;
}

/* Rounded, since a tick need not be a whole number of ns. */
static int64_t samples_per_tick(int rate)
{
    return MAX((rate * tick_ns() + 500000000) / 1000000000, 1);
}

static void spin(void)
{
    loop_workload.run(10000, NULL);
}

/* Works until a record of that type comes, and returns how many samples came before it. */
static int64_t work_until(struct perf_event *event, uint32_t type)
{
    struct trial *trial = event->trial;
    int64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID), samples = 0;
    struct record record = {0};

    while (record.type != type) {
        if (!next_record(event, &record)) {
            expect_usually(trial, (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / tick_ns(), 0, 3,
                           "ticks without a record of %s",
                           type == PERF_RECORD_THROTTLE ? "throttling" : "its end");
            spin();
        } else if (record.type == PERF_RECORD_SAMPLE) {
            samples++;
        } else {
            const struct throttle_body *body = record.body;

            expect_equal(trial, record.type, type, "the type of the record after samples");
            expect_equal(trial, record.body_size, sizeof(*body), "the size of its body");
            expect_equal(trial, body->id, event->id, "its id");
            expect_equal(trial, body->stream_id, event->id, "its stream id");
            expect_equal(trial, record.identifier, event->id, "its identifier");
            expect_usually(trial, body->time, record.time - 1000000, record.time + 1000000,
                           "its time, beside that of its sample_id");
        }
    }
    return samples;
}

/*
 * From the end of one throttling to the next. A stall, as of a virtual CPU, lets a tick come first
 * and start the kernel's count again; so an excess must last for several cycles.
 */
static int64_t samples_until_throttled(struct perf_event *event, int64_t max)
{
    int64_t samples = work_until(event, PERF_RECORD_THROTTLE);

    for (int cycle = 1; samples > max && cycle < MAX_CYCLES; cycle++) {
        work_until(event, PERF_RECORD_UNTHROTTLE);
        samples = work_until(event, PERF_RECORD_THROTTLE);
    }
    return samples;
}

/* The sample that reaches the limit follows the record of throttling. */
static void expect_cycle(struct perf_event *event)
{
    expect_between(event->trial, work_until(event, PERF_RECORD_UNTHROTTLE), 0, 1,
                   "samples while throttled");
    expect_usually(event->trial, samples_until_throttled(event, SAMPLES_PER_TICK),
                   SAMPLES_PER_TICK - 1, SAMPLES_PER_TICK, "samples between a tick and throttling");
}

static void ticks_end_throttling(struct trial *trial)
{
    struct perf_event *event = open_limited(trial, on_task(0), 40000);

    expect_usually(trial, work_until(event, PERF_RECORD_THROTTLE), SAMPLES_PER_TICK - 1,
                   2 * SAMPLES_PER_TICK, "samples before the first throttling");
    expect_cycle(event);

    /* So do a switch and a new period, without waiting for the tick. */
    sleep_ns(tick_ns());
    expect_equal(trial, event->ring.page->data_head > event->ring.next, true,
                 "whether a record came when the task woke");
    expect_cycle(event);
    count_records(event, 0);
    set_period(event, 4 * event->attr.sample_period);
    expect_usually(trial, count_records(event, PERF_RECORD_UNTHROTTLE), 1, 1,
                   "ends of throttling right after PERIOD");
    set_period(event, 4 * event->attr.sample_period);
    expect_usually(trial, count_records(event, PERF_RECORD_UNTHROTTLE), 0, 0,
                   "ends of throttling after a second PERIOD");
    work_until(event, PERF_RECORD_THROTTLE);
}

static void cpu_events_are_throttled(struct trial *trial)
{
    struct perf_event *event = open_limited(trial, on_cpu(trial->cpu), 40000);

    work_until(event, PERF_RECORD_THROTTLE);
    expect_cycle(event);
}

/* An event must stay stopped while it is throttled, though others come and take its counter. */
static void neighbours_do_not_end_throttling(struct trial *trial)
{
    struct perf_event *event = open_limited(trial, on_cpu(trial->cpu), 40000);

    work_until(event, PERF_RECORD_THROTTLE);
    for (int i = 0; i < 2; i++) {
        struct perf_event *neighbour = open_event(trial, trial->kind.attr);

        count_work(neighbour, 4);
        expect_work(trial, read_count(neighbour), 4, "an event beside a throttled one");
    }
    expect_between(trial, work_until(event, PERF_RECORD_UNTHROTTLE), 0, 1,
                   "samples while throttled");
}

static void slow_events_are_left_alone(struct trial *trial)
{
    struct perf_event *event = open_limited(trial, on_task(0), 2 * tick_ns() / SAMPLES_PER_TICK);
    int64_t samples = 0, throttles = 0;
    struct record record;

    for (int i = 0; i < 100000 && samples < 2 * SAMPLES_PER_TICK + 2; i++) {
        spin();
        while (next_record(event, &record)) {
            samples += record.type == PERF_RECORD_SAMPLE;
            throttles += record.type != PERF_RECORD_SAMPLE;
        }
    }
    expect_usually(trial, throttles, 0, 0, "records of throttling at half the limit");
    expect_usually(trial, samples, 2 * SAMPLES_PER_TICK + 2, INT64_MAX,
                   "samples at half the limit");
}

/* The same must follow from a new percentage: 99 allows each interrupt 49 us, and 1 half of one. */
static void percentage_sets_the_limit(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, 0);

    limit_rate(trial, 20000, 99);
    change_setting(trial, MAX_PERCENT, 1);
    attr.sample_period *= 3;
    take_samples(open_event(trial, attr), 3 * 64);
    expect_usually(trial, read_setting(trial, MAX_RATE), 1, 19999,
                   "kernel.perf_event_max_sample_rate, once the percentage was lowered");
}

/* A share of 0 or 100 turns the limiter off, and one that is ample must leave it idle. */
static void limit_stays_unless_exceeded(struct trial *trial)
{
    static const int percentages[] = {0, 100, 99};

    for (size_t i = 0; i < ARRAY_SIZE(percentages); i++) {
        int rate = percentages[i] == 99 ? 1000 : 1000000;

        limit_rate(trial, rate, 1);
        change_setting(trial, MAX_PERCENT, percentages[i]);
        struct perf_event *event = open_event(trial, sampling_attr(trial, 0));
        take_samples(event, 3);
        close_event(event);
        expect_usually(trial, read_setting(trial, MAX_RATE), rate, rate,
                       "kernel.perf_event_max_sample_rate, with a percentage of %d",
                       percentages[i]);
    }
}

/* The kernel's line names the average time, the allowance that it broke, and the new rate. */
static void expect_logged(struct trial *trial, int log, int rate)
{
    char line[512];

    for (ssize_t length; (length = read(log, line, sizeof(line) - 1)) > 0;) {
        line[length] = '\0';

        char *figures = strstr(line, "interrupt took too long (");
        if (!figures)
            continue;
        long average = strtol(strchr(figures, '(') + 1, &figures, 10);
        long allowed = strtol(figures + strspn(figures, " >"), &figures, 10);
        long logged_rate = strtol(strpbrk(figures, "0123456789") ?: "", NULL, 10);

        expect_between(trial, allowed, 1, average - 1, "the allowance in the kernel's log");
        expect_between(trial, logged_rate, rate, INT64_MAX, "the least rate in the kernel's log");
    }
}

static void slow_interrupts_lower_the_limit(struct trial *trial)
{
    int log = trial_own_fd(trial, open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC), "the log");
    struct perf_event *event = open_event(trial, sampling_attr(trial, 0));

    /* That allows each interrupt 10 ns. */
    limit_rate(trial, 1000000, 1);
    lseek(log, 0, SEEK_END);
    take_samples(event, 10);

    int rate = read_setting(trial, MAX_RATE);
    expect_between(trial, rate, 1, 999999,
                   "kernel.perf_event_max_sample_rate, after interrupts that took too long");
    if (machine_is_exact())
        expect_between(trial, samples_per_tick(rate), 2, INT64_MAX,
                       "the least samples a tick, where a PMI takes a few us");
    expect_logged(trial, log, rate);

    /* From here on the rate stays as it is. */
    change_setting(trial, MAX_PERCENT, 100);
    rate = read_setting(trial, MAX_RATE);
    int64_t per_tick = samples_per_tick(rate);
    if (per_tick > MAX_SAMPLES_PER_TICK)
        return;
    event = open_event(trial, limited_attr(trial, tick_ns() / per_tick / 4));
    map_ring(event, 8);
    work_until(event, PERF_RECORD_THROTTLE);
    work_until(event, PERF_RECORD_UNTHROTTLE);
    expect_usually(trial, samples_until_throttled(event, per_tick + 1), per_tick - 1, per_tick + 1,
                   "samples between a tick and throttling, at the lowered rate");
}

static void limits_are_validated(struct trial *trial)
{
    change_setting(trial, MAX_PERCENT, 25);
    expect_errno(trial, try_setting(MAX_RATE, 0), EINVAL, "a limit of 0 samples a second");
    expect_errno(trial, try_setting(MAX_PERCENT, 101), EINVAL, "a limit of 101%");
    for (int percent = 0; percent <= 100; percent += 100) {
        change_setting(trial, MAX_PERCENT, percent);
        expect_errno(trial, try_setting(MAX_RATE, read_setting(trial, MAX_RATE)), EINVAL,
                     "setting the rate while it cannot be lowered");
    }
}

RULES(run_throttle, throttling_wrong, RULE("task", ticks_end_throttling, PMU_SAMPLED | NO_KIND),
      RULE("cpu", cpu_events_are_throttled, PMU_SAMPLED),
      RULE("neighbours", neighbours_do_not_end_throttling, PMU_SAMPLED),
      RULE("slow-event", slow_events_are_left_alone, NO_KIND),
      RULE("slow-interrupts", slow_interrupts_lower_the_limit, PMU_SAMPLED),
      RULE("percentage", percentage_sets_the_limit, PMU_SAMPLED),
      RULE("ample-share", limit_stays_unless_exceeded, PMU_SAMPLED),
      RULE("limits", limits_are_validated, NO_KIND))

const struct check perf_throttle = {
    .name = "perf.throttle",
    .claim = "an event is throttled at the limit of samples a tick, says so, and resumes",
    .needs = NEEDS_PERF | NEEDS_STRESS | NEEDS_KERNEL,
    .depends = {"perf.periods"},
    .run = run_throttle,
};
