/* Writers. One that writes through streams to the origin out of memory that all share; one that
 * writes back fills a draft in the buffer. */

#include "namespace/writer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "namespace/backlog.h"
#include "namespace/detour.h"
#include "namespace/vacancy.h"
#include "store/upload.h"

#define SHARED_BYTES FORE_GIB
#define PART_BYTES_MIN (5 * FORE_MIB)
#define PART_BYTES_MAX (128 * FORE_MIB)
#define MEMORY_PATIENCE_NS (10 * FORE_SECOND_NS)

struct fore_writer {
    struct fore_namespace *space;
    struct fore_target target;
    char *metadata;
    bool exclusive;
    char cold_store[FORE_COLD_STORE_BYTES];

    struct fore_upload *upload; /* or else the draft */
    uint64_t part_bytes;
    uint64_t written_bytes;
    uint64_t reserved_bytes;

    struct fore_draft draft;
    bool has_draft;
};

/* A writer needs room for one part. */
static enum fore_status reserve_first_part(struct fore_writer *writer, uint64_t size_bytes,
                                           struct fore_error *error)
{
    struct fore_namespace *space = writer->space;
    uint64_t wanted_bytes = fore_min(size_bytes, writer->part_bytes);
    enum fore_status status = FORE_OK;

    if (wanted_bytes <= writer->reserved_bytes)
        return FORE_OK;

    uint64_t more_bytes = wanted_bytes - writer->reserved_bytes;
    uint64_t deadline_ns = fore_now_ns() + MEMORY_PATIENCE_NS;

    pthread_mutex_lock(&space->writing.lock);

    while (status == FORE_OK && space->writing.used_bytes + more_bytes > SHARED_BYTES)
        status = fore_now_ns() < deadline_ns
                     ? fore_wait(&space->writing.changed, &space->writing.lock, error)
                     : fore_fail(error, FORE_UNAVAILABLE, "too many uploads are under way");

    if (status == FORE_OK) {
        space->writing.used_bytes += more_bytes;
        writer->reserved_bytes += more_bytes;
    }
    pthread_mutex_unlock(&space->writing.lock);
    return status;
}

/* More only make it faster, so they are taken only while half of the memory is free. */
static void reserve_more_parts(struct fore_writer *writer)
{
    struct fore_namespace *space = writer->space;
    uint64_t useful_bytes =
        fore_min(writer->written_bytes, FORE_UPLOAD_PARTS_HELD_MAX * writer->part_bytes);

    if (writer->reserved_bytes >= useful_bytes)
        return;

    pthread_mutex_lock(&space->writing.lock);
    if (space->writing.used_bytes < SHARED_BYTES / 2) {
        space->writing.used_bytes += writer->part_bytes;
        writer->reserved_bytes += writer->part_bytes;
    }
    pthread_mutex_unlock(&space->writing.lock);

    fore_upload_allow_parts(writer->upload, writer->reserved_bytes / writer->part_bytes);
}

static enum fore_status start(struct fore_writer *writer, const struct fore_writer_spec *spec,
                              struct fore_error *error)
{
    struct fore_namespace *space = writer->space;

    if (fore_location_is_folder(spec->location))
        return fore_fail(error, FORE_INVALID,
                         "on this store, only a folder's key ends with a slash");

    /* Only the origin can tell whether the name is free. */
    if (spec->location.mount->writes == FORE_WRITES_BACK && !spec->exclusive) {
        enum fore_status status = fore_vacancy_check_stored(&writer->target, error);

        if (status == FORE_OK)
            status = fore_backlog_begin(space->backlog, writer->target.root, &writer->draft, error);

        writer->has_draft = status == FORE_OK;
        return status;
    }

    enum fore_status status =
        fore_upload_open(space->stores, writer->target.url, &writer->upload, error);

    if (status != FORE_OK)
        return status;

    bool keeps_cuts = spec->part_bytes >= PART_BYTES_MIN && spec->part_bytes <= PART_BYTES_MAX &&
                      !fore_store_has_folders(writer->target.url);

    writer->part_bytes = keeps_cuts ? spec->part_bytes : FORE_UPLOAD_PART_BYTES;
    fore_upload_set_part_bytes(writer->upload, keeps_cuts ? spec->part_bytes : 0);
    fore_upload_describe(writer->upload, writer->metadata, spec->exclusive);
    fore_upload_allow_parts(writer->upload, 1);
    return reserve_first_part(writer, spec->expected_bytes, error);
}

enum fore_status fore_writer_open(struct fore_namespace *space, const struct fore_writer_spec *spec,
                                  struct fore_writer **writer, struct fore_error *error)
{
    struct fore_writer *opened = calloc(1, sizeof *opened);

    *writer = NULL;
    if (opened == NULL)
        return fore_fail_memory(error);

    opened->space = space;
    opened->exclusive = spec->exclusive;
    opened->metadata = strdup(spec->metadata != NULL ? spec->metadata : "");

    enum fore_status status = fore_target_init_writable(&opened->target, spec->location, error);

