/* Recognises Flight Recorder dumps, and parses them. Only a file's name gives its rank, and only
 * the time of its last change says when it was written. */

#include "evidence/flight_recorder.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "format/json_tree.h"
#include "format/pickle.h"

#define DIGITS "0123456789"
#define DUMP_BYTES_MAX (512 * FORE_MIB)

/* The number that follows "rank", or else the last one. */
static uint32_t rank_of_name(const char *name)
{
    const char *word = strcasestr(name, "rank");
    const char *digits = word != NULL ? word + strlen("rank") : "";

    digits += strspn(digits, "_-=. ");

    if (strspn(digits, DIGITS) == 0) {
        digits = NULL;

        for (const char *at = name; (at = strpbrk(at, DIGITS)) != NULL; at += strspn(at, DIGITS))
            digits = at;
    }

    uint64_t rank = digits != NULL ? strtoull(digits, NULL, 10) : FORE_NO_RANK;

    return rank < FORE_RANKS_MAX ? (uint32_t)rank : FORE_NO_RANK;
}

static bool is_pickled_dump(const char *name, struct fore_view head)
{
    return fore_head_has(head, "pg_config") || fore_head_has(head, "profiling_name") ||
           strstr(name, "trace_rank") != NULL;
}

/* A profiler's trace has a pg_config too. */
static bool is_json_dump(struct fore_view head)
{
    return fore_head_first(head) == '{' && !fore_head_has(head, "\"distributedInfo\"") &&
           (fore_head_has(head, "\"collective_seq_id\"") || fore_head_has(head, "\"pg_config\"") ||
            fore_head_has(head, "\"nccl_comm_state\""));
}

static bool recognise(struct fore_evidence_file *file, struct fore_view head)
{
    if (!(fore_pickle_starts(head) ? is_pickled_dump(file->name, head) : is_json_dump(head)))
        return false;

    file->rank = rank_of_name(file->name);
    return true;
}

static enum fore_status parse(struct fore_byte_window *window, struct fore_tree *tree,
                              struct fore_error *error)
{
    if (!fore_pickle_starts(fore_byte_window_view(window)))
        return fore_json_tree_parse(window, tree, error);

    struct fore_buffer bytes = {0};
    struct fore_error later;
    enum fore_status status = fore_byte_window_take_all(window, DUMP_BYTES_MAX, &bytes, error);

    if (status == FORE_OK)
        status = fore_pickle_parse(fore_buffer_view(&bytes), tree, error);
    else if (status == FORE_CORRUPT &&
             fore_pickle_parse(fore_buffer_view(&bytes), tree, &later) == FORE_NO_MEMORY)
        status = fore_fail_memory(error);

    fore_buffer_fini(&bytes);
    return status;
}

static int64_t changed_ns(const char *path)
{
    struct stat facts;

    if (stat(path, &facts) != 0 || facts.st_mtim.tv_sec < 0 ||
        facts.st_mtim.tv_sec >= FORE_TIME_MAX_NS / (int64_t)FORE_SECOND_NS)
        return 0;

    return facts.st_mtim.tv_sec * (int64_t)FORE_SECOND_NS + facts.st_mtim.tv_nsec;
}

static enum fore_status read_dump(const struct fore_evidence_file *file,
                                  struct fore_byte_window *window, struct fore_job_builder *builder,
                                  struct fore_error *error)
{
    if (file->rank == FORE_NO_RANK)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "only its name can give a dump's rank, as in trace_rank_3");

    struct fore_ending ending = {.changed_ns = changed_ns(file->path)};
    struct fore_tree tree = {0};
    struct fore_error later;
    enum fore_status status = parse(window, &tree, error);

    if (status == FORE_OK)
        status = fore_flight_dump_add(&tree, file->rank, builder, &ending, error);
    else if (status == FORE_CORRUPT &&
             fore_flight_dump_add(&tree, file->rank, builder, &ending, &later) == FORE_NO_MEMORY)
        status = fore_fail_memory(error);

    ending.is_lost = status != FORE_OK;
    fore_job_builder_ending(builder, file->rank, &ending);

    fore_tree_fini(&tree);
    return status;
}

const struct fore_evidence_reader fore_flight_recorder_reader = {
    .source = FORE_SOURCE_FLIGHT_RECORDER,
    .recognise = recognise,
    .read = read_dump,
};
