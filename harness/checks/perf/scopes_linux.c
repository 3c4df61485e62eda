/* Events that follow a CPU, and CPUs that go offline. */
#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/stopwatch.h"
#include "harness/host/host.h"

static void task_event_counts_on_its_cpu(struct trial *trial)
{
    int cpus[] = {trial->cpu, other_cpu(trial)};
    struct task *task = start_task(trial, NULL);
    struct perf_event *events[3];

    trial->kind.attr.disabled = false;
    for (int i = 0; i < 3; i++)
        events[i] =
            open_on(trial, trial->kind.attr, on_task_and_cpu(task->id, i < 2 ? cpus[i] : -1));
    for (int i = 0; i < 3; i++) {
        move_task(task, cpus[i % 2]);
        task_work(trial, task, 1 + i % 2 * 2);
    }
    expect_work(trial, read_count(events[0]), 2, "a task's event for the CPU that it came back to");
    expect_work(trial, read_count(events[1]), 3, "its event for the other CPU");
    expect_work(trial, read_count(events[2]), 5, "its event for any CPU");
}

/* Other tasks add to a CPU's count, but samples tell whose they are. */
static void cpu_event_sees_every_task_there(struct trial *trial)
{
    struct task *tasks[] = {start_task(trial, NULL), start_task(trial, NULL)};
    struct task *elsewhere = start_task(trial, NULL);
    int64_t samples[3] = {0};
    struct record sample;

    move_task(elsewhere, other_cpu(trial));

    struct perf_event *event =
        open_on(trial, sampling_attr(trial, PERF_SAMPLE_TID | PERF_SAMPLE_CPU), on_cpu(trial->cpu));
    map_ring(event, 16);
    enable(event);
    task_work(trial, tasks[0], 3);
    task_work(trial, elsewhere, 3);
    task_work(trial, tasks[1], 5);
    disable(event);
    while (next_of_type(event, PERF_RECORD_SAMPLE, &sample)) {
        expect_equal(trial, sample.cpu, trial->cpu, "the CPU in a sample");
        for (int i = 0; i < 3; i++)
            samples[i] += sample.thread == (uint32_t)(i < 2 ? tasks[i] : elsewhere)->id;
    }
    expect_usually(trial, samples[0], 3, 4, "samples of the first task");
    expect_usually(trial, samples[1], 5, 6, "samples of the second task");
    expect_equal(trial, samples[2], 0, "samples of a task on another CPU");
}

static void cpu_and_task_events_coexist(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event *own = open_on(trial, trial->kind.attr, on_task(task->id));
    struct perf_event *here = open_on(trial, trial->kind.attr, on_cpu(trial->cpu));
    struct perf_event *member = open_member(here, trial->kind.attr);

    enable(own);
    enable(here);
    task_work(trial, task, 2);
    work(trial, 1);
    move_to(trial, other_cpu(trial));
    expect_work(trial, read_count(own), 2, "a task's event, beside its CPU's");
    expect_between(trial, read_count(member), 3 * trial->kind.unit, INT64_MAX,
                   "the least count of a CPU's member, read from another CPU");
    expect_open(trial, trial->kind.attr, on_task_and_cpu(0, trial->cpu), here, EINVAL,
                "a task's event in a CPU's group");
}

/* The kernel's PMU for free-running MSRs stands for those that neither sample nor filter. */
static void free_running_pmu_only_counts(struct trial *trial)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr), .disabled = true, .read_format = FORMAT_TIMES};

    attr.type = read_setting(trial, PMU_FOLDER "/msr/type");

    struct perf_event *event = open_event(trial, attr);
    enable(event);
    burn(SLICE_NS);

    struct reading reading = read_event(event);
    expect_usually(trial, reading.counts[0], reading.running / 10, reading.running * 10,
                   "ticks of the TSC, at 0.1 to 10 GHz");
    attr.exclude_user = true;
    expect_open(trial, attr, on_task(0), NULL, ANY_ERROR, "the TSC with exclude_user");
    attr.exclude_user = false;
    attr.sample_period = 1000000;
    expect_open(trial, attr, on_task(0), NULL, ANY_ERROR, "sampling by the TSC");
}

RULES(run_cpus, scope_wrong, RULE("task-on-cpu", task_event_counts_on_its_cpu, EVERY_KIND),
      RULE("whole-cpu", cpu_event_sees_every_task_there, CPU_WIDE_KINDS | SAMPLED,
           NEEDS_SYSTEM_WIDE),
      RULE("both", cpu_and_task_events_coexist, CPU_WIDE_KINDS, NEEDS_SYSTEM_WIDE),
      RULE("msr", free_running_pmu_only_counts, NO_KIND, NEEDS_KERNEL | NEEDS_X86))

