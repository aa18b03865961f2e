/* Chosen pieces keep the order that they have at the origin, which keeps them aligned and makes
 * their reads merge. */

#include "sites/packing.h"

#include <stdlib.h>

#include "base/hash.h"
#include "format/checkpoint_manifest.h"
#include "format/safetensors.h"
#include "sites/pruning.h"

/* A chosen piece, with the number that its tensor has in the copy. */
struct pick {
    const struct fore_piece *piece;
    size_t tensor;
};

void fore_packing_fini(struct fore_packing *packing)
{
    for (size_t i = 0; i < fore_packing_count(packing); i++) {
        fore_buffer_fini(&fore_packing_file(packing, i)->header);
        fore_buffer_fini(&fore_packing_file(packing, i)->stretches);
    }

    fore_buffer_fini(&packing->files);
    fore_contents_fini(&packing->contents);
    *packing = (struct fore_packing){0};
}

static enum fore_status pick_pieces(struct fore_packing *packing,
                                    const struct fore_contents *source,
                                    const struct fore_choice *choice, struct fore_buffer *picks,
                                    struct fore_error *error)
{
    for (size_t number = 0; number < fore_contents_tensor_count(source); number++) {
        const struct fore_tensor *tensor = fore_contents_tensor(source, number);
        const struct fore_piece *pieces = fore_contents_piece(source, tensor->first_piece);
        struct pick pick;

        if (!fore_choice_takes(choice, tensor->name,
                               fore_contents_file(source, pieces->file)->role))
            continue;

        enum fore_status status =
            fore_contents_add_tensor(&packing->contents, *tensor, &pick.tensor, error);

        if (status != FORE_OK)
            return status;

        for (pick.piece = pieces; pick.piece < pieces + tensor->piece_count; pick.piece++)
            fore_buffer_append(picks, &pick, sizeof pick);
    }
    return picks->failed ? fore_fail_memory(error) : FORE_OK;
}

static int compare_picks(const void *left, const void *right, void *contents)
{
    const struct pick *a = left;
    const struct pick *b = right;

    if (a->piece->file != b->piece->file)
        return fore_compare(a->piece->file, b->piece->file);
    if (a->piece->offset != b->piece->offset)
        return fore_compare(a->piece->offset, b->piece->offset);
    if (a->piece->size_bytes != b->piece->size_bytes)
        return fore_compare(a->piece->size_bytes, b->piece->size_bytes);

    /* Tensors have other numbers in a plan than in the manifest. */
    return strcmp(fore_contents_tensor(contents, a->tensor)->name,
                  fore_contents_tensor(contents, b->tensor)->name);
}

static bool is_tied_to_last(const struct pick *picks, size_t number)
{
    const struct fore_piece *piece = picks[number].piece;

    return number > 0 && piece->size_bytes > 0 &&
           piece->offset == picks[number - 1].piece->offset &&
           piece->size_bytes == picks[number - 1].piece->size_bytes;
}

static enum fore_status write_header(const struct fore_packing *packing, const struct pick *picks,
                                     size_t count, struct fore_buffer *text,
                                     struct fore_error *error)
{
    struct fore_safetensors_header header = {0};

    for (size_t i = 0; i < count; i++) {
        if (!is_tied_to_last(picks, i))
            fore_safetensors_add_piece(&header,
                                       fore_contents_tensor(&packing->contents, picks[i].tensor),
                                       picks[i].piece->box);
    }

    enum fore_status status = fore_safetensors_finish(&header, error);

    *text = header.text;
    return status;
}

static void add_stretches(struct fore_packed_file *file, const struct fore_piece *piece,
                          const char *tensor)
{
    for (uint64_t done = 0; done < piece->size_bytes; done += FORE_STRETCH_BYTES) {
        struct fore_stretch stretch = {file->size_bytes + done, piece->offset + done,
                                       fore_min(FORE_STRETCH_BYTES, piece->size_bytes - done),
                                       piece->checksums[done / FORE_STRETCH_BYTES], tensor};

        fore_buffer_append(&file->stretches, &stretch, sizeof stretch);
    }
    file->size_bytes += piece->size_bytes;
}

