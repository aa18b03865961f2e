/* Finds, stores and ranks blocks across a cache's folders. */

#include <unistd.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/thread.h"
#include "cache/disk_health.h"
#include "cache/ledger.h"
#include "cache/tiers_state.h"

struct fore_shared_history *fore_tiers_history(struct fore_tiers *tiers)
{
    return tiers->shared.history != NULL ? &tiers->shared : NULL;
}

struct fore_disk *fore_tiers_first(const struct fore_tiers *tiers)
{
    return tiers->each[0].disk;
}

uint64_t fore_tiers_capacity_bytes(struct fore_tiers *tiers)
{
    uint64_t bytes = 0;

    for (size_t place = 0; place < tiers->count; place++)
        bytes += fore_disk_state(tiers->each[place].disk).capacity_bytes;
    return bytes;
}

uint64_t fore_tiers_used_bytes(struct fore_tiers *tiers)
{
    uint64_t bytes = 0;

    for (size_t place = 0; place < tiers->count; place++) {
        fore_disk_refresh(tiers->each[place].disk);
        bytes += fore_disk_state(tiers->each[place].disk).used_bytes;
    }
    return bytes;
}

uint64_t fore_tiers_hot_bytes(struct fore_tiers *tiers)
{
    return tiers->count > 0 ? fore_disk_state(tiers->each[0].disk).capacity_bytes
                            : tiers->memory_bytes;
}

uint64_t fore_tiers_latency_ns(const struct fore_tiers *tiers, size_t place)
{
    uint64_t set_ns = tiers->settings.folders[place].latency_ns;

    return set_ns != 0 ? set_ns : tiers->each[place].measured_ns;
}

const char *fore_tiers_name(const struct fore_tiers *tiers, size_t place)
{
    return tiers->settings.folder_count > 0 ? tiers->settings.folders[place].name : "disk";
}

static uint64_t taken_bytes(struct fore_disk_state state)
{
    return state.is_surveyed ? state.used_bytes + FORE_LEDGER_FIXED_BYTES : state.capacity_bytes;
}

enum fore_admission fore_tiers_admission(struct fore_tiers *tiers, size_t place, uint32_t length)
{
    while (++place < tiers->count) {
        struct fore_disk_state state = fore_disk_state(tiers->each[place].disk);

        if (state.takes_blocks &&
            taken_bytes(state) + fore_ledger_cost_bytes(length) <= state.capacity_bytes)
            return FORE_ADMIT_IF_ROOM;
    }
    return FORE_ADMIT_IF_SOONER;
}

void fore_tiers_describe(struct fore_tiers *tiers, struct fore_shelves *shelves)
{
    shelves->count = tiers->count;
    shelves->policy = tiers->settings.policy;

    for (size_t place = 0; place < tiers->count; place++) {
        struct fore_disk_state state = fore_disk_state(tiers->each[place].disk);

        shelves->each[place] =
            (struct fore_shelf){state.capacity_bytes, taken_bytes(state),
                                fore_tiers_latency_ns(tiers, place), state.takes_blocks};
    }
}

int fore_tiers_open_block(struct fore_tiers *tiers, struct fore_block_name name, atomic_int *place)
{
    int failure = ENOENT;

    /* A block that rises can slip past the search, which is then repeated. */
    for (uint64_t moves = UINT64_MAX; moves != tiers->moves;) {
        moves = tiers->moves;

        for (size_t each = 0; each < tiers->count; each++) {
            int descriptor = fore_disk_open_block(tiers->each[each].disk, name);

            if (descriptor >= 0 && place != NULL)
                *place = (int)each;
            if (descriptor >= 0)
                return descriptor;
            if (errno != ENOENT)
                failure = errno;
        }
    }

    errno = failure;
    return -1;
}

/* Needs the lock. */
static bool add_errand(struct fore_tiers *tiers, enum fore_errand_kind kind,
                       struct fore_block_name name)
{
    bool added = fore_agenda_add(tiers->agenda, (struct fore_errand){kind, name});

