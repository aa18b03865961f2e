/* The thread that looks after a cache's folders: it examines their disks, finishes their surveys,
 * and loads and saves the history. */

#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/thread.h"
#include "cache/disk_health.h"
#include "cache/tiers_state.h"

#define ROUND_NS (250 * FORE_MILLISECOND_NS)
#define TROUBLED_PERIOD_NS FORE_SECOND_NS
#define SOUND_PERIOD_NS (60 * FORE_SECOND_NS)
#define LATENCY_SMOOTHING 4

/* Between steps of a survey, so that readers get the ledger too. */
#define SURVEY_PAUSE_NS (200 * FORE_MICROSECOND_NS)

/* Saving takes at most one part in so many of the time. */
#define SAVE_PERIOD_NS (30 * FORE_SECOND_NS)
#define SAVE_SHARE 500

#define PIECES_AT_START 256

struct saving {
    uint64_t due_ns;
    uint64_t visits;
};

static bool name_history(struct fore_tiers *tiers, size_t place, char path[PATH_MAX])
{
    const char *folder = fore_disk_folder(tiers->each[place].disk);

    if (folder != NULL)
        snprintf(path, PATH_MAX, "%s/" FORE_HISTORY_FILE_NAME, folder);
    return folder != NULL;
}

void fore_warden_prepare(struct fore_tiers *tiers)
{
    char newest[PATH_MAX] = "";
    time_t newest_time = 0;

    for (size_t place = 0; place < tiers->count; place++) {
        char path[PATH_MAX];
        struct stat status;

        if (name_history(tiers, place, path) && stat(path, &status) == 0 &&
            status.st_mtime > newest_time) {
            memcpy(newest, path, sizeof newest);
            newest_time = status.st_mtime;
        }
    }

    tiers->loading = fore_history_load_begin(&tiers->shared, newest);

    for (size_t piece = 0; piece < PIECES_AT_START && !tiers->is_loaded; piece++)
        tiers->is_loaded = !fore_history_load_more(&tiers->shared, &tiers->loading);
}

/* To the first folder that takes it. */
static void save(struct fore_tiers *tiers, struct saving *saving)
{
    uint64_t start_ns = fore_now_ns();
    char path[PATH_MAX];

    pthread_mutex_lock(&tiers->shared.lock);
    bool is_news = tiers->is_loaded && tiers->visits != saving->visits;
    uint64_t visits = tiers->visits;
    pthread_mutex_unlock(&tiers->shared.lock);

    for (size_t place = 0; place < tiers->count && is_news; place++) {
        if (name_history(tiers, place, path) && fore_history_save(&tiers->shared, path) == 0) {
            saving->visits = visits;
            break;
        }
    }

    saving->due_ns = start_ns + fore_max(SAVE_PERIOD_NS, SAVE_SHARE * (fore_now_ns() - start_ns));
}

void fore_warden_note(struct fore_tiers *tiers, size_t place, enum fore_tier_state state,
                      const struct fore_error *trouble)
{
    struct fore_tier *tier = &tiers->each[place];
    char name[FORE_TIER_NAME_BYTES];

    pthread_mutex_lock(&tiers->shared.lock);
    enum fore_tier_state before = tier->state;

    tier->state = state;
    tier->trouble = state != FORE_TIER_SERVING ? *trouble : (struct fore_error){0};
    tier->outages += before == FORE_TIER_SERVING && state != FORE_TIER_SERVING;

    snprintf(name, sizeof name, "%s", fore_tiers_name(tiers, place));
    fore_history_retune(tiers->shared.history, &tiers->settings.policy,
                        fore_tiers_hot_bytes(tiers));
    pthread_mutex_unlock(&tiers->shared.lock);

    if (state == before)
        return;

    if (state == FORE_TIER_SERVING)
        fore_warn("the tier %s is back in service", name);
    else if (state == FORE_TIER_FULL)
        fore_warn("the tier %s takes no more blocks until its disk has room: %s", name,
                  trouble->message);
    else
        fore_warn("the tier %s is out of service until it recovers: %s", name, trouble->message);
}

static void examine_if_due(struct fore_tiers *tiers, size_t place)
{
    struct fore_tier *tier = &tiers->each[place];
    uint64_t period_ns =
        fore_disk_needs_examining(tier->disk) ? TROUBLED_PERIOD_NS : SOUND_PERIOD_NS;
    struct fore_disk_verdict verdict;

    if (tier->examined_ns != 0 && fore_now_ns() - tier->examined_ns < period_ns)
        return;

    fore_disk_examine(tier->disk, &verdict);

    pthread_mutex_lock(&tiers->shared.lock);
    tier->examined_ns = fore_now_ns();

    if (tier->measured_ns == 0)
        tier->measured_ns = verdict.latency_ns;
    else if (verdict.latency_ns != 0)
        tier->measured_ns =
            (tier->measured_ns * (LATENCY_SMOOTHING - 1) + verdict.latency_ns) / LATENCY_SMOOTHING;
    pthread_mutex_unlock(&tiers->shared.lock);

    fore_warden_note(tiers, place, verdict.state, &verdict.trouble);
}

/* True while a survey is unfinished. */
static bool make_round(struct fore_tiers *tiers)
{
    bool is_surveying = false;

    fore_tiers_catch_up(tiers);

    for (size_t place = 0; place < tiers->count; place++) {
        examine_if_due(tiers, place);
        fore_disk_refresh(tiers->each[place].disk);

        struct fore_disk_state state = fore_disk_state(tiers->each[place].disk);

        is_surveying |= state.takes_blocks && !state.is_surveyed &&
                        !fore_disk_needs_examining(tiers->each[place].disk);
    }
    return is_surveying;
}

void *fore_warden_run(void *argument)
{
    struct fore_tiers *tiers = argument;
    struct saving saving = {.due_ns = fore_now_ns() + SAVE_PERIOD_NS};

    fore_observer_set(tiers->observer);

    for (bool stopping = false; !stopping;) {
        bool is_loading = fore_history_load_more(&tiers->shared, &tiers->loading);
        bool is_busy = make_round(tiers) || is_loading;

        if (fore_now_ns() >= saving.due_ns)
            save(tiers, &saving);

        pthread_mutex_lock(&tiers->shared.lock);
        tiers->is_loaded = !is_loading;

        if (!tiers->stopping)
            fore_wait_until(&tiers->stopped, &tiers->shared.lock,
                            fore_now_ns() + (is_busy ? SURVEY_PAUSE_NS : ROUND_NS));

        stopping = tiers->stopping;
        pthread_mutex_unlock(&tiers->shared.lock);
    }

    fore_tiers_catch_up(tiers);
    save(tiers, &saving);
    return NULL;
}
