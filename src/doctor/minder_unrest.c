/* A machine's movement over a span counts only as far as it exceeds its peers' then, its own at
 * other times, and that of its typical metric, since a busy spell shakes them all. */

#include "doctor/minder_unrest.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "model/robust.h"

#define BLOCKS_PER_CONTINUITY 4

/* What is shorter than the continuity cannot fill so many. */
#define RESTLESS_BLOCKS_MIN (BLOCKS_PER_CONTINUITY + 1)

/* One step counts as at most this many ordinary ones, so that spikes prove little. */
#define STEP_MAX 5.0

/* No ordinary step is taken to be smaller than the least difference over this. */
#define LEAST_STEPS 6.0

/* Below a half, since real movement comes in spells. */
#define READINGS_POWER 0.4

/* This share of the peers' own worst spans is put down to the metric's nature. */
#define PEERS_SHARE 0.7

/* Two peers say too little of that. */
#define MACHINES_MIN 4

#define METRICS_POOLED 3
#define STRENGTH_MIN 10.0

static const size_t span_lengths[] = {5, 7, 11, 16};

struct span {
    size_t first;
    size_t length;
};

struct record {
    double sum; /* of the machine's blocks */
    double count;
    double allowance; /* for what its peers' worst spans show */
};

struct layer {
    struct fore_charge charge;
    bool is_same_metric; /* as the layer before */
    double ordinary_step;
    double readings_per_block;
    float *blocks; /* machine by machine: ordinary steps beyond the peers', or NaN */
    struct record *records;
};

struct witness {
    const struct layer *layer;
    double evidence;
};

struct verdict {
    struct span span;
    double strength;
    struct witness witnesses[METRICS_POOLED];
};

void fore_unrest_init(struct fore_unrest *unrest, const struct fore_fleet *fleet,
                      double continuity_seconds)
{
    *unrest = (struct fore_unrest){
        .start_seconds = fleet->start_seconds,
        .block_seconds = continuity_seconds / BLOCKS_PER_CONTINUITY,
        .machine_count = fleet->machine_count,
    };

    if (continuity_seconds > 0)
        unrest->block_count =
            (size_t)fmin(fmax(ceil(fleet->seconds / unrest->block_seconds), 0), UINT32_MAX);
}

void fore_unrest_fini(struct fore_unrest *unrest)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(unrest->layers, struct layer); i++) {
        free(FORE_ITEMS(unrest->layers, struct layer)[i].blocks);
        free(FORE_ITEMS(unrest->layers, struct layer)[i].records);
    }

    fore_buffer_fini(&unrest->layers);
}

/* NaN unless most of the span is known, and as much again outside it as the shortest span. */
static double excess_over(const struct fore_unrest *unrest, const struct layer *layer,
                          size_t machine, struct span span)
{
    const float *blocks = &layer->blocks[machine * unrest->block_count + span.first];
    const struct record *record = &layer->records[machine];
    double sum = 0;
    double count = 0;

    for (size_t i = 0; i < span.length; i++) {
        sum += isnan(blocks[i]) ? 0 : blocks[i];
        count += !isnan(blocks[i]);
    }

    if (2 * count <= (double)span.length || record->count - count < RESTLESS_BLOCKS_MIN)
        return NAN;

    return sum / count - fmax((record->sum - sum) / (record->count - count), 0);
}

static double weight_of(const struct layer *layer, size_t length)
{
    return pow((double)length * layer->readings_per_block, READINGS_POWER);
}

static double worst_span(const struct fore_unrest *unrest, const struct layer *layer,
                         size_t machine)
{
    double worst = 0;

    for (size_t i = 0; i < FORE_COUNT_OF(span_lengths); i++) {
        double weight = weight_of(layer, span_lengths[i]);

        for (struct span span = {0, span_lengths[i]};
             span.first + span.length <= unrest->block_count; span.first++)
            worst = fmax(worst, weight * excess_over(unrest, layer, machine, span));
    }
    return worst;
}

/* `counts` has room for each block. */
static void fill_blocks(const struct fore_unrest *unrest, const struct fore_distances *distances,
                        size_t row, double ordinary_step, float *blocks, double *counts)
{
    const struct fore_panel *panel = distances->panel;
    const double *residuals = &distances->residuals[row * panel->cell_count];

    memset(counts, 0, unrest->block_count * sizeof *counts);

    for (size_t cell = 1; cell < panel->cell_count; cell++) {
        double step = fabs(residuals[cell] - residuals[cell - 1]) / ordinary_step;
        double place =
            (fore_panel_seconds(panel, cell) - unrest->start_seconds) / unrest->block_seconds;

        if (isnan(step) || !(place >= 0 && place < (double)unrest->block_count))
            continue;

        size_t block = (size_t)place;
        double mean = counts[block]++ == 0 ? 0 : blocks[block];

        blocks[block] = (float)(mean + (fmin(step, STEP_MAX) - mean) / counts[block]);
    }
}

