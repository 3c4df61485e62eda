/*
 * Other tasks, which work when they are asked. They share this process's memory and descriptors,
 * so starting one causes few events, and closing an event here closes it for good.
 */
#pragma once

#include "harness/checks/perf/event.h"

struct task {
    struct trial *trial;
    pid_t id; /* 0 once it has ended */
    bool is_thread;
    bool spins; /* between jobs it keeps its CPU, instead of sleeping */

    void (*job)(struct task *task); /* NULL ends it */
    void *argument;
    long result;
    volatile int64_t asked, done;
    char *stack_top; /* a page that cannot be read starts there */
};

/* A process on this thread's CPU, started by `parent`. Here, a NULL task is this thread. */
struct task *start_task(struct trial *trial, struct task *parent);
struct task *start_thread(struct trial *trial);

/* A process that stays running on another CPU. */
struct task *start_running_task(struct trial *trial);

/*
 * At a switch between tasks whose events are all alike, the kernel swaps the two sets. This gives
 * this thread an event that its children lack.
 */
void prevent_swaps(struct trial *trial);

void move_task(struct task *task, int cpu);

/* A job must not use expectations. It may leave a result. */
void begin_job(struct task *task, void (*job)(struct task *task), void *argument);
long await_job(struct task *task);
long run_job(struct task *task, void (*job)(struct task *task), void *argument);

void task_work(struct trial *trial, struct task *task, int64_t units);
void task_burn(struct task *task, int64_t ns);

/* The task opens an event on itself, and so owns it. */
struct perf_event *task_open(struct task *task, struct perf_event_attr attr);

/* Returns when its events have been told of its exit. */
void end_task(struct task *task);

/* The same for a process, which keeps its id. `last_job` must exit, or be NULL. */
void make_zombie(struct task *task, void (*last_job)(struct task *task));

/* A file with the program of program.h, set to cause that many of each kind; each at least 1. */
int make_program(struct trial *trial, int64_t instructions, int64_t faults, int64_t writes);

/* The program, set to do that many units of the trial's kind. */
int program_for_work(struct trial *trial, int64_t units);

/* The task executes the program, and so ends. */
void task_exec(struct task *task, int program);

/* The same, once it has used that much CPU time, with no switch between. */
void task_burn_and_exec(struct task *task, int64_t ns, int program);

/* The same in two steps: the task stops before the program's first instruction, and goes on. */
void task_exec_and_stop(struct task *task, int program);
void task_resume(struct task *task);

/* A job. Its result is EFAULT if a fork has failed after it had copied the task's events. */
void fail_to_fork(struct task *task);

/* Gives SIGTRAP a handler that does nothing. Older kernels kill a task that ignores it. */
void survive_traps(void);

/* Runs `body` in a forked process, and returns its exit status or the negated signal. */
int run_forked(struct trial *trial, int (*body)(void *argument), void *argument);

/* The same, as process 1 of a new pid namespace. Skips the trial without one. */
int run_in_pid_namespace(struct trial *trial, int (*body)(void *argument), void *argument);
