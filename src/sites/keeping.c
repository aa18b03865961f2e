/* A copy that was dropped must not be wanted again, so each rule only ever gets stricter for a
 * given checkpoint as time passes and newer ones come. */

#include "sites/keeping.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

/* The gaps that an interval is learned from. */
#define GAPS_MAX 4

static bool is_fresh(uint64_t since_ns, uint64_t ttl_ns, uint64_t now_ns)
{
    return now_ns - fore_min(since_ns, now_ns) < ttl_ns;
}

static int compare_sequences(const void *left, const void *right)
{
    return fore_compare(((const struct fore_candidate *)left)->sequence,
                        ((const struct fore_candidate *)right)->sequence);
}

static int compare_touches(const void *left, const void *right)
{
    int order = fore_compare(((const struct fore_candidate *)left)->touched_ns,
                             ((const struct fore_candidate *)right)->touched_ns);

    return order != 0 ? order : compare_sequences(left, right);
}

static void keep_scheduled(struct fore_candidate *candidates, size_t count,
                           struct fore_keeping keeping, uint64_t now_ns)
{
    uint64_t newer = 0;
    uint64_t newer_whole = 0;

    for (size_t i = count; i-- > 0;) {
        struct fore_candidate *candidate = &candidates[i];

        if (!candidate->is_scheduled || !(candidate->is_whole || candidate->can_be_copied))
            continue;

        /* Without the foremost, a link that is slower than the saves would finish none. */
        bool awaits_successors = candidate->is_whole || candidate->is_foremost;
        uint64_t rivals = awaits_successors && !keeping.is_crowded ? newer_whole : newer;
        uint64_t since_ns = fore_max(candidate->committed_ns, candidate->touched_ns);

        candidate->is_kept |= rivals < keeping.keep && is_fresh(since_ns, keeping.ttl_ns, now_ns);
        newer++;
        newer_whole += candidate->is_whole;
    }
}

/* These are sorted by their last touch. */
static void keep_others(struct fore_candidate *candidates, size_t count,
                        struct fore_keeping keeping, uint64_t now_ns)
{
    uint64_t later = 0;

    for (size_t i = count; i-- > 0;) {
        struct fore_candidate *candidate = &candidates[i];
        bool is_other =
            candidate->is_requested || (!candidate->is_scheduled && candidate->touched_ns != 0);

        if (!is_other || !(candidate->is_whole || candidate->can_be_copied))
            continue;

        candidate->is_kept |=
            later++ < keeping.keep && is_fresh(candidate->touched_ns, keeping.ttl_ns, now_ns);
    }
}

void fore_keeping_decide(struct fore_candidate *candidates, size_t count,
                         struct fore_keeping keeping, uint64_t now_ns)
{
    if (count == 0)
        return;

    for (size_t i = 0; i < count; i++)
        candidates[i].is_kept =
            candidates[i].is_awaited && (candidates[i].is_whole || candidates[i].can_be_copied);

    qsort(candidates, count, sizeof *candidates, compare_touches);
    keep_others(candidates, count, keeping, now_ns);

    qsort(candidates, count, sizeof *candidates, compare_sequences);
    keep_scheduled(candidates, count, keeping, now_ns);
}

bool fore_reads_add(struct fore_reads *reads, uint64_t step)
{
    size_t place = 0;

    while (place < reads->count && reads->steps[place] < step)
        place++;

    if ((place < reads->count && reads->steps[place] == step) ||
        (place == 0 && reads->count == FORE_READS_KEPT))
        return false;

    if (reads->count == FORE_READS_KEPT) {
        memmove(reads->steps, reads->steps + 1, --reads->count * sizeof step);
        place--;
    }

    memmove(reads->steps + place + 1, reads->steps + place, (reads->count++ - place) * sizeof step);
    reads->steps[place] = step;
    return true;
}

/* A gap that has come twice lately, and that the last one is a multiple of: an evaluator that skips
 * a step keeps its interval, and one that reads an odd step finds it again. */
uint64_t fore_reads_interval(const struct fore_reads *reads)
{
    uint64_t gaps[GAPS_MAX];
    size_t count = 0;

    for (size_t i = reads->count; i > 1 && count < GAPS_MAX; i--)
        gaps[count++] = reads->steps[i - 1] - reads->steps[i - 2];

    for (size_t i = 0; i < count; i++) {
        for (size_t earlier = i + 1; earlier < count; earlier++) {
            if (gaps[earlier] == gaps[i] && gaps[0] % gaps[i] == 0)
                return gaps[i];
        }
    }
    return 0;
}
