/* Reads a trace of PyTorch's profiler: what it says of the job here, and its events in
 * profile_events.c. */

#include "evidence/profiler.h"

#include "evidence/chrome_event.h"
#include "evidence/order.h"
#include "evidence/profile.h"

#define GROUPS_MAX 4096

static uint32_t take_word(struct fore_profile *profile, struct fore_json_reader *reader)
{
    return fore_job_builder_word(profile->builder, fore_json_take(reader));
}

static void take_members(struct fore_json_reader *reader, struct fore_buffer *members)
{
    while (fore_json_next(reader)) {
        int64_t rank;

        if (fore_json_take_number(reader, 0, &rank) && rank >= 0 && rank < FORE_RANKS_MAX)
            fore_buffer_append(members, &(uint32_t){(uint32_t)rank}, sizeof(uint32_t));
    }
}

static void keep_group(struct fore_profile *profile, struct fore_profile_group *group)
{
    const struct fore_profile_group *known = FORE_ITEMS(profile->groups, struct fore_profile_group);
    size_t count = FORE_ITEM_COUNT(profile->groups, struct fore_profile_group);

    while (group->first_alike < count &&
           !fore_view_equal(fore_buffer_view(&known[group->first_alike].members),
                            fore_buffer_view(&group->members)))
        group->first_alike++;

    if (count < GROUPS_MAX)
        fore_buffer_append(&profile->groups, group, sizeof *group);

    profile->builder->failed |= profile->groups.failed || group->members.failed;
    if (count == GROUPS_MAX || profile->groups.failed)
        fore_buffer_fini(&group->members);
}

static void take_group(struct fore_profile *profile, struct fore_json_reader *reader)
{
    struct fore_profile_group group = {0};
    uint32_t description = FORE_NO_WORD;
    char backends[FORE_CHROME_NAME_BYTES] = "";
    int64_t size = 0;

    while (fore_json_next(reader)) {
        if (fore_json_is_named(reader, "pg_name"))
            group.word = take_word(profile, reader);
        else if (fore_json_is_named(reader, "pg_desc"))
            description = take_word(profile, reader);
        else if (fore_json_is_named(reader, "pg_size"))
            fore_json_take_number(reader, 0, &size);
        else if (fore_json_is_named(reader, "backend_config"))
            fore_chrome_take_text(reader, backends, sizeof backends);
        else if (fore_json_is_named(reader, "ranks") && fore_json_enter(reader, FORE_JSON_ARRAY))
            take_members(reader, &group.members);
    }

    /* Some versions list no ranks for a group of all of them. */
    if (group.members.length == 0 && size == profile->builder->world_size &&
        profile->groups.length == 0) {
        for (uint32_t rank = 0; rank < size; rank++)
            fore_buffer_append(&group.members, &rank, sizeof rank);
    }

    group.has_gloo = strstr(backends, "gloo") != NULL;
    group.has_nccl = strstr(backends, "nccl") != NULL;

    if (reader->status == FORE_OK && group.word != FORE_NO_WORD)
        fore_job_builder_group(profile->builder, group.word, description,
                               FORE_ITEMS(group.members, uint32_t),
                               FORE_ITEM_COUNT(group.members, uint32_t));
    keep_group(profile, &group);
}

static void take_job(struct fore_profile *profile, struct fore_json_reader *reader)
{
    int64_t world_size;

    while (fore_json_next(reader)) {
        if (fore_json_is_named(reader, "rank")) {
            fore_json_take_number(reader, 0, &profile->rank);
        } else if (fore_json_is_named(reader, "world_size")) {
            if (fore_json_take_number(reader, 0, &world_size) && world_size > 0)
                fore_job_builder_world_size(profile->builder, (uint64_t)world_size);
        } else if (fore_json_is_named(reader, "pg_config") &&
                   fore_json_enter(reader, FORE_JSON_ARRAY)) {
            while (fore_json_next(reader)) {
                if (fore_json_enter(reader, FORE_JSON_OBJECT))
                    take_group(profile, reader);
            }
        }
    }
}

static void take_trace(struct fore_profile *profile, struct fore_json_reader *reader)
{
    while (fore_json_next(reader)) {
        if (fore_json_is_named(reader, "host_name"))
            profile->machine = take_word(profile, reader);
        else if (fore_json_is_named(reader, "baseTimeNanoseconds"))
            fore_json_take_number(reader, 0, &profile->base_ns);
        else if (fore_json_is_named(reader, "distributedInfo") &&
                 fore_json_enter(reader, FORE_JSON_OBJECT))
            take_job(profile, reader);
        else if (fore_json_is_named(reader, "traceEvents") &&
                 fore_json_enter(reader, FORE_JSON_ARRAY))
            fore_profile_take_events(profile, reader);
    }
}

