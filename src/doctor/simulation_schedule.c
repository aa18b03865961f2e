/* One step of Megatron's 1F1B schedule. Each stage gets its programme, and the programmes are then
 * merged so that whatever an event waits for comes before it. Pure. */

#include <assert.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "doctor/simulation_state.h"

#define BACKWARD_COST 2
#define NORM_BYTES 4
#define NO_MESSAGE (-1)

struct programme {
    const struct fore_job_simulation *simulation;
    uint32_t stage;
    struct fore_buffer *rows;
    struct fore_buffer events;
    uint32_t collective_counts[FORE_GROUP_NONE];
    size_t next;
};

static void add_event(struct programme *programme, struct fore_simulated_event event,
                      const struct fore_simulated_row *rows)
{
    event.stage = programme->stage;
    event.row = (uint32_t)FORE_ITEM_COUNT(*programme->rows, struct fore_simulated_row);

    if (event.row_count > 0)
        fore_buffer_append(programme->rows, rows, event.row_count * sizeof *rows);
    fore_buffer_append(&programme->events, &event, sizeof event);
}

/* In a ring, all but a member's own share of the bytes passes it once in each round. */
static void add_collective(struct programme *programme, const char *kind_and_name,
                           enum fore_simulated_group group, uint64_t bytes, int rounds)
{
    const struct fore_job_scene *scene = programme->simulation->scene;
    double size = (double)(group == FORE_GROUP_TENSOR     ? scene->tensor
                           : group == FORE_GROUP_REPLICAS ? scene->replicas
                                                          : fore_job_scene_ranks(scene));
    struct fore_simulated_event event = {.action = FORE_ACTION_COLLECTIVE,
                                         .group = group,
                                         .wire_bytes = (double)bytes * rounds * (size - 1) / size,
                                         .row_count = 1};

    if (size > 1)
        add_event(programme, event,
                  &(struct fore_simulated_row){.kind_and_name = kind_and_name,
                                               .group = group,
                                               .bytes = bytes,
                                               .sequence = programme->collective_counts[group]++});
}

static void add_local(struct programme *programme, enum fore_simulated_action action,
                      double seconds, const char *kind_and_name)
{
    struct fore_simulated_event event = {
        .action = action, .seconds = seconds, .row_count = kind_and_name != NULL};

    add_event(
        programme, event,
        &(struct fore_simulated_row){.kind_and_name = kind_and_name, .group = FORE_GROUP_NONE});
}

/* The first stage needs the tokens, and the last the labels. */
static void add_pass(struct programme *programme, int microbatch, bool is_forward)
{
    const struct fore_job_scene *scene = programme->simulation->scene;
    const struct fore_simulated_workload *workload = &programme->simulation->workload;
    struct fore_simulated_event layer = {.action = FORE_ACTION_PASS,
                                         .microbatch = (uint32_t)microbatch,
                                         .seconds = workload->forward_seconds /
                                                    (double)scene->layers *
                                                    (is_forward ? 1 : BACKWARD_COST)};

    if (is_forward && (programme->stage == 0 || programme->stage == scene->stages - 1))
        add_local(programme, FORE_ACTION_LOAD, workload->load_seconds, "data,batch");

    for (uint64_t i = 0; i < scene->layers; i++) {
        add_event(programme, layer, NULL);
        add_collective(programme, "collective,all_reduce", FORE_GROUP_TENSOR,
                       workload->activation_bytes, 2);
    }
}

/* With the stage before (-1) or after (1), if there is one. Messages are known by microbatch. */
static void add_exchange(struct programme *programme, int side, int sent, int received)
{
    const struct fore_job_simulation *simulation = programme->simulation;
    const int microbatches[] = {sent, received};
    struct fore_simulated_row rows[2];
    struct fore_simulated_event event = {.action = FORE_ACTION_EXCHANGE,
                                         .wire_bytes =
                                             (double)simulation->workload.activation_bytes,
                                         .peer_stage = programme->stage + (uint32_t)side};

    for (size_t i = 0; i < FORE_COUNT_OF(rows); i++) {
        if (microbatches[i] != NO_MESSAGE)
            rows[event.row_count++] =
                (struct fore_simulated_row){.kind_and_name = i == 0 ? "send,send" : "receive,recv",
                                            .group = FORE_GROUP_PIPELINE,
                                            .peer_stage = side,
                                            .bytes = simulation->workload.activation_bytes,
                                            .sequence = (uint32_t)microbatches[i]};
    }

    if (event.peer_stage < simulation->scene->stages)
        add_event(programme, event, rows);
}

