/* Records a cache's accesses. Readers fill one batch while a thread writes the other; what finds
 * no room is counted and dropped. A child of fork records nothing, and leaves the file alone. */

#include "cache/recorder.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/observer.h"
#include "base/thread.h"
#include "cache/recorder_file.h"
#include "format/access_log.h"

#define BATCH_ACCESSES 32768
#define WRITE_PERIOD_NS (200 * FORE_MILLISECOND_NS)
#define WRITE_BYTES (256 * FORE_KIB)

_Static_assert(FORE_LOGGED_NEVER == FORE_TICK_NEVER && FORE_LOGGED_DUE == FORE_PLAN_DUE &&
                   (int)FORE_EVENT_INTENT == FORE_ACCESS_INTENT &&
                   (int)FORE_EVENT_END == FORE_ACCESS_END,
               "the log spells an access as the cache does");

struct batch {
    size_t count;
    uint64_t dropped;
    struct fore_access accesses[BATCH_ACCESSES];
};

struct fore_recorder {
    char *path;
    uint64_t limit_bytes;
    uint64_t generation;
    const struct fore_observer *observer;
    pthread_t thread;

    /* The thread's own. */
    struct fore_buffer lines;
    uint64_t unwritten; /* accesses that the file refused, and that no line owns up to yet */
    bool has_warned_of_file;
    bool has_warned_of_drops;

    struct {
        pthread_mutex_t lock;
        pthread_cond_t wanted;
        struct batch *filling;
        atomic_bool stopping;
    } shared;

    struct batch batches[2];
};

static void append_line(struct fore_buffer *lines, const struct fore_access *access, uint64_t lost)
{
    struct fore_logged_access logged = {
        .event = (enum fore_event)access->kind,
        .time_ns = access->time_ns,
        .key = access->name.key,
        .size_bytes = access->name.length,
        .read_bytes = access->read_bytes,
        .next_tick = access->next_tick,
        .plan = {access->plan, access->tick, access->ticks_per_second},
        .lost = lost,
    };

    fore_access_log_append(lines, &logged);
}

static bool write_lines(struct fore_recorder *recorder)
{
    struct fore_error error;
    enum fore_status status =
        recorder->lines.failed
            ? fore_fail_memory(&error)
            : fore_recorder_file_append(recorder->path, recorder->limit_bytes,
                                        fore_buffer_view(&recorder->lines), &error);

    if (status != FORE_OK && !recorder->has_warned_of_file)
        fore_warn("cannot record accesses in %s: %s", recorder->path, error.message);

    recorder->has_warned_of_file |= status != FORE_OK;
    fore_buffer_clear(&recorder->lines);
    return status == FORE_OK;
}

static void write_batch(struct fore_recorder *recorder, const struct batch *batch)
{
    for (size_t start = 0, end = 0; start < batch->count; start = end) {
        uint64_t lost = recorder->unwritten;

        while (end + 1 < batch->count && recorder->lines.length < WRITE_BYTES)
            append_line(&recorder->lines, &batch->accesses[end++], 0);

        lost += end + 1 == batch->count ? batch->dropped : 0;
        append_line(&recorder->lines, &batch->accesses[end++], lost);

        recorder->unwritten = write_lines(recorder) ? 0 : lost + (end - start);
    }

    if (batch->dropped > 0 && !recorder->has_warned_of_drops)
        fore_warn("accesses come faster than %s takes them, so some are left out of it",
                  recorder->path);
    recorder->has_warned_of_drops |= batch->dropped > 0;
}

/* Waits until a write is due, and gives the readers the other batch. */
static struct batch *take_batch(struct fore_recorder *recorder, bool *is_last)
{
    pthread_mutex_lock(&recorder->shared.lock);
    struct batch *full = recorder->shared.filling;
    struct batch *empty = &recorder->batches[full == recorder->batches];

    while (!recorder->shared.stopping && full->count == 0)
        pthread_cond_wait(&recorder->shared.wanted, &recorder->shared.lock);

