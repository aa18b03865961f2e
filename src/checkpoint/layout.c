/* Packs a snapshot's entries into files by who will read them. Within a file, wide types come
 * first, which keeps every tensor aligned, and then small tensors before large ones. */

#include "checkpoint/snapshot.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/pages.h"
#include "base/units.h"
#include "cache/shipment.h"
#include "format/safetensors.h"

/* A file is closed at either limit. One tensor is never split. */
#define FILE_BYTES (1 * FORE_GIB)
#define FILE_TENSORS 100000

#define SMALL_BYTES (64 * FORE_KIB)
#define HUGE_PAGE_BYTES (2 * FORE_MIB)

/* Room for a state that grows a little with each save. It costs nothing until it is touched. */
#define SPARE_SHARE 32

struct placing {
    const struct fore_entry *entry;
    size_t number;
    uint64_t size_bytes;
};

struct layout {
    struct fore_snapshot *snapshot;
    uint64_t rank;
    struct placing *placings;  /* in the order of the files */
    struct fore_piece *pieces; /* by entry */
    struct fore_buffer headers;
};

static uint64_t group_of(const struct placing *placing)
{
    return (uint64_t)placing->entry->role * FORE_AUDIENCE_COUNT + placing->entry->audience;
}

static int compare_placings(const void *left, const void *right)
{
    const struct placing *a = left;
    const struct placing *b = right;
    size_t a_width = a->entry->tensor.dtype->bytes;
    size_t b_width = b->entry->tensor.dtype->bytes;

    if (group_of(a) != group_of(b))
        return fore_compare(group_of(a), group_of(b));
    if (a_width != b_width)
        return fore_compare(b_width, a_width);
    if ((a->size_bytes > SMALL_BYTES) != (b->size_bytes > SMALL_BYTES))
        return fore_compare(a->size_bytes, b->size_bytes);
    return fore_compare(a->number, b->number);
}

static enum fore_status add_file(struct layout *layout, const struct placing *placings,
                                 size_t count, uint64_t number, struct fore_error *error)
{
    struct fore_snapshot *snapshot = layout->snapshot;
    const struct fore_entry *first = placings[0].entry;
    struct fore_name name = fore_data_name(first->role, first->audience, layout->rank, number);
    struct fore_safetensors_header header = {0};

    for (size_t i = 0; i < count; i++)
        fore_safetensors_add_piece(&header, &placings[i].entry->tensor, placings[i].entry->box);

    enum fore_status status = fore_safetensors_finish(&header, error);
    struct fore_view text = fore_buffer_view(&header.text);
    struct fore_tensor_file file = {name.text, first->role, text.length, text.length,
                                    fore_hash(text.data, text.length)};

    for (size_t i = 0; i < count; i++) {
        layout->pieces[placings[i].number].file = fore_contents_file_count(&snapshot->contents);
        layout->pieces[placings[i].number].offset = file.size_bytes;
        file.size_bytes += placings[i].size_bytes;
    }

    fore_buffer_append(&layout->headers, text.data, text.length);
    fore_buffer_append(&snapshot->file_places, &snapshot->used_bytes, sizeof(uint64_t));
    snapshot->used_bytes += fore_round_up(file.size_bytes, FORE_CARGO_ALIGNMENT);
    fore_buffer_fini(&header.text);

    if (layout->headers.failed || snapshot->file_places.failed)
        return fore_fail_memory(error);
    return status == FORE_OK ? fore_contents_add_file(&snapshot->contents, file, error) : status;
}

static enum fore_status add_files(struct layout *layout, size_t count, struct fore_error *error)
{
    const struct placing *placings = layout->placings;
    enum fore_status status = FORE_OK;
    uint64_t number = 0;

    for (size_t first = 0, end; status == FORE_OK && first < count; first = end) {
        uint64_t group = group_of(&placings[first]);
        uint64_t bytes = placings[first].size_bytes;

        for (end = first + 1; end < count && group_of(&placings[end]) == group; end++) {
            bytes += placings[end].size_bytes;
            if (bytes > FILE_BYTES || end - first == FILE_TENSORS)
                break;
        }

        number = first > 0 && group_of(&placings[first - 1]) == group ? number + 1 : 0;
        status = add_file(layout, &placings[first], end - first, number, error);
    }
    return status;
}

static enum fore_status add_pieces(struct layout *layout, const struct fore_entry *entries,
                                   size_t count, struct fore_error *error)
{
    struct fore_snapshot *snapshot = layout->snapshot;
    const uint64_t *file_places = FORE_ITEMS(snapshot->file_places, uint64_t);
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        const struct fore_piece *source = &layout->pieces[entries[i].source];
        struct fore_piece *piece = &layout->pieces[i];
        size_t stretches = fore_divide_up(piece->size_bytes, FORE_STRETCH_BYTES);

        if (source->size_bytes != piece->size_bytes)
            return fore_fail(error, FORE_INVALID, "%s is tied to a tensor of another size",
                             entries[i].tensor.name);

        piece->file = source->file;
        piece->offset = source->offset;
        piece->checksums =
            fore_region_take(&snapshot->contents.region, stretches * sizeof(uint64_t));

        struct fore_place place = {file_places[piece->file] + piece->offset, piece->size_bytes};

        fore_buffer_append(&snapshot->entry_places, &place, sizeof place);
        status = piece->checksums == NULL || snapshot->entry_places.failed
                     ? fore_fail_memory(error)
                     : fore_contents_add_piece(&snapshot->contents, *piece, error);
    }
    return status == FORE_OK ? fore_contents_finish(&snapshot->contents, false, error) : status;
}

