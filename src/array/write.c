/* Writes to a local array. Caches are not written to: they drop the lines, and read them again. */

#include "array/write.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "array/gpu.h"
#include "array/order.h"
#include "array/service.h"
#include "base/file.h"
#include "base/fork.h"
#include "cache/locks.h"

#define WRITABLE_FILES_MAX 256
#define PARTS_MAX 64
#define PAGE_BYTES 4096

/* A long write is done in steps, between which it can be interrupted. */
#define STEP_BYTES (64 * FORE_MIB)

/* Neighbouring parts of one file, for one system call. */
struct stretch {
    const struct fore_array_file *file;
    uint64_t offset;
    uint64_t end;
    struct iovec parts[PARTS_MAX];
    size_t part_count;
};

static enum fore_status enlist_for(struct fore_array_file *file, struct fore_error *error)
{
    char path[PATH_MAX];
    struct stat status;

    if (!file->is_local)
        return fore_fail(error, FORE_UNSUPPORTED, "only an array on a local disk can be written");

    if (realpath(file->url, path) == NULL || (file->writer = fore_lock_file_open(path)) < 0 ||
        fstat(file->writer, &status) != 0)
        return fore_fail_errno(error, "opening it for writing");

    if (status.st_ino != file->inode)
        return fore_fail(error, FORE_CHANGED, "it was replaced while it was being opened");
    if (!fore_lock_try(file->writer, FORE_LOCK_CLAIM, 0))
        return fore_fail(error, FORE_DENIED,
                         "it is open for writing already, and takes one writer");

    posix_fadvise(file->writer, 0, 0, POSIX_FADV_RANDOM);
    return FORE_OK;
}

enum fore_status fore_writer_enlist(struct fore_array *array, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    if (array->files.count > WRITABLE_FILES_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "an array of more than %d files is read-only",
                         WRITABLE_FILES_MAX);

    for (size_t i = 0; status == FORE_OK && i < array->files.count; i++) {
        struct fore_array_file *file = &array->files.items[i];

        status = fore_array_file_blame(file, enlist_for(file, error), error);
    }

    array->is_writable = status == FORE_OK;
    return status;
}

static enum fore_status check_writable(const struct fore_array *array, struct fore_error *error)
{
    if (array->is_writable)
        return FORE_OK;

    return fore_fail(error, FORE_INVALID, "%s is read-only; open it with mode \"r+\"",
                     array->info.url);
}

/* To write part of a page, the kernel must first read it. Asked for together, those reads overlap.
 */
static void read_edges_ahead(const struct fore_array *array, const struct fore_segment *segments,
                             size_t count)
{
    uint64_t last_page = UINT64_MAX;

    for (size_t i = 0; count > 1 && i < count; i++) {
        const struct fore_array_file *file = fore_array_file_at(&array->files, segments[i].offset);
        uint64_t start = file->offset + (segments[i].offset - file->start);
        uint64_t edges[] = {start, start + segments[i].length};

        for (size_t side = 0; side < FORE_COUNT_OF(edges); side++) {
            if (edges[side] % PAGE_BYTES == 0 || edges[side] / PAGE_BYTES == last_page)
                continue;

            last_page = edges[side] / PAGE_BYTES;
            posix_fadvise(file->writer, (off_t)edges[side], 1, POSIX_FADV_WILLNEED);
        }
    }
}

static enum fore_status write_stretch(struct stretch *stretch, struct fore_error *error)
{
    size_t count = stretch->part_count;

    stretch->part_count = 0;

    if (count == 0 ||
        fore_file_write_parts(stretch->file->writer, stretch->parts, count, stretch->offset) == 0)
        return FORE_OK;

    return fore_array_file_blame(stretch->file, fore_fail_errno(error, "writing to it"), error);
}

static enum fore_status extend(struct fore_array *array, struct stretch *stretch,
                               struct fore_segment rest, struct fore_error *error)
{
    while (rest.length > 0) {
        const struct fore_array_file *file = fore_array_file_at(&array->files, rest.offset);
        uint64_t offset = file->offset + (rest.offset - file->start);
        uint64_t length = fore_min(rest.length, file->start + file->length - rest.offset);

        if (file != stretch->file || offset != stretch->end || stretch->part_count == PARTS_MAX) {
            enum fore_status status = write_stretch(stretch, error);

            if (status != FORE_OK)
                return status;

            stretch->file = file;
            stretch->offset = offset;
        }

        stretch->parts[stretch->part_count++] = (struct iovec){rest.data, length};
        stretch->end = offset + length;
        rest = (struct fore_segment){rest.offset + length, rest.length - length,
                                     (uint8_t *)rest.data + length};
    }
    return FORE_OK;
}

enum fore_status fore_writer_put(struct fore_array *array, const struct fore_segment *segments,
                                 size_t count, struct fore_error *error)
{
    uint64_t line_bytes = array->budget.line_bytes;
    struct stretch stretch = {0};
    enum fore_status status = check_writable(array, error);

    if (status != FORE_OK || line_bytes == 0)
        return status;

    read_edges_ahead(array, segments, count);

    if ((status = fore_changes_begin(&array->changes, error)) != FORE_OK)
        return status;

    for (const struct fore_segment *segment = segments;
         status == FORE_OK && segment < segments + count; segment++) {
        uint64_t first_line = segment->offset / line_bytes;
        uint64_t end_line = fore_divide_up(segment->offset + segment->length, line_bytes);

        fore_changes_note(&array->changes, first_line, end_line - first_line);
        fore_array_count(array, FORE_ARRAY_WRITTEN_BYTES, segment->length);
        status = extend(array, &stretch, *segment, error);
    }

    if (status == FORE_OK)
        status = write_stretch(&stretch, error);

    fore_changes_end(&array->changes);
    return status;
}

