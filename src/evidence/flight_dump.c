/* Turns a parsed Flight Recorder dump into groups and operations. A dump is the end of a ring, and
 * may leave out what has finished, so a missing entry says little by itself. */

#include <stdio.h>

#include "evidence/flight_entry.h"
#include "evidence/flight_recorder.h"
#include "format/numeral.h"

#define GROUP_IDS_MAX 65536
#define NAME_BYTES_MAX 200

struct group {
    uint32_t word;              /* in the job */
    struct fore_buffer members; /* in the group's own order */
    bool excludes_rank;
};

/* Of one group, by its id on this rank. */
struct progress {
    int64_t completed;  /* as pg_status says: the number of a collective, or of a message */
    int64_t highest[2]; /* among the entries, of collectives and of messages */
    bool has_status;
    bool has_collective;
};

struct dump {
    const struct fore_tree *tree;
    const struct fore_value *root;
    uint32_t rank;
    struct fore_job_builder *builder;

    struct fore_buffer groups; /* by the word for their name */
    struct fore_buffer progress;
    struct fore_buffer entries;
    size_t unreadable_count;
    bool is_whole; /* it has every entry since the job began */
};

static struct group *group_named(struct dump *dump, struct fore_view name)
{
    uint32_t word = fore_job_builder_word(dump->builder, name);
    struct group *group = fore_item_at(&dump->groups, word, sizeof *group);

    if (group != NULL && group->word == FORE_NO_WORD)
        group->word = word;
    return group;
}

static void add_member(struct fore_buffer *members, uint64_t number)
{
    uint32_t rank = (uint32_t)fore_min(number, FORE_RANKS_MAX);

    fore_buffer_append(members, &rank, sizeof rank);
}

/* PyTorch writes the text "[0, 1]". */
static void parse_members(const struct fore_tree *tree, const struct fore_value *ranks,
                          struct fore_buffer *members)
{
    struct fore_view text = fore_tree_text(tree, ranks);
    struct fore_items items = fore_tree_items(tree, ranks);

    for (size_t i = 0; i < text.length; i++) {
        uint64_t number = 0;
        size_t start = i;

        for (; i < text.length && fore_is_digit(text.data[i]); i++)
            number = fore_min(number * 10 + (uint64_t)(text.data[i] - '0'), FORE_RANKS_MAX);

        if (i > start)
            add_member(members, number);
    }

    for (const struct fore_value *item; (item = fore_items_next(&items)) != NULL;)
        add_member(members, (uint64_t)fore_tree_integer(tree, item, FORE_RANKS_MAX));
}

/* A group whose members were not known to PyTorch counts them from 0, and proves nothing. */
static bool excludes(const struct group *group, uint32_t rank)
{
    bool counts_from_zero = true;

    for (size_t i = 0; i < FORE_ITEM_COUNT(group->members, uint32_t); i++) {
        if (FORE_ITEMS(group->members, uint32_t)[i] == rank)
            return false;
        counts_from_zero &= FORE_ITEMS(group->members, uint32_t)[i] == i;
    }
    return !counts_from_zero;
}

/* The groups that come of one split can share a name, so the first member is part of ours. */
static void declare(struct dump *dump, struct fore_view name, const struct fore_value *config)
{
    const struct fore_tree *tree = dump->tree;
    struct fore_view description = fore_tree_text(tree, fore_tree_find(tree, config, "desc"));
    struct group *group = group_named(dump, name);
    char text[NAME_BYTES_MAX + 32];

    if (group == NULL || group->members.length > 0)
        return;

    parse_members(tree, fore_tree_find(tree, config, "ranks"), &group->members);
    dump->builder->failed |= group->members.failed;
    group->excludes_rank = excludes(group, dump->rank);

    const uint32_t *members = FORE_ITEMS(group->members, uint32_t);
    size_t count = FORE_ITEM_COUNT(group->members, uint32_t);

    if (count > 0 && members[0] != 0) {
        name.length = fore_min(name.length, NAME_BYTES_MAX);
        snprintf(text, sizeof text, "%.*s@%u", FORE_VIEW_ARGUMENTS(name), members[0]);
        group->word = fore_job_builder_word(dump->builder, fore_view_of_text(text));
    }

    if (fore_view_equal(description, fore_view_of_text("undefined")))
        description.length = 0;

    fore_job_builder_group(dump->builder, group->word,
                           fore_job_builder_word(dump->builder, description), members, count);
}

