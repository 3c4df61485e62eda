#include "harness/checks/perf/terms.h"

#include <stdlib.h>

#include "harness/checks/perf/settings.h"

const char *const generic_event_names[PERF_COUNT_HW_REF_CPU_CYCLES + 1] = {
    [PERF_COUNT_HW_CPU_CYCLES] = "cpu-cycles",
    [PERF_COUNT_HW_INSTRUCTIONS] = "instructions",
    [PERF_COUNT_HW_CACHE_REFERENCES] = "cache-references",
    [PERF_COUNT_HW_CACHE_MISSES] = "cache-misses",
    [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = "branch-instructions",
    [PERF_COUNT_HW_BRANCH_MISSES] = "branch-misses",
    [PERF_COUNT_HW_BUS_CYCLES] = "bus-cycles",
    [PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = "stalled-cycles-frontend",
    [PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = "stalled-cycles-backend",
    [PERF_COUNT_HW_REF_CPU_CYCLES] = "ref-cycles",
};

static __u64 *find_field(struct perf_event_attr *attr, const char *format)
{
    if (strncmp(format, "config:", 7) == 0)
        return &attr->config;
    if (strncmp(format, "config1:", 8) == 0)
        return &attr->config1;
    return strncmp(format, "config2:", 8) == 0 ? &attr->config2 : NULL;
}

/* A format such as "config:0-7,32-35" says where a term's value goes. */
static void place_term(struct trial *trial, struct perf_event_attr *attr, const char *name,
                       uint64_t value)
{
    const char *format = file_text(trial, "%s/%s", core_pmu_path(trial, "format"), name);
    __u64 *field = format ? find_field(attr, format) : NULL;

    expect(trial, field, "sysfs has no format for '%s'", name);
    for (char *next = strchr(format, ':'); *next;) {
        unsigned long low = strtoul(next + 1, &next, 10);
        unsigned long high = *next == '-' ? strtoul(next + 1, &next, 10) : low;

        expect(trial, low <= high && high < 64 && (!*next || *next == ','),
               "the format of '%s' is '%s'", name, format);
        for (; low <= high; low++, value >>= 1)
            *field |= (value & 1) << low;
    }
    expect_equal(trial, value, 0, "the bits of '%s' that its format has no room for", name);
}

struct perf_event_attr attr_from_terms(struct trial *trial, const char *terms)
{
    struct perf_event_attr attr = trial->kind.attr;
    char *rest = (char *)trial_text(trial, "%s", terms);

    attr.config = 0;
    for (char *value; (value = strsep(&rest, ","));) {
        const char *name = strsep(&value, "=");

        place_term(trial, &attr, name, value ? strtoull(value, NULL, 0) : 1);
    }
    return attr;
}
