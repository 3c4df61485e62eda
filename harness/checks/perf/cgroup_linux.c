#include "harness/checks/perf/cgroup.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"

/* The kernel waits 10 ms in each. */
#define MOUNT_ATTEMPTS 50

static void remove_cgroup(void *memory)
{
    const struct cgroup *cgroup = memory;

    close(cgroup->fd);
    unlinkat(cgroup->parent, cgroup->name, AT_REMOVEDIR);
}

/* While an earlier check's hierarchy is being taken down, the kernel calls this one busy. */
static int mount_controller(struct trial *trial)
{
    for (int attempt = 0; attempt < MOUNT_ATTEMPTS; attempt++) {
        int setup = trial_own_fd(trial, (int)syscall(SYS_fsopen, "cgroup", 0), "cgroups");

        if (syscall(SYS_fsconfig, setup, FSCONFIG_SET_FLAG, "perf_event", NULL, 0) == 0 &&
            syscall(SYS_fsconfig, setup, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
            return (int)syscall(SYS_fsmount, setup, FSMOUNT_CLOEXEC, 0);
        if (errno != EBUSY)
            break;
    }
    return -1;
}

/*
 * Mounting cgroup2 again would reset its options, and a fresh one has no controllers yet. So where
 * none is mounted, the controller gets a hierarchy of version 1, which no path leads to.
 */
int open_hierarchy(struct trial *trial)
{
    /* Taking that down again is slow, so it lasts as long as the check. */
    static int detached = -1;
    const char *path = mount_point(trial, "cgroup2");

    if (path)
        return trial_own_fd(trial, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path);
    if (detached < 0)
        detached = mount_controller(trial);
    if (detached < 0)
        trial_skip(trial, "cannot mount the perf_event controller: %s", strerror(errno));
    return detached;
}

struct cgroup *make_cgroup(struct trial *trial, int parent, char letter)
{
    struct cgroup *cgroup = trial_own(trial, sizeof(*cgroup), remove_cgroup);
    struct stat status;

    *cgroup = (struct cgroup){.parent = parent, .fd = -1};
    snprintf(cgroup->name, sizeof(cgroup->name), "pmucheck-%d%c", getpid(), letter);
    if (mkdirat(parent, cgroup->name, 0755) == 0)
        cgroup->fd = openat(parent, cgroup->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cgroup->fd < 0 || fstat(cgroup->fd, &status) < 0)
        trial_skip(trial, "cannot make a cgroup: %s", strerror(errno));
    cgroup->id = status.st_ino;
    return cgroup;
}

void join_cgroup(struct task *task)
{
    const struct cgroup *cgroup = task->argument;
    int fd = openat(cgroup->fd, "cgroup.procs", O_WRONLY | O_CLOEXEC);

    task->result = fd < 0 || write(fd, "0", 1) < 0 ? errno : 0;
    close(fd);
}

struct task *start_task_in(struct trial *trial, struct cgroup *cgroup)
{
    struct task *task = start_task(trial, NULL);

    if (run_job(task, join_cgroup, cgroup))
        trial_skip(trial, "cannot join a cgroup: %s", strerror((int)task->result));
    return task;
}

struct perf_event *open_on_cgroup(struct trial *trial, struct perf_event_attr attr,
                                  const struct cgroup *cgroup)
{
    struct target target = {cgroup->fd, trial->cpu, PERF_FLAG_PID_CGROUP};
    struct perf_event *event = try_open(trial, attr, target, NULL);
    struct perf_event_attr probe = software_attr(PERF_COUNT_SW_DUMMY);

    /* The controller may be bound to a hierarchy of version 1. */
    if (!event && errno == ENOENT && mount_point(trial, "cgroup2"))
        trial_skip(trial, "cgroup2 lacks the perf_event controller");
    probe.sample_type = PERF_SAMPLE_CGROUP;
    if (!event)
        require_feature(trial, probe, "cgroups", IF_CONFIGURED);
    return event ?: open_on(trial, attr, target);
}
