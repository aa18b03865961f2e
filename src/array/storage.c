/* Cuts segments into pieces of single files, and reads those of local disks all at once. A file's
 * version is checked after its bytes have come, so that no change can slip in between. */

#include "array/storage.h"

#include <unistd.h>

#include "array/order.h"
#include "cache/direct.h"

/* Bounds the descriptors that are open for one round. */
#define SHARES_MAX 64

struct round {
    struct fore_array *array;
    struct fore_workspace *workspace;
    struct fore_storage_share shares[SHARES_MAX];
    size_t share_count;
    size_t piece_count;
};

static enum fore_status open_share(struct fore_storage_share *share, struct fore_error *error)
{
    struct fore_array_file *file = share->file;
    uint32_t alignment;
    struct stat status;

    if ((share->descriptor = file->descriptor) >= 0)
        return FORE_OK;

    share->descriptor = fore_scatter_open_file(file->url, &alignment);

    if (share->descriptor < 0 || fstat(share->descriptor, &status) != 0)
        return fore_fail_errno(error, "opening it");

    if (status.st_ino != file->inode) {
        close(share->descriptor);
        share->descriptor = -1;
        return fore_fail(error, FORE_CHANGED, "it has been replaced since it was opened");
    }

    file->alignment = alignment;
    return FORE_OK;
}

static void close_share(struct fore_storage_share *share)
{
    if (share->descriptor >= 0 && share->descriptor != share->file->descriptor)
        fore_descriptor_keep(&share->file->descriptor, share->descriptor);
}

enum fore_status fore_storage_attach(struct fore_array_file *file, struct fore_error *error)
{
    struct fore_storage_share share = {.file = file, .descriptor = -1};
    enum fore_status status = open_share(&share, error);

    close_share(&share);
    return fore_array_file_blame(file, status, error);
}

static size_t plan_reads(const struct round *round, const struct fore_storage_share *share,
                         struct fore_scatter_read *reads)
{
    const struct fore_segment *pieces = round->workspace->pieces + share->first;
    uint64_t span_bytes = fore_scatter_span_bytes(round->workspace->scatter);
    uint32_t alignment = share->file->alignment;
    uint64_t total_bytes = 0;
    size_t count = 0;

    for (size_t done = 0; done < share->count; count++) {
        size_t taken =
            fore_segments_merge(pieces + done, share->count - done, round->array->merge_gap_bytes,
                                pieces[done].offset + span_bytes);

        reads[count] = (struct fore_scatter_read){
            pieces + done, (uint32_t)taken, share->descriptor, .alignment = alignment,
            .may_land_in_place = fore_workspace_has(round->workspace, pieces[done].data)};
        total_bytes += fore_scatter_read_bytes(&reads[count]);
        done += taken;
    }

    fore_array_count(round->array, FORE_ARRAY_READS, count);
    fore_array_count(round->array, FORE_ARRAY_READ_BYTES, total_bytes);
    return count;
}

static enum fore_status run_reads(struct round *round, size_t count, struct fore_error *error)
{
    struct fore_workspace *workspace = round->workspace;
    const struct fore_scatter_read *failed = NULL;
    enum fore_status status =
        fore_scatter_run(workspace->scatter, workspace->reads, count, &failed, error);

    for (size_t i = 0; i < round->share_count; i++) {
        const struct fore_storage_share *share = &round->shares[i];

        if (failed != NULL && failed->descriptor == share->descriptor)
            return fore_array_file_blame(share->file, status, error);

        if (status == FORE_OK && (status = fore_changes_check(&round->array->changes, share->file,
                                                              share->descriptor, error)) != FORE_OK)
            return fore_array_file_blame(share->file, status, error);
    }
    return status;
}

static enum fore_status read_local(struct round *round, struct fore_error *error)
{
    enum fore_status status = FORE_OK;
    size_t read_count = 0;

    for (size_t i = 0; status == FORE_OK && i < round->share_count; i++) {
        struct fore_storage_share *share = &round->shares[i];

        status = fore_array_file_blame(share->file, open_share(share, error), error);
        if (status == FORE_OK)
            read_count += plan_reads(round, share, round->workspace->reads + read_count);
    }

    if (status == FORE_OK)
        status = run_reads(round, read_count, error);

    for (size_t i = 0; i < round->share_count; i++)
        close_share(&round->shares[i]);
    return status;
}

static enum fore_status finish_round(struct round *round, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    if (round->share_count > 0)
        status = round->shares[0].file->is_local
                     ? read_local(round, error)
                     : fore_remote_read(round->array, round->workspace, round->shares,
                                        round->share_count, error);

    round->share_count = 0;
    round->piece_count = 0;
    return status;
}

static bool has_room(const struct round *round, const struct fore_array_file *file)
{
    if (round->share_count == 0)
        return true;

    const struct fore_array_file *last = round->shares[round->share_count - 1].file;

    return round->piece_count < round->workspace->piece_capacity &&
           (file == last || (round->share_count < SHARES_MAX && file->is_local == last->is_local));
}

/* Takes as much of the segment's start as makes one piece. */
static void cut_piece(struct round *round, struct fore_array_file *file, struct fore_segment *rest)
{
    uint64_t offset = file->offset + (rest->offset - file->start);
    uint64_t most_bytes = file->is_local ? fore_scatter_span_bytes(round->workspace->scatter)
                                         : fore_remote_piece_bytes(offset);
    uint64_t length =
        fore_min(fore_min(rest->length, most_bytes), file->start + file->length - rest->offset);

    if (round->share_count == 0 || round->shares[round->share_count - 1].file != file)
        round->shares[round->share_count++] =
            (struct fore_storage_share){file, round->piece_count, 0, -1};

    round->shares[round->share_count - 1].count++;
    round->workspace->pieces[round->piece_count++] =
        (struct fore_segment){offset, length, rest->data};

    *rest = (struct fore_segment){rest->offset + length, rest->length - length,
                                  (uint8_t *)rest->data + length};
}

enum fore_status fore_storage_read(struct fore_array *array, struct fore_workspace *workspace,
                                   const struct fore_segment *segments, size_t count,
                                   struct fore_error *error)
{
    struct round round = {.array = array, .workspace = workspace};
    struct fore_array_file *file = array->files.items;

    for (size_t i = 0; i < count; i++) {
        for (struct fore_segment rest = segments[i]; rest.length > 0;) {
            if (rest.offset >= file->start + file->length)
                file = fore_array_file_at(&array->files, rest.offset);

            enum fore_status status =
                has_room(&round, file) ? FORE_OK : finish_round(&round, error);

            if (status != FORE_OK)
                return status;
            cut_piece(&round, file, &rest);
        }
    }
    return finish_round(&round, error);
}