    if (!tiers->mover_has_work || fore_errand_is_pressing(kind))
        pthread_cond_signal(&tiers->work);

    tiers->mover_has_work = true;
    return added;
}

static void raise_declared(struct fore_tiers *tiers, struct fore_block_name name, uint64_t plan)
{
    pthread_mutex_lock(&tiers->shared.lock);
    add_errand(tiers, plan == FORE_PLAN_PINNED ? FORE_ERRAND_PINNED : FORE_ERRAND_DECLARED, name);
    pthread_mutex_unlock(&tiers->shared.lock);
}

void fore_tiers_consider(struct fore_tiers *tiers, struct fore_block_name name)
{
    if (tiers->agenda == NULL)
        return;

    pthread_mutex_lock(&tiers->shared.lock);
    if (fore_moves_may_rise(&tiers->settings.policy,
                            fore_history_past(tiers->shared.history, name.key)))
        add_errand(tiers, FORE_ERRAND_HOT, name);
    pthread_mutex_unlock(&tiers->shared.lock);
}

static void note_stored(struct fore_tiers *tiers, struct fore_block_name name)
{
    uint64_t block_count = 0;

    for (size_t place = 0; place < tiers->count; place++)
        block_count += fore_disk_state(tiers->each[place].disk).block_count;

    pthread_mutex_lock(&tiers->shared.lock);
    fore_history_mark_cached(tiers->shared.history, name.key, true);
    fore_history_expect(tiers->shared.history, block_count);
    pthread_mutex_unlock(&tiers->shared.lock);
}

static enum fore_rank choose_place(struct fore_tiers *tiers, const struct fore_holding *holding,
                                   bool is_burst, size_t *place)
{
    struct fore_judge judge = {{.now_ns = fore_wall_ns()}, tiers->shared.history};
    struct fore_shelves shelves;

    pthread_mutex_lock(&tiers->shared.lock);
    fore_history_meet(tiers->shared.history, holding->name.key);
    fore_tiers_describe(tiers, &shelves);

    enum fore_rank rank = fore_standing_of(&judge, holding).rank;
    pthread_mutex_unlock(&tiers->shared.lock);

    *place =
        fore_moves_place(&shelves, rank, fore_ledger_cost_bytes(holding->name.length), is_burst);
    return rank;
}

/* The folder that took it, or `count`. A declared block may push out weaker ones further up. */
static size_t store_somewhere(struct fore_tiers *tiers, struct fore_offer *offer, bool is_burst,
                              bool *is_declared)
{
    size_t chosen = 0;

    /* The choice is made again if the folder has filled meanwhile, or fails on this very block. */
    for (size_t attempt = 0; attempt < tiers->count; attempt++) {
        *is_declared =
            choose_place(tiers, &offer->holding, is_burst, &chosen) >= FORE_RANK_DECLARED;

        if (chosen == tiers->count)
            return chosen;

        offer->admission = fore_tiers_admission(tiers, chosen, offer->holding.name.length);

        enum fore_disk_outcome outcome = fore_disk_store(tiers->each[chosen].disk, offer);

        if (outcome == FORE_DISK_STORED)
            return chosen;
        if (outcome == FORE_DISK_REFUSED && fore_disk_state(tiers->each[chosen].disk).takes_blocks)
            break;
    }

    offer->admission = FORE_ADMIT_IF_SOONER;

    while (*is_declared && chosen-- > 0) {
        if (fore_disk_store(tiers->each[chosen].disk, offer) == FORE_DISK_STORED)
            return chosen;
    }
    return tiers->count;
}

