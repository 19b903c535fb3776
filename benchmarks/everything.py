"""Every public call and command on small, usual and tenfold inputs of several shapes, with its peak memory.

The inputs come from ``--seed=N``, so that a run can use some that nobody tuned to. A call that takes over two seconds
on the usual input meets the tenfold one only with ``--full``. Name shapes or ``commands`` to run only those.
"""

import logging
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl

import goeswith as gw
from benchmarks.harness import FULL, QUICK, added_memory, best_time, print_table, whole_process

SEED = int(next((argument[7:] for argument in sys.argv if argument.startswith("--seed=")), 2027))
SIZES = {"small": 2_000} if QUICK else {"small": 2_000, "usual": 100_000, "tenfold": 1_000_000}
PATIENCE = 2


def orders(rows, per_basket, items, skew):
    """Order lines with text ids. An item's chance falls as its rank to the power of ``skew``, and every other line
    is for the item next to the line before, so that there is something to find."""
    random = np.random.default_rng(SEED)
    chances = np.arange(1.0, items + 1) ** -skew
    item = random.choice(items, rows, p=chances / chances.sum())
    item[1::2] = np.where(random.random(rows // 2) < 0.3, item[::2] ^ 1, item[1::2])
    basket = np.cumsum(random.random(rows) < 1 / per_basket)
    user = random.integers(max(basket[-1] // 4, 1), size=basket[-1] + 1)[basket]
    lines = pl.DataFrame({"basket": basket, "user": user, "item": item})
    return lines.select(
        *(pl.format(f"{role[0]}-{{}}", role).alias(role) for role in lines.columns),
        category=pl.format("kind {}", pl.col("item") // 2 % 5),
        time=pl.from_epoch(1_700_000_000 + 60 * pl.col("basket")),
    )


SHAPES = {
    "shop": lambda rows: gw.datasets.shop(rows // 5, SEED).rows,
    "long": lambda rows: orders(rows, 100, 2_000, 0.5),
    "catalogue": lambda rows: orders(rows, 6, rows // 5, 0.7),
    "skew": lambda rows: orders(rows, 8, 5_000, 1.3),
}


def basket_calls(frame, folder):
    data, path = gw.read(frame), folder / "orders.csv"
    frame.write_csv(path)
    train, test = gw.split(data, by="time")
    rules, pairs = gw.rules(train, top=10_000, max_size=4), gw.pairs(data, top=10_000)
    knn, item = gw.ItemKNN().fit(train), rules["consequent"][0][0]
    knn.save(folder / "model.gw")
    segments = gw.read(frame.with_columns(day=pl.col("time").dt.weekday()), segment="day")
    least = int(gw.itemsets(data, top=10_000)["count"].min()) + 1
    calls = {
        "read CSV": lambda: gw.read(path),
        "read a frame": lambda: gw.read(frame),
        "where": lambda: data.where(pl.col("item") != item),
        "by_category": data.by_category,
        "split": lambda: gw.split(data, by="time"),
        "folds": lambda: gw.folds(data, by="per_user"),
        "write": lambda: gw.write(rules, folder / "rules.csv"),
        **{
            f"itemsets, {k}": partial(gw.itemsets, data, least, kind=k)
            for k in ("all", "closed", "maximal", "generators")
        },
        "itemsets, top": lambda: gw.itemsets(data, top=1000),
        "rules": lambda: gw.rules(data, least, measures="all"),
        "rules, top by leverage": lambda: gw.rules(data, top=100, by="leverage"),
        "rules_by_segment": lambda: gw.rules_by_segment(segments, top=100),
        "validate": lambda: gw.validate(rules, test),
        "baskets_behind": lambda: gw.baskets_behind(data, item),
        "plot_rules": lambda: gw.plot_rules(rules, "network").to_dict(),
        "discover": lambda: gw.discover(data),
        "report": lambda: gw.report(data, folder / "report.html"),
        "pairs, top": lambda: gw.pairs(data, top=100),
        "pairs, per item": lambda: gw.pairs(data, per_item=10),
        "pairs, fdr": lambda: gw.pairs(data, fdr=0.05),
        "pair_matrix": lambda: gw.pair_matrix(pairs),
        "write_graphml": lambda: gw.write_graphml(pairs, folder / "pairs.graphml"),
        "crosstab": lambda: gw.crosstab(data, *data.items["category"].unique().sort()[:2]).p_value,
        "dependence": lambda: gw.dependence(data),
        "recommend, all users": knn.recommend,
        "complete": lambda: knn.complete([item]),
        "similar": lambda: knn.similar(item),
        "explain": lambda: knn.explain(item, user=knn.users.labels[0]),
        "save": lambda: knn.save(folder / "model.gw"),
        "load": lambda: gw.load(folder / "model.gw"),
        "evaluate": lambda: gw.evaluate(knn, train, test),
    }
    ease = gw.EASE(block=1024) if data.n_items > 10_000 else gw.EASE()
    models = [gw.Popular(), gw.BuyAgain(), gw.ItemKNN(), gw.RP3beta(), ease, gw.ALS(), gw.RuleRecommender()]
    models += [gw.RBM(), gw.Auto()] if FULL else [gw.RBM(epochs=2), gw.Auto(seconds=3)]
    return calls | {f"{type(model).__name__}.fit": partial(model.fit, train) for model in models}


def rating_calls(rows, folder):
    train, test = gw.split(gw.datasets.films(rows // 40, SEED))
    models = [gw.RandomRating(), gw.Biases(), gw.RatingKNN(), gw.RatingRBM(), gw.BayesianMF(), gw.AutoRating()]
    knn = gw.RatingKNN().fit(train)
    calls = {f"{type(model).__name__}.fit": partial(model.fit, train) for model in models}
    return calls | {"predict": lambda: knn.predict(test), "evaluate": lambda: gw.evaluate(knn, train, test)}


def document_calls(rows, folder):
    papers = gw.datasets.citations(rows // 20, SEED)
    train, test = gw.split(papers.tags, by="basket")
    tagger = cache(lambda: gw.LinkTagger().fit(train, papers.links, papers.texts))
    scores = gw.NeighborTagger().fit(train, papers.links).scores(test)
    ends = np.random.default_rng(SEED).integers(rows // 20, size=(rows, 2))
    pl.DataFrame(ends, ["source", "target"], orient="row").write_csv(folder / "links.csv")
    names = papers.tags.item_names().to_list()
    tagger()
    return {
        "read_links": lambda: gw.read_links(folder / "links.csv"),
        "NeighborTagger.fit": lambda: gw.NeighborTagger().fit(train, papers.links),
        "LinkTagger.fit": lambda: gw.LinkTagger().fit(train, papers.links, papers.texts),
        "suggest": lambda: tagger().suggest(test),
        "threshold_sweep": lambda: gw.threshold_sweep(scores, test),
        "evaluate_taggers": lambda: gw.evaluate_taggers(papers.tags, papers.links, papers.texts),
        "text.read": lambda: gw.text.read(papers.texts, names, ignore_case=True),
        "Contingency": lambda: gw.Contingency(ends[: rows // 100]).p_value,
    }


def measure(call):
    try:
        with added_memory() as added:
            seconds, _ = best_time(call, repeats=3, patience=0.3)
    except gw.LimitError:
        return SimpleNamespace(seconds="refused", megabytes=None)
    return SimpleNamespace(seconds=seconds, megabytes=round(added.megabytes))


def table(title, calls_for, folder):
    rows = {}
    for call in calls_for(SIZES["small"], folder).values():  # compiles
        call()
    for size, n_rows in SIZES.items():
        for name, call in calls_for(n_rows, folder).items():
            row = rows.setdefault(name, {"call": name})
            usual = row.get("usual s", 0)
            if FULL or (usual != "refused" and usual < PATIENCE):
                found = measure(call)
                row |= {f"{size} s": found.seconds} | ({} if size == "small" else {f"{size} MB": found.megabytes})
                if size == "tenfold" and "refused" not in (usual, found.seconds):
                    row["growth"] = found.seconds / usual
    print_table(f"{title}: {', '.join(f'{n:,}' for n in SIZES.values())} rows", list(rows.values()))


def commands(folder):
    lines = {
        "--help": "--help",
        "itemsets": "itemsets {orders} --top 1000",
        "rules": "rules {orders} --top 1000",
        "discover": "discover {orders}",
        "report": "report {orders} -o {folder}/report.html",
        "pairs": "pairs {orders}",
        "dependence": "dependence {orders} --permutations 199",
        "fit": "fit {orders} --model EASE -o {folder}/shop.gw",
        "recommend": "recommend {folder}/shop.gw -o {folder}/lists.csv",
        "evaluate": "evaluate {orders} --model EASE",
        "fit ratings": "fit {folder}/films.csv --model RatingKNN -o {folder}/films.gw",
        "predict": "predict {folder}/films.gw {folder}/films.csv -o {folder}/predicted.csv",
        "demo": "demo -o {folder}/demo.html",
        "tag": "tag",
    }
    rows = {name: {"command": name} for name in lines}
    for size, n_rows in SIZES.items():
        SHAPES["shop"](n_rows).write_csv(folder / "orders.csv")
        gw.datasets.films(n_rows // 40, SEED).rows.drop("basket").write_csv(folder / "films.csv")
        for name, line in lines.items():
            if size == "small" or "{orders}" in line or ".gw" in line:
                words = [word.format(folder=folder, orders=folder / "orders.csv") for word in line.split()]
                seconds, megabytes = min(whole_process(words) for _ in range(2 if size == "small" else 1))
                rows[name] |= {f"{size} s": seconds, f"{size} MB": round(megabytes)}
    print_table("Commands, as whole processes", list(rows.values()))


def main():
    logging.disable(logging.INFO)
    parts = {
        name: partial(table, name, lambda rows, folder, make=make: basket_calls(make(rows), folder))
        for name, make in SHAPES.items()
    }
    parts |= {"ratings": partial(table, "ratings", rating_calls)}
    parts |= {"documents": partial(table, "documents", document_calls), "commands": commands}
    for name in [name for name in sys.argv if name in parts] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
