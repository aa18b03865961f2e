/* Schedules and urgencies, and their JSON. People write these, so a member that is not known is a
 * mistake. */

#include "sites/schedule.h"

#include <fnmatch.h>
#include <math.h>

#include "base/units.h"
#include "format/sealed.h"

#define HOUR_NS (3600 * FORE_SECOND_NS)
#define DEFAULT_KEEP 3
#define DEFAULT_TTL_NS (HOUR_NS * 7 * 24)
#define DEFAULT_HOLD_NS HOUR_NS
#define DURATION_MAX_NS (HOUR_NS * 24 * 3650)

static bool matches(const char *pattern, const char *name)
{
    size_t length = strlen(pattern);

    if (strncmp(name, pattern, length) == 0 && (name[length] == 0 || name[length] == '.'))
        return true;

    return strpbrk(pattern, "*?\\") != NULL && fnmatch(pattern, name, 0) == 0;
}

bool fore_choice_takes(const struct fore_choice *choice, const char *name, enum fore_role role)
{
    if (role != FORE_ROLE_WEIGHTS && (choice->only_weights || choice->patterns.count == 0))
        return false;

    for (size_t i = 0; i < choice->patterns.count; i++) {
        if (matches(choice->patterns.items[i], name))
            return true;
    }
    return choice->patterns.count == 0;
}

void fore_choice_fini(struct fore_choice *choice)
{
    fore_texts_fini(&choice->patterns);
}

enum fore_status fore_choice_copy(struct fore_choice *to, const struct fore_choice *from,
                                  struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    *to = (struct fore_choice){.only_weights = from->only_weights};

    for (size_t i = 0; status == FORE_OK && i < from->patterns.count; i++)
        status = fore_texts_add(&to->patterns, from->patterns.items[i], error);
    return status;
}

void fore_schedule_init(struct fore_schedule *schedule)
{
    *schedule = (struct fore_schedule){.keep = DEFAULT_KEEP,
                                       .ttl_ns = DEFAULT_TTL_NS,
                                       .hold_ns = DEFAULT_HOLD_NS,
                                       .priority = FORE_JOB_PRIORITY_DEFAULT};
}

void fore_schedule_fini(struct fore_schedule *schedule)
{
    fore_buffer_fini(&schedule->cadence.steps);
    fore_choice_fini(&schedule->choice);
}

static void copy_cadence(struct fore_cadence *to, const struct fore_cadence *from)
{
    *to = (struct fore_cadence){.every = from->every};

    if (from->steps.length > 0)
        fore_buffer_append(&to->steps, from->steps.data, from->steps.length);
}

enum fore_status fore_schedule_copy(struct fore_schedule *to, const struct fore_schedule *from,
                                    struct fore_error *error)
{
    *to = *from;
    copy_cadence(&to->cadence, &from->cadence);

    enum fore_status status = fore_choice_copy(&to->choice, &from->choice, error);

    return to->cadence.steps.failed ? fore_fail_memory(error) : status;
}

static enum fore_status check_patterns(const struct fore_texts *patterns, struct fore_error *error)
{
    if (patterns->count > FORE_PATTERNS_MAX)
        return fore_fail(error, FORE_INVALID, "tensors has more than %d names", FORE_PATTERNS_MAX);

    for (size_t i = 0; i < patterns->count; i++) {
        size_t length = strlen(patterns->items[i]);

        if (length == 0 || length > FORE_PATTERN_BYTES_MAX)
            return fore_fail(error, FORE_INVALID, "a name in tensors must have from 1 to %d bytes",
                             FORE_PATTERN_BYTES_MAX);
    }
    return FORE_OK;
}

static enum fore_status check_priority(uint64_t priority, struct fore_error *error)
{
    return priority <= FORE_JOB_PRIORITY_MAX
               ? FORE_OK
               : fore_fail(error, FORE_INVALID, "priority must be from 0 to %d",
                           FORE_JOB_PRIORITY_MAX);
}