static void add_microbatches(struct programme *programme)
{
    const struct fore_job_scene *scene = programme->simulation->scene;
    int count = (int)scene->microbatches;
    int ahead = (int)fore_min(scene->stages - 1 - programme->stage, scene->microbatches);

    for (int i = 0; i < ahead; i++) {
        add_exchange(programme, -1, NO_MESSAGE, i);
        add_pass(programme, i, true);
        add_exchange(programme, 1, i, NO_MESSAGE);
    }

    if (ahead < count)
        add_exchange(programme, -1, NO_MESSAGE, ahead);

    for (int i = ahead; i < count; i++) {
        add_pass(programme, i, true);
        add_exchange(programme, 1, i, i - ahead);
        add_pass(programme, i - ahead, false);
        add_exchange(programme, -1, i - ahead, i + 1 < count ? i + 1 : NO_MESSAGE);
    }

    for (int i = count - ahead; i < count; i++) {
        add_exchange(programme, 1, NO_MESSAGE, i);
        add_pass(programme, i, false);
        add_exchange(programme, -1, i, NO_MESSAGE);
    }
}

static void add_update(struct programme *programme)
{
    const struct fore_simulated_workload *workload = &programme->simulation->workload;
    bool is_sharded = workload->shards_optimizer;

    add_collective(programme, is_sharded ? "collective,reduce_scatter" : "collective,all_reduce",
                   FORE_GROUP_REPLICAS, workload->gradient_bytes, is_sharded ? 1 : 2);

    if (workload->reduces_worldwide)
        add_collective(programme, "collective,all_reduce", FORE_GROUP_WORLD, NORM_BYTES, 2);

    add_local(programme, FORE_ACTION_UPDATE, workload->update_seconds, NULL);

    if (is_sharded)
        add_collective(programme, "collective,all_gather", FORE_GROUP_REPLICAS,
                       workload->gradient_bytes, 1);

    add_local(programme, FORE_ACTION_END, 0, "step,step");
}

static void write_programme(struct programme *programme)
{
    add_microbatches(programme);
    add_update(programme);
    programme->collective_counts[FORE_GROUP_PIPELINE] =
        (uint32_t)programme->simulation->scene->microbatches;

    for (size_t i = 0; i < FORE_ITEM_COUNT(*programme->rows, struct fore_simulated_row); i++) {
        struct fore_simulated_row *row =
            &FORE_ITEMS(*programme->rows, struct fore_simulated_row)[i];

        if (row->group != FORE_GROUP_NONE)
            row->sequences_a_step = programme->collective_counts[row->group];
    }
}

static struct fore_simulated_event *next_event(const struct programme *programme)
{
    if (programme->next == FORE_ITEM_COUNT(programme->events, struct fore_simulated_event))
        return NULL;
    return &FORE_ITEMS(programme->events, struct fore_simulated_event)[programme->next];
}

static bool is_worldwide(const struct fore_simulated_event *event)
{
    return event->action == FORE_ACTION_COLLECTIVE && event->group == FORE_GROUP_WORLD;
}

/* False if the stage is done, or must wait for another. */
static bool advance(struct programme *programmes, uint32_t stage, struct fore_buffer *events)
{
    struct fore_simulated_event *event = next_event(&programmes[stage]);

    if (event == NULL || is_worldwide(event))
        return false;

    if (event->action == FORE_ACTION_EXCHANGE) {
        const struct fore_simulated_event *other = next_event(&programmes[event->peer_stage]);

        if (other->action != FORE_ACTION_EXCHANGE || other->peer_stage != stage)
            return false;

        assert(other->row_count == event->row_count);
        event->peer_row = other->row;
        programmes[event->peer_stage].next++;
    }

    fore_buffer_append(events, event, sizeof *event);
    programmes[stage].next++;
    return true;
}

static void advance_all(struct programme *programmes, size_t count, struct fore_buffer *events)
{
    for (bool has_moved = true; has_moved;) {
        has_moved = false;

        for (uint32_t stage = 0; stage < count; stage++) {
            while (advance(programmes, stage, events))
                has_moved = true;
        }
    }
}

/* The stages' parts of the world's all-reduce follow each other, from the first stage on. */
static void merge(struct programme *programmes, size_t count, struct fore_buffer *events)
{
    advance_all(programmes, count, events);

    for (size_t stage = 0; stage < count && next_event(&programmes[stage]) != NULL; stage++) {
        assert(is_worldwide(next_event(&programmes[stage])));
        fore_buffer_append(events, next_event(&programmes[stage]),
                           sizeof(struct fore_simulated_event));
        programmes[stage].next++;
    }

    advance_all(programmes, count, events);
}

bool fore_simulation_schedule(struct fore_job_simulation *simulation)
{
    size_t count = simulation->scene->stages;
    struct programme *programmes = calloc(count, sizeof *programmes);
    bool is_whole = true;

    if (programmes == NULL)
        return false;

    for (uint32_t stage = 0; stage < count; stage++) {
        struct fore_buffer *rows = &simulation->rows[stage];

        programmes[stage] =
            (struct programme){.simulation = simulation, .stage = stage, .rows = rows};
        write_programme(&programmes[stage]);

        is_whole &= !rows->failed && !programmes[stage].events.failed;
        simulation->row_count =
            fore_max(simulation->row_count, FORE_ITEM_COUNT(*rows, struct fore_simulated_row));
    }

    if (is_whole)
        merge(programmes, count, &simulation->events);

    for (size_t stage = 0; stage < count; stage++)
        fore_buffer_fini(&programmes[stage].events);

    free(programmes);
    return is_whole && !simulation->events.failed;
}
