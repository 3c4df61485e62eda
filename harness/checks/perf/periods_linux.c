/* When samples come: fixed periods, the clock events, frequency mode and throttling. */
#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/stopwatch.h"

#define NS_PER_SECOND 1000000000

static void period_survives_pauses(struct trial *trial)
{
    struct task *neighbour = start_task(trial, NULL);
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_READ);

    attr.sample_period = 3 * trial->kind.unit;

    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    take_samples(event, 0);
    for (int i = 0; i < 3; i++) {
        enable(event);
        work(trial, 1);
        task_work(trial, neighbour, 1);
        work(trial, 1);
        disable(event);
    }
    for (int64_t i = 1; i <= 2; i++)
        expect_work(trial, expect_sample(event).reading.counts[0], 3 * i,
                    "the count at sample %ld, over switches and stops", i);
    expect_samples(event, 0, "beyond those due");
}

/* A software event's new period starts with a sample. */
static void new_period_holds(struct trial *trial)
{
    for (int running = 0; running < 2; running++) {
        struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_READ);
        struct record sample;

        attr.sample_period = 1000 * trial->kind.unit;
        trial->setting = running ? "changed while running" : "changed while disabled";

        struct perf_event *event = open_mapped(trial, attr, on_task(0));
        enable(event);
        work(trial, 1);
        if (!running)
            disable(event);
        set_period(event, trial->kind.unit);
        take_samples(event, 3);
        expect_work(trial, read_count(event) - trial->kind.unit / 2, 4, "the count");

        int64_t samples = 0;
        while (next_of_type(event, PERF_RECORD_SAMPLE, &sample))
            samples++;
        expect_usually(trial, samples, trial->kind.bit == PMU_KIND || !running ? 3 : 1,
                       trial->kind.bit == PMU_KIND ? 3 : 4, "samples in three new periods");
        close_event(event);
    }
}

static void periods_sum_to_the_count(struct trial *trial)
{
    struct perf_event *event = open_event(trial, sampling_attr(trial, PERF_SAMPLE_PERIOD));
    struct record sample;
    int64_t sum = 0;

    map_ring(event, 4);
    take_samples(event, 3);
    while (next_of_type(event, PERF_RECORD_SAMPLE, &sample))
        sum += (int64_t)sample.period;
    expect_usually(trial, sum, 3 * trial->kind.unit, read_count(event), "the sum of the periods");
}

static void counting_event_gives_no_samples(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_IP);

    attr.sample_period = 0;

    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    count_work(event, 2);
    expect_equal(trial, event->ring.page->data_head, 0, "data_head of an event with no period");
}

/* A rate that the kernel does not throttle, even if it has lowered its limit. */
static int64_t allowed_rate(struct trial *trial, int64_t wanted)
{
    int64_t limit = read_setting(trial, SYSCTL("event_max_sample_rate"));

    if (limit < 4 * wanted)
        trial_skip(trial, "kernel.perf_event_max_sample_rate is only %ld", limit);
    return wanted;
}

/* Nearly all of it in user mode. */
static void work_for(const struct trial *trial, int64_t ns)
{
    int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;

    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end) {
        if (trial->kind.bit == NO_KIND)
            loop_workload.run(20000, NULL);
        else
            work(trial, 4);
    }
}

/* A timer that fires late drops samples, so the nearest two tell the period. */
static void sample_clock(struct trial *trial, uint64_t config, bool by_rate)
{
    struct perf_event_attr attr = software_attr(config);
    int64_t rate = allowed_rate(trial, 5000), period = NS_PER_SECOND / rate;
    int64_t last = 0, regular = 0, samples = 0;
    struct record sample;

    attr.freq = by_rate;
    attr.sample_period = by_rate ? rate : period;
    attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_PERIOD;
    trial->setting = config == PERF_COUNT_SW_CPU_CLOCK ? "cpu-clock" : "task-clock";

    struct perf_event *event = open_on(trial, attr, on_task(0));
    map_ring(event, 2);
    /* It is stopped more often than it overflows, so it must keep what is left of its period. */
    while (read_count(event) < 8 * period) {
        enable(event);
        for (int64_t end = clock_ns(CLOCK_MONOTONIC) + (by_rate ? 4 * period : period * 2 / 5);
             clock_ns(CLOCK_MONOTONIC) < end;)
            loop_workload.run(2000, NULL);
        disable(event);
    }
    for (; next_of_type(event, PERF_RECORD_SAMPLE, &sample); samples++) {
        int64_t gap = sample.reading.counts[0] - last;

        expect_equal(trial, sample.period, period, "the period in a sample");
        regular += gap > period * 3 / 4 && gap < period * 3 / 2;
        last += gap;
    }
    expect_usually(trial, samples, 2, read_count(event) / period + 1, "samples");
    expect_usually(trial, regular, samples / 2, samples, "samples one period after the last");
    sleep_ns(period * 3 / 2);
    expect_samples(event, 0, "of a disabled clock");
    close_event(event);
}

