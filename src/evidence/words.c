/* An open hash table of numbers, which is never over half full. */

#include "evidence/words.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/numbers.h"

#define LEAST_SLOTS 64

void fore_words_fini(struct fore_words *words)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(words->views, struct fore_view); i++)
        free((void *)FORE_ITEMS(words->views, struct fore_view)[i].data);

    fore_buffer_fini(&words->views);
    free(words->slots);
    *words = (struct fore_words){0};
}

struct fore_view fore_words_view(const struct fore_words *words, uint32_t word)
{
    if (word == 0 || word >= fore_words_count(words))
        return fore_view_of_text("");

    return FORE_ITEMS(words->views, struct fore_view)[word - 1];
}

static uint32_t *slot_of(const struct fore_words *words, struct fore_view bytes)
{
    size_t place = fore_hash(bytes.data, bytes.length);

    for (;; place++) {
        uint32_t *slot = &words->slots[place & (words->slot_count - 1)];

        if (*slot == 0 || fore_view_equal(fore_words_view(words, *slot), bytes))
            return slot;
    }
}

static bool make_room(struct fore_words *words)
{
    if (2 * fore_words_count(words) <= words->slot_count)
        return true;

    size_t count = fore_max(2 * words->slot_count, LEAST_SLOTS);
    uint32_t *slots = count <= UINT32_MAX ? calloc(count, sizeof *slots) : NULL;

    if (slots == NULL)
        return false;

    free(words->slots);
    words->slots = slots;
    words->slot_count = count;

    for (uint32_t word = 1; word < fore_words_count(words); word++)
        *slot_of(words, fore_words_view(words, word)) = word;
    return true;
}

static uint32_t keep(struct fore_words *words, struct fore_view bytes)
{
    uint8_t *copy = calloc(bytes.length + 1, 1);
    struct fore_view *view = copy != NULL ? fore_buffer_extend(&words->views, sizeof *view) : NULL;

    if (view == NULL) {
        free(copy);
        words->failed = true;
        return 0;
    }

    *view = (struct fore_view){memcpy(copy, bytes.data, bytes.length), bytes.length};
    return (uint32_t)fore_words_count(words) - 1;
}

uint32_t fore_words_add(struct fore_words *words, struct fore_view bytes)
{
    if (bytes.length == 0)
        return 0;

    if (!make_room(words)) {
        words->failed = true;
        return 0;
    }

    uint32_t *slot = slot_of(words, bytes);

    if (*slot == 0)
        *slot = keep(words, bytes);
    return *slot;
}

void *fore_item_at(struct fore_buffer *items, size_t place, size_t item_bytes)
{
    size_t needed = (place + 1) * item_bytes;

    if (items->length < needed)
        fore_buffer_append_zeros(items, needed - items->length);

    return items->length < needed ? NULL : items->data + place * item_bytes;
}
