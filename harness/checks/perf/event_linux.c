#include "harness/checks/perf/event.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness/counter/perf_attr.h"

static int call_open(struct perf_event_attr *attr, pid_t task, int cpu, int leader,
                     unsigned long flags)
{
    return (int)syscall(SYS_perf_event_open, attr, task, cpu, leader, flags);
}

static int call_ioctl(int fd, unsigned long request, unsigned long argument)
{
    return ioctl(fd, request, argument);
}

static void *call_map(int fd, size_t length, int protection, int flags, off_t offset)
{
    return mmap(NULL, length, protection, flags, fd, offset);
}

struct perf_calls perf_calls = {call_open, call_ioctl, read, call_map};

void close_event(struct perf_event *event)
{
    perf_ring_unmap(&event->ring);
    if (event->fd >= 0)
        close(event->fd);
    event->fd = -1;
    event->trial->watched_words &= ~event->word_bit;
    event->word_bit = 0;
}

static void release_event(void *event)
{
    close_event(event);
}

struct perf_event *try_open(struct trial *trial, struct perf_event_attr attr, struct target target,
                            const struct perf_event *leader)
{
    unsigned word = __builtin_ctz(~trial->watched_words) % WATCHED_WORDS;
    bool takes_word = attr.type == PERF_TYPE_BREAKPOINT && !attr.bp_addr;

    if (takes_word)
        attr.bp_addr = (uintptr_t)watched_word(word);

    struct perf_event_attr passed = attr;
    int fd =
        perf_calls.open(&passed, target.task, target.cpu, leader ? leader->fd : -1, target.flags);
    if (fd < 0)
        return NULL;

    struct perf_event *event = trial_own(trial, sizeof(*event), release_event);
    *event = (struct perf_event){trial, fd, .attr = attr, .target = target};
    event->word_bit = takes_word ? 1U << word : 0;
    trial->watched_words |= event->word_bit;
    control(event, PERF_EVENT_IOC_ID, (uintptr_t)&event->id);
    return event;
}

static void skip_if_withheld(struct trial *trial, const char *call)
{
    int error = errno;

    if (could_be_withheld(error))
        trial_skip(trial, "%s refused it: %s", call, strerror(error));
    errno = error;
}

struct perf_event *must_open(struct trial *trial, struct perf_event_attr attr, struct target target,
                             const struct perf_event *leader)
{
    struct perf_event *event = try_open(trial, attr, target, leader);

    if (event)
        return event;
    skip_if_withheld(trial, "perf_event_open");
    trial_break(trial, "perf_event_open refused a valid %s: %s", leader ? "member" : "event",
                strerror(errno));
}

struct perf_event *open_on(struct trial *trial, struct perf_event_attr attr, struct target target)
{
    return must_open(trial, attr, target, NULL);
}

struct perf_event *open_event(struct trial *trial, struct perf_event_attr attr)
{
    return open_on(trial, attr, on_task(0));
}

struct perf_event *open_member(const struct perf_event *leader, struct perf_event_attr attr)
{
    attr.disabled = false;
    return must_open(leader->trial, attr, leader->target, leader);
}

struct perf_event *try_member(const struct perf_event *leader, struct perf_event_attr attr)
{
    attr.disabled = false;
    return try_open(leader->trial, attr, leader->target, leader);
}

void expect_open(struct trial *trial, struct perf_event_attr attr, struct target target,
                 const struct perf_event *leader, int error, const char *what)
{
    struct perf_event *event = try_open(trial, attr, target, leader);

    if (!event && errno != error && error != ANY_ERROR)
        skip_if_withheld(trial, "perf_event_open");
    expect_errno(trial, event ? 0 : -1, error, what);
    if (event)
        close_event(event);
}

int try_ioctl(const struct perf_event *event, unsigned long request, unsigned long argument)
{
    return perf_calls.ioctl(event->fd, request, argument);
}

void control(const struct perf_event *event, unsigned long request, unsigned long argument)
{
    if (try_ioctl(event, request, argument) < 0)
        trial_break(event->trial, "the valid ioctl %#lx failed: %s", request, strerror(errno));
}

void enable(const struct perf_event *event)
{
    control(event, PERF_EVENT_IOC_ENABLE, 0);
}

void disable(const struct perf_event *event)
{
    control(event, PERF_EVENT_IOC_DISABLE, 0);
}

void set_period(const struct perf_event *event, uint64_t period)
{
    control(event, PERF_EVENT_IOC_PERIOD, (uintptr_t)&period);
}

