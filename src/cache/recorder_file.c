/* The file of the access log. Writers take turns under a lock, so that only one adds the header or
 * rotates. Where the lock cannot be had, appending alone still keeps their lines apart. */

#include "cache/recorder_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/fork.h"
#include "base/thread.h"
#include "format/access_log.h"

#define HEADER_BYTES (sizeof FORE_ACCESS_LOG_HEADER - 1)
#define LOCK_PATIENCE_NS (2 * FORE_SECOND_NS)
#define LOCK_PERIOD_NS FORE_MILLISECOND_NS
#define OPENINGS_MAX 8

static int open_in_folder(const char *path)
{
    int descriptor = fore_lock_file_open(path);
    const char *slash = strrchr(path, '/');
    char folder[PATH_MAX];

    if (descriptor >= 0 || errno != ENOENT || slash == NULL)
        return descriptor;

    snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
    return fore_folder_make(folder, 0700) == 0 ? fore_lock_file_open(path) : -1;
}

/* A process that was stopped in its turn must not stop the others. */
static void wait_for_turn(int descriptor)
{
    uint64_t deadline_ns = fore_now_ns() + LOCK_PATIENCE_NS;

    while (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           fore_now_ns() < deadline_ns)
        fore_sleep(LOCK_PERIOD_NS);
}

static bool has_name(const struct stat *file, const char *path)
{
    struct stat named;

    return stat(path, &named) == 0 && named.st_ino == file->st_ino && named.st_dev == file->st_dev;
}

/* A write that failed may have left only a part of the header. */
static bool starts_as_log(int descriptor, uint64_t size_bytes)
{
    char start[HEADER_BYTES];
    ssize_t length = size_bytes > 0 ? fore_file_read(descriptor, start, sizeof start, 0) : 0;

    return length >= 0 && memcmp(start, FORE_ACCESS_LOG_HEADER, (size_t)length) == 0;
}

static struct fore_view missing_before_lines(int descriptor, uint64_t size_bytes)
{
    char last = '\n';

    if (size_bytes < HEADER_BYTES)
        return fore_view_of_text(&FORE_ACCESS_LOG_HEADER[size_bytes]);

    bool is_cut = fore_file_read(descriptor, &last, 1, size_bytes - 1) == 1 && last != '\n';

    return fore_view_of_text(is_cut ? "\n" : "");
}

static enum fore_status write_lines(int descriptor, uint64_t size_bytes, struct fore_view lines,
                                    struct fore_error *error)
{
    struct fore_view before = missing_before_lines(descriptor, size_bytes);
    struct iovec parts[] = {{(void *)before.data, before.length},
                            {(void *)lines.data, lines.length}};

    if (fcntl(descriptor, F_SETFL, O_APPEND) != 0 ||
        fore_file_write_parts(descriptor, parts, 2, size_bytes) != 0)
        return fore_fail_errno(error, "writing");
    return FORE_OK;
}

static enum fore_status rotate(const char *path, struct fore_error *error)
{
    char older[PATH_MAX + sizeof ".1"];

    snprintf(older, sizeof older, "%s.1", path);
    return rename(path, older) == 0 ? FORE_OK : fore_fail_errno(error, "renaming it to %s", older);
}

/* FORE_CHANGED if the path has to be opened again. */
static enum fore_status take_turn(int descriptor, const char *path, uint64_t limit_bytes,
                                  struct fore_view lines, struct fore_error *error)
{
    struct stat file;

    wait_for_turn(descriptor);

    if (fstat(descriptor, &file) != 0)
        return fore_fail_errno(error, "examining it");
    if (!S_ISREG(file.st_mode))
        return fore_fail(error, FORE_INVALID, "it is not a plain file");

    uint64_t size_bytes = (uint64_t)file.st_size;
    bool is_full = size_bytes > HEADER_BYTES && size_bytes + lines.length > limit_bytes;
    bool is_current = has_name(&file, path);

    if (!starts_as_log(descriptor, size_bytes))
        return fore_fail(error, FORE_INVALID, "it holds something other than an access log");
    if (is_current && !is_full)
        return write_lines(descriptor, size_bytes, lines, error);

    enum fore_status status = is_current ? rotate(path, error) : FORE_OK;

    return status == FORE_OK ? fore_fail(error, FORE_CHANGED, "it keeps being replaced") : status;
}

enum fore_status fore_recorder_file_append(const char *path, uint64_t limit_bytes,
                                           struct fore_view lines, struct fore_error *error)
{
    enum fore_status status = FORE_CHANGED;

    for (size_t i = 0; status == FORE_CHANGED && i < OPENINGS_MAX; i++) {
        int descriptor = open_in_folder(path);

        if (descriptor < 0 && errno == ELOOP)
            return fore_fail(error, FORE_INVALID, "it is a link; name the file itself");
        if (descriptor < 0)
            return fore_fail_errno(error, "opening");

        status = take_turn(descriptor, path, limit_bytes, lines, error);
        fore_lock_file_close(descriptor);
    }
    return status;
}