/* Caches catch up when they are next used, but a kernel with a view does not ask. */
static enum fore_status tell_view(struct fore_array *array, enum fore_status status,
                                  struct fore_error *error)
{
    struct fore_error later;
    uint64_t seen;

    if (!fore_service_is_open(array))
        return status;

    enum fore_status followed = fore_gpu_follow(array, &seen, status == FORE_OK ? error : &later);

    return status == FORE_OK ? followed : status;
}

enum fore_status fore_array_write(struct fore_array *array, uint64_t first_row, uint64_t row_count,
                                  const void *rows, struct fore_error *error)
{
    uint64_t row_bytes = array->info.row_bytes;
    enum fore_status status = check_writable(array, error);

    if (status == FORE_OK)
        status = fore_array_check_range(array, first_row, row_count, error);

    uint64_t step_rows = fore_divide_up(STEP_BYTES, fore_max(row_bytes, 1));

    for (uint64_t done = 0; status == FORE_OK && done < row_count; done += step_rows) {
        struct fore_segment segment = {(first_row + done) * row_bytes,
                                       fore_min(step_rows, row_count - done) * row_bytes,
                                       (uint8_t *)rows + done * row_bytes};

        status = done > 0 ? fore_check_interrupt(error) : FORE_OK;
        if (status == FORE_OK)
            status = fore_writer_put(array, &segment, 1, error);
    }
    return tell_view(array, status, error);
}

/* The indices are in range, and fit the workspace's misses. */
static enum fore_status scatter_slice(struct fore_array *array, const int64_t *indices,
                                      size_t count, const uint8_t *rows, struct fore_error *error)
{
    struct fore_workspace *workspace = &array->for_callers;
    struct fore_miss *order = workspace->misses;
    uint64_t row_bytes = array->info.row_bytes;
    enum fore_status status = FORE_OK;
    size_t listed = 0;

    for (size_t i = 0; i < count; i++) {
        uint64_t row;

        fore_row_of_index(indices[i], array->info.shape[0], &row);
        order[i] = (struct fore_miss){row, (unsigned)i, 0};
    }

    fore_misses_sort(order, workspace->spare, count);

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        if (i + 1 == count || order[i + 1].row != order[i].row)
            workspace->pieces[listed++] =
                (struct fore_segment){order[i].row * row_bytes, row_bytes,
                                      (uint8_t *)rows + order[i].position * row_bytes};

        if (listed < workspace->piece_capacity && i + 1 < count)
            continue;

        status = fore_writer_put(array, workspace->pieces, listed, error);
        listed = 0;

        if (status == FORE_OK && i + 1 < count)
            status = fore_check_interrupt(error);
    }
    return status;
}

enum fore_status fore_array_scatter(struct fore_array *array, const int64_t *indices, size_t count,
                                    const void *rows, struct fore_error *error)
{
    size_t capacity = array->for_callers.size.miss_count;
    enum fore_status status = check_writable(array, error);
    uint64_t row;

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        if (!fore_row_of_index(indices[i], array->info.shape[0], &row))
            status = fore_array_refuse_index(array, indices[i], error);
    }

    if (status == FORE_OK)
        status = fore_workspace_enter(array, &array->for_callers, error);
    if (status != FORE_OK)
        return status;

    for (size_t first = 0; status == FORE_OK && first < count; first += capacity)
        status = scatter_slice(array, indices + first, fore_min(capacity, count - first),
                               (const uint8_t *)rows + first * array->info.row_bytes, error);

    fore_workspace_leave(&array->for_callers);
    return tell_view(array, status, error);
}

enum fore_status fore_array_flush(struct fore_array *array, struct fore_error *error)
{
    for (size_t i = 0; array->is_writable && i < array->files.count; i++) {
        const struct fore_array_file *file = &array->files.items[i];
        struct stat found;

        if (fdatasync(file->writer) != 0)
            array->flush_failure = errno;

        if ((errno = array->flush_failure) != 0)
            return fore_array_file_blame(file, fore_fail_errno(error, "writes were lost"), error);

        if (fstat(file->writer, &found) == 0 && found.st_nlink == 0)
            return fore_array_file_blame(
                file,
                fore_fail(error, FORE_CHANGED,
                          "it was deleted or replaced, and the writes with it"),
                error);

        /* Reads go past the page cache, so what the writes left there is of no use. */
        posix_fadvise(file->writer, 0, 0, POSIX_FADV_DONTNEED);
    }
    return FORE_OK;
}

/* Also what a link leads to. A file that has taken the name since is not ours to delete. */
static enum fore_status remove_file(const struct fore_array_file *file, struct fore_error *error)
{
    char path[PATH_MAX];
    struct stat found;

    if (realpath(file->url, path) == NULL || stat(path, &found) != 0 || found.st_ino != file->inode)
        return FORE_OK;

    if (unlink(path) != 0 || (unlink(file->url) != 0 && errno != ENOENT))
        return fore_fail_errno(error, "deleting it");
    return FORE_OK;
}

enum fore_status fore_array_remove(struct fore_array *array, struct fore_error *error)
{
    const struct fore_array_file *files = array->files.items;
    enum fore_status status = check_writable(array, error);

    for (size_t i = 0; status == FORE_OK && i < array->files.count; i++) {
        if (files[i].holds_more)
            status = fore_array_file_blame(
                &files[i],
                fore_fail(error, FORE_INVALID, "it holds more than this array, so it stays"),
                error);
    }

    for (size_t i = 0; status == FORE_OK && i < array->files.count; i++)
        status = fore_array_file_blame(&files[i], remove_file(&files[i], error), error);
    return status;
}