static void subtract_peers(const struct fore_unrest *unrest, const struct layer *layer,
                           size_t block)
{
    double sum = 0;
    double count = 0;

    for (size_t machine = 0; machine < unrest->machine_count; machine++) {
        float value = layer->blocks[machine * unrest->block_count + block];

        sum += isnan(value) ? 0 : value;
        count += !isnan(value);
    }

    for (size_t machine = 0; machine < unrest->machine_count; machine++) {
        float *value = &layer->blocks[machine * unrest->block_count + block];

        *value = count >= FORE_PEERS_MIN ? (float)(*value - (sum - *value) / (count - 1)) : NAN;
        layer->records[machine].sum += isnan(*value) ? 0 : *value;
        layer->records[machine].count += !isnan(*value);
    }
}

static void find_allowances(const struct fore_unrest *unrest, const struct layer *layer,
                            size_t peer_count)
{
    struct record *records = layer->records;
    double total = 0;

    for (size_t machine = 0; machine < unrest->machine_count; machine++) {
        records[machine].allowance = pow(worst_span(unrest, layer, machine), 2);
        total += records[machine].allowance;
    }

    for (size_t machine = 0; machine < unrest->machine_count; machine++)
        records[machine].allowance =
            PEERS_SHARE * sqrt(fmax(total - records[machine].allowance, 0) / (double)peer_count);
}

static bool has_metric(const struct fore_unrest *unrest, const char *metric)
{
    const struct layer *layers = FORE_ITEMS(unrest->layers, struct layer);
    size_t count = FORE_ITEM_COUNT(unrest->layers, struct layer);

    return count > 0 && strcmp(layers[count - 1].charge.comparison->metric, metric) == 0;
}

bool fore_unrest_add(struct fore_unrest *unrest, const struct fore_distances *distances,
                     struct fore_charge charge)
{
    const struct fore_panel *panel = distances->panel;
    size_t size = unrest->machine_count * unrest->block_count;

    if (panel->row_count < MACHINES_MIN || unrest->block_count / 2 < RESTLESS_BLOCKS_MIN)
        return true;

    /* Most blocks would be empty, and the input's size would not bound them. */
    if (size > 2 * panel->row_count * panel->cell_count)
        return true;

    double *counts = calloc(unrest->block_count, sizeof *counts);
    struct layer layer = {
        .charge = charge,
        .is_same_metric = has_metric(unrest, charge.comparison->metric),
        .ordinary_step = fmax(distances->mean_step, distances->least / LEAST_STEPS),
        .readings_per_block = unrest->block_seconds / panel->step_seconds,
        .blocks = calloc(size, sizeof *layer.blocks),
        .records = calloc(unrest->machine_count, sizeof *layer.records),
    };

    if (counts != NULL && layer.blocks != NULL && layer.records != NULL)
        fore_buffer_append(&unrest->layers, &layer, sizeof layer);

    if (counts == NULL || layer.blocks == NULL || layer.records == NULL || unrest->layers.failed) {
        free(counts);
        free(layer.blocks);
        free(layer.records);
        return false;
    }

    for (size_t i = 0; i < size; i++)
        layer.blocks[i] = NAN;

    for (size_t row = 0; row < panel->row_count; row++) {
        if (fore_panel_is_read_alike(panel, row))
            fill_blocks(unrest, distances, row, layer.ordinary_step,
                        &layer.blocks[panel->rows[row].machine * unrest->block_count], counts);
    }

    for (size_t block = 0; block < unrest->block_count; block++)
        subtract_peers(unrest, &layer, block);

    find_allowances(unrest, &layer, panel->row_count - 1);
    free(counts);
    return true;
}

static void rank_witness(struct witness witnesses[METRICS_POOLED], struct witness witness)
{
    for (size_t i = 0; i < METRICS_POOLED; i++) {
        if (witness.evidence > witnesses[i].evidence) {
            struct witness displaced = witnesses[i];

            witnesses[i] = witness;
            witness = displaced;
        }
    }
}

/* A metric's parts move together, so only the most restless one speaks for it. `weights` and
 * `scratch` have a place for each layer. */
