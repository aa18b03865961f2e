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

/* But for the marks between words. If it does, `end` moves to the word's start. */
static bool ends_with_word(const char *start, const char **end, const char *word)
{
    size_t length = strlen(word);
    const char *at = *end;

    while (at > start && strchr("_-=. ", at[-1]) != NULL)
        at--;

    if ((size_t)(at - start) < length || strncasecmp(at - length, word, length) != 0)
        return false;

    *end = at - length;
    return true;
}

/* As in "dump_3_v2" and "dump_3 (1)". */
static bool is_version(const char *start, const char *digits)
{
    return digits - start >= 2 && strchr("(v", digits[-1]) != NULL &&
           strchr("_-. ", digits[-2]) != NULL;
}

/* The number that follows "rank", or else, if any will do, the last that could be one. */
static uint32_t rank_in(const char *start, const char *end, bool needs_word)
{
    uint32_t last = FORE_NO_RANK;

    for (const char *at = start; (at = strpbrk(at, DIGITS)) != NULL && at < end;
         at += strspn(at, DIGITS)) {
        uint64_t number = strtoull(at, NULL, 10);
        const char *before = at;
        bool has_word = ends_with_word(start, &before, "rank");

        if (number >= FORE_RANKS_MAX || is_version(start, at))
            continue;

        if (has_word && !ends_with_word(start, &before, "local") &&
            !ends_with_word(start, &before, "node"))
            return (uint32_t)number;
        if (!needs_word)
            last = (uint32_t)number;
    }
    return last;
}

static uint32_t rank_of(const struct fore_evidence_file *file)
{
    const char *name_end = file->name + strlen(file->name);
    const char *folder_end = file->path + strlen(file->path) - strlen(file->name);
    const char *folder = folder_end - (folder_end > file->path);
    uint32_t rank = rank_in(file->name, name_end, false);

    while (folder > file->path && folder[-1] != '/')
        folder--;

    return rank != FORE_NO_RANK ? rank : rank_in(folder, folder_end, true);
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

    file->rank = rank_of(file);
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

static void note_shared_rank(struct fore_job_builder *builder, struct fore_buffer *operations)
{
    (void)operations;
    fore_job_builder_caveat(builder,
                            "Several dumps have one rank by their names, and were read as one. If "
                            "they are of different ranks, name them as in trace_rank_3.");
}

const struct fore_evidence_reader fore_flight_recorder_reader = {
    .source = FORE_SOURCE_FLIGHT_RECORDER,
    .recognise = recognise,
    .read = read_dump,
    .settle = note_shared_rank,
};
