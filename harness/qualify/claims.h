/* From a line of expectations to claims about one core type's events. */
#pragma once

#include "harness/qualify/plan.h"

/* Does nothing where the plan lacks the rule's events. */
MUST_CHECK struct error *apply_rule(struct plan *plan, const struct rule *rule);

/* Adds a relation, and writes its text. */
void add_relation(struct plan *plan, struct claim claim);

/* A section names tables as Linux does, or one core type of a table, as in alderlake/cpu_atom. */
bool is_in_section(const struct pmu *pmu, const char *tables);
