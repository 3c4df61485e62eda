/* Records from the ring buffer, parsed strictly: one whose size does not fit breaks the trial. */
#pragma once

#include "harness/checks/perf/event.h"

/* The fields that sample_id_all adds to other records. */
#define SAMPLE_ID_FIELDS                                                                           \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* Both halves of it, in x86's mask of registers. */
#define SAMPLED_XMM0 (UINT64_C(3) << 32)

struct sampled_registers {
    uint64_t abi;
    const uint64_t *values;
};

/* Fields that were not asked for are 0. Its pointers last until the ring is read again. */
struct record {
    uint32_t type;
    uint16_t misc, size;
    /* Of any record but a sample: what lies between its header and its sample_id. */
    const void *body;
    size_t body_size;

    uint32_t process, thread, cpu, cpu_padding;
    uint64_t time, id, stream_id, identifier;

    uint64_t ip, address, period;
    struct reading reading;
    const uint64_t *chain;
    uint64_t chain_length;
    const unsigned char *raw;
    uint32_t raw_size;
    const struct perf_branch_entry *branches;
    uint64_t branch_count;
    struct sampled_registers user, interrupted;
    const unsigned char *stack;
    uint64_t stack_size, stack_used;
    uint64_t weight, data_source, transaction, physical_address, cgroup;
    uint64_t data_page_size, code_page_size, aux_size;
};

struct lost_body {
    uint64_t id, lost;
};

void parse_record(const struct perf_event *event, const struct perf_event_header *header,
                  struct record *record);

/* False if the ring is empty. Throttling that the rule does not expect voids the trial. */
bool next_record(struct perf_event *event, struct record *record);

/* The same, but lost records void the trial too. */
bool next_unless_lost(struct perf_event *event, struct record *record);

/* The same, passing over other types. Lost records void the trial, unless they are what is sought.
 */
bool next_of_type(struct perf_event *event, uint32_t type, struct record *record);

/* The next of that type, whose body is at least that long. There must be one. */
struct record expect_record(struct perf_event *event, uint32_t type, size_t body_size,
                            const char *cause);

/* The next sample. There must be one, though a PMI may come too late. */
struct record expect_sample(struct perf_event *event);

/* Empties the ring, and says how many records of that type it held. */
int64_t count_records(struct perf_event *event, uint32_t type);

/* The ring must hold that many samples. Empties it. */
void expect_samples(struct perf_event *event, int64_t samples, const char *when);

/* The trial's kind, with one sample for each unit of work. */
struct perf_event_attr sampling_attr(const struct trial *trial, uint64_t sample_type);

/* The same, with the records of the branches of those types in user mode. */
struct perf_event_attr branch_attr(const struct trial *trial, uint64_t sample_type, uint64_t types);

/* Opens an event, and maps one data page. */
struct perf_event *open_mapped(struct trial *trial, struct perf_event_attr attr,
                               struct target target);

/* Enables, works for that many samples and half a period more, and disables. */
void take_samples(const struct perf_event *event, int64_t samples);

/* A dummy event whose records end in every field of sample_id, on CLOCK_MONOTONIC. */
struct perf_event_attr tracking_attr(void);

/* The record's sample_id must name this event and thread, and a time since `earliest`. */
void expect_sample_id(const struct perf_event *event, const struct record *record, pid_t thread,
                      int64_t earliest);

/* A string that ends the record's body, after `fixed` bytes, with no more padding than it needs. */
void expect_name(struct trial *trial, const struct record *record, size_t fixed, const char *name);

uint64_t register_value(const struct sampled_registers *registers, uint64_t mask, unsigned number);
