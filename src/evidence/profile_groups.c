/* Finds the groups and peers that a trace does not name: all of Gloo's, and those of older NCCL
 * kernels. Groups with the same members count as one. What is in doubt stays unknown. */

#include "base/numbers.h"
#include "evidence/profile.h"

#define THREADS_PER_GROUP 2
#define THREADS_MAX 256

static const struct fore_profile_group *group_at(const struct fore_profile *profile, size_t place)
{
    return &FORE_ITEMS(profile->groups, struct fore_profile_group)[place];
}

static size_t group_count(const struct fore_profile *profile)
{
    return FORE_ITEM_COUNT(profile->groups, struct fore_profile_group);
}

/* If all the groups of the back end have the same members. */
static uint32_t only_group(const struct fore_profile *profile, bool is_gloo)
{
    uint32_t word = FORE_NO_WORD;

    for (size_t i = 0; i < group_count(profile); i++) {
        const struct fore_profile_group *group = group_at(profile, i);

        if (!(is_gloo ? group->has_gloo : group->has_nccl))
            continue;
        if (word != FORE_NO_WORD && word != group_at(profile, group->first_alike)->word)
            return FORE_NO_WORD;
        word = group_at(profile, group->first_alike)->word;
    }
    return word;
}

/* Gloo counts a peer within its group. All groups that could be meant must agree on who that is. */
static uint32_t global_peer(const struct fore_profile *profile, uint32_t place)
{
    uint32_t peer = FORE_NO_RANK;

    for (size_t i = 0; i < group_count(profile); i++) {
        const struct fore_buffer *members = &group_at(profile, i)->members;

        if (!group_at(profile, i)->has_gloo || place >= FORE_ITEM_COUNT(*members, uint32_t) ||
            FORE_ITEMS(*members, uint32_t)[place] == profile->rank)
            continue;
        if (peer != FORE_NO_RANK && peer != FORE_ITEMS(*members, uint32_t)[place])
            return FORE_NO_RANK;
        peer = FORE_ITEMS(*members, uint32_t)[place];
    }
    return peer;
}

static size_t place_among(const int64_t *threads, size_t count, int64_t thread)
{
    size_t place = 0;

    while (place < count && threads[place] < thread)
        place++;
    return place;
}

/* Those that ran collectives, in rising order. */
static size_t list_threads(const struct fore_buffer *work, int64_t threads[THREADS_MAX])
{
    size_t count = 0;

    for (size_t i = 0; i < fore_operations_in(work) && count < THREADS_MAX; i++) {
        const struct fore_operation *operation = &fore_operations_of(work)[i];
        size_t place = place_among(threads, count, operation->step);

        if (operation->kind != FORE_OPERATION_COLLECTIVE ||
            (place < count && threads[place] == operation->step))
            continue;

        memmove(threads + place + 1, threads + place, (count++ - place) * sizeof *threads);
        threads[place] = operation->step;
    }
    return count;
}

/* Each group starts two threads when it is made. If all of them were at work, their order shows
 * whose they are. */
static void find_gloo_groups(struct fore_profile *profile)
{
    int64_t threads[THREADS_MAX];
    uint32_t owners[THREADS_MAX / THREADS_PER_GROUP];
    size_t thread_count = list_threads(&profile->gloo_work, threads);
    size_t owner_count = 0;
    uint32_t only = only_group(profile, true);

    for (size_t i = 0; i < group_count(profile) && owner_count < FORE_COUNT_OF(owners); i++) {
        if (group_at(profile, i)->has_gloo)
            owners[owner_count++] = group_at(profile, group_at(profile, i)->first_alike)->word;
    }

    bool are_paired = thread_count == THREADS_PER_GROUP * owner_count && thread_count < THREADS_MAX;

    for (size_t i = 0; i < fore_operations_in(&profile->gloo_work); i++) {
        struct fore_operation *work = &fore_operations_of(&profile->gloo_work)[i];
        size_t owner = place_among(threads, thread_count, work->step) / THREADS_PER_GROUP;

        if (work->kind != FORE_OPERATION_COLLECTIVE)
            work->peer = global_peer(profile, work->peer);
        else if (work->group == FORE_NO_WORD)
            work->group = are_paired && owner < owner_count ? owners[owner] : only;
    }
}

void fore_profile_find_groups(struct fore_profile *profile)
{
    uint32_t only = only_group(profile, false);

    for (size_t i = 0; i < fore_operations_in(&profile->kernels); i++) {
        struct fore_operation *kernel = &fore_operations_of(&profile->kernels)[i];

        if (kernel->group == FORE_NO_WORD && kernel->kind == FORE_OPERATION_COLLECTIVE)
            kernel->group = only;
    }
    find_gloo_groups(profile);
}