static void clocks_sample_by_time(struct trial *trial)
{
    sample_clock(trial, PERF_COUNT_SW_CPU_CLOCK, false);
    sample_clock(trial, PERF_COUNT_SW_TASK_CLOCK, true);
    sample_clock(trial, PERF_COUNT_SW_TASK_CLOCK, false);
}

/* The kernel stops a clock's timer to change its period, and when a REFRESH runs out. */
static void clocks_obey_ioctls(struct trial *trial)
{
    int64_t period = NS_PER_SECOND / allowed_rate(trial, 5000);

    for (uint64_t config = PERF_COUNT_SW_CPU_CLOCK; config <= PERF_COUNT_SW_TASK_CLOCK; config++) {
        struct perf_event_attr attr = software_attr(config);

        attr.sample_period = 1000 * period;
        trial->setting = config == PERF_COUNT_SW_CPU_CLOCK ? "cpu-clock" : "task-clock";
        struct perf_event *event = open_mapped(trial, attr, on_task(0));
        struct stopwatch watch = start_stopwatch(trial);

        control(event, PERF_EVENT_IOC_REFRESH, 2);
        spend_inside(&watch, NULL);
        set_period(event, period);
        expect_time(&watch, read_count(event), "the count", "after PERIOD");
        work_for(trial, 5 * period);
        expect_samples(event, 2, "of a new period, after REFRESH of 2");
        expect_usually(trial, read_count(event), watch.inside + period, watch.inside + 5 * period,
                       "the count of a clock that REFRESH has stopped");
        close_event(event);
    }
}

