/* Only reading a log to its end shows that it was joined, so that is done only where half of the
 * ranks would otherwise have no file. */

#include "evidence/joined_logs.h"

#include <stdlib.h>

#include "base/cpu.h"
#include "base/parallel.h"
#include "evidence/operation_log.h"

static bool promises_a_rank(const struct fore_found_file *found)
{
    return found->reader == &fore_operation_log_reader && found->file.rank != FORE_NO_RANK;
}

static bool lacks_half_the_ranks(const struct fore_found_file *files, size_t count)
{
    struct fore_words ranks = {0};
    uint64_t world_size = 2;
    uint64_t rank_count = 0;

    for (const struct fore_found_file *found = files; found < files + count; found++) {
        struct fore_view key = {(const uint8_t *)&found->file.rank, sizeof found->file.rank};

        if (promises_a_rank(found)) {
            rank_count = fore_max(rank_count, fore_words_add(&ranks, key));
            world_size =
                fore_max(world_size, fore_max(found->file.world_size, found->file.rank + 2));
        }
    }

    fore_words_fini(&ranks);
    return rank_count > 0 && 2 * rank_count <= world_size;
}

static enum fore_status read_if_joined(void *context, size_t number, struct fore_error *error)
{
    struct fore_found_file *found = (struct fore_found_file *)context + number;
    struct fore_evidence_file whole = found->file;

    if (!promises_a_rank(found))
        return FORE_OK;

    struct fore_job_builder *builder = calloc(1, sizeof *builder);

    if (builder == NULL)
        return fore_fail_memory(error);

    whole.rank = FORE_NO_RANK;

    enum fore_status status = fore_evidence_reader_run(found->reader, &whole, builder, error);

    if (FORE_ITEM_COUNT(builder->ranks, struct fore_built_rank) > 1) {
        found->file = whole;
        found->builder = builder;
    } else {
        fore_job_builder_fini(builder);
        free(builder);
    }
    return status;
}

enum fore_status fore_joined_logs_read(struct fore_found_file *files, size_t count,
                                       struct fore_error *error)
{
    if (!lacks_half_the_ranks(files, count))
        return FORE_OK;

    return fore_parallel_for(count, fore_cpu_count(), read_if_joined, files, error);
}
