/* How the kernel shares the PMU's counters: priorities, rotation, constraints and churn. */
#include "harness/checks/perf/crowding.h"
#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/stopwatch.h"
#include "harness/checks/perf/user_page.h"

struct events {
    struct perf_event *items[GROUP_LIMIT];
    int count;
};

static struct events open_events(struct trial *trial, int count, struct target target)
{
    struct events events = {.count = count};

    for (int i = 0; i < count; i++) {
        events.items[i] = open_on(trial, trial->kind.attr, target);
        enable(events.items[i]);
    }
    return events;
}

/* Opens pinned events until one finds no counter. That one is the last. */
static struct events pin_every_counter(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;
    struct events events = {0};

    attr.pinned = true;
    attr.disabled = false;
    do {
        expect(trial, events.count < GROUP_LIMIT, "%d pinned events all have counters",
               GROUP_LIMIT);
        events.items[events.count] = open_event(trial, attr);
    } while (!is_in_error(events.items[events.count++]));
    if (events.count < 3)
        trial_skip(trial, "other pinned events hold the counters");
    return events;
}

static void pinned_event_without_a_counter(struct trial *trial)
{
    struct events pinned = pin_every_counter(trial);
    struct perf_event *last = pinned.items[pinned.count - 1];

    control(pinned.items[0], PERF_EVENT_IOC_RESET, 0);
    work(trial, 1);
    expect_work(trial, read_count(pinned.items[0]), 1, "a pinned event beside one in error");
    close_event(pinned.items[0]);
    sleep_ns(20000);
    expect(trial, is_in_error(last), "a pinned event left its error state without being enabled");
    count_work(last, 2);
    expect_work(trial, read_count(last), 2, "a pinned event that was enabled after its error");
}

static void waiting_group_counts_nothing(struct trial *trial)
{
    struct events pinned = pin_every_counter(trial);
    struct perf_event *leader = open_group_of(trial, 2, on_task(0));
    struct perf_event *faults = open_member(leader, software_attr(PERF_COUNT_SW_PAGE_FAULTS));
    struct perf_event *apart = open_event(trial, software_attr(PERF_COUNT_SW_PAGE_FAULTS));
    struct stopwatch watch = start_stopwatch(trial);

    close_event(pinned.items[0]);
    map_ring(leader, 0);
    map_ring(faults, 0);
    enable(leader);
    enable(apart);
    spend_inside(&watch, NULL);
    cause_faults(16);

    struct reading reading = read_event(leader);
    expect_equal(trial, reading.counts[0] + reading.counts[1], 0, "a group of 2, with 1 counter");
    expect_equal(trial, reading.counts[2], 0, "page faults, in a group that waits");
    expect_equal(trial, reading.running, 0, "its time_running");
    expect_time(&watch, reading.enabled, "time_enabled", "of a group that waits");
    expect_time(&watch, read_event(faults).enabled, "time_enabled", "of its member");
    expect_usually(trial, read_count(apart), 16, 24, "page faults, beside a group that waits");
    expect_equal(trial, read_user_page(leader).index, 0, "the index of a group that waits");
    sleep_ns(20000);
    if (kernel_release() >= SINCE_LINUX(5, 15)) {
        expect_time(&watch, read_user_page(leader).enabled, "time_enabled", "in its user page");
        expect_time(&watch, read_user_page(faults).enabled, "time_enabled", "in its member's");
    }

    close_event(pinned.items[1]);
    sleep_ns(20000);
    work(trial, 2);
    expect_work(trial, read_event(leader).counts[1], 2, "the group, once it has had room");
}

static void expect_pinned_first(struct trial *trial, struct target rivals, bool pinned_on_cpu)
{
    struct perf_event_attr attr = trial->kind.attr;
    struct task *neighbour = start_task(trial, NULL);
    struct perf_event *group = open_group_of(trial, counters_or_skip(trial), rivals);

    enable(group);
    attr.pinned = true;

    struct perf_event *pinned =
        open_on(trial, attr, pinned_on_cpu ? on_cpu(trial->cpu) : on_task(0));
    enable(pinned);
    for (int units = 1; units <= 2; units++) {
        work(trial, 1);
        expect(trial, !is_in_error(pinned), "a pinned event found no counter among flexible ones");
        expect_between(trial, read_count(pinned), units * trial->kind.unit, INT64_MAX,
                       "the least count of a pinned event, among flexible ones");
        task_burn(neighbour, 0);
        /* A CPU's group takes the counters at its next turn, and must yield them again. */
        if (rivals.task == -1 && units == 1)
            sleep_ns(2 * rotation_ns(trial));
    }
    close_event(pinned);
    close_event(group);
}

