"""One small saved file of each model, with the answers that it gave.

Users hold files like these, so every later version must open them. Write a file only for a new model or a new format:

    python tests/models/test_format_1.py [NAME ...]
"""

import json
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import goeswith as gw
from goeswith.models.file import FORMAT

FOLDER = Path(__file__).with_name("format_1")
RANKERS = {
    "Popular": {},
    "BuyAgain": {},
    "ItemKNN": {},
    "RP3beta": {},
    "EASE": {},
    "ALS": {"factors": 4},
    "RBM": {"hidden": 4},
    "RuleRecommender": {},
    "Auto": {},
}
RATERS = {"RandomRating": {}, "Biases": {}, "RatingKNN": {}, "RatingRBM": {}, "BayesianMF": {}, "AutoRating": {}}
TAGGERS = {"NeighborTagger": {}, "LinkTagger": {}}
MODELS = RANKERS | RATERS | TAGGERS


def answers(model):
    """What the model says, as columns by call. Lists are put in the order of their ids, so that near ties may swap."""
    if type(model).__name__ in TAGGERS:
        docs = model.docs.labels.head(5).to_list()
        frames = {"known": model.scores(docs[:1]), "new": model.scores(["new"], {"new": docs})}
        return {call: frame.sort("tag").to_dict(as_series=False) for call, frame in frames.items()}
    user, items, k = model.users.labels[0], model.items.labels.head(3).to_list(), len(model.items)
    lists = {
        "recommend": model.recommend(user, k, repeats=True),
        "complete": model.complete(items, k),
        "similar": model.similar(items[0], k),
    }
    frames = {call: frame.select("item", "score", "source").sort("item") for call, frame in lists.items()}
    frames["explain"] = model.explain(items[0], items=items[1:]).sort("because")
    if type(model).__name__ in RATERS:
        frames["predict"] = model.predict(pl.DataFrame({"user": [user, user, -1], "item": items}))
    return {call: frame.to_dict(as_series=False) for call, frame in frames.items()}


@pytest.mark.parametrize("name", MODELS)
def test_files_of_format_1_give_the_answers_that_they_gave_when_saved(name):
    recorded = json.loads((FOLDER / f"{name}.json").read_text())
    model = gw.load(FOLDER / f"{name}.gw")
    assert type(model).__name__ == name
    given = answers(model)
    assert given.keys() == recorded.keys()
    for call, columns in recorded.items():
        assert_frame_equal(pl.DataFrame(given[call]), pl.DataFrame(columns), rel_tol=1e-3, abs_tol=1e-5)


def fitted(name):
    model = getattr(gw, name)(**MODELS[name])
    if name in TAGGERS:
        corpus = gw.datasets.citations(documents=150)
        return model.fit(corpus.tags, corpus.links, corpus.texts)
    data = gw.datasets.films(users=30) if name in RATERS else gw.datasets.shop(baskets=200)
    commonest = data.rows["item"].value_counts().sort("count", "item").tail(16)["item"]
    return model.fit(data.where(pl.col("item").is_in(commonest.to_list())))


if __name__ == "__main__":
    assert FOLDER.name == f"format_{FORMAT}", "A new format needs a folder of its own."
    FOLDER.mkdir(exist_ok=True)
    for name in sys.argv[1:] or MODELS:
        model = fitted(name)
        model.save(FOLDER / f"{name}.gw")
        (FOLDER / f"{name}.json").write_text(json.dumps(answers(model)) + "\n")