void count_work(const struct perf_event *event, int64_t units)
{
    enable(event);
    work(event->trial, units);
    disable(event);
}

size_t parse_reading(uint64_t format, const uint64_t *words, size_t count, struct reading *reading)
{
    bool grouped = format & PERF_FORMAT_GROUP;
    size_t shared = grouped + __builtin_popcountll(format & FORMAT_TIMES);
    size_t each = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));
    const uint64_t *word = words + 1;

    if (!count || (grouped && (words[0] < 1 || words[0] > GROUP_LIMIT)))
        return 0;
    reading->members = grouped ? (int64_t)words[0] : 1;
    if (shared + each * reading->members > count)
        return 0;
    reading->enabled = format & PERF_FORMAT_TOTAL_TIME_ENABLED ? *word++ : 0;
    reading->running = format & PERF_FORMAT_TOTAL_TIME_RUNNING ? *word++ : 0;
    for (int64_t i = 0; i < reading->members; i++) {
        reading->counts[i] = grouped ? *word++ : words[0];
        reading->ids[i] = format & PERF_FORMAT_ID ? *word++ : 0;
        reading->lost[i] = format & FORMAT_LOST ? *word++ : 0;
    }
    return word - words;
}

struct reading read_event(const struct perf_event *event)
{
    uint64_t words[3 + 3 * GROUP_LIMIT];
    struct reading reading = {0};
    ssize_t length = perf_calls.read(event->fd, words, sizeof(words));

    if (length <= 0)
        trial_break(event->trial, "read failed: %s", length ? strerror(errno) : "end of file");

    size_t used = parse_reading(event->attr.read_format, words, length / 8, &reading);
    if ((size_t)length != 8 * used)
        trial_break(event->trial, "the %zd bytes that read gave do not fit read_format %#lx",
                    length, (long)event->attr.read_format);
    return reading;
}

int64_t read_count(const struct perf_event *event)
{
    return read_event(event).counts[0];
}

void map_ring_as(struct perf_event *event, size_t pages, int protection)
{
    size_t page_bytes = getpagesize();
    size_t length = (pages + 1) * page_bytes;
    unsigned char *memory = perf_calls.map(event->fd, length, protection, MAP_SHARED, 0);

    if (memory == MAP_FAILED) {
        skip_if_withheld(event->trial, "mmap");
        trial_break(event->trial, "a ring of %zu pages cannot be mapped: %s", pages,
                    strerror(errno));
    }
    event->ring = (struct perf_ring){
        .page = (void *)memory,
        .mapped_bytes = length,
        .data = memory + page_bytes,
        .data_bytes = pages * page_bytes,
    };
    for (size_t offset = 0; offset < length; offset += page_bytes)
        (void)*(volatile unsigned char *)(memory + offset);
    if (protection & PROT_WRITE)
        event->ring.page->data_tail = 0;
}

void map_ring(struct perf_event *event, size_t pages)
{
    map_ring_as(event, pages, PROT_READ | PROT_WRITE);
}

struct perf_event_attr generic_attr(const struct trial *trial, uint32_t type, uint64_t config)
{
    struct perf_event_attr attr = trial->kind.attr;

    /* A hybrid's core type is named in the upper half. */
    attr.config = config | (attr.type == PERF_TYPE_RAW ? 0 : (uint64_t)attr.type << 32);
    attr.type = type;
    return attr;
}

/* A member that joins a running group gets its counter at once, or stops the whole group. */
int free_counters(const struct event_kind *kind)
{
    struct perf_event_attr attr = kind->attr;
    int fds[GROUP_LIMIT];
    int opened = 0, running = 0;

    attr.disabled = false;
    while (opened == running && opened < GROUP_LIMIT) {
        uint64_t count_and_times[3];

        fds[opened] = perf_attr_open(&attr, 0, -1, opened ? fds[0] : -1);
        if (fds[opened] < 0)
            break;
        running += read(fds[opened++], count_and_times, sizeof(count_and_times)) > 0 &&
                   count_and_times[2] > 0;
    }
    while (opened)
        close(fds[--opened]);
    return running;
}

static int64_t ns_of(struct timespec time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

int64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return ns_of(now);
}

void burn(int64_t ns)
{
    int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;

    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
        sled_workload.run(20, NULL);
}

void sleep_ns(int64_t ns)
{
    struct timespec left = {ns / 1000000000, ns % 1000000000};

    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

int64_t tick_ns(void)
{
    struct timespec tick = {0};

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return ns_of(tick);
}