const struct check perf_cpus = {
    .name = "perf.cpus",
    .claim =
        "an event of one CPU counts and samples whatever it follows there, and nothing elsewhere",
    .needs = NEEDS_PERF,
    .depends = {"perf.groups", "perf.sample-fields"},
    .run = run_cpus,
};

static void take_faults(struct task *task)
{
    (void)task;
    cause_faults(16);
}

/* The CPU's registers for precise samples and branch records must be set up again too. */
static void expect_extras_work(struct task *task, int cpu)
{
    struct trial *trial = task->trial;
    struct perf_event_attr attrs[] = {sampling_attr(trial, 0),
                                      branch_attr(trial, 0, PERF_SAMPLE_BRANCH_ANY)};

    attrs[0].precise_ip = 1;
    for (size_t i = !on_intel(trial); i < ARRAY_SIZE(attrs); i++) {
        if (!kernel_accepts(trial, attrs[i]))
            continue;

        struct perf_event *event = open_mapped(trial, attrs[i], on_task_and_cpu(task->id, cpu));
        task_work(trial, task, 2);
        disable(event);
        expect_usually(trial, expect_sample(event).branch_count > 0, i, i,
                       "whether a sample on that CPU has branch records");
        close_event(event);
    }
}

/* Linux cannot take CPU 0 offline, so this thread moves there if that is the only other one. */
static int removable_cpu(struct trial *trial)
{
    int cpu = other_cpu(trial);

    if (cpu != 0)
        return cpu;
    move_to(trial, 0);
    return trial->cpu;
}

/* On a real machine this would cost other processes their affinities, so only emulators do it. */
static void cpu_goes_and_returns(struct trial *trial)
{
    const struct host *host = host_get();
    bool by_core_type = trial->kind.bit == PMU_KIND && host->core_count > 1;
    int cpu = removable_cpu(trial);
    const char *online = trial_text(trial, "/sys/devices/system/cpu/cpu%d/online", cpu);

    if (!is_emulated())
        trial_skip(trial, "CPUs are taken offline only in emulated guests");

    struct task *task = start_task(trial, NULL);
    struct perf_event_attr faults = software_attr(PERF_COUNT_SW_PAGE_FAULTS);
    trial->kind.attr.disabled = faults.disabled = false;

    struct perf_event *old = open_on(trial, trial->kind.attr, on_cpu(cpu));
    struct perf_event *own = open_on(trial, trial->kind.attr, on_task(task->id));
    move_task(task, cpu);
    task_work(trial, task, 1);
    sleep_ns(SLICE_NS);
    change_setting(trial, online, 0);

    int64_t last = read_count(old);
    expect_between(trial, last, trial->kind.unit, INT64_MAX, "the least count of an offline CPU");
    expect_between(trial, read_event(old).enabled, SLICE_NS * 49 / 50, INT64_MAX,
                   "its least time_enabled");
    /* A hybrid's PMU disowns the CPU, and refuses first. */
    expect_open(trial, trial->kind.attr, on_cpu(cpu), NULL, by_core_type ? ENOENT : ENODEV,
                "an event on an offline CPU");
    /* The kernel may have moved the task to another core type. */
    if (by_core_type)
        move_task(task, sched_getcpu());
    task_work(trial, task, 1);

    /* The first software event of its kind must be set up on the CPU when that returns. */
    struct perf_event *task_faults = open_on(trial, faults, on_task(task->id));
    expect_errno(trial, try_setting(online, 1), 0, "bringing the CPU back");
    move_task(task, cpu);

    struct perf_event *sampler = open_mapped(trial, sampling_attr(trial, 0), on_cpu(cpu));
    task_work(trial, task, 2);
    expect_work(trial, read_count(own), 4, "a task whose CPU went and returned");
    expect_equal(trial, read_count(old), last, "the count of an event that went with its CPU");
    expect_sample(sampler);
    expect_sample(sampler);
    if (trial->kind.bit == PMU_KIND)
        expect_extras_work(task, cpu);
    run_job(task, take_faults, NULL);
    expect_between(trial, read_count(task_faults), 16, INT64_MAX, "the least count of page faults");
}

RULES(run_hotplug, hotplug_breaks_events,
      RULE("offline-and-back", cpu_goes_and_returns, PMU_SAMPLED),
      RULE("software", cpu_goes_and_returns, FAULTS_SAMPLED, NEEDS_THOROUGH))

const struct check perf_hotplug = {
    .name = "perf.hotplug",
    .claim = "a CPU that goes offline ends its events, keeps its tasks', and works when it is back",
    .needs = NEEDS_PERF | NEEDS_STRESS | NEEDS_KERNEL,
    .depends = {"perf.cpus"},
    .run = run_hotplug,
};
