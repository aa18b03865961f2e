/* The steps of a save, for one rank. Each can be taken again after a kill, to the same effect. */

#include "checkpoint/share.h"

#include <stdlib.h>

#include "base/observer.h"
#include "cache/outbox.h"
#include "cache/sender.h"
#include "checkpoint/bulk.h"
#include "checkpoint/catalog.h"
#include "checkpoint/ranks.h"
#include "checkpoint/retention.h"
#include "format/checkpoint_manifest.h"
#include "format/sealed.h"
#include "store/blocking.h"
#include "store/url.h"

#define WORLD_SIZE_MAX 1000000

json_t *fore_share_write(const struct fore_share *share)
{
    const struct fore_ticket *ticket = &share->ticket;
    json_t *base = ticket->base == FORE_SEQUENCE_UNKNOWN ? json_null()
                                                         : json_integer((json_int_t)ticket->base);

    return json_pack("{s:s, s:o, s:b, s:I, s:I}", "name", fore_save_name(ticket->id, "").text,
                     "base", base, "rewind", ticket->rewind, "rank", (json_int_t)share->rank,
                     "world_size", (json_int_t)share->world_size);
}

bool fore_share_parse(const json_t *label, struct fore_share *share)
{
    const char *name = json_string_value(json_object_get(label, "name"));

    share->ticket.rewind = json_is_true(json_object_get(label, "rewind"));
    if (!fore_json_count(json_object_get(label, "base"), &share->ticket.base))
        share->ticket.base = FORE_SEQUENCE_UNKNOWN;

    return name != NULL && fore_save_name_parse(name, &share->ticket.id) != NULL &&
           fore_json_count(json_object_get(label, "rank"), &share->rank) &&
           fore_json_count(json_object_get(label, "world_size"), &share->world_size) &&
           share->rank < share->world_size && share->world_size <= WORLD_SIZE_MAX;
}

/* Rank 0 may die before it marks the attempt. The others look first, so as not to crowd one key. */
enum fore_status fore_share_mark_begun(const struct fore_series *series,
                                       const struct fore_share *share, struct fore_error *error)
{
    struct fore_name name = fore_save_name(share->ticket.id, FORE_BEGUN_SUFFIX);
    char *url = share->rank > 0 ? fore_catalog_url(series->url, name.text) : NULL;
    struct fore_object_info info;
    enum fore_status status =
        url != NULL ? fore_store_stat(series->stores, url, &info, error) : FORE_NOT_FOUND;

    free(url);
    return status == FORE_NOT_FOUND ? fore_series_mark_begun(series, share->ticket.id, error)
                                    : status;
}

enum fore_status fore_share_send_files(struct fore_series *series, const struct fore_share *share,
                                       struct fore_shipment *shipment, struct fore_error *error)
{
    char *folder = fore_series_folder(series, share->ticket.id);
    enum fore_status status =
        folder != NULL ? fore_share_mark_begun(series, share, error) : fore_fail_memory(error);

    if (status == FORE_OK)
        status = fore_shipment_send(shipment, series->stores, folder, series->settings.connections,
                                    error);
    free(folder);
    return status;
}

static enum fore_status put_in_folder(struct fore_series *series, const struct fore_share *share,
                                      const char *name, const struct fore_buffer *content,
                                      struct fore_error *error)
{
    char *folder = fore_series_folder(series, share->ticket.id);
    enum fore_status status = folder != NULL
                                  ? fore_put_named(series->stores, folder, name, content, error)
                                  : fore_fail_memory(error);

    free(folder);
    return status;
}

enum fore_status fore_share_send_part(struct fore_series *series, const struct fore_share *share,
                                      const struct fore_buffer *part, struct fore_error *error)
{
    struct fore_name name = fore_rank_name(share->rank, FORE_PART_SUFFIX);

    return put_in_folder(series, share,
                         share->world_size == 1 ? FORE_CHECKPOINT_MANIFEST_NAME : name.text, part,
                         error);
}

/* Much can happen to a folder between a kill and a restart. */
static enum fore_status check_files(const struct fore_series *series, const char *folder,
                                    const struct fore_contents *contents, struct fore_error *error)
{
    struct fore_bulk files = {.operation = FORE_STAT};

    for (size_t i = 0; i < fore_contents_file_count(contents); i++)
        fore_bulk_add(&files, fore_url_join(folder, fore_contents_file(contents, i)->name), i);

    enum fore_status status = fore_bulk_run(&files, series->stores, error);

    for (size_t i = 0; status == FORE_OK && i < fore_bulk_count(&files); i++) {
        const struct fore_tensor_file *file = fore_contents_file(contents, i);

        if (fore_bulk_item(&files, i)->info.size_bytes != file->size_bytes)
            status = fore_fail(error, FORE_CORRUPT, "%s was uploaded, but is gone", file->name);
    }

    fore_bulk_fini(&files);
    return status;
}

/* A process that stood still just before its commit may find its number free a second time, after
 * another job has used it, retired it, and swept this attempt's files away. */
static enum fore_status confirm_commit(struct fore_series *series, const char *folder,
                                       struct fore_save_id id, const struct fore_contents *contents,
                                       struct fore_error *error)
{
    const struct fore_catalog *catalog = &series->catalog;

