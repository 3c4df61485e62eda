#include "harness/qualify/plan.h"

#include <stdlib.h>
#include <strings.h>

#include "base/pattern.h"
#include "drivers/syntax.h"
#include "harness/qualify/claims.h"
#include "harness/qualify/encodings.h"
#include "harness/qualify/formula.h"

const char *evidence_name(enum evidence evidence)
{
    static const char *const names[] = {"none", "response", "relation", "count"};

    return names[evidence];
}

static int compare_names(const void *name, const void *event)
{
    return strcasecmp(name, ((const struct tested_event *)event)->event.name);
}

static size_t find_event(const struct plan *plan, const char *name)
{
    const struct tested_event *events = plan->events.items;
    const struct tested_event *listed =
        plan->listed ? bsearch(name, events, plan->listed, sizeof(*events), compare_names) : NULL;

    for (size_t i = plan->listed; !listed && i < plan->events.count; i++) {
        if (compare_names(name, &events[i]) == 0)
            return i;
    }
    return listed ? (size_t)(listed - events) : NO_EVENT;
}

size_t plan_event(struct plan *plan, const char *text, struct error_text *why)
{
    size_t found = find_event(plan, text);
    struct event_request request;

    if (found != NO_EVENT || !why || !pmu_parse_event(plan->pmu, text, &request, why))
        return found;

    struct tested_event added = {.event = request.event, .topic = "other"};
    added.event.name = words_add(&plan->texts, text);
    if (request.modes_given && request.kernel)
        added.modes = request.user ? MODES_ALL : MODES_OTHER;
    VECTOR_PUSH(&plan->events, added);
    return plan->events.count - 1;
}

static void index_claims(struct plan *plan)
{
    for (size_t i = 0; i < plan->events.count; i++)
        plan->events.items[i].claims.count = 0;
    for (size_t i = 0; i < plan->claims.count; i++) {
        FOR_EACH_MEMBER (member, &plan->claims.items[i])
            VECTOR_PUSH(&plan->events.items[member].claims, i);
    }
}

void plan_relate(struct plan *plan)
{
    while (plan->claims.count && !plan->claims.items[plan->claims.count - 1].rule)
        plan->claims.count--;
    words_free(&plan->derived_texts);
    if (plan->architecture == ARCHITECTURE_X86)
        add_encoding_claims(plan);
    index_claims(plan);
}

struct error *plan_build(struct plan *plan, const struct pmu *pmu, const struct rule_list *rules)
{
    struct error_text why;
    struct event event;

    plan->pmu = pmu;
    plan->architecture =
        strcmp(pmu->driver_name, "powerpc") == 0 ? ARCHITECTURE_POWER : ARCHITECTURE_X86;
    microbenchmarks_list(plan->architecture, &plan->workloads);
    index_quantities(plan);
    for (size_t position = 0; pmu_next_event(pmu, &position, &event);)
        VECTOR_PUSH(&plan->events, (struct tested_event){.event = event, .topic = "other"});
    plan->listed = plan->events.count;
    plan->cycles = plan_event(plan, "cycles", &why);
    for (size_t i = 0; i < rules->rules.count; i++) {
        const struct rule *rule = &rules->rules.items[i];

        TRY(error_wrap(apply_rule(plan, rule), "%s", rule->source));
    }
    plan_relate(plan);
    return NULL;
}

static void report_event(struct plan *plan, size_t index)
{
    struct tested_event *event = &plan->events.items[index];

    event->is_reported = event->is_needed = true;
    for (size_t i = 0; i < event->claims.count; i++) {
        FOR_EACH_MEMBER (member, &plan->claims.items[event->claims.items[i]])
            plan->events.items[member].is_needed = true;
    }
    if (plan->cycles != NO_EVENT)
        plan->events.items[plan->cycles].is_needed = true;
}

/* The reference for cycles is the user's own event only if they expect something of it alone. */
static bool is_only_a_reference(const struct plan *plan, size_t index)
{
    const struct tested_event *event = &plan->events.items[index];

    for (size_t i = 0; index == plan->cycles && i < event->claims.count; i++) {
        if (!claim_is_relation(&plan->claims.items[event->claims.items[i]]))
            return false;
    }
    return index == plan->cycles && index >= plan->listed;
}

size_t plan_select(struct plan *plan, const char *pattern)
{
    struct error_text why;
    size_t count = 0;

    if (pattern && !is_pattern(pattern)) {
        size_t found = plan_event(plan, pattern, &why);

        if (found != NO_EVENT)
            report_event(plan, found);
        return found != NO_EVENT;
    }
    for (size_t i = 0; i < plan->events.count; i++) {
        if (is_only_a_reference(plan, i) ||
            (pattern && !pattern_matches(pattern, plan_event_name(plan, i))))
            continue;
        report_event(plan, i);
        count++;
    }
    return count;
}

void plan_release(struct plan *plan)
{
    for (size_t i = 0; i < plan->events.count; i++) {
        struct tested_event *event = &plan->events.items[i];

        free(event->readings);
        free(event->obstacle);
        free(event->claims.items);
        json_decref(event->sweeps);
    }
    for (size_t i = 0; i < plan->claims.count; i++)
        free(plan->claims.items[i].expected);
    free(plan->events.items);
    free(plan->claims.items);
    free(plan->quantities.items);
    microbenchmarks_free(&plan->workloads);
    words_free(&plan->texts);
    words_free(&plan->derived_texts);
    *plan = (struct plan){0};
}
