/* Cuts an operation log, be it CSV or JSON Lines, into rows whose cells are found by name. */

#ifndef FORE_EVIDENCE_LOG_ROWS_H
#define FORE_EVIDENCE_LOG_ROWS_H

#include "format/row.h"
#include "format/window.h"

enum fore_log_column {
    FORE_LOG_RANK,
    FORE_LOG_KIND,
    FORE_LOG_NAME,
    FORE_LOG_START,
    FORE_LOG_END,
    FORE_LOG_STEP,
    FORE_LOG_GROUP,
    FORE_LOG_SEQUENCE,
    FORE_LOG_PEER,
    FORE_LOG_BYTES,
    FORE_LOG_BUSY,
    FORE_LOG_MEMBERS,
    FORE_LOG_MACHINE,
    FORE_LOG_WORLD_SIZE,
    FORE_LOG_VERSION,
    FORE_LOG_LABEL,
    FORE_LOG_COLUMN_COUNT
};

enum fore_log_outcome {
    FORE_LOG_ROW,
    FORE_LOG_BAD_ROW, /* the error says why, and the next may be good */
    FORE_LOG_ENDED,   /* the status says how */
};

struct fore_log_rows {
    /* Empty where the row has none. The extra one takes the cells of unknown columns. */
    struct fore_view cells[FORE_LOG_COLUMN_COUNT + 1];
    uint64_t line;
    enum fore_status status;

    struct fore_byte_window *window;
    char separator; /* 0 in JSON Lines */
    uint64_t next_line;
    size_t column_count;
    uint8_t columns[FORE_ROW_CELLS_MAX];
    struct fore_row row;
};

/* Goes past any title and the header. False if the window does not start like a log; it needs
 * fore_log_rows_fini even then. */
bool fore_log_rows_init(struct fore_log_rows *rows, struct fore_byte_window *window);
void fore_log_rows_fini(struct fore_log_rows *rows);

/* The cells last until the next call. */
enum fore_log_outcome fore_log_rows_next(struct fore_log_rows *rows, struct fore_error *error);

const char *fore_log_column_name(enum fore_log_column column);

#endif
