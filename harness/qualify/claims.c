#include "harness/qualify/claims.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/number.h"
#include "base/pattern.h"
#include "harness/microbench/user.h"
#include "harness/qualify/formula.h"
#include "harness/qualify/instance.h"

#define CLAIM_LIMIT 200000

static struct error *add_users_workload(struct instance *instance, const char *name)
{
    struct plan *plan = instance->plan;
    struct microbenchmark benchmark = {.behaviour = SPECIAL, .is_users = true};

    if (plan->workloads.count == WORKLOAD_LIMIT)
        return error_new("there is room for %d workloads, the built-in ones included",
                         WORKLOAD_LIMIT);
    if (plan->architecture == NATIVE_ARCHITECTURE) {
        TRY(user_workload_load(name, NULL, &benchmark));
    } else {
        if (access(name, R_OK) != 0)
            return error_errno("cannot read %s", name);
        benchmark.workload.name = words_add(&plan->texts, name);
    }
    VECTOR_PUSH(&plan->workloads, benchmark);
    index_quantities(plan);
    return NULL;
}

static struct error *find_workload(struct instance *instance, const char *written, size_t *index)
{
    struct microbenchmark_list *list = &instance->plan->workloads;
    bool is_users = names_user_workload(written);
    AUTO_FREE char *name = user_workload_path(written, is_users ? instance->rule->path : NULL);

    if (is_users && !microbenchmarks_find(list, name))
        TRY(add_users_workload(instance, name));

    const struct microbenchmark *found = microbenchmarks_find(list, name);
    const struct workload *shared = workload_find(name);
    if (!found && shared && list->count < WORKLOAD_LIMIT &&
        instance->plan->architecture == NATIVE_ARCHITECTURE) {
        VECTOR_PUSH(list, microbenchmark_of(shared));
        index_quantities(instance->plan);
        found = &list->items[list->count - 1];
    }
    if (!found)
        return error_new("unknown workload '%s'; see 'pmucheck list workloads', or name a .s, .S, "
                         ".c or .so file",
                         name);
    *index = found - list->items;
    return NULL;
}

/* A misspelt name among the user's alternatives must not be passed over. */
static struct error *find_named_workloads(struct instance *instance, const char *pattern)
{
    AUTO_WORDS names = {0};
    size_t index;

    if (instance->rule->path && !strchr(pattern, '('))
        words_split(&names, pattern, "|");
    for (size_t i = 0; i < names.count; i++) {
        if (names_user_workload(names.items[i]))
            return error_new("give the file '%s' a line of its own", names.items[i]);
        if (!is_pattern(names.items[i]) && strcasecmp(names.items[i], "steady") != 0)
            TRY(find_workload(instance, names.items[i], &index));
    }
    return NULL;
}

static struct error *choose_workloads(struct instance *instance, bool chosen[WORKLOAD_LIMIT])
{
    struct plan *plan = instance->plan;
    const char *pattern = instance->fields[EXPECT_WORKLOAD];
    bool wants_steady = pattern_matches(pattern, "steady");
    size_t index = 0;

    if (names_user_workload(pattern) || (!is_pattern(pattern) && !wants_steady)) {
        TRY(find_workload(instance, pattern, &index));
        chosen[index] = true;
        return NULL;
    }
    TRY(find_named_workloads(instance, pattern));
    FOR_EACH_WORKLOAD (workload, plan) {
        const struct microbenchmark *each = &plan->workloads.items[workload];

        chosen[workload] = !each->is_users && ((wants_steady && each->behaviour == STEADY) ||
                                               pattern_matches(pattern, each->workload.name));
    }
    return NULL;
}

/* A formula needs the true counts of the user's workload. */
static struct error *step_chosen(struct plan *plan, const bool *chosen)
{
    FOR_EACH_WORKLOAD (workload, plan) {
        struct microbenchmark *each = &plan->workloads.items[workload];

        if (chosen[workload] && each->is_users && each->workload.run && !each->counts.count) {
            TRY(user_workload_step(each));
            index_quantities(plan);
        }
    }
    return NULL;
}

