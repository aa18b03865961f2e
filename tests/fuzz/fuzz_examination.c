/* Examines any operation log for slow ranks, and writes the reports. So that logs can stand in for
 * other sources, `label` 1 takes an operation's duration away, and a `~` makes the job a timeline.
 */

#include "fuzz/fuzz.h"

#include <math.h>

#include "doctor/holmes.h"
#include "doctor/report.h"
#include "evidence/job_assembly.h"
#include "evidence/operation_log.h"

/* A larger one is only slow. */
#define WORLD_SIZE_MAX 1000

static void take_durations_away(struct fore_buffer *list)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(*list, struct fore_operation); i++) {
        struct fore_operation *operation = &FORE_ITEMS(*list, struct fore_operation)[i];

        if (operation->label == FORE_LABEL_ABNORMAL && fore_operation_communicates(operation))
            operation->end_ns = FORE_UNTIMED;
    }
}

static void check_finding(const struct fore_job *job, const struct fore_finding *finding)
{
    require(finding->verdict.length > 0 && finding->evidence.length > 0);
    require(finding->lost_share >= 0 && finding->lost_share <= 1 && isfinite(finding->weight));

    for (size_t i = 0; i < FORE_ITEM_COUNT(finding->ranks, uint32_t); i++)
        require(FORE_ITEMS(finding->ranks, uint32_t)[i] < fore_job_world_size(job));
}

static void examine(struct fore_job *job)
{
    struct fore_holmes_options options = {0};
    struct fore_diagnosis diagnosis = {0};
    struct fore_buffer page = {0};
    struct fore_error error;

    require(fore_holmes_examine(job, &options, &diagnosis, &error) == FORE_OK);
    require(fore_diagnosis_settle(&diagnosis, &error) == FORE_OK);

    for (size_t i = 0; i < FORE_ITEM_COUNT(diagnosis.findings, struct fore_finding); i++)
        check_finding(job, &FORE_ITEMS(diagnosis.findings, struct fore_finding)[i]);

    json_t *report = fore_diagnosis_json(&diagnosis);

    fore_diagnosis_render_page(&diagnosis, &page);
    require(report != NULL && !page.failed);

    json_decref(report);
    fore_buffer_fini(&page);
    fore_diagnosis_fini(&diagnosis);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fore_view input = {data, size};
    struct fore_evidence_file file = {"log", "log", FORE_NO_RANK, 0};
    struct fore_byte_window window = fore_byte_window_of(input);
    struct fore_job_builder builder = {0};
    struct fore_error error;
    struct fore_job *job;

    if (!fore_operation_log_reader.recognise(&file, input))
        return 0;

    fore_operation_log_reader.read(&file, &window, &builder, &error);

    for (size_t i = 0; i < FORE_ITEM_COUNT(builder.ranks, struct fore_built_rank); i++)
        take_durations_away(&FORE_ITEMS(builder.ranks, struct fore_built_rank)[i].operations);

    enum fore_source source =
        memchr(data, '~', size) != NULL ? FORE_SOURCE_TIMELINE : FORE_SOURCE_OPERATION_LOG;

    if (builder.world_size <= WORLD_SIZE_MAX) {
        require(fore_job_open("job", source, &job, &error) == FORE_OK);
        require(fore_job_take(job, &builder, &error) == FORE_OK);
        examine(job);
        fore_job_close(job);
    }

    fore_job_builder_fini(&builder);
    return 0;
}
