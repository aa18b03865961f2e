/* Opens safetensors files that are not ours. They have no checksums, so each is pinned to the
 * version that its header came from. */

#include "checkpoint/checkpoint.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "checkpoint/bulk.h"
#include "format/safetensors.h"
#include "format/text.h"
#include "store/blocking.h"
#include "store/url.h"

#define INDEX_BYTES_MAX (256 * FORE_MIB)

/* Enough for the whole header of most files. */
#define FIRST_READ_BYTES (256 * FORE_KIB)

struct header {
    struct fore_object_info info;
    struct fore_buffer bytes;
};

struct opening {
    struct fore_checkpoint *checkpoint;
    struct fore_stores *stores;
    struct fore_texts names;
    struct header *headers;
    json_t *index; /* NULL without one */
};

static bool ends_with(const char *text, const char *suffix)
{
    return strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

static enum fore_status add_name(struct opening *opening, const char *name,
                                 struct fore_error *error)
{
    struct fore_texts *names = &opening->names;
    bool is_last = names->count > 0 && strcmp(names->items[names->count - 1], name) == 0;

    return is_last || fore_texts_find(names, name) < names->count
               ? FORE_OK
               : fore_texts_add(names, name, error);
}

static enum fore_status read_index(struct opening *opening, const char *name,
                                   struct fore_error *error)
{
    struct fore_buffer text = {0};
    enum fore_status status = fore_get_named(opening->stores, opening->checkpoint->folder, name,
                                             INDEX_BYTES_MAX, &text, error);
    size_t mark = fore_text_mark_bytes(fore_buffer_view(&text));
    json_error_t cause;

    opening->index = json_loadb(fore_buffer_text(&text) + mark, text.length - mark, 0, &cause);

    json_t *files = json_object_get(opening->index, "weight_map");
    const char *tensor;
    json_t *file;

    if (status == FORE_OK && opening->index == NULL)
        status = fore_fail(error, FORE_CORRUPT, "%s is not JSON: line %d: %s", name, cause.line,
                           cause.text);
    if (status == FORE_OK && json_object_size(files) == 0)
        status = fore_fail(error, FORE_CORRUPT, "%s has no weight_map", name);

    json_object_foreach (files, tensor, file) {
        if (status == FORE_OK &&
            (!json_is_string(file) || !fore_name_stays_inside(json_string_value(file))))
            status = fore_fail(error, FORE_CORRUPT, "%s names no file in its folder for %s", name,
                               tensor);
        if (status == FORE_OK)
            status = add_name(opening, json_string_value(file), error);
    }

    fore_buffer_fini(&text);
    return status;
}

static enum fore_status note_file(void *opening, const char *name,
                                  const struct fore_object_info *info, struct fore_error *error)
{
    (void)info;

    bool wanted =
        name[0] != '.' && strchr(name, '/') == NULL && ends_with(name, FORE_SAFETENSORS_SUFFIX);

    return wanted ? add_name(opening, name, error) : FORE_OK;
}

static enum fore_status search_folder(struct opening *opening, struct fore_error *error)
{
    const char *folder = opening->checkpoint->folder;
    enum fore_status status = read_index(opening, FORE_SAFETENSORS_INDEX_NAME, error);

    if (status != FORE_NOT_FOUND)
        return status;

    char *single = fore_url_join(folder, FORE_SAFETENSORS_SINGLE_NAME);
    struct fore_object_info info;

    status = single != NULL ? fore_store_stat(opening->stores, single, &info, error)
                            : fore_fail_memory(error);
    free(single);

    if (status != FORE_NOT_FOUND)
        return status == FORE_OK ? add_name(opening, FORE_SAFETENSORS_SINGLE_NAME, error) : status;

    if (fore_store_check_writable(folder, error) == FORE_OK &&
        (status = fore_store_list(opening->stores, folder, note_file, opening, error)) != FORE_OK)
        return status;

    return opening->names.count > 0
               ? FORE_OK
               : fore_fail(error, FORE_NOT_FOUND, "there are no safetensors files there");
}

/* Turns the checkpoint's folder, which so far is the URL as it was given, into a true folder. */
static enum fore_status find_names(struct opening *opening, struct fore_error *error)
{
    char *url = opening->checkpoint->folder;
    char *parent = fore_url_parent(url);
    char *name = parent != NULL ? fore_url_relative(parent, url) : NULL;
    struct fore_object_info info;

    /* A web server answers for a folder too, so there the name must say that it is a file. */
    bool may_be_file =
        name != NULL && (ends_with(name, FORE_SAFETENSORS_SUFFIX) || ends_with(name, ".json") ||
                         fore_store_check_writable(url, error) == FORE_OK);
    enum fore_status status =
        may_be_file ? fore_store_stat(opening->stores, url, &info, error) : FORE_NOT_FOUND;

    if (status == FORE_OK) {
        opening->checkpoint->folder = parent;
        parent = url;
        status = ends_with(name, ".json") ? read_index(opening, name, error)
                                          : add_name(opening, name, error);
    } else if (status == FORE_NOT_FOUND) {
        status = search_folder(opening, error);
    }

    free(parent);
    free(name);
    return status;
}

static enum fore_status read_header(void *context, size_t number, struct fore_error *error)
{
    struct opening *opening = context;
    struct header *header = &opening->headers[number];
    const char *name = opening->names.items[number];
    char *url = fore_url_join(opening->checkpoint->folder, name);
    uint64_t header_bytes = 0;
    enum fore_status status = url != NULL
                                  ? fore_store_stat(opening->stores, url, &header->info, error)
                                  : fore_fail_memory(error);

    if (status == FORE_OK)
        status = fore_store_read_up_to(opening->stores, url, &header->info, &header->bytes,
                                       fore_min(header->info.size_bytes, FIRST_READ_BYTES), error);
    if (status == FORE_OK)
        status = fore_safetensors_measure(fore_buffer_view(&header->bytes), header->info.size_bytes,
                                          &header_bytes, error);
    if (status == FORE_OK)
        status = fore_store_read_up_to(opening->stores, url, &header->info, &header->bytes,
                                       header_bytes, error);

    free(url);
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "%s", name);
}

