/* The fields of a sample, against what the workload did and against each other. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/stopwatch.h"
#include "harness/counter/perf_record.h"

#define STACK_COPY_BYTES 64
/* PERF_SAMPLE_PERIOD has a rule of its own, since it makes software events sample every hit. */
#define OLD_FIELDS                                                                                 \
    ((PERF_SAMPLE_PHYS_ADDR - 1) & ~(uint64_t)(PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_PERIOD))

static struct perf_event_attr attr_with_fields(const struct trial *trial, uint64_t fields)
{
    struct perf_event_attr attr = sampling_attr(trial, fields);

    attr.sample_regs_user = fields & PERF_SAMPLE_REGS_USER ? PERF_ALL_REGISTERS : 0;
    attr.sample_regs_intr = fields & PERF_SAMPLE_REGS_INTR ? PERF_POSITION_REGISTERS : 0;
    attr.sample_stack_user = fields & PERF_SAMPLE_STACK_USER ? STACK_COPY_BYTES : 0;
    attr.sample_max_stack = fields & PERF_SAMPLE_CALLCHAIN ? 4 : 0;
    return attr;
}

/* Those that this kernel has, and this user may have. */
static uint64_t offered_fields(struct trial *trial)
{
    static const struct {
        uint64_t field;
        const char *name;
        int since;
    } optional[] = {
        {PERF_SAMPLE_REGS_INTR, "PERF_SAMPLE_REGS_INTR", SINCE_LINUX(3, 19)},
        {PERF_SAMPLE_PHYS_ADDR, "PERF_SAMPLE_PHYS_ADDR", SINCE_LINUX(4, 14)},
        {PERF_SAMPLE_AUX, "PERF_SAMPLE_AUX", SINCE_LINUX(5, 5)},
        {PERF_SAMPLE_CGROUP, "PERF_SAMPLE_CGROUP", IF_CONFIGURED},
        {PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE, "page sizes", SINCE_LINUX(5, 11)},
    };
    /* The kernel's lockdown refuses that one. */
    uint64_t fields = OLD_FIELDS & ~(uint64_t)PERF_SAMPLE_REGS_INTR;

    for (size_t i = 0; i < ARRAY_SIZE(optional); i++) {
        if (kernel_offers(trial, attr_with_fields(trial, optional[i].field), optional[i].name,
                          optional[i].since))
            fields |= optional[i].field;
    }
    return fields;
}

static void expect_in_workload(struct trial *trial, uint64_t address, const char *what)
{
    expect_usually(trial, workload_contains(trial->kind.workload, address), 1, 1,
                   "whether %s, %#lx, lies in the workload", what, address);
}

static void expect_identity(const struct perf_event *event, const struct record *sample)
{
    struct trial *trial = event->trial;
    uint64_t fields = event->attr.sample_type;

    if (fields & PERF_SAMPLE_IDENTIFIER)
        expect_equal(trial, sample->identifier, event->id, "the identifier");
    if (fields & PERF_SAMPLE_ID)
        expect_equal(trial, sample->id, event->id, "the id");
    if (fields & PERF_SAMPLE_STREAM_ID)
        expect_equal(trial, sample->stream_id, event->id, "the stream id");
    if (fields & PERF_SAMPLE_TID) {
        expect_equal(trial, sample->process, getpid(), "the pid");
        expect_equal(trial, sample->thread, gettid(), "the tid");
    }
    if (fields & PERF_SAMPLE_CPU) {
        expect_equal(trial, sample->cpu, sched_getcpu(), "the CPU");
        expect_equal(trial, sample->cpu_padding, 0, "the padding after the CPU");
    }
}

static void expect_registers(struct trial *trial, const struct sampled_registers *registers,
                             uint64_t mask, const struct record *sample, const char *which)
{
    expect_equal(trial, registers->abi, PERF_SAMPLE_REGS_ABI_64, "the ABI of %s", which);

    uint64_t address = register_value(registers, mask, PERF_ADDRESS_REGISTER);
    expect_in_workload(trial, address, which);
    if (sample->ip)
        expect_equal(trial, address, sample->ip, "the address in %s, beside ip", which);
    expect_between(trial, register_value(registers, mask, PERF_ITERATION_REGISTER), 0,
                   3 * trial->kind.unit, "the iterations left, in %s", which);
}

