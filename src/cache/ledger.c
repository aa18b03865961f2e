/* A hash table in a file: a header page, then one page a bucket. It grows one bucket at a time
 * (linear hashing). It is read and written, not mapped, so a failing disk cannot raise a signal. */

#include "cache/ledger.h"

#include <unistd.h>

#include "base/file.h"
#include "base/numbers.h"
#include "cache/block_file.h"

#define PAGE_BYTES 4096

/* A bucket that has not been split yet holds twice the mean, and must still almost never fill. */
#define MEAN_BUCKET_ENTRIES 24

struct bucket {
    struct fore_ledger_entry entries[FORE_LEDGER_BUCKET_ENTRIES];
};

_Static_assert(sizeof(struct bucket) <= PAGE_BYTES, "a bucket is one page");
_Static_assert(sizeof(struct fore_ledger_header) <= PAGE_BYTES, "the header is one page");

uint64_t fore_ledger_cost_bytes(uint64_t length)
{
    return fore_round_up(fore_block_file_bytes(length), PAGE_BYTES) + FORE_LEDGER_ENTRY_BYTES;
}

static uint64_t header_check(const struct fore_ledger_header *header)
{
    return fore_hash(&header->boot, sizeof *header - sizeof header->check);
}

static uint32_t entry_check(const struct fore_ledger_entry *entry)
{
    return (uint32_t)fore_hash(entry, offsetof(struct fore_ledger_entry, check));
}

static void write_at(struct fore_ledger *ledger, const void *data, size_t length, uint64_t offset)
{
    if (!ledger->failed && fore_file_write(ledger->descriptor, data, length, offset) != 0)
        ledger->failed = true;
}

static void write_header(struct fore_ledger *ledger)
{
    ledger->header.check = header_check(&ledger->header);
    write_at(ledger, &ledger->header, sizeof ledger->header, 0);
}

static uint64_t bucket_offset(uint64_t number)
{
    return (number + 1) * PAGE_BYTES;
}

static bool read_bucket(struct fore_ledger *ledger, uint64_t number, struct bucket *bucket)
{
    ledger->failed = ledger->failed || fore_file_read(ledger->descriptor, bucket, sizeof *bucket,
                                                      bucket_offset(number)) != sizeof *bucket;

    for (size_t i = 0; i < FORE_LEDGER_BUCKET_ENTRIES && !ledger->failed; i++) {
        const struct fore_ledger_entry *entry = &bucket->entries[i];

        if (entry->length == 0 ? entry->check != 0 : entry->check != entry_check(entry))
            ledger->failed = true;
    }
    return !ledger->failed;
}

bool fore_ledger_begin(struct fore_ledger *ledger)
{
    struct fore_ledger_header *header = &ledger->header;

    ledger->failed =
        fore_file_read(ledger->descriptor, header, sizeof *header, 0) != sizeof *header ||
        header->check != header_check(header) || header->boot != ledger->boot ||
        header->changing != 0 || header->bucket_count == 0;

    return !ledger->failed;
}

void fore_ledger_reset(struct fore_ledger *ledger)
{
    static const struct bucket empty;

    ledger->header = (struct fore_ledger_header){
        .boot = ledger->boot, .survey = fore_random_next(&ledger->random) | 1, .bucket_count = 1};
    ledger->failed = false;

    fore_ledger_mark_changing(ledger);
    write_at(ledger, &empty, sizeof empty, bucket_offset(0));
}

void fore_ledger_end_survey(struct fore_ledger *ledger)
{
    fore_ledger_mark_changing(ledger);
    ledger->header.survey = 0;

    if (!ledger->failed &&
        ftruncate(ledger->descriptor, (off_t)bucket_offset(ledger->header.bucket_count)) != 0)
        ledger->failed = true;
}

void fore_ledger_mark_changing(struct fore_ledger *ledger)
{
    if (ledger->header.changing != 0)
        return;

    ledger->header.changing = 1;
    write_header(ledger);
}

void fore_ledger_end(struct fore_ledger *ledger)
{
    if (!ledger->failed && ledger->header.changing == 0)
        return;

    /* A failure is left in the header for the next user, who rebuilds. */
    bool failed = ledger->failed;

    ledger->failed = false;
    ledger->header.changing = failed;
    write_header(ledger);
}

