/* The last branch records, through their own registers. */
#include "harness/checks/arch/x86/recording/lbr.h"
#include "harness/workload/stack/branch_sequence.h"

#define LEAF_ADDRESS_SIZES 0x80000008U
#define FREEZE_RECORDS BIT(11) /* in DEBUG_CONTROL */
#define RECORDS_FROZEN BIT(58) /* in the global status */
#define HIDDEN_ADDRESS UINT64_MAX
#define RECORD_BOTH_MODES (RECORD_USER | RECORD_KERNEL)

static uint32_t status_register(const struct inspection *self)
{
    return self->pmu->driver == &intel_driver ? 0x38e : 0xc0000300U;
}

/* The register that clears the status is two after it, on both. */
static void thaw(struct inspection *self)
{
    store_msr(self, status_register(self) + 2, RECORDS_FROZEN);
}

static void reset(struct inspection *self)
{
    struct lbr_features features = lbr_features(self->context);

    lbr_stop(self);
    if (features.architectural)
        store_msr(self, LBR_DEPTH, features.depth);
    if (features.freezes) {
        store_msr(self, DEBUG_CONTROL, load_msr(self, DEBUG_CONTROL) & ~FREEZE_RECORDS);
        thaw(self);
    }
}

/* Each register gets a value of its own, which is a canonical address. */
static void require_bank_holds(struct inspection *self, uint32_t first, unsigned count,
                               uint64_t bits)
{
    for (int pass = 0; pass < 2; pass++) {
        for (unsigned i = 0; i < count; i++) {
            uint64_t value = (UINT64_C(0x5a5a12345678) + UINT64_C(0x010101010101) * i) & bits;

            if (pass == 0)
                store_msr(self, first + i, value);
            else
                require_value(self, load_msr(self, first + i) & bits, value, "MSR 0x%x", first + i);
        }
    }
}

static void architectural_registers_hold(struct inspection *self, struct lbr_features features)
{
    unsigned address_bits =
        (cpuid_of(self->context, LEAF_ADDRESS_SIZES).eax >> 8 & 0xff) == 57 ? 57 : 48;

    if (self->machine != MACHINE_SILICON)
        require_equal(self, load_msr(self, LBR_DEPTH), features.depth, "the depth after a reset");
    store_msr(self, LBR_DEPTH, features.depth);
    require_bits_hold(self, LBR_CONTROL,
                      BIT(0) | (features.filters ? BIT_RANGE(1, 2) | BIT_RANGE(16, 22) : 0));
    require_refusal(self, LBR_CONTROL, BIT(4));
    require_refusal(self, LBR_CONTROL, BIT(23));
    require_bank_holds(self, LBR_FROM, features.depth, LOW_BITS(47));
    require_bank_holds(self, LBR_TO, features.depth, LOW_BITS(47));
    if (features.predictions)
        require_bits_hold(self, LBR_INFO + features.depth - 1, BIT(63));
    if (features.types)
        require_bits_hold(self, LBR_INFO, BIT_RANGE(56, 59));
    store_msr(self, LBR_FROM, BIT(address_bits - 1));
    require_value(self, load_msr(self, LBR_FROM), -BIT(address_bits - 1),
                  "an address, whose sign must be extended,");
}

static void registers_hold(struct inspection *self)
{
    struct lbr_features features = lbr_features(self->context);

    if (features.architectural) {
        architectural_registers_hold(self, features);
    } else {
        require_bits_hold(self, LBR_V2_SELECT, LOW_BITS(9));
        require_bits_hold(self, LBR_V2_CONFIG, BIT(6));
        require_bank_holds(self, LBR_V2_RECORDS, 2 * features.depth, LOW_BITS(47));
    }
    lbr_clear(self);
    require_equal(self, lbr_read(self)->count, 0, "records, once they are cleared");
}

static bool is_step(const struct branch_record *record)
{
    for (size_t i = 0; i < branch_sequence_length; i++) {
        if (branch_sequence_steps[i].from == record->from)
            return true;
    }
    return false;
}

