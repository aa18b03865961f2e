/* Orders. A learned schedule is a short list of steps, so it ends by itself when the reads do. */

#include "sites/order.h"

#include "format/sealed.h"

#define FORMAT_NAME "forefeed-order"

/* A run that has been silent for this long, and for its copies' life, is forgotten. */
#define SILENCE_NS (FORE_SECOND_NS * 7 * 24 * 3600)

void fore_order_init(struct fore_order *order)
{
    *order = (struct fore_order){0};

    for (size_t i = 0; i < FORE_COUNT_OF(order->schedules); i++)
        fore_schedule_init(&order->schedules[i]);
}

void fore_order_fini(struct fore_order *order)
{
    for (size_t i = 0; i < FORE_COUNT_OF(order->schedules); i++)
        fore_schedule_fini(&order->schedules[i]);
}

static bool has_steps(const struct fore_schedule *schedule)
{
    return schedule->cadence.every > 0 || schedule->cadence.steps.length > 0;
}

enum fore_order_source fore_order_source(const struct fore_order *order)
{
    enum fore_order_source source = FORE_SOURCE_CONFIG;

    while (source < FORE_SOURCE_NONE && !has_steps(&order->schedules[source]))
        source++;
    return source;
}

static void clear(struct fore_schedule *schedule)
{
    fore_schedule_fini(schedule);
    fore_schedule_init(schedule);
}

enum fore_status fore_order_set(struct fore_order *order, enum fore_order_source source,
                                const struct fore_schedule *schedule, struct fore_error *error)
{
    struct fore_schedule *own = &order->schedules[source];

    clear(own);
    order->was_declared |= schedule != NULL;

    enum fore_status status = schedule != NULL ? fore_schedule_copy(own, schedule, error) : FORE_OK;

    if (status != FORE_OK)
        clear(own);
    return status;
}

static void drop_alarm(struct fore_order *order, size_t number)
{
    memmove(order->alarms + number, order->alarms + number + 1,
            (--order->alarm_count - number) * sizeof *order->alarms);
}

const struct fore_alarm *fore_order_alarm(const struct fore_order *order, uint64_t step)
{
    for (size_t i = 0; i < order->alarm_count; i++) {
        if (order->alarms[i].step == step)
            return &order->alarms[i];
    }
    return NULL;
}

bool fore_order_names(const struct fore_order *order, uint64_t step)
{
    return fore_cadence_has(&fore_order_schedule(order)->cadence, step) ||
           fore_order_alarm(order, step) != NULL;
}

void fore_order_raise(struct fore_order *order, struct fore_alarm alarm)
{
    const struct fore_alarm *same = fore_order_alarm(order, alarm.step);

    if (same != NULL || order->alarm_count == FORE_ALARMS_MAX)
        drop_alarm(order, same != NULL ? (size_t)(same - order->alarms) : 0);

    order->alarms[order->alarm_count++] = alarm;
}

static void foretell(struct fore_order *order)
{
    struct fore_buffer *steps = &order->schedules[FORE_SOURCE_LEARNED].cadence.steps;
    uint64_t interval = fore_reads_interval(&order->reads);
    uint64_t step = interval > 0 ? order->reads.steps[order->reads.count - 1] : 0;

    fore_buffer_clear(steps);

    for (size_t i = 0; interval > 0 && interval <= INT64_MAX - step && i < FORE_STEPS_FORETOLD;
         i++) {
        step += interval;
        fore_buffer_append(steps, &step, sizeof step);
    }
}

bool fore_order_note_read(struct fore_order *order, uint64_t step, const struct fore_choice *choice,
                          uint64_t now_ns)
{
    struct fore_choice *learned = &order->schedules[FORE_SOURCE_LEARNED].choice;
    struct fore_error ignored;

    if (step > INT64_MAX || !fore_reads_add(&order->reads, step))
        return false;

    if (choice != NULL) {
        fore_choice_fini(learned);
        if (fore_choice_copy(learned, choice, &ignored) != FORE_OK)
            fore_choice_fini(learned);
    }

    order->heard_ns = now_ns;
    foretell(order);
    return true;
}

bool fore_order_is_blank(const struct fore_order *order)
{
    return !has_steps(&order->schedules[FORE_SOURCE_NOTICE]) && order->alarm_count == 0 &&
           order->reads.count == 0;
}

