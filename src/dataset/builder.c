/* Writes a dataset's index and manifest. The index is durable before the manifest appears, and the
 * manifest never replaces another. */

#include "dataset/builder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/observer.h"
#include "dataset/dataset.h"
#include "format/families.h"
#include "store/blocking.h"
#include "store/moved.h"

#define FIELDS_SHOWN_MAX 8

static enum fore_status refuse_taken(struct fore_error *error)
{
    return fore_fail(error, FORE_EXISTS,
                     "it already holds a dataset; choose another destination, or remove that one");
}

enum fore_status fore_builder_check_vacant(const struct fore_builder *builder,
                                           struct fore_error *error)
{
    struct fore_object_info info;
    enum fore_status status = fore_store_stat(builder->stores, builder->manifest_url, &info, error);

    if (status == FORE_OK)
        return refuse_taken(error);
    return status == FORE_NOT_FOUND ? FORE_OK : status;
}

/* A new dataset would take the place of the moved one, whose only copy would then be removed. */
static enum fore_status check_not_moved(struct fore_stores *stores, const char *folder,
                                        struct fore_error *error)
{
    enum fore_status status = fore_signpost_follow(stores, folder, NULL, error);

    if (status == FORE_UNSUPPORTED)
        return fore_error_wrap(error, FORE_EXISTS,
                               "its " FORE_SIGNPOST_NAME " says that it has a dataset already");
    return status == FORE_NOT_FOUND ? FORE_OK : status;
}

enum fore_status fore_builder_init(struct fore_builder *builder, struct fore_stores *stores,
                                   const char *folder, bool has_checksums, struct fore_error *error)
{
    *builder = (struct fore_builder){
        .stores = stores,
        .manifest_url = fore_url_join(folder, FORE_MANIFEST_NAME),
        .manifest = {.has_checksums = has_checksums, .index_name = strdup(FORE_INDEX_NAME)},
    };

    if (builder->manifest_url == NULL || builder->manifest.index_name == NULL)
        return fore_fail_memory(error);

    enum fore_status status = fore_builder_check_vacant(builder, error);

    if (status == FORE_OK)
        status = check_not_moved(stores, folder, error);
    if (status != FORE_OK)
        return status;

    char *index_url = fore_url_join(folder, FORE_INDEX_NAME);

    status = index_url != NULL ? fore_upload_open(stores, index_url, &builder->upload, error)
                               : fore_fail_memory(error);
    free(index_url);
    return status;
}

void fore_builder_fini(struct fore_builder *builder)
{
    fore_upload_close(builder->upload);
    fore_index_builder_fini(&builder->index);
    fore_manifest_fini(&builder->manifest);
    fore_buffer_fini(&builder->record);
    fore_buffer_fini(&builder->output);
    fore_buffer_fini(&builder->examples[0]);
    fore_buffer_fini(&builder->examples[1]);
    free(builder->manifest_url);
}

enum fore_status fore_builder_number_field(struct fore_builder *builder, const char *name,
                                           uint32_t *number, struct fore_error *error)
{
    struct fore_texts *fields = &builder->manifest.fields;

    *number = (uint32_t)fore_texts_find(fields, name);

    if (*number == FORE_FIELDS_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "\"%s\" is past the limit of %d different fields",
                         name, FORE_FIELDS_MAX);
    return *number < fields->count ? FORE_OK : fore_texts_add(fields, name, error);
}

static enum fore_status flush(struct fore_builder *builder, struct fore_error *error)
{
    struct fore_buffer *output = &builder->output;

    if (output->failed || builder->record.failed)
        return fore_fail_memory(error);
    if (output->length == 0)
        return FORE_OK;

    enum fore_status status =
        fore_upload_write(builder->upload, output->data, output->length, error);

    builder->manifest.index_bytes += output->length;
    fore_buffer_clear(output);
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, FORE_INDEX_NAME);
}

