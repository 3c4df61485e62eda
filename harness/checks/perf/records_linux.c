#include "harness/checks/perf/records.h"

#include "harness/checks/perf/settings.h"

/* The clock that stamps records may lag that of clock_gettime while it is being adjusted. */
#define CLOCK_SLACK_NS 2000

struct cursor {
    struct trial *trial;
    const struct perf_event_header *header;
    const uint64_t *word, *end;
    uint64_t fields;
};

static const uint64_t *take_words(struct cursor *cursor, uint64_t count)
{
    const uint64_t *words = cursor->word;

    if (count > (uint64_t)(cursor->end - words))
        trial_break(cursor->trial, "a record of type %u and %u bytes is too short for its fields",
                    cursor->header->type, cursor->header->size);
    cursor->word += count;
    return words;
}

static uint64_t take(struct cursor *cursor, uint64_t field)
{
    return cursor->fields & field ? *take_words(cursor, 1) : 0;
}

static void take_halves(struct cursor *cursor, uint64_t field, uint32_t *first, uint32_t *second)
{
    uint64_t word = take(cursor, field);

    *first = (uint32_t)word;
    *second = word >> 32;
}

static void take_registers(struct cursor *cursor, uint64_t field, uint64_t mask,
                           struct sampled_registers *registers)
{
    registers->abi = take(cursor, field);
    registers->values = take_words(cursor, registers->abi ? __builtin_popcountll(mask) : 0);
}

static void take_raw(struct cursor *cursor, struct record *record)
{
    const uint64_t *first = take_words(cursor, 1);

    record->raw_size = (uint32_t)*first;
    record->raw = (const unsigned char *)first + sizeof(uint32_t);
    expect_equal(cursor->trial, record->raw_size % 8, 4, "the size of raw data, modulo 8");
    take_words(cursor, record->raw_size / 8);
}

static void parse_sample(struct cursor *cursor, const struct perf_event_attr *attr,
                         struct record *record)
{
    record->identifier = take(cursor, PERF_SAMPLE_IDENTIFIER);
    record->ip = take(cursor, PERF_SAMPLE_IP);
    take_halves(cursor, PERF_SAMPLE_TID, &record->process, &record->thread);
    record->time = take(cursor, PERF_SAMPLE_TIME);
    record->address = take(cursor, PERF_SAMPLE_ADDR);
    record->id = take(cursor, PERF_SAMPLE_ID);
    record->stream_id = take(cursor, PERF_SAMPLE_STREAM_ID);
    take_halves(cursor, PERF_SAMPLE_CPU, &record->cpu, &record->cpu_padding);
    record->period = take(cursor, PERF_SAMPLE_PERIOD);
    if (cursor->fields & PERF_SAMPLE_READ)
        take_words(cursor, parse_reading(attr->read_format, cursor->word,
                                         cursor->end - cursor->word, &record->reading)
                               ?: UINT64_MAX);
    record->chain_length = take(cursor, PERF_SAMPLE_CALLCHAIN);
    record->chain = take_words(cursor, record->chain_length);
    if (cursor->fields & PERF_SAMPLE_RAW)
        take_raw(cursor, record);
    record->branch_count = take(cursor, PERF_SAMPLE_BRANCH_STACK);
    if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
        take(cursor, PERF_SAMPLE_BRANCH_STACK);
    record->branches = (const void *)take_words(cursor, 3 * MIN(record->branch_count, UINT16_MAX));
    take_registers(cursor, PERF_SAMPLE_REGS_USER, attr->sample_regs_user, &record->user);
    record->stack_size = take(cursor, PERF_SAMPLE_STACK_USER);
    record->stack = (const unsigned char *)take_words(cursor, record->stack_size / 8);
    record->stack_used = record->stack_size ? *take_words(cursor, 1) : 0;
    record->weight = take(cursor, PERF_SAMPLE_WEIGHT_TYPE);
    record->data_source = take(cursor, PERF_SAMPLE_DATA_SRC);
    record->transaction = take(cursor, PERF_SAMPLE_TRANSACTION);
    take_registers(cursor, PERF_SAMPLE_REGS_INTR, attr->sample_regs_intr, &record->interrupted);
    record->physical_address = take(cursor, PERF_SAMPLE_PHYS_ADDR);
    record->cgroup = take(cursor, PERF_SAMPLE_CGROUP);
    record->data_page_size = take(cursor, PERF_SAMPLE_DATA_PAGE_SIZE);
    record->code_page_size = take(cursor, PERF_SAMPLE_CODE_PAGE_SIZE);
    record->aux_size = take(cursor, PERF_SAMPLE_AUX);
}

