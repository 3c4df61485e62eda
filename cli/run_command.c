#include "base/clock.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/progress.h"
#include "base/words.h"
#include "cli/publish.h"
#include "harness/checks/count/expectations.h"
#include "harness/checks/profiler/profiler.h"
#include "harness/host/cpus.h"
#include "harness/host/host.h"
#include "harness/result/collector.h"
#include "harness/run/bug_report.h"
#include "harness/run/session.h"

/* Each of these options meets a need of some checks. */
static const struct need_option {
    const char *name;
    need_set need;
    const char *glob; /* the checks that it asks for; NULL if it only allows some */
    bool is_job;      /* without globs, only those checks run */
} need_options[] = {
    {"all-events", NEEDS_ALL_EVENTS, "count.all-events", false},
    {"expect", NEEDS_EXPECTATIONS, "count.expected", false},
    {"migrate", NEEDS_MIGRATION, "migrate.*", true},
    {"profiler", NEEDS_PROFILER, "profiler.*", true},
    {"kvm", NEEDS_KVM, "kvm.*", true},
    {"stress", NEEDS_STRESS, NULL, false},
    {"thorough", NEEDS_THOROUGH, NULL, false},
};

/* Where the result stream goes. */
struct reception {
    struct collector collector;
    struct error *error;
    struct publisher *publisher; /* NULL with --stream */
    double deadline;             /* of --duration; 0 without it */
    bool enough;
    size_t failing;                /* after the last round */
    struct bug_report *bug_report; /* or NULL */
};

static void take_stream(void *context, const char *bytes, size_t length)
{
    struct reception *reception = context;

    error_keep_first(&reception->error, collector_feed(&reception->collector, bytes, length));
    if (reception->bug_report)
        bug_report_follow(reception->bug_report, reception->collector.last_check);
    if (reception->publisher)
        return;
    fwrite(bytes, 1, length, stdout);
    if (length && bytes[length - 1] == '\n')
        fflush(stdout);
}

static void show_progress(const struct reception *reception)
{
    const struct collector *collector = &reception->collector;
    AUTO_BUFFER line = {0};

    if (collector->rounds)
        buffer_printf(&line, "round %zu, %zu failing so far: ", collector->rounds + 1,
                      reception->failing);
    if (collector->check)
        progress_show("%s%s", buffer_text(&line), collector->check);
}

static void follow(void *context, const struct run *run, const char *type)
{
    struct reception *reception = context;

    if (strcmp(type, "round") == 0) {
        reception->enough = reception->deadline && monotonic_seconds() >= reception->deadline;
        reception->failing = run_tally(run).of[VERDICT_FAIL];
    }
    if (!reception->publisher)
        return;
    progress_clear();
    publisher_follow(reception->publisher, run);
    show_progress(reception);
}

static need_set needs_met_by_options(const struct arguments *arguments)
{
    need_set needs = 0;

    for (size_t i = 0; i < ARRAY_SIZE(need_options); i++)
        needs |= argument_given(arguments, need_options[i].name) ? need_options[i].need : 0;
    return needs;
}

static bool has_check_without_pmu(need_set need)
{
    FOR_EACH_CHECK (check) {
        if (check->needs & need && !(check->needs & NEEDS_PMU))
            return true;
    }
    return false;
}

/* A run that ignored one of these would pass without having tested what was asked. */
static struct error *check_options_are_used(const struct arguments *arguments,
                                            const struct session *session)
{
    static const struct command_option publishing[] = {PUBLISH_OPTIONS};
    bool tests_pmu = strcmp(session->source, "auto") == 0 || strcmp(session->source, "pmu") == 0;

    for (size_t i = 0; i < ARRAY_SIZE(need_options); i++) {
        const struct need_option *option = &need_options[i];

        if (!option->glob || !argument_given(arguments, option->name))
            continue;
        TRY(argument_once(arguments, option->name));
        if (!tests_pmu && !has_check_without_pmu(option->need))
            return error_new("--%s would go unused: its checks need a PMU, and the source is %s",
                             option->name, session->source);
    }
    for (size_t i = 0; argument_given(arguments, "stream") && i < ARRAY_SIZE(publishing); i++) {
        if (publishing[i].value && argument_given(arguments, publishing[i].name))
            return error_new("--%s would go unused with --stream; pipe the stream into "
                             "'pmucheck report -', and give it to that",
                             publishing[i].name);
    }
    return argument_once(arguments, "events");
}

