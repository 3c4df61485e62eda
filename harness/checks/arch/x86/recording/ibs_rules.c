/* When IBS takes a sample, how long it keeps it, and its interrupt. */
#include "harness/checks/arch/x86/recording/ibs.h"

#define LVT_OFFSET_VALID BIT(8)
#define LIMIT 0x4000
#define SLED_LENGTH 1000
/* Between the write that starts a sampler and the loop, and between the loop and the reading. */
#define OVERHEAD 200

static uint64_t sample_sled(struct inspection *self, uint32_t number, uint64_t control,
                            int64_t instructions)
{
    return ibs_run(self, number, control, sled_workload.run, instructions / SLED_LENGTH, NULL);
}

static void registers_hold(struct inspection *self)
{
    uint32_t features = ibs_features(self->context);
    bool is_zen4 = features & HAS_ZEN4_EXTENSIONS;

    require_bits_hold(self, IBS_FETCH_CONTROL,
                      LOW_BITS(32) | FETCH_RANDOM | (is_zen4 ? FETCH_L3_MISSES : 0));
    /* The count's low 7 bits are the hardware's to randomise. */
    require_bits_hold(
        self, IBS_OP_CONTROL,
        LOW_BITS(16) | OP_COUNTS_OPS | BIT_RANGE(39, 51) |
            (features & HAS_LONG_OP_COUNT ? BIT_RANGE(20, 26) | BIT_RANGE(52, 58) : 0) |
            (is_zen4 ? OP_L3_MISSES : 0));
    require_refusal(self, IBS_CONTROL, LVT_OFFSET_VALID | 1);
}

static int64_t op_count(uint64_t control)
{
    return (int64_t)(control >> OP_COUNT_SHIFT & LOW_BITS(27));
}

static void require_valid(struct inspection *self, uint64_t control, bool valid, const char *when)
{
    require_equal(self, !!(control & OP_VALID), valid, "the valid bit %s", when);
}

/* A count of ops that are dispatched also has those of wrong paths. */
static void ops_are_counted(struct inspection *self)
{
    const uint64_t counting = OP_ENABLE | OP_COUNTS_OPS | LIMIT / 16;
    const struct known_loop *divide = loop_named(self, "divide");
    uint64_t control = sample_sled(self, IBS_OP_CONTROL, counting, 8000);

    require_valid(self, control, false, "after half of the limit");
    require_between(self, op_count(control), 7800, 8800 + OVERHEAD, "the count of 8000 ops");
    require_valid(self, sample_sled(self, IBS_OP_CONTROL, control, 10000), true,
                  "once a count that was written back has reached the limit");

    control = sample_sled(self, IBS_OP_CONTROL, counting & ~OP_ENABLE, 2 * LIMIT);
    require_valid(self, control, false, "of a sampler that is off");
    require_between(self, op_count(control), 0, 127, "the count of a sampler that is off");
    if (ibs_features(self->context) & HAS_LONG_OP_COUNT)
        require_valid(self, sample_sled(self, IBS_OP_CONTROL, counting | BIT(20), 2 * LIMIT), false,
                      "short of a limit above 2^20");

    int64_t ops =
        op_count(ibs_run(self, IBS_OP_CONTROL, counting | 0xffff, divide->run, 200, NULL));
    control = ibs_run(self, IBS_OP_CONTROL, OP_ENABLE | 0xffff, divide->run, 200, NULL);
    require_between(self, op_count(control), ops * 3 / 2, 100 * ops,
                    "the count of cycles, over divisions of %ld ops", ops);
}

/* In straight code, a limit that is higher by 16 tags the 16th op after. */
static void limit_places_the_sample(struct inspection *self)
{
    const uint64_t control = OP_ENABLE | OP_COUNTS_OPS;
    uint64_t addresses[2];

    for (int i = 0; i < 2; i++) {
        require_valid(self, sample_sled(self, IBS_OP_CONTROL, control | (2512 / 16 + i), 4000),
                      true, "past the limit");
        addresses[i] = load_msr(self, IBS_OP_ADDRESS);
        require_equal(self, workload_contains(&sled_workload, addresses[i]), 1,
                      "whether the sample, at 0x%lx, is in the loop", addresses[i]);
    }
    if (self->machine == MACHINE_EMULATOR)
        require_equal(self, addresses[1] - addresses[0], 16 * sled_workload.instruction_bytes,
                      "bytes between the samples of two limits");
}

static void sample_waits(struct inspection *self, uint32_t number, uint32_t address, uint64_t start,
                         uint64_t valid)
{
    uint64_t control = sample_sled(self, number, start, 40000);
    uint64_t first = load_msr(self, address);

    require_value(self, control & valid, valid, "the valid bit, far past the limit,");
    control = ibs_run(self, number, control, loop_workload.run, 4000, NULL);
    require_value(self, control & valid, valid, "the valid bit, until it is cleared,");
    require_value(self, load_msr(self, address), first, "the address, until it is collected,");

    store_msr(self, number, start);
    self->platform->run_privileged(sled_workload.run, 40, NULL);
    self->platform->run_privileged(loop_workload.run, 4000, NULL);
    store_msr(self, number, 0);
    require_equal(self,
                  load_msr(self, address) - (uintptr_t)sled_workload.run + 64 <
                      (uint64_t)(sled_workload.end - (const char *)sled_workload.run) + 320,
                  1, "whether the sample is still of the first of two loops");
    require_value(self, load_msr(self, number) & valid, 0, "the valid bit, once it is cleared,");
}

