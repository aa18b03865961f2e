/* Scans many tars side by side. No thread starts a tar more than one round ahead of the one being
 * handed over, which bounds the memory that results hold. */

#include "dataset/survey.h"

#include <assert.h>
#include <stdlib.h>

#include "base/observer.h"
#include "base/thread.h"

/* Reading everything is limited by bandwidth; hopping from header to header, by latency. */
#define READING_THREADS 4
#define HOPPING_THREADS 32
#define HOP_BYTES (16 * FORE_KIB)
#define CACHE_BYTES (2 * READING_THREADS * FORE_STREAM_AHEAD_MAX * FORE_BLOCK_BYTES)

struct slot {
    struct fore_survey_result result;
    bool ready;
};

struct run {
    const struct fore_survey *survey;
    struct fore_cache *cache;
    size_t slot_count;
    _Atomic uint64_t done_bytes;
    atomic_bool stopping;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t started;
    size_t handed_over;
    struct slot slots[HOPPING_THREADS];
};

enum fore_status fore_survey_cache_open(const struct fore_settings *settings,
                                        struct fore_counters *counters, struct fore_cache **cache,
                                        struct fore_error *error)
{
    struct fore_settings without_folder = *settings;
    struct fore_cache_options options = {&without_folder, CACHE_BYTES, .counters = counters};

    without_folder.cache_size_bytes = 0;
    return fore_cache_open(&options, cache, error);
}

static enum fore_status scan_one(struct run *run, struct fore_survey_result *result)
{
    const struct fore_survey *survey = run->survey;
    const struct fore_object_info *info = &survey->tars->infos[result->tar];
    struct fore_object_spec spec = {
        .url = survey->tars->urls.items[result->tar],
        .size_bytes = info->size_bytes,
        .version = info->version,
    };
    struct fore_stream stream = {
        .cache = run->cache,
        .size_bytes = info->size_bytes,
        .piece_bytes = survey->options.checksums ? FORE_BLOCK_BYTES : HOP_BYTES,
        .pieces_ahead = survey->options.checksums ? FORE_STREAM_AHEAD_MAX : 1,
    };

    enum fore_status status =
        fore_cache_add_object(run->cache, &spec, &stream.object, &result->error);

    if (status == FORE_OK)
        status = fore_scan_tar(&stream, survey->options, &result->scan, &run->done_bytes,
                               &result->error);

    fore_stream_fini(&stream);
    return status;
}

static bool is_stopping(void *context)
{
    return ((struct run *)context)->stopping;
}

static void *scan_tars(void *argument)
{
    struct run *run = argument;
    struct fore_observer observer = {sizeof observer, run, .interrupted = is_stopping};

    fore_observer_set(&observer);
    pthread_mutex_lock(&run->lock);

    while (!run->stopping && run->started < run->survey->tars->urls.count) {
        if (run->started == run->handed_over + run->slot_count) {
            pthread_cond_wait(&run->changed, &run->lock);
            continue;
        }

        struct slot *slot = &run->slots[run->started % run->slot_count];

        slot->result.tar = run->started++;
        pthread_mutex_unlock(&run->lock);
        slot->result.status = scan_one(run, &slot->result);
        pthread_mutex_lock(&run->lock);

        slot->ready = true;
        pthread_cond_broadcast(&run->changed);
    }

    pthread_mutex_unlock(&run->lock);
    fore_observer_set(NULL);
    return NULL;
}

static enum fore_status hand_over(struct run *run, struct fore_error *error)
{
    const struct fore_survey *survey = run->survey;
    struct fore_progress progress = {survey->action, .total_bytes = survey->tars->total_bytes};
    enum fore_status status = FORE_OK;

    assert(run->slot_count > 0);

    while (status == FORE_OK && !progress.finished) {
        struct slot *slot = &run->slots[run->handed_over % run->slot_count];

        pthread_mutex_lock(&run->lock);
        status = slot->ready ? FORE_OK : fore_wait(&run->changed, &run->lock, error);
        bool ready = slot->ready;
        pthread_mutex_unlock(&run->lock);

        if (status == FORE_OK && ready) {
            status = survey->visit(survey->context, &slot->result, error);
            progress.samples += slot->result.scan.sample_count;
            fore_scan_fini(&slot->result.scan);

            pthread_mutex_lock(&run->lock);
            slot->ready = false;
            progress.finished = ++run->handed_over == survey->tars->urls.count;
            pthread_cond_broadcast(&run->changed);
            pthread_mutex_unlock(&run->lock);
        }

        progress.done_bytes = run->done_bytes;
        if (status == FORE_OK)
            fore_report_progress(&progress);
    }
    return status;
}

enum fore_status fore_survey_run(const struct fore_survey *survey, struct fore_cache *cache,
                                 struct fore_error *error)
{
    struct run *run = calloc(1, sizeof *run);
    pthread_t threads[HOPPING_THREADS];
    size_t thread_count = 0;
    enum fore_status status = FORE_OK;

    if (run == NULL)
        return fore_fail_memory(error);

    run->survey = survey;
    run->cache = cache;
    run->slot_count = survey->options.checksums ? READING_THREADS : HOPPING_THREADS;
    pthread_mutex_init(&run->lock, NULL);
    pthread_cond_init(&run->changed, NULL);

    while (status == FORE_OK &&
           thread_count < fore_min(run->slot_count, survey->tars->urls.count)) {
        status = fore_thread_start(&threads[thread_count], "fore-scan", scan_tars, run, error);
        thread_count += status == FORE_OK;
    }

    if (status == FORE_OK)
        status = hand_over(run, error);

    pthread_mutex_lock(&run->lock);
    run->stopping = true;
    pthread_cond_broadcast(&run->changed);
    pthread_mutex_unlock(&run->lock);

    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < run->slot_count; i++)
        fore_scan_fini(&run->slots[i].result.scan);

    pthread_cond_destroy(&run->changed);
    pthread_mutex_destroy(&run->lock);
    free(run);
    return status;
}
