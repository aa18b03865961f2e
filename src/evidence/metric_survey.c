/* A first pass over a table of metrics. */

#include "evidence/metric_survey.h"

#include <math.h>
#include <stdlib.h>

#include "base/observer.h"
#include "format/quantity.h"

#define ROWS_BETWEEN_CHECKS 4096
#define GPUS_MAX 16
#define EVENNESS 0.75

struct tally {
    size_t number_count;
    size_t text_count;

    char decimal_mark;
    char doubtful_mark;
    size_t doubtful_count;
    struct fore_trace_lines first_doubt;

    bool has_measures; /* which no numbering has: fractions, signs or units */
    double greatest;
    size_t greatest_count;
    size_t zero_count;
};

static void count_cell(struct tally *tally, struct fore_view cell,
                       const struct fore_trace_lines *lines)
{
    struct fore_quantity quantity;
    bool is_text = !fore_quantity_parse(cell, &quantity);

    tally->text_count += is_text;
    if (is_text || isnan(quantity.number))
        return;

    tally->number_count++;
    if (tally->decimal_mark == 0)
        tally->decimal_mark = quantity.decimal_mark;

    if (quantity.doubtful_mark != 0 && tally->doubtful_count++ == 0) {
        tally->doubtful_mark = quantity.doubtful_mark;
        tally->first_doubt = *lines;
    }

    if (quantity.number > tally->greatest) {
        tally->greatest = quantity.number;
        tally->greatest_count = 0;
    }

    tally->greatest_count += quantity.number == tally->greatest;
    tally->zero_count += quantity.number == 0;
    tally->has_measures |= quantity.scale != 0 || quantity.number != floor(fabs(quantity.number));
}

static enum fore_status count_rows(const struct fore_metric_header *header, struct fore_row *row,
                                   struct tally *tallies, struct fore_error *error)
{
    struct fore_trace_lines lines = header->layout.lines;
    enum fore_status status = FORE_OK;

    for (size_t i = 1; status == FORE_OK && lines.next < lines.text.length; i++) {
        bool is_read = fore_trace_lines_take(&lines, row, error) == FORE_OK &&
                       !fore_trace_lines_is_remark(&lines) &&
                       !fore_metric_header_is_repeated(header, row);

        for (size_t place = 0; is_read && place < fore_min(row->count, header->names.count);
             place++) {
            if (header->uses[place] == FORE_COLUMN_VALUES ||
                header->uses[place] == FORE_COLUMN_LABEL_OR_VALUES)
                count_cell(&tallies[place], fore_row_value(row, place), &lines);
        }

        if (i % ROWS_BETWEEN_CHECKS == 0)
            status = fore_check_interrupt(error);
    }
    return status;
}

/* The first and the last of many parts each have their share of the rows. */
static bool is_numbering(const struct tally *tally)
{
    double share = (double)tally->number_count / (tally->greatest + 1);
    double fewer = (double)fore_min(tally->zero_count, tally->greatest_count);
    double more = (double)fore_max(tally->zero_count, tally->greatest_count);

    return !tally->has_measures &&
           (tally->greatest < GPUS_MAX || (fewer >= EVENNESS * share && EVENNESS * more <= share));
}

static enum fore_column_use settle_use(enum fore_column_use use, const struct tally *tally,
                                       bool has_metric)
{
    bool has_numbers = tally->number_count > (has_metric ? 0 : tally->text_count);

    if (use == FORE_COLUMN_LABEL_OR_VALUES)
        return has_numbers && !is_numbering(tally) ? FORE_COLUMN_VALUES : FORE_COLUMN_LABEL;
    return use == FORE_COLUMN_VALUES && !has_numbers ? FORE_COLUMN_UNUSED : use;
}

/* Any column's, or else that of the countries that separate with commas. */
static char common_mark(const struct fore_metric_header *header, const struct tally *tallies)
{
    for (size_t place = 0; place < header->names.count; place++) {
        if (header->uses[place] == FORE_COLUMN_VALUES && tallies[place].decimal_mark != 0)
            return tallies[place].decimal_mark;
    }
    return header->layout.lines.separator == ',' ? '.' : 0;
}

static enum fore_status settle_marks(const struct fore_metric_header *header,
                                     const struct tally *tallies, char *decimal_marks,
                                     struct fore_error *error)
{
    char common = common_mark(header, tallies);

    for (size_t place = 0; place < header->names.count; place++) {
        const struct tally *tally = &tallies[place];

        decimal_marks[place] = (char)(tally->decimal_mark != 0 ? tally->decimal_mark : common);

        if (header->uses[place] != FORE_COLUMN_VALUES || decimal_marks[place] != 0 ||
            tally->doubtful_count == 0)
            continue;

        if (tally->doubtful_count < tally->number_count)
            return fore_fail(
                error, FORE_CORRUPT,
                "line %zu: the \"%c\" in column %zu may mark decimals or thousands, and "
                "no cell says which; save the numbers without thousands marks",
                fore_trace_lines_number(&tally->first_doubt), tally->doubtful_mark, place + 1);

        /* If all values shift alike, the same machine stands out. */
        decimal_marks[place] = tally->doubtful_mark;
    }
    return FORE_OK;
}

enum fore_status fore_metric_survey(struct fore_metric_header *header, struct fore_row *row,
                                    char decimal_marks[FORE_ROW_CELLS_MAX],
                                    struct fore_error *error)
{
    struct tally *tallies = calloc(header->names.count, sizeof *tallies);

    if (tallies == NULL)
        return fore_fail_memory(error);

    enum fore_status status = count_rows(header, row, tallies, error);

    for (size_t place = 0; place < header->names.count; place++)
        header->uses[place] = settle_use(header->uses[place], &tallies[place], header->has_metric);

    if (status == FORE_OK)
        status = settle_marks(header, tallies, decimal_marks, error);

    free(tallies);
    return status;
}
