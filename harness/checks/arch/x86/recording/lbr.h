/* Intel's architectural LBR and AMD's LBRv2, behind one set of calls. Freestanding. */
#pragma once

#include "harness/checks/arch/x86/recording/inspection.h"
#include "harness/workload/branch_type.h"

#define LBR_DEPTH_LIMIT 64

/* Intel's registers. */
#define LBR_CONTROL 0x14ce
#define LBR_DEPTH 0x14cf
#define LBR_INFO 0x1200
#define LBR_FROM 0x1500
#define LBR_TO 0x1600
#define LEAF_ARCHITECTURAL_LBR 0x1c

/* AMD's. Each record is a pair of them. */
#define LBR_V2_SELECT 0xc000010eU
#define LBR_V2_CONFIG 0xc000010fU
#define LBR_V2_RECORDS 0xc0010300U

/* What to record: a bit for each type of branch_type.h, and these. */
#define RECORD(type) (1U << BRANCH_TYPE_##type)
#define RECORD_EVERY_TYPE (2 * RECORD(OTHER) - RECORD(CONDITIONAL))
#define RECORD_USER (1U << 8)
#define RECORD_KERNEL (1U << 9)
#define RECORD_CALL_STACK (1U << 10)

struct lbr_features {
    bool architectural;
    unsigned depth; /* the greatest */
    bool filters, call_stack, predictions, types, freezes;
};

struct lbr_records {
    struct branch_record items[LBR_DEPTH_LIMIT]; /* of retired branches, newest first */
    size_t count;
    bool full; /* older ones may have been pushed out */
};

/* The depth is 0 if the CPU has neither. */
struct lbr_features lbr_features(const struct check_context *context);

void lbr_start(struct inspection *self, unsigned wanted);
void lbr_stop(struct inspection *self);
void lbr_clear(struct inspection *self);
const struct lbr_records *lbr_read(struct inspection *self);

/* Clears, starts, runs in that ring, stops and reads. The result lasts until the next reading. */
const struct lbr_records *lbr_record(struct inspection *self, unsigned wanted, unsigned ring,
                                     workload_function *run, int64_t iterations);
