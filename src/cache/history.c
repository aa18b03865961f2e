/* A hash table that forgets: a full bucket gives up one of its blocks. It grows by one bucket at a
 * time (linear hashing), in slabs that never move. */

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "cache/history_state.h"

#define LEAST_BUCKETS 8192

/* Leaves 1.3 places, on average, for blocks that are not cached. */
#define CACHED_IN_BUCKET 7

/* A first read counts for this much towards a half-life, so one pass over new data cools little. */
#define FIRST_READ_WEIGHT (1.0 / 256)

/* Unless it is set, heat halves while the hot tier's size is read again this many times. */
#define HALF_LIFE_TURNS 5

/* The model's counts halve in so many reads for each place in the table. */
#define MEMORY_TURNS 2

/* A block that no read has confirmed for so many turns of the table may have left unannounced. */
#define CACHED_TURNS 16

#define SAME_VISIT_SECONDS 2
#define SECOND_MASK 0x3ff
#define TAG_MASK ((UINT64_C(1) << 40) - 1)
#define LENGTH_SMOOTHING 1024

struct place {
    struct fore_history_bucket *bucket; /* NULL for none */
    size_t way;
};

static uint64_t tag_of(struct fore_digest key)
{
    return fore_max(key.high & TAG_MASK, 1);
}

static uint32_t tick_of(const struct fore_history *history)
{
    return (uint32_t)history->clock.reads;
}

static uint32_t age_at(const struct fore_history *history, struct place place)
{
    return tick_of(history) - place.bucket->ticks[place.way];
}

static double heat_at(const struct fore_history *history, struct place place)
{
    return exp2(place.bucket->levels[place.way] - history->clock.phase);
}

static struct fore_history_mark *mark_at(struct place place)
{
    return &place.bucket->marks[place.way];
}

static struct fore_history_bucket *bucket_of(const struct fore_history *history, uint64_t tag)
{
    return fore_history_bucket(history, fore_linear_bucket(tag, history->bucket_count));
}

static struct place find(const struct fore_history *history, uint64_t tag)
{
    struct fore_history_bucket *bucket = bucket_of(history, tag);

    for (size_t way = 0; way < FORE_HISTORY_WAYS; way++) {
        if (bucket->marks[way].tag == tag)
            return (struct place){bucket, way};
    }
    return (struct place){0};
}

static void put(struct place place, struct fore_history_record record)
{
    place.bucket->marks[place.way] = record.mark;
    place.bucket->levels[place.way] = record.level;
    place.bucket->ticks[place.way] = (uint32_t)record.tick;
}

static bool is_surely_cached(const struct fore_history *history, struct place place)
{
    return mark_at(place)->is_cached &&
           age_at(history, place) < CACHED_TURNS * FORE_HISTORY_WAYS * history->bucket_count;
}

/* Among the blocks that are not cached, chance decides. A few are then remembered for long, and
 * teach the model about data that is far larger than the table. */
static struct place vacate(struct fore_history *history, uint64_t tag)
{
    struct fore_history_bucket *bucket = bucket_of(history, tag);
    size_t uncached[FORE_HISTORY_WAYS];
    size_t uncached_count = 0;
    size_t coldest = 0;

    for (size_t way = 0; way < FORE_HISTORY_WAYS; way++) {
        if (bucket->marks[way].tag == 0)
            return (struct place){bucket, way};

        if (!is_surely_cached(history, (struct place){bucket, way}))
            uncached[uncached_count++] = way;
        if (bucket->levels[way] < bucket->levels[coldest])
            coldest = way;
    }

    if (uncached_count == 0)
        return (struct place){bucket, coldest};
    return (struct place){bucket, uncached[fore_random_below(&history->random, uncached_count)]};
}

static struct place find_or_add(struct fore_history *history, struct fore_digest key)
{
    uint64_t tag = tag_of(key);
    struct place place = find(history, tag);

    if (place.bucket != NULL)
        return place;