static void note_example(struct fore_builder *builder, struct fore_view key,
                         const struct fore_extent *extents, size_t count)
{
    bool is_first = builder->index.sample_count == 0;
    bool differs = count != builder->first_field_count;
    struct fore_buffer *example = &builder->examples[!is_first];

    /* Until one differs, each field has been in every sample. */
    for (size_t i = 0; i < count; i++)
        differs |= builder->manifest.field_samples[extents[i].field] != builder->index.sample_count;

    if (is_first)
        builder->first_field_count = count;
    if (!differs || example->length > 0)
        return;

    fore_buffer_print(example, "\"%.*s\" has", FORE_VIEW_ARGUMENTS(key));

    for (size_t i = 0; i < fore_min(count, FIELDS_SHOWN_MAX); i++)
        fore_buffer_print(example, "%s %s", i > 0 ? "," : "",
                          builder->manifest.fields.items[extents[i].field]);
    if (count > FIELDS_SHOWN_MAX)
        fore_buffer_print(example, " and %zu more", count - FIELDS_SHOWN_MAX);
}

void fore_builder_warn_if_uneven(const struct fore_builder *builder, const char *advice)
{
    const struct fore_manifest *manifest = &builder->manifest;
    uint64_t total = builder->index.sample_count;
    uint64_t most = 0;
    const char *name = NULL;

    for (size_t i = 0; i < manifest->fields.count; i++) {
        enum fore_family family = fore_family_of(manifest->fields.items[i]);
        uint64_t samples =
            fore_max(manifest->field_samples[i], fore_family_samples(manifest, family));

        if (samples < total && samples > most) {
            most = samples;
            name = manifest->fields.items[i];
        }
    }

    if (name != NULL)
        fore_warn("the samples do not all have the same fields: %s, but %s. %" PRIu64 " of %" PRIu64
                  " lack \"%s\", and a loader that asks for it fails on them unless "
                  "on_error=\"skip\". %s",
                  fore_buffer_text(&builder->examples[0]), fore_buffer_text(&builder->examples[1]),
                  total - most, total, name, advice);
}

enum fore_status fore_builder_add(struct fore_builder *builder, struct fore_view key,
                                  const struct fore_extent *extents, size_t count,
                                  struct fore_error *error)
{
    note_example(builder, key, extents, count);
    fore_families_note(&builder->manifest, extents, count);

    for (size_t i = 0; i < count; i++)
        builder->manifest.field_samples[extents[i].field]++;

    fore_buffer_clear(&builder->record);
    fore_record_write(&builder->record, key, extents, count, builder->manifest.has_checksums);
    fore_index_builder_add(&builder->index, fore_buffer_view(&builder->record), &builder->output);

    return flush(builder, error);
}

enum fore_status fore_builder_commit(struct fore_builder *builder, struct fore_error *error)
{
    struct fore_manifest *manifest = &builder->manifest;

    if (builder->index.sample_count == 0)
        return fore_fail(error, FORE_INVALID,
                         "there are no samples; a sample is one or more files named KEY.FIELD");

    fore_index_builder_finish(&builder->index, &builder->output);

    enum fore_status status = flush(builder, error);
    if (status != FORE_OK)
        return status;

    struct fore_view directory = fore_buffer_view(&builder->index.directory);

    manifest->page_count = directory.length / FORE_INDEX_ENTRY_BYTES;
    manifest->identity = fore_manifest_identity(manifest, directory);

    if ((status = fore_manifest_write(manifest, &builder->output, error)) != FORE_OK)
        return status;

    /* The index would replace that of a dataset which has appeared since the start. */
    if ((status = fore_builder_check_vacant(builder, error)) != FORE_OK)
        return status;
    if ((status = fore_upload_commit(builder->upload, error)) != FORE_OK)
        return fore_error_wrap(error, status, FORE_INDEX_NAME);

    status = fore_store_put(builder->stores, builder->manifest_url,
                            fore_buffer_view(&builder->output), true, error);

    if (status == FORE_EXISTS)
        return refuse_taken(error);
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, FORE_MANIFEST_NAME);
}
