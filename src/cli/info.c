/* forefeed info. */

#include "cli/info.h"

#include <inttypes.h>

#include <forefeed/dataset.h>

#include "base/numbers.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"

#define CLASSES_SHOWN_MAX 5

static json_t *describe_as_json(const struct fore_dataset_info *info)
{
    json_t *fields = json_object();
    json_t *classes = json_array();

    for (size_t i = 0; i < info->field_count; i++)
        json_object_set_new(fields, info->fields[i],
                            json_integer((json_int_t)info->field_samples[i]));

    for (size_t i = 0; i < info->class_count; i++)
        json_array_append_new(classes, fore_json_text(info->classes[i]));

    return json_pack("{s:o, s:s, s:I, s:I, s:I, s:I, s:b, s:o, s:o}", "url",
                     fore_json_text(info->url), "identity", info->identity, "samples",
                     (json_int_t)info->sample_count, "shards", (json_int_t)info->shard_count,
                     "bytes", (json_int_t)info->stored_bytes, "index_bytes",
                     (json_int_t)info->index_bytes, "checksums", info->has_checksums, "fields",
                     fields, "classes", classes);
}

static void describe_as_text(const struct fore_dataset_info *info)
{
    printf("dataset    ");
    terminal_print_text(stdout, info->url);
    printf("\nsamples    %" PRIu64 "\n", info->sample_count);
    printf("shards     %" PRIu64 ", %s in all\n", info->shard_count,
           fore_size_format(info->stored_bytes).text);
    printf("fields     ");

    for (size_t i = 0; i < info->field_count; i++) {
        printf("%s", i > 0 ? ", " : "");
        terminal_print_text(stdout, info->fields[i]);

        if (info->field_samples[i] != info->sample_count)
            printf(" (in only %" PRIu64 ")", info->field_samples[i]);
    }

    if (info->class_count > 0)
        printf("\nclasses    %zu: ", info->class_count);

    for (size_t i = 0; i < fore_min(info->class_count, CLASSES_SHOWN_MAX); i++) {
        printf("%s", i > 0 ? ", " : "");
        terminal_print_text(stdout, info->classes[i]);
    }

    printf("%s\nindex      %s\n", info->class_count > CLASSES_SHOWN_MAX ? ", ..." : "",
           fore_size_format(info->index_bytes).text);
    printf("checksums  %s\n",
           info->has_checksums
               ? "on every field of every sample"
               : "none: the index was built from tar headers alone, so there are no sample "
                 "checksums and damage at the origin goes unnoticed");
    printf("identity   %s\n", info->identity);
}

enum fore_status info_print(const char *const *urls, size_t url_count, bool json,
                            struct fore_error *error)
{
    struct fore_dataset *dataset;
    enum fore_status status = fore_dataset_open(urls, url_count, NULL, &dataset, error);

    if (status != FORE_OK)
        return status;

    if (json)
        terminal_print_json(describe_as_json(fore_dataset_describe(dataset)));
    else
        describe_as_text(fore_dataset_describe(dataset));

    fore_dataset_close(dataset);
    return FORE_OK;
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    *misused = false;
    return info_print(fore_texts_items(&arguments->operands), arguments->operands.count,
                      arguments->json, error);
}

const struct command info_command = {
    .name = "info",
    .operands = "URL",
    .summary = "Describe a dataset.",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
