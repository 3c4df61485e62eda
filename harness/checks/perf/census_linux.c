#include "harness/checks/perf/census.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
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

static int open_slab_file(const char *cache, const char *name, int flags)
{
    AUTO_FREE char *path = xasprintf(SLAB_FOLDER "/%s/%s", cache, name);

    return open(path, flags | O_CLOEXEC);
}

/*
 * The free objects that each CPU keeps count as used. Shrinking the cache takes them back, until
 * its next allocation; so the first read only has the kernel make its buffer.
 */
static int64_t count_objects(struct trial *trial, const char *cache)
{
    int objects = open_slab_file(cache, "objects", O_RDONLY);
    int shrink = open_slab_file(cache, "shrink", O_WRONLY);
    char text[32] = "";
    bool counted = objects >= 0 && shrink >= 0 && read(objects, text, sizeof(text) - 1) > 0 &&
                   write(shrink, "1", 1) == 1 && pread(objects, text, sizeof(text) - 1, 0) > 0;

    if (objects >= 0)
        close(objects);
    if (shrink >= 0)
        close(shrink);
    if (!counted)
        trial_skip(trial, SLAB_FOLDER " does not count the objects of %s", cache);
    return strtoll(text, NULL, 10);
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
