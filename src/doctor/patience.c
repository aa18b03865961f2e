/* A wait is long if it has timed out, or is well beyond every pause that the rank has known. A copy
 * makes a file's time later, so that time proves a wait short, but long only if it fits a time-out.
 */

#include "doctor/patience.h"

#include <math.h>

#define SECOND_NS 1e9

#define PAUSES 2
#define PATIENCE_SECONDS_MIN 1
#define UNTRIED_PATIENCE_SECONDS 30
#define OWN_WAIT_SECONDS_MIN 60

/* Without steps, so much of the records is taken for the job's start, when all is slow. */
#define START_DIVISOR 8

#define TIMEOUT_SHARE 0.9
#define DUMPING_SECONDS_MAX 120

/* Archives round a file's time down. */
#define FILE_TIME_SLACK_SECONDS 2

static double seconds_between(int64_t start_ns, int64_t end_ns)
{
    return (double)(end_ns - start_ns) / SECOND_NS;
}

static bool is_own_wait(const struct fore_operation *operation)
{
    return operation->kind == FORE_OPERATION_DATA || operation->kind == FORE_OPERATION_CHECKPOINT;
}

/* The longest from one finished operation's start to its end, or to the next one's start. NaN if it
 * has finished none since the job got going. */
static double longest_pause(const struct fore_rank *rank)
{
    const struct fore_operation *operations = FORE_ITEMS(rank->operations, struct fore_operation);
    size_t count = FORE_ITEM_COUNT(rank->operations, struct fore_operation);
    const struct fore_operation *before = NULL;
    double longest = NAN;

    for (size_t i = 0; i < count; i++) {
        const struct fore_operation *operation = &operations[i];
        bool is_early = operation->step >= 0 ? operation->step == 0 : i < count / START_DIVISOR;

        if (is_early || !(fore_operation_communicates(operation) || is_own_wait(operation)))
            continue;

        if (before != NULL)
            longest = fmax(longest, seconds_between(before->start_ns, operation->start_ns));
        if (fore_operation_has_end(operation))
            longest = fmax(longest, seconds_between(operation->start_ns, operation->end_ns));

        before = operation->end_ns != FORE_UNFINISHED ? operation : NULL;
    }
    return longest;
}

static double patience_of(const struct fore_rank *rank, const struct fore_operation *operation)
{
    double pause = longest_pause(rank);
    double least = is_own_wait(operation) ? OWN_WAIT_SECONDS_MIN : PATIENCE_SECONDS_MIN;
    double patience = fmax(least, isnan(pause) ? UNTRIED_PATIENCE_SECONDS : PAUSES * pause);

    if (rank->ending.timeout_ns > 0)
        return fmin(patience, TIMEOUT_SHARE * seconds_between(0, rank->ending.timeout_ns));

    return patience;
}

static int64_t last_progress_ns(const struct fore_rank *rank, int64_t since_ns)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(rank->operations, struct fore_operation); i++) {
        const struct fore_operation *operation =
            &FORE_ITEMS(rank->operations, struct fore_operation)[i];
        int64_t time_ns =
            fore_operation_has_end(operation) ? operation->end_ns : operation->start_ns;

        if (operation->kind != FORE_OPERATION_LINK && operation->end_ns != FORE_UNFINISHED &&
            time_ns > since_ns)
            since_ns = time_ns;
    }
    return since_ns;
}

struct fore_wait fore_wait_judge(const struct fore_rank *rank,
                                 const struct fore_operation *operation)
{
    const struct fore_ending *ending = &rank->ending;
    int64_t since_ns = last_progress_ns(rank, operation->start_ns);
    double timeout = seconds_between(0, ending->timeout_ns);
    double patience = patience_of(rank, operation);

    if (ending->has_timed_out)
        return (struct fore_wait){FORE_WAIT_LONG, timeout > 0 ? timeout : NAN};

    if (ending->written_ns != 0) {
        double seconds = fmax(seconds_between(since_ns, ending->written_ns), 0);

        return (struct fore_wait){seconds < patience ? FORE_WAIT_SHORT : FORE_WAIT_LONG, seconds};
    }

    double most = ending->changed_ns != 0 ? seconds_between(since_ns, ending->changed_ns) : NAN;

    if (most > -FILE_TIME_SLACK_SECONDS && most < patience)
        return (struct fore_wait){FORE_WAIT_SHORT, fmax(most, 0)};
    if (timeout > 0 && most >= TIMEOUT_SHARE * timeout && most < timeout + DUMPING_SECONDS_MAX)
        return (struct fore_wait){FORE_WAIT_LONG, most};

    return (struct fore_wait){FORE_WAIT_UNKNOWN, NAN};
}

const struct fore_operation *fore_own_wait(const struct fore_rank *rank)
{
    const struct fore_operation *operations = FORE_ITEMS(rank->operations, struct fore_operation);

    for (size_t i = FORE_ITEM_COUNT(rank->operations, struct fore_operation); i-- > 0;) {
        if (is_own_wait(&operations[i]) || fore_operation_communicates(&operations[i]))
            return is_own_wait(&operations[i]) && operations[i].end_ns == FORE_UNFINISHED
                       ? &operations[i]
                       : NULL;
    }
    return NULL;
}
