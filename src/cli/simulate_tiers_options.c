/* Turns the options of `forefeed simulate tiers` into a question. */

#include "cli/simulate_tiers_options.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/units.h"
#include "format/trace_names.h"

#define AMOUNT_MAX 1e15
#define SIZE_SHARE_MAX 100
#define SIZE_BYTES_MAX 9e15
#define SIZE_BYTES_MIN (4 * FORE_KIB)
#define LATENCY_NS_MAX (3600 * FORE_SECOND_NS)

struct reader {
    const struct arguments *arguments;
    uint64_t distinct_bytes;
};

typedef enum fore_status item_parser(const struct reader *reader, const char *text, double *value,
                                     struct fore_error *error);

static const char *name_of(enum tiers_option option)
{
    return simulate_tiers_command.options[option].name;
}

/* A number of 0 or more, with that ending. */
static bool take_number(const char *text, const char *ending, double *value)
{
    char *rest;

    *value = strtod(text, &rest);
    return rest != text && strcmp(rest, ending) == 0 && !signbit(*value) && *value <= AMOUNT_MAX;
}

static enum fore_status parse_amount(const struct reader *reader, const char *text, double *value,
                                     struct fore_error *error)
{
    (void)reader;

    if (take_number(text, "", value))
        return FORE_OK;
    return fore_fail(error, FORE_INVALID, "\"%.64s\" is not a number of 0 or more, such as 1.5",
                     text);
}

static enum fore_status parse_heat(const struct reader *reader, const char *text, double *value,
                                   struct fore_error *error)
{
    (void)reader;

    if (take_number(text, "", value))
        return FORE_OK;
    return fore_fail(error, FORE_INVALID,
                     "\"%.64s\" is not a heat such as 1.6; sizes go in --hot-size and --warm-size",
                     text);
}

static enum fore_status parse_share(const struct reader *reader, const char *text, double *value,
                                    struct fore_error *error)
{
    bool is_percent = take_number(text, "%", value);

    (void)reader;
    *value /= is_percent ? 100 : 1;

    if ((is_percent || take_number(text, "", value)) && *value <= 1)
        return FORE_OK;
    return fore_fail(
        error, FORE_INVALID,
        "\"%.64s\" is not a share from 0%% to 100%%; write it with its sign, as in 80%%", text);
}

static enum fore_status parse_size(const struct reader *reader, const char *text, double *value,
                                   struct fore_error *error)
{
    uint64_t bytes;
    bool is_share = take_number(text, "%", value) && *value <= 100 * SIZE_SHARE_MAX;

    if (is_share)
        *value = ceil(*value * (double)fore_max(reader->distinct_bytes, 1) / 100);
    else if (fore_size_parse(text, &bytes, error) == FORE_OK)
        *value = (double)bytes;
    else
        return fore_fail(error, FORE_INVALID, "\"%.64s\" is not a size such as 500GB or 10%%",
                         text);

    if (!is_share && *value > 0 && *value < SIZE_BYTES_MIN)
        return fore_fail(error, FORE_INVALID,
                         "%.64s holds no block; a number without a unit is bytes, and a comma "
                         "starts the next size",
                         text);

    return *value <= SIZE_BYTES_MAX ? FORE_OK
                                    : fore_fail(error, FORE_INVALID, "%.64s is above 9PB", text);
}

static enum fore_status parse_hot_size(const struct reader *reader, const char *text, double *value,
                                       struct fore_error *error)
{
    enum fore_status status = parse_size(reader, text, value, error);

    return status == FORE_OK && *value == 0
               ? fore_fail(error, FORE_INVALID, "the hot tier needs a size above 0")
               : status;
}

static enum fore_status parse_count(const struct reader *reader, const char *text, double *value,
                                    struct fore_error *error)
{
    uint64_t count = 0;
    enum fore_status status = fore_count_parse(text, &count, error);

    (void)reader;
    *value = (double)fore_min(count, UINT32_MAX);
    return status;
}

static enum fore_status parse_policy(const struct reader *reader, const char *text, double *value,
                                     struct fore_error *error)
{
    enum fore_policy_kind kind = 0;
    enum fore_status status = fore_policy_parse(text, &kind, error);

    (void)reader;
    *value = kind;
    return status;
}

