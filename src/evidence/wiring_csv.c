/* Reads topology.csv. Its header is the first row that names a machine's column and one more of
 * ours, with whichever separator makes it so. */

#include <ctype.h>
#include <stdlib.h>

#include "evidence/wiring.h"
#include "format/csv.h"
#include "format/host_list.h"
#include "format/numeral.h"
#include "format/text.h"

#define TITLE_ROWS_MAX 50
#define COLUMN_NAME_BYTES_MAX 16
#define NO_COLUMN SIZE_MAX

enum role {
    MACHINE,
    RANK,
    SWITCH,
    ROLE_COUNT = SWITCH + FORE_SWITCH_LEVELS_MAX
};

struct table {
    struct fore_view rest;
    size_t line; /* of the row in hand */
    char separator;
    size_t columns[ROLE_COUNT];
    struct fore_row row;
};

static enum fore_status take_row(struct table *table, struct fore_error *error)
{
    size_t used = 0;
    enum fore_status status =
        fore_csv_row_parse(table->rest, true, table->separator, &table->row, &used, error);

    table->rest = (struct fore_view){table->rest.data + used, table->rest.length - used};
    table->line++;
    return status;
}

/* Only letters and digits count. */
static size_t role_of(struct fore_view cell)
{
    static const char *const names[ROLE_COUNT][5] = {
        {"machine", "host", "hostname", "node"},
        {"rank"},
        {"switch", "switch1"},
        {"switch2"},
        {"switch3"},
        {"switch4"},
    };
    uint8_t name[COLUMN_NAME_BYTES_MAX];
    size_t length = 0;
    size_t role = 0;

    for (size_t i = 0; i < cell.length && length < sizeof name; i++) {
        if (cell.data[i] < 0x80 && isalnum(cell.data[i]))
            name[length++] = cell.data[i];
    }

    while (role < ROLE_COUNT && !fore_text_is_among((struct fore_view){name, length}, names[role]))
        role++;
    return role;
}

static bool is_header(struct table *table)
{
    size_t *columns = table->columns;

    for (size_t role = 0; role < ROLE_COUNT; role++)
        columns[role] = NO_COLUMN;

    for (size_t i = table->row.count; i-- > 0;) {
        size_t role = role_of(fore_row_value(&table->row, i));

        if (role < ROLE_COUNT)
            columns[role] = i;
    }
    return columns[MACHINE] != NO_COLUMN &&
           (columns[SWITCH] != NO_COLUMN || columns[RANK] != NO_COLUMN);
}

static bool find_header(struct table *table, struct fore_view text)
{
    struct fore_error ignored;

    for (const char *separator = ",;\t|"; *separator != 0; separator++) {
        table->rest = text;
        table->line = 0;
        table->separator = *separator;

        while (table->line < TITLE_ROWS_MAX && take_row(table, &ignored) == FORE_OK) {
            if (is_header(table))
                return true;
        }
    }
    return false;
}

/* Without the spaces at its ends, be they ones that do not break. */
static struct fore_view cell_of(const struct table *table, size_t role)
{
    if (table->columns[role] >= table->row.count)
        return fore_view_of_text("");

    struct fore_view cell = fore_row_value(&table->row, table->columns[role]);
    const uint8_t *end = cell.data + cell.length;
    struct fore_view trimmed = {cell.data, 0};

    for (const uint8_t *at = cell.data; at < end;) {
        size_t space = fore_space_bytes(at, end);

        at += fore_max(space, 1);

        if (space == 0)
            trimmed.length = (size_t)(at - trimmed.data);
        else if (trimmed.length == 0)
            trimmed.data = at;
    }
    return trimmed;
}

static enum fore_status parse_rank(struct fore_view cell, uint32_t *rank, struct fore_error *error)
{
    struct fore_numeral numeral;
    bool is_number = fore_numeral_parse(cell, &numeral) && numeral.rest.length == 0;

