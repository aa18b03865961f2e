/* The register. An answer is dated by when it was asked for, so it is believed only by callers for
 * whom that is recent enough, and never if the object was changed through us since. */

#include "namespace/register.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "namespace/detour.h"
#include "store/blocking.h"

#define BUCKETS (1 << 18)

struct failure {
    uint64_t asked_ns;
    uint64_t ended_ns;
    enum fore_status status;
    struct fore_error error;
};

struct slot {
    struct fore_edition *edition;
    uint64_t asked_ns;
    uint64_t forgotten_ns;

    /* While there are users, which keep it in the table. */
    size_t users;
    bool asking;
    struct failure *failure;
    pthread_cond_t answered;

    char *alias; /* a version and, after its zero, what that was called in the buffer */
    uint64_t read_ns;
    uint64_t run;
    uint64_t guessed_ns;

    struct slot *next_in_bucket;
    struct slot *newer;
    struct slot *older;
    char url[];
};

struct fore_register {
    struct fore_namespace *space;
    uint64_t seed;

    pthread_mutex_t lock;
    size_t count;
    struct slot *newest;
    struct slot *oldest;
    uint64_t all_forgotten_ns;
    uint64_t last_dropped_change_ns; /* the latest `forgotten_ns` of a slot that is gone */
    struct slot *buckets[BUCKETS];
};

struct fore_register *fore_register_open(struct fore_namespace *space)
{
    struct fore_register *known = calloc(1, sizeof *known);

    if (known != NULL) {
        known->space = space;
        known->seed = fore_wall_ns();
        pthread_mutex_init(&known->lock, NULL);
    }
    return known;
}

static struct slot **find_link(struct fore_register *known, const char *url)
{
    uint64_t hash = fore_seed_derive(known->seed, fore_hash(url, strlen(url)));
    struct slot **link = &known->buckets[hash % BUCKETS];

    while (*link != NULL && strcmp((*link)->url, url) != 0)
        link = &(*link)->next_in_bucket;
    return link;
}

static void unlist(struct fore_register *known, struct slot *slot)
{
    *(slot->newer != NULL ? &slot->newer->older : &known->newest) = slot->older;
    *(slot->older != NULL ? &slot->older->newer : &known->oldest) = slot->newer;
}

static void list_as_newest(struct fore_register *known, struct slot *slot)
{
    slot->newer = NULL;
    slot->older = known->newest;
    *(slot->older != NULL ? &slot->older->newer : &known->oldest) = slot;
    known->newest = slot;
}

static void drop(struct fore_register *known, struct slot *slot)
{
    *find_link(known, slot->url) = slot->next_in_bucket;
    unlist(known, slot);
    known->count--;
    known->last_dropped_change_ns = fore_max(known->last_dropped_change_ns, slot->forgotten_ns);

    fore_edition_close(slot->edition);
    pthread_cond_destroy(&slot->answered);
    free(slot->alias);
    free(slot);
}

void fore_register_close(struct fore_register *known)
{
    if (known == NULL)
        return;

    for (struct slot *slot = known->oldest, *next; slot != NULL; slot = next) {
        next = slot->newer;
        drop(known, slot);
    }

    pthread_mutex_destroy(&known->lock);
    free(known);
}

size_t fore_register_count(struct fore_register *known)
{
    pthread_mutex_lock(&known->lock);
    size_t count = known->count;
    pthread_mutex_unlock(&known->lock);

    return count;
}

static void make_room(struct fore_register *known)
{
    struct slot *idle = known->count >= FORE_REGISTER_OBJECTS_MAX ? known->oldest : NULL;

    while (idle != NULL && idle->users > 0)
        idle = idle->newer;
    if (idle != NULL)
        drop(known, idle);
}

/* Made if need be, and now the most recent. NULL without memory. */
static struct slot *take_slot(struct fore_register *known, const char *url)
{
    struct slot *slot = *find_link(known, url);

    if (slot != NULL) {
        unlist(known, slot);
    } else if ((slot = calloc(1, sizeof *slot + strlen(url) + 1)) != NULL) {
        make_room(known);
        memcpy(slot->url, url, strlen(url) + 1);
        pthread_cond_init(&slot->answered, NULL);
        slot->forgotten_ns = known->last_dropped_change_ns;

        *find_link(known, url) = slot;
        known->count++;
    }

    if (slot != NULL)
        list_as_newest(known, slot);
    return slot;
}

static bool is_believed(const struct fore_register *known, const struct slot *slot,
                        uint64_t asked_ns)
{
    return asked_ns > slot->forgotten_ns && asked_ns > known->all_forgotten_ns;
}

/* Without a version, nothing shows that the bytes are still the same. */
static bool has_same_bytes(const struct fore_edition *edition, const struct fore_object_info *info)
{
    return edition != NULL && info->version[0] != 0 &&
           strcmp(edition->info.version, info->version) == 0 &&
           edition->info.size_bytes == info->size_bytes;
}

