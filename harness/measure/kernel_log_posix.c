#include "harness/measure/kernel_log.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "harness/host/kernel_file.h"

#define TAINT_PATH "/proc/sys/kernel/tainted"
/* A machine check, a bad page, an oops, a warning and a soft lock-up. */
#define TAINT_OF_DEFECTS (1 << 4 | 1 << 5 | 1 << 7 | 1 << 9 | 1 << 14)
/* A log that is being flooded must not hold up the run. */
#define MAX_MESSAGES 10000
#define END_OF_BOOT " as init process"

static const char *const warnings[] = {
    "WARNING:",       "BUG:", "Oops", "general protection fault", "unchecked MSR access",
    "detected stall", "BUG ", /* the slab allocator's, before the name of a cache */
};
/* These need no sign that they are ours. */
static const char *const pmu_warnings[] = {
    "NMI received for unknown reason",
    "perfevents: irq loop stuck",
    "Can't find PMC that caused IRQ",
    "has corrupted hw-PMU resources",
};
/* In a warning's source line, its backtrace or the name of its task. */
static const char *const signs[] = {"/events/", "perf_", "_pmu_", "hw_breakpoint", "pmucheck"};

struct kernel_log kernel_log_open(void)
{
    struct kernel_log log = {open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC), TAINT_PATH,
                             kernel_file_number(TAINT_PATH, 0)};

    if (log.fd >= 0)
        lseek(log.fd, 0, SEEK_END);
    return log;
}

void kernel_log_close(struct kernel_log *log)
{
    if (log->fd >= 0)
        close(log->fd);
}

static bool holds_any(const char *text, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strstr(text, parts[i]))
            return true;
    }
    return false;
}

/* Each read gives one message: fields, a semicolon, a line of text, and perhaps more lines. */
static const char *next_message(int fd, char *buffer, size_t size)
{
    ssize_t length = read(fd, buffer, size - 1);

    /* Unread messages were overwritten. */
    if (length < 0 && errno == EPIPE)
        return "";
    if (length <= 0)
        return NULL;
    buffer[length] = '\0';
    buffer[strcspn(buffer, "\n")] = '\0';

    const char *semicolon = strchr(buffer, ';');
    return semicolon ? semicolon + 1 : "";
}

/* A frame, or the line that names the task. A question mark is for a stale address. */
static bool is_in_backtrace(const char *text)
{
    return (strstr(text, "+0x") && !strstr(text, " ? ")) || strstr(text, " Comm: ");
}

/* Stops at a message that holds `last`, if there is one. Returns whether it did. */
static bool judge_messages(int fd, struct check_context *context, const struct finding *finding,
                           const char *last)
{
    char buffer[8192], warning[256] = "";
    const char *text = NULL;
    bool is_ours = false;

    for (int i = 0; i < MAX_MESSAGES && (text = next_message(fd, buffer, sizeof(buffer))); i++) {
        bool about_pmu = holds_any(text, pmu_warnings, ARRAY_SIZE(pmu_warnings));

        if (last && strstr(text, last))
            break;
        if (is_ours || strstr(text, "Modules linked in"))
            continue;
        bool begins = about_pmu || holds_any(text, warnings, ARRAY_SIZE(warnings));
        if (begins)
            snprintf(warning, sizeof(warning), "%s", text);
        else if (strstr(text, "---[ end trace") || strstr(text, "</TASK>"))
            *warning = '\0';
        is_ours = about_pmu || (*warning && (begins || is_in_backtrace(text)) &&
                                holds_any(text, signs, ARRAY_SIZE(signs)));
    }
    if (is_ours)
        report_fail(context, finding, &kernel_warning, "%s", warning);
    return text && last && strstr(text, last);
}

void kernel_log_judge(struct kernel_log *log, struct check_context *context)
{
    struct finding finding = {.subject = "kernel-log"};

    if (log->fd >= 0) {
        judge_messages(log->fd, context, &finding, NULL);
        return;
    }

    int taint = kernel_file_number(log->taint_path, log->taint);
    if (taint & ~log->taint & TAINT_OF_DEFECTS)
        report_fail(context, &finding, &kernel_warning,
                    "kernel.tainted went from %d to %d; the log needs root", log->taint, taint);
    log->taint = taint;
}

void kernel_log_judge_boot(struct kernel_log *log, struct check_context *context)
{
    struct finding finding = {.subject = "kernel-log"};
    char buffer[8192] = "";

    if (log->fd < 0) {
        report_skip(context, finding.subject, "the kernel's log needs root");
        return;
    }
    lseek(log->fd, 0, SEEK_SET);
    /* The second field is the message's number. */
    if (!next_message(log->fd, buffer, sizeof(buffer)) ||
        strncmp(buffer + strcspn(buffer, ","), ",0,", 3) != 0)
        report_skip(context, finding.subject, "the log no longer holds the boot");
    else if (!judge_messages(log->fd, context, &finding, END_OF_BOOT) && !context->failed)
        report_skip(context, finding.subject, "the log does not show where the boot ended");
    else if (!context->failed)
        report_pass(context, &finding, "up to the start of init");
}