enum fore_status fore_schedule_check(const struct fore_schedule *schedule, struct fore_error *error)
{
    const struct fore_cadence *cadence = &schedule->cadence;
    size_t step_count = FORE_ITEM_COUNT(cadence->steps, uint64_t);
    uint64_t largest = cadence->every;

    for (size_t i = 0; i < step_count; i++)
        largest = fore_max(largest, FORE_ITEMS(cadence->steps, uint64_t)[i]);

    if (cadence->every == 0 && step_count == 0)
        return fore_fail(error, FORE_INVALID, "a schedule needs every, or a list of steps");
    if (step_count > FORE_CADENCE_STEPS_MAX)
        return fore_fail(error, FORE_INVALID, "steps has more than %d", FORE_CADENCE_STEPS_MAX);
    if (largest > INT64_MAX)
        return fore_fail(error, FORE_INVALID, "every and steps must be below 2^63");
    if (schedule->keep == 0 || schedule->keep > FORE_COPIES_KEPT_MAX)
        return fore_fail(error, FORE_INVALID, "keep must be from 1 to %d", FORE_COPIES_KEPT_MAX);
    if (schedule->ttl_ns < FORE_SECOND_NS || schedule->ttl_ns > DURATION_MAX_NS)
        return fore_fail(error, FORE_INVALID, "ttl must be from 1s to 3650d");
    if (schedule->hold_ns > DURATION_MAX_NS)
        return fore_fail(error, FORE_INVALID, "hold must be at most 3650d");

    enum fore_status status = check_priority(schedule->priority, error);

    return status == FORE_OK ? check_patterns(&schedule->choice.patterns, error) : status;
}

/* The names end with NULL. */
static enum fore_status check_members(const json_t *object, const char *kind,
                                      const char *const *names, struct fore_error *error)
{
    const char *key;
    json_t *value;

    if (!json_is_object(object))
        return fore_fail(error, FORE_INVALID, "%s must be an object", kind);

    json_object_foreach ((json_t *)object, key, value) {
        const char *const *name = names;

        while (*name != NULL && strcmp(*name, key) != 0)
            name++;
        if (*name == NULL)
            return fore_fail(error, FORE_INVALID, "%s has no member %.64s", kind, key);
    }
    return FORE_OK;
}

static const json_t *member(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);

    return json_is_null(value) ? NULL : value;
}

static enum fore_status take_count(const json_t *object, const char *name, uint64_t *count,
                                   struct fore_error *error)
{
    return member(object, name) == NULL || fore_json_count(member(object, name), count)
               ? FORE_OK
               : fore_fail(error, FORE_INVALID, "%s must be a whole number, 0 or more", name);
}

enum fore_status fore_duration_take(const json_t *object, const char *name, uint64_t *duration_ns,
                                    struct fore_error *error)
{
    const json_t *value = member(object, name);
    double seconds = json_number_value(value);

    if (value == NULL)
        return FORE_OK;

    if (json_is_string(value)) {
        enum fore_status status = fore_duration_parse(json_string_value(value), duration_ns, error);

        return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "%s", name);
    }

    if (!json_is_number(value) || seconds < 0 || seconds > fore_seconds(DURATION_MAX_NS))
        return fore_fail(error, FORE_INVALID, "%s must be a duration of at most 3650d", name);

    *duration_ns = (uint64_t)llround(seconds * (double)FORE_SECOND_NS);
    return FORE_OK;
}

enum fore_status fore_patterns_parse(const json_t *list, struct fore_texts *patterns,
                                     struct fore_error *error)
{
    enum fore_status status = FORE_OK;
    bool sound = list == NULL || json_is_null(list) || json_is_array(list);

    for (size_t i = 0; sound && status == FORE_OK && i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));

        sound = text != NULL;
        if (sound && patterns->count <= FORE_PATTERNS_MAX)
            status = fore_texts_add(patterns, text, error);
    }

    if (!sound)
        return fore_fail(error, FORE_INVALID, "tensors must be a list of names");
    return status == FORE_OK ? check_patterns(patterns, error) : status;
}

