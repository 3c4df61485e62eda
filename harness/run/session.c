#include "harness/run/session.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/signals.h"
#include "harness/counter/system_backend.h"
#include "harness/host/cpus.h"
#include "harness/host/host.h"
#include "harness/run/isolate.h"

static void add_subject(struct check_context *context, struct subject subject, need_set need)
{
    struct counter_setup setup = setup_of(&subject.what, 0);
    AUTO_GROUP group = open_quietly(context, &setup);

    if (!group)
        return;
    subject.per_iteration = 1;
    context->subjects[context->subject_count++] = subject;
    context->offers |= need | NEEDS_SUBJECT;
}

void context_use_breakpoints(struct check_context *context)
{
    struct subject execution = {
        .name = "execute-breakpoint",
        .what = {.kind = EVENT_SPEC_EXECUTION, .address = (uintptr_t)loop_workload.run},
        .workload = &loop_workload,
    };
    struct subject write = {
        .name = "write-breakpoint",
        .what = {.kind = EVENT_SPEC_WRITE,
                 .address = (uintptr_t)workload_prepare(&memory_workload, 1)},
        .workload = &memory_workload,
    };

    add_subject(context, execution, NEEDS_BREAKPOINTS);
    add_subject(context, write, NEEDS_BREAKPOINTS);
}

void context_use_software(struct check_context *context)
{
    struct subject faults = {
        .name = "page-faults",
        .what = {.kind = EVENT_SPEC_PAGE_FAULTS},
        .workload = &faults_workload,
    };

    add_subject(context, faults, NEEDS_SOFTWARE);
}

static bool migration_ended(void)
{
    char byte;

    /* A check's process group is in the background, where a terminal would stop it for reading. */
    signal(SIGTTIN, SIG_IGN);
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) <= 0)
        return false;
    return read(STDIN_FILENO, &byte, 1) <= 1;
}

static bool source_is(const struct session *session, const char *source)
{
    return strcmp(session->source, source) == 0;
}

static bool tests_pmu(const struct session *session)
{
    return host_get()->has_pmu && (source_is(session, "auto") || source_is(session, "pmu"));
}

static void choose_subjects(const struct session *session, int cpu, struct check_context *context)
{
    if (tests_pmu(session)) {
        context_use_pmu(context, &host_core_of(cpu)->pmu);
        context->offers |= host_get()->core_count > 1 ? NEEDS_HYBRID : 0;
        return;
    }
    if (source_is(session, "auto") || source_is(session, "breakpoint"))
        context_use_breakpoints(context);
    if (source_is(session, "auto") || source_is(session, "software"))
        context_use_software(context);
}

/*
 * No check belongs to a source that does not open, so the run would be empty without a word.
 * Returns the check that carries the reason, or NULL.
 */
static const struct check *explain_absent_source(const struct session *session,
                                                 struct check_context *context)
{
    bool wants_breakpoints = source_is(session, "breakpoint");
    const struct check *check =
        check_find(wants_breakpoints ? "count.breakpoints" : "count.page-faults");

    if (context->subject_count || !(wants_breakpoints || source_is(session, "software")))
        return NULL;
    announce_check(context, check);
    report_skip(context, NULL, "the kernel lets no %s be opened here",
                wants_breakpoints ? "hardware breakpoint" : "software event");
    return check;
}

/* The pass that is under way. */
struct pass {
    const struct session *session;
    int cpu;
    char place[24];
    struct kernel_log *log;
    struct counter_group *keeper;
    struct error *error;
};

/*
 * On x86, Linux allocates every CPU's PEBS and BTS buffers for the first event that opens, and
 * frees them after the last. One that stays open and disabled spares each check that work.
 */
static struct counter_group *open_keeper(const struct check_context *context)
{
    struct counter_setup setup = setup_of(&context->subjects[0].what, 0);
    struct error_text why;
    need_set needs = NEEDS_PMU | NEEDS_SUBJECT | NEEDS_X86 | NEEDS_PERF_EVENT;

    /* A mediated vPMU does not start beside an event that would count guests. */
    setup.members[0].sides = SIDES_HOST;
    return needs & ~context->offers ? NULL : counter_open(system_backend, &setup, &why);
}

