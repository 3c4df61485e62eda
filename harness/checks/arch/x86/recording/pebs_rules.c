/* Adaptive PEBS: when records are written, and what they hold. */
#include "harness/checks/arch/x86/recording/lbr.h"
#include "harness/checks/arch/x86/recording/pebs.h"

#define GLOBAL_STATUS 0x38e
#define BUFFER_FULL BIT(62)

#define INSTRUCTIONS 0x00c0
#define BRANCHES 0x00c4
#define LOADS 0x81d0
#define STORES 0x82d0
/* Golden Cove gives a load's source only while this event counts too. */
#define LOADS_AUXILIARY 0x8203

/* Precise distribution needs 128 at least. */
#define EVENTS_APART 200
#define SAMPLES 5
/* Counter 0 has rules of its own on some cores, and the events of memory stop at counter 3. */
#define PLAIN_COUNTER 1

#define SOURCE_BITS 0xf
#define SOURCE_L1 1
#define SOURCE_LOCKED BIT(5)

struct with_registers {
    struct pebs_basic basic;
    struct pebs_registers registers;
};

struct with_memory {
    struct pebs_basic basic;
    struct pebs_memory memory;
};

/* Tremont has none, and no register for its threshold. */
static bool find_load_latency(const struct inspection *self, struct event *event)
{
    return pmu_find_event(self->pmu, "MEM_TRANS_RETIRED.LOAD_LATENCY_GT_4", event) ||
           pmu_find_event(self->pmu, "MEM_UOPS_RETIRED.LOAD_LATENCY_GT_4", event);
}

static void registers_hold(struct inspection *self)
{
    require_bits_hold(self, PEBS_ENABLE, self->pmu->counter_set & ~FIXED_COUNTER_BIT(3));
    require_refusal(self, PEBS_ENABLE, BIT(55));
    require_bits_hold(self, PEBS_DATA_CONFIG, LOW_BITS(4) | BIT_RANGE(24, 28));
    require_refusal(self, PEBS_DATA_CONFIG, BIT(23));
    if (find_load_latency(self, &(struct event){0}))
        require_bits_hold(self, PEBS_LATENCY_THRESHOLD, LOW_BITS(16));
    require_bits_hold(self, DEBUG_STORE_AREA, BIT_RANGE(3, 46));
}

static void sample_branches(struct inspection *self, int64_t samples)
{
    pebs_run(self, RING_USER, loop_named(self, "sampled")->run,
             samples * EVENTS_APART + EVENTS_APART / 2);
}

/* Golden Cove's first counters sample the event that overflows them. Others may take the next. */
static int64_t allowed_delay(const struct inspection *self, unsigned counter)
{
    bool has_precise_distribution =
        self->pmu->features & PMU_BRANCH_RECORDS && self->pmu->counter_set & FIXED_COUNTER_BIT(3);

    if (has_precise_distribution && (counter == 0 || counter == FIRST_FIXED_COUNTER))
        return 0;
    return self->machine == MACHINE_EMULATOR ? 1 : 16;
}

