#include "harness/checks/arch/x86/recording/inspection.h"

#include "drivers/text.h"

/* No rule raises as many. A unit that gets there has its LVT entries masked, to end the storm. */
#define INTERRUPT_LIMIT 100

static void note_break(struct inspection *self, const char *format, va_list arguments)
{
    int length = snprintf(self->detail, sizeof(self->detail), "%s%s", self->setting,
                          *self->setting ? ": " : "");

    vsnprintf(self->detail + length, sizeof(self->detail) - length, format, arguments);
    self->broken = true;
}

void require_between(struct inspection *self, int64_t measured, int64_t min, int64_t max,
                     const char *format, ...)
{
    va_list arguments;

    self->expectations++;
    if (self->broken || (measured >= min && measured <= max))
        return;
    self->finding =
        (struct finding){.unit = "", .expected = min, .expected_max = max, .measured = measured};
    va_start(arguments, format);
    note_break(self, format, arguments);
    va_end(arguments);
}

void require_value(struct inspection *self, uint64_t measured, uint64_t expected,
                   const char *format, ...)
{
    va_list arguments;

    self->expectations++;
    if (self->broken || measured == expected)
        return;
    va_start(arguments, format);
    note_break(self, format, arguments);
    va_end(arguments);
    APPEND(self->detail, " is 0x%lx, not 0x%lx", measured, expected);
}

uint64_t load_msr(struct inspection *self, uint32_t number)
{
    uint64_t value = 0;
    bool faults = !self->platform->try_access(ACCESS_READ, RING_KERNEL, number, &value);

    require_equal(self, faults, 0, "exceptions from reading MSR 0x%x", number);
    return faults ? 0 : value;
}

static bool write_faults(const struct inspection *self, uint32_t number, uint64_t value)
{
    return !self->platform->try_access(ACCESS_WRITE, RING_KERNEL, number, &value);
}

void store_msr(struct inspection *self, uint32_t number, uint64_t value)
{
    require_equal(self, write_faults(self, number, value), 0,
                  "exceptions from writing 0x%lx to MSR 0x%x", value, number);
}

void require_bits_hold(struct inspection *self, uint32_t number, uint64_t bits)
{
    FOR_EACH_COUNTER (bit, bits) {
        store_msr(self, number, BIT(bit));
        require_value(self, load_msr(self, number) & bits, BIT(bit), "MSR 0x%x", number);
    }
    store_msr(self, number, 0);
    require_value(self, load_msr(self, number) & bits, 0, "MSR 0x%x", number);
}

void require_refusal(struct inspection *self, uint32_t number, uint64_t value)
{
    uint64_t before = read_register(self->registers, number);

    require_equal(self, write_faults(self, number, value), 1,
                  "exceptions from writing 0x%lx to MSR 0x%x", value, number);
    require_value(self, read_register(self->registers, number), before,
                  "MSR 0x%x, after a write that faulted,", number);
}

static void on_interrupt(void *context, const struct interruption *interruption)
{
    struct inspection *self = context;

    (void)interruption;
    if (++self->interrupts < INTERRUPT_LIMIT)
        return;
    self->platform->mask_interrupt(true);
    for (unsigned i = 0; self->pmu->driver == &amd_driver && i < X86_EXTENDED_LVT_COUNT; i++)
        write_faults(self, X86_EXTENDED_LVT + i, LVTPC_VECTOR | LVTPC_MASKED);
}

unsigned take_interrupts(struct inspection *self)
{
    unsigned seen;

    do {
        seen = self->interrupts;
        self->platform->await_interrupt();
    } while (self->interrupts != seen);
    self->interrupts = 0;
    return seen;
}

const struct known_loop *loop_named(const struct inspection *self, const char *name)
{
    return find_loop(name, self->platform, self->pmu);
}

static void run_once(struct inspection *self, struct check_context *context,
                     const struct unit_rule *rule, void (*reset)(struct inspection *self))
{
    struct register_backend *backend = register_backend_of(context->backend);

    *self = (struct inspection){context, backend->platform, &backend->registers,
                                &backend->registers.pmu, .machine = backend->machine};
    self->platform->mask_interrupt(false);
    rule->run(self);

    struct inspection cleaner = *self;
    reset(&cleaner);
    registers_reset(self->registers);
    take_interrupts(self);
}

void inspect_unit(struct check_context *context, const struct unit_rule *rules,
                  void (*reset)(struct inspection *self))
{
    static struct inspection self;
    struct register_backend *backend = register_backend_of(context->backend);
    /* An SMI adds to counts and records, and silicon samples instructions that never retire. */
    bool is_disturbed = backend->machine != MACHINE_EMULATOR || context->backend->has_smis;
    int attempts = is_disturbed ? 2 * PROBE_ATTEMPTS : 1;

    backend->platform->set_handler(on_interrupt, &self);
    registers_reset(&backend->registers);
    for (const struct unit_rule *rule = rules; rule->name; rule++) {
        if (context->failed) {
            report_skip(context, rule->name, "depends on an earlier rule, which failed");
            continue;
        }
        for (int attempt = 0; attempt == 0 || (self.broken && attempt < attempts); attempt++)
            run_once(&self, context, rule, reset);
        self.finding.subject = rule->name;
        if (self.broken)
            report_fail(context, &self.finding, rule->diagnosis, "%s", self.detail);
        else if (self.expectations)
            report_pass(context, &self.finding, "%ld expectations held", self.expectations);
    }
    register_backend_take_back(backend);
}
