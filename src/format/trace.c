/* Reads a trace. A row is either understood, or left out and counted, or an error. Keys are only
 * compared, so any encoding in which ASCII is itself needs no converting. */

#include "format/trace.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/observer.h"
#include "format/tar.h"
#include "format/text.h"
#include "format/trace_builder.h"
#include "format/trace_row.h"
#include "format/unicode.h"

#define ROWS_BETWEEN_CHECKS 4096
#define SNIFFED_BYTES 512

struct parser {
    struct fore_trace_cells cells;
    struct fore_trace_builder builder;
    struct fore_trace_lines lines;
    struct fore_row row;
    size_t first_cut_line;
};

struct fore_trace_options fore_trace_options_default(uint64_t block_bytes)
{
    return (struct fore_trace_options){
        .dialect = {.date_order = FORE_DATE_ORDER_UNKNOWN},
        .block_bytes = block_bytes,
        .rows_max = 50000000,
        .blocks_max = 20000000,
        .block_events_max = 200000000,
    };
}

void fore_trace_fini(struct fore_trace *trace)
{
    fore_buffer_fini(&trace->rows);
    fore_buffer_fini(&trace->objects);
    fore_buffer_fini(&trace->plans);
}

static struct fore_view past_mark(struct fore_view text)
{
    size_t mark_bytes = fore_text_mark_bytes(text);

    return (struct fore_view){text.data + mark_bytes, text.length - mark_bytes};
}

enum fore_status fore_trace_check_start(struct fore_view start, struct fore_error *error)
{
    const char *format = fore_tar_other_format(start);
    struct fore_view sniffed =
        past_mark((struct fore_view){start.data, fore_min(start.length, SNIFFED_BYTES)});

    if (format != NULL && (strcmp(format, "zip") == 0 || strcmp(format, "Parquet") == 0))
        return fore_fail(error, FORE_UNSUPPORTED, "it is %s; save the trace as CSV",
                         format[0] == 'z' ? "a workbook or a zip file" : format);
    if (format != NULL)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "it is compressed; run %s -dc FILE | forefeed simulate tiers -", format);

    if (sniffed.length == 0 || fore_encoding_detect(start) != FORE_UTF8)
        return FORE_OK;

    if (memchr(sniffed.data, 0, sniffed.length) != NULL)
        return fore_fail(error, FORE_UNSUPPORTED, "it is not text; save the trace as CSV");
    if (sniffed.data[0] == '{' || (sniffed.length > 1 && memcmp(sniffed.data, "[{", 2) == 0))
        return fore_fail(error, FORE_UNSUPPORTED, "it is JSON; save the trace as CSV");
    return FORE_OK;
}

/* Files that were joined have a header each. */
static bool repeats_header(const struct parser *parser)
{
    const struct fore_trace_columns *columns = &parser->cells.layout.columns;
    struct fore_trace_columns again = fore_trace_columns_named(&parser->row);

    for (size_t role = 0; role < FORE_TRACE_ROLE_COUNT; role++) {
        if (again.of[role].place != columns->of[role].place ||
            again.of[role].unit != columns->of[role].unit)
            return false;
    }
    return true;
}

/* In a log, a full disk or a crash may have cut any line. */
static bool lacks_its_end(const struct parser *parser)
{
    const struct fore_trace_columns *columns = &parser->cells.layout.columns;

    if (fore_trace_has(columns, FORE_TRACE_VERSION))
        return fore_trace_cell(columns, &parser->row, FORE_TRACE_VERSION).length == 0;

    return fore_trace_lines_is_unended(&parser->lines) && parser->row.count < columns->count;
}

static void count_cut_row(struct parser *parser)
{
    if (parser->builder.trace->cut_rows++ == 0)
        parser->first_cut_line = fore_trace_lines_number(&parser->lines);
}

static enum fore_status take_row(struct parser *parser, struct fore_error *error)
{
    struct fore_logged_access access;
    enum fore_status status = fore_trace_lines_take(&parser->lines, &parser->row, error);

    if (status == FORE_OK && parser->row.count == 0)
        return FORE_OK;

    bool is_cut = status == FORE_OK && lacks_its_end(parser);

