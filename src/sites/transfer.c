/* One try at one copy. While the save runs it takes the files that ranks have finished, by their
 * plans. After the commit it takes the rest, by the manifest, and its own commit comes last. */

#include "sites/state.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/units.h"
#include "checkpoint/beacon.h"
#include "checkpoint/bulk.h"
#include "checkpoint/export.h"
#include "checkpoint/ranks.h"
#include "format/checkpoint_manifest.h"
#include "sites/crossing.h"
#include "sites/plans.h"
#include "store/blocking.h"
#include "store/url.h"

/* While it follows a save, a pause is this share of the time since anything happened. */
#define PAUSE_SHARE 16
#define SHORTEST_PAUSE_NS (100 * FORE_MILLISECOND_NS)
#define LONGEST_PAUSE_NS (60 * FORE_SECOND_NS)

struct transfer {
    struct fore_copy *copy;
    struct fore_follower *follower;
    struct fore_save_id id;
    struct fore_crossing crossing;
    char *from;
    char *to;
    char *journals;

    struct fore_opening manifest;
    struct fore_opening head_start;
    bool is_fresh; /* nothing of the copy has crossed yet */
    struct fore_contents source;
    struct fore_packing packing;

    bool takes_lease; /* at the origin */
    struct fore_beacon *lease;

    bool is_too_large; /* for the site, even if that were empty */
    uint64_t model_bytes;
    enum fore_status merge_status;
    struct fore_error merge_error;
};

static void lock(const struct transfer *transfer)
{
    pthread_mutex_lock(&transfer->follower->sites->lock);
}

static void unlock(const struct transfer *transfer)
{
    pthread_mutex_unlock(&transfer->follower->sites->lock);
}

static void enter(const struct transfer *transfer, enum fore_copy_stage stage)
{
    lock(transfer);
    if (transfer->copy->stage != FORE_COPY_LEAVING)
        transfer->copy->stage = stage;
    unlock(transfer);
}

static enum fore_status take_room(struct transfer *transfer, uint64_t size_bytes,
                                  struct fore_error *error)
{
    struct fore_copy *copy = transfer->copy;
    const struct fore_site *site = transfer->follower->site;
    uint64_t limit_bytes = site->spec.size_bytes;

    lock(transfer);
    uint64_t wanted_bytes = copy->record.merges ? 2 * size_bytes : size_bytes;
    uint64_t used_bytes = fore_site_used_bytes(transfer->follower->sites, site) - copy->room_bytes;
    bool fits = limit_bytes == 0 || used_bytes + wanted_bytes <= limit_bytes;

    copy->record.size_bytes = size_bytes;
    copy->room_bytes = fits ? wanted_bytes : copy->room_bytes;
    fore_copy_press(copy, (struct fore_urgency){0});
    unlock(transfer);

    transfer->is_too_large = !fits && wanted_bytes > limit_bytes;

    if (!fits)
        return fore_fail(error, FORE_IO,
                         "it is full: the copy needs %s, and others take %s of its %s",
                         fore_size_format(wanted_bytes).text, fore_size_format(used_bytes).text,
                         fore_size_format(limit_bytes).text);
    return FORE_OK;
}

/* `finished` may be NULL. */
static enum fore_status cross(struct transfer *transfer, const struct fore_contents *source,
                              const json_t *finished, struct fore_error *error)
{
    fore_packing_fini(&transfer->packing);

    enum fore_status status =
        fore_packing_make(&transfer->packing, source, &transfer->copy->record.choice, error);

    if (status != FORE_OK || transfer->packing.size_bytes == 0)
        return status;

    status = take_room(transfer, transfer->packing.size_bytes, error);
    if (status != FORE_OK)
        return status;

    enter(transfer, FORE_COPY_COPYING);
    return fore_crossing_run(&transfer->crossing, &transfer->packing, finished, error);
}

/* Waits up to that long, and returns whether the origin has committed the attempt. */
static bool await_commit(const struct transfer *transfer, uint64_t patience_ns)
{
    struct fore_sites *sites = transfer->follower->sites;
    const struct fore_copy *copy = transfer->copy;
    uint64_t deadline_ns = fore_now_ns() + patience_ns;

    lock(transfer);
    while (copy->commit.sequence == 0 && !copy->stopping && fore_now_ns() < deadline_ns)
        fore_wait_until(&sites->changed, &sites->lock, deadline_ns);

    bool is_committed = copy->commit.sequence != 0;
    unlock(transfer);

    return is_committed;
}

