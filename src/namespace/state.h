/* What the namespace's own files share. */

#ifndef FORE_NAMESPACE_STATE_H
#define FORE_NAMESPACE_STATE_H

#include "base/observer.h"
#include "base/thread.h"
#include "namespace/edition.h"
#include "namespace/guess.h"

struct fore_namespace {
    struct fore_settings settings;
    const struct fore_observer *observer;
    struct fore_cache *cache;
    struct fore_stores *stores;

    struct fore_register *known;
    struct fore_backlog *backlog;
    struct fore_scouts *scouts;

    /* The memory that writers share. */
    struct {
        pthread_mutex_t lock;
        pthread_cond_t changed;
        uint64_t used_bytes;
    } writing;

    struct {
        pthread_mutex_t lock;
        fore_change_listener *listener;
        void *context;
    } changes;
};

/* An object at an origin. */
struct fore_target {
    const char *root; /* of its mount */
    const char *key;
    const char *url;
    uint64_t fresh_for_ns;
    const char *cold_store; /* borrowed; NULL where none is to be looked in */
};

struct fore_edition {
    atomic_uint references;
    struct fore_namespace *space;
    struct fore_target target;
    struct fore_object_info info;
    const char *metadata; /* NULL if only a listing has told of it */
    const char *former_version;

    struct fore_object *object;
    int descriptor; /* of a pending write, and otherwise -1 */

    /* The version of the copy in the cold store, which its bytes then come from, or NULL. */
    const char *copy_version;

    /* The same bytes in the cold store, once they have left the origin under its readers. */
    struct fore_edition *_Atomic successor;

    pthread_mutex_t lock;
    struct fore_trails *trails; /* NULL where it has one block */
    _Atomic uint64_t begun_ns;  /* when a reader last began at its start */
    atomic_bool is_news;        /* the origin has been asked, or read, for it since then */

    char texts[];
};

struct fore_edition_spec {
    const struct fore_target *target;
    const struct fore_object_info *info;
    const char *metadata;
    const char *former_version;

    /* With neither, an object is added to the cache. */
    struct fore_object *object; /* gains a reference */
    int descriptor;             /* is taken over, even by a failure; -1 for none */

    const char *copy_version;
};

FORE_MUST_USE enum fore_status fore_edition_make(struct fore_namespace *space,
                                                 const struct fore_edition_spec *spec,
                                                 struct fore_edition **edition,
                                                 struct fore_error *error);

/* Fills the target with new strings, which `fini` frees. Also after a failure. */
FORE_MUST_USE enum fore_status fore_target_init(struct fore_target *target,
                                                struct fore_location location,
                                                struct fore_error *error);
FORE_MUST_USE enum fore_status fore_target_init_writable(struct fore_target *target,
                                                         struct fore_location location,
                                                         struct fore_error *error);
void fore_target_fini(struct fore_target *target);

static inline void fore_target_add_cold_store(struct fore_target *target,
                                              const struct fore_mount *mount)
{
    target->cold_store = mount->cold_store[0] != 0 ? mount->cold_store : NULL;
}

/* After a change through us: forgets the URL, or all for NULL, and tells the change listener. */
void fore_namespace_note_change(struct fore_namespace *space, const char *url);

/* Tells the thread's wait listener. */
void fore_note_waiting(bool waiting);

#endif