enum fore_disk_outcome fore_tiers_store(struct fore_tiers *tiers, struct fore_offer offer,
                                        bool is_burst, atomic_int *place)
{
    struct fore_block_name name = offer.holding.name;
    bool is_declared = false;

    if (tiers->shared.history == NULL)
        return fore_disk_store(tiers->each[0].disk, &offer);

    /* Whatever the offer's admission: what is hot in RAM must outlast a restart too. */
    size_t chosen = store_somewhere(tiers, &offer, is_burst, &is_declared);

    if (chosen == tiers->count)
        return FORE_DISK_REFUSED;

    note_stored(tiers, name);
    *place = (int)chosen;

    if (chosen > 0 && is_declared)
        raise_declared(tiers, name, offer.holding.use.plan);
    else if (chosen > 0)
        fore_tiers_consider(tiers, name);
    return FORE_DISK_STORED;
}

/* A pin or an intent reaches both copies of a block that is moving. */
static bool declare(struct fore_tiers *tiers, struct fore_block_name name, uint64_t plan,
                    uint64_t tick)
{
    size_t highest = tiers->count;

    pthread_mutex_lock(&tiers->handover);
    for (size_t place = tiers->count; place-- > 0;) {
        if (fore_disk_set_next_use(tiers->each[place].disk, name, plan, tick))
            highest = place;
    }
    pthread_mutex_unlock(&tiers->handover);

    if (highest > 0 && highest < tiers->count && plan != 0 && tick != 0)
        raise_declared(tiers, name, plan);
    return highest < tiers->count;
}

static bool set_next_use(struct fore_tiers *tiers, struct fore_block_name name, uint64_t plan,
                         uint64_t tick)
{
    uint64_t moves = tiers->moves;
    bool found = false;

    if (plan != 0 || tiers->moving_key == name.key.low)
        return declare(tiers, name, plan, tick);

    /* A reader goes no further down than it must, unless a move may have come in between. */
    for (size_t place = 0; place < tiers->count && !found; place++)
        found = fore_disk_set_next_use(tiers->each[place].disk, name, plan, tick);

    if (tiers->moving_key == name.key.low || tiers->moves != moves)
        return declare(tiers, name, plan, tick);
    return found;
}

void fore_tiers_catch_up(struct fore_tiers *tiers)
{
    pthread_mutex_lock(&tiers->shared.lock);

    for (size_t left = tiers->released.count; left > 0 && tiers->released.count > 0; left--) {
        struct fore_block_name name = fore_errand_queue_take(&tiers->released);

        pthread_mutex_unlock(&tiers->shared.lock);
        set_next_use(tiers, name, 0, FORE_TICK_NEVER);
        pthread_mutex_lock(&tiers->shared.lock);
    }
    pthread_mutex_unlock(&tiers->shared.lock);
}

void fore_tiers_release_later(struct fore_tiers *tiers, struct fore_block_name name)
{
    pthread_mutex_lock(&tiers->shared.lock);
    bool is_queued = fore_errand_queue_add(&tiers->released, name);
    pthread_mutex_unlock(&tiers->shared.lock);

    if (!is_queued)
        set_next_use(tiers, name, 0, FORE_TICK_NEVER);
}

bool fore_tiers_set_next_use(struct fore_tiers *tiers, struct fore_block_name name, uint64_t plan,
                             uint64_t tick)
{
    /* An earlier read must not end this intent. */
    if (plan == FORE_PLAN_DUE)
        fore_tiers_catch_up(tiers);
    return set_next_use(tiers, name, plan, tick);
}

bool fore_tiers_touch(struct fore_tiers *tiers, struct fore_block_name name, uint64_t touched_ns)
{
    bool found = false;

    fore_tiers_catch_up(tiers);

    pthread_mutex_lock(&tiers->handover);
    for (size_t place = 0; place < tiers->count; place++)
        found |= fore_disk_touch(tiers->each[place].disk, name, touched_ns);
    pthread_mutex_unlock(&tiers->handover);

    return found;
}

int fore_tiers_find(struct fore_tiers *tiers, struct fore_block_name name,
                    struct fore_disk_find *found)
{
    size_t place = 0;

    pthread_mutex_lock(&tiers->handover);
    while (place < tiers->count && !fore_disk_find(tiers->each[place].disk, name, found))
        place++;
    pthread_mutex_unlock(&tiers->handover);

