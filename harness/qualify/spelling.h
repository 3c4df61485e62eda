/* A misspelt event would claim nothing, and so pass. */
#pragma once

#include "harness/qualify/plan.h"

/* Refuses a line if it, or one of its alternatives, has no event in any plan of its section. */
MUST_CHECK struct error *check_spelling(struct plan *plans, size_t count, const struct rule *rule);
