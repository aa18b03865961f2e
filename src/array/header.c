/* Reads a file's header. A local one is read directly, since its writer may be changing its rows,
 * and a store would refuse that. */

#include "array/header.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "format/npy.h"
#include "format/safetensors.h"
#include "store/blocking.h"

#define FIRST_READ_BYTES (16 * FORE_KIB)
#define NAMES_SHOWN 5

struct reading {
    struct fore_array_file *file;
    const struct fore_array_options *options;
    struct fore_stores *stores;
    int descriptor;
    struct fore_buffer head;
    struct fore_array_form *form;
};

static enum fore_status open_local(struct reading *reading, struct fore_error *error)
{
    struct fore_array_file *file = reading->file;
    struct stat status;

    /* Without O_NONBLOCK, opening a named pipe would wait for ever. */
    reading->descriptor = open(file->url, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (reading->descriptor < 0 || fstat(reading->descriptor, &status) != 0)
        return fore_fail_errno(error, "opening it");
    if (!S_ISREG(status.st_mode))
        return fore_fail(
            error, FORE_INVALID,
            "it is not a file; name several files in a list, or as in part-{0..9}.npy");

    posix_fadvise(reading->descriptor, 0, 0, POSIX_FADV_RANDOM);
    file->info = fore_object_info_of_file(&status);
    file->device = status.st_dev;
    file->inode = status.st_ino;
    file->version = fore_array_file_version(&status);
    return FORE_OK;
}

static enum fore_status read_up_to(struct reading *reading, uint64_t end, struct fore_error *error)
{
    const struct fore_array_file *file = reading->file;
    uint64_t offset = reading->head.length;

    if (!file->is_local)
        return fore_store_read_up_to(reading->stores, file->url, &file->info, &reading->head, end,
                                     error);
    if (end <= offset)
        return FORE_OK;

    void *rest = fore_buffer_extend(&reading->head, end - offset);

    if (rest == NULL)
        return fore_fail_memory(error);

    ssize_t result = fore_file_read(reading->descriptor, rest, end - offset, offset);

    if (result < 0)
        return fore_fail_errno(error, "reading it");
    return (uint64_t)result == end - offset
               ? FORE_OK
               : fore_fail(error, FORE_CHANGED, "it is being rewritten");
}

static enum fore_status take_shape(struct fore_array_form *form, const uint64_t *shape,
                                   size_t dimension_count, struct fore_error *error)
{
    if (dimension_count == 0)
        return fore_fail(error, FORE_UNSUPPORTED, "it is a single value, and has no rows");
    if (dimension_count > FORE_ARRAY_DIMENSIONS_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "it has more than %d dimensions",
                         FORE_ARRAY_DIMENSIONS_MAX);

    memcpy(form->shape, shape, dimension_count * sizeof *shape);
    form->dimension_count = dimension_count;
    form->row_bytes = form->item_bytes;

    for (size_t i = 1; i < dimension_count; i++) {
        if (__builtin_mul_overflow(form->row_bytes, shape[i], &form->row_bytes) ||
            form->row_bytes > INT64_MAX)
            return fore_fail(error, FORE_UNSUPPORTED, "its rows are too large");
    }
    return FORE_OK;
}

static enum fore_status read_npy(struct reading *reading, struct fore_error *error)
{
    struct fore_array_form *form = reading->form;
    struct fore_npy npy = {0};
    size_t long_sides = 0;

    enum fore_status status = fore_npy_parse(fore_buffer_view(&reading->head),
                                             reading->file->info.size_bytes, &npy, error);
    if (status == FORE_UNSUPPORTED && npy.kind != 'O' && npy.header_bytes <= reading->head.length)
        fore_error_append(
            error, "; unless it is in Fortran order, give its dtype and shape, and offset=%zu",
            npy.header_bytes);
    if (status != FORE_OK)
        return status;

    for (size_t i = 0; i < npy.dimension_count; i++)
        long_sides += npy.shape[i] > 1;

    if (npy.fortran_order && long_sides > 1 && npy.item_count > 0)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "it is in Fortran order, so each row is spread over the whole file; save "
                         "numpy.ascontiguousarray of it");

    snprintf(form->type, sizeof form->type, "%.*s", FORE_VIEW_ARGUMENTS(npy.type));
    form->item_bytes = npy.item_bytes;
    reading->file->offset = npy.header_bytes;
    return take_shape(form, npy.shape, npy.dimension_count, error);
}

static enum fore_status find_tensor(const struct fore_contents *contents, const char *name,
                                    const struct fore_tensor **tensor, struct fore_error *error)
{
    size_t count = fore_contents_tensor_count(contents);

    for (size_t i = 0; i < count; i++) {
        *tensor = fore_contents_tensor(contents, i);

        if (name != NULL ? strcmp((*tensor)->name, name) == 0 : count == 1)
            return FORE_OK;
    }

    if (name != NULL)
        fore_error_format(error, "it has no tensor \"%s\", but %zu others", name, count);
    else
        fore_error_format(error, "say which tensor is meant: it has %zu", count);

    for (size_t i = 0; i < fore_min(count, NAMES_SHOWN); i++)
        fore_error_append(error, "%s\"%s\"", i == 0 ? ": " : ", ",
                          fore_contents_tensor(contents, i)->name);
    if (count > NAMES_SHOWN)
        fore_error_append(error, ", ...");

    return name != NULL ? FORE_NOT_FOUND : FORE_INVALID;
}

