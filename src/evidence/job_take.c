/* Moves what a builder holds into a job, and turns its words into the job's. */

#include <stdlib.h>

#include "evidence/job_state.h"
#include "format/text.h"
#include "format/unicode.h"

#define CAVEATS_MAX 12

/* As UTF-8 with no zero in it. */
static const char *spell(struct fore_view bytes, struct fore_buffer *text)
{
    bool is_utf8 = fore_text_is_utf8(bytes);

    fore_buffer_clear(text);

    for (size_t i = 0; i < bytes.length; i++) {
        if (bytes.data[i] != 0 && is_utf8)
            fore_buffer_append(text, &bytes.data[i], 1);
        else
            fore_unicode_append(text, bytes.data[i] != 0 ? bytes.data[i] : ' ');
    }
    return fore_buffer_text(text);
}

static bool take_words(struct fore_job *job, const struct fore_job_builder *builder,
                       uint32_t *words)
{
    struct fore_buffer text = {0};
    bool failed = false;

    for (uint32_t word = 1; word < fore_words_count(&builder->words); word++) {
        spell(fore_words_view(&builder->words, word), &text);
        words[word] = fore_words_add(&job->words, fore_buffer_view(&text));
        failed |= text.failed;
    }

    fore_buffer_fini(&text);
    return !failed && !job->words.failed;
}

static void add_caveat(struct fore_job *job, struct fore_job_builder *builder, const char *caveat)
{
    struct fore_buffer text = {0};
    struct fore_error ignored;

    caveat = spell(fore_view_of_text(caveat), &text);

    if (job->caveats.count <= CAVEATS_MAX &&
        fore_texts_find(&job->caveats, caveat) == job->caveats.count) {
        if (job->caveats.count == CAVEATS_MAX)
            caveat = "Further files have faults, which are not listed.";
        builder->failed |= fore_texts_add(&job->caveats, caveat, &ignored) != FORE_OK;
    }
    fore_buffer_fini(&text);
}

static bool take_groups(struct fore_job *job, struct fore_job_builder *builder,
                        const uint32_t *words)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(builder->groups, struct fore_group); i++) {
        struct fore_group *built = &FORE_ITEMS(builder->groups, struct fore_group)[i];
        struct fore_group *group = fore_item_at(&job->groups, words[i], sizeof *group);

        if (group == NULL)
            return false;
        if (group->description == FORE_NO_WORD)
            group->description = words[built->description];

        if (built->is_declared && !group->is_declared) {
            fore_buffer_fini(&group->members);
            group->members = built->members;
            group->is_declared = true;
            built->members = (struct fore_buffer){0};
        } else if (built->is_declared && !fore_view_equal(fore_buffer_view(&built->members),
                                                          fore_buffer_view(&group->members))) {
            fore_job_builder_caveat(builder, "The files disagree on the members of group \"%s\".",
                                    fore_job_word(job, words[i]));
        }
    }
    return true;
}

static bool take_rank(struct fore_job_rank *rank, struct fore_built_rank *built,
                      const uint32_t *words)
{
    struct fore_operation *operations = FORE_ITEMS(built->operations, struct fore_operation);

    for (size_t i = 0; i < FORE_ITEM_COUNT(built->operations, struct fore_operation); i++) {
        operations[i].name = words[operations[i].name];
        operations[i].group = words[operations[i].group];
    }

    fore_ending_keep_later(&rank->shown.ending, &built->ending);

    rank->shown.has_files = true;
    if (built->machine != FORE_NO_WORD)
        rank->shown.machine = words[built->machine];

    if (rank->taken.data == NULL) {
        rank->taken = built->operations;
        built->operations = (struct fore_buffer){0};
    } else {
        fore_buffer_append(&rank->taken, operations, built->operations.length);
    }
    return !rank->taken.failed;
}

static bool take_ranks(struct fore_job *job, struct fore_job_builder *builder,
                       const uint32_t *words)
{
    if (builder->world_size > 0 &&
        fore_item_at(&job->ranks, builder->world_size - 1, sizeof(struct fore_job_rank)) == NULL)
        return false;

    for (size_t i = 0; i < FORE_ITEM_COUNT(builder->ranks, struct fore_built_rank); i++) {
        struct fore_built_rank *built = &FORE_ITEMS(builder->ranks, struct fore_built_rank)[i];
        struct fore_job_rank *rank = &fore_job_ranks(job)[built->rank];

        if (!rank->shown.is_read && !take_rank(rank, built, words))
            return false;
    }
    return true;
}

enum fore_status fore_job_take(struct fore_job *job, struct fore_job_builder *builder,
                               struct fore_error *error)
{
    uint32_t *words = calloc(fore_words_count(&builder->words), sizeof *words);
    bool is_taken = words != NULL && !builder->failed && take_words(job, builder, words) &&
                    take_groups(job, builder, words) && take_ranks(job, builder, words);

    for (size_t i = 0; i < builder->caveats.count; i++)
        add_caveat(job, builder, builder->caveats.items[i]);
    is_taken &= !builder->failed;

    free(words);
    fore_job_builder_fini(builder);
    return is_taken ? FORE_OK : fore_fail_memory(error);
}
