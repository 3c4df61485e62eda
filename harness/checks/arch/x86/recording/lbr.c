#include "harness/checks/arch/x86/recording/lbr.h"

#define LEAF_AMD_PERFMON 0x80000022U

#define V2_ENABLE BIT(6)
#define V2_ADDRESS LOW_BITS(57)
#define V2_MISPREDICTED BIT(63) /* in the first of a pair */
#define V2_ERRONEOUS BIT(61)    /* these three in the second; see erratum 1452 */
#define V2_SPECULATIVE BIT(62)
#define V2_RETIRED BIT(63)

#define INFO_MISPREDICTED BIT(63)

/* Intel's bits ask for a type, and AMD's suppress it. */
static const struct {
    unsigned wanted;
    uint64_t intel, amd;
} controls[] = {
    {RECORD_KERNEL, BIT(1), BIT(0)},   {RECORD_USER, BIT(2), BIT(1)},
    {RECORD_CALL_STACK, BIT(3), 0},    {RECORD(CONDITIONAL), BIT(16), BIT(2)},
    {RECORD(JUMP), BIT(17), BIT(7)},   {RECORD(INDIRECT_JUMP), BIT(18), BIT(6)},
    {RECORD(CALL), BIT(19), BIT(3)},   {RECORD(INDIRECT_CALL), BIT(20), BIT(4)},
    {RECORD(RETURN), BIT(21), BIT(5)}, {RECORD(OTHER), BIT(22), BIT(8)},
};

struct lbr_features lbr_features(const struct check_context *context)
{
    const struct pmu *pmu = &register_backend_of(context->backend)->registers.pmu;

    if (!(pmu->features & PMU_BRANCH_RECORDS))
        return (struct lbr_features){0};
    if (pmu->driver == &amd_driver) {
        struct cpuid_leaf leaf = cpuid_of(context, LEAF_AMD_PERFMON);

        return (struct lbr_features){.depth = leaf.ebx >> 4 & 0x3f,
                                     .filters = true,
                                     .predictions = true,
                                     .freezes = leaf.eax & BIT(2)};
    }

    struct cpuid_leaf leaf = cpuid_of(context, LEAF_ARCHITECTURAL_LBR);
    return (struct lbr_features){
        .architectural = true,
        .depth = leaf.eax & 0xff ? 8 * (32 - __builtin_clz(leaf.eax & 0xff)) : 0,
        .filters = (leaf.ebx & LOW_BITS(2)) == LOW_BITS(2),
        .call_stack = leaf.ebx & BIT(2),
        .predictions = leaf.ecx & BIT(0),
        .types = leaf.ecx & BIT(2),
        .freezes = true,
    };
}

static bool is_architectural(const struct inspection *self)
{
    return self->pmu->driver == &intel_driver;
}

void lbr_start(struct inspection *self, unsigned wanted)
{
    uint64_t intel = BIT(0), amd = 0;

    for (size_t i = 0; i < ARRAY_SIZE(controls); i++) {
        intel |= wanted & controls[i].wanted ? controls[i].intel : 0;
        amd |= wanted & controls[i].wanted ? 0 : controls[i].amd;
    }
    if (is_architectural(self)) {
        store_msr(self, LBR_CONTROL, intel);
    } else {
        store_msr(self, LBR_V2_SELECT, amd);
        store_msr(self, LBR_V2_CONFIG, V2_ENABLE);
    }
}

/* The filters stay, so that it is the enable bit that stops it. */
void lbr_stop(struct inspection *self)
{
    uint32_t number = is_architectural(self) ? LBR_CONTROL : LBR_V2_CONFIG;
    uint64_t enable = is_architectural(self) ? BIT(0) : V2_ENABLE;

    write_register(self->registers, number, read_register(self->registers, number) & ~enable);
}

void lbr_clear(struct inspection *self)
{
    if (is_architectural(self)) {
        store_msr(self, LBR_DEPTH, load_msr(self, LBR_DEPTH));
        return;
    }
    for (unsigned i = 0, depth = lbr_features(self->context).depth; i < 2 * depth; i++)
        store_msr(self, LBR_V2_RECORDS + i, 0);
}

static enum branch_prediction prediction_of(bool missed)
{
    return missed ? PREDICTION_MISSED : PREDICTION_RIGHT;
}

static struct branch_record read_architectural(struct inspection *self, unsigned index)
{
    static const unsigned types[] = {
        BRANCH_TYPE_CONDITIONAL,   BRANCH_TYPE_INDIRECT_JUMP, BRANCH_TYPE_JUMP,
        BRANCH_TYPE_INDIRECT_CALL, BRANCH_TYPE_CALL,          BRANCH_TYPE_RETURN,
        BRANCH_TYPE_UNKNOWN,       BRANCH_TYPE_UNKNOWN,
    };
    uint64_t info = load_msr(self, LBR_INFO + index);
    unsigned type = info >> 56 & 0xf;

    return (struct branch_record){
        .from = load_msr(self, LBR_FROM + index),
        .to = load_msr(self, LBR_TO + index),
        .type = type < ARRAY_SIZE(types) ? types[type] : BRANCH_TYPE_OTHER,
        .prediction = prediction_of(info & INFO_MISPREDICTED),
    };
}

static struct branch_record read_v2(struct inspection *self, unsigned index)
{
    uint64_t from = load_msr(self, LBR_V2_RECORDS + 2 * index);
    uint64_t to = load_msr(self, LBR_V2_RECORDS + 2 * index + 1);

    if (!(to & (V2_RETIRED | V2_SPECULATIVE)))
        return (struct branch_record){0};
    return (struct branch_record){
        .from = from & V2_ADDRESS,
        .to = to & V2_ADDRESS,
        .prediction = prediction_of(from & V2_MISPREDICTED),
        .wrong_path = !(to & V2_RETIRED) || to & V2_ERRONEOUS,
    };
}

const struct lbr_records *lbr_read(struct inspection *self)
{
    static struct lbr_records records;
    bool architectural = is_architectural(self);
    uint64_t depth = architectural ? load_msr(self, LBR_DEPTH) : lbr_features(self->context).depth;

    records.count = 0;
    for (unsigned i = 0; i < MIN(depth, LBR_DEPTH_LIMIT); i++) {
        struct branch_record record = (architectural ? read_architectural : read_v2)(self, i);

        records.full = record.from || record.to;
        if (records.full && !record.wrong_path)
            records.items[records.count++] = record;
    }
    return &records;
}

const struct lbr_records *lbr_record(struct inspection *self, unsigned wanted, unsigned ring,
                                     workload_function *run, int64_t iterations)
{
    lbr_clear(self);
    lbr_start(self, wanted);
    self->platform->run_catching(ring, run, iterations, loop_memory);
    lbr_stop(self);
    return lbr_read(self);
}
