/* Reads {"intents": [...], "within": "10m"}, or the list alone. An intent is a URL, or an object
 * with a url and any of prefix, offset, length and within. */

#include "server/wish_list.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/units.h"
#include "namespace/resolve.h"
#include "store/url.h"

#define DEFAULT_WITHIN_NS (3600 * FORE_SECOND_NS)

struct parser {
    const struct fore_mount *mounts[FORE_MOUNTS_MAX]; /* that the key may read */
    size_t mount_count;
    uint64_t within_ns;
    struct fore_wish_list *list;
};

struct intent {
    const char *url;
    const char *within;
    json_t *offset;
    json_t *length;
    int is_prefix;
};

static enum fore_status read_within(const char *text, uint64_t *within_ns, struct fore_error *error)
{
    if (text != NULL && fore_duration_parse(text, within_ns, error) != FORE_OK)
        return fore_error_wrap(error, FORE_INVALID, "within");
    return FORE_OK;
}

static enum fore_status read_bytes(const json_t *value, const char *name, uint64_t *bytes,
                                   struct fore_error *error)
{
    if (value == NULL)
        return FORE_OK;

    if (json_is_integer(value) && json_integer_value(value) >= 0)
        *bytes = (uint64_t)json_integer_value(value);
    else if (!json_is_string(value))
        return fore_fail(error, FORE_INVALID, "%s must be a number of bytes, or a size", name);
    else if (fore_size_parse(json_string_value(value), bytes, error) != FORE_OK)
        return fore_error_wrap(error, FORE_INVALID, "%s", name);
    return FORE_OK;
}

static enum fore_status read_extent(const struct intent *intent, struct fore_wish *wish,
                                    struct fore_error *error)
{
    bool is_prefix = intent->is_prefix || fore_key_is_prefix(wish->location.key);
    bool is_range = intent->offset != NULL || intent->length != NULL;

    if (is_prefix && is_range)
        return fore_fail(error, FORE_INVALID, "a range is of one object, and this is a prefix");

    wish->kind = is_prefix ? FORE_WISH_PREFIX : is_range ? FORE_WISH_RANGE : FORE_WISH_WHOLE;
    wish->length = UINT64_MAX;

    if (read_bytes(intent->offset, "offset", &wish->offset, error) != FORE_OK ||
        read_bytes(intent->length, "length", &wish->length, error) != FORE_OK)
        return FORE_INVALID;
    return wish->length > 0 ? FORE_OK : fore_fail(error, FORE_INVALID, "length must not be 0");
}

static enum fore_status read_wish(struct parser *parser, const struct intent *intent,
                                  struct fore_wish *wish, struct fore_error *error)
{
    char *key;
    enum fore_status status = fore_mounts_resolve(parser->mounts, parser->mount_count, intent->url,
                                                  &wish->location.mount, &key, error);

    if (status != FORE_OK)
        return status;

    wish->location.key = fore_region_text(&parser->list->memory, key);
    free(key);
    if (wish->location.key == NULL)
        return fore_fail_memory(error);

    wish->within_ns = parser->within_ns;
    status = read_within(intent->within, &wish->within_ns, error);
    return status == FORE_OK ? read_extent(intent, wish, error) : status;
}

static enum fore_status add_intent(struct parser *parser, json_t *value, struct fore_error *error)
{
    struct fore_wish_list *list = parser->list;
    struct intent intent = {.url = json_string_value(value)};
    json_error_t fault;

    if (intent.url == NULL &&
        json_unpack_ex(value, &fault, JSON_STRICT, "{s:s, s?s, s?o, s?o, s?b}", "url", &intent.url,
                       "within", &intent.within, "offset", &intent.offset, "length", &intent.length,
                       "prefix", &intent.is_prefix) != 0)
        return fore_fail(error, FORE_INVALID,
                         "intent %zu must be a URL, or have a url and any of prefix, offset, "
                         "length and within: %s",
                         list->count + 1, fault.text);

    enum fore_status status = read_wish(parser, &intent, &list->wishes[list->count++], error);

    if (status != FORE_OK)
        fore_error_prefix(error, "%s", fore_url_show(intent.url).text);
    return status;
}

static enum fore_status read_root(struct parser *parser, json_t *root, struct fore_error *error)
{
    struct fore_wish_list *list = parser->list;
    const char *within = NULL;
    json_t *intents = root;
    json_error_t fault;

    if (!json_is_array(root) && json_unpack_ex(root, &fault, JSON_STRICT, "{s:o, s?s}", "intents",
                                               &intents, "within", &within) != 0)
        return fore_fail(error, FORE_INVALID, "the body must have intents, and may have within: %s",
                         fault.text);

    size_t count = json_array_size(intents);

    if (count == 0 || count > FORE_WARM_WISHES_MAX)
        return fore_fail(error, FORE_INVALID, "intents must be a list of 1 to %d",
                         FORE_WARM_WISHES_MAX);

    list->wishes = fore_region_take(&list->memory, count * sizeof *list->wishes);

    enum fore_status status = list->wishes != NULL ? read_within(within, &parser->within_ns, error)
                                                   : fore_fail_memory(error);

    for (size_t i = 0; status == FORE_OK && i < count; i++)
        status = add_intent(parser, json_array_get(intents, i), error);
    return status;
}

enum fore_status fore_body_parse(struct fore_view body, json_t **root, struct fore_error *error)
{
    json_error_t fault;

    *root = json_loadb((const char *)body.data, body.length, JSON_REJECT_DUPLICATES, &fault);

    return *root != NULL ? FORE_OK
                         : fore_fail(error, FORE_INVALID, "the body is not JSON: %s, on line %d",
                                     fault.text, fault.line);
}

enum fore_status fore_wish_list_read(json_t *root, const struct fore_node_config *config,
                                     const struct fore_key *key, struct fore_wish_list *list,
                                     struct fore_error *error)
{
    struct parser parser = {.within_ns = DEFAULT_WITHIN_NS, .list = list};

    for (size_t i = 0; i < config->mount_count; i++) {
        if (fore_key_may_read(key, &config->mounts[i]))
            parser.mounts[parser.mount_count++] = &config->mounts[i];
    }
    return read_root(&parser, root, error);
}

enum fore_status fore_wish_list_parse(struct fore_view body, const struct fore_node_config *config,
                                      const struct fore_key *key, struct fore_wish_list *list,
                                      struct fore_error *error)
{
    json_t *root;
    enum fore_status status = fore_body_parse(body, &root, error);

    if (status == FORE_OK)
        status = fore_wish_list_read(root, config, key, list, error);

    json_decref(root);
    return status;
}
