/* The edges of call chains, registers and stack copies. The callchain.* checks judge their middle.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/settings.h"
#include "harness/checks/perf/tasks.h"
#include "harness/counter/perf_record.h"
#include "harness/workload/definition.h"

#define STACK_POINTER X86_OR_POWER(PERF_REG_X86_SP, PERF_REG_POWERPC_R1)
#define MAX_STACK SYSCTL("event_max_stack")
#define MAX_CONTEXTS SYSCTL("event_max_contexts_per_stack")

static int64_t count_entries(const struct record *sample, uint64_t min, uint64_t max)
{
    int64_t count = 0;

    for (uint64_t i = 0; i < sample->chain_length; i++)
        count += sample->chain[i] >= min && sample->chain[i] <= max;
    return count;
}

static bool is_in_kernel(uint64_t address)
{
    return (int64_t)address < 0;
}

/* A switch is always sampled in the kernel. */
static struct perf_event_attr switch_attr(uint64_t sample_type)
{
    struct perf_event_attr attr = software_attr(PERF_COUNT_SW_CONTEXT_SWITCHES);

    attr.exclude_kernel = attr.exclude_callchain_kernel = false;
    attr.sample_period = 1;
    attr.sample_type = sample_type;
    return attr;
}

static struct record sample_a_switch(struct trial *trial, struct perf_event_attr attr)
{
    struct perf_event *event = open_mapped(trial, attr, on_task(0));

    enable(event);
    sleep_ns(100000);
    disable(event);
    return expect_sample(event);
}

static void halves_can_be_excluded(struct trial *trial)
{
    for (int parts = 0; parts < 4; parts++) {
        struct perf_event_attr attr = switch_attr(PERF_SAMPLE_CALLCHAIN);
        bool kernel = parts & 1, user = parts & 2;

        attr.exclude_callchain_kernel = !kernel;
        attr.exclude_callchain_user = !user;

        struct record sample = sample_a_switch(trial, attr);
        trial->setting = trial_text(trial, "exclude_callchain_kernel %d, _user %d", !kernel, !user);
        expect_equal(trial, count_entries(&sample, PERF_CONTEXT_KERNEL, PERF_CONTEXT_KERNEL),
                     kernel, "kernel markers");
        expect_equal(trial, count_entries(&sample, PERF_CONTEXT_USER, PERF_CONTEXT_USER), user,
                     "user markers");
        expect_equal(trial, sample.chain_length > (uint64_t)kernel + user, kernel || user,
                     "whether there are frames");
    }
}

static void kernel_samples_have_both_registers(struct trial *trial)
{
    struct perf_event_attr attr = switch_attr(PERF_SAMPLE_IP | PERF_SAMPLE_REGS_USER |
                                              PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_STACK_USER);
    uint64_t mask = REGISTER_BIT(PERF_ADDRESS_REGISTER) | REGISTER_BIT(STACK_POINTER);
    int64_t here = (intptr_t)__builtin_frame_address(0);

    attr.sample_regs_user = attr.sample_regs_intr = mask;
    attr.sample_stack_user = 64;

    struct record sample = sample_a_switch(trial, attr);
    expect_equal(trial, sample.misc & PERF_RECORD_MISC_CPUMODE_MASK, PERF_RECORD_MISC_KERNEL,
                 "the mode of a switch");
    expect(trial, sample.user.abi && sample.interrupted.abi, "a set of registers is missing");
    expect(trial, is_in_kernel(register_value(&sample.interrupted, mask, PERF_ADDRESS_REGISTER)),
           "the interrupted registers of a switch are not the kernel's");
    expect(trial, !is_in_kernel(register_value(&sample.user, mask, PERF_ADDRESS_REGISTER)),
           "the user registers of a switch are the kernel's");
    expect_between(trial, register_value(&sample.user, mask, STACK_POINTER), here - 65536, here,
                   "the user stack pointer");
    expect_equal(trial, sample.stack_used, 64, "the bytes copied from the user stack");
}

/* An interrupt's registers are real ones, so the chain starts at their address. */
static void kernel_chain_starts_at_the_sample(struct trial *trial)
{
    struct perf_event_attr attr =
        sampling_attr(trial, PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_CODE_PAGE_SIZE);
    struct record sample;
    int64_t samples = 0;

    attr.exclude_user = true;
    attr.exclude_kernel = attr.exclude_callchain_kernel = false;
    attr.exclude_callchain_user = true;
    require_feature(trial, attr, "page sizes", SINCE_LINUX(5, 11));
    struct perf_event *event = open_on(trial, attr, on_task(0));
    map_ring(event, 4);
    enable(event);
    for (int i = 0; i < 1000 && event->ring.page->data_head < 256; i++)
        workload_run(&syscalls_workload, 50);
    disable(event);
    while (next_of_type(event, PERF_RECORD_SAMPLE, &sample)) {
        /* It may have skidded into user mode. */
        if (!is_in_kernel(sample.ip))
            continue;
        expect(trial, sample.chain_length >= 2 && sample.chain[1] == sample.ip,
               "a chain in the kernel does not start at the sample's ip");
        expect(trial,
               sample.code_page_size >= (uint64_t)getpagesize() &&
                   __builtin_popcountll(sample.code_page_size) == 1,
               "the page of the kernel's code has a size of %lu", sample.code_page_size);
        samples++;
    }
    expect_usually(trial, samples, 1, INT64_MAX, "samples in system calls");
}

