/* Reads a timeline of all ranks. A process is a data-parallel replica, a rank has five threads in a
 * row, and their names give its stage. Those may come last, so the events wait for them. */

#include "evidence/timeline.h"

#include <stdio.h>

#include "evidence/chrome_event.h"
#include "evidence/order.h"

#define THREADS_PER_RANK 5
#define KEY_BYTES 96

/* Whom an event involves. */
enum reach {
    ALONE,
    NEXT_STAGE,
    PREVIOUS_STAGE,
    REPLICAS,
    OUTER_STAGES,
    EVERYONE
};

/* layernorm-grads-all-reduce is left out: it is among tensor-parallel ranks, which have no rows. */
static const struct activity {
    const char *name;
    enum fore_operation_kind kind;
    enum reach reach;
    bool is_backward;
} activities[] = {
    {"forward-compute", FORE_OPERATION_COMPUTE, ALONE, false},
    {"backward-compute", FORE_OPERATION_COMPUTE, ALONE, true},
    {"optimizer", FORE_OPERATION_COMPUTE, ALONE, false},
    {"forward-send", FORE_OPERATION_SEND, NEXT_STAGE, false},
    {"forward-recv", FORE_OPERATION_RECEIVE, PREVIOUS_STAGE, false},
    {"backward-send", FORE_OPERATION_SEND, PREVIOUS_STAGE, true},
    {"backward-recv", FORE_OPERATION_RECEIVE, NEXT_STAGE, true},
    {"params-all-gather", FORE_OPERATION_COLLECTIVE, REPLICAS, false},
    {"grads-reduce-scatter", FORE_OPERATION_COLLECTIVE, REPLICAS, false},
    {"embedding-grads-all-reduce", FORE_OPERATION_COLLECTIVE, OUTER_STAGES, false},
    {"optimizer-clip-main-grad", FORE_OPERATION_COLLECTIVE, EVERYONE, false},
};

struct row {
    bool is_named;
    int64_t replica;
    int64_t stage;
    int64_t slice;                 /* its tensor-parallel rank */
    struct fore_buffer operations; /* each with its activity in the place of a name */
};

struct timeline {
    struct fore_job_builder *builder;
    struct fore_buffer rows; /* by rank */
    int64_t stage_count;

    struct fore_words places;       /* of replica, stage and slice */
    struct fore_buffer place_ranks; /* uint32_t */

    /* The arguments of the event at hand. */
    int64_t step;
    int64_t turn;
    char thread_name[FORE_CHROME_NAME_BYTES];
};

static void take_arguments(void *context, const struct fore_chrome_event *event,
                           struct fore_json_reader *reader)
{
    struct timeline *timeline = context;

    (void)event;
    if (!fore_json_enter(reader, FORE_JSON_OBJECT))
        return;

    while (fore_json_next(reader)) {
        if (fore_json_is_named(reader, "step"))
            fore_json_take_number(reader, 0, &timeline->step);
        else if (fore_json_is_named(reader, "seq_id"))
            fore_json_take_number(reader, 0, &timeline->turn);
        else if (fore_json_is_named(reader, "name"))
            fore_chrome_take_text(reader, timeline->thread_name, sizeof timeline->thread_name);
    }
}

static uint32_t *rank_at(struct timeline *timeline, int64_t replica, int64_t stage, int64_t slice)
{
    int64_t key[] = {replica, stage, slice};
    uint32_t word =
        fore_words_add(&timeline->places, (struct fore_view){(uint8_t *)key, sizeof key});
    bool is_new = word >= FORE_ITEM_COUNT(timeline->place_ranks, uint32_t);
    uint32_t *rank = fore_item_at(&timeline->place_ranks, word, sizeof *rank);

    if (rank != NULL && is_new)
        *rank = FORE_NO_RANK;
    return rank;
}

static void name_row(struct timeline *timeline, struct row *row,
                     const struct fore_chrome_event *event)
{
    const char *slice = strstr(timeline->thread_name, "TP rank ");
    int64_t stage = fore_leading_number(fore_text_after(timeline->thread_name, "PP rank "));

    if (row->is_named || stage < 0 || stage >= FORE_RANKS_MAX)
        return;

    row->is_named = true;
    row->replica = event->process;
    row->stage = stage;
    row->slice = slice != NULL ? fore_leading_number(fore_text_after(slice, "TP rank ")) : 0;

    uint32_t *rank = rank_at(timeline, row->replica, stage, row->slice);

    if (rank != NULL)
        *rank = (uint32_t)(event->thread / THREADS_PER_RANK);
    if (stage >= timeline->stage_count)
        timeline->stage_count = stage + 1;
}

static void keep_span(struct timeline *timeline, struct row *row,
                      const struct fore_chrome_event *event)
{
    uint32_t place = 0;

    while (place < FORE_COUNT_OF(activities) && strcmp(activities[place].name, event->name) != 0)
        place++;
    if (place == FORE_COUNT_OF(activities) || timeline->step < 0 ||
        timeline->step >= FORE_NUMBERED_STEP_MAX)
        return;

    const struct activity *activity = &activities[place];
    struct fore_operation operation = fore_operation_blank(activity->kind);
    bool is_message = activity->reach == NEXT_STAGE || activity->reach == PREVIOUS_STAGE;

    operation.name = place;
    operation.start_ns = event->start_ns;
    operation.end_ns = event->end_ns;
    operation.step = timeline->step;

    if (is_message && timeline->turn >= 0 && timeline->turn < FORE_STEP_SEQUENCES / 2)
        operation.sequence =
            timeline->step * FORE_STEP_SEQUENCES + 2 * timeline->turn + activity->is_backward;

    fore_buffer_append(&row->operations, &operation, sizeof operation);
}