/* As in rank3, rank-3 or rank_3; or -1. */
static int64_t rank_in_name(const char *name)
{
    const char *after = strcasestr(name, "rank");

    if (after == NULL)
        return -1;

    after += strlen("rank");
    return fore_leading_number(after + (*after == '-' || *after == '_'));
}

static void profile_fini(struct fore_profile *profile)
{
    struct fore_buffer *lists[] = {&profile->groups, &profile->steps,   &profile->gpu_steps,
                                   &profile->waits,  &profile->kernels, &profile->gloo_work,
                                   &profile->calls,  &profile->launches};

    for (size_t i = 0; i < FORE_ITEM_COUNT(profile->groups, struct fore_profile_group); i++)
        fore_buffer_fini(&FORE_ITEMS(profile->groups, struct fore_profile_group)[i].members);

    for (size_t i = 0; i < FORE_COUNT_OF(lists); i++) {
        profile->builder->failed |= lists[i]->failed;
        fore_buffer_fini(lists[i]);
    }
}

static enum fore_status read_trace(const struct fore_evidence_file *file,
                                   struct fore_byte_window *window,
                                   struct fore_job_builder *builder, struct fore_error *error)
{
    struct fore_profile profile = {.builder = builder, .rank = -1};
    struct fore_json_reader reader;

    fore_json_reader_init(&reader, window, error);

    if (fore_json_next(&reader) && fore_json_enter(&reader, FORE_JSON_OBJECT))
        take_trace(&profile, &reader);

    if (file->rank != FORE_NO_RANK)
        profile.rank = file->rank;
    if (profile.rank < 0)
        profile.rank = rank_in_name(file->name);
    if (profile.rank < 0 && profile.kernels.length + profile.gloo_work.length == 0)
        profile.rank = 0;

    if (profile.rank >= 0 && profile.rank < FORE_RANKS_MAX)
        fore_profile_add_operations(&profile);
    else
        fore_job_builder_caveat(builder,
                                "%s was left out, since it does not give its rank; put one such as "
                                "rank-3 in its name.",
                                file->path);

    profile_fini(&profile);
    return fore_json_reader_fini(&reader);
}

/* A folder that is used again holds several runs, whose steps have the same numbers. */
static void keep_last_run(struct fore_job_builder *builder, struct fore_buffer *operations)
{
    builder->failed |= !fore_operations_sort(operations);

    struct fore_operation *items = fore_operations_of(operations);
    const struct fore_operation *previous = NULL;
    size_t first = 0;

    for (size_t i = 0; i < fore_operations_in(operations); i++) {
        if (items[i].kind != FORE_OPERATION_STEP)
            continue;

        if (previous != NULL && items[i].step <= previous->step &&
            items[i].start_ns > previous->start_ns)
            first = i;
        previous = &items[i];
    }

    if (first > 0) {
        operations->length -= first * sizeof *items;
        memmove(items, items + first, operations->length);
        fore_job_builder_caveat(builder,
                                "The traces are of several runs, and only the last was used.");
    }
}

/* The members of large groups may run past the head, but the rank and the world's size come first.
 */
static void look_at_job(struct fore_json_reader *reader, struct fore_evidence_file *file)
{
    while (fore_json_next(reader)) {
        bool is_rank = fore_json_is_named(reader, "rank");
        int64_t number;

        if (!(is_rank || fore_json_is_named(reader, "world_size")) ||
            !fore_json_take_number(reader, 0, &number) || number < 0 || number >= FORE_RANKS_MAX)
            continue;

        *(is_rank ? &file->rank : &file->world_size) = (uint32_t)number;
    }
}

static bool recognise(struct fore_evidence_file *file, struct fore_view head)
{
    struct fore_byte_window window = fore_byte_window_of(head);
    struct fore_json_reader reader;
    struct fore_error ignored;
    bool is_trace = false;

    fore_json_reader_init(&reader, &window, &ignored);

    bool is_object = fore_json_next(&reader) && fore_json_enter(&reader, FORE_JSON_OBJECT);

    while (is_object && fore_json_next(&reader)) {
        bool is_job = fore_json_is_named(&reader, "distributedInfo");

        is_trace |= is_job || fore_json_is_named(&reader, "traceEvents") ||
                    fore_json_is_named(&reader, "deviceProperties");

        if (is_job && fore_json_enter(&reader, FORE_JSON_OBJECT))
            look_at_job(&reader, file);
    }

    fore_json_reader_fini(&reader);
    return is_trace;
}

const struct fore_evidence_reader fore_profiler_reader = {
    .source = FORE_SOURCE_PROFILER,
    .recognise = recognise,
    .read = read_trace,
    .settle = keep_last_run,
};
