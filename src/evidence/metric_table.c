/* Metrics from CSV. Each cell of values gets a set of labels, from its row and its column, and is
 * then named as a scraped sample is. A row is either understood, or left out and counted. */

#include "evidence/metric_table.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "evidence/metric_names.h"
#include "evidence/metric_survey.h"
#include "evidence/omissions.h"
#include "format/quantity.h"
#include "format/text.h"
#include "format/trace_cells.h"

#define ROWS_BETWEEN_CHECKS 4096
#define SHOWN_BYTES_MAX 64

struct table {
    struct fore_metric_header header;
    struct fore_trace_cells cells;
    struct fore_trace_lines lines;
    struct fore_row row;

    char decimal_marks[FORE_ROW_CELLS_MAX];
    double scales[FORE_ROW_CELLS_MAX]; /* of the units in the header */
    size_t naming_places[FORE_ROW_CELLS_MAX];
    size_t naming_count;
    bool lists_machines;

    /* Where a column alone names its series: the place of that plus one, once it is known. */
    size_t series_places[FORE_ROW_CELLS_MAX];

    struct fore_series_namer namer;
    struct fore_buffer file_metric;
    struct fore_buffer file_machine;

    size_t row_count;
    struct fore_omissions bad_rows;
    struct fore_omissions bad_cells;
    struct fore_omissions repeats;
};

static void table_close(struct table *table)
{
    fore_buffer_fini(&table->header.names.bytes);
    fore_buffer_fini(&table->row.bytes);
    fore_series_namer_fini(&table->namer);
    fore_buffer_fini(&table->file_metric);
    fore_buffer_fini(&table->file_machine);
    free(table);
}

bool fore_metric_table_recognise(struct fore_view start)
{
    struct table *table = calloc(1, sizeof *table);

    if (table == NULL)
        return false;

    bool is_table = fore_metric_header_find(start, &table->row, &table->header);

    table_close(table);
    return is_table;
}

static void omit(const struct table *table, struct fore_omissions *omissions, const char *cause)
{
    if (omissions->count++ == 0)
        fore_error_format(&omissions->first, "line %zu: %s", fore_trace_lines_number(&table->lines),
                          cause);
}

static struct fore_view cell_at(const struct table *table, size_t place)
{
    return place < table->row.count ? fore_row_value(&table->row, place) : fore_view_of_text("");
}

static bool has_braces(struct fore_view name)
{
    return name.length > 0 && name.data[name.length - 1] == '}';
}

/* A name may be a whole series, as in DCGM_FI_DEV_GPU_UTIL{gpu="0"}. */
static enum fore_status add_name(struct fore_label_set *labels, const char *label,
                                 struct fore_view name, struct fore_error *error)
{
    struct fore_view rest = name;
    size_t count = labels->count;

    if (has_braces(name) && fore_label_set_parse(labels, &rest, error) == FORE_OK &&
        rest.length == 0)
        return FORE_OK;

    labels->count = count;
    return fore_label_set_add(labels, fore_view_of_text(label), name, error);
}

static enum fore_status label_by_row(struct table *table, size_t place, struct fore_error *error)
{
    struct fore_label_set *labels = &table->namer.labels;
    struct fore_view cell = cell_at(table, place);

    if (table->header.uses[place] == FORE_COLUMN_METRIC)
        return add_name(labels, FORE_NAME_LABEL, cell, error);
    if (table->header.uses[place] == FORE_COLUMN_MACHINE)
        return fore_label_set_add(labels, fore_view_of_text("machine"), cell, error);

    return fore_label_set_add(labels, fore_row_value(&table->header.names, place), cell, error);
}

static enum fore_status find_series(struct table *table, size_t place,
                                    struct fore_metric_series **series, struct fore_error *error)
{
    struct fore_metrics *metrics = table->namer.metrics;
    struct fore_view name = fore_row_value(&table->header.names, place);
    enum fore_status status = FORE_OK;

    if (table->series_places[place] != 0) {
        *series = fore_metrics_at(metrics, table->series_places[place] - 1);
        return FORE_OK;
    }

    fore_label_set_clear(&table->namer.labels);

    for (size_t i = 0; status == FORE_OK && i < table->naming_count; i++)
        status = label_by_row(table, table->naming_places[i], error);

    if (status == FORE_OK && !table->header.has_metric &&
        !fore_text_is_among(name, (const char *[]){"value", NULL}))
        status = add_name(&table->namer.labels, table->lists_machines ? "machine" : FORE_NAME_LABEL,
                          name, error);