static void pinned_events_come_first(struct trial *trial)
{
    expect_pinned_first(trial, on_task(0), false);
}

static void pinned_events_come_before_the_cpus(struct trial *trial)
{
    expect_pinned_first(trial, on_cpu(trial->cpu), false);
}

static void pinned_cpu_events_come_first(struct trial *trial)
{
    expect_pinned_first(trial, on_task(0), true);
}

static void exclusive_group_runs_alone(struct trial *trial)
{
    for (int first = 0; first < 2; first++) {
        struct perf_event_attr attr = trial->kind.attr;
        struct perf_event *events[2];

        for (int i = 0; i < 2; i++) {
            attr.exclusive = i == first;
            events[i] = open_event(trial, attr);
        }
        enable(events[0]);
        enable(events[1]);
        work(trial, 2);
        expect_usually(trial, read_count(events[0]) + read_count(events[1]), 0,
                       3 * trial->kind.unit,
                       "the sum of two counts of two units, of which event %d is exclusive", first);
        close_event(events[first]);
        disable(events[!first]);
        control(events[!first], PERF_EVENT_IOC_RESET, 0);
        count_work(events[!first], 1);
        expect_work(trial, read_count(events[!first]), 1,
                    "an event, once the exclusive one closed");
        close_event(events[!first]);
    }
}

/* Each needs over half of the counters, so exactly one counts at any time. */
static void rotate_two_groups(struct trial *trial, struct target target)
{
    int size = counters_or_skip(trial) / 2 + 1;
    int64_t interval = rotation_ns(trial), units = 0;
    struct perf_event *groups[] = {open_group_of(trial, size, target),
                                   open_group_of(trial, size, target)};
    struct reading readings[2];

    enable(groups[0]);
    enable(groups[1]);
    do {
        work(trial, 16);
        units += 16;
        readings[0] = read_event(groups[0]);
        readings[1] = read_event(groups[1]);
        expect_usually(trial, readings[1].enabled / interval, 0, 8,
                       "rotation intervals that passed before both groups had a turn");
    } while (MIN(readings[0].running, readings[1].running) < interval / 8);
    disable(groups[1]);
    disable(groups[0]);
    readings[0] = read_event(groups[0]);
    readings[1] = read_event(groups[1]);

    int64_t caused = units * trial->kind.unit;
    for (int i = 0; i < size; i++)
        expect_usually(trial, readings[0].counts[i] + readings[1].counts[i], caused,
                       caused + caused / 16, "member %d's counts, summed over both groups", i);
    expect_usually(trial, readings[0].running + readings[1].running,
                   readings[1].enabled - readings[1].enabled / 16,
                   readings[0].enabled + readings[0].enabled / 16, "the two running times, summed");
}

static void groups_take_turns(struct trial *trial)
{
    rotate_two_groups(trial, on_task(0));
}

static void groups_of_one_cpu_take_turns(struct trial *trial)
{
    rotate_two_groups(trial, on_task_and_cpu(0, trial->cpu));
}

/* The kernel stops at the first group that does not fit, so only rotation lets a later one run. */
static void give_way(struct trial *trial, struct target target)
{
    int counters = counters_or_skip(trial);
    int64_t interval = rotation_ns(trial);
    struct perf_event_attr attr = trial->kind.attr;
    struct reading reading;

    attr.pinned = true;
    struct perf_event *pinned = open_on(trial, attr, target);
    struct perf_event *group = open_group_of(trial, counters, target);
    struct perf_event *last = open_on(trial, trial->kind.attr, target);

    enable(pinned);
    enable(group);
    enable(last);
    do {
        work(trial, 8);
        reading = read_event(last);
    } while (!reading.running && reading.enabled < 8 * interval);
    expect_usually(trial, reading.running > 0, 1, 1,
                   "whether an event behind a group that never fits had a turn");
}

static void tasks_group_gives_way(struct trial *trial)
{
    give_way(trial, on_task(0));
}

