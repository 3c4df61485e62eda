#include "harness/qualify/qualify.h"

#include "base/json.h"
#include "base/pattern.h"
#include "harness/counter/system_backend.h"
#include "harness/host/cpus.h"
#include "harness/host/host.h"
#include "harness/host/pmu_choice.h"
#include "harness/qualify/claims.h"
#include "harness/qualify/document.h"
#include "harness/qualify/measure.h"
#include "harness/qualify/spelling.h"

struct job {
    const struct qualify_request *request;
    json_t *saved; /* or NULL */
    struct pmu_choice choice;
    struct rule_list rules;
    struct plan plans[CORE_TYPE_COUNT];
};

static void job_free(struct job *job)
{
    for (size_t i = 0; i < CORE_TYPE_COUNT; i++)
        plan_release(&job->plans[i]);
    rules_free(&job->rules);
    pmu_choice_free(&job->choice);
    json_decref(job->saved);
}

static struct error *choose_saved_pmus(struct job *job)
{
    const struct qualify_request *request = job->request;

    TRY(qualify_document_read(request->saved_path, &job->saved));

    const char *list = json_text(job->saved, "table");
    const char *table = json_text(job->saved, "cpu_table");
    /* The built-in table would leave the list's own events out of the report. */
    if (!request->events_path && !request->table && !builtin_table_find(list))
        return error_new("%s was measured with the list '%s'; give that with --events",
                         request->saved_path, list);
    return pmu_choose(&job->choice, request->table ?: table, request->events_path);
}

static struct error *choose_pmus(struct job *job)
{
    const struct qualify_request *request = job->request;

    if (request->saved_path)
        return choose_saved_pmus(job);
    if (request->only_plan || !host_get()->has_pmu)
        return pmu_choose(&job->choice, request->table, request->events_path);
    TRY(host_use_events(request->events_path));
    return pmu_choose(&job->choice, NULL, NULL);
}

static struct error *select_events(struct job *job, const char *pattern)
{
    struct error_text why = {""};
    size_t count = 0;

    if (pattern && !pattern_is_valid(pattern))
        return error_new("the brackets of '%s' do not pair up, or nest", pattern);
    for (size_t i = 0; i < job->choice.count; i++)
        count += plan_select(&job->plans[i], pattern);
    if (count || !pattern)
        return NULL;
    if (is_pattern(pattern))
        return error_new("no event matches '%s'; see 'pmucheck list events'", pattern);
    plan_event(&job->plans[0], pattern, &why);
    return error_new("%s", why.text);
}

static struct error *make_plans(struct job *job)
{
    const struct qualify_request *request = job->request;

    TRY(rules_add_builtin(&job->rules, job->choice.pmus[0].driver_name));
    for (size_t i = 0; i < request->expect_paths.count; i++)
        TRY(rules_add_file(&job->rules, request->expect_paths.items[i]));
    for (size_t i = 0; i < job->choice.count; i++)
        TRY(plan_build(&job->plans[i], &job->choice.pmus[i], &job->rules));
    for (size_t i = 0; i < job->rules.rules.count; i++) {
        const struct rule *rule = &job->rules.rules.items[i];

        if (rule->path)
            TRY(check_spelling(job->plans, job->choice.count, rule));
    }
    for (size_t i = 0; i < request->patterns.count; i++)
        TRY(select_events(job, request->patterns.items[i]));
    return request->patterns.count ? NULL : select_events(job, NULL);
}

static struct error *measure_core(const struct job *job, struct plan *plan,
                                  const struct host_core *core)
{
    const char *kind = host_get()->pmu_kind;
    struct measuring measuring = {
        .backend = system_backend,
        .is_emulated = strcmp(kind, "modelled") == 0 || strcmp(kind, "emulated") == 0,
        .is_virtual = strcmp(kind, "virtual") == 0,
        .progress = job->request->progress,
    };
    /* The first CPU takes more interrupts than others. */
    int cpu = next_cpu(&core->cpus, -1);

    cpu = MAX(cpu, next_cpu(&core->cpus, cpu));
    if (!pin_to_cpu(cpu))
        return error_errno("cannot run on CPU %d", cpu);
    measure_plan(plan, &measuring);
    return NULL;
}

static char *repeat_command(const struct qualify_request *request)
{
    AUTO_WORDS command = {0};

    WORDS_ADD(&command, "pmucheck", "qualify");
    if (request->events_path)
        WORDS_ADD(&command, "--events", request->events_path);
    for (size_t i = 0; i < request->expect_paths.count; i++)
        WORDS_ADD(&command, "--expect", request->expect_paths.items[i]);
    return words_quote(&command);
}

static json_t *start_document(const struct job *job)
{
    const struct pmu *pmu = &job->choice.pmus[0];
    json_t *document = qualify_document_new(pmu->table->name, job->request->only_plan);
    json_t *patterns = json_array();

    json_object_set_new(document, "cpu_table",
                        json_from_text(pmu_linux_table(pmu) ?: pmu->table->name));
    json_object_set_new(document, "patterns", patterns);
    for (size_t i = 0; i < job->request->patterns.count; i++)
        json_array_append_new(patterns, json_from_text(job->request->patterns.items[i]));
    if (job->saved) {
        json_object_set(document, "date", json_object_get(job->saved, "date"));
        json_object_set(document, "machine", json_object_get(job->saved, "machine"));
    } else if (!job->request->only_plan) {
        json_object_set_new(document, "machine", host_machine_json());
    }
    return document;
}

struct error *qualify(const struct qualify_request *request, json_t **document)
{
    CLEANUP(job_free) struct job job = {.request = request};
    AUTO_FREE char *repeat = repeat_command(request);
    bool measures = !request->only_plan && !request->saved_path;
    struct error *error = choose_pmus(&job);

    /* A CPU that has no driver has no PMU either, which is the better message. */
    if (error && measures && !request->events_path && !host_get()->has_pmu) {
        error_free(error);
        *document = qualify_document_new("none", false);
        json_object_set_new(*document, "machine", host_machine_json());
        return NULL;
    }
    TRY(error);
    TRY(make_plans(&job));
    *document = start_document(&job);
    for (size_t i = 0; i < job.choice.count && (!measures || host_get()->has_pmu); i++) {
        if (job.saved)
            TRY(error_wrap(qualify_document_restore(job.saved, &job.plans[i]), "%s",
                           request->saved_path));
        else if (measures)
            TRY(measure_core(&job, &job.plans[i], &host_get()->cores[i]));
        qualify_document_add(*document, &job.plans[i], repeat);
        /* The next core type needs the memory. */
        microbenchmarks_free(&job.plans[i].workloads);
    }
    return NULL;
}
