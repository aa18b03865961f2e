/* Sorts files into jobs. A folder's files of one rank each are a lot, and so is a file of many
 * ranks. Lots that share no rank then join, those nearest in the tree first, so that runs stay
 * apart even where one lacks a machine. */

#include "evidence/lots.h"

#define WORD_BITS 64

static struct fore_found_file *file_at(const struct fore_lot *lot, size_t place)
{
    return FORE_ITEMS(lot->files, struct fore_found_file *)[place];
}

/* With its last slash; empty if it has none. */
static struct fore_view folder_of(struct fore_view path)
{
    while (path.length > 0 && path.data[path.length - 1] != '/')
        path.length--;
    return path;
}

/* With any slash that ends it. */
static struct fore_view last_part(struct fore_view path)
{
    size_t start = folder_of((struct fore_view){path.data, path.length - (path.length > 0)}).length;

    return (struct fore_view){path.data + start, path.length - start};
}

static struct fore_view common_folder(struct fore_view a, struct fore_view b)
{
    size_t length = 0;

    while (length < a.length && length < b.length && a.data[length] == b.data[length])
        length++;
    return folder_of((struct fore_view){a.data, length});
}

static size_t depth_of(struct fore_view path)
{
    size_t depth = 0;

    for (size_t i = 0; i < path.length; i++)
        depth += path.data[i] == '/';
    return depth;
}

static void add_ranks(struct fore_lot *lot, size_t place, uint64_t bits)
{
    uint64_t *word = fore_item_at(&lot->ranks, place, sizeof *word);

    if (word != NULL)
        *word |= bits;
}

static void add_file(struct fore_lot *lot, struct fore_found_file *found)
{
    const struct fore_job_builder *builder = found->builder;
    size_t count = builder != NULL ? FORE_ITEM_COUNT(builder->ranks, struct fore_built_rank)
                                   : found->file.rank != FORE_NO_RANK;

    fore_buffer_append(&lot->files, &found, sizeof(struct fore_found_file *));

    for (size_t i = 0; i < count; i++) {
        uint32_t rank = builder != NULL ? FORE_ITEMS(builder->ranks, struct fore_built_rank)[i].rank
                                        : found->file.rank;

        add_ranks(lot, rank / WORD_BITS, UINT64_C(1) << rank % WORD_BITS);
    }
}

static bool place_file(struct fore_buffer *lots, struct fore_words *keys,
                       struct fore_found_file *found)
{
    struct fore_view path = fore_view_of_text(found->file.path);
    bool has_many = found->builder != NULL &&
                    FORE_ITEM_COUNT(found->builder->ranks, struct fore_built_rank) > 1;
    struct fore_view place = has_many ? path : folder_of(path);
    struct fore_buffer key = {0};

    fore_buffer_print(&key, "%d %u %.*s", (int)found->reader->source, found->file.world_size,
                      FORE_VIEW_ARGUMENTS(place));

    uint32_t word = fore_words_add(keys, fore_buffer_view(&key));
    struct fore_lot *lot = word > 0 ? fore_item_at(lots, word - 1, sizeof *lot) : NULL;

    fore_buffer_fini(&key);
    if (lot == NULL)
        return false;

    lot->place = place;
    lot->world_size = found->file.world_size;
    add_file(lot, found);
    return true;
}

static bool can_join(const struct fore_lot *a, const struct fore_lot *b)
{
    enum fore_source source = file_at(a, 0)->reader->source;

    if (source != file_at(b, 0)->reader->source || source == FORE_SOURCE_TIMELINE)
        return false;
    if (a->world_size != 0 && b->world_size != 0 && a->world_size != b->world_size)
        return false;

    for (size_t i = 0; i < fore_min(a->ranks.length, b->ranks.length) / sizeof(uint64_t); i++) {
        if ((FORE_ITEMS(a->ranks, uint64_t)[i] & FORE_ITEMS(b->ranks, uint64_t)[i]) != 0)
            return false;
    }
    return true;
}

static void join(struct fore_lot *lot, struct fore_lot *other)
{
    fore_buffer_append(&lot->files, other->files.data, other->files.length);
    lot->world_size = (uint32_t)fore_max(lot->world_size, other->world_size);

    for (size_t i = 0; i < FORE_ITEM_COUNT(other->ranks, uint64_t); i++)
        add_ranks(lot, i, FORE_ITEMS(other->ranks, uint64_t)[i]);

    fore_buffer_fini(&other->files);
    fore_buffer_fini(&other->ranks);
}

/* Those that lie in one folder of this depth, which follow each other. */
static void join_near(struct fore_lot *lots, size_t count, size_t depth, bool needs_same_name)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = i + 1; j < count && lots[i].files.length > 0; j++) {
            if (depth_of(common_folder(lots[i].place, lots[j].place)) < depth)
                break;

            if (lots[j].files.length > 0 && can_join(&lots[i], &lots[j]) &&
                (!needs_same_name ||
                 fore_view_equal(last_part(lots[i].place), last_part(lots[j].place))))
                join(&lots[i], &lots[j]);
        }
    }
}

bool fore_lots_form(struct fore_found_file *files, size_t count, struct fore_buffer *lots)
{
    struct fore_words keys = {0};
    bool is_sound = true;

    for (size_t i = 0; i < count && is_sound; i++) {
        if (files[i].reader != NULL && files[i].reader->read_metrics == NULL)
            is_sound = place_file(lots, &keys, &files[i]);
    }
    fore_words_fini(&keys);

    struct fore_lot *items = FORE_ITEMS(*lots, struct fore_lot);
    size_t depth = 0;

    count = FORE_ITEM_COUNT(*lots, struct fore_lot);
    for (size_t i = 0; i < count; i++)
        depth = fore_max(depth, depth_of(items[i].place));

    /* The same name comes first for machine-1/run-a and machine-2/run-a. */
    for (depth++; is_sound && depth-- > 0;) {
        join_near(items, count, depth, true);
        join_near(items, count, depth, false);

        for (size_t i = 0; i < count; i++)
            is_sound &= !items[i].files.failed && !items[i].ranks.failed;
    }
    return is_sound;
}

void fore_lots_fini(struct fore_buffer *lots)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(*lots, struct fore_lot); i++) {
        fore_buffer_fini(&FORE_ITEMS(*lots, struct fore_lot)[i].files);
        fore_buffer_fini(&FORE_ITEMS(*lots, struct fore_lot)[i].ranks);
    }
    fore_buffer_fini(lots);
}

void fore_lot_name(const struct fore_lot *lot, struct fore_buffer *name)
{
    size_t count = FORE_ITEM_COUNT(lot->files, struct fore_found_file *);
    struct fore_view common = lot->place;
    bool has_one_name = true;

    for (size_t i = 1; i < count; i++) {
        struct fore_view folder = folder_of(fore_view_of_text(file_at(lot, i)->file.path));

        common = common_folder(common, folder);
        has_one_name &= fore_view_equal(last_part(folder), last_part(lot->place));
    }

    if (has_one_name && common.length + last_part(lot->place).length < lot->place.length)
        fore_buffer_print(name, "%.*s*/%.*s", FORE_VIEW_ARGUMENTS(common),
                          FORE_VIEW_ARGUMENTS(last_part(lot->place)));
    else
        fore_buffer_append(name, common.data, common.length);

    if (name->length == 0)
        fore_buffer_print(name, ".");
    if (name->length > 1 && name->data[name->length - 1] == '/')
        name->data[--name->length] = 0;
}