static void expect_position(const struct perf_event *event, const struct record *sample)
{
    struct trial *trial = event->trial;
    uint64_t fields = event->attr.sample_type;

    if (fields & PERF_SAMPLE_IP)
        expect_in_workload(trial, sample->ip, "ip");
    expect_usually(trial, sample->misc & PERF_RECORD_MISC_CPUMODE_MASK, PERF_RECORD_MISC_USER,
                   PERF_RECORD_MISC_USER, "the mode in misc");
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        expect_between(trial, sample->chain_length, 2, 5, "the length of the chain");
        expect_equal(trial, sample->chain[0], PERF_CONTEXT_USER, "the chain's first entry");
        expect_in_workload(trial, sample->chain[1], "the chain's leaf");
        if (sample->ip)
            expect_equal(trial, sample->chain[1], sample->ip, "the chain's leaf, beside ip");
    }
    if (fields & PERF_SAMPLE_REGS_USER)
        expect_registers(trial, &sample->user, PERF_ALL_REGISTERS, sample, "the user registers");
    if (fields & PERF_SAMPLE_REGS_INTR)
        expect_registers(trial, &sample->interrupted, PERF_POSITION_REGISTERS, sample,
                         "the interrupted registers");
    if (fields & PERF_SAMPLE_STACK_USER) {
        expect_equal(trial, sample->stack_size, STACK_COPY_BYTES, "the size of the stack copy");
        expect_equal(trial, sample->stack_used, STACK_COPY_BYTES, "the bytes of it that are used");
    }
}

/* 0 if /proc does not tell. */
static uint64_t physical_address_of(uintptr_t address)
{
    int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    uint64_t page_bytes = getpagesize(), entry = 0;

    if (fd >= 0 && pread(fd, &entry, sizeof(entry), (off_t)(address / page_bytes * 8)) < 0)
        entry = 0;
    if (fd >= 0)
        close(fd);

    uint64_t frame = entry & ((UINT64_C(1) << 55) - 1);
    return frame ? frame * page_bytes + address % page_bytes : 0;
}

/* Only a breakpoint's page is present when the sample is taken. */
static void expect_data(const struct perf_event *event, const struct record *sample)
{
    struct trial *trial = event->trial;
    uint64_t fields = event->attr.sample_type;
    uint64_t watched = trial->kind.bit == BREAKPOINT_KIND ? event->attr.bp_addr : 0;
    size_t length;
    int64_t pages = (intptr_t)fault_pages(&length);

    if (fields & PERF_SAMPLE_ADDR && trial->kind.bit == FAULT_KIND)
        expect_usually(trial, sample->address, pages, pages + length - 1, "the faulting address");
    else if (fields & PERF_SAMPLE_ADDR)
        expect_equal(trial, sample->address, watched, "the data address");
    if (fields & PERF_SAMPLE_DATA_PAGE_SIZE)
        expect_usually(trial, sample->data_page_size, watched ? getpagesize() : 0,
                       watched ? getpagesize() : 0, "the size of the data's page");
    if (fields & PERF_SAMPLE_CODE_PAGE_SIZE)
        expect(trial,
               sample->code_page_size >= (uint64_t)getpagesize() &&
                   __builtin_popcountll(sample->code_page_size) == 1,
               "the code's page has a size of %lu", sample->code_page_size);
    if (fields & PERF_SAMPLE_PHYS_ADDR) {
        int64_t physical = watched ? physical_address_of(watched) : 0;

        if (physical || !watched)
            expect_usually(trial, sample->physical_address, physical, physical,
                           "the physical address");
    }
    if (fields & PERF_SAMPLE_DATA_SRC)
        expect_equal(trial, sample->data_source & 0x1f, PERF_MEM_OP_NA, "the data source's mem_op");
    if (fields & PERF_SAMPLE_CGROUP)
        expect(trial, sample->cgroup != 0, "the cgroup's id is 0");
    if (fields & PERF_SAMPLE_RAW)
        expect_equal(trial, sample->raw_size, 4, "the size of empty raw data");
    expect_equal(trial, sample->weight, 0, "the weight");
    expect_equal(trial, sample->transaction, 0, "the transaction flags");
    expect_equal(trial, sample->aux_size, 0, "the size of AUX data");
}

