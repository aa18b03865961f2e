/* Says which files were not used. Licences, checkpoints and logs are passed over in silence. */

#include "evidence/strays.h"

#include "format/numeral.h"
#include "format/text.h"

#define NAME_BYTES_MAX 256

static uint32_t shape_of(const char *name, struct fore_words *shapes)
{
    uint8_t shape[NAME_BYTES_MAX];
    size_t length = 0;

    for (; *name != 0 && length < sizeof shape; name++) {
        if (!fore_is_digit((uint8_t)*name))
            shape[length++] = (uint8_t)*name;
    }
    return fore_words_add(shapes, (struct fore_view){shape, length});
}

static bool is_table(const char *name)
{
    static const char *const endings[] = {".csv", ".tsv", ".jsonl", ".xlsx", ".xls", ".ods", NULL};
    const char *ending = strrchr(name, '.');

    return ending != NULL && fore_text_is_among(fore_view_of_text(ending), endings);
}

static void mention(const struct fore_found_file *first, size_t count,
                    struct fore_job_builder *notes)
{
    const char *cause = first->fault != NULL ? first->fault
                        : first->is_empty    ? "it is empty"
                                             : "it is not " FORE_KNOWN_FILES;

    if (count == 1)
        fore_job_builder_caveat(notes, "%s was not used: %s.", first->file.path, cause);
    else
        fore_job_builder_caveat(notes, "%zu files were not used, such as %s: %s.", count,
                                first->file.path, cause);
}

void fore_strays_mention(const struct fore_found_file *files, size_t count,
                         const struct fore_texts *named, struct fore_job_builder *notes)
{
    struct fore_words shapes = {0};
    const struct fore_found_file *first = NULL;
    size_t stray_count = 0;

    for (size_t i = 0; i < count; i++) {
        if (files[i].reader != NULL)
            shape_of(files[i].file.name, &shapes);
    }

    size_t used_shapes = fore_words_count(&shapes);

    for (const struct fore_found_file *found = files; found < files + count; found++) {
        if (found->reader != NULL || found->is_topology)
            continue;

        if (found->fault != NULL || is_table(found->file.name) ||
            (used_shapes > 1 && shape_of(found->file.name, &shapes) < used_shapes) ||
            fore_texts_find(named, found->file.path) < named->count) {
            first = first != NULL ? first : found;
            stray_count++;
        }
    }

    if (first != NULL)
        mention(first, stray_count, notes);
    fore_words_fini(&shapes);
}
