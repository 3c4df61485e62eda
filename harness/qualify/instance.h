/* A line of expectations with one choice made from each of its groups, and its events. */
#pragma once

#include "harness/qualify/plan.h"

struct instance {
    struct plan *plan;
    const struct rule *rule;
    char *fields[EXPECT_FIELDS];
    struct error_text why; /* an event was not found */
};

/* Fills the fields with the rule's choice of that number, from 0. False past the last. */
bool instantiate(struct instance *instance, size_t number);
void instance_free(struct instance *instance);

/* Fills the claim's sides; a pattern gives its first match. False if the plan lacks an event. */
bool find_events(struct instance *instance, struct claim *claim);

bool is_event_pattern(const char *text);

/* The first of the table's events from `from` on that matches, or NO_EVENT. */
size_t next_match(const struct plan *plan, const char *pattern, size_t from);
