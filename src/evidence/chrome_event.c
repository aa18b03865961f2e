/* Reads one event of a Chrome trace. Its times are in microseconds. */

#include "evidence/chrome_event.h"

#include "base/numbers.h"
#include "evidence/builder.h"
#include "format/decimal.h"

#define MICROSECOND_DIGITS 3

void fore_chrome_take_text(struct fore_json_reader *reader, char *text, size_t capacity)
{
    struct fore_view value = fore_json_take(reader);
    size_t length = fore_min(value.length, capacity - 1);

    memcpy(text, value.data, length);
    text[length] = 0;
}

int64_t fore_leading_number(const char *text)
{
    int64_t number = -1;

    if (text != NULL)
        fore_decimal_read((struct fore_view){(const uint8_t *)text, strspn(text, "0123456789")}, 0,
                          &number);
    return number;
}

bool fore_chrome_event_read(struct fore_json_reader *reader, struct fore_chrome_event *event,
                            fore_chrome_arguments *take_arguments, void *context)
{
    int64_t duration_ns = -1;
    char phase[2] = "";

    event->name[0] = event->category[0] = 0;
    event->process = event->thread = -1;
    event->start_ns = INT64_MIN;

    if (!fore_json_enter(reader, FORE_JSON_OBJECT))
        return false;

    while (fore_json_next(reader)) {
        if (fore_json_is_named(reader, "ph"))
            fore_chrome_take_text(reader, phase, sizeof phase);
        else if (fore_json_is_named(reader, "cat"))
            fore_chrome_take_text(reader, event->category, sizeof event->category);
        else if (fore_json_is_named(reader, "name"))
            fore_chrome_take_text(reader, event->name, sizeof event->name);
        else if (fore_json_is_named(reader, "pid"))
            fore_json_take_number(reader, 0, &event->process);
        else if (fore_json_is_named(reader, "tid"))
            fore_json_take_number(reader, 0, &event->thread);
        else if (fore_json_is_named(reader, "ts"))
            fore_json_take_number(reader, MICROSECOND_DIGITS, &event->start_ns);
        else if (fore_json_is_named(reader, "dur"))
            fore_json_take_number(reader, MICROSECOND_DIGITS, &duration_ns);
        else if (fore_json_is_named(reader, "args"))
            take_arguments(context, event, reader);
    }

    event->is_span = phase[0] == 'X' && fore_time_is_sound(event->start_ns) && duration_ns >= 0 &&
                     duration_ns <= FORE_TIME_MAX_NS - event->start_ns;
    event->end_ns = event->is_span ? event->start_ns + duration_ns : event->start_ns;
    return reader->status == FORE_OK;
}