static void take_events(struct timeline *timeline, struct fore_json_reader *reader)
{
    struct fore_chrome_event event;

    while (fore_json_next(reader)) {
        timeline->step = timeline->turn = -1;
        timeline->thread_name[0] = 0;

        if (!fore_chrome_event_read(reader, &event, take_arguments, timeline) || event.thread < 0 ||
            event.thread / THREADS_PER_RANK >= FORE_RANKS_MAX)
            continue;

        struct row *row =
            fore_item_at(&timeline->rows, (size_t)event.thread / THREADS_PER_RANK, sizeof *row);

        if (row != NULL && event.is_span)
            keep_span(timeline, row, &event);
        else if (row != NULL && strcmp(event.name, "thread_name") == 0)
            name_row(timeline, row, &event);
    }
}

/* Its members are the rows that use it. */
static uint32_t group_of(struct timeline *timeline, const struct row *row, enum reach reach)
{
    char key[KEY_BYTES] = "all ranks";

    if (reach == ALONE)
        return FORE_NO_WORD;

    if (reach == REPLICAS)
        snprintf(key, sizeof key, "stage %lld, TP %lld", (long long)row->stage,
                 (long long)row->slice);
    else if (reach != EVERYONE)
        snprintf(key, sizeof key, "%s of DP %lld, TP %lld",
                 reach == OUTER_STAGES ? "embeddings" : "pipeline", (long long)row->replica,
                 (long long)row->slice);

    return fore_job_builder_word(timeline->builder, fore_view_of_text(key));
}

/* With interleaved stages, the last one sends to the first. */
static uint32_t peer_of(struct timeline *timeline, const struct row *row, enum reach reach)
{
    if (reach != NEXT_STAGE && reach != PREVIOUS_STAGE)
        return FORE_NO_RANK;

    int64_t count = timeline->stage_count;
    int64_t stage = (row->stage + (reach == NEXT_STAGE ? 1 : count - 1)) % count;
    const uint32_t *rank = rank_at(timeline, row->replica, stage, row->slice);

    return rank != NULL && stage != row->stage ? *rank : FORE_NO_RANK;
}

static void add_row(struct timeline *timeline, uint32_t rank, struct row *row)
{
    struct fore_job_builder *builder = timeline->builder;
    struct fore_operation *operations = FORE_ITEMS(row->operations, struct fore_operation);
    size_t count = FORE_ITEM_COUNT(row->operations, struct fore_operation);
    uint32_t groups[EVERYONE + 1];
    uint32_t peers[EVERYONE + 1];

    for (enum reach reach = ALONE; reach <= EVERYONE; reach++) {
        groups[reach] = group_of(timeline, row, reach);
        peers[reach] = peer_of(timeline, row, reach);
    }

    for (size_t i = 0; i < count; i++) {
        const struct activity *activity = &activities[operations[i].name];

        operations[i].name = fore_job_builder_word(builder, fore_view_of_text(activity->name));
        operations[i].group = groups[activity->reach];
        operations[i].peer = peers[activity->reach];
    }

    fore_job_builder_add_steps(builder, rank, &row->operations);
}

/* Where stages are the outermost axis, their stride gives the ranks that have no rows too. */
static void add_world_size(struct timeline *timeline, const struct row *first)
{
    const uint32_t *next = rank_at(timeline, first->replica, 1, first->slice);

    if (first->is_named && first->stage == 0 && next != NULL && *next != FORE_NO_RANK)
        fore_job_builder_world_size(timeline->builder, *next * (uint64_t)timeline->stage_count);
}

static enum fore_status read_timeline(const struct fore_evidence_file *file,
                                      struct fore_byte_window *window,
                                      struct fore_job_builder *builder, struct fore_error *error)
{
    struct timeline timeline = {.builder = builder};
    struct fore_json_reader reader;

    fore_json_reader_init(&reader, window, error);

    if (fore_json_next(&reader) && fore_json_enter(&reader, FORE_JSON_ARRAY))
        take_events(&timeline, &reader);

    enum fore_status status = fore_json_reader_fini(&reader);

    for (uint32_t rank = 0; rank < FORE_ITEM_COUNT(timeline.rows, struct row); rank++) {
        struct row *row = &FORE_ITEMS(timeline.rows, struct row)[rank];

        if (rank == 0)
            add_world_size(&timeline, row);

        if (row->operations.length > 0 && row->is_named)
            add_row(&timeline, rank, row);
        else if (row->operations.length > 0 && status == FORE_OK)
            fore_job_builder_caveat(builder,
                                    "Rows of %s were left out, since their threads have no "
                                    "name like \"PP rank 0, TP rank 0\".",
                                    file->path);

        builder->failed |= row->operations.failed;
        fore_buffer_fini(&row->operations);
    }

    builder->failed |=
        timeline.rows.failed || timeline.places.failed || timeline.place_ranks.failed;

    fore_buffer_fini(&timeline.rows);
    fore_words_fini(&timeline.places);
    fore_buffer_fini(&timeline.place_ranks);
    return status;
}

static bool recognise(struct fore_evidence_file *file, struct fore_view head)
{
    (void)file;

    return fore_head_first(head) == '[' && fore_head_has(head, "\"ph\"") &&
           (fore_head_has(head, "\"seq_id\"") || fore_head_has(head, "\"PP rank "));
}

const struct fore_evidence_reader fore_timeline_reader = {
    .source = FORE_SOURCE_TIMELINE,
    .recognise = recognise,
    .read = read_timeline,
};