static bool chooses_check_with(const struct words *globs, need_set need)
{
    FOR_EACH_CHECK (check) {
        for (size_t i = 0; check->needs & need && i < globs->count; i++) {
            if (glob_matches_check(globs->items[i], check))
                return true;
        }
    }
    return false;
}

/* Globs must not leave out every check that an option asks for. */
static void add_checks_of_options(const struct arguments *arguments, struct words *globs)
{
    for (int jobs = 1; jobs >= 0; jobs--) {
        for (size_t i = 0; i < ARRAY_SIZE(need_options); i++) {
            const struct need_option *option = &need_options[i];

            if (option->glob && option->is_job == jobs && (jobs || globs->count) &&
                argument_given(arguments, option->name) && !chooses_check_with(globs, option->need))
                words_add(globs, option->glob);
        }
    }
}

/* The suite points into `globs`. */
static struct error *choose_checks(const struct arguments *arguments, struct words *globs,
                                   struct suite *suite)
{
    for (size_t i = 0; i < arguments->operands.count; i++) {
        const char *glob = words_add(globs, arguments->operands.items[i]);

        if (!glob_names_a_check(glob))
            return error_new("no check matches '%s'; see 'pmucheck list checks'", glob);
    }
    add_checks_of_options(arguments, globs);
    suite->globs = (const char *const *)globs->items;
    suite->glob_count = globs->count;
    suite->after = argument_text(arguments, "after", NULL);
    if (suite->after && !check_find(suite->after))
        return error_new("--after: there is no check '%s'", suite->after);
    suite_note_failures(suite, argument_text(arguments, "failed", ""));
    return NULL;
}

static struct error *read_expectations(const char *path, struct expectation_list *list)
{
    const struct host *host = host_get();
    const struct pmu *pmus[CORE_TYPE_COUNT];

    for (size_t i = 0; i < host->core_count; i++)
        pmus[i] = &host->cores[i].pmu;
    return path ? expectations_read(path, pmus, host->has_pmu ? host->core_count : 0, list) : NULL;
}

/* A profiler can be judged in full on the CPU clock, so that job does not need a PMU. */
static struct error *choose_source(const struct arguments *arguments, struct session *session)
{
    const struct profiler *profiler = NULL;

    if (session->context.profiler)
        TRY(profiler_find(session->context.profiler, &profiler));
    session->source =
        argument_text(arguments, "source", profiler && !host_get()->has_pmu ? "software" : "auto");
    return NULL;
}

/* The command that runs one check again as it ran now. */
static char *repeat_command(const struct arguments *arguments)
{
    static const char *const kept[] = {"source",   "events", "expect",   "all-events",
                                       "profiler", "cpus",   "thorough", "stress",
                                       "strict",   "repeat", "kvm",      "duration"};
    struct buffer command = {0};

    buffer_puts(&command, "pmucheck run");
    for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
        const char *value = argument_text(arguments, kept[i], NULL);

        if (argument_given(arguments, kept[i]))
            buffer_printf(&command, " --%s%s", kept[i], value ? " " : "");
        if (value)
            escape_shell(&command, value);
    }
    return buffer_take(&command);
}

static struct error *collect(struct session *session, const struct arguments *arguments,
                             struct publisher *publisher, double duration, int *exit_code)
{
    AUTO_FREE char *repeat = repeat_command(arguments);
    struct reception reception = {.publisher = publisher,
                                  .deadline = duration ? monotonic_seconds() + duration : 0};
    struct collector *collector = &reception.collector;
    const char *bug_path = argument_text(arguments, "bug-report", NULL);
    AUTO_BUG_REPORT bug_report = {0};

    if (bug_path) {
        TRY(output_check(bug_path));
        TRY(bug_report_open(&bug_report));
        reception.bug_report = &bug_report;
        session->wrap_backend = reading_log_wrap;
        session->wrap_context = &bug_report.log;
    }
    collector_init(collector);
    collector->repeat = repeat;
    collector->is_live = true;
    collector->listener = (struct collector_listener){.on_line = follow, .context = &reception};
    session->context.sink = (struct stream_sink){take_stream, &reception};
    session->suite.enough = &reception.enough;

