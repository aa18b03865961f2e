/* Lists an attempt's folder, and reads the openings of its objects. */

#include "sites/source.h"

#include <stdlib.h>

#include "checkpoint/names.h"
#include "format/checkpoint_manifest.h"
#include "store/blocking.h"
#include "store/url.h"

/* A new connection sends about this much in its first two round trips. */
#define PIECE_BYTES_MIN (40 * FORE_KIB)

#define HEAD_START_BYTES (48 * FORE_MIB)

static enum fore_status note_size(void *sizes, const char *name,
                                  const struct fore_object_info *info, struct fore_error *error)
{
    return json_object_set_new_nocheck(sizes, name, json_integer((json_int_t)info->size_bytes)) == 0
               ? FORE_OK
               : fore_fail_memory(error);
}

enum fore_status fore_sizes_list(struct fore_stores *stores, const char *folder, json_t *sizes,
                                 struct fore_error *error)
{
    return fore_store_list(stores, folder, note_size, sizes, error);
}

uint64_t fore_sizes_get(const json_t *sizes, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(sizes, name));
}

enum fore_status fore_source_blame(const char *name, enum fore_status status,
                                   struct fore_error *error)
{
    return status == FORE_OK ? FORE_OK
                             : fore_error_wrap(error, status == FORE_IO ? FORE_UNAVAILABLE : status,
                                               "reading %s", name);
}

enum fore_status fore_source_add_object(const struct fore_source_link *source, const char *name,
                                        uint64_t size_bytes, struct fore_object **object,
                                        struct fore_error *error)
{
    char *url = fore_url_join(source->folder, name);
    struct fore_object_spec spec = {.url = url, .size_bytes = size_bytes};
    enum fore_status status = url != NULL
                                  ? fore_cache_add_object(source->cache, &spec, object, error)
                                  : fore_fail_memory(error);

    free(url);
    return status;
}

void fore_opening_init(struct fore_opening *opening)
{
    *opening = (struct fore_opening){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void fore_opening_fini(struct fore_opening *opening)
{
    fore_pieces_fini(&opening->pieces);
    fore_object_unref(opening->object);
    fore_buffer_fini(&opening->bytes);
    pthread_mutex_destroy(&opening->lock);
    free(opening->name);
}

static enum fore_status begin(struct fore_opening *opening, const struct fore_source_link *source,
                              const char *name, uint64_t size_bytes, uint64_t length,
                              struct fore_error *error)
{
    struct fore_segment whole = {0, length, fore_buffer_extend(&opening->bytes, length)};
    struct fore_buffer segments = {0};
    struct fore_pieces_spec spec = {
        source->cache,
        source->haul,
        .segments = &segments,
        .piece_bytes =
            fore_clamp(fore_divide_up(length, fore_divide_up(source->connections, 2)),
                       PIECE_BYTES_MIN, fore_haul_piece_bytes(source->haul, source->round_trip_ns)),
        .order = &opening->lock,
    };

    opening->name = strdup(name);
    fore_buffer_append(&segments, &whole, sizeof whole);

    opening->status =
        opening->name != NULL && !opening->bytes.failed
            ? fore_source_add_object(source, name, size_bytes, &opening->object, error)
            : fore_fail_memory(error);
    spec.object = opening->object;

    if (opening->status == FORE_OK)
        opening->status = fore_pieces_declare(&opening->pieces, &spec, error);

    fore_buffer_fini(&segments);
    return opening->status;
}

/* NULL if none is worth a head start. */
static const char *find_largest_weights(json_t *sizes)
{
    uint64_t largest_bytes = HEAD_START_BYTES;
    const char *largest = NULL;
    const char *name;
    json_t *size;

    json_object_foreach (sizes, name, size) {
        if (fore_name_is_of_role(name, FORE_ROLE_WEIGHTS) &&
            fore_sizes_get(sizes, name) > largest_bytes) {
            largest = name;
            largest_bytes = fore_sizes_get(sizes, name);
        }
    }
    return largest;
}

enum fore_status fore_source_begin(struct fore_source_link *source, struct fore_opening *manifest,
                                   struct fore_opening *head_start, struct fore_error *error)
{
    uint64_t began_ns = fore_now_ns();
    json_t *sizes = json_object();
    enum fore_status status =
        fore_sizes_list(fore_cache_stores(source->cache), source->folder, sizes, error);
    uint64_t size_bytes = fore_sizes_get(sizes, FORE_CHECKPOINT_MANIFEST_NAME);
    const char *largest = head_start != NULL ? find_largest_weights(sizes) : NULL;

    source->round_trip_ns = fore_min(source->round_trip_ns, fore_now_ns() - began_ns);

    if (status == FORE_OK && size_bytes == 0)
        status = fore_fail(error, FORE_NOT_FOUND, "it is missing or empty");
    if (status == FORE_OK && size_bytes > FORE_CHECKPOINT_MANIFEST_BYTES_MAX)
        status = fore_fail(error, FORE_UNSUPPORTED, "it is larger than 1 GiB");

    if (status == FORE_OK)
        status =
            begin(manifest, source, FORE_CHECKPOINT_MANIFEST_NAME, size_bytes, size_bytes, error);
    if (status == FORE_OK && largest != NULL)
        status = begin(head_start, source, largest, fore_sizes_get(sizes, largest),
                       HEAD_START_BYTES, error);

    json_decref(sizes);
    return status;
}

enum fore_status fore_opening_await(struct fore_opening *opening, struct fore_error *error)
{
    pthread_mutex_lock(&opening->lock);

    if (opening->status == FORE_OK)
        opening->status = fore_pieces_await(&opening->pieces, error);
    fore_pieces_fini(&opening->pieces);

    enum fore_status status = opening->status;
    pthread_mutex_unlock(&opening->lock);

    return status;
}

bool fore_opening_settle(struct fore_opening *opening)
{
    struct fore_error ignored;

    return fore_opening_await(opening, &ignored) == FORE_OK;
}

bool fore_opening_give(struct fore_opening *opening, const char *name, struct fore_segment wanted)
{
    if (opening->name == NULL || strcmp(opening->name, name) != 0 ||
        wanted.offset + wanted.length > opening->bytes.length || !fore_opening_settle(opening))
        return false;

    memcpy(wanted.data, opening->bytes.data + wanted.offset, wanted.length);
    return true;
}