static void parse_sample_id(struct cursor *cursor, struct record *record)
{
    record->body_size = 8 * (cursor->end - cursor->word - __builtin_popcountll(cursor->fields));
    record->body = take_words(cursor, record->body_size / 8);
    take_halves(cursor, PERF_SAMPLE_TID, &record->process, &record->thread);
    record->time = take(cursor, PERF_SAMPLE_TIME);
    record->id = take(cursor, PERF_SAMPLE_ID);
    record->stream_id = take(cursor, PERF_SAMPLE_STREAM_ID);
    take_halves(cursor, PERF_SAMPLE_CPU, &record->cpu, &record->cpu_padding);
    record->identifier = take(cursor, PERF_SAMPLE_IDENTIFIER);
}

void parse_record(const struct perf_event *event, const struct perf_event_header *header,
                  struct record *record)
{
    const uint64_t *words = (const uint64_t *)header;
    struct cursor cursor = {event->trial, header, words + 1, words + header->size / 8,
                            event->attr.sample_type};

    expect(event->trial, header->size && header->size % 8 == 0,
           "a record of type %u has a size of %u bytes", header->type, header->size);
    *record = (struct record){.type = header->type, .misc = header->misc, .size = header->size};
    if (header->type == PERF_RECORD_SAMPLE) {
        parse_sample(&cursor, &event->attr, record);
    } else {
        cursor.fields &= event->attr.sample_id_all ? SAMPLE_ID_FIELDS : 0;
        parse_sample_id(&cursor, record);
    }
    expect_equal(event->trial, header->size, 8 * (cursor.word - words),
                 "the size of a sample, with sample_type %#lx", (long)cursor.fields);
}

bool next_record(struct perf_event *event, struct record *record)
{
    uint64_t lost = event->ring.lost;
    const struct perf_event_header *header = perf_ring_next(&event->ring);

    if (!header) {
        expect(event->trial, event->ring.lost == lost, "a record's size leads past data_head");
        return false;
    }
    parse_record(event, header, record);
    if (record->type == PERF_RECORD_THROTTLE && !event->trial->expects_throttling)
        trial_void(event->trial, "the kernel throttled the event");
    return true;
}

bool next_unless_lost(struct perf_event *event, struct record *record)
{
    bool found = next_record(event, record);

    if (found && record->type == PERF_RECORD_LOST)
        trial_void(event->trial, "the ring had no room for some records");
    return found;
}

bool next_of_type(struct perf_event *event, uint32_t type, struct record *record)
{
    while ((type == PERF_RECORD_LOST ? next_record : next_unless_lost)(event, record)) {
        if (record->type == type)
            return true;
    }
    return false;
}

struct record expect_record(struct perf_event *event, uint32_t type, size_t body_size,
                            const char *cause)
{
    struct record record;

    expect(event->trial, next_of_type(event, type, &record), "no record of type %u followed %s",
           type, cause);
    expect_between(event->trial, record.body_size, body_size, INT64_MAX,
                   "the size of the body of a record of type %u", type);
    return record;
}

struct record expect_sample(struct perf_event *event)
{
    struct record sample = {0};

