/* To balance, each rank of a group works out the whole group's deal by itself, and takes its own
 * hand. They all get the same, so they need not talk. */

#include "loader/chooser.h"

#include "loader/costs.h"

/* Ranks that trade samples, and where each one's part of the step starts. */
struct group {
    size_t rank_count;
    size_t own;
    uint64_t skip;
    uint64_t starts[FORE_DEAL_RANKS_MAX + 1];
};

void fore_chooser_fini(struct fore_chooser *chooser)
{
    fore_picker_fini(&chooser->picker);
    fore_buffer_fini(&chooser->picks);
    fore_buffer_fini(&chooser->cards);
    fore_buffer_fini(&chooser->choices);
}

static void *resize(struct fore_buffer *buffer, size_t count, size_t item_bytes)
{
    fore_buffer_clear(buffer);
    return fore_buffer_extend(buffer, count * item_bytes);
}

static struct group find_group(const struct fore_stepping *stepping, const struct fore_share *share)
{
    uint64_t world_size = stepping->world_size;
    uint64_t size = fore_divide_up(world_size, fore_divide_up(world_size, FORE_DEAL_RANKS_MAX));
    uint64_t first = stepping->rank - stepping->rank % size;
    struct group group = {
        .rank_count = fore_min(size, world_size - first),
        .own = stepping->rank - first,
        .skip = fore_scale(share->step_length, first, world_size),
    };

    for (size_t i = 0; i <= group.rank_count; i++)
        group.starts[i] = fore_scale(share->step_length, first + i, world_size) - group.skip;
    return group;
}

uint64_t fore_sample_cost_ns(const struct fore_config *config, size_t source,
                             const struct fore_located *located)
{
    uint64_t cost_ns = 0;

    for (size_t i = 0; i < located->extent_count; i++) {
        uint16_t column = config->sources[source].column_of_field[located->extents[i].field];

        if (column != FORE_NO_COLUMN)
            cost_ns += fore_cost_ns(&config->columns[column], &located->extents[i]);
    }
    return cost_ns;
}

static enum fore_status price(const struct fore_chooser *chooser, struct fore_pick pick,
                              uint64_t tick, uint64_t *cost, struct fore_error *error)
{
    struct fore_located located;
    enum fore_status status =
        fore_reader_locate(chooser->readers[pick.source], pick.sample, tick, &located, error);

    *cost = status == FORE_OK ? fore_sample_cost_ns(chooser->config, pick.source, &located) : 0;
    return status;
}

static enum fore_status choose_balanced(struct fore_chooser *chooser, struct fore_cache *cache,
                                        const struct fore_share *share, struct fore_chosen *choices,
                                        struct fore_error *error)
{
    struct group group = find_group(&chooser->config->stepping, share);
    uint64_t count = group.starts[group.rank_count];
    struct fore_pick *picks = resize(&chooser->picks, count, sizeof *picks);
    struct fore_card *cards = resize(&chooser->cards, count, sizeof *cards);
    enum fore_status status = FORE_OK;

    if (picks == NULL || cards == NULL ||
        !fore_picker_pick(&chooser->picker, share->tick, share->step_length, group.skip, count,
                          picks))
        return fore_fail_memory(error);

    for (uint64_t i = 0; status == FORE_OK && i < count; i++)
        status = fore_reader_expect(chooser->readers[picks[i].source], picks[i].sample, 1,
                                    share->tick, error);
    fore_cache_submit(cache);

    for (uint64_t i = 0; status == FORE_OK && i < count; i++) {
        cards[i].number = i;
        status = price(chooser, picks[i], share->tick, &cards[i].cost, error);
    }
    if (status != FORE_OK)
        return status;

    fore_deal(cards, group.starts, group.rank_count);

    for (uint64_t row = 0; row < share->valid_rows; row++) {
        uint64_t number = cards[group.starts[group.own] + row].number;

        choices[row] = (struct fore_chosen){picks[number],
                                            number - group.starts[group.own] >= share->valid_rows};
    }
    return FORE_OK;
}

static enum fore_status choose_own(struct fore_chooser *chooser, const struct fore_share *share,
                                   uint64_t count, struct fore_chosen *choices,
                                   struct fore_error *error)
{
    struct fore_pick *picks = resize(&chooser->picks, count, sizeof *picks);

    if (picks == NULL || !fore_picker_pick(&chooser->picker, share->tick, share->step_length,
                                           share->skip, count, picks))
        return fore_fail_memory(error);

    for (uint64_t row = 0; row < count; row++)
        choices[row] = (struct fore_chosen){picks[row], false};
    return FORE_OK;
}

enum fore_status fore_chooser_choose(struct fore_chooser *chooser, struct fore_cache *cache,
                                     const struct fore_share *share,
                                     const struct fore_chosen **choices, struct fore_error *error)
{
    struct fore_chosen *chosen = resize(&chooser->choices, share->rows, sizeof *chosen);
    bool balances = chooser->config->balance && share->valid_rows > 0;

    /* A rank with no sample of its own repeats its neighbour's. */
    uint64_t count = fore_max(share->valid_rows, 1);

    if (chosen == NULL)
        return fore_fail_memory(error);

    enum fore_status status = balances ? choose_balanced(chooser, cache, share, chosen, error)
                                       : choose_own(chooser, share, count, chosen, error);

    /* A balanced batch ends with its cheapest sample, which is the one to repeat. */
    for (uint64_t row = count; status == FORE_OK && row < share->rows; row++)
        chosen[row] = chosen[balances ? count - 1 : 0];

    *choices = chosen;
    return status;
}