static enum fore_status read_headers(struct opening *opening, struct fore_error *error)
{
    struct fore_checkpoint *checkpoint = opening->checkpoint;
    size_t count = opening->names.count;

    opening->headers = calloc(count + 1, sizeof *opening->headers);
    checkpoint->sources = calloc(count + 1, sizeof *checkpoint->sources);
    if (opening->headers == NULL || checkpoint->sources == NULL)
        return fore_fail_memory(error);

    fore_texts_sort(&opening->names);

    enum fore_status status =
        fore_parallel_for(count, FORE_PARALLEL_THREADS_MAX, read_header, opening, error);

    for (size_t i = 0; i < count; i++) {
        struct header *header = &opening->headers[i];
        const char *name = opening->names.items[i];

        if (status == FORE_OK &&
            (status = fore_safetensors_parse(fore_buffer_view(&header->bytes), name,
                                             header->info.size_bytes, &checkpoint->contents,
                                             error)) != FORE_OK)
            fore_error_prefix(error, "%s", name);

        memcpy(checkpoint->sources[i].version, header->info.version, FORE_VERSION_BYTES);
        fore_buffer_fini(&header->bytes);
    }
    return status == FORE_OK ? fore_contents_finish(&checkpoint->contents, true, error) : status;
}

static enum fore_status check_index(const struct opening *opening, struct fore_error *error)
{
    const char *tensor;
    json_t *file;

    json_object_foreach (json_object_get(opening->index, "weight_map"), tensor, file) {
        if (json_object_get(opening->checkpoint->contents.numbers, tensor) == NULL)
            return fore_fail(error, FORE_CORRUPT, "the index names %s, which %s does not hold",
                             tensor, json_string_value(file));
    }
    return FORE_OK;
}

enum fore_status fore_checkpoint_open_foreign(const struct fore_settings *settings, const char *url,
                                              struct fore_checkpoint **checkpoint,
                                              struct fore_error *error)
{
    struct opening opening = {0};
    enum fore_status status =
        fore_checkpoint_create(settings, strdup(url), &opening.checkpoint, error);

    if (status == FORE_OK) {
        opening.stores = fore_cache_stores(opening.checkpoint->cache);
        status = find_names(&opening, error);
    }
    if (status == FORE_OK)
        status = read_headers(&opening, error);
    if (status == FORE_OK)
        status = check_index(&opening, error);

    if (status != FORE_OK)
        fore_checkpoint_close(opening.checkpoint);

    *checkpoint = status == FORE_OK ? opening.checkpoint : NULL;
    fore_texts_fini(&opening.names);
    json_decref(opening.index);
    free(opening.headers);
    return status;
}