    struct error *error = session_run(session);
    struct run *run = collector_finish(collector);
    collector_free(collector);
    progress_clear();
    error_keep_first(&error, reception.error);
    if (error)
        run_set_error(run, error->message);
    else if (bug_path)
        error = bug_report_write(&bug_report, run, bug_path);
    if (publisher && run_started(run)) {
        publisher_add(publisher, run);
        error_keep_first(&error, publisher_finish(publisher, exit_code));
        return error;
    }
    *exit_code = outcome_of(&(struct run_list){&run, 1, 1}, &(struct comparison_list){0}).exit_code;
    run_free(run);
    return error;
}

static struct error *run_checks(const struct arguments *arguments, int *exit_code)
{
    CLEANUP(expectations_free) struct expectation_list expectations = {0};
    AUTO_PUBLISHER publisher = NULL;
    AUTO_WORDS globs = {0};
    /* Linux gives many warnings only once, and so perhaps for the probe's first event. */
    AUTO_KERNEL_LOG log = kernel_log_open();
    double duration = 0;
    cpu_set_t cpus;
    struct session session = {
        .context = {.offers = needs_met_by_options(arguments),
                    .strict = argument_given(arguments, "strict"),
                    .profiler = argument_text(arguments, "profiler", NULL)},
        .suite.rounds = 1,
        .log = &log,
    };

    TRY(choose_checks(arguments, &globs, &session.suite));
    TRY(argument_duration(arguments, "duration", &duration));
    if (duration)
        session.suite.rounds = MAX_ROUNDS;
    TRY(argument_number(arguments, "repeat", 1, MAX_ROUNDS, &session.suite.rounds));
    if (argument_given(arguments, "cpus")) {
        TRY(error_wrap(parse_cpu_list(argument_text(arguments, "cpus", ""), &cpus), "--cpus"));
        session.cpus = &cpus;
    }
    TRY(host_use_events(argument_text(arguments, "events", NULL)));
    TRY(choose_source(arguments, &session));
    TRY(check_options_are_used(arguments, &session));
    TRY(read_expectations(argument_text(arguments, "expect", NULL), &expectations));
    session.context.expectations = expectations.items;
    session.context.expectation_count = expectations.count;

    if (!argument_given(arguments, "stream")) {
        TRY(publisher_open(arguments, &publisher));
        TRY(publisher_expect(publisher, host_get()->hostname));
        if (session.suite.rounds > 1)
            publisher_expect_rounds(publisher);
    }
    return collect(&session, arguments, publisher, duration, exit_code);
}

const struct command run_command = {
    .name = "run",
    .summary = "validate this machine's counters and sampled stacks",
    .usage = "[GLOB...]",
    .description = "Runs code whose true counts and stacks are known, and names what the machine\n"
                   "gets wrong. GLOBs choose checks, such as 'overflow.*'; see 'list checks'.\n\n"
                   "With no PMU it says why, runs what hardware breakpoints and software events\n"
                   "allow, and exits 4.",
    .options =
        (const struct command_option[]){
            {"source", 0, "pmu|breakpoint|software", "test only this kind of event"},
            {"events", 0, "PATH", "use a vendor's JSON event list"},
            {"expect", 0, "FILE", "also test lines of EVENT WORKLOAD COUNT TOLERANCE"},
            {"all-events", 0, NULL, "also open every event of the table; 'qualify' judges them"},
            {"profiler", 0, "perf|pmcstat", "judge what that profiler records, instead"},
            {"kvm", 0, NULL, "judge the PMU that this machine's KVM gives guests, instead"},
            {"thorough", 0, NULL, "run longer, and count past 2^32"},
            {"stress", 0, NULL, "allow an interrupt storm, and brief changes to kernel settings"},
            {"strict", 0, NULL, "make quirks fail"},
            {"repeat", 0, "N", "run everything N times"},
            {"duration", 0, "TIME", "run everything again and again for this long, such as 10m"},
            {"cpus", 0, "LIST", "run everything on each of these CPUs, such as 0,2-5"},
            {"bug-report", 0, "FILE",
             "also write the probe and every raw reading, with no host name"},
            PUBLISH_OPTIONS,
            {"stream", 0, NULL, "print results as raw lines, which 'report' reads"},
            {"after", 0, "CHECK", "go on after this check, as following a crash"},
            {"failed", 0, "CHECKS", "with --after: those that had failed, such as a,b"},
            {"migrate", 0, NULL, "ask to be migrated in mid-workload; 'vm --migrate' sets this"},
            {0},
        },
    .run = run_checks,
};
