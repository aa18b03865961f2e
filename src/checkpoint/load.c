/* Carries a plan out. Runs are declared a window ahead, and threads take them in order: each waits
 * for its bytes, checks them where they landed, and hands out those that are wanted elsewhere too.
 * Bytes that fail from a local copy or the cache are asked of the origin before anyone is blamed.
 */

#include "checkpoint/load.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cpu.h"
#include "base/observer.h"
#include "base/parallel.h"
#include "cache/direct.h"
#include "cache/gather.h"
#include "checkpoint/near.h"
#include "store/url.h"

/* What the runs in the window may hold of our own memory, or of the cache's. */
#define WINDOW_BYTES (192 * FORE_MIB)

/* Up to this size the cache folder costs little, so it is used in case that company comes later. */
#define ALWAYS_SHARED_BYTES (256 * FORE_MIB)

/* They wait for disks as well as compute. */
#define THREADS_MIN 4

#define FAULTS_MAX 1000

/* A run, once it has been declared. */
struct flight {
    struct fore_segment *segments;
    size_t segment_count;
    uint8_t *scratch;
    struct fore_gather *gather; /* NULL for a run that is read from the local copy */
    uint64_t held_bytes;
};

struct load {
    struct fore_checkpoint *checkpoint;
    const struct fore_load_spec *spec;
    struct fore_plan plan;
    const struct fore_run *runs;
    size_t run_count;
    struct flight *flights;

    pthread_mutex_t lock;
    size_t declared;
    uint64_t held_bytes;
    uint64_t done_bytes;
};

static void release(struct flight *flight)
{
    fore_gather_release(flight->gather);
    free(flight->segments);
    free(flight->scratch);
    *flight = (struct flight){0};
}

/* With `aside`, nothing lands in its place: there, wants that overlap could spoil a checksum. */
static enum fore_status lay_out(const struct fore_run *run, bool aside, struct flight *flight,
                                struct fore_error *error)
{
    flight->segments = calloc(run->need_count, sizeof *flight->segments);
    flight->scratch = malloc(fore_max(aside ? run->size_bytes : run->scratch_bytes, 1));
    if (flight->segments == NULL || flight->scratch == NULL)
        return fore_fail_memory(error);

    uint8_t *scratch = flight->scratch;

    for (const struct fore_need *need = run->needs; need < run->needs + run->need_count; need++) {
        bool in_place = need->place != NULL && !aside;

        if (need > run->needs && fore_needs_coincide(need - 1, need))
            continue;

        flight->segments[flight->segment_count++] =
            (struct fore_segment){need->offset, need->length, in_place ? need->place : scratch};
        scratch += in_place ? 0 : need->length;
    }
    return FORE_OK;
}

/* Needs the lock. */
static enum fore_status add_object(struct fore_checkpoint *checkpoint, size_t number,
                                   struct fore_error *error)
{
    const struct fore_tensor_file *file = fore_contents_file(&checkpoint->contents, number);
    struct fore_source *source = &checkpoint->sources[number];

    if (source->object != NULL)
        return FORE_OK;

    char *url = fore_url_join(checkpoint->folder, file->name);
    struct fore_object_spec spec = {url,
                                    file->size_bytes,
                                    source->version[0] != 0 ? source->version : NULL,
                                    {file->header_checksum, file->size_bytes}};
    enum fore_status status =
        url != NULL ? fore_cache_add_object(checkpoint->cache, &spec, &source->object, error)
                    : fore_fail_memory(error);

    free(url);
    return status;
}

static bool goes_through_folder(const struct load *load, const struct fore_run *run)
{
    struct fore_checkpoint *checkpoint = load->checkpoint;
    enum fore_company company = load->spec->company;

    /* With neither checksums nor a version, nothing would tell cached bytes from newer ones. */
    bool can_be_told =
        run->needs->piece->checksums != NULL || checkpoint->sources[run->file].version[0] != 0;

    if (!run->shared || !can_be_told || company == FORE_COMPANY_NONE)
        return false;

    return company == FORE_COMPANY_SURE || fore_cache_has_company(checkpoint->cache) ||
           fore_contents_stored_bytes(&checkpoint->contents) <= ALWAYS_SHARED_BYTES;
}

