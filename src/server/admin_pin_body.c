/* Reads {"urls": [...]}, each of which is a URL, or {"url": URL, "parts": [URL, ...]}. */

#include "server/admin_pin_body.h"

#include <stdlib.h>

#include "namespace/resolve.h"
#include "store/url.h"

#define S3_PREFIX "s3://"

struct parser {
    const struct fore_mount *mounts[FORE_MOUNTS_MAX]; /* that the key has */
    size_t mount_count;
    bool takes_lost_mounts;
    struct fore_pin_body *body;
};

void fore_pin_body_fini(struct fore_pin_body *body)
{
    fore_buffer_fini(&body->contents);
    fore_region_fini(&body->memory);
}

/* Frees the key. */
static enum fore_status keep_key(struct fore_pin_body *body, char *key,
                                 struct fore_location *location, struct fore_error *error)
{
    location->key = key != NULL ? fore_region_text(&body->memory, key) : NULL;
    free(key);
    return location->key != NULL ? FORE_OK : fore_fail_memory(error);
}

static enum fore_status name_lost_mount(struct fore_pin_body *body, const char *url,
                                        struct fore_location *location, struct fore_error *error)
{
    struct fore_mount *mount = fore_region_take(&body->memory, sizeof *mount);
    char *name = fore_region_text(&body->memory, url + strlen(S3_PREFIX));

    if (mount == NULL || name == NULL)
        return fore_fail_memory(error);

    char *end = name + strcspn(name, "/");

    *location = (struct fore_location){mount, end + (*end == '/')};
    *end = 0;
    mount->name = name;
    return FORE_OK;
}

static enum fore_status resolve(const struct parser *parser, const char *url,
                                struct fore_location *location, struct fore_error *error)
{
    char *key;

    if (url == NULL)
        return fore_fail(error, FORE_INVALID, "a part must be a URL");

    enum fore_status status = fore_mounts_resolve(parser->mounts, parser->mount_count, url,
                                                  &location->mount, &key, error);

    if (status == FORE_OK)
        return keep_key(parser->body, key, location, error);

    if (status == FORE_DENIED && parser->takes_lost_mounts &&
        strncmp(url, S3_PREFIX, strlen(S3_PREFIX)) == 0)
        return name_lost_mount(parser->body, url, location, error);

    return fore_error_wrap(error, status, "%s", fore_url_show(url).text);
}

static enum fore_status read_parts(const struct parser *parser, const json_t *list,
                                   struct fore_pin_request *request, struct fore_error *error)
{
    size_t count = json_array_size(list);

    if (count == 0 || count > FORE_WARM_WISHES_MAX)
        return fore_fail(error, FORE_INVALID, "parts must be a list of 1 to %d URLs",
                         FORE_WARM_WISHES_MAX);

    struct fore_location *parts = fore_region_take(&parser->body->memory, count * sizeof *parts);
    enum fore_status status = parts != NULL ? FORE_OK : fore_fail_memory(error);

    for (size_t i = 0; status == FORE_OK && i < count; i++)
        status = resolve(parser, json_string_value(json_array_get(list, i)), &parts[i], error);

    request->parts = parts;
    request->part_count = count;
    return status;
}

static enum fore_status read_request(const struct parser *parser, json_t *value,
                                     struct fore_error *error)
{
    struct fore_pin_body *body = parser->body;
    struct fore_pin_request *request = &body->requests[body->count++];
    const char *url = json_string_value(value);
    json_t *parts = NULL;
    json_error_t fault;

    if (url == NULL &&
        json_unpack_ex(value, &fault, JSON_STRICT, "{s:s, s?o}", "url", &url, "parts", &parts) != 0)
        return fore_fail(error, FORE_INVALID,
                         "entry %zu must be a URL, or have a url and parts: %s", body->count,
                         fault.text);

    enum fore_status status = resolve(parser, url, &request->location, error);

    if (status == FORE_OK && parts != NULL)
        status = read_parts(parser, parts, request, error);
    if (status != FORE_OK)
        return status;

    fore_buffer_append(&body->contents, parts != NULL ? request->parts : &request->location,
                       fore_max(request->part_count, 1) * sizeof request->location);
    return body->contents.failed ? fore_fail_memory(error) : FORE_OK;
}

static enum fore_status read_root(const struct parser *parser, json_t *root,
                                  struct fore_error *error)
{
    struct fore_pin_body *body = parser->body;
    json_t *urls = json_object_get(root, "urls");
    size_t count = json_array_size(urls);

    if (count == 0 || count > FORE_PINS_MAX || json_object_size(root) != 1)
        return fore_fail(error, FORE_INVALID, "the body must have only urls, a list of 1 to %d",
                         FORE_PINS_MAX);

    body->requests = fore_region_take(&body->memory, count * sizeof *body->requests);

    enum fore_status status = body->requests != NULL ? FORE_OK : fore_fail_memory(error);

    for (size_t i = 0; status == FORE_OK && i < count; i++)
        status = read_request(parser, json_array_get(urls, i), error);
    return status;
}

enum fore_status fore_pin_body_parse(struct fore_view text, const struct fore_node_config *config,
                                     const struct fore_key *key, struct fore_pin_body *body,
                                     struct fore_error *error)
{
    struct parser parser = {.takes_lost_mounts = body->takes_lost_mounts && !key->bound,
                            .body = body};
    json_t *root;

    for (size_t i = 0; i < config->mount_count; i++) {
        if (fore_key_reaches(key, config->mounts[i].name))
            parser.mounts[parser.mount_count++] = &config->mounts[i];
    }

    enum fore_status status = fore_body_parse(text, &root, error);

    if (status == FORE_OK)
        status = read_root(&parser, root, error);

    json_decref(root);
    return status;
}

json_t *fore_pin_body_describe(const struct fore_pin_body *body)
{
    json_t *places = json_array();

    for (size_t i = 0; i < FORE_ITEM_COUNT(body->contents, struct fore_location); i++)
        json_array_append_new(
            places, fore_place_describe(FORE_ITEMS(body->contents, struct fore_location)[i]));

    return json_pack("{s:o}", "places", places);
}

enum fore_status fore_pin_body_take(const json_t *description,
                                    const struct fore_node_config *config,
                                    struct fore_pin_body *body, struct fore_error *error)
{
    const json_t *places = json_object_get(description, "places");

    for (size_t i = 0; i < json_array_size(places); i++) {
        struct fore_location location;
        const char *name;
        char *key;

        if (!fore_place_parse(json_array_get(places, i), &name, &key))
            return fore_fail(error, FORE_INVALID, "a place needs a mount and a key");
        if (keep_key(body, key, &location, error) != FORE_OK)
            return FORE_NO_MEMORY;

        location.mount = fore_node_config_mount(config, name);
        if (location.mount == NULL)
            return fore_fail(error, FORE_NOT_FOUND, "it has no mount %s", name);

        fore_buffer_append(&body->contents, &location, sizeof location);
    }

    return body->contents.length > 0 && !body->contents.failed
               ? FORE_OK
               : fore_fail(error, FORE_INVALID, "there are no places");
}
