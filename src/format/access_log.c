/* Writes the lines of the access log. The trace reader reads them. */

#include "format/access_log.h"

#include "base/clock.h"

#define DIGITS_MAX 20
#define TIME_DECIMALS 9
#define RATE_DECIMALS 6
#define RATE_SCALE 1000000
#define RATE_MAX 1e13

const char *fore_event_name(enum fore_event event)
{
    static const char *const names[FORE_EVENT_COUNT] = {"read", "intent", "end"};

    return names[event];
}

static void append_digits(struct fore_buffer *text, uint64_t value, size_t least_count)
{
    char digits[DIGITS_MAX];
    size_t count = 0;

    for (; value > 0 || count < least_count; value /= 10)
        digits[DIGITS_MAX - ++count] = (char)('0' + value % 10);
    fore_buffer_append(text, digits + DIGITS_MAX - count, count);
}

static void append_count(struct fore_buffer *text, bool applies, uint64_t value)
{
    fore_buffer_append(text, ",", 1);

    if (applies)
        append_digits(text, value, 1);
}

static void append_word(struct fore_buffer *text, const char *word)
{
    fore_buffer_append(text, ",", 1);
    fore_buffer_append(text, word, strlen(word));
}

static void append_rate(struct fore_buffer *text, double rate)
{
    bool applies = rate > 0;
    uint64_t scaled = applies ? (uint64_t)((rate < RATE_MAX ? rate : RATE_MAX) * RATE_SCALE) : 0;

    append_count(text, applies, scaled / RATE_SCALE);

    if (scaled % RATE_SCALE != 0) {
        fore_buffer_append(text, ".", 1);
        append_digits(text, scaled % RATE_SCALE, RATE_DECIMALS);
    }
}

void fore_access_log_append(struct fore_buffer *text, const struct fore_logged_access *access)
{
    char key[FORE_DIGEST_TEXT_BYTES] = "";
    bool has_block = access->event != FORE_EVENT_END;
    bool has_plan = access->plan.id != 0;

    if (has_block)
        fore_digest_format(access->key, key);

    append_digits(text, access->time_ns / FORE_SECOND_NS, 1);
    fore_buffer_append(text, ".", 1);
    append_digits(text, access->time_ns % FORE_SECOND_NS, TIME_DECIMALS);

    append_word(text, key);
    append_count(text, has_block, access->size_bytes);
    append_word(text, fore_event_name(access->event));
    append_count(text, has_block, access->read_bytes);

    append_count(text, has_block && access->next_tick != FORE_LOGGED_NEVER, access->next_tick);
    append_count(text, has_plan, access->plan.id);
    append_count(text, has_plan, access->plan.tick);
    append_rate(text, has_plan ? access->plan.ticks_per_second : 0);

    append_count(text, access->lost > 0, access->lost);
    append_word(text, FORE_ACCESS_LOG_VERSION "\n");
}
