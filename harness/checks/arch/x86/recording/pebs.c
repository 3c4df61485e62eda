#include "harness/checks/arch/x86/recording/pebs.h"

#define PERF_CAPABILITIES 0x345
#define HAS_BASELINE BIT(14)
#define HAS_DEBUG_STORE BIT(21) /* leaf 1, EDX */
#define MISC_ENABLE 0x1a0
#define PEBS_UNAVAILABLE BIT(12)
#define FIXED_CONTROL 0x38d
#define GLOBAL_CONTROL 0x38f
#define STATUS_RESET 0x390
#define BUFFER_FULL BIT(62)
#define SELECT_ADAPTIVE BIT(34)

/* Format 5 has room for 32 general counters before the fixed ones, and format 4 for 8. */
static volatile struct {
    uint64_t branch_trace[4];
    struct pebs_buffer buffer;
    uint64_t reloads[32 + 16];
} store __attribute__((aligned(4096)));

static unsigned char records[PEBS_BUFFER_BYTES] __attribute__((aligned(4096)));

static unsigned format_of(struct registers *registers)
{
    return read_register(registers, PERF_CAPABILITIES) >> 8 & 0xf;
}

bool has_adaptive_pebs(const struct check_context *context)
{
    struct registers *registers = &register_backend_of(context->backend)->registers;

    return registers->pmu.features & PMU_CAPABILITY_REGISTER &&
           cpuid_of(context, 1).edx & HAS_DEBUG_STORE && format_of(registers) >= 4 &&
           read_register(registers, PERF_CAPABILITIES) & HAS_BASELINE &&
           !(read_register(registers, MISC_ENABLE) & PEBS_UNAVAILABLE);
}

void pebs_reset(struct inspection *self)
{
    registers_reset(self->registers);
    store_msr(self, FIXED_CONTROL, 0);
    store_msr(self, PEBS_ENABLE, 0);
    store_msr(self, PEBS_DATA_CONFIG, 0);
    store_msr(self, STATUS_RESET, BUFFER_FULL);
}

volatile struct pebs_buffer *pebs_prepare(struct inspection *self, uint64_t groups)
{
    uint64_t base = (uintptr_t)records;

    pebs_reset(self);
    for (size_t i = 0; i < sizeof(records); i += sizeof(uint64_t))
        *(volatile uint64_t *)(records + i) = UINT64_MAX / 0xff * PEBS_UNTOUCHED;
    store.buffer.base = store.buffer.index = base;
    store.buffer.maximum = base + sizeof(records);
    store.buffer.threshold = base + 2 * sizeof(records);
    store_msr(self, DEBUG_STORE_AREA, (uintptr_t)&store);
    store_msr(self, PEBS_DATA_CONFIG, groups);
    return &store.buffer;
}

void pebs_add_counter(struct inspection *self, unsigned counter, uint64_t config, int64_t period,
                      bool adaptive)
{
    struct registers *registers = self->registers;
    uint64_t value = registers_overflow_value(registers, counter, period);
    unsigned first_fixed = format_of(registers) >= 5 ? 32 : 8;
    struct event event = {.config = config | (adaptive ? SELECT_ADAPTIVE : 0)};

    store.reloads[is_fixed(counter) ? first_fixed + counter - FIRST_FIXED_COUNTER : counter] =
        value;
    registers_configure(registers, counter, &event, COUNT_USER);
    if (is_fixed(counter) && adaptive)
        store_msr(self, FIXED_CONTROL,
                  load_msr(self, FIXED_CONTROL) | BIT(32 + FIXED_SHIFT(counter)));
    registers_write(registers, counter, value);
    store_msr(self, PEBS_ENABLE, load_msr(self, PEBS_ENABLE) | COUNTER_BIT(counter));
}

void pebs_run(struct inspection *self, unsigned ring, workload_function *run, int64_t iterations)
{
    store_msr(self, GLOBAL_CONTROL, self->registers->configured);
    self->platform->run_catching(ring, run, iterations, loop_memory);
    store_msr(self, GLOBAL_CONTROL, 0);
}

const void *pebs_bytes(size_t offset)
{
    return records + offset;
}

int64_t pebs_count_records(struct inspection *self, size_t size)
{
    uint64_t used = store.buffer.index - store.buffer.base;

    require_between(self, used, 0, sizeof(records), "the index, less the base");
    require_equal(self, used % size, 0, "the bytes left over from records of %zu", size);
    if (self->broken)
        return 0;
    for (size_t offset = 0; offset < used; offset += size) {
        require_equal(self, ((const struct pebs_basic *)pebs_bytes(offset))->size, size,
                      "the size in record %zu", offset / size);
    }
    if (used < sizeof(records))
        require_value(self, records[used], PEBS_UNTOUCHED, "the byte at the index");
    return used / size;
}