static void note_progress_of_save(const struct transfer *transfer)
{
    lock(transfer);
    transfer->follower->expects_since_ns = fore_now_ns();
    fore_follower_wake(transfer->follower, false);
    unlock(transfer);
}

static enum fore_status follow_save(struct transfer *transfer, struct fore_error *error)
{
    struct fore_plans plans = {0};
    uint64_t news_at_ns = fore_now_ns();
    uint64_t pause_ns = 0;
    enum fore_status status = FORE_OK;

    while (status == FORE_OK && !await_commit(transfer, pause_ns)) {
        bool has_news = false;

        status = transfer->copy->stopping
                     ? fore_fail(error, FORE_INTERRUPTED, "interrupted")
                     : fore_plans_update(&plans, transfer->follower->origin->stores, transfer->from,
                                         &has_news, error);

        if (status == FORE_OK && has_news) {
            note_progress_of_save(transfer);
            status = cross(transfer, &plans.contents, plans.sizes, error);
            news_at_ns = fore_now_ns();
        }

        pause_ns = has_news ? 0
                            : fore_clamp((fore_now_ns() - news_at_ns) / PAUSE_SHARE,
                                         SHORTEST_PAUSE_NS, LONGEST_PAUSE_NS);
    }

    fore_packing_fini(&transfer->packing);
    fore_plans_fini(&plans);
    return status;
}

static enum fore_status read_manifest(struct transfer *transfer, struct fore_error *error)
{
    const struct fore_series *origin = transfer->follower->origin;
    bool wants_all_weights =
        transfer->is_fresh && transfer->copy->record.choice.patterns.count == 0;
    enum fore_status status =
        fore_source_begin(&transfer->crossing.source, &transfer->manifest,
                          wants_all_weights ? &transfer->head_start : NULL, error);

    /* Only now, or it would take the one connection that is open from the listing. */
    if (status == FORE_OK && transfer->takes_lease)
        status = fore_lease_open(origin->stores, origin->url, transfer->id,
                                 origin->settings.lease_ns, false, &transfer->lease, error);

    if (status == FORE_OK)
        status = fore_opening_await(&transfer->manifest, error);
    if (status == FORE_OK)
        status = fore_checkpoint_manifest_parse(fore_buffer_view(&transfer->manifest.bytes),
                                                &transfer->source, error);
    if (status == FORE_OK)
        status = fore_contents_finish(&transfer->source, true, error);

    return fore_source_blame(FORE_CHECKPOINT_MANIFEST_NAME, status, error);
}

/* Without its record, the copy can be asked for with other tensors. */
static enum fore_status fail_empty(const struct transfer *transfer, struct fore_error *error)
{
    const struct fore_series *shelf = transfer->follower->shelf;
    char *url = fore_catalog_url(shelf->url, fore_save_name(transfer->id, FORE_COPY_SUFFIX).text);
    bool is_removed = url != NULL && fore_store_remove(shelf->stores, url, error) == FORE_OK;

    lock(transfer);
    transfer->copy->is_recorded = !is_removed;
    unlock(transfer);

    free(url);
    return fore_fail(error, FORE_INVALID, "it has none of the tensors that were chosen");
}

static enum fore_status write_manifests(struct transfer *transfer, struct fore_error *error)
{
    struct fore_stores *stores = transfer->crossing.stores;
    struct fore_buffer text = {0};
    enum fore_status status =
        fore_packing_write_manifest(&transfer->packing, &transfer->source, &text, error);

    if (status == FORE_OK)
        status = fore_put_named(stores, transfer->to, FORE_SOURCE_MANIFEST_NAME,
                                &transfer->manifest.bytes, error);
    if (status == FORE_OK)
        status = fore_put_named(stores, transfer->to, FORE_CHECKPOINT_MANIFEST_NAME, &text, error);

    fore_buffer_fini(&text);
    return status;
}

static enum fore_status open_copy(const struct transfer *transfer,
                                  struct fore_checkpoint **checkpoint, struct fore_error *error)
{
    struct fore_checkpoint_spec spec = {.settings = &transfer->follower->site->settings,
                                        .folder = transfer->to};

    return fore_checkpoint_open(&spec, checkpoint, error);
}