/* Needs the lock. */
static enum fore_status ask_origin(struct load *load, size_t number, bool may_share,
                                   struct fore_error *error)
{
    const struct fore_run *run = &load->runs[number];
    struct flight *flight = &load->flights[number];
    enum fore_status status = add_object(load->checkpoint, run->file, error);

    if (status != FORE_OK)
        return status;

    struct fore_gather_spec spec = {load->checkpoint->sources[run->file].object, flight->segments,
                                    flight->segment_count, number,
                                    .shared = may_share && goes_through_folder(load, run)};

    if (spec.shared || fore_object_is_local(spec.object))
        flight->held_bytes += run->size_bytes;
    return fore_gather_declare(&spec, &flight->gather, error);
}

static enum fore_status declare_ahead(struct load *load, size_t number, struct fore_error *error)
{
    size_t horizon = number + 2 * load->checkpoint->settings.connections;
    enum fore_status status = FORE_OK;

    pthread_mutex_lock(&load->lock);

    while (status == FORE_OK && load->declared < load->run_count &&
           (load->declared <= number ||
            (load->declared < horizon && load->held_bytes < WINDOW_BYTES))) {
        const struct fore_run *run = &load->runs[load->declared];
        const struct fore_source *source = &load->checkpoint->sources[run->file];
        struct flight *flight = &load->flights[load->declared];

        flight->held_bytes = run->scratch_bytes;
        status = lay_out(run, false, flight, error);

        if (status == FORE_OK &&
            (source->copy == NULL || source->copy_failed || load->spec->origin_only))
            status = ask_origin(load, load->declared, true, error);

        if (status == FORE_OK) {
            load->held_bytes += flight->held_bytes;
            load->declared++;
        } else {
            release(flight);
        }
    }

    pthread_mutex_unlock(&load->lock);
    fore_cache_submit(load->checkpoint->cache);
    return status;
}

static enum fore_status read_copy(struct load *load, const struct fore_run *run,
                                  const struct flight *flight, struct fore_error *error)
{
    const char *path = load->checkpoint->sources[run->file].copy;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool filled =
        descriptor >= 0 && fore_direct_read(descriptor, 0, flight->segments, flight->segment_count);

    if (!filled && errno == 0)
        fore_error_format(error, "%s is cut short", path);
    else if (!filled)
        fore_error_format_errno(error, "%s cannot be read", path);

    if (descriptor >= 0)
        close(descriptor);

    /* Whatever the cause, so that the origin is tried next. */
    if (!filled)
        return FORE_IO;

    fore_count(&load->checkpoint->counters, FORE_COUNTER_CACHE_BYTES, run->size_bytes);
    return FORE_OK;
}

static enum fore_status blame(const struct load *load, const struct fore_need *need,
                              enum fore_status status, struct fore_error *error)
{
    const struct fore_contents *contents = &load->checkpoint->contents;
    bool damaged = need->piece->checksums != NULL &&
                   (status == FORE_CORRUPT || status == FORE_NOT_FOUND || status == FORE_CHANGED);

    return fore_error_wrap(error, damaged ? FORE_CORRUPT : status, "tensor %s%s: %s",
                           fore_contents_tensor(contents, need->want->tensor)->name,
                           damaged ? " is damaged" : "",
                           fore_contents_file(contents, need->piece->file)->name);
}

/* Lists a fault, where faults are listed, and then has the load go on. */
static enum fore_status tolerate(struct load *load, enum fore_status status,
                                 struct fore_error *error)
{
    struct fore_texts *faults = load->spec->faults;

    if (status != FORE_CORRUPT || faults == NULL)
        return status;

    pthread_mutex_lock(&load->lock);
    bool is_new =
        faults->count < FAULTS_MAX && fore_texts_find(faults, error->message) == faults->count;

    status = is_new ? fore_texts_add(faults, error->message, error) : FORE_OK;
    pthread_mutex_unlock(&load->lock);
    return status;
}

