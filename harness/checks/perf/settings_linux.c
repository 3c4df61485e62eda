#include "harness/checks/perf/settings.h"

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "harness/host/kernel_file.h"

#define TEXT_LIMIT 4096

const char *trial_text(struct trial *trial, const char *format, ...)
{
    char **text = trial_own(trial, sizeof(*text), free_pointer_at);
    va_list arguments;

    va_start(arguments, format);
    *text = xvasprintf(format, arguments);
    va_end(arguments);
    return *text;
}

const char *file_text(struct trial *trial, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *path = xvasprintf(format, arguments);
    va_end(arguments);

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;

    char *text = trial_own(trial, TEXT_LIMIT + 1, NULL);
    ssize_t length = read(fd, text, TEXT_LIMIT);
    close(fd);
    if (length > 0 && text[length - 1] == '\n')
        text[length - 1] = '\0';
    return length < 0 ? NULL : text;
}

int read_setting(struct trial *trial, const char *path)
{
    int value = kernel_file_number(path, INT_MIN);

    if (value == INT_MIN)
        trial_skip(trial, "cannot read %s", path);
    return value;
}

int try_setting(const char *path, int value)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    char text[16];

    if (fd < 0)
        return -1;

    ssize_t result = write(fd, text, snprintf(text, sizeof(text), "%d\n", value));
    close(fd);
    return (int)result;
}

struct old_setting {
    const char *path;
    int value;
};

static void restore(void *memory)
{
    const struct old_setting *old = memory;

    try_setting(old->path, old->value);
}

void change_setting(struct trial *trial, const char *path, int value)
{
    struct old_setting old = {path, read_setting(trial, path)};

    if (!(trial->context->offers & NEEDS_STRESS))
        trial_skip(trial, "needs --stress, to change %s", path);
    if (access(path, W_OK) < 0)
        trial_skip(trial, "cannot change %s: %s", path, strerror(errno));
    *(struct old_setting *)trial_own(trial, sizeof(old), restore) = old;
    expect_errno(trial, try_setting(path, value), 0, path);
    expect_equal(trial, read_setting(trial, path), value, "%s, read back", path);
}

const char *core_pmu_path(struct trial *trial, const char *name)
{
    const char *hybrid =
        trial_text(trial, PMU_FOLDER "/%s", core_type_name(trial->context->pmu->core));

    return trial_text(trial, "%s/%s", access(hybrid, F_OK) == 0 ? hybrid : PMU_FOLDER "/cpu", name);
}

bool core_pmu_has(struct trial *trial, const char *name)
{
    return access(core_pmu_path(trial, name), F_OK) == 0;
}

static void release_paths(void *paths)
{
    globfree(paths);
}

const glob_t *find_paths(struct trial *trial, const char *pattern)
{
    glob_t *paths = trial_own(trial, sizeof(*paths), release_paths);

    glob(pattern, GLOB_BRACE, NULL, paths);
    return paths;
}

void expect_file_only_if(struct trial *trial, const char *name, bool has_feature)
{
    expect(trial, has_feature || !core_pmu_has(trial, name),
           "sysfs has %s, for a feature that this CPU lacks", name);
}

const char *mount_point(struct trial *trial, const char *type)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    const char *found = NULL;

    for (const struct mntent *mount; mounts && !found && (mount = getmntent(mounts));) {
        if (strcmp(mount->mnt_type, type) == 0)
            found = trial_text(trial, "%s", mount->mnt_dir);
    }
    if (mounts)
        endmntent(mounts);
    return found;
}

/* The file names two clocks, each with seconds and nanoseconds. */
bool in_time_namespace(void)
{
    static int answer = -1;

    if (answer < 0) {
        int fd = open("/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
        char text[256] = "";

        answer = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && strpbrk(text, "123456789");
        if (fd >= 0)
            close(fd);
    }
    return answer;
}

bool in_pid_namespace(void)
{
    const ino_t first_namespace = 0xeffffffc; /* PROC_PID_INIT_INO */
    struct stat status;

    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != first_namespace;
}
