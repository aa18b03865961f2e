/* Reads and writes safetensors headers. A type that packs two elements in a byte is held as bytes,
 * with a view, as PyTorch holds it. */

#include "format/safetensors.h"

#include <endian.h>
#include <inttypes.h>

#include "format/cursor.h"
#include "format/sealed.h"

#define LENGTH_BYTES 8
#define DATA_ALIGNMENT 64
#define METADATA_KEY "__metadata__"

#define PACKED_DTYPE "F4"
#define PACKED_VIEW "float4_e2m1fn_x2"

static bool starts_with(struct fore_view bytes, const char *text)
{
    return bytes.length >= strlen(text) && memcmp(bytes.data, text, strlen(text)) == 0;
}

enum fore_status fore_safetensors_measure(struct fore_view start, uint64_t file_bytes,
                                          uint64_t *header_bytes, struct fore_error *error)
{
    struct fore_cursor cursor = fore_cursor_of(start);
    uint64_t length = fore_cursor_little_endian(&cursor, LENGTH_BYTES);

    if (starts_with(start, "version https://git-lfs"))
        return fore_fail(error, FORE_CORRUPT, "it is a Git LFS pointer; run git lfs pull");
    if (starts_with(start, "PK\x03\x04"))
        return fore_fail(error, FORE_CORRUPT,
                         "it is a zip file, as torch.save writes, and not safetensors");
    if (cursor.failed || length > FORE_SAFETENSORS_HEADER_BYTES_MAX)
        return fore_fail(error, FORE_CORRUPT, "it is not a safetensors file");
    if (LENGTH_BYTES + length > file_bytes)
        return fore_fail(error, FORE_CORRUPT, "it is cut short inside its header");

    *header_bytes = LENGTH_BYTES + length;
    return FORE_OK;
}

static enum fore_status parse_type(const json_t *entry, struct fore_tensor *tensor, uint64_t *shape,
                                   struct fore_error *error)
{
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    const json_t *sizes = json_object_get(entry, "shape");
    size_t dimensions = json_array_size(sizes);

    if (dtype == NULL || dimensions > FORE_DIMENSIONS_MAX ||
        !fore_json_counts(sizes, shape, dimensions))
        return fore_fail(error, FORE_CORRUPT, "its type or shape is malformed");

    if (strcmp(dtype, PACKED_DTYPE) == 0 && dimensions > 0 && shape[dimensions - 1] % 2 == 0) {
        shape[dimensions - 1] /= 2;
        tensor->view = PACKED_VIEW;
        dtype = "U8";
    }

    tensor->dimensions = dimensions;
    tensor->dtype = fore_dtype_find(dtype);

    return tensor->dtype != NULL
               ? FORE_OK
               : fore_fail(error, FORE_UNSUPPORTED, "its type %s is not supported", dtype);
}

static enum fore_status parse_tensor(const char *name, const json_t *entry,
                                     struct fore_contents *contents, struct fore_error *error)
{
    uint64_t shape[FORE_DIMENSIONS_MAX];
    uint64_t range[2];
    struct fore_tensor tensor = {.name = name, .shape = shape};
    struct fore_piece piece = {.file = fore_contents_file_count(contents) - 1};
    enum fore_status status = parse_type(entry, &tensor, shape, error);

    if (status == FORE_OK && json_object_get(contents->numbers, name) != NULL)
        return fore_fail(error, FORE_INVALID, "another of the files has it too");
    if (status == FORE_OK)
        status = fore_contents_add_tensor(contents, tensor, &piece.tensor, error);
    if (status != FORE_OK)
        return status;

    if (!fore_json_counts(json_object_get(entry, "data_offsets"), range, 2) ||
        range[1] - range[0] != fore_tensor_bytes(&tensor))
        return fore_fail(error, FORE_CORRUPT, "its offsets do not fit its shape");

    piece.box = fore_tensor_box(&tensor);
    piece.offset = fore_contents_file(contents, piece.file)->header_bytes + range[0];
    return fore_contents_add_piece(contents, piece, error);
}

static enum fore_status parse_tensors(json_t *header, struct fore_contents *contents,
                                      struct fore_error *error)
{
    const char *key;
    json_t *entry;