bool fore_order_age(struct fore_order *order, uint64_t alive_ns, uint64_t now_ns)
{
    uint64_t ttl_ns = fore_order_schedule(order)->ttl_ns;
    size_t alarm_count = order->alarm_count;

    while (order->alarm_count > 0 && order->alarms[0].raised_ns + ttl_ns < now_ns)
        drop_alarm(order, 0);

    if (fore_order_is_blank(order) ||
        fore_max(order->heard_ns, alive_ns) + fore_max(ttl_ns, SILENCE_NS) > now_ns)
        return order->alarm_count < alarm_count;

    clear(&order->schedules[FORE_SOURCE_NOTICE]);
    clear(&order->schedules[FORE_SOURCE_LEARNED]);
    order->reads.count = 0;
    return true;
}

void fore_order_write(const struct fore_order *order, const char *run, struct fore_buffer *text)
{
    const struct fore_schedule *noticed = &order->schedules[FORE_SOURCE_NOTICE];
    const struct fore_choice *learned = &order->schedules[FORE_SOURCE_LEARNED].choice;
    json_t *alarms = json_array();
    json_t *reads = json_array();

    for (const struct fore_alarm *alarm = order->alarms; alarm < order->alarms + order->alarm_count;
         alarm++)
        json_array_append_new(alarms, json_pack("{s:I, s:o, s:I}", "step", (json_int_t)alarm->step,
                                                "urgency", fore_urgency_write(&alarm->urgency),
                                                "raised_ns", (json_int_t)alarm->raised_ns));

    for (size_t i = 0; i < order->reads.count; i++)
        json_array_append_new(reads, json_integer((json_int_t)order->reads.steps[i]));

    fore_sealed_write(
        text, FORMAT_NAME,
        json_pack("{s:o, s:o*, s:o, s:o, s:o, s:b, s:b, s:I}", "run", fore_json_of_bytes(run),
                  "schedule", has_steps(noticed) ? fore_schedule_write(noticed) : NULL, "alarms",
                  alarms, "reads", reads, "tensors", fore_patterns_write(&learned->patterns),
                  "only_weights", learned->only_weights, "declared", order->was_declared,
                  "heard_ns", (json_int_t)order->heard_ns));
}

static enum fore_status parse_members(const json_t *document, struct fore_order *order,
                                      struct fore_error *error)
{
    const json_t *schedule = json_object_get(document, "schedule");
    const json_t *alarms = json_object_get(document, "alarms");
    const json_t *reads = json_object_get(document, "reads");
    struct fore_choice *learned = &order->schedules[FORE_SOURCE_LEARNED].choice;
    enum fore_status status =
        fore_patterns_parse(json_object_get(document, "tensors"), &learned->patterns, error);
    uint64_t step;

    learned->only_weights = json_is_true(json_object_get(document, "only_weights"));
    order->was_declared = json_is_true(json_object_get(document, "declared"));
    fore_json_count(json_object_get(document, "heard_ns"), &order->heard_ns);

    for (size_t i = 0; fore_json_count(json_array_get(reads, i), &step); i++)
        fore_reads_add(&order->reads, step);
    foretell(order);

    for (size_t i = 0; status == FORE_OK && i < json_array_size(alarms); i++) {
        const json_t *entry = json_array_get(alarms, i);
        struct fore_alarm alarm;

        fore_json_count(json_object_get(entry, "step"), &alarm.step);
        fore_json_count(json_object_get(entry, "raised_ns"), &alarm.raised_ns);
        status = fore_urgency_parse(json_object_get(entry, "urgency"), &alarm.urgency, error);
        fore_order_raise(order, alarm);
    }

    if (status == FORE_OK && schedule != NULL)
        status = fore_schedule_parse(schedule, &order->schedules[FORE_SOURCE_NOTICE], error);
    return status;
}

enum fore_status fore_order_parse(struct fore_view text, struct fore_order *order, char **run,
                                  struct fore_error *error)
{
    json_t *document;
    enum fore_status status = fore_sealed_parse(text, FORMAT_NAME, &document, error);

    *run = fore_json_bytes(json_object_get(document, "run"));

    if (status == FORE_OK && (*run == NULL || strchr(*run, '/') == NULL))
        status = fore_fail(error, FORE_CORRUPT, "it names no run");
    if (status == FORE_OK)
        status = parse_members(document, order, error);

    json_decref(document);
    return status;
}
