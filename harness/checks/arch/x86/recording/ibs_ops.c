/* What IBS says of a sampled op. An instruction may have several, of which one does its work. */
#include "harness/checks/arch/x86/recording/ibs.h"
#include "harness/workload/stack/branch_sequence.h"

#define DATA_RETURN BIT(34)
#define DATA_TAKEN BIT(35)
#define DATA_MISPREDICTED BIT(36)
#define DATA_BRANCH BIT(37)
#define DATA_ADDRESS_INVALID BIT(38)

#define ACCESS_LOAD BIT(0)
#define ACCESS_STORE BIT(1)
#define ACCESS_L1_MISS BIT(7)
#define ACCESS_LOCKED BIT(15)
#define ACCESS_ADDRESS_VALID BIT(17)
#define ACCESS_L2_MISS BIT(20)
#define ACCESS_LATENCY BIT_RANGE(32, 47)

#define SOURCE_BITS (LOW_BITS(3) | BIT_RANGE(6, 7))
#define SOURCE_DRAM 3

#define SAMPLES 64
#define OPS_BEFORE 1024

struct op_sample {
    uint64_t address, data, source, access, data_address, target;
};

/* Each number tags another op. False if none was sampled, or its address is not known. */
static bool sample_op(struct inspection *self, workload_function *run, void *memory,
                      int64_t iterations, unsigned number, struct op_sample *sample)
{
    uint64_t control = OP_ENABLE | OP_COUNTS_OPS | OPS_BEFORE / 16;

    if (!(ibs_run(self, IBS_OP_CONTROL, control | (uint64_t)number << OP_COUNT_SHIFT, run,
                  iterations, memory) &
          OP_VALID))
        return false;
    *sample = (struct op_sample){
        load_msr(self, IBS_OP_ADDRESS),   load_msr(self, IBS_OP_DATA),
        load_msr(self, IBS_OP_SOURCE),    load_msr(self, IBS_OP_ACCESS),
        load_msr(self, IBS_DATA_ADDRESS), load_msr(self, IBS_BRANCH_TARGET),
    };
    return !(sample->data & DATA_ADDRESS_INVALID);
}

/* A branch may be named by the instruction that is fused with it, which has 3 bytes. */
static const struct taken_branch *step_at(uint64_t address)
{
    for (size_t i = 0; i < branch_sequence_length; i++) {
        const struct taken_branch *step = &branch_sequence_steps[i];

        if (address == step->from ||
            (step->type == BRANCH_TYPE_CONDITIONAL && address + 3 == step->from))
            return step;
    }
    return NULL;
}

/* The two calls of one function return to different places. */
static bool leads_to(uint64_t from, uint64_t to)
{
    for (size_t i = 0; i < branch_sequence_length; i++) {
        if (branch_sequence_steps[i].from == from && branch_sequence_steps[i].to == to)
            return true;
    }
    return false;
}

static void require_mispredictions(struct inspection *self)
{
    int64_t draws = 0, missed = 0, wrongly = 0;
    struct op_sample sample;

    for (unsigned i = 0; i < 2 * SAMPLES; i++) {
        if (!sample_op(self, branch_lottery, NULL, OPS_BEFORE / 4 + i, i, &sample))
            continue;

        bool is_draw = sample.address == (uintptr_t)branch_lottery_draw;
        draws += is_draw;
        *(is_draw ? &missed : &wrongly) += !!(sample.data & DATA_MISPREDICTED);
    }
    require_between(self, missed, MAX(draws / 4, 1), draws, "random jumps that are flagged");
    require_between(self, wrongly, 0, 4, "other ops that are flagged as mispredicted");
}

void ops_describe_branches(struct inspection *self)
{
    int64_t taken = 0, untaken = 0, returns = 0, others = 0;
    struct op_sample sample;

    for (unsigned i = 0; i < SAMPLES; i++) {
        if (!sample_op(self, branch_sequence, NULL, OPS_BEFORE / 8, i, &sample))
            continue;

        const struct taken_branch *step = step_at(sample.address);
        snprintf(self->setting, sizeof(self->setting), "the op at loop+%ld",
                 sample.address - (uintptr_t)branch_sequence);
        require_equal(self, in_branch_sequence(sample.address), 1, "whether it is in the loop");
        if (!(sample.data & DATA_BRANCH)) {
            require_value(self, sample.data & (DATA_TAKEN | DATA_RETURN), 0, "its branch flags");
            others++;
            continue;
        }
        require_equal(self, !!(sample.data & DATA_TAKEN), step != NULL, "its flag for taken");
        require_equal(self, !!(sample.data & DATA_RETURN), step && step->type == BRANCH_TYPE_RETURN,
                      "its flag for a return");
        if (step)
            require_equal(self, leads_to(step->from, sample.target), 1,
                          "whether it leads to its target, 0x%lx", sample.target);
        ++*(step ? &taken : &untaken);
        returns += !!(sample.data & DATA_RETURN);
    }
    *self->setting = '\0';
    /* Of the loop's 21 instructions, 10 are taken branches and one is not taken. */
    require_between(self, taken, SAMPLES / 5, SAMPLES * 3 / 4, "samples of taken branches");
    require_between(self, returns, 1, SAMPLES / 3, "samples of returns");
    require_between(self, untaken, self->machine == MACHINE_EMULATOR, SAMPLES / 5,
                    "samples of the branch that is not taken");
    require_between(self, others, SAMPLES / 8, SAMPLES, "samples of other ops");
    require_mispredictions(self);
}