    if (status == FORE_OK)
        status = fore_series_namer_find(&table->namer, series, error);
    if (status == FORE_OK && table->naming_count == 0)
        table->series_places[place] = (size_t)(*series - fore_metrics_at(metrics, 0)) + 1;
    return status;
}

static double value_at(struct table *table, size_t place)
{
    struct fore_view cell = cell_at(table, place);
    struct fore_quantity quantity;

    if (!fore_quantity_parse(cell, &quantity)) {
        struct fore_error cause;

        cell.length = fore_min(cell.length, SHOWN_BYTES_MAX);
        fore_error_format(&cause, "\"%.*s\" is not a number", FORE_VIEW_ARGUMENTS(cell));
        omit(table, &table->bad_cells, cause.message);
        return NAN;
    }

    if (quantity.doubtful_mark != 0 && quantity.doubtful_mark != table->decimal_marks[place])
        quantity.number = round(quantity.number * FORE_GROUP_FACTOR);

    return quantity.scale != 0 ? quantity.number * (quantity.scale / table->scales[place])
                               : quantity.number;
}

static enum fore_status take_value(struct table *table, size_t place, double seconds,
                                   struct fore_error *error)
{
    struct fore_metric_series *series;
    double value = value_at(table, place);

    /* A gap. Grafana leaves most cells empty where machines are scraped at different moments. */
    if (isnan(value))
        return FORE_OK;

    enum fore_status status = find_series(table, place, &series, error);

    if (status != FORE_OK)
        return status;

    const struct fore_reading *readings = FORE_ITEMS(series->readings, struct fore_reading);
    size_t count = FORE_ITEM_COUNT(series->readings, struct fore_reading);

    if (count > 0 && readings[count - 1].seconds == seconds && readings[count - 1].value != value)
        omit(table, &table->repeats,
             "it has the time, machine and metric of an earlier row; keep the seconds in the "
             "times, and name a machine's parts in a column such as gpu");

    return fore_series_add(series, seconds, value, error);
}

static enum fore_status check_width(const struct table *table, struct fore_error *error)
{
    size_t width = table->header.names.count;

    if (table->row.count < width && fore_trace_lines_is_unended(&table->lines))
        return fore_fail(error, FORE_CORRUPT, "it is cut short");

    for (size_t place = width; place < table->row.count; place++) {
        if (cell_at(table, place).length > 0)
            return fore_fail(error, FORE_CORRUPT,
                             "it has %zu cells, but the header has %zu; a cell that holds the "
                             "separator needs quotes",
                             table->row.count, width);
    }
    return FORE_OK;
}

static enum fore_status take_cells(struct table *table, struct fore_error *error)
{
    uint64_t time_ns = 0;
    enum fore_status status = check_width(table, error);

    if (status == FORE_OK)
        status =
            fore_trace_cells_time(&table->cells, &table->row, FORE_TRACE_TIME, &time_ns, error);

    uint64_t whole_seconds = time_ns / FORE_SECOND_NS;
    double seconds = (double)whole_seconds + fore_seconds(time_ns % FORE_SECOND_NS);

    for (size_t place = 0; status == FORE_OK && place < table->header.names.count; place++) {
        if (table->header.uses[place] == FORE_COLUMN_VALUES)
            status = take_value(table, place, seconds, error);
    }
    return status;
}

static bool is_header(const struct table *table)
{
    size_t place = table->header.layout.columns.of[FORE_TRACE_TIME].place;
    struct fore_view name = fore_row_value(&table->header.names, place);

    return name.length > 0 && fore_view_equal(cell_at(table, place), name);
}

static enum fore_status take_row(struct table *table, struct fore_error *error)
{
    enum fore_status status = fore_trace_lines_take(&table->lines, &table->row, error);

    if (status == FORE_OK && (table->row.count == 0 || fore_trace_lines_is_remark(&table->lines) ||
                              fore_metric_header_is_repeated(&table->header, &table->row)))
        return FORE_OK;
    if (status == FORE_OK && is_header(table))
        return fore_fail(error, FORE_UNSUPPORTED,
                         "a table with other columns starts here; give it a file of its own");

    if (status == FORE_OK)
        status = take_cells(table, error);

    table->row_count += status == FORE_OK;
    if (status != FORE_CORRUPT)
        return status;

    omit(table, &table->bad_rows, error->message);
    return FORE_OK;
}