/* Fixed counter 0 counts instructions, so its period is as many times longer as the loop is. */
static void require_period(struct inspection *self, unsigned counter)
{
    const struct known_loop *loop = loop_named(self, "sampled");
    int64_t scale = is_fixed(counter) ? loop->instructions : 1,
            delay = allowed_delay(self, counter);
    int64_t left = SAMPLES * EVENTS_APART + EVENTS_APART / 2 + 1;
    uint64_t time = self->platform->x86->read_tsc();

    snprintf(self->setting, sizeof(self->setting), "%s", pmu_counter_name(self->pmu, counter).text);
    pebs_prepare(self, PEBS_REGISTERS);
    pebs_add_counter(self, counter, is_fixed(counter) ? INSTRUCTIONS : BRANCHES,
                     scale * EVENTS_APART, true);
    sample_branches(self, SAMPLES);
    require_equal(self, pebs_count_records(self, sizeof(struct with_registers)), SAMPLES,
                  "records, in %d periods and a half", SAMPLES);

    const struct with_registers *record = pebs_bytes(0);
    for (int i = 0; i < SAMPLES; i++, record++) {
        int64_t now = (int64_t)record->registers.general[PEBS_RDI];

        /* The way into the loop may count too, and rdi falls just before the loop's branch. */
        require_between(self, left - now, EVENTS_APART - (i == 0), EVENTS_APART + (i == 0) + delay,
                        "iterations before record %d", i);
        require_value(self, record->basic.counters, COUNTER_BIT(counter), "the record's counters");
        require_between(self, record->basic.time, time, self->platform->x86->read_tsc(),
                        "the time in record %d", i);
        require_equal(self, loop_contains(loop, record->basic.address), 1,
                      "whether record %d names the loop", i);
        left = now;
        time = record->basic.time;
    }
    require_between(self,
                    (registers_read(self->registers, counter) + scale * EVENTS_APART) &
                        low_bits(pmu_counter_width(self->pmu, counter)),
                    scale * (left - 2), scale * (left + 4), "events since the last reload");
    require_value(self, load_msr(self, GLOBAL_STATUS) & (COUNTER_BIT(counter) | BUFFER_FULL), 0,
                  "the status, after records below the threshold,");
}

static void each_period_gives_a_record(struct inspection *self)
{
    FOR_EACH_COUNTER (counter, self->pmu->counter_set & (GENERAL_COUNTERS | FIXED_COUNTER_BIT(0)))
        require_period(self, counter);
    require_equal(self, take_interrupts(self), 0, "PMIs, from records below the threshold");
}

/* The second's period is so many times the first's. One record may serve both. */
static void require_both_sampled(struct inspection *self, int64_t ratio)
{
    const struct pebs_basic *records = pebs_bytes(0);
    int64_t first = 0, second = 0;

    pebs_prepare(self, 0);
    pebs_add_counter(self, PLAIN_COUNTER, BRANCHES, EVENTS_APART, false);
    pebs_add_counter(self, PLAIN_COUNTER + 1, BRANCHES, ratio * EVENTS_APART, false);
    sample_branches(self, SAMPLES);
    for (int64_t i = pebs_count_records(self, sizeof(*records)); i-- > 0;) {
        first += records[i].counters >> PLAIN_COUNTER & 1;
        second += records[i].counters >> (PLAIN_COUNTER + 1) & 1;
    }
    require_equal(self, first, SAMPLES, "records of the first of two counters");
    require_equal(self, second, SAMPLES / ratio, "records of the second of two counters");
}

static void only_wanted_events_are_sampled(struct inspection *self)
{
    const struct known_loop *loop = loop_named(self, "sampled");

    pebs_prepare(self, 0);
    pebs_add_counter(self, PLAIN_COUNTER, BRANCHES, EVENTS_APART, false);
    pebs_run(self, RING_KERNEL, loop->run, 2 * EVENTS_APART);
    require_equal(self, pebs_count_records(self, sizeof(struct pebs_basic)), 0,
                  "records of ring 0, from a counter for user mode");

    store_msr(self, PEBS_ENABLE, COUNTER_BIT(PLAIN_COUNTER + 1));
    sample_branches(self, 1);
    require_equal(self, pebs_count_records(self, sizeof(struct pebs_basic)), 0,
                  "records of a counter whose bit of IA32_PEBS_ENABLE is clear");
    require_value(self, load_msr(self, GLOBAL_STATUS) & self->pmu->counter_set,
                  COUNTER_BIT(PLAIN_COUNTER), "its status");

    require_both_sampled(self, 1);
    require_both_sampled(self, 2);
}

