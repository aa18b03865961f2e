/* Turns the operands of `forefeed warm` into URLs. Manifests are read through the node, so the
 * command needs no access to any origin. */

#include "cli/warm_list.h"

#include <stdlib.h>

#include "dataset/dataset.h"
#include "format/braces.h"
#include "namespace/resolve.h"
#include "namespace/warm.h"
#include "server/config.h"

/* Among more names than this, one is asked for a manifest only if it ends with a slash. */
#define PROBED_NAMES_MAX 64

struct lister {
    struct node_client *client;
    json_t *intents;
    bool groups;     /* the parts of each dataset */
    bool only_names; /* no manifest is read */

    /* Their texts belong to the node's answer. */
    struct fore_mount mounts[FORE_MOUNTS_MAX];
    const struct fore_mount *pointers[FORE_MOUNTS_MAX];
    size_t mount_count;
};

static void take_mounts(struct lister *lister, const json_t *answer)
{
    const json_t *mounts = json_object_get(answer, "mounts");

    for (size_t i = 0; i < json_array_size(mounts) && i < FORE_MOUNTS_MAX; i++) {
        struct fore_mount *mount = &lister->mounts[lister->mount_count];

        if (json_unpack(json_array_get(mounts, i), "{s:s, s:s}", "name", &mount->name, "url",
                        &mount->url) == 0)
            lister->pointers[lister->mount_count++] = mount;
    }
}

/* Takes a new string, or NULL for a lack of memory. */
static enum fore_status add(struct lister *lister, char *url, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    if (url == NULL)
        status = fore_fail_memory(error);
    else if (json_array_size(lister->intents) == FORE_WARM_WISHES_MAX)
        status = fore_fail(error, FORE_INVALID, "these are more than %d objects; name their folder",
                           FORE_WARM_WISHES_MAX);
    else if (json_array_append_new(lister->intents, json_string(url)) != 0)
        status = fore_fail(error, FORE_INVALID, "%s is not UTF-8", fore_url_show(url).text);

    free(url);
    return status;
}

static enum fore_status add_dataset(struct lister *lister, const char *folder,
                                    struct fore_view text, struct fore_error *error)
{
    struct fore_manifest manifest = {0};
    enum fore_status status = fore_manifest_parse(text, &manifest, error);

    if (status == FORE_OK)
        status = add(lister, fore_url_join(folder, manifest.index_name), error);

    for (size_t i = 0; status == FORE_OK && i < manifest.shard_count; i++) {
        const char *location = manifest.shards[i].location;
        bool is_whole = fore_url_is_path(location) || strstr(location, "://") != NULL;

        status = add(lister, is_whole ? strdup(location) : fore_url_join(folder, location), error);
    }

    fore_manifest_fini(&manifest);
    return status;
}

/* With its manifest, so that it opens while its origin is away. */
static enum fore_status add_group(struct lister *lister, const char *folder, struct fore_view text,
                                  struct fore_error *error)
{
    json_t *entries = lister->intents;
    json_t *entry = json_pack("{s:s+, s:[]}", "url", folder, "/", "parts");

    if (json_array_append_new(entries, entry) != 0)
        return fore_fail(error, FORE_INVALID, "its name is not UTF-8");

    lister->intents = json_object_get(entry, "parts");

    enum fore_status status = add(lister, fore_url_join(folder, FORE_MANIFEST_NAME), error);

    if (status == FORE_OK)
        status = add_dataset(lister, folder, text, error);

    lister->intents = entries;
    return status;
}

/* FORE_NOT_FOUND if it is no dataset. Some origins deny what they do not have, and a folder that is
 * really out of bounds is refused by the node in its turn. */
static enum fore_status try_dataset(struct lister *lister, const char *folder,
                                    struct fore_error *error)
{
    char *url = fore_url_join(folder, FORE_MANIFEST_NAME);
    struct fore_buffer text = {0};
    const struct fore_mount *mount;
    char *key;

