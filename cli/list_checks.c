#include "base/json.h"
#include "cli/list.h"
#include "harness/run/catalogue.h"
#include "harness/run/needs_text.h"

static json_t *needs_of(const struct check *check)
{
    json_t *needs = json_array();

    for (const struct need_text *need = need_texts; need->name; need++) {
        if (check->needs & need->need)
            json_array_append_new(needs, json_string(need->name));
    }
    return needs;
}

static struct error *load_checks(const struct arguments *arguments, json_t *entries)
{
    (void)arguments;
    FOR_EACH_CHECK (check) {
        json_t *depends = json_array();

        for (size_t i = 0; i < ARRAY_SIZE(check->depends) && check->depends[i]; i++)
            json_array_append_new(depends, json_string(check->depends[i]));
        /* Every check has now run somewhere, but "untried" is a released key. */
        json_array_append_new(entries, json_pack("{s:s, s:s, s:o, s:o, s:b}", "name", check->name,
                                                 "claim", check->claim, "needs", needs_of(check),
                                                 "depends", depends, "untried", false));
    }
    return NULL;
}

static void print_check(const json_t *entry, FILE *stream)
{
    fprintf(stream, "%-26s %s\n", json_text(entry, "name"), json_text(entry, "claim"));
}

const struct catalogue check_catalogue = {"checks", load_checks, print_check};

static struct error *load_diagnoses(const struct arguments *arguments, json_t *entries)
{
    (void)arguments;
    for (const struct diagnosis *const *each = diagnoses; *each; each++) {
        json_array_append_new(entries, json_pack("{s:s, s:s, s:s, s:s}", "name", (*each)->id,
                                                 "meaning", (*each)->meaning, "causes",
                                                 (*each)->causes, "action", (*each)->action));
    }
    return NULL;
}

static void print_diagnosis(const json_t *entry, FILE *stream)
{
    fprintf(stream, "%s: %s\n    likely: %s\n    do: %s\n", json_text(entry, "name"),
            json_text(entry, "meaning"), json_text(entry, "causes"), json_text(entry, "action"));
}

const struct catalogue diagnosis_catalogue = {"diagnoses", load_diagnoses, print_diagnosis};
