/* Works out what the files under some paths are. Only its head is read of a file that names its
 * rank there, or that is of no use. */

#include "evidence/intake.h"

#include <stdlib.h>

#include "base/cpu.h"
#include "base/parallel.h"
#include "evidence/job_assembly.h"
#include "evidence/joined_logs.h"
#include "evidence/lots.h"
#include "evidence/strays.h"
#include "evidence/walk.h"
#include "format/text.h"

static enum fore_status examine(void *context, size_t number, struct fore_error *error)
{
    struct fore_found_file *found = (struct fore_found_file *)context + number;
    struct fore_byte_window *window;

    if (found->is_topology)
        return FORE_OK;

    enum fore_status status = fore_file_window_open(found->file.path, &window, error);

    if (status != FORE_OK)
        return (found->fault = strdup(error->message)) != NULL ? FORE_OK : fore_fail_memory(error);

    found->is_empty = fore_byte_window_view(window).length == 0;
    found->reader = fore_evidence_reader_find(&found->file, fore_byte_window_view(window));
    fore_file_window_close(window);

    if (found->reader == NULL || found->reader->read == NULL || found->file.rank != FORE_NO_RANK)
        return FORE_OK;

    found->builder = calloc(1, sizeof *found->builder);
    if (found->builder == NULL)
        return fore_fail_memory(error);

    return fore_evidence_reader_run(found->reader, &found->file, found->builder, error);
}

/* Adds what the builder has to say to the caveats that belong to no job. */
static enum fore_status pass_on(struct fore_evidence *evidence,
                                const struct fore_job_builder *builder, struct fore_error *error)
{
    enum fore_status status = builder->failed ? fore_fail_memory(error) : FORE_OK;

    for (size_t i = 0; i < builder->caveats.count && status == FORE_OK; i++)
        status = fore_texts_add(&evidence->caveats, builder->caveats.items[i], error);
    return status;
}

static enum fore_status read_metrics(struct fore_evidence *evidence,
                                     const struct fore_found_file *found,
                                     struct fore_job_builder *notes, struct fore_error *error)
{
    size_t before = fore_metrics_count(&evidence->metrics);
    struct fore_byte_window *window;
    enum fore_status status = fore_file_window_open(found->file.path, &window, error);

    if (status == FORE_OK)
        status = found->reader->read_metrics(&found->file, window, &evidence->metrics,
                                             &evidence->caveats, error);

    fore_file_window_close(window);

    bool gave_some = fore_metrics_count(&evidence->metrics) > before;

    return fore_evidence_reader_excuse(status, found->file.path, gave_some, notes, error);
}

static void read_topology(struct fore_evidence *evidence, const char *path,
                          struct fore_job_builder *notes)
{
    struct fore_error cause;

    if (evidence->topology != NULL)
        fore_job_builder_caveat(notes, "There are several topology files, and the first was used.");
    else if (fore_topology_load(path, &evidence->topology, &cause) != FORE_OK)
        fore_job_builder_caveat(notes, "The topology was not used: %s.", cause.message);
}

static enum fore_status fill_job(struct fore_job *job, const struct fore_lot *lot,
                                 struct fore_error *error)
{
    struct fore_found_file **files = FORE_ITEMS(lot->files, struct fore_found_file *);
    struct fore_job_builder builder = {0};
    struct fore_texts together = {0};
    enum fore_status status = FORE_OK;

    for (size_t i = 0; i < FORE_ITEM_COUNT(lot->files, void *) && status == FORE_OK; i++) {
        if (files[i]->builder != NULL)
            status = fore_job_take(job, files[i]->builder, error);
        else if (files[i]->reader->read != NULL)
            status = fore_job_add_file(job, files[i]->reader, &files[i]->file, error);
        else
            status = fore_texts_add(&together, files[i]->file.path, error);
    }

    if (status == FORE_OK && together.count > 0)
        status = files[0]->reader->read_together(&together, &builder, error);
    if (status == FORE_OK)
        status = fore_job_take(job, &builder, error);

    fore_job_builder_fini(&builder);
    fore_texts_fini(&together);
    return status == FORE_OK ? fore_job_read_taken(job, error) : status;
}

static bool has_ranks(const struct fore_job *job)
{
    for (uint32_t rank = 0; rank < fore_job_world_size(job); rank++) {
        if (fore_job_rank(job, rank)->has_files)
            return true;
    }
    return false;
}

static enum fore_status add_job(struct fore_evidence *evidence, const struct fore_lot *lot,
                                struct fore_job_builder *notes, struct fore_error *error)
{
    enum fore_source source = FORE_ITEMS(lot->files, struct fore_found_file *)[0]->reader->source;
    struct fore_buffer name = {0};
    struct fore_job *job;

    fore_lot_name(lot, &name);

    enum fore_status status = fore_job_open(fore_buffer_text(&name), source, &job, error);

    fore_buffer_fini(&name);
    if (status == FORE_OK)
        status = fill_job(job, lot, error);

