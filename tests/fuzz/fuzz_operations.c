/* Operation logs, profiler traces and timelines. Each must give a job that keeps its promises, and
 * the same one when the input comes in small pieces. */

#include "evidence/job_assembly.h"
#include "evidence/operation_log.h"
#include "evidence/profiler.h"
#include "evidence/timeline.h"
#include "fuzz/fuzz.h"

#define WORLD_SIZE_MAX 4096

struct trickle {
    struct fore_byte_window window;
    const uint8_t *last;
};

static enum fore_status widen(struct fore_byte_window *window, struct fore_error *error)
{
    size_t left = (size_t)(((struct trickle *)window)->last - window->end);

    (void)error;
    window->end += fore_min(left, fore_byte_window_view(window).length + 3);

    if (left == 0)
        window->widen = NULL;
    return FORE_OK;
}

static void check_rank(const struct fore_job *job, const struct fore_rank *rank)
{
    const struct fore_operation *operations = FORE_ITEMS(rank->operations, struct fore_operation);

    for (size_t i = 0; i < FORE_ITEM_COUNT(rank->operations, struct fore_operation); i++) {
        const struct fore_operation *operation = &operations[i];

        require(i == 0 || operations[i - 1].start_ns <= operation->start_ns);
        require(fore_time_is_sound(operation->start_ns) &&
                operation->end_ns >= operation->start_ns);
        require(operation->end_ns == FORE_UNFINISHED || fore_time_is_sound(operation->end_ns));
        require(operation->peer == FORE_NO_RANK || operation->peer < fore_job_world_size(job));
        require(!fore_operation_communicates(operation) ||
                (operation->sequence >= 0 &&
                 fore_job_group(job, operation->group)->members.length > 0));
    }
}

/* Returns how many bytes of operations there are. */
static size_t read_job(const struct fore_evidence_reader *reader,
                       const struct fore_evidence_file *file, struct fore_byte_window *window)
{
    struct fore_job_builder builder = {0};
    struct fore_error error;
    struct fore_job *job;
    size_t bytes = 0;

    reader->read(file, window, &builder, &error);

    if (reader->settle != NULL && builder.ranks.length > 0)
        reader->settle(&builder, &FORE_ITEMS(builder.ranks, struct fore_built_rank)->operations);

    /* A larger one is only slow. */
    if (builder.world_size <= WORLD_SIZE_MAX) {
        require(fore_job_open("", reader->source, &job, &error) == FORE_OK);
        require(fore_job_take(job, &builder, &error) == FORE_OK);
        require(fore_job_read_all(job, &error) == FORE_OK);

        for (uint32_t rank = 0; rank < fore_job_world_size(job); rank++) {
            check_rank(job, fore_job_rank(job, rank));
            bytes += fore_job_rank(job, rank)->operations.length;
        }
        fore_job_close(job);
    }

    fore_job_builder_fini(&builder);
    return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct fore_evidence_reader *readers[] = {&fore_operation_log_reader,
                                                    &fore_profiler_reader, &fore_timeline_reader};
    struct fore_view input = {data, size};

    for (size_t i = 0; i < FORE_COUNT_OF(readers); i++) {
        struct fore_evidence_file file = {"rank-1", "rank-1", FORE_NO_RANK, 0};
        struct fore_byte_window whole = fore_byte_window_of(input);
        struct trickle trickle = {{data, data, widen}, data + size};

        if (!readers[i]->recognise(&file, input))
            continue;

        size_t bytes = read_job(readers[i], &file, &whole);

        /* A log needs its header in the first piece. */
        if (readers[i] != &fore_operation_log_reader)
            require(read_job(readers[i], &file, &trickle.window) == bytes);
    }
    return 0;
}