static void buffer_has_bounds(struct inspection *self)
{
    const size_t size = sizeof(struct pebs_basic);

    for (int spare = -8; spare <= 8; spare += 8) {
        volatile struct pebs_buffer *buffer = pebs_prepare(self, 0);
        /* Intel asks for one byte more than the records take, and Linux gives none. */
        bool may_not_fit = spare < 0 || (spare == 0 && self->machine != MACHINE_EMULATOR);

        buffer->maximum = buffer->base + 3 * size + spare;
        pebs_add_counter(self, PLAIN_COUNTER, BRANCHES, EVENTS_APART, false);
        sample_branches(self, SAMPLES);
        require_between(self, pebs_count_records(self, size), 3 - may_not_fit, 3 - (spare < 0),
                        "records, in a buffer of %zu bytes", 3 * size + spare);
    }
}

static void threshold_interrupts(struct inspection *self)
{
    const size_t size = sizeof(struct pebs_basic);

    for (int samples = 2; samples <= 3; samples++) {
        volatile struct pebs_buffer *buffer = pebs_prepare(self, 0);

        buffer->threshold = buffer->base + 3 * size;
        pebs_add_counter(self, PLAIN_COUNTER, BRANCHES, EVENTS_APART, false);
        sample_branches(self, samples);
        require_equal(self, take_interrupts(self), samples == 3,
                      "PMIs after %d records, with a threshold of 3", samples);
        require_value(self, load_msr(self, GLOBAL_STATUS) & BUFFER_FULL,
                      samples == 3 ? BUFFER_FULL : 0, "the status, after %d of 3 records,",
                      samples);
    }
}

/* The loop's branch was taken, and so the flags of its decrement say "not zero". */
static void require_registers(struct inspection *self, const struct pebs_registers *registers)
{
    uint64_t iteration = registers->general[PEBS_RDI] + 1;

    require_value(self, registers->next_address, (uintptr_t)loop_named(self, "sampled")->run,
                  "the next address");
    require_value(self, registers->flags & (BIT(1) | BIT(6) | BIT(9)), BIT(1) | BIT(9),
                  "the flags' bit 1, zero flag and interrupt flag");
    require_value(self, registers->general[6], (uintptr_t)loop_memory, "rsi");
    require_value(self, registers->general[1], iteration + 1, "rcx");
    require_value(self, registers->general[11], iteration + 11, "r11");
}

static void require_groups(struct inspection *self, uint64_t groups, bool adaptive)
{
    const struct known_loop *loop = loop_named(self, "sampled");
    uint64_t present = adaptive ? groups : 0;
    unsigned entries = (groups >> 24) + 1;
    size_t registers = sizeof(struct pebs_basic) + (present & PEBS_MEMORY ? 32 : 0);
    size_t vectors = registers + (present & PEBS_REGISTERS ? sizeof(struct pebs_registers) : 0);
    size_t branches = vectors + (present & PEBS_VECTORS ? 256 : 0);
    const struct pebs_basic *basic = pebs_bytes(0);

    snprintf(self->setting, sizeof(self->setting), "with the groups 0x%lx%s", groups,
             adaptive ? "" : " and no adaptive bit");
    pebs_prepare(self, groups);
    pebs_add_counter(self, PLAIN_COUNTER, BRANCHES, EVENTS_APART, adaptive);
    sample_branches(self, 1);
    require_equal(self,
                  pebs_count_records(self, branches + (present & PEBS_BRANCHES ? 24 * entries : 0)),
                  1, "records");
    require_value(self, basic->groups, present, "the record's format");
    /* The decrement before it may be fused with it. Both, and the return, take 6 bytes. */
    require_between(self, (intptr_t)loop->end - (int64_t)basic->address, 3, 6,
                    "bytes from the sampled address to the end of the loop");
    if (present & PEBS_REGISTERS)
        require_registers(self, pebs_bytes(registers));
    if (present & PEBS_VECTORS) {
        const uint64_t *words = pebs_bytes(vectors);

        require_between(self, words[2], EVENTS_APART / 4, EVENTS_APART, "the iteration in xmm1");
        require_value(self, words[30], words[2] + 11, "xmm15");
        require_value(self, words[31], 0, "the upper half of xmm15");
    }
    for (unsigned i = 0; present & PEBS_BRANCHES && i < entries; i++) {
        const uint64_t *entry = pebs_bytes(branches + 24 * i);

        require_value(self, entry[0], (uintptr_t)loop->end - 3, "the source of branch %u", i);
        require_value(self, entry[1], (uintptr_t)loop->run, "the target of branch %u", i);
    }
}