    if (status == FORE_OK)
        status = is_cut ? FORE_CORRUPT
                        : fore_trace_row_read(&parser->cells, &parser->row, &access, error);

    if (status == FORE_CORRUPT) {
        if (fore_trace_lines_is_remark(&parser->lines) || repeats_header(parser))
            return FORE_OK;
        if (!is_cut &&
            !(fore_trace_lines_is_unended(&parser->lines) && parser->builder.trace->reads > 0))
            return status;

        count_cut_row(parser);
        return FORE_OK;
    }

    if (status == FORE_OK && access.event != FORE_EVENT_COUNT)
        return fore_trace_builder_add(&parser->builder, &access, error);

    parser->builder.trace->skipped_rows += status == FORE_OK;
    return status;
}

static enum fore_status take_rows(struct parser *parser, struct fore_error *error)
{
    struct fore_trace_lines *lines = &parser->lines;
    enum fore_status status = FORE_OK;

    *lines = parser->cells.layout.lines;

    for (size_t i = 1; status == FORE_OK && lines->next < lines->text.length; i++) {
        status = take_row(parser, error);

        if (status != FORE_OK && status != FORE_INTERRUPTED)
            return fore_error_wrap(error, status, "line %zu", fore_trace_lines_number(lines));

        if (status == FORE_OK && i % ROWS_BETWEEN_CHECKS == 0) {
            fore_report_progress(
                &(struct fore_progress){"reading", lines->next, lines->text.length, 0, false});
            status = fore_check_interrupt(error);
        }
    }
    return status;
}

static void warn_of_gaps(const struct parser *parser)
{
    const struct fore_trace *trace = parser->builder.trace;

    if (trace->cut_rows == 1)
        fore_warn("line %zu is cut short, and is left out", parser->first_cut_line);
    if (trace->cut_rows > 1)
        fore_warn("%" PRIu64 " lines are cut short, and are left out; the first is line %zu",
                  trace->cut_rows, parser->first_cut_line);

    if (trace->skipped_rows > 0)
        fore_warn("rows that are no reads, or have no size, are left out: %" PRIu64,
                  trace->skipped_rows);
    if (trace->lost_accesses > 0)
        fore_warn("the log lacks accesses that could not be recorded: %" PRIu64,
                  trace->lost_accesses);

    if (parser->cells.survey.has_spreadsheet_days && parser->cells.dialect.time_unit_ns == 0 &&
        parser->cells.layout.columns.of[FORE_TRACE_TIME].unit == 0)
        fore_warn("the times are read as a spreadsheet's days; if they are seconds, give "
                  "--time-unit s");
}

static enum fore_status parse_narrow(struct fore_view text,
                                     const struct fore_trace_options *options,
                                     struct fore_trace *trace, struct fore_error *error)
{
    struct parser *parser = calloc(1, sizeof *parser);

    if (parser == NULL)
        return fore_fail_memory(error);

    parser->cells.dialect = options->dialect;
    parser->builder = (struct fore_trace_builder){.trace = trace, .options = options};

    enum fore_status status =
        fore_trace_layout_detect(past_mark(text), &parser->row, &parser->cells.layout, error);

    if (status == FORE_OK)
        status = take_rows(parser, error);
    fore_trace_builder_fini(&parser->builder);

    if (status == FORE_OK) {
        warn_of_gaps(parser);
        status = fore_trace_builder_finish(&parser->builder, error);
    }

    fore_buffer_fini(&parser->row.bytes);
    free(parser);
    return status;
}

enum fore_status fore_trace_parse(struct fore_view text, const struct fore_trace_options *options,
                                  struct fore_trace *trace, struct fore_error *error)
{
    enum fore_encoding encoding = fore_encoding_detect(text);
    struct fore_buffer narrow = {0};
    enum fore_status status = fore_trace_check_start(text, error);

    *trace = (struct fore_trace){0};

    if (status == FORE_OK && encoding != FORE_UTF8) {
        fore_utf16_convert(text, encoding, &narrow);
        text = fore_buffer_view(&narrow);
        status = narrow.failed ? fore_fail_memory(error) : FORE_OK;
    }

    if (status == FORE_OK)
        status = parse_narrow(text, options, trace, error);

    fore_buffer_fini(&narrow);
    return status;
}
