/* Keeps findings and caveats, and puts them in order. */

#include "doctor/diagnosis.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void finding_fini(struct fore_finding *finding)
{
    fore_buffer_fini(&finding->ranks);
    fore_texts_fini(&finding->machines);
    fore_texts_fini(&finding->switches);
    fore_buffer_fini(&finding->job);
    fore_buffer_fini(&finding->verdict);
    fore_buffer_fini(&finding->evidence);
    fore_buffer_fini(&finding->advice);
    fore_buffer_fini(&finding->curve.title);
    fore_buffer_fini(&finding->curve.points);
}

static void examination_fini(struct fore_examination *examination)
{
    fore_buffer_fini(&examination->job);
    fore_buffer_fini(&examination->steps);
    fore_buffer_fini(&examination->step_seconds);
    fore_buffer_fini(&examination->ranks);
    fore_buffer_fini(&examination->own_seconds);
}

void fore_diagnosis_fini(struct fore_diagnosis *diagnosis)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(diagnosis->findings, struct fore_finding); i++)
        finding_fini(&FORE_ITEMS(diagnosis->findings, struct fore_finding)[i]);

    for (size_t i = 0; i < FORE_ITEM_COUNT(diagnosis->examinations, struct fore_examination); i++)
        examination_fini(&FORE_ITEMS(diagnosis->examinations, struct fore_examination)[i]);

    fore_buffer_fini(&diagnosis->findings);
    fore_buffer_fini(&diagnosis->examinations);
    fore_texts_fini(&diagnosis->caveats);
    *diagnosis = (struct fore_diagnosis){0};
}

struct fore_finding *fore_diagnosis_add(struct fore_diagnosis *diagnosis,
                                        enum fore_finding_kind kind)
{
    struct fore_finding *finding = fore_buffer_extend(&diagnosis->findings, sizeof *finding);

    diagnosis->failed |= finding == NULL;

    if (finding != NULL)
        *finding = (struct fore_finding){
            .kind = kind, .lost_seconds = NAN, .lost_share = NAN, .correlation = NAN};

    return finding;
}

void fore_diagnosis_drop(struct fore_diagnosis *diagnosis, size_t finding)
{
    struct fore_finding *dropped = &FORE_ITEMS(diagnosis->findings, struct fore_finding)[finding];

    finding_fini(dropped);
    diagnosis->findings.length -= sizeof *dropped;
    memmove(dropped, dropped + 1, diagnosis->findings.length - finding * sizeof *dropped);
}

struct fore_examination *fore_diagnosis_add_examination(struct fore_diagnosis *diagnosis)
{
    struct fore_examination *examination =
        fore_buffer_extend(&diagnosis->examinations, sizeof *examination);

    diagnosis->failed |= examination == NULL;

    if (examination != NULL)
        *examination = (struct fore_examination){0};

    return examination;
}

void fore_diagnosis_name(struct fore_diagnosis *diagnosis, struct fore_texts *names,
                         const char *name)
{
    struct fore_error error;

    if (name != NULL && name[0] != 0 && fore_texts_find(names, name) == names->count)
        diagnosis->failed |= fore_texts_add(names, name, &error) != FORE_OK;
}

void fore_diagnosis_caveat(struct fore_diagnosis *diagnosis, const char *format, ...)
{
    char *caveat;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&caveat, format, arguments);
    va_end(arguments);

    if (length < 0) {
        diagnosis->failed = true;
        return;
    }

    fore_diagnosis_name(diagnosis, &diagnosis->caveats, caveat);
    free(caveat);
}

static int compare_weights(const void *first, const void *second)
{
    const struct fore_finding *a = first;
    const struct fore_finding *b = second;

    if (a->weight != b->weight)
        return a->weight < b->weight ? 1 : -1;

    return strcmp(fore_buffer_text(&a->verdict), fore_buffer_text(&b->verdict));
}

static bool agree(const struct fore_finding *first, const struct fore_finding *second)
{
    return first->kind == second->kind && first->ranks.length > 0 &&
           fore_view_equal(fore_buffer_view(&first->ranks), fore_buffer_view(&second->ranks)) &&
           fore_view_equal(fore_buffer_view(&first->job), fore_buffer_view(&second->job));
}

static void join(struct fore_diagnosis *diagnosis, struct fore_finding *kept,
                 struct fore_finding *other)
{
    fore_buffer_print(&kept->evidence, " Other files agree: %s",
                      fore_buffer_text(&other->evidence));

    for (size_t i = 0; i < other->machines.count; i++)
        fore_diagnosis_name(diagnosis, &kept->machines, other->machines.items[i]);

    finding_fini(other);
}

static bool is_whole(const struct fore_finding *finding)
{
    return !finding->ranks.failed && !finding->job.failed && !finding->verdict.failed &&
           !finding->evidence.failed && !finding->advice.failed && !finding->curve.title.failed &&
           !finding->curve.points.failed;
}

enum fore_status fore_diagnosis_settle(struct fore_diagnosis *diagnosis, struct fore_error *error)
{
    struct fore_finding *findings = FORE_ITEMS(diagnosis->findings, struct fore_finding);
    size_t count = FORE_ITEM_COUNT(diagnosis->findings, struct fore_finding);
    size_t kept = 0;

    if (count > 0)
        qsort(findings, count, sizeof *findings, compare_weights);

    for (size_t i = 0; i < count; i++) {
        size_t same = 0;

        while (same < kept && !agree(&findings[same], &findings[i]))
            same++;

        if (same < kept)
            join(diagnosis, &findings[same], &findings[i]);
        else
            findings[kept++] = findings[i];

        diagnosis->failed |= !is_whole(&findings[same]);
    }

    diagnosis->findings.length = kept * sizeof *findings;
    return diagnosis->failed ? fore_fail_memory(error) : FORE_OK;
}

const char *fore_finding_kind_name(enum fore_finding_kind kind)
{
    static const char *const names[] = {
        [FORE_FINDING_HANG] = "hang",       [FORE_FINDING_COMPUTE] = "compute",
        [FORE_FINDING_NETWORK] = "network", [FORE_FINDING_DATA] = "data",
        [FORE_FINDING_STAGE] = "stage",     [FORE_FINDING_IMBALANCE] = "imbalance",
        [FORE_FINDING_MACHINE] = "machine",
    };

    return names[kind];
}

const char *fore_pattern_name(enum fore_pattern pattern)
{
    static const char *const names[] = {
        [FORE_PATTERN_SPIKES] = "spikes",
        [FORE_PATTERN_PERIODIC] = "periodic",
        [FORE_PATTERN_LASTING] = "lasting",
        [FORE_PATTERN_THROUGHOUT] = "throughout",
    };

    return names[pattern];
}
