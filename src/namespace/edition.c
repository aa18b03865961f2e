/* Editions. One never changes, and its bytes come from its own version or not at all. */

#include "namespace/edition.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "namespace/backlog.h"
#include "namespace/register.h"
#include "namespace/scouts.h"
#include "store/url.h"

/* For deadlines only: what is further ahead of its reader is due later. */
#define ASSUMED_BYTES_PER_SECOND (500 * FORE_MIB)

/* Looking at this many blocks takes a few milliseconds. */
#define PROBED_BYTES_MAX (2 * FORE_GIB)

static _Thread_local struct fore_usage usage;
static _Thread_local const struct fore_wait_listener *wait_listener;

struct fore_usage fore_usage_take(void)
{
    struct fore_usage taken = usage;

    usage = (struct fore_usage){0};
    return taken;
}

void fore_wait_listener_set(const struct fore_wait_listener *listener)
{
    wait_listener = listener;
}

void fore_note_waiting(bool waiting)
{
    if (wait_listener != NULL)
        wait_listener->changed(wait_listener->context, waiting);
}

static enum fore_status add_object(struct fore_edition *edition, struct fore_error *error)
{
    const struct fore_object_info *info = &edition->info;

    /* What has no version shares no blocks with what was there before. */
    struct fore_object_spec spec = {
        .url = edition->target.url,
        .size_bytes = info->size_bytes,
        .version = info->version,
        .content = {info->version[0] == 0 ? fore_wall_ns() : 0, info->size_bytes},
    };

    if (edition->copy_version == NULL)
        return fore_cache_add_object(edition->space->cache, &spec, &edition->object, error);

    char *root = fore_confined_root(edition->target.cold_store);
    char *url = root != NULL ? fore_url_join(root, edition->target.key) : NULL;

    spec.url = url;
    spec.version = edition->copy_version;

    enum fore_status status =
        url != NULL ? fore_cache_add_object(edition->space->cache, &spec, &edition->object, error)
                    : fore_fail_memory(error);

    free(root);
    free(url);
    return status;
}

static struct fore_edition *allocate(const struct fore_edition_spec *spec)
{
    const struct fore_target *target = spec->target;
    const char *texts[] = {target->root,      target->key,          target->url,
                           spec->metadata,    spec->former_version, target->cold_store,
                           spec->copy_version};
    size_t size_bytes = sizeof(struct fore_edition);

    for (size_t i = 0; i < FORE_COUNT_OF(texts); i++)
        size_bytes += texts[i] != NULL ? strlen(texts[i]) + 1 : 0;

    struct fore_edition *made = calloc(1, size_bytes);
    if (made == NULL)
        return NULL;

    const char **copies[] = {&made->target.root, &made->target.key,     &made->target.url,
                             &made->metadata,    &made->former_version, &made->target.cold_store,
                             &made->copy_version};
    char *next = made->texts;

    for (size_t i = 0; i < FORE_COUNT_OF(texts); i++) {
        if (texts[i] != NULL) {
            *copies[i] = next;
            next = stpcpy(next, texts[i]) + 1;
        }
    }
    return made;
}

enum fore_status fore_edition_make(struct fore_namespace *space,
                                   const struct fore_edition_spec *spec,
                                   struct fore_edition **edition, struct fore_error *error)
{
    struct fore_edition *made = allocate(spec);
    enum fore_status status = FORE_OK;

    if (made == NULL) {
        if (spec->descriptor >= 0)
            close(spec->descriptor);
        return fore_fail_memory(error);
    }

    made->references = 1;
    made->is_news = true;
    made->space = space;
    made->target.fresh_for_ns = spec->target->fresh_for_ns;
    made->info = *spec->info;
    made->descriptor = spec->descriptor;
    pthread_mutex_init(&made->lock, NULL);

    if (spec->object != NULL)
        made->object = fore_object_ref(spec->object);
    else if (spec->descriptor < 0 && made->info.size_bytes > 0)
        status = add_object(made, error);

    if (status == FORE_OK && made->info.size_bytes > FORE_BLOCK_BYTES &&
        (made->trails = calloc(1, sizeof *made->trails)) == NULL)
        status = fore_fail_memory(error);

    if (status == FORE_OK)
        *edition = made;
    else
        fore_edition_close(made);
    return status;
}

enum fore_status fore_edition_open(struct fore_namespace *space, struct fore_location location,
                                   unsigned flags, struct fore_edition **edition,
                                   struct fore_error *error)
{
    struct fore_target target;
    enum fore_status status = fore_target_init(&target, location, error);