static void clocks_obey_exclusions(struct trial *trial)
{
    struct perf_event_attr attr = software_attr(PERF_COUNT_SW_CPU_CLOCK);
    struct record sample;

    attr.sample_period = NS_PER_SECOND / allowed_rate(trial, 5000);
    attr.sample_type = PERF_SAMPLE_TID;
    attr.exclude_kernel = false;
    attr.exclude_idle = attr.exclude_user = true;

    struct perf_event *event = open_on(trial, attr, on_cpu(trial->cpu));
    map_ring(event, 2);
    enable(event);
    work_for(trial, 3 * (int64_t)attr.sample_period);
    sleep_ns(4 * (int64_t)attr.sample_period);
    disable(event);
    while (next_of_type(event, PERF_RECORD_SAMPLE, &sample)) {
        expect(trial, (sample.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER,
               "a sample of user mode came with exclude_user");
        /* A task outside this process's pid namespace is 0 too. */
        if (!in_pid_namespace())
            expect(trial, sample.thread != 0, "a sample of the idle task came with exclude_idle");
    }
    expect(trial, read_count(event) > 0, "the clock did not run");
}

RULES(run_periods, period_wrong, RULE("pauses", period_survives_pauses, EVERY_KIND_SAMPLED),
      RULE("change", new_period_holds, CPU_WIDE_KINDS | SAMPLED),
      RULE("sum", periods_sum_to_the_count, EVERY_KIND_SAMPLED),
      RULE("none", counting_event_gives_no_samples, CPU_WIDE_KINDS),
      RULE("clocks", clocks_sample_by_time, NO_KIND),
      RULE("clock-ioctls", clocks_obey_ioctls, NO_KIND, NEEDS_X86_OR_THOROUGH),
      RULE("exclusions", clocks_obey_exclusions, NO_KIND, NEEDS_SYSTEM_WIDE))

const struct check perf_periods = {
    .name = "perf.periods",
    .claim = "each kind of event keeps its period over stops, takes a new one, and reports it",
    .needs = NEEDS_PERF,
    .depends = {"perf.sample-read", "perf.ring", "overflow.change"},
    .run = run_periods,
};

#define RATE 20000
#define WINDOW_NS 1500000

struct window {
    int64_t samples, periods, count, running;
    int64_t first_period; /* of the task that worked */
};

static void work_in_task(struct task *task)
{
    work_for(task->trial, WINDOW_NS);
}

static struct window sample_window(struct perf_event *event, struct task *task)
{
    struct reading start = read_event(event);
    struct window window = {0};
    struct record sample;

    if (task)
        run_job(task, work_in_task, NULL);
    else
        work_for(event->trial, WINDOW_NS);

    struct reading end = read_event(event);
    for (; next_of_type(event, PERF_RECORD_SAMPLE, &sample); window.samples++) {
        window.periods += (int64_t)sample.period;
        if (!window.first_period && task && sample.thread == (uint32_t)task->id)
            window.first_period = (int64_t)sample.period;
    }
    window.count = end.counts[0] - start.counts[0];
    window.running = MAX(end.running - start.running, 1);
    return window;
}

/*
 * The kernel corrects an eighth of its error at each sample and each tick. Bursts of events make it
 * overshoot, and a window on the way can have the right rate; so it has settled when two in a row
 * do.
 */
static void expect_rate(struct perf_event *event, struct task *task, int64_t rate, const char *when)
{
    int64_t min = rate * 3 / 4, max = rate * 4 / 3, measured = 0, settled = 0;
    struct window window;

    /* Its first period may be so short that it is throttled. */
    event->trial->expects_throttling = true;
    for (int i = 0; i < 16 && settled < 2; i++) {
        window = sample_window(event, task);
        measured = window.samples * NS_PER_SECOND / window.running;
        settled = measured >= min && measured <= max ? settled + 1 : 0;
    }
    expect_usually(event->trial, measured, min, max, "samples a second %s", when);
    expect_usually(event->trial, settled, 2, 2, "windows in a row at the rate %s", when);
    expect_usually(event->trial, window.periods, window.count * 3 / 4, window.count * 4 / 3,
                   "the sum of the periods %s, beside the count", when);
}

/* The least of several, since a tick may fall in any one. */
static int64_t time_work(const struct trial *trial, int64_t units)
{
    int64_t least = INT64_MAX;

    for (int attempt = 0; attempt < 3; attempt++) {
        int64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

        work(trial, units);

        int64_t time = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
        least = MIN(least, time);
    }
    return least;
}

/* The CPU time that each sample adds. */
static int64_t sample_cost_ns(struct trial *trial)
{
    const int64_t samples = 8;
    int64_t alone = time_work(trial, samples);
    struct perf_event *event = open_mapped(trial, sampling_attr(trial, 0), on_task(0));

    enable(event);

    int64_t sampled = time_work(trial, samples);
    close_event(event);
    return (sampled - alone) / samples;
}

/* With PMIs of 33 us, as under a nested KVM, these rules never end: the task starves. */
static void skip_if_pmis_are_slow(struct trial *trial)
{
    int64_t cost = trial->kind.bit & PMU_KIND ? sample_cost_ns(trial) : 0;

    if (cost > NS_PER_SECOND / RATE / 3)
        trial_skip(trial, "a PMI takes %ld us here, too long for %d a second", cost / 1000, RATE);
}

static struct perf_event *open_at_rate(struct trial *trial, struct target target, int64_t rate)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_PERIOD | PERF_SAMPLE_TID);

    attr.freq = true;
    attr.sample_freq = allowed_rate(trial, rate);

    struct perf_event *event = open_on(trial, attr, target);
    map_ring(event, 8);
    enable(event);
    return event;
}

static void rate_is_reached_and_changed(struct trial *trial)
{
    skip_if_pmis_are_slow(trial);

    struct perf_event *event = open_at_rate(trial, on_task(0), RATE);

    expect_rate(event, NULL, RATE, "at first");
    set_period(event, RATE / 2);
    expect_rate(event, NULL, RATE / 2, "after PERIOD halved the rate");
}

/* Intel's driver chooses a first period for the generic events. */
static void use_generic_event(struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_RAW) {
        attr->type = PERF_TYPE_HARDWARE;
        attr->config = PERF_COUNT_HW_INSTRUCTIONS;
    }
}

static void child_starts_at_its_parents_period(struct trial *trial)
{
    skip_if_pmis_are_slow(trial);
    prevent_swaps(trial);
    trial->kind.attr.inherit = true;
    trial->kind.attr.pinned = true;
    use_generic_event(&trial->kind.attr);

    struct perf_event *event = open_at_rate(trial, on_task_and_cpu(0, trial->cpu), RATE);
    expect_rate(event, NULL, RATE, "in the parent");

    struct task *child = start_task(trial, NULL);
    struct window parent = sample_window(event, NULL), window = sample_window(event, child);
    int64_t period = parent.periods / MAX(parent.samples, 1);
    expect_usually(trial, window.first_period, period * 2 / 3, period * 3 / 2,
                   "the first period of a new child, beside its parent's");
    expect_usually(trial, window.samples * NS_PER_SECOND / window.running, RATE / 2, RATE * 3 / 2,
                   "samples a second in a new child");
}

