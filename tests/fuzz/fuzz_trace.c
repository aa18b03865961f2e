/* Reads any text as a trace. What is accepted is in order, and adds up to its totals. */

#include "fuzz/fuzz.h"

#include "format/trace.h"

static void check(const struct fore_trace *trace)
{
    const struct fore_trace_row *rows = FORE_ITEMS(trace->rows, struct fore_trace_row);
    const struct fore_trace_object *objects = FORE_ITEMS(trace->objects, struct fore_trace_object);
    uint64_t read_bytes = 0;

    require(trace->reads > 0 && trace->blocks > 0);

    for (size_t i = 0; i < FORE_ITEM_COUNT(trace->rows, struct fore_trace_row); i++) {
        require(i == 0 || rows[i - 1].time_ns <= rows[i].time_ns);
        require(rows[i].plan < FORE_ITEM_COUNT(trace->plans, struct fore_logged_plan));

        if (rows[i].event != FORE_EVENT_END) {
            require(rows[i].object < FORE_ITEM_COUNT(trace->objects, struct fore_trace_object));
            require(rows[i].read_bytes <= objects[rows[i].object].size_bytes);
        }
        read_bytes += rows[i].event == FORE_EVENT_READ ? rows[i].read_bytes : 0;
    }

    require(read_bytes == trace->read_bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fore_trace_options options = fore_trace_options_default(2 * FORE_MIB);
    struct fore_trace trace;
    struct fore_error error;

    if (fore_trace_parse((struct fore_view){data, size}, &options, &trace, &error) == FORE_OK)
        check(&trace);

    fore_trace_fini(&trace);
    return 0;
}
