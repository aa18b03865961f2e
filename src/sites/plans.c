/* A rank's part says the same as its plan, so it stands in for a trainer that announces nothing. */

#include "sites/plans.h"

#include <stdio.h>

#include "checkpoint/bulk.h"
#include "checkpoint/ranks.h"
#include "format/checkpoint_manifest.h"
#include "sites/source.h"
#include "store/url.h"

#define PLANS_AT_ONCE 64

void fore_plans_fini(struct fore_plans *plans)
{
    fore_contents_fini(&plans->contents);
    json_decref(plans->sizes);
    json_decref(plans->ranks);
}

static enum fore_status read_batch(struct fore_plans *plans, struct fore_stores *stores,
                                   struct fore_bulk *reads, struct fore_error *error)
{
    enum fore_status status = fore_bulk_run(reads, stores, error);

    for (size_t i = 0; status == FORE_OK && i < fore_bulk_count(reads); i++) {
        const struct fore_bulk_item *item = fore_bulk_item(reads, i);

        if (!item->missing)
            status = fore_checkpoint_manifest_parse(fore_buffer_view(&item->content),
                                                    &plans->contents, error);
    }

    fore_bulk_fini(reads);
    return status;
}

/* Notes the rank as heard, if the name is the first of its plan or its part. */
static bool is_new_plan(struct fore_plans *plans, const char *name)
{
    const char *suffix = strrchr(name, '.');
    struct fore_name rank;

    if (suffix == NULL || !fore_name_is_ours(name) ||
        (strcmp(suffix, FORE_PLAN_SUFFIX) != 0 && strcmp(suffix, FORE_PART_SUFFIX) != 0))
        return false;

    snprintf(rank.text, sizeof rank.text, "%.*s", (int)(suffix - name), name);

    return json_object_get(plans->ranks, rank.text) == NULL &&
           json_object_set_new(plans->ranks, rank.text, json_true()) == 0;
}

static enum fore_status read_new_plans(struct fore_plans *plans, struct fore_stores *stores,
                                       const char *folder, struct fore_error *error)
{
    const struct fore_bulk none = {FORE_GET, .limit_bytes = FORE_CHECKPOINT_MANIFEST_BYTES_MAX};
    struct fore_bulk reads = none;
    size_t heard_count = json_object_size(plans->ranks);
    enum fore_status status = FORE_OK;
    const char *name;
    json_t *size;

    json_object_foreach (plans->sizes, name, size) {
        if (status == FORE_OK && is_new_plan(plans, name))
            fore_bulk_add(&reads, fore_url_join(folder, name), 0);

        if (fore_bulk_count(&reads) == PLANS_AT_ONCE) {
            status = read_batch(plans, stores, &reads, error);
            reads = none;
        }
    }

    if (status == FORE_OK)
        status = read_batch(plans, stores, &reads, error);

    return status == FORE_OK && json_object_size(plans->ranks) > heard_count
               ? fore_contents_finish(&plans->contents, false, error)
               : status;
}

enum fore_status fore_plans_update(struct fore_plans *plans, struct fore_stores *stores,
                                   const char *folder, bool *has_news, struct fore_error *error)
{
    size_t finished_count = 0;

    if (plans->ranks == NULL)
        plans->ranks = json_object();

    json_decref(plans->sizes);
    plans->sizes = json_object();

    enum fore_status status = fore_sizes_list(stores, folder, plans->sizes, error);

    if (status == FORE_OK)
        status = read_new_plans(plans, stores, folder, error);

    for (size_t i = 0; i < fore_contents_file_count(&plans->contents); i++) {
        const struct fore_tensor_file *file = fore_contents_file(&plans->contents, i);

        finished_count += fore_sizes_get(plans->sizes, file->name) == file->size_bytes;
    }

    *has_news = finished_count > plans->finished_count;
    plans->finished_count = finished_count;
    return fore_source_blame("the ranks' plans", status, error);
}