/* A checkpoint that has no one model is still worth having. */
static enum fore_status merge(struct transfer *transfer, struct fore_error *error)
{
    char *folder = fore_url_join(transfer->to, FORE_MODEL_FOLDER);
    struct fore_export_options options = {folder, NULL, FORE_EXPORT_SHARD_BYTES};
    struct fore_export_report report = {0};
    struct fore_checkpoint *checkpoint = NULL;
    enum fore_status status =
        folder != NULL ? open_copy(transfer, &checkpoint, error) : fore_fail_memory(error);

    enter(transfer, FORE_COPY_MERGING);

    if (status == FORE_OK)
        status = fore_checkpoint_export(checkpoint, &options, &report, error);

    fore_checkpoint_close(checkpoint);
    free(folder);

    /* An earlier try has written it. */
    if (status == FORE_OK || status == FORE_EXISTS) {
        transfer->model_bytes = fore_max(report.size_bytes, 1);
        return FORE_OK;
    }

    fore_error_prefix(error, "merging step %" PRIu64, transfer->id.step);

    lock(transfer);
    transfer->copy->is_spoilt = status == FORE_CORRUPT;
    unlock(transfer);

    if (status != FORE_INVALID)
        return status;

    transfer->merge_status = status;
    transfer->merge_error = *error;
    fore_warn("%s", error->message);
    return FORE_OK;
}

static enum fore_status publish(struct transfer *transfer, struct fore_error *error)
{
    struct fore_copy *copy = transfer->copy;
    const struct fore_series *shelf = transfer->follower->shelf;
    struct fore_object_info info;

    lock(transfer);
    copy->record.model_bytes = transfer->model_bytes;
    copy->record.busy_ns = fore_max(copy->record.busy_ns, fore_haul_report(copy->haul).busy_ns);
    copy->record.arrived_ns = copy->record.touched_ns = fore_wall_ns();

    struct fore_copy_record record = copy->record;
    struct fore_commit commit = copy->commit;
    unlock(transfer);

    commit.tensor_count = fore_contents_tensor_count(&transfer->packing.contents);
    commit.size_bytes = record.size_bytes;

    enum fore_status status = fore_copy_record_put(shelf, transfer->id, &record, false, error);

    if (status == FORE_OK && copy->stopping)
        status = fore_fail(error, FORE_INTERRUPTED, "interrupted");
    return status == FORE_OK ? fore_catalog_put(shelf, &commit, &info, error) : status;
}

/* What earlier tries have left goes with the copy otherwise. */
static void sweep_up(const struct transfer *transfer)
{
    struct fore_error ignored;

    if (fore_store_sweep(transfer->crossing.stores, transfer->to, &ignored) != FORE_INTERRUPTED &&
        transfer->journals != NULL)
        fore_journals_remove(transfer->journals);
}

static bool is_merged(const struct transfer *transfer)
{
    lock(transfer);
    bool merges = transfer->copy->record.merges;
    unlock(transfer);

    return merges;
}

static enum fore_status take_across(struct transfer *transfer, struct fore_error *error)
{
    enum fore_status status = follow_save(transfer, error);

    fore_haul_expect(transfer->copy->haul, true);

    if (status == FORE_OK)
        status = read_manifest(transfer, error);
    if (status == FORE_OK)
        status = cross(transfer, &transfer->source, NULL, error);

    fore_haul_expect(transfer->copy->haul, false);
    fore_beacon_end(transfer->lease);

    if (status == FORE_OK && transfer->packing.size_bytes == 0)
        status = fail_empty(transfer, error);
    if (status == FORE_OK)
        status = write_manifests(transfer, error);
    if (status == FORE_OK && is_merged(transfer))
        status = merge(transfer, error);
    if (status == FORE_OK)
        sweep_up(transfer);
    return status == FORE_OK ? publish(transfer, error) : status;
}

static void note_outcome(const struct transfer *transfer, enum fore_status status,
                         const struct fore_error *error)
{
    struct fore_copy *copy = transfer->copy;

    lock(transfer);
    copy->is_listed |= status == FORE_OK;

    if (status == FORE_OK && copy->stage != FORE_COPY_LEAVING) {
        copy->status = transfer->merge_status;
        copy->error = transfer->merge_error;
        transfer->follower->site->copies++;
        fore_copy_note_whole(copy);
    } else if (status == FORE_EXISTS && copy->stage != FORE_COPY_LEAVING && copy->failures++ == 0) {
        /* Another process has committed it, which the next look will show. */
        copy->stage = FORE_COPY_QUEUED;
        transfer->follower->wants_look = true;
    } else if (status != FORE_OK) {
        fore_copy_note_failure(copy, status, error);
        copy->lacks_room &= !transfer->is_too_large;
    }
    unlock(transfer);
}

