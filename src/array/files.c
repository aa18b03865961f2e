/* Names an array's files, and joins their rows. */

#include "array/files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "array/header.h"
#include "base/fork.h"
#include "base/parallel.h"
#include "cache/direct.h"
#include "format/braces.h"
#include "store/url.h"

#define FILES_MAX 100000
#define ARRAY_BYTES_MAX (UINT64_C(1) << 62)

struct survey {
    struct fore_array_files *files;
    const struct fore_array_options *options;
    struct fore_stores *stores;
    struct fore_array_form *forms;
};

static enum fore_status add_files(struct fore_array_files *files, const struct fore_texts *names,
                                  const struct fore_settings *settings, struct fore_error *error)
{
    if (names->count == 0 || names->count > FILES_MAX)
        return fore_fail(error, FORE_INVALID, "an array takes 1 to %d files, not %zu", FILES_MAX,
                         names->count);

    if ((files->items = calloc(names->count, sizeof *files->items)) == NULL)
        return fore_fail_memory(error);

    for (; files->count < names->count; files->count++) {
        struct fore_array_file *file = &files->items[files->count];
        enum fore_status status = fore_url_normalize(names->items[files->count], &file->url, error);

        if (status != FORE_OK)
            return status;

        file->descriptor = -1;
        file->writer = -1;
        file->is_local = fore_url_is_in_place(file->url, settings);
        files->remote_count += !file->is_local;
    }
    return FORE_OK;
}

enum fore_status fore_array_files_name(struct fore_array_files *files, const char *const *urls,
                                       size_t url_count, const struct fore_settings *settings,
                                       struct fore_error *error)
{
    struct fore_texts names = {0};
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < url_count; i++)
        status = access(urls[i], F_OK) == 0 ? fore_texts_add(&names, urls[i], error)
                                            : fore_braces_expand(urls[i], &names, error);

    if (status == FORE_OK)
        status = add_files(files, &names, settings, error);

    fore_texts_fini(&names);
    return status;
}

static enum fore_status survey_one(void *context, size_t number, struct fore_error *error)
{
    struct survey *survey = context;
    struct fore_array_file *file = &survey->files->items[number];
    enum fore_status status = fore_array_header_read(file, survey->options, survey->stores,
                                                     &survey->forms[number], error);

    return fore_array_file_blame(file, status, error);
}

static void append_form(const struct fore_array_form *form, struct fore_error *error)
{
    fore_error_append(error, "%s (n", form->type[0] != 0 ? form->type : "raw");

    for (size_t i = 1; i < form->dimension_count; i++)
        fore_error_append(error, ", %" PRIu64, form->shape[i]);
    fore_error_append(error, ")");
}

static enum fore_status join(struct fore_array_files *files, struct fore_array_file *file,
                             const struct fore_array_form *form, struct fore_error *error)
{
    struct fore_array_form *whole = &files->form;

    if (strcmp(form->type, whole->type) != 0 || form->dimension_count != whole->dimension_count ||
        memcmp(form->shape + 1, whole->shape + 1, sizeof form->shape - sizeof *form->shape) != 0) {
        fore_error_format(error, "it holds ");
        append_form(form, error);
        fore_error_append(error, ", but the first file ");
        append_form(whole, error);
        return FORE_INVALID;
    }

    if (file->length > ARRAY_BYTES_MAX - files->size_bytes ||
        form->shape[0] > ARRAY_BYTES_MAX - whole->shape[0])
        return fore_fail(error, FORE_UNSUPPORTED, "it makes the array too large");

    file->start = files->size_bytes;
    files->size_bytes += file->length;
    whole->shape[0] += form->shape[0];
    return FORE_OK;
}

static enum fore_status check_raw_rows(const struct fore_array_files *files, uint64_t row_count,
                                       struct fore_error *error)
{
    const struct fore_array_form *form = &files->form;

    if (row_count == 0 || form->type[0] != 0)
        return FORE_OK;

    for (size_t i = 0; files->count > 1 && i < files->count; i++) {
        const struct fore_array_file *file = &files->items[i];

        if (file->offset + file->length != file->info.size_bytes)
            return fore_array_file_blame(
                file, fore_fail(error, FORE_CORRUPT, "it does not hold whole rows of that shape"),
                error);
    }

    if (form->shape[0] == row_count)
        return FORE_OK;

    fore_error_format(error, "there are %" PRIu64 " rows, but the shape has %" PRIu64,
                      form->shape[0], row_count);
    return fore_array_file_blame(files->items, FORE_CORRUPT, error);
}

enum fore_status fore_array_files_survey(struct fore_array_files *files,
                                         const struct fore_array_options *options,
                                         struct fore_stores *stores, struct fore_error *error)
{
    struct survey survey = {files, options, stores, calloc(files->count, sizeof *survey.forms)};

    if (survey.forms == NULL)
        return fore_fail_memory(error);

    enum fore_status status =
        fore_parallel_for(files->count, FORE_PARALLEL_THREADS_MAX, survey_one, &survey, error);

    files->form = survey.forms[0];
    files->form.shape[0] = 0;

    for (size_t i = 0; status == FORE_OK && i < files->count; i++) {
        struct fore_array_file *file = &files->items[i];

        status = fore_array_file_blame(file, join(files, file, &survey.forms[i], error), error);
    }

    free(survey.forms);
    return status == FORE_OK ? check_raw_rows(files, options->raw_row_count, error) : status;
}

void fore_array_files_fini(struct fore_array_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        fore_descriptor_drop(&files->items[i].descriptor);
        fore_lock_file_close(files->items[i].writer);
        free(files->items[i].url);
    }

    free(files->items);
    *files = (struct fore_array_files){0};
}

struct fore_array_file *fore_array_file_at(const struct fore_array_files *files, uint64_t offset)
{
    size_t low = 0;

    for (size_t high = files->count - 1; low < high;) {
        size_t middle = (low + high) / 2;

        if (files->items[middle].start + files->items[middle].length <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return &files->items[low];
}

uint64_t fore_array_file_version(const struct stat *status)
{
    uint64_t facts[] = {status->st_ino, (uint64_t)status->st_size, (uint64_t)status->st_mtim.tv_sec,
                        (uint64_t)status->st_mtim.tv_nsec};

    return fore_hash(facts, sizeof facts);
}

enum fore_status fore_array_file_blame(const struct fore_array_file *file, enum fore_status status,
                                       struct fore_error *error)
{
    if (status == FORE_OK)
        return FORE_OK;
    return fore_error_wrap(error, status, "%s", fore_url_show(file->url).text);
}
