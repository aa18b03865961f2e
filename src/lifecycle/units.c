/* Units. A dataset is its manifest, all that this names, and the files beside it; datasets that
 * share a shard are one unit. A checkpoint is its attempt's folder. Any other object is alone. */

#include "lifecycle/units.h"

#include <stdlib.h>

#include "dataset/marker.h"
#include "format/checkpoint_manifest.h"
#include "format/manifest.h"
#include "lifecycle/inventory.h"
#include "lifecycle/runs.h"
#include "lifecycle/signposts.h"
#include "store/blocking.h"
#include "store/guarded.h"
#include "store/url.h"

#define HELD_FOR_MANIFEST "a " FORE_MANIFEST_NAME " that cannot be read may name it"

static struct fore_item *leader_of(struct fore_item *item)
{
    struct fore_item *leader = item;

    while (leader->leader != NULL)
        leader = leader->leader;
    if (leader != item)
        item->leader = leader;
    return leader;
}

static void join(struct fore_item *item, struct fore_item *other)
{
    if (item != NULL && other != NULL && leader_of(item) != leader_of(other))
        leader_of(other)->leader = leader_of(item);
}

static size_t shared_length(const char *first, size_t length, const char *second)
{
    size_t shared = 0;

    while (shared < length && first[shared] == second[shared])
        shared++;
    return shared;
}

static const char *name_of(const struct fore_item *item)
{
    return item->key + fore_key_folder_length(item->key);
}

static enum fore_status join_named(struct fore_pass *pass, struct fore_item *head,
                                   const char *location, struct fore_error *error)
{
    bool is_whole = fore_url_is_path(location) || strstr(location, "://") != NULL;
    char *key = is_whole ? fore_inventory_key_of(pass, location)
                         : fore_string_format("%.*s%s", (int)fore_key_folder_length(head->key),
                                              head->key, location);

    if (key == NULL)
        return is_whole ? FORE_OK : fore_fail_memory(error);

    head->names_places |= is_whole;
    head->span_length = shared_length(head->key, head->span_length, key);
    join(head, fore_inventory_find(pass, key));
    free(key);
    return FORE_OK;
}

static enum fore_status read_manifest(struct fore_pass *pass, const struct fore_item *head,
                                      struct fore_manifest *manifest, struct fore_error *error)
{
    char *url = fore_url_join(head->is_present ? pass->root : pass->cold, head->key);
    struct fore_buffer text = {0};
    enum fore_status status =
        url != NULL
            ? fore_store_get(pass->stores, url, FORE_MANIFEST_BYTES_MAX, false, &text, error)
            : fore_fail_memory(error);

    if (status == FORE_OK)
        status = fore_manifest_parse(fore_buffer_view(&text), manifest, error);

    fore_buffer_fini(&text);
    free(url);
    return status;
}

static void hold_possible_shards(struct fore_pass *pass, const struct fore_item *head)
{
    for (size_t i = 0; i < fore_pass_item_count(pass); i++) {
        struct fore_item *item = &fore_pass_items(pass)[i];
        const char *ending = strrchr(item->key, '.');

        if (strncmp(item->key, head->key, fore_key_folder_length(head->key)) == 0 ||
            (ending != NULL && strcmp(ending, ".tar") == 0))
            item->hold = HELD_FOR_MANIFEST;
    }
}

static enum fore_status join_dataset(struct fore_pass *pass, struct fore_item *head,
                                     struct fore_error *error)
{
    struct fore_manifest manifest = {0};
    enum fore_status status = read_manifest(pass, head, &manifest, error);

    head->is_head = true;
    head->names_versions = status == FORE_OK && !manifest.has_checksums;

    if (status == FORE_OK)
        status = join_named(pass, head, manifest.index_name, error);
    for (size_t i = 0; status == FORE_OK && i < manifest.shard_count; i++)
        status = join_named(pass, head, manifest.shards[i].location, error);
    fore_manifest_fini(&manifest);

    if (status == FORE_CORRUPT || status == FORE_UNSUPPORTED || status == FORE_ARCHIVED)
        hold_possible_shards(pass, head);
    else if (status != FORE_OK && status != FORE_NOT_FOUND)
        return fore_error_wrap(error, status, "%s", head->key);
    return fore_tenure_confirm(pass->tenure, error);
}

