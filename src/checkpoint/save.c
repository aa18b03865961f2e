/* A save. The order is: the mark that it has begun, the files, each rank's part, the manifest and
 * the commit record, each durable before the next. The local copy is written side by side. */

#include "checkpoint/save.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/observer.h"
#include "base/thread.h"
#include "cache/outbox.h"
#include "cache/sender.h"
#include "checkpoint/beacon.h"
#include "checkpoint/bulk.h"
#include "checkpoint/catalog.h"
#include "checkpoint/ranks.h"
#include "checkpoint/retention.h"
#include "format/checkpoint_manifest.h"
#include "store/url.h"

struct save {
    struct fore_series *series;
    const struct fore_save_spec *spec;
    struct fore_meeting meeting;
    struct fore_shipment shipment;
    struct fore_buffer part;
    struct fore_texts strays;
    bool files_sent;

    /* The thread that hashes the snapshot, and then writes the local copy. */
    pthread_t copier;
    atomic_bool stopping;
    struct {
        pthread_mutex_t lock;
        pthread_cond_t changed;
        size_t stages_done;
        enum fore_status statuses[2];
        struct fore_error errors[2];
    } shared;
};

enum stage {
    DESCRIBING,
    COPYING
};

static enum fore_status parse_notes(const char *text, json_t **notes, struct fore_error *error)
{
    json_error_t cause;

    json_decref(*notes);
    *notes = text != NULL ? json_loads(text, 0, &cause) : NULL;

    if (text != NULL && *notes == NULL)
        return fore_fail(error, FORE_INVALID, "the state cannot be stored: %s", cause.text);
    return FORE_OK;
}

static enum fore_status describe(struct save *save, struct fore_error *error)
{
    const struct fore_save_spec *spec = save->spec;
    struct fore_contents *contents = &spec->snapshot->contents;
    char *rank_notes = fore_string_format("[%s]", spec->rank_notes ? spec->rank_notes : "null");
    enum fore_status status = rank_notes != NULL ? FORE_OK : fore_fail_memory(error);

    contents->step = spec->share.ticket.id.step;
    contents->world_size = spec->share.world_size;

    if (status == FORE_OK)
        status = fore_snapshot_seal(spec->snapshot, error);
    if (status == FORE_OK)
        status = parse_notes(spec->share.rank == 0 ? spec->notes : NULL, &contents->notes, error);
    if (status == FORE_OK)
        status = parse_notes(rank_notes, &contents->rank_notes, error);
    if (status == FORE_OK)
        status = fore_checkpoint_manifest_write(contents, &save->part, error);

    free(rank_notes);
    return status;
}

static bool is_stopping(void *context)
{
    return ((struct save *)context)->stopping;
}

static void end_stage(struct save *save, enum fore_status status)
{
    pthread_mutex_lock(&save->shared.lock);
    save->shared.statuses[save->shared.stages_done++] = status;
    pthread_cond_signal(&save->shared.changed);
    pthread_mutex_unlock(&save->shared.lock);
}

static void *copy(void *argument)
{
    struct save *save = argument;
    struct fore_observer observer = {sizeof observer, save, .interrupted = is_stopping};

    fore_observer_set(&observer);

    enum fore_status status = describe(save, &save->shared.errors[DESCRIBING]);
    bool wanted = status == FORE_OK && save->shipment.folder != NULL;

    end_stage(save, status);
    end_stage(save, wanted ? fore_outbox_store(&save->shipment, fore_buffer_view(&save->part),
                                               &save->shared.errors[COPYING])
                           : FORE_OK);
    return NULL;
}

static enum fore_status await_stage(struct save *save, enum stage stage, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    pthread_mutex_lock(&save->shared.lock);
    while (status == FORE_OK && save->shared.stages_done <= stage)
        status = fore_wait(&save->shared.changed, &save->shared.lock, error);

    if (status == FORE_OK && (status = save->shared.statuses[stage]) != FORE_OK)
        *error = save->shared.errors[stage];
    pthread_mutex_unlock(&save->shared.lock);
    return status;
}

static void warn_of_no_copy(const struct save *save, const struct fore_error *cause)
{
    fore_warn("step %" PRIu64 " has no local copy, so its upload could not have been resumed: %s",
              save->spec->share.ticket.id.step, cause->message);
}

static enum fore_status prepare_shipment(struct save *save, struct fore_error *error)
{
    const struct fore_snapshot *snapshot = save->spec->snapshot;
    const struct fore_share *share = &save->spec->share;
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < fore_contents_file_count(&snapshot->contents);
         i++) {
        const struct fore_tensor_file *file = fore_contents_file(&snapshot->contents, i);
        uint64_t place = FORE_ITEMS(snapshot->file_places, uint64_t)[i];

        status = fore_shipment_add(&save->shipment, file->name, snapshot->memory + place,
                                   file->size_bytes, error);
    }

    if (status != FORE_OK || save->series->outbox == NULL)
        return status;

    char *folder = fore_string_format("%s/%s.rank-%05" PRIu64, save->series->outbox,
                                      fore_save_name(share->ticket.id, "").text, share->rank);

    save->shipment.label = fore_share_write(share);

    if (folder == NULL)
        status = fore_fail_memory(error);
    else if (fore_shipment_attach(&save->shipment, folder, error) != FORE_OK)
        warn_of_no_copy(save, error);

    free(folder);
    return status;
}

/* With the plan, a site can check each file as soon as that is there. */
static enum fore_status announce(struct save *save, struct fore_error *error)
{
    const struct fore_meeting *meeting = &save->meeting;
    enum fore_status status = fore_share_mark_begun(save->series, &save->spec->share, error);

