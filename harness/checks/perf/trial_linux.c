#include "harness/checks/perf/trial.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "harness/checks/perf/event.h"
#include "harness/checks/perf/settings.h"
#include "harness/host/cpus.h"
#include "harness/host/kernel_file.h"
#include "harness/measure/full_group.h"

#define MAX_TRIALS 5
#define MAX_UNIT_GROWTH 16
/* A unit of the PMU's, as a period, needs half of this. */
#define USUAL_MAX_SAMPLE_RATE 100000
/* No rule that takes counters for granted uses more. */
#define COUNTERS_USED 3

enum outcome {
    HELD,
    BROKEN,
    BROKEN_BY_NOISE_OR_DEFECT,
    VOID,
    SKIPPED,
};

struct owned {
    struct owned *older;
    void (*release)(void *memory);
    max_align_t memory[];
};

void *trial_own(struct trial *trial, size_t size, void (*release)(void *memory))
{
    struct owned *owned = xcalloc(1, sizeof(*owned) + size);

    owned->older = trial->owned;
    owned->release = release;
    trial->owned = owned;
    return owned->memory;
}

static void close_fd(void *fd)
{
    close(*(int *)fd);
}

int trial_own_fd(struct trial *trial, int fd, const char *what)
{
    if (fd < 0)
        trial_skip(trial, "cannot open %s: %s", what, strerror(errno));
    return *(int *)trial_own(trial, sizeof(fd), close_fd) = fd;
}

static _Noreturn void end_trial(struct trial *trial, enum outcome outcome, const char *format,
                                va_list arguments)
{
    int length = trial->setting ? snprintf(trial->detail, 128, "%.120s: ", trial->setting) : 0;

    vsnprintf(trial->detail + length, sizeof(trial->detail) - length, format, arguments);
    longjmp(trial->end, outcome);
}

#define END_TRIAL(trial, outcome, format)                                                          \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        end_trial(trial, outcome, format, arguments);                                              \
    } while (0)

void trial_skip(struct trial *trial, const char *format, ...)
{
    END_TRIAL(trial, SKIPPED, format);
}

void trial_void(struct trial *trial, const char *format, ...)
{
    END_TRIAL(trial, VOID, format);
}

void trial_break(struct trial *trial, const char *format, ...)
{
    END_TRIAL(trial, BROKEN, format);
}

/* If it does not hold, notes the figures. */
static bool holds(struct trial *trial, int64_t measured, int64_t min, int64_t max)
{
    trial->expectations++;
    if (measured >= min && measured <= max)
        return true;
    trial->finding = (struct finding){
        .unit = "",
        .expected = min,
        .expected_max = max == INT64_MAX ? min : max,
        .measured = measured,
    };
    return false;
}

void expect_between(struct trial *trial, int64_t measured, int64_t min, int64_t max,
                    const char *format, ...)
{
    if (!holds(trial, measured, min, max))
        END_TRIAL(trial, BROKEN, format);
}

void expect_equal(struct trial *trial, int64_t measured, int64_t expected, const char *format, ...)
{
    if (!holds(trial, measured, expected, expected))
        END_TRIAL(trial, BROKEN, format);
}

void expect_usually(struct trial *trial, int64_t measured, int64_t min, int64_t max,
                    const char *format, ...)
{
    if (!holds(trial, measured, min, max))
        END_TRIAL(trial, BROKEN_BY_NOISE_OR_DEFECT, format);
}

void expect_work(struct trial *trial, int64_t measured, int64_t units, const char *format, ...)
{
    int64_t caused = units * trial->kind.unit;

    if (holds(trial, measured, caused, caused + kind_strays(&trial->kind)))
        return;
    trial->finding.unit = "events";
    END_TRIAL(trial, measured < caused ? BROKEN : BROKEN_BY_NOISE_OR_DEFECT, format);
}

static const char *describe_errno(int error)
{
    return error == ANY_ERROR ? "an error" : error ? strerror(error) : "success";
}

void expect_errno(struct trial *trial, long result, int error, const char *what)
{
    int given = result < 0 ? errno : 0;

    expect(trial, error == ANY_ERROR ? given != 0 : given == error,
           "%s: expected '%s', and got '%s'", what, describe_errno(error), describe_errno(given));
}