static void group_of_one_cpu_gives_way(struct trial *trial)
{
    give_way(trial, on_task_and_cpu(0, trial->cpu));
}

static void cpus_group_gives_way(struct trial *trial)
{
    give_way(trial, on_cpu(trial->cpu));
}

/* A CPU's events rotate while it sleeps too. */
static void cpu_events_share_fairly(struct trial *trial)
{
    int counters = counters_or_skip(trial);
    struct events events = open_events(trial, counters + 1, on_cpu(trial->cpu));
    int64_t sum = 0;

    sleep_ns(2 * events.count * rotation_ns(trial));
    for (int i = 0; i < events.count; i++) {
        struct reading reading = read_event(events.items[i]);
        int64_t percent = 100 * reading.running / MAX(reading.enabled, 1);

        expect_usually(trial, percent, 100 * (counters - 1) / events.count, 99,
                       "the percentage of its time that event %d of %d ran", i, events.count);
        sum += percent;
    }
    expect_usually(trial, sum, 97 * counters - events.count, 103 * counters,
                   "the percentages, summed");
}

static void interval_can_be_changed(struct trial *trial)
{
    const char *path = core_pmu_path(trial, "perf_event_mux_interval_ms");
    int size = counters_or_skip(trial) / 2 + 1;
    int64_t old = rotation_ns(trial);

    change_setting(trial, path, (int)(6 * old / 1000000));
    expect_errno(trial, try_setting(path, 0), EINVAL, "an interval of 0");
    sleep_ns(7 * old);

    struct perf_event *groups[] = {open_group_of(trial, size, on_cpu(trial->cpu)),
                                   open_group_of(trial, size, on_cpu(trial->cpu))};
    enable(groups[0]);
    enable(groups[1]);

    /* The timer keeps its phase, so the first turn may be short. */
    int64_t last = 0, longest = 0, run = 0;
    for (int i = 0; i < 14; i++) {
        sleep_ns(old);

        int64_t running = read_event(groups[1]).running;
        run = running - last > old / 2 ? run + 1 : 0;
        longest = MAX(longest, run);
        last = running;
    }
    expect_usually(trial, longest, 4, 7,
                   "a turn, in old intervals, once it was made 6 times longer");
}

/* The general event of the table that has the fewest counters to choose from. */
static bool find_constrained(const struct pmu *pmu, struct event_spec *what)
{
    unsigned fewest = pmu->counters;
    struct event event;

    for (size_t position = 0; pmu_next_event(pmu, &position, &event);) {
        unsigned choices = count_counters(event.counters);

        if (choices && choices < fewest && !(event.counters & ~GENERAL_COUNTERS) && !event.alone &&
            !event.extra_register && (event.config & 0xff) == 0xc0 && event.config >> 16 == 0) {
            *what = (struct event_spec){EVENT_SPEC_RAW, .event = event};
            fewest = choices;
        }
    }
    return fewest < pmu->counters;
}

/* A CPU's events stay on the PMU while a task's come and go, and may be moved to make room. */
static void moved_events_keep_counting(struct trial *trial)
{
    int counters = counters_or_skip(trial);
    struct perf_event_attr attr = trial->kind.attr;
    struct event_spec constrained;

    trial->kind.attr.pinned = true;

    struct events steady = open_events(trial, counters - 1, on_task(0));
    close_event(steady.items[0]);
    for (int i = 1; i < steady.count; i++)
        control(steady.items[i], PERF_EVENT_IOC_RESET, 0);
    for (int round = 0; round < 3; round++) {
        bool moves = round == 1 && find_constrained(trial->context->pmu, &constrained);
        struct perf_event *guest = open_event(trial, moves ? pmu_attr(&constrained) : attr);

        count_work(guest, 2);
        if (!moves)
            expect_work(trial, read_count(guest), 2, "an event among pinned ones");
        close_event(guest);
    }

    int64_t first = read_count(steady.items[1]);
    for (int i = 1; i < steady.count; i++)
        expect_usually(trial, read_count(steady.items[i]),
                       MAX(first - trial->kind.unit / 2, 6 * trial->kind.unit),
                       first + trial->kind.unit / 2, "pinned event %d, while others came and went",
                       i);
}

