/* Pauses, time limits and causes. */

#include "sites/patience.h"

#include <ctype.h>

#include "base/numbers.h"
#include "base/observer.h"
#include "base/random.h"
#include "base/thread.h"

#define FIRST_PAUSE_NS (100 * FORE_MILLISECOND_NS)
#define DOUBLINGS_MAX 16
#define CAUSES_MAX 256

uint64_t fore_pause_ns(uint64_t looks, uint64_t longest_ns)
{
    return fore_min(FIRST_PAUSE_NS << fore_min(looks, DOUBLINGS_MAX), longest_ns);
}

enum fore_status fore_pause_until(uint64_t time_ns, struct fore_error *error)
{
    enum fore_status status;
    uint64_t now_ns;

    while ((status = fore_check_interrupt(error)) == FORE_OK && (now_ns = fore_now_ns()) < time_ns)
        fore_sleep(fore_min(time_ns - now_ns, FORE_INTERRUPT_PERIOD_NS));
    return status;
}

static bool on_interrupted(void *context)
{
    struct fore_time_limit *limit = context;
    const struct fore_observer *outer = limit->outer;

    if (outer != NULL && outer->interrupted != NULL && outer->interrupted(outer->context))
        return true;

    limit->has_passed = fore_now_ns() >= limit->deadline_ns;
    return limit->has_passed;
}

static void on_warning(void *context, const char *message)
{
    const struct fore_observer *outer = ((struct fore_time_limit *)context)->outer;

    if (outer != NULL && outer->warn != NULL)
        outer->warn(outer->context, message);
}

static void on_progress(void *context, const struct fore_progress *progress)
{
    const struct fore_observer *outer = ((struct fore_time_limit *)context)->outer;

    if (outer != NULL && outer->progress != NULL)
        outer->progress(outer->context, progress);
}

void fore_time_limit_begin(struct fore_time_limit *limit, uint64_t deadline_ns)
{
    *limit = (struct fore_time_limit){
        .observer = {sizeof limit->observer, limit, on_interrupted, on_warning, on_progress},
        .deadline_ns = deadline_ns,
    };
    limit->outer = fore_observer_set(&limit->observer);
}

void fore_time_limit_end(const struct fore_time_limit *limit)
{
    fore_observer_set(limit->outer);
}

/* Leaves out each word that has a digit, such as a size, a step or a folder's name. */
static uint64_t identify_cause(const char *message)
{
    uint64_t cause = 0;

    while (*message != 0) {
        uint64_t word = cause;
        bool has_digit = false;

        for (; *message != 0 && *message != ' '; message++) {
            has_digit |= isdigit((unsigned char)*message) != 0;
            word = fore_seed_derive(word, (uint8_t)*message);
        }

        cause = has_digit ? cause : word;
        message += *message == ' ';
    }
    return cause;
}

bool fore_cause_is_new(struct fore_buffer *causes, const char *message)
{
    uint64_t cause = identify_cause(message);
    size_t count = FORE_ITEM_COUNT(*causes, uint64_t);

    for (size_t i = 0; i < count; i++) {
        if (FORE_ITEMS(*causes, uint64_t)[i] == cause)
            return false;
    }

    if (count == CAUSES_MAX)
        fore_buffer_clear(causes);

    fore_buffer_append(causes, &cause, sizeof cause);
    return true;
}