    if (status == FORE_OK)
        status = await_stage(save, DESCRIBING, error);
    if (status == FORE_OK)
        status = fore_put_named(save->series->stores, meeting->folder,
                                fore_rank_name(meeting->rank, FORE_PLAN_SUFFIX).text, &save->part,
                                error);
    return status;
}

static enum fore_status upload(struct save *save, struct fore_error *error)
{
    struct fore_series *series = save->series;
    const struct fore_share *share = &save->spec->share;

    if (share->rank == 0)
        fore_series_make_way(series, &save->strays);

    enum fore_status status = share->ticket.announces ? announce(save, error) : FORE_OK;

    if (status == FORE_OK)
        status = fore_share_send_files(series, share, &save->shipment, error);
    if (status == FORE_OK)
        status = await_stage(save, DESCRIBING, error);

    save->files_sent = status == FORE_OK;

    if (status == FORE_OK)
        status = fore_share_send_part(series, share, &save->part, error);
    if (status == FORE_OK && share->rank == 0)
        status = fore_share_conclude(series, share, false, &save->spec->snapshot->contents, error);
    return status;
}

static enum fore_status upload_in_company(struct save *save, struct fore_error *error)
{
    const struct fore_meeting *meeting = &save->meeting;
    struct fore_name name = fore_rank_name(meeting->rank, FORE_ALIVE_SUFFIX);
    struct fore_beacon_spec spec = {fore_url_join(meeting->folder, name.text),
                                    save->series->settings.rank_timeout_ns, .is_lease = false};
    struct fore_beacon *beacon;
    enum fore_status status = fore_beacon_open(save->series->stores, spec, &beacon, error);

    if (status == FORE_OK)
        status = upload(save, error);

    if (status != FORE_INTERRUPTED && (meeting->rank == 0 || status != FORE_OK))
        fore_ranks_report(meeting, status, error);
    fore_beacon_close(beacon);

    if (meeting->rank == 0 || save->spec->in_turn || status == FORE_INTERRUPTED ||
        !save->files_sent)
        return status;
    if (status == FORE_OK)
        return fore_ranks_await_verdict(meeting, error);

    /* The part may have arrived all the same. */
    return fore_ranks_await_verdict(meeting, &(struct fore_error){0}) == FORE_OK ? FORE_OK : status;
}

static void end_copy(struct save *save, enum fore_status outcome)
{
    struct fore_error cause;
    enum fore_status status =
        outcome == FORE_INTERRUPTED ? outcome : await_stage(save, COPYING, &cause);

    save->stopping = true;
    pthread_join(save->copier, NULL);

    if (status != FORE_OK && status != FORE_INTERRUPTED)
        warn_of_no_copy(save, &cause);
    if (!save->shipment.stored)
        fore_shipment_discard(&save->shipment);
}

static void tidy_origin(struct fore_series *series, const struct fore_texts *strays)
{
    struct fore_sweep_report report;
    struct fore_error error;
    size_t retired;
    enum fore_status status = fore_series_retire(series, &retired, &error);

    if (status == FORE_OK)
        status = fore_series_sweep(series, &report, &error);
    if (status == FORE_OK)
        status = fore_series_discard_strays(series, strays, &error);
    if (status != FORE_OK && status != FORE_INTERRUPTED)
        fore_warn("the checkpoint is safe, but old ones were not removed: %s", error.message);
}

/* Files that nobody can finish are of no use, and nor are those that fill the disk. */
static bool should_recall(struct save *save, enum fore_status status)
{
    struct fore_series *series = save->series;
    struct fore_error ignored;

    if (!save->files_sent)
        return status == FORE_IO || (!save->shipment.stored && status != FORE_INTERRUPTED);

    return status == FORE_IO && series->outbox == NULL &&
           fore_catalog_read(series, true, &ignored) == FORE_OK &&
           fore_catalog_find(&series->catalog, save->meeting.id) == NULL;
}

static void wind_up(struct save *save, enum fore_status status)
{
    struct fore_series *series = save->series;
    const struct fore_share *share = &save->spec->share;

    if (status == FORE_OK) {
        fore_share_settle(series, share, &save->shipment);
        if (share->rank == 0)
            tidy_origin(series, &save->strays);
        return;
    }

    if (status == FORE_EXISTS || status == FORE_CHANGED ||
        (save->files_sent && status == FORE_INVALID))
        fore_shipment_discard(&save->shipment);

    if (should_recall(save, status))
        fore_shipment_recall(&save->shipment, series->stores, save->meeting.folder);

    if (save->shipment.stored)
        fore_share_drop_earlier(series, share, false);
}

enum fore_status fore_series_save(struct fore_series *series, const struct fore_save_spec *spec,
                                  struct fore_error *error)
{
    const struct fore_share *share = &spec->share;
    char *folder = fore_series_folder(series, share->ticket.id);
    struct save save = {
        .series = series,
        .spec = spec,
        .meeting = {series, folder, share->ticket.id, share->rank, share->world_size},
        .shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
    };

    fore_shipment_init(&save.shipment);

    enum fore_status status =
        folder != NULL ? prepare_shipment(&save, error) : fore_fail_memory(error);

    if (status == FORE_OK)
        status = fore_thread_start(&save.copier, "fore-copy", copy, &save, error);

    if (status == FORE_OK) {
        status = share->world_size > 1 ? upload_in_company(&save, error) : upload(&save, error);
        end_copy(&save, status);

        status = fore_share_review(series, share, false, fore_shipment_has_begun(&save.shipment),
                                   status, error);
        wind_up(&save, status);
    }

    fore_shipment_fini(&save.shipment);
    fore_buffer_fini(&save.part);
    fore_texts_fini(&save.strays);
    free(folder);
    return status;
}
