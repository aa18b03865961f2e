/* Walks wishes. Names are looked up many at a time, and those from a listing cost no request. */

#include "namespace/walk.h"

#include <stdlib.h>

#include "base/observer.h"
#include "base/parallel.h"
#include "namespace/state.h"

#define LOOKUPS_AT_ONCE 64
#define PAGE_NAMES 1000

struct lookup {
    struct fore_wish wish;
    struct fore_find *find; /* NULL after a failure */
    bool is_absent;
};

struct batch {
    const struct fore_walk *walk;
    struct lookup *lookups;
};

/* Of fore_walk_locations. */
struct tour {
    fore_find_taker *take;
    void *context;
    atomic_bool stopping;

    pthread_mutex_t lock;
    enum fore_status status;
    struct fore_error *error;
};

struct fore_find *fore_find_copy(const struct fore_find *original)
{
    struct fore_find *copy =
        malloc(sizeof *copy + strlen(original->mount_name) + strlen(original->key) +
               strlen(original->url) + strlen(original->version) + 4);

    if (copy == NULL)
        return NULL;

    *copy = *original;
    copy->object = original->object != NULL ? fore_object_ref(original->object) : NULL;
    copy->next = NULL;

    const char **texts[] = {&copy->mount_name, &copy->key, &copy->url, &copy->version};
    char *place = copy->texts;

    for (size_t i = 0; i < FORE_COUNT_OF(texts); i++) {
        char *end = stpcpy(place, *texts[i]);

        *texts[i] = place;
        place = end + 1;
    }
    return copy;
}

void fore_find_free(struct fore_find *find)
{
    while (find != NULL) {
        struct fore_find *next = find->next;

        fore_object_unref(find->object);
        free(find);
        find = next;
    }
}

static enum fore_status make_find(const struct fore_wish *wish, struct fore_edition *edition,
                                  struct fore_find **find, struct fore_error *error)
{
    uint64_t size_bytes = fore_edition_info(edition)->size_bytes;
    struct fore_object *object = fore_edition_object(edition);
    uint64_t offset = 0;
    uint64_t end = size_bytes;

    if (wish->kind == FORE_WISH_RANGE && wish->offset >= size_bytes)
        return fore_fail(error, FORE_INVALID, "the range starts past the object's end");

    if (wish->kind == FORE_WISH_RANGE) {
        uint64_t length = fore_min(wish->length, size_bytes - wish->offset);

        offset = wish->offset - wish->offset % FORE_BLOCK_BYTES;
        end = fore_min(fore_round_up(wish->offset + length, FORE_BLOCK_BYTES), size_bytes);
    }

    *find = fore_find_copy(&(struct fore_find){
        .object = object != NULL && !fore_object_is_local(object) ? object : NULL,
        .size_bytes = size_bytes,
        .offset = offset,
        .end = end,
        .mount_name = wish->location.mount->name,
        .key = wish->location.key,
        .url = fore_edition_url(edition),
        .version = fore_edition_info(edition)->version,
    });
    return *find != NULL ? FORE_OK : fore_fail_memory(error);
}

static enum fore_status look_up(void *context, size_t number, struct fore_error *error)
{
    const struct batch *batch = context;
    struct lookup *lookup = &batch->lookups[number];
    const struct fore_wish *wish = &lookup->wish;
    struct fore_edition *edition = NULL;

    if (*batch->walk->stopping)
        return fore_fail(error, FORE_INTERRUPTED, "interrupted");

    enum fore_status status =
        fore_edition_open(batch->walk->space, wish->location, 0, &edition, error);

    if (status == FORE_OK) {
        status = make_find(wish, edition, &lookup->find, error);
        fore_edition_close(edition);
    }

    lookup->is_absent = status == FORE_NOT_FOUND && wish->kind != FORE_WISH_RANGE;
    if (status != FORE_OK && !lookup->is_absent)
        batch->walk->fail(batch->walk->context, wish->location, status, error);
    return FORE_OK;
}

static void look_up_all(const struct fore_walk *walk, struct lookup *lookups, size_t count)
{
    struct batch batch = {walk, lookups};
    struct fore_error error;
    size_t threads =
        fore_clamp(walk->space->settings.connections / 4, 1, FORE_PARALLEL_THREADS_MAX);
    enum fore_status status = fore_parallel_for(count, threads, look_up, &batch, &error);

    if (status != FORE_OK)
        walk->fail(walk->context, lookups[0].wish.location, status, &error);
}

static void hand_over(const struct fore_walk *walk, const struct lookup *lookup)
{
    if (lookup->find != NULL)
        walk->take(walk->context, &lookup->wish, lookup->find);
}

/* Returns the last name, or NULL. What has vanished since it was listed is left out. */
static const char *take_page(const struct fore_walk *walk, const struct fore_wish *wish,
                             const struct fore_page *page, struct lookup *lookups)
{
    struct fore_object_info info;
    const char *last = NULL;
    size_t place = 0;
    size_t count = 0;

    for (const char *name; count < PAGE_NAMES && (name = fore_page_next(page, &place, &info));) {
        last = name;
        if (fore_key_is_prefix(name))
            continue;

        lookups[count] = (struct lookup){.wish = *wish};
        lookups[count].wish.kind = FORE_WISH_WHOLE;
        lookups[count++].wish.location.key = name;
    }

    if (count > 0)
        look_up_all(walk, lookups, count);

    for (size_t i = 0; i < count; i++)
        hand_over(walk, &lookups[i]);
    return last;
}

