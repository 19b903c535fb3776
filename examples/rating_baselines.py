"""Judge rating models against their baselines, then serve a new user from three ratings.

python examples/rating_baselines.py                # on the built-in sample
python examples/rating_baselines.py ratings.csv    # on your own file, or a MovieLens folder
"""

import sys

import polars as pl

import goeswith as gw

ratings = gw.read(sys.argv[1:]) if sys.argv[1:] else gw.datasets.films()
train, test = gw.split(ratings, by="stratified")

# RandomRating and Biases are always shown beside the models.
results = gw.evaluate([gw.RatingKNN(), gw.RatingRBM(), gw.BayesianMF()], train, test)
print(results.filter(metric="rmse").sort("value"))

model = gw.BayesianMF().fit(ratings)
names = pl.DataFrame({"item": model.items.labels, "name": model.item_names()})
liked = ratings.rows.group_by("item").len().sort("len", "item", descending=True)["item"][:3]
print("For someone who loves", ", ".join(names.filter(pl.col("item").is_in(liked.implode()))["name"]))
suggested = model.complete(dict.fromkeys(liked, model.scale.high), k=5)
print(suggested.join(names, on="item", maintain_order="left").select("name", "score"))
