/* The log of an array's writes. Whoever adds to it holds a lock that dies with its process, and
 * `sequence` is odd meanwhile: odd with the lock free means that a writer was killed. */

#include "array/changes.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/observer.h"
#include "cache/locks.h"

/* Part of the name, so that releases with other layouts never share memory. */
#define LAYOUT "array changes 1"

#define PATROL_FILES 8

struct fore_changes_log {
    struct fore_digest name;
    _Atomic uint64_t sequence;
    _Atomic uint64_t count;
    _Atomic uint64_t noted; /* runs ahead of `count` during a write */
    _Atomic uint64_t lines[FORE_CHANGES_KEPT];
    _Atomic uint64_t versions[];
};

/* During a write nothing can be told from the time, but the writer never changes the size. */
static bool is_accounted_for(const struct fore_changes *changes, const struct fore_array_file *file,
                             int descriptor)
{
    const struct fore_changes_log *log = changes->log;
    uint64_t sequence = log->sequence;
    struct stat status;

    if ((descriptor >= 0 ? fstat(descriptor, &status) : stat(file->url, &status)) != 0 ||
        (uint64_t)status.st_size != file->info.size_bytes)
        return false;

    return fore_array_file_version(&status) == log->versions[file - changes->files->items] ||
           sequence % 2 == 1 || log->sequence != sequence;
}

static bool accepts(void *context, void *memory)
{
    struct fore_changes *changes = context;
    const struct fore_array_files *files = changes->files;

    changes->log = memory;
    fore_changes_count(changes);

    for (size_t i = 0; i < files->count; i++) {
        if (files->items[i].is_local && !is_accounted_for(changes, &files->items[i], -1))
            return false;
    }
    return true;
}

static void prepare(void *context, void *memory)
{
    const struct fore_array_files *files = ((struct fore_changes *)context)->files;
    struct fore_changes_log *log = memory;
    uint64_t birth[] = {fore_wall_ns(), fore_now_ns(), (uint64_t)gettid()};

    log->name = fore_digest_of(birth, sizeof birth);

    for (size_t i = 0; i < files->count; i++)
        log->versions[i] = files->items[i].version;
}

enum fore_status fore_changes_init(struct fore_changes *changes,
                                   const struct fore_commons_hall *hall,
                                   const struct fore_array_files *files,
                                   struct fore_digest identity, struct fore_error *error)
{
    struct fore_commons_spec spec = {
        .name = fore_digest_extend(identity, LAYOUT, strlen(LAYOUT)),
        .size_bytes = sizeof *changes->log + files->count * sizeof changes->log->versions[0],
        .accepts = accepts,
        .prepare = prepare,
        .context = changes,
    };

    *changes = (struct fore_changes){files, hall->locks, .writing = PTHREAD_MUTEX_INITIALIZER};

    enum fore_status status = fore_commons_join(hall, &spec, &changes->commons, error);

    changes->log = changes->commons.memory;
    return status;
}

void fore_changes_fini(struct fore_changes *changes)
{
    fore_commons_leave(&changes->commons);
}

struct fore_digest fore_changes_name(const struct fore_changes *changes)
{
    return changes->log->name;
}

struct fore_digest fore_changes_versions(const struct fore_changes *changes)
{
    struct fore_digest digest = {0};

    for (size_t i = 0; i < changes->files->count; i++) {
        uint64_t version = changes->log->versions[i];

        digest = fore_digest_extend(digest, &version, sizeof version);
    }
    return digest;
}

/* Needs both locks. What a killed writer did to a file cannot be told from what a stranger has done
 * since, so the versions stay as they were, and the file counts as changed. */
static void recover(struct fore_changes *changes)
{
    struct fore_changes_log *log = changes->log;

    if (log->sequence % 2 == 1) {
        log->noted += FORE_CHANGES_KEPT + 1;
        log->count = log->noted;
        log->sequence++;
    }
}

uint64_t fore_changes_count(struct fore_changes *changes)
{
    struct fore_changes_log *log = changes->log;

    if (log->sequence % 2 == 1 && pthread_mutex_trylock(&changes->writing) == 0) {
        if (fore_lock_try(changes->locks, FORE_LOCK_CLAIM, log->name.low)) {
            recover(changes);
            fore_lock_drop(changes->locks, FORE_LOCK_CLAIM, log->name.low);
        }
        pthread_mutex_unlock(&changes->writing);
    }
    return log->count;
}

