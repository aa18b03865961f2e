/* The names of everything that a run keeps at its origin. They are part of the format. */

#ifndef FORE_CHECKPOINT_NAMES_H
#define FORE_CHECKPOINT_NAMES_H

#include "format/contents.h"

#define FORE_CATALOG_FOLDER "catalog"
#define FORE_RANKS_FOLDER "ranks"

#define FORE_BEGUN_SUFFIX ".begun"
#define FORE_RETIRED_SUFFIX ".retired"
#define FORE_LEASE_INFIX ".lease-"
#define FORE_BOOKING_PREFIX "booking-"

/* What only a copy at a site has: a mark in the catalog, and two names in the attempt's folder. */
#define FORE_COPY_SUFFIX ".copy"
#define FORE_SOURCE_MANIFEST_NAME "source.json"
#define FORE_MODEL_FOLDER "model"

/* One attempt to save one step. A run's attempts are ordered by their start. */
struct fore_save_id {
    uint64_t step;
    uint64_t started_ns;
};

/* Who will read a file. */
enum fore_audience {
    FORE_AUDIENCE_ALL,
    FORE_AUDIENCE_SHARD,
    FORE_AUDIENCE_OWN,
    FORE_AUDIENCE_COUNT
};

struct fore_name {
    char text[128];
};

static inline bool fore_save_id_equal(struct fore_save_id a, struct fore_save_id b)
{
    return a.step == b.step && a.started_ns == b.started_ns;
}

/* The attempt's folder, with something after it. */
struct fore_name fore_save_name(struct fore_save_id id, const char *suffix);

/* Returns what follows the attempt's name at the start of the text, or NULL. */
const char *fore_save_name_parse(const char *text, struct fore_save_id *id);

/* If the URL is that of a file directly in an attempt's folder, the run's URL as a new string. */
char *fore_run_of_file(const char *url, struct fore_save_id *id, const char **name);

struct fore_name fore_commit_name(uint64_t sequence);
bool fore_commit_name_parse(const char *text, uint64_t *sequence);

struct fore_name fore_data_name(enum fore_role role, enum fore_audience audience, uint64_t rank,
                                uint64_t number);

/* Leaves both alone for any other name. */
void fore_data_name_parse(const char *text, enum fore_audience *audience, uint64_t *rank);

/* Whether a name under an attempt's folder is one that we would have given. */
bool fore_name_is_ours(const char *name);

bool fore_name_is_of_role(const char *name, enum fore_role role);

/* As fore_name_is_ours, for the folder of a copy at a site. */
bool fore_name_is_a_copys(const char *name);

#endif
