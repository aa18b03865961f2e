/* What the files of a cache's tiers share. */

#ifndef FORE_CACHE_TIERS_STATE_H
#define FORE_CACHE_TIERS_STATE_H

#include "cache/agenda.h"
#include "cache/history_file.h"
#include "cache/tiers.h"

struct fore_tier {
    struct fore_disk *disk;
    _Atomic uint64_t read_bytes;
    _Atomic uint64_t promoted_bytes;
    _Atomic uint64_t demoted_bytes;

    /* The warden writes these, under the lock. */
    enum fore_tier_state state;
    struct fore_error trouble;
    uint64_t outages;
    uint64_t measured_ns;
    uint64_t examined_ns;
};

struct fore_tiers {
    struct fore_tier each[FORE_FOLDERS_MAX];
    size_t count;
    struct fore_counters *counters;
    const struct fore_observer *observer;
    uint64_t memory_bytes;

    _Atomic uint64_t memory_read_bytes;
    _Atomic uint64_t origin_read_bytes;
    _Atomic uint64_t failed_moves;

    /* Held while a block leaves its old folder, and by whoever must not miss it in between. */
    pthread_mutex_t handover;
    _Atomic uint64_t moves;      /* counts up just before */
    _Atomic uint64_t moving_key; /* the low half, from before the copy until after the handover */

    /* Its lock also guards all below. Without tiering there is no history. */
    struct fore_shared_history shared;
    struct fore_tiering_settings settings;
    struct fore_agenda *agenda; /* NULL with fewer than two folders */
    bool mover_has_work;        /* so a reader need not wake it */
    struct fore_errand_queue released;
    bool is_loaded;
    uint64_t visits;
    bool stopping;

    pthread_cond_t work;    /* wakes the mover */
    pthread_cond_t room;    /* wakes those who wait for the agenda */
    pthread_cond_t stopped; /* wakes the warden */

    struct fore_history_loading loading; /* the warden's */
    pthread_t threads[2];
    size_t thread_count;
};

/* Needs the lock. */
void fore_tiers_describe(struct fore_tiers *tiers, struct fore_shelves *shelves);
uint64_t fore_tiers_latency_ns(const struct fore_tiers *tiers, size_t place);
const char *fore_tiers_name(const struct fore_tiers *tiers, size_t place);
uint64_t fore_tiers_hot_bytes(struct fore_tiers *tiers);

/* Another writer may take a folder's room first. That evicts nothing while there is room below. */
enum fore_admission fore_tiers_admission(struct fore_tiers *tiers, size_t place, uint32_t length);

/* Tells the folders of the blocks that were released for later. */
void fore_tiers_catch_up(struct fore_tiers *tiers);

/* Begins to load the history, and finishes if it is small. */
void fore_warden_prepare(struct fore_tiers *tiers);

/* Reports a folder's change of state. */
void fore_warden_note(struct fore_tiers *tiers, size_t place, enum fore_tier_state state,
                      const struct fore_error *trouble);
void *fore_warden_run(void *argument);

/* Copies, verifies and then removes. `pages` has room for two blocks. False if it stayed. */
bool fore_mover_move(struct fore_tiers *tiers, const struct fore_holding *holding, size_t from,
                     size_t to, uint8_t *const *pages);
void *fore_mover_run(void *argument);

#endif
