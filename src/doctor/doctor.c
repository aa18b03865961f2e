/* A job may have been slow before it hung, so each is examined for both. */

#include "doctor/doctor.h"

#include <stdlib.h>

#include "doctor/hang.h"

static void pass_on(const struct fore_texts *caveats, struct fore_diagnosis *diagnosis)
{
    for (size_t i = 0; i < caveats->count; i++)
        fore_diagnosis_caveat(diagnosis, "%s", caveats->items[i]);
}

static void withdraw(struct fore_texts *caveats, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++)
        free(caveats->items[i]);

    caveats->count -= count;

    for (size_t i = first; i < caveats->count; i++)
        caveats->items[i] = caveats->items[i + count];
}

static enum fore_status examine_job(struct fore_job *job, const struct fore_holmes_options *options,
                                    struct fore_diagnosis *diagnosis, struct fore_error *error)
{
    size_t first_caveat = diagnosis->caveats.count;
    size_t findings_before = diagnosis->findings.length;
    enum fore_status status = fore_holmes_examine(job, options, diagnosis, error);
    size_t caveats_on_speed = diagnosis->caveats.count - first_caveat;
    bool is_slow = diagnosis->findings.length > findings_before;

    if (status == FORE_OK)
        status = fore_hang_examine(job, diagnosis, error);

    /* Where a hang is all that was found, they only distract from it. */
    if (!is_slow && diagnosis->findings.length > findings_before)
        withdraw(&diagnosis->caveats, first_caveat, caveats_on_speed);

    pass_on(fore_job_caveats(job), diagnosis);
    return status == FORE_OK ? status
                             : fore_error_wrap(error, status, "examining %s", fore_job_name(job));
}

enum fore_status fore_doctor_examine(struct fore_evidence *evidence,
                                     const struct fore_doctor_options *options,
                                     struct fore_diagnosis *diagnosis, struct fore_error *error)
{
    struct fore_job **jobs = FORE_ITEMS(evidence->jobs, struct fore_job *);
    size_t job_count = FORE_ITEM_COUNT(evidence->jobs, struct fore_job *);
    enum fore_status status = FORE_OK;

    pass_on(&evidence->caveats, diagnosis);

    for (size_t i = 0; i < job_count && status == FORE_OK; i++)
        status = examine_job(jobs[i], &options->holmes, diagnosis, error);

    if (status == FORE_OK && evidence->metrics.series.length > 0)
        status = fore_minder_examine(&evidence->metrics, &options->minder, diagnosis, error);

    return status == FORE_OK ? fore_diagnosis_settle(diagnosis, error) : status;
}
