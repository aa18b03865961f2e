/* The thread that moves blocks between folders. The copy is durable, and has been read back, before
 * the original goes, so a kill or a power cut leaves the block in one folder or in both. */

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/pages.h"
#include "base/thread.h"
#include "cache/disk_health.h"
#include "cache/ledger.h"
#include "cache/tiers_state.h"

#define RECHECK_NS FORE_SECOND_NS

/* A block that the history lacks may be a loader's, which would not find it further down. */
#define UNKNOWN_EXPECTED_NS (FORE_SECOND_NS * 24 * 3600)

/* For ioprio_set: this thread, in the lowest level of the usual class. The idle class could starve
 * it while it holds a ledger. */
#define IO_PRIORITY_THREAD 1
#define IO_PRIORITY_LOWEST (2 << 13 | 7)

struct mover {
    struct fore_tiers *tiers;
    uint8_t *pages[2 * FORE_BLOCK_PAGES];
    uint64_t moved_bytes; /* by the present errand */
};

/* The original's use may have changed meanwhile. If it has been removed, so is the copy. */
static bool hand_over(struct fore_tiers *tiers, struct fore_holding holding, struct fore_disk *from,
                      struct fore_disk *to)
{
    pthread_mutex_lock(&tiers->handover);
    tiers->moves++;

    bool was_there = fore_disk_remove(from, holding.name, &holding.use);

    if (was_there)
        fore_disk_replace_use(to, &holding);
    else
        fore_disk_remove(to, holding.name, NULL);

    pthread_mutex_unlock(&tiers->handover);
    return was_there;
}

bool fore_mover_move(struct fore_tiers *tiers, const struct fore_holding *holding, size_t from,
                     size_t to, uint8_t *const *pages)
{
    struct fore_disk *source = tiers->each[from].disk;
    struct fore_tier *target = &tiers->each[to];
    struct fore_block_name name = holding->name;
    struct fore_offer offer = {*holding, pages, FORE_ADMIT_IF_SOONER, pages + FORE_BLOCK_PAGES};
    int descriptor = fore_disk_open_block(source, name);

    if (descriptor < 0) {
        if (errno == ENOENT)
            fore_disk_remove_if_abandoned(source, name);
        return false;
    }

    if (to > 0)
        offer.admission = fore_tiers_admission(tiers, to, name.length);
    tiers->moving_key = name.key.low;

    bool is_sound = fore_block_file_read_gently(descriptor, name, pages);
    bool moved = is_sound && fore_disk_store(target->disk, &offer) == FORE_DISK_STORED &&
                 hand_over(tiers, *holding, source, target->disk);

    tiers->moving_key = 0;

    if (!is_sound) {
        fore_disk_remove(source, name, NULL);
        fore_disk_suspect(source);
        fore_count(tiers->counters, FORE_COUNTER_CACHE_REPAIRS, 1);
    }

    /* Only now, with no lock held, does the file system free the original. */
    close(descriptor);

    if (moved)
        *(to < from ? &target->promoted_bytes : &target->demoted_bytes) += name.length;
    else if (!is_sound || !fore_disk_state(target->disk).takes_blocks)
        tiers->failed_moves++;
    return moved;
}

static void complete(struct fore_tiers *tiers, const struct fore_disk_find *found, size_t place,
                     struct fore_resident *resident)
{
    struct fore_block_name name = found->holding.name;

    pthread_mutex_lock(&tiers->shared.lock);
    *resident =
        (struct fore_resident){found->holding, place, fore_ledger_cost_bytes(name.length),
                               found->standing, fore_history_past(tiers->shared.history, name.key)};
    pthread_mutex_unlock(&tiers->shared.lock);

    if (found->standing.rank == FORE_RANK_UNKNOWN)
        resident->past.is_expected =
            found->standing.touched_ns + UNKNOWN_EXPECTED_NS > fore_wall_ns();
}

static bool find(void *context, struct fore_block_name name, struct fore_resident *resident)
{
    const struct mover *mover = context;
    struct fore_disk_find found;
    int place = fore_tiers_find(mover->tiers, name, &found);

    if (place >= 0)
        complete(mover->tiers, &found, (size_t)place, resident);
    return place >= 0;
}

