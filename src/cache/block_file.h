/* A cached block on disk: its bytes, then a checksum for each page. A checksum also covers the
 * block's key and the page's place, so that no other file or page passes for it. */

#ifndef FORE_CACHE_BLOCK_FILE_H
#define FORE_CACHE_BLOCK_FILE_H

#include "cache/cache.h"

/* The unit in which blocks are held in RAM, filled and checked. */
#define FORE_PAGE_BYTES (16 * FORE_KIB)
#define FORE_BLOCK_PAGES (FORE_BLOCK_BYTES / FORE_PAGE_BYTES)

struct fore_block_name {
    struct fore_digest key;
    uint32_t length;
};

static inline size_t fore_page_count(uint64_t length)
{
    return fore_divide_up(length, FORE_PAGE_BYTES);
}

static inline size_t fore_page_length(uint64_t block_length, size_t page)
{
    return fore_min(FORE_PAGE_BYTES, block_length - page * FORE_PAGE_BYTES);
}

static inline uint64_t fore_block_file_bytes(uint64_t length)
{
    return length + fore_page_count(length) * sizeof(uint64_t);
}

/* -1 with errno set on failure. */
int fore_block_file_write(int descriptor, struct fore_block_name name, uint8_t *const *pages);

/* Both are false if the bytes cannot be read or fail their checksums. */
bool fore_block_file_read_pages(int descriptor, struct fore_block_name name, size_t first_page,
                                size_t page_count, uint8_t *const *pages);
bool fore_block_file_read_range(int descriptor, struct fore_block_name name, uint64_t offset,
                                uint64_t length, uint8_t *data);

/* Reads all pages for work in the background: a few at a time, giving way to other threads. */
bool fore_block_file_read_gently(int descriptor, struct fore_block_name name,
                                 uint8_t *const *pages);

#endif
