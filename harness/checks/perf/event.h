/* perf_event's system calls, as a trial uses them. A call that must work breaks it by failing. */
#pragma once

#include <sys/ioctl.h>
#include <sys/types.h>
#include <time.h>

#include "harness/checks/perf/features.h"
#include "harness/counter/perf_ring.h"

/* Linux 6.0's PERF_FORMAT_LOST, which older headers lack. */
#define FORMAT_LOST (1U << 4)
#define FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* Every rule reaches the kernel through these, so that tests can spoil them. */
struct perf_calls {
    int (*open)(struct perf_event_attr *attr, pid_t task, int cpu, int leader, unsigned long flags);
    int (*ioctl)(int fd, unsigned long request, unsigned long argument);
    ssize_t (*read)(int fd, void *buffer, size_t size);
    void *(*map)(int fd, size_t length, int protection, int flags, off_t offset);
};

extern struct perf_calls perf_calls;

/* The arguments of perf_event_open that say what to follow. */
struct target {
    pid_t task;
    int cpu;
    unsigned long flags;
};

static inline struct target on_task(pid_t task)
{
    return (struct target){task, -1, 0};
}

static inline struct target on_cpu(int cpu)
{
    return (struct target){-1, cpu, 0};
}

static inline struct target on_task_and_cpu(pid_t task, int cpu)
{
    return (struct target){task, cpu, 0};
}

struct perf_event {
    struct trial *trial;
    int fd; /* negative once it is closed */
    uint64_t id;
    struct perf_event_attr attr;
    struct target target;
    struct perf_ring ring;
    unsigned word_bit; /* in the trial's watched_words */
};

/*
 * NULL, with errno, if the kernel refuses. `leader` may be NULL. A breakpoint with no address gets
 * a free watched word.
 */
struct perf_event *try_open(struct trial *trial, struct perf_event_attr attr, struct target target,
                            const struct perf_event *leader);

/* These skip the trial if permissions or resources are lacking. */
struct perf_event *must_open(struct trial *trial, struct perf_event_attr attr, struct target target,
                             const struct perf_event *leader);
struct perf_event *open_on(struct trial *trial, struct perf_event_attr attr, struct target target);
struct perf_event *open_event(struct trial *trial, struct perf_event_attr attr);

/* An enabled member, which counts when its leader does. */
struct perf_event *open_member(const struct perf_event *leader, struct perf_event_attr attr);

/* The same, but NULL with errno if the kernel refuses. */
struct perf_event *try_member(const struct perf_event *leader, struct perf_event_attr attr);

/* `error` may be 0 or ANY_ERROR. An event that opens is closed again. */
void expect_open(struct trial *trial, struct perf_event_attr attr, struct target target,
                 const struct perf_event *leader, int error, const char *what);

void close_event(struct perf_event *event);

int try_ioctl(const struct perf_event *event, unsigned long request, unsigned long argument);
void control(const struct perf_event *event, unsigned long request, unsigned long argument);
void enable(const struct perf_event *event);
void disable(const struct perf_event *event);
void set_period(const struct perf_event *event, uint64_t period);

/* Enables, does that many units of work, and disables. */
void count_work(const struct perf_event *event, int64_t units);

struct reading {
    int64_t members; /* 1 without PERF_FORMAT_GROUP */
    int64_t enabled, running;
    int64_t counts[GROUP_LIMIT], ids[GROUP_LIMIT], lost[GROUP_LIMIT];
};

/* Returns how many words it takes, or 0 if it needs more than there are. */
size_t parse_reading(uint64_t format, const uint64_t *words, size_t count, struct reading *reading);

struct reading read_event(const struct perf_event *event);
int64_t read_count(const struct perf_event *event);

/* Maps the user page and that many data pages, and touches them all so that none faults later. */
void map_ring(struct perf_event *event, size_t pages);
void map_ring_as(struct perf_event *event, size_t pages, int protection);

/* A PERF_TYPE_HARDWARE or PERF_TYPE_HW_CACHE event, on the PMU of the trial's kind. */
struct perf_event_attr generic_attr(const struct trial *trial, uint32_t type, uint64_t config);

static inline bool on_intel(const struct trial *trial)
{
    return strcmp(trial->context->pmu->driver_name, "intel") == 0;
}

/* The size of the largest group of that kind that gets its counters at once. */
int free_counters(const struct event_kind *kind);

int64_t clock_ns(clockid_t clock);

/* Spins until this thread has used that much CPU time. */
void burn(int64_t ns);
void sleep_ns(int64_t ns);

/* The time between the kernel's ticks. */
int64_t tick_ns(void);
