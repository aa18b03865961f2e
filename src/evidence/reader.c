/* Runs a reader on a file. A damaged file costs a caveat, and never the whole examination. */

#include "evidence/reader.h"

enum fore_status fore_evidence_reader_excuse(enum fore_status status, const char *path,
                                             bool gave_some, struct fore_job_builder *builder,
                                             struct fore_error *error)
{
    if (status == FORE_NO_MEMORY || status == FORE_INTERRUPTED)
        return status;
    if (status != FORE_OK)
        fore_job_builder_caveat(builder, "%s was not %s: %s.", path,
                                gave_some ? "read to its end" : "used", error->message);

    return builder->failed ? fore_fail_memory(error) : FORE_OK;
}

static size_t operation_bytes(const struct fore_job_builder *builder)
{
    size_t bytes = 0;

    for (size_t i = 0; i < FORE_ITEM_COUNT(builder->ranks, struct fore_built_rank); i++)
        bytes += FORE_ITEMS(builder->ranks, struct fore_built_rank)[i].operations.length;
    return bytes;
}

enum fore_status fore_evidence_reader_run(const struct fore_evidence_reader *reader,
                                          const struct fore_evidence_file *file,
                                          struct fore_job_builder *builder,
                                          struct fore_error *error)
{
    size_t before = operation_bytes(builder);
    struct fore_byte_window *window;
    enum fore_status status = fore_file_window_open(file->path, &window, error);

    if (status == FORE_OK)
        status = reader->read(file, window, builder, error);

    fore_file_window_close(window);
    return fore_evidence_reader_excuse(status, file->path, operation_bytes(builder) > before,
                                       builder, error);
}