    memcpy(opened->cold_store, spec->location.mount->cold_store, sizeof opened->cold_store);
    opened->target.cold_store = opened->cold_store[0] != 0 ? opened->cold_store : NULL;

    if (status == FORE_OK)
        status = fore_vacancy_check_pending(space, &opened->target, error);
    if (status == FORE_OK)
        status = opened->metadata != NULL ? start(opened, spec, error) : fore_fail_memory(error);

    if (status == FORE_OK)
        *writer = opened;
    else
        fore_writer_close(opened);
    return status;
}

enum fore_status fore_writer_write(struct fore_writer *writer, const void *data, size_t length,
                                   struct fore_error *error)
{
    if (writer->has_draft)
        return fore_draft_write(&writer->draft, data, length, error);

    writer->written_bytes += length;

    enum fore_status status = reserve_first_part(writer, writer->written_bytes, error);

    if (status != FORE_OK)
        return status;

    reserve_more_parts(writer);
    return fore_upload_write(writer->upload, data, length, error);
}

static enum fore_status take_poured(void *writer, struct fore_view bytes, struct fore_error *error)
{
    return fore_writer_write(writer, bytes.data, bytes.length, error);
}

enum fore_status fore_writer_pour(struct fore_writer *writer, struct fore_edition *edition,
                                  uint64_t offset, uint64_t length, struct fore_error *error)
{
    return fore_edition_pour(edition, offset, length, take_poured, writer, error);
}

static enum fore_status check_not_moved(const struct fore_writer *writer, struct fore_error *error)
{
    struct fore_moved moved = {0};
    enum fore_status status = fore_detour_find(writer->space, &writer->target, &moved, error);

    fore_moved_fini(&moved);

    if (status == FORE_OK)
        return fore_fail(error, FORE_EXISTS, "it already exists");
    return status == FORE_NOT_FOUND ? FORE_OK : status;
}

static enum fore_status commit_upload(struct fore_writer *writer, struct fore_object_info *info,
                                      struct fore_error *error)
{
    struct fore_backlog *backlog = writer->space->backlog;
    uint64_t held;
    enum fore_status status = fore_backlog_hold(backlog, writer->target.url, &held, error);

    if (status == FORE_OK && held != 0 && writer->exclusive)
        status = fore_fail(error, FORE_EXISTS, "it already exists");
    if (status == FORE_OK && writer->exclusive)
        status = check_not_moved(writer, error);
    if (status == FORE_OK)
        status = fore_upload_commit(writer->upload, error);

    fore_backlog_release(backlog, writer->target.url, held, status == FORE_OK);
    *info = *fore_upload_info(writer->upload);
    return status;
}

enum fore_status fore_writer_commit(struct fore_writer *writer, struct fore_object_info *info,
                                    struct fore_error *error)
{
    if (writer->has_draft)
        return fore_backlog_commit(writer->space->backlog, &writer->target, &writer->draft,
                                   writer->metadata, info, error);

    fore_note_waiting(true);
    enum fore_status status = commit_upload(writer, info, error);
    fore_note_waiting(false);
    return status;
}

void fore_writer_close(struct fore_writer *writer)
{
    if (writer == NULL)
        return;

    struct fore_namespace *space = writer->space;

    fore_upload_close(writer->upload);
    if (writer->has_draft)
        fore_draft_fini(&writer->draft);

    pthread_mutex_lock(&space->writing.lock);
    space->writing.used_bytes -= writer->reserved_bytes;
    pthread_cond_broadcast(&space->writing.changed);
    pthread_mutex_unlock(&space->writing.lock);

    fore_target_fini(&writer->target);
    free(writer->metadata);
    free(writer);
}

static enum fore_status copy_at_origin(struct fore_edition *edition,
                                       const struct fore_writer_spec *spec,
                                       struct fore_object_info *info, struct fore_error *error)
{
    struct fore_namespace *space = edition->space;
    struct fore_target target;
    uint64_t held;
    enum fore_status status = fore_target_init_writable(&target, spec->location, error);

    if (status == FORE_OK)
        status = fore_backlog_hold(space->backlog, target.url, &held, error);

    if (status == FORE_OK) {
        status = fore_store_copy(space->stores, edition->target.url, &edition->info, target.url,
                                 spec->metadata, info, error);
        fore_backlog_release(space->backlog, target.url, held, status == FORE_OK);
    }

    fore_target_fini(&target);
    return status;
}

enum fore_status fore_edition_copy(struct fore_edition *edition,
                                   const struct fore_writer_spec *spec,
                                   struct fore_object_info *info, struct fore_error *error)
{
    struct fore_writer *writer;
    enum fore_status status =
        edition->descriptor < 0 && edition->copy_version == NULL && !spec->exclusive
            ? copy_at_origin(edition, spec, info, error)
            : FORE_UNSUPPORTED;

    if (status != FORE_UNSUPPORTED)
        return status;

    status = fore_writer_open(edition->space, spec, &writer, error);
    if (status == FORE_OK)
        status = fore_writer_pour(writer, edition, 0, edition->info.size_bytes, error);
    if (status == FORE_OK)
        status = fore_writer_commit(writer, info, error);

    fore_writer_close(writer);
    return status;
}
