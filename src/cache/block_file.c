/* Writes and checks cached blocks. The cache never leaves its machine, so numbers are native. */

#include "cache/block_file.h"

#include <sched.h>

#include "base/file.h"
#include "base/random.h"

/* The kernel may copy a whole request without letting a reader have the core. */
#define GENTLE_PAGES 4

static uint64_t page_checksum(struct fore_block_name name, size_t page, const uint8_t *data)
{
    return fore_hash(data, fore_page_length(name.length, page)) ^
           fore_seed_derive(name.key.high, page);
}

int fore_block_file_write(int descriptor, struct fore_block_name name, uint8_t *const *pages)
{
    uint64_t checksums[FORE_BLOCK_PAGES];
    struct iovec parts[FORE_BLOCK_PAGES + 1];
    size_t page_count = fore_page_count(name.length);

    for (size_t page = 0; page < page_count; page++) {
        checksums[page] = page_checksum(name, page, pages[page]);
        parts[page] = (struct iovec){pages[page], fore_page_length(name.length, page)};
    }
    parts[page_count] = (struct iovec){checksums, page_count * sizeof checksums[0]};

    return fore_file_write_parts(descriptor, parts, page_count + 1, 0);
}

bool fore_block_file_read_pages(int descriptor, struct fore_block_name name, size_t first_page,
                                size_t page_count, uint8_t *const *pages)
{
    uint64_t checksums[FORE_BLOCK_PAGES];
    struct iovec parts[FORE_BLOCK_PAGES];
    size_t checksum_bytes = page_count * sizeof checksums[0];
    size_t data_bytes = 0;

    for (size_t i = 0; i < page_count; i++) {
        parts[i] = (struct iovec){pages[i], fore_page_length(name.length, first_page + i)};
        data_bytes += parts[i].iov_len;
    }

    if (fore_file_read_parts(descriptor, parts, page_count, first_page * FORE_PAGE_BYTES) !=
            (ssize_t)data_bytes ||
        fore_file_read(descriptor, checksums, checksum_bytes,
                       name.length + first_page * sizeof checksums[0]) != (ssize_t)checksum_bytes)
        return false;

    for (size_t i = 0; i < page_count; i++) {
        if (checksums[i] != page_checksum(name, first_page + i, pages[i]))
            return false;
    }
    return true;
}

bool fore_block_file_read_range(int descriptor, struct fore_block_name name, uint64_t offset,
                                uint64_t length, uint8_t *data)
{
    uint8_t first_edge[FORE_PAGE_BYTES];
    uint8_t last_edge[FORE_PAGE_BYTES];
    uint8_t *pages[FORE_BLOCK_PAGES];

    size_t first_page = offset / FORE_PAGE_BYTES;
    size_t page_count = fore_page_count(offset + length) - first_page;
    size_t skipped = offset % FORE_PAGE_BYTES;

    /* Inner pages go straight to their place. The two at the edges may stick out of it. */
    for (size_t i = 1; i + 1 < page_count; i++)
        pages[i] = data + i * FORE_PAGE_BYTES - skipped;
    pages[page_count - 1] = last_edge;
    pages[0] = first_edge;

    if (!fore_block_file_read_pages(descriptor, name, first_page, page_count, pages))
        return false;

    memcpy(data, first_edge + skipped, fore_min(length, FORE_PAGE_BYTES - skipped));

    if (page_count > 1) {
        size_t before_last = (page_count - 1) * FORE_PAGE_BYTES - skipped;

        memcpy(data + before_last, last_edge, length - before_last);
    }
    return true;
}

bool fore_block_file_read_gently(int descriptor, struct fore_block_name name, uint8_t *const *pages)
{
    size_t page_count = fore_page_count(name.length);

    for (size_t first = 0; first < page_count; first += GENTLE_PAGES) {
        if (!fore_block_file_read_pages(descriptor, name, first,
                                        fore_min(GENTLE_PAGES, page_count - first), pages + first))
            return false;
        sched_yield();
    }
    return true;
}
