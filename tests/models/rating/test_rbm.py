import numpy as np
import pytest
from scipy.special import expit, softmax

import goeswith as gw
from goeswith.core.sparse import Sparse
from goeswith.models.rating.machine import Machine

VALUES, PRIOR = np.array([-1, 0, 1.5], np.float32), np.array([0.1, 0.5, -0.2], np.float32)
COLUMN_LEANS, ROW_LEANS = np.array([0.3, -0.2, 0.1, 0], np.float32), np.array([0.4], np.float32)
RATED, LEVELS = np.array([0, 1, 3]), np.array([2, 0, 1])
ROW = Sparse.from_entries(np.zeros(3), RATED, LEVELS, (1, 4))


def hidden_given(machine, visible):
    return (
        np.append(expit(machine.hidden_biases + np.einsum("cl,clh->h", visible, machine.weights[RATED]))[:-1], 1) - 0.5
    )


def visible_given(machine, hidden):
    return softmax(PRIOR + np.outer(ROW_LEANS + COLUMN_LEANS, VALUES) + machine.weights @ hidden, axis=1)


@pytest.fixture
def machine():
    machine = Machine.start(5, VALUES, PRIOR, COLUMN_LEANS, np.random.default_rng(0))
    machine.weights[:] *= 25
    return machine


def test_a_prediction_is_the_mean_of_the_softmax(machine):
    hidden = machine.hidden(ROW)
    assert hidden[0] == pytest.approx(hidden_given(machine, np.eye(3)[LEVELS]), abs=1e-5)
    means = machine.expected(hidden, ROW_LEANS, np.zeros(4, np.int32), np.arange(4, dtype=np.int32))
    assert means == pytest.approx(visible_given(machine, hidden[0]) @ VALUES, abs=1e-5)


@pytest.mark.filterwarnings("ignore:.*divide")  # the unrated column has no ratings to share its penalty
def test_a_step_is_contrastive_divergence_and_leaves_unrated_columns_alone(machine):
    before, data = machine.weights.copy(), np.eye(3)[LEVELS]
    seen, candidates = hidden_given(machine, data), []
    for drawn in np.ndindex(*[2] * 5):
        rebuilt = visible_given(machine, np.append(drawn, 1) - 0.5)[RATED]
        candidates.append(data[:, :, None] * seen - rebuilt[:, :, None] * hidden_given(machine, rebuilt))
    list(machine.training(ROW, ROW_LEANS, epochs=1, regularization=0, random=np.random.default_rng(0)))
    step = machine.weights - before
    assert not step[2].any()
    direction = step[RATED] / np.linalg.norm(step)
    assert any(np.allclose(direction, each / np.linalg.norm(each), atol=1e-4) for each in candidates)


def test_both_sides_are_the_mean_of_each():
    films = gw.datasets.films(users=80)
    user, item, both = (
        gw.RatingRBM(hidden=8, epochs=5, side=side).fit(films).predict(films)["prediction"].to_numpy()
        for side in ("user", "item", "both")
    )
    assert np.abs(user - item).max() > 0.05
    assert both == pytest.approx((user + item) / 2)
