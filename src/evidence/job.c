/* A job's ranks, groups and words. */

#include "evidence/job.h"

#include <stdlib.h>

#include "evidence/job_state.h"

enum fore_status fore_job_open(const char *name, enum fore_source source, struct fore_job **job,
                               struct fore_error *error)
{
    char *copy = strdup(name);

    *job = copy != NULL ? calloc(1, sizeof **job) : NULL;
    if (*job == NULL) {
        free(copy);
        return fore_fail_memory(error);
    }

    (*job)->name = copy;
    (*job)->source = source;
    return FORE_OK;
}

static void rank_fini(struct fore_job_rank *rank)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(rank->files, struct fore_job_file); i++)
        free((void *)FORE_ITEMS(rank->files, struct fore_job_file)[i].file.path);

    fore_buffer_fini(&rank->files);
    fore_buffer_fini(&rank->taken);
    fore_buffer_fini(&rank->shown.operations);
}

void fore_job_close(struct fore_job *job)
{
    if (job == NULL)
        return;

    for (uint32_t rank = 0; rank < fore_job_world_size(job); rank++)
        rank_fini(&fore_job_ranks(job)[rank]);
    for (size_t i = 0; i < FORE_ITEM_COUNT(job->groups, struct fore_group); i++)
        fore_buffer_fini(&FORE_ITEMS(job->groups, struct fore_group)[i].members);

    fore_buffer_fini(&job->ranks);
    fore_buffer_fini(&job->groups);
    fore_words_fini(&job->words);
    fore_texts_fini(&job->caveats);
    free(job->name);
    free(job);
}

enum fore_status fore_job_add_file(struct fore_job *job, const struct fore_evidence_reader *reader,
                                   const struct fore_evidence_file *file, struct fore_error *error)
{
    struct fore_job_rank *rank = fore_item_at(&job->ranks, file->rank, sizeof *rank);
    char *path = rank != NULL ? strdup(file->path) : NULL;
    struct fore_job_file *added =
        path != NULL ? fore_buffer_extend(&rank->files, sizeof *added) : NULL;

    if (added == NULL) {
        free(path);
        return fore_fail_memory(error);
    }

    *added = (struct fore_job_file){reader, {path, basename(path), file->rank, file->world_size}};
    rank->shown.has_files = true;
    return FORE_OK;
}

const char *fore_job_name(const struct fore_job *job)
{
    return job->name;
}

enum fore_source fore_job_source(const struct fore_job *job)
{
    return job->source;
}

uint32_t fore_job_world_size(const struct fore_job *job)
{
    return (uint32_t)FORE_ITEM_COUNT(job->ranks, struct fore_job_rank);
}

const struct fore_rank *fore_job_rank(const struct fore_job *job, uint32_t rank)
{
    static const struct fore_rank unknown;

    return rank < fore_job_world_size(job) ? &fore_job_ranks(job)[rank].shown : &unknown;
}

const struct fore_group *fore_job_group(const struct fore_job *job, uint32_t word)
{
    static const struct fore_group unknown;

    if (word >= FORE_ITEM_COUNT(job->groups, struct fore_group))
        return &unknown;
    return &FORE_ITEMS(job->groups, struct fore_group)[word];
}

const char *fore_job_word(const struct fore_job *job, uint32_t word)
{
    return (const char *)fore_words_view(&job->words, word).data;
}

const struct fore_texts *fore_job_caveats(const struct fore_job *job)
{
    return &job->caveats;
}