static void release_memory(struct fore_snapshot *snapshot)
{
    if (snapshot->memory != NULL)
        fore_pages_unmap(snapshot->memory, snapshot->capacity_bytes);

    snapshot->memory = NULL;
    snapshot->capacity_bytes = 0;
}

static enum fore_status reserve_memory(struct fore_snapshot *snapshot, struct fore_error *error)
{
    uint64_t used_bytes = snapshot->used_bytes;
    uint64_t bytes = fore_round_up(used_bytes + used_bytes / SPARE_SHARE + 1, HUGE_PAGE_BYTES);

    if (used_bytes < snapshot->capacity_bytes)
        return FORE_OK;
    if (snapshot->pinned)
        return fore_fail(error, FORE_EXISTS, "the snapshot has outgrown its pinned memory");

    release_memory(snapshot);

    /* After a fork for data workers, other memory would have every page copied at each save. */
    void *memory = fore_pages_map(bytes);

    if (memory == NULL)
        return fore_fail_errno(error, "reserving %s for a snapshot", fore_size_format(bytes).text);

    snapshot->memory = memory;
    snapshot->capacity_bytes = bytes;
    return FORE_OK;
}

static void write_headers(const struct layout *layout)
{
    const struct fore_snapshot *snapshot = layout->snapshot;
    const uint8_t *header = layout->headers.data;

    for (size_t i = 0; header != NULL && i < fore_contents_file_count(&snapshot->contents); i++) {
        size_t length = fore_contents_file(&snapshot->contents, i)->header_bytes;

        memcpy(snapshot->memory + FORE_ITEMS(snapshot->file_places, uint64_t)[i], header, length);
        header += length;
    }
}

static enum fore_status lay_out(struct layout *layout, const struct fore_entry *entries,
                                size_t count, struct fore_error *error)
{
    size_t placed = 0;

    for (size_t i = 0; i < count; i++) {
        const struct fore_entry *entry = &entries[i];
        struct fore_piece *piece = &layout->pieces[i];
        enum fore_status status = fore_contents_add_tensor(&layout->snapshot->contents,
                                                           entry->tensor, &piece->tensor, error);

        if (status == FORE_OK &&
            (entry->source > i || !fore_box_is_within(&entry->tensor, entry->box)))
            status = fore_fail(error, FORE_INVALID, "its shard lies outside its shape");
        if (status != FORE_OK)
            return fore_error_wrap(error, status, "tensor %s", entry->tensor.name);

        piece->box = entry->box;
        piece->size_bytes = fore_box_bytes(&entry->tensor, entry->box);

        if (entry->source == i)
            layout->placings[placed++] = (struct placing){entry, i, piece->size_bytes};
    }

    qsort(layout->placings, placed, sizeof *layout->placings, compare_placings);

    enum fore_status status = add_files(layout, placed, error);

    if (status == FORE_OK)
        status = add_pieces(layout, entries, count, error);
    if (status == FORE_OK)
        status = reserve_memory(layout->snapshot, error);
    if (status == FORE_OK)
        write_headers(layout);
    return status;
}

static void forget_layout(struct fore_snapshot *snapshot)
{
    fore_contents_fini(&snapshot->contents);
    fore_buffer_fini(&snapshot->file_places);
    fore_buffer_fini(&snapshot->entry_places);
    snapshot->used_bytes = 0;
}

enum fore_status fore_snapshot_lay_out(struct fore_snapshot *snapshot,
                                       const struct fore_entry *entries, size_t count,
                                       uint64_t rank, struct fore_error *error)
{
    struct layout layout = {
        .snapshot = snapshot,
        .rank = rank,
        .placings = calloc(count + 1, sizeof *layout.placings),
        .pieces = calloc(count + 1, sizeof *layout.pieces),
    };

    forget_layout(snapshot);

    enum fore_status status = layout.placings != NULL && layout.pieces != NULL
                                  ? lay_out(&layout, entries, count, error)
                                  : fore_fail_memory(error);

    if (status != FORE_OK)
        forget_layout(snapshot);

    fore_buffer_fini(&layout.headers);
    free(layout.placings);
    free(layout.pieces);
    return status;
}

void fore_snapshot_fini(struct fore_snapshot *snapshot)
{
    forget_layout(snapshot);
    release_memory(snapshot);
}