static void read_config(struct dump *dump)
{
    const struct fore_tree *tree = dump->tree;
    struct fore_items items = fore_tree_items(tree, fore_tree_find(tree, dump->root, "pg_config"));

    while (items.link != 0) {
        struct fore_view name = fore_tree_text(tree, fore_items_next(&items));
        const struct fore_value *config = fore_items_next(&items);

        if (config != NULL && !config->is_cut && name.length > 0)
            declare(dump, name, config);
    }
}

static struct progress *progress_of(struct dump *dump, int64_t group_id)
{
    return group_id >= 0 && group_id < GROUP_IDS_MAX
               ? fore_item_at(&dump->progress, (size_t)group_id, sizeof(struct progress))
               : NULL;
}

static void read_status(struct dump *dump)
{
    const struct fore_tree *tree = dump->tree;
    struct fore_items items = fore_tree_items(tree, fore_tree_find(tree, dump->root, "pg_status"));

    while (items.link != 0) {
        struct progress *progress =
            progress_of(dump, fore_tree_integer(tree, fore_items_next(&items), -1));
        const struct fore_value *last =
            fore_tree_find(tree, fore_items_next(&items), "last_completed_collective");

        if (progress != NULL && last != NULL)
            *progress = (struct progress){fore_tree_integer(tree, last, -1), .has_status = true};
    }
}

static int64_t number_of(const struct fore_flight_entry *entry)
{
    return entry->is_message ? entry->message_number : entry->collective_number;
}

static void read_entries(struct dump *dump)
{
    const struct fore_tree *tree = dump->tree;
    struct fore_items items = fore_tree_items(tree, fore_tree_find(tree, dump->root, "entries"));
    struct fore_flight_entry entry;
    int64_t count = 0;

    dump->is_whole = true;

    for (const struct fore_value *map; (map = fore_items_next(&items)) != NULL; count++) {
        if (!fore_flight_entry_parse(tree, map, &entry)) {
            dump->unreadable_count++;
            continue;
        }

        struct progress *progress = progress_of(dump, entry.group_id);

        if (progress != NULL && number_of(&entry) > progress->highest[entry.is_message])
            progress->highest[entry.is_message] = number_of(&entry);

        dump->is_whole &= entry.record == count;
        fore_buffer_append(&dump->entries, &entry, sizeof entry);
    }
}

static bool are_batched(const struct fore_flight_entry *a, const struct fore_flight_entry *b)
{
    return a->group_id == b->group_id && fore_view_equal(a->group, b->group) &&
           a->collective_number == b->collective_number && a->message_number == b->message_number &&
           a->end_ns == FORE_UNFINISHED && !a->is_retired && !a->is_gloo;
}

/* The entries of a batch never change, and the one that closes it has the state of all. If that was
 * left out because it has finished, pg_status shows it. */
static bool has_finished_unseen(struct dump *dump, const struct fore_flight_entry *last,
                                const struct fore_flight_entry *next)
{
    const struct progress *progress = progress_of(dump, last->group_id);

    return last->end_ns == FORE_UNFINISHED && !last->is_gloo && !last->is_retired &&
           !last->has_begun && (next == NULL || next->record != last->record + 1) &&
           progress != NULL && progress->has_status && number_of(last) <= progress->completed &&
           progress->completed <= progress->highest[last->is_message];
}

static uint32_t peer_of(const struct fore_flight_entry *entry, const struct group *group)
{
    size_t count = FORE_ITEM_COUNT(group->members, uint32_t);

    if (entry->peer >= 0 && (uint64_t)entry->peer < count)
        return FORE_ITEMS(group->members, uint32_t)[entry->peer];

    return FORE_NO_RANK;
}

/* `last` closes the entry's batch, or is the entry. */
static void add_operation(struct dump *dump, const struct fore_flight_entry *entry,
                          const struct fore_flight_entry *last)
{
    struct fore_operation operation = fore_operation_blank(entry->kind);
    const struct group *group = group_named(dump, entry->group);

    if (group == NULL)
        return;

    operation.start_ns = entry->start_ns;
    operation.end_ns = last->end_ns;
    operation.has_begun = last->has_begun;
    operation.bytes = entry->bytes;
    operation.name = fore_job_builder_word(dump->builder, entry->name);
    operation.group = group->word;
    operation.peer = peer_of(entry, group);

    if (fore_operation_has_end(&operation) && operation.end_ns < operation.start_ns)
        operation.end_ns = FORE_UNTIMED;

    if (entry->kind == FORE_OPERATION_COLLECTIVE)
        operation.sequence = entry->collective_number;
    else if (!dump->is_whole)
        operation.sequence = fore_unmatched_sequence(
            entry->kind, (size_t)(entry - FORE_ITEMS(dump->entries, struct fore_flight_entry)));

    fore_job_builder_add(dump->builder, dump->rank, &operation);
}

