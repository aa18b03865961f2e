/* The header is the first line that some separator cuts into names, one of which stands above a
 * time. Case, spaces and punctuation in a name do not count. */

#include "evidence/metric_header.h"

#include <strings.h>

#include "base/numbers.h"
#include "evidence/metric_names.h"
#include "format/csv.h"
#include "format/date.h"
#include "format/numeral.h"
#include "format/text.h"

#define OPENING_LINES_MAX 100
#define LINES_BEFORE_TIME_MAX 3
#define LINE_BYTES_MAX (4 * FORE_MIB)
#define NAME_BYTES 32
#define LEAST_DATED_NUMBER 1000000000

/* In each list the most usual name comes first. */
static const char *const machine_names[] = {
    "machine",   "hostname",   "host",   "node",     "nodename", "machinename",
    "machineid", "nodeid",     "hostid", "instance", "server",   "servername",
    "computer",  "instanceid", "worker", "ip",       NULL};
static const char *const metric_names[] = {"metric", "metricname", "name",        "variable",
                                           "field",  "measure",    "measurement", "counter",
                                           "sensor", "series",     NULL};
static const char *const value_names[] = {"value", "metricvalue", "val", "reading", NULL};
static const char *const part_names[] = {
    "part", "index",  "gpuindex", "gpuid",     "uuid", "gpuuuid", "pcibusid",  "gpubusid", "serial",
    "port", "device", "deviceid", "interface", "nic",  "rank",    "localrank", NULL};
static const char *const doubtful_names[] = {"gpu", "cpu", "core", "disk", NULL};

static bool is_named(struct fore_view cell, const char *const *names)
{
    uint8_t simple[NAME_BYTES];
    size_t length = 0;

    for (size_t i = 0; i < cell.length && length < sizeof simple; i++) {
        uint8_t small = cell.data[i] | ' ';

        if ((small >= 'a' && small <= 'z') || fore_is_digit(cell.data[i]) || cell.data[i] == '%')
            simple[length++] = small;
    }
    return fore_text_is_among((struct fore_view){simple, length}, names);
}

static size_t find_named(const struct fore_row *row, const char *const *names)
{
    for (; *names != NULL; names++) {
        for (size_t place = 0; place < row->count; place++) {
            if (is_named(fore_row_value(row, place), (const char *[]){*names, NULL}))
                return place;
        }
    }
    return FORE_NO_COLUMN;
}

static bool has_name(const struct fore_row *row, const char *name)
{
    return find_named(row, (const char *[]){name, NULL}) != FORE_NO_COLUMN;
}

static bool is_time(struct fore_view cell, uint64_t least_number)
{
    struct fore_numeral numeral;
    struct fore_date date;

    if (fore_numeral_parse(cell, &numeral) && numeral.rest.length == 0)
        return numeral.whole >= least_number;
    return fore_date_parse(cell, &date);
}

static struct fore_trace_columns time_columns(const struct fore_row *names)
{
    struct fore_trace_columns named = fore_trace_columns_named(names);
    struct fore_trace_columns columns = fore_trace_columns_blank(names->count);

    columns.of[FORE_TRACE_TIME] = named.of[FORE_TRACE_TIME];
    columns.of[FORE_TRACE_DATE] = named.of[FORE_TRACE_DATE];
    return columns;
}

/* A time with an unusual name or none, as pandas writes its index, must be plain to see. */
static bool has_time(struct fore_metric_header *header, const struct fore_row *row)
{
    struct fore_trace_columns *columns = &header->layout.columns;
    size_t *place = &columns->of[FORE_TRACE_TIME].place;

    if (*place != FORE_NO_COLUMN) {
        /* Those of a training log are no times. */
        bool may_count =
            is_named(fore_row_value(&header->names, *place), (const char *[]){"epoch", NULL});

        return is_time(fore_trace_cell(columns, row, FORE_TRACE_TIME),
                       may_count ? LEAST_DATED_NUMBER : 0) ||
               is_time(fore_trace_cell(columns, row, FORE_TRACE_DATE), LEAST_DATED_NUMBER);
    }

    bool has_machine = find_named(&header->names, machine_names) != FORE_NO_COLUMN;

    for (size_t i = 0; i < fore_min(row->count, header->names.count); i++) {
        struct fore_view name = fore_row_value(&header->names, i);

        if ((has_machine || (i == 0 && name.length == 0)) && !fore_name_suggests_metric(name) &&
            is_time(fore_row_value(row, i), LEAST_DATED_NUMBER)) {
            *place = i;
            return true;
        }
    }
    return false;
}

static bool may_be_names(const struct fore_row *row)
{
    for (size_t place = 0; place < row->count; place++) {
        if (is_time(fore_row_value(row, place), LEAST_DATED_NUMBER))
            return false;
    }

    /* An operation log has times and machines too. */
    return fore_csv_filled_count(row) >= 2 && !(has_name(row, "kind") && has_name(row, "start"));
}