static struct verdict weigh_span(const struct fore_unrest *unrest, size_t machine, struct span span,
                                 const double *weights, double *scratch)
{
    const struct layer *layers = FORE_ITEMS(unrest->layers, struct layer);
    size_t layer_count = FORE_ITEM_COUNT(unrest->layers, struct layer);
    struct verdict verdict = {.span = span};
    struct witness best = {NULL, NAN};
    size_t metric_count = 0;

    for (size_t i = 0; i < layer_count; i++) {
        double evidence = weights[i] * excess_over(unrest, &layers[i], machine, span) -
                          layers[i].records[machine].allowance;

        if (evidence > best.evidence || isnan(best.evidence))
            best = (struct witness){&layers[i], evidence};

        if (i + 1 == layer_count || !layers[i + 1].is_same_metric) {
            rank_witness(verdict.witnesses, best);
            scratch[metric_count++] = best.evidence;
            best.evidence = NAN;
        }
    }

    if (verdict.witnesses[0].evidence * sqrt(METRICS_POOLED) < STRENGTH_MIN)
        return verdict;

    double typical = fmax(fore_median(scratch, metric_count), 0);

    for (size_t i = 0; i < METRICS_POOLED; i++) {
        verdict.witnesses[i].evidence = fmax(verdict.witnesses[i].evidence - typical, 0);
        verdict.strength = hypot(verdict.strength, verdict.witnesses[i].evidence / STRENGTH_MIN);
    }
    return verdict;
}

/* The span is narrowed to the blocks in which the layer is restless, which must be enough. */
static struct fore_episode episode_of(const struct fore_unrest *unrest, const struct layer *layer,
                                      size_t machine, const struct verdict *verdict)
{
    const float *blocks = &layer->blocks[machine * unrest->block_count];
    struct span span = verdict->span;
    double excess = excess_over(unrest, layer, machine, span);
    size_t restless = 0;
    size_t first = 0;
    size_t end = 0;

    for (size_t block = span.first; block < span.first + span.length; block++) {
        if (blocks[block] > excess / 2) {
            first = restless++ == 0 ? block : first;
            end = block + 1;
        }
    }

    if (restless < RESTLESS_BLOCKS_MIN)
        return (struct fore_episode){0};

    return (struct fore_episode){
        .departure = FORE_DEPARTURE_UNSTEADY,
        .start_seconds = unrest->start_seconds + (double)first * unrest->block_seconds,
        .seconds = (double)(end - first) * unrest->block_seconds,
        .is_going_on = end + 1 >= unrest->block_count,
        .strength = verdict->strength,
    };
}

static struct verdict find_verdict(const struct fore_unrest *unrest, size_t machine, bool is_live,
                                   double *weights, double *scratch)
{
    struct verdict best = {0};

    for (size_t i = 0; i < FORE_COUNT_OF(span_lengths); i++) {
        for (size_t j = 0; j < FORE_ITEM_COUNT(unrest->layers, struct layer); j++)
            weights[j] = weight_of(&FORE_ITEMS(unrest->layers, struct layer)[j], span_lengths[i]);

        for (struct span span = {0, span_lengths[i]};
             span.first + span.length <= unrest->block_count; span.first++) {
            struct verdict verdict = weigh_span(unrest, machine, span, weights, scratch);

            if (verdict.witnesses[0].layer == NULL || verdict.strength <= best.strength)
                continue;

            struct fore_episode episode =
                episode_of(unrest, verdict.witnesses[0].layer, machine, &verdict);

            if (episode.departure != FORE_DEPARTURE_NONE && (episode.is_going_on || !is_live))
                best = verdict;
        }
    }
    return best;
}

void fore_unrest_charge(const struct fore_unrest *unrest, size_t machine, bool is_live,
                        double caution, struct fore_buffer *charges)
{
    size_t layer_count = FORE_ITEM_COUNT(unrest->layers, struct layer);

    if (layer_count == 0)
        return;

    double *room = calloc(2 * layer_count, sizeof *room);

    if (room == NULL) {
        charges->failed = true;
        return;
    }

    struct verdict verdict = find_verdict(unrest, machine, is_live, room, &room[layer_count]);

    for (size_t i = 0; i < METRICS_POOLED && verdict.strength >= caution; i++) {
        const struct witness *witness = &verdict.witnesses[i];

        if (witness->layer == NULL || 2 * witness->evidence < verdict.witnesses[0].evidence)
            break;

        struct fore_charge charge = witness->layer->charge;

        charge.machine = machine;
        charge.episode = episode_of(unrest, witness->layer, machine, &verdict);

        if (charge.episode.departure != FORE_DEPARTURE_NONE)
            fore_buffer_append(charges, &charge, sizeof charge);
    }

    free(room);
}
