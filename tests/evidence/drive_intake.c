/* Prints as JSON all that the intake makes of the paths in its arguments. */

#include <jansson.h>
#include <stdio.h>

#include "evidence/intake.h"

static json_t *texts_json(const struct fore_texts *texts)
{
    json_t *list = json_array();

    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(list, json_string(texts->items[i]));
    return list;
}

static json_t *number_unless(int64_t number, int64_t unknown)
{
    return number == unknown ? json_null() : json_integer(number);
}

static json_t *operation_json(const struct fore_job *job, const struct fore_operation *operation)
{
    static const char *const kinds[] = {"collective", "send",       "receive", "step",
                                        "data",       "checkpoint", "compute", "link"};
    const struct fore_buffer *members = &fore_job_group(job, operation->group)->members;
    json_t *ranks = json_array();

    for (size_t i = 0; i < FORE_ITEM_COUNT(*members, uint32_t); i++)
        json_array_append_new(ranks, json_integer(FORE_ITEMS(*members, uint32_t)[i]));

    return json_pack("{ss ss ss so sI so so so so sI si}", "kind", kinds[operation->kind], "name",
                     fore_job_word(job, operation->name), "group",
                     fore_job_word(job, operation->group), "members", ranks, "start",
                     (json_int_t)operation->start_ns, "end",
                     number_unless(operation->end_ns, FORE_UNFINISHED), "step",
                     number_unless(operation->step, FORE_UNNUMBERED), "sequence",
                     number_unless(operation->sequence, FORE_UNNUMBERED), "peer",
                     number_unless(operation->peer, FORE_NO_RANK), "bytes",
                     (json_int_t)operation->bytes, "label", operation->label);
}

static json_t *rank_json(const struct fore_job *job, uint32_t number)
{
    const struct fore_rank *rank = fore_job_rank(job, number);
    const struct fore_operation *operations = FORE_ITEMS(rank->operations, struct fore_operation);
    json_t *list = json_array();

    for (size_t i = 0; i < FORE_ITEM_COUNT(rank->operations, struct fore_operation); i++)
        json_array_append_new(list, operation_json(job, &operations[i]));

    return json_pack("{si ss so}", "rank", (int)number, "machine",
                     fore_job_word(job, rank->machine), "operations", list);
}

static json_t *job_json(struct fore_job *job)
{
    struct fore_error error;
    json_t *ranks = json_array();
    int read_at_once = 0;

    for (uint32_t rank = 0; rank < fore_job_world_size(job); rank++)
        read_at_once += fore_job_rank(job, rank)->is_read;

    bool is_read = fore_job_read_all(job, &error) == FORE_OK;

    for (uint32_t rank = 0; is_read && rank < fore_job_world_size(job); rank++) {
        if (fore_job_rank(job, rank)->has_files)
            json_array_append_new(ranks, rank_json(job, rank));
    }

    return json_pack("{ss si si so so}", "name", fore_job_name(job), "world_size",
                     (int)fore_job_world_size(job), "read_at_once", read_at_once, "ranks", ranks,
                     "caveats", texts_json(fore_job_caveats(job)));
}

/* getrusage would count the parent's memory too. */
static json_t *peak_kilobytes(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long peak = -1;

    while (status != NULL && fgets(line, sizeof line, status) != NULL) {
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            peak = strtol(line + strlen("VmHWM:"), NULL, 10);
    }

    if (status != NULL)
        fclose(status);
    return number_unless(peak, -1);
}

int main(int count, char **arguments)
{
    struct fore_texts paths = {arguments + 1, (size_t)count - 1, 0};
    struct fore_evidence evidence = {0};
    struct fore_error error;
    bool is_gathered = fore_evidence_gather(&evidence, &paths, &error) == FORE_OK;
    json_t *jobs = json_array();

    for (size_t i = 0; i < FORE_ITEM_COUNT(evidence.jobs, struct fore_job *); i++)
        json_array_append_new(jobs, job_json(FORE_ITEMS(evidence.jobs, struct fore_job *)[i]));

    json_t *all = json_pack("{ss? so so sb so}", "error", is_gathered ? NULL : error.message,
                            "jobs", jobs, "caveats", texts_json(&evidence.caveats), "has_topology",
                            evidence.topology != NULL, "peak_kilobytes", peak_kilobytes());
    int result = json_dumpf(all, stdout, 0);

    json_decref(all);
    fore_evidence_fini(&evidence);
    return result != 0;
}