    place = vacate(history, tag);
    put(place, (struct fore_history_record){
                   {.tag = tag & TAG_MASK}, history->clock.phase, tick_of(history)});
    return place;
}

static bool add_slab(struct fore_history *history, uint64_t number)
{
    if (number >= FORE_HISTORY_SLABS_MAX)
        return false;

    history->slabs[number] = calloc(FORE_HISTORY_SLAB_BUCKETS, sizeof(struct fore_history_bucket));
    return history->slabs[number] != NULL;
}

bool fore_history_add_bucket(struct fore_history *history)
{
    uint64_t added = history->bucket_count;

    if (added % FORE_HISTORY_SLAB_BUCKETS == 0 &&
        !add_slab(history, added / FORE_HISTORY_SLAB_BUCKETS))
        return false;

    struct fore_history_bucket *parent = fore_history_bucket(history, fore_linear_parent(added));

    history->bucket_count++;

    for (size_t way = 0; way < FORE_HISTORY_WAYS; way++) {
        if (fore_linear_bucket(parent->marks[way].tag, history->bucket_count) == added) {
            put((struct place){fore_history_bucket(history, added), way},
                fore_history_record_at(parent, way));
            parent->marks[way] = (struct fore_history_mark){0};
        }
    }
    return true;
}

struct fore_history *fore_history_open(const struct fore_policy *policy, uint64_t hot_bytes)
{
    struct fore_history *history = calloc(1, sizeof *history);

    if (history == NULL)
        return NULL;

    for (size_t slab = 0; slab < LEAST_BUCKETS / FORE_HISTORY_SLAB_BUCKETS; slab++) {
        if (!add_slab(history, slab)) {
            fore_history_close(history);
            return NULL;
        }
    }

    history->bucket_count = LEAST_BUCKETS;
    fore_history_retune(history, policy, hot_bytes);
    fore_reuse_fit(&history->model);
    return history;
}

void fore_history_close(struct fore_history *history)
{
    if (history == NULL)
        return;

    for (size_t slab = 0; slab < FORE_HISTORY_SLABS_MAX && history->slabs[slab] != NULL; slab++)
        free(history->slabs[slab]);
    free(history);
}

void fore_history_retune(struct fore_history *history, const struct fore_policy *policy,
                         uint64_t hot_bytes)
{
    history->policy = *policy;
    history->hot_bytes = hot_bytes;
}

const struct fore_policy *fore_history_policy(const struct fore_history *history)
{
    return &history->policy;
}

void fore_history_expect(struct fore_history *history, uint64_t block_count)
{
    if (block_count > history->bucket_count * CACHED_IN_BUCKET)
        fore_history_add_bucket(history);
}

void fore_history_advance(struct fore_history *history, uint64_t now_ns)
{
    struct fore_history_clock *clock = &history->clock;

    if (history->policy.half_life_ns != 0 && clock->advanced_ns != 0 && now_ns > clock->advanced_ns)
        clock->phase +=
            (double)(now_ns - clock->advanced_ns) / (double)history->policy.half_life_ns;
    clock->advanced_ns = now_ns;
}

static void count_read(struct fore_history *history, uint32_t length, bool is_first)
{
    struct fore_history_clock *clock = &history->clock;
    double smoothing = (double)fore_min(history->model.lessons + 1, LENGTH_SMOOTHING);

    clock->reads++;
    clock->mean_length += (length - clock->mean_length) / smoothing;

    if (history->policy.half_life_ns == 0) {
        double hot_blocks = fmax((double)history->hot_bytes / clock->mean_length, 1);

        clock->phase += (is_first ? FIRST_READ_WEIGHT : 1) / (HALF_LIFE_TURNS * hot_blocks);
    }
}

