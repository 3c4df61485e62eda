#include "vmtests/runner/artifacts.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "vmtests/runner/process.h"

#define FETCH_RETIRED 3

static bool holds(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);

    return access(path, F_OK) == 0;
}

/* Looks in each folder above the program for an installation or a checkout. */
static struct error *locate_payloads(struct artifacts *artifacts)
{
    const char *chosen = getenv("PMUCHECK_PAYLOADS");

    if (chosen && *chosen) {
        artifacts->payloads = words_add(&artifacts->strings, chosen);
        return NULL;
    }

    AUTO_FREE char *folder = realpath("/proc/self/exe", NULL);
    for (char *slash; folder && (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (holds(folder, "lib/pmucheck/fetch")) {
            artifacts->payloads = words_printf(&artifacts->strings, "%s/lib/pmucheck", folder);
            return NULL;
        }
        if (holds(folder, "mk/guests.mk")) {
            artifacts->checkout = words_add(&artifacts->strings, folder);
            artifacts->payloads = words_printf(&artifacts->strings, "%s/build/guest", folder);
            return NULL;
        }
    }
    return error_new("cannot find the programs that run in guests; use 'make install' or the "
                     "Debian package, or set PMUCHECK_PAYLOADS to their folder");
}

/* A system's init and its pmucheck are made together, since a cross make is slow to start. */
static void choose_targets(const char *name, struct words *names)
{
    const char *slash = strchr(name, '/');

    words_add(names, name);
    if (slash && (strcmp(slash, "/init") == 0 || strcmp(slash, "/pmucheck") == 0))
        words_printf(names, "%.*s/%s", (int)(slash - name), name,
                     strcmp(slash, "/init") == 0 ? "pmucheck" : "init");
}

static struct error *build(struct artifacts *artifacts, const char *name)
{
    const char *checkout = artifacts->checkout;
    AUTO_WORDS names = {0};
    AUTO_WORDS command = {0};
    AUTO_BUFFER output = {0};
    int status;

    /* Two makes in one tree would spoil each other's files. */
    AUTO_CLOSE lock = open(checkout, O_RDONLY | O_CLOEXEC);
    if (lock >= 0)
        flock(lock, LOCK_EX);

    /* A make that started us must not hand its settings down. */
    words_split(&command, "env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u SANITIZERS make -s -C", " ");
    words_add(&command, checkout);
    words_printf(&command, "-j%ld", sysconf(_SC_NPROCESSORS_ONLN));
    choose_targets(name, &names);
    for (size_t i = 0; i < names.count; i++)
        words_printf(&command, "build/guest/%s", names.items[i]);
    TRY(process_run(command.items, &output, &status));
    fputs(buffer_text(&output), stderr);
    if (status != 0)
        return error_new("cannot build build/guest/%s in %s; 'tools/install-deps' installs what "
                         "the build needs",
                         name, checkout);
    words_append(&artifacts->built, &names);
    return NULL;
}

struct error *artifacts_payload(struct artifacts *artifacts, const char *name, const char **path)
{
    if (!artifacts->payloads)
        TRY(locate_payloads(artifacts));
    *path = words_printf(&artifacts->strings, "%s/%s", artifacts->payloads, name);

    bool exists = access(*path, R_OK) == 0;
    /* Someone else's checkout is used as it stands. */
    bool may_build = artifacts->checkout && (!exists || access(artifacts->payloads, W_OK) == 0);
    if (may_build && !words_contain(&artifacts->built, name)) {
        if (!exists)
            fprintf(stderr, "pmucheck: building %s\n", *path);
        TRY(build(artifacts, name));
    }
    return access(*path, R_OK) == 0 ? NULL : error_errno("cannot read %s", *path);
}

struct error *artifacts_fetch(struct artifacts *artifacts, const char *kind, const char *suite,
                              const char *arch, const char **folder)
{
    AUTO_WORDS command = {0};
    AUTO_BUFFER output = {0};
    const char *script;
    int status;

    TRY(artifacts_payload(artifacts, "fetch", &script));
    WORDS_ADD(&command, script, kind, suite, arch);
    TRY(process_run(command.items, &output, &status));
    if (WIFEXITED(status) && WEXITSTATUS(status) == FETCH_RETIRED) {
        struct error *error = error_new("its %s, from Debian's %s, has left the archive",
                                        strcmp(kind, "kvm") == 0 ? "host's kernel" : kind, suite);

        error->errno_value = ARTIFACT_RETIRED;
        return error;
    }
    if (status != 0 || output.length < 2)
        return error_new("could not get the %s from Debian's %s", kind, suite);
    buffer_truncate(&output, output.length - 1);
    *folder = words_add(&artifacts->strings, buffer_text(&output));
    return NULL;
}

void artifacts_free(struct artifacts *artifacts)
{
    words_free(&artifacts->built);
    words_free(&artifacts->strings);
}
