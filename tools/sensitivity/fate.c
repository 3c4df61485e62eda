#include "tools/sensitivity/fate.h"

#include <stdlib.h>
#include <string.h>

#include "harness/result/comparison.h"

static enum fate_kind failure_kind(const struct result *failure)
{
    if (strcmp(failure->check, "run.start") == 0)
        return FATE_NO_BOOT;
    if (strcmp(failure->diagnosis, "hang") == 0)
        return FATE_HUNG;
    return strcmp(failure->diagnosis, "guest-crashed") == 0 ? FATE_CRASHED : FATE_FAILED;
}

/* The runner's other errors, such as a missing file, are none of the mutant's doing. */
static bool guest_died(const char *error)
{
    return strstr(error, "the guest") || strstr(error, "unexpected exception") ||
           strstr(error, "unexpected interrupt");
}

struct fate fate_of(const struct run *healthy, const struct run *mutated)
{
    struct comparison comparison = compare_runs(healthy, mutated, COMPARE_SELECTED);
    struct fate fate = {FATE_SURVIVED, "-", "-"};

    if (guest_died(run_error(mutated)))
        fate.kind = run_started(mutated) ? FATE_CRASHED : FATE_NO_BOOT;
    else if (comparison.lost_pmu)
        fate = (struct fate){FATE_FAILED, "-", "no PMU"};
    for (size_t i = 0; i < comparison.changes.count && fate.kind < FATE_FAILED; i++) {
        const struct change *change = &comparison.changes.items[i];
        const struct result *newer = change->newer;

        if (newer && newer->verdict == VERDICT_FAIL)
            fate = (struct fate){failure_kind(newer), newer->check, newer->diagnosis};
        else if (change->kind == CHANGE_STOPPED && fate.kind == FATE_SURVIVED)
            fate = (struct fate){FATE_SKIPPED, change->older->check, "-"};
    }
    free(comparison.changes.items);
    return fate;
}

const char *fate_name(enum fate_kind kind)
{
    static const char *const names[] = {
        [FATE_SURVIVED] = "survived", [FATE_SKIPPED] = "skipped", [FATE_FAILED] = "failed",
        [FATE_CRASHED] = "crashed",   [FATE_HUNG] = "hung",       [FATE_NO_BOOT] = "no-boot",
    };

    return names[kind];
}
