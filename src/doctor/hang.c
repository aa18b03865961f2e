/* Finds the ranks that a stopped job is waiting for. */

#include "doctor/hang.h"

#include <math.h>
#include <stdlib.h>

#include "doctor/hang_words.h"
#include "doctor/phrases.h"

#define WEIGHT 10

/* A wait that is no hang yet, but is worth a caveat. */
#define NOTABLE_SECONDS 1

/* By so much the ends of living ranks' logs may differ. */
#define HEARTBEATS_SECONDS 3

static bool shows_sign(const struct fore_rank *rank)
{
    const struct fore_operation *operations = FORE_ITEMS(rank->operations, struct fore_operation);

    for (size_t i = 0; i < FORE_ITEM_COUNT(rank->operations, struct fore_operation); i++) {
        if (operations[i].end_ns != FORE_UNFINISHED || !fore_operation_communicates(&operations[i]))
            continue;

        struct fore_wait wait = fore_wait_judge(rank, &operations[i]);

        return wait.length != FORE_WAIT_SHORT || wait.seconds >= NOTABLE_SECONDS;
    }

    return fore_own_wait(rank) != NULL;
}

/* A culprit shows no sign, and its neighbours may share its fault, so it takes two far apart. */
static enum fore_status look_for_sign(struct fore_job *job, bool *has_sign,
                                      struct fore_error *error)
{
    uint32_t ends[] = {FORE_NO_RANK, FORE_NO_RANK};

    for (uint32_t rank = 0; rank < fore_job_world_size(job); rank++) {
        if (fore_job_rank(job, rank)->has_files)
            ends[ends[0] != FORE_NO_RANK] = rank;
    }

    enum fore_status status = fore_job_read(job, ends, 2, error);

    for (uint32_t rank = 0; rank < fore_job_world_size(job) && !*has_sign; rank++)
        *has_sign = shows_sign(fore_job_rank(job, rank));
    return status;
}

static void list_culprits(const struct fore_inquest *inquest, struct fore_buffer *ranks)
{
    for (uint32_t rank = 0; rank < inquest->standstill->world_size; rank++) {
        if (inquest->charges[rank].cause != FORE_CAUSE_NONE)
            fore_buffer_append(ranks, &rank, sizeof rank);
    }
}

static void caveat_about(struct fore_diagnosis *diagnosis, const char *before,
                         struct fore_buffer *ranks, const char *after)
{
    struct fore_buffer text = {0};

    if (ranks->length > 0) {
        fore_phrase_ranks(&text, FORE_ITEMS(*ranks, uint32_t), FORE_ITEM_COUNT(*ranks, uint32_t),
                          false);
        fore_diagnosis_caveat(diagnosis, "%s %s%s", before, fore_buffer_text(&text), after);
    }

    diagnosis->failed |= text.failed || ranks->failed;
    fore_buffer_fini(&text);
    fore_buffer_fini(ranks);
}

static void admit_unknown(const struct fore_inquest *inquest, struct fore_diagnosis *diagnosis,
                          const char *consequence)
{
    struct fore_buffer ranks = {0};

    for (uint32_t rank = 0; rank < inquest->standstill->world_size; rank++) {
        if (!inquest->standstill->stances[rank].is_known &&
            inquest->charges[rank].cause == FORE_CAUSE_NONE)
            fore_buffer_append(&ranks, &rank, sizeof rank);
    }

    caveat_about(diagnosis, "The records of", &ranks, consequence);
}

static void admit_doubt(const struct fore_inquest *inquest, struct fore_diagnosis *diagnosis)
{
    struct fore_buffer ranks = {0};

    list_culprits(inquest, &ranks);

    if (inquest->wait.length == FORE_WAIT_UNKNOWN)
        admit_unknown(inquest, diagnosis, " are missing or damaged, and could hide a hang.");

    if (inquest->culprit_count == 0 && inquest->wait.length == FORE_WAIT_UNKNOWN)
        fore_diagnosis_caveat(diagnosis,
                              "The records end with operations in flight, and do not show that "
                              "these had lasted long. That alone is not taken for a hang.");

    caveat_about(diagnosis, "The records end in a wait for", &ranks,
                 inquest->wait.length == FORE_WAIT_SHORT
                     ? ", which is too short to be taken for a hang."
                     : ", but a running job could have left them so. It is not taken for a hang.");
}

