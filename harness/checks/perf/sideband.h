/* The bodies of the records that tell what tasks do, and jobs that cause them. */
#pragma once

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/tasks.h"

struct mapping_body {
    uint32_t process, thread;
    uint64_t start, length, offset;
    /* Only in PERF_RECORD_MMAP2. */
    union {
        struct {
            uint32_t major, minor;
            uint64_t inode, generation;
        };
        struct {
            uint8_t build_id_size, reserved[3], build_id[20];
        };
    };
    uint32_t protection, flags;
};

struct task_body {
    uint32_t process, parent_process, thread, parent_thread;
    uint64_t time;
};

/* How the bodies of other records start. */
struct task_ids {
    uint32_t process, thread;
};

struct mapping {
    int protection, flags, fd;
    off_t offset;
    void *start;
};

/* The task maps two pages and unmaps them. */
void make_mapping(struct task *task, struct mapping *mapping);

/* A job, whose argument is the task's new name. */
void set_name(struct task *task);