static void note_ending(struct dump *dump, const struct fore_flight_entry *entry,
                        int64_t latest_start_ns, struct fore_ending *ending)
{
    struct progress *progress = progress_of(dump, entry->group_id);
    bool is_first = progress != NULL && !progress->has_collective && !entry->is_message;

    if (is_first)
        progress->has_collective = true;
    if (entry->end_ns != FORE_UNFINISHED)
        return;

    if (entry->timeout_ns > 0 &&
        (ending->timeout_ns == 0 || entry->timeout_ns < ending->timeout_ns))
        ending->timeout_ns = entry->timeout_ns;

    ending->has_timed_out |=
        entry->is_retired || (!entry->is_message && entry->timeout_ns > 0 &&
                              latest_start_ns - entry->start_ns >= entry->timeout_ns);
    ending->lacks_waits |= is_first && !entry->is_gloo && progress->has_status &&
                           entry->collective_number > 1 &&
                           progress->completed < entry->collective_number - 1;
}

/* A batch of collectives is one operation. A batch of messages is one for each. */
static void add_operations(struct dump *dump, struct fore_ending *ending)
{
    struct fore_flight_entry *entries = FORE_ITEMS(dump->entries, struct fore_flight_entry);
    size_t count = FORE_ITEM_COUNT(dump->entries, struct fore_flight_entry);

    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && are_batched(&entries[end - 1], &entries[end]))
            end++;

        struct fore_flight_entry *last = &entries[end - 1];
        bool has_messages = last->is_message;

        if (has_finished_unseen(dump, last, end < count ? &entries[end] : NULL))
            last->end_ns = FORE_UNTIMED;

        for (size_t i = first; i < end; i++) {
            if (entries[i].kind != FORE_OPERATION_COLLECTIVE) {
                add_operation(dump, &entries[i], last);
                has_messages = true;
            }
        }

        if (!has_messages)
            add_operation(dump, last, last);

        note_ending(dump, last, entries[count - 1].start_ns, ending);
    }
}

static bool is_misnamed(struct dump *dump)
{
    const struct fore_flight_entry *entries = FORE_ITEMS(dump->entries, struct fore_flight_entry);

    for (size_t i = 0; i < FORE_ITEM_COUNT(dump->entries, struct fore_flight_entry); i++) {
        const struct group *group = group_named(dump, entries[i].group);

        if (group != NULL && group->excludes_rank)
            return true;
    }
    return false;
}

static enum fore_status check(const struct dump *dump, struct fore_error *error)
{
    if (dump->groups.failed || dump->progress.failed || dump->entries.failed)
        return fore_fail_memory(error);

    if (fore_tree_find(dump->tree, dump->root, "pg_config") == NULL &&
        fore_tree_find(dump->tree, dump->root, "entries") == NULL)
        return fore_fail(error, FORE_UNSUPPORTED, "it is not a Flight Recorder dump");

    if (dump->unreadable_count > 0)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "%zu of its entries lack process_group, collective_seq_id or "
                         "time_created_ns, which PyTorch 2.4 and later write",
                         dump->unreadable_count);
    return FORE_OK;
}

enum fore_status fore_flight_dump_add(const struct fore_tree *tree, uint32_t rank,
                                      struct fore_job_builder *builder, struct fore_ending *ending,
                                      struct fore_error *error)
{
    struct dump dump = {tree, fore_tree_value(tree, tree->root), rank, .builder = builder};

    read_config(&dump);
    read_status(&dump);
    read_entries(&dump);

    bool is_another_ranks = is_misnamed(&dump);

    if (!is_another_ranks)
        add_operations(&dump, ending);

    enum fore_status status = check(&dump, error);

    if (status == FORE_OK && is_another_ranks)
        status = fore_fail(error, FORE_INVALID,
                           "its name says rank %u, which is not in its groups; name each dump by "
                           "its global rank, as in trace_rank_3",
                           rank);

    for (size_t i = 0; i < FORE_ITEM_COUNT(dump.groups, struct group); i++)
        fore_buffer_fini(&FORE_ITEMS(dump.groups, struct group)[i].members);

    fore_buffer_fini(&dump.groups);
    fore_buffer_fini(&dump.progress);
    fore_buffer_fini(&dump.entries);
    return status;
}
