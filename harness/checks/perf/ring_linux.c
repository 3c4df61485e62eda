/* The ring buffer: how it is mapped, filled, overwritten, paused and shared. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness/checks/perf/records.h"
#include "harness/checks/perf/tasks.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
/* With these and a copy of the stack, a sample's size does not divide a page's. */
#define NUMBERED (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_READ | PERF_SAMPLE_STACK_USER)

static void expect_map(const struct perf_event *event, size_t pages, int flags, off_t first_page,
                       int error, const char *what)
{
    size_t length = pages * getpagesize();
    void *memory = perf_calls.map(event->fd, length, READ_WRITE, flags, first_page * getpagesize());

    if (memory != MAP_FAILED)
        munmap(memory, length);
    expect_errno(event->trial, memory == MAP_FAILED ? -1 : 0, error, what);
}

static void bad_mappings_are_refused(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;
    struct perf_event *event = open_event(trial, attr);

    attr.inherit = true;
    expect_map(open_event(trial, attr), 2, MAP_SHARED, 0, EINVAL, "a ring inherited on any CPU");
    expect_map(event, 4, MAP_SHARED, 0, EINVAL, "a ring of 3 pages");
    expect_map(event, 2, MAP_PRIVATE, 0, EINVAL, "a private ring");
    expect_map(event, 1, MAP_SHARED, 2, ANY_ERROR, "an AUX area with no ring");
    map_ring(event, 1);
    expect_map(event, 3, MAP_SHARED, 0, EINVAL, "a second mapping of another size");
    expect_map(event, 1, MAP_SHARED, 2, ANY_ERROR, "an AUX area that the user page does not name");
    event->ring.page->aux_offset = 2 * getpagesize();
    event->ring.page->aux_size = getpagesize();
    expect_map(event, 1, MAP_SHARED, 2, ANY_ERROR, "an AUX area of an event that has none");
    expect(trial,
           mremap(event->ring.page, event->ring.mapped_bytes, 2 * event->ring.mapped_bytes,
                  MREMAP_MAYMOVE) == MAP_FAILED,
           "mremap made a ring larger");
}

static int write_byte(void *address)
{
    signal(SIGSEGV, SIG_DFL);
    *(volatile char *)address = 0;
    return 0;
}

static void user_page_describes_the_ring(struct trial *trial)
{
    for (size_t pages = 0; pages <= 4; pages += 4) {
        struct perf_event *event = open_event(trial, sampling_attr(trial, PERF_SAMPLE_IP));

        map_ring(event, pages);

        const struct perf_event_mmap_page *page = event->ring.page;
        expect_equal(trial, page->data_offset, getpagesize(), "data_offset");
        expect_equal(trial, page->data_size, pages * getpagesize(), "data_size");
        expect_equal(trial, page->cap_bit0, 0, "cap_bit0");
        expect_equal(trial, page->cap_bit0_is_deprecated, 1, "cap_bit0_is_deprecated");
        expect_between(trial, page->size, offsetof(struct perf_event_mmap_page, size), 1024,
                       "the size of the user page's fields");
        expect_equal(trial, page->data_head, 0, "data_head of a new ring");
        take_samples(event, 2);
        expect_usually(trial, page->data_head, pages ? 32 : 0, pages ? 32 : 0,
                       "data_head of %zu pages, after two samples of 16 bytes", pages);
        expect_work(trial, read_count(event) - trial->kind.unit / 2, 2, "a sampler's count");
    }
}

static int is_mapped(void *address)
{
    return msync(address, 1, MS_ASYNC) == 0;
}

static int write_to_data(void *argument)
{
    const struct perf_event *event = argument;
    char *memory = perf_calls.map(event->fd, 2 * getpagesize(), READ_WRITE, MAP_SHARED, 0);

    signal(SIGBUS, SIG_DFL);
    return memory == MAP_FAILED ? 1 : write_byte(memory + getpagesize());
}

static void mappings_share_one_ring(struct trial *trial)
{
    struct perf_event *event = open_mapped(trial, sampling_attr(trial, PERF_SAMPLE_IP), on_task(0));
    struct perf_ring first = event->ring;

    take_samples(event, 1);
    map_ring(event, 1);
    perf_ring_unmap(&first);
    count_work(event, 1);
    expect_samples(event, 2, "in a second mapping, once the first is gone");
    expect_equal(trial, run_forked(trial, is_mapped, event->ring.page), false,
                 "whether a forked child has the ring");
    expect(trial, run_forked(trial, write_to_data, event) < 0, "records can be written to");
    perf_ring_unmap(&event->ring);
    count_work(event, 1);
    map_ring(event, 2);
    count_work(event, 1);
    expect_samples(event, 1, "in a new ring of another size");

    /* The mapping holds the event open. */
    enable(event);
    close(event->fd);
    event->fd = -1;
    work(trial, 1);
    expect_samples(event, 1, "once the descriptor is closed");
}