struct access_tally {
    int64_t loads, stores, locked, l1_misses, l2_misses, timed, from_dram, named;
};

static void add_access(struct access_tally *tally, const struct op_sample *sample)
{
    tally->stores += !!(sample->access & ACCESS_STORE);
    if (!(sample->access & ACCESS_LOAD))
        return;
    tally->loads++;
    tally->locked += !!(sample->access & ACCESS_LOCKED);
    tally->l1_misses += !!(sample->access & ACCESS_L1_MISS);
    tally->l2_misses += !!(sample->access & ACCESS_L2_MISS);
    tally->timed += !!(sample->access & ACCESS_LATENCY);
    tally->from_dram += (sample->source & SOURCE_BITS) == SOURCE_DRAM;
    tally->named += !!(sample->source & SOURCE_BITS);
}

static struct access_tally tally_loop(struct inspection *self, const char *name)
{
    struct access_tally tally = {0};
    struct op_sample sample;

    snprintf(self->setting, sizeof(self->setting), "in the loop '%s'", name);
    for (unsigned i = 0; i < SAMPLES; i++) {
        if (sample_op(self, loop_named(self, name)->run, loop_memory, OPS_BEFORE / 4, i, &sample))
            add_access(&tally, &sample);
    }
    return tally;
}

/* The chain fits in the third cache at the latest, once a long run has brought it in. */
static struct access_tally tally_chase(struct inspection *self, const struct workload *chase)
{
    const int64_t links = OPS_BEFORE / 2;
    void **link = workload_prepare(chase, links);
    struct access_tally tally = {0};
    struct op_sample sample;

    snprintf(self->setting, sizeof(self->setting), "in the chain of '%s'", chase->name);
    ibs_run(self, IBS_OP_CONTROL, OP_ENABLE | 0xffff, chase->run, 20000, link);
    for (unsigned i = 0; i < SAMPLES / 2; i++) {
        if (sample_op(self, chase->run, link, links, i, &sample))
            add_access(&tally, &sample);
        for (int64_t step = 0; step < links; step++)
            link = *link;
    }
    return tally;
}

void ops_describe_accesses(struct inspection *self)
{
    const struct known_loop *loop = loop_named(self, "sampled");
    struct op_sample sample;

    for (unsigned i = 0; i < SAMPLES; i++) {
        if (!sample_op(self, loop->run, loop_memory, OPS_BEFORE / 4, i, &sample))
            continue;

        /* The loop starts with its load, of 4 bytes, and its store. */
        uint64_t offset = sample.address - (uintptr_t)loop->run;
        uint64_t flag = offset == 0 ? ACCESS_LOAD : offset == 4 ? ACCESS_STORE : 0;
        snprintf(self->setting, sizeof(self->setting), "the op at loop+%ld", offset);
        require_value(self, sample.access & (ACCESS_LOAD | ACCESS_STORE | ACCESS_ADDRESS_VALID),
                      flag ? flag | ACCESS_ADDRESS_VALID : 0, "its kind of access");
        if (flag)
            require_value(self, sample.data_address,
                          (uintptr_t)loop_memory + (offset ? LOOP_STORE_OFFSET : LOOP_LOAD_OFFSET),
                          "its data address");
    }

    struct access_tally tally = tally_loop(self, "sampled");
    require_between(self, MIN(tally.loads, tally.stores), 1, SAMPLES / 3, "loads, and stores");
    require_equal(self, tally.locked, 0, "loads that are marked as locked");
    tally = tally_loop(self, "atomic");
    require_between(self, tally.locked, MAX(tally.loads / 2, 1), tally.loads,
                    "loads that are marked as locked");
    require_between(self, tally.stores, 1, SAMPLES, "stores");
}

/* Zen 3 clears some of these fields by mistake (erratum 1293), and earlier parts lack them. */
void ops_name_sources(struct inspection *self)
{
    if (!(ibs_features(self->context) & HAS_ZEN4_EXTENSIONS))
        return;

    struct access_tally tally = tally_loop(self, "sampled");
    require_equal(self, tally.l1_misses + tally.l2_misses + tally.from_dram, 0,
                  "signs of a miss, in loads of one line");

    tally = tally_loop(self, "flush");
    int64_t most = MAX(tally.loads / 2, 1);
    require_between(self, tally.l1_misses, most, tally.loads, "loads that missed L1");
    require_between(self, tally.l2_misses, most, tally.loads, "loads that missed L2");
    require_between(self, tally.timed, most, tally.loads, "loads that have a latency");
    require_between(self, tally.from_dram, most, tally.loads, "loads from DRAM");

    tally = tally_chase(self, workload_find("second-level"));
    require_between(self, tally.l1_misses - tally.l2_misses, MAX(tally.loads / 4, 1), tally.loads,
                    "loads that missed L1 and hit L2");

    tally = tally_chase(self, &chase_workload);
    require_between(self, tally.l1_misses, MAX(tally.loads / 2, 1), tally.loads,
                    "loads that missed L1");
    require_between(self, tally.from_dram, 0, tally.loads / 2, "loads from DRAM");
    /* The source of a load that hit L2 is not defined. */
    require_between(self, tally.named, tally.l2_misses,
                    self->machine == MACHINE_EMULATOR ? tally.l2_misses : tally.loads,
                    "loads that name a source, beside those that missed L2");
}