uint64_t fore_changes_line(const struct fore_changes *changes, uint64_t number)
{
    return changes->log->lines[number % FORE_CHANGES_KEPT];
}

bool fore_changes_reach(const struct fore_changes *changes, uint64_t number)
{
    return changes->log->noted - number <= FORE_CHANGES_KEPT;
}

uint64_t fore_changes_follow(struct fore_changes *changes, const struct fore_table *table,
                             fore_word *followed)
{
    uint64_t count = fore_changes_count(changes);
    uint64_t first = fore_load(followed);

    if (first >= count)
        return count;

    for (uint64_t number = first; number < count && fore_changes_reach(changes, first); number++)
        fore_table_forget(table, fore_changes_line(changes, number), count);

    if (!fore_changes_reach(changes, first)) {
        for (uint64_t set = 0; set < table->set_count; set++)
            fore_table_forget_in(table, set * FORE_WAYS, FORE_LINES_MAX, count);
    }

    fore_raise(followed, count);
    return count;
}

enum fore_status fore_changes_check(struct fore_changes *changes,
                                    const struct fore_array_file *file, int descriptor,
                                    struct fore_error *error)
{
    if (is_accounted_for(changes, file, descriptor))
        return FORE_OK;

    return fore_fail(error, FORE_CHANGED,
                     "something else has changed it since it was opened; open it again");
}

enum fore_status fore_changes_patrol(struct fore_changes *changes, struct fore_error *error)
{
    const struct fore_array_files *files = changes->files;
    size_t first = atomic_fetch_add(&changes->patrolled, PATROL_FILES);
    enum fore_status status = FORE_OK;

    fore_changes_count(changes);

    for (size_t i = 0; status == FORE_OK && i < fore_min(PATROL_FILES, files->count); i++) {
        const struct fore_array_file *file = &files->items[(first + i) % files->count];

        if (file->is_local)
            status = fore_array_file_blame(
                file, fore_changes_check(changes, file, file->descriptor, error), error);
    }
    return status;
}

static enum fore_status begin_locked(struct fore_changes *changes, struct fore_error *error)
{
    const struct fore_array_files *files = changes->files;

    recover(changes);

    /* Afterwards, a stranger's change would pass for this one. */
    for (size_t i = 0; i < files->count; i++) {
        const struct fore_array_file *file = &files->items[i];
        enum fore_status status = fore_changes_check(changes, file, file->writer, error);

        if (status != FORE_OK)
            return fore_array_file_blame(file, status, error);
    }

    changes->log->sequence++;
    return FORE_OK;
}

static void unlock(struct fore_changes *changes)
{
    fore_lock_drop(changes->locks, FORE_LOCK_CLAIM, changes->log->name.low);
    pthread_mutex_unlock(&changes->writing);
}

enum fore_status fore_changes_begin(struct fore_changes *changes, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    pthread_mutex_lock(&changes->writing);

    /* Only a reader that is recovering can be in the way, and for a moment. */
    if (!fore_lock_take(changes->locks, FORE_LOCK_CLAIM, changes->log->name.low,
                        10 * FORE_SECOND_NS))
        status = fore_fail(error, FORE_UNAVAILABLE, "a stopped process holds the array's lock");

    if (status == FORE_OK)
        status = begin_locked(changes, error);
    if (status != FORE_OK)
        unlock(changes);
    return status;
}

void fore_changes_note(struct fore_changes *changes, uint64_t first_line, uint64_t line_count)
{
    struct fore_changes_log *log = changes->log;
    uint64_t number = log->noted;

    if (line_count > 0 && number > log->count &&
        fore_changes_line(changes, number - 1) == first_line) {
        first_line++;
        line_count--;
    }

    log->noted = number + line_count;

    for (uint64_t i = 0; i < line_count && line_count <= FORE_CHANGES_KEPT; i++)
        log->lines[(number + i) % FORE_CHANGES_KEPT] = first_line + i;
}

void fore_changes_end(struct fore_changes *changes)
{
    const struct fore_array_files *files = changes->files;
    struct fore_changes_log *log = changes->log;
    struct stat status;

    for (size_t i = 0; i < files->count; i++) {
        if (fstat(files->items[i].writer, &status) == 0)
            log->versions[i] = fore_array_file_version(&status);
    }

    log->count = log->noted;
    log->sequence++;
    unlock(changes);
}
