/* Reads an operation log. A row that makes no sense is left out, and one caveat counts them. */

#include "evidence/operation_log.h"

#include <inttypes.h>
#include <strings.h>

#include "evidence/log_cells.h"

#define HEAD_ROWS 4
#define TEXT_PROOF_BYTES 64
#define MEMBERS_MAX (16 * (size_t)FORE_RANKS_MAX) /* in all of a file's groups */

/* After those of operations. */
enum {
    KIND_GROUP = FORE_OPERATION_LINK + 1,
    KIND_RANK,
    KIND_REPEATED_HEADER,
    KIND_UNKNOWN
};

struct log {
    struct fore_log_cells cells;
    struct fore_job_builder *builder;
    uint32_t only_rank;
    uint32_t usual_rank; /* of rows that name none */
    int64_t version;
    struct fore_ending ending; /* the latest */
    struct fore_buffer members;
    size_t member_count;
};

static int kind_of(const struct fore_log_rows *rows)
{
    static const char *const kinds[] = {
        [FORE_OPERATION_COLLECTIVE] = "collective",
        [FORE_OPERATION_SEND] = "send",
        [FORE_OPERATION_RECEIVE] = "receive",
        [FORE_OPERATION_STEP] = "step",
        [FORE_OPERATION_DATA] = "data",
        [FORE_OPERATION_CHECKPOINT] = "checkpoint",
        [FORE_OPERATION_COMPUTE] = "compute",
        [FORE_OPERATION_LINK] = "link",
        [KIND_GROUP] = "group",
        [KIND_RANK] = "rank",
        [KIND_REPEATED_HEADER] = "kind",
    };
    struct fore_view cell = rows->cells[FORE_LOG_KIND];

    for (int kind = 0; kind < KIND_UNKNOWN && cell.length > 0; kind++) {
        if ((cell.data[0] | 0x20) == kinds[kind][0] && strlen(kinds[kind]) == cell.length &&
            strncasecmp((const char *)cell.data, kinds[kind], cell.length) == 0)
            return kind;
    }
    return KIND_UNKNOWN;
}

static bool is_blank(const struct fore_log_rows *rows)
{
    for (size_t i = 0; i < FORE_LOG_COLUMN_COUNT; i++) {
        if (rows->cells[i].length > 0)
            return false;
    }
    return true;
}

static uint32_t word_in(struct log *log, enum fore_log_column column)
{
    return fore_job_builder_word(log->builder, log->cells.rows->cells[column]);
}

static bool find_rank(struct log *log, uint32_t *rank)
{
    int64_t number = log->usual_rank;

    if (!fore_log_cells_count(&log->cells, FORE_LOG_RANK, FORE_RANKS_MAX, &number))
        return false;

    *rank = (uint32_t)number;

    if (*rank == FORE_NO_RANK)
        return fore_log_cells_refuse(&log->cells, FORE_LOG_RANK, "is needed");
    if (log->only_rank != FORE_NO_RANK && *rank != log->only_rank)
        return fore_log_cells_refuse(&log->cells, FORE_LOG_RANK,
                                     "is not the first row's; give each rank's log as a file");
    return true;
}

static bool take_rank(struct log *log)
{
    struct fore_ending ending = {0};
    int64_t world_size = 0;
    uint32_t rank = FORE_NO_RANK;
    bool is_welcome = find_rank(log, &rank);

    /* Even if this row is refused, those that follow are not the earlier rank's. */
    log->usual_rank = rank;

    if (!is_welcome || !fore_log_cells_time(&log->cells, FORE_LOG_END, &ending.written_ns) ||
        !fore_log_cells_count(&log->cells, FORE_LOG_VERSION, INT64_MAX, &log->version) ||
        !fore_log_cells_count(&log->cells, FORE_LOG_WORLD_SIZE, FORE_RANKS_MAX + 1, &world_size))
        return false;

    fore_job_builder_rank(log->builder, rank, word_in(log, FORE_LOG_MACHINE));
    fore_job_builder_ending(log->builder, rank, &ending);
    fore_ending_keep_later(&log->ending, &ending);
    fore_job_builder_world_size(log->builder, (uint64_t)world_size);
    return true;
}

