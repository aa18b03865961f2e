/* Reads the catalog, and commits to it. Records are numbered, and each is created only if its
 * number is free, so of two jobs that saw the same catalog, one commits and the other looks again.
 */

#include "checkpoint/catalog.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "checkpoint/bulk.h"
#include "format/checkpoint_manifest.h"
#include "format/safetensors.h"
#include "format/sealed.h"
#include "store/blocking.h"
#include "store/moved.h"
#include "store/page.h"
#include "store/url.h"

#define FORMAT_NAME "forefeed-commit"

/* Each further one means that another job changed the catalog in between. */
#define TRIES_MAX 20

/* A record as it was listed and read. One whose version is the same is not read again. */
struct record {
    struct fore_commit commit;
    struct fore_object_info info;
};

void fore_catalog_fini(struct fore_catalog *catalog)
{
    fore_buffer_fini(&catalog->commits);
    fore_buffer_fini(&catalog->marks);
    fore_buffer_fini(&catalog->bookings);
    fore_buffer_fini(&catalog->records);
}

char *fore_catalog_url(const char *series_url, const char *name)
{
    char path[sizeof FORE_CATALOG_FOLDER + sizeof(struct fore_name)];

    snprintf(path, sizeof path, FORE_CATALOG_FOLDER "/%s", name);
    return fore_url_join(series_url, path);
}

static void note_name(struct fore_catalog *catalog, const char *name,
                      const struct fore_object_info *info)
{
    struct record record = {.info = *info};
    struct fore_mark mark = {0};
    const char *suffix = fore_save_name_parse(name, &mark.id);

    if (fore_commit_name_parse(name, &record.commit.sequence))
        fore_buffer_append(&catalog->records, &record, sizeof record);
    if (strlen(name) >= sizeof mark.name.text)
        return;

    memcpy(mark.name.text, name, strlen(name));

    if (strncmp(name, FORE_BOOKING_PREFIX, strlen(FORE_BOOKING_PREFIX)) == 0)
        fore_buffer_append(&catalog->bookings, &mark.name, sizeof mark.name);
    if (suffix == NULL)
        return;

    if (strcmp(suffix, FORE_RETIRED_SUFFIX) == 0)
        mark.kind = FORE_MARK_RETIRED;
    else if (strncmp(suffix, FORE_LEASE_INFIX, strlen(FORE_LEASE_INFIX)) == 0)
        mark.kind = FORE_MARK_LEASE;
    else if (strcmp(suffix, FORE_COPY_SUFFIX) == 0)
        mark.kind = FORE_MARK_COPY;
    else if (strcmp(suffix, FORE_BEGUN_SUFFIX) != 0)
        return;

    fore_buffer_append(&catalog->marks, &mark, sizeof mark);
}

static enum fore_status list_names(struct fore_series *series, bool impatient,
                                   struct fore_catalog *catalog, struct fore_error *error)
{
    char *url = fore_url_join(series->url, FORE_CATALOG_FOLDER);
    struct fore_page page = {0};
    struct fore_request request = {
        .operation = FORE_LIST, .url = url, .page = &page, .impatient = impatient};
    enum fore_status status = url != NULL ? FORE_OK : fore_fail_memory(error);

    for (bool more = true; status == FORE_OK && more; more = page.cursor.length > 0) {
        struct fore_object_info info;
        const char *name;
        size_t place = 0;

        status = fore_store_run(series->stores, &request, 1, NULL, error);
        while (status == FORE_OK && (name = fore_page_next(&page, &place, &info)) != NULL)
            note_name(catalog, name, &info);
    }

    fore_page_fini(&page);
    free(url);
    return catalog->records.failed || catalog->marks.failed || catalog->bookings.failed
               ? fore_fail_memory(error)
               : status;
}

static int compare_records(const void *left, const void *right)
{
    return fore_compare(((const struct record *)left)->commit.sequence,
                        ((const struct record *)right)->commit.sequence);
}