RULES(run_mmap, ring_mapping_wrong, RULE("refusals", bad_mappings_are_refused, NO_KIND),
      RULE("layout", user_page_describes_the_ring, FAULTS_SAMPLED),
      RULE("lifetime", mappings_share_one_ring, FAULTS_SAMPLED))

const struct check perf_ring_mapping = {
    .name = "perf.mmap",
    .claim = "a ring maps only as documented, describes itself, and lasts as long as its mappings",
    .needs = NEEDS_PERF,
    .depends = {"perf.sample-fields"},
    .run = run_mmap,
};

/* Every fault gives a sample, which holds its own number. About ten fill a page. */
static struct perf_event_attr numbered_attr(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, NUMBERED);

    attr.sample_period = 1;
    attr.sample_id_all = true;
    attr.read_format = FORMAT_LOST;
    attr.sample_stack_user = getpagesize() / 11 / 8 * 8;
    attr.read_format = kernel_accepts(trial, attr) ? FORMAT_LOST : 0;
    return attr;
}

static int64_t sample_bytes(const struct perf_event *event)
{
    return 5 * 8 + (event->attr.read_format ? 8 : 0) + event->attr.sample_stack_user;
}

/* Returns how many the event has counted in all, strays too. */
static int64_t sample_faults(const struct perf_event *event, int64_t faults)
{
    enable(event);
    cause_faults(faults);
    disable(event);
    return read_count(event);
}

static void expect_numbered(const struct perf_event *event, const struct record *record,
                            int64_t number)
{
    expect_equal(event->trial, record->type, PERF_RECORD_SAMPLE, "the type of a record");
    expect_equal(event->trial, record->identifier, event->id, "the identifier of a sample");
    expect_equal(event->trial, record->reading.counts[0], number, "the number of the next sample");
    expect_equal(event->trial, record->stack_used, event->attr.sample_stack_user,
                 "the last field of a sample");
}

/* Reads the samples numbered from `first` up, and returns the number that would come next. */
static int64_t read_numbered(struct perf_event *event, int64_t first)
{
    struct record record;

    while (next_record(event, &record))
        expect_numbered(event, &record, first++);
    return first;
}

static void records_wrap_whole(struct trial *trial)
{
    struct perf_event *event = open_event(trial, numbered_attr(trial));
    int64_t next = 1;

    map_ring(event, 4);
    for (int round = 0; round < 4; round++) {
        int64_t counted = sample_faults(event, 25);

        next = read_numbered(event, next);
        expect_usually(trial, next - 1, counted, counted, "samples read from a ring that wraps");
    }
    expect_equal(trial, event->ring.page->data_head, (next - 1) * sample_bytes(event),
                 "data_head, which does not wrap");
}

static void expect_loss_record(struct perf_event *event, int64_t lost, int64_t counted)
{
    struct trial *trial = event->trial;
    struct record record;

    sample_faults(event, 2);
    expect(trial, next_record(event, &record), "no record came once there was room");
    expect_equal(trial, record.type, PERF_RECORD_LOST, "the type of the record after a loss");
    expect_equal(trial, record.body_size, sizeof(struct lost_body), "the size of its body");

    const struct lost_body *body = record.body;
    expect_equal(trial, body->id, event->id, "the id in PERF_RECORD_LOST");
    expect_equal(trial, record.identifier, event->id, "the identifier after PERF_RECORD_LOST");
    expect_equal(trial, body->lost, lost, "the number in PERF_RECORD_LOST");
    expect_equal(trial, read_numbered(event, counted + 1) - 1, read_count(event),
                 "the last sample after a loss");
}

static void full_ring_counts_its_losses(struct trial *trial)
{
    struct perf_event *event = open_mapped(trial, numbered_attr(trial), on_task(0));
    int64_t room = (getpagesize() - 1) / sample_bytes(event), all_lost = 0;

    for (int round = 0; round < 2; round++) {
        int64_t first = read_count(event) + 1;
        int64_t counted = sample_faults(event, 16);
        int64_t next = read_numbered(event, first);

        expect_equal(trial, next - first, room, "samples that a page has room for");
        all_lost += counted + 1 - next;
        expect_loss_record(event, counted + 1 - next, counted);
        if (event->attr.read_format)
            expect_equal(trial, read_event(event).lost[0], all_lost, "PERF_FORMAT_LOST");
    }
}