static enum fore_status take_rows(struct table *table, struct fore_error *error)
{
    for (size_t i = 1; table->lines.next < table->lines.text.length; i++) {
        enum fore_status status = take_row(table, error);

        if (status != FORE_OK)
            return fore_error_wrap(error, status, "line %zu",
                                   fore_trace_lines_number(&table->lines));

        if (i % ROWS_BETWEEN_CHECKS == 0 && fore_check_interrupt(error) != FORE_OK)
            return FORE_INTERRUPTED;
    }

    if (table->bad_rows.count > table->row_count)
        return fore_fail(error, FORE_CORRUPT, "%s", table->bad_rows.first.message);
    return FORE_OK;
}

/* As in "memory.used [MiB]" or "Power (kW)". */
static double scale_in_name(struct fore_view name)
{
    size_t start = name.length;

    if (name.length == 0 || strchr("])", name.data[name.length - 1]) == NULL)
        return 1;

    while (start > 0 && name.data[start - 1] != '[' && name.data[start - 1] != '(')
        start--;
    return start > 0 && start < name.length
               ? fore_unit_scale((struct fore_view){name.data + start, name.length - start - 1})
               : 1;
}

static enum fore_status lay_out_columns(struct table *table, struct fore_error *error)
{
    const struct fore_metric_header *header = &table->header;
    bool has_values = false;

    table->lines = header->layout.lines;
    table->cells = (struct fore_trace_cells){
        .layout = header->layout,
        .dialect = {.date_order = FORE_DATE_ORDER_UNKNOWN},
        .is_without_options = true,
    };

    for (size_t place = 0; place < header->names.count; place++) {
        if (header->uses[place] == FORE_COLUMN_VALUES) {
            table->scales[place] = scale_in_name(fore_row_value(&header->names, place));
            table->cells.dialect.decimal_mark = table->decimal_marks[place];
            has_values = true;
        } else if (header->uses[place] != FORE_COLUMN_UNUSED) {
            table->naming_places[table->naming_count++] = place;
        }
    }
    return has_values ? FORE_OK : fore_fail(error, FORE_CORRUPT, "no column holds numbers");
}

static bool names_whole_series(const struct fore_metric_header *header)
{
    for (size_t place = 0; place < header->names.count; place++) {
        if (header->uses[place] == FORE_COLUMN_VALUES &&
            !has_braces(fore_row_value(&header->names, place)))
            return false;
    }
    return true;
}

static enum fore_status name_by_file(struct table *table, const char *path,
                                     struct fore_texts *notes, struct fore_error *error)
{
    const struct fore_metric_header *header = &table->header;
    bool is_sure = true;

    fore_path_name_metric(path, &table->file_metric);
    fore_path_name_machine(path, &table->file_machine);
    if (table->file_metric.failed || table->file_machine.failed)
        return fore_fail_memory(error);

    table->namer.metric = header->has_metric ? NULL : fore_buffer_text(&table->file_metric);
    table->namer.machine = header->has_machine ? NULL : fore_buffer_text(&table->file_machine);

    if (!header->has_machine && !names_whole_series(header))
        table->lists_machines = fore_metric_header_lists_machines(
            header, fore_buffer_view(&table->file_metric), &is_sure);

    if (is_sure)
        return FORE_OK;
    return fore_texts_add(notes,
                          table->lists_machines
                              ? "it has no column named machine, so each column is taken as a "
                                "machine, and the file as one metric"
                              : "it has no column named machine, so each column is taken as a "
                                "metric, and the file as one machine",
                          error);
}

enum fore_status fore_metric_table_read(struct fore_view text, const char *path,
                                        struct fore_metrics *metrics, struct fore_texts *notes,
                                        struct fore_error *error)
{
    struct table *table = calloc(1, sizeof *table);
    enum fore_status status = FORE_OK;

    if (table == NULL)
        return fore_fail_memory(error);

    table->namer.metrics = metrics;

    if (!fore_metric_header_find(text, &table->row, &table->header))
        status =
            fore_fail(error, FORE_CORRUPT, "it has no header such as time,machine,metric,value");
    if (status == FORE_OK)
        status = fore_metric_survey(&table->header, &table->row, table->decimal_marks, error);
    if (status == FORE_OK)
        status = lay_out_columns(table, error);
    if (status == FORE_OK)
        status = name_by_file(table, path, notes, error);
    if (status == FORE_OK)
        status = take_rows(table, error);

    if (status == FORE_OK)
        status = fore_omissions_note(&table->bad_rows, "row", notes, error);
    if (status == FORE_OK)
        status = fore_omissions_note(&table->bad_cells, "cell", notes, error);
    if (status == FORE_OK)
        status = fore_omissions_note(&table->repeats, "value", notes, error);

    table_close(table);
    return status;
}