void work(const struct trial *trial, int64_t units)
{
    trial->kind.cause(units * trial->kind.unit);
}

void half_work(const struct trial *trial)
{
    trial->kind.cause(trial->kind.unit / 2);
}

int other_cpu(struct trial *trial)
{
    const cpu_set_t *cpus = cpus_like_this_one();
    int later = next_cpu(cpus, trial->cpu);

    if (CPU_COUNT(cpus) < 2)
        trial_skip(trial, "needs a second CPU");
    return later >= 0 ? later : next_cpu(cpus, -1);
}

void move_to(struct trial *trial, int cpu)
{
    if (!pin_to_cpu(cpu))
        trial_skip(trial, "cannot run on CPU %d: %s", cpu, strerror(errno));
}

static enum outcome run_to_end(struct trial *trial, const struct rule *rule)
{
    switch (setjmp(trial->end)) {
    case HELD:
        rule->run(trial);
        return HELD;
    case BROKEN:
        return BROKEN;
    case BROKEN_BY_NOISE_OR_DEFECT:
        return BROKEN_BY_NOISE_OR_DEFECT;
    case VOID:
        return VOID;
    default:
        return SKIPPED;
    }
}

/* On a machine of our own, only the watchdog can hold one. */
static bool others_may_hold_counters(const struct trial *trial)
{
    return trial->context->pmu->counters <= COUNTERS_USED || !machine_is_ours();
}

/* Looks for a cause outside the rule, and if there is one, makes it the trial's detail. */
static bool pmu_was_withheld(struct trial *trial, const struct rule *rule)
{
    int rate = kernel_file_number(SYSCTL("event_max_sample_rate"), USUAL_MAX_SAMPLE_RATE);

    if (trial->kind.bit != PMU_KIND)
        return false;
    if (rule->kinds & SAMPLED && rate < USUAL_MAX_SAMPLE_RATE / trial->growth)
        snprintf(trial->detail, sizeof(trial->detail),
                 "the kernel throttles at %d samples a second", rate);
    else if (others_may_hold_counters(trial) && free_counters(&trial->kind) < COUNTERS_USED)
        snprintf(trial->detail, sizeof(trial->detail), "other events leave fewer than %d counters",
                 COUNTERS_USED);
    else if (!(rule->kinds & ~(PMU_KIND | SAMPLED)) &&
             host_holds_a_counter(trial->context, trial->context->subjects))
        snprintf(trial->detail, sizeof(trial->detail),
                 "the host holds a counter; see program.groups");
    else
        return false;
    return true;
}

static enum outcome run_trial(struct trial *trial, const struct rule *rule)
{
    enum outcome outcome = run_to_end(trial, rule);

    while (trial->owned) {
        struct owned *owned = trial->owned;

        trial->owned = owned->older;
        if (owned->release)
            owned->release(owned->memory);
        free(owned);
    }
    if (sched_getcpu() != trial->cpu)
        pin_to_cpu(trial->cpu);
    if (outcome == HELD || outcome == SKIPPED || trial->conclusive)
        return outcome;
    return pmu_was_withheld(trial, rule) ? VOID : outcome;
}

static bool may_skid_past_unit(const struct check_context *context, const struct rule *rule,
                               const struct event_kind *kind)
{
    return kind->bit == PMU_KIND && rule->kinds & SAMPLED &&
           pmu_quirk(context->pmu, QUIRK_LONG_SKID, QUANTITY_INSTRUCTIONS);
}

/*
 * A firm expectation fails when it has broken twice, or once where nothing else can have broken it.
 * Any other fails when no trial holds. Leaves the trial that decided in *decisive. VOID stands for
 * too much noise to decide.
 */
static enum outcome judge(struct check_context *context, const struct rule *rule,
                          struct event_kind kind, void *argument, struct trial *decisive)
{
    int growth = 1;
    int counts[SKIPPED] = {0};

