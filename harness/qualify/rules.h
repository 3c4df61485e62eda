/* The lines of expectation files, built in or the user's. docs/qualify.md gives their forms. */
#pragma once

#include "base/words.h"
#include "harness/host/expect_line.h"

enum rule_kind {
    RULE_COUNT,    /* EVENTS WORKLOADS FORMULA TOLERANCE */
    RULE_RELATION, /* EVENTS <|<=|= EVENTS [TOLERANCE] */
    RULE_RESPONSE, /* EVENTS rises WORKLOAD WORKLOAD */
    RULE_MASK,     /* EVENTS mask KIND */
    RULE_TOPIC,    /* EVENTS topic NAME */
    RULE_NONE,     /* EVENTS none */
};

struct rule {
    enum rule_kind kind;
    const char *fields[EXPECT_FIELDS]; /* NULL past the last */
    struct tolerance tolerance;
    const char *tables; /* the pattern of its section */
    const char *ground; /* its own comment, or else the one above its paragraph */
    const char *source; /* file and line */
    const char *path;   /* of the user's file; NULL if it is built in */
};

/* Empty when zeroed. */
struct rule_list {
    VECTOR(struct rule) rules;
    struct words texts;
};

#define AUTO_RULES CLEANUP(rules_free) struct rule_list

/* Of a relation that gives none. */
#define RELATION_TOLERANCE ((struct tolerance){0.1, true})

/* Those of drivers/DRIVER/expectations.txt. A driver may have none. */
MUST_CHECK struct error *rules_add_builtin(struct rule_list *list, const char *driver);
MUST_CHECK struct error *rules_add_file(struct rule_list *list, const char *path);

/* Adds the path of each workload file that the rules name, and the first line that does. */
void rules_name_files(const struct rule_list *list, struct words *paths, struct words *sources);

void rules_free(struct rule_list *list);
