/*
 * The kernel counts the events that want each kind of record, and makes no record while that is 0.
 * A count that is kept wrongly passes through 0 soon after the boot and then drifts away, so this
 * check is the first of a run.
 */
#include <sys/mman.h>

#include "harness/checks/perf/cgroup.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/sideband.h"

/* More than the events that a run has opened before this. */
#define ROUNDS 12

static void each_newcomer_gets_records(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct mapping mapping = {PROT_READ | PROT_EXEC, MAP_PRIVATE, make_program(trial, 1, 1, 1), 0,
                              NULL};
    struct perf_event_attr attr = tracking_attr();

    attr.mmap = attr.mmap2 = attr.comm = attr.context_switch = true;
    attr.build_id = kernel_release() >= SINCE_LINUX(5, 12);
    attr.namespaces = machine_is_ours();
    for (int round = 1; round <= ROUNDS; round++) {
        struct perf_event *event = open_mapped(trial, attr, on_task(task->id));
        uint64_t types = 0, build_ids = 0;
        struct record record;

        make_mapping(task, &mapping);
        run_job(task, set_name, "named");
        if (attr.namespaces)
            end_task(start_task(trial, task));
        while (next_unless_lost(event, &record)) {
            types |= UINT64_C(1) << record.type % 64;
            build_ids +=
                record.type == PERF_RECORD_MMAP2 && record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
        }

        /* A count passes through 0 only once. */
        trial->conclusive = true;
        trial->setting = trial_text(trial, "event %d of its kind", round);
        expect(trial, types >> PERF_RECORD_MMAP2 & 1, "no record of a mapping came");
        expect(trial, types >> PERF_RECORD_COMM & 1, "no record of a name came");
        expect(trial, types >> PERF_RECORD_SWITCH & 1, "no record of a switch came");
        expect(trial, types >> PERF_RECORD_NAMESPACES & 1 || !attr.namespaces,
               "no record of namespaces came");
        expect(trial, build_ids || !attr.build_id, "a program's mapping has no build id");
        trial->conclusive = false;
        close_event(event);
    }
}

/* The count also holds what the rule above may have added to it. */
static void each_newcomer_hears_of_cgroups(struct trial *trial)
{
    struct perf_event_attr attr = tracking_attr();
    int root = open_hierarchy(trial);

    attr.cgroup = true;
    require_feature(trial, attr, "records of cgroups", IF_CONFIGURED);
    for (int round = 1; round <= 2 * ROUNDS; round++) {
        struct perf_event *event = open_mapped(trial, attr, on_task(0));

        make_cgroup(trial, root, (char)('a' + round));
        trial->conclusive = true;
        expect_equal(trial, count_records(event, PERF_RECORD_CGROUP), 1,
                     "records of a new cgroup, for event %d of its kind", round);
        trial->conclusive = false;
        close_event(event);
    }
}

RULES(run_first_records, record_wrong, RULE("newcomers", each_newcomer_gets_records, NO_KIND),
      RULE("cgroups", each_newcomer_hears_of_cgroups, NO_KIND, NEEDS_STRESS))

const struct check perf_first_records = {
    .name = "perf.first-records",
    .claim = "each of the first events to ask for mappings, names and switches gets them",
    .needs = NEEDS_PERF | NEEDS_STRESS_RUN | NEEDS_X86_OR_THOROUGH,
    .run = run_first_records,
};