static void make_copy(struct transfer *transfer)
{
    const struct fore_follower *follower = transfer->follower;
    struct fore_beacon *sign = NULL;
    struct fore_error error;
    uint64_t lease_ns = follower->sites->settings.lease_ns;
    enum fore_status status =
        fore_lease_open(follower->shelf->stores, follower->shelf->url, transfer->id,
                        fore_min(FORE_SIGN_OF_LIFE_NS, lease_ns), false, &sign, &error);

    if (status == FORE_OK)
        status = take_across(transfer, &error);

    note_outcome(transfer, status, &error);

    fore_beacon_close(transfer->lease);
    fore_beacon_close(sign);
}

static void check_copy(struct transfer *transfer)
{
    struct fore_checkpoint *checkpoint = NULL;
    struct fore_error error;
    enum fore_status status =
        fore_get_named(transfer->crossing.stores, transfer->to, FORE_SOURCE_MANIFEST_NAME,
                       FORE_CHECKPOINT_MANIFEST_BYTES_MAX, &transfer->manifest.bytes, &error);

    if (status == FORE_OK)
        status = fore_checkpoint_manifest_parse(fore_buffer_view(&transfer->manifest.bytes),
                                                &transfer->source, &error);
    if (status == FORE_OK)
        status = open_copy(transfer, &checkpoint, &error);
    if (status == FORE_OK)
        status = fore_checkpoint_verify(checkpoint, NULL, &error);

    fore_checkpoint_close(checkpoint);

    bool is_damaged = status == FORE_CORRUPT || status == FORE_NOT_FOUND;

    if (is_damaged)
        fore_warn("the copy %s is dropped: %s", fore_url_show(transfer->to).text, error.message);

    lock(transfer);
    transfer->copy->is_doubted = false;
    transfer->copy->is_spoilt = is_damaged;
    if (is_damaged)
        fore_copy_dismiss(transfer->copy);
    unlock(transfer);
}

void *fore_transfer_run(void *argument)
{
    struct fore_copy *copy = argument;
    struct fore_follower *follower = copy->follower;
    struct transfer transfer = {.copy = copy, .follower = follower};
    struct fore_helper_observer observer;
    struct fore_error error;

    fore_helper_observer_set(&observer, follower->sites->options.observer, &copy->stopping);

    fore_opening_init(&transfer.manifest);
    fore_opening_init(&transfer.head_start);

    lock(&transfer);
    transfer.is_fresh = copy->is_fresh && copy->commit.sequence != 0;
    copy->is_fresh = false;
    transfer.id = copy->commit.id;
    transfer.from = fore_series_folder(follower->origin, transfer.id);
    transfer.to = fore_series_folder(follower->shelf, transfer.id);
    transfer.journals = fore_copy_journals(copy);
    transfer.crossing = (struct fore_crossing){{follower->sites->options.cache, copy->haul,
                                                follower->site->spec.connections, transfer.from,
                                                follower->round_trip_ns},
                                               &transfer.head_start,
                                               follower->site->stores,
                                               transfer.to,
                                               transfer.journals,
                                               &copy->done_bytes};

    /* A booking holds the others, and only up to its bound. */
    transfer.takes_lease =
        copy->record.reason == FORE_REASON_REQUEST && fore_follower_may_write(follower);
    bool is_check = copy->is_doubted;
    unlock(&transfer);

    if (transfer.from == NULL || transfer.to == NULL)
        note_outcome(&transfer, fore_fail_memory(&error), &error);
    else if (is_check)
        check_copy(&transfer);
    else
        make_copy(&transfer);

    fore_packing_fini(&transfer.packing);
    fore_contents_fini(&transfer.source);
    fore_opening_fini(&transfer.head_start);
    fore_opening_fini(&transfer.manifest);
    free(transfer.from);
    free(transfer.to);
    free(transfer.journals);

    lock(&transfer);
    copy->has_ended = true;
    fore_follower_wake(follower, false);
    unlock(&transfer);
    return NULL;
}
