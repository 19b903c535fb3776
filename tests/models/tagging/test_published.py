import numpy as np
import polars as pl
import pytest

import goeswith as gw


def published(folder, directed):
    tags, held = gw.read(folder / "tags.csv"), pl.col("basket").is_in((folder / "test_docs.txt").read_text().split())
    return tags.where(~held), tags.where(held), gw.read_links(folder / "links.csv", directed)


def test_the_relative_frequency_curve(real_data):
    train, test, links = published(real_data / "mesh", True)
    scores = gw.NeighborTagger().fit(train, links).scores(test)
    covered = test.where(pl.col("basket").is_in(scores["doc"].implode()))
    sweep = gw.threshold_sweep(scores, covered, np.arange(200) / 200)
    assert covered.n_baskets == 518
    assert (round(sweep.best_f1, 3), sweep.best_threshold, round(sweep.pr_auc, 3)) == (0.414, 0.025, 0.253)


@pytest.mark.parametrize(
    ("name", "titles", "least"), [("mesh", False, 0.45), ("mesh", True, 0.51), ("blogcatalog", False, 0.42)]
)
def test_quality(real_data, name, titles, least):
    train, test, links = published(real_data / name, name == "mesh")
    tagger = gw.LinkTagger().fit(train, links, real_data / name / "docs.csv" if titles else None)
    assert gw.threshold_sweep(tagger.scores(test), test, [tagger.threshold]).best_f1 >= least