    /* A rank is whole, so the mark in 1,024 groups thousands. */
    if (is_number && numeral.doubtful_mark != 0)
        fore_numeral_settle(&numeral, fore_other_mark(numeral.doubtful_mark));

    if (!is_number || numeral.billionths != 0 || numeral.whole >= FORE_RANKS_MAX)
        return fore_fail(error, FORE_CORRUPT, "the rank is not a whole number from 0 to %u",
                         FORE_RANKS_MAX - 1);

    *rank = (uint32_t)numeral.whole;
    return FORE_OK;
}

static enum fore_status keep_name(struct fore_wiring *wiring, struct fore_view cell,
                                  const char **name, struct fore_error *error)
{
    if (cell.length == 0)
        return FORE_OK;
    if (!fore_text_is_utf8(cell))
        return fore_fail(error, FORE_CORRUPT, "a name is not UTF-8; save the file so");

    char *text = strndup((const char *)cell.data, cell.length);
    enum fore_status status =
        text != NULL ? fore_texts_add(&wiring->names, text, error) : fore_fail_memory(error);

    if (status == FORE_OK)
        *name = wiring->names.items[wiring->names.count - 1];

    free(text);
    return status;
}

static enum fore_status add_row(const struct table *table, struct fore_wiring *wiring,
                                struct fore_error *error)
{
    struct fore_socket socket = {.rank = FORE_NO_RANK, .line = table->line};
    struct fore_view machines = cell_of(table, MACHINE);
    struct fore_view rank = cell_of(table, RANK);
    enum fore_status status = rank.length > 0 ? parse_rank(rank, &socket.rank, error) : FORE_OK;

    for (size_t level = 0; status == FORE_OK && level < FORE_SWITCH_LEVELS_MAX; level++)
        status = keep_name(wiring, cell_of(table, SWITCH + level), &socket.switches[level], error);

    if (status != FORE_OK)
        return status;
    if (machines.length == 0)
        return fore_fail(error, FORE_CORRUPT, "the machine is missing");

    size_t first = wiring->names.count;
    bool is_list = rank.length == 0 && memchr(machines.data, '[', machines.length) != NULL &&
                   fore_text_is_utf8(machines);

    status = is_list ? fore_host_list_expand(machines, &wiring->names, error)
                     : keep_name(wiring, machines, &socket.machine, error);

    for (size_t i = first; i < wiring->names.count; i++) {
        socket.machine = wiring->names.items[i];
        fore_buffer_append(&wiring->sockets, &socket, sizeof socket);
    }
    return status;
}

/* A note has one cell, and a header may come again where files were joined. */
static bool is_passed_over(const struct table *table)
{
    struct fore_view first = fore_row_value(&table->row, 0);

    return fore_csv_filled_count(&table->row) <= 1 ||
           (first.length > 1 && memcmp(first.data, "# ", 2) == 0) ||
           (role_of(cell_of(table, MACHINE)) == MACHINE &&
            (role_of(cell_of(table, SWITCH)) == SWITCH || role_of(cell_of(table, RANK)) == RANK));
}

enum fore_status fore_wiring_parse_csv(struct fore_view text, struct fore_wiring *wiring,
                                       struct fore_error *error)
{
    struct table *table = calloc(1, sizeof *table);
    enum fore_status status = FORE_OK;

    if (table == NULL)
        return fore_fail_memory(error);

    if (!find_header(table, text))
        status = fore_fail(error, FORE_CORRUPT,
                           "it has neither a header with the columns machine and switch, nor "
                           "Slurm's SwitchName= lines");

    while (status == FORE_OK && table->rest.length > 0) {
        status = take_row(table, error);

        if (status == FORE_OK && !is_passed_over(table))
            status = add_row(table, wiring, error);
        if (status != FORE_OK)
            fore_error_prefix(error, "row %zu", table->line);
    }

    fore_buffer_fini(&table->row.bytes);
    free(table);
    return status;
}
