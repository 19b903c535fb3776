"""Placing the nodes of a small graph so that their labels do not collide."""

import numpy as np

# The room that one node and its label take, in pixels.
CELL = np.array([156.0, 78.0])
_ROUNDS = 200


def lay_out(n_nodes: int, edges: np.ndarray, width: float) -> np.ndarray:
    """Each node's x and y in pixels. Connected parts are set in rows of about ``width``, as words are in lines."""
    steps = _steps_between(n_nodes, edges)
    first_of_part = np.isfinite(steps).argmax(axis=1)
    parts = [np.flatnonzero(first_of_part == first) for first in np.unique(first_of_part)]
    shapes = [_place(steps[np.ix_(part, part)], width) for part in parts]
    places, (left, top, bottom) = np.empty((n_nodes, 2)), (0.0, 0.0, 0.0)
    for index in np.argsort([-shape[:, 1].max() for shape in shapes], kind="stable"):
        size = shapes[index].max(axis=0) + CELL
        if left and left + size[0] > width:
            left, top = 0.0, bottom
        places[parts[index]] = shapes[index] + CELL / 2 + (left, top)
        left, bottom = left + size[0], max(bottom, top + size[1])
    return places


def _steps_between(n_nodes: int, edges: np.ndarray) -> np.ndarray:
    steps = np.full((n_nodes, n_nodes), np.inf)
    steps[edges[:, 0], edges[:, 1]] = steps[edges[:, 1], edges[:, 0]] = 1
    np.fill_diagonal(steps, 0)
    for via in range(n_nodes):
        np.minimum(steps, steps[:, via, None] + steps[via], out=steps)
    return steps


def _place(steps: np.ndarray, width: float) -> np.ndarray:
    """One connected part, by stress majorisation (Gansner, Koren and North 2004), lying flat if there is room."""
    n_nodes = len(steps)
    if n_nodes <= 2:
        return np.array([[0, 0], [CELL[0], 0]])[:n_nodes]
    centring = np.eye(n_nodes) - 1 / n_nodes
    spread, axes = np.linalg.eigh(-centring @ steps**2 @ centring / 2)
    # Classical scaling gives the start. It puts alike nodes on one spot, so they are shaken apart.
    points = axes[:, :-3:-1] * np.sqrt(np.abs(spread[:-3:-1])) + np.random.default_rng(0).normal(0, 0.05, (n_nodes, 2))
    weights = np.divide(1, steps**2, out=np.zeros_like(steps), where=steps > 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    for _ in range(_ROUNDS):
        apart = points[:, None] - points
        pull = weights * steps / np.maximum(np.linalg.norm(apart, axis=2), 1e-9)
        points = inverse @ (pull[:, :, None] * apart).sum(axis=1)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    gaps = np.abs(points[:, None] - points).max(axis=2)[np.triu_indices(n_nodes, 1)]
    points = (points - points.min(axis=0)) * 0.85 / np.clip(gaps.min(), 0.6, 0.85)
    return points * CELL if (points[:, 0].max() + 1) * CELL[0] <= width else points[:, ::-1] * CELL
