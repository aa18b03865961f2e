/* One entry of a Flight Recorder dump. The times at which a watchdog discovered its start and its
 * end are as coarse as that thread's polling, so only `duration_ms` gives it a length. */

#include "evidence/flight_entry.h"

#include "base/numbers.h"
#include "evidence/builder.h"
#include "format/text.h"

#define NUMBER_MAX (INT64_C(1) << 60)
#define MILLISECONDS_MAX INT64_C(100000000000)
#define MILLISECOND_NS 1000000

static bool is(struct fore_view text, const char *word)
{
    return fore_view_equal(text, fore_view_of_text(word));
}

static bool starts_with(struct fore_view text, const char *start)
{
    return text.length >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static int64_t number_of(const struct fore_tree *tree, const struct fore_value *map,
                         const char *key)
{
    int64_t number = fore_tree_integer(tree, fore_tree_find(tree, map, key), -1);

    return number >= 0 && number < NUMBER_MAX ? number : -1;
}

/* Of the C++ names of PyTorch's types. 0 if it is not known. */
static uint64_t element_bytes(struct fore_view type)
{
    static const struct {
        const char *start;
        uint64_t bytes;
    } types[] = {
        {"Float8", 1},       {"Float4", 1},         {"Float", 4},  {"BFloat16", 2},
        {"Half", 2},         {"Long", 8},           {"Int", 4},    {"Double", 8},
        {"Byte", 1},         {"Char", 1},           {"Bool", 1},   {"Short", 2},
        {"UInt16", 2},       {"UInt32", 4},         {"UInt64", 8}, {"ComplexHalf", 4},
        {"ComplexFloat", 8}, {"ComplexDouble", 16},
    };

    for (size_t i = 0; i < FORE_COUNT_OF(types); i++) {
        if (starts_with(type, types[i].start))
            return types[i].bytes;
    }
    return 0;
}

static uint64_t tensor_bytes(const struct fore_tree *tree, const struct fore_value *shapes,
                             const struct fore_value *types)
{
    struct fore_items each_shape = fore_tree_items(tree, shapes);
    struct fore_items each_type = fore_tree_items(tree, types);
    uint64_t total = 0;

    for (const struct fore_value *shape; (shape = fore_items_next(&each_shape)) != NULL;) {
        struct fore_items sides = fore_tree_items(tree, shape);
        uint64_t bytes = element_bytes(fore_tree_text(tree, fore_items_next(&each_type)));

        for (const struct fore_value *side; (side = fore_items_next(&sides)) != NULL;) {
            if (__builtin_mul_overflow(bytes, fore_tree_integer(tree, side, 0), &bytes))
                return 0;
        }

        if (__builtin_add_overflow(total, bytes, &total))
            return 0;
    }
    return total;
}

static uint64_t bytes_of(const struct fore_tree *tree, const struct fore_value *map,
                         const char *shapes, const char *types)
{
    return tensor_bytes(tree, fore_tree_find(tree, map, shapes), fore_tree_find(tree, map, types));
}

/* "nccl:all_reduce", "nccl:send 0->3", "gloo:recv 0<-?". The second rank is always the peer. */
static void parse_name(struct fore_view text, struct fore_flight_entry *entry)
{
    const uint8_t *end = text.data + text.length;
    const uint8_t *colon = memchr(text.data, ':', text.length);
    const uint8_t *start = colon != NULL ? colon + 1 : text.data;
    const uint8_t *space = memchr(start, ' ', (size_t)(end - start));
    const uint8_t *digits = end;
    struct fore_error ignored;

    entry->is_gloo = starts_with(text, "gloo:");
    entry->name = (struct fore_view){start, (size_t)((space != NULL ? space : end) - start)};

    if (is(entry->name, "send"))
        entry->kind = FORE_OPERATION_SEND;
    else if (starts_with(entry->name, "recv"))
        entry->kind = FORE_OPERATION_RECEIVE;

    while (space != NULL && digits[-1] >= '0' && digits[-1] <= '9')
        digits--;

    if (entry->kind == FORE_OPERATION_COLLECTIVE ||
        fore_integer_parse((struct fore_view){digits, (size_t)(end - digits)}, &entry->peer,
                           &ignored) != FORE_OK)
        entry->peer = -1;
}

/* Older versions of Gloo only retire an entry. With NCCL, one that is only retired has timed out.
 */
static void parse_state(const struct fore_tree *tree, const struct fore_value *map,
                        struct fore_flight_entry *entry)
{
    struct fore_view state = fore_tree_text(tree, fore_tree_find(tree, map, "state"));
    const struct fore_value *duration = fore_tree_find(tree, map, "duration_ms");
    int64_t timeout_ms = number_of(tree, map, "timeout_ms");
    double duration_ms = duration != NULL && duration->kind == FORE_VALUE_REAL
                             ? duration->real
                             : (double)fore_tree_integer(tree, duration, -1);

    entry->is_retired = number_of(tree, map, "retired") > 0;
    entry->has_begun = is(state, "started");
    entry->timeout_ns =
        timeout_ms > 0 && timeout_ms < MILLISECONDS_MAX ? timeout_ms * MILLISECOND_NS : 0;

    if (!is(state, "completed") && !(entry->is_gloo && entry->is_retired))
        entry->end_ns = FORE_UNFINISHED;
    else if (duration_ms >= 0 && duration_ms < (double)MILLISECONDS_MAX)
        entry->end_ns = entry->start_ns + (int64_t)(duration_ms * MILLISECOND_NS);

    if (entry->end_ns != FORE_UNFINISHED && !fore_time_is_sound(entry->end_ns))
        entry->end_ns = FORE_UNTIMED;
}

bool fore_flight_entry_parse(const struct fore_tree *tree, const struct fore_value *map,
                             struct fore_flight_entry *entry)
{
    struct fore_items group = fore_tree_items(tree, fore_tree_find(tree, map, "process_group"));
    bool has_group = group.link != 0;

    *entry = (struct fore_flight_entry){
        .kind = FORE_OPERATION_COLLECTIVE,
        .record = number_of(tree, map, "record_id"),
        .group_id = number_of(tree, map, "pg_id"),
        .collective_number = number_of(tree, map, "collective_seq_id"),
        .message_number = number_of(tree, map, "p2p_seq_id"),
        .bytes = bytes_of(tree, map, "input_sizes", "input_dtypes"),
        .start_ns =
            fore_tree_integer(tree, fore_tree_find(tree, map, "time_created_ns"), INT64_MAX),
        .end_ns = FORE_UNTIMED,
    };

    if (map->is_cut || !has_group || entry->collective_number < 0 ||
        !fore_time_is_sound(entry->start_ns))
        return false;

    entry->group = fore_tree_text(tree, fore_items_next(&group));
    entry->description = fore_tree_text(tree, fore_items_next(&group));

    parse_name(fore_tree_text(tree, fore_tree_find(tree, map, "profiling_name")), entry);
    parse_state(tree, map, entry);

    entry->is_message =
        entry->kind != FORE_OPERATION_COLLECTIVE || number_of(tree, map, "is_p2p") > 0;

    if (entry->bytes == 0 || entry->kind == FORE_OPERATION_RECEIVE)
        entry->bytes = fore_max(entry->bytes, bytes_of(tree, map, "output_sizes", "output_dtypes"));
    return true;
}
