/* For each kind, the distribution of the time to the next read. A block's worth at an age is the
 * best ratio of hits to time in the cache, over all the ages at which it could be given up. */

#include "model/reuse.h"

#include <math.h>
#include <stddef.h>

#include "base/numbers.h"

#define STEPS_IN_DOUBLING 4
#define HEATS_IN_DOUBLING 1.5

/* A few kinds are fitted anew after so many reads, which spreads the work thinly. */
#define READS_FOR_EACH_FIT 32

/* Each kind starts as if it had had this many reads, half of which came back, and equally many in
 * each doubling of the age. */
#define PRIOR_READS 8.0
#define PRIOR_RETURN_SHARE 0.5

/* Returns are not believed to end abruptly: the blocks of a kind may only now be coming of age.
 * But at most a share of those that are still out is hoped for in this way. */
#define CARRIED_SHARE 0.7
#define HOPED_SHARE 0.5

static unsigned step_of(uint32_t age)
{
    if (age < STEPS_IN_DOUBLING)
        return age;

    unsigned shift = fore_bit_length(age) - fore_bit_length(STEPS_IN_DOUBLING);

    return shift * STEPS_IN_DOUBLING + (age >> shift);
}

static double width_of(unsigned step)
{
    return step < STEPS_IN_DOUBLING ? 1 : (double)(UINT32_C(1) << (step / STEPS_IN_DOUBLING - 1));
}

/* Fills in the returns to expect at each age, and gives the reads that none follows. */
static double estimate_returns(const struct fore_reuse_counts *counts, unsigned kind,
                               double returns[FORE_REUSE_AGES])
{
    double outstanding = counts->reads[kind];
    double carried[FORE_REUSE_AGES];
    double all_carried = 0;
    double smoothed = 0;

    for (unsigned step = 0; step < FORE_REUSE_AGES; step++) {
        smoothed = fmax(counts->returns[kind][step], CARRIED_SHARE * smoothed);
        carried[step] = smoothed - counts->returns[kind][step];
        all_carried += carried[step];
        outstanding -= counts->returns[kind][step];
    }

    /* Returns can outnumber the reads while those fade. */
    outstanding = fmax(outstanding, 0);

    double hoped = fmin(all_carried, HOPED_SHARE * outstanding);

    for (unsigned step = 0; step < FORE_REUSE_AGES; step++)
        returns[step] = counts->returns[kind][step] + carried[step] * hoped / fmax(all_carried, 1) +
                        PRIOR_READS * PRIOR_RETURN_SHARE / FORE_REUSE_AGES;

    return outstanding - hoped + PRIOR_READS * (1 - PRIOR_RETURN_SHARE);
}

static void fit_kind(struct fore_reuse *model, unsigned kind)
{
    double returns[FORE_REUSE_AGES];
    double stays[FORE_REUSE_AGES];
    double never = estimate_returns(&model->counts, kind, returns);
    double later = 0;

    model->overdue_from[kind] = 0;

    for (unsigned step = FORE_REUSE_AGES; step-- > 0;) {
        stays[step] = (never + later + returns[step] / 2) * width_of(step);
        later += returns[step];

        if (later > never && model->overdue_from[kind] == 0)
            model->overdue_from[kind] = (uint8_t)(step + 1);
    }

    /* Runs of ages are joined for as long as waiting for the later one pays. */
    struct {
        double hits;
        double time;
    } runs[FORE_REUSE_AGES];
    size_t run_count = 0;

    for (unsigned step = FORE_REUSE_AGES; step-- > 0;) {
        double hits = returns[step];
        double time = stays[step];

        while (run_count > 0 &&
               runs[run_count - 1].hits * time >= hits * runs[run_count - 1].time) {
            run_count--;
            hits += runs[run_count].hits;
            time += runs[run_count].time;
        }

        runs[run_count].hits = hits;
        runs[run_count++].time = time;
        model->worths[kind][step] = (float)(hits / time);
    }
}

void fore_reuse_fit(struct fore_reuse *model)
{
    for (unsigned kind = 0; kind < FORE_REUSE_KINDS; kind++)
        fit_kind(model, kind);
}

unsigned fore_reuse_kind(uint32_t gap, double heat)
{
    uint64_t gaps = fore_clamp(1 + fore_bit_length(gap) / 2, 1, FORE_REUSE_GAPS - 1);
    uint64_t heats =
        fore_min((uint64_t)(HEATS_IN_DOUBLING * log2(fmax(heat, 1))), FORE_REUSE_HEATS - 1);

    return (unsigned)(gaps * FORE_REUSE_HEATS + heats);
}

void fore_reuse_note_return(struct fore_reuse *model, unsigned kind, uint32_t age)
{
    model->counts.returns[kind][step_of(age)]++;

    if (model->lessons % READS_FOR_EACH_FIT == READS_FOR_EACH_FIT / 2)
        fit_kind(model, kind);
}

void fore_reuse_note_read(struct fore_reuse *model, unsigned kind, double memory)
{
    model->counts.reads[kind]++;

    if (++model->lessons % READS_FOR_EACH_FIT != 0)
        return;

    unsigned due = (unsigned)(model->lessons / READS_FOR_EACH_FIT % FORE_REUSE_KINDS);
    float kept = (float)exp2(-READS_FOR_EACH_FIT * FORE_REUSE_KINDS / memory);

    model->counts.reads[due] *= kept;
    for (unsigned step = 0; step < FORE_REUSE_AGES; step++)
        model->counts.returns[due][step] *= kept;

    fit_kind(model, due);
    fit_kind(model, kind);
}

float fore_reuse_worth(const struct fore_reuse *model, unsigned kind, uint32_t age)
{
    return model->worths[kind][step_of(age)];
}

bool fore_reuse_is_expected(const struct fore_reuse *model, unsigned kind, uint32_t age)
{
    return step_of(age) < model->overdue_from[kind];
}