static bool take_group(struct log *log)
{
    if (log->member_count > MEMBERS_MAX)
        return fore_log_cells_refuse(&log->cells, FORE_LOG_GROUP, "passes the limit on members");

    fore_buffer_clear(&log->members);

    bool is_sound = fore_log_cells_members(&log->cells, &log->members);
    size_t count = FORE_ITEM_COUNT(log->members, uint32_t);
    uint32_t group = word_in(log, FORE_LOG_GROUP);

    log->builder->failed |= log->members.failed;
    log->member_count += count;

    if (is_sound)
        fore_job_builder_group(log->builder, group, word_in(log, FORE_LOG_NAME),
                               FORE_ITEMS(log->members, uint32_t), count);
    return is_sound;
}

static bool read_times(struct fore_log_cells *cells, struct fore_operation *operation)
{
    operation->start_ns = FORE_UNTIMED;

    if (!fore_log_cells_time(cells, FORE_LOG_START, &operation->start_ns) ||
        !fore_log_cells_time(cells, FORE_LOG_END, &operation->end_ns))
        return false;

    if (operation->start_ns == FORE_UNTIMED)
        return fore_log_cells_refuse(cells, FORE_LOG_START, "is needed");
    if (operation->end_ns < operation->start_ns)
        return fore_log_cells_refuse(cells, FORE_LOG_END, "is before the start");

    return operation->kind != FORE_OPERATION_LINK ||
           fore_log_cells_time(cells, FORE_LOG_BUSY, &operation->busy_ns);
}

static bool take_operation(struct log *log, enum fore_operation_kind kind)
{
    struct fore_log_cells *cells = &log->cells;
    struct fore_operation operation = fore_operation_blank(kind);
    int64_t peer = FORE_NO_RANK;
    int64_t bytes = 0;
    int64_t label = -1;
    uint32_t rank;

    if (!find_rank(log, &rank) || !read_times(cells, &operation) ||
        !fore_log_cells_count(cells, FORE_LOG_STEP, FORE_TIME_MAX_NS, &operation.step) ||
        !fore_log_cells_count(cells, FORE_LOG_PEER, FORE_RANKS_MAX, &peer) ||
        !fore_log_cells_count(cells, FORE_LOG_BYTES, INT64_MAX, &bytes) ||
        !fore_log_cells_count(cells, FORE_LOG_LABEL, 2, &label))
        return false;

    if (kind != FORE_OPERATION_LINK &&
        !fore_log_cells_count(cells, FORE_LOG_SEQUENCE, FORE_TIME_MAX_NS, &operation.sequence))
        return false;

    operation.peer = (uint32_t)peer;
    operation.bytes = (uint64_t)bytes;
    operation.label = label < 0 ? FORE_LABEL_NONE : label ? FORE_LABEL_ABNORMAL : FORE_LABEL_NORMAL;
    operation.name = word_in(log, FORE_LOG_NAME);
    operation.group = word_in(log, FORE_LOG_GROUP);

    fore_job_builder_add(log->builder, rank, &operation);
    return true;
}

static bool take_row(struct log *log)
{
    int kind = kind_of(log->cells.rows);

    switch (kind) {
    case KIND_RANK:
        return take_rank(log);
    case KIND_GROUP:
        return take_group(log);
    case KIND_REPEATED_HEADER:
        return true;
    case KIND_UNKNOWN:
        return is_blank(log->cells.rows) ||
               fore_log_cells_refuse(&log->cells, FORE_LOG_KIND, "is not a kind of row");
    default:
        return take_operation(log, (enum fore_operation_kind)kind);
    }
}

static enum fore_status take_rows(struct log *log, struct fore_log_rows *rows, const char *path,
                                  struct fore_error *error)
{
    struct fore_error first_fault;
    uint64_t fault_count = 0;
    enum fore_log_outcome outcome;
    bool ends_torn = false;

