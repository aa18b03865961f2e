/* Reads any bytes as an Inspector log, or as the Flight Recorder dumps of a few ranks with two form
 * feeds between them, and looks for a hang in them. */

#include "fuzz/fuzz.h"

#include "doctor/hang.h"
#include "evidence/flight_recorder.h"
#include "evidence/inspector.h"
#include "evidence/job_assembly.h"
#include "format/json_tree.h"
#include "format/pickle.h"

#define WORLD_SIZE_MAX 1000

static void add_dump(struct fore_view bytes, uint32_t rank, struct fore_job_builder *builder)
{
    struct fore_byte_window window = fore_byte_window_of(bytes);
    struct fore_tree tree = {0};
    struct fore_ending ending = {0};
    struct fore_error error;
    enum fore_status status = fore_pickle_starts(bytes)
                                  ? fore_pickle_parse(bytes, &tree, &error)
                                  : fore_json_tree_parse(&window, &tree, &error);

    require(tree.root == 0 || fore_tree_value(&tree, tree.root)->depth <= FORE_TREE_DEPTH_MAX);

    if (status == FORE_OK || status == FORE_CORRUPT)
        ending.is_lost = fore_flight_dump_add(&tree, rank, builder, &ending, &error) != FORE_OK;

    fore_job_builder_ending(builder, rank, &ending);
    fore_tree_fini(&tree);
}

static void add_dumps(const uint8_t *at, const uint8_t *end, struct fore_job_builder *builder)
{
    for (uint32_t rank = 0; at < end; rank++) {
        const uint8_t *next = memmem(at, (size_t)(end - at), "\f\f", 2);

        add_dump((struct fore_view){at, (size_t)((next != NULL ? next : end) - at)}, rank, builder);
        at = next != NULL ? next + 2 : end;
    }
}

static void add_log(struct fore_view text, struct fore_job_builder *builder)
{
    struct fore_byte_window window = fore_byte_window_of(text);
    struct fore_buffer inspections = {0};
    struct fore_error error;

    require(fore_inspections_parse(&window, builder, &inspections, &error) != FORE_NO_MEMORY);
    require(fore_inspections_add(&inspections, builder, &error) == FORE_OK);
    fore_buffer_fini(&inspections);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fore_view input = {data, size};
    struct fore_job_builder builder = {0};
    struct fore_diagnosis diagnosis = {0};
    struct fore_job *job;
    struct fore_error error;

    if (size > 0 && fore_head_has(input, "\"header\""))
        add_log(input, &builder);
    else if (size > 0)
        add_dumps(data, data + size, &builder);

    require(fore_job_open("job", FORE_SOURCE_FLIGHT_RECORDER, &job, &error) == FORE_OK);

    if (builder.world_size <= WORLD_SIZE_MAX) {
        require(fore_job_take(job, &builder, &error) == FORE_OK);
        require(fore_hang_examine(job, &diagnosis, &error) == FORE_OK);
        require(FORE_ITEM_COUNT(diagnosis.findings, struct fore_finding) <= 1);
    }

    fore_diagnosis_fini(&diagnosis);
    fore_job_builder_fini(&builder);
    fore_job_close(job);
    return 0;
}
