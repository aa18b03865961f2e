/* The table through which processes share the cache folder: its size, and each block's next use.
 * It is derived data. Whoever finds it damaged or half changed rebuilds it from the folder. */

#ifndef FORE_CACHE_LEDGER_H
#define FORE_CACHE_LEDGER_H

#include "base/hash.h"
#include "base/random.h"
#include "cache/evict.h"

#define FORE_LEDGER_PLANS 32
#define FORE_LEDGER_BUCKET_ENTRIES 85

/* What the table of an empty folder takes, and what each entry adds to it and to the folder. */
#define FORE_LEDGER_FIXED_BYTES 16384
#define FORE_LEDGER_ENTRY_BYTES 256

struct fore_ledger_entry {
    struct fore_digest key;
    struct fore_next_use use;
    uint32_t length; /* 0 for a free place */
    uint32_t check;
};

struct fore_ledger_header {
    uint64_t check;
    uint64_t boot;
    uint64_t changing;
    uint64_t survey; /* names the one that is filling the table again; 0 once it is whole */
    uint64_t bucket_count;
    uint64_t entry_count;
    uint64_t used_bytes;
    struct fore_plan_clock clocks[FORE_LEDGER_PLANS];
};

/* The caller keeps other threads and processes out from `begin` to `end`. */
struct fore_ledger {
    int descriptor;
    uint64_t boot; /* differs after a restart, since a power cut may have lost any write */
    struct fore_random random;

    struct fore_ledger_header header;
    bool failed; /* since `begin`; later calls do nothing, and the next `begin` says no */
};

/* What a block of this length costs the folder, with its checksums and its entry. */
uint64_t fore_ledger_cost_bytes(uint64_t length);

/* Reads the header. False if the table must be reset and filled again. */
bool fore_ledger_begin(struct fore_ledger *ledger);

/* Empties the table, at once whatever its size, and begins a survey. */
void fore_ledger_reset(struct fore_ledger *ledger);
void fore_ledger_end_survey(struct fore_ledger *ledger);

/* Comes before any change to the set of files or entries, so that a crash is noticed. */
void fore_ledger_mark_changing(struct fore_ledger *ledger);
void fore_ledger_end(struct fore_ledger *ledger);

bool fore_ledger_find(struct fore_ledger *ledger, struct fore_digest key,
                      struct fore_ledger_entry *entry);

/* Adds or replaces. False if there is no place for a new entry, which is very rare. */
bool fore_ledger_put(struct fore_ledger *ledger, struct fore_ledger_entry entry);
void fore_ledger_remove(struct fore_ledger *ledger, struct fore_digest key);

/* Gives up to `most` entries, chosen at random. Returns how many. */
size_t fore_ledger_sample(struct fore_ledger *ledger, struct fore_ledger_entry *entries,
                          size_t most);

void fore_ledger_put_clock(struct fore_ledger *ledger, struct fore_plan_clock clock);

#endif