    if (!recorder->shared.stopping && full->count < BATCH_ACCESSES / 4)
        fore_wait_until(&recorder->shared.wanted, &recorder->shared.lock,
                        fore_now_ns() + WRITE_PERIOD_NS);

    empty->count = 0;
    empty->dropped = 0;
    recorder->shared.filling = empty;
    *is_last = recorder->shared.stopping;

    pthread_mutex_unlock(&recorder->shared.lock);
    return full;
}

static void *keep_writing(void *argument)
{
    struct fore_recorder *recorder = argument;
    struct fore_helper_observer helper;

    fore_helper_observer_set(&helper, recorder->observer, &recorder->shared.stopping);

    /* A file that cannot be written is then reported at the start, not with the first read. */
    write_lines(recorder);

    for (bool is_last = false; !is_last;)
        write_batch(recorder, take_batch(recorder, &is_last));
    return NULL;
}

/* The process may change its folder later. */
static char *absolute_path(const char *path)
{
    char folder[PATH_MAX];

    if (path[0] == '/' || getcwd(folder, sizeof folder) == NULL)
        return strdup(path);
    return fore_string_format("%s/%s", folder, path);
}

static void free_recorder(struct fore_recorder *recorder)
{
    pthread_cond_destroy(&recorder->shared.wanted);
    pthread_mutex_destroy(&recorder->shared.lock);
    fore_buffer_fini(&recorder->lines);
    free(recorder->path);
    free(recorder);
}

enum fore_status fore_recorder_open(const struct fore_settings *settings,
                                    const struct fore_observer *observer,
                                    struct fore_recorder **recorder, struct fore_error *error)
{
    *recorder = NULL;

    if (settings->access_log[0] == 0)
        return FORE_OK;
    if (strstr(settings->access_log, "://") != NULL)
        return fore_fail(error, FORE_INVALID,
                         "the access log must be a file on this machine, not %s",
                         settings->access_log);

    struct fore_recorder *opened = calloc(1, sizeof *opened);

    if (opened == NULL)
        return fore_fail_memory(error);

    opened->path = absolute_path(settings->access_log);
    opened->limit_bytes = settings->access_log_bytes;
    opened->generation = fore_fork_generation();
    opened->observer = observer;
    opened->shared.filling = opened->batches;
    pthread_mutex_init(&opened->shared.lock, NULL);
    pthread_cond_init(&opened->shared.wanted, NULL);

    enum fore_status status =
        opened->path != NULL
            ? fore_thread_start(&opened->thread, "fore-recorder", keep_writing, opened, error)
            : fore_fail_memory(error);

    if (status == FORE_OK)
        *recorder = opened;
    else
        free_recorder(opened);
    return status;
}

static bool is_usable(const struct fore_recorder *recorder)
{
    return recorder != NULL && recorder->generation == fore_fork_generation();
}

void fore_recorder_close(struct fore_recorder *recorder)
{
    if (!is_usable(recorder))
        return;

    pthread_mutex_lock(&recorder->shared.lock);
    recorder->shared.stopping = true;
    pthread_cond_signal(&recorder->shared.wanted);
    pthread_mutex_unlock(&recorder->shared.lock);

    pthread_join(recorder->thread, NULL);
    free_recorder(recorder);
}

void fore_recorder_note(struct fore_recorder *recorder, const struct fore_access *access)
{
    if (!is_usable(recorder))
        return;

    pthread_mutex_lock(&recorder->shared.lock);
    struct batch *batch = recorder->shared.filling;

    if (batch->count < BATCH_ACCESSES)
        batch->accesses[batch->count++] = *access;
    else
        batch->dropped++;

    if (batch->count == 1 || batch->count == BATCH_ACCESSES / 4)
        pthread_cond_signal(&recorder->shared.wanted);
    pthread_mutex_unlock(&recorder->shared.lock);
}