static enum fore_status list(const struct fore_walk *walk, const struct fore_wish *wish,
                             const char *prefix, struct fore_error *error)
{
    struct lookup *lookups = malloc(PAGE_NAMES * sizeof *lookups);
    enum fore_status status = lookups != NULL ? FORE_OK : fore_fail_memory(error);
    struct fore_page page = {0};
    struct fore_buffer after = {0};

    for (bool more = true; status == FORE_OK && more && !*walk->stopping;) {
        struct fore_browsing browsing = {prefix, fore_buffer_text(&after), .limit = PAGE_NAMES};

        status = fore_namespace_list(walk->space, wish->location.mount, &browsing, true, &page,
                                     &more, error);

        const char *last = status == FORE_OK ? take_page(walk, wish, &page, lookups) : NULL;

        if (last == NULL)
            break;

        fore_buffer_clear(&after);
        fore_buffer_print(&after, "%s", last);
        if (after.failed)
            status = fore_fail_memory(error);
    }

    /* A store that cannot list has no folder of that name either. */
    bool is_guess = wish->kind == FORE_WISH_WHOLE && status == FORE_UNSUPPORTED;

    if (is_guess || (status == FORE_OK && after.length == 0))
        status = fore_fail(error, FORE_NOT_FOUND, "there is no such object or folder");

    fore_buffer_fini(&after);
    fore_page_fini(&page);
    free(lookups);
    return status;
}

static void expand(const struct fore_walk *walk, const struct fore_wish *wish)
{
    char *prefix =
        fore_string_format("%s%s", wish->location.key, wish->kind == FORE_WISH_WHOLE ? "/" : "");
    struct fore_error error;
    enum fore_status status =
        prefix != NULL ? list(walk, wish, prefix, &error) : fore_fail_memory(&error);

    if (status != FORE_OK)
        walk->fail(walk->context, wish->location, status, &error);
    free(prefix);
}

/* Deals with a prefix, or a run of other wishes, and returns how many that were. */
static size_t take_wishes(const struct fore_walk *walk, const struct fore_wish *wishes, size_t left)
{
    struct lookup lookups[LOOKUPS_AT_ONCE];
    size_t count = 0;

    for (; count < fore_min(left, LOOKUPS_AT_ONCE) && wishes[count].kind != FORE_WISH_PREFIX;
         count++)
        lookups[count] = (struct lookup){.wish = wishes[count]};

    if (count == 0) {
        expand(walk, wishes);
        return 1;
    }

    look_up_all(walk, lookups, count);

    for (size_t i = 0; i < count; i++) {
        if (lookups[i].is_absent)
            expand(walk, &wishes[i]);
        else
            hand_over(walk, &lookups[i]);
    }
    return count;
}

void fore_walk_run(const struct fore_walk *walk, const struct fore_wish *wishes, size_t count)
{
    for (size_t done = 0; done < count && !*walk->stopping;)
        done += take_wishes(walk, &wishes[done], count - done);
}

static void note_failure(void *context, struct fore_location location, enum fore_status status,
                         const struct fore_error *error)
{
    struct tour *tour = context;

    pthread_mutex_lock(&tour->lock);

    if (!tour->stopping && status != tour->status) {
        tour->status = fore_fail(tour->error, status, "s3://%s/%s: %s", location.mount->name,
                                 location.key, error->message);
        tour->stopping = status != FORE_NOT_FOUND;
    }
    pthread_mutex_unlock(&tour->lock);
}

static void pass_on(void *context, const struct fore_wish *wish, struct fore_find *find)
{
    struct tour *tour = context;
    struct fore_error error;
    enum fore_status status = tour->stopping ? fore_fail(&error, FORE_INTERRUPTED, "interrupted")
                                             : fore_check_interrupt(&error);

    if (status == FORE_OK)
        status = tour->take(tour->context, find, &error);
    else
        fore_find_free(find);

    if (status != FORE_OK)
        note_failure(tour, wish->location, status, &error);
}

enum fore_status fore_walk_locations(struct fore_namespace *space,
                                     const struct fore_location *locations, size_t count,
                                     fore_find_taker *take, void *context, struct fore_error *error)
{
    struct tour tour = {take, context, .lock = PTHREAD_MUTEX_INITIALIZER, .error = error};
    struct fore_walk walk = {space, &tour.stopping, &tour, pass_on, note_failure};
    struct fore_wish *wishes = calloc(count, sizeof *wishes);

    if (wishes == NULL)
        return fore_fail_memory(error);

    for (size_t i = 0; i < count; i++) {
        wishes[i].location = locations[i];
        wishes[i].kind = fore_key_is_prefix(locations[i].key) ? FORE_WISH_PREFIX : FORE_WISH_WHOLE;
    }

    fore_walk_run(&walk, wishes, count);
    free(wishes);
    return tour.status;
}
