"""Default settings on MovieLens 100K. `python -m benchmarks.ratings --quality` has every model on every fold."""

import numpy as np
import polars as pl
import pytest

import goeswith as gw


@pytest.mark.parametrize(
    ("kind", "n_folds", "most"),
    [(gw.RatingKNN, 5, 0.915), (gw.RatingRBM, 5, 0.915), (gw.BayesianMF, 1, 0.897), (gw.AutoRating, 1, 0.89)],
)
def test_error_and_coverage(real_data, kind, n_folds, most):
    files = [real_data / "ml-100k" / f"u{fold + 1}.base" for fold in range(n_folds)]
    folds = [kind().fit(file).predict(gw.read(file.with_suffix(".test"))) for file in files]
    assert np.mean([((fold["prediction"] - fold["rating"]) ** 2).mean() ** 0.5 for fold in folds]) <= most
    if "low" in (predicted := pl.concat(folds)).columns:
        assert 0.87 <= predicted["rating"].is_between(predicted["low"], predicted["high"]).mean() <= 0.93