/* The head must never catch up with the tail, or a full ring would look empty. */
static void last_bytes_stay_free(struct trial *trial)
{
    struct perf_event_attr attr = numbered_attr(trial);

    attr.read_format = 0;
    attr.sample_stack_user = getpagesize() / 8 - 5 * 8;

    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    sample_faults(event, 10);
    expect_equal(trial, read_numbered(event, 1) - 1, 7, "samples of an eighth of the ring each");

    attr.write_backward = true;
    event = open_mapped(trial, attr, on_task(0));
    sample_faults(event, 10);
    expect_equal(trial, event->ring.page->data_head, -7 * sample_bytes(event),
                 "data_head, after such samples with write_backward");
}

static void paused_ring_drops_samples(struct trial *trial)
{
    struct perf_event *event = open_mapped(trial, numbered_attr(trial), on_task(0));

    control(event, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);

    int64_t counted = sample_faults(event, 5);
    expect_equal(trial, event->ring.page->data_head, 0, "data_head of a paused ring");
    control(event, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
    expect_loss_record(event, counted, counted);
    if (event->attr.read_format)
        expect_equal(trial, read_event(event).lost[0], counted, "PERF_FORMAT_LOST after a pause");
}

/* Each event of a group keeps its own number, which samples report too. */
static void groups_report_losses(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_READ);

    attr.read_format = PERF_FORMAT_GROUP | FORMAT_LOST;
    require_feature(trial, attr, "PERF_FORMAT_LOST", SINCE_LINUX(6, 0));
    struct perf_event *leader = open_mapped(trial, attr, on_task(0));
    attr.sample_period *= 2;
    attr.read_format = FORMAT_LOST;
    struct perf_event *member = open_member(leader, attr);
    struct perf_event *events[] = {leader, member};

    map_ring(member, 1);
    for (int paused = 1; paused >= 0; paused--) {
        for (int i = 0; i < 2; i++)
            control(events[i], PERF_EVENT_IOC_PAUSE_OUTPUT, paused);
        count_work(leader, paused ? 4 : 2);
    }
    struct reading readings[] = {read_event(leader), {0}, {0}};
    struct record record;
    for (int i = 0; i < 2; i++) {
        expect(trial, next_of_type(events[i], PERF_RECORD_LOST, &record), "no loss was recorded");
        readings[1 + i] = expect_sample(events[i]).reading;
    }
    for (int i = 0; i < 2; i++) {
        const char *where = i ? "in a sample" : "from read";

        expect_usually(trial, readings[i].lost[0], 4, 4, "the leader's lost samples, %s", where);
        expect_usually(trial, readings[i].lost[1], 2, 2, "the member's lost samples, %s", where);
    }
    expect_usually(trial, readings[2].lost[0], 2, 2, "lost samples in the member's own sample");
}

static void expect_numbered_at(struct perf_event *event, uint64_t position, int64_t number)
{
    size_t size = sample_bytes(event);
    unsigned char *copy = trial_own(event->trial, size, NULL);
    const struct perf_event_header *header = (const void *)copy;
    struct record record;

    for (size_t i = 0; i < size; i++)
        copy[i] = event->ring.data[(position + i) & (event->ring.data_bytes - 1)];
    expect_equal(event->trial, header->size, size, "the size of sample %ld", number);
    parse_record(event, header, &record);
    expect_numbered(event, &record, number);
}

static void read_only_ring_keeps_the_newest(struct trial *trial)
{
    for (int backward = 0; backward < 2; backward++) {
        struct perf_event_attr attr = numbered_attr(trial);

        attr.write_backward = backward;
        trial->setting = backward ? "with write_backward" : "written forward";

        struct perf_event *event = open_event(trial, attr);
        map_ring_as(event, 1, PROT_READ);

        int64_t counted = sample_faults(event, 16), size = sample_bytes(event);
        uint64_t head = event->ring.page->data_head;
        expect_equal(trial, head, backward ? -counted * size : counted * size, "data_head");
        for (int64_t age = 0; age < 3; age++)
            expect_numbered_at(event, backward ? head + age * size : head - (age + 1) * size,
                               counted - age);
    }
}

static void backward_ring_can_fill(struct trial *trial)
{
    struct perf_event_attr attr = numbered_attr(trial);

    attr.write_backward = true;

    struct perf_event *event = open_mapped(trial, attr, on_task(0));
    int64_t room = (getpagesize() - 1) / sample_bytes(event);
    sample_faults(event, 16);
    expect_equal(trial, event->ring.page->data_head, -room * sample_bytes(event),
                 "data_head of a full, writable ring with write_backward");
    expect_numbered_at(event, event->ring.page->data_head, room);
}