static enum fore_status read_safetensors(struct reading *reading, struct fore_error *error)
{
    struct fore_array_form *form = reading->form;
    uint64_t size_bytes = reading->file->info.size_bytes;
    struct fore_contents contents = {0};
    const struct fore_tensor *tensor = NULL;
    uint64_t header_bytes = 0;

    enum fore_status status = fore_safetensors_measure(fore_buffer_view(&reading->head), size_bytes,
                                                       &header_bytes, error);
    if (status == FORE_OK)
        status = read_up_to(reading, header_bytes, error);
    if (status == FORE_OK)
        status = fore_safetensors_parse(fore_buffer_view(&reading->head), "the file", size_bytes,
                                        &contents, error);
    if (status == FORE_OK)
        status = fore_contents_finish(&contents, true, error);
    if (status == FORE_OK)
        status = find_tensor(&contents, reading->options->tensor, &tensor, error);

    if (status == FORE_OK) {
        snprintf(form->type, sizeof form->type, "%s", tensor->dtype->name);
        form->item_bytes = tensor->dtype->bytes;
        reading->file->holds_more = fore_contents_tensor_count(&contents) > 1;
        reading->file->offset = tensor->piece_count > 0
                                    ? fore_contents_piece(&contents, tensor->first_piece)->offset
                                    : 0;
        status = take_shape(form, tensor->shape, tensor->dimensions, error);
    }

    fore_contents_fini(&contents);
    return status;
}

static enum fore_status read_raw(struct reading *reading, struct fore_error *error)
{
    const struct fore_array_options *options = reading->options;
    uint64_t size_bytes = reading->file->info.size_bytes;

    if (options->raw_offset_bytes > size_bytes)
        return fore_fail(error, FORE_INVALID,
                         "it has only %" PRIu64 " bytes, fewer than the offset", size_bytes);

    uint64_t held_bytes = size_bytes - options->raw_offset_bytes;

    if (options->raw_row_count == 0 && held_bytes % options->raw_row_bytes != 0)
        return fore_fail(error, FORE_CORRUPT,
                         "its %" PRIu64 " bytes are not whole rows of %" PRIu64
                         ": it is cut short, or the type or shape is wrong",
                         held_bytes, options->raw_row_bytes);

    reading->file->offset = options->raw_offset_bytes;
    reading->file->holds_more = options->raw_offset_bytes > 0;
    *reading->form = (struct fore_array_form){
        .dimension_count = 1,
        .shape = {held_bytes / options->raw_row_bytes},
        .item_bytes = fore_max(options->raw_item_bytes, 1),
        .row_bytes = options->raw_row_bytes,
    };

    if (options->raw_row_count != 0)
        reading->form->shape[0] = fore_min(reading->form->shape[0], options->raw_row_count);
    return FORE_OK;
}

static bool looks_like_safetensors(const struct reading *reading)
{
    const struct fore_buffer *head = &reading->head;
    const char *suffix = strrchr(reading->file->url, '.');
    uint64_t header_bytes;
    struct fore_error ignored;

    if (suffix != NULL && strcmp(suffix, FORE_SAFETENSORS_SUFFIX) == 0)
        return true;

    return head->length > 9 && memcmp(head->data + 8, "{\"", 2) == 0 &&
           fore_safetensors_measure(fore_buffer_view(head), reading->file->info.size_bytes,
                                    &header_bytes, &ignored) == FORE_OK;
}

static enum fore_status read_any(struct reading *reading, struct fore_error *error)
{
    const struct fore_array_options *options = reading->options;
    bool is_raw = options->raw_row_bytes != 0;

    if (is_raw && options->raw_offset_bytes != 0)
        return read_raw(reading, error);

    if (fore_npy_has_magic(fore_buffer_view(&reading->head)))
        return options->tensor == NULL
                   ? read_npy(reading, error)
                   : fore_fail(error, FORE_INVALID, "it is a .npy file, and has no named tensors");

    if (options->tensor != NULL || looks_like_safetensors(reading))
        return read_safetensors(reading, error);
    if (is_raw)
        return read_raw(reading, error);

    /* This has the words for a zip file. */
    enum fore_status status = read_npy(reading, error);

    fore_error_append(error, ", nor safetensors; a file with no header needs dtype and shape");
    return status;
}

enum fore_status fore_array_header_read(struct fore_array_file *file,
                                        const struct fore_array_options *options,
                                        struct fore_stores *stores, struct fore_array_form *form,
                                        struct fore_error *error)
{
    struct reading reading = {file, options, stores, .descriptor = -1, .form = form};
    enum fore_status status = file->is_local
                                  ? open_local(&reading, error)
                                  : fore_store_stat(stores, file->url, &file->info, error);

    if (status == FORE_OK)
        status = read_up_to(&reading, fore_min(file->info.size_bytes, FIRST_READ_BYTES), error);
    if (status == FORE_OK)
        status = read_any(&reading, error);

    if (status == FORE_OK) {
        file->length = form->shape[0] * form->row_bytes;
        file->holds_more |= file->length > 0 && file->offset + file->length < file->info.size_bytes;
    }

    if (reading.descriptor >= 0)
        close(reading.descriptor);

    fore_buffer_fini(&reading.head);
    return status;
}
