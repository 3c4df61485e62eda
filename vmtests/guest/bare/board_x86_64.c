/* An x86-64 CPU as a platform: its descriptor tables, its interrupts, and starting the others. */
#include "vmtests/guest/bare/acpi.h"
#include "vmtests/guest/bare/board.h"
#include "vmtests/guest/bare/multiboot.h"
#include "vmtests/guest/bare/pc.h"

#define VECTOR_COUNT 256
#define VECTOR_BYTES 16
#define NMI 2
#define PROTECTION_FAULT 13
#define INTERRUPT_GATE 0x8e00
#define GATE_FOR_USER 0x6000
#define AVAILABLE_TASK_STATE UINT64_C(0x89)

#define LEAF_NAME 0x80000002
#define HAS_XSAVE_AND_AVX (1 << 26 | 1 << 28) /* leaf 1, ECX */
#define CR4_PCE (1 << 8)
#define CR4_OSXSAVE (1 << 18)
#define XCR0_X87_SSE_AVX 7

struct interrupt_frame {
    uint64_t rdi, other_registers[8];
    uint64_t vector, error_code;
    uint64_t rip, cs, flags, rsp, ss;
};

/* start_x86_64.S */
void enter_ring(int64_t iterations, void *memory, workload_function *run, uint64_t code);
workload_function try_rdmsr, try_wrmsr, try_rdpmc;
extern const char vectors[], trampoline[], trampoline_end[];
extern const char msr_read_instruction[], msr_write_instruction[];
extern char interrupt_stack_top[];
extern uint64_t gdt[];
_Noreturn void board_start(const void *information, uint32_t magic);
_Noreturn void board_start_other(void);
void board_interrupt(struct interrupt_frame *frame);

/* What the first CPU has asked of another. */
static struct {
    void (*job)(void *argument);
    void *argument;
    volatile bool started, finished;
} errand;

static volatile bool timer_expired;
static struct acpi_cpus cpus;

void board_interrupt(struct interrupt_frame *frame)
{
    bool at_msr = frame->rip == (uintptr_t)msr_read_instruction ||
                  frame->rip == (uintptr_t)msr_write_instruction;
    struct interruption interruption = {frame->rip, frame->rdi, frame->cs != KERNEL_CODE};

    if (frame->vector == LVTPC_VECTOR) {
        apic_end_interrupt();
        dispatch_overflow(&interruption);
    } else if (frame->vector == NMI && apic_read_lvt(X86_LVTPC) & LVTPC_NMI) {
        dispatch_overflow(&interruption);
    } else if (frame->vector == TIMER_VECTOR) {
        apic_end_interrupt();
        timer_expired = true;
    } else if (frame->vector == PROTECTION_FAULT && (at_msr || catch_fault())) {
        /* rdmsr, wrmsr and rdpmc have two bytes each. */
        frame->rip += 2;
    } else if (frame->vector != SPURIOUS_VECTOR) {
        fatal("unexpected %s %lu at 0x%lx in %s mode, error code 0x%lx",
              frame->vector < 32 ? "exception" : "interrupt", frame->vector, frame->rip,
              interruption.user ? "user" : "kernel", frame->error_code);
    }
}

static void load_interrupt_table(void)
{
    static struct {
        uint16_t address_low, selector, type, address_middle;
        uint64_t address_high;
    } table[VECTOR_COUNT];
    struct __attribute__((packed)) {
        uint16_t limit;
        void *base;
    } pointer = {sizeof(table) - 1, table};

    for (size_t vector = 0; vector < VECTOR_COUNT; vector++) {
        uintptr_t address = (uintptr_t)vectors + vector * VECTOR_BYTES;

        table[vector].address_low = address;
        table[vector].address_middle = address >> 16;
        table[vector].selector = KERNEL_CODE;
        table[vector].type = INTERRUPT_GATE | (vector == RETURN_VECTOR ? GATE_FOR_USER : 0);
    }
    __asm__ volatile("lidt %0" : : "m"(pointer) : "memory");
}

/* Loading marks the descriptor busy, so each CPU writes it anew. It lies below 4 GiB. */
static void load_task_state(void)
{
    static uint32_t task_state[26];
    uint64_t address = (uintptr_t)task_state;

    task_state[1] = (uintptr_t)interrupt_stack_top;
    task_state[25] = sizeof(task_state) << 16; /* no I/O bitmap */
    gdt[TASK_STATE / 8] = (sizeof(task_state) - 1) | (address & 0xffffff) << 16 |
                          AVAILABLE_TASK_STATE << 40 | address >> 24 << 56;
    __asm__ volatile("ltr %w0" : : "r"(TASK_STATE) : "memory");
}

static uint64_t read_cr4(void)
{
    uint64_t value;

    __asm__ volatile("mov %%cr4, %0" : "=r"(value));
    return value;
}

static void write_cr4(uint64_t value)
{
    __asm__ volatile("mov %0, %%cr4" : : "r"(value) : "memory");
}

static void enable_avx(void)
{
    if ((cpuid(1, 0).ecx & HAS_XSAVE_AND_AVX) != HAS_XSAVE_AND_AVX)
        return;
    write_cr4(read_cr4() | CR4_OSXSAVE);
    __asm__ volatile("xsetbv" : : "a"(XCR0_X87_SSE_AVX), "c"(0), "d"(0));
}

static uint32_t highest_apic_id(void)
{
    uint32_t highest = 0;

    for (size_t i = 0; i < cpus.count; i++)
        highest = MAX(highest, cpus.ids[i]);
    return highest;
}