static void idle_task_has_no_user_state(struct trial *trial)
{
    struct perf_event_attr attr = switch_attr(PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN |
                                              PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    struct record sample;

    if (in_pid_namespace())
        trial_skip(trial, "the idle task cannot be told from others in a pid namespace");
    attr.sample_regs_user = PERF_POSITION_REGISTERS;
    attr.sample_stack_user = 8;

    struct perf_event *event = open_on(trial, attr, on_cpu(trial->cpu));
    map_ring(event, 16);
    enable(event);
    sleep_ns(200000);
    disable(event);
    expect(trial, read_count(event) >= 0, "the count is negative");
    while (next_of_type(event, PERF_RECORD_SAMPLE, &sample)) {
        if (sample.thread != 0)
            continue;
        expect_equal(trial, sample.user.abi, PERF_SAMPLE_REGS_ABI_NONE, "the idle task's user ABI");
        expect_equal(trial, sample.stack_size, 0, "the size of its stack copy");
        expect_equal(trial, count_entries(&sample, PERF_CONTEXT_USER, PERF_CONTEXT_USER), 0,
                     "user markers in its chain");
    }
}

#define MARK 0x0123456789abcdef

/* Leaves the address of a mark on its stack. */
static void sample_under_mark(struct task *task)
{
    volatile uint64_t mark = MARK;

    task->result = (long)&mark;
    half_work(task->trial);
    work(task->trial, 1);
    mark = 0;
}

static void copy_stops_with_the_stack(struct trial *trial)
{
    struct task *task = start_task(trial, NULL);
    struct perf_event_attr attr =
        sampling_attr(trial, PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT);

    attr.sample_regs_user = REGISTER_BIT(STACK_POINTER);
    attr.sample_stack_user = 65528;

    struct perf_event *event = open_on(trial, attr, on_task(task->id));
    map_ring(event, (128 << 10) / getpagesize());
    enable(event);

    uint64_t mark = run_job(task, sample_under_mark, NULL);
    struct record sample = expect_sample(event);
    int64_t left = (intptr_t)task->stack_top - (int64_t)sample.user.values[0];
    expect_between(trial, sample.size, 65000, 65528, "the size of a sample with the largest copy");
    expect_between(trial, sample.stack_used, left - 64, left, "the bytes copied, up to a gap");
    /* A sanitizer may keep the mark elsewhere. */
    if (mark - sample.user.values[0] < sample.stack_used)
        expect_equal(trial, *(const int64_t *)(sample.stack + mark - sample.user.values[0]), MARK,
                     "a word in the copy");
}

/* Not inlined, and with work after the call, so that each level has a frame. */
static __attribute__((noinline)) void sample_deeply(struct perf_event *event, int depth)
{
    if (depth)
        sample_deeply(event, depth - 1);
    else
        take_samples(event, 1);
    __asm__ volatile("" ::: "memory");
}

/* The limits cannot change while any event on the machine takes chains. */
static void change_limit(struct trial *trial, const char *path, int value)
{
    int error = try_setting(path, read_setting(trial, path)) < 0 ? errno : 0;

    if (error && (error != EBUSY || could_be_withheld(error)))
        trial_skip(trial, "cannot change %s: %s", path, strerror(error));
    expect(trial, !error, "%s is busy, though every event that took chains was closed", path);
    change_setting(trial, path, value);
}

static void sysctl_limits_frames(struct trial *trial)
{
    change_limit(trial, MAX_STACK, 200);

    struct perf_event *event =
        open_mapped(trial, sampling_attr(trial, PERF_SAMPLE_CALLCHAIN), on_task(0));
    expect_errno(trial, try_setting(MAX_STACK, 200), EBUSY,
                 "changing the limit while it is in use");
    sample_deeply(event, 220);

    struct record sample = expect_sample(event);
    expect_equal(trial, sample.chain_length, 201,
                 "entries, with kernel.perf_event_max_stack at 200");
    close_event(event);
    expect_usually(trial, try_setting(MAX_STACK, 200) > 0, 1, 1,
                   "whether the limit can be changed, once the event is closed");
    expect_errno(trial, try_setting(MAX_STACK, -1), EINVAL, "a limit of -1");
}

static void sysctl_limits_contexts(struct trial *trial)
{
    change_limit(trial, MAX_CONTEXTS, 1);

    struct record sample = sample_a_switch(trial, switch_attr(PERF_SAMPLE_CALLCHAIN));
    expect_equal(trial, count_entries(&sample, PERF_CONTEXT_MAX, UINT64_MAX), 1,
                 "markers, with kernel.perf_event_max_contexts_per_stack at 1");
}

#ifdef __x86_64__

#define CODE_SEGMENT_32 0x23
#define LOW_BYTES (64 << 10)

/* In stacks_x86_64.S. The code for 32-bit mode reads `page`, which faults. */
extern const char code_32[], code_32_end[];
void call_32(uint64_t segment, uint64_t offset, void *stack, const void *frame, const void *page);

void load_under_frame(uint64_t frame, const void *page);

struct low_memory {
    uint32_t frames[6];
    char code[64];
};

static void unmap_low(void *memory)
{
    munmap(*(void **)memory, LOW_BYTES);
}

static int call_32_once(void *argument)
{
    struct low_memory *low = argument;

    call_32(CODE_SEGMENT_32, (uintptr_t)low->code, (char *)low + 4096, low->frames, low);
    return 0;
}

/* Two made-up frames, and then one that lies in no mapping. */
static void chains_of_32_bit_code(struct trial *trial)
{
    struct low_memory **slot = trial_own(trial, sizeof(*slot), unmap_low);
    struct low_memory *low = *slot = mmap(NULL, LOW_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);

    if (low == MAP_FAILED)
        trial_skip(trial, "cannot map code below 4 GiB: %s", strerror(errno));
    *low = (struct low_memory){.frames = {(uintptr_t)&low->frames[2], 0x1111, 8, 0x2222}};
    memcpy(low->code, code_32, code_32_end - code_32);
    if (run_forked(trial, call_32_once, low) != 0)
        trial_skip(trial, "32-bit code does not run here");

    struct perf_event_attr attr =
        sampling_attr(trial, PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN);
    const char *page = (char *)low + LOW_BYTES / 2;
    attr.sample_period = 1;

    struct perf_event *event = open_on(trial, attr, on_task(0));
    struct record sample;
    map_ring(event, 2);
    enable(event);
    call_32(CODE_SEGMENT_32, (uintptr_t)low->code, (char *)low + 4096, low->frames, page);
    disable(event);
    do
        sample = expect_sample(event);
    while (sample.address != (uintptr_t)page);
    expect_equal(trial, sample.ip, (intptr_t)low->code, "the ip of a fault in 32-bit code");
    /* A kernel may lack IA32_EMULATION, or go by the ABI of the task. */
    if (sample.chain_length == 3 && sample.chain[2] == (UINT64_C(0x2222) << 32 | 8))
        trial_skip(trial, "the kernel walks this 64-bit task's frames as 64-bit ones");
    expect_equal(trial, sample.chain_length, 4, "the length of its chain");
    expect_equal(trial, sample.chain[2], 0x1111, "its caller");
    expect_equal(trial, sample.chain[3], 0x2222, "that caller's caller");
}

/* A user sets the frame pointer freely, and must not have the kernel's memory copied by it. */
static void chain_stays_out_of_the_kernel(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN);
    uint64_t kernel_code = sample_a_switch(trial, switch_attr(PERF_SAMPLE_IP)).ip;
    size_t length;
    char *page = (char *)fault_pages(&length);
    struct record sample;

    attr.sample_period = 1;
    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    madvise(page, getpagesize(), MADV_DONTNEED);
    enable(event);
    load_under_frame(kernel_code, page);
    disable(event);
    do
        sample = expect_sample(event);
    while (sample.address != (uintptr_t)page);
    expect_equal(trial, sample.chain_length, 2,
                 "entries, where the frame pointer leads into the kernel");
}
#else
static void chain_stays_out_of_the_kernel(struct trial *trial)
{
    trial_skip(trial, "only for x86");
}

