/* Copies an object to the cold store: a haul brings its pieces, and an upload takes them. The copy
 * is then compared with a second reading of the original, so damage on either way shows. */

#include <stdlib.h>

#include "cache/gather.h"
#include "lifecycle/cold_store.h"
#include "store/blocking.h"
#include "store/guarded.h"
#include "store/upload.h"
#include "store/url.h"

#define PIECES_AHEAD 4
#define PARTS_HELD 2

struct piece {
    struct fore_segment segment;
    struct fore_gather *gather;
};

struct stream {
    struct fore_pass *pass;
    uint64_t size_bytes;
    struct fore_object *object;
    struct fore_haul *haul;
    struct fore_hasher *hasher;
    struct fore_upload *upload; /* or NULL */
    uint8_t *memory;
    struct piece pieces[PIECES_AHEAD];
};

static enum fore_status ask_for(struct stream *stream, uint64_t number, struct fore_error *error)
{
    struct piece *piece = &stream->pieces[number % PIECES_AHEAD];
    uint64_t offset = number * FORE_PIECE_BYTES_MAX;
    struct fore_gather_spec spec = {.object = stream->object,
                                    .segments = &piece->segment,
                                    .segment_count = 1,
                                    .haul = stream->haul};

    piece->segment =
        (struct fore_segment){offset, fore_min(FORE_PIECE_BYTES_MAX, stream->size_bytes - offset),
                              stream->memory + number % PIECES_AHEAD * FORE_PIECE_BYTES_MAX};

    enum fore_status status = fore_gather_declare(&spec, &piece->gather, error);

    fore_cache_submit(stream->pass->cache);
    return status;
}

static enum fore_status take(struct stream *stream, uint64_t number, struct fore_error *error)
{
    struct piece *piece = &stream->pieces[number % PIECES_AHEAD];
    enum fore_status status = fore_gather_await(piece->gather, FORE_CACHE_VERIFIES, error);

    fore_gather_release(piece->gather);
    piece->gather = NULL;

    if (status == FORE_OK)
        fore_hasher_add(stream->hasher, piece->segment.data, piece->segment.length);
    if (status == FORE_OK && stream->upload != NULL)
        status =
            fore_upload_write(stream->upload, piece->segment.data, piece->segment.length, error);
    return status == FORE_OK ? fore_tenure_confirm(stream->pass->tenure, error) : status;
}

/* Reads one version from its store. `upload` may be NULL. */
static enum fore_status pour(struct fore_pass *pass, const char *url,
                             const struct fore_object_info *info, struct fore_upload *upload,
                             uint64_t *checksum, struct fore_error *error)
{
    struct fore_object_spec spec = {
        .url = url, .size_bytes = info->size_bytes, .version = info->version};
    uint64_t count = fore_divide_up(info->size_bytes, FORE_PIECE_BYTES_MAX);
    struct stream stream = {
        .pass = pass,
        .size_bytes = info->size_bytes,
        .haul = fore_haul_open(pass->channel),
        .hasher = fore_hasher_open(),
        .upload = upload,
        .memory = malloc(fore_min(info->size_bytes + 1, PIECES_AHEAD * FORE_PIECE_BYTES_MAX)),
    };
    enum fore_status status = stream.haul != NULL && stream.hasher != NULL && stream.memory != NULL
                                  ? fore_cache_add_object(pass->cache, &spec, &stream.object, error)
                                  : fore_fail_memory(error);

    for (uint64_t asked = 0, taken = 0; status == FORE_OK && taken < count;) {
        if (asked < count && asked < taken + PIECES_AHEAD)
            status = ask_for(&stream, asked++, error);
        else
            status = take(&stream, taken++, error);
    }

    if (status == FORE_OK)
        *checksum = fore_hasher_take(stream.hasher);

    for (size_t i = 0; i < PIECES_AHEAD; i++)
        fore_gather_release(stream.pieces[i].gather);

    fore_object_unref(stream.object);
    fore_haul_close(stream.haul);
    fore_hasher_close(stream.hasher);
    free(stream.memory);
    return status;
}

struct copying {
    struct fore_pass *pass;
    const char *from;
    const char *to;
    struct fore_moved *moved;
};

static enum fore_status send_copy(const struct copying *copying, struct fore_error *error)
{
    struct fore_moved *moved = copying->moved;
    struct fore_upload *upload;
    enum fore_status status = fore_upload_open(copying->pass->stores, copying->to, &upload, error);

    if (status != FORE_OK)
        return status;

    fore_upload_describe(upload, fore_buffer_text(&moved->metadata), true);
    fore_upload_allow_parts(upload, PARTS_HELD);

    status = pour(copying->pass, copying->from, &moved->original, upload, &moved->checksum, error);
    if (status == FORE_OK)
        status = fore_upload_commit(upload, error);

    fore_upload_close(upload);
    return status == FORE_OK
               ? fore_store_stat(copying->pass->stores, copying->to, &moved->copy, error)
               : status;
}

/* FORE_CORRUPT, with the copy removed, if it differs. */
static enum fore_status verify(const struct copying *copying, struct fore_error *error)
{
    struct fore_pass *pass = copying->pass;
    struct fore_moved *moved = copying->moved;
    uint64_t checksum = 0;
    enum fore_status status = FORE_OK;

    if (moved->copy.version[0] == 0)
        return fore_fail(error, FORE_UNSUPPORTED, "the cold store gives its objects no version");

    if (moved->copy.size_bytes == moved->original.size_bytes) {
        status = pour(pass, copying->from, &moved->original, NULL, &moved->checksum, error);
        if (status == FORE_OK)
            status = pour(pass, copying->to, &moved->copy, NULL, &checksum, error);
        if (status != FORE_OK || checksum == moved->checksum)
            return status;
    }

    status = fore_tenure_confirm(pass->tenure, error);
    if (status == FORE_OK)
        status = fore_store_remove_version(pass->stores, copying->to, &moved->copy, error);

    return status == FORE_OK
               ? fore_fail(error, FORE_CORRUPT, "its copy differs from it, and is given up")
               : status;
}

static enum fore_status copy(const struct copying *copying, struct fore_error *error)
{
    struct fore_stores *stores = copying->pass->stores;
    struct fore_moved *moved = copying->moved;
    enum fore_status status =
        fore_store_confirm(stores, copying->from, &moved->original, &moved->metadata, error);

    if (status != FORE_OK)
        return status;

    /* A pass that was killed may have left one. */
    status = fore_store_stat(stores, copying->to, &moved->copy, error);
    if (status == FORE_OK)
        status = verify(copying, error);
    if (status != FORE_NOT_FOUND && status != FORE_CORRUPT)
        return status;

    status = send_copy(copying, error);
    return status == FORE_OK ? verify(copying, error) : status;
}

enum fore_status fore_cold_store_copy(struct fore_pass *pass, const struct fore_item *item,
                                      struct fore_moved *moved, struct fore_error *error)
{
    char *from = fore_url_join(pass->root, item->key);
    char *to = fore_url_join(pass->cold, item->key);

    moved->original = item->info;

    enum fore_status status = from != NULL && to != NULL
                                  ? copy(&(struct copying){pass, from, to, moved}, error)
                                  : fore_fail_memory(error);

    free(from);
    free(to);
    return status;
}
