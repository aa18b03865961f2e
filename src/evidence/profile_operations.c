/* Turns a trace's events into operations. A kernel belongs to the step that launched it: the GPU
 * lags by a different time on each rank, so its own clock would have ranks count differently. */

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "evidence/order.h"
#include "evidence/profile.h"

#define NESTED_CALLS_MAX 4
#define OVERLAPPING_STEPS_MAX 4

/* How many of the sorted ones have started by then. */
static size_t started_by(const struct fore_buffer *list, int64_t time_ns)
{
    size_t low = 0;

    for (size_t high = fore_operations_in(list); low < high;) {
        size_t middle = (low + high) / 2;

        if (fore_operations_of(list)[middle].start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t step_at(const struct fore_buffer *steps, int64_t time_ns)
{
    size_t count = started_by(steps, time_ns);

    if (count == 0)
        return FORE_UNNUMBERED;

    const struct fore_operation *step = &fore_operations_of(steps)[count - 1];

    return count < fore_operations_in(steps) || time_ns <= step->end_ns ? step->step
                                                                        : FORE_UNNUMBERED;
}

static void learn_from_calls(const struct fore_profile *profile, struct fore_operation *operation,
                             int64_t time_ns)
{
    size_t count = started_by(&profile->calls, time_ns);

    for (size_t back = 1; back <= fore_min(count, NESTED_CALLS_MAX); back++) {
        const struct fore_operation *call = &fore_operations_of(&profile->calls)[count - back];

        if (call->end_ns < time_ns)
            continue;

        if (call->name != FORE_NO_WORD && operation->group == FORE_NO_WORD)
            operation->name = call->name;
        if (operation->group == FORE_NO_WORD)
            operation->group = call->group;
        if (operation->sequence == FORE_UNNUMBERED)
            operation->sequence = call->sequence;
        if (operation->bytes == 0)
            operation->bytes = call->bytes;

        /* c10d::send counts its peer within a group, and NCCL's own record of it does not. */
        if (operation->peer == FORE_NO_RANK && call->kind == FORE_OPERATION_COLLECTIVE)
            operation->peer = call->peer;
    }
}

/* A batch of sends and receives, which is one kernel, stays a send with no peer. */
static void settle_kind(const struct fore_profile *profile, struct fore_operation *operation)
{
    const char *name =
        (const char *)fore_words_view(&profile->builder->words, operation->name).data;

    if (strncmp(name, "recv", strlen("recv")) == 0)
        operation->kind = FORE_OPERATION_RECEIVE;
    else if (strcmp(name, "send") == 0)
        operation->kind = FORE_OPERATION_SEND;
    else if (strstr(name, "all") != NULL || strstr(name, "gather") != NULL ||
             strstr(name, "scatter") != NULL)
        operation->kind = FORE_OPERATION_COLLECTIVE;

    /* PyTorch counts a rank's messages together, whoever they are for. */
    if (operation->kind == FORE_OPERATION_COLLECTIVE)
        operation->peer = FORE_NO_RANK;
    else
        operation->sequence = FORE_UNNUMBERED;
}

static int compare_launches(const void *a, const void *b)
{
    return fore_compare((uint64_t)((const struct fore_profile_launch *)a)->correlation,
                        (uint64_t)((const struct fore_profile_launch *)b)->correlation);
}

static const struct fore_profile_launch *launch_of(const struct fore_profile *profile,
                                                   const struct fore_operation *kernel)
{
    struct fore_profile_launch wanted = {.correlation = kernel->step};
    size_t count = FORE_ITEM_COUNT(profile->launches, struct fore_profile_launch);

    if (count == 0 || wanted.correlation < 0)
        return NULL;
    return bsearch(&wanted, profile->launches.data, count, sizeof wanted, compare_launches);
}

static void place_kernels(struct fore_profile *profile)
{
    struct fore_operation *kernels = fore_operations_of(&profile->kernels);
    size_t count = fore_operations_in(&profile->kernels);
    const struct fore_buffer *steps =
        profile->gpu_steps.length > 0 ? &profile->gpu_steps : &profile->steps;
    int64_t first_launched_ns = INT64_MIN;

    if (profile->launches.length > 0)
        qsort(profile->launches.data,
              FORE_ITEM_COUNT(profile->launches, struct fore_profile_launch),
              sizeof(struct fore_profile_launch), compare_launches);

    for (size_t i = count; i-- > 0;) {
        if (launch_of(profile, &kernels[i]) != NULL)
            first_launched_ns = kernels[i].start_ns;
    }

    for (size_t i = 0; i < count; i++) {
        const struct fore_profile_launch *launch = launch_of(profile, &kernels[i]);

        if (launch != NULL) {
            learn_from_calls(profile, &kernels[i], launch->time_ns);
            kernels[i].step = step_at(&profile->steps, launch->time_ns);
        } else if (kernels[i].start_ns < first_launched_ns) {
            kernels[i].step = FORE_UNNUMBERED; /* it was launched before the window opened */
        } else {
            kernels[i].step = step_at(steps, kernels[i].start_ns);
        }
        settle_kind(profile, &kernels[i]);
    }
}

static void describe_gloo_work(struct fore_profile *profile)
{
    for (size_t i = 0; i < fore_operations_in(&profile->gloo_work); i++) {
        struct fore_operation *work = &fore_operations_of(&profile->gloo_work)[i];
        size_t started = started_by(&profile->calls, work->start_ns);
        const struct fore_operation *call =
            started > 0 ? &fore_operations_of(&profile->calls)[started - 1] : NULL;

        if (call != NULL && call->kind == FORE_OPERATION_SEND && call->end_ns >= work->start_ns)
            work->peer = call->peer;
        settle_kind(profile, work);
    }
}

/* A GPU's annotation spans only a step's kernels, on each stream. Here a step runs on from the one
 * before, so that it includes the time in which the GPU had nothing to do. */
static void move_steps_to_gpu(struct fore_profile *profile)
{
    struct fore_operation *steps = fore_operations_of(&profile->gpu_steps);
    size_t kept = 0;

    for (size_t i = 0; i < fore_operations_in(&profile->gpu_steps); i++) {
        size_t place = kept;

        while (place > 0 && kept - place < OVERLAPPING_STEPS_MAX &&
               steps[place - 1].step > steps[i].step)
            place--;

        if (place == 0 || steps[place - 1].step != steps[i].step)
            steps[kept++] = steps[i];
        else if (steps[i].end_ns > steps[place - 1].end_ns)
            steps[place - 1].end_ns = steps[i].end_ns;
    }

    for (size_t i = 1; i < kept; i++) {
        if (steps[i].step - 1 == steps[i - 1].step && steps[i - 1].end_ns <= steps[i].end_ns)
            steps[i].start_ns = steps[i - 1].end_ns;
    }
    profile->gpu_steps.length = kept * sizeof *steps;
}

/* One of Forefeed's loaders may run inside a DataLoader. */
static void gather_waits(const struct fore_profile *profile, struct fore_buffer *all)
{
    int64_t covered_ns = INT64_MIN;

    for (size_t i = 0; i < fore_operations_in(&profile->waits); i++) {
        struct fore_operation wait = fore_operations_of(&profile->waits)[i];

        if (wait.end_ns > covered_ns) {
            wait.step = step_at(&profile->steps, wait.start_ns);
            covered_ns = wait.end_ns;
            fore_buffer_append(all, &wait, sizeof wait);
        }
    }
}

/* What lies outside every step cannot be counted alike by all ranks. */
static void gather_communications(const struct fore_profile *profile,
                                  const struct fore_buffer *list, struct fore_buffer *all)
{
    for (size_t i = 0; i < fore_operations_in(list); i++) {
        const struct fore_operation *operation = &fore_operations_of(list)[i];

        if (operation->step >= 0 || operation->sequence >= 0 || profile->steps.length == 0)
            fore_buffer_append(all, operation, sizeof *operation);
    }
}

static bool lacks_group(const struct fore_operation *operation)
{
    return operation->kind == FORE_OPERATION_COLLECTIVE && operation->group == FORE_NO_WORD;
}

/* Ranks can be in the same group only if a step has the same collectives in the same order on both,
 * so such a group is named for that order. Returns where the next step starts. */
static size_t name_unknown_group(struct fore_job_builder *builder, struct fore_buffer *all,
                                 size_t first)
{
    struct fore_operation *operations = fore_operations_of(all);
    struct fore_digest order = {0};
    size_t end = first;
    char name[sizeof "unnamed 0123abcd"];

    for (; end < fore_operations_in(all) && operations[end].step == operations[first].step; end++) {
        struct fore_view word = fore_words_view(&builder->words, operations[end].name);

        if (lacks_group(&operations[end]))
            order = fore_digest_extend(order, word.data, word.length);
    }

    snprintf(name, sizeof name, "unnamed %08x", (unsigned)order.low);

    for (size_t i = first; i < end; i++) {
        if (!lacks_group(&operations[i]))
            continue;

        operations[i].group = fore_job_builder_word(builder, fore_view_of_text(name));
        fore_job_builder_caveat(builder, "The traces do not name the groups of some collectives, "
                                         "which were matched by their order in each step.");
    }
    return end;
}

/* Windows of one rank may count from different moments. */
static void add_base(struct fore_buffer *all, int64_t base_ns)
{
    struct fore_operation *operations = fore_operations_of(all);
    bool fits = base_ns > 0 && fore_time_is_sound(base_ns);

    for (size_t i = 0; fits && i < fore_operations_in(all); i++)
        fits = fore_time_is_sound(operations[i].end_ns + base_ns);

    for (size_t i = 0; fits && i < fore_operations_in(all); i++) {
        operations[i].start_ns += base_ns;
        operations[i].end_ns += base_ns;
    }
}

void fore_profile_add_operations(struct fore_profile *profile)
{
    struct fore_job_builder *builder = profile->builder;
    struct fore_buffer *lists[] = {&profile->steps,   &profile->gpu_steps, &profile->waits,
                                   &profile->kernels, &profile->gloo_work, &profile->calls};
    struct fore_buffer all = {0};

    for (size_t i = 0; i < FORE_COUNT_OF(lists); i++)
        builder->failed |= !fore_operations_sort(lists[i]);

    move_steps_to_gpu(profile);
    place_kernels(profile);
    describe_gloo_work(profile);
    fore_profile_find_groups(profile);

    for (size_t i = 0; i < fore_operations_in(&profile->gloo_work); i++) {
        struct fore_operation *work = &fore_operations_of(&profile->gloo_work)[i];

        work->step = step_at(&profile->steps, work->start_ns);
    }

    bool is_on_gpu = profile->kernels.length > 0 && profile->gpu_steps.length > 0;
    const struct fore_buffer *steps = is_on_gpu ? &profile->gpu_steps : &profile->steps;

    if (steps->length == 0)
        fore_job_builder_caveat(builder,
                                "A trace marks no steps: give the profiler a schedule, and call "
                                "its step() after each.");

    fore_buffer_append(&all, steps->data, steps->length);
    gather_waits(profile, &all);
    gather_communications(profile, &profile->kernels, &all);
    gather_communications(profile, &profile->gloo_work, &all);
    add_base(&all, profile->base_ns);

    for (size_t first = 0; first < fore_operations_in(&all);)
        first = name_unknown_group(builder, &all, first);

    fore_job_builder_rank(builder, (uint32_t)profile->rank, profile->machine);
    fore_job_builder_add_steps(builder, (uint32_t)profile->rank, &all);
    fore_buffer_fini(&all);
}