static bool pick(void *context, size_t place, enum fore_extreme extreme,
                 struct fore_resident *resident)
{
    const struct mover *mover = context;
    struct fore_disk_find found;

    if (!fore_disk_pick(mover->tiers->each[place].disk, extreme, &found))
        return false;

    complete(mover->tiers, &found, place, resident);
    return true;
}

static bool move(void *context, const struct fore_resident *resident, size_t to)
{
    struct mover *mover = context;

    mover->moved_bytes += resident->holding.name.length;
    return fore_mover_move(mover->tiers, &resident->holding, resident->place, to, mover->pages);
}

static void drop(void *context, const struct fore_resident *resident)
{
    struct fore_tiers *tiers = ((struct mover *)context)->tiers;

    if (!fore_disk_remove(tiers->each[resident->place].disk, resident->holding.name, NULL))
        return;

    fore_count(tiers->counters, FORE_COUNTER_CACHE_EVICTIONS, 1);

    pthread_mutex_lock(&tiers->shared.lock);
    fore_history_mark_cached(tiers->shared.history, resident->holding.name.key, false);
    pthread_mutex_unlock(&tiers->shared.lock);
}

/* Needs the lock, and lets go of it in between. */
static void run_errand(struct mover *mover, struct fore_errand errand, bool in_hours)
{
    static const struct fore_mover_calls calls = {find, pick, move, drop};
    struct fore_tiers *tiers = mover->tiers;
    struct fore_shelves shelves;

    fore_history_advance(tiers->shared.history, fore_wall_ns());
    fore_tiers_describe(tiers, &shelves);
    mover->moved_bytes = 0;

    pthread_mutex_unlock(&tiers->shared.lock);
    enum fore_move_outcome outcome =
        fore_errand_run(errand, &(struct fore_moving){&shelves, &calls, mover}, in_hours);
    pthread_mutex_lock(&tiers->shared.lock);

    uint64_t rate = fore_max(tiers->settings.migration.bytes_per_second, 1);

    fore_agenda_finish(tiers->agenda, errand, outcome,
                       fore_scale(mover->moved_bytes, FORE_SECOND_NS, rate), fore_now_ns());
    pthread_cond_broadcast(&tiers->room);
}

/* A folder passes for full until its blocks are counted, and must not be emptied for that. */
static bool is_surveying(struct fore_tiers *tiers)
{
    for (size_t place = 0; place < tiers->count; place++) {
        struct fore_disk_state state = fore_disk_state(tiers->each[place].disk);

        if (state.takes_blocks && !state.is_surveyed)
            return true;
    }
    return false;
}

static void work(struct mover *mover)
{
    struct fore_tiers *tiers = mover->tiers;

    pthread_mutex_lock(&tiers->shared.lock);

    while (!tiers->stopping) {
        struct fore_errand errand;
        uint64_t now_ns = fore_now_ns();
        uint64_t again_at_ns = UINT64_MAX;

        /* Until the history is loaded, hot blocks would look cold. */
        bool in_hours = tiers->is_loaded && fore_migration_runs_now(&tiers->settings.migration);

        if (!is_surveying(tiers) &&
            fore_agenda_next(tiers->agenda, now_ns, in_hours, &errand, &again_at_ns)) {
            run_errand(mover, errand, in_hours);
        } else {
            tiers->mover_has_work = fore_agenda_count(tiers->agenda) > 0;
            fore_wait_until(&tiers->work, &tiers->shared.lock,
                            fore_min(again_at_ns, now_ns + RECHECK_NS));
        }
    }
    pthread_mutex_unlock(&tiers->shared.lock);
}

void *fore_mover_run(void *argument)
{
    struct mover mover = {.tiers = argument};
    uint8_t *memory = fore_pages_map(2 * FORE_BLOCK_BYTES);

    fore_observer_set(mover.tiers->observer);

    if (memory == NULL) {
        fore_warn("there is no memory for moving blocks between tiers");
        return NULL;
    }

    for (size_t page = 0; page < FORE_COUNT_OF(mover.pages); page++)
        mover.pages[page] = memory + page * FORE_PAGE_BYTES;

    syscall(SYS_ioprio_set, IO_PRIORITY_THREAD, 0, IO_PRIORITY_LOWEST);
    work(&mover);

    fore_pages_unmap(memory, 2 * FORE_BLOCK_BYTES);
    return NULL;
}
