"""Boosted trees: scikit-learn grows them, and from then on they are plain arrays."""

import os
from typing import Any, NamedTuple

import numpy as np

from goeswith.core.jit import kernel
from goeswith.core.sparse import offsets_of
from goeswith.core.threads import thread_count

_BLOCK = 512
_FIRST_PROCESS = os.getpid()


class Examples(NamedTuple):
    """``features`` is float32, features by examples, and ``labels`` is true for a positive example."""

    features: np.ndarray
    labels: np.ndarray

    def take(self, kept: np.ndarray) -> "Examples":
        return Examples(np.compress(kept, self.features, axis=1), self.labels[kept])


class Forest(NamedTuple):
    """The nodes of tree ``t`` lie from ``offsets[t]`` up to ``offsets[t + 1]``, each before its children.

    An example goes to a node's ``left`` if its feature is at most the threshold, and else to its ``right``. Both count
    from the tree's root, and are 0 in a leaf. The log-odds are ``bias`` plus the ``values`` of the leaves reached.
    """

    offsets: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    left: np.ndarray
    right: np.ndarray
    values: np.ndarray
    bias: float

    @classmethod
    def grow(cls, train: Examples, check: Examples, trees: int, seed: int) -> "Forest":
        """Add up to ``trees`` trees, and keep as many as give the least log loss on ``check``."""
        from sklearn.ensemble import HistGradientBoostingClassifier
        from threadpoolctl import threadpool_limits

        n_examples, positives = len(train.labels), int(train.labels.sum())
        if positives in (0, n_examples) or not len(check.labels):
            whole, real = np.empty(0, np.int32), np.empty(0, np.float32)
            bias = float(np.log((positives + 0.5) / (n_examples - positives + 0.5)))
            return cls(np.zeros(1, np.int64), whole, real, whole, whole, real, bias)
        booster = HistGradientBoostingClassifier(
            learning_rate=0.08,
            max_iter=trees,
            max_leaf_nodes=24,
            max_depth=6,
            min_samples_leaf=int(np.clip(n_examples // 40, 1, 50)),
            l2_regularization=min(10.0, n_examples / 100),
            max_features=0.3,
            max_bins=127,
            early_stopping=True,
            random_state=seed,
        )
        # OpenMP's threads do not survive a fork, and a child that asks for them hangs.
        with threadpool_limits(thread_count() if os.getpid() == _FIRST_PROCESS else 1, user_api="openmp"):
            booster.fit(train.features.T, train.labels, X_val=check.features.T, y_val=check.labels)
        forest = cls.of(booster)
        return forest._replace(offsets=forest.offsets[: booster.validation_score_.argmax() + 1].copy())

    @classmethod
    def of(cls, booster: Any) -> "Forest":
        """Copy a fitted two-class ``HistGradientBoostingClassifier``, which has no public view of its trees."""
        trees = [tree.nodes for (tree,) in booster._predictors]
        nodes = np.concatenate(trees)
        # Rounded down, a threshold divides the float32 numbers exactly as it did before.
        thresholds = nodes["num_threshold"].astype(np.float32)
        thresholds = np.where(thresholds > nodes["num_threshold"], np.nextafter(thresholds, -np.inf), thresholds)
        return cls(
            offsets_of(np.array([len(tree) for tree in trees])),
            nodes["feature_idx"].astype(np.int32),
            thresholds,
            nodes["left"].astype(np.int32),
            nodes["right"].astype(np.int32),
            nodes["value"].astype(np.float32),
            float(booster._baseline_prediction.item()),
        )

    def chances(self, features: np.ndarray) -> np.ndarray:
        """The probability that each column of ``features`` is a positive example."""
        log_odds = np.full(features.shape[1], self.bias)
        _add_trees(self, np.ascontiguousarray(features), np.empty(_BLOCK, np.int32), log_odds)
        return 1 / (1 + np.exp(-log_odds))


@kernel
def _add_trees(forest: Forest, features: np.ndarray, at: np.ndarray, log_odds: np.ndarray) -> None:
    """Take a block of examples through each tree together. ``at`` holds the node that each has reached.

    Testing every example at every node is more work than following paths, but it has no branch and vectorises.
    """
    for start in range(0, len(log_odds), _BLOCK):
        size = min(_BLOCK, len(log_odds) - start)
        for tree in range(len(forest.offsets) - 1):
            root = forest.offsets[tree]
            at[:] = 0
            for node in range(root, forest.offsets[tree + 1]):
                here, left, right = np.int32(node - root), forest.left[node], forest.right[node]
                if left:
                    values, threshold = features[forest.features[node], start:], forest.thresholds[node]
                    for example in range(np.uint64(size)):
                        child, reached = left if values[example] <= threshold else right, at[example]
                        # A child comes after its parent, so the maximum moves just the examples that are here.
                        at[example] = max(reached, child if reached == here else np.int32(0))
            for example in range(np.uint64(size)):
                log_odds[np.uint64(start) + example] += forest.values[np.uint64(root + at[example])]