/* A row of units or remarks may lie between, but not another header. */
static bool tops_times(struct fore_metric_header *header, struct fore_row *row)
{
    struct fore_trace_lines lines = header->layout.lines;
    struct fore_error ignored;

    header->layout.columns = time_columns(&header->names);

    for (size_t i = 0; i < LINES_BEFORE_TIME_MAX; i++) {
        if (fore_trace_lines_take(&lines, row, &ignored) != FORE_OK)
            continue;
        if (row->count == 0)
            return i == 0 && lines.separator != ' ' &&
                   fore_trace_has(&header->layout.columns, FORE_TRACE_TIME);
        if (row->count >= 2 && has_time(header, row))
            return true;
        if (row->count >= 2 && time_columns(row).of[FORE_TRACE_TIME].place != FORE_NO_COLUMN)
            return false;
    }
    return false;
}

static enum fore_column_use use_of(struct fore_view name, bool has_metric)
{
    static const char *const countings[] = {"", "unnamed0", "id", "row", "no", "step", NULL};

    if (is_named(name, part_names))
        return FORE_COLUMN_LABEL;
    if (is_named(name, doubtful_names) || fore_label_is_of_metric(name))
        return has_metric ? FORE_COLUMN_LABEL : FORE_COLUMN_LABEL_OR_VALUES;

    /* A name in another script has no letters that count. */
    bool counts_rows = is_named(name, countings) && (name.length == 0 || name.data[0] <= INT8_MAX);

    return has_metric || counts_rows || is_named(name, machine_names) ? FORE_COLUMN_UNUSED
                                                                      : FORE_COLUMN_VALUES;
}

static void assign_uses(struct fore_metric_header *header)
{
    const struct fore_row *names = &header->names;
    const struct fore_trace_column *of = header->layout.columns.of;
    size_t machine = find_named(names, machine_names);
    size_t metric = find_named(names, metric_names);
    size_t value = find_named(names, value_names);

    header->has_machine = machine != FORE_NO_COLUMN;
    header->has_metric = metric != FORE_NO_COLUMN && value != FORE_NO_COLUMN;

    for (size_t place = 0; place < names->count; place++) {
        bool is_time = place == of[FORE_TRACE_TIME].place || place == of[FORE_TRACE_DATE].place;

        header->uses[place] =
            is_time ? FORE_COLUMN_UNUSED : use_of(fore_row_value(names, place), header->has_metric);
    }

    if (header->has_machine)
        header->uses[machine] = FORE_COLUMN_MACHINE;

    if (header->has_metric) {
        header->uses[metric] = FORE_COLUMN_METRIC;
        header->uses[value] = FORE_COLUMN_VALUES;
    }
}

bool fore_metric_header_find(struct fore_view text, struct fore_row *row,
                             struct fore_metric_header *header)
{
    struct fore_trace_lines lines = {.text = text, .line_bytes_max = LINE_BYTES_MAX};
    struct fore_error ignored;

    for (size_t i = 0; i < OPENING_LINES_MAX && lines.next < text.length; i++) {
        for (const char *separator = "\t;,| "; *separator != 0; separator++) {
            header->layout.lines = lines;
            header->layout.lines.separator = *separator;

            if (fore_trace_lines_take(&header->layout.lines, &header->names, &ignored) == FORE_OK &&
                may_be_names(&header->names) && tops_times(header, row)) {
                assign_uses(header);
                return true;
            }
        }
        lines = header->layout.lines;
    }
    return false;
}

static bool has_digit(struct fore_view name)
{
    for (size_t i = 0; i < name.length; i++) {
        if (fore_is_digit(name.data[i]))
            return true;
    }
    return false;
}

bool fore_metric_header_lists_machines(const struct fore_metric_header *header,
                                       struct fore_view file_name, bool *is_sure)
{
    size_t count = 0;
    size_t metric_count = 0;
    size_t numbered_count = 0;
    bool has_label = false;

    for (size_t place = 0; place < header->names.count; place++) {
        struct fore_view name = fore_row_value(&header->names, place);

        has_label |= header->uses[place] == FORE_COLUMN_LABEL;
        if (header->uses[place] != FORE_COLUMN_VALUES)
            continue;

        count++;
        if (fore_name_suggests_metric(name) || is_named(name, doubtful_names))
            metric_count++;
        else
            numbered_count += has_digit(name);
    }

    bool is_metrics_file = fore_name_suggests_metric(file_name);

    *is_sure = true;
    if (has_label || header->has_metric || metric_count > numbered_count)
        return false;
    if (is_metrics_file || (2 * numbered_count > count && count > 1 && !has_digit(file_name)))
        return true;

    *is_sure = false;
    return count > 1 && (2 * numbered_count > count || !has_digit(file_name));
}
