#include "harness/checks/perf/crowding.h"

#include "harness/checks/perf/settings.h"

int counters_or_skip(struct trial *trial)
{
    int counters = free_counters(&trial->kind);

    if (counters < 3 || counters >= GROUP_LIMIT)
        trial_skip(trial, "%d counters are free", counters);
    return counters;
}

struct perf_event *open_group_of(struct trial *trial, int size, struct target target)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.read_format |= PERF_FORMAT_GROUP;

    struct perf_event *leader = open_on(trial, attr, target);
    for (int i = 1; i < size; i++)
        open_member(leader, trial->kind.attr);
    return leader;
}

struct perf_event *open_rival(struct trial *trial, struct target target)
{
    return open_group_of(trial, counters_or_skip(trial) / 2 + 1, target);
}

bool is_in_error(const struct perf_event *event)
{
    uint64_t words[3 + GROUP_LIMIT];

    return perf_calls.read(event->fd, words, sizeof(words)) == 0;
}

int64_t rotation_ns(struct trial *trial)
{
    return INT64_C(1000000) *
           read_setting(trial, core_pmu_path(trial, "perf_event_mux_interval_ms"));
}