static struct error *prepare_count(struct instance *instance, struct claim *claim)
{
    struct plan *plan = instance->plan;
    char **fields = instance->fields;
    bool chosen[WORKLOAD_LIMIT] = {0};
    bool claims_anything = false;
    double number;

    TRY(choose_workloads(instance, chosen));
    if (!parse_real(fields[EXPECT_COUNT], &number)) {
        claim->formula = words_add(&plan->texts, fields[EXPECT_COUNT]);
        TRY(step_chosen(plan, chosen));
    }
    TRY(formula_evaluate(plan, fields[EXPECT_COUNT], claim->expected));
    FOR_EACH_WORKLOAD (workload, plan) {
        if (!chosen[workload])
            claim->expected[workload] = NAN;
        claims_anything |= !isnan(claim->expected[workload]);
    }
    if (!claims_anything)
        return error_new("no workload that matches '%s' has a known count of '%s'",
                         fields[EXPECT_WORKLOAD], fields[EXPECT_COUNT]);
    claim->text = words_printf(&plan->texts, "%s%s%s on %s, within %s",
                               strchr(fields[EXPECT_EVENT], '+') ? fields[EXPECT_EVENT] : "",
                               strchr(fields[EXPECT_EVENT], '+') ? " = " : "", fields[EXPECT_COUNT],
                               fields[EXPECT_WORKLOAD], fields[EXPECT_TOLERANCE]);
    return NULL;
}

static struct error *prepare_response(struct instance *instance, struct claim *claim)
{
    claim->kind = CLAIM_RESPONSE;
    TRY(find_workload(instance, instance->fields[2], &claim->base));
    TRY(find_workload(instance, instance->fields[3], &claim->stress));
    if (claim->base == claim->stress)
        return error_new("a rise needs two different workloads");
    claim->text = words_printf(&instance->plan->texts, "rises tenfold from %s to %s",
                               instance->fields[2], instance->fields[3]);
    return NULL;
}

static void write_sum(const struct plan *plan, const struct sum *sum, struct buffer *text)
{
    for (size_t i = 0; i < sum->count; i++) {
        buffer_puts(text, i ? " + " : "");
        if (sum->terms[i].factor != 1)
            buffer_printf(text, "%g*", sum->terms[i].factor);
        buffer_puts(text, plan_event_name(plan, sum->terms[i].event));
    }
}

void add_relation(struct plan *plan, struct claim claim)
{
    AUTO_BUFFER text = {0};

    write_sum(plan, &claim.left, &text);
    buffer_puts(&text, claim.kind == CLAIM_EQUAL   ? " = "
                       : claim.kind == CLAIM_BELOW ? " < "
                                                   : " <= ");
    write_sum(plan, &claim.right, &text);
    claim.text = words_add(claim.rule ? &plan->texts : &plan->derived_texts, text.data);
    VECTOR_PUSH(&plan->claims, claim);
}

static bool sum_holds(const struct sum *sum, size_t event)
{
    for (size_t i = 0; i < sum->count; i++) {
        if (sum->terms[i].event == event)
            return true;
    }
    return false;
}

static void drop_claims(struct plan *plan, size_t event)
{
    size_t kept = 0;

    for (size_t i = 0; i < plan->claims.count; i++) {
        struct claim *claim = &plan->claims.items[i];

        if (sum_holds(&claim->left, event) || sum_holds(&claim->right, event))
            free(claim->expected);
        else
            plan->claims.items[kept++] = *claim;
    }
    plan->claims.count = kept;
    plan->events.items[event].mask = MASK_UNRELATED;
}

static struct error *set_mask(struct tested_event *event, const char *name)
{
    static const char *const names[] = {"codes", "named", "bits", "sum", "nibbles", "extra"};

    for (size_t kind = 0; kind < ARRAY_SIZE(names); kind++) {
        if (strcasecmp(name, names[kind]) == 0) {
            event->mask = kind;
            return NULL;
        }
    }
    return error_new("unknown kind of mask '%s'; choose codes, named, bits, sum, nibbles or extra",
                     name);
}

