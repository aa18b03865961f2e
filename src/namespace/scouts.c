/* Scouts. An object counts as part of a series if the one before it was begun a short while ago, so
 * a reader of shuffled objects causes next to no guesses. A guess that fails is simply dropped. */

#include "namespace/scouts.h"

#include <stdlib.h>

#include "base/clock.h"
#include "namespace/register.h"
#include "store/url.h"

#define THREADS_MAX 16
#define ERRANDS_MAX 256

/* From the last, as in model-00002-of-00009.v1.bin. */
#define NUMBERS_TRIED 3

/* A shard may keep its reader busy for minutes. */
#define SHARD_BYTES (8 * FORE_MIB)
#define SHARD_MEMORY_NS (600 * FORE_SECOND_NS)
#define FILE_MEMORY_NS (5 * FORE_SECOND_NS)

/* After what the present object's readers wish for. */
#define DUE_AFTER_NS (2 * FORE_SECOND_NS)

struct errand {
    struct fore_edition *source;
    char *key;
};

struct fore_scouts {
    struct fore_namespace *space;
    atomic_bool stopping;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct errand errands[ERRANDS_MAX];
    size_t first;
    size_t count;

    pthread_t threads[THREADS_MAX];
    size_t thread_count;
    size_t idle_count;
};

struct fore_scouts *fore_scouts_open(struct fore_namespace *space)
{
    struct fore_scouts *scouts = calloc(1, sizeof *scouts);

    if (scouts != NULL) {
        scouts->space = space;
        pthread_mutex_init(&scouts->lock, NULL);
        pthread_cond_init(&scouts->changed, NULL);
    }
    return scouts;
}

void fore_scouts_close(struct fore_scouts *scouts)
{
    if (scouts == NULL)
        return;

    pthread_mutex_lock(&scouts->lock);
    scouts->stopping = true;
    pthread_cond_broadcast(&scouts->changed);
    pthread_mutex_unlock(&scouts->lock);

    for (size_t i = 0; i < scouts->thread_count; i++)
        pthread_join(scouts->threads[i], NULL);

    pthread_cond_destroy(&scouts->changed);
    pthread_mutex_destroy(&scouts->lock);
    free(scouts);
}

static void fetch_head(struct fore_edition *edition)
{
    uint64_t length = fore_min(edition->info.size_bytes, FORE_SERIES_HEAD_BYTES);
    uint64_t end = fore_object_wish(edition->object, 0, length, fore_tick_after(DUE_AFTER_NS));

    pthread_mutex_lock(&edition->lock);
    if (edition->trails != NULL && edition->begun_ns == 0)
        fore_trails_prime(edition->trails, end);
    pthread_mutex_unlock(&edition->lock);
}

static void run_errand(struct fore_scouts *scouts, struct errand errand)
{
    const struct fore_target *source = &errand.source->target;
    char *url = scouts->stopping ? NULL : fore_url_join(source->root, errand.key);
    struct fore_target target = {source->root, errand.key, url, source->fresh_for_ns,
                                 source->cold_store};
    struct fore_edition *edition = NULL;
    struct fore_error ignored;

    if (url != NULL &&
        fore_register_look_up(scouts->space->known, &target, FORE_LOOKUP_METADATA, &edition,
                              &ignored) == FORE_OK &&
        edition->object != NULL)
        fetch_head(edition);

    fore_edition_close(edition);
    fore_edition_close(errand.source);
    free(errand.key);
    free(url);
}

static void *scout(void *argument)
{
    struct fore_scouts *scouts = argument;
    struct fore_helper_observer observer;

    fore_helper_observer_set(&observer, scouts->space->observer, &scouts->stopping);
    pthread_mutex_lock(&scouts->lock);

    while (scouts->count > 0 || !scouts->stopping) {
        if (scouts->count == 0) {
            scouts->idle_count++;
            pthread_cond_wait(&scouts->changed, &scouts->lock);
            scouts->idle_count--;
            continue;
        }

        struct errand errand = scouts->errands[scouts->first];

        scouts->first = (scouts->first + 1) % ERRANDS_MAX;
        scouts->count--;

        pthread_mutex_unlock(&scouts->lock);
        run_errand(scouts, errand);
        pthread_mutex_lock(&scouts->lock);
    }

    pthread_mutex_unlock(&scouts->lock);
    return NULL;
}

static void send_scout(struct fore_scouts *scouts, struct fore_edition *source, const char *key)
{
    struct errand errand = {source, NULL};
    struct fore_error ignored;

    pthread_mutex_lock(&scouts->lock);

    if (scouts->count >= scouts->idle_count && scouts->thread_count < THREADS_MAX &&
        fore_thread_start(&scouts->threads[scouts->thread_count], "fore-scout", scout, scouts,
                          &ignored) == FORE_OK)
        scouts->thread_count++;

    if (scouts->thread_count > 0 && scouts->count < ERRANDS_MAX &&
        (errand.key = strdup(key)) != NULL) {
        source->references++;
        scouts->errands[(scouts->first + scouts->count++) % ERRANDS_MAX] = errand;
        pthread_cond_signal(&scouts->changed);
    }
    pthread_mutex_unlock(&scouts->lock);
}

/* The URL of a neighbour in the series as a new string, or NULL. Its key is left in the buffer. */
static char *neighbour_of(const struct fore_edition *edition, size_t number, int step,
                          struct fore_buffer *key)
{
    fore_buffer_clear(key);

    return fore_key_shift(edition->target.key, number, step, key)
               ? fore_url_join(edition->target.root, fore_buffer_text(key))
               : NULL;
}

static void guess(struct fore_scouts *scouts, struct fore_edition *edition, size_t number,
                  uint64_t run, uint64_t since_ns)
{
    struct fore_buffer key = {0};

    for (size_t step = 1; step <= fore_series_depth(run, edition->info.size_bytes); step++) {
        char *url = neighbour_of(edition, number, (int)step, &key);

        if (url != NULL && fore_register_claim_guess(scouts->space->known, url, since_ns))
            send_scout(scouts, edition, fore_buffer_text(&key));
        free(url);
    }
    fore_buffer_fini(&key);
}

void fore_scouts_notice(struct fore_scouts *scouts, struct fore_edition *edition)
{
    struct fore_register *known = scouts->space->known;
    uint64_t now_ns = fore_now_ns();
    uint64_t memory_ns = edition->info.size_bytes >= SHARD_BYTES ? SHARD_MEMORY_NS : FILE_MEMORY_NS;
    uint64_t since_ns = now_ns - fore_min(now_ns, memory_ns);

    /* Where an object was at hand, its neighbours will be too. */
    bool is_news = atomic_exchange(&edition->is_news, false);

    if (!is_news && edition->begun_ns + FILE_MEMORY_NS > now_ns)
        return;

    edition->begun_ns = now_ns;

    struct fore_buffer key = {0};
    uint64_t run = 0;
    bool follows = false;

    for (size_t number = 0; is_news && number < NUMBERS_TRIED && !follows; number++) {
        char *url = neighbour_of(edition, number, -1, &key);

        follows = url != NULL && fore_register_was_read(known, url, since_ns, &run);
        if (follows)
            guess(scouts, edition, number, ++run, now_ns - fore_min(now_ns, FILE_MEMORY_NS));
        free(url);
    }

    fore_register_note_read(known, edition->target.url, run);
    fore_buffer_fini(&key);
}
