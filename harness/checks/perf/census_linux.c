#include "harness/checks/perf/census.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness/checks/perf/event.h"
#include "harness/checks/perf/settings.h"

#define SLAB_FOLDER "/sys/kernel/slab"
/* Those that perf_event allocates from, or holds references into. Others free lazily. */
#define CACHES                                                                                     \
    "{perf_event,task_struct,pid,pid_namespace,filp,fasync_cache,uid_cache,x86_lbr,"               \
    "kmalloc-[0-9]*,kmalloc-rnd-*}"

#define DROP_ALL_CACHES 3
/* RCU's grace period takes a few ticks, and an object's release may wait for several in turn. */
#define TICKS_TO_SETTLE 12
#define MAX_WAITS 4

/*
 * The number after `label` at the start of a line. The free objects that each CPU keeps count as
 * used. Shrinking the cache takes them back, until its next allocation; so the first read only has
 * the kernel make its buffer.
 */
static int64_t read_when_shrunk(struct trial *trial, const char *cache, const char *path,
                                const char *label)
{
    char line[256];

    snprintf(line, sizeof(line), SLAB_FOLDER "/%s/shrink", cache);

    int shrink = open(line, O_WRONLY | O_CLOEXEC);
    FILE *counts = fopen(path, "re");
    bool shrunk = counts && shrink >= 0 && read(fileno(counts), line, 1) == 1 &&
                  lseek(fileno(counts), 0, SEEK_SET) == 0 && write(shrink, "1", 1) == 1;
    bool found = false;

    while (shrunk && !found && fgets(line, sizeof(line), counts))
        found = strncmp(line, label, strlen(label)) == 0;
    if (counts)
        fclose(counts);
    if (shrink >= 0)
        close(shrink);
    if (!found)
        trial_skip(trial, "%s does not count the objects of %s", path, cache);
    return strtoll(line + strlen(label), NULL, 10);
}

static int64_t read_slab_file(struct trial *trial, const char *cache, const char *name)
{
    char path[256];

    snprintf(path, sizeof(path), SLAB_FOLDER "/%s/%s", cache, name);
    return read_when_shrunk(trial, cache, path, "");
}

/*
 * Each read in sysfs allocates from one small kmalloc cache, whose count is then up to several
 * slabs too high. /proc/slabinfo does not, but is slow, and lists merged caches under one name.
 */
static int64_t count_objects(struct trial *trial, const char *cache)
{
    char label[64];

    if (fnmatch("kmalloc-*", cache, 0) != 0 || read_slab_file(trial, cache, "cpu_slabs") == 0)
        return read_slab_file(trial, cache, "objects");
    snprintf(label, sizeof(label), "%s ", cache);
    return read_when_shrunk(trial, cache, "/proc/slabinfo", label);
}

/* Unlike the number of free pages, allocations less frees do not depend on each CPU's own lists. */
static int64_t count_pages_outside_slabs(void)
{
    FILE *table =
        try_setting("/proc/sys/vm/stat_refresh", 1) > 0 ? fopen("/proc/vmstat", "re") : NULL;
    int64_t pages = 0;
    bool counts_frees = false;
    char line[128];

    if (!table)
        return 0;
    while (fgets(line, sizeof(line), table)) {
        char *number = line;
        const char *name = strsep(&number, " ");
        bool is_frees = strcmp(name, "pgfree") == 0;
        int sign = (fnmatch("pgalloc_*", name, 0) == 0) - (fnmatch("nr_slab_*", name, 0) == 0);

        pages += (is_frees ? -1 : sign) * strtoll(number ?: "", NULL, 10);
        counts_frees |= is_frees;
    }
    fclose(table);
    return counts_frees ? pages : 0;
}

static int64_t count_now(struct trial *trial, const struct holding *held)
{
    return strcmp(held->name, PAGES) == 0 ? count_pages_outside_slabs()
                                          : count_objects(trial, held->name);
}

/* Dropping the caches also starts the frees that kfree_rcu would put off for seconds. */
static void settle(struct trial *trial)
{
    sleep_ns(TICKS_TO_SETTLE * tick_ns());
    if (try_setting("/proc/sys/vm/drop_caches", DROP_ALL_CACHES) < 0)
        trial_skip(trial, "cannot drop the kernel's caches: %s", strerror(errno));
    sleep_ns(TICKS_TO_SETTLE * tick_ns());
}

struct census *take_census(struct trial *trial)
{
    const glob_t *caches = find_paths(trial, SLAB_FOLDER "/" CACHES);

    if (!caches->gl_pathc)
        trial_skip(trial, "the kernel has no " SLAB_FOLDER);

    size_t count = caches->gl_pathc + 1;
    struct census *census =
        trial_own(trial, sizeof(*census) + count * sizeof(struct holding), NULL);
    settle(trial);
    for (; census->count < count; census->count++) {
        struct holding *held = &census->holdings[census->count];

        held->name = census->count ? strrchr(caches->gl_pathv[census->count - 1], '/') + 1 : PAGES;
        held->count = count_now(trial, held);
    }
    return census;
}

struct holding first_growth(struct trial *trial, const struct census *before, int64_t limit)
{
    int waits = 0;

    settle(trial);
    for (const struct holding *held = before->holdings; held < before->holdings + before->count;) {
        int64_t growth = count_now(trial, held) - held->count;

        if (growth < limit)
            held++;
        else if (waits++ < MAX_WAITS)
            settle(trial);
        else
            return (struct holding){held->name, growth};
    }
    return (struct holding){PAGES, 0};
}
