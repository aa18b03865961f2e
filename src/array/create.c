/* Makes the file of a new array. It gets its name only once it is whole and durable. */

#include <fcntl.h>
#include <forefeed/array.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "format/npy.h"
#include "format/safetensors.h"
#include "store/url.h"

#define DEFAULT_TENSOR "array"

struct blueprint {
    const char *type;
    const uint64_t *shape;
    size_t dimension_count;
    const char *tensor;

    struct fore_buffer header;
    uint64_t data_bytes;
};

static enum fore_status measure(struct blueprint *blueprint, uint64_t item_bytes,
                                struct fore_error *error)
{
    blueprint->data_bytes = item_bytes;

    for (size_t i = 0; i < blueprint->dimension_count; i++) {
        if (__builtin_mul_overflow(blueprint->data_bytes, blueprint->shape[i],
                                   &blueprint->data_bytes) ||
            blueprint->data_bytes > FORE_TENSOR_BYTES_MAX)
            return fore_fail(error, FORE_UNSUPPORTED, "it would be larger than 1 PiB");
    }
    return FORE_OK;
}

static enum fore_status draw_npy(struct blueprint *blueprint, struct fore_error *error)
{
    struct fore_buffer *header = &blueprint->header;
    uint64_t nothing = 0;
    struct fore_npy npy;

    if (blueprint->tensor != NULL)
        return fore_fail(error, FORE_INVALID, "only a .safetensors file has named tensors");

    /* Reading an empty one back tells whether the type is good, and how large its items are. */
    fore_npy_write(header, blueprint->type, &nothing, 1);
    enum fore_status status = fore_npy_parse(fore_buffer_view(header), header->length, &npy, error);

    fore_buffer_clear(header);
    fore_npy_write(header, blueprint->type, blueprint->shape, blueprint->dimension_count);
    return status == FORE_OK ? measure(blueprint, npy.item_bytes, error) : status;
}

static enum fore_status draw_safetensors(struct blueprint *blueprint, struct fore_error *error)
{
    struct fore_safetensors_header header = {0};
    struct fore_tensor tensor = {
        .name = blueprint->tensor != NULL ? blueprint->tensor : DEFAULT_TENSOR,
        .dtype = fore_dtype_find(blueprint->type),
        .dimensions = blueprint->dimension_count,
        .shape = blueprint->shape,
    };

    if (tensor.dtype == NULL)
        return fore_fail(error, FORE_UNSUPPORTED, "safetensors has no type %s", blueprint->type);

    enum fore_status status = measure(blueprint, tensor.dtype->bytes, error);

    if (status == FORE_OK) {
        fore_safetensors_add(&header, tensor.name, &tensor, fore_tensor_box(&tensor));
        status = fore_safetensors_finish(&header, error);
    }

    blueprint->header = header.text;
    return status;
}

static enum fore_status fill(const char *path, const struct blueprint *blueprint,
                             struct fore_error *error)
{
    const struct fore_buffer *header = &blueprint->header;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    enum fore_status status = FORE_OK;

    if (descriptor < 0)
        return fore_fail_errno(error, "making the file");

    if (fore_file_write(descriptor, header->data, header->length, 0) != 0 ||
        ftruncate(descriptor, (off_t)(header->length + blueprint->data_bytes)) != 0 ||
        fsync(descriptor) != 0)
        status = fore_fail_errno(error, "giving it %" PRIu64 " bytes", blueprint->data_bytes);

    close(descriptor);
    return status;
}

static enum fore_status build(const char *path, const struct blueprint *blueprint,
                              struct fore_error *error)
{
    char *folder = fore_url_parent(path);
    char *draft = fore_string_format("%s/.forefeed-%ld-%" PRIu64, folder != NULL ? folder : "",
                                     (long)gettid(), fore_wall_ns());
    enum fore_status status = FORE_OK;

    if (folder == NULL || draft == NULL || blueprint->header.failed)
        status = fore_fail_memory(error);
    else if (fore_folder_make(folder, 0777) != 0)
        status = fore_fail_errno(error, "making its folder");
    else
        status = fill(draft, blueprint, error);

    if (status == FORE_OK && renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) != 0 &&
        (errno != EINVAL || link(draft, path) != 0))
        status = fore_fail_errno(error, "naming the file");

    if (draft != NULL)
        unlink(draft);
    if (status == FORE_OK && (fore_folder_sync(folder) != 0 || fore_folder_sync_up(folder) != 0))
        status = fore_fail_errno(error, "making its name durable");

    free(draft);
    free(folder);
    return status;
}

static enum fore_status create_at(const char *path, struct blueprint *blueprint,
                                  struct fore_error *error)
{
    const char *suffix = strrchr(path, '.');
    struct fore_settings settings;
    enum fore_status status = fore_settings_load(&settings, error);

    if (status != FORE_OK)
        return status;
    if (!fore_url_is_local(path, &settings))
        return fore_fail(error, FORE_UNSUPPORTED, "only an array on a local disk can be written");
    if (blueprint->dimension_count == 0 || blueprint->dimension_count > FORE_ARRAY_DIMENSIONS_MAX)
        return fore_fail(error, FORE_INVALID, "an array has 1 to %d dimensions",
                         FORE_ARRAY_DIMENSIONS_MAX);

    status = suffix != NULL && strcmp(suffix, FORE_SAFETENSORS_SUFFIX) == 0
                 ? draw_safetensors(blueprint, error)
                 : draw_npy(blueprint, error);

    return status == FORE_OK ? build(path, blueprint, error) : status;
}

enum fore_status fore_array_create(const char *path, const char *type, const uint64_t *shape,
                                   size_t dimension_count, const char *tensor,
                                   struct fore_error *error)
{
    struct blueprint blueprint = {type, shape, dimension_count, .tensor = tensor};
    char *url;
    enum fore_status status = fore_url_normalize(path, &url, error);

    if (status != FORE_OK)
        return status;

    status = create_at(url, &blueprint, error);
    if (status != FORE_OK)
        fore_error_prefix(error, "creating %s", fore_url_show(url).text);

    fore_buffer_fini(&blueprint.header);
    free(url);
    return status;
}
