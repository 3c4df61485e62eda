#include "harness/qualify/spelling.h"

#include <stdlib.h>

#include "base/pattern.h"
#include "harness/qualify/claims.h"
#include "harness/qualify/instance.h"

static bool names_built_in_table(const char *tables)
{
    for (size_t i = 0; builtin_table(i); i++) {
        if (pattern_matches(tables, builtin_table(i)->name))
            return true;
        for (int core = 0; core < CORE_TYPE_COUNT; core++) {
            AUTO_FREE char *name = xasprintf("%s/%s", builtin_table(i)->name, core_type_name(core));

            if (pattern_matches(tables, name))
                return true;
        }
    }
    return false;
}

/* Which alternatives of a line have found events. */
struct spelling {
    struct plan *plans;
    size_t plan_count;
    struct words found; /* each alternative, after its place in the line */
};

static bool some_core_has_events(const struct spelling *spelling, struct instance *instance)
{
    for (size_t i = 0; i < spelling->plan_count; i++) {
        instance->plan = &spelling->plans[i];
        if (is_in_section(instance->plan->pmu, instance->rule->tables) &&
            find_events(instance, &(struct claim){0}))
            return true;
    }
    return false;
}

/* Notes the alternatives if the instance has events, and says whether all have been noted. */
static bool note_alternatives(struct spelling *spelling, struct instance *instance, size_t number,
                              size_t outer)
{
    bool has_events = some_core_has_events(spelling, instance), all_found = true;
    struct pattern_choice choice;
    AUTO_WORDS keys = {0};

    pattern_choose(instance->rule->fields[EXPECT_EVENT], number, &choice);
    words_printf(&keys, "%zu", outer);
    for (size_t i = 0; i < PATTERN_GROUP_LIMIT && choice.groups[i]; i++)
        words_printf(&keys, "%zu(%s)", i, choice.groups[i]);
    pattern_choice_free(&choice);
    for (size_t i = 0; i < keys.count; i++) {
        if (words_contain(&spelling->found, keys.items[i]))
            continue;
        if (has_events)
            words_add(&spelling->found, keys.items[i]);
        else
            all_found = false;
    }
    return all_found;
}

/* The first choice with an alternative that has found no event so far, as an error. */
static struct error *try_alternatives(struct spelling *spelling, const struct rule *rule)
{
    struct error *first = NULL;

    for (size_t number = 0;; number++) {
        CLEANUP(instance_free) struct instance instance = {.rule = rule};
        char **left = &instance.fields[EXPECT_EVENT];
        AUTO_WORDS outer = {0};

        if (!instantiate(&instance, number))
            return first;
        if (is_event_pattern(*left))
            words_split(&outer, *left, "|");
        if (!outer.count)
            words_add(&outer, *left);
        for (size_t i = 0; i < outer.count; i++) {
            free(*left);
            *left = xstrdup(outer.items[i]);
            if (!note_alternatives(spelling, &instance, number, i) && !first)
                first = error_new("%s: %s", rule->source, instance.why.text);
        }
    }
}

struct error *check_spelling(struct plan *plans, size_t count, const struct rule *rule)
{
    struct spelling spelling = {plans, count, {0}};
    bool in_section = false;

    for (size_t i = 0; i < count; i++)
        in_section |= is_in_section(plans[i].pmu, rule->tables);
    if (!in_section && !names_built_in_table(rule->tables))
        return error_new("%s: its section [%s] names no known table", rule->source, rule->tables);
    if (!in_section)
        return NULL;

    struct error *error = try_alternatives(&spelling, rule);

    /* An alternative may have found its first event since, beside a later one of another group. */
    if (error) {
        error_free(error);
        error = try_alternatives(&spelling, rule);
    }
    words_free(&spelling.found);
    return error;
}