static void chains_of_32_bit_code(struct trial *trial)
{
    trial_skip(trial, "only for x86");
}
#endif

RULES(run_stacks, sample_field_wrong,
      RULE("exclusions", halves_can_be_excluded, NO_KIND, NEEDS_KERNEL),
      RULE("in-kernel", kernel_samples_have_both_registers, NO_KIND, NEEDS_KERNEL),
      RULE("kernel-leaf", kernel_chain_starts_at_the_sample, PMU_SAMPLED, NEEDS_KERNEL,
           &callchain_wrong),
      RULE("idle", idle_task_has_no_user_state, NO_KIND, NEEDS_SYSTEM_WIDE),
      RULE("stack-end", copy_stops_with_the_stack, FAULTS_SAMPLED),
      RULE("32-bit", chains_of_32_bit_code, FAULTS_SAMPLED, NEEDS_X86, &callchain_wrong),
      RULE("kernel-frame", chain_stays_out_of_the_kernel, FAULTS_SAMPLED, NEEDS_X86 | NEEDS_KERNEL,
           &callchain_wrong),
      RULE("max-stack", sysctl_limits_frames, FAULTS_SAMPLED, NEEDS_STRESS | NEEDS_X86,
           &depth_limit_wrong),
      RULE("max-contexts", sysctl_limits_contexts, NO_KIND, NEEDS_STRESS | NEEDS_KERNEL,
           &depth_limit_wrong))

const struct check perf_stacks = {
    .name = "perf.stacks",
    .claim = "chains, registers and stack copies obey their exclusions and limits, in every mode",
    .needs = NEEDS_PERF,
    .depends = {"perf.sample-fields"},
    .run = run_stacks,
};
