"""LensKit's part of `benchmarks.ratings`, which runs it in LensKit's own environment on the files in one folder."""

import json
import sys
from pathlib import Path

import pandas as pd
from lenskit import batch
from lenskit.data import ItemListCollection, from_interactions_df
from lenskit.knn import ItemKNNScorer
from lenskit.pipeline import predict_pipeline

from benchmarks.harness import best_time

folder = Path(sys.argv[1])
train, test = (pd.read_parquet(folder / f"{name}.parquet") for name in ("train", "test"))
data, asked = from_interactions_df(train), ItemListCollection.from_df(test, "user_id")


def fit_and_predict(rows):
    pipeline = predict_pipeline(ItemKNNScorer(max_nbrs=40))
    pipeline.train(rows)
    return batch.predict(pipeline, asked, n_jobs=1)  # worker processes take longer to start than the job does


fit_and_predict(from_interactions_df(train.head(1000)))
seconds, lists = best_time(lambda: fit_and_predict(data))
scores = test.merge(lists.to_df(), "left", on=["user_id", "item_id"])["score"]
(folder / "result.json").write_text(json.dumps([seconds, scores.tolist()]))
