/* What the files of a pass share. */

#ifndef FORE_LIFECYCLE_STATE_H
#define FORE_LIFECYCLE_STATE_H

#include <pthread.h>
#include <sys/stat.h>

#include "base/region.h"
#include "base/texts.h"
#include "cache/haul.h"
#include "checkpoint/series.h"
#include "lifecycle/pass.h"
#include "lifecycle/tenure.h"
#include "lifecycle/timetable.h"
#include "store/moved.h"
#include "store/version.h"

#define FORE_PASS_THREADS 4
#define FORE_PAIRING_NAME FORE_LIFECYCLE_FOLDER "/pairing"

/* One key. It has an object at the origin, or a record, or both. */
struct fore_item {
    const char *key;
    bool is_present;
    struct fore_object_info info; /* as it was examined, or else as it was before its move */
    struct fore_moved *moved;     /* or NULL */
    uint64_t written_ns;
    const char *hold; /* why no rule may change it, or NULL */

    /* Of a file's inode. Its version alone would miss another file of the same size and time. */
    uint64_t changed_ns;
    bool has_other_names;

    /* A head is a manifest. Without it, a reader sees no dataset or checkpoint. */
    bool is_head;
    bool names_versions; /* of its shards, which it has no checksums for */
    bool names_places;   /* of shards in this mount, by whole URLs */
    size_t span_length;  /* of the start that its key shares with all that it names */

    struct fore_item *leader; /* leads to the item that stands for its unit */
    bool is_own;              /* to Forefeed's bookkeeping, and so in no unit */
    bool is_copied;           /* in this pass */
};

enum fore_unit_kind {
    FORE_UNIT_OBJECT,
    FORE_UNIT_DATASET,
    FORE_UNIT_CHECKPOINT,
    FORE_UNIT_RETIRED, /* a checkpoint whose files are still to be swept */
    FORE_UNIT_SWEPT,   /* one of which only the cold store has something */
};

/* What rules treat as a whole. */
struct fore_unit {
    enum fore_unit_kind kind;
    const char *name;
    struct fore_item **items; /* the heads first */
    size_t count;
    size_t head_count;
    struct fore_view span;
    const char *hold;

    struct fore_series *series; /* whose catalog has it, or NULL */
    struct fore_save_id id;
    uint64_t newer_count;
};

struct fore_pass {
    const struct fore_pass_spec *spec;
    const struct fore_mount *mount;
    uint64_t started_ns; /* on the monotonic clock */
    char *root;
    char *cold; /* NULL without a cold store */

    struct fore_settings settings;
    struct fore_counters counters;
    struct fore_cache *cache;
    struct fore_stores *stores;
    struct fore_channel *channel;
    struct fore_tenure *tenure; /* NULL where the origin is not to be changed */

    struct fore_region memory;
    struct fore_texts foreign;  /* folders that are a cold store, or the origin of one */
    struct fore_buffer items;   /* struct fore_item, by key */
    struct fore_buffer members; /* struct fore_item *, by unit */
    struct fore_buffer units;   /* struct fore_unit */
    struct fore_buffer runs;    /* struct fore_series * */

    struct {
        pthread_mutex_t lock;
        struct fore_timetable reads;
        uint64_t reads_loaded_ns;
        struct fore_timetable
            reclassed; /* when objects were written before this pass copied them */
        size_t outages;
    } shared;
};

uint64_t fore_pass_now_ns(const struct fore_pass *pass);

static inline struct fore_roots fore_pass_roots(const struct fore_pass *pass)
{
    return (struct fore_roots){pass->root, pass->cold};
}

static inline struct fore_item *fore_pass_items(const struct fore_pass *pass)
{
    return FORE_ITEMS(pass->items, struct fore_item);
}

static inline size_t fore_pass_item_count(const struct fore_pass *pass)
{
    return FORE_ITEM_COUNT(pass->items, struct fore_item);
}

static inline uint64_t fore_inode_changed_ns(const struct stat *status)
{
    return fore_time_of_seconds(status->st_ctim.tv_sec) + (uint64_t)status->st_ctim.tv_nsec;
}

/* Of the key's folder, with its slash. */
static inline size_t fore_key_folder_length(const char *key)
{
    const char *slash = strrchr(key, '/');

    return slash != NULL ? (size_t)(slash + 1 - key) : 0;
}

#endif