static enum fore_status join_all(struct fore_pass *pass, struct fore_error *error)
{
    struct fore_item *attempt = NULL;
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < fore_pass_item_count(pass); i++) {
        struct fore_item *item = &fore_pass_items(pass)[i];
        size_t length = fore_attempt_folder_length(item->key);

        item->is_own = strcmp(name_of(item), FORE_SIGNPOST_NAME) == 0 ||
                       strcmp(name_of(item), FORE_TOMBSTONE_NAME) == 0 ||
                       fore_is_in_catalog(pass->mount, item->key);
        if (item->is_own)
            continue;

        if (length > 0 && (attempt == NULL || strncmp(attempt->key, item->key, length) != 0))
            attempt = item;
        if (length > 0) {
            item->is_head = strcmp(item->key + length, FORE_CHECKPOINT_MANIFEST_NAME) == 0;
            join(attempt, item);
        }

        if (fore_inventory_find_beside(pass, item->key, FORE_MARKER_NAME) != NULL)
            item->hold = "packing into its folder has not finished";

        if (strcmp(name_of(item), FORE_MANIFEST_NAME) == 0)
            status = join_dataset(pass, item, error);
        else
            join(fore_inventory_find_beside(pass, item->key, FORE_MANIFEST_NAME), item);
    }
    return status;
}

static int compare_members(const void *left, const void *right)
{
    struct fore_item *first = *(struct fore_item *const *)left;
    struct fore_item *second = *(struct fore_item *const *)right;

    if (leader_of(first) != leader_of(second))
        return leader_of(first) < leader_of(second) ? -1 : 1;
    if (first->is_head != second->is_head)
        return first->is_head ? -1 : 1;
    return (first > second) - (first < second);
}

static enum fore_status add_unit(struct fore_pass *pass, struct fore_item **items, size_t count,
                                 struct fore_error *error)
{
    const char *key = items[0]->key;
    struct fore_unit unit = {
        .name = key, .items = items, .count = count, .span = fore_view_of_text(key)};
    size_t attempt_length = fore_attempt_folder_length(key);
    bool touches_attempt = false;

    for (size_t i = 0; i < count; i++) {
        unit.span.length =
            shared_length(key, fore_min(unit.span.length, items[i]->span_length), items[i]->key);
        unit.head_count += items[i]->is_head;
        unit.hold = items[i]->hold != NULL ? items[i]->hold : unit.hold;
        touches_attempt |= fore_attempt_folder_length(items[i]->key) > 0;
    }

    if (unit.head_count > 0 || attempt_length > 0) {
        char *name = fore_region_text(&pass->memory, key);

        if (name == NULL)
            return fore_fail_memory(error);

        name[attempt_length > 0 ? attempt_length : fore_key_folder_length(key)] = 0;
        unit.name = name;
        unit.kind = FORE_UNIT_DATASET;
    }

    if (touches_attempt && (attempt_length == 0 || unit.span.length < attempt_length))
        unit.hold = "it shares files with a checkpoint";

    enum fore_status status = attempt_length > 0 ? fore_runs_place(pass, &unit, error) : FORE_OK;

    fore_buffer_append(&pass->units, &unit, sizeof unit);
    return pass->units.failed ? fore_fail_memory(error) : status;
}

enum fore_status fore_units_find(struct fore_pass *pass, struct fore_error *error)
{
    enum fore_status status = join_all(pass, error);

    if (status == FORE_OK)
        status = fore_signposts_honour(pass, error);

    for (size_t i = 0; i < fore_pass_item_count(pass); i++) {
        struct fore_item *item = &fore_pass_items(pass)[i];

        if (!item->is_own)
            fore_buffer_append(&pass->members, &item, sizeof(struct fore_item *));
    }

    struct fore_item **members = FORE_ITEMS(pass->members, struct fore_item *);
    size_t count = FORE_ITEM_COUNT(pass->members, struct fore_item *);

    if (pass->members.failed)
        return fore_fail_memory(error);
    if (count > 0)
        qsort(members, count, sizeof(struct fore_item *), compare_members);

    for (size_t first = 0, end = 0; status == FORE_OK && first < count; first = end) {
        while (end < count && leader_of(members[end]) == leader_of(members[first]))
            end++;
        status = add_unit(pass, members + first, end - first, error);
    }
    return status;
}

bool fore_item_is_recorded(const struct fore_item *item)
{
    return item->moved != NULL && item->changed_ns <= item->moved->written_ns &&
           fore_object_is_as_examined(&item->info, &item->moved->original);
}

struct fore_facts fore_unit_facts(const struct fore_unit *unit)
{
    struct fore_facts facts = {.span = unit->span,
                               .is_checkpoint = unit->kind == FORE_UNIT_CHECKPOINT,
                               .newer_count = unit->newer_count,
                               .is_moving = true,
                               .warmest_class = FORE_CLASS_OTHER};

    for (size_t i = 0; i < unit->count; i++) {
        const struct fore_item *item = unit->items[i];

        facts.written_ns = fore_max(facts.written_ns, item->written_ns);
        facts.is_at_origin |= item->is_present;
        facts.is_moving &= fore_item_is_recorded(item);

        if (item->is_present && !item->is_head && item->info.storage_class < facts.warmest_class)
            facts.warmest_class = item->info.storage_class;
    }
    return facts;
}