/* The records must be the last of the run's branches that are wanted, with none left out. */
static void require_sequence(struct inspection *self, unsigned wanted, int64_t iterations)
{
    const struct lbr_records *records =
        lbr_record(self, wanted | RECORD_USER, RING_USER, branch_sequence, iterations);
    bool has_types = lbr_features(self->context).types;
    size_t next = 0;

    snprintf(self->setting, sizeof(self->setting), "with the types 0x%x", wanted);
    if (wanted & RECORD(RETURN)) {
        const struct branch_record *last = &records->items[next++];

        require_equal(self, records->count && in_branch_sequence(last->from) && !is_step(last), 1,
                      "whether the newest record is the return from the loop");
    }
    /* The last iteration does not take the branch that repeats the loop. */
    for (int64_t i = iterations * (int64_t)branch_sequence_length - 2; i >= 0; i--) {
        const struct taken_branch *step = &branch_sequence_steps[i % branch_sequence_length];
        const struct branch_record *record = &records->items[next];

        if (!(wanted >> step->type & 1))
            continue;
        if (next++ >= records->count)
            break;
        require_value(self, record->from, step->from, "the source in record %zu", next - 1);
        require_value(self, record->to, step->to, "the target in record %zu", next - 1);
        if (has_types)
            require_equal(self, record->type, step->type, "the type of record %zu", next - 1);
    }
    /* The way into user mode is a far branch. */
    if (!records->full)
        require_equal(self, records->count, next + !!(wanted & RECORD(OTHER)), "records");
}

static void branches_are_recorded(struct inspection *self)
{
    require_sequence(self, RECORD_EVERY_TYPE, 1);
    require_sequence(self, RECORD_EVERY_TYPE, 11);
    require_equal(self, lbr_read(self)->full, 1, "whether the oldest record is in use");

    /* Counters must make no difference, even one that judges each cycle by itself. */
    struct quantity_event branches;
    if (pmu_quantity_event_on(self->pmu, QUANTITY_BRANCHES, 0, &branches)) {
        pmu_set_threshold(self->pmu, &branches.event, (struct threshold){.cmask = 1});
        registers_configure(self->registers, 0, &branches.event, COUNT_USER);
        registers_start(self->registers);
        require_sequence(self, RECORD_EVERY_TYPE, 1);
    }

    lbr_clear(self);
    self->platform->run_in_user_mode(branch_sequence, 2, NULL);
    require_equal(self, lbr_read(self)->count, 0, "records that were made while it was off");
}

static void each_type_is_filtered(struct inspection *self)
{
    for (unsigned type = RECORD(CONDITIONAL); type <= RECORD(OTHER); type *= 2) {
        require_sequence(self, type, 2);
        require_sequence(self, RECORD_EVERY_TYPE & ~type, 1);
    }
}

/* The ring is full, so a record past the depth must not be the newest under another number. */
static void require_absent_record(struct inspection *self, unsigned index)
{
    uint64_t newest = load_msr(self, LBR_FROM), absent = 0;

    self->platform->try_access(ACCESS_READ, RING_KERNEL, LBR_FROM + index, &absent);
    require_equal(self, absent == newest, 0, "whether record %u, past the depth, is the newest",
                  index);
    require_refusal(self, LBR_FROM + index, 0x1000);
    require_value(self, load_msr(self, LBR_FROM), newest,
                  "the newest source, after a refused write,");
}

static void depths_are_those_of_cpuid(struct inspection *self)
{
    uint32_t listed = cpuid_of(self->context, LEAF_ARCHITECTURAL_LBR).eax & 0xff;

    if (!lbr_features(self->context).architectural)
        return;
    require_refusal(self, LBR_DEPTH, 0);
    for (unsigned depth = 8; depth <= LBR_DEPTH_LIMIT; depth += 8) {
        require_refusal(self, LBR_DEPTH, depth + 1);
        if (!(listed & BIT(depth / 8 - 1))) {
            require_refusal(self, LBR_DEPTH, depth);
            continue;
        }

        uint64_t control = load_msr(self, LBR_CONTROL);
        store_msr(self, LBR_DEPTH, depth);
        require_equal(self, load_msr(self, LBR_DEPTH), depth, "the depth");
        require_value(self, load_msr(self, LBR_CONTROL), control, "the control, at a new depth,");
        require_equal(self, lbr_read(self)->count, 0, "records, after a write of the depth");
        require_sequence(self, RECORD_EVERY_TYPE, 9);
        require_equal(self, lbr_read(self)->count, depth, "records, at that depth");
        if (depth < lbr_features(self->context).depth)
            require_absent_record(self, depth);
        require_sequence(self, RECORD_EVERY_TYPE, 9);
    }
}

static int64_t count_leaving(const struct lbr_records *records, const struct known_loop *loop)
{
    int64_t count = 0;

    for (size_t i = 0; i < records->count; i++)
        count += loop_contains(loop, records->items[i].from);
    return count;
}

