/* Tools find PMUs, events and limits in sysfs. Other checks only skip where a file is missing. */
#include <ctype.h>
#include <unistd.h>

#include "harness/checks/perf/event.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/terms.h"
#include "harness/host/cpu.h"

#define HAS_TSX_FORCE_ABORT (1U << 13) /* leaf 7, EDX */
#define LOGGING_COUNTERS 0xf0000       /* leaf 0x1c, ECX */

/* A container may hide any part of it. */
static void require_sysfs(struct trial *trial)
{
    if (access(PMU_FOLDER "/software", F_OK) < 0 &&
        (access("/sys/bus", F_OK) < 0 || !machine_is_ours()))
        trial_skip(trial, "sysfs is not mounted, or hides the PMUs");
}

static int read_number(struct trial *trial, const char *folder, const char *name)
{
    const char *path = trial_text(trial, "%s/%s", folder, name);

    expect(trial, isdigit(*(file_text(trial, "%s", path) ?: "")), "%s holds no number", path);
    return read_setting(trial, path);
}

static void each_pmu_is_listed(struct trial *trial)
{
    require_sysfs(trial);
    expect_equal(trial, read_number(trial, PMU_FOLDER, "software/type"), PERF_TYPE_SOFTWARE,
                 "the type of the software PMU");
    if (trial->context->offers & NEEDS_X86)
        expect_equal(trial, read_number(trial, PMU_FOLDER, "breakpoint/type"), PERF_TYPE_BREAKPOINT,
                     "the type of the breakpoint PMU");

    const glob_t *pmus = find_paths(trial, PMU_FOLDER "/*");
    int *types = trial_own(trial, pmus->gl_pathc * sizeof(*types), NULL);
    for (size_t i = 0; i < pmus->gl_pathc; i++) {
        const char *pmu = pmus->gl_pathv[i];
        const char *filters = file_text(trial, "%s/nr_addr_filters", pmu);

        types[i] = read_number(trial, pmu, "type");
        for (size_t j = 0; j < i; j++)
            expect(trial, types[j] != types[i], "%s and %s have one type", pmus->gl_pathv[j], pmu);
        expect(trial, !filters || strcmp(filters, "0") != 0, "%s lists filters, and has none", pmu);
        read_number(trial, pmu, "perf_event_mux_interval_ms");
    }
}

static void core_pmu_is_described(struct trial *trial)
{
    const char *pmu = core_pmu_path(trial, ".");
    const char *name = file_text(trial, "%s/caps/pmu_name", pmu);

    require_sysfs(trial);
    expect_equal(trial, read_number(trial, pmu, "type"), trial->kind.attr.type, "the PMU's type");
    expect_between(trial, read_number(trial, pmu, "perf_event_mux_interval_ms"), 1, INT64_MAX,
                   "the least interval of rotation");
    /* Only root can read that one. */
    if (!core_pmu_has(trial, "rdpmc") || access(core_pmu_path(trial, "rdpmc"), R_OK) == 0)
        expect_between(trial, read_number(trial, pmu, "rdpmc"), 0, 2, "rdpmc");
    expect_between(trial, read_number(trial, pmu, "caps/max_precise"), 0, 3, "caps/max_precise");
    for (const char *next = name; next && *next; next++)
        expect(trial, isgraph(*next) && *next != '(', "caps/pmu_name is '%s'", name);
    expect_file_only_if(trial, "allow_tsx_force_abort", cpu_leaf(7).edx & HAS_TSX_FORCE_ABORT);
    expect_file_only_if(trial, "caps/branch_counter_nr", cpu_leaf(0x1c).ecx & LOGGING_COUNTERS);
    expect(trial,
           trial->context->pmu->features & PMU_BRANCH_RECORDS ||
               !core_pmu_has(trial, "caps/branches") ||
               read_number(trial, pmu, "caps/branches") > 0,
           "sysfs has caps/branches, and no branches");
}

static void generic_events_are_listed(struct trial *trial)
{
    require_sysfs(trial);
    for (uint64_t config = 0; config < ARRAY_SIZE(generic_event_names); config++) {
        bool listed =
            core_pmu_has(trial, trial_text(trial, "events/%s", generic_event_names[config]));
        bool opens = kernel_accepts(trial, generic_attr(trial, PERF_TYPE_HARDWARE, config));

        /* A hypervisor may withhold the only counter of an event that the kernel lists. */
        expect(trial, listed == opens || (listed && !kernel_owns_pmu()),
               listed ? "sysfs lists %s, which does not open" : "sysfs lacks %s, which opens",
               generic_event_names[config]);
    }
}

/* A top-down metric is an event 0 that only the event of slots can lead. */
static void listed_events_open(struct trial *trial)
{
    const glob_t *files = find_paths(trial, core_pmu_path(trial, "events/*"));
    const char *slots = file_text(trial, "%s", core_pmu_path(trial, "events/slots"));

    require_sysfs(trial);
    expect(trial, files->gl_pathc > 0, "sysfs lists no event for this PMU");
    for (size_t i = 0; i < files->gl_pathc; i++) {
        const char *name = strrchr(files->gl_pathv[i], '/') + 1;

        /* Those are the scale and the unit of an event. */
        if (strchr(name, '.'))
            continue;
        struct perf_event_attr attr =
            attr_from_terms(trial, file_text(trial, "%s", files->gl_pathv[i]) ?: "");
        bool is_metric = slots && (attr.config & 0xff) == 0 && attr.config >= 0x8000;

        if (strncmp(name, "mem-", 4) == 0 || strncmp(name, "branch-brs", 10) == 0 ||
            !kernel_owns_pmu())
            continue;
        struct perf_event *leader =
            is_metric ? open_event(trial, attr_from_terms(trial, slots)) : NULL;
        expect_open(trial, attr, on_task(0), leader, 0, name);
    }
}

static void expect_switch(struct trial *trial, const char *path, int max)
{
    int old = read_setting(trial, path);

    change_setting(trial, path, old);
    expect_errno(trial, try_setting(path, max + 1), EINVAL, path);
    expect_errno(trial, try_setting(path, -1), ANY_ERROR, path);
    expect_equal(trial, read_setting(trial, path), old, "%s, after refused values", path);
    change_setting(trial, path, !old);
    change_setting(trial, path, old);
}

static void settings_are_validated(struct trial *trial)
{
    const char *interval = core_pmu_path(trial, "perf_event_mux_interval_ms");

    require_sysfs(trial);
    expect_switch(trial, core_pmu_path(trial, "rdpmc"), 2);
    if (core_pmu_has(trial, "freeze_on_smi") && trial->context->pmu->version > 1 &&
        kernel_owns_pmu())
        expect_switch(trial, core_pmu_path(trial, "freeze_on_smi"), 1);
    change_setting(trial, interval, read_setting(trial, interval));
    change_setting(trial, interval, 1);
    expect_errno(trial, try_setting(interval, -1), EINVAL, interval);
}

RULES(run_sysfs, sysfs_wrong, RULE("pmus", each_pmu_is_listed, NO_KIND),
      RULE("core-pmu", core_pmu_is_described, PMU_KIND),
      RULE("generic-events", generic_events_are_listed, PMU_KIND),
      RULE("listed-events", listed_events_open, PMU_KIND),
      RULE("settings", settings_are_validated, PMU_KIND, NEEDS_STRESS))

const struct check perf_sysfs = {
    .name = "perf.sysfs",
    .claim = "sysfs lists each PMU, the events that open and no others, and validates its settings",
    .needs = NEEDS_PERF,
    .run = run_sysfs,
};