bool fore_history_visit(struct fore_history *history, struct fore_block_name name,
                        uint64_t read_bytes, uint64_t now_ns)
{
    struct place place = find_or_add(history, name.key);
    struct fore_history_mark *mark = mark_at(place);
    uint64_t second = now_ns / FORE_SECOND_NS & SECOND_MASK;
    bool is_first = mark->reads == 0;

    if (!is_first && !mark->is_guessed && read_bytes < name.length &&
        ((second - mark->second) & SECOND_MASK) < SAME_VISIT_SECONDS)
        return mark->was_guessed;

    fore_history_advance(history, now_ns);
    count_read(history, name.length, is_first);

    double heat = is_first ? 1 : heat_at(history, place) + 1;
    unsigned kind = is_first ? FORE_REUSE_FIRST : fore_reuse_kind(age_at(history, place), heat);

    if (!is_first)
        fore_reuse_note_return(&history->model, mark->kind, age_at(history, place));
    fore_reuse_note_read(&history->model, kind,
                         (double)(MEMORY_TURNS * FORE_HISTORY_WAYS * history->bucket_count));

    mark->reads = fore_min(mark->reads + 1U, FORE_THRESHOLD_MAX) & FORE_THRESHOLD_MAX;
    mark->kind = kind & (FORE_REUSE_KINDS - 1);
    mark->second = second & SECOND_MASK;
    place.bucket->levels[place.way] = log2(heat) + history->clock.phase;
    place.bucket->ticks[place.way] = tick_of(history);

    mark->was_guessed = mark->is_guessed;
    mark->is_guessed = false;
    return mark->was_guessed;
}

void fore_history_mark_guessed(struct fore_history *history, struct fore_digest key,
                               bool is_guessed)
{
    mark_at(find_or_add(history, key))->is_guessed = is_guessed;
}

void fore_history_meet(struct fore_history *history, struct fore_digest key)
{
    find_or_add(history, key);
}

void fore_history_mark_cached(struct fore_history *history, struct fore_digest key, bool is_cached)
{
    struct place place = find(history, tag_of(key));

    if (place.bucket != NULL)
        mark_at(place)->is_cached = is_cached;
}

void fore_history_forget(struct fore_history *history, struct fore_digest key)
{
    struct place place = find(history, tag_of(key));

    if (place.bucket != NULL)
        *mark_at(place) = (struct fore_history_mark){0};
}

void fore_history_adopt(struct fore_history *history, const struct fore_history_record *record)
{
    if (record->mark.tag != 0 && find(history, record->mark.tag).bucket == NULL)
        put(vacate(history, record->mark.tag), *record);
}

struct fore_block_past fore_history_past(const struct fore_history *history, struct fore_digest key)
{
    struct place place = find(history, tag_of(key));

    if (place.bucket == NULL)
        return (struct fore_block_past){0};

    return (struct fore_block_past){
        heat_at(history, place), mark_at(place)->reads,
        history->policy.kind == FORE_POLICY_LEARNED &&
            fore_reuse_is_expected(&history->model, mark_at(place)->kind, age_at(history, place))};
}

void fore_history_warm(const struct fore_history *history, struct fore_digest key)
{
    const struct fore_history_bucket *bucket = bucket_of(history, tag_of(key));

    __builtin_prefetch(bucket->marks);
    __builtin_prefetch(&bucket->marks[FORE_HISTORY_WAYS / 2]);
    __builtin_prefetch(bucket->ticks);
}

bool fore_history_worth(const struct fore_history *history, struct fore_digest key, double *worth)
{
    struct place place = find(history, tag_of(key));

    if (place.bucket == NULL)
        return false;

    const struct fore_history_mark *mark = mark_at(place);
    uint32_t age = age_at(history, place);
    bool is_frequent = mark->reads >= history->policy.threshold;

    switch (history->policy.kind) {
    case FORE_POLICY_LEARNED:
        *worth = fore_reuse_worth(&history->model, mark->kind, age);
        break;
    case FORE_POLICY_HEAT:
        *worth = place.bucket->levels[place.way];
        break;
    case FORE_POLICY_FREQUENCY:
        *worth = (is_frequent ? (double)UINT32_MAX : 0) - age;
        break;
    default:
        *worth = -(double)age;
    }
    return true;
}