static int64_t count_entering(const struct lbr_records *records, const struct known_loop *loop)
{
    int64_t count = 0;

    for (size_t i = 0; i < records->count; i++)
        count += loop_contains(loop, records->items[i].to);
    return count;
}

static const struct known_loop *sequence_as_loop(void)
{
    static struct known_loop loop;

    loop = (struct known_loop){.run = branch_sequence, .end = branch_sequence_end};
    return &loop;
}

static void modes_are_filtered(struct inspection *self)
{
    for (unsigned modes = 0; modes <= RECORD_BOTH_MODES; modes += RECORD_USER) {
        for (unsigned ring = RING_KERNEL; ring <= RING_USER; ring++) {
            const struct lbr_records *records =
                lbr_record(self, modes | RECORD(INDIRECT_JUMP), ring, branch_sequence, 2);
            bool wanted = modes & (ring == RING_KERNEL ? RECORD_KERNEL : RECORD_USER);

            require_equal(self, count_leaving(records, sequence_as_loop()), 2 * wanted,
                          "records of two jumps in ring %u, with user mode %s and ring 0 %s", ring,
                          modes & RECORD_USER ? "on" : "off", modes & RECORD_KERNEL ? "on" : "off");
        }
    }
}

/* Each of the two iterations goes away once and comes back, or else branches within the loop. */
static void require_far_records(struct inspection *self, const char *name, unsigned ring)
{
    const struct known_loop *loop = loop_named(self, name);
    const struct lbr_records *records =
        lbr_record(self, RECORD(OTHER) | RECORD_BOTH_MODES, ring, loop->run, 2);

    snprintf(self->setting, sizeof(self->setting), "two iterations of '%s'", name);
    require_equal(self, count_leaving(records, loop), 2, "far branches from the loop");
    require_equal(self, count_entering(records, loop), 2 + (ring != RING_KERNEL),
                  "far branches into the loop");
    for (size_t i = 0; lbr_features(self->context).types && i < records->count; i++)
        require_equal(self, records->items[i].type, BRANCH_TYPE_OTHER, "the type of record %zu", i);
}

/* The mode at a branch's end decides. Intel hides its start if that is in the other mode. */
static void require_transitions(struct inspection *self, unsigned mode)
{
    const struct known_loop *loop = loop_named(self, "protection-fault-alone");
    const struct lbr_records *records =
        lbr_record(self, RECORD(OTHER) | mode, RING_USER, loop->run, 2);

    snprintf(self->setting, sizeof(self->setting), "two faults, with only %s on",
             mode == RECORD_USER ? "user mode" : "ring 0");
    require_equal(self, records->count, 3, "far branches");
    require_equal(self, count_entering(records, loop), mode == RECORD_USER ? 3 : 0,
                  "far branches into the loop");
    for (size_t i = 0; lbr_features(self->context).architectural && i < records->count; i++)
        require_value(self, records->items[i].from, HIDDEN_ADDRESS, "the source in record %zu", i);
}

/* The counter's PMI, if it has one, comes early in the loop. */
static void overflow_in_loop(struct inspection *self, unsigned flags)
{
    struct quantity_event cycles;

    pmu_quantity_event_on(self->pmu, QUANTITY_CYCLES, 1, &cycles);
    registers_configure(self->registers, 1, &cycles.event, COUNT_USER | flags);
    registers_write(self->registers, 1, registers_overflow_value(self->registers, 1, 1000));
    self->platform->mask_interrupt(false);
    registers_start(self->registers);
    self->platform->run_in_user_mode(sled_workload.run, 100, NULL);
    registers_stop(self->registers);
}

static void far_branches_are_recorded(struct inspection *self)
{
    struct known_loop sled = {.run = sled_workload.run, .end = sled_workload.end};

    require_far_records(self, "far-return", RING_USER);
    require_far_records(self, "iret", RING_USER);
    require_far_records(self, "int", RING_KERNEL);
    require_far_records(self, "protection-fault-alone", RING_USER);
    require_transitions(self, RECORD_USER);
    require_transitions(self, RECORD_KERNEL);

    *self->setting = '\0';
    lbr_clear(self);
    lbr_start(self, RECORD(OTHER) | RECORD_BOTH_MODES);
    overflow_in_loop(self, COUNT_INTERRUPT);
    lbr_stop(self);
    require_equal(self, count_leaving(lbr_read(self), &sled), 1, "records of a PMI in a loop");
}

