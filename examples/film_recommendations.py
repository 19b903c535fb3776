"""Recommend films with a restricted Boltzmann machine, and check it on ratings that it never saw.

python examples/film_recommendations.py           # a built-in sample of invented films
python examples/film_recommendations.py ml-100k/  # a MovieLens folder
"""

import sys

import polars as pl

import goeswith as gw

films = gw.datasets.movielens(sys.argv[1]) if len(sys.argv) > 1 else gw.datasets.films()
train, test = gw.split(films, by="per_user", test=0.2)
model = gw.RBM(visible="rating").fit(train)
title = dict(zip(model.items.labels, model.item_names(), strict=True))

print("NDCG@10 on the held-out ratings")
for name, value, low, high in gw.evaluate([model], train, test).filter(metric="ndcg").drop("metric").rows():
    print(f"  {value:.3f} ({low:.3f} to {high:.3f})  {name}")

user = model.users.labels[0]
print(f"\nFilms for user {user}")
for item, score in model.recommend(user, k=5).select("item", "score").rows():
    reasons = model.explain(item, user=user)["because"].drop_nulls()[:2]
    print(f"  {score:.2f}  {title[item]}, because of {' and '.join(title[reason] for reason in reasons)}")

print("\nThe films that three hidden units stand for")
units = model.hidden_units(k=4).group_by("unit", maintain_order=True).agg(pl.col("name").str.join("; "))
for unit, names in units.head(3).rows():
    print(f"  {unit:>3}  {names}")

model.plot().save("rbm_training.png")
print("\nThe training curves are in rbm_training.png")