    expect_usually(event->trial, next_of_type(event, PERF_RECORD_SAMPLE, &sample), 1, 1,
                   "whether a sample that was due is in the ring");
    return sample;
}

int64_t count_records(struct perf_event *event, uint32_t type)
{
    struct record record;
    int64_t count = 0;

    while (next_of_type(event, type, &record))
        count++;
    return count;
}

void expect_samples(struct perf_event *event, int64_t samples, const char *when)
{
    expect_usually(event->trial, count_records(event, PERF_RECORD_SAMPLE), samples, samples,
                   "the number of samples %s", when);
}

struct perf_event_attr sampling_attr(const struct trial *trial, uint64_t sample_type)
{
    struct perf_event_attr attr = trial->kind.attr;

    attr.sample_period = trial->kind.unit;
    attr.sample_type = sample_type;
    return attr;
}

struct perf_event_attr branch_attr(const struct trial *trial, uint64_t sample_type, uint64_t types)
{
    struct perf_event_attr attr = sampling_attr(trial, sample_type | PERF_SAMPLE_BRANCH_STACK);

    attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | types;
    return attr;
}

struct perf_event *open_mapped(struct trial *trial, struct perf_event_attr attr,
                               struct target target)
{
    struct perf_event *event = open_on(trial, attr, target);

    map_ring(event, 1);
    return event;
}

void take_samples(const struct perf_event *event, int64_t samples)
{
    enable(event);
    event->trial->kind.cause(samples * event->trial->kind.unit + event->trial->kind.unit / 2);
    disable(event);
}

struct perf_event_attr tracking_attr(void)
{
    struct perf_event_attr attr = software_attr(PERF_COUNT_SW_DUMMY);

    attr.disabled = false;
    attr.sample_type = SAMPLE_ID_FIELDS;
    attr.sample_id_all = attr.use_clockid = true;
    attr.clockid = CLOCK_MONOTONIC;
    return attr;
}

void expect_sample_id(const struct perf_event *event, const struct record *record, pid_t thread,
                      int64_t earliest)
{
    struct trial *trial = event->trial;
    unsigned type = record->type;

    expect_equal(trial, record->thread, thread, "the tid in sample_id, in type %u", type);
    expect_equal(trial, record->id, event->id, "the id in sample_id, in type %u", type);
    expect_equal(trial, record->identifier, event->id, "the identifier, in type %u", type);
    expect_equal(trial, record->cpu, trial->cpu, "the CPU in sample_id, in type %u", type);
    expect_equal(trial, record->cpu_padding, 0, "the padding after the CPU, in type %u", type);
    if (!event->attr.inherit)
        expect_equal(trial, record->stream_id, event->id, "the stream id, in type %u", type);
    /* In a time namespace this process's CLOCK_MONOTONIC is not the kernel's. */
    if (in_time_namespace())
        return;
    expect_between(trial, record->time, earliest - CLOCK_SLACK_NS,
                   clock_ns(CLOCK_MONOTONIC) + CLOCK_SLACK_NS, "the time in sample_id, in type %u",
                   type);
}

void expect_name(struct trial *trial, const struct record *record, size_t fixed, const char *name)
{
    const char *given = (const char *)record->body + fixed;
    size_t length = strlen(name);

    expect(trial, strncmp(given, name, record->body_size - fixed) == 0,
           "a record of type %u has the name '%.*s', not '%s'", record->type,
           (int)(record->body_size - fixed), given, name);
    expect_equal(trial, record->body_size - fixed, length / 8 * 8 + 8, "the room that '%s' takes",
                 name);
    while (length < record->body_size - fixed)
        expect_equal(trial, given[length++], 0, "a byte of the padding after '%s'", name);
}

uint64_t register_value(const struct sampled_registers *registers, uint64_t mask, unsigned number)
{
    return registers->values[__builtin_popcountll(mask & ((UINT64_C(1) << number) - 1))];
}