static enum fore_status parse_latency(const struct reader *reader, const char *text, double *value,
                                      struct fore_error *error)
{
    uint64_t latency_ns = 0;
    enum fore_status status = fore_duration_parse(text, &latency_ns, error);

    (void)reader;
    *value = (double)latency_ns;

    return status == FORE_OK && latency_ns > LATENCY_NS_MAX
               ? fore_fail(error, FORE_INVALID, "%.64s is above 1h", text)
               : status;
}

static enum fore_status read_items(const struct reader *reader, const char *text,
                                   item_parser *parse, struct fore_choices *choices,
                                   struct fore_error *error)
{
    char *list = strdup(text);
    enum fore_status status = list != NULL ? FORE_OK : fore_fail_memory(error);

    for (char *rest = list; status == FORE_OK && rest != NULL;) {
        const char *item = strsep(&rest, ",");

        status =
            choices->count < FORE_CHOICES_MAX
                ? parse(reader, item + strspn(item, " "), &choices->values[choices->count++], error)
                : fore_fail(error, FORE_INVALID, "it takes up to %d values", FORE_CHOICES_MAX);
    }

    free(list);
    return status;
}

/* An option that is repeated adds to its list. */
static enum fore_status read_list(const struct reader *reader, enum tiers_option option,
                                  item_parser *parse, struct fore_choices *choices,
                                  struct fore_error *error)
{
    const struct fore_texts *given = &reader->arguments->values[option];

    for (size_t i = 0; i < given->count; i++) {
        if (read_items(reader, given->items[i], parse, choices, error) != FORE_OK)
            return fore_error_wrap(error, FORE_INVALID, "--%s", name_of(option));
    }
    return FORE_OK;
}

static enum fore_status read_one(const struct reader *reader, enum tiers_option option,
                                 item_parser *parse, double *value, struct fore_error *error)
{
    const char *text = arguments_text(reader->arguments, option);

    if (text != NULL && parse(reader, text, value, error) != FORE_OK)
        return fore_error_wrap(error, FORE_INVALID, "--%s", name_of(option));
    return FORE_OK;
}

static enum fore_status read_axes(const struct reader *reader, struct fore_question *question,
                                  struct fore_error *error)
{
    static const struct {
        enum tiers_option option;
        item_parser *parse;
    } axes[FORE_AXIS_COUNT] = {
        [FORE_AXIS_HOT_BYTES] = {TIERS_HOT_SIZE, parse_hot_size},
        [FORE_AXIS_THRESHOLD] = {TIERS_THRESHOLD, parse_count},
        [FORE_AXIS_COLD] = {TIERS_COLD, parse_heat},
        [FORE_AXIS_HOT] = {TIERS_HOT, parse_heat},
        [FORE_AXIS_WARM_BYTES] = {TIERS_WARM_SIZE, parse_size},
        [FORE_AXIS_POLICY] = {TIERS_POLICY, parse_policy},
    };

    for (size_t i = 0; i < FORE_AXIS_COUNT; i++) {
        if (read_list(reader, axes[i].option, axes[i].parse, &question->axes[i], error) != FORE_OK)
            return FORE_INVALID;
    }
    return FORE_OK;
}

static enum fore_status read_media(const struct reader *reader, struct fore_conditions *conditions,
                                   struct fore_error *error)
{
    struct fore_choices prices = {0};
    struct fore_choices latencies = {0};

    if (read_list(reader, TIERS_PRICES, parse_amount, &prices, error) != FORE_OK ||
        read_list(reader, TIERS_LATENCIES, parse_latency, &latencies, error) != FORE_OK)
        return FORE_INVALID;

    if (prices.count != 0 && prices.count != FORE_MEDIUM_COUNT)
        return fore_fail(error, FORE_INVALID, "--prices takes three, as in 0.8,0.15,0.02");
    if (latencies.count != 0 && latencies.count != FORE_MEDIUM_COUNT)
        return fore_fail(error, FORE_INVALID, "--latencies takes three, as in 0.1ms,10ms,30ms");

    for (size_t i = 0; i < prices.count; i++)
        conditions->prices[i] = prices.values[i];
    for (size_t i = 0; i < latencies.count; i++)
        conditions->latencies_ns[i] = (uint64_t)latencies.values[i];
    return FORE_OK;
}