static void sample_with(struct trial *trial, uint64_t fields)
{
    struct perf_event_attr attr = attr_with_fields(trial, fields);
    uint64_t last_time = 0;

    /* The first watched word starts its page, where a lost offset would not show. */
    if (trial->kind.bit == BREAKPOINT_KIND)
        attr.bp_addr = (uintptr_t)watched_word(3);

    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    trial->setting = trial_text(trial, "with sample_type %#lx", fields);
    take_samples(event, 2);
    for (int64_t i = 1; i <= 2; i++) {
        struct record sample = expect_sample(event);

        expect_position(event, &sample);
        expect_identity(event, &sample);
        expect_data(event, &sample);
        if (fields & PERF_SAMPLE_TIME)
            expect(trial, sample.time >= MAX(last_time, 1), "a sample's time is 0, or goes back");
        if (fields & PERF_SAMPLE_READ)
            expect_work(trial, sample.reading.counts[0], i, "the count in sample %ld", i);
        last_time = sample.time;
    }
    expect_samples(event, 0, "beyond those due");
    close_event(event);
}

static void each_field_alone(struct trial *trial)
{
    uint64_t offered = offered_fields(trial);

    sample_with(trial, 0);
    for (uint64_t field = 1; field <= offered; field *= 2) {
        if (offered & field)
            sample_with(trial, field);
    }
}

/* A field's neighbours must not hide that it is wrong. */
static void fields_together(struct trial *trial)
{
    uint64_t offered = offered_fields(trial);
    const uint64_t alternate = UINT64_C(0x5555555555555555);

    sample_with(trial, offered);
    sample_with(trial, offered & alternate);
    sample_with(trial, offered & ~alternate);
}

static void fields_on_other_cpu(struct trial *trial)
{
    move_to(trial, other_cpu(trial));
    sample_with(trial, PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_IP);
}

static void threads_are_named(struct trial *trial)
{
    struct perf_event_attr attr =
        sampling_attr(trial, PERF_SAMPLE_TID | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID);

    attr.inherit = true;
    prevent_swaps(trial);

    struct perf_event *event = open_mapped(trial, attr, on_task_and_cpu(0, trial->cpu));
    struct task *thread = start_thread(trial);
    enable(event);
    task_work(trial, thread, 2);
    disable(event);

    struct record sample = expect_sample(event);
    expect_equal(trial, sample.process, getpid(), "the pid in a thread's sample");
    expect_equal(trial, sample.thread, thread->id, "the tid in a thread's sample");
    expect_equal(trial, sample.id, event->id, "the id in an inherited event's sample");
    expect(trial, sample.stream_id && sample.stream_id != event->id,
           "an inherited event has the stream id of its parent, or none");
}

/* Returns the pid in its own first sample, if the tid agrees, and else 0. */
static int sample_own_id(void *argument)
{
    struct perf_event_attr attr = sampling_attr(argument, PERF_SAMPLE_TID);
    int fd = perf_calls.open(&attr, 0, -1, -1, 0);
    const char *ring = perf_calls.map(fd, 2 * getpagesize(), PROT_READ, MAP_SHARED, 0);

    if (ring == MAP_FAILED)
        return 0;
    perf_calls.ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    work(argument, 1);

    const uint32_t *ids = (const void *)(ring + getpagesize() + sizeof(struct perf_event_header));
    return ids[0] == ids[1] ? (int)MIN(ids[0], 255) : 0;
}

static void ids_are_of_the_openers_namespace(struct trial *trial)
{
    expect_equal(trial, run_in_pid_namespace(trial, sample_own_id, trial), 1,
                 "the pid and tid in a sample of the first process of a pid namespace");
}