    while (log->version <= FORE_OPERATION_LOG_VERSION && !log->builder->failed &&
           (outcome = fore_log_rows_next(rows, error)) != FORE_LOG_ENDED) {
        ends_torn = outcome == FORE_LOG_BAD_ROW;

        if ((outcome == FORE_LOG_BAD_ROW || !take_row(log)) && fault_count++ == 0)
            fore_error_format(&first_fault, "line %" PRIu64 ": %s", rows->line, error->message);
    }

    /* Or else the rank would seem to have fallen silent. */
    if ((ends_torn || rows->status != FORE_OK) && log->only_rank != FORE_NO_RANK) {
        log->ending.is_lost = true;
        fore_job_builder_ending(log->builder, log->only_rank, &log->ending);
    }

    if (fault_count == 1)
        fore_job_builder_caveat(log->builder, "A row of %s was left out, on %s.", path,
                                first_fault.message);
    if (fault_count > 1)
        fore_job_builder_caveat(log->builder,
                                "%" PRIu64 " rows of %s were left out, the first on %s.",
                                fault_count, path, first_fault.message);

    if (log->version > FORE_OPERATION_LOG_VERSION)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "its version, %" PRId64 ", needs a newer Forefeed", log->version);
    return rows->status;
}

static enum fore_status read_log(const struct fore_evidence_file *file,
                                 struct fore_byte_window *window, struct fore_job_builder *builder,
                                 struct fore_error *error)
{
    struct fore_log_rows rows;
    struct log log = {
        .cells = {&rows, error, 0},
        .builder = builder,
        .only_rank = file->rank,
        .usual_rank = file->rank,
    };
    enum fore_status status = fore_log_rows_init(&rows, window)
                                  ? take_rows(&log, &rows, file->path, error)
                                  : fore_fail(error, FORE_CHANGED, "it is no longer a log");

    fore_log_rows_fini(&rows);
    fore_buffer_fini(&log.members);
    return status;
}

/* Other JSON may have a `kind` too. */
static bool is_telling(const struct fore_log_rows *rows, int kind)
{
    if (kind >= KIND_REPEATED_HEADER)
        return false;

    enum fore_log_column needed = kind == KIND_RANK    ? FORE_LOG_RANK
                                  : kind == KIND_GROUP ? FORE_LOG_MEMBERS
                                                       : FORE_LOG_START;

    return rows->separator != 0 || rows->cells[needed].length > 0;
}

/* A log of all ranks may start with a row for each, which is no promise. */
static bool look_at_rows(struct fore_log_rows *rows, struct fore_evidence_file *file)
{
    struct fore_error ignored;
    struct fore_log_cells cells = {rows, &ignored, 0};
    bool has_known_kind = false;

    for (size_t seen = 0; seen < HEAD_ROWS;) {
        enum fore_log_outcome outcome = fore_log_rows_next(rows, &ignored);

        if (outcome == FORE_LOG_ENDED)
            break;

        if (outcome == FORE_LOG_ROW && is_blank(rows))
            continue;

        int kind = kind_of(rows);
        int64_t rank = file->rank;
        int64_t world_size = file->world_size;

        fore_log_cells_count(&cells, FORE_LOG_RANK, FORE_RANKS_MAX, &rank);
        fore_log_cells_count(&cells, FORE_LOG_WORLD_SIZE, FORE_RANKS_MAX + 1, &world_size);

        bool is_promise = seen++ == 0 && kind == KIND_RANK;

        file->rank = is_promise || rank == file->rank ? (uint32_t)rank : FORE_NO_RANK;
        file->world_size = (uint32_t)world_size;
        has_known_kind |= is_telling(rows, kind);
    }
    return has_known_kind;
}

static bool recognise(struct fore_evidence_file *file, struct fore_view head)
{
    struct fore_byte_window window = fore_byte_window_of(head);
    struct fore_log_rows rows;

    if (memchr(head.data, 0, fore_min(head.length, TEXT_PROOF_BYTES)) != NULL)
        return false;

    bool is_log = fore_log_rows_init(&rows, &window) && look_at_rows(&rows, file);

    fore_log_rows_fini(&rows);
    return is_log;
}

const struct fore_evidence_reader fore_operation_log_reader = {
    .source = FORE_SOURCE_OPERATION_LOG,
    .recognise = recognise,
    .read = read_log,
};