static void parse_past(const json_t *document, struct fore_past *past)
{
    const json_t *turns = json_object_get(document, "turns");
    uint64_t pair[2];

    fore_json_count(json_object_get(document, "lineage"), &past->lineage);

    while (past->turn_count < FORE_TURNS_MAX &&
           fore_json_counts(json_array_get(turns, past->turn_count), pair, 2))
        past->turns[past->turn_count++] = (struct fore_turn_back){pair[0], pair[1]};
}

static enum fore_status parse_record(struct fore_view text, struct fore_commit *commit,
                                     struct fore_error *error)
{
    json_t *document;
    enum fore_status status = fore_sealed_parse(text, FORMAT_NAME, &document, error);
    const char *name = json_string_value(json_object_get(document, "name"));

    if (name == NULL || fore_save_name_parse(name, &commit->id) == NULL)
        *commit = (struct fore_commit){commit->sequence, .condition = FORE_COMMIT_UNREADABLE};

    commit->resumed = json_is_true(json_object_get(document, "resumed"));
    fore_json_count(json_object_get(document, "committed_ns"), &commit->committed_ns);
    fore_json_count(json_object_get(document, "world_size"), &commit->world_size);
    fore_json_count(json_object_get(document, "tensors"), &commit->tensor_count);
    fore_json_count(json_object_get(document, "bytes"), &commit->size_bytes);
    parse_past(document, &commit->past);

    json_decref(document);
    return status == FORE_UNSUPPORTED ? status : FORE_OK;
}

static bool recall_record(const struct fore_catalog *old, struct record *record)
{
    size_t count = FORE_ITEM_COUNT(old->records, struct record);
    const struct record *known =
        count > 0 ? bsearch(record, old->records.data, count, sizeof *record, compare_records)
                  : NULL;

    if (known == NULL || known->info.version[0] == 0 ||
        strcmp(known->info.version, record->info.version) != 0)
        return false;

    record->commit = known->commit;
    return true;
}

/* FORE_CHANGED if one was retired between the listing and the reading. */
static enum fore_status read_records(struct fore_series *series, bool impatient,
                                     struct fore_catalog *catalog, struct fore_error *error)
{
    struct record *records = FORE_ITEMS(catalog->records, struct record);
    size_t count = FORE_ITEM_COUNT(catalog->records, struct record);
    struct fore_bulk bulk = {
        .operation = FORE_GET, .limit_bytes = FORE_RECORD_BYTES_MAX, .impatient = impatient};

    if (count > 0)
        qsort(records, count, sizeof *records, compare_records);

    for (size_t i = 0; i < count; i++) {
        struct fore_name name = fore_commit_name(records[i].commit.sequence);

        if (!recall_record(&series->catalog, &records[i]))
            fore_bulk_add(&bulk, fore_catalog_url(series->url, name.text), i);
    }

    enum fore_status status = fore_bulk_run(&bulk, series->stores, error);

    for (size_t i = 0; status == FORE_OK && i < fore_bulk_count(&bulk); i++) {
        const struct fore_bulk_item *item = fore_bulk_item(&bulk, i);

        status = item->missing ? fore_fail(error, FORE_CHANGED, "the catalog keeps changing")
                               : parse_record(fore_buffer_view(&item->content),
                                              &records[item->tag].commit, error);
    }

    for (size_t i = 0; i < count; i++)
        fore_buffer_append(&catalog->commits, &records[i].commit, sizeof records[i].commit);

    fore_bulk_fini(&bulk);
    return catalog->commits.failed ? fore_fail_memory(error) : status;
}

/* So that an attempt by a machine whose clock is ahead still counts as the earlier one. */
static void note_starts(struct fore_series *series)
{
    const struct fore_mark *marks = FORE_ITEMS(series->catalog.marks, struct fore_mark);

    for (size_t i = 0; i < FORE_ITEM_COUNT(series->catalog.marks, struct fore_mark); i++)
        series->latest_start_ns = fore_max(series->latest_start_ns, marks[i].id.started_ns);
}

enum fore_status fore_catalog_read(struct fore_series *series, bool impatient,
                                   struct fore_error *error)
{
    enum fore_status status = FORE_CHANGED;