static enum fore_status parse_half_life(const char *text, uint64_t *half_life_ns,
                                        struct fore_error *error)
{
    *half_life_ns = 0;
    return strcasecmp(text, "auto") == 0 ? FORE_OK : fore_duration_parse(text, half_life_ns, error);
}

static enum fore_status parse_rate(const char *text, uint64_t *rate, struct fore_error *error)
{
    *rate = 0;
    return strcasecmp(text, "unlimited") == 0 ? FORE_OK : fore_rate_parse(text, rate, error);
}

static enum fore_status read_numbers(const struct arguments *arguments,
                                     struct fore_question *question, struct fore_error *error)
{
    struct fore_conditions *conditions = &question->conditions;
    const struct {
        enum tiers_option option;
        number_parser *parse;
        uint64_t least;
        uint64_t *value;
    } numbers[] = {
        {TIERS_MEMORY, fore_size_parse, 0, &conditions->memory_bytes},
        {TIERS_HALF_LIFE, parse_half_life, 0, &question->policy.half_life_ns},
        {TIERS_MIGRATION_RATE, parse_rate, 0, &conditions->migration_bytes_per_second},
        {TIERS_GPUS, fore_count_parse, 1, &conditions->gpus},
        {TIERS_IN_FLIGHT, fore_count_parse, 1, &conditions->reads_in_flight},
    };

    for (size_t i = 0; i < FORE_COUNT_OF(numbers); i++) {
        if (arguments_number(&simulate_tiers_command, arguments, numbers[i].option,
                             numbers[i].parse, numbers[i].least, numbers[i].value,
                             error) != FORE_OK)
            return FORE_INVALID;
    }
    return FORE_OK;
}

enum fore_status tiers_read_question(const struct arguments *arguments,
                                     const struct fore_trace *trace, struct fore_question *question,
                                     struct fore_error *error)
{
    struct reader reader = {arguments, trace->distinct_bytes};

    fore_question_init(question);
    question->conditions.trace = trace;
    question->conditions.follows_intents = arguments_text(arguments, TIERS_NO_INTENTS) == NULL;

    if (read_axes(&reader, question, error) != FORE_OK ||
        read_media(&reader, &question->conditions, error) != FORE_OK ||
        read_numbers(arguments, question, error) != FORE_OK ||
        read_one(&reader, TIERS_RESERVE, parse_share, &question->policy.reserve, error) !=
            FORE_OK ||
        read_one(&reader, TIERS_BUDGET, parse_amount, &question->budget, error) != FORE_OK ||
        read_one(&reader, TIERS_HOT_HIT_RATE, parse_share, &question->hot_hit_rate, error) !=
            FORE_OK)
        return FORE_INVALID;

    return fore_question_check(question, error);
}

enum fore_status tiers_read_dialect(const struct arguments *arguments,
                                    struct fore_trace_dialect *dialect, struct fore_error *error)
{
    const char *unit = arguments_text(arguments, TIERS_TIME_UNIT);
    const char *dates = arguments_text(arguments, TIERS_DATES);
    const char *decimal = arguments_text(arguments, TIERS_DECIMAL);

    if (unit != NULL && fore_trace_time_unit(unit) == 0)
        return fore_fail(error, FORE_INVALID, "--time-unit is s, ms, us, ns or days");
    if (dates != NULL && strcmp(dates, "day-first") != 0 && strcmp(dates, "month-first") != 0)
        return fore_fail(error, FORE_INVALID, "--dates is day-first or month-first");
    if (decimal != NULL && strcmp(decimal, "point") != 0 && strcmp(decimal, "comma") != 0)
        return fore_fail(error, FORE_INVALID, "--decimal is point or comma");

    *dialect = (struct fore_trace_dialect){.date_order = FORE_DATE_ORDER_UNKNOWN};

    if (unit != NULL)
        dialect->time_unit_ns = fore_trace_time_unit(unit);
    if (dates != NULL)
        dialect->date_order = strcmp(dates, "day-first") == 0 ? FORE_DAY_FIRST : FORE_MONTH_FIRST;
    if (decimal != NULL)
        dialect->decimal_mark = strcmp(decimal, "point") == 0 ? '.' : ',';
    return FORE_OK;
}