    for (int i = 0; i < MAX_TRIALS; i++) {
        struct trial trial = {.context = context,
                              .kind = kind,
                              .cpu = sched_getcpu(),
                              .argument = argument,
                              .growth = growth};

        trial.kind.unit *= growth;

        enum outcome outcome = run_trial(&trial, rule);

        if (outcome == BROKEN || !counts[BROKEN])
            *decisive = trial;
        if (outcome == SKIPPED)
            return counts[BROKEN] ? VOID : SKIPPED;
        counts[outcome]++;
        if (counts[BROKEN] && (counts[BROKEN] > 1 || trial.conclusive || machine_is_exact()))
            return BROKEN;
        if (outcome == HELD && !counts[BROKEN])
            return HELD;
        if (outcome == VOID || may_skid_past_unit(context, rule, &kind))
            growth = MIN(4 * growth, MAX_UNIT_GROWTH);
    }
    return counts[BROKEN_BY_NOISE_OR_DEFECT] + counts[BROKEN] == MAX_TRIALS ? BROKEN : VOID;
}

bool fails_on_its_own(const struct trial *trial, void (*run)(struct trial *trial), void *argument,
                      struct trial *result)
{
    enum outcome outcome = judge(trial->context, &(struct rule){.run = run, .kinds = SAMPLED},
                                 trial->kind, argument, result);

    result->expectations = outcome == HELD ? result->expectations : 0;
    return outcome == BROKEN;
}

static const char *unmet_need(need_set unmet)
{
    if (unmet & NEEDS_SYSTEM_WIDE)
        return "needs root, or kernel.perf_event_paranoid at 0 or less";
    return "needs root, or kernel.perf_event_paranoid at 1 or less";
}

static void run_rule(struct check_context *context, const struct diagnosis *diagnosis,
                     const struct rule *rule, const struct kind_list *kinds)
{
    AUTO_BUFFER held = {0};
    int64_t expectations = 0;

    for (const struct event_kind *kind = kinds->items; kind < kinds->items + kinds->count; kind++) {
        if (!(kind->bit & rule->kinds))
            continue;

        AUTO_FREE char *part = rule->kinds == kind->bit
                                   ? xstrdup(rule->name)
                                   : xasprintf("%s/%s", rule->name, kind->name);
        const struct check *cause = kind_failed_dependency(context, kind, rule->kinds & SAMPLED);
        struct trial trial;

        if (cause) {
            if (rule->kinds == kind->bit || rule->kinds == (kind->bit | SAMPLED))
                report_skip(context, rule->name, "depends on %s, which failed", cause->name);
            continue;
        }

        enum outcome outcome = judge(context, rule, *kind, NULL, &trial);
        const char *name = kind->bit == NO_KIND ? "" : kind->name;
        trial.finding.subject = outcome == BROKEN ? rule->name : part;
        if (outcome == BROKEN) {
            report_fail(context, &trial.finding, rule->diagnosis ?: diagnosis, "%s%s%s", name,
                        *name ? ": " : "", trial.detail);
            return;
        }
        if (outcome == SKIPPED)
            report_skip(context, part, "%s", trial.detail);
        else if (outcome == VOID)
            report_noise(context, &trial.finding, "%s", trial.detail);
        else if (*name)
            buffer_printf(&held, "%s %s", held.length ? "," : " on", name);
        expectations += outcome == HELD ? trial.expectations : 0;
    }
    if (expectations)
        report_pass(context, &(struct finding){.subject = rule->name}, "%ld expectations held%s",
                    expectations, buffer_text(&held));
}

void run_rules(struct check_context *context, const struct diagnosis *diagnosis,
               const struct rule *rules)
{
    CLEANUP(kinds_release) struct kind_list kinds = kinds_find(context);

    if (context->check->alone)
        kinds_release(&kinds);
    for (const struct rule *rule = rules; rule->name; rule++) {
        need_set unmet = rule->needs & ~context->offers;

        if (!unmet)
            run_rule(context, diagnosis, rule, &kinds);
        else if (!(unmet & ~(NEEDS_KERNEL | NEEDS_SYSTEM_WIDE)))
            report_skip(context, rule->name, "%s", unmet_need(unmet));
    }
}