static void clock_is_the_one_asked_for(struct trial *trial)
{
    static const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_REALTIME,
                                       CLOCK_BOOTTIME, CLOCK_TAI};
    /* The others cannot be read in an NMI. */
    size_t count = trial->kind.bit == FAULT_KIND ? ARRAY_SIZE(clocks) : 2;

    if (in_time_namespace())
        trial_skip(trial, "this process's clocks are offset by a time namespace");
    for (size_t i = 0; i < count; i++) {
        struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_TIME);

        attr.use_clockid = true;
        attr.clockid = clocks[i];

        struct perf_event *event = open_mapped(trial, attr, on_task(0));
        int64_t start = clock_ns(clocks[i]);
        take_samples(event, 1);

        int64_t end = clock_ns(clocks[i]);
        expect_usually(trial, expect_sample(event).time, start, end, "the time on clock %d",
                       clocks[i]);
        close_event(event);
    }
}

static void default_clock_keeps_pace(struct trial *trial)
{
    struct perf_event *event =
        open_mapped(trial, sampling_attr(trial, PERF_SAMPLE_TIME), on_task(0));
    struct stopwatch watch = start_stopwatch(trial);

    take_samples(event, 1);
    spend_inside(&watch, NULL);
    count_work(event, 1);

    uint64_t first = expect_sample(event).time;
    expect_time(&watch, (int64_t)(expect_sample(event).time - first), "the time",
                "between samples");
}

RULES(run_sample_fields, sample_field_wrong, RULE("alone", each_field_alone, FAULTS_SAMPLED),
      RULE("together", fields_together, EVERY_KIND_SAMPLED),
      RULE("alone-of-others", each_field_alone, PMU_SAMPLED | BREAKPOINT_KIND, NEEDS_THOROUGH),
      RULE("other-cpu", fields_on_other_cpu, CPU_WIDE_KINDS | SAMPLED),
      RULE("threads", threads_are_named, EVERY_KIND_SAMPLED),
      RULE("pid-namespace", ids_are_of_the_openers_namespace, FAULTS_SAMPLED, NEEDS_STRESS),
      RULE("clockid", clock_is_the_one_asked_for, CPU_WIDE_KINDS | SAMPLED),
      RULE("default-clock", default_clock_keeps_pace, FAULTS_SAMPLED))

const struct check perf_sample_fields = {
    .name = "perf.sample-fields",
    .claim = "each field of a sample is right, alone and among the others",
    .needs = NEEDS_PERF,
    .depends = {"perf.control"},
    .run = run_sample_fields,
};

static void expect_read_in_samples(struct trial *trial, uint64_t format, bool member_samples)
{
    struct perf_event_attr counts = trial->kind.attr;
    struct perf_event_attr samples = sampling_attr(trial, PERF_SAMPLE_READ | PERF_SAMPLE_ID);
    int64_t unit = trial->kind.unit;

    samples.read_format = format;
    trial->setting = trial_text(trial, "with read_format %#lx", format);

    struct perf_event *group[2];
    group[0] = open_event(trial, member_samples ? counts : samples);
    group[1] = open_member(group[0], member_samples ? samples : counts);

    struct perf_event *sampler = group[member_samples];
    bool grouped = format & PERF_FORMAT_GROUP;
    map_ring(sampler, 1);
    take_samples(group[0], 3);
    for (int64_t i = 1; i <= 3; i++) {
        struct reading reading = expect_sample(sampler).reading;

        expect_equal(trial, reading.members, 1 + grouped, "the members in a sample");
        for (int j = 0; j < reading.members; j++) {
            const struct perf_event *event = grouped ? group[j] : sampler;

            /* The other one may be about to count the same event. */
            expect_usually(trial, reading.counts[j], i * unit - (event != sampler) * unit / 4,
                           i * unit + unit / 2, "count %d in sample %ld", j, i);
            expect_equal(trial, reading.ids[j], format & PERF_FORMAT_ID ? event->id : 0,
                         "id %d in a sample", j);
            expect_equal(trial, reading.lost[j], 0, "the lost samples in a sample");
        }
    }
    close_event(group[1]);
    close_event(group[0]);
}

static void samples_hold_counts(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.read_format = FORMAT_LOST;

    uint64_t all = FORMAT_TIMES | PERF_FORMAT_ID | (kernel_accepts(trial, attr) ? FORMAT_LOST : 0);
    expect_read_in_samples(trial, 0, false);
    expect_read_in_samples(trial, all, false);
    expect_read_in_samples(trial, PERF_FORMAT_GROUP, false);
    expect_read_in_samples(trial, PERF_FORMAT_GROUP | all, false);
    expect_read_in_samples(trial, PERF_FORMAT_GROUP | PERF_FORMAT_ID, true);
}