    if (url == NULL)
        return fore_fail_memory(error);

    enum fore_status status = FORE_NOT_FOUND;

    if (fore_mounts_resolve(lister->pointers, lister->mount_count, url, &mount, &key, error) ==
        FORE_OK)
        status = node_client_get(lister->client, mount->name, key, FORE_MANIFEST_BYTES_MAX, &text,
                                 error);
    if (status == FORE_OK)
        status = (lister->groups ? add_group : add_dataset)(lister, folder, fore_buffer_view(&text),
                                                            error);
    if (status != FORE_OK && status != FORE_NOT_FOUND)
        fore_error_prefix(error, "%s", fore_url_show(url).text);

    fore_buffer_fini(&text);
    free(key);
    free(url);
    return status == FORE_DENIED ? FORE_NOT_FOUND : status;
}

static enum fore_status add_name(struct lister *lister, const char *name, bool probes,
                                 struct fore_error *error)
{
    char *url;
    enum fore_status status = fore_url_normalize(name, &url, error);

    if (status != FORE_OK)
        return status;

    bool is_folder = name[strlen(name) - 1] == '/' && strchr(url, '?') == NULL;
    bool is_manifest = strcmp(strrchr(url, '/') + 1, FORE_MANIFEST_NAME) == 0;
    char *folder = is_manifest ? fore_url_parent(url) : strdup(url);

    if (folder == NULL)
        status = fore_fail_memory(error);
    else if (lister->only_names)
        status = is_manifest ? add(lister, strdup(folder), error) : FORE_NOT_FOUND;
    else if (is_folder || is_manifest || (probes && fore_archive_ending(url) == NULL))
        status = try_dataset(lister, folder, error);
    else
        status = FORE_NOT_FOUND;

    if (status == FORE_NOT_FOUND)
        status = add(lister, fore_string_format("%s%s", url, is_folder ? "/" : ""), error);

    free(folder);
    free(url);
    return status;
}

enum fore_status warm_list_find_origin(const json_t *mounts, const char *name, char **url,
                                       struct fore_error *error)
{
    struct lister lister = {0};
    const struct fore_mount *mount;
    char *key;

    take_mounts(&lister, mounts);

    if (fore_mounts_resolve(lister.pointers, lister.mount_count, name, &mount, &key, error) ==
        FORE_OK)
        *url = key[0] != 0 ? fore_url_join(mount->url, key) : strdup(mount->url);
    else
        *url = strdup(name);

    free(key);
    return *url != NULL ? FORE_OK : fore_fail_memory(error);
}

static enum fore_status add_operands(struct lister *lister, const struct fore_texts *operands,
                                     struct fore_error *error)
{
    struct fore_texts names = {0};
    enum fore_status status = FORE_OK;
    json_t *answer = NULL;

    for (size_t i = 0; status == FORE_OK && i < operands->count; i++)
        status = fore_braces_expand(operands->items[i], &names, error);

    if (status == FORE_OK)
        status = node_client_call(lister->client, "GET", "/-/mounts", NULL, &answer, error);
    take_mounts(lister, answer);

    for (size_t i = 0; status == FORE_OK && i < names.count; i++)
        status = add_name(lister, names.items[i], names.count <= PROBED_NAMES_MAX, error);

    json_decref(answer);
    fore_texts_fini(&names);
    return status;
}

enum fore_status warm_list_make(struct node_client *client, const struct fore_texts *operands,
                                json_t *intents, struct fore_error *error)
{
    struct lister lister = {.client = client, .intents = intents};

    return add_operands(&lister, operands, error);
}

enum fore_status warm_list_make_pins(struct node_client *client, const struct fore_texts *operands,
                                     bool only_names, json_t *entries, struct fore_error *error)
{
    struct lister lister = {client, entries, .groups = true, .only_names = only_names};

    return add_operands(&lister, operands, error);
}