static enum fore_status check_and_hand_out(struct load *load, const struct fore_run *run,
                                           const struct flight *flight, bool last_try,
                                           struct fore_error *error)
{
    const struct fore_segment *segment = flight->segments;
    enum fore_status status = FORE_OK;
    uint64_t hash = 0;

    for (size_t i = 0; status == FORE_OK && i < run->need_count; i++) {
        const struct fore_need *need = &run->needs[i];
        const uint64_t *checksums = need->piece->checksums;
        bool repeats = i > 0 && fore_needs_coincide(need - 1, need);

        segment += i > 0 && !repeats;
        if (checksums != NULL && !repeats)
            hash = fore_hash(segment->data, segment->length);

        if (checksums != NULL &&
            hash != checksums[(need->offset - need->piece->offset) / FORE_STRETCH_BYTES]) {
            status =
                blame(load, need, fore_fail(error, FORE_CORRUPT, "the checksum is wrong"), error);
            status = last_try ? tolerate(load, status, error) : status;
        } else if (need->place != segment->data) {
            fore_need_scatter(&load->checkpoint->contents, need, segment->data);
        }
    }
    return status;
}

static enum fore_status receive(struct load *load, size_t number, bool last_try,
                                struct fore_error *error)
{
    const struct fore_run *run = &load->runs[number];
    const struct flight *flight = &load->flights[number];
    enum fore_verification verification =
        run->needs->piece->checksums != NULL ? FORE_CALLER_VERIFIES : FORE_CACHE_VERIFIES;
    enum fore_status status = flight->gather != NULL
                                  ? fore_gather_await(flight->gather, verification, error)
                                  : read_copy(load, run, flight, error);

    if (status == FORE_OK)
        return check_and_hand_out(load, run, flight, last_try, error);

    status = status == FORE_INTERRUPTED ? status : blame(load, run->needs, status, error);
    return last_try ? tolerate(load, status, error) : status;
}

static enum fore_status try_again(struct load *load, size_t number, struct fore_error *error)
{
    const struct fore_run *run = &load->runs[number];
    struct flight *flight = &load->flights[number];

    if (flight->gather != NULL)
        fore_gather_distrust(flight->gather);
    else if (!atomic_exchange(&load->checkpoint->sources[run->file].copy_failed, true))
        fore_warn("a local copy is of no use, so the origin is read instead: %s", error->message);

    release(flight);

    enum fore_status status = lay_out(run, true, flight, error);

    pthread_mutex_lock(&load->lock);
    if (status == FORE_OK)
        status = ask_origin(load, number, false, error);
    pthread_mutex_unlock(&load->lock);

    fore_cache_submit(load->checkpoint->cache);
    return status == FORE_OK ? receive(load, number, true, error) : status;
}

static enum fore_status load_run(void *context, size_t number, struct fore_error *error)
{
    struct load *load = context;
    struct flight *flight = &load->flights[number];
    enum fore_status status = declare_ahead(load, number, error);

    if (status != FORE_OK)
        return status;

    uint64_t held_bytes = flight->held_bytes;

    status = receive(load, number, false, error);
    if (status == FORE_CORRUPT || (status == FORE_IO && flight->gather == NULL))
        status = try_again(load, number, error);

    release(flight);

    pthread_mutex_lock(&load->lock);
    load->held_bytes -= held_bytes;
    load->done_bytes += load->runs[number].size_bytes;

    uint64_t done_bytes = load->done_bytes;
    pthread_mutex_unlock(&load->lock);

    if (load->spec->action != NULL)
        fore_report_progress(&(struct fore_progress){load->spec->action, done_bytes,
                                                     load->plan.size_bytes, 0, false});
    return status;
}

