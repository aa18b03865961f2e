/* Resolves misses in passes. Where there are several, they take the workspace's halves in turn, so
 * that one is read while the one before is handed on, and storage is not left idle. */

#include "array/misses.h"

#include "array/order.h"
#include "array/storage.h"
#include "base/parallel.h"

#define OFFERS_A_TURN 2048
#define WARMING_DISTANCE 8

struct pass {
    struct fore_array *array;
    const struct fore_misses_spec *spec;

    /* Its part of the workspace. */
    size_t first_landing;
    size_t landing_count;
    struct fore_segment *wanted;
    struct fore_miss *offers;
    size_t wanted_count; /* and as many offers */

    size_t first_miss;
    size_t end_miss;
};

struct relay {
    struct pass reading;
    struct pass landed;
    size_t pass_lines;
};

/* Another thread or rank may have brought the line since it was missed. */
static bool land_from_table(struct pass *pass, uint64_t line, unsigned hold, uint8_t *landing)
{
    const struct fore_table *table = &pass->array->host;
    struct fore_place place = fore_table_find(table, line);

    if (place.tag == 0)
        return false;

    if (pass->spec->landed != NULL)
        return fore_table_read(table, place, 0, landing, table->stride_bytes);

    fore_store_half(&table->holds[place.slot], hold);
    return true;
}

/* Gives a landing to the misses that begin with one line, and returns how many they are. */
static size_t plan_line(struct pass *pass, struct fore_miss *misses, size_t count)
{
    const struct fore_array_budget *budget = &pass->array->budget;
    struct fore_workspace *workspace = pass->spec->workspace;
    uint64_t line = misses[0].row >> budget->line_shift;
    unsigned landing = (unsigned)(pass->first_landing + pass->landing_count++);
    uint8_t *data = workspace->landings + landing * budget->stride_bytes;
    size_t alike = 0;

    for (; alike < count && misses[alike].row >> budget->line_shift == line; alike++)
        misses[alike].landing = landing;

    /* The sort is stable, so this is the line's last use. */
    unsigned hold = pass->spec->landed == NULL ? misses[alike - 1].position : 0;
    uint64_t offset = line * budget->line_bytes;
    uint64_t length = fore_min(budget->line_bytes, pass->array->files.size_bytes - offset);

    if (alike + WARMING_DISTANCE < count && pass->array->host.set_count > 0)
        fore_table_prefetch(&pass->array->host,
                            misses[alike + WARMING_DISTANCE].row >> budget->line_shift);

    if (!land_from_table(pass, line, hold, data)) {
        pass->offers[pass->wanted_count] = (struct fore_miss){line, hold, landing};
        pass->wanted[pass->wanted_count++] = (struct fore_segment){offset, length, data};
    }
    return alike;
}

static enum fore_status offer_some(void *context, size_t number, struct fore_error *error)
{
    const struct pass *pass = context;
    const struct fore_table *table = &pass->array->host;
    const struct fore_workspace *workspace = pass->spec->workspace;
    size_t end = fore_min((number + 1) * OFFERS_A_TURN, pass->wanted_count);

    (void)error;

    for (size_t i = number * OFFERS_A_TURN; i < end; i++) {
        const struct fore_miss *offer = &pass->offers[i];

        if (i + WARMING_DISTANCE < end)
            fore_table_prefetch(table, offer[WARMING_DISTANCE].row);

        struct fore_place place =
            fore_table_claim(table, offer->row, pass->spec->seen, offer->position);

        if (place.tag != 0) {
            fore_copy_racing(fore_table_line(table, place),
                             fore_miss_line(pass->array, workspace, offer), table->stride_bytes);
            fore_table_publish(table, place, true);
        }
    }
    return FORE_OK;
}

static enum fore_status read_pass(struct pass *pass, size_t most_lines, struct fore_error *error)
{
    const struct fore_misses_spec *spec = pass->spec;
    struct fore_array *array = pass->array;

    while (pass->end_miss < spec->count && pass->landing_count < most_lines)
        pass->end_miss +=
            plan_line(pass, spec->workspace->misses + pass->end_miss, spec->count - pass->end_miss);

    enum fore_status status =
        fore_storage_read(array, spec->workspace, pass->wanted, pass->wanted_count, error);

    if (status == FORE_OK)
        fore_array_count(array, FORE_ARRAY_FETCHED_ROWS,
                         pass->wanted_count << array->budget.line_shift);
    return status;
}

static enum fore_status hand_on(struct pass *pass, struct fore_error *error)
{
    const struct fore_misses_spec *spec = pass->spec;
    struct fore_array *array = pass->array;
    enum fore_status status = FORE_OK;

    if (array->host.set_count > 0)
        status = fore_parallel_for(fore_divide_up(pass->wanted_count, OFFERS_A_TURN),
                                   fore_divide_up(array->threads, 2), offer_some, pass, error);

    if (status != FORE_OK || spec->landed == NULL)
        return status;

    return spec->landed(spec->context, spec->workspace->misses + pass->first_miss,
                        pass->end_miss - pass->first_miss, error);
}

static enum fore_status run_leg(void *context, size_t number, struct fore_error *error)
{
    struct relay *relay = context;

    return number == 0 ? read_pass(&relay->reading, relay->pass_lines, error)
                       : hand_on(&relay->landed, error);
}

static struct pass pass_at(struct fore_array *array, const struct fore_misses_spec *spec,
                           size_t first_landing, size_t first_miss)
{
    return (struct pass){
        .array = array,
        .spec = spec,
        .first_landing = first_landing,
        .wanted = spec->workspace->wanted + first_landing,
        .offers = spec->workspace->offers + first_landing,
        .first_miss = first_miss,
        .end_miss = first_miss,
    };
}

enum fore_status fore_misses_resolve(struct fore_array *array, const struct fore_misses_spec *spec,
                                     struct fore_error *error)
{
    struct fore_workspace *workspace = spec->workspace;
    size_t half = workspace->size.line_count / 2;
    struct relay relay = {.reading = pass_at(array, spec, 0, 0), .pass_lines = half};

    if (spec->count == 0)
        return FORE_OK;

    fore_misses_sort(workspace->misses, workspace->spare, spec->count);
    enum fore_status status = read_pass(&relay.reading, half, error);

    while (status == FORE_OK && relay.reading.end_miss < spec->count) {
        relay.landed = relay.reading;
        relay.reading =
            pass_at(array, spec, half - relay.landed.first_landing, relay.landed.end_miss);
        status = fore_parallel_for(2, 2, run_leg, &relay, error);
    }
    return status == FORE_OK ? hand_on(&relay.reading, error) : status;
}
