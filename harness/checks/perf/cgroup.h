/* Cgroups that last as long as a trial. Making them needs root. */
#pragma once

#include "harness/checks/perf/event.h"
#include "harness/checks/perf/tasks.h"

struct cgroup {
    int parent, fd;
    char name[32];
    uint64_t id;
};

/* The root of a hierarchy that has the perf_event controller. */
int open_hierarchy(struct trial *trial);

/* Make them before their tasks, which must end first. */
struct cgroup *make_cgroup(struct trial *trial, int parent, char letter);

/* A job, whose argument is the cgroup and whose result is an errno. */
void join_cgroup(struct task *task);
struct task *start_task_in(struct trial *trial, struct cgroup *cgroup);

/* On the trial's CPU. */
struct perf_event *open_on_cgroup(struct trial *trial, struct perf_event_attr attr,
                                  const struct cgroup *cgroup);