    if (!json_is_object(header))
        return fore_fail(error, FORE_CORRUPT, "it is not a safetensors file");

    json_object_foreach (header, key, entry) {
        enum fore_status status =
            strcmp(key, METADATA_KEY) == 0 ? FORE_OK : parse_tensor(key, entry, contents, error);

        if (status != FORE_OK)
            return fore_error_wrap(error, status, "tensor %s", key);
    }
    return FORE_OK;
}

enum fore_status fore_safetensors_parse(struct fore_view start, const char *name,
                                        uint64_t file_bytes, struct fore_contents *contents,
                                        struct fore_error *error)
{
    struct fore_tensor_file file = {.name = name, .size_bytes = file_bytes};
    enum fore_status status = fore_safetensors_measure(start, fore_min(file_bytes, start.length),
                                                       &file.header_bytes, error);

    if (status == FORE_OK)
        status = fore_contents_add_file(contents, file, error);
    if (status != FORE_OK)
        return status;

    json_t *header = json_loadb((const char *)start.data + LENGTH_BYTES,
                                file.header_bytes - LENGTH_BYTES, JSON_ALLOW_NUL, NULL);

    status = parse_tensors(header, contents, error);
    json_decref(header);
    return status;
}

static void begin(struct fore_buffer *text)
{
    if (text->length == 0) {
        fore_buffer_append_zeros(text, LENGTH_BYTES);
        fore_buffer_print(text, "{\"" METADATA_KEY "\":{\"format\":\"pt\"}");
    }
}

void fore_safetensors_add(struct fore_safetensors_header *header, const char *key,
                          const struct fore_tensor *tensor, struct fore_box box)
{
    struct fore_buffer *text = &header->text;
    uint64_t end = header->data_bytes + fore_box_bytes(tensor, box);
    uint64_t shape[FORE_DIMENSIONS_MAX];
    bool packed =
        tensor->view != NULL && strcmp(tensor->view, PACKED_VIEW) == 0 && tensor->dimensions > 0;

    memcpy(shape, box.extent, tensor->dimensions * sizeof shape[0]);
    if (packed)
        shape[tensor->dimensions - 1] *= 2;

    begin(text);
    fore_buffer_print(text, ",");
    fore_json_append_text(text, key);
    fore_buffer_print(text,
                      ":{\"dtype\":\"%s\",\"shape\":", packed ? PACKED_DTYPE : tensor->dtype->name);
    fore_json_append_counts(text, shape, tensor->dimensions);
    fore_buffer_print(text, ",\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", header->data_bytes,
                      end);

    header->data_bytes = end;
}

void fore_safetensors_add_piece(struct fore_safetensors_header *header,
                                const struct fore_tensor *tensor, struct fore_box box)
{
    bool whole = fore_box_bytes(tensor, box) == fore_tensor_bytes(tensor);
    struct fore_buffer key = {0};

    fore_buffer_print(&key, "%s", tensor->name);

    for (size_t i = 0; !whole && i < tensor->dimensions; i++)
        fore_buffer_print(&key, "%c%" PRIu64 ":%" PRIu64 "%s", i == 0 ? '[' : ',', box.start[i],
                          box.start[i] + box.extent[i], i + 1 == tensor->dimensions ? "]" : "");

    fore_safetensors_add(header, fore_buffer_text(&key), tensor, box);
    header->text.failed |= key.failed;
    fore_buffer_fini(&key);
}

enum fore_status fore_safetensors_finish(struct fore_safetensors_header *header,
                                         struct fore_error *error)
{
    struct fore_buffer *text = &header->text;

    begin(text);
    fore_buffer_print(text, "}%*s", (int)(DATA_ALIGNMENT - 1 - text->length % DATA_ALIGNMENT), "");

    if (text->failed)
        return fore_fail_memory(error);
    if (text->length - LENGTH_BYTES > FORE_SAFETENSORS_HEADER_BYTES_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "a safetensors header would pass 100 MB");

    uint64_t length = htole64(text->length - LENGTH_BYTES);

    memcpy(text->data, &length, LENGTH_BYTES);
    return FORE_OK;
}