static const char *former_version_of(const struct slot *slot, const struct fore_object_info *info)
{
    bool applies = slot->alias != NULL && strcmp(slot->alias, info->version) == 0;

    return applies ? strchr(slot->alias, 0) + 1 : "";
}

static bool is_same_text(const char *first, const char *second)
{
    return first == NULL || second == NULL ? first == second : strcmp(first, second) == 0;
}

/* Needs the lock, and lets go of it in between. `metadata` is NULL after a listing, and
 * `copy_version` is NULL unless the object has been moved. */
static enum fore_status renew(struct fore_register *known, struct slot *slot,
                              const struct fore_target *target, const struct fore_object_info *info,
                              const char *metadata, const char *copy_version,
                              struct fore_error *error)
{
    struct fore_edition *old = slot->edition;
    struct fore_edition *fresh = NULL;
    bool same_bytes = has_same_bytes(old, info) && is_same_text(old->copy_version, copy_version) &&
                      is_same_text(old->target.cold_store, target->cold_store);
    char former_version[FORE_VERSION_BYTES];

    if (same_bytes && old->info.modified_ns == info->modified_ns && metadata != NULL &&
        old->metadata != NULL && strcmp(old->metadata, metadata) == 0) {
        old->is_news = true;
        return FORE_OK;
    }

    memcpy(former_version, former_version_of(slot, info),
           strlen(former_version_of(slot, info)) + 1);

    struct fore_edition_spec spec = {
        target, info, metadata, former_version, same_bytes ? old->object : NULL, -1, copy_version};

    pthread_mutex_unlock(&known->lock);
    enum fore_status status = fore_edition_make(known->space, &spec, &fresh, error);
    pthread_mutex_lock(&known->lock);

    fore_edition_close(old);
    slot->edition = fresh;
    return status;
}

static void end_asking(struct slot *slot)
{
    slot->asking = false;
    pthread_cond_broadcast(&slot->answered);
}

/* Needs the lock, and lets go of it in between. */
static enum fore_status ask(struct fore_register *known, struct slot *slot,
                            const struct fore_target *target, struct fore_error *error)
{
    struct fore_buffer metadata = {0};
    struct fore_request request = {
        .operation = FORE_STAT, .url = target->url, .found_metadata = &metadata};
    struct fore_moved moved = {0};
    uint64_t asked_ns = fore_now_ns();

    slot->asking = true;
    pthread_mutex_unlock(&known->lock);
    enum fore_status status = fore_store_run(known->space->stores, &request, 1, NULL, error);
    bool is_missing = status == FORE_NOT_FOUND;

    if (is_missing)
        status = fore_detour_find(known->space, target, &moved, error);
    pthread_mutex_lock(&known->lock);

    if (status == FORE_OK && is_missing)
        status = renew(known, slot, target, &moved.original, fore_buffer_text(&moved.metadata),
                       moved.copy.version, error);
    else if (status == FORE_OK)
        status =
            renew(known, slot, target, &request.info, fore_buffer_text(&metadata), NULL, error);
    if (status == FORE_OK)
        slot->asked_ns = asked_ns;

    if (status == FORE_NOT_FOUND) {
        fore_edition_close(slot->edition);
        slot->edition = NULL;
    }

    free(slot->failure);
    slot->failure =
        status != FORE_OK && status != FORE_INTERRUPTED ? malloc(sizeof *slot->failure) : NULL;
    if (slot->failure != NULL)
        *slot->failure = (struct failure){asked_ns, fore_now_ns(), status, *error};

    end_asking(slot);
    fore_buffer_fini(&metadata);
    fore_moved_fini(&moved);
    return status;
}

struct question {
    uint64_t came_ns;
    uint64_t oldest_ns; /* of an answer that will do */
    bool wants_metadata;
};

static bool has_answer(const struct fore_register *known, const struct slot *slot,
                       const struct question *question)
{
    return slot->edition != NULL && slot->asked_ns >= question->oldest_ns &&
           is_believed(known, slot, slot->asked_ns) &&
           (slot->edition->metadata != NULL || !question->wants_metadata);
}

/* An object may have been made just before the caller came, so absence must be newer than that. */
static bool shares_failure(const struct slot *slot, const struct question *question)
{
    const struct failure *failure = slot->failure;

    return failure != NULL &&
           (failure->status == FORE_NOT_FOUND ? failure->asked_ns : failure->ended_ns) >=
               question->came_ns;
}

static enum fore_status await_answer(struct fore_register *known, struct slot *slot,
                                     const struct fore_target *target,
                                     const struct question *question, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    while (status == FORE_OK && !has_answer(known, slot, question)) {
        if (shares_failure(slot, question)) {
            *error = slot->failure->error;
            return slot->failure->status;
        }
        if (!slot->asking)
            return ask(known, slot, target, error);

        status = fore_wait(&slot->answered, &known->lock, error);
    }
    return status;
}

static void stop_using(struct fore_register *known, struct slot *slot)
{
    if (--slot->users > 0)
        return;

    free(slot->failure);
    slot->failure = NULL;

    /* Or asking for what is not there would push out all that is. */
    if (slot->edition == NULL && slot->guessed_ns == 0 && slot->alias == NULL)
        drop(known, slot);
}