static void samples_wait_to_be_collected(struct inspection *self)
{
    snprintf(self->setting, sizeof(self->setting), "ops");
    sample_waits(self, IBS_OP_CONTROL, IBS_OP_ADDRESS, OP_ENABLE | OP_COUNTS_OPS | 64, OP_VALID);
    snprintf(self->setting, sizeof(self->setting), "fetches");
    sample_waits(self, IBS_FETCH_CONTROL, IBS_FETCH_ADDRESS, FETCH_ENABLE | 32, FETCH_VALID);
}

/* A sample that waits in one sampler must stay as it is while the other works. */
static void require_held_beside(struct inspection *self, uint32_t number, uint32_t address,
                                uint64_t start, uint32_t other, uint64_t other_start)
{
    store_msr(self, number, start);
    self->platform->run_privileged(sled_workload.run, 40, NULL);

    uint64_t control = load_msr(self, number), first = load_msr(self, address);
    for (int i = 0; i < 3; i++) {
        store_msr(self, other, other_start);
        self->platform->run_privileged(loop_workload.run, 20000, NULL);
    }
    store_msr(self, other, 0);
    require_value(self, load_msr(self, address), first,
                  "the address, while the other sampler works,");
    require_value(self, load_msr(self, number), control,
                  "the control, while the other sampler works,");
    store_msr(self, number, 0);
}

static void samplers_are_independent(struct inspection *self)
{
    const uint64_t ops = OP_ENABLE | OP_COUNTS_OPS | 64, fetches = FETCH_ENABLE | 32;

    snprintf(self->setting, sizeof(self->setting), "an op that waits");
    require_held_beside(self, IBS_OP_CONTROL, IBS_OP_ADDRESS, ops, IBS_FETCH_CONTROL, fetches);
    snprintf(self->setting, sizeof(self->setting), "a fetch that waits");
    require_held_beside(self, IBS_FETCH_CONTROL, IBS_FETCH_ADDRESS, fetches, IBS_OP_CONTROL, ops);
}

static int64_t fetch_count(uint64_t control)
{
    return 16 * (int64_t)(control >> FETCH_COUNT_SHIFT & LOW_BITS(16));
}

/* A fetch brings between one instruction and a whole line of them. */
static void fetches_are_counted(struct inspection *self)
{
    const uint64_t counting = FETCH_ENABLE | LIMIT / 16;
    uint64_t control = sample_sled(self, IBS_FETCH_CONTROL, counting, 8000);

    require_value(self, control & FETCH_VALID, 0, "the valid bit, short of the limit,");
    require_between(self, fetch_count(control), 8000 / 64, 8800 + OVERHEAD,
                    "the count of fetches, over 8000 instructions");

    control =
        sample_sled(self, IBS_FETCH_CONTROL, counting | UINT64_C(0xff) << FETCH_COUNT_SHIFT, 1000);
    require_between(self, fetch_count(control), 0xff0, 0xff0 + 1100 + OVERHEAD,
                    "the count of fetches, 1000 instructions after it was set to 0xff0");

    control = counting | (uint64_t)(LIMIT - 512) / 16 << FETCH_COUNT_SHIFT;
    control = sample_sled(self, IBS_FETCH_CONTROL, control, 15000);
    require_value(self, control & (FETCH_VALID | FETCH_COMPLETE), FETCH_VALID | FETCH_COMPLETE,
                  "the valid and complete bits, from a count that was set near the limit,");
    require_between(self, control >> 32 & LOW_BITS(16), 1, 0xffff, "the latency of the fetch");

    control = sample_sled(self, IBS_FETCH_CONTROL, counting & ~FETCH_ENABLE, 2 * LIMIT);
    require_value(self, control & (FETCH_VALID | BIT_RANGE(16, 31)), 0,
                  "the valid bit and count of a sampler that is off");
}

/* Unless it is asked to randomise, the same code from the same count has the same fetch tagged. */
static void fetches_are_not_randomised(struct inspection *self)
{
    for (uint64_t limit = 128; limit < 132 && self->machine == MACHINE_EMULATOR; limit++) {
        uint64_t first = 0;

        for (int run = 0; run < 4; run++) {
            uint64_t control = sample_sled(self, IBS_FETCH_CONTROL, FETCH_ENABLE | limit, 3000);
            uint64_t address = load_msr(self, IBS_FETCH_ADDRESS);

            /* A fetch on the wrong path is not complete. */
            if (!(control & FETCH_COMPLETE))
                continue;
            first = first ?: address;
            require_value(self, address, first, "the address that a limit of %lu tags", 16 * limit);
        }
    }
}

