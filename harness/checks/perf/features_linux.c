#include "harness/checks/perf/features.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "harness/checks/perf/event.h"
#include "harness/checks/perf/settings.h"
#include "harness/host/host.h"

/* No rule asks for a hundredth of this. */
#define AMPLE_BYTES (UINT64_C(32) << 20)

bool machine_is_ours(void)
{
    DIR *processes = geteuid() == 0 && !in_pid_namespace() ? opendir("/proc") : NULL;
    pid_t own = getsid(0);
    bool alone = processes != NULL;

    for (const struct dirent *entry; alone && (entry = readdir(processes));) {
        /* Other names give 0, which means this process. The kernel's threads are in session 0. */
        pid_t session = getsid((pid_t)strtol(entry->d_name, NULL, 10));

        alone = session <= 0 || session == own;
    }
    if (processes)
        closedir(processes);
    return alone;
}

bool is_emulated(void)
{
    return host_get()->hypervisor && strcmp(host_get()->hypervisor, "QEMU") == 0;
}

bool machine_is_exact(void)
{
    return is_emulated() && !host_get()->watchdog && machine_is_ours();
}

bool kernel_owns_pmu(void)
{
    return !host_get()->hypervisor || is_emulated();
}

static bool memory_is_ample(void)
{
    struct sysinfo system;

    return sysinfo(&system) == 0 && (uint64_t)system.freeram * system.mem_unit > AMPLE_BYTES;
}

bool could_be_withheld(int error)
{
    switch (error) {
    case EPERM: /* the kernel's lockdown needs no other program to set it */
    case EMFILE:
    case ENFILE:
        return true;
    case ENOMEM:
        return !machine_is_ours() || !memory_is_ample();
    case EACCES:
    case EBUSY:
    case ENOSPC:
        return !machine_is_ours();
    default:
        return false;
    }
}

int kernel_release(void)
{
    char *rest;
    long major = strtol(host_get()->kernel ?: "", &rest, 10);

    return *rest == '.' ? (int)SINCE_LINUX(major, strtol(rest + 1, NULL, 10)) : 0;
}

bool kernel_accepts(struct trial *trial, struct perf_event_attr attr)
{
    struct perf_event *event = try_open(trial, attr, on_task(0), NULL);

    if (event)
        close_event(event);
    return event != NULL;
}

bool kernel_offers(struct trial *trial, struct perf_event_attr attr, const char *feature, int since)
{
    if (kernel_accepts(trial, attr))
        return true;

    int error = errno;
    if (kernel_release() >= since && !could_be_withheld(error))
        trial_break(trial, "the kernel refuses %s, which Linux has had since %d.%d: %s", feature,
                    since / SINCE_LINUX(1, 0), since % SINCE_LINUX(1, 0), strerror(error));
    errno = error;
    return false;
}

void require_feature(struct trial *trial, struct perf_event_attr attr, const char *feature,
                     int since)
{
    if (!kernel_offers(trial, attr, feature, since))
        trial_skip(trial, "the kernel refuses %s: %s", feature, strerror(errno));
}