    *edition = NULL;
    fore_target_add_cold_store(&target, location.mount);

    if (status == FORE_OK)
        status = fore_backlog_look_up(space->backlog, &target, edition, error);
    if (status == FORE_OK && *edition == NULL)
        status = fore_register_look_up(space->known, &target, flags, edition, error);

    fore_target_fini(&target);
    return status;
}

static void destroy(struct fore_edition *edition)
{
    if (edition->descriptor >= 0)
        close(edition->descriptor);

    fore_object_unref(edition->object);
    pthread_mutex_destroy(&edition->lock);
    free(edition->trails);
    free(edition);
}

void fore_edition_close(struct fore_edition *edition)
{
    while (edition != NULL && --edition->references == 0) {
        struct fore_edition *successor = edition->successor;

        destroy(edition);
        edition = successor;
    }
}

/* The edition to take the bytes from. */
static struct fore_edition *source_of(struct fore_edition *edition)
{
    struct fore_edition *successor = edition->successor;

    return successor != NULL ? successor : edition;
}

/* After a read from `source` has ended like this: whether the edition has another to try. */
static bool has_moved(struct fore_edition *edition, const struct fore_edition *source,
                      enum fore_status status)
{
    struct fore_edition *found;
    struct fore_edition *none = NULL;
    struct fore_error ignored;

    if ((status != FORE_NOT_FOUND && status != FORE_CHANGED) || source->copy_version != NULL ||
        edition->target.cold_store == NULL ||
        fore_register_look_up(edition->space->known, &edition->target, FORE_LOOKUP_AFRESH, &found,
                              &ignored) != FORE_OK)
        return false;

    bool is_same = found->copy_version != NULL &&
                   strcmp(found->info.version, edition->info.version) == 0 &&
                   found->info.size_bytes == edition->info.size_bytes;

    if (!is_same || !atomic_compare_exchange_strong(&edition->successor, &none, found))
        fore_edition_close(found);
    return is_same;
}

const struct fore_object_info *fore_edition_info(const struct fore_edition *edition)
{
    return &edition->info;
}

const char *fore_edition_metadata(const struct fore_edition *edition)
{
    return edition->metadata != NULL ? edition->metadata : "";
}

const char *fore_edition_former_version(const struct fore_edition *edition)
{
    return edition->former_version;
}

const char *fore_edition_url(const struct fore_edition *edition)
{
    return edition->target.url;
}

struct fore_object *fore_edition_object(const struct fore_edition *edition)
{
    return edition->object;
}

static void wish(struct fore_edition *edition, uint64_t offset, struct fore_guess guess)
{
    uint64_t delay_ns = fore_scale(guess.start - offset, FORE_SECOND_NS, ASSUMED_BYTES_PER_SECOND);
    uint64_t end = fore_object_wish(source_of(edition)->object, guess.start,
                                    guess.end - guess.start, fore_tick_after(delay_ns));

    guess.trail->wished_end = fore_max(guess.trail->wished_end, end);
}

void fore_edition_expect(struct fore_edition *edition, uint64_t offset, uint64_t length,
                         uint64_t promised_end)
{
    uint64_t size_bytes = edition->info.size_bytes;

    if (edition->object == NULL || offset >= size_bytes)
        return;

    if (edition->trails != NULL) {
        pthread_mutex_lock(&edition->lock);
        struct fore_guess guess =
            fore_trails_follow(edition->trails, offset, fore_min(length, size_bytes - offset),
                               promised_end, size_bytes);

        /* The read itself brings the block that it starts in. */
        if (guess.end > guess.start &&
            (guess.end - 1) / FORE_BLOCK_BYTES > offset / FORE_BLOCK_BYTES)
            wish(edition, offset, guess);
        pthread_mutex_unlock(&edition->lock);
    }

    if (offset == 0)
        fore_scouts_notice(edition->space->scouts, edition);
}

static enum fore_status read_pending(const struct fore_edition *edition, uint64_t offset,
                                     uint64_t length, void *data, struct fore_error *error)
{
    if (data == NULL)
        return fore_fail_memory(error);
    if (fore_file_read(edition->descriptor, data, length, offset) != (ssize_t)length)
        return fore_fail(error, FORE_IO, "its copy in the buffer cannot be read");

    usage.hit_bytes += length;
    return FORE_OK;
}