static struct error *apply_to(struct instance *instance, struct claim claim)
{
    struct plan *plan = instance->plan;
    size_t first = claim.left.terms[0].event;

    if (plan->claims.count >= CLAIM_LIMIT)
        return error_new("the expectations make more than %d claims", CLAIM_LIMIT);
    switch (instance->rule->kind) {
    case RULE_MASK:
        return set_mask(&plan->events.items[first], instance->fields[2]);
    case RULE_TOPIC:
        plan->events.items[first].topic = words_add(&plan->texts, instance->fields[2]);
        break;
    case RULE_NONE:
        drop_claims(plan, first);
        break;
    case RULE_RELATION:
        /* A pattern for the parts may match the whole too. */
        if (!sum_holds(&claim.right, first))
            add_relation(plan, claim);
        break;
    case RULE_COUNT:
        claim.expected = memcpy(xcalloc(WORKLOAD_LIMIT, sizeof(double)), claim.expected,
                                WORKLOAD_LIMIT * sizeof(double));
        VECTOR_PUSH(&plan->claims, claim);
        break;
    case RULE_RESPONSE:
        VECTOR_PUSH(&plan->claims, claim);
        break;
    }
    return NULL;
}

/* Of a left side that is no pattern. Such lines would be dropped, or applied only in part. */
static struct error *check_sides(const struct instance *instance, const struct claim *claim)
{
    enum rule_kind kind = instance->rule->kind;

    if (claim->left.count > 1 && (kind == RULE_MASK || kind == RULE_TOPIC || kind == RULE_NONE))
        return error_new("'%s' takes an event or a pattern, not a sum", instance->fields[1]);
    for (const struct term *term = claim->left.terms; term < claim->left.terms + claim->left.count;
         term++) {
        if (term->factor == 0)
            return error_new("an event's factor must not be 0");
        if (sum_holds(&claim->right, term->event))
            return error_new("%s is on both sides", plan_event_name(instance->plan, term->event));
    }
    return NULL;
}

static struct error *apply_instance(struct instance *instance)
{
    const struct rule *rule = instance->rule;
    const char *left = instance->fields[EXPECT_EVENT], *sign = instance->fields[1];
    struct claim claim = {.tolerance = rule->tolerance, .ground = rule->ground, .rule = rule};
    double expected[WORKLOAD_LIMIT];

    if (!find_events(instance, &claim))
        return NULL;
    if (rule->kind == RULE_COUNT) {
        claim.expected = expected;
        TRY(prepare_count(instance, &claim));
    } else if (rule->kind == RULE_RESPONSE) {
        TRY(prepare_response(instance, &claim));
    } else if (rule->kind == RULE_RELATION) {
        claim.kind = *sign == '=' ? CLAIM_EQUAL : sign[1] ? CLAIM_AT_MOST : CLAIM_BELOW;
    }
    if (!is_event_pattern(rule->fields[EXPECT_EVENT]))
        TRY(check_sides(instance, &claim));
    if (!is_event_pattern(left))
        return apply_to(instance, claim);
    take_factor(&left);
    for (size_t *event = &claim.left.terms[0].event; *event != NO_EVENT;
         *event = next_match(instance->plan, left, *event + 1))
        TRY(apply_to(instance, claim));
    return NULL;
}

bool is_in_section(const struct pmu *pmu, const char *tables)
{
    const char *table = pmu_linux_table(pmu) ?: pmu->table->name;
    AUTO_FREE char *with_core = xasprintf("%s/%s", table, core_type_name(pmu->core));

    return pattern_matches(tables, table) || pattern_matches(tables, with_core);
}

struct error *apply_rule(struct plan *plan, const struct rule *rule)
{
    if (!is_in_section(plan->pmu, rule->tables))
        return NULL;
    for (size_t number = 0;; number++) {
        CLEANUP(instance_free) struct instance instance = {.plan = plan, .rule = rule};

        if (!instantiate(&instance, number))
            return NULL;
        TRY(apply_instance(&instance));
    }
}