static void prepare_cpu(void)
{
    enable_avx();
    load_interrupt_table();
    load_task_state();
    apic_open(highest_apic_id());
}

static uint64_t read_register(void *context, uint32_t number)
{
    (void)context;
    return msr_read(number);
}

static void write_register(void *context, uint32_t number, uint64_t value)
{
    (void)context;
    msr_write(number, value);
}

static struct cpuid_leaf read_cpuid(void *context, uint32_t leaf, uint32_t subleaf)
{
    (void)context;
    return cpuid(leaf, subleaf);
}

static void identify(struct pmu *pmu)
{
    pmu_from_cpuid(pmu, read_cpuid, NULL);
}

void board_run_in_ring(unsigned ring, workload_function *run, int64_t iterations, void *memory)
{
    expect_interrupts();
    enter_ring(iterations, memory, run, RING_CODE(ring));
}

static bool try_access(enum access_kind kind, unsigned ring, uint32_t number, uint64_t *value)
{
    static workload_function *const instructions[] = {
        [ACCESS_READ] = try_rdmsr, [ACCESS_WRITE] = try_wrmsr, [ACCESS_RDPMC] = try_rdpmc};
    bool is_lvt = number == X86_LVTPC || number - X86_EXTENDED_LVT < X86_EXTENDED_LVT_COUNT;

    if (is_lvt && kind == ACCESS_READ)
        *value = apic_read_lvt(number);
    else if (is_lvt && kind == ACCESS_WRITE)
        apic_write_lvt(number, *value);
    else if (number == X86_CR4_PCE && kind == ACCESS_READ)
        *value = !!(read_cr4() & CR4_PCE);
    else if (number == X86_CR4_PCE && kind == ACCESS_WRITE)
        write_cr4((read_cr4() & ~CR4_PCE) | (*value ? CR4_PCE : 0));
    else
        return run_catching(ring, instructions[kind], number, value) == 0;
    return true;
}

static uint64_t read_in_user_mode(uint32_t index)
{
    uint64_t value = 0;

    return try_access(ACCESS_RDPMC, RING_USER, index, &value) ? value : 0;
}

static uint64_t read_tsc(void)
{
    return __builtin_ia32_rdtsc();
}

/* No TSC runs at 10 GHz. */
const uint64_t board_wait_ticks = 1000000;

uint64_t board_poll_clock(void)
{
    __asm__ volatile("pause");
    return read_tsc();
}

static void wait_for_timer(uint32_t ticks, bool halt)
{
    timer_expired = false;
    expect_interrupts();
    apic_start_timer(ticks);
    while (!timer_expired) {
        if (halt)
            __asm__ volatile("sti; hlt; cli" : : : "memory");
        else
            board_open_interrupt_window();
    }
}

static bool other_cpu(size_t position, unsigned *id)
{
    uint32_t own = apic_own_id();

    for (size_t i = 0; i < cpus.count; i++) {
        *id = cpus.ids[i];
        if (*id != own && position-- == 0)
            return true;
    }
    return false;
}

void board_start_other(void)
{
    errand.started = true;
    prepare_cpu();
    errand.job(errand.argument);
    __asm__ volatile("" : : : "memory");
    errand.finished = true;
    for (;;)
        __asm__ volatile("hlt");
}

static bool run_on_cpu(unsigned id, void (*job)(void *argument), void *argument)
{
    errand.job = job;
    errand.argument = argument;
    errand.started = errand.finished = false;
    memcpy((void *)TRAMPOLINE_ADDRESS, trampoline, trampoline_end - trampoline);
    if (!apic_start_cpu(id, &errand.started))
        return false;
    while (!errand.finished)
        __asm__ volatile("pause" : : : "memory");
    return true;
}

const struct platform board_platform = {
    .access = {read_register, write_register, NULL},
    .identify = identify,
    .run_in_user_mode = run_in_user_mode,
    .run_privileged = run_privileged,
    .read_in_user_mode = read_in_user_mode,
    .run_catching = run_catching,
    .try_access = try_access,
    .set_handler = set_overflow_handler,
    .accept_interrupts = accept_interrupts,
    .await_interrupt = await_interrupt,
    .mask_interrupt = apic_mask_overflow,
    .other_cpu = other_cpu,
    .run_on_cpu = run_on_cpu,
    .x86 = &(const struct x86_platform){read_cpuid, read_tsc, wait_for_timer},
};

void board_describe(struct board_facts *facts)
{
    struct cpuid_leaf name[3];

    facts->arch = "x86_64";
    facts->offers = NEEDS_X86;
    facts->hypervisor = hypervisor_from_cpuid(read_cpuid, NULL);
    facts->kind = facts->hypervisor ? "virtual" : "hardware";
    for (size_t i = 0; i < ARRAY_SIZE(name); i++)
        name[i] = cpuid(LEAF_NAME + i, 0);
    memcpy(facts->cpu_name, name, sizeof(name));
}

void board_start(const void *information, uint32_t magic)
{
    static char line[COMMAND_LINE_LIMIT];
    struct boot_facts boot = multiboot_read(magic, information);
    bool fits = (size_t)snprintf(line, sizeof(line), "%s", boot.command_line) < sizeof(line);

    serial_open(serial_port_of(line));
    acpi_list_cpus(boot.acpi_root_pointer ?: acpi_find_root_pointer(), &cpus);
    prepare_cpu();
    payload_main(fits ? line : NULL);
}