/* Whoever chooses the first period, the first sample must report it. */
static void first_period_is_reported(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ);

    skip_if_pmis_are_slow(trial);
    use_generic_event(&attr);
    attr.freq = true;
    attr.sample_freq = allowed_rate(trial, RATE / 2);
    trial->expects_throttling = true;

    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    enable(event);
    for (int i = 0; i < 100 && !event->ring.page->data_head; i++)
        work(trial, 1);
    disable(event);

    struct record sample = expect_sample(event);
    expect_usually(trial, sample.period,
                   MAX(sample.reading.counts[0] - kind_strays(&trial->kind), 1),
                   sample.reading.counts[0], "the first sample's period, beside its count");
}

/* Spins until the next tick, and sleeps until shortly before the one after. */
static void meet_a_tick(void)
{
    for (int64_t last = clock_ns(CLOCK_MONOTONIC_COARSE); clock_ns(CLOCK_MONOTONIC_COARSE) == last;)
        loop_workload.run(1000, NULL);
    sleep_ns(tick_ns() - 200000);
}

static int64_t last_period(struct perf_event *event)
{
    struct record sample;
    int64_t period = 0;

    while (next_of_type(event, PERF_RECORD_SAMPLE, &sample))
        period = (int64_t)sample.period;
    return period;
}

/* When the events thin out, samples stop, and only the ticks can shorten the period. */
static void ticks_correct_the_period(struct trial *trial)
{
    struct perf_event *event = open_at_rate(trial, on_task(0), RATE / 2);

    expect_rate(event, NULL, RATE / 2, "at first");
    work_for(trial, WINDOW_NS / 3);

    int64_t before = last_period(event);
    if (before < 12)
        trial_skip(trial, "page faults are too slow here to earn a long period");
    for (int i = 0; i < 12; i++) {
        cause_faults(1);
        meet_a_tick();
    }
    last_period(event);

    /* A sample reports the period that it ended, so the second is the first of the new length. */
    int64_t after = 0;
    for (int64_t i = 0, samples = 0; i < 4 * before && samples < 2; i++) {
        cause_faults(1);

        int64_t period = last_period(event);
        samples += period != 0;
        after = period ?: after;
    }
    expect_usually(trial, after, 1, before * 2 / 3,
                   "the period after 12 ticks with one event each, down from %ld", before);
}

/* A tick stops and restarts an event in frequency mode, and must leave its neighbours alone. */
static void ticks_keep_counts(struct trial *trial)
{
    skip_if_pmis_are_slow(trial);

    struct perf_event *by_rate = open_at_rate(trial, on_task(0), RATE / 2);
    struct perf_event *counter = open_member(by_rate, trial->kind.attr);
    struct perf_event *fixed = open_event(trial, sampling_attr(trial, PERF_SAMPLE_READ));
    struct record sample;
    int64_t samples = 0;

    expect_rate(by_rate, NULL, RATE / 2, "at first");
    map_ring(fixed, 16);
    meet_a_tick();
    count_records(by_rate, 0);
    trial->expects_throttling = false;
    control(by_rate, PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP);
    enable(fixed);
    for (int i = 0; i < 2; i++) {
        meet_a_tick();
        count_records(by_rate, 0);
        while (next_of_type(fixed, PERF_RECORD_SAMPLE, &sample)) {
            samples++;
            expect_usually(trial, sample.reading.counts[0] / trial->kind.unit, samples, samples,
                           "the periods that had passed at sample %ld", samples);
        }
    }
    disable(by_rate);

    int64_t count = read_count(counter);
    expect_usually(trial, samples, 1, INT64_MAX, "samples of a fixed period, over two ticks");
    expect_usually(trial, read_count(by_rate), count - count / 100 - trial->kind.unit / 4,
                   count + count / 100 + trial->kind.unit / 4,
                   "the count in frequency mode over two ticks, beside its member's");
}

RULES(run_frequency, frequency_wrong,
      RULE("rate", rate_is_reached_and_changed, CPU_WIDE_KINDS | SAMPLED),
      RULE("first", first_period_is_reported, PMU_SAMPLED),
      RULE("child", child_starts_at_its_parents_period, PMU_SAMPLED),
      RULE("ticks", ticks_correct_the_period, FAULTS_SAMPLED),
      RULE("neighbours", ticks_keep_counts, PMU_SAMPLED))

const struct check perf_frequency = {
    .name = "perf.frequency",
    .claim = "frequency mode holds its rate, takes a new one, and reports periods that add up",
    .needs = NEEDS_PERF,
    .depends = {"perf.periods", "overflow.frequency"},
    .run = run_frequency,
};
