/* Speaks to the calling thread's observer. A thread without one is never interrupted. */

#include "base/observer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

static _Thread_local const struct fore_observer *current;
static _Thread_local uint64_t asked_at_ns;
static _Thread_local bool warned_since_asked;

const struct fore_observer *fore_observer_set(const struct fore_observer *observer)
{
    const struct fore_observer *previous = current;

    current = observer;
    return previous;
}

void fore_warn(const char *format, ...)
{
    char message[FORE_ERROR_BYTES];
    va_list arguments;

    if (current == NULL || current->warn == NULL)
        return;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    current->warn(current->context, message);
    warned_since_asked = true;
}

void fore_report_progress(const struct fore_progress *progress)
{
    if (current != NULL && current->progress != NULL)
        current->progress(current->context, progress);
}

enum fore_status fore_check_interrupt(struct fore_error *error)
{
    if (current == NULL || current->interrupted == NULL)
        return FORE_OK;

    uint64_t now_ns = fore_now_ns();
    if (!warned_since_asked && now_ns - asked_at_ns < FORE_INTERRUPT_PERIOD_NS)
        return FORE_OK;

    if (current->interrupted(current->context))
        return fore_fail(error, FORE_INTERRUPTED, "interrupted");

    asked_at_ns = now_ns;
    warned_since_asked = false;
    return FORE_OK;
}

enum fore_status fore_check_warnings(struct fore_error *error)
{
    return warned_since_asked ? fore_check_interrupt(error) : FORE_OK;
}

static bool is_stopping(void *context)
{
    return *((struct fore_helper_observer *)context)->stopping;
}

static void pass_warning(void *context, const char *message)
{
    const struct fore_observer *outer = ((struct fore_helper_observer *)context)->outer;

    if (outer != NULL && outer->warn != NULL)
        outer->warn(outer->context, message);
}

void fore_helper_observer_set(struct fore_helper_observer *helper,
                              const struct fore_observer *outer, const atomic_bool *stopping)
{
    *helper = (struct fore_helper_observer){
        {sizeof helper->observer, helper, .interrupted = is_stopping, .warn = pass_warning},
        outer,
        stopping,
    };
    fore_observer_set(&helper->observer);
}
