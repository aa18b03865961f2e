/* Surveys a job in two passes: how far each rank has come, and then which of its unfinished
 * operations are waits. One that the rank or its peer has got past is not. */

#include "doctor/standstill.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/numbers.h"

#define LETTERS_MAX 64

/* Whatever its case and its underscores. */
static bool name_has(const char *name, const char *const *parts)
{
    char letters[LETTERS_MAX + 1];
    size_t count = 0;

    for (; *name != 0 && count < LETTERS_MAX; name++) {
        if (isalpha((unsigned char)*name))
            letters[count++] = (char)tolower((unsigned char)*name);
    }
    letters[count] = 0;

    while (*parts != NULL && strstr(letters, *parts) == NULL)
        parts++;
    return *parts != NULL;
}

bool fore_collective_needs_all(const char *name)
{
    return name_has(
        name, (const char *const[]){"allreduce", "allgather", "reducescatter", "barrier", NULL});
}

bool fore_collective_has_one_size(const char *name)
{
    return name_has(name, (const char *const[]){"allreduce", "broadcast", "gatherbase",
                                                "gatherinto", "gathersingle", "scatterbase",
                                                "scattertensor", "scattersingle", NULL});
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static const struct fore_operation *operations_of(const struct fore_standstill *standstill,
                                                  uint32_t rank, size_t *count)
{
    const struct fore_rank *records = fore_job_rank(standstill->job, rank);

    *count =
        records->ending.is_lost ? 0 : FORE_ITEM_COUNT(records->operations, struct fore_operation);
    return FORE_ITEMS(records->operations, struct fore_operation);
}

static bool can_pair_messages(const struct fore_standstill *standstill)
{
    for (uint32_t rank = 0; rank < standstill->world_size; rank++) {
        size_t count;
        const struct fore_operation *operations = operations_of(standstill, rank, &count);

        for (size_t i = 0; i < count; i++) {
            if (fore_operation_communicates(&operations[i]) && operations[i].sequence < 0)
                return false;
        }
    }
    return true;
}

/* FORE_NEVER for one that does not count. */
static int64_t number_of(const struct fore_standstill *standstill, uint32_t rank,
                         const struct fore_operation *operation)
{
    if (!fore_operation_communicates(operation) || operation->sequence == FORE_NO_WAIT)
        return FORE_NEVER;
    if (operation->kind == FORE_OPERATION_COLLECTIVE)
        return operation->sequence >= 0 ? operation->sequence : FORE_NEVER;
    if (operation->peer == rank)
        return FORE_NEVER;
    if (standstill->are_messages_paired && operation->peer != FORE_NO_RANK)
        return operation->sequence;

    return operation->end_ns == FORE_UNFINISHED ? 0 : FORE_NEVER;
}

/* Finds or adds it. NULL if memory runs out. */
static struct fore_channel *channel_of(struct fore_standstill *standstill, uint32_t rank,
                                       const struct fore_operation *operation)
{
    bool has_messages = operation->kind != FORE_OPERATION_COLLECTIVE;
    bool sends = operation->kind == FORE_OPERATION_SEND;
    uint32_t key[] = {operation->group, FORE_NO_RANK, FORE_NO_RANK};

    if (has_messages) {
        key[1] = sends ? rank : operation->peer;
        key[2] = sends ? operation->peer : rank;
    }

    uint32_t word =
        fore_words_add(&standstill->keys, (struct fore_view){(uint8_t *)key, sizeof key});
    struct fore_channel added = {
        .group = key[0],
        .ends = {key[1], key[2]},
        .has_messages = has_messages,
        .first_wait = FORE_NO_WAIT,
        .last_wait = FORE_NEVER,
        .done = FORE_NEVER,
        .attended = FORE_NEVER,
    };

    if (word > fore_channel_count(standstill))
        fore_buffer_append(&standstill->channels, &added, sizeof added);

    standstill->failed |= word == 0 || standstill->channels.failed;
    return standstill->failed ? NULL : &fore_channels(standstill)[word - 1];
}

static int compare_trails(const void *a, const void *b)
{
    return fore_compare(((const struct fore_trail *)a)->rank, ((const struct fore_trail *)b)->rank);
}

static struct fore_trail *find_among(const struct fore_channel *channel, size_t count,
                                     uint32_t rank)
{
    struct fore_trail wanted = {.rank = rank};

    return count > 0 ? bsearch(&wanted, channel->trails.data, count, sizeof wanted, compare_trails)
                     : NULL;
}

struct fore_trail *fore_channel_trail(const struct fore_channel *channel, uint32_t rank)
{
    return find_among(channel, fore_trail_count(channel), rank);
}

static bool add_trail(struct fore_standstill *standstill, struct fore_channel *channel,
                      uint32_t rank)
{
    struct fore_trail trail = {rank, FORE_NEVER, FORE_NEVER, FORE_NO_WAIT, NULL};

    fore_buffer_append(&channel->trails, &trail, sizeof trail);
    standstill->failed |= channel->trails.failed;
    return !standstill->failed;
}

static bool needs_all(const struct fore_standstill *standstill,
                      const struct fore_operation *operation)
{
    return operation->kind == FORE_OPERATION_COLLECTIVE &&
           fore_collective_needs_all(fore_job_word(standstill->job, operation->name));
}

/* From the last operation back, since the first that is met then settles the most. */
static void follow_rank(struct fore_standstill *standstill, uint32_t rank)
{
    size_t count;
    const struct fore_operation *operations = operations_of(standstill, rank, &count);

    for (size_t i = count; i-- > 0;) {
        int64_t number = number_of(standstill, rank, &operations[i]);
        struct fore_channel *channel =
            number != FORE_NEVER ? channel_of(standstill, rank, &operations[i]) : NULL;

        if (channel == NULL)
            continue;

        size_t trails = fore_trail_count(channel);
        bool is_new = trails == 0 || fore_trails(channel)[trails - 1].rank != rank;

        if (is_new && !add_trail(standstill, channel, rank))
            return;

        struct fore_trail *trail = &fore_trails(channel)[fore_trail_count(channel) - 1];

        trail->came = later(trail->came, number);
        if (operations[i].end_ns == FORE_UNFINISHED)
            continue;

        trail->done = later(trail->done, number);
        channel->done = later(channel->done, number);

        if (number > channel->attended && needs_all(standstill, &operations[i]))
            channel->attended = number;
    }
}

static void note_wait(struct fore_standstill *standstill, uint32_t rank,
                      const struct fore_operation *operation, int64_t number)
{
    struct fore_stance *stance = &standstill->stances[rank];
    struct fore_channel *channel = channel_of(standstill, rank, operation);
    struct fore_trail *trail = channel != NULL ? fore_channel_trail(channel, rank) : NULL;

    if (trail == NULL || number <= (channel->has_messages ? channel->done : trail->done))
        return;

    const struct fore_trail *peer = fore_channel_trail(channel, operation->peer);
    bool is_met = channel->has_messages && peer != NULL && peer->came >= number;

    if (number < trail->waits_in) {
        trail->waits_in = number;
        trail->waiting = operation;
    }

    channel->first_wait = number < channel->first_wait ? number : channel->first_wait;
    channel->last_wait = later(channel->last_wait, number);
    stance->has_begun_any |= operation->has_begun;

    if (stance->first == NULL) {
        stance->first = operation;
        stance->first_channel = channel;
    }

    if (stance->front == NULL && !is_met) {
        stance->front = operation;
        stance->front_channel = channel;
    }
}

static void find_waits(struct fore_standstill *standstill, uint32_t rank)
{
    size_t count;
    const struct fore_operation *operations = operations_of(standstill, rank, &count);

    for (size_t i = 0; i < count; i++) {
        int64_t number = number_of(standstill, rank, &operations[i]);

        if (operations[i].end_ns == FORE_UNFINISHED && number != FORE_NEVER)
            note_wait(standstill, rank, &operations[i], number);
    }
}

/* A dump may hold only what is unfinished. What comes before that is then done. */
static void infer_what_is_done(const struct fore_standstill *standstill,
                               struct fore_channel *channel)
{
    if (channel->has_messages || fore_job_source(standstill->job) != FORE_SOURCE_FLIGHT_RECORDER)
        return;

    for (size_t i = 0; i < fore_trail_count(channel); i++) {
        struct fore_trail *trail = &fore_trails(channel)[i];

        if (trail->waiting == NULL || trail->done != FORE_NEVER ||
            fore_job_rank(standstill->job, trail->rank)->ending.lacks_waits)
            continue;

        trail->done = trail->waits_in - 1;
        channel->done = later(channel->done, trail->done);

        if (needs_all(standstill, trail->waiting))
            channel->attended = later(channel->attended, trail->done);
    }
}

static void add_members(struct fore_standstill *standstill, struct fore_channel *channel)
{
    const struct fore_buffer *group = &fore_job_group(standstill->job, channel->group)->members;
    const uint32_t *members = channel->has_messages ? channel->ends : FORE_ITEMS(*group, uint32_t);
    size_t count =
        channel->has_messages ? FORE_COUNT_OF(channel->ends) : FORE_ITEM_COUNT(*group, uint32_t);
    size_t users = fore_trail_count(channel);

    for (size_t i = 0; i < count; i++) {
        if (members[i] < standstill->world_size && find_among(channel, users, members[i]) == NULL)
            add_trail(standstill, channel, members[i]);
    }

    qsort(channel->trails.data, fore_trail_count(channel), sizeof(struct fore_trail),
          compare_trails);
}

bool fore_standstill_survey(struct fore_standstill *standstill, const struct fore_job *job)
{
    standstill->job = job;
    standstill->world_size = fore_job_world_size(job);
    standstill->stances = calloc(standstill->world_size + 1, sizeof *standstill->stances);
    if (standstill->stances == NULL)
        return false;

    standstill->are_messages_paired = can_pair_messages(standstill);

    for (uint32_t rank = 0; rank < standstill->world_size; rank++) {
        const struct fore_rank *records = fore_job_rank(job, rank);

        standstill->stances[rank].is_known = records->is_read && !records->ending.is_lost;
        follow_rank(standstill, rank);
    }

    /* No channel is added from here on, so they stay in place. */
    for (uint32_t rank = 0; rank < standstill->world_size; rank++)
        find_waits(standstill, rank);

    for (size_t i = 0; i < fore_channel_count(standstill) && !standstill->failed; i++) {
        struct fore_channel *channel = &fore_channels(standstill)[i];

        if (channel->first_wait != FORE_NO_WAIT) {
            infer_what_is_done(standstill, channel);
            add_members(standstill, channel);
        }
    }
    return !standstill->failed;
}

void fore_standstill_fini(struct fore_standstill *standstill)
{
    for (size_t i = 0; i < fore_channel_count(standstill); i++)
        fore_buffer_fini(&fore_channels(standstill)[i].trails);

    fore_buffer_fini(&standstill->channels);
    fore_words_fini(&standstill->keys);
    free(standstill->stances);
}