    for (size_t tries = 0; status == FORE_CHANGED && tries < TRIES_MAX; tries++) {
        struct fore_catalog fresh = {.known = true};

        status = list_names(series, impatient, &fresh, error);
        if (status == FORE_OK)
            status = read_records(series, impatient, &fresh, error);

        fore_catalog_fini(status == FORE_OK ? &series->catalog : &fresh);
        if (status == FORE_OK)
            series->catalog = fresh;
    }

    note_starts(series);
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "listing checkpoints");
}

static enum fore_status note_remains(void *context, const char *name,
                                     const struct fore_object_info *info, struct fore_error *error)
{
    struct fore_commit *commit = context;

    (void)info;
    (void)error;

    if (strcmp(name, FORE_SIGNPOST_NAME) == 0)
        commit->condition = FORE_COMMIT_SOUND;
    else if (fore_name_is_ours(name) && commit->condition == FORE_COMMIT_VANISHED)
        commit->condition = FORE_COMMIT_BROKEN;
    return FORE_OK;
}

static enum fore_status look_for_remains(struct fore_series *series, struct fore_commit *commit,
                                         struct fore_error *error)
{
    char *folder = fore_series_folder(series, commit->id);

    if (folder == NULL)
        return fore_fail_memory(error);

    commit->condition = FORE_COMMIT_VANISHED;

    enum fore_status status = fore_store_list(series->stores, folder, note_remains, commit, error);

    if (status != FORE_OK)
        commit->condition = FORE_COMMIT_BROKEN;
    free(folder);
    return status;
}

enum fore_status fore_catalog_inspect(struct fore_series *series, size_t newest,
                                      struct fore_error *error)
{
    struct fore_commit *commits = fore_catalog_commits(&series->catalog);
    size_t count = fore_catalog_count(&series->catalog);
    struct fore_bulk bulk = {.operation = FORE_STAT};

    for (size_t i = count - fore_min(newest, count); i < count; i++) {
        struct fore_name name = fore_save_name(commits[i].id, "/" FORE_CHECKPOINT_MANIFEST_NAME);

        if (commits[i].condition == FORE_COMMIT_SOUND)
            fore_bulk_add(&bulk, fore_url_join(series->url, name.text), i);
    }

    enum fore_status status = fore_bulk_run(&bulk, series->stores, error);

    for (size_t i = 0; status == FORE_OK && i < fore_bulk_count(&bulk); i++) {
        if (fore_bulk_item(&bulk, i)->missing)
            status = look_for_remains(series, &commits[fore_bulk_item(&bulk, i)->tag], error);
    }

    fore_bulk_fini(&bulk);
    return status;
}

const struct fore_commit *fore_catalog_find(const struct fore_catalog *catalog,
                                            struct fore_save_id id)
{
    for (size_t i = fore_catalog_count(catalog); i-- > 0;) {
        if (fore_save_id_equal(fore_catalog_commits(catalog)[i].id, id))
            return &fore_catalog_commits(catalog)[i];
    }
    return NULL;
}

enum fore_status fore_commit_check_readable(const struct fore_commit *commit,
                                            struct fore_error *error)
{
    if (commit->condition != FORE_COMMIT_UNREADABLE)
        return FORE_OK;

    return fore_fail(error, FORE_CORRUPT,
                     "the record " FORE_CATALOG_FOLDER "/%s is damaged, and can be deleted",
                     fore_commit_name(commit->sequence).text);
}

bool fore_catalog_has_begun(const struct fore_catalog *catalog, struct fore_save_id id)
{
    return fore_catalog_has_mark(catalog, id, FORE_MARK_BEGUN);
}

bool fore_catalog_has_mark(const struct fore_catalog *catalog, struct fore_save_id id,
                           enum fore_mark_kind kind)
{
    const struct fore_mark *marks = FORE_ITEMS(catalog->marks, struct fore_mark);

    for (size_t i = 0; i < FORE_ITEM_COUNT(catalog->marks, struct fore_mark); i++) {
        if (marks[i].kind == kind && fore_save_id_equal(marks[i].id, id))
            return true;
    }
    return false;
}

enum fore_status fore_catalog_fail_removed(struct fore_error *error)
{
    return fore_fail(error, FORE_CHANGED, "its files were deleted while it was under way");
}