static void report(const struct fore_inquest *inquest, struct fore_diagnosis *diagnosis)
{
    const struct fore_job *job = inquest->standstill->job;
    struct fore_finding *finding = fore_diagnosis_add(diagnosis, FORE_FINDING_HANG);

    if (finding == NULL)
        return;

    /* To name every rank is to name none. */
    if (inquest->culprit_count < inquest->standstill->world_size ||
        inquest->charges[0].cause != FORE_CAUSE_STALLED)
        list_culprits(inquest, &finding->ranks);

    for (size_t i = 0; i < FORE_ITEM_COUNT(finding->ranks, uint32_t); i++) {
        uint32_t machine = fore_job_rank(job, FORE_ITEMS(finding->ranks, uint32_t)[i])->machine;

        fore_diagnosis_name(diagnosis, &finding->machines, fore_job_word(job, machine));
    }

    finding->weight = WEIGHT + (finding->ranks.length > 0);
    finding->lost_seconds = inquest->wait.length == FORE_WAIT_LONG ? inquest->wait.seconds : NAN;

    fore_buffer_print(&finding->job, "%s", fore_job_name(job));
    fore_hang_describe(inquest, finding);
    admit_unknown(inquest, diagnosis,
                  " are missing or damaged, and could hide a further cause of the hang.");
}

/* Where scattered ranks have no files and only some of them are waited for, the files were more
 * likely not gathered than never written. A dead machine's ranks follow each other. */
static void spare_the_ungathered(struct fore_inquest *inquest, struct fore_diagnosis *diagnosis)
{
    const struct fore_standstill *standstill = inquest->standstill;
    uint32_t charged = 0;
    uint32_t missing = 0;
    uint32_t stretches = 0;
    bool follows_one = false;

    for (uint32_t rank = 0; rank < standstill->world_size; rank++) {
        bool is_missing = !fore_job_rank(standstill->job, rank)->has_files;

        charged += inquest->charges[rank].cause == FORE_CAUSE_MISSING;
        missing += is_missing;
        stretches += is_missing && !follows_one;
        follows_one = is_missing;
    }

    if (charged < 2 || charged == missing || stretches == 1)
        return;

    struct fore_buffer ranks = {0};

    list_culprits(inquest, &ranks);
    caveat_about(diagnosis, "The waits lead to", &ranks,
                 ", which left no records. Other ranks left none either, so nobody is accused.");

    memset(inquest->charges, 0, standstill->world_size * sizeof *inquest->charges);
    inquest->culprit_count = 0;
}

/* Others may wait long for a job's first save, so they get the patience that it has itself. */
static bool is_only_saving(const struct fore_inquest *inquest)
{
    for (uint32_t rank = 0; rank < inquest->standstill->world_size; rank++) {
        const struct fore_rank *records = fore_job_rank(inquest->standstill->job, rank);
        enum fore_cause cause = inquest->charges[rank].cause;
        const struct fore_operation *own =
            cause == FORE_CAUSE_ABSENT ? fore_own_wait(records) : NULL;

        if (cause == FORE_CAUSE_NONE)
            continue;

        /* The records of one that died while saving end too early to say so. */
        if (own == NULL || own->kind != FORE_OPERATION_CHECKPOINT ||
            fore_wait_judge(records, own).length != FORE_WAIT_SHORT ||
            fore_wait_judge(records, own).seconds < inquest->wait.seconds - HEARTBEATS_SECONDS)
            return false;
    }
    return inquest->culprit_count > 0;
}

static void conclude(struct fore_inquest *inquest, struct fore_diagnosis *diagnosis)
{
    if (inquest->is_hang && is_only_saving(inquest)) {
        inquest->is_hang = false;
        inquest->wait.length = FORE_WAIT_SHORT;
    }

    if (inquest->is_hang) {
        spare_the_ungathered(inquest, diagnosis);
        report(inquest, diagnosis);
    } else {
        admit_doubt(inquest, diagnosis);
    }
}

static enum fore_status examine_all(const struct fore_job *job, struct fore_diagnosis *diagnosis,
                                    struct fore_error *error)
{
    struct fore_standstill standstill = {0};
    struct fore_inquest inquest = {
        .standstill = &standstill,
        .charges = calloc(fore_job_world_size(job) + 1, sizeof *inquest.charges),
    };
    bool is_held = inquest.charges != NULL && fore_standstill_survey(&standstill, job) &&
                   fore_inquest_hold(&inquest);

    if (is_held)
        conclude(&inquest, diagnosis);

    free(inquest.charges);
    fore_standstill_fini(&standstill);
    return is_held ? FORE_OK : fore_fail_memory(error);
}

enum fore_status fore_hang_examine(struct fore_job *job, struct fore_diagnosis *diagnosis,
                                   struct fore_error *error)
{
    bool has_sign = fore_job_source(job) == FORE_SOURCE_FLIGHT_RECORDER;
    enum fore_status status = FORE_OK;

    /* The other sources have only what has finished. */
    if (fore_job_source(job) == FORE_SOURCE_OPERATION_LOG)
        status = look_for_sign(job, &has_sign, error);

    if (status == FORE_OK && has_sign)
        status = fore_job_read_all(job, error);

    return status == FORE_OK && has_sign ? examine_all(job, diagnosis, error) : status;
}
