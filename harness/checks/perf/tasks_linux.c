#include "harness/checks/perf/tasks.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/checks/perf/program.h"
#include "harness/host/cpus.h"

#define STACK_BYTES (64 << 10)
#define USED_STACK_BYTES (8 << 10)

static void post(volatile int64_t *flag)
{
    __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, flag, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static void await(volatile int64_t *flag)
{
    while (!__atomic_exchange_n(flag, 0, __ATOMIC_SEQ_CST))
        syscall(SYS_futex, flag, FUTEX_WAIT_PRIVATE, 0, NULL, NULL, 0);
}

static int serve(void *argument)
{
    struct task *task = argument;

    for (;;) {
        post(&task->done);
        if (task->spins)
            workload_spin(&task->asked);
        await(&task->asked);
        if (!task->job)
            return 0;
        task->job(task);
    }
}

void begin_job(struct task *task, void (*job)(struct task *task), void *argument)
{
    task->job = job;
    task->argument = argument;
    post(&task->asked);
}

long await_job(struct task *task)
{
    await(&task->done);
    return task->result;
}

long run_job(struct task *task, void (*job)(struct task *task), void *argument)
{
    begin_job(task, job, argument);
    return await_job(task);
}

static int reap(struct task *task)
{
    int status = 0;

    if (!task->is_thread)
        TEMP_FAILURE_RETRY(waitpid(task->id, &status, 0));
    /* A thread can be joined before perf_event hears of its exit. Only its id outlasts that. */
    while (task->is_thread && syscall(SYS_tgkill, getpid(), task->id, 0) == 0)
        sleep_ns(20000);
    task->id = 0;
    return status;
}

void end_task(struct task *task)
{
    begin_job(task, NULL, NULL);
    reap(task);
}

void make_zombie(struct task *task, void (*last_job)(struct task *task))
{
    siginfo_t status;

    begin_job(task, last_job, NULL);
    waitid(P_PID, task->id, &status, WEXITED | WNOWAIT);
}

static void release_task(void *memory)
{
    struct task *task = memory;

    if (task->id > 0 && !task->is_thread)
        kill(task->id, SIGKILL);
    if (task->id > 0)
        end_task(task);
    if (task->stack_top)
        munmap(task->stack_top - STACK_BYTES, 2 * STACK_BYTES);
}

static void clone_task(struct task *task, int flags)
{
    task->id = clone(serve, task->stack_top, CLONE_VM | CLONE_FILES | flags, task);
}

/* CLONE_PARENT lets the trial wait for it. */
static void clone_sibling(struct task *parent)
{
    clone_task(parent->argument, CLONE_PARENT | SIGCHLD);
}

static struct task *start(struct trial *trial, struct task *parent, bool is_thread)
{
    struct task *task = trial_own(trial, sizeof(*task), release_task);

    task->trial = trial;
    task->is_thread = is_thread;

    char *stack = mmap(NULL, 2 * STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack != MAP_FAILED) {
        task->stack_top = stack + STACK_BYTES;
        mprotect(stack, STACK_BYTES, PROT_READ | PROT_WRITE);
        /* This takes its faults in the kernel, where they are not counted for user mode. */
        mlock(task->stack_top - USED_STACK_BYTES, USED_STACK_BYTES);
        if (parent)
            run_job(parent, clone_sibling, task);
        else
            clone_task(task, is_thread ? CLONE_THREAD | CLONE_SIGHAND : SIGCHLD);
    }
    if (task->id <= 0)
        trial_skip(trial, "cannot start a task: %s", strerror(errno));
    await_job(task);
    return task;
}

struct task *start_task(struct trial *trial, struct task *parent)
{
    return start(trial, parent, false);
}

struct task *start_thread(struct trial *trial)
{
    return start(trial, NULL, true);
}

/* Older kernels keep the PMU's events apart from the others, so it is of the trial's kind. */
void prevent_swaps(struct trial *trial)
{
    open_event(trial, trial->kind.attr);
}

void move_task(struct task *task, int cpu)
{
    if (!pin_thread(task->id, cpu))
        trial_skip(task->trial, "cannot move a task to CPU %d: %s", cpu, strerror(errno));
}

static void start_spinning(struct task *task)
{
    task->spins = true;
}

struct task *start_running_task(struct trial *trial)
{
    int cpu = other_cpu(trial);
    struct task *task = start_task(trial, NULL);

    move_task(task, cpu);
    run_job(task, start_spinning, NULL);
    return task;
}

static void do_work(struct task *task)
{
    work(task->trial, *(int64_t *)task->argument);
}

void task_work(struct trial *trial, struct task *task, int64_t units)
{
    if (task)
        run_job(task, do_work, &units);
    else
        work(trial, units);
}

static void do_burn(struct task *task)
{
    burn(*(int64_t *)task->argument);
}

void task_burn(struct task *task, int64_t ns)
{
    if (task)
        run_job(task, do_burn, &ns);
    else
        burn(ns);
}

static void do_open(struct task *task)
{
    task->result = perf_calls.open(task->argument, 0, -1, -1, 0);
}

struct perf_event *task_open(struct task *task, struct perf_event_attr attr)
{
    struct trial *trial = task->trial;
    int fd = trial_own_fd(trial, (int)run_job(task, do_open, &attr), "an event");
    struct perf_event *event = trial_own(trial, sizeof(*event), NULL);

    *event = (struct perf_event){trial, fd, .attr = attr, .target = on_task(task->id)};
    return event;
}

int make_program(struct trial *trial, int64_t instructions, int64_t faults, int64_t writes)
{
    int fd = trial_own_fd(trial, memfd_create("program", MFD_CLOEXEC), "a file in memory");
    uint32_t counts[] = {MAX(instructions / PROGRAM_TURN_INSTRUCTIONS, 1), faults, writes};

    if (write(fd, tiny_program, tiny_program_end - tiny_program) < 0 ||
        pwrite(fd, counts, sizeof(counts), PROGRAM_COUNTS) < 0)
        trial_skip(trial, "cannot write a file in memory: %s", strerror(errno));
    return fd;
}

int program_for_work(struct trial *trial, int64_t units)
{
    int64_t events = units * trial->kind.unit;
    enum kind_bit kind = trial->kind.bit;

    return make_program(trial, kind == PMU_KIND ? events : 1, kind == FAULT_KIND ? events : 1,
                        kind == BREAKPOINT_KIND ? events : 1);
}

struct exec_job {
    int program;
    int64_t burn_ns; /* before the exec */
};

/* Ends the task either way, by no function that a sanitizer would watch. */
static void do_exec(struct task *task)
{
    static const char *const arguments[] = {"program", NULL};
    const struct exec_job *job = task->argument;

    if (job->burn_ns)
        burn(job->burn_ns);
    syscall(SYS_execveat, job->program, "", arguments, arguments + 1, AT_EMPTY_PATH);
    syscall(SYS_exit, errno);
}

void task_exec(struct task *task, int program)
{
    task_burn_and_exec(task, 0, program);
}

void task_burn_and_exec(struct task *task, int64_t ns, int program)
{
    struct exec_job job = {program, ns};

    begin_job(task, do_exec, &job);

    int status = reap(task);
    if (WIFEXITED(status) && status)
        trial_skip(task->trial, "cannot execute a file in memory: %s",
                   strerror(WEXITSTATUS(status)));
    expect(task->trial, !status, "the executed program died of signal %d", WTERMSIG(status));
}

static void do_traced_exec(struct task *task)
{
    if (syscall(SYS_ptrace, PTRACE_TRACEME, 0, 0, 0) < 0)
        syscall(SYS_exit, errno);
    do_exec(task);
}

void task_exec_and_stop(struct task *task, int program)
{
    struct exec_job job = {.program = program};
    int status = 0;

    begin_job(task, do_traced_exec, &job);
    TEMP_FAILURE_RETRY(waitpid(task->id, &status, 0));
    if (WIFSTOPPED(status))
        return;
    task->id = 0;
    trial_skip(task->trial, "cannot trace a program: %s", strerror(WEXITSTATUS(status)));
}

void task_resume(struct task *task)
{
    syscall(SYS_ptrace, PTRACE_DETACH, task->id, 0, 0);
    reap(task);
}

/* The kernel has copied the events by the time that it finds no memory at that address. */
void fail_to_fork(struct task *task)
{
    long child = syscall(SYS_clone, CLONE_PIDFD | SIGCHLD, 0, 1, 0, 0);

    if (child == 0)
        syscall(SYS_exit, 0);
    task->result = child < 0 ? errno : 0;
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid((pid_t)child, NULL, 0));
}

static void ignore_signal(int number)
{
    (void)number;
}

void survive_traps(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
}

static int await_body(struct trial *trial, pid_t child, int (*body)(void *argument), void *argument)
{
    int status = 0;

    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        _exit(body(argument));
    }
    if (child < 0)
        trial_skip(trial, "cannot fork: %s", strerror(errno));
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

int run_forked(struct trial *trial, int (*body)(void *argument), void *argument)
{
    return await_body(trial, fork(), body, argument);
}

int run_in_pid_namespace(struct trial *trial, int (*body)(void *argument), void *argument)
{
    return await_body(trial, (pid_t)syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0), body,
                      argument);
}