enum fore_status fore_catalog_refuse(enum fore_verdict verdict, const struct fore_commit *rival,
                                     struct fore_error *error)
{
    if (verdict == FORE_BEHIND)
        return fore_fail(error, FORE_INVALID,
                         "the newest checkpoint there is of step %" PRIu64
                         "; to go on from an earlier step, pass rewind=True",
                         rival->id.step);

    return fore_fail(error, FORE_EXISTS,
                     "a later save, of step %" PRIu64 ", was committed first; is another job "
                     "writing there?",
                     rival->id.step);
}

static json_t *write_record(const struct fore_commit *commit)
{
    const struct fore_past *past = &commit->past;
    json_t *turns = json_array();

    for (size_t i = 0; i < past->turn_count; i++)
        json_array_append_new(turns, json_pack("[I,I]", (json_int_t)past->turns[i].sequence,
                                               (json_int_t)past->turns[i].step));

    return json_pack(
        "{s:s, s:b, s:I, s:I, s:I, s:I, s:I, s:o}", "name", fore_save_name(commit->id, "").text,
        "resumed", commit->resumed, "committed_ns", (json_int_t)commit->committed_ns, "world_size",
        (json_int_t)commit->world_size, "tensors", (json_int_t)commit->tensor_count, "bytes",
        (json_int_t)commit->size_bytes, "lineage", (json_int_t)past->lineage, "turns", turns);
}

enum fore_status fore_catalog_put(const struct fore_series *series,
                                  const struct fore_commit *commit, struct fore_object_info *info,
                                  struct fore_error *error)
{
    char *url = fore_catalog_url(series->url, fore_commit_name(commit->sequence).text);
    struct fore_buffer text = {0};

    fore_sealed_write(&text, FORMAT_NAME, write_record(commit));

    struct fore_request request = {
        .operation = FORE_PUT, .url = url, .content = fore_buffer_view(&text), .exclusive = true};
    enum fore_status status = url == NULL || text.failed
                                  ? fore_fail_memory(error)
                                  : fore_store_run(series->stores, &request, 1, NULL, error);

    *info = request.info;
    fore_buffer_fini(&text);
    free(url);
    return status;
}

static enum fore_status put_record(struct fore_series *series, const struct fore_commit *commit,
                                   struct fore_error *error)
{
    struct record record = {.commit = *commit};
    enum fore_status status = fore_catalog_put(series, commit, &record.info, error);

    if (status == FORE_OK) {
        fore_buffer_append(&series->catalog.commits, commit, sizeof *commit);
        fore_buffer_append(&series->catalog.records, &record, sizeof record);
    }
    return status;
}

enum fore_status fore_catalog_commit(struct fore_series *series, const struct fore_ticket *ticket,
                                     bool resumed, const struct fore_contents *contents,
                                     struct fore_error *error)
{
    const struct fore_catalog *catalog = &series->catalog;
    enum fore_status status = FORE_EXISTS;

    for (size_t tries = 0; status == FORE_EXISTS && tries < TRIES_MAX; tries++) {
        const struct fore_commit *rival;

        status = fore_catalog_read(series, false, error);
        if (status != FORE_OK)
            return status;

        enum fore_verdict verdict = fore_rules_judge(
            fore_catalog_commits(catalog), fore_catalog_count(catalog), ticket, resumed, &rival);

        if (verdict != FORE_MAY_COMMIT)
            return verdict == FORE_COMMITTED ? FORE_OK : fore_catalog_refuse(verdict, rival, error);
        if (!fore_catalog_has_begun(catalog, ticket->id))
            return fore_catalog_fail_removed(error);

        struct fore_commit commit = {
            .sequence = fore_catalog_sequence(catalog) + 1,
            .id = ticket->id,
            .resumed = resumed,
            .committed_ns = fore_wall_ns(),
            .world_size = contents->world_size,
            .tensor_count = fore_contents_tensor_count(contents),
            .size_bytes = fore_contents_stored_bytes(contents),
            .past = fore_rules_extend_past(fore_catalog_commits(catalog),
                                           fore_catalog_count(catalog), ticket->id),
        };

        status = put_record(series, &commit, error);
    }
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "committing");
}
