"""Orders metrics by how near to its root a decision tree asks about them to tell a fault."""

from sklearn.tree import DecisionTreeClassifier  # type: ignore[import-untyped]

from forefeed.learning.windows import Examples

DEPTH_MAX = 12
LEAF_EXAMPLES_MIN = 3

# A fork must explain this much, or it is taken for chance.
IMPURITY_DECREASE_MIN = 0.005


def fit(examples: Examples, seed: int) -> list[str]:
    """Only the metrics that the tree asks about."""
    metrics = sorted({metric for scores in examples.scores.values() for metric in scores})
    features = [[scores.get(name, 0) for name in metrics] for scores in examples.scores.values()]
    labels = [period in examples.faulty for period in examples.scores]

    classifier = DecisionTreeClassifier(
        max_depth=DEPTH_MAX,
        min_samples_leaf=LEAF_EXAMPLES_MIN,
        min_impurity_decrease=IMPURITY_DECREASE_MIN,
        class_weight="balanced",
        random_state=seed,
    )
    tree = classifier.fit(features, labels).tree_
    depths = tree.compute_node_depths()

    forks = [node for node in range(tree.node_count) if tree.feature[node] >= 0]
    forks.sort(key=lambda node: (depths[node], -tree.weighted_n_node_samples[node]))

    return list(dict.fromkeys(metrics[tree.feature[node]] for node in forks))