static void groups_are_laid_out(struct inspection *self)
{
    unsigned depth = lbr_features(self->context).depth;

    for (uint64_t groups = 0; groups < PEBS_BRANCHES; groups++)
        require_groups(self, groups, true);
    require_groups(self, PEBS_BRANCHES - 1, false);
    if (!depth || failed_root(self->context, "arch.lbr"))
        return;
    lbr_start(self, RECORD_EVERY_TYPE | RECORD_USER);
    require_groups(self, PEBS_BRANCHES | PEBS_BRANCH_ENTRIES(1), true);
    require_groups(self, (2 * PEBS_BRANCHES - 1) | PEBS_BRANCH_ENTRIES(depth), true);
    lbr_stop(self);
}

static const struct with_memory *sample_accesses(struct inspection *self, const char *loop,
                                                 int64_t iterations, int64_t *count)
{
    pebs_run(self, RING_USER, loop_named(self, loop)->run, iterations);
    *count = pebs_count_records(self, sizeof(struct with_memory));
    return pebs_bytes(0);
}

static void require_addresses(struct inspection *self, const char *name, uint64_t config,
                              unsigned counter, size_t offset)
{
    int64_t count;

    snprintf(self->setting, sizeof(self->setting), "sampling %s", name);
    pebs_prepare(self, PEBS_MEMORY);
    pebs_add_counter(self, counter, config, EVENTS_APART, true);
    const struct with_memory *records = sample_accesses(self, "sampled", 1100, &count);
    require_between(self, count, self->machine == MACHINE_EMULATOR ? 5 : 0, 5, "records");
    for (int64_t i = 0; i < count; i++) {
        require_value(self, records[i].memory.address, (uintptr_t)loop_memory + offset,
                      "the data address");
        if (config == STORES && self->pmu->core != CORE_EFFICIENCY)
            require_value(self, records[i].memory.source & 1, 1, "the bit for a store that hit");
    }
}

/* The address must be that of the sampled load, and not of an earlier one by that instruction. */
static void require_fresh_addresses(struct inspection *self)
{
    const struct {
        struct with_memory access;
        struct pebs_registers registers;
    } *records = pebs_bytes(0);

    snprintf(self->setting, sizeof(self->setting), "sampling a load that strides");
    pebs_prepare(self, PEBS_MEMORY | PEBS_REGISTERS);
    pebs_add_counter(self, PLAIN_COUNTER, LOADS, EVENTS_APART, true);
    pebs_run(self, RING_USER, loop_named(self, "striding")->run, 700);
    for (int64_t i = pebs_count_records(self, sizeof(*records)); i-- > 0;)
        require_value(self, records[i].access.memory.address,
                      (uintptr_t)&loop_memory[(uint8_t)records[i].registers.general[PEBS_RDI]],
                      "the data address");
}

static void accesses_have_addresses(struct inspection *self)
{
    struct event event;

    require_addresses(self, "loads", LOADS, PLAIN_COUNTER, LOOP_LOAD_OFFSET);
    require_addresses(self, "stores", STORES, PLAIN_COUNTER, LOOP_STORE_OFFSET);
    require_fresh_addresses(self);
    if (pmu_find_event(self->pmu, "MEM_TRANS_RETIRED.STORE_SAMPLE", &event))
        require_addresses(self, event.name, event.config, 0, LOOP_STORE_OFFSET);
}