static size_t count_passes(const struct session *session)
{
    if (session->cpus)
        return CPU_COUNT(session->cpus);
    return tests_pmu(session) ? host_get()->core_count : 1;
}

static const struct check *begin_pass(void *state, size_t number, struct check_context *context)
{
    struct pass *pass = state;
    const struct session *session = pass->session;
    const struct host *host = host_get();

    if (session->cpus) {
        pass->cpu = next_cpu(session->cpus, number ? pass->cpu : -1);
        snprintf(pass->place, sizeof(pass->place), "cpu%d", pass->cpu);
        context->place = pass->place;
    } else if (tests_pmu(session)) {
        pass->cpu = next_cpu(&host->cores[number].cpus, -1);
        context->place = host->core_count > 1 ? core_type_name(host->cores[number].pmu.core) : NULL;
        /* Breakpoints and software events do not depend on the core type. */
        if (number > 0)
            context->offers &= ~NEEDS_EVERY_SOURCE;
    } else {
        pass->cpu = MAX(sched_getcpu(), 0);
    }
    choose_subjects(session, pass->cpu, context);
    if (!pass->keeper)
        pass->keeper = open_keeper(context);
    return explain_absent_source(session, context);
}

static bool enter_process(void *state, struct check_context *context)
{
    const struct pass *pass = state;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (pin_to_cpu(pass->cpu))
        return true;
    report_skip(context, NULL, "cannot run on CPU %d: %s", pass->cpu, strerror(errno));
    return false;
}

static bool isolate(void *state, struct check_context *context)
{
    struct pass *pass = state;
    struct isolation isolation = {check_seconds(context->check, context), enter_process, pass};

    if (context->check->alone)
        counter_close_at(&pass->keeper);
    pass->error = run_isolated(context, &isolation);
    if (context->check->alone)
        pass->keeper = open_keeper(context);
    kernel_log_judge(pass->log, context);
    return !pass->error && !interruption();
}

struct error *session_run(const struct session *session)
{
    const struct host *host = host_get();
    json_auto_t *machine = host_machine_json();
    AUTO_FREE char *machine_text = json_dumps(machine, JSON_COMPACT);
    struct check_context context = session->context;
    struct counter_backend backend = *system_backend;
    AUTO_KERNEL_LOG log = kernel_log_open();
    struct pass pass = {.session = session, .log = session->log ?: &log};
    struct system system = {
        .backend = backend.name,
        .source = session->source,
        .machine = machine_text,
        .pass_count = count_passes(session),
        .context = &pass,
        .begin_pass = begin_pass,
        .isolate = isolate,
    };

    for (int cpu = -1; session->cpus && (cpu = next_cpu(session->cpus, cpu)) >= 0;) {
        if (!host_core_of(cpu))
            return error_new("CPU %d is offline, or this process may not run there", cpu);
    }
#ifdef __x86_64__
    context.offers |= NEEDS_X86;
    backend.has_smis = tests_pmu(session);
#endif
    if (context.offers & (NEEDS_X86 | NEEDS_THOROUGH))
        context.offers |= NEEDS_X86_OR_THOROUGH;
    backend.stress = context.offers & NEEDS_STRESS;
    context.offers |= backend.stress ? NEEDS_STRESS_RUN : 0;
    context.backend =
        session->wrap_backend ? session->wrap_backend(session->wrap_context, &backend) : &backend;
    context.virtual_machine = host->hypervisor != NULL;
    context.cpu_count = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    context.migration_ended = migration_ended;
    context.offers |= backend.offers | (host->may_count_kernel ? NEEDS_KERNEL : 0) |
                      (host->may_count_cpus ? NEEDS_SYSTEM_WIDE : 0);
    context.offers |= (host->perf_event_works ? NEEDS_PERF_EVENT : 0) |
                      (source_is(session, "auto") ? NEEDS_EVERY_SOURCE : 0);
    suite_run(&session->suite, &system, &context);
    counter_close_at(&pass.keeper);
    return pass.error;
}
