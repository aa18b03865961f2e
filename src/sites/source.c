/* Lists an attempt's folder, and reads the openings of its objects. */

#include "sites/source.h"

#include <stdlib.h>

#include "store/blocking.h"
#include "store/url.h"

/* A new connection sends about this much in its first two round trips. */
#define PIECE_BYTES_MIN (40 * FORE_KIB)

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

enum fore_status fore_opening_begin(struct fore_opening *opening,
                                    const struct fore_source_link *source, const char *name,
                                    uint64_t size_bytes, uint64_t length, struct fore_error *error)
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

bool fore_opening_give(struct fore_opening *opening, const char *name, struct fore_segment wanted)
{
    struct fore_error ignored;

    if (opening->name == NULL || strcmp(opening->name, name) != 0 ||
        wanted.offset + wanted.length > opening->bytes.length ||
        fore_opening_await(opening, &ignored) != FORE_OK)
        return false;

    memcpy(wanted.data, opening->bytes.data + wanted.offset, wanted.length);
    return true;
}