static void only_misses_are_kept(struct inspection *self)
{
    const uint64_t filtered = OP_ENABLE | OP_COUNTS_OPS | OP_L3_MISSES | 16;

    if (!(ibs_features(self->context) & HAS_ZEN4_EXTENSIONS))
        return;
    for (int warm = 0; warm < 2; warm++) {
        uint64_t ops = ibs_run(self, IBS_OP_CONTROL, filtered, loop_named(self, "sampled")->run,
                               1000, loop_memory);
        uint64_t fetches =
            sample_sled(self, IBS_FETCH_CONTROL, FETCH_ENABLE | FETCH_L3_MISSES | 16, 10000);

        if (warm) {
            require_valid(self, ops, false, "over ops that hit the first cache");
            require_value(self, fetches & FETCH_VALID, 0, "the valid bit, over fetches that hit,");
        }
    }
    require_valid(
        self,
        ibs_run(self, IBS_OP_CONTROL, filtered, loop_named(self, "flush")->run, 4000, loop_memory),
        true, "over loads that miss every cache");
    require_value(self, load_msr(self, IBS_DATA_ADDRESS), (uintptr_t)loop_memory,
                  "the data address of that sample");
}

/* 0 if the firmware has given IBS none. */
static uint32_t lvt_entry(struct inspection *self)
{
    uint64_t control = read_register(self->registers, IBS_CONTROL);
    unsigned offset = control & 0xf;

    return control & LVT_OFFSET_VALID && offset < X86_EXTENDED_LVT_COUNT ? X86_EXTENDED_LVT + offset
                                                                         : 0;
}

static void each_sample_interrupts(struct inspection *self)
{
    static const struct {
        const char *name;
        uint32_t number;
        uint64_t control;
    } samplers[] = {{"an op", IBS_OP_CONTROL, OP_ENABLE | OP_COUNTS_OPS | 64},
                    {"a fetch", IBS_FETCH_CONTROL, FETCH_ENABLE | 32}};
    uint32_t entry = lvt_entry(self);

    for (size_t i = 0; entry && i < 2 * ARRAY_SIZE(samplers); i++) {
        uint64_t lvt = LVTPC_VECTOR | (i % 2 ? LVTPC_MASKED : 0);

        store_msr(self, entry, lvt);
        store_msr(self, samplers[i / 2].number, samplers[i / 2].control);
        self->platform->run_in_user_mode(sled_workload.run, 100, NULL);
        require_equal(self, take_interrupts(self), i % 2 == 0, "interrupts for %s, with the LVT %s",
                      samplers[i / 2].name, i % 2 ? "masked" : "open");
        store_msr(self, samplers[i / 2].number, 0);
        require_value(self, load_msr(self, entry) & (LVTPC_MASKED | 0x7ff), lvt, "the LVT entry");
    }
}

static void reset(struct inspection *self)
{
    store_msr(self, IBS_OP_CONTROL, 0);
    store_msr(self, IBS_FETCH_CONTROL, 0);
    if (lvt_entry(self))
        store_msr(self, lvt_entry(self), LVTPC_VECTOR | LVTPC_MASKED);
}

static void run_ibs(struct check_context *context)
{
    static const struct unit_rule rules[] = {
        {"registers", registers_hold, &register_readback_wrong},
        {"op-count", ops_are_counted, &precise_period_wrong},
        {"op-position", limit_places_the_sample, &precise_sample_skids},
        {"fetch-count", fetches_are_counted, &precise_period_wrong},
        {"fetch-position", fetches_are_not_randomised, &precise_sample_skids},
        {"collection", samples_wait_to_be_collected, &precise_record_wrong},
        {"both-samplers", samplers_are_independent, &precise_record_wrong},
        {"interrupts", each_sample_interrupts, &overflow_never_delivered},
        {"branches", ops_describe_branches, &precise_record_wrong},
        {"accesses", ops_describe_accesses, &data_address_wrong},
        {"sources", ops_name_sources, &data_source_wrong},
        {"l3-misses", only_misses_are_kept, &data_source_wrong},
        {0},
    };

    if ((ibs_features(context) & HAS_IBS_BASICS) == HAS_IBS_BASICS)
        inspect_unit(context, rules, reset);
    else if (cpuid_of(context, 0x80000001U).ecx & HAS_IBS && context->pmu->family >= 0x17)
        report_fail(context, &(struct finding){.subject = "features"}, &cpuid_inconsistent,
                    "CPUID lists IBS, and its leaf 0x8000001b lacks features that every Zen has");
    else
        report_skip(context, NULL, "this CPU does not offer IBS");
}

const struct check arch_ibs = {
    .name = "arch.ibs",
    .claim = "IBS samples at its limit, keeps each sample until it is collected, and describes it",
    .needs = NEEDS_X86_REGISTERS,
    .depends = {"count.cycles", "count.branch-misses", "count.cache-misses"},
    .run = run_ibs,
};
