/* Reads Slurm's topology.conf. What hangs from several switches has no one switch above it, so the
 * way up ends there. */

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "evidence/wiring.h"
#include "format/host_list.h"
#include "format/text.h"

struct cable {
    const char *lower;
    const char *upper; /* NULL once it is known that there are several */
};

struct fabric {
    struct fore_wiring *wiring;
    struct fore_buffer to_machines; /* of cables */
    struct fore_buffer to_switches;
};

static const char *const naming_keys[] = {"SwitchName", "BlockName", NULL};
static const char *const machine_keys[] = {"Nodes", NULL};
static const char *const switch_keys[] = {"Switches", NULL};

/* Drops comments, and joins lines that end in a backslash. Returns how many it took. */
static size_t take_line(struct fore_view *rest, struct fore_buffer *line)
{
    size_t count = 0;

    fore_buffer_clear(line);

    for (bool goes_on = true; goes_on && rest->length > 0; count++) {
        const uint8_t *feed = memchr(rest->data, '\n', rest->length);
        size_t used = feed != NULL ? (size_t)(feed - rest->data) + 1 : rest->length;
        const uint8_t *comment = memchr(rest->data, '#', used);
        size_t length = comment != NULL ? (size_t)(comment - rest->data) : used;

        while (length > 0 && isspace(rest->data[length - 1]))
            length--;

        goes_on = length > 0 && rest->data[length - 1] == '\\';
        fore_buffer_append(line, rest->data, length - goes_on);
        *rest = (struct fore_view){rest->data + used, rest->length - used};
    }
    return count;
}

/* Up to a space or an equals sign. */
static struct fore_view take_word(const char **at)
{
    *at += strspn(*at, " \t\"");

    struct fore_view word = {(const uint8_t *)*at, strcspn(*at, " \t\"=")};

    *at += word.length;
    *at += strspn(*at, " \t\"");
    return word;
}

bool fore_wiring_is_slurm(struct fore_view text)
{
    struct fore_buffer line = {0};
    bool is_slurm = false;

    while (!is_slurm && take_line(&text, &line) > 0) {
        const char *at = fore_buffer_text(&line);

        is_slurm = fore_text_is_among(take_word(&at), naming_keys) && *at == '=';
    }

    fore_buffer_fini(&line);
    return is_slurm;
}

static enum fore_status read_line(struct fabric *fabric, const char *at, struct fore_error *error)
{
    struct fore_texts *names = &fabric->wiring->names;
    const char *upper = NULL;

    if (!fore_text_is_utf8(fore_view_of_text(at)))
        return fore_fail(error, FORE_CORRUPT, "it is not UTF-8");

    while (*at != 0) {
        struct fore_view key = take_word(&at);

        if (*at++ != '=')
            return fore_fail(error, FORE_CORRUPT, "\"%.*s\" is not of the form Key=Value",
                             FORE_VIEW_ARGUMENTS(key));

        struct fore_view value = take_word(&at);
        bool is_name = fore_text_is_among(key, naming_keys);
        bool has_machines = fore_text_is_among(key, machine_keys);
        size_t first = names->count;

        if (!is_name && !has_machines && !fore_text_is_among(key, switch_keys))
            continue;

        enum fore_status status = fore_host_list_expand(value, names, error);

        if (status != FORE_OK)
            return status;
        if (is_name && names->count == first + 1)
            upper = names->items[first];
        if (upper == NULL)
            return fore_fail(error, FORE_CORRUPT, "it does not start with one SwitchName");

        for (size_t i = first; !is_name && i < names->count; i++) {
            struct cable cable = {names->items[i], upper};

            fore_buffer_append(has_machines ? &fabric->to_machines : &fabric->to_switches, &cable,
                               sizeof cable);
        }
    }
    return FORE_OK;
}

static int compare_cables(const void *a, const void *b)
{
    return strcasecmp(((const struct cable *)a)->lower, ((const struct cable *)b)->lower);
}

/* Leaves one cable for each lower end, in order. */
static void settle(struct fore_buffer *list)
{
    struct cable *cables = FORE_ITEMS(*list, struct cable);
    size_t count = FORE_ITEM_COUNT(*list, struct cable);
    size_t kept = 0;

    if (count > 0)
        qsort(cables, count, sizeof *cables, compare_cables);

    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || compare_cables(&cables[kept - 1], &cables[i]) != 0)
            cables[kept++] = cables[i];
        else if (cables[kept - 1].upper != NULL &&
                 strcmp(cables[kept - 1].upper, cables[i].upper) != 0)
            cables[kept - 1].upper = NULL;
    }
    list->length = kept * sizeof *cables;
}

static const char *switch_above(const struct fabric *fabric, const char *name)
{
    struct cable wanted = {name, NULL};
    size_t count = FORE_ITEM_COUNT(fabric->to_switches, struct cable);

    if (name == NULL || count == 0)
        return NULL;

    const struct cable *cable =
        bsearch(&wanted, fabric->to_switches.data, count, sizeof wanted, compare_cables);

    return cable != NULL ? cable->upper : NULL;
}

static void add_sockets(struct fabric *fabric)
{
    settle(&fabric->to_machines);
    settle(&fabric->to_switches);

    for (size_t i = 0; i < FORE_ITEM_COUNT(fabric->to_machines, struct cable); i++) {
        const struct cable *cable = &FORE_ITEMS(fabric->to_machines, struct cable)[i];
        struct fore_socket socket = {cable->lower, {cable->upper}, FORE_NO_RANK, 0};

        for (size_t level = 1; level < FORE_SWITCH_LEVELS_MAX; level++)
            socket.switches[level] = switch_above(fabric, socket.switches[level - 1]);

        fore_buffer_append(&fabric->wiring->sockets, &socket, sizeof socket);
    }
}

enum fore_status fore_wiring_parse_slurm(struct fore_view text, struct fore_wiring *wiring,
                                         struct fore_error *error)
{
    struct fabric fabric = {.wiring = wiring};
    struct fore_buffer line = {0};
    enum fore_status status = FORE_OK;

    for (size_t number = 1; status == FORE_OK && text.length > 0;) {
        size_t count = take_line(&text, &line);

        status = read_line(&fabric, fore_buffer_text(&line), error);
        if (status != FORE_OK)
            fore_error_prefix(error, "line %zu", number);

        number += count;
    }

    if (line.failed || fabric.to_machines.failed || fabric.to_switches.failed)
        status = fore_fail_memory(error);
    if (status == FORE_OK)
        add_sockets(&fabric);

    fore_buffer_fini(&line);
    fore_buffer_fini(&fabric.to_machines);
    fore_buffer_fini(&fabric.to_switches);
    return status;
}