/* The picks are those of one file. */
static enum fore_status add_file(struct fore_packing *packing, const struct fore_contents *source,
                                 const struct pick *picks, size_t count, struct fore_error *error)
{
    struct fore_packed_file *file = fore_buffer_extend(&packing->files, sizeof *file);

    if (file == NULL)
        return fore_fail_memory(error);

    *file = (struct fore_packed_file){.source = fore_contents_file(source, picks->piece->file)};

    if (!fore_name_is_ours(file->source->name) || strchr(file->source->name, '/') != NULL)
        return fore_fail(error, FORE_CORRUPT, "no save would name a file %s", file->source->name);

    enum fore_status status = write_header(packing, picks, count, &file->header, error);

    file->size_bytes = file->header.length;

    for (size_t i = 0; status == FORE_OK && i < count; i++) {
        struct fore_piece piece = *picks[i].piece;

        if (!is_tied_to_last(picks, i))
            add_stretches(file, &piece, fore_contents_tensor(source, piece.tensor)->name);

        piece.tensor = picks[i].tensor;
        piece.file = fore_packing_count(packing) - 1;
        piece.offset = file->size_bytes - piece.size_bytes;
        status = fore_contents_add_piece(&packing->contents, piece, error);
    }

    if (status != FORE_OK || file->stretches.failed)
        return file->stretches.failed ? fore_fail_memory(error) : status;

    packing->size_bytes += file->size_bytes;
    return fore_contents_add_file(
        &packing->contents,
        (struct fore_tensor_file){file->source->name, file->source->role, file->size_bytes,
                                  file->header.length,
                                  fore_hash(file->header.data, file->header.length)},
        error);
}

enum fore_status fore_packing_make(struct fore_packing *packing, const struct fore_contents *source,
                                   const struct fore_choice *choice, struct fore_error *error)
{
    struct fore_buffer list = {0};
    enum fore_status status = pick_pieces(packing, source, choice, &list, error);
    struct pick *picks = FORE_ITEMS(list, struct pick);
    size_t count = FORE_ITEM_COUNT(list, struct pick);

    if (count > 0)
        qsort_r(picks, count, sizeof *picks, compare_picks, &packing->contents);

    for (size_t first = 0, end = 0; status == FORE_OK && first < count; first = end) {
        while (end < count && picks[end].piece->file == picks[first].piece->file)
            end++;
        status = add_file(packing, source, picks + first, end - first, error);
    }

    fore_buffer_fini(&list);
    return status;
}

static size_t find(const struct fore_packed_file *file, uint64_t offset, bool is_in_source)
{
    const struct fore_stretch *stretches = FORE_ITEMS(file->stretches, struct fore_stretch);
    size_t low = 0;

    for (size_t high = FORE_ITEM_COUNT(file->stretches, struct fore_stretch); low < high;) {
        size_t middle = low + (high - low) / 2;
        uint64_t start = is_in_source ? stretches[middle].source_offset : stretches[middle].offset;

        if (start + stretches[middle].length > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

size_t fore_packed_file_find(const struct fore_packed_file *file, uint64_t offset)
{
    return find(file, offset, false);
}

size_t fore_packed_file_find_source(const struct fore_packed_file *file, uint64_t offset)
{
    return find(file, offset, true);
}

enum fore_status fore_stretches_check(const struct fore_stretch *stretches, size_t count,
                                      const uint8_t *bytes, uint64_t offset,
                                      struct fore_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const struct fore_stretch *stretch = &stretches[i];

        if (fore_hash(bytes + (stretch->offset - offset), stretch->length) != stretch->checksum)
            return fore_fail(error, FORE_CORRUPT, "tensor %s is damaged: the checksum is wrong",
                             stretch->tensor);
    }
    return FORE_OK;
}

enum fore_status fore_packing_write_manifest(struct fore_packing *packing,
                                             const struct fore_contents *source,
                                             struct fore_buffer *text, struct fore_error *error)
{
    struct fore_contents *contents = &packing->contents;
    enum fore_status status = fore_contents_finish(contents, true, error);

    contents->step = source->step;
    contents->world_size = source->world_size;

    if (status == FORE_OK && !fore_notes_prune(contents, source))
        status = fore_fail_memory(error);
    return status == FORE_OK ? fore_checkpoint_manifest_write(contents, text, error) : status;
}