struct latency_tally {
    int64_t records, from_l1, locked;
};

/* Silicon follows only some of the loads, at random. */
static struct latency_tally sample_latency(struct inspection *self, uint64_t config,
                                           const char *loop, int64_t threshold)
{
    const int64_t period = 20, iterations = self->machine == MACHINE_EMULATOR ? 200 : 2000;
    struct latency_tally tally = {0};

    snprintf(self->setting, sizeof(self->setting), "loads of '%s' that take over %ld cycles", loop,
             threshold);
    pebs_prepare(self, PEBS_MEMORY);
    store_msr(self, PEBS_LATENCY_THRESHOLD, threshold);
    if (self->pmu->counter_set & FIXED_COUNTER_BIT(3))
        registers_configure(self->registers, 0, &(struct event){.config = LOADS_AUXILIARY},
                            COUNT_USER);
    pebs_add_counter(self, PLAIN_COUNTER, config, period, true);

    const struct with_memory *records = sample_accesses(self, loop, iterations, &tally.records);
    for (int64_t i = 0; i < tally.records; i++) {
        const struct pebs_memory *memory = &records[i].memory;

        /* From Golden Cove on, the cache's latency is in the third quarter. */
        require_between(self, MAX(memory->latency & 0xffff, memory->latency >> 32 & 0xffff),
                        threshold, 0xffff, "the latency in record %ld", i);
        tally.from_l1 += (memory->source & SOURCE_BITS) == SOURCE_L1;
        tally.locked += !!(memory->source & SOURCE_LOCKED);
    }
    return tally;
}

static void loads_have_latencies(struct inspection *self)
{
    int64_t min = self->machine == MACHINE_EMULATOR ? 9 : 0;
    struct latency_tally tally;
    struct event event;

    if (!find_load_latency(self, &event))
        return;
    tally = sample_latency(self, event.config, "sampled", 3);
    require_between(self, tally.from_l1, MAX(tally.records * 3 / 4, min), tally.records,
                    "records that name the first cache");
    require_equal(self, tally.locked, 0, "records that are marked as locked");
    require_between(self, sample_latency(self, event.config, "sampled", 100).records, 0, 1,
                    "records");

    tally = sample_latency(self, event.config, "flush", 50);
    require_between(self, tally.records - tally.from_l1, MAX(tally.records * 3 / 4, min),
                    tally.records, "records that name a source beyond the first cache");
    if (self->pmu->core == CORE_EFFICIENCY)
        return;
    tally = sample_latency(self, event.config, "atomic", 3);
    require_between(self, tally.locked, MAX(tally.records * 3 / 4, min), tally.records,
                    "records that are marked as locked");
}

static void reset(struct inspection *self)
{
    pebs_reset(self);
    store_msr(self, DEBUG_STORE_AREA, 0);
}

static void run_pebs(struct check_context *context)
{
    static const struct unit_rule rules[] = {
        {"registers", registers_hold, &register_readback_wrong},
        {"periods", each_period_gives_a_record, &precise_period_wrong},
        {"counters", only_wanted_events_are_sampled, &precise_period_wrong},
        {"buffer", buffer_has_bounds, &precise_buffer_wrong},
        {"threshold", threshold_interrupts, &precise_buffer_wrong},
        {"groups", groups_are_laid_out, &precise_record_wrong},
        {"addresses", accesses_have_addresses, &data_address_wrong},
        {"latency", loads_have_latencies, &data_source_wrong},
        {0},
    };

    if (has_adaptive_pebs(context))
        inspect_unit(context, rules, reset);
    else
        report_skip(context, NULL, "this CPU does not offer adaptive PEBS");
}

const struct check arch_pebs = {
    .name = "arch.pebs",
    .claim = "PEBS writes one whole record for each period, within its buffer, and reloads",
    .needs = NEEDS_X86_REGISTERS,
    .depends = {"arch.periods", "arch.status", "arch.events"},
    .run = run_pebs,
};