    if (status == FORE_OK && has_ranks(job)) {
        fore_buffer_append(&evidence->jobs, &job, sizeof(struct fore_job *));
        if (!evidence->jobs.failed)
            return FORE_OK;
        status = fore_fail_memory(error);
    }

    for (size_t i = 0; status == FORE_OK && i < fore_job_caveats(job)->count; i++)
        fore_job_builder_caveat(notes, "%s", fore_job_caveats(job)->items[i]);

    fore_job_close(job);
    return status;
}

static enum fore_status use_files(struct fore_evidence *evidence, struct fore_found_file *files,
                                  size_t count, struct fore_job_builder *notes,
                                  struct fore_error *error)
{
    struct fore_buffer lots = {0};
    enum fore_status status = fore_parallel_for(count, fore_cpu_count(), examine, files, error);

    if (status == FORE_OK)
        status = fore_joined_logs_read(files, count, error);

    for (size_t i = 0; i < count && status == FORE_OK; i++) {
        if (files[i].is_topology)
            read_topology(evidence, files[i].file.path, notes);
        else if (files[i].reader != NULL && files[i].reader->read_metrics != NULL)
            status = read_metrics(evidence, &files[i], notes, error);
    }
    fore_metrics_settle(&evidence->metrics);

    if (status == FORE_OK && !fore_lots_form(files, count, &lots))
        status = fore_fail_memory(error);

    for (size_t i = 0; i < FORE_ITEM_COUNT(lots, struct fore_lot) && status == FORE_OK; i++) {
        if (FORE_ITEMS(lots, struct fore_lot)[i].files.length > 0)
            status = add_job(evidence, &FORE_ITEMS(lots, struct fore_lot)[i], notes, error);
    }

    fore_lots_fini(&lots);
    return status;
}

static enum fore_status refuse(const struct fore_evidence *evidence, const struct fore_texts *paths,
                               size_t file_count, struct fore_error *error)
{
    const char *place = paths->count == 1 ? paths->items[0] : "these paths";

    if (evidence->caveats.count > 0 && file_count == 1)
        return fore_fail(error, FORE_INVALID, "%s", evidence->caveats.items[0]);
    if (evidence->caveats.count > 0)
        return fore_fail(error, FORE_INVALID, "nothing in %s could be used. %s", place,
                         evidence->caveats.items[0]);
    if (file_count == 0)
        return fore_fail(error, FORE_INVALID, "there is no file in %s", place);

    return fore_fail(error, FORE_INVALID, "no file in %s is " FORE_KNOWN_FILES, place);
}

static enum fore_status use_walk(struct fore_evidence *evidence, const struct fore_texts *paths,
                                 const struct fore_file_walk *walk, struct fore_error *error)
{
    static const char *const topologies[] = {"topology.csv", "topology.conf", NULL};
    size_t count = walk->paths.count;
    struct fore_found_file *files = calloc(count + 1, sizeof *files);
    struct fore_job_builder notes = {0};

    if (files == NULL)
        return fore_fail_memory(error);

    for (size_t i = 0; i < count; i++) {
        const char *path = walk->paths.items[i];

        files[i].file = (struct fore_evidence_file){path, basename(path), FORE_NO_RANK, 0};
        files[i].is_topology = fore_text_is_among(fore_view_of_text(basename(path)), topologies);
    }

    enum fore_status status = use_files(evidence, files, count, &notes, error);

    if (walk->unlisted.count > 0)
        fore_job_builder_caveat(&notes, "Not every folder could be listed: %s.",
                                walk->unlisted.items[0]);
    fore_strays_mention(files, count, paths, &notes);

    if (status == FORE_OK)
        status = pass_on(evidence, &notes, error);

    for (size_t i = 0; i < count; i++) {
        if (files[i].builder != NULL)
            fore_job_builder_fini(files[i].builder);
        free(files[i].builder);
        free(files[i].fault);
    }

    free(files);
    fore_job_builder_fini(&notes);
    return status;
}

enum fore_status fore_evidence_gather(struct fore_evidence *evidence,
                                      const struct fore_texts *paths, struct fore_error *error)
{
    struct fore_file_walk walk = {0};
    enum fore_status status = FORE_OK;

    for (size_t i = 0; i < paths->count && status == FORE_OK; i++)
        status = fore_file_walk_add(&walk, paths->items[i], error);

    if (status == FORE_OK)
        status = use_walk(evidence, paths, &walk, error);

    if (status == FORE_OK && evidence->jobs.length == 0 && evidence->metrics.series.length == 0)
        status = refuse(evidence, paths, walk.paths.count, error);

    fore_file_walk_fini(&walk);
    return status;
}

void fore_evidence_fini(struct fore_evidence *evidence)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(evidence->jobs, struct fore_job *); i++)
        fore_job_close(FORE_ITEMS(evidence->jobs, struct fore_job *)[i]);

    fore_buffer_fini(&evidence->jobs);
    fore_metrics_fini(&evidence->metrics);
    fore_topology_close(evidence->topology);
    fore_texts_fini(&evidence->caveats);
    *evidence = (struct fore_evidence){0};
}