static void expect_members_in_samples(struct perf_event *group[2], int64_t members,
                                      const char *when)
{
    count_work(group[0], 1);
    for (int i = 0; i < 2; i++)
        expect_equal(group[i]->trial, expect_sample(group[i]).reading.members, members,
                     "the members in a sample of event %d, %s", i, when);
}

/* Each event has worked out the size of its samples beforehand. */
static void samples_follow_the_group(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_READ);
    struct perf_event *group[2];

    attr.read_format = PERF_FORMAT_GROUP;
    group[0] = open_mapped(trial, attr, on_task(0));
    group[1] = open_member(group[0], attr);
    map_ring(group[1], 1);
    take_samples(group[0], 0);

    struct perf_event *third = open_member(group[0], trial->kind.attr);
    expect_members_in_samples(group, 3, "once a third has joined");
    close_event(third);
    expect_members_in_samples(group, 2, "once it has left");
}

static void samples_hold_times(struct trial *trial)
{
    static const uint64_t formats[] = {FORMAT_TIMES, FORMAT_TIMES | PERF_FORMAT_GROUP,
                                       PERF_FORMAT_TOTAL_TIME_RUNNING};

    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_READ);

        attr.read_format = formats[i];

        struct perf_event *event = open_mapped(trial, attr, on_task(0));
        struct stopwatch watch = start_stopwatch(trial);
        spend_outside(&watch, NULL);
        enable(event);
        spend_inside(&watch, NULL);
        work(trial, 1);
        disable(event);

        struct reading reading = expect_sample(event).reading;
        if (formats[i] & PERF_FORMAT_TOTAL_TIME_ENABLED)
            expect_times(&watch, &reading, "in a sample");
        else
            expect_time(&watch, reading.running, "time_running", "alone in a sample");
        close_event(event);
    }
}

static void work_around_child(struct task *parent)
{
    half_work(parent->trial);
    task_work(parent->trial, parent->argument, 2);
    work(parent->trial, 1);
}

/* An inherited event's samples hold the count of their own thread. */
static void inherited_samples_hold_own_counts(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_READ | PERF_SAMPLE_TID);

    attr.inherit = true;
    require_feature(trial, attr, "PERF_SAMPLE_READ with inherit", SINCE_LINUX(6, 12));
    for (int grouped = 0; grouped < 2; grouped++) {
        attr.read_format = grouped ? PERF_FORMAT_GROUP : 0;

        /* This task's own context has a history, which could keep the kernel from swapping. */
        struct task *parent = start_task(trial, NULL);
        struct perf_event *event =
            open_mapped(trial, attr, on_task_and_cpu(parent->id, trial->cpu));
        struct task *child = start_task(trial, parent);

        enable(event);
        run_job(parent, work_around_child, child);
        end_task(child);
        task_work(trial, parent, 1);
        disable(event);

        int64_t seen[2] = {0};
        struct record sample;
        while (next_of_type(event, PERF_RECORD_SAMPLE, &sample))
            expect_work(trial, sample.reading.counts[0],
                        ++seen[sample.thread == (uint32_t)parent->id],
                        "the count in a sample of one of two tasks");
        expect_usually(trial, seen[0] + seen[1], 4, 4, "samples of two tasks");
        close_event(event);
    }
}

RULES(run_sample_read, sample_count_wrong,
      RULE("counts", samples_hold_counts, CPU_WIDE_KINDS | SAMPLED),
      RULE("members", samples_follow_the_group, FAULTS_SAMPLED),
      RULE("times", samples_hold_times, FAULTS_SAMPLED),
      RULE("inherited", inherited_samples_hold_own_counts, CPU_WIDE_KINDS | SAMPLED))

const struct check perf_sample_read = {
    .name = "perf.sample-read",
    .claim = "the counts and times in a sample are those of its moment, for the whole group",
    .needs = NEEDS_PERF,
    .depends = {"perf.sample-fields", "perf.times", "perf.inherit"},
    .run = run_sample_read,
};