/* Whether a group opens does not depend on other users of the counters. */
static void every_counter_is_offered(struct trial *trial)
{
    const struct pmu *pmu = trial->context->pmu;
    struct event_spec branches, cycles;

    if (!find_quantity(trial->context, QUANTITY_BRANCHES, &branches, NULL) ||
        !find_quantity(trial->context, QUANTITY_CYCLES, &cycles, NULL))
        trial_skip(trial, "this PMU has no event for branches or cycles");

    struct perf_event *leader = open_event(trial, pmu_attr(&branches));
    unsigned members = 1;
    while (members < GROUP_LIMIT && try_member(leader, pmu_attr(&branches)))
        members++;
    expect_errno(trial, members < GROUP_LIMIT ? -1 : 0, EINVAL, "one member too many");
    /* Some hybrids have two counters more than they report. */
    expect_between(trial, members, pmu->counters, pmu->counters + 2,
                   "the largest group of branches");
    if (pmu->fixed_counters >= 2) {
        open_member(leader, trial->kind.attr);
        open_member(leader, pmu_attr(&cycles));
    }

    /* What a fixed counter counts, the general ones count too. */
    for (int i = 0; i < 2; i++) {
        struct perf_event_attr attr = i ? pmu_attr(&cycles) : trial->kind.attr;

        leader = open_event(trial, attr);
        for (members = 1; members < GROUP_LIMIT && try_member(leader, attr);)
            members++;
        expect_between(trial, members, pmu->counters + (pmu->fixed_counters >= 2),
                       pmu->counters + 3, "the largest group of %s", i ? "cycles" : "instructions");
    }
}

static void churn_leaks_no_counter(struct trial *trial)
{
    int before = counters_or_skip(trial);

    for (int round = 0; round < 2; round++) {
        struct task *task = start_task(trial, NULL);
        struct perf_event *groups[3];

        /* Groups that do not fit make the kernel undo half of its work. */
        for (int i = 0; i < 3; i++) {
            groups[i] = open_group_of(trial, before - i, on_task(round ? task->id : 0));
            enable(groups[i]);
            task_burn(task, 0);
        }
        for (int i = 0; i < 3; i++)
            try_member(groups[0], trial->kind.attr);
        end_task(task);
        for (int i = 0; i < 3; i++)
            control(groups[i], PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP);
    }
    expect_usually(trial, free_counters(&trial->kind), before, GROUP_LIMIT,
                   "free counters, after groups that did not fit");
}

RULES(run_schedule, scheduling_wrong, RULE("capacity", every_counter_is_offered, PMU_KIND),
      RULE("pinned-error", pinned_event_without_a_counter, PMU_KIND),
      RULE("waiting", waiting_group_counts_nothing, PMU_KIND),
      RULE("pinned-first", pinned_events_come_first, PMU_KIND),
      RULE("pinned-before-cpu", pinned_events_come_before_the_cpus, PMU_KIND, NEEDS_SYSTEM_WIDE),
      RULE("pinned-on-cpu", pinned_cpu_events_come_first, PMU_KIND, NEEDS_SYSTEM_WIDE),
      RULE("exclusive", exclusive_group_runs_alone, PMU_KIND),
      RULE("moves", moved_events_keep_counting, PMU_KIND),
      RULE("churn", churn_leaks_no_counter, PMU_KIND, 0, &counters_leaked),
      RULE("turns", groups_take_turns, PMU_KIND),
      RULE("turns-on-one-cpu", groups_of_one_cpu_take_turns, PMU_KIND),
      RULE("giving-way", tasks_group_gives_way, PMU_KIND),
      RULE("giving-way-on-one-cpu", group_of_one_cpu_gives_way, PMU_KIND),
      RULE("giving-way-on-cpu", cpus_group_gives_way, PMU_KIND, NEEDS_SYSTEM_WIDE),
      RULE("cpu-turns", cpu_events_share_fairly, PMU_KIND, NEEDS_SYSTEM_WIDE),
      RULE("interval", interval_can_be_changed, PMU_KIND, NEEDS_STRESS | NEEDS_SYSTEM_WIDE))

const struct check perf_schedule = {
    .name = "perf.schedule",
    .claim = "pinned events come first, exclusive ones run alone, the rest rotate, and none leaks",
    .needs = NEEDS_PERF | NEEDS_PMU | NEEDS_X86,
    .depends = {"perf.groups", "perf.times", "program.multiplex"},
    .run = run_schedule,
};