static void expect_redirect(const struct perf_event *event, const struct perf_event *owner,
                            int error, const char *what)
{
    expect_errno(event->trial, try_ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, owner->fd), error, what);
}

static void bad_redirections_are_refused(struct trial *trial)
{
    struct perf_event_attr attr = trial->kind.attr;
    struct perf_event *owner = open_mapped(trial, attr, on_task(0));
    struct perf_event *plain = open_event(trial, attr);

    expect_redirect(plain, plain, EINVAL, "output to the event itself");
    expect_redirect(plain, open_event(trial, attr), EINVAL, "output to an event with no ring");
    expect_redirect(plain, &(struct perf_event){.fd = -2}, EBADF, "output to no descriptor");
    expect_redirect(open_mapped(trial, attr, on_task(0)), owner, ANY_ERROR,
                    "output from an event that has a ring");
    expect_redirect(open_on(trial, attr, on_task_and_cpu(0, trial->cpu)), owner, EINVAL,
                    "output from an event of one CPU");
    expect_redirect(open_on(trial, attr, on_task(start_task(trial, NULL)->id)), owner, EINVAL,
                    "output from an event of another task");
    attr.write_backward = true;
    expect_redirect(open_event(trial, attr), owner, EINVAL, "output that is written backward");
    attr = tracking_attr();
    expect_redirect(open_event(trial, attr), owner, EINVAL, "output on another clock");
}

static void output_is_redirected(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_IDENTIFIER);
    struct perf_event *owners[] = {open_mapped(trial, attr, on_task(0)),
                                   open_mapped(trial, attr, on_task(0))};
    struct perf_event *event = open_event(trial, attr);

    expect_redirect(event, owners[0], 0, "output to another event's ring");
    take_samples(event, 1);
    expect_equal(trial, expect_sample(owners[0]).identifier, event->id, "a redirected sample's id");
    control(event, PERF_EVENT_IOC_SET_OUTPUT, -1);
    count_work(event, 1);
    expect_samples(owners[0], 0, "once the output is set to -1");
    if (!(trial->context->offers & (NEEDS_THOROUGH | NEEDS_STRESS)))
        return;

    /* Each change of ring waits for the kernel's RCU grace period. */
    expect_redirect(event, owners[1], 0, "output to a second ring");
    count_work(event, 1);
    expect_samples(owners[1], 1, "in the second ring");
    perf_ring_unmap(&owners[1]->ring);
    map_ring(event, 2);
    count_work(event, 1);
    expect_samples(event, 1, "in a ring of its own, once the other was unmapped");
}

static void flag_redirects_output(struct trial *trial)
{
    struct perf_event_attr attr = sampling_attr(trial, PERF_SAMPLE_IDENTIFIER);
    struct perf_event *owner = open_mapped(trial, attr, on_task(0));
    struct target target = {0, -1, PERF_FLAG_FD_OUTPUT | PERF_FLAG_FD_NO_GROUP};
    struct perf_event *event = try_open(trial, attr, target, owner);

    /* The manual calls it broken, and older kernels refuse it. */
    if (!event && kernel_release() < SINCE_LINUX(6, 1))
        trial_skip(trial, "the kernel refuses PERF_FLAG_FD_OUTPUT: %s", strerror(errno));
    event = event ?: must_open(trial, attr, target, owner);
    take_samples(event, 1);
    expect_equal(trial, expect_sample(owner).identifier, event->id, "a redirected sample's id");
}

RULES(run_ring, ring_wrong, RULE("wrap", records_wrap_whole, FAULTS_SAMPLED),
      RULE("full", full_ring_counts_its_losses, FAULTS_SAMPLED),
      RULE("last-bytes", last_bytes_stay_free, FAULTS_SAMPLED),
      RULE("pause", paused_ring_drops_samples, FAULTS_SAMPLED),
      RULE("group-losses", groups_report_losses, FAULTS_SAMPLED),
      RULE("overwrite", read_only_ring_keeps_the_newest, FAULTS_SAMPLED),
      RULE("backward", backward_ring_can_fill, FAULTS_SAMPLED),
      RULE("bad-outputs", bad_redirections_are_refused, NO_KIND),
      RULE("set-output", output_is_redirected, FAULTS_SAMPLED),
      RULE("output-flag", flag_redirects_output, FAULTS_SAMPLED))

const struct check perf_ring = {
    .name = "perf.ring",
    .claim = "records wrap whole, and a full, paused, overwritten or shared ring accounts for each",
    .needs = NEEDS_PERF,
    .depends = {"perf.mmap"},
    .run = run_ring,
};