static enum fore_status load_own(struct fore_checkpoint *checkpoint,
                                 const struct fore_load_spec *spec, struct fore_error *error)
{
    struct load load = {.checkpoint = checkpoint, .spec = spec, .lock = PTHREAD_MUTEX_INITIALIZER};
    enum fore_status status =
        fore_plan_make(&load.plan, &checkpoint->contents, spec->wants, spec->want_count,
                       checkpoint->settings.connections, error);

    load.runs = FORE_ITEMS(load.plan.runs, struct fore_run);
    load.run_count = FORE_ITEM_COUNT(load.plan.runs, struct fore_run);
    load.flights = calloc(load.run_count + 1, sizeof *load.flights);

    if (load.flights == NULL)
        status = fore_fail_memory(error);

    if (status == FORE_OK && spec->company != FORE_COMPANY_NONE)
        fore_cache_join_plan(checkpoint->cache,
                             fore_hash(checkpoint->folder, strlen(checkpoint->folder)), 0,
                             load.run_count);

    /* On this thread, or from call to call each thread's heap would keep a window's memory. */
    if (status == FORE_OK)
        status = declare_ahead(&load, 0, error);
    if (status == FORE_OK)
        status = fore_parallel_for(load.run_count, fore_max(fore_cpu_count(), THREADS_MIN),
                                   load_run, &load, error);

    /* From the last, so that none starts in the place of one that is cancelled. */
    for (size_t i = load.flights != NULL ? load.declared : 0; i-- > 0;)
        release(&load.flights[i]);

    fore_stores_tell(fore_cache_stores(checkpoint->cache));
    fore_plan_fini(&load.plan);
    free(load.flights);
    return status;
}

static struct fore_load_spec narrow(const struct fore_load_spec *spec,
                                    const struct fore_buffer *wants)
{
    struct fore_load_spec part = *spec;

    part.wants = FORE_ITEMS(*wants, struct fore_want);
    part.want_count = FORE_ITEM_COUNT(*wants, struct fore_want);
    return part;
}

static enum fore_status load_near(struct fore_checkpoint *checkpoint,
                                  const struct fore_load_spec *spec, struct fore_error *error)
{
    enum fore_status status =
        spec->want_count > 0 ? load_own(checkpoint->near, spec, error) : FORE_OK;

    if (status == FORE_OK || status == FORE_INTERRUPTED || status == FORE_NO_MEMORY ||
        status == FORE_INVALID)
        return status;

    checkpoint->nearness.is_given_up = true;
    checkpoint->nearness.is_damaged = status == FORE_CORRUPT;

    fore_warn("the copy %s is of no use, so the origin is read instead: %s",
              fore_url_show(checkpoint->near->folder).text, error->message);
    return fore_check_warnings(error);
}

static enum fore_status load_far(struct fore_checkpoint *checkpoint,
                                 const struct fore_load_spec *spec, struct fore_error *error)
{
    const struct fore_nearness *nearness = &checkpoint->nearness;
    enum fore_status status = FORE_OK;

    if (spec->want_count == 0)
        return FORE_OK;

    if (nearness->home != NULL)
        status =
            fore_checkpoint_take_lease(checkpoint, nearness->home, nearness->lease_lingers, error);
    if (status == FORE_OK)
        status = load_own(checkpoint, spec, error);

    if (status == FORE_CORRUPT && nearness->is_retired)
        return fore_error_wrap(error, FORE_NOT_FOUND,
                               "the origin has retired it, and the site's copy cannot give all "
                               "that is wanted");
    return status;
}

enum fore_status fore_load(struct fore_checkpoint *checkpoint, const struct fore_load_spec *spec,
                           struct fore_error *error)
{
    if (checkpoint->near == NULL || spec->origin_only)
        return load_own(checkpoint, spec, error);

    struct fore_division division = {0};
    enum fore_status status =
        fore_wants_divide(checkpoint, spec->wants, spec->want_count, &division, error);
    struct fore_load_spec near = narrow(spec, &division.near);
    struct fore_load_spec far = narrow(spec, &division.far);

    if (status == FORE_OK)
        status = load_near(checkpoint, &near, error);
    if (status == FORE_OK)
        status = load_far(checkpoint, checkpoint->nearness.is_given_up ? spec : &far, error);

    fore_division_fini(&division);
    return status;
}