/* The place of the key's entry, else of a free one, else FORE_LEDGER_BUCKET_ENTRIES. */
static size_t place_in(const struct bucket *bucket, struct fore_digest key)
{
    size_t vacant = FORE_LEDGER_BUCKET_ENTRIES;

    for (size_t i = 0; i < FORE_LEDGER_BUCKET_ENTRIES; i++) {
        if (bucket->entries[i].length == 0)
            vacant = fore_min(vacant, i);
        else if (fore_digest_equal(bucket->entries[i].key, key))
            return i;
    }
    return vacant;
}

/* Finds where the key's entry is or would be, and what is there now. */
static bool locate(struct fore_ledger *ledger, struct fore_digest key,
                   struct fore_ledger_entry *entry, uint64_t *offset)
{
    struct bucket bucket;
    uint64_t number = fore_linear_bucket(key.low, ledger->header.bucket_count);

    if (!read_bucket(ledger, number, &bucket))
        return false;

    size_t place = place_in(&bucket, key);
    if (place == FORE_LEDGER_BUCKET_ENTRIES)
        return false;

    *entry = bucket.entries[place];
    *offset = bucket_offset(number) + place * sizeof *entry;
    return true;
}

bool fore_ledger_find(struct fore_ledger *ledger, struct fore_digest key,
                      struct fore_ledger_entry *entry)
{
    uint64_t offset;

    return locate(ledger, key, entry, &offset) && entry->length != 0;
}

static void add_bucket(struct fore_ledger *ledger)
{
    uint64_t added = ledger->header.bucket_count;
    uint64_t parent = fore_linear_parent(added);
    struct bucket staying;
    struct bucket moving = {0};

    if (!read_bucket(ledger, parent, &staying))
        return;

    for (size_t i = 0; i < FORE_LEDGER_BUCKET_ENTRIES; i++) {
        if (staying.entries[i].length != 0 &&
            fore_linear_bucket(staying.entries[i].key.low, added + 1) == added) {
            moving.entries[i] = staying.entries[i];
            staying.entries[i] = (struct fore_ledger_entry){0};
        }
    }

    write_at(ledger, &moving, sizeof moving, bucket_offset(added));
    write_at(ledger, &staying, sizeof staying, bucket_offset(parent));
    ledger->header.bucket_count++;
}

bool fore_ledger_put(struct fore_ledger *ledger, struct fore_ledger_entry entry)
{
    struct fore_ledger_header *header = &ledger->header;
    struct fore_ledger_entry old;
    uint64_t offset;

    if (!locate(ledger, entry.key, &old, &offset))
        return false;

    if (old.length == 0) {
        fore_ledger_mark_changing(ledger);
        header->entry_count++;
        header->used_bytes += fore_ledger_cost_bytes(entry.length);
    }

    entry.check = entry_check(&entry);
    write_at(ledger, &entry, sizeof entry, offset);

    if (old.length == 0 && header->entry_count > header->bucket_count * MEAN_BUCKET_ENTRIES)
        add_bucket(ledger);
    return !ledger->failed;
}

void fore_ledger_remove(struct fore_ledger *ledger, struct fore_digest key)
{
    static const struct fore_ledger_entry vacant;
    struct fore_ledger_entry old;
    uint64_t offset;

    if (!locate(ledger, key, &old, &offset) || old.length == 0)
        return;

    fore_ledger_mark_changing(ledger);
    ledger->header.entry_count--;
    ledger->header.used_bytes -= fore_ledger_cost_bytes(old.length);
    write_at(ledger, &vacant, sizeof vacant, offset);
}

size_t fore_ledger_sample(struct fore_ledger *ledger, struct fore_ledger_entry *entries,
                          size_t most)
{
    uint64_t bucket_count = ledger->header.bucket_count;
    uint64_t first = fore_random_below(&ledger->random, bucket_count);
    size_t count = 0;
    struct bucket bucket;

    for (uint64_t step = 0; step < bucket_count && count < most; step++) {
        if (!read_bucket(ledger, (first + step) % bucket_count, &bucket))
            return 0;

        for (size_t i = 0; i < FORE_LEDGER_BUCKET_ENTRIES && count < most; i++) {
            if (bucket.entries[i].length != 0)
                entries[count++] = bucket.entries[i];
        }
    }
    return count;
}

void fore_ledger_put_clock(struct fore_ledger *ledger, struct fore_plan_clock clock)
{
    struct fore_plan_clock *clocks = ledger->header.clocks;
    size_t chosen = fore_evict_stalest_clock(clocks, FORE_LEDGER_PLANS);

    for (size_t i = 0; i < FORE_LEDGER_PLANS; i++) {
        if (clocks[i].plan == clock.plan)
            chosen = i;
    }

    clocks[chosen] = clock;
    write_header(ledger);
}