/* `begins` if the read is of the object's start, by a reader that has no plan. */
static enum fore_status conclude(struct fore_edition *edition, bool begins,
                                 const struct fore_loan *loan, enum fore_status status)
{
    if (status == FORE_OK) {
        usage.hit_bytes += loan->length - loan->missed_bytes;
        usage.miss_bytes += loan->missed_bytes;
    }

    if (status == FORE_OK && begins && loan->missed_bytes > 0) {
        edition->is_news = true;
        fore_scouts_notice(edition->space->scouts, edition);
    }

    if (status == FORE_CHANGED || status == FORE_NOT_FOUND)
        fore_register_forget(edition->space->known, edition->target.url);
    return status;
}

enum fore_status fore_edition_read(struct fore_edition *edition, uint64_t offset, uint64_t length,
                                   void *data, struct fore_error *error)
{
    enum fore_status status = FORE_OK;
    struct fore_loan loan;

    if (edition->descriptor >= 0)
        return read_pending(edition, offset, length, data, error);

    for (uint64_t done = 0; status == FORE_OK && done < length; done += loan.length) {
        const struct fore_edition *source;

        do {
            source = source_of(edition);
            status = fore_object_copy(source->object, offset + done, length - done,
                                      fore_note_waiting, (uint8_t *)data + done, &loan, error);
        } while (has_moved(edition, source, status));

        conclude(edition, offset + done == 0, &loan, status);
    }
    return status;
}

enum fore_status fore_edition_probe(struct fore_edition *edition, uint64_t offset, uint64_t length,
                                    struct fore_error *error)
{
    struct fore_usage before = usage;
    struct fore_loan loan;

    if (edition->object == NULL)
        return FORE_OK;

    length = fore_min(length, PROBED_BYTES_MAX);

    const struct fore_edition *source;
    enum fore_status status;
    uint64_t probed;

    do {
        source = source_of(edition);

        uint64_t gap = fore_object_find_gap(source->object, offset, length);

        probed = gap < offset + length ? gap : offset;
        status = fore_object_probe(source->object, probed, fore_note_waiting, &loan, error);
    } while (has_moved(edition, source, status));

    conclude(edition, probed == 0, &loan, status);
    usage = before;
    return status;
}

static enum fore_status lend_stored(struct fore_edition *edition, uint64_t offset, uint64_t length,
                                    struct fore_loan *loan, struct fore_error *error)
{
    const struct fore_edition *source;
    enum fore_status status;

    do {
        source = source_of(edition);
        status = fore_object_lend(source->object, offset, length, fore_note_waiting, loan, error);
    } while (has_moved(edition, source, status));

    return status;
}

enum fore_status fore_edition_lend(struct fore_edition *edition, uint64_t offset, uint64_t length,
                                   struct fore_loan *loan, struct fore_error *error)
{
    if (edition->descriptor < 0)
        return conclude(edition, offset == 0, loan,
                        lend_stored(edition, offset, length, loan, error));

    length = fore_min(length, FORE_BLOCK_BYTES - offset % FORE_BLOCK_BYTES);

    enum fore_status status =
        read_pending(edition, offset, length, fore_loan_allocate(loan, length), error);

    if (status != FORE_OK)
        fore_loan_end(loan);
    return status;
}

enum fore_status fore_edition_lend_planned(struct fore_edition *edition, uint64_t offset,
                                           uint64_t length, struct fore_loan *loan,
                                           struct fore_error *error)
{
    if (edition->descriptor >= 0)
        return fore_edition_lend(edition, offset, length, loan, error);

    return conclude(edition, false, loan, lend_stored(edition, offset, length, loan, error));
}

enum fore_status fore_edition_pour(struct fore_edition *edition, uint64_t offset, uint64_t length,
                                   fore_taker *take, void *context, struct fore_error *error)
{
    enum fore_status status = FORE_OK;
    struct fore_loan loan;

    for (uint64_t end = offset + length; status == FORE_OK && offset < end; offset += loan.length) {
        fore_edition_expect(edition, offset, fore_min(end - offset, FORE_BLOCK_BYTES), end);

        status = fore_edition_lend(edition, offset, end - offset, &loan, error);
        if (status != FORE_OK)
            return status;

        for (size_t i = 0; status == FORE_OK && i < loan.part_count; i++)
            status = take(context,
                          (struct fore_view){loan.parts[i].iov_base, loan.parts[i].iov_len}, error);
        fore_loan_end(&loan);
    }
    return status;
}