    return place < tiers->count ? (int)place : -1;
}

bool fore_tiers_confirm(struct fore_tiers *tiers, size_t place, struct fore_block_name name)
{
    int descriptor = fore_disk_open_block(tiers->each[place].disk, name);

    if (descriptor >= 0)
        close(descriptor);
    else if (errno == ENOENT)
        fore_disk_remove_if_abandoned(tiers->each[place].disk, name);
    return descriptor >= 0;
}

void fore_tiers_remove(struct fore_tiers *tiers, struct fore_block_name name)
{
    pthread_mutex_lock(&tiers->handover);
    for (size_t place = 0; place < tiers->count; place++)
        fore_disk_remove(tiers->each[place].disk, name, NULL);
    pthread_mutex_unlock(&tiers->handover);
}

void fore_tiers_suspect(struct fore_tiers *tiers)
{
    for (size_t place = 0; place < tiers->count; place++)
        fore_disk_suspect(tiers->each[place].disk);
}

bool fore_tiers_note_read(struct fore_tiers *tiers, struct fore_block_name name,
                          uint64_t read_bytes)
{
    if (tiers->shared.history == NULL)
        return false;

    pthread_mutex_lock(&tiers->shared.lock);
    bool was_guessed = fore_history_visit(tiers->shared.history, name, read_bytes, fore_wall_ns());

    tiers->visits++;

    if (tiers->agenda != NULL)
        fore_agenda_note_read(tiers->agenda, fore_now_ns());
    pthread_mutex_unlock(&tiers->shared.lock);

    return was_guessed;
}

void fore_tiers_mark_guessed(struct fore_tiers *tiers, struct fore_block_name name, bool is_guessed)
{
    if (tiers->shared.history == NULL)
        return;

    pthread_mutex_lock(&tiers->shared.lock);
    fore_history_mark_guessed(tiers->shared.history, name.key, is_guessed);
    pthread_mutex_unlock(&tiers->shared.lock);
}

void fore_tiers_count_read(struct fore_tiers *tiers, int place, uint64_t bytes)
{
    if (place >= 0)
        tiers->each[place].read_bytes += bytes;
    else
        *(place == FORE_IN_MEMORY ? &tiers->memory_read_bytes : &tiers->origin_read_bytes) += bytes;
}

void fore_tiers_forget(struct fore_tiers *tiers, struct fore_block_name name)
{
    if (tiers->shared.history == NULL)
        return;

    pthread_mutex_lock(&tiers->shared.lock);
    fore_history_forget(tiers->shared.history, name.key);
    tiers->visits++;
    pthread_mutex_unlock(&tiers->shared.lock);
}

enum fore_status fore_tiers_sink(struct fore_tiers *tiers, struct fore_block_name name,
                                 struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    if (tiers->agenda == NULL)
        return FORE_OK;

    pthread_mutex_lock(&tiers->shared.lock);
    while (status == FORE_OK && !add_errand(tiers, FORE_ERRAND_SINK, name))
        status = fore_wait(&tiers->room, &tiers->shared.lock, error);
    pthread_mutex_unlock(&tiers->shared.lock);

    return status;
}

void fore_tiers_retune(struct fore_tiers *tiers, const struct fore_tiering_settings *settings)
{
    if (tiers->shared.history == NULL)
        return;

    pthread_mutex_lock(&tiers->shared.lock);

    if (tiers->agenda != NULL)
        fore_agenda_scale_debts(tiers->agenda,
                                (double)tiers->settings.migration.bytes_per_second /
                                    (double)fore_max(settings->migration.bytes_per_second, 1),
                                fore_now_ns());

    tiers->settings = *settings;
    fore_history_retune(tiers->shared.history, &settings->policy, fore_tiers_hot_bytes(tiers));
    pthread_cond_signal(&tiers->work);
    pthread_mutex_unlock(&tiers->shared.lock);
}
