/* The sentences that every report has, and the report as JSON. */

#include "doctor/report.h"

#include <math.h>

#include "doctor/phrases.h"
#include "format/text.h"

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

const char *fore_diagnosis_verdict(const struct fore_diagnosis *diagnosis)
{
    size_t job_count = FORE_ITEM_COUNT(diagnosis->examinations, struct fore_examination);
    size_t judged_count = 0;

    if (diagnosis->findings.length > 0)
        return fore_buffer_text(&FORE_ITEMS(diagnosis->findings, struct fore_finding)->verdict);

    for (size_t i = 0; i < job_count; i++)
        judged_count += FORE_ITEMS(diagnosis->examinations, struct fore_examination)[i].is_judged;

    if (judged_count == 0 && !diagnosis->are_machines_judged)
        return "There is too little evidence to tell whether anything is wrong.";

    if (diagnosis->are_machines_divided)
        return "The machines do not behave alike, but no one can be blamed: see the caveats.";

    if (judged_count < job_count ||
        (diagnosis->machine_count > 0 && !diagnosis->are_machines_judged))
        return "No fault was found, but some of the evidence is too little to judge.";

    return judged_count > 0 ? "No fault was found: no rank, link or stage holds the job up."
                            : "No fault was found: no machine stays apart from its peers.";
}

void fore_finding_tell_loss(const struct fore_finding *finding, struct fore_buffer *text)
{
    if (isfinite(finding->lost_seconds))
        fore_buffer_print(text, "%s%s", fore_phrase_seconds(finding->lost_seconds).text,
                          isfinite(finding->lost_share) ? ", " : "");

    if (isfinite(finding->lost_share))
        fore_buffer_print(text, "%.*f%% of the time recorded", finding->lost_share < 0.0995,
                          100 * finding->lost_share);
}

void fore_examination_tell(const struct fore_examination *examination, struct fore_buffer *text)
{
    size_t step_count = FORE_ITEM_COUNT(examination->steps, int64_t);

    fore_buffer_print(text, "%s: %s, %u of %u rank%s read", fore_buffer_text(&examination->job),
                      examination->source, examination->read_rank_count, examination->world_size,
                      plural(examination->world_size));

    if (step_count > 0)
        fore_buffer_print(text, ", %zu step%s, %zu irregular", step_count, plural(step_count),
                          examination->irregular_step_count);
    if (!examination->is_judged)
        fore_buffer_print(text, "; too little to judge its speed");
}

void fore_diagnosis_tell_metrics(const struct fore_diagnosis *diagnosis, struct fore_buffer *text)
{
    if (diagnosis->machine_count > 0 && diagnosis->metric_count == 0)
        fore_buffer_print(text, "Metrics of %zu machine%s; too few readings to judge",
                          diagnosis->machine_count, plural(diagnosis->machine_count));
    else if (diagnosis->machine_count > 0)
        fore_buffer_print(text, "%zu metric%s of %zu machine%s over %s%s", diagnosis->metric_count,
                          plural(diagnosis->metric_count), diagnosis->machine_count,
                          plural(diagnosis->machine_count),
                          fore_phrase_seconds(diagnosis->metric_seconds).text,
                          diagnosis->are_machines_judged ? "" : "; too little to judge");
}

/* A path need not be UTF-8, but JSON must. */
static json_t *text_json(const char *text)
{
    struct fore_buffer mended = {0};

    fore_text_append_mended(&mended, fore_view_of_text(text));

    json_t *value = mended.failed ? NULL : json_string(fore_buffer_text(&mended));

    fore_buffer_fini(&mended);
    return value;
}

static json_t *text_or_null(const struct fore_buffer *text)
{
    return text->length > 0 ? text_json(fore_buffer_text(text)) : json_null();
}

static json_t *number_or_null(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

/* Takes both. Returns the array, or NULL if either is NULL or memory runs out. */
static json_t *appended(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;

    json_decref(array);
    return NULL;
}

static json_t *texts_json(const struct fore_texts *texts)
{
    json_t *array = json_array();

    for (size_t i = 0; i < texts->count; i++)
        array = appended(array, text_json(texts->items[i]));
    return array;
}

static json_t *finding_json(const struct fore_finding *finding)
{
    json_t *ranks = json_array();

    for (size_t i = 0; i < FORE_ITEM_COUNT(finding->ranks, uint32_t); i++)
        ranks = appended(ranks, json_integer(FORE_ITEMS(finding->ranks, uint32_t)[i]));

    /* clang-format off */
    return json_pack("{ss so so so so ss? so so so so so so so}",
        "kind", fore_finding_kind_name(finding->kind),
        "ranks", ranks,
        "machines", texts_json(&finding->machines),
        "evidence", text_json(fore_buffer_text(&finding->evidence)),
        "switches", texts_json(&finding->switches),
        "pattern", fore_pattern_name(finding->pattern),
        "verdict", text_json(fore_buffer_text(&finding->verdict)),
        "advice", text_json(fore_buffer_text(&finding->advice)),
        "job", text_or_null(&finding->job),
        "lost_seconds", number_or_null(finding->lost_seconds),
        "lost_share", number_or_null(finding->lost_share),
        "correlation", number_or_null(finding->correlation),
        "metric", finding->kind == FORE_FINDING_MACHINE ? text_or_null(&finding->curve.title)
                                                        : json_null());
    /* clang-format on */
}

static json_t *examination_json(const struct fore_examination *examination)
{
    /* clang-format off */
    return json_pack("{so ss? sI sI sI sI sb}",
        "name", text_json(fore_buffer_text(&examination->job)),
        "source", examination->source,
        "ranks", (json_int_t)examination->world_size,
        "ranks_read", (json_int_t)examination->read_rank_count,
        "steps", (json_int_t)FORE_ITEM_COUNT(examination->steps, int64_t),
        "irregular_steps", (json_int_t)examination->irregular_step_count,
        "judged", examination->is_judged);
    /* clang-format on */
}

static json_t *metrics_json(const struct fore_diagnosis *diagnosis)
{
    return json_pack("{sI sI so sb}", "machines", (json_int_t)diagnosis->machine_count, "metrics",
                     (json_int_t)diagnosis->metric_count, "seconds",
                     number_or_null(diagnosis->metric_seconds), "judged",
                     diagnosis->are_machines_judged);
}

json_t *fore_diagnosis_json(const struct fore_diagnosis *diagnosis)
{
    const struct fore_finding *findings = FORE_ITEMS(diagnosis->findings, struct fore_finding);
    const struct fore_examination *examinations =
        FORE_ITEMS(diagnosis->examinations, struct fore_examination);
    json_t *found = json_array();
    json_t *jobs = json_array();

    for (size_t i = 0; i < FORE_ITEM_COUNT(diagnosis->findings, struct fore_finding); i++)
        found = appended(found, finding_json(&findings[i]));

    for (size_t i = 0; i < FORE_ITEM_COUNT(diagnosis->examinations, struct fore_examination); i++)
        jobs = appended(jobs, examination_json(&examinations[i]));

    return json_pack("{so so so so so}", "verdict", text_json(fore_diagnosis_verdict(diagnosis)),
                     "findings", found, "caveats", texts_json(&diagnosis->caveats), "jobs", jobs,
                     "metrics", metrics_json(diagnosis));
}