enum fore_status fore_register_look_up(struct fore_register *known,
                                       const struct fore_target *target, unsigned flags,
                                       struct fore_edition **edition, struct fore_error *error)
{
    uint64_t now_ns = fore_now_ns();
    uint64_t age_ns = (flags & FORE_LOOKUP_AFRESH) != 0 ? 0 : target->fresh_for_ns;
    struct question question = {now_ns, now_ns - fore_min(age_ns, now_ns),
                                (flags & FORE_LOOKUP_METADATA) != 0};

    pthread_mutex_lock(&known->lock);
    struct slot *slot = take_slot(known, target->url);

    if (slot == NULL) {
        pthread_mutex_unlock(&known->lock);
        return fore_fail_memory(error);
    }

    enum fore_status status = FORE_OK;

    slot->users++;

    if (!has_answer(known, slot, &question)) {
        fore_note_waiting(true);
        status = await_answer(known, slot, target, &question, error);
        fore_note_waiting(false);
    }

    if (status == FORE_OK) {
        *edition = slot->edition;
        slot->edition->references++;
    }

    stop_using(known, slot);
    pthread_mutex_unlock(&known->lock);
    return status;
}

void fore_register_learn(struct fore_register *known, const struct fore_target *target,
                         const struct fore_object_info *info, uint64_t asked_ns)
{
    struct fore_error ignored;

    pthread_mutex_lock(&known->lock);
    struct slot *slot = take_slot(known, target->url);

    if (slot != NULL) {
        bool is_news =
            !slot->asking && asked_ns > slot->asked_ns && is_believed(known, slot, asked_ns);

        slot->users++;

        if (is_news) {
            slot->asking = true;
            if (renew(known, slot, target, info, NULL, NULL, &ignored) == FORE_OK)
                slot->asked_ns = asked_ns;
            end_asking(slot);
        }
        stop_using(known, slot);
    }
    pthread_mutex_unlock(&known->lock);
}

/* A listing may be under way that still shows the old object, so even an unknown one is noted. */
static struct slot *note_change(struct fore_register *known, const char *url)
{
    struct slot *slot = take_slot(known, url);

    *(slot != NULL ? &slot->forgotten_ns : &known->all_forgotten_ns) = fore_now_ns();
    return slot;
}

void fore_register_forget(struct fore_register *known, const char *url)
{
    pthread_mutex_lock(&known->lock);
    struct slot *slot = note_change(known, url);

    if (slot != NULL) {
        slot->users++;
        stop_using(known, slot);
    }
    pthread_mutex_unlock(&known->lock);
}

void fore_register_forget_all(struct fore_register *known)
{
    pthread_mutex_lock(&known->lock);
    known->all_forgotten_ns = fore_now_ns();
    pthread_mutex_unlock(&known->lock);
}

void fore_register_note_delivery(struct fore_register *known, const char *url, const char *version,
                                 const char *former_version)
{
    pthread_mutex_lock(&known->lock);
    struct slot *slot = note_change(known, url);

    if (slot != NULL) {
        free(slot->alias);
        slot->alias = fore_string_format("%s%c%s", version, 0, former_version);
    }
    pthread_mutex_unlock(&known->lock);
}

void fore_register_note_read(struct fore_register *known, const char *url, uint64_t run)
{
    pthread_mutex_lock(&known->lock);
    struct slot *slot = *find_link(known, url);

    if (slot != NULL) {
        slot->read_ns = fore_now_ns();
        slot->run = run;
    }
    pthread_mutex_unlock(&known->lock);
}

bool fore_register_was_read(struct fore_register *known, const char *url, uint64_t since_ns,
                            uint64_t *run)
{
    pthread_mutex_lock(&known->lock);
    const struct slot *slot = *find_link(known, url);
    bool was_read = slot != NULL && slot->read_ns > since_ns;

    *run = was_read ? slot->run : 0;
    pthread_mutex_unlock(&known->lock);
    return was_read;
}

bool fore_register_claim_guess(struct fore_register *known, const char *url, uint64_t since_ns)
{
    pthread_mutex_lock(&known->lock);
    struct slot *slot = take_slot(known, url);
    bool claimed = slot != NULL && fore_max(slot->guessed_ns, slot->read_ns) <= since_ns;

    if (claimed)
        slot->guessed_ns = fore_now_ns();
    pthread_mutex_unlock(&known->lock);
    return claimed;
}

void fore_register_list(struct fore_register *known, struct fore_buffer *editions)
{
    pthread_mutex_lock(&known->lock);

    for (const struct slot *slot = known->newest; slot != NULL; slot = slot->older) {
        if (slot->edition != NULL) {
            fore_buffer_append(editions, &slot->edition, sizeof(struct fore_edition *));
            slot->edition->references += !editions->failed;
        }
    }
    pthread_mutex_unlock(&known->lock);
}