    if (fore_catalog_read(series, true, error) != FORE_OK)
        return FORE_OK;

    const struct fore_commit *own = fore_catalog_find(catalog, id);

    if (own == NULL ||
        (own->sequence == fore_catalog_sequence(catalog) && fore_catalog_has_begun(catalog, id)) ||
        check_files(series, folder, contents, error) != FORE_CORRUPT)
        return FORE_OK;

    char *record = fore_catalog_url(series->url, fore_commit_name(own->sequence).text);
    enum fore_status status =
        record != NULL ? fore_store_remove(series->stores, record, error) : fore_fail_memory(error);

    if (status != FORE_OK)
        fore_warn("the record of a save that failed is still there: %s", error->message);

    free(record);
    return fore_catalog_fail_removed(error);
}

enum fore_status fore_share_conclude(struct fore_series *series, const struct fore_share *share,
                                     bool resumed, const struct fore_contents *own,
                                     struct fore_error *error)
{
    char *folder = fore_series_folder(series, share->ticket.id);
    struct fore_meeting meeting = {series, folder, share->ticket.id, share->rank,
                                   share->world_size};
    struct fore_contents merged = {0};
    struct fore_buffer manifest = {0};
    const struct fore_contents *whole = share->world_size > 1 ? &merged : own;
    enum fore_status status = folder != NULL ? FORE_OK : fore_fail_memory(error);

    if (status == FORE_OK && whole == &merged) {
        status = fore_ranks_collect(&meeting, !resumed, &merged, error);
        if (status == FORE_OK)
            status = fore_checkpoint_manifest_write(&merged, &manifest, error);
        if (status == FORE_OK)
            status = put_in_folder(series, share, FORE_CHECKPOINT_MANIFEST_NAME, &manifest, error);
    }

    if (status == FORE_OK && resumed)
        status = check_files(series, folder, whole, error);
    if (status == FORE_OK)
        status = fore_catalog_commit(series, &share->ticket, resumed, whole, error);
    if (status == FORE_OK)
        status = confirm_commit(series, folder, share->ticket.id, whole, error);

    fore_contents_fini(&merged);
    fore_buffer_fini(&manifest);
    free(folder);
    return status;
}

enum fore_status fore_share_review(struct fore_series *series, const struct fore_share *share,
                                   bool resumed, bool has_sent, enum fore_status status,
                                   struct fore_error *error)
{
    const struct fore_catalog *catalog = &series->catalog;
    const struct fore_commit *rival;
    struct fore_error cause;

    if (status == FORE_OK || status == FORE_INTERRUPTED ||
        fore_catalog_read(series, true, &cause) != FORE_OK)
        return status;

    enum fore_verdict verdict =
        fore_rules_judge(fore_catalog_commits(catalog), fore_catalog_count(catalog), &share->ticket,
                         resumed, &rival);

    if (verdict == FORE_COMMITTED)
        return status == FORE_UNAVAILABLE ? FORE_OK : status;

    /* A sweep may have taken the mark, and not the files that followed. Ranks write to one another
     * even if they have sent nothing. */
    bool unmarked = !fore_catalog_has_begun(catalog, share->ticket.id);

    if (unmarked && (has_sent || share->world_size > 1) &&
        fore_series_mark_begun(series, share->ticket.id, &cause) != FORE_OK && has_sent)
        fore_warn("files of a save that failed may stay behind: %s", cause.message);

    if (verdict == FORE_SUPERSEDED)
        return fore_catalog_refuse(verdict, rival, error);
    return unmarked && has_sent ? fore_catalog_fail_removed(error) : status;
}

void fore_share_drop_earlier(const struct fore_series *series, const struct fore_share *share,
                             bool committed)
{
    struct fore_texts folders = {0};
    struct fore_error ignored;

    fore_outbox_list(series->outbox, &folders);

    for (size_t i = 0; i < folders.count; i++) {
        struct fore_shipment shipment;
        struct fore_share other;

        if (fore_save_name_parse(strrchr(folders.items[i], '/') + 1, &other.ticket.id) == NULL ||
            other.ticket.id.started_ns >= share->ticket.id.started_ns)
            continue;

        fore_shipment_init(&shipment);

        enum fore_status status = fore_shipment_adopt(&shipment, folders.items[i], &ignored);
        bool is_own_failure = status == FORE_OK && !shipment.delivered &&
                              fore_share_parse(shipment.label, &other) && other.rank == share->rank;

        if (is_own_failure || (committed && (status == FORE_OK || status == FORE_CORRUPT)))
            fore_shipment_discard(&shipment);
        fore_shipment_fini(&shipment);
    }

    fore_texts_fini(&folders);
}

void fore_share_settle(const struct fore_series *series, const struct fore_share *share,
                       struct fore_shipment *shipment)
{
    if (series->outbox == NULL)
        return;

    /* A second copy of what is on this machine's disks would be no faster to load. */
    if (fore_url_is_local(series->url, &series->settings))
        fore_shipment_discard(shipment);
    else
        fore_shipment_note_delivered(shipment);

    fore_share_drop_earlier(series, share, true);
}
