/* Walks a forest's trees. Children come after their parent, so every walk ends. */

#include "model/forest.h"

#include <stdlib.h>

void fore_forest_fini(struct fore_forest *forest)
{
    free(forest->roots);
    free(forest->nodes);
    *forest = (struct fore_forest){0};
}

double fore_forest_answer(const struct fore_forest *forest, const float *features,
                          const float *shifts)
{
    double sum = 0;

    for (size_t tree = 0; tree < forest->tree_count; tree++) {
        const struct fore_forest_node *node = &forest->nodes[forest->roots[tree]];

        while (node->left != 0) {
            float threshold = node->value + (shifts != NULL ? shifts[node->feature] : 0);

            node = &forest->nodes[features[node->feature] <= threshold ? node->left : node->right];
        }
        sum += (double)node->value;
    }
    return sum / (double)forest->tree_count;
}
