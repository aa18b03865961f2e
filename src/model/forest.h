/* A random forest that was fitted offline, and whose thresholds can follow a drifting feature. */

#ifndef FORE_MODEL_FOREST_H
#define FORE_MODEL_FOREST_H

#include "base/error.h"

#define FORE_FOREST_FEATURES_MAX 32

/* A fork sends features up to its threshold to `left`. Children come after their parent. */
struct fore_forest_node {
    float value; /* a leaf's probability, or a fork's threshold */
    uint32_t feature;
    uint32_t left; /* 0 in a leaf */
    uint32_t right;
};

struct fore_forest {
    size_t feature_count;
    float centres[FORE_FOREST_FEATURES_MAX]; /* medians of the normal examples */

    size_t tree_count;
    uint32_t *roots;
    size_t node_count;
    struct fore_forest_node *nodes;
};

void fore_forest_fini(struct fore_forest *forest);

/* The mean of the trees' probabilities, with each threshold moved by its feature's shift.
 * `shifts` may be NULL. A feature that is NaN lies above every threshold. */
double fore_forest_answer(const struct fore_forest *forest, const float *features,
                          const float *shifts);

#endif
