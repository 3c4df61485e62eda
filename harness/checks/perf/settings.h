/* The kernel's settings and descriptions, in /proc and /sys. */
#pragma once

#include <glob.h>

#include "harness/checks/perf/trial.h"

#define SYSCTL(name) "/proc/sys/kernel/perf_" name
#define PMU_FOLDER "/sys/bus/event_source/devices"

/* The text of a small file, without its last newline; NULL if it cannot be read. */
const char *file_text(struct trial *trial, const char *format, ...) PRINTF_LIKE(2);

/* Skips the trial if the file cannot be read. */
int read_setting(struct trial *trial, const char *path);

/* Returns a negative number, with errno, if the kernel refuses. */
int try_setting(const char *path, int value);

/* Until the trial ends, and only with --stress. Skips the trial if the file cannot be written. */
void change_setting(struct trial *trial, const char *path, int value);

/* The path of a file in the sysfs folder of this CPU's PMU. */
const char *core_pmu_path(struct trial *trial, const char *name);

bool core_pmu_has(struct trial *trial, const char *name);

/* This CPU's PMU must not have that file without the feature. */
void expect_file_only_if(struct trial *trial, const char *name, bool has_feature);

/* The paths that match, which may be none. They last as long as the trial. */
const glob_t *find_paths(struct trial *trial, const char *pattern);

/* A path or name that lasts as long as the trial. */
const char *trial_text(struct trial *trial, const char *format, ...) PRINTF_LIKE(2);

/* Where a file system of that type is mounted, or NULL. */
const char *mount_point(struct trial *trial, const char *type);

/* Whether this process's CLOCK_MONOTONIC or CLOCK_BOOTTIME is offset from the kernel's. */
bool in_time_namespace(void);

/* Whether there are tasks that this process has no ids for. */
bool in_pid_namespace(void);
