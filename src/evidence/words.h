/* Gives each distinct run of bytes a small number: 0 to the empty one, then 1, 2 and so on. */

#ifndef FORE_EVIDENCE_WORDS_H
#define FORE_EVIDENCE_WORDS_H

#include "base/buffer.h"

/* All zeros is empty. */
struct fore_words {
    struct fore_buffer views; /* of copies, from word 1 on */
    uint32_t *slots;
    size_t slot_count;
    bool failed;
};

void fore_words_fini(struct fore_words *words);

/* Finds or adds it. Where memory runs out, gives 0 and sets `failed`. */
uint32_t fore_words_add(struct fore_words *words, struct fore_view bytes);

/* A zero follows it, and it never moves. A number that was not given out is empty. */
struct fore_view fore_words_view(const struct fore_words *words, uint32_t word);

/* With the empty one. */
static inline size_t fore_words_count(const struct fore_words *words)
{
    return FORE_ITEM_COUNT(words->views, struct fore_view) + 1;
}

/* An item of an array that grows by zeros to have it, or NULL. */
void *fore_item_at(struct fore_buffer *items, size_t place, size_t item_bytes);

#endif
