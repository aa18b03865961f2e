/* Collects what a reader finds. */

#include "evidence/builder.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "evidence/order.h"

#define CAVEATS_MAX 32

void fore_job_builder_fini(struct fore_job_builder *builder)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(builder->groups, struct fore_group); i++)
        fore_buffer_fini(&FORE_ITEMS(builder->groups, struct fore_group)[i].members);
    for (size_t i = 0; i < FORE_ITEM_COUNT(builder->ranks, struct fore_built_rank); i++)
        fore_buffer_fini(&FORE_ITEMS(builder->ranks, struct fore_built_rank)[i].operations);

    fore_words_fini(&builder->words);
    fore_words_fini(&builder->rank_places);
    fore_buffer_fini(&builder->groups);
    fore_buffer_fini(&builder->ranks);
    fore_texts_fini(&builder->caveats);
    *builder = (struct fore_job_builder){0};
}

uint32_t fore_job_builder_word(struct fore_job_builder *builder, struct fore_view text)
{
    if (text.length > FORE_WORD_BYTES_MAX) {
        text.length = FORE_WORD_BYTES_MAX;

        while (text.length > 0 && (text.data[text.length] & 0xc0) == 0x80)
            text.length--;
    }

    uint32_t word = fore_words_add(&builder->words, text);

    builder->failed |= builder->words.failed;
    return word;
}

void fore_job_builder_caveat(struct fore_job_builder *builder, const char *format, ...)
{
    struct fore_texts *caveats = &builder->caveats;
    struct fore_error ignored;
    char text[2 * FORE_ERROR_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    if (caveats->count < CAVEATS_MAX && fore_texts_find(caveats, text) == caveats->count)
        builder->failed |= fore_texts_add(caveats, text, &ignored) != FORE_OK;
}

static bool admit(struct fore_job_builder *builder, uint64_t rank)
{
    if (rank >= FORE_RANKS_MAX) {
        fore_job_builder_caveat(builder, "Ranks from %u up were left out.", FORE_RANKS_MAX);
        return false;
    }

    builder->world_size = (uint32_t)fore_max(builder->world_size, rank + 1);
    return true;
}

static struct fore_built_rank *find_rank(struct fore_job_builder *builder, uint32_t rank)
{
    struct fore_built_rank *found = FORE_ITEMS(builder->ranks, struct fore_built_rank);

    if (found != NULL && found[builder->last_place].rank == rank)
        return &found[builder->last_place];
    if (builder->failed || !admit(builder, rank))
        return NULL;

    struct fore_view key = {(const uint8_t *)&rank, sizeof rank};
    uint32_t word = fore_words_add(&builder->rank_places, key);

    found = word > 0 ? fore_item_at(&builder->ranks, word - 1, sizeof *found) : NULL;
    builder->failed |= found == NULL;

    if (found != NULL) {
        found->rank = rank;
        builder->last_place = word - 1;
    }
    return found;
}

void fore_job_builder_rank(struct fore_job_builder *builder, uint32_t rank, uint32_t machine)
{
    struct fore_built_rank *built = find_rank(builder, rank);

    if (built != NULL && machine != FORE_NO_WORD)
        built->machine = machine;
}

void fore_job_builder_ending(struct fore_job_builder *builder, uint32_t rank,
                             const struct fore_ending *ending)
{
    struct fore_built_rank *built = find_rank(builder, rank);

    if (built != NULL)
        fore_ending_keep_later(&built->ending, ending);
}

void fore_job_builder_world_size(struct fore_job_builder *builder, uint64_t world_size)
{
    if (world_size > 0)
        admit(builder, world_size - 1);
}

static int compare_ranks(const void *a, const void *b)
{
    return fore_compare(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Returns how many differ. */
static size_t sort_members(uint32_t *members, size_t count)
{
    size_t kept = 1;

    while (kept < count && members[kept - 1] < members[kept])
        kept++;
    if (kept == count)
        return count;

    qsort(members, count, sizeof *members, compare_ranks);
    kept = 1;

    for (size_t i = 1; i < count; i++) {
        if (members[i] != members[kept - 1])
            members[kept++] = members[i];
    }
    return kept;
}

void fore_job_builder_group(struct fore_job_builder *builder, uint32_t group, uint32_t description,
                            const uint32_t *members, size_t count)
{
    struct fore_group *built = fore_item_at(&builder->groups, group, sizeof *built);

    builder->failed |= built == NULL;
    if (built == NULL || built->is_declared)
        return;

    built->description = description;
    if (count == 0)
        return;

    fore_buffer_append(&built->members, members, count * sizeof *members);
    builder->failed |= built->members.failed;
    if (built->members.failed)
        return;

    uint32_t *kept = FORE_ITEMS(built->members, uint32_t);

    count = sort_members(kept, count);
    while (count > 0 && !admit(builder, kept[count - 1]))
        count--;

    built->members.length = count * sizeof *kept;
    built->is_declared = count > 0;
}

void fore_job_builder_add(struct fore_job_builder *builder, uint32_t rank,
                          const struct fore_operation *operation)
{
    struct fore_built_rank *built = find_rank(builder, rank);

    if (built == NULL)
        return;

    struct fore_operation *added = fore_buffer_extend(&built->operations, sizeof *added);

    builder->failed |= added == NULL;
    if (added == NULL)
        return;

    *added = *operation;
    if (added->peer != FORE_NO_RANK && !admit(builder, added->peer))
        added->peer = FORE_NO_RANK;
}

void fore_job_builder_add_steps(struct fore_job_builder *builder, uint32_t rank,
                                struct fore_buffer *operations)
{
    builder->failed |= operations->failed || !fore_operations_sort(operations) ||
                       !fore_operations_number(operations, true);

    for (size_t i = 0; i < FORE_ITEM_COUNT(*operations, struct fore_operation); i++)
        fore_job_builder_add(builder, rank, &FORE_ITEMS(*operations, struct fore_operation)[i]);
}
