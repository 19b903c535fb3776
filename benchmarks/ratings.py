"""Rating models beside Surprise, LensKit and myFM, fit plus predict, and the memory of kNN on 100,000 items.

Each library starts from its own data structure, built outside the timing. LensKit pins an older pandas, so it runs in
another environment: set ``LENSKIT_PYTHON`` to that environment's Python. ``--full`` adds Surprise and myFM at full
length on ml-1m, and the quality table; ``--quality`` prints that table alone.
"""

import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import psutil

import goeswith as gw
from benchmarks.harness import FULL, QUICK, added_memory, best_time, installed, print_table, real_data

RANK = 10


def split(name):
    """The training and test frames of ml-1m, or of a fold of ml-100k such as "u1"."""
    if name == "ml-1m":
        return [pl.read_csv(real_data() / name / f"{part}.csv.gz") for part in ("train", "test")]
    options = {"separator": "\t", "has_header": False, "new_columns": ["user", "item", "rating", "time"]}
    frames = (pl.read_csv(real_data() / "ml-100k" / f"{name}.{part}", **options) for part in ("base", "test"))
    return [frame.with_columns(pl.from_epoch("time")) for frame in frames]


def rmse(predictions, test):
    return float(np.sqrt(np.mean((np.clip(predictions, 1, 5) - test["rating"].to_numpy()) ** 2)))


def ours(model, train, test):
    data = gw.read(train)
    model.fit(gw.datasets.films(users=20)).predict(test.head())  # compiles
    return best_time(lambda: model.fit(data).predict(test)["prediction"].to_numpy())


def surprise_knn(train, test):
    import surprise

    rows = surprise.Dataset.load_from_df(train.select("user", "item", "rating").to_pandas(), surprise.Reader())
    trainset, asked = rows.build_full_trainset(), test.select("user", "item", "rating").rows()
    model = surprise.KNNBaseline(k=40, sim_options={"name": "pearson_baseline", "user_based": False}, verbose=False)
    return best_time(lambda: [prediction.est for prediction in model.fit(trainset).test(asked)])


def lenskit_knn(train, test):
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in (("train", train), ("test", test)):
            frame.select(user_id="user", item_id="item", rating="rating").write_parquet(f"{folder}/{name}.parquet")
        command = [os.environ["LENSKIT_PYTHON"], "-m", "benchmarks.ratings_lenskit", folder, *sys.argv[1:]]
        subprocess.run(command, check=True, cwd=Path(__file__).parent.parent)
        return json.loads(Path(folder, "result.json").read_text())


def myfm_regression(train, test, sweeps):
    from scipy.sparse import csr_matrix

    # myFM asks pkg_resources for its own version, and setuptools no longer ships that module.
    versions = SimpleNamespace(get_distribution=importlib.metadata.distribution, DistributionNotFound=ImportError)
    sys.modules.setdefault("pkg_resources", versions)
    import myfm

    sizes = [max(train[role].max(), test[role].max()) + 1 for role in ("user", "item")]

    def one_hot(frame):
        columns = frame.select("user", pl.col("item") + sizes[0]).to_numpy().ravel()
        return csr_matrix((np.ones(len(columns)), columns, np.arange(0, len(columns) + 1, 2)), (len(frame), sum(sizes)))

    known, asked, ratings = one_hot(train), one_hot(test), train["rating"].to_numpy().astype(float)

    def run():
        model = myfm.MyFMRegressor(rank=RANK)
        model.fit(known, ratings, n_iter=sweeps, n_kept_samples=sweeps * 4 // 5, group_shapes=sizes)
        return model.predict(asked)

    return best_time(run)


def speed():
    if not (lenskit := "LENSKIT_PYTHON" in os.environ):
        print("LENSKIT_PYTHON is not set, so LensKit is not timed.", file=sys.stderr)
    rows = []
    for name in ["u1"] if QUICK else ["u1", "ml-1m"]:
        train, test = split(name)
        sweeps = 10 if QUICK else 200 if FULL or name == "u1" else 40
        knn, factors = gw.RatingKNN(k=40), gw.BayesianMF(RANK, sweeps)
        races = [
            (knn, "Surprise KNNBaseline", 10, installed("surprise") and surprise_knn),
            (knn, "LensKit ItemKNN", 3, lenskit and lenskit_knn),
            (factors, "myFM, ids only", 2, installed("myfm") and (lambda *parts, n=sweeps: myfm_regression(*parts, n))),
        ]
        for model, peer, target, run in races:
            seconds, predictions = ours(model, train, test)
            row = {"data": name, "model": repr(model), "s": seconds, "RMSE": f"{rmse(predictions, test):.4f}"}
            row |= {"peer": peer, "target": f"{target}x"}
            if run:
                peer_seconds, predictions = run(train, test)
                row |= {"peer s": peer_seconds, "peer RMSE": f"{rmse(predictions, test):.4f}"}
                row |= {"times as fast": peer_seconds / seconds}
            rows.append(row)
    print_table("Ratings: fit plus predict", rows)


def knn_memory(items, users, rows):
    """Every item is rated, popularity follows Zipf's law, and users differ widely in how much they rate."""
    random = np.random.default_rng(0)
    item = np.append(np.arange(items), 50 * (items / 50 + 1) ** random.random(rows - items) - 50).astype(np.int32)
    activity = random.lognormal(0, 1, users)
    user = random.choice(users, rows, p=activity / activity.sum())
    frame = pl.DataFrame({"user": user, "item": item, "rating": random.integers(1, 6, rows)})
    data, before = gw.read(frame), psutil.Process().memory_info().rss / 1e6
    with added_memory() as memory:
        model = gw.RatingKNN().fit(data)
        model.predict(frame.sample(rows // 10, seed=0))
    kept = len(model.nearest.columns)
    return {"items": items, "ratings": len(data), "similarities": kept, "peak process MB": before + memory.megabytes}


def memory():
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        size = (5_000, 2_000, 50_000) if QUICK else (100_000, 50_000, 5_000_000)
        print_table("RatingKNN: memory (target: 2,000 MB)", [fresh.submit(knn_memory, *size).result()])


def quality():
    models = [gw.RandomRating(), gw.RatingKNN.textbook(), gw.Biases(), gw.RatingKNN(), gw.RatingRBM()]
    models += [gw.BayesianMF(moods=False), gw.BayesianMF(), gw.AutoRating()]
    rows = [{"model": repr(model)} for model in models]
    for title, names in (("ml-100k", [f"u{fold}" for fold in range(1, 6)]), ("ml-1m", ["ml-1m"])):
        splits = [split(name) for name in names]
        for model, row in zip(models, rows, strict=True):
            if "time" not in splits[0][0].columns and model.settings.get("moods") is False:
                continue
            folds = [model.fit(train).predict(test) for train, test in splits]
            row[f"{title} RMSE"] = f"{np.mean([rmse(fold['prediction'].to_numpy(), fold) for fold in folds]):.4f}"
            if "low" in (every := pl.concat(folds)).columns:
                row[f"{title} 90% cover"] = f"{every['rating'].is_between(every['low'], every['high']).mean():.1%}"
    print_table("Ratings: quality with default settings (ml-100k: mean of u1 to u5)", rows)


if __name__ == "__main__":
    if "--quality" not in sys.argv:
        speed()
        memory()
    if FULL or "--quality" in sys.argv:
        quality()
