#include "harness/qualify/instance.h"

#include <stdlib.h>

#include "base/pattern.h"
#include "harness/qualify/formula.h"

bool instantiate(struct instance *instance, size_t number)
{
    const struct rule *rule = instance->rule;
    struct pattern_choice choice;

    if (!pattern_choose(rule->fields[EXPECT_EVENT], number, &choice))
        return false;
    instance->fields[EXPECT_EVENT] = pattern_substitute(&choice, choice.text);
    for (size_t i = 1; i < EXPECT_FIELDS; i++)
        instance->fields[i] = pattern_substitute(&choice, rule->fields[i] ?: "");
    pattern_choice_free(&choice);
    return true;
}

void instance_free(struct instance *instance)
{
    for (size_t i = 0; i < EXPECT_FIELDS; i++)
        free(instance->fields[i]);
}

/* False if the plan lacks one of the events. A built-in rule is only about those of the table. */
static bool find_terms(struct instance *instance, const char *text, struct sum *sum)
{
    AUTO_WORDS terms = {0};

    words_split(&terms, text, "+");
    snprintf(instance->why.text, sizeof(instance->why.text), "a sum has 1 to %d events",
             TERM_LIMIT);
    for (sum->count = 0; sum->count < terms.count && sum->count < TERM_LIMIT; sum->count++) {
        const char *name = terms.items[sum->count];
        struct term *term = &sum->terms[sum->count];

        term->factor = take_factor(&name);
        term->event =
            plan_event(instance->plan, name, instance->rule->path ? &instance->why : NULL);
        if (term->event == NO_EVENT)
            return false;
    }
    return terms.count && sum->count == terms.count;
}

bool is_event_pattern(const char *text)
{
    take_factor(&text);
    return is_pattern(text) && !strchr(text, '+');
}

size_t next_match(const struct plan *plan, const char *pattern, size_t from)
{
    for (; from < plan->listed; from++) {
        if (pattern_matches(pattern, plan_event_name(plan, from)))
            return from;
    }
    return NO_EVENT;
}

bool find_events(struct instance *instance, struct claim *claim)
{
    const char *left = instance->fields[EXPECT_EVENT];

    if (instance->rule->kind == RULE_RELATION &&
        !find_terms(instance, instance->fields[2], &claim->right))
        return false;
    if (!is_event_pattern(left))
        return find_terms(instance, left, &claim->left);
    snprintf(instance->why.text, sizeof(instance->why.text), "no event matches '%s'", left);
    claim->left = (struct sum){{{.factor = take_factor(&left)}}, 1};
    claim->left.terms[0].event = next_match(instance->plan, left, 0);
    return claim->left.terms[0].event != NO_EVENT;
}
