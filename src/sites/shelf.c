/* Names shelves, and reads and writes the records of their copies. */

#include "sites/shelf.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "checkpoint/catalog.h"
#include "format/sealed.h"
#include "store/blocking.h"
#include "store/url.h"

#define FORMAT_NAME "forefeed-copy"
#define RECORD_BYTES_MAX (8 * FORE_MIB)
#define WORD_BYTES 49

const char *const fore_reason_names[FORE_REASON_COUNT] = {"schedule", "learned", "request"};

char *fore_shelf_name(const char *run)
{
    char word[WORD_BYTES];

    snprintf(word, sizeof word, "%s", strrchr(run, '/') + 1);

    for (char *letter = word; *letter != 0; letter++) {
        if (!isascii(*letter) || !isalnum(*letter))
            *letter = '_';
    }
    return fore_string_format("%s-%016" PRIx64, word, fore_hash(run, strlen(run)));
}

void fore_site_adapt_settings(const struct fore_site_settings *site, struct fore_settings *settings)
{
    if (site->profile == NULL)
        return;

    snprintf(settings->aws_profile, sizeof settings->aws_profile, "%s", site->profile);
    settings->nodes[0] = 0;
}

struct fore_series *fore_shelf_open(const struct fore_settings *settings,
                                    struct fore_stores *stores, const char *site_url,
                                    const char *run)
{
    char *name = fore_shelf_name(run);
    char *url = name != NULL ? fore_url_join(site_url, name) : NULL;
    struct fore_series *shelf = url != NULL ? fore_series_borrow(settings, stores, url) : NULL;

    free(name);
    free(url);
    return shelf;
}

static enum fore_status parse(const json_t *document, struct fore_copy_record *record,
                              struct fore_error *error)
{
    const char *reason = json_string_value(json_object_get(document, "reason"));

    record->choice.only_weights = json_is_true(json_object_get(document, "only_weights"));
    record->merges = json_is_true(json_object_get(document, "merge"));

    while (record->reason < FORE_REASON_REQUEST &&
           (reason == NULL || strcmp(reason, fore_reason_names[record->reason]) != 0))
        record->reason++;

    fore_json_count(json_object_get(document, "touched_ns"), &record->touched_ns);
    fore_json_count(json_object_get(document, "ttl_ns"), &record->ttl_ns);
    fore_json_count(json_object_get(document, "bytes"), &record->size_bytes);
    fore_json_count(json_object_get(document, "model_bytes"), &record->model_bytes);
    fore_json_count(json_object_get(document, "busy_ns"), &record->busy_ns);
    fore_json_count(json_object_get(document, "arrived_ns"), &record->arrived_ns);

    enum fore_status status =
        fore_patterns_parse(json_object_get(document, "tensors"), &record->choice.patterns, error);

    if (status == FORE_OK)
        status = fore_urgency_parse(json_object_get(document, "urgency"), &record->urgency, error);
    return status == FORE_INVALID ? FORE_CORRUPT : status;
}

enum fore_status fore_copy_record_get(const struct fore_series *shelf, struct fore_save_id id,
                                      struct fore_copy_record *record, struct fore_error *error)
{
    struct fore_name name = fore_save_name(id, FORE_COPY_SUFFIX);
    char *url = fore_catalog_url(shelf->url, name.text);
    struct fore_buffer text = {0};
    json_t *document = NULL;
    enum fore_status status =
        url != NULL ? fore_store_get(shelf->stores, url, RECORD_BYTES_MAX, false, &text, error)
                    : fore_fail_memory(error);

    if (status == FORE_OK)
        status = fore_sealed_parse(fore_buffer_view(&text), FORMAT_NAME, &document, error);
    if (status == FORE_OK)
        status = parse(document, record, error);

    json_decref(document);
    fore_buffer_fini(&text);
    free(url);
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "%s", name.text);
}

enum fore_status fore_copy_record_put(const struct fore_series *shelf, struct fore_save_id id,
                                      const struct fore_copy_record *record, bool exclusive,
                                      struct fore_error *error)
{
    char *url = fore_catalog_url(shelf->url, fore_save_name(id, FORE_COPY_SUFFIX).text);
    struct fore_buffer text = {0};

    fore_sealed_write(
        &text, FORMAT_NAME,
        json_pack(
            "{s:o, s:b, s:b, s:s, s:o, s:I, s:I, s:I, s:I, s:I, s:I}", "tensors",
            fore_patterns_write(&record->choice.patterns), "only_weights",
            record->choice.only_weights, "merge", record->merges, "reason",
            fore_reason_names[record->reason], "urgency", fore_urgency_write(&record->urgency),
            "touched_ns", (json_int_t)record->touched_ns, "ttl_ns", (json_int_t)record->ttl_ns,
            "bytes", (json_int_t)record->size_bytes, "model_bytes", (json_int_t)record->model_bytes,
            "busy_ns", (json_int_t)record->busy_ns, "arrived_ns", (json_int_t)record->arrived_ns));

    enum fore_status status =
        url != NULL && !text.failed
            ? fore_store_put(shelf->stores, url, fore_buffer_view(&text), exclusive, error)
            : fore_fail_memory(error);

    fore_buffer_fini(&text);
    free(url);
    return status == FORE_OK
               ? FORE_OK
               : fore_error_wrap(error, status, "writing to %s", fore_url_show(shelf->url).text);
}

bool fore_shelf_offer(const struct fore_series *shelf, const struct fore_copy_record *record,
                      struct fore_offer *offer)
{
    offer->state = FORE_OFFER_WHOLE;
    offer->size_bytes = offer->done_bytes = record->size_bytes;
    offer->folder = fore_series_folder(shelf, offer->id);

    if (offer->folder == NULL || record->model_bytes == 0)
        return offer->folder != NULL;

    offer->model = fore_url_join(offer->folder, FORE_MODEL_FOLDER);
    return offer->model != NULL;
}