static void mispredictions_are_flagged(struct inspection *self)
{
    int64_t draws = 0, missed_draws = 0, others = 0, missed_others = 0;

    if (!lbr_features(self->context).predictions)
        return;
    for (int64_t iterations = 200; iterations < 216; iterations++) {
        const struct lbr_records *records =
            lbr_record(self, RECORD(JUMP) | RECORD(INDIRECT_JUMP) | RECORD_USER, RING_USER,
                       branch_lottery, iterations);

        for (size_t i = 0; i < records->count; i++) {
            bool is_draw = records->items[i].from == (uintptr_t)branch_lottery_draw;

            ++*(is_draw ? &draws : &others);
            *(is_draw ? &missed_draws : &missed_others) +=
                records->items[i].prediction == PREDICTION_MISSED;
        }
    }
    require_between(self, missed_draws, MAX(draws / 3, 1), draws, "random jumps that are flagged");
    require_between(self, missed_others, 0, others / 10, "direct jumps that are flagged");
}

static void call_stack_keeps_open_calls(struct inspection *self)
{
    const unsigned calls = RECORD(CALL) | RECORD(INDIRECT_CALL) | RECORD_USER;
    const struct known_loop *loop = loop_named(self, "open-call");

    if (!lbr_features(self->context).call_stack)
        return;

    const struct lbr_records *records = lbr_record(self, calls, RING_USER, loop->run, 2);
    uint64_t open_call = records->items[2].from;
    require_equal(self, records->count, 6, "records of six calls, with no call stack");

    /* The return from the loop takes one away. */
    records = lbr_record(self, calls | RECORD(RETURN) | RECORD_CALL_STACK, RING_USER, loop->run, 5);
    require_equal(self, records->count, 4, "records of five open calls, after one more return");
    for (size_t i = 0; i < records->count; i++)
        require_value(self, records->items[i].from, open_call, "the source in record %zu", i);
}

static void require_frozen(struct inspection *self, bool frozen, const char *when)
{
    self->platform->run_in_user_mode(branch_sequence, 1, NULL);
    require_equal(self, !!(load_msr(self, status_register(self)) & RECORDS_FROZEN), frozen,
                  "the status bit of frozen records %s", when);
    require_equal(self, count_leaving(lbr_read(self), sequence_as_loop()), !frozen,
                  "records of a jump %s", when);
    lbr_clear(self);
}

static void pmi_freezes_records(struct inspection *self)
{
    if (!lbr_features(self->context).freezes)
        return;
    lbr_clear(self);
    lbr_start(self, RECORD(INDIRECT_JUMP) | RECORD_USER);
    overflow_in_loop(self, COUNT_INTERRUPT);
    take_interrupts(self);
    require_frozen(self, false, "after a PMI without the freeze bit");

    registers_reset(self->registers);
    store_msr(self, DEBUG_CONTROL, load_msr(self, DEBUG_CONTROL) | FREEZE_RECORDS);
    require_frozen(self, false, "with the freeze bit, before any PMI");
    if (lbr_features(self->context).architectural) {
        overflow_in_loop(self, 0);
        require_frozen(self, false, "after an overflow with no PMI");
    }
    overflow_in_loop(self, COUNT_INTERRUPT);
    take_interrupts(self);
    require_frozen(self, true, "after a PMI");
    registers_acknowledge(self->registers, COUNTER_BIT(1));
    thaw(self);
    require_frozen(self, false, "once the status bit is cleared");
}

static void run_lbr(struct check_context *context)
{
    static const struct unit_rule rules[] = {
        {"registers", registers_hold, &register_readback_wrong},
        {"records", branches_are_recorded, &branch_records_wrong},
        {"types", each_type_is_filtered, &branch_filter_wrong},
        {"modes", modes_are_filtered, &branch_filter_wrong},
        {"depths", depths_are_those_of_cpuid, &branch_records_wrong},
        {"far", far_branches_are_recorded, &branch_records_wrong},
        {"mispredictions", mispredictions_are_flagged, &branch_prediction_wrong},
        {"call-stack", call_stack_keeps_open_calls, &branch_call_stack_wrong},
        {"freeze", pmi_freezes_records, &freeze_on_pmi_wrong},
        {0},
    };
    struct lbr_features features = lbr_features(context);

    if (!features.depth || !features.filters)
        report_skip(context, NULL, "CPUID lists neither LBRv2 nor architectural LBR with filters");
    else
        inspect_unit(context, rules, reset);
}

const struct check arch_lbr = {
    .name = "arch.lbr",
    .claim = "LBR's registers hold exactly the branches that its controls ask for",
    .needs = NEEDS_X86_REGISTERS,
    .depends = {"arch.status", "count.cycles", "count.branch-misses"},
    .run = run_lbr,
};