json_t *fore_patterns_write(const struct fore_texts *patterns)
{
    json_t *list = json_array();

    for (size_t i = 0; i < patterns->count; i++)
        json_array_append_new(list, fore_json_text(patterns->items[i]));
    return list;
}

enum fore_status fore_schedule_parse(const json_t *object, struct fore_schedule *schedule,
                                     struct fore_error *error)
{
    static const char *const names[] = {"every", "steps",    "tensors", "keep", "ttl",
                                        "hold",  "priority", "merge",   NULL};
    const json_t *merge = member(object, "merge");
    enum fore_status status = check_members(object, "a schedule", names, error);

    fore_schedule_init(schedule);
    schedule->merges = json_is_true(merge);

    if (status == FORE_OK && merge != NULL && !json_is_boolean(merge))
        status = fore_fail(error, FORE_INVALID, "merge must be true or false");
    if (status == FORE_OK &&
        !fore_json_count_list(member(object, "steps"), &schedule->cadence.steps))
        status = fore_fail(error, FORE_INVALID, "steps must be a list of whole numbers, 0 or more");

    if (status == FORE_OK)
        status = take_count(object, "every", &schedule->cadence.every, error);
    if (status == FORE_OK)
        status = fore_patterns_parse(member(object, "tensors"), &schedule->choice.patterns, error);
    if (status == FORE_OK)
        status = take_count(object, "keep", &schedule->keep, error);
    if (status == FORE_OK)
        status = fore_duration_take(object, "ttl", &schedule->ttl_ns, error);
    if (status == FORE_OK)
        status = fore_duration_take(object, "hold", &schedule->hold_ns, error);
    if (status == FORE_OK)
        status = take_count(object, "priority", &schedule->priority, error);

    return status == FORE_OK ? fore_schedule_check(schedule, error) : status;
}

json_t *fore_schedule_write(const struct fore_schedule *schedule)
{
    return json_pack(
        "{s:I, s:o, s:o, s:I, s:f, s:f, s:I, s:b}", "every", (json_int_t)schedule->cadence.every,
        "steps", fore_json_of_counts(&schedule->cadence.steps), "tensors",
        fore_patterns_write(&schedule->choice.patterns), "keep", (json_int_t)schedule->keep, "ttl",
        fore_seconds(schedule->ttl_ns), "hold", fore_seconds(schedule->hold_ns), "priority",
        (json_int_t)schedule->priority, "merge", schedule->merges);
}

enum fore_status fore_urgency_parse(const json_t *object, struct fore_urgency *urgency,
                                    struct fore_error *error)
{
    static const char *const names[] = {"urgent", "priority", "severity", "model_bytes", NULL};
    const json_t *severity = member(object, "severity");
    enum fore_status status = check_members(object, "an urgency", names, error);

    *urgency = (struct fore_urgency){!json_is_false(member(object, "urgent")),
                                     FORE_JOB_PRIORITY_DEFAULT, json_number_value(severity), 0};

    if (status == FORE_OK && severity != NULL &&
        (!json_is_number(severity) || urgency->severity < 0 || urgency->severity > 1))
        status = fore_fail(error, FORE_INVALID, "severity must be from 0 to 1");

    if (status == FORE_OK)
        status = take_count(object, "model_bytes", &urgency->model_bytes, error);
    if (status == FORE_OK)
        status = take_count(object, "priority", &urgency->priority, error);
    return status == FORE_OK ? check_priority(urgency->priority, error) : status;
}

json_t *fore_urgency_write(const struct fore_urgency *urgency)
{
    return json_pack("{s:b, s:I, s:f, s:I}", "urgent", urgency->is_urgent, "priority",
                     (json_int_t)urgency->priority, "severity", urgency->severity, "model_bytes",
                     (json_int_t)fore_min(urgency->model_bytes, INT64_MAX));
}

void fore_schedule_book(const struct fore_schedule *schedule, struct fore_booking *booking)
{
    copy_cadence(&booking->cadence, &schedule->cadence);
    booking->keep = schedule->keep;
    booking->hold_ns = schedule->hold_ns;
    booking->until_ns = fore_wall_ns() + FORE_BOOKING_LIFE_NS;
}
